from libc.stdint cimport int32_t, int64_t

from kmeans_fast._core.job cimport Job
from kmeans_fast._core.plan cimport Plan
from kmeans_fast._core.structs cimport Codebook, Dtype, Frame, Rows


# Centers that are checked and packed already.
ctypedef struct Packed:
    Frame frame
    Codebook book

cdef void check_input(
    Job* job, const Rows* X, const Rows* centers, const char* argument) noexcept nogil
cdef void nearest(
    Job* job, const Rows* X, const Rows* centers, int64_t rank, int32_t* indices, double* distances
) noexcept nogil
cdef void nearest_packed(
    Job* job, const Rows* X, const Packed* packed, Plan plan, int64_t rank, int32_t* indices,
    double* distances,
) noexcept nogil
cdef double assign_and_measure(
    Job* job, const Rows* X, const double* weights, const Rows* centers, int32_t* labels
) noexcept nogil
cdef void all_distances(
    Job* job, const Rows* X, const Rows* centers, void* out, Dtype dtype) noexcept nogil
