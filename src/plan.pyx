"""The planner: which stages run, in what precision and in how much memory.

A plan changes the time, never the answer. Costs are rough cycle counts of a recent x86 core.
"""

from kmeans_fast._core.job cimport ARG_X, OVER_BUDGET, choose_threads, fail
from kmeans_fast._core.structs cimport (
    BLOCK, EXACT, F32, FLOAT32, INT8, INT16, MAX_BOX_COLUMNS, MAX_RANK, PADDING, block_bytes,
    ceil_div, round_up, row_bytes, words_for,
)


cdef enum:
    MAX_SCREENED_COLUMNS = 1 << 16  # the margins assume it, and one packed block is then 8 MB
    MIN_SCREENED_ROWS = 8  # fewer do not repay packing the centers
    MIN_BOUNDED_CENTERS = 24  # with fewer, a block's own clusters are most of its work list
    MIN_BOUNDED_BLOCKS = 16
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


cdef int tile_fetches(const Rows* X, int64_t k) noexcept nogil:
    return BLOCK if k >= 64 or row_bytes(X) <= 16 else BLOCK // 2 if k >= 4 else 0


cdef Precision first_precision(const Job* job, int64_t d, double k, bint cached) noexcept nogil:
    """The screen that is cheapest if the data is kind to it."""
    cdef double rounding = 0 if cached else (100 + 6.0 * d) * 16 / job.kernels.lanes
    cdef double float32 = block_cycles(job, FLOAT32, d, k)
    cdef double int16 = block_cycles(job, INT16, d, k) + rounding
    cdef double int8 = block_cycles(job, INT8, d, k) + rounding + 4 * decision_cycles(d)
    if d > MAX_SCREENED_COLUMNS:
        return EXACT
    if job.overrides.precision >= 0:
        return <Precision>job.overrides.precision
    return INT8 if int8 < min(int16, float32) else INT16 if int16 < float32 else FLOAT32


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
    cdef int64_t contract = X.n * (2 * X.d + 64) + 64 * k * X.d + BASE_MEMORY
    return min(contract, job.max_memory) if job.max_memory else contract


cdef int64_t thread_bytes(int64_t d, int64_t k) noexcept nogil:
    return 4096 + 176 * k + (192 * d if d <= MAX_SCREENED_COLUMNS else 0)


