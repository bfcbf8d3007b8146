"""The one search for nearest centers: screen a block against a work list, then decide exactly."""

from libc.string cimport memset

from kmeans_fast._core.codebook cimport pack_codebook
from kmeans_fast._core.job cimport Job, allocate, allocate_filled, release, run
from kmeans_fast._core.metric cimport release_lengths
from kmeans_fast._core.plan cimport block_cycles, finer_precision, needs_finer_screen, probe_size
from kmeans_fast._core.structs cimport (
    BLOCK, EXACT, PADDING, Kernels, block_mask, prefetch_range, prefetch_rows,
    round_up,
)
from kmeans_fast._core.table cimport (
    is_cached, look_ahead, packed_block, scratch_block, set_precision,
)


cdef enum:
    WORKER_ARRAYS = 9  # lists, masks and the verdicts' hits


cdef Search open_search(Table* table, const Rows* centers, int64_t rank) noexcept nogil:
    """The caller sets `settle` and `owner`, and packs the codebook once the centers hold values."""
    cdef Job* job = table.job
    cdef int64_t room = round_up(centers.n, PADDING) + PADDING
    cdef int64_t size = room * (WORKER_ARRAYS + (0 if table.precision == EXACT else BLOCK))
    cdef int32_t* arrays = <int32_t*>allocate(job, job.n_threads * size * sizeof(int32_t))
    cdef Worker* worker
    cdef Search search
    cdef int i, thread
    memset(&search, 0, sizeof(search))
    search.table = table
    search.book.centers = centers[0]
    search.book.centers.scales = search.book.centers.squares = NULL  # packing measures its own
    search.rank = rank
    search.everyone = <int32_t*>allocate(job, centers.n * sizeof(int32_t))
    search.workers = <Worker*>allocate_filled(job, job.n_threads * sizeof(Worker), 0)
    if job.status:
        return search
    for i in range(centers.n):
        search.everyone[i] = i
    for thread in range(job.n_threads):
        worker = search.workers + thread
        worker.thread = thread
        for i in range(3):
            worker.lists[i] = arrays + i * room
        for i in range(2):
            worker.masks[i] = <uint32_t*>arrays + (3 + i) * room
            worker.verdicts[i].hit_centers = arrays + (5 + i) * room
            worker.verdicts[i].hit_rows = <uint32_t*>arrays + (7 + i) * room
        worker.scores.values = <float*>arrays + WORKER_ARRAYS * room
        arrays += size
    return search


cdef void close_search(Search* search) noexcept nogil:
    cdef Job* job = search.table.job
    if not job.status:
        release(job, search.workers[0].lists[0])
    release(job, search.workers)
    release(job, search.everyone)
    release(job, search.book.codes)
    release(job, search.book.errors)
    release(job, search.book.columns)
    release_lengths(job, &search.book.centers)


cdef void score_block(
    Search* search, Worker* worker, int64_t block, const int32_t* work_list, int32_t count
) noexcept nogil:
    """Fill in the worker's `block` and `scores`."""
    cdef Table* table = search.table
    worker.scores.centers = work_list
    worker.scores.n_centers = count
    if table.plan.direct:
        worker.block = scratch_block(table, worker.thread)
        table.job.kernels.score_directly(
            &table.rows, block * BLOCK, &table.frame, &search.book, &worker.scores,
            scratch_block(table, worker.thread))
    else:
        worker.block = packed_block(table, block, worker.thread)
        table.job.kernels.score(
            worker.block, &search.book, &worker.scores, look_ahead(table, block))


cdef inline void screen(
    Search* search, Worker* worker, const int32_t* work_list, int32_t count, Verdict* verdict
) noexcept nogil:
    cdef Table* table = search.table
    cdef const Kernels* kernels = table.job.kernels
    cdef int32_t i
    if count == 1 and search.old_labels:
        for i in range(BLOCK):
            verdict.labels[i] = work_list[0]
        verdict.open = 0
    elif table.precision == EXACT:
        for i in range(count):
            verdict.hit_centers[i] = work_list[i]
            verdict.hit_rows[i] = ~<uint32_t>0
        verdict.n_hits = count
        verdict.open = ~<uint32_t>0
    else:
        score_block(search, worker, verdict.block, work_list, count)
        if search.rank == 1:
            kernels.shortlist(worker.block, &search.book, &worker.scores, verdict)
        else:
            kernels.shortlist_many(
                worker.block, &search.book, &worker.scores, <int>search.rank, verdict)
        worker.effort.blocks += 1
        worker.effort.scores += count
        worker.effort.decisions += verdict.n_decisions
    verdict.open &= block_mask(&table.rows, verdict.block * BLOCK)


