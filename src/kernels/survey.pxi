# Column statistics. Each column is summed in row order, so the vector width changes no bit.

cdef enum:
    SURVEY_ROWS = 8  # read side by side: spares loads of the totals, adds streams to prefetch


cdef inline void survey_vector(
    const char** group, const double* weights, int size, Dtype dtype, int64_t j, int count,
    int64_t ahead, const double* origin, Columns* columns,
) noexcept nogil:
    cdef vd low = vd_load(columns.low + j), high = vd_load(columns.high + j)
    cdef vd finest = vd_load(columns.finest + j)
    cdef vd first_moment = vd_splat(0), second_moment = vd_splat(0)
    cdef vd x, magnitude, bit, offset, weighted
    cdef int r
    for r in range(size):
        prefetch(group[r] + j * item_bytes(dtype) + ahead, 1)
        x = load_doubles(group[r], dtype, j, count)
        low = vd_min(low, x)
        high = vd_max(high, x)
        # A power of two drops an exponent bit instead, which leaves at least half of it.
        magnitude = vd_abs(x)
        bit = magnitude - vd_drop_lowest_bit(magnitude)
        finest = vd_select(vd_le(bit, vd_splat(0)), finest, vd_min(finest, bit))
        offset = x - vd_load(origin + j)
        weighted = offset
        if weights:
            weighted = offset * vd_splat(weights[r])
        first_moment = first_moment + weighted
        second_moment = second_moment + weighted * offset
    vd_store(columns.low + j, low)
    vd_store(columns.high + j, high)
    vd_store(columns.finest + j, finest)
    vd_store(columns.first_moment + j, vd_load(columns.first_moment + j) + first_moment)
    vd_store(columns.second_moment + j, vd_load(columns.second_moment + j) + second_moment)


cdef inline void survey_group(
    const Rows* rows, Dtype dtype, int64_t first, int size, const double* weights,
    const double* origin, Columns* columns,
) noexcept nogil:
    cdef const char* group[SURVEY_ROWS]
    cdef int64_t j, whole = rows.d & -DLANES
    cdef int64_t ahead = max(SURVEY_ROWS * rows.stride, 4096)
    cdef int r
    for r in range(size):
        group[r] = row_at(rows, first + r)
    for j from 0 <= j < whole by DLANES:
        survey_vector(group, weights, size, dtype, j, DLANES, ahead, origin, columns)
    if whole < rows.d:
        survey_vector(
            group, weights, size, dtype, whole, <int>(rows.d - whole), ahead, origin, columns)


cdef void survey(
    const Rows* rows, int64_t start, int64_t stop, const Weights* weights, const double* origin,
    Columns* totals,
) noexcept nogil:
    """Add rows start to stop to the totals. NaN or infinity leaves a moment not finite."""
    cdef Rows X = rows[0]
    cdef Columns columns = totals[0]
    cdef double scaled[SURVEY_ROWS]
    cdef int64_t first
    cdef int r, size
    for first from start <= first < stop by SURVEY_ROWS:
        size = <int>min(stop - first, <int64_t>SURVEY_ROWS)
        if weights.values:
            for r in range(size):
                scaled[r] = weights.values[first + r] * weights.scale
            if size == SURVEY_ROWS and X.dtype == F32:
                survey_group(&X, F32, first, SURVEY_ROWS, scaled, origin, &columns)
            else:
                survey_group(&X, X.dtype, first, size, scaled, origin, &columns)
        elif size == SURVEY_ROWS and X.dtype == F32:
            survey_group(&X, F32, first, SURVEY_ROWS, NULL, origin, &columns)
        elif size == SURVEY_ROWS and X.dtype == F64:
            survey_group(&X, F64, first, SURVEY_ROWS, NULL, origin, &columns)
        else:
            survey_group(&X, X.dtype, first, size, NULL, origin, &columns)
