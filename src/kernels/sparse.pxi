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


cdef inline void add_precisely(double* high, double* low, double term) noexcept nogil:
    """To a sum of high + low, to about 106 bits."""
    cdef double total = high[0] + term
    cdef double part = total - high[0]
    low[0] += (high[0] - (total - part)) + (term - part)
    high[0] = total


cdef inline void join_precisely(double* highs, double* lows) noexcept nogil:
    """Add the accumulators into the first."""
    cdef int i
    for i in range(1, ACCUMULATORS):
        add_precisely(highs, lows, highs[i])
        lows[0] += lows[i]


cdef void sum_center_squares(const Rows* centers, int64_t c, double* total) noexcept nogil:
    """A center's squared length, as `sparse_cost` would add it up for a row without zeros."""
    cdef const char* row = row_at(centers, c)
    cdef double highs[ACCUMULATORS]
    cdef double lows[ACCUMULATORS]
    cdef vd high[PARTS]
    cdef vd low[PARTS]
    cdef vd value, error, scale = vd_splat(scale_of(centers, row))
    cdef int64_t j, start
    cdef int p
    for p in range(PARTS):
        high[p] = low[p] = vd_splat(0)
    for start from 0 <= start < centers.d by ACCUMULATORS:
        for p in range(PARTS):
            j = start + p * DLANES
            value = load_doubles(row, centers.dtype, j, doubles_left(centers.d - j)) * scale
            high[p] = two_sum(high[p], value * value, &error)
            low[p] = low[p] + error
    for p in range(PARTS):
        vd_store(highs + p * DLANES, high[p])
        vd_store(lows + p * DLANES, low[p])
    join_precisely(highs, lows)
    total[0], total[1] = highs[0], lows[0]


cdef double sparse_cost(
    const Rows* rows, const char* row, const Rows* centers, const char* center
) noexcept nogil:
    """The stored columns' squared differences, plus the center's squares in all other columns.

    The latter are its squared length less its squares in the stored columns. Both sums are long
    enough that nothing cancels, and they are equal to the bit if no other column counts.
    """
    cdef Entries entries = entries_of(rows, row)
    cdef const double* whole = centers.squares + 2 * position_of(centers, center)
    cdef double row_scale = scale_of(rows, row), center_scale = scale_of(centers, center)
    cdef double highs[ACCUMULATORS]
    cdef double lows[ACCUMULATORS]
    cdef double value, difference, total = 0
    cdef int64_t j, entry
    for j in range(ACCUMULATORS):
        highs[j] = lows[j] = 0
    for entry in range(entries.start, entries.stop):
        j = column_at(rows, entry)
        value = number_at(center, centers.dtype, j) * center_scale
        difference = value_at(rows, entry) * row_scale - value
        total += difference * difference
        j &= ACCUMULATORS - 1
        add_precisely(highs + j, lows + j, value * value)
    join_precisely(highs, lows)
    value = (whole[0] - highs[0]) + (whole[1] - lows[0])
    total += 0 if value < 0 else value
    return directed(total, row_scale, center_scale)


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
