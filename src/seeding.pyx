"""Greedy k-means++: of a few rows drawn by potential, keep the one that lowers it most.

Each round screens all its trials in one pass. That finds the rows that a trial may win, and
brackets its gain. Exact gains are computed only where the best brackets overlap.
"""

from libc.math cimport INFINITY, ldexp, log
from libc.stdint cimport int32_t, uint32_t
from libc.string cimport memset

from kmeans_fast._core.boxes cimport Boxes, node_at, top_node_of
from kmeans_fast._core.codebook cimport pack_codebook
from kmeans_fast._core.job cimport Job, allocate, allocate_filled, poll, release, run
from kmeans_fast._core.plan cimport BOXES, block_cycles
from kmeans_fast._core.potential cimport (
    Potential, close_potential, credit, draw, open_potential, refresh, units,
)
from kmeans_fast._core.residuals cimport copy_as_centers
from kmeans_fast._core.search cimport (
    Search, Worker, close_search, open_search, refine_screen, score_block, take_effort,
)
from kmeans_fast._core.structs cimport (
    BLOCK, EXACT, HAMMING, MAX_TRIALS, Gain, Kernels, Rows, block_mask, ceil_div, dense_rows,
    entries_with_bit, has_squared_costs, item_bytes, length_of, lowest_bit, prefetch_range,
    prefetch_rows, round_up,
)
from kmeans_fast._core.table cimport Table, index_at


cdef extern from *:
    # Relative. A bracket's terms err by a few 2^-21 each, and a lane adds BLOCK of them in float32.
    const double GAIN_SLOP "0x1p-16"
    const double GAIN_UNDERFLOW "0x1p-100"  # for each row, in the frame
    const double LEAST_BRACKETED_WEIGHT "0x1p-40"  # below it, float32 products may underflow

cdef enum:
    EFFORT_ROUNDS = 16  # the planner judges the screen by this many rounds at a time

# One thread's share of each trial's gain.
ctypedef struct Tally:
    Gain lanes[MAX_TRIALS]
    double low[MAX_TRIALS]
    double high[MAX_TRIALS]
    int64_t exact[MAX_TRIALS]

# A node is BLOCK blocks, with or without boxes.
ctypedef struct Seeding:
    Job* job
    Table* table
    const Boxes* boxes  # or NULL
    Potential potential
    Search search  # its centers are the trials
    int n_trials
    int64_t n_nodes
    float* reaches  # by position: at least the distance to the centers so far, in the frame
    float* weights  # by position, or NULL
    bint bracketed
    double* block_limits  # boxes: the largest squared distance in each block
    double* node_limits
    uint32_t* near_blocks  # [n_nodes][n_trials]: the blocks that a trial is screened against
    uint32_t* hit_rows     # [n_blocks][n_trials]: the rows in those that it may win
    Tally* tallies
    uint32_t contenders
    int winner


cdef uint64_t seed_of_start(uint64_t seed, int64_t start) noexcept nogil:
    return seed + start * 0xD1B54A32D192ED03ULL  # any large odd number but SplitMix64's own


cdef inline uint32_t blocks_of(const Seeding* s, int64_t node) noexcept nogil:
    return <uint32_t>((<uint64_t>1 << min(s.table.n_blocks - node * BLOCK, <int64_t>BLOCK)) - 1)


cdef void screen_block(
    Seeding* s, Worker* worker, int64_t block, const int32_t* trials, int32_t count
) noexcept nogil:
    cdef const Kernels* kernels = s.job.kernels
    cdef int64_t first = block * BLOCK
    cdef uint32_t* hit_rows = s.hit_rows + block * s.n_trials
    cdef int32_t i
    if s.table.precision == EXACT:
        for i in range(count):
            hit_rows[trials[i]] = block_mask(&s.table.rows, first)
        return
    prefetch_range(s.reaches + first + 4 * BLOCK, BLOCK * sizeof(float))
    score_block(&s.search, worker, block, trials, count)
    kernels.bound_gains(
        worker.block, &s.search.book, &worker.scores, s.reaches + first,
        s.weights + first if s.weights else NULL, s.tallies[worker.thread].lanes, hit_rows)
    worker.effort.blocks += 1
    worker.effort.scores += count


