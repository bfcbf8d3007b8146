"""What follows from each row's exact distance to its own center: inertia, and the farthest rows."""

from libc.math cimport INFINITY, isfinite
from libc.string cimport memcpy

from kmeans_fast cimport KMF_OVERFLOW
from kmeans_fast._core.heap cimport sift_down
from kmeans_fast._core.job cimport allocate, fail, poll, release, run
from kmeans_fast._core.structs cimport (
    BLOCK, PADDING, block_size, ceil_div, index_of, prefetch_range, round_up, row_at, row_bytes,
    store_row,
)


cdef extern from *:
    const double SAME_DIRECTION "0x1p-44"  # a cosine cost that rounding to float32 can account for

cdef enum:
    MAX_FETCHED_ROW = 256  # bytes; longer rows are streams that the CPU fetches by itself

ctypedef struct Measuring:
    const Assignment* assignment
    double* by_block


cdef inline int own_distances(const Assignment* a, int64_t block, double* out) noexcept nogil:
    a.job.kernels.own_distances(a.X, block * BLOCK, a.centers, a.labels + block * BLOCK, out)
    return block_size(a.X, block * BLOCK)


cdef double block_inertia(const Assignment* assignment, int64_t block) noexcept nogil:
    cdef double distances[BLOCK]
    cdef int r, size = own_distances(assignment, block, distances)
    cdef const Rows* X = assignment.X
    for r in range(size if X.scales else 0):  # a row without direction adds nothing
        distances[r] *= 0.5 if X.scales[index_of(X, block * BLOCK + r)] else 0
    if assignment.weights:
        for r in range(size):
            distances[r] *= assignment.weights[block * BLOCK + r]
    return block_sum(distances, size)