cdef void plan_threads(Job* job, const Rows* X, int64_t k) noexcept nogil:
    """As many threads as the work repays, with scratch space in a quarter of the memory."""
    choose_threads(job, X.n * (10 + X.d + k * (X.d + 4.0) / 32))
    job.n_threads = <int>max(
        1, min(<int64_t>job.n_threads, memory_limit(job, X, k) // 4 // thread_bytes(X.d, k)))


cdef int64_t plan_sums(
    const Job* job, Plan* plan, int64_t k, int64_t sum_bytes, int64_t spare
) noexcept nogil:
    """Return the bytes that the sums take."""
    cdef int64_t size = k * sum_bytes
    cdef bint private = size <= MAX_PRIVATE_SUMS and (
        size * job.n_threads <= min(spare // 4, <int64_t>MAX_SUM_COPIES))
    plan.held_clusters = k if size <= spare else max(spare // max(sum_bytes, 1), 1)
    if job.overrides.held_clusters > 0:
        plan.held_clusters = min(<int64_t>job.overrides.held_clusters, k)
    plan.sum_copies = job.n_threads if private and job.overrides.shared_sums <= 0 else 1
    return plan.held_clusters * sum_bytes * plan.sum_copies


cdef Stage best_stage(const Job* job, const Rows* X, int64_t k) noexcept nogil:
    if job.overrides.stage >= 0:
        return FLAT if k == 1 or (job.overrides.stage == BOXES and X.d > MAX_BOX_COLUMNS) else (
            <Stage>job.overrides.stage)
    # A box must be several times smaller than a cluster in every direction to settle a block, and
    # at large k to rule out most centers. The factors are fitted to measurements.
    if X.d <= MAX_BOX_COLUMNS and k > 1 and X.n >= min(max(k, 16), 256) * 3 * 6.0 ** X.d:
        return BOXES
    if k >= MIN_BOUNDED_CENTERS and X.n >= MIN_BOUNDED_BLOCKS * BLOCK:
        return BOUNDS
    return FLAT


cdef Plan plan_fit(
    Job* job, const Rows* X, int64_t k, bint weighted, int64_t sum_bytes
) noexcept nogil:
    """Spend the memory that a fit can do without, on what saves the most time first."""
    cdef Plan plan = Plan(EXACT, best_stage(job, X, k), False, False, 1, 0, k, 1, tile_fetches(X, k))
    cdef int64_t n = round_up(X.n, BLOCK), n_blocks = n // BLOCK
    cdef int64_t order_bytes = n * (16 if X.selection else 8), cache_bytes, slack_bytes
    # Per row: two sets of labels, the seeding's or the sort's arrays, and the weights.
    # Per center: five copies of it, its code and its counters.
    cdef int64_t needed = (
        n * (28 + 12 * weighted + 8 * (X.selection != NULL))
        + k * (X.d * (24 if X.dtype == F32 else 44) + 96)
        + job.n_threads * thread_bytes(X.d, k) + job.peak_allocated + sum_bytes
    )
    cdef int64_t spare = memory_limit(job, X, k) - needed
    if spare < 0 < job.max_memory < needed:
        fail(job, OVER_BUDGET, ARG_X, needed)
    spare += sum_bytes - plan_sums(job, &plan, k, sum_bytes, spare + sum_bytes)

    if plan.stage == BOXES and spare >= order_bytes + n * (9 + X.d):
        plan.copy_rows = spare >= order_bytes + n * (9 + X.d + row_bytes(X))
        # Few blocks are screened, and few centers for each: packing them again is cheap.
        plan.precision = <Precision>job.overrides.precision if job.overrides.precision >= 0 else FLOAT32
        return plan

    plan.precision = first_precision(job, X.d, k / 3.0 if plan.stage else k, True)
    slack_bytes = 2 * round_up(k, PADDING) + 4
    if plan.stage and plan.precision != EXACT and spare >= 4 * n + 4 * slack_bytes:
        plan.stage = BOUNDS
        spare -= 4 * n
        plan.sort = job.overrides.sort != 0 and spare >= 2 * order_bytes + 4 * slack_bytes
        spare -= order_bytes if plan.sort else 0
        cache_bytes = n_blocks * (block_bytes(plan.precision, X.d) + 1)
        plan.span = ceil_div(n_blocks, max(spare - cache_bytes, spare // 4) // slack_bytes)
        if job.overrides.span > 0:
            plan.span = job.overrides.span
        spare -= ceil_div(n_blocks, plan.span) * slack_bytes
    else:
        plan.stage = FLAT
    plan.cache_bytes = max(spare, 0)
    return plan


cdef Plan plan_update(Job* job, const Rows* X, int64_t k, int64_t sum_bytes) noexcept nogil:
    cdef Plan plan = Plan(EXACT, FLAT, False, False, 1, 0, k, 1, tile_fetches(X, k))
    plan_sums(job, &plan, k, sum_bytes, memory_limit(job, X, k) - 16 * X.n - 24 * k * X.d)
    return plan


cdef Plan plan_query(Job* job, const Rows* X, int64_t k, int64_t rank) noexcept nogil:
    """One pass, so nothing that is built first or kept would pay."""
    cdef Plan plan = Plan(first_precision(job, X.d, k, False), FLAT, False, False, 1, 0, k, 1, tile_fetches(X, k))
    cdef bint few = X.n < MIN_SCREENED_ROWS and job.overrides.precision < 0
    if few or 2 * rank > k or rank > MAX_RANK:
        plan.precision = EXACT
    return plan
