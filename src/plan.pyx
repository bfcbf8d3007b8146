"""The planner: which stages run, in what precision and in how much memory.

A plan changes the time, never the answer. Costs are rough cycle counts of a recent x86 core.
"""

from kmeans_fast cimport KMF_NO_MEMORY, KMF_OVER_BUDGET
from kmeans_fast._core.job cimport choose_threads, fail
from kmeans_fast._core.structs cimport (
    BLOCK, EXACT, F32, FLOAT32, HAMMING, INT8, INT16, MANHATTAN, MAX_BOX_COLUMNS, MAX_RANK, MEAN,
    MINKOWSKI, PADDING, block_bytes, ceil_div, has_squared_costs, is_plain, round_up, row_bytes,
    words_for,
)


cdef enum:
    MAX_SCREENED_COLUMNS = 1 << 16  # the margins assume it, and one packed block is then 8 MB
    MIN_SCREENED_ROWS = 8  # fewer do not repay packing the centers
    SPARSE_COLUMNS_PER_ROW = 2048  # CSR rows need that many again for each of these
    MIN_INDEXED_ROWS = 2   # and one does not repay a block, even if they are packed
    MIN_BOUNDED_CENTERS = 24  # with fewer, a block's own clusters are most of its work list
    LONG_LIST = 48  # centers whose tiles last as long as a block's rows take to arrive
    MIN_DIRECT_COLUMNS = 160  # and 12 for each center, repay adding up the lanes of every score
    MIN_BOUNDED_BLOCKS = 16
    MAX_SPAN = 64  # blocks; bounds that more share rule out little, and make tasks too long
    MAX_WINDOWS = 16  # passes over the labels, when the clusters' sums do not fit in memory at once
    MIN_PROBED_BLOCKS = 32
    BLOCKS_PER_PROBE = 128
    MAX_PROBES = 32
    BASE_MEMORY = 96_000_000  # of the contract's 128 MB; the rest is the interpreter's
    MAX_PRIVATE_SUMS = 1 << 20  # a thread's own copy of the sums should stay in its cache
    MAX_SUM_COPIES = 32 << 20


cdef double block_cycles(const Job* job, Precision precision, int64_t d, double k) noexcept nogil:
    """The time to fetch one block and search it against k centers."""
    cdef double words = words_for(precision, d), narrowness = 16.0 / job.kernels.lanes
    if precision == EXACT:
        return BLOCK * k * (10 + d * narrowness / 4)
    return 200 + 10 * words + k * narrowness * (
        words * job.kernels.word_cost[<int>precision] / 2 + (2 if precision == FLOAT32 else 3))


cdef double decision_cycles(int64_t d) noexcept nogil:
    """The time of one exact distance to a row that is not in the cache."""
    return 40 + 0.6 * d


cdef Plan plain_plan(const Rows* X, int64_t k) noexcept nogil:
    return Plan(
        precision=EXACT, stage=FLAT, sort=False, copy_rows=False, span=1, cache_bytes=0,
        held_clusters=k, sum_copies=1, direct=False,
        long_tiles=k >= LONG_LIST or row_bytes(X) <= 16)


cdef Precision first_precision(
    const Job* job, const Rows* X, double k, bint cached
) noexcept nogil:
    """The screen that is cheapest if the data is kind to it."""
    cdef int64_t d = X.d
    cdef double rounding = 0 if cached else (100 + 6.0 * d) * 16 / job.kernels.lanes
    cdef double float32 = block_cycles(job, FLOAT32, d, k)
    cdef double int16 = block_cycles(job, INT16, d, k) + rounding
    cdef double int8 = block_cycles(job, INT8, d, k) + rounding + 4 * decision_cycles(d)
    if job.overrides.precision == EXACT or (d > MAX_SCREENED_COLUMNS and not X.columns):
        return EXACT
    if X.metric == HAMMING:  # whose INT8 is one bit for each value
        return FLOAT32 if job.overrides.precision > INT8 else INT8
    if X.columns or not has_squared_costs(X):
        return FLOAT32
    if job.overrides.precision >= 0:
        return <Precision>job.overrides.precision
    return INT8 if int8 < min(int16, float32) else INT16 if int16 < float32 else FLOAT32


cdef Precision finer_precision(const Rows* X, Precision precision) noexcept nogil:
    return FLOAT32 if X.metric == HAMMING else <Precision>(precision + 1)


