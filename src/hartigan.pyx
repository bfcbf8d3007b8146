"""Hartigan's moves: a row changes cluster if that lowers the inertia once both means have moved.

They escape optima of Lloyd's algorithm in which a row is held by its own pull on its center.
"""

from kmeans_fast._core.job cimport allocate, allocate_filled, poll
from kmeans_fast._core.structs cimport BLOCK, PADDING, round_up, row_at


cdef extern from *:
    const double LEAST_GAIN "0x1p-30"  # relative, so that rounding moves no row back and forth
    const double LEAST_REST "0x1p-20"  # of a cluster's weight that must stay when a row leaves

cdef enum:
    MAX_PASSES = 20


cdef inline void pull(
    Job* job, const Rows* X, int64_t row, const Rows* means, int32_t c, double share,
    double* scratch,
) noexcept nogil:
    cdef double* mean = <double*>row_at(means, c)
    cdef int64_t j
    job.kernels.read_row(X, row, scratch)
    for j in range(X.d):
        mean[j] = scratch[j] if share == 1 else mean[j] + share * (scratch[j] - mean[j])


cdef int64_t move_single_rows(
    Job* job, const Rows* X, const double* weights, const int32_t* neighbors, int rank,
    const Rows* means,
) noexcept nogil:
    """Each row starts in the first of its `rank` neighbors, and may move among them.

    Replaces the float64 centers by the clusters' means, and returns the number of moves.
    """
    cdef int32_t* labels = <int32_t*>allocate(job, X.n * sizeof(int32_t))
    cdef double* masses = <double*>allocate_filled(job, means.n * sizeof(double), 0)
    cdef double* scratch = <double*>allocate(job, round_up(X.d, PADDING) * sizeof(double))
    cdef double weight, cost, least
    cdef int64_t row, before, n_moves = 0
    cdef int32_t c, own, best
    cdef int i, _
    for row in range(0 if job.status else X.n):
        weight = weights[row] if weights else 1
        own = labels[row] = neighbors[row * rank]
        masses[own] += weight
        if weight:
            pull(job, X, row, means, own, weight / masses[own], scratch)
    for _ in range(MAX_PASSES):
        before = n_moves
        for row in range(X.n):
            if row % (BLOCK * BLOCK) == 0:
                poll(job)
            if job.status:
                return 0
            weight, own = weights[row] if weights else 1, labels[row]
            if not weight or masses[own] - weight <= LEAST_REST * masses[own]:
                continue
            best = own
            least = job.kernels.distance(X, row, means, own) * (1 - LEAST_GAIN) * (
                masses[own] / (masses[own] - weight))
            for i in range(rank):
                c = neighbors[row * rank + i]
                if c != own:
                    cost = job.kernels.distance(X, row, means, c) * (
                        masses[c] / (masses[c] + weight))
                    if cost < least:
                        best, least = c, cost
            if best != own:
                masses[own] -= weight
                masses[best] += weight
                pull(job, X, row, means, own, -weight / masses[own], scratch)
                pull(job, X, row, means, best, weight / masses[best], scratch)
                labels[row] = best
                n_moves += 1
        if n_moves == before:
            break
    return n_moves
