"""Everything that is done to X once, however many starts follow."""

from libc.math cimport isfinite
from libc.string cimport memset

from kmeans_fast cimport KMF_NO_WEIGHT, KMF_OVERFLOW
from kmeans_fast._core.boxes cimport build_boxes
from kmeans_fast._core.frame cimport choose_frame, fit_scale, snap_to_lattice
from kmeans_fast._core.job cimport fail
from kmeans_fast._core.plan cimport BOXES, Plan, plan_fit, plan_threads
from kmeans_fast._core.structs cimport F32, F64, INT8, Frame, sum_bytes
from kmeans_fast._core.sums cimport choose_grid
from kmeans_fast._core.survey cimport check_spread, survey_rows, survey_weights
from kmeans_fast._core.table cimport open_table


cdef void prepare(
    Prepared* prepared, Job* job, const Rows* X, const double* weights, int64_t k
) noexcept nogil:
    cdef Survey* survey = &prepared.survey
    cdef Frame frame
    cdef double spread, moment, offset = 0
    cdef int64_t j
    memset(prepared, 0, sizeof(Prepared))
    prepared.table.job = job
    prepared.k = k
    prepared.center_dtype = F32 if X.dtype == F32 else F64
    plan_threads(job, X, k)
    survey[0] = survey_weights(job, weights, X, "sample_weight")
    if survey.total_weight == 0:
        fail(job, KMF_NO_WEIGHT, NULL, -1)
    frame = choose_frame(job, X, weights, X.dtype)
    survey_rows(job, survey, X, frame.origin, "X")
    spread = check_spread(job, &survey.columns, X, NULL, NULL)
    if job.status:
        return
    if frame.scale == 1 and not 1e-20 < spread < 1e20:  # the sample may have been all one row
        fit_scale(&frame, X.dtype, spread)
    for j in range(X.d):
        moment = survey.columns.first_moment[j]
        prepared.scatter += survey.columns.second_moment[j]
        offset += moment * (moment / survey.total_weight)
    if not isfinite(prepared.scatter):
        fail(job, KMF_OVERFLOW, NULL, -1)
    prepared.variance = max(prepared.scatter - offset, 0) / survey.total_weight / X.d
    prepared.grid = choose_grid(job, X.d, survey, 1, survey.weights.scale, X.n)
    prepared.origin = frame.origin
    cdef Plan plan = plan_fit(job, X, k, weights != NULL, sum_bytes(&prepared.grid))
    if plan.precision == INT8:
        snap_to_lattice(job, &frame, X, &survey.columns)
    prepared.table = open_table(job, X, survey.weights, frame, plan)
    if prepared.table.plan.stage == BOXES and not job.status:
        prepared.boxes = build_boxes(&prepared.table, &survey.columns)
