"""The swaps of FasterPAM (Schubert and Rousseeuw, 2021), without a matrix of distances.

Candidates come a block at a time. The block's best swap is made, again and again, until it has
none that lowers the loss. The screen scores the block against all rows, which bounds every swap's
change from below, so that exact distances are needed only for the few that may be the best.
"""

from libc.math cimport INFINITY, fabs, ldexp
from libc.stdint cimport int32_t, uint8_t, uint32_t
from libc.string cimport memset

from kmeans_fast._core.codebook cimport pack_codebook
from kmeans_fast._core.frame cimport choose_frame
from kmeans_fast._core.job cimport allocate, allocate_filled, fill, poll, run
from kmeans_fast._core.plan cimport Plan, block_cycles, plan_swaps
from kmeans_fast._core.structs cimport (
    BLOCK, COSINE, EXACT, F32, PADDING, Block, Codebook, Lookahead, Scores, Standing, Weights,
    block_mask, block_size, ceil_div, distance_of, lowest_bit, round_up, row_at,
)
from kmeans_fast._core.table cimport Table, open_table, packed_block


cdef extern from *:
    const double LEAST_GAIN "0x1p-36"  # relative; a smaller one may be the rounding of its sum
    const double BOUND_UNDERFLOW "0x1p-100"  # for each row, in the frame

cdef enum:
    SCORED_ROWS = 128  # at once, so that their scores stay in the first cache

# One row's nearest medoids.
ctypedef struct Nearest:
    double first
    double second
    int32_t first_medoid
    int32_t second_medoid

ctypedef struct Swap:
    double change
    int32_t medoid

ctypedef struct Swapping:
    Job* job
    const Rows* X
    bint precomputed
    const double* weights  # at most 1
    int64_t* medoids
    int64_t k
    uint8_t* is_medoid
    Nearest* nearest
    double loss
    int32_t replaced  # the medoid that has just changed, or -1 for all
    # The screen, unless the table's precision is EXACT.
    Table table
    Codebook book
    double scale  # from distances to the frame
    int32_t* everyone
    Standing* standings
    const Block* block
    float* scores  # for each thread
    float* totals  # for each thread: [1 + k][BLOCK]
    # The block's candidates that are measured exactly.
    int64_t candidates[BLOCK]
    Swap swaps[BLOCK]
    double* losses  # for each thread: by medoid


cdef void distances_from(
    const Swapping* s, int64_t row, int64_t first, uint32_t lanes, double* out
) noexcept nogil:
    """To some rows of the block at `first`. The other lanes of `out` keep what they had."""
    cdef const char* given = row_at(s.X, row)
    cdef int r
    if s.precomputed:
        for r in range(block_size(s.X, first)):
            out[r] = (<float*>given)[first + r] if s.X.dtype == F32 else (<double*>given)[first + r]
        return
    s.job.kernels.distances_to(s.X, first, lanes, s.X, row, out)
    while lanes:
        r = lowest_bit(lanes)
        lanes &= lanes - 1
        out[r] = distance_of(s.X, out[r])


cdef void offer_medoid(Swapping* s, int32_t medoid, int64_t first, uint32_t lanes) noexcept nogil:
    cdef double distances[BLOCK]
    cdef Nearest* row
    cdef int r
    distances_from(s, s.medoids[medoid], first, lanes, distances)
    while lanes:
        r = lowest_bit(lanes)
        lanes &= lanes - 1
        row = s.nearest + first + r
        if distances[r] < row.first:
            row[0] = Nearest(distances[r], row.first, medoid, row.first_medoid)
        elif distances[r] < row.second:
            row.second, row.second_medoid = distances[r], medoid


cdef void update_blocks(void* context, int64_t start, int64_t stop, int thread) noexcept nogil:
    cdef Swapping* s = <Swapping*>context
    cdef Nearest* row
    cdef uint32_t orphans
    cdef int64_t first, i
    cdef int32_t medoid
    cdef int r
    for first from start * BLOCK <= first < stop * BLOCK by BLOCK:
        orphans = 0
        for r in range(block_size(s.X, first)):
            row = s.nearest + first + r
            if s.replaced < 0 or s.replaced in (row.first_medoid, row.second_medoid):
                row[0] = Nearest(INFINITY, INFINITY, 0, 0)
                orphans |= <uint32_t>1 << r
        if s.replaced >= 0:
            offer_medoid(s, s.replaced, first, block_mask(s.X, first) & ~orphans)
        for medoid in range(s.k if orphans else 0):
            offer_medoid(s, medoid, first, orphans)
        for i in range(first, first + block_size(s.X, first) if s.standings else first):
            s.standings[i] = Standing(
                s.nearest[i].first_medoid, <float>s.weights[i],
                <float>(s.nearest[i].first * s.scale * (1 + ldexp(1, -22))),
                <float>(s.nearest[i].second * s.scale * (1 - ldexp(1, -22))))


