from libc.stdint cimport int32_t, int64_t

from kmeans_fast._core.job cimport Job
from kmeans_fast._core.structs cimport Mean, Rows


# Rows, each with the center that it belongs to.
ctypedef struct Assignment:
    Job* job
    const Rows* X
    const double* weights  # or NULL
    const Rows* centers
    const int32_t* labels

cdef double block_inertia(const Assignment* assignment, int64_t block) noexcept nogil
cdef double total_inertia(Job* job, double* by_block, int64_t n_blocks) noexcept nogil
cdef double measure_inertia(const Assignment* assignment) noexcept nogil
cdef int64_t find_farthest(
    const Assignment* assignment, int64_t count, int64_t* chosen) noexcept nogil
cdef int64_t relocate(const Assignment* assignment, const Mean* summaries) noexcept nogil
cdef void copy_as_centers(
    Job* job, const Rows* X, const int64_t* indices, const Rows* centers) noexcept nogil
