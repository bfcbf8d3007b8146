from libc.stdint cimport int32_t

from kmeans_fast._core.job cimport Job
from kmeans_fast._core.structs cimport Rows


cdef void update_centers(
    Job* job, const Rows* centers, double* counts, const Rows* X, const int32_t* labels,
    const double* weights,
) noexcept nogil