cdef inline double block_sum(const double* values, int64_t n) noexcept nogil:
    cdef double parts[4]
    cdef int64_t i
    parts[:] = [0, 0, 0, 0]
    for i in range(n // 4):
        parts[0] += values[4 * i]
        parts[1] += values[4 * i + 1]
        parts[2] += values[4 * i + 2]
        parts[3] += values[4 * i + 3]
    for i in range(n & -4, n):
        parts[0] += values[i]
    return (parts[0] + parts[2]) + (parts[1] + parts[3])


cdef double total_inertia(Job* job, double* by_block, int64_t n_blocks) noexcept nogil:
    """Add up the blocks in place, in the same kind of tree as a survey's chunks."""
    cdef int64_t block, gap = 1
    if job.status:
        return 0
    while gap < n_blocks:
        for block from 0 <= block < n_blocks - gap by 2 * gap:
            by_block[block] += by_block[block + gap]
        gap *= 2
    if not isfinite(by_block[0]):
        fail(job, KMF_OVERFLOW, NULL, -1)
    return by_block[0]


cdef void measure_blocks(void* context, int64_t start, int64_t stop, int thread) noexcept nogil:
    cdef Measuring* m = <Measuring*>context
    cdef const Rows* X = m.assignment.X
    cdef int64_t block
    for block in range(start, stop):
        if row_bytes(X) <= MAX_FETCHED_ROW and block + 2 < stop:
            prefetch_range(row_at(X, (block + 2) * BLOCK), BLOCK * row_bytes(X))
        m.by_block[block] = block_inertia(m.assignment, block)


cdef double measure_inertia(const Assignment* assignment) noexcept nogil:
    """The weighted sum of squared distances, added in an order that only n decides."""
    cdef Job* job = assignment.job
    cdef int64_t n_blocks = ceil_div(assignment.X.n, BLOCK)
    cdef Measuring m = Measuring(assignment, <double*>allocate(job, n_blocks * sizeof(double)))
    cdef double total
    run(job, measure_blocks, &m, n_blocks, BLOCK * (6.0 + assignment.X.d))
    total = total_inertia(job, m.by_block, n_blocks)
    release(job, m.by_block)
    return total


cdef double farthest_below(
    const Assignment* assignment, int64_t block, double limit, double* distances
) noexcept nogil:
    """The block's largest distance below `limit`. Rows without weight count as at distance 0."""
    cdef double farthest = 0
    cdef int r
    for r in range(own_distances(assignment, block, distances)):
        if assignment.weights and assignment.weights[block * BLOCK + r] == 0:
            distances[r] = 0
        if assignment.X.scales and distances[r] < SAME_DIRECTION:
            distances[r] = 0
        if farthest < distances[r] < limit:
            farthest = distances[r]
    return farthest


cdef void rank_blocks(void* context, int64_t start, int64_t stop, int thread) noexcept nogil:
    cdef Measuring* m = <Measuring*>context
    cdef double distances[BLOCK]
    cdef int64_t block
    for block in range(start, stop):
        m.by_block[block] = farthest_below(m.assignment, block, INFINITY, distances)


cdef void copy_as_centers(
    Job* job, const Rows* X, const int64_t* indices, const Rows* centers
) noexcept nogil:
    """Make each center the row, or unit row, that its index names, unless that is negative."""
    cdef double* values = <double*>allocate(job, round_up(X.d, PADDING) * sizeof(double))
    cdef int64_t c
    for c in range(0 if job.status else centers.n):
        if indices[c] >= 0 and centers.dtype == X.dtype and not X.scales and not X.columns:
            memcpy(<char*>row_at(centers, c), row_at(X, indices[c]), row_bytes(centers))
        elif indices[c] >= 0:
            job.kernels.read_row(X, indices[c], values)
            store_row(centers, c, values)
    release(job, values)


cdef bint are_equal(Job* job, const Rows* X, int64_t a, int64_t b, double* scratch) noexcept nogil:
    cdef double* other = scratch + round_up(X.d, PADDING)
    cdef int64_t j
    if not X.columns:
        return job.kernels.distance(X, a, X, b) == 0
    job.kernels.read_row(X, a, scratch)
    job.kernels.read_row(X, b, other)
    for j in range(X.d):
        if scratch[j] != other[j]:
            return False
    return True


cdef int64_t find_farthest(
    const Assignment* assignment, int64_t count, int64_t* chosen
) noexcept nogil:
    """List up to `count` distinct rows that are off their centers, the farthest first."""
    cdef Job* job = assignment.job
    cdef const Rows* X = assignment.X
    cdef int64_t n_blocks = ceil_div(X.n, BLOCK)
    cdef double* farthest = <double*>allocate(job, n_blocks * sizeof(double))
    cdef int64_t* blocks = <int64_t*>allocate(job, n_blocks * sizeof(int64_t))
    cdef double* scratch = <double*>allocate(job, 2 * round_up(X.d, PADDING) * sizeof(double))
    cdef Measuring m = Measuring(assignment, farthest)
    cdef double distances[BLOCK]
    cdef double next_farthest, level = INFINITY
    cdef int64_t i, block, index, n_chosen = 0, level_start = 0
    cdef int r
    run(job, rank_blocks, &m, n_blocks, BLOCK * (6.0 + X.d))
    if job.status:
        return 0
    for block in range(n_blocks - 1, -1, -1):  # negated, so that ties go to the lowest block
        sift_down(farthest, blocks, n_blocks, block, farthest[block], -block)

    while n_chosen < count and farthest[0] > 0 and not job.status:
        # Copies of a row are equally far, so only a tie can be one, unless the means were running.
        if farthest[0] < level and not job.running_means:
            level_start = n_chosen
        level = farthest[0]
        block = -blocks[0]
        next_farthest = farthest_below(assignment, block, level, distances)
        sift_down(farthest, blocks, n_blocks, 0, next_farthest, -block)
        for r in range(block_size(X, block * BLOCK)):
            index = block * BLOCK + r
            if distances[r] == level and n_chosen < count:
                for i in range(level_start, n_chosen):
                    if are_equal(job, X, index, chosen[i], scratch):
                        break
                else:
                    chosen[n_chosen] = index
                    n_chosen += 1
        poll(job)
    release(job, farthest)
    release(job, blocks)
    release(job, scratch)
    return n_chosen


cdef int64_t relocate(const Assignment* assignment, const Mean* summaries) noexcept nogil:
    """Move each center without weight onto the farthest distinct row. Return how many moved."""
    cdef Job* job = assignment.job
    cdef int64_t i, n_chosen, n_empty = 0, k = assignment.centers.n
    cdef int64_t* chosen = <int64_t*>allocate(job, k * sizeof(int64_t))
    for i in range(k):
        n_empty += summaries[i].weight == 0
    n_chosen = find_farthest(assignment, n_empty, chosen)
    if job.status:
        return 0
    for i in range(k - 1, -1, -1):  # spread the rows out to their centers, in place
        n_empty -= summaries[i].weight == 0
        chosen[i] = chosen[n_empty] if summaries[i].weight == 0 and n_empty < n_chosen else -1
    copy_as_centers(job, assignment.X, chosen, assignment.centers)
    release(job, chosen)
    return n_chosen