cdef inline double row_cycles(const Swapping* s) noexcept nogil:
    return 4 if s.precomputed else 15 + s.X.d / 4.0


cdef void update_rows(Swapping* s, int32_t replaced) noexcept nogil:
    cdef int64_t i
    s.replaced = replaced
    run(s.job, update_blocks, s, ceil_div(s.X.n, BLOCK),
        BLOCK * row_cycles(s) * (s.k if replaced < 0 else 3))
    s.loss = 0
    for i in range(0 if s.job.status else s.X.n):
        s.loss += s.weights[i] * s.nearest[i].first


cdef void screen_rows(void* context, int64_t start, int64_t stop, int thread) noexcept nogil:
    cdef Swapping* s = <Swapping*>context
    cdef Scores scores
    cdef int64_t first
    scores.values = s.scores + thread * (SCORED_ROWS + PADDING) * BLOCK
    for first from start * SCORED_ROWS <= first < stop * SCORED_ROWS by SCORED_ROWS:
        scores.centers = s.everyone + first
        scores.n_centers = <int32_t>min(s.X.n - first, <int64_t>SCORED_ROWS)
        s.job.kernels.score(s.block, &s.book, &scores, Lookahead(s.table.scratch, 0))
        s.job.kernels.bound_swaps(
            s.block, &s.book, &scores, s.standings, s.totals + thread * (1 + s.k) * BLOCK)


cdef void bound_changes(Swapping* s, int64_t block, double* bounds) noexcept nogil:
    """At most the change of each candidate's best swap.

    A float32 sum of m terms of one sign errs by under (m + 8) 2^-24 of itself.
    """
    cdef Job* job = s.job
    cdef int64_t m, size = (1 + s.k) * BLOCK, n_parts = ceil_div(s.X.n, SCORED_ROWS)
    cdef double least, gain_slop = ldexp(SCORED_ROWS + n_parts + job.n_threads + 8, -24)
    cdef double loss_slop = ldexp(s.X.n + job.n_threads + 8, -24)
    cdef int r, thread
    for r in range(BLOCK):
        bounds[r] = -INFINITY
    if not s.standings:
        return
    s.block = packed_block(&s.table, block, 0)
    fill(job, s.totals, job.n_threads * size * sizeof(float), 0)
    run(job, screen_rows, s, n_parts,
        block_cycles(job, s.table.precision, s.X.d, SCORED_ROWS) + 10 * SCORED_ROWS)
    for thread in range(1, job.n_threads):
        for m in range(size):
            s.totals[m] += s.totals[thread * size + m]
    for r in range(BLOCK):
        least = INFINITY
        for m in range(1, 1 + s.k):
            least = min(least, s.totals[m * BLOCK + r])
        least = least * (1 - loss_slop) + s.totals[r] * (1 + gain_slop) - s.X.n * BOUND_UNDERFLOW
        if fabs(least) < INFINITY:
            bounds[r] = least / s.scale - LEAST_GAIN * s.loss / 2


cdef void measure_swaps(void* context, int64_t start, int64_t stop, int thread) noexcept nogil:
    """Each candidate's best swap. Ties go to the lowest medoid."""
    cdef Swapping* s = <Swapping*>context
    cdef double* losses = s.losses + thread * round_up(s.k, PADDING)
    cdef double distances[BLOCK]
    cdef const Nearest* row
    cdef double change, gain
    cdef int64_t i, first
    cdef int32_t medoid, best
    cdef int r
    for i in range(start, stop):
        gain, best = 0, 0
        memset(losses, 0, s.k * sizeof(double))
        for first from 0 <= first < s.X.n by BLOCK:
            distances_from(s, s.candidates[i], first, block_mask(s.X, first), distances)
            for r in range(block_size(s.X, first)):
                row = s.nearest + first + r
                change = (min(distances[r], row.second) - row.first) * s.weights[first + r]
                gain += (change - fabs(change)) / 2
                losses[row.first_medoid] += (change + fabs(change)) / 2
        for medoid in range(s.k):
            best = medoid if losses[medoid] < losses[best] else best
        s.swaps[i] = Swap(gain + losses[best], best)


