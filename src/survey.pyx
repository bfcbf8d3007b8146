"""The first look at the input: its column statistics, and what is wrong with it."""

from libc.math cimport INFINITY, ilogb, isfinite, ldexp
from libc.string cimport memcpy

from kmeans_fast cimport KMF_NEGATIVE_WEIGHT, KMF_NOT_FINITE, KMF_OVERFLOW, KMF_UNDERFLOW
from kmeans_fast._core.job cimport allocate, allocate_filled, fail, poll, release, run
from kmeans_fast._core.structs cimport (
    COSINE, F64, LEAST_SQUARED_SPREAD, PADDING, SURVEY_CHUNK, Kernels, ceil_div, dense_rows,
    index_of, round_up,
)


ctypedef struct Pass:
    const Kernels* kernels
    const Rows* rows
    const Weights* weights
    const double* origin
    double* totals  # five rows of `width` for each chunk
    int64_t width


cdef void clear_columns(Columns* columns, int64_t width) noexcept nogil:
    cdef int64_t j
    for j in range(width):
        columns.low[j] = INFINITY
        columns.high[j] = -INFINITY
        columns.finest[j] = INFINITY
        columns.first_moment[j] = 0
        columns.second_moment[j] = 0


cdef void survey_chunks(void* context, int64_t start, int64_t stop, int thread) noexcept nogil:
    cdef Pass* p = <Pass*>context
    cdef Columns columns
    cdef int64_t chunk
    for chunk in range(start, stop):
        columns = columns_at(p.totals + chunk * 5 * p.width, p.width)
        clear_columns(&columns, p.width)
        p.kernels.survey(
            p.rows, chunk * SURVEY_CHUNK, min((chunk + 1) * SURVEY_CHUNK, p.rows.n), p.weights,
            p.origin, &columns)


cdef void join_chunks(void* context, int64_t start, int64_t stop, int thread) noexcept nogil:
    """Add neighbors, then neighboring pairs and so on, each time into the first.

    So a run of 2^i chunks that starts at a multiple of that can be surveyed apart from the rest.
    """
    cdef Pass* p = <Pass*>context
    cdef Columns left, right
    cdef int64_t j, chunk, gap = 1, n_chunks = ceil_div(p.rows.n, SURVEY_CHUNK)
    while gap < n_chunks:
        for chunk from 0 <= chunk < n_chunks - gap by 2 * gap:
            left = columns_at(p.totals + chunk * 5 * p.width, p.width)
            right = columns_at(p.totals + (chunk + gap) * 5 * p.width, p.width)
            for j in range(start * PADDING, min(stop * PADDING, p.rows.d)):
                left.low[j] = min(left.low[j], right.low[j])
                left.high[j] = max(left.high[j], right.high[j])
                left.finest[j] = min(left.finest[j], right.finest[j])
                left.first_moment[j] += right.first_moment[j]
                left.second_moment[j] += right.second_moment[j]
        gap *= 2


cdef bint all_finite(const double* values, int64_t count) noexcept nogil:
    cdef int64_t j
    for j in range(count):
        if not isfinite(values[j]):
            return False
    return True


