"""Which metrics go with which center rules, and the lengths of rows that some distances need."""

from libc.math cimport INFINITY

from kmeans_fast._core.job cimport allocate, allocate_filled, release, run
from kmeans_fast._core.structs cimport (
    AUTO, CHEBYSHEV, COSINE, EUCLIDEAN, HAMMING, MANHATTAN, MEAN, MEDIAN, MINKOWSKI, MODE, Kernels,
    ceil_div, row_at,
)


cdef enum:
    STRIP_COLUMNS = 64  # that are written together, so that they stay in the cache


cdef Metric simplest_metric(Metric metric, double p) noexcept nogil:
    if metric != MINKOWSKI:
        return metric
    return MANHATTAN if p == 1 else EUCLIDEAN if p == 2 else CHEBYSHEV if p == INFINITY else metric


cdef Rule rule_for(Metric metric, Rule wanted) noexcept nogil:
    """AUTO if the pair has no meaning."""
    if wanted == AUTO:
        return MEDIAN if metric == MANHATTAN else MODE if metric == HAMMING else MEAN
    if metric == HAMMING and wanted != MODE:  # categories have no order and no mean
        return AUTO
    if metric == COSINE and (wanted == MEDIAN or wanted == MODE):  # lengths would matter
        return AUTO
    return wanted


cdef bint may_cycle(Metric metric, Rule rule) noexcept nogil:
    """Not if the rule minimizes the cost: while that stands still, labels can only fall."""
    return metric in (MINKOWSKI, CHEBYSHEV) or rule != rule_for(metric, AUTO)


ctypedef struct Measuring:
    const Kernels* kernels
    const Rows* rows
    double* out


cdef void scale_rows(void* context, int64_t start, int64_t stop, int thread) noexcept nogil:
    cdef Measuring* m = <Measuring*>context
    cdef int64_t i
    for i in range(start, stop):
        m.out[i] = m.kernels.unit_scale(m.rows, i)


cdef void square_rows(void* context, int64_t start, int64_t stop, int thread) noexcept nogil:
    cdef Measuring* m = <Measuring*>context
    cdef int64_t i
    for i in range(start, stop):
        m.kernels.sum_center_squares(m.rows, i, m.out + 2 * i)


cdef void measure_scales(Job* job, const Rows* rows, double* scales) noexcept nogil:
    cdef Measuring m = Measuring(job.kernels, rows, scales)
    run(job, scale_rows, &m, rows.n, 300 if rows.columns else 40 + rows.d / 2.0)


cdef Rows with_scales(Job* job, const Rows* rows) noexcept nogil:
    """The rows, with scales if they need and lack them. Then they must not be a selection."""
    cdef Rows scaled = rows[0]
    if rows.metric == COSINE and not rows.scales:
        scaled.scales = <double*>allocate(job, rows.n * sizeof(double))
        measure_scales(job, rows, <double*>scaled.scales)
    return scaled


cdef Rows as_centers_of(Job* job, const Rows* X, const Rows* centers) noexcept nogil:
    """The centers, with what the distance from X takes of them as they are now."""
    cdef Rows measured = centers[0]
    cdef Measuring m
    measured.metric, measured.p = X.metric, 1 if X.metric == MANHATTAN else X.p
    measured.scales = measured.squares = NULL
    measured = with_scales(job, &measured)
    if X.columns:
        measured.squares = <double*>allocate(job, 2 * centers.n * sizeof(double))
        m = Measuring(job.kernels, &measured, <double*>measured.squares)
        run(job, square_rows, &m, centers.n, centers.d)
    return measured


ctypedef struct Transposing:
    const Rows* centers
    Strip strip


cdef void transpose_columns(void* context, int64_t start, int64_t stop, int thread) noexcept nogil:
    cdef Transposing t = (<Transposing*>context)[0]
    cdef const double* center
    cdef int64_t first, c, j
    for first from start * STRIP_COLUMNS <= first < stop * STRIP_COLUMNS by STRIP_COLUMNS:
        for c in range(t.centers.n):
            center = <const double*>row_at(t.centers, c)
            for j in range(first, min(first + STRIP_COLUMNS, t.centers.d)):
                t.strip.columns[j * t.strip.width + c] = center[j] * t.strip.scales[c]


cdef Strip as_strip(Job* job, const Rows* centers, int64_t width) noexcept nogil:
    """Of float64 centers that `as_centers_of` has measured."""
    cdef double* values = <double*>allocate_filled(job, (centers.d + 3) * width * sizeof(double), 0)
    if job.status:
        return Strip(width, NULL, NULL, NULL)
    cdef Transposing t = Transposing(
        centers, Strip(width, values + 3 * width, values + 2 * width, values))
    cdef int64_t c
    for c in range(centers.n):
        t.strip.scales[c] = centers.scales[c] if centers.scales else 1
        if centers.squares:
            values[c], values[width + c] = centers.squares[2 * c], centers.squares[2 * c + 1]
    run(job, transpose_columns, &t, ceil_div(centers.d, STRIP_COLUMNS),
        2.0 * min(centers.d, <int64_t>STRIP_COLUMNS) * centers.n)
    return t.strip


cdef void release_lengths(Job* job, Rows* rows) noexcept nogil:
    if rows.scales or rows.squares:
        release(job, rows.scales)
        release(job, rows.squares)
        rows.scales = rows.squares = NULL
