"""Threads, memory, interruption and failure for one call. The only module that uses OpenMP."""

import os

from kmeans_fast._hardware import usable_cores

from cpython.pycapsule cimport PyCapsule_GetPointer
from cython.parallel cimport prange, threadid
from libc.math cimport fabs
from libc.stdint cimport uintptr_t
from libc.stdlib cimport free, getenv, malloc
from libc.string cimport memcpy, memset

from kmeans_fast cimport KMF_CANCELLED, KMF_NO_MEMORY
from kmeans_fast._core.structs cimport CACHE_LINE, MEAN, ceil_div, round_up


cdef extern from "platform.h" nogil:
    const int OPENMP_VERSION
    int omp_get_max_threads()
    int omp_get_num_procs()
    int allowed_cpus()
    void advise_huge_pages(void*, size_t)
    void forbid_access(void*, size_t)
    void allow_access(void*, size_t)
    bint cpu_runs(const char*)

cdef extern from "<time.h>" nogil:
    enum: TIME_UTC
    struct timespec:
        long tv_sec
        long tv_nsec
    int timespec_get(timespec*, int)

# Work is estimated in CPU cycles. An estimate steers scheduling, never a result.
cdef enum:
    CYCLES_PER_THREAD = 100_000  # less than this does not repay waking a thread
    MIN_SHARED_CYCLES = 15_000   # but one that is still spinning from the last loop comes for this
    MIN_TASK_CYCLES = 10_000     # shorter tasks contend for the queue
    MAX_TASK_CYCLES = 40_000_000  # longer ones delay Ctrl-C
    TASKS_PER_THREAD = 32        # more balance better, fewer stream memory better
    POLLS_PER_SECOND = 10        # each may wait for the GIL
    HUGE_PAGE = 1 << 21

cdef const Kernels* kernels = NULL
cdef Overrides overrides = Overrides(-1, -1, -1, -1, -1, -1, -1, -1, -1, -1)
cdef int n_cores = usable_cores()
cdef int n_procs_at_import = omp_get_num_procs()
cdef bint forked = False


cdef Job new_job(int n_threads, int64_t max_memory) noexcept nogil:
    cdef Job job
    memset(&job, 0, sizeof(job))
    job.kernels = kernels
    job.n_threads = n_threads
    job.max_memory = max_memory
    job.rule = MEAN
    job.overrides = overrides
    job.row = job.column = -1
    return job


cdef Job job_in_workspace(const Job* parent, void* workspace, int64_t size) noexcept nogil:
    """A job on one thread that never calls malloc, and needs no closing."""
    cdef Job job = new_job(1, 0)
    job.kernels = parent.kernels
    job.workspace = <char*>workspace + (-<uintptr_t>workspace & (CACHE_LINE - 1))
    job.workspace_bytes = size - CACHE_LINE
    return job


cdef void close_job(Job* job) noexcept nogil:
    while job.allocations:
        release(job, job.allocations.start)


cdef void fail(Job* job, kmf_status status, const char* argument, int64_t row) noexcept nogil:
    if not job.status:
        job.status = status
        job.argument = argument
        job.row = row


cdef inline bint is_due(int* countdown) noexcept nogil:
    if countdown[0] < 0:
        return False
    countdown[0] -= 1
    return countdown[0] < 0


cdef void* allocate(Job* job, int64_t size) noexcept nogil:
    """Aligned memory that lasts until `release` or `close_job`."""
    # Small pages cost more to fault in than most passes over them cost to run.
    cdef int64_t alignment = HUGE_PAGE if size >= 2 * HUGE_PAGE else CACHE_LINE
    cdef int64_t offset = job.ever_allocated
    cdef Allocation* head = NULL
    if job.status:
        return NULL
    job.ever_allocated += round_up(size, CACHE_LINE)
    if job.workspace and job.ever_allocated <= job.workspace_bytes:
        return job.workspace + offset
    if not job.workspace and not is_due(&job.overrides.failing_allocation):
        head = <Allocation*>malloc(sizeof(Allocation) + alignment + size)
    if not head:
        fail(job, KMF_NO_MEMORY, NULL, -1)
        return NULL
    head.start = <void*>((<uintptr_t>(head + 1) + alignment - 1) & -alignment)
    forbid_access(head + 1, alignment + size)
    allow_access(head.start, size)
    head.size = size
    head.next = job.allocations
    job.allocations = head
    job.allocated += size
    job.peak_allocated = max(job.peak_allocated, job.allocated)
    if alignment == HUGE_PAGE:
        advise_huge_pages(head.start, size)
    return head.start


cdef void* allocate_filled(Job* job, int64_t size, int byte) noexcept nogil:
    cdef void* start = allocate(job, size)
    fill(job, start, size, byte)
    return start


