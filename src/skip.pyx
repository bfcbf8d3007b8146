"""The skip step: two ways to shorten a block's work list by geometry.

Boxes. A center is listed for a box unless another is nearer to every point in it. Each box
filters the list of the box around it.

Bounds. Each row has an anchor: an upper bound on its distance to its center, as of its last
search. A span of blocks keeps one `slack` for each center, and one `growth`, such that

    distance(row, center)     >= anchor + slack[center]
    distance(row, own center) <= anchor + growth

for all its rows. By the triangle inequality both hold on if a center's drift is taken off its
slack, and the largest drift of the span's own centers is added to the growth. Only centers with
slack <= growth can then win or tie a row. A search resets the anchors and the listed slacks; the
other slacks pay for what the anchors really rose, which is mostly far less than the growth.
"""

from libc.math cimport INFINITY, fabsf
from libc.stdint cimport uint32_t

from kmeans_fast._core.boxes cimport node_at, top_node_of
from kmeans_fast._core.job cimport Job, allocate_filled, release, run
from kmeans_fast._core.plan cimport block_cycles
from kmeans_fast._core.search cimport Worker, search_block, settle_pending
from kmeans_fast._core.structs cimport (
    BLOCK, PADDING, Kernels, Verdict, ceil_div, entries_with_bit, lowest_bit,
    prefetch_range, round_up,
)
from kmeans_fast._core.table cimport Table


cdef extern from *:
    const float ROUND_UP "0x1p-20f"  # relative; covers the rounding of one float32 sum many times


cdef void forget(Skipping* skipping) noexcept nogil:
    """Drop what is known, because the labels or the order of the rows no longer match it."""
    cdef Job* job = skipping.search.table.job
    release(job, skipping.owners)
    release(job, skipping.slack)
    release(job, skipping.growth)
    release(job, skipping.anchors)
    skipping.owners = NULL
    skipping.slack = NULL
    skipping.growth = NULL
    skipping.anchors = NULL


cdef inline bint any_moved(
    const float* drifts, const int32_t* centers, int32_t count
) noexcept nogil:
    """If not, a block's labels stand: its own centers are listed, and beat the others before."""
    cdef int32_t i
    for i in range(count):
        if drifts[centers[i]] > 0:
            return True
    return False


cdef void search_node(
    Skipping* skipping, Worker* worker, int64_t node, const int32_t* centers, int32_t count
) noexcept nogil:
    cdef Search* search = skipping.search
    cdef const Kernels* kernels = search.table.job.kernels
    cdef int32_t* owners = skipping.owners + node * BLOCK
    cdef int32_t* work_list = worker.lists[2]
    cdef uint32_t* boxes = worker.masks[1]
    cdef int32_t owned[BLOCK]
    cdef uint32_t seen = 0, contested = 0, due, sole
    cdef int32_t i, size
    cdef int box
    boxes[0] = ~<uint32_t>0
    if count > 1:
        kernels.filter_boxes(
            node_at(skipping.boxes, node), &search.book.centers, centers, count, boxes)
    for i in range(count):
        contested |= seen & boxes[i]
        seen |= boxes[i]
    due = contested
    for i in range(count):
        sole = boxes[i] & ~contested
        if sole:
            for box in range(BLOCK):
                owned[box] = centers[i]
            due |= sole & kernels.differing(owned, owners)
    while due:
        box = lowest_bit(due)
        due &= due - 1
        if node * BLOCK + box < search.table.n_blocks:
            size = entries_with_bit(centers, boxes, count, box, work_list)
            owners[box] = work_list[0] if size == 1 else -1
            search_block(search, worker, node * BLOCK + box, work_list, size)


cdef void search_nodes(void* context, int64_t start, int64_t stop, int thread) noexcept nogil:
    cdef Skipping* skipping = <Skipping*>context
    cdef Search* search = skipping.search
    cdef Worker* worker = search.workers + thread
    cdef int32_t* top_list = worker.lists[0]
    cdef uint32_t* top_boxes = worker.masks[0]
    cdef int32_t c, count, k = <int32_t>search.book.centers.n
    cdef int64_t node
    for node in range(start, stop):
        if node // BLOCK != worker.top_node:
            worker.top_node = node // BLOCK
            search.table.job.kernels.filter_boxes(
                top_node_of(skipping.boxes, node), &search.book.centers, search.everyone, k,
                top_boxes)
            worker.top_count = 0
            for c in range(k):
                top_list[worker.top_count] = c
                top_boxes[worker.top_count] = top_boxes[c]
                worker.top_count += top_boxes[c] != 0
        count = entries_with_bit(
            top_list, top_boxes, worker.top_count, node % BLOCK, worker.lists[1])
        search_node(skipping, worker, node, worker.lists[1], count)
    settle_pending(search, worker)


