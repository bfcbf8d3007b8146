"""Where to stand so that a screen's few bits go to what tells the rows apart.

Any frame gives the same labels, since packing measures what it loses. A poor one is only slower.
"""

from libc.math cimport INFINITY, fabs, ilogb, ldexp, rint

from kmeans_fast._core.job cimport allocate, allocate_filled, release
from kmeans_fast._core.structs cimport (
    COSINE, EUCLIDEAN, F64, HAMMING, PADDING, Kernels, ceil_div, dense_rows, round_up,
)


cdef enum:
    TRIMMING_ROUNDS = 4
    LATTICE_SAMPLE = 4


cdef double average(
    const Kernels* kernels, const Rows* rows, const int64_t* sample, int size, double* scratch,
    double* mean, double* squares,
) noexcept nogil:
    """The sample's mean, each row's squared distance to it, and the mean of those."""
    cdef double* base = scratch + round_up(rows.d, PADDING)
    cdef Rows mean_row = dense_rows(mean, 1, rows.d, F64)
    cdef double total = 0
    cdef int64_t j
    cdef int i
    # Offsets from one row cannot overflow, and leave a constant column exact.
    kernels.read_row(rows, sample[0], base)
    for j in range(rows.d):
        mean[j] = 0
    for i in range(1, size):
        kernels.read_row(rows, sample[i], scratch)
        for j in range(rows.d):
            mean[j] += scratch[j] - base[j]
    for j in range(rows.d):
        mean[j] = base[j] + mean[j] / size
    for i in range(size):
        squares[i] = kernels.distance(rows, sample[i], &mean_row, 0) / size
        total += squares[i]
    return total


cdef int sample_for_frame(int64_t n, const double* weights, int64_t* sample) noexcept nogil:
    """List up to FRAME_SAMPLE rows that have weight, and return how many."""
    cdef int64_t row = 0, gap = max(ceil_div(n, FRAME_SAMPLE), min(n // 8, 16))
    cdef int size = 0
    while row < n:
        if weights and not weights[row] > 0:
            row += 1
        else:
            sample[size] = row
            size += 1
            row += gap
    return size


cdef Frame choose_frame(
    Job* job, const Rows* rows, const double* weights, Dtype dtype
) noexcept nogil:
    """A frame for rows of `dtype`, from a sample of these rows."""
    cdef int64_t sample[FRAME_SAMPLE]
    return frame_around(job, rows, sample, sample_for_frame(rows.n, weights, sample), dtype)


cdef Frame frame_around(
    Job* job, const Rows* rows, int64_t* sample, int size, Dtype dtype
) noexcept nogil:
    """A frame that is centered on the sample without its outliers."""
    cdef double squares[FRAME_SAMPLE]
    cdef int64_t j, width = round_up(rows.d + 1, PADDING)
    cdef Frame frame = Frame(
        <double*>allocate_filled(job, width * sizeof(double), 0),
        <float*>allocate_filled(job, width * sizeof(float), 0),
        1,
        0,
    )
    cdef double* scratch = <double*>allocate(job, 2 * width * sizeof(double))
    cdef double squared_radius = 0
    cdef Rows sampled = rows[0]
    cdef int i, kept
    if job.status or rows.columns or rows.metric == HAMMING:
        return frame
    if rows.metric == COSINE:
        dtype = F64  # as which unit rows are framed
    else:
        sampled.metric = EUCLIDEAN
    for _ in range(TRIMMING_ROUNDS if size else 0):
        squared_radius = average(
            job.kernels, &sampled, sample, size, scratch, frame.origin, squares)
        kept = 0
        for i in range(size):
            sample[kept] = sample[i]
            kept += not squares[i] * size > 4 * squared_radius
        if kept == size:
            break
        size = kept
    release(job, scratch)
    for j in range(rows.d):
        frame.float_origin[j] = <float>frame.origin[j]
        # float64 rows round it too where that does no harm, so that the same numbers in a
        # narrower dtype have the same moments.
        if dtype != F64 or (256 * (frame.float_origin[j] - frame.origin[j])) ** 2 <= squared_radius:
            frame.origin[j] = frame.float_origin[j]
    fit_scale(&frame, dtype, squared_radius)
    return frame


cdef void fit_scale(Frame* frame, Dtype dtype, double squared_radius) noexcept nogil:
    """Scale the frame so that this radius is near 1, within what the margins allow."""
    cdef int limit = 440 if dtype == F64 else 126
    if 0 < squared_radius < INFINITY:
        frame.scale = ldexp(1, max(-limit, min(-ilogb(squared_radius) // 2, limit)))


cdef bint is_on_lattice(
    Job* job, const Rows* rows, const double* low, double unit, double* scratch
) noexcept nogil:
    cdef double units
    cdef int64_t i, j
    for i in range(LATTICE_SAMPLE):
        job.kernels.read_row(rows, i * rows.n // LATTICE_SAMPLE, scratch)
        for j in range(rows.d):
            units = (scratch[j] - low[j]) / unit
            if fabs(units - <int>(units + 0.5)) > 0.1:
                return False
    return True


cdef void snap_to_lattice(
    Job* job, Frame* frame, const Rows* rows, const Columns* columns
) noexcept nogil:
    """If the rows are 8-bit data in any dtype, as integers or over 255, have int8 lose nothing."""
    cdef int64_t j, width = round_up(rows.d + 1, PADDING)
    cdef double* origin = <double*>allocate_filled(job, width * sizeof(double), 0)
    cdef double steps, unit, span = 0, magnitude = 0
    if job.status:
        return
    for j in range(rows.d):
        span = max(span, columns.high[j] - columns.low[j])
        magnitude = max(magnitude, fabs(columns.low[j]))
    unit = 1 if 1 < span <= 255 else span / 255
    # Rounding the origin to float32 must not push a row past the last step, nor may the step
    # leave float32's range.
    if not (magnitude < ldexp(unit, 16) and ldexp(1, -30) < unit * frame.scale < ldexp(1, 30)):
        return
    if not is_on_lattice(job, rows, columns.low, unit, origin):
        return
    for j in range(rows.d):
        steps = max(
            rint((frame.origin[j] - columns.low[j]) / unit),
            rint((columns.high[j] - columns.low[j]) / unit + 0.25) - 127)
        origin[j] = columns.low[j] + unit * min(steps, 128)
        frame.float_origin[j] = <float>origin[j]
        if rows.dtype != F64:
            origin[j] = frame.float_origin[j]
    frame.origin = origin
    frame.unit = <float>(unit * frame.scale)
