from libc.stdint cimport int64_t

from kmeans_fast._core.job cimport Job
from kmeans_fast._core.structs cimport Rows


cdef int64_t swap_medoids(
    Job* job, const Rows* X, bint precomputed, const double* weights, int64_t* medoids, int64_t k,
    int64_t max_iter,
) noexcept nogil
