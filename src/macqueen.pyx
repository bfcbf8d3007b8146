"""MacQueen's algorithm: rows in order, with a center moving at each join and each leave.

The result is the sequential one, but rows are still screened a block at a time, against centers
that were packed some time ago. Each center's error in the codebook includes an allowance for how
far it may move before it is packed again. A row of weight w at distance r moves a mean of weight
W by w r / (W ± w), so that drift is bounded without computing the mean, which waits until an
exact distance needs it. A center that overruns its allowance is loose until the block ends: the
rows that it may now win or lose are decided exactly.
"""

from libc.math cimport INFINITY, fabs, ldexp, sqrt
from libc.string cimport memcpy, memset

from kmeans_fast._core.codebook cimport note_errors, pack_codebook, repack_centers
from kmeans_fast._core.job cimport Job, allocate, fill, poll
from kmeans_fast._core.plan cimport Plan
from kmeans_fast._core.search cimport Worker, open_search, probe, search_block, settle_pending
from kmeans_fast._core.stepper cimport allocate_centers, open_stepper
from kmeans_fast._core.structs cimport (
    EXACT, F64, TINY, Codebook, Rows, block_mask, dense_rows, lowest_bit, prefetch_range,
    prefetch_rows, row_at, row_bytes,
)
from kmeans_fast._core.sums cimport (
    clear_sums, divide, divide_cluster, move_members, open_sums,
)
from kmeans_fast._core.survey cimport check_spread
from kmeans_fast._core.table cimport Table


cdef extern from *:
    const double DRIFT_SLOP "(1 + 0x1p-10)"  # covers the rounding of a mass and of a bound

cdef enum:
    # An allowance lasts this many typical moves: more open more rows, fewer pack more often.
    MOST_ALLOWED_MOVES = 256
    LEAST_ALLOWED_MOVES = 4
    REACHES_PER_ALLOWANCE = 32  # at least, times sqrt(d): distances crowd together as d grows
    MAX_MOVED_SHARE = 16  # a row heavier than this part of its cluster would blur the mass
    BLOCKS_PER_REVIEW = 64  # of the codebook's largest error, which in between only grows
    MAX_UNPOLLED_VALUES = 4096  # in centers whose blocks are too quick to read the clock for each


cdef void open_macqueen(MacQueen* m, Prepared* data) noexcept nogil:
    """`data` must have been prepared in order, for running means."""
    cdef Table* table = &data.table
    cdef Job* job = table.job
    cdef Plan plan = table.plan
    cdef double largest, squared = 0
    cdef int64_t j, k = data.k
    memset(m, 0, sizeof(MacQueen))
    open_stepper(&m.base, data)
    allocate_centers(&m.base, F64)
    plan.held_clusters, plan.sum_copies = k, 1
    m.base.assign = make_pass
    m.base.labels = <int32_t*>allocate(job, table.n_blocks * BLOCK * sizeof(int32_t))
    m.base.sums = open_sums(job, &data.grid, &plan, data.origin, k, table.X.d, F64)
    m.base.sums.is_shared = False
    m.members = Members(&table.rows, m.base.labels, NULL, table.weights.values)
    m.trackers = <Tracker*>allocate(job, k * sizeof(Tracker))
    m.loose = <int32_t*>allocate(job, k * sizeof(int32_t))
    m.due = <int64_t*>allocate(job, k * sizeof(int64_t))
    m.search = open_search(table, &m.base.sums.means, 1)
    m.search.settle = visit_block
    m.search.owner = m
    for j in range(table.X.d):
        largest = max(fabs(data.survey.columns.low[j]), fabs(data.survey.columns.high[j]))
        squared += (ldexp(largest, -52) * table.frame.scale) ** 2
    m.rounding = <float>min(sqrt(squared), ldexp(1, 62)) + TINY


cdef inline double weight_of(const MacQueen* m, int64_t row) noexcept nogil:
    cdef const double* weights = m.members.weights
    return weights[row] * m.base.sums.grid.weight_scale if weights else 1


cdef void found_clusters(MacQueen* m) noexcept nogil:
    """Begin a start. Rows without weight never join, so their label only has to be in range."""
    cdef int32_t* labels = m.base.labels
    cdef int32_t c, nowhere = -1
    cdef int64_t row
    memset(m.trackers, 0, m.base.data.k * sizeof(Tracker))
    fill(m.base.job, labels, m.base.data.table.n_blocks * BLOCK * sizeof(int32_t), -1)
    clear_sums(&m.base.sums)
    if m.base.job.status:
        return
    for row in range(m.members.rows.n if m.members.weights else 0):
        labels[row] += m.members.weights[row] == 0
    for c in range(m.base.data.k if m.founders else 0):
        row = m.founders[c]
        if row >= 0 and labels[row] < 0:
            labels[row] = c
            m.trackers[c].size = 1
            m.trackers[c].mass = weight_of(m, row)
            move_members(&m.base.sums, &m.members, 0, row, 1, &nowhere, &c)
    divide(&m.base.sums)


