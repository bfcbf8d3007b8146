"""Exact cluster sums, whose order never matters.

Each column is scaled by a power of two to below 2t, and each value is split into limbs: the first
a multiple of t/2^b, the next of t/2^2b, and so on until nothing is left. b is small enough that the
limbs of all rows add up in float64 without rounding. So rows can join and leave a sum in any
order, on any thread, and leave nothing behind. The only rounding is in the mean.
"""

from libc.math cimport INFINITY, fabs, ilogb, ldexp

from kmeans_fast cimport KMF_UNDERFLOW
from kmeans_fast._core.job cimport allocate, allocate_filled, fail, fill, run
from kmeans_fast._core.structs cimport (
    BLOCK, VALUE_BITS, WEIGHT_BITS, Columns, Moves, bits_for, block_size, ceil_div, dense_rows,
    item_bytes, lowest_bit, round_up, row_at,
)


cdef extern from * nogil:
    enum:
        ACQUIRE "__ATOMIC_ACQUIRE"
        RELEASE "__ATOMIC_RELEASE"
    int64_t atomic_exchange "__atomic_exchange_n"(int64_t*, int64_t, int)
    void atomic_store "__atomic_store_n"(int64_t*, int64_t, int)

cdef enum:
    LEAST_EXPONENT = 1074  # every float64 is a multiple of 2^-1074


cdef inline int shift_for(double largest, int bits) noexcept nogil:
    """The exponent of the scale that takes `largest` to about 2^bits, or as near as one can."""
    return min(bits - ilogb(largest), 1000) if largest else 0


cdef inline int depth_of(double finest, int shift, int bits) noexcept nogil:
    """How many binary places below 2^bits the scaled values reach."""
    return bits - shift - ilogb(finest) if finest < INFINITY else 0


cdef Grid choose_grid(
    Job* job, int64_t d, const Survey* surveys, int n_surveys, int64_t n_rows
) noexcept nogil:
    """A grid on which the surveyed rows, times their weights, add exactly."""
    cdef Grid grid
    cdef const Columns* columns
    cdef double largest = 0, finest = INFINITY
    cdef int i, shift, top = VALUE_BITS, depth = 0, weight_depth = 0
    cdef bint weighted = False
    cdef int64_t j
    grid.width = round_up(d + 1, 8)
    grid.n_limbs = 1
    grid.scales = <double*>allocate_filled(job, 3 * grid.width * sizeof(double), 0)
    if job.status:
        return grid
    grid.unscales = grid.scales + grid.width
    grid.weight_column = grid.unscales + grid.width
    grid.weight_column[d] = ldexp(1, VALUE_BITS)
    for i in range(n_surveys):
        weighted |= surveys[i].weights.values != NULL
        largest = max(largest, surveys[i].largest_weight)
        finest = min(finest, surveys[i].finest_weight)
    shift = shift_for(largest, WEIGHT_BITS - 1) if weighted else 0
    grid.weight_scale = ldexp(1, shift)
    grid.moment_scale = ldexp(surveys[0].weights.scale, -shift)
    if weighted:
        top += WEIGHT_BITS
        weight_depth = depth_of(finest, shift, WEIGHT_BITS)
        if weight_depth > WEIGHT_BITS + LEAST_EXPONENT:
            fail(job, KMF_UNDERFLOW, "weights", -1)

    for j in range(d):
        largest = 0
        finest = INFINITY
        for i in range(n_surveys):
            columns = &surveys[i].columns
            largest = max(largest, fabs(columns.low[j]), fabs(columns.high[j]))
            finest = min(finest, columns.finest[j])
        shift = shift_for(largest, VALUE_BITS)
        grid.scales[j] = ldexp(1, shift)
        grid.unscales[j] = ldexp(1, -shift)
        depth = max(depth, depth_of(finest, shift, VALUE_BITS))

    # A weighted row adds two terms, its product and that product's rounding error.
    cdef int limb_bits = min(52 - bits_for(n_rows) - weighted, 49)
    depth = min(depth + weight_depth, top + LEAST_EXPONENT)
    grid.n_limbs = <int>max(ceil_div(depth, limb_bits), 1)
    for i in range(grid.n_limbs - 1):
        grid.rounders[i] = ldexp(1.5, top + 52 - (i + 1) * limb_bits)
    return grid


cdef Sums open_sums(
    Job* job, const Grid* grid, const Plan* plan, const double* origin, int64_t k, int64_t d,
    Dtype dtype,
) noexcept nogil:
    """Sums that need `clear_sums` before use, with means in `dtype`."""
    return Sums(
        job, grid[0], origin, k, 0, plan.held_clusters, plan.sum_copies,
        plan.sum_copies != job.n_threads,
        <char*>allocate(job, plan.sum_copies * plan.held_clusters * sum_bytes(grid)),
        dense_rows(allocate(job, k * d * item_bytes(dtype)), k, d, dtype),
        <Mean*>allocate(job, k * sizeof(Mean)),
        <int64_t*>allocate(job, k * sizeof(int64_t)),
    )


