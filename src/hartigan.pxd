from libc.stdint cimport int32_t, int64_t

from kmeans_fast._core.job cimport Job
from kmeans_fast._core.structs cimport Rows


cdef int64_t move_single_rows(
    Job* job, const Rows* X, const double* weights, const int32_t* neighbors, int rank,
    const Rows* means,
) noexcept nogil
