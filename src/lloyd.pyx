"""One iteration of Lloyd's algorithm at a time, and the rule for when to stop."""

from libc.math cimport INFINITY, ldexp, sqrt
from libc.stdint cimport uint32_t, uint64_t
from libc.string cimport memcmp, memcpy, memset

from kmeans_fast._core.codebook cimport pack_codebook
from kmeans_fast._core.job cimport allocate, allocate_filled, fill, release, run
from kmeans_fast._core.plan cimport BOUNDS, BOXES, Effort
from kmeans_fast._core.residuals cimport Assignment, measure_inertia, relocate
from kmeans_fast._core.search cimport (
    Worker, decide, open_search, probe, refine_screen, search_flat, take_effort,
)
from kmeans_fast._core.skip cimport forget, search_bounds, search_boxes
from kmeans_fast._core.structs cimport (
    BLOCK, PADDING, TINY, WILD, Verdict, bits_for, block_mask, count_bits, dense_rows,
    item_bytes, round_up, row_at, row_bytes,
)
from kmeans_fast._core.sums cimport clear_sums, divide, move_members, open_sums, sum_and_divide
from kmeans_fast._core.survey cimport check_spread
from kmeans_fast._core.table cimport Table, index_at, labels_by_index, reorder


cdef extern from *:
    # Inertia comes from the sums, as the scatter less what the centers explain. Below this share
    # of the scatter too many digits cancel, and a pass over the rows measures it instead.
    const double LEAST_DERIVED_INERTIA "1e-6"
    # In the frame. Centers that are new, not finite or far enough to overflow all exceed it.
    const float MAX_UNCHECKED_DRIFT "0x1p40f"


cdef void open_lloyd(Lloyd* lloyd, Prepared* data) noexcept nogil:
    """Takes no memory until the first step, which a caller who only seeds never makes."""
    memset(lloyd, 0, sizeof(Lloyd))
    lloyd.job = data.table.job
    lloyd.data = data
    lloyd.centers_name = "centers"


cdef void allocate_state(Lloyd* lloyd) noexcept nogil:
    cdef Job* job = lloyd.job
    cdef Prepared* data = lloyd.data
    cdef Table* table = &data.table
    cdef int64_t k = data.k, d = table.X.d
    cdef Rows centers = dense_rows(
        allocate(job, k * d * item_bytes(data.center_dtype)), k, d, data.center_dtype)
    lloyd.labels = <int32_t*>allocate(job, table.n_blocks * BLOCK * sizeof(int32_t))
    lloyd.drifts = <float*>allocate_filled(job, round_up(k, PADDING) * sizeof(float), 0)
    lloyd.shifts = <double*>allocate(job, k * sizeof(double))
    lloyd.sums = open_sums(job, &data.grid, &table.plan, data.origin, k, d, centers.dtype)
    lloyd.members = Members(&table.rows, lloyd.labels, table.order, table.weights.values)
    lloyd.search = open_search(table, &centers, 1)
    lloyd.search.settle = settle
    lloyd.search.owner = lloyd
    lloyd.search.old_labels = lloyd.labels
    lloyd.skipping.search = &lloyd.search
    lloyd.skipping.drifts = lloyd.drifts
    lloyd.skipping.boxes = &data.boxes


cdef inline bint sums_follow_moves(const Lloyd* lloyd) noexcept nogil:
    return lloyd.sums.n_held == lloyd.sums.k


cdef void settle(void* owner, Worker* worker, Verdict* verdict) noexcept nogil:
    cdef Lloyd* lloyd = <Lloyd*>owner
    cdef int64_t first = verdict.block * BLOCK
    cdef int32_t* labels = lloyd.labels + first
    cdef uint32_t moved
    decide(&lloyd.search, worker, verdict)
    moved = lloyd.job.kernels.differing(verdict.labels, labels)
    moved &= block_mask(lloyd.members.rows, first)
    if moved:
        worker.n_moved += count_bits(moved)
        if sums_follow_moves(lloyd):
            move_members(
                &lloyd.sums, &lloyd.members, worker.thread, first, moved, labels, verdict.labels)
        memcpy(labels, verdict.labels, sizeof(verdict.labels))


