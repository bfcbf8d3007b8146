from libc.stdint cimport int64_t

from kmeans_fast cimport kmf_status
from kmeans_fast._core.structs cimport Kernels, Rule


# Choices that tests take away from the planner. Negative leaves one to it.
ctypedef struct Overrides:
    int precision
    int stage
    int sort
    int span
    int direct
    int shared_sums
    int held_clusters
    int eager_threads  # split even tiny loops over all threads
    int failing_allocation  # how many succeed before one fails
    int cancelled_loop      # how many run before the job is cancelled

ctypedef struct Allocation:
    Allocation* next
    void* start
    int64_t size

# What one call into the library runs on, and how it has fared. After the first failure `run`
# does nothing and `allocate` returns NULL, so a caller checks once before it touches memory.
ctypedef struct Job:
    const Kernels* kernels
    int n_threads  # 0 until choose_threads, unless the caller asked for a number
    int64_t max_memory  # 0 for no limit beyond the contract
    int64_t spare_memory  # what the machine has left, or 0 if that is not known
    bint in_order  # read the rows in their order: they are on disk, or the means are running
    bint running_means
    int64_t min_size  # of a cluster, in rows
    int64_t max_size  # or 0 for a fit without bounds
    Rule rule  # of a fit. Never AUTO
    Overrides overrides
    int (*interrupted)(void*) noexcept nogil  # asked now and then, on the calling thread
    void* interrupted_context
    double last_poll
    double shared_seconds  # spent in loops that threads can share; only benchmarks read it
    Allocation* allocations
    int64_t allocated
    int64_t peak_allocated
    int64_t ever_allocated
    char* workspace  # if set, allocations are cut from it
    int64_t workspace_bytes
    kmf_status status
    const char* argument  # the name of the one at fault, or NULL
    int64_t row  # or -1; for KMF_OVER_BUDGET, the bytes needed
    int64_t column

ctypedef void (*Task)(void* context, int64_t start, int64_t stop, int thread) noexcept nogil

cdef Job new_job(int n_threads, int64_t max_memory) noexcept nogil
cdef Job job_in_workspace(const Job* parent, void* workspace, int64_t size) noexcept nogil
cdef void close_job(Job* job) noexcept nogil
cdef void fail(Job* job, kmf_status status, const char* argument, int64_t row) noexcept nogil
cdef void* allocate(Job* job, int64_t size) noexcept nogil
cdef void* allocate_filled(Job* job, int64_t size, int byte) noexcept nogil
cdef void* grow(Job* job, void* start, int64_t size) noexcept nogil
cdef void release(Job* job, const void* start) noexcept nogil
cdef void fill(Job* job, void* start, int64_t size, int byte) noexcept nogil
cdef void choose_threads(Job* job, double cycles) noexcept nogil
cdef void run(Job* job, Task task, void* context, int64_t n_items, double cycles) noexcept nogil
cdef void poll(Job* job) noexcept nogil
