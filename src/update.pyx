"""Running means: a center is one more member of its cluster, with its count for a weight."""

from libc.math cimport isfinite
from libc.stdint cimport int64_t
from libc.string cimport memcpy

from kmeans_fast cimport KMF_BAD_LABEL, KMF_OVERFLOW
from kmeans_fast._core.job cimport allocate_filled, fail
from kmeans_fast._core.plan cimport Plan, plan_threads, plan_update
from kmeans_fast._core.structs cimport (
    F64, PADDING, Grid, round_up, row_at, row_bytes, sum_bytes,
)
from kmeans_fast._core.sums cimport Members, Sums, choose_grid, open_sums, sum_and_divide
from kmeans_fast._core.survey cimport Survey, survey_rows, survey_weights


cdef void update_centers(
    Job* job, const Rows* centers, double* counts, const Rows* X, const int32_t* labels,
    const double* weights,
) noexcept nogil:
    """Add rows to float64 centers and to their counts, in place. A failure changes neither."""
    cdef Survey surveys[2]
    cdef Members groups[2]
    cdef int64_t i, k = centers.n
    plan_threads(job, X, 1)
    cdef double* zeros = <double*>allocate_filled(
        job, round_up(X.d + 1, PADDING) * sizeof(double), 0)
    for i in range(X.n):
        if not 0 <= labels[i] < k:
            fail(job, KMF_BAD_LABEL, "labels", i)
    surveys[0] = survey_weights(job, weights, X, "sample_weight")
    surveys[1] = survey_weights(job, counts, centers, "counts")
    survey_rows(job, &surveys[0], X, zeros, "X")
    survey_rows(job, &surveys[1], centers, zeros, "centers")
    if job.status:
        return

    cdef Grid grid = choose_grid(job, X.d, surveys, 2, X.n + 1)
    cdef Plan plan = plan_update(job, X, k, sum_bytes(&grid))
    cdef Sums sums = open_sums(job, &grid, &plan, zeros, k, X.d, F64)
    groups[0] = Members(X, labels, NULL, weights)
    groups[1] = Members(centers, NULL, NULL, counts)
    sum_and_divide(&sums, groups, 2)
    for i in range(0 if job.status else k):
        if not isfinite(sums.summaries[i].weight / grid.weight_scale):
            fail(job, KMF_OVERFLOW, "counts", i)
    for i in range(0 if job.status else k):
        if sums.summaries[i].weight > 0:
            counts[i] = sums.summaries[i].weight / grid.weight_scale
            memcpy(<char*>row_at(centers, i), row_at(&sums.means, i), row_bytes(centers))
