"""A pass of Lloyd's algorithm over rows in memory."""

from libc.math cimport ldexp
from libc.stdint cimport int32_t, int64_t, uint32_t, uint64_t
from libc.string cimport memcmp, memcpy, memset

from kmeans_fast._core.codebook cimport pack_codebook
from kmeans_fast._core.job cimport Job, allocate, allocate_filled, fill, run
from kmeans_fast._core.metric cimport release_lengths, with_scales
from kmeans_fast._core.plan cimport BOUNDS, BOXES, Effort
from kmeans_fast._core.rules cimport apply_rule, note_changes, open_rules
from kmeans_fast._core.search cimport (
    Worker, decide, open_search, probe, refine_screen, search_flat, take_effort,
)
from kmeans_fast._core.skip cimport forget, search_bounds, search_boxes
from kmeans_fast._core.stepper cimport allocate_centers, open_stepper
from kmeans_fast._core.structs cimport (
    BLOCK, F64, MEAN, PADDING, TINY, WILD, Verdict, bits_for, block_mask, count_bits, length_of,
    round_up, row_at, row_bytes,
)
from kmeans_fast._core.sums cimport clear_sums, divide, move_members, open_sums, sum_and_divide
from kmeans_fast._core.survey cimport check_spread
from kmeans_fast._core.table cimport Table, index_at, reorder
from kmeans_fast._core.transport cimport assign_within_bounds, open_transport


cdef extern from *:
    # In the frame. Centers that are new, not finite or far enough to overflow all exceed it.
    const float MAX_UNCHECKED_DRIFT "0x1p40f"


cdef void open_lloyd(Lloyd* lloyd, Prepared* data) noexcept nogil:
    """Takes no memory until the first step, which a caller who only seeds never makes."""
    memset(lloyd, 0, sizeof(Lloyd))
    open_stepper(&lloyd.base, data)
    lloyd.base.assign = assign
    lloyd.base.end_start = end_start


cdef void end_start(Stepper* stepper) noexcept nogil:
    forget(&(<Lloyd*>stepper).skipping)


cdef void allocate_state(Lloyd* lloyd) noexcept nogil:
    cdef Job* job = lloyd.base.job
    cdef Prepared* data = lloyd.base.data
    cdef Table* table = &data.table
    cdef int64_t k = data.k, d = table.X.d
    allocate_centers(&lloyd.base, data.center_dtype)
    lloyd.base.labels = <int32_t*>allocate(job, table.n_blocks * BLOCK * sizeof(int32_t))
    lloyd.drifts = <float*>allocate_filled(job, round_up(k, PADDING) * sizeof(float), 0)
    lloyd.base.sums = open_sums(
        job, &data.grid, &table.plan, data.origin, k, d,
        F64 if table.X.scales else data.center_dtype)
    if job.rule != MEAN or table.X.scales:
        lloyd.rules = open_rules(&lloyd.base)
        lloyd.base.proposed = &lloyd.rules.centers
    if job.max_size:
        lloyd.transport = open_transport(job, &table.X, table.weights, k)
    lloyd.members = Members(&table.rows, lloyd.base.labels, table.order, data.survey.weights.values)
    lloyd.search = open_search(table, &lloyd.base.held, 1)
    lloyd.search.settle = settle
    lloyd.search.owner = lloyd
    lloyd.search.old_labels = lloyd.base.labels
    lloyd.skipping.search = &lloyd.search
    lloyd.skipping.drifts = lloyd.drifts
    lloyd.skipping.boxes = &data.boxes


cdef inline bint sums_follow_moves(const Lloyd* lloyd) noexcept nogil:
    return lloyd.base.sums.n_held == lloyd.base.sums.k


cdef void settle(void* owner, Worker* worker, Verdict* verdict) noexcept nogil:
    cdef Lloyd* lloyd = <Lloyd*>owner
    cdef int64_t first = verdict.block * BLOCK
    cdef int32_t* labels = lloyd.base.labels + first
    cdef uint32_t moved
    decide(&lloyd.search, worker, verdict)
    moved = lloyd.base.job.kernels.differing(verdict.labels, labels)
    moved &= block_mask(lloyd.members.rows, first)
    if moved:
        worker.n_moved += count_bits(moved)
        if sums_follow_moves(lloyd):
            move_members(
                &lloyd.base.sums, &lloyd.members, worker.thread, first, moved, labels,
                verdict.labels)
        if lloyd.rules.has_changed:
            note_changes(&lloyd.rules, moved, labels, verdict.labels)
        memcpy(labels, verdict.labels, sizeof(verdict.labels))


cdef void settle_transported(void* context, int64_t start, int64_t stop, int thread) noexcept nogil:
    cdef Lloyd* lloyd = <Lloyd*>context
    cdef Verdict verdict
    cdef int64_t block
    for block in range(start, stop):
        verdict.block, verdict.open = block, 0
        memcpy(verdict.labels, lloyd.transport.labels + block * BLOCK, sizeof(verdict.labels))
        settle(lloyd, lloyd.search.workers + thread, &verdict)