cdef void pad_labels(Lloyd* lloyd) noexcept nogil:
    cdef int64_t position, n = lloyd.members.rows.n
    for position in range(n, round_up(n, BLOCK)):
        lloyd.labels[position] = lloyd.labels[n - 1]


cdef void take_centers(void* context, int64_t start, int64_t stop, int thread) noexcept nogil:
    cdef Lloyd* lloyd = <Lloyd*>context
    cdef const Rows* held = &lloyd.search.book.centers
    cdef double drift, scale = lloyd.data.table.frame.scale * (1 + ldexp(1, -20))
    cdef int64_t c, size = row_bytes(held)
    for c in range(start, stop):
        drift = WILD
        if lloyd.n_passes and not memcmp(row_at(held, c), row_at(lloyd.given, c), size):
            drift = 0
        elif lloyd.n_passes:
            drift = sqrt(lloyd.job.kernels.distance(held, c, lloyd.given, c)) * scale + TINY
        lloyd.drifts[c] = <float>(drift if drift < WILD else WILD)
        if drift:
            memcpy(<char*>row_at(held, c), row_at(lloyd.given, c), size)


ctypedef struct Keying:
    const Lloyd* lloyd
    uint64_t* entries


cdef void key_by_label(void* context, int64_t start, int64_t stop, int thread) noexcept nogil:
    cdef Keying* keying = <Keying*>context
    cdef const Table* table = &keying.lloyd.data.table
    cdef int index_bits = bits_for(table.X.n)
    cdef int64_t position
    for position in range(start, stop):
        keying.entries[position] = (
            <uint64_t>keying.lloyd.labels[position] << index_bits | index_at(table, position))


cdef void sort_by_label(Lloyd* lloyd) noexcept nogil:
    """Rows of one cluster need much the same centers, so as a block they need few."""
    cdef Table* table = &lloyd.data.table
    cdef Keying keying = Keying(lloyd, NULL)
    forget(&lloyd.skipping)
    keying.entries = <uint64_t*>allocate(lloyd.job, table.X.n * sizeof(uint64_t))
    run(lloyd.job, key_by_label, &keying, table.X.n, 2)
    reorder(table, keying.entries, bits_for(lloyd.data.k), lloyd.labels)
    lloyd.members.order = table.order


cdef int64_t assign(Lloyd* lloyd, const Rows* centers) noexcept nogil:
    """Label every row and update the means. Return how many rows moved."""
    cdef Job* job = lloyd.job
    cdef Table* table = &lloyd.data.table
    cdef int64_t c, n_moved = 0
    cdef bint first_pass = lloyd.n_passes == 0
    cdef float largest_drift = 0
    cdef Effort effort
    cdef int thread
    if not lloyd.labels:
        allocate_state(lloyd)
    if job.status:
        return 0
    if first_pass:
        fill(job, lloyd.labels, table.n_blocks * BLOCK * sizeof(int32_t), -1)
        clear_sums(&lloyd.sums)
        forget(&lloyd.skipping)
    lloyd.given = centers
    run(job, take_centers, lloyd, centers.n, 20 + centers.d)
    for c in range(centers.n):
        largest_drift = max(largest_drift, lloyd.drifts[c])
    if largest_drift > MAX_UNCHECKED_DRIFT:
        check_spread(job, &lloyd.data.survey.columns, &table.X, centers, lloyd.centers_name)
    if job.status or not largest_drift:
        return 0
    effort = take_effort(&lloyd.search)
    pack_codebook(table, &lloyd.search.book, lloyd.drifts)
    if first_pass:
        probe(&lloyd.search)
    else:
        refine_screen(&lloyd.search, &effort)

    if table.plan.stage == BOXES:
        search_boxes(&lloyd.skipping)
    elif table.plan.stage == BOUNDS and not first_pass:
        if table.plan.sort and lloyd.n_passes == 1:
            sort_by_label(lloyd)
        if not job.status:
            pad_labels(lloyd)
        search_bounds(&lloyd.skipping)
    else:
        search_flat(&lloyd.search)
    lloyd.n_passes += 1

    if sums_follow_moves(lloyd):
        divide(&lloyd.sums)
    else:
        sum_and_divide(&lloyd.sums, &lloyd.members, 1)
    for thread in range(job.n_threads):
        n_moved += lloyd.search.workers[thread].n_moved
        lloyd.search.workers[thread].n_moved = 0
    return n_moved


