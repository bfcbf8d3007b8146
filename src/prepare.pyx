"""Everything that is done to X once, however many starts follow."""

from libc.math cimport isfinite
from libc.string cimport memset

from kmeans_fast cimport KMF_NO_WEIGHT, KMF_OVERFLOW
from kmeans_fast._core.boxes cimport build_boxes
from kmeans_fast._core.frame cimport choose_frame, fit_scale, snap_to_lattice
from kmeans_fast._core.job cimport allocate_filled, fail
from kmeans_fast._core.plan cimport BOXES, Plan, plan_fit, plan_threads
from kmeans_fast._core.structs cimport F32, F64, INT8, PADDING, round_up, sum_bytes
from kmeans_fast._core.sums cimport choose_grid
from kmeans_fast._core.survey cimport check_spread, survey_rows, survey_weights
from kmeans_fast._core.table cimport open_table


cdef bint measure_variance(Prepared* prepared, const Rows* X) noexcept nogil:
    """Return whether enough digits are left of it."""
    cdef const Survey* survey = &prepared.survey
    cdef double moment, offset = 0
    cdef int64_t j
    prepared.scatter = 0
    for j in range(X.d):
        moment = survey.columns.first_moment[j]
        prepared.scatter += survey.columns.second_moment[j]
        offset += moment * (moment / survey.total_weight)
    prepared.variance = max(prepared.scatter - offset, 0) / survey.total_weight / X.d
    return not offset > 0.999 * prepared.scatter


cdef void survey_about(
    Prepared* prepared, const double* origin, const Elsewhere* elsewhere
) noexcept nogil:
    prepared.origin = origin
    if not elsewhere:
        survey_rows(prepared.table.job, &prepared.survey, &prepared.table.X, origin, "X")
    elif not prepared.table.job.status:
        elsewhere.survey_rows(elsewhere.context, &prepared.survey, origin)


cdef const double* find_mean(Prepared* prepared, const Rows* X) noexcept nogil:
    cdef Job* job = prepared.table.job
    cdef Survey* survey = &prepared.survey
    cdef int64_t j, width = round_up(X.d + 1, PADDING)
    cdef double* mean = <double*>allocate_filled(job, width * sizeof(double), 0)
    for j in range(0 if job.status else X.d):
        mean[j] = prepared.origin[j] + survey.columns.first_moment[j] / survey.total_weight
    return mean


cdef Frame summarize(
    Prepared* prepared, Job* job, const Rows* X, const double* weights, int64_t k,
    const Elsewhere* elsewhere,
) noexcept nogil:
    """Check X, and fill in all but the table and the boxes. If it is elsewhere, X has no data."""
    cdef Survey* survey = &prepared.survey
    cdef Frame frame = Frame(NULL, NULL, 1, 0)
    cdef double spread
    memset(prepared, 0, sizeof(Prepared))
    prepared.table.job = job
    prepared.table.X = X[0]
    prepared.k = k
    prepared.center_dtype = F32 if X.dtype == F32 else F64
    survey[0] = survey_weights(job, weights, X, "sample_weight")
    if survey.total_weight == 0:
        fail(job, KMF_NO_WEIGHT, NULL, -1)
    if not elsewhere:
        frame = choose_frame(job, X, weights, X.dtype)
    elif not job.status:
        frame = elsewhere.choose_frame(elsewhere.context, weights)
    survey_about(prepared, frame.origin, elsewhere)
    spread = check_spread(job, &survey.columns, X, NULL, NULL)
    if job.status:
        return frame
    if frame.scale == 1 and not 1e-20 < spread < 1e20:  # the sample may have been all one row
        fit_scale(&frame, X.dtype, spread)
    if not measure_variance(prepared, X):  # uneven weights put the mean far from most rows
        survey_about(prepared, find_mean(prepared, X), elsewhere)
        measure_variance(prepared, X)
    if not isfinite(prepared.scatter):
        fail(job, KMF_OVERFLOW, NULL, -1)
    prepared.grid = choose_grid(job, X.d, survey, 1, X.n)
    return frame


cdef void prepare(
    Prepared* prepared, Job* job, const Rows* X, const double* weights, int64_t k
) noexcept nogil:
    cdef Survey* survey = &prepared.survey
    plan_threads(job, X, k)
    cdef Frame frame = summarize(prepared, job, X, weights, k, NULL)
    if job.status:
        return
    cdef Plan plan = plan_fit(job, X, k, weights != NULL, sum_bytes(&prepared.grid))
    if plan.precision == INT8:
        snap_to_lattice(job, &frame, X, &survey.columns)
    prepared.table = open_table(job, X, survey.weights, frame, plan)
    if prepared.table.plan.stage == BOXES and not job.status:
        prepared.boxes = build_boxes(&prepared.table, &survey.columns)