cdef void survey_rows(
    Job* job, Survey* survey, const Rows* rows, const double* origin, const char* argument
) noexcept nogil:
    """Fill in survey.columns, or fail on the first value that is not finite."""
    cdef int64_t chunk, width = round_up(rows.d, PADDING), n_chunks = ceil_div(rows.n, SURVEY_CHUNK)
    cdef double* whole = <double*>allocate(job, 5 * width * sizeof(double))
    if rows.columns:
        survey.columns = columns_at(whole, width)
        survey_sparse_rows(job, survey, rows, origin, argument)
        return
    cdef double* totals = <double*>allocate(job, n_chunks * 5 * width * sizeof(double))
    cdef Pass p = Pass(job.kernels, rows, &survey.weights, origin, totals, width)
    cdef Columns part
    run(job, survey_chunks, &p, n_chunks, min(<int64_t>SURVEY_CHUNK, rows.n) * (rows.d + 4.0))
    run(job, join_chunks, &p, width // PADDING, n_chunks * 5.0 * PADDING)
    if job.status:
        return
    memcpy(whole, totals, 5 * width * sizeof(double))
    survey.columns = columns_at(whole, width)
    for chunk in range(0 if all_finite(survey.columns.second_moment, rows.d) else n_chunks):
        part = columns_at(totals + chunk * 5 * width, width)
        if not all_finite(part.second_moment, rows.d):
            find_not_finite(job, rows, chunk * SURVEY_CHUNK, part.low, argument)
    release(job, totals)


cdef void survey_sparse_rows(
    Job* job, Survey* survey, const Rows* rows, const double* origin, const char* argument
) noexcept nogil:
    """On one thread, since totals for each chunk would outweigh the rows."""
    cdef int64_t j, first, bad_row, width = round_up(rows.d, PADDING)
    cdef double* stored = <double*>allocate_filled(job, (rows.d + 1) * sizeof(double), 0)
    cdef double unstored
    if job.status:
        return
    clear_columns(&survey.columns, width)
    for j in range(width):
        survey.columns.low[j] = survey.columns.high[j] = 0
    for first from 0 <= first < rows.n by SURVEY_CHUNK:
        bad_row = job.kernels.survey_entries(
            rows, first, min(first + SURVEY_CHUNK, rows.n), &survey.weights, origin,
            &survey.columns, stored)
        if bad_row >= 0:
            find_not_finite(job, rows, bad_row, survey.columns.low, argument)
        poll(job)
        if job.status:
            return
    for j in range(rows.d):
        unstored = stored[rows.d] - stored[j]  # exactly 0 for a column without zeros
        survey.columns.first_moment[j] -= unstored * origin[j]
        survey.columns.second_moment[j] += unstored * origin[j] * origin[j]
    release(job, stored)


cdef void find_not_finite(
    Job* job, const Rows* rows, int64_t first, double* scratch, const char* argument
) noexcept nogil:
    cdef Rows unscaled = rows[0]
    cdef int64_t i, j
    unscaled.scales = NULL
    poll(job)
    for i in range(first, 0 if job.status else min(first + SURVEY_CHUNK, rows.n)):
        job.kernels.read_row(&unscaled, i, scratch)
        for j in range(rows.d):
            if not isfinite(scratch[j]):
                fail(job, KMF_NOT_FINITE, argument, index_of(rows, i))
                job.column = j
                return


cdef Survey survey_weights(
    Job* job, const double* weights, const Rows* rows, const char* argument
) noexcept nogil:
    """Begin the survey of some rows with their weights, which must be finite and not negative."""
    cdef Rows column = dense_rows(weights, rows.n, 1, F64)
    cdef double zeros[PADDING]
    cdef Survey survey
    cdef int64_t i
    survey.columns = columns_at(NULL, 0)
    survey.weights = Weights(NULL, 1)
    survey.total_weight = rows.n
    survey.largest_weight = 1
    survey.finest_weight = 1
    if not weights or job.status:
        return survey
    for i in range(PADDING):
        zeros[i] = 0
    survey_rows(job, &survey, &column, zeros, argument)
    if job.status:
        job.column = -1
        return survey
    if survey.columns.low[0] < 0:
        i = 0
        while weights[i] >= 0:
            i += 1
        fail(job, KMF_NEGATIVE_WEIGHT, argument, i)
    elif not isfinite(survey.columns.first_moment[0]):
        fail(job, KMF_OVERFLOW, argument, -1)
    survey.largest_weight = survey.columns.high[0]
    survey.finest_weight = survey.columns.finest[0]
    survey.weights.values = weights
    if survey.largest_weight > 0:
        survey.weights.scale = ldexp(1, -max(ilogb(survey.largest_weight) + 1, -1000))
    survey.total_weight = survey.columns.first_moment[0] * survey.weights.scale
    return survey


cdef double check_spread(
    Job* job, const Columns* columns, const Rows* rows, const Rows* centers, const char* argument
) noexcept nogil:
    """The squared diagonal of the box around the surveyed rows and the centers, if given.

    Fails unless float64 can hold squared distances of that size.
    """
    cdef Survey other = survey_weights(job, NULL, rows, NULL)
    cdef double side, squared = 0
    cdef bint flat = True
    cdef int64_t j
    other.columns = columns[0]
    if centers:
        survey_rows(job, &other, centers, columns.low, argument)
    if job.status:
        return 0
    for j in range(rows.d):
        side = max(columns.high[j], other.columns.high[j]) - min(
            columns.low[j], other.columns.low[j])
        squared += side * side
        flat &= side == 0
    if centers:
        release(job, other.columns.low)
    if rows.metric == COSINE:  # lengths do not matter
        return 1
    if not isfinite(4 * squared):
        fail(job, KMF_OVERFLOW, NULL, -1)
    elif squared < LEAST_SQUARED_SPREAD and not flat:
        fail(job, KMF_UNDERFLOW, NULL, -1)
    return squared
