from libc.stdint cimport int32_t, int64_t, uint64_t

from kmeans_fast._core.job cimport Job
from kmeans_fast._core.structs cimport Rows


# Running means. A float32 center is its float64 mean less its residual.
ctypedef struct Means:
    Rows centers
    double* residuals  # packed like the centers, or NULL if those are float64
    double* counts

# The rows of a stream with the highest priorities so far, in the dtype of the centers.
ctypedef struct Reservoir:
    Rows rows
    double* weights
    double* keys     # negated priorities, as a max-heap; 0 for an unused slot
    int64_t* slots   # the row that each key belongs to

cdef void pull_means(
    Job* job, const Means* means, const Rows* X, const double* weights, const int32_t* labels
) noexcept nogil
cdef void offer_rows(
    Job* job, const Reservoir* reservoir, const Rows* X, const double* weights, uint64_t seed,
    int64_t first,
) noexcept nogil
