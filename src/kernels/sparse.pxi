# Sparse rows: their exact distance to a dense center, their survey and their sums.

ctypedef struct Entries:
    int64_t start
    int64_t stop


cdef inline Entries entries_of(const Rows* rows, const char* row) noexcept nogil:
    if rows.stride == sizeof(int32_t):
        return Entries((<const int32_t*>row)[0], (<const int32_t*>row)[1])
    return Entries((<const int64_t*>row)[0], (<const int64_t*>row)[1])


cdef inline int64_t column_at(const Rows* rows, int64_t entry) noexcept nogil:
    if rows.stride == sizeof(int32_t):
        return (<const int32_t*>rows.columns)[entry]
    return (<const int64_t*>rows.columns)[entry]


cdef inline double number_at(const char* values, Dtype dtype, int64_t at) noexcept nogil:
    return (<const float*>values)[at] if dtype == F32 else (<const double*>values)[at]


cdef inline double value_at(const Rows* rows, int64_t entry) noexcept nogil:
    return number_at(rows.values, rows.dtype, entry)


cdef inline void add_precisely(vd* high, vd* low, vd term) noexcept nogil:
    """To a sum of high + low, to about 106 bits."""
    cdef vd error
    high[0] = two_sum(high[0], term, &error)
    low[0] = low[0] + error


cdef inline void join_precisely(vd* highs, vd* lows) noexcept nogil:
    """Add the accumulators into the first."""
    cdef int i
    for i in range(1, ACCUMULATORS):
        add_precisely(highs, lows, highs[i])
        lows[0] = lows[0] + lows[i]


cdef inline double lane_of(vd vector, int lane) noexcept nogil:
    cdef double lanes[DLANES]
    vd_store(lanes, vector)
    return lanes[lane]


cdef void sum_center_squares(const Rows* centers, int64_t c, double* total) noexcept nogil:
    """A center's squared length, as `sparse_costs` would add it up for a row without zeros."""
    cdef const char* row = row_at(centers, c)
    cdef vd highs[ACCUMULATORS]
    cdef vd lows[ACCUMULATORS]
    cdef vd high[PARTS]
    cdef vd low[PARTS]
    cdef vd value, scale = vd_splat(scale_of(centers, row))
    cdef int64_t j, start
    cdef int p
    for p in range(PARTS):
        high[p] = low[p] = vd_splat(0)
    for start from 0 <= start < centers.d by ACCUMULATORS:
        for p in range(PARTS):
            j = start + p * DLANES
            value = load_doubles(row, centers.dtype, j, doubles_left(centers.d - j)) * scale
            add_precisely(high + p, low + p, value * value)
    for p in range(ACCUMULATORS):
        highs[p] = vd_splat(lane_of(high[p // DLANES], p % DLANES))
        lows[p] = vd_splat(lane_of(low[p // DLANES], p % DLANES))
    join_precisely(highs, lows)
    total[0], total[1] = lane_of(highs[0], 0), lane_of(lows[0], 0)


cdef inline vd sparse_costs(
    const Rows* rows, const char* row, const char* center, Dtype dtype, double center_scale,
    int64_t width, vd whole_high, vd whole_low,
) noexcept nogil:
    """To one center, in every lane; or, given a width, to those in some lanes of a strip.

    That is the stored columns' squared differences, plus the center's squares in all other columns.
    The latter are its squared length less its squares in the stored columns. Both sums are long
    enough that nothing cancels, and they are equal to the bit if no other column counts.
    """
    cdef Entries entries = entries_of(rows, row)
    cdef double row_scale = scale_of(rows, row)
    cdef vd highs[ACCUMULATORS]
    cdef vd lows[ACCUMULATORS]
    cdef vd value, difference, zero = vd_splat(0), total = zero
    cdef int64_t j, entry
    for j in range(ACCUMULATORS):
        highs[j] = lows[j] = zero
    for entry in range(entries.start, entries.stop):
        j = column_at(rows, entry)
        if width:
            value = vd_load(<const double*>center + j * width)
        else:
            value = vd_splat(number_at(center, dtype, j) * center_scale)
        difference = vd_splat(value_at(rows, entry) * row_scale) - value
        total = total + difference * difference
        j &= ACCUMULATORS - 1
        add_precisely(highs + j, lows + j, value * value)
    join_precisely(highs, lows)
    value = (whole_high - highs[0]) + (whole_low - lows[0])
    return total + vd_select(vd_le(value, zero), zero, value)


cdef double sparse_cost(
    const Rows* rows, const char* row, const Rows* centers, const char* center
) noexcept nogil:
    cdef const double* whole = centers.squares + 2 * position_of(centers, center)
    cdef double scale = scale_of(centers, center)
    cdef vd costs = sparse_costs(
        rows, row, center, centers.dtype, scale, 0, vd_splat(whole[0]), vd_splat(whole[1]))
    return directed(lane_of(costs, 0), scale_of(rows, row), scale)


cdef double sparse_squared_length(const Rows* rows, const char* row, double scale) noexcept nogil:
    cdef Entries entries = entries_of(rows, row)
    cdef double value, total = 0
    cdef int64_t entry
    for entry in range(entries.start, entries.stop):
        value = value_at(rows, entry) * scale
        total += value * value
    return total


cdef void add_entries(const Rows* rows, int64_t i, double factor, double* totals) noexcept nogil:
    """Add a multiple of row i, or of its unit row, to a dense one."""
    cdef const char* row = row_at(rows, i)
    cdef Entries entries = entries_of(rows, row)
    cdef double scale = scale_of(rows, row)
    cdef int64_t entry
    for entry in range(entries.start, entries.stop):
        totals[column_at(rows, entry)] += value_at(rows, entry) * scale * factor


cdef int64_t survey_entries(
    const Rows* rows, int64_t start, int64_t stop, const Weights* weights, const double* origin,
    Columns* totals, double* stored_weights,
) noexcept nogil:
    """`survey` for the stored entries. Return a row that is not finite, or -1.

    Adds up the weight of each column's entries too, and in place d that of all rows.
    """
    cdef Entries entries
    cdef double value, magnitude, bit, weight = 1
    cdef int64_t i, j, entry, pattern
    for i in range(start, stop):
        entries = entries_of(rows, row_at(rows, i))
        if weights.values:
            weight = weights.values[i] * weights.scale
        stored_weights[rows.d] += weight
        for entry in range(entries.start, entries.stop):
            j, value = column_at(rows, entry), value_at(rows, entry)
            magnitude = fabs(value)
            if not magnitude < INFINITY:
                return i
            memcpy(&pattern, &magnitude, sizeof(double))
            pattern &= pattern - 1
            memcpy(&bit, &pattern, sizeof(double))
            totals.finest[j] = min(totals.finest[j], magnitude - bit if value else INFINITY)
            totals.low[j] = min(totals.low[j], value)
            totals.high[j] = max(totals.high[j], value)
            stored_weights[j] += weight
            value -= origin[j]
            totals.first_moment[j] += weight * value
            totals.second_moment[j] += weight * value * value
    return -1