cdef void screen_node(Seeding* s, int thread, int64_t node) noexcept nogil:
    """Screen each block against the trials that its bit in `near_blocks` is set for."""
    cdef const uint32_t* near_blocks = s.near_blocks + node * s.n_trials
    cdef Tally* tally = s.tallies + thread
    cdef int32_t work_list[MAX_TRIALS]
    cdef uint32_t due = 0
    cdef int32_t t, count = s.n_trials
    cdef int lane
    for t in range(s.n_trials):
        work_list[t] = t
        due |= near_blocks[t]
    while due:
        lane = lowest_bit(due)
        due &= due - 1
        if s.boxes:
            count = entries_with_bit(s.search.everyone, near_blocks, s.n_trials, lane, work_list)
        screen_block(s, s.search.workers + thread, node * BLOCK + lane, work_list, count)
    for t in range(s.n_trials):
        if near_blocks[t]:
            tally.low[t] += sum_of_lanes(tally.lanes[t].low)
            tally.high[t] += sum_of_lanes(tally.lanes[t].high)
            memset(&tally.lanes[t], 0, sizeof(Gain))


cdef inline float sum_of_lanes(float* lanes) noexcept nogil:
    cdef int lane, half = BLOCK // 2
    while half:
        for lane in range(half):
            lanes[lane] += lanes[lane + half]
        half //= 2
    return lanes[0]


cdef void screen_nodes(void* context, int64_t start, int64_t stop, int thread) noexcept nogil:
    cdef Seeding* s = <Seeding*>context
    cdef const Rows* trials = &s.search.book.centers
    cdef uint32_t near_nodes[MAX_TRIALS]
    cdef uint32_t near
    cdef int64_t node
    cdef int t
    for node in range(start, stop):
        for t in range(s.n_trials):
            near = blocks_of(s, node)
            if s.boxes:
                if node == start or node % BLOCK == 0:
                    near_nodes[t] = s.job.kernels.boxes_within(
                        top_node_of(s.boxes, node), trials, t, s.node_limits + (node & -BLOCK))
                near &= s.job.kernels.boxes_within(
                    node_at(s.boxes, node), trials, t, s.block_limits + node * BLOCK
                ) if (near_nodes[t] >> node % BLOCK) & 1 else 0
            s.near_blocks[node * s.n_trials + t] = near
        screen_node(s, thread, node)


cdef uint32_t find_contenders(const Seeding* s) noexcept nogil:
    """The trials whose gain may be the largest."""
    cdef double high[MAX_TRIALS]
    cdef double low, best_low = 0, scale = s.table.frame.scale
    # Rounding down to whole units changes a gain by less than one unit a row.
    cdef double rounding = s.table.X.n * (scale * scale / s.potential.per_unit + GAIN_UNDERFLOW)
    cdef uint32_t contenders = 0
    cdef int t, thread
    for t in range(s.n_trials):
        low = 0
        high[t] = 0
        for thread in range(s.job.n_threads):
            low += s.tallies[thread].low[t]
            high[t] += s.tallies[thread].high[t]
        if s.bracketed and low < INFINITY:
            best_low = max(best_low, low * (1 - GAIN_SLOP) - rounding)
    for t in range(s.n_trials):
        if not high[t] * (1 + GAIN_SLOP) + rounding < best_low:
            contenders |= <uint32_t>1 << t
    return contenders


cdef int64_t measure_block(
    Seeding* s, int thread, int64_t block, uint32_t rows, int trial, bint commit
) noexcept nogil:
    """A trial's exact gain on some rows of a block. To commit makes it their center."""
    cdef Potential* potential = &s.potential
    cdef double* distances = potential.distances + block * BLOCK
    cdef double squared[BLOCK]
    cdef int64_t index, gain, total = 0, n_lost = 0
    cdef int r
    s.job.kernels.distances_to(
        &s.table.rows, block * BLOCK, rows, &s.search.book.centers, trial, squared)
    while rows:
        r = lowest_bit(rows)
        rows &= rows - 1
        n_lost += squared[r] >= distances[r]
        squared[r] = min(squared[r], distances[r])
        index = index_at(s.table, block * BLOCK + r)
        gain = units(potential, index, distances[r]) - units(potential, index, squared[r])
        total += gain
        if commit:
            credit(potential, thread, index, -gain)
            set_distance(s, block * BLOCK + r, squared[r])
    s.search.workers[thread].effort.decisions += n_lost
    return total


cdef inline void set_distance(Seeding* s, int64_t position, double squared) noexcept nogil:
    s.potential.distances[position] = squared
    s.reaches[position] = <float>(
        length_of(&s.table.X, squared) * (s.table.frame.scale * (1 + ldexp(1, -22))))


