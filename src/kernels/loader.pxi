# The row loader: the only code that knows how the input's dtype becomes numbers.


cdef inline vf load_floats(const char* row, Dtype dtype, int64_t j, int count) noexcept nogil:
    """Columns j to j + count of any row but a float64 one, without loss."""
    if dtype == F32:
        return vf_load_f32(<const float*>row + j, count)
    if dtype == U8:
        return vf_load_u8(<const uint8_t*>row + j, count)
    return vf_load_f16(<const uint16_t*>row + j, count)


cdef inline vd load_doubles(const char* row, Dtype dtype, int64_t j, int count) noexcept nogil:
    """Columns j to j + count of any row, without loss."""
    if dtype == F64:
        return vd_load_f64(<const double*>row + j, count)
    if dtype == F32:
        return vd_load_f32(<const float*>row + j, count)
    return vf_widen(load_floats(row, dtype, j, count))


cdef inline vd frame_doubles(
    const char* row, int64_t j, int count, const Frame* frame
) noexcept nogil:
    return (load_doubles(row, F64, j, count) - vd_load(frame.origin + j)) * vd_splat(frame.scale)


cdef inline vf load_framed(
    const char* row, Dtype dtype, int64_t j, int count, const Frame* frame
) noexcept nogil:
    """Columns j to j + count in the frame, rounded to float32 only after centering."""
    if dtype != F64:
        return (load_floats(row, dtype, j, count) - vf_load(frame.float_origin + j)) * vf_splat(
            <float>frame.scale)
    return vd_narrow(
        frame_doubles(row, j, doubles_left(count), frame),
        frame_doubles(row, j + DLANES, doubles_left(count - DLANES), frame))


cdef inline vf load_framed_pair(
    const char** pair, Dtype dtype, int64_t j, int count, const Frame* frame
) noexcept nogil:
    """`load_framed` for up to DLANES columns of two rows, in the two halves of a vector."""
    cdef vf origin = vf_load(frame.float_origin + j)
    if dtype == F64:
        return vd_narrow(
            frame_doubles(pair[0], j, count, frame), frame_doubles(pair[1], j, count, frame))
    return vf_splat(<float>frame.scale) * (
        vf_lows(load_floats(pair[0], dtype, j, count), load_floats(pair[1], dtype, j, count))
        - vf_lows(origin, origin))


cdef inline vf load_with_care(
    const char* row, Dtype dtype, bint exactly, double scale, int64_t j, int count,
    const Frame* frame,
) noexcept nogil:
    """`load_framed` for unit rows; or `exactly`, so that a value that would round becomes NaN."""
    cdef vd halves[2]
    cdef vd x
    cdef int i
    for i in range(2):
        x = load_doubles(row, dtype, j, doubles_left(count)) * vd_splat(scale)
        x = (x - vd_load(frame.origin + j)) * vd_splat(frame.scale)
        if exactly:
            x = vd_select(vd_le(vd_abs(x - vd_round_to_float(x)), vd_splat(0)), x, vd_splat(NAN))
        halves[i] = x
        j, count = j + DLANES, count - DLANES
    return vd_narrow(halves[0], halves[1])


cdef inline void prefetch_vector(const char* row, Dtype dtype, int64_t j) noexcept nogil:
    """What `load_framed` reads."""
    prefetch(row + j * item_bytes(dtype), 2)
    if dtype == F64 and LANES == 16:
        prefetch(row + j * item_bytes(dtype) + CACHE_LINE, 2)


cdef inline int doubles_left(int64_t columns) noexcept nogil:
    """How many of the remaining columns the next float64 vector takes."""
    return <int>max(0, min(columns, <int64_t>DLANES))


cdef void read_row(const Rows* rows, int64_t i, double* values) noexcept nogil:
    """Row i, or its unit row, as float64. `values` has room for d rounded up to PADDING."""
    cdef const char* row = row_at(rows, i)
    cdef vd scale = vd_splat(scale_of(rows, row))
    cdef int64_t j
    if rows.columns:
        memset(values, 0, round_up(rows.d, DLANES) * sizeof(double))
        add_entries(rows, i, 1, values)
        return
    for j from 0 <= j < rows.d by DLANES:
        vd_store(values + j, load_doubles(row, rows.dtype, j, doubles_left(rows.d - j)) * scale)


cdef void read_column(
    const Rows* rows, const int64_t* indices, int64_t count, int64_t j, double* values
) noexcept nogil:
    """Column j of some dense rows, as float64."""
    cdef Rows X = rows[0]
    cdef int64_t i
    for i in range(count):
        if X.dtype == F32 or X.dtype == F64:
            values[i] = number_at(row_at(&X, indices[i]), X.dtype, j)
        else:
            values[i] = vd_sum(load_doubles(row_at(&X, indices[i]), X.dtype, j, 1))


cdef void add_offset(
    const Rows* rows, int64_t i, const double* origin, double factor, double* totals
) noexcept nogil:
    """Add a multiple of row i's offset from `origin`. Both arrays have room like `read_row`'s.

    For CSR rows, the origin is left for the caller to take off.
    """
    cdef const char* row = row_at(rows, i)
    cdef Dtype dtype = rows.dtype
    cdef int64_t j, d = rows.d
    cdef vd offset, scale = vd_splat(scale_of(rows, row))
    if rows.columns:
        add_entries(rows, i, factor, totals)
        return
    for j from 0 <= j < d by DLANES:
        offset = load_doubles(row, dtype, j, doubles_left(d - j)) * scale - vd_load(origin + j)
        vd_store(totals + j, vd_load(totals + j) + offset * vd_splat(factor))