cdef void add_up_moves(MacQueen* m) noexcept nogil:
    cdef int64_t first = m.unsummed_first
    move_members(&m.base.sums, &m.members, 0, first, m.unsummed, m.sources, m.base.labels + first)
    m.unsummed = 0


cdef inline void freshen(MacQueen* m, int64_t c) noexcept nogil:
    if m.trackers[c].is_stale:
        if m.unsummed:
            add_up_moves(m)
        divide_cluster(&m.base.sums, c)
        m.trackers[c].is_stale = False
        m.trackers[c].mass = m.base.sums.summaries[c].weight


cdef void grant_allowance(MacQueen* m, int64_t c) noexcept nogil:
    """To a center that has just been packed."""
    cdef Tracker* tracker = m.trackers + c
    cdef double moves = min(
        tracker.size / (REACHES_PER_ALLOWANCE * sqrt(m.members.rows.d)), MOST_ALLOWED_MOVES)
    tracker.drift = 0
    tracker.is_due = False
    tracker.allowance = 0
    if moves >= LEAST_ALLOWED_MOVES:
        tracker.allowance = tracker.reach * moves / tracker.size
    if m.search.book.precision != EXACT:
        m.search.book.errors[c] = <float>(
            (m.search.book.errors[c] + tracker.allowance + 2.0 * m.rounding) * DRIFT_SLOP)


cdef inline const float* scores_of(const MacQueen* m, int64_t c) noexcept nogil:
    return m.search.workers.scores.values + c * BLOCK


cdef inline float error_of(const MacQueen* m, int32_t c) noexcept nogil:
    """Whether or not the center is loose."""
    return <float>((m.search.book.errors[c] + m.trackers[c].drift) * DRIFT_SLOP)


cdef inline void note_move(MacQueen* m, int32_t c, double weight, double distance) noexcept nogil:
    """A row at most `distance` from a mean joins it or, with its weight negated, leaves it."""
    cdef Tracker* tracker = m.trackers + c
    cdef bint was_loose = tracker.drift > tracker.allowance
    tracker.is_stale = True
    tracker.size += 1 if weight > 0 else -1
    tracker.mass += weight
    tracker.reach += (min(distance, ldexp(1, 50)) - tracker.reach) * 0.125
    if fabs(weight) * MAX_MOVED_SHARE < tracker.mass:
        tracker.drift += fabs(weight) / tracker.mass * distance * DRIFT_SLOP
    else:
        tracker.drift = INFINITY
    if 2 * tracker.drift > tracker.allowance:
        if not tracker.is_due:
            tracker.is_due = True
            m.due[m.n_due] = c
            m.n_due += 1
        if tracker.drift > tracker.allowance and m.search.book.precision != EXACT:
            if not was_loose:
                m.loose[m.n_loose] = c
                m.n_loose += 1
            m.contested |= m.base.job.kernels.rows_contested(
                m.search.workers.block, &m.search.book, scores_of(m, c), m.verdict, error_of(m, c))


cdef inline double in_frame(const MacQueen* m, double squared) noexcept nogil:
    """At least the distance to a mean, from the exact one to its center."""
    return sqrt(squared) * m.base.data.table.frame.scale * (1 + ldexp(1, -30)) + m.rounding


ctypedef struct Choice:
    int32_t center
    double squared
    double own_squared


cdef void choose_among(
    MacQueen* m, int64_t row, const int32_t* centers, int32_t count, Choice* choice
) noexcept nogil:
    cdef Rows copies = dense_rows(row_at(m.members.rows, row), 0, m.members.rows.d, F64)
    cdef double squared[BLOCK]
    cdef int32_t i, c, start
    copies.dtype, copies.stride = m.members.rows.dtype, 0
    for i in range(count):
        freshen(m, centers[i])
    for start from 0 <= start < count by BLOCK:
        copies.n = min(count - start, BLOCK)
        m.base.job.kernels.own_distances(&copies, 0, &m.base.sums.means, centers + start, squared)
        for i in range(copies.n):
            c = centers[start + i]
            if c == m.base.labels[row]:
                choice.own_squared = squared[i]
            if squared[i] < choice.squared or (squared[i] == choice.squared and c < choice.center):
                choice.center, choice.squared = c, squared[i]