cdef inline double largest_of(const double* values) noexcept nogil:
    cdef double parts[4]
    cdef int i, j
    parts[:] = [0, 0, 0, 0]
    for i in range(0, BLOCK, 4):
        for j in range(4):
            parts[j] = max(parts[j], values[i + j])
    return max(parts[0], parts[1], parts[2], parts[3])


cdef void update_limits(Seeding* s, int64_t node, uint32_t blocks) noexcept nogil:
    cdef int64_t block
    if s.boxes and blocks:
        while blocks:
            block = node * BLOCK + lowest_bit(blocks)
            blocks &= blocks - 1
            s.block_limits[block] = largest_of(s.potential.distances + block * BLOCK)
        s.node_limits[node] = largest_of(s.block_limits + node * BLOCK)


cdef int64_t measure_node(
    Seeding* s, int thread, int64_t node, int trial, bint commit
) noexcept nogil:
    cdef const uint32_t* hit_rows = s.hit_rows + trial
    cdef uint32_t near = s.near_blocks[node * s.n_trials + trial], blocks = 0, unfetched
    cdef int64_t block, total = 0, in_flight = 0
    cdef int lane
    while near:
        lane = lowest_bit(near)
        near &= near - 1
        blocks |= <uint32_t>(hit_rows[(node * BLOCK + lane) * s.n_trials] != 0) << lane
    near = blocks
    unfetched = 0 if s.table.plan.copy_rows else blocks
    while blocks:
        while unfetched and in_flight < s.table.lead + 1:
            block = node * BLOCK + lowest_bit(unfetched)
            unfetched &= unfetched - 1
            in_flight += 1
            prefetch_rows(&s.table.rows, block * BLOCK, hit_rows[block * s.n_trials])
            prefetch_range(s.potential.distances + block * BLOCK, BLOCK * sizeof(double))
        block = node * BLOCK + lowest_bit(blocks)
        blocks &= blocks - 1
        in_flight -= 1
        total += measure_block(s, thread, block, hit_rows[block * s.n_trials], trial, commit)
    if commit:
        update_limits(s, node, near)
    return total


cdef void measure_contenders(void* context, int64_t start, int64_t stop, int thread) noexcept nogil:
    cdef Seeding* s = <Seeding*>context
    cdef int64_t node
    cdef int t
    for node in range(start, stop):
        for t in range(s.n_trials):
            if (s.contenders >> t) & 1:
                s.tallies[thread].exact[t] += measure_node(s, thread, node, t, False)


cdef void commit_winner(void* context, int64_t start, int64_t stop, int thread) noexcept nogil:
    cdef Seeding* s = <Seeding*>context
    cdef int64_t node
    for node in range(start, stop):
        measure_node(s, thread, node, s.winner, True)


cdef void commit_first(void* context, int64_t start, int64_t stop, int thread) noexcept nogil:
    cdef Seeding* s = <Seeding*>context
    cdef Table* table = s.table
    cdef double squared[BLOCK]
    cdef int64_t node, block, first, position
    for node in range(start, stop):
        for block in range(node * BLOCK, min((node + 1) * BLOCK, table.n_blocks)):
            first = block * BLOCK
            s.job.kernels.distances_to(
                &table.rows, first, block_mask(&table.rows, first), &s.search.book.centers, 0,
                squared)
            for position in range(first, first + BLOCK):
                s.reaches[position] = -1
                if position < table.X.n:
                    set_distance(s, position, squared[position - first])
                if s.weights:
                    s.weights[position] = float_weight(s, position)
        update_limits(s, node, blocks_of(s, node))


cdef inline float float_weight(Seeding* s, int64_t position) noexcept nogil:
    cdef double weight = 0
    if position < s.table.X.n:
        weight = s.table.weights.values[index_at(s.table, position)] * s.table.weights.scale
    if 0 < weight < LEAST_BRACKETED_WEIGHT:
        s.bracketed = False
    return <float>weight


cdef void choose_winner(Seeding* s, int64_t n_chosen) noexcept nogil:
    """Ties go to the first trial."""
    cdef Table* table = s.table
    cdef int64_t gain, best = -1
    cdef int t, thread
    for thread in range(s.job.n_threads):
        memset(s.tallies[thread].low, 0, sizeof(Tally) - sizeof(s.tallies.lanes))
    run(s.job, screen_nodes, s, s.n_nodes,
        BLOCK * block_cycles(s.job, table.precision, table.X.d, s.n_trials))
    s.contenders = find_contenders(s)
    if s.contenders & (s.contenders - 1):
        run(s.job, measure_contenders, s, s.n_nodes, s.n_trials * winning_cycles(s, n_chosen))
    for t in range(s.n_trials):
        gain = 0
        for thread in range(s.job.n_threads):
            gain += s.tallies[thread].exact[t]
        if (s.contenders >> t) & 1 and gain > best:
            best = gain
            s.winner = t