cdef void pad_labels(Lloyd* lloyd) noexcept nogil:
    cdef int64_t position, n = lloyd.members.rows.n
    for position in range(n, round_up(n, BLOCK)):
        lloyd.base.labels[position] = lloyd.base.labels[n - 1]


cdef void take_centers(void* context, int64_t start, int64_t stop, int thread) noexcept nogil:
    cdef Lloyd* lloyd = <Lloyd*>context
    cdef const Rows* held = &lloyd.search.book.centers
    cdef double drift, scale = lloyd.base.data.table.frame.scale * (1 + ldexp(1, -20))
    cdef int64_t c, size = row_bytes(held)
    for c in range(start, stop):
        drift = WILD
        if lloyd.base.n_passes and not memcmp(row_at(held, c), row_at(&lloyd.given, c), size):
            drift = 0
        elif lloyd.base.n_passes and lloyd.members.rows.columns:  # no bounds ask how far
            drift = 1
        elif lloyd.base.n_passes:
            drift = lloyd.base.job.kernels.distance(held, c, &lloyd.given, c)
            drift = length_of(held, drift) * scale + TINY
        lloyd.drifts[c] = <float>(drift if drift < WILD else WILD)
        if drift:
            memcpy(<char*>row_at(held, c), row_at(&lloyd.given, c), size)


ctypedef struct Keying:
    const Lloyd* lloyd
    uint64_t* entries


cdef void key_by_label(void* context, int64_t start, int64_t stop, int thread) noexcept nogil:
    cdef Keying* keying = <Keying*>context
    cdef const Table* table = &keying.lloyd.base.data.table
    cdef int index_bits = bits_for(table.X.n)
    cdef int64_t position
    for position in range(start, stop):
        keying.entries[position] = (
            <uint64_t>keying.lloyd.base.labels[position] << index_bits | index_at(table, position))


cdef void sort_by_label(Lloyd* lloyd) noexcept nogil:
    """Rows of one cluster need much the same centers, so as a block they need few."""
    cdef Table* table = &lloyd.base.data.table
    cdef Keying keying = Keying(lloyd, NULL)
    forget(&lloyd.skipping)
    keying.entries = <uint64_t*>allocate(lloyd.base.job, table.X.n * sizeof(uint64_t))
    run(lloyd.base.job, key_by_label, &keying, table.X.n, 2)
    reorder(table, keying.entries, bits_for(lloyd.base.data.k), lloyd.base.labels)
    lloyd.members.order = table.order


cdef int64_t assign(Stepper* stepper, const Rows* centers) noexcept nogil:
    cdef Lloyd* lloyd = <Lloyd*>stepper
    cdef Job* job = stepper.job
    cdef Table* table = &stepper.data.table
    cdef int64_t c, n_moved = 0
    cdef bint first_pass = stepper.n_passes == 0
    cdef float largest_drift = 0
    cdef int thread
    if not stepper.labels:
        allocate_state(lloyd)
    if job.status:
        return 0
    if first_pass:
        fill(job, stepper.labels, table.n_blocks * BLOCK * sizeof(int32_t), -1)
        clear_sums(&stepper.sums)
    lloyd.given = centers[0]
    lloyd.given.metric = table.X.metric
    lloyd.given = with_scales(job, &lloyd.given)
    run(job, take_centers, lloyd, centers.n, 20 + centers.d)
    release_lengths(job, &lloyd.given)
    for c in range(centers.n):
        largest_drift = max(largest_drift, lloyd.drifts[c])
    if largest_drift > MAX_UNCHECKED_DRIFT:
        check_spread(job, &stepper.data.survey.columns, &table.X, centers, stepper.centers_name)
    if job.status or not largest_drift:
        return 0
    pack_codebook(table, &lloyd.search.book, lloyd.drifts)
    cdef Effort effort = take_effort(&lloyd.search)
    if first_pass:
        probe(&lloyd.search)
    else:
        refine_screen(table, &lloyd.search.book, effort)

    if job.max_size:
        assign_within_bounds(&lloyd.transport, &lloyd.search.book.centers, first_pass)
        run(job, settle_transported, lloyd, table.n_blocks, 50 + 4.0 * centers.d)
    elif table.plan.stage == BOXES:
        search_boxes(&lloyd.skipping)
    elif table.plan.stage == BOUNDS and not first_pass:
        if table.plan.sort and stepper.n_passes == 1:
            sort_by_label(lloyd)
        if not job.status:
            pad_labels(lloyd)
        search_bounds(&lloyd.skipping)
    else:
        search_flat(&lloyd.search)
    stepper.n_passes += 1

    if sums_follow_moves(lloyd):
        divide(&stepper.sums)
    else:
        sum_and_divide(&stepper.sums, &lloyd.members, 1)
    if lloyd.rules.stepper:
        apply_rule(&lloyd.rules)
    for thread in range(job.n_threads):
        n_moved += lloyd.search.workers[thread].n_moved
        lloyd.search.workers[thread].n_moved = 0
    return n_moved