cdef Verdict* search_block(
    Search* search, Worker* worker, int64_t block, const int32_t* work_list, int32_t count
) noexcept nogil:
    """Screen a block against an ascending work list that holds each of its rows' nearest centers.

    The block is settled during the next call, or by `settle_pending`.
    """
    cdef Table* table = search.table
    cdef Verdict* verdict = worker.verdicts + (worker.pending == worker.verdicts)
    cdef bint rows_unread = is_cached(table, block)
    cdef uint32_t wanted
    verdict.block = block
    if search.old_labels:
        prefetch_range(search.old_labels + (block + 4) * BLOCK, BLOCK * sizeof(int32_t))
    if table.order:
        prefetch_range(table.order + (block + 1) * BLOCK, BLOCK * sizeof(int64_t))
    screen(search, worker, work_list, count, verdict)
    if rows_unread:
        wanted = verdict.open
        if search.old_labels:
            wanted |= table.job.kernels.differing(verdict.labels, search.old_labels + block * BLOCK)
        prefetch_rows(&table.rows, block * BLOCK, wanted & block_mask(&table.rows, block * BLOCK))
    settle_pending(search, worker)
    worker.pending = verdict
    return verdict


cdef void settle_pending(Search* search, Worker* worker) noexcept nogil:
    if worker.pending:
        search.settle(search.owner, worker, worker.pending)
        worker.pending = NULL


cdef void decide(Search* search, Worker* worker, Verdict* verdict) noexcept nogil:
    """Make every label of a verdict final."""
    if verdict.open:
        worker.suspect |= search.table.job.kernels.decide(
            &search.table.rows, &search.book.centers, verdict)


cdef void search_blocks(void* context, int64_t start, int64_t stop, int thread) noexcept nogil:
    cdef Search* search = <Search*>context
    cdef int64_t block
    for block in range(start, stop):
        search_block(
            search, search.workers + thread, block, search.everyone, <int32_t>search.book.centers.n)
    settle_pending(search, search.workers + thread)


cdef double cycles_per_block(const Search* search) noexcept nogil:
    return block_cycles(
        search.table.job, search.table.precision, search.table.X.d, search.book.centers.n)


cdef void search_flat(Search* search) noexcept nogil:
    """One pass in which every block meets every center."""
    run(search.table.job, search_blocks, search, search.table.n_blocks, cycles_per_block(search))


cdef Effort take_effort(Search* search) noexcept nogil:
    """The workers' effort since the last call."""
    cdef Effort total = Effort(0, 0, 0)
    cdef int thread
    for thread in range(search.table.job.n_threads):
        move_effort(&search.workers[thread].effort, &total)
    return total


cdef bint refine_screen(Table* table, Codebook* book, Effort effort) noexcept nogil:
    """Move to the next precision if the planner finds that this one has stopped screening."""
    if table.job.status or not needs_finer_screen(table.job, table.precision, table.X.d, &effort):
        return False
    set_precision(table, finer_precision(&table.X, table.precision))
    pack_codebook(table, book, NULL)
    return True


cdef int64_t n_probes(const Search* search) noexcept nogil:
    return probe_size(search.table.job, search.table.precision, search.table.n_blocks)


cdef void probe_blocks(void* context, int64_t start, int64_t stop, int thread) noexcept nogil:
    cdef Search* search = <Search*>context
    cdef Worker* worker = search.workers + thread
    cdef int64_t i, gap = search.table.n_blocks // n_probes(search)
    for i in range(start, stop):
        worker.verdicts[0].block = i * gap + gap // 2
        screen(search, worker, search.everyone, <int32_t>search.book.centers.n, worker.verdicts)


cdef void probe(Search* search) noexcept nogil:
    """Screen a few blocks, for the count of open rows alone, until the precision suits the data."""
    while n_probes(search) and not search.table.job.status:
        run(search.table.job, probe_blocks, search, n_probes(search), cycles_per_block(search))
        if not refine_screen(search.table, &search.book, take_effort(search)):
            break
