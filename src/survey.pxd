from libc.stdint cimport int64_t

from kmeans_fast._core.job cimport Job
from kmeans_fast._core.structs cimport Columns, Rows, Weights


# What one pass over some rows and their weights finds.
ctypedef struct Survey:
    Columns columns
    Weights weights
    double total_weight  # scaled, like the moments
    double largest_weight
    double finest_weight

cdef Survey survey_weights(
    Job* job, const double* weights, const Rows* rows, const char* argument) noexcept nogil
cdef void survey_rows(
    Job* job, Survey* survey, const Rows* rows, const double* origin, const char* argument
) noexcept nogil
cdef double check_spread(
    Job* job, const Columns* columns, const Rows* rows, const Rows* centers, const char* argument
) noexcept nogil


cdef inline Columns columns_at(double* totals, int64_t width) noexcept nogil:
    return Columns(
        totals, totals + width, totals + 2 * width, totals + 3 * width, totals + 4 * width)