cdef void search_boxes(Skipping* skipping) noexcept nogil:
    """One pass with work lists from the boxes."""
    cdef Table* table = skipping.search.table
    cdef int64_t n_nodes = skipping.boxes.n_nodes
    cdef int thread
    for thread in range(0 if table.job.status else table.job.n_threads):
        skipping.search.workers[thread].top_node = -1
    if not skipping.owners:
        skipping.owners = <int32_t*>allocate_filled(
            table.job, n_nodes * BLOCK * sizeof(int32_t), -1)
    run(table.job, search_nodes, skipping, n_nodes, BLOCK * block_cycles(
        table.job, table.precision, table.X.d, skipping.search.book.centers.n / 8.0))


cdef inline float largest_own_drift(
    const Skipping* skipping, int64_t start, int64_t stop
) noexcept nogil:
    cdef const int32_t* labels = skipping.search.old_labels
    cdef float largest[4]
    cdef int64_t position
    cdef int i
    largest[:] = [0, 0, 0, 0]
    for position in range(start * BLOCK, stop * BLOCK, 4):
        for i in range(4):
            largest[i] = max(largest[i], skipping.drifts[labels[position + i]])
    return max(largest[0], largest[1], largest[2], largest[3])


cdef void search_span(Skipping* skipping, Worker* worker, int64_t span) noexcept nogil:
    cdef Search* search = skipping.search
    cdef const Kernels* kernels = search.table.job.kernels
    cdef int32_t i, count, k = <int32_t>search.book.centers.n
    cdef int64_t block, start = span * search.table.plan.span
    cdef int64_t stop = min(start + search.table.plan.span, search.table.n_blocks)
    cdef uint16_t* stored = skipping.slack + span * round_up(k, PADDING)
    cdef int32_t* work_list = worker.lists[0]
    cdef float* slack = <float*>worker.masks[0]
    cdef float* fresh = <float*>worker.masks[1]
    cdef float* fresh_by_center = <float*>worker.lists[1]
    cdef float growth = skipping.growth[span] + largest_own_drift(skipping, start, stop)
    cdef float rise = -INFINITY
    cdef const Verdict* verdict
    growth += growth * ROUND_UP
    count = kernels.spend_slack(stored, skipping.drifts, k, growth, slack, work_list)
    if count == 1 or not any_moved(skipping.drifts, work_list, count):
        skipping.growth[span] = growth
        kernels.store_slack(slack, slack, &search.book, -INFINITY, 0, stored)
        return

    for block in range(start, stop):
        verdict = search_block(search, worker, block, work_list, count)
        rise = max(rise, kernels.measure_slack(
            worker.block, &search.book, &worker.scores, verdict, skipping.anchors + block * BLOCK,
            fresh, block == start))
    for i in range(count):
        fresh_by_center[work_list[i]] = fresh[i]
    skipping.growth[span] = 0
    kernels.store_slack(
        slack, fresh_by_center, &search.book, growth, rise + fabsf(rise) * ROUND_UP, stored)


cdef inline void prefetch_span(const Skipping* skipping, int64_t span) noexcept nogil:
    cdef int64_t k = round_up(skipping.search.book.centers.n, PADDING)
    cdef int64_t first = span * skipping.search.table.plan.span * BLOCK
    prefetch_range(skipping.slack + span * k, min(k, 1024) * sizeof(uint16_t))
    prefetch_range(skipping.search.old_labels + first, BLOCK * sizeof(int32_t))
    prefetch_range(skipping.anchors + first, BLOCK * sizeof(float))


cdef void search_spans(void* context, int64_t start, int64_t stop, int thread) noexcept nogil:
    cdef Skipping* skipping = <Skipping*>context
    cdef int64_t span
    for span in range(start, stop):
        prefetch_span(skipping, min(span + 2, skipping.n_spans - 1))
        search_span(skipping, skipping.search.workers + thread, span)
    settle_pending(skipping.search, skipping.search.workers + thread)


cdef void search_bounds(Skipping* skipping) noexcept nogil:
    """One pass with work lists from the bounds. Every row must have a label already."""
    cdef Table* table = skipping.search.table
    cdef Job* job = table.job
    cdef int64_t k = skipping.search.book.centers.n
    if not skipping.slack:
        skipping.n_spans = ceil_div(table.n_blocks, table.plan.span)
        skipping.slack = <uint16_t*>allocate_filled(
            job, skipping.n_spans * round_up(k, PADDING) * sizeof(uint16_t), 0)
        skipping.growth = <float*>allocate_filled(job, skipping.n_spans * sizeof(float), 0)
        skipping.anchors = <float*>allocate_filled(job, table.n_blocks * BLOCK * sizeof(float), 0)
    run(job, search_spans, skipping, skipping.n_spans,
        table.plan.span * block_cycles(job, table.precision, table.X.d, k))