cdef Choice choose_exactly(MacQueen* m, Worker* worker, int lane) noexcept nogil:
    """The nearest of the current centers to one row of the block."""
    cdef const Verdict* verdict = m.verdict
    cdef int64_t row = verdict.block * BLOCK + lane
    cdef int32_t* centers = worker.lists[0]
    cdef int32_t h, count = 0, own = m.base.labels[row]
    cdef Choice choice = Choice(0, INFINITY, 0)
    if verdict.open >> lane & 1:
        for h in range(verdict.n_hits):
            centers[count] = verdict.hit_centers[h]
            count += verdict.hit_rows[h] >> lane & 1
    else:
        centers[0] = verdict.labels[lane]
        count = 1
    if own >= 0 and (count > 1 or centers[0] != own):
        centers[count] = own
        count += 1
    choose_among(m, row, centers, count, &choice)
    if not m.contested >> lane & 1:
        return choice
    choose_among(m, row, m.loose, m.n_loose, &choice)
    # The screen only ruled out centers beyond `upper`, and the one that set it may have left.
    if in_frame(m, choice.squared) > verdict.upper[lane]:
        count = m.base.job.kernels.centers_within(
            worker.block, &m.search.book, &worker.scores, lane,
            <float>(in_frame(m, choice.squared) * (1 + ldexp(1, -22))), centers)
        choose_among(m, row, centers, count, &choice)
    return choice


cdef inline void visit_row(MacQueen* m, Worker* worker, int lane) noexcept nogil:
    cdef const Verdict* verdict = m.verdict
    cdef int64_t row = verdict.block * BLOCK + lane
    cdef int32_t target, own = m.base.labels[row]
    cdef double distance, weight = weight_of(m, row)
    cdef Choice choice
    if weight == 0 or (own >= 0 and m.trackers[own].size == 1):
        return
    if not (verdict.open | m.contested) >> lane & 1:
        target, distance = verdict.labels[lane], verdict.upper[lane]
        if own >= 0:
            note_move(m, own, -weight, m.base.job.kernels.distance_at_most(
                worker.block, &m.search.book, scores_of(m, own), lane, error_of(m, own)))
    else:
        choice = choose_exactly(m, worker, lane)
        target, distance = choice.center, in_frame(m, choice.squared)
        if target == own:
            return
        if own >= 0:
            note_move(m, own, -weight, in_frame(m, choice.own_squared))
    note_move(m, target, weight, distance)
    m.sources[lane] = own
    m.base.labels[row] = target
    m.unsummed |= <uint32_t>1 << lane
    m.n_moved += 1


cdef void visit_block(void* owner, Worker* worker, Verdict* verdict) noexcept nogil:
    cdef MacQueen* m = <MacQueen*>owner
    cdef int64_t i, first = verdict.block * BLOCK
    cdef uint32_t left = block_mask(m.members.rows, first)
    cdef uint32_t doubtful = verdict.open | m.base.job.kernels.differing(
        verdict.labels, m.base.labels + first)
    cdef int lane
    prefetch_rows(m.members.rows, first, left & doubtful & ~verdict.open)
    prefetch_range(m.base.labels + first + 4 * BLOCK, BLOCK * sizeof(int32_t))
    if m.unsummed:  # one block behind, which gives the rows time to arrive from memory
        add_up_moves(m)
    m.unsummed_first = first
    m.verdict = verdict
    m.contested = 0
    while left & (doubtful | m.contested):
        lane = lowest_bit(left & (doubtful | m.contested))
        left &= ~<uint32_t>1 << lane
        visit_row(m, worker, lane)
    if not m.n_due:
        return
    for i in range(m.n_due):
        freshen(m, m.due[i])
    repack_centers(m.search.table, &m.search.book, m.due, m.n_due)
    for i in range(m.n_due):
        grant_allowance(m, m.due[i])
        note_errors(&m.search.book, m.due[i], m.due[i] + 1)
    m.n_due = m.n_loose = 0


cdef int64_t make_pass(Stepper* stepper, const Rows* centers) noexcept nogil:
    """Of `centers`, which are float64, only those without members count."""
    cdef MacQueen* m = <MacQueen*>stepper
    cdef Job* job = stepper.job
    cdef Table* table = &stepper.data.table
    cdef Codebook* book = &m.search.book
    cdef int64_t c, block, k = centers.n
    if not stepper.n_passes and not job.status:
        check_spread(job, &stepper.data.survey.columns, &table.X, centers, stepper.centers_name)
        found_clusters(m)
    for c in range(0 if job.status else k):
        memcpy(<char*>row_at(&stepper.held, c), row_at(centers, c), row_bytes(centers))
        if not m.trackers[c].size:
            memcpy(<char*>row_at(&book.centers, c), row_at(centers, c), row_bytes(centers))
    pack_codebook(table, book, NULL)
    probe(&m.search)
    for c in range(0 if job.status else k):
        grant_allowance(m, c)
    m.n_moved = 0
    for block in range(table.n_blocks):
        if job.status:
            return 0
        if block % BLOCKS_PER_REVIEW == 0:
            book.max_error = book.max_error_per_length = 0
            note_errors(book, 0, k)
        search_block(&m.search, m.search.workers, block, m.search.everyone, <int32_t>k)
        settle_pending(&m.search, m.search.workers)
        if block % BLOCKS_PER_REVIEW == 0 or k * centers.d > MAX_UNPOLLED_VALUES:
            poll(job)
    for c in range(k):
        freshen(m, c)
    stepper.n_passes += 1
    return m.n_moved