cdef inline double winning_cycles(const Seeding* s, int64_t n_chosen) noexcept nogil:
    """The time that one trial takes to measure the rows that it may win in a node."""
    return 10 + BLOCK * BLOCK * (40.0 + s.table.X.d) * min(4.0 / n_chosen, 1)


cdef void open_seeding(Seeding* s, Prepared* data, int n_trials) noexcept nogil:
    cdef Table* table = &data.table
    cdef Job* job = table.job
    cdef int64_t n = table.n_blocks * BLOCK, d = table.X.d
    cdef Rows trials = dense_rows(
        allocate(job, n_trials * d * item_bytes(data.center_dtype)), n_trials, d, data.center_dtype)
    memset(s, 0, sizeof(Seeding))
    s.job = job
    s.table = table
    s.potential = open_potential(table)
    s.search = open_search(table, &trials, 1)
    s.n_trials = n_trials
    s.n_nodes = ceil_div(table.n_blocks, BLOCK)
    s.bracketed = table.precision != EXACT and has_squared_costs(&table.X)
    s.reaches = <float*>allocate(job, n * sizeof(float))
    s.near_blocks = <uint32_t*>allocate(job, n_trials * s.n_nodes * sizeof(uint32_t))
    s.hit_rows = <uint32_t*>allocate(job, n_trials * table.n_blocks * sizeof(uint32_t))
    s.tallies = <Tally*>allocate_filled(job, job.n_threads * sizeof(Tally), 0)
    if table.weights.values:
        s.weights = <float*>allocate(job, n * sizeof(float))
    if table.plan.stage == BOXES:
        s.boxes = &data.boxes
        s.block_limits = <double*>allocate_filled(job, s.n_nodes * BLOCK * sizeof(double), 0)
        s.node_limits = <double*>allocate_filled(
            job, round_up(s.n_nodes, BLOCK) * sizeof(double), 0)


cdef void close_seeding(Seeding* s) noexcept nogil:
    close_potential(&s.potential)
    close_search(&s.search)
    release(s.job, s.search.book.centers.data)
    release(s.job, s.reaches)
    release(s.job, s.weights)
    release(s.job, s.block_limits)
    release(s.job, s.node_limits)
    release(s.job, s.near_blocks)
    release(s.job, s.hit_rows)
    release(s.job, s.tallies)


cdef int64_t kmeans_plusplus(
    Prepared* data, uint64_t seed, int n_trials, int64_t* indices
) noexcept nogil:
    """Choose k rows, and return how many are distinct. The rest repeat the first.

    For 0 trials take as many as scikit-learn does.
    """
    cdef Job* job = data.table.job
    cdef const Rows* X = &data.table.X
    cdef int64_t drawn[MAX_TRIALS]
    cdef int64_t i, n_chosen = 0, n_drawn = 0
    cdef Seeding s
    cdef int t
    n_trials = n_trials or 2 + <int>log(data.k)
    open_seeding(&s, data, n_trials)
    while n_chosen < data.k and not job.status:
        refresh(&s.potential)
        if job.status or not s.potential.total:
            break
        for t in range(n_trials):
            drawn[t] = draw(&s.potential, uniform_at(seed, n_drawn + (t if n_chosen else 0)))
        n_drawn += n_trials if n_chosen else 1
        copy_as_centers(job, X, drawn, &s.search.book.centers)
        pack_codebook(s.table, &s.search.book, NULL)
        if n_chosen:
            if n_chosen % EFFORT_ROUNDS == 0 or (n_chosen == 2 and X.metric == HAMMING):
                refine_screen(s.table, &s.search.book, take_effort(&s.search))
            choose_winner(&s, n_chosen)
        else:
            s.potential.total_at_rescale = 0
        indices[n_chosen] = drawn[s.winner]
        n_chosen += 1
        poll(job)
        if n_chosen < data.k:
            run(job, commit_winner if n_chosen > 1 else commit_first, &s, s.n_nodes,
                winning_cycles(&s, n_chosen))
    for i in range(n_chosen, 0 if job.status else data.k):
        indices[i] = indices[0]
    close_seeding(&s)
    return n_chosen