cdef void give_centers(void* context, int64_t start, int64_t stop, int thread) noexcept nogil:
    cdef Lloyd* lloyd = <Lloyd*>context
    cdef const Rows* held = &lloyd.search.book.centers
    cdef const Rows* source
    cdef int64_t c
    for c in range(start, stop):
        source = held
        if lloyd.sums.summaries[c].weight > 0:
            source = &lloyd.sums.means
        memcpy(<char*>row_at(lloyd.updated, c), row_at(source, c), row_bytes(source))
        lloyd.shifts[c] = lloyd.job.kernels.distance(source, c, held, c)


cdef int64_t count_empty(const Lloyd* lloyd) noexcept nogil:
    """The clusters that the last pass left without weight."""
    cdef int64_t c, count = 0
    for c in range(0 if lloyd.job.status else lloyd.data.k):
        count += lloyd.sums.summaries[c].weight == 0
    return count


cdef Assignment assignment_to(Lloyd* lloyd, const Rows* centers, int32_t* labels) noexcept nogil:
    """The current labels in the order of X, written to `labels`."""
    cdef Table* table = &lloyd.data.table
    labels_by_index(table, lloyd.labels, labels)
    return Assignment(lloyd.job, &table.X, table.weights.values, centers, labels)


cdef Progress step(Lloyd* lloyd, const Rows* centers, const Rows* updated) noexcept nogil:
    """Assign the rows to `centers`, and write the clusters' means to `updated`, which may be it."""
    cdef Job* job = lloyd.job
    cdef Prepared* data = lloyd.data
    cdef Progress progress = Progress(0, 0, assign(lloyd, centers))
    cdef Assignment assignment
    cdef double explained = 0
    cdef bint cancels
    cdef int64_t c
    lloyd.updated = updated
    run(job, give_centers, lloyd, data.k, 20 + centers.d)
    if job.status:
        return progress
    for c in range(data.k):
        explained += lloyd.sums.summaries[c].explained
    progress.inertia = (data.scatter - explained) / data.table.weights.scale
    cancels = not data.scatter - explained >= LEAST_DERIVED_INERTIA * data.scatter
    if cancels or count_empty(lloyd):
        assignment = assignment_to(
            lloyd, updated, <int32_t*>allocate(job, data.table.X.n * sizeof(int32_t)))
        if cancels:
            progress.inertia = measure_inertia(&assignment)
        if count_empty(lloyd) and relocate(&assignment, lloyd.sums.summaries):
            for c in range(data.k):
                if lloyd.sums.summaries[c].weight == 0:
                    lloyd.shifts[c] = job.kernels.distance(
                        updated, c, &lloyd.search.book.centers, c)
        release(job, assignment.labels)
    for c in range(data.k):
        progress.shift += lloyd.shifts[c]
    return progress


cdef double finish(Lloyd* lloyd, const Rows* centers, int32_t* labels) noexcept nogil:
    """End a start: label the rows, moving empty centers in place, and return the inertia.

    A moved center lies on a row that no other center is on, so it keeps that row and the loop ends.
    """
    cdef Assignment assignment
    cdef int64_t c
    for c in range(lloyd.data.k + 1):
        assign(lloyd, centers)
        assignment = assignment_to(lloyd, centers, labels)
        if c == lloyd.data.k or not count_empty(lloyd):
            break
        if not relocate(&assignment, lloyd.sums.summaries):
            break
    if lloyd.job.status:
        return 0
    forget(&lloyd.skipping)
    lloyd.n_passes = 0
    return measure_inertia(&assignment)


cdef StoppingRule stopping_rule(double variance, double tol, double inertia_tol) noexcept nogil:
    return StoppingRule(tol * variance if variance else 0, inertia_tol, INFINITY)


cdef bint has_converged(StoppingRule* rule, const Progress* progress) noexcept nogil:
    """To be asked once after each step."""
    cdef double last = rule.last_inertia
    rule.last_inertia = progress.inertia
    return (
        progress.n_moved == 0
        or progress.shift <= rule.max_shift
        or (rule.inertia_tol > 0 and INFINITY > last - progress.inertia <= rule.inertia_tol * last)
    )