cdef int64_t probe_size(const Job* job, Precision precision, int64_t n_blocks) noexcept nogil:
    """On how many blocks to try a screen before a whole pass is spent on it."""
    if precision >= FLOAT32 or n_blocks < MIN_PROBED_BLOCKS or job.overrides.precision >= 0:
        return 0
    return min(n_blocks // BLOCKS_PER_PROBE + 2, <int64_t>MAX_PROBES)


cdef bint needs_finer_screen(
    const Job* job, Precision precision, int64_t d, const Effort* effort
) noexcept nogil:
    """Whether the open rows took longer than the next precision would have added."""
    cdef double k
    if precision >= FLOAT32 or not effort.blocks or job.overrides.precision >= 0:
        return False
    k = <double>effort.scores / effort.blocks
    return effort.decisions * decision_cycles(d) > effort.blocks * (
        block_cycles(job, <Precision>(precision + 1), d, k) - block_cycles(job, precision, d, k))


cdef int64_t memory_limit(const Job* job, const Rows* X, int64_t k) noexcept nogil:
    cdef int64_t limit = X.n * (2 * X.d + 64) + 64 * k * X.d + BASE_MEMORY
    if job.spare_memory:
        limit = min(limit, job.spare_memory // 4 * 3)
    return min(limit, job.max_memory) if job.max_memory else limit


cdef int64_t thread_bytes(int64_t d, int64_t k) noexcept nogil:
    return 16384 + 176 * k + (192 * d if d <= MAX_SCREENED_COLUMNS else 0)


cdef void limit_threads(Job* job, const Rows* X, int64_t k, int64_t room) noexcept nogil:
    """Allow as many threads beyond the first as have their scratch space in `room`."""
    job.n_threads = <int>min(<int64_t>job.n_threads, 1 + max(room, 0) // thread_bytes(X.d, k))


cdef void plan_threads(Job* job, const Rows* X, int64_t k) noexcept nogil:
    choose_threads(job, X.n * (10 + X.d + k * (X.d + 4.0) / 32))
    limit_threads(job, X, k, memory_limit(job, X, k) // 4)


cdef int64_t plan_sums(
    const Job* job, Plan* plan, int64_t k, int64_t sum_bytes, int64_t spare
) noexcept nogil:
    """Return the bytes that the sums take beyond those of the smallest window."""
    cdef int64_t size = k * sum_bytes, least = ceil_div(k, MAX_WINDOWS)
    cdef bint private = size <= MAX_PRIVATE_SUMS and (
        size * job.n_threads <= min(spare // 4, <int64_t>MAX_SUM_COPIES))
    plan.held_clusters = min(k, least + max(spare, 0) // sum_bytes)
    if job.overrides.held_clusters > 0:
        plan.held_clusters = min(<int64_t>job.overrides.held_clusters, k)
    plan.sum_copies = job.n_threads if private and job.overrides.shared_sums <= 0 else 1
    return (plan.held_clusters * plan.sum_copies - least) * sum_bytes


cdef Stage best_stage(const Job* job, const Rows* X, int64_t k) noexcept nogil:
    if job.in_order:  # neither stage pays without sorting
        return FLAT
    if X.columns or X.metric == HAMMING or X.metric == MINKOWSKI:  # their margins are too wide
        return FLAT
    cdef bint boxable = X.d <= MAX_BOX_COLUMNS and is_plain(X)
    if job.overrides.stage >= 0:
        return FLAT if k == 1 or (job.overrides.stage == BOXES and not boxable) else (
            <Stage>job.overrides.stage)
    # A box must be several times smaller than a cluster in every direction to settle a block, and
    # at large k to rule out most centers. The factors are fitted to measurements.
    if boxable and k > 1 and X.n >= min(max(k, 16), 256) * 3 * 6.0 ** X.d:
        return BOXES
    if k >= MIN_BOUNDED_CENTERS and X.n >= MIN_BOUNDED_BLOCKS * BLOCK:
        return BOUNDS
    return FLAT


cdef int64_t plan_bounds(
    const Job* job, Plan* plan, const Rows* X, int64_t k, int64_t order_bytes, int64_t spare
) noexcept nogil:
    """Widen the spans until their slack fits beside the cache. Return the bytes taken."""
    cdef int64_t n_blocks = ceil_div(X.n, BLOCK), slack_bytes = 2 * round_up(k, PADDING) + 4
    cdef int64_t room, taken = n_blocks * BLOCK * sizeof(float)
    plan.sort = job.overrides.sort != 0 and spare >= taken + 2 * order_bytes
    taken += order_bytes if plan.sort else 0
    spare -= taken
    room = max(spare - n_blocks * (block_bytes(plan.precision, X.d) + 1), spare // 4)
    if plan.precision == EXACT or room < ceil_div(n_blocks, MAX_SPAN) * slack_bytes:
        plan.stage = FLAT
        return 0
    plan.stage = BOUNDS
    plan.span = ceil_div(n_blocks, room // slack_bytes)
    if job.overrides.span > 0:
        plan.span = job.overrides.span
    return taken + ceil_div(n_blocks, plan.span) * slack_bytes


cdef Plan plan_fit(
    Job* job, const Rows* X, int64_t k, bint weighted, int64_t sum_bytes
) noexcept nogil:
    """Spend the memory that a fit can do without, on what saves the most time first."""
    cdef Plan plan = plain_plan(X, k)
    cdef int64_t n = round_up(X.n, BLOCK), order_bytes = n * (16 if X.selection else 8)
    cdef int64_t box_bytes = order_bytes + n * (9 + X.d)  # with the seeding's inverse order
    # Per row: two sets of labels, the seeding's or the sort's arrays, and the weights.
    # Per center: five copies of it, its code and its counters. Per column: a survey of centers.
    cdef int64_t needed = (
        n * (28 + 12 * weighted + 8 * (X.selection != NULL))
        + k * (X.d * (25 if X.dtype == F32 else 45) + 96) + 80 * X.d
        + ceil_div(k, MAX_WINDOWS) * sum_bytes + thread_bytes(X.d, k) + job.peak_allocated
    )
    if job.rule > MEAN:  # the members in order, and one column of them with their weights
        needed += 32 * n
    if job.rule > MEAN or not is_plain(X):  # centers before the rule, and the best ones so far
        needed += 20 * k * X.d
    if job.max_size:  # every row's cost in every cluster, and the cheapest moves
        needed += n * (4 + 9 * k) + 16 * k * k
    if job.running_means:  # a second stepper, with all its sums, beside the one that finishes
        needed += 4 * n + k * (sum_bytes + 28 * X.d + 128) + thread_bytes(X.d, k)
    cdef int64_t spare = memory_limit(job, X, k) - needed
    if 0 < job.max_memory < needed:
        fail(job, KMF_OVER_BUDGET, NULL, needed)
    if 0 < job.spare_memory < (needed if job.max_size else needed // 2):  # not all at once
        fail(job, KMF_NO_MEMORY, NULL, -1)
    limit_threads(job, X, k, spare // 2)
    spare -= (job.n_threads - 1) * thread_bytes(X.d, k) * (1 + job.running_means)
    spare -= plan_sums(job, &plan, k, sum_bytes, spare)

    plan.stage = best_stage(job, X, k)
    if plan.stage == BOXES and spare >= box_bytes:
        plan.copy_rows = spare >= box_bytes + n * row_bytes(X)
        # Few blocks are screened, and few centers for each: packing them again is cheap.
        plan.precision = FLOAT32
        if job.overrides.precision >= 0:
            plan.precision = <Precision>job.overrides.precision
        return plan
    plan.precision = first_precision(job, X, k / 3.0 if plan.stage else k, True)
    if plan.stage:
        spare -= plan_bounds(job, &plan, X, k, order_bytes, spare)
    plan.direct = X.columns != NULL
    plan.cache_bytes = 0 if plan.direct or job.max_size else max(spare, 0)
    return plan


cdef Plan plan_update(Job* job, const Rows* X, int64_t k, int64_t sum_bytes) noexcept nogil:
    cdef Plan plan = plain_plan(X, k)
    plan_sums(job, &plan, k, sum_bytes, memory_limit(job, X, k) - 16 * X.n - 24 * k * X.d)
    return plan


cdef inline bint screen_can_help(int64_t k, int64_t rank) noexcept nogil:
    return 2 * rank <= k and rank <= MAX_RANK


cdef bint prefers_direct(const Job* job, const Rows* X, int64_t k) noexcept nogil:
    if X.columns:
        return True
    if k > job.kernels.max_direct_centers or not (
            is_plain(X) or (X.metric == MANHATTAN and X.dtype == F32)):
        return False
    if job.overrides.direct >= 0:
        return job.overrides.direct
    return X.d >= MIN_DIRECT_COLUMNS + 12 * k and job.overrides.precision < 0


cdef Plan plan_query(Job* job, const Rows* X, int64_t k, int64_t rank) noexcept nogil:
    """One pass, so nothing that is built first or kept would pay."""
    cdef Plan plan = plain_plan(X, k)
    cdef int64_t least_rows = max(X.d // SPARSE_COLUMNS_PER_ROW, 1) if X.columns else 1
    if screen_can_help(k, rank) and (
            X.n >= MIN_SCREENED_ROWS * least_rows or job.overrides.precision >= 0):
        plan.precision = first_precision(job, X, k, False)
        plan.direct = plan.precision != EXACT and prefers_direct(job, X, k)
    if plan.direct:
        plan.precision = FLOAT32
    return plan


cdef Plan plan_swaps(Job* job, const Rows* X) noexcept nogil:
    """Every row meets every other, and sums of bounds need a fine screen."""
    cdef Plan plan = plan_index(job, X)
    choose_threads(job, X.n * (20.0 + X.d / 2))
    return plan


cdef Plan plan_index(const Job* job, const Rows* centers) noexcept nogil:
    """An index cannot change its precision later, so it does not gamble on int8."""
    cdef Plan plan = plain_plan(centers, centers.n)
    plan.precision = first_precision(job, centers, centers.n, False)
    if plan.precision == INT8 and job.overrides.precision < 0:
        plan.precision = finer_precision(centers, INT8)
    return plan


cdef Plan plan_indexed_query(const Rows* X, const Codebook* book, int64_t rank) noexcept nogil:
    cdef Plan plan = plain_plan(X, book.centers.n)
    if screen_can_help(book.centers.n, rank) and X.n >= MIN_INDEXED_ROWS:
        plan.precision = book.precision
    return plan
