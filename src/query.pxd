from libc.stdint cimport int32_t, int64_t

from kmeans_fast._core.job cimport Job
from kmeans_fast._core.structs cimport Dtype, Rows


cdef void check_input(Job* job, const Rows* X, const Rows* centers) noexcept nogil
cdef void assign(Job* job, const Rows* X, const Rows* centers, int32_t* labels) noexcept nogil
cdef double assign_and_measure(
    Job* job, const Rows* X, const double* weights, const Rows* centers, int32_t* labels
) noexcept nogil
cdef void nearest(
    Job* job, const Rows* X, const Rows* centers, int64_t rank, double* distances, int32_t* indices
) noexcept nogil
cdef void all_distances(
    Job* job, const Rows* X, const Rows* centers, void* out, Dtype dtype) noexcept nogil