cdef void* grow(Job* job, void* start, int64_t size) noexcept nogil:
    """Replace an allocation, or NULL, by a larger one with the same contents."""
    cdef Allocation* head = job.allocations
    cdef void* larger = allocate(job, size)
    while head and head.start != start:
        head = head.next
    if head and larger:
        memcpy(larger, start, head.size)
    release(job, start)
    return larger


cdef void release(Job* job, const void* start) noexcept nogil:
    """Free an allocation early. Anything else, NULL included, is left alone."""
    cdef Allocation** link = &job.allocations
    cdef Allocation* head
    while link[0] and link[0].start != start:
        link = &link[0].next
    head = link[0]
    if head:
        link[0] = head.next
        job.allocated -= head.size
        free(head)


ctypedef struct Filling:
    char* start
    int64_t size
    int byte


cdef void fill_lines(void* context, int64_t start, int64_t stop, int thread) noexcept nogil:
    cdef Filling* filling = <Filling*>context
    start *= CACHE_LINE
    memset(filling.start + start, filling.byte, min(stop * CACHE_LINE, filling.size) - start)


cdef void fill(Job* job, void* start, int64_t size, int byte) noexcept nogil:
    cdef Filling filling = Filling(<char*>start, size, byte)
    run(job, fill_lines, &filling, round_up(size, CACHE_LINE) // CACHE_LINE, 4)


cdef int thread_limit(int requested) noexcept nogil:
    cdef int limit = omp_get_max_threads()
    if forked or not OPENMP_VERSION:
        return 1
    if requested:
        return requested
    if limit != n_procs_at_import or getenv("OMP_NUM_THREADS"):  # someone has set it
        return limit
    return min(n_cores, allowed_cpus())


cdef void choose_threads(Job* job, double cycles) noexcept nogil:
    """Fix the size of the team, given the work of one pass.

    Every loop then runs on all of it or on one thread, since libgomp ends the threads that a
    smaller team leaves idle.
    """
    if job.overrides.eager_threads > 0:
        job.n_threads = thread_limit(job.n_threads)
    elif cycles < 2 * CYCLES_PER_THREAD:
        job.n_threads = 1
    else:
        job.n_threads = <int>min(<double>thread_limit(job.n_threads), cycles / CYCLES_PER_THREAD)


cdef double seconds_now() noexcept nogil:
    cdef timespec now
    timespec_get(&now, TIME_UTC)
    return now.tv_sec + 1e-9 * now.tv_nsec


cdef void poll(Job* job) noexcept nogil:
    """Ask whether the caller has been interrupted, if it is time to. Only on the calling thread."""
    cdef double now = seconds_now()
    if fabs(now - job.last_poll) * POLLS_PER_SECOND >= 1 and not job.status:  # clocks also go back
        if job.last_poll and job.interrupted and job.interrupted(job.interrupted_context):
            fail(job, KMF_CANCELLED, NULL, -1)
        job.last_poll = now


cdef void run(Job* job, Task task, void* context, int64_t n_items, double cycles) noexcept nogil:
    """Call `task` on ranges that cover n_items, each item taking about `cycles`."""
    cdef int64_t i, grain = <int64_t>(MAX_TASK_CYCLES / cycles) + 1
    cdef bint eager = job.overrides.eager_threads > 0
    if is_due(&job.overrides.cancelled_loop):
        fail(job, KMF_CANCELLED, NULL, -1)
    if job.status or not n_items:
        return
    if n_items * cycles < MIN_SHARED_CYCLES and not eager:
        task(context, 0, n_items, 0)
        return

    job.shared_seconds -= seconds_now()
    if job.n_threads == 1 or n_items == 1 or forked:
        for i in range(ceil_div(n_items, grain)):
            run_task(job, task, context, i * grain, min((i + 1) * grain, n_items), 0)
    else:
        grain = min(grain, ceil_div(n_items, job.n_threads * TASKS_PER_THREAD))
        grain = max(grain, 1 if eager else <int64_t>(MIN_TASK_CYCLES / cycles) + 1)
        for i in prange(ceil_div(n_items, grain), num_threads=job.n_threads, schedule="dynamic"):
            run_task(job, task, context, i * grain, min((i + 1) * grain, n_items), threadid())
    job.shared_seconds += seconds_now()


cdef inline void run_task(
    Job* job, Task task, void* context, int64_t start, int64_t stop, int thread
) noexcept nogil:
    if not job.status:
        task(context, start, stop, thread)
        if thread == 0:
            poll(job)


def _note_fork():
    # libgomp hangs in a child once the parent has used it.
    global forked
    forked = True


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_note_fork)


def can_run(str isa):
    return cpu_runs(isa.encode())


def use_kernels(table):
    global kernels
    kernels = <const Kernels*>PyCapsule_GetPointer(table, b"kmeans_fast.kernels")


def override(**choices):
    """For tests: set these fields of Overrides for every later call, and clear the others."""
    global overrides
    overrides = dict.fromkeys(<object>overrides, -1) | choices


def default_threads():
    return thread_limit(0)


def openmp_version():
    return OPENMP_VERSION
