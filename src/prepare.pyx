"""Everything that is done to X once, however many starts follow."""

from libc.math cimport isfinite
from libc.string cimport memset

from kmeans_fast cimport KMF_NO_WEIGHT, KMF_OVERFLOW
from kmeans_fast._core.boxes cimport build_boxes
from kmeans_fast._core.frame cimport choose_frame, fit_scale, snap_to_lattice
from kmeans_fast._core.job cimport allocate, allocate_filled, fail, run
from kmeans_fast._core.metric cimport with_scales
from kmeans_fast._core.plan cimport BOXES, Plan, plan_fit, plan_threads
from kmeans_fast._core.structs cimport (
    COSINE, F32, F64, HAMMING, INT8, PADDING, Weights, index_of, is_plain, round_up, sum_bytes,
)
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


ctypedef struct Weighing:
    const Rows* X
    Weights given
    double* own     # 0 for a row without direction
    double* in_sums


cdef void weigh_rows(void* context, int64_t start, int64_t stop, int thread) noexcept nogil:
    cdef Weighing* w = <Weighing*>context
    cdef double weight, scale
    cdef int64_t i
    for i in range(start, stop):
        weight = w.given.values[i] if w.given.values else 1
        scale = w.X.scales[index_of(w.X, i)]
        w.own[i] = weight if scale > 0 else 0
        w.in_sums[i] = weight * w.given.scale * scale if scale > 0 else 0


cdef Frame summarize_directions(Prepared* prepared) noexcept nogil:
    """The sum of unit rows is a sum of the rows themselves, each weighted by its scale."""
    cdef Job* job = prepared.table.job
    cdef Survey* survey = &prepared.survey
    cdef const Rows* X = &prepared.table.X
    cdef double* zeros = <double*>allocate_filled(
        job, round_up(X.d + 1, PADDING) * sizeof(double), 0)
    cdef Weighing w = Weighing(
        X, survey.weights, <double*>allocate(job, X.n * sizeof(double)),
        <double*>allocate(job, X.n * sizeof(double)))
    cdef double total, squared_mean = 0
    cdef int64_t j
    run(job, weigh_rows, &w, X.n, 3)
    cdef Survey own = survey_weights(job, w.own, X, "sample_weight")
    survey[0] = survey_weights(job, w.in_sums, X, "sample_weight")
    survey_about(prepared, zeros, NULL)
    if own.total_weight == 0:
        fail(job, KMF_NO_WEIGHT, "X", -1)
    if job.status:
        return Frame(NULL, NULL, 1, 0)
    prepared.table.weights = own.weights
    prepared.inertia_scale = w.given.scale * survey.weights.scale
    total = own.total_weight * (w.given.scale / own.weights.scale) * survey.weights.scale
    for j in range(X.d):
        squared_mean += (survey.columns.first_moment[j] / total) ** 2
    prepared.scatter = total
    prepared.variance = max(1 - squared_mean, 0) / X.d
    prepared.grid = choose_grid(job, X.d, survey, 1, X.n)
    return choose_frame(job, X, w.own, X.dtype)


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
    prepared.table.weights = survey.weights
    prepared.inertia_scale = survey.weights.scale
    if X.metric == COSINE and not job.status:
        return summarize_directions(prepared)
    if not elsewhere:
        frame = choose_frame(job, X, weights, X.dtype)
    elif not job.status:
        frame = elsewhere.choose_frame(elsewhere.context, weights)
    survey_about(prepared, frame.origin, elsewhere)
    spread = check_spread(job, &survey.columns, X, NULL, NULL)
    if job.status:
        return frame
    # The sample may have been all one row.
    if frame.scale == 1 and not 1e-20 < spread < 1e20 and X.metric != HAMMING:
        fit_scale(&frame, X.dtype, spread)
    # Uneven weights can put the mean far from most rows, and sparse rows start from zero.
    if not measure_variance(prepared, X):
        survey_about(prepared, find_mean(prepared, X), elsewhere)
        measure_variance(prepared, X)
    if not isfinite(prepared.scatter):
        fail(job, KMF_OVERFLOW, NULL, -1)
    if X.metric == HAMMING:  # how far a center moves means nothing
        prepared.variance = 0
    prepared.grid = choose_grid(job, X.d, survey, 1, X.n)
    return frame


cdef void prepare(
    Prepared* prepared, Job* job, const Rows* X, const double* weights, int64_t k
) noexcept nogil:
    cdef Survey* survey = &prepared.survey
    plan_threads(job, X, k)
    cdef Rows rows = with_scales(job, X)
    X = &rows
    cdef Frame frame = summarize(prepared, job, X, weights, k, NULL)
    if job.status:
        return
    cdef Plan plan = plan_fit(job, X, k, weights != NULL, sum_bytes(&prepared.grid))
    if plan.precision == INT8 and is_plain(X):
        snap_to_lattice(job, &frame, X, &survey.columns)
    prepared.table = open_table(job, X, prepared.table.weights, frame, plan)
    if prepared.table.plan.stage == BOXES and not job.status:
        prepared.boxes = build_boxes(&prepared.table, &survey.columns)