cdef void clear_sums(Sums* sums) noexcept nogil:
    cdef int64_t count = min(sums.n_held, sums.k - sums.first_held)
    fill(sums.job, sums.copies, sums.n_copies * sums.n_held * sum_bytes(&sums.grid), 0)
    fill(sums.job, sums.summaries + sums.first_held, count * sizeof(Mean), 0)
    fill(sums.job, sums.sizes + sums.first_held, count * sizeof(int64_t), 0)


cdef inline void lock(Sums* sums, int32_t held) noexcept nogil:
    while held >= 0 and atomic_exchange(&sum_at(sums, 0, held).lock, 1, ACQUIRE):
        pass


cdef inline void unlock(Sums* sums, int32_t held) noexcept nogil:
    if held >= 0:
        atomic_store(&sum_at(sums, 0, held).lock, 0, RELEASE)


cdef void move_members(
    Sums* sums, const Members* members, int thread, int64_t first, uint32_t lanes,
    const int32_t* sources, const int32_t* targets,
) noexcept nogil:
    """Move some rows of the block at `first` between held clusters. A negative source is none."""
    cdef double weights[BLOCK]
    cdef Moves moves = Moves(first, lanes, sources, targets, NULL)
    cdef uint32_t rest = lanes
    cdef int r
    if members.weights or sums.grid.weight_scale != 1:
        moves.weights = weights
        while rest:
            r = lowest_bit(rest)
            rest &= rest - 1
            weights[r] = sums.grid.weight_scale
            if members.weights:
                weights[r] *= members.weights[
                    members.order[first + r] if members.order else first + r]
    if not sums.is_shared:
        sums.job.kernels.move_rows(members.rows, &moves, &sums.grid, <char*>sum_at(sums, thread, 0))
        return
    while lanes:
        r = lowest_bit(lanes)
        lanes &= lanes - 1
        moves.rows = <uint32_t>1 << r
        lock(sums, min(sources[r], targets[r]))  # the lower first, so no two threads deadlock
        lock(sums, max(sources[r], targets[r]))
        sums.job.kernels.move_rows(members.rows, &moves, &sums.grid, sums.copies)
        unlock(sums, sources[r])
        unlock(sums, targets[r])


cdef void divide_cluster(Sums* sums, int64_t held) noexcept nogil:
    cdef Sum* total = sum_at(sums, 0, held)
    cdef int64_t cluster = sums.first_held + held
    cdef int copy
    for copy in range(1, sums.n_copies):
        if sum_at(sums, copy, held).changed:
            sums.job.kernels.merge_sum(&sums.grid, total, sum_at(sums, copy, held))
    if total.changed:
        total.changed = False
        sums.sizes[cluster] = total.size
        sums.summaries[cluster] = sums.job.kernels.divide_sum(
            &sums.grid, total, sums.origin, sums.means.d, sums.means.dtype,
            <char*>row_at(&sums.means, cluster))


cdef void divide_clusters(void* context, int64_t start, int64_t stop, int thread) noexcept nogil:
    cdef int64_t held
    for held in range(start, stop):
        divide_cluster(<Sums*>context, held)


cdef void divide(Sums* sums) noexcept nogil:
    """Update the mean, summary and size of each held cluster whose members changed."""
    run(sums.job, divide_clusters, sums, min(sums.n_held, sums.k - sums.first_held),
        50 + sums.grid.width * (2 + sums.n_copies * sums.grid.n_limbs / 4.0))


ctypedef struct Adding:
    Sums* sums
    const Members* members
    const int32_t* sources


cdef void add_blocks(void* context, int64_t start, int64_t stop, int thread) noexcept nogil:
    cdef Sums* sums = (<Adding*>context).sums
    cdef const Members* members = (<Adding*>context).members
    cdef const int32_t* old = (<Adding*>context).sources
    cdef int32_t sources[BLOCK]
    cdef int32_t targets[BLOCK]
    cdef int64_t first, held
    cdef uint32_t lanes
    cdef int r
    for first from start * BLOCK <= first < stop * BLOCK by BLOCK:
        lanes = 0
        for r in range(block_size(members.rows, first)):
            held = (members.labels[first + r] if members.labels else first + r) - sums.first_held
            sources[r] = old[first + r] if old else -1
            targets[r] = <int32_t>held
            lanes |= <uint32_t>(0 <= held < sums.n_held and held != sources[r]) << r
        move_members(sums, members, thread, first, lanes, sources, targets)


cdef void add_members(Sums* sums, const Members* members, const int32_t* sources) noexcept nogil:
    """Add the rows of the held clusters. With all held, `sources` may name the ones they leave."""
    cdef Adding adding = Adding(sums, members, sources)
    run(sums.job, add_blocks, &adding, ceil_div(members.rows.n, BLOCK),
        BLOCK * (10.0 + sums.grid.width * sums.grid.n_limbs))


cdef void sum_and_divide(Sums* sums, const Members* groups, int n_groups) noexcept nogil:
    """Compute every mean afresh, in one pass over the labels for each window of clusters."""
    cdef int64_t window
    cdef int i
    for window in range(ceil_div(sums.k, sums.n_held)):
        sums.first_held = window * sums.n_held
        clear_sums(sums)
        for i in range(n_groups):
            add_members(sums, groups + i, NULL)
        divide(sums)
    sums.first_held = 0
