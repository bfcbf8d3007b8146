"""The first look at the input: its column statistics, and what is wrong with it."""

from libc.math cimport INFINITY, ilogb, isfinite, ldexp
from libc.stdint cimport int64_t

from kmeans_fast cimport KMF_NEGATIVE_WEIGHT, KMF_NOT_FINITE, KMF_OVERFLOW, KMF_UNDERFLOW
from kmeans_fast._core.job cimport allocate, fail, poll, release, run
from kmeans_fast._core.structs cimport (
    F64, LEAST_SQUARED_SPREAD, PADDING, Kernels, ceil_div, dense_rows, round_up,
)


cdef enum:
    # Chunks depend on the shape alone, so that the moments do not depend on the threads.
    MAX_CHUNKS = 256
    MIN_CHUNK_ROWS = 1024
    MAX_CHUNK_VALUES = 1 << 25  # keeps Ctrl-C prompt


ctypedef struct Pass:
    const Kernels* kernels
    const Rows* rows
    const Weights* weights
    const double* origin
    double* totals  # five rows of `width` for each chunk
    int64_t width
    int64_t chunk_rows
    Columns whole


cdef inline Columns columns_at(double* totals, int64_t width) noexcept nogil:
    return Columns(
        totals, totals + width, totals + 2 * width, totals + 3 * width, totals + 4 * width)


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
            p.rows, chunk * p.chunk_rows, min((chunk + 1) * p.chunk_rows, p.rows.n), p.weights,
            p.origin, &columns)


cdef void join_chunks(void* context, int64_t start, int64_t stop, int thread) noexcept nogil:
    cdef Pass* p = <Pass*>context
    cdef Columns part, whole = p.whole
    cdef int64_t j, chunk
    for chunk in range(ceil_div(p.rows.n, p.chunk_rows)):
        part = columns_at(p.totals + chunk * 5 * p.width, p.width)
        for j in range(start * PADDING, min(stop * PADDING, p.rows.d)):
            whole.low[j] = min(whole.low[j], part.low[j])
            whole.high[j] = max(whole.high[j], part.high[j])
            whole.finest[j] = min(whole.finest[j], part.finest[j])
            whole.first_moment[j] += part.first_moment[j]
            whole.second_moment[j] += part.second_moment[j]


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
    cdef int64_t chunk, width = round_up(rows.d, PADDING)
    cdef int64_t chunk_rows = max(
        min(ceil_div(rows.n, MAX_CHUNKS), MAX_CHUNK_VALUES // width), <int64_t>MIN_CHUNK_ROWS)
    cdef int64_t n_chunks = ceil_div(rows.n, chunk_rows)
    cdef Columns part, whole = columns_at(<double*>allocate(job, 5 * width * sizeof(double)), width)
    cdef double* totals = <double*>allocate(job, n_chunks * 5 * width * sizeof(double))
    cdef Pass p = Pass(job.kernels, rows, &survey.weights, origin, totals, width, chunk_rows, whole)
    run(job, survey_chunks, &p, n_chunks, min(chunk_rows, rows.n) * (rows.d + 4.0))
    if job.status:
        return
    clear_columns(&whole, width)
    run(job, join_chunks, &p, width // PADDING, n_chunks * 5.0 * PADDING)
    for chunk in range(0 if all_finite(whole.second_moment, rows.d) else n_chunks):
        part = columns_at(totals + chunk * 5 * width, width)
        if not all_finite(part.second_moment, rows.d):
            find_not_finite(job, rows, chunk * chunk_rows, chunk_rows, part.low, argument)
    survey.columns = whole
    release(job, totals)


cdef void find_not_finite(
    Job* job, const Rows* rows, int64_t first, int64_t count, double* scratch, const char* argument
) noexcept nogil:
    cdef int64_t i, j
    poll(job)
    for i in range(first, 0 if job.status else min(first + count, rows.n)):
        job.kernels.read_row(rows, i, scratch)
        for j in range(rows.d):
            if not isfinite(scratch[j]):
                fail(job, KMF_NOT_FINITE, argument, rows.selection[i] if rows.selection else i)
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
    if not isfinite(4 * squared):
        fail(job, KMF_OVERFLOW, NULL, -1)
    elif squared < LEAST_SQUARED_SPREAD and not flat:
        fail(job, KMF_UNDERFLOW, NULL, -1)
    return squared
