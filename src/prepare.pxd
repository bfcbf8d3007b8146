from libc.stdint cimport int64_t

from kmeans_fast._core.boxes cimport Boxes
from kmeans_fast._core.job cimport Job
from kmeans_fast._core.structs cimport Dtype, Frame, Grid, Rows
from kmeans_fast._core.survey cimport Survey
from kmeans_fast._core.table cimport Table


# X, checked and made ready for seeding and for Lloyd's algorithm. Must not be copied.
ctypedef struct Prepared:
    Table table
    Boxes boxes
    Survey survey
    Grid grid
    int64_t k
    Dtype center_dtype
    const double* origin  # of the moments
    # The inertia if the centers explained nothing, times `inertia_scale`: the weighted sum of the
    # squared distances to the origin or, for cosine, of the weights.
    double scatter
    double inertia_scale
    double variance  # the mean over the columns

# How to look at rows that are not in memory.
ctypedef struct Elsewhere:
    void* context
    Frame (*choose_frame)(void* context, const double* weights) noexcept nogil
    void (*survey_rows)(void* context, Survey*, const double* origin) noexcept nogil

cdef Frame summarize(
    Prepared* prepared, Job* job, const Rows* X, const double* weights, int64_t k,
    const Elsewhere* elsewhere,
) noexcept nogil
cdef void prepare(
    Prepared* prepared, Job* job, const Rows* X, const double* weights, int64_t k) noexcept nogil