cdef bint make_best_swap(Swapping* s, int64_t block) noexcept nogil:
    """Return whether the block had one that lowers the loss. Ties go to the lowest row."""
    cdef double bounds[BLOCK]
    cdef Swap best = Swap(-LEAST_GAIN * s.loss, -1)
    cdef int64_t winner = -1, first = block * BLOCK
    cdef int i, r, count, favorite = 0, size = block_size(s.X, first)
    cdef bint is_first
    bound_changes(s, block, bounds)
    for r in range(size):
        if s.is_medoid[first + r] or not s.weights[first + r]:
            bounds[r] = INFINITY
        favorite = r if bounds[r] < bounds[favorite] else favorite
    for is_first in (True, False):  # the favorite's change rules out most of the others
        count = 0
        for r in range(size):
            s.candidates[count] = first + r
            count += (r == favorite) == is_first and bounds[r] <= best.change
        run(s.job, measure_swaps, s, count, s.X.n * row_cycles(s))
        for i in range(0 if s.job.status else count):
            if s.swaps[i].change < best.change or (
                    s.swaps[i].change == best.change and s.candidates[i] < winner):
                best, winner = s.swaps[i], s.candidates[i]
    if winner < 0:
        return False
    s.is_medoid[s.medoids[best.medoid]], s.is_medoid[winner] = False, True
    s.medoids[best.medoid] = winner
    update_rows(s, best.medoid)
    return True


cdef void open_screen(Swapping* s, Plan plan) noexcept nogil:
    cdef Job* job = s.job
    cdef int64_t i, n = s.X.n
    s.table = open_table(
        job, s.X, Weights(NULL, 1), choose_frame(job, s.X, s.weights, s.X.dtype), plan)
    s.book.centers = s.X[0]
    s.book.centers.scales = NULL
    pack_codebook(&s.table, &s.book, NULL)
    s.scale = s.table.frame.scale * (s.table.frame.scale if s.X.metric == COSINE else 1)
    s.everyone = <int32_t*>allocate(job, n * sizeof(int32_t))
    s.standings = <Standing*>allocate(job, n * sizeof(Standing))
    s.scores = <float*>allocate(
        job, job.n_threads * (SCORED_ROWS + PADDING) * BLOCK * sizeof(float))
    s.totals = <float*>allocate(job, job.n_threads * (1 + s.k) * BLOCK * sizeof(float))
    for i in range(0 if job.status else n):
        s.everyone[i] = <int32_t>i


cdef int64_t swap_medoids(
    Job* job, const Rows* X, bint precomputed, const double* weights, int64_t* medoids, int64_t k,
    int64_t max_iter,
) noexcept nogil:
    """Improve distinct medoids in place. Return the passes begun, negated if they did not suffice.

    X has been checked, and is no selection. If precomputed, it holds symmetric distances.
    """
    cdef Plan plan = plan_swaps(job, X)
    cdef int64_t i, visit = 0, n_quiet = 0, n_blocks = ceil_div(X.n, BLOCK)
    cdef Swapping s
    memset(&s, 0, sizeof(s))
    s.job, s.X, s.precomputed, s.weights, s.medoids, s.k = job, X, precomputed, weights, medoids, k
    if plan.precision != EXACT and not precomputed:
        open_screen(&s, plan)
    s.is_medoid = <uint8_t*>allocate_filled(job, X.n, 0)
    s.nearest = <Nearest*>allocate(job, X.n * sizeof(Nearest))
    s.losses = <double*>allocate(job, job.n_threads * round_up(k, PADDING) * sizeof(double))
    for i in range(0 if job.status else k):
        s.is_medoid[medoids[i]] = True
    update_rows(&s, -1)
    while n_quiet < n_blocks and visit // n_blocks < max_iter and not job.status:
        if make_best_swap(&s, visit % n_blocks):
            n_quiet = 0
        else:
            n_quiet += 1
            visit += 1
        poll(job)
    return ceil_div(visit, n_blocks) * (1 if n_quiet == n_blocks else -1)
