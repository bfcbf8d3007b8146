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


cdef inline void add_precisely(double* total, double term) noexcept nogil:
    """To a sum that is total[0] + total[1], to about 106 bits."""
    cdef double high = total[0] + term
    cdef double part = high - total[0]
    total[1] += (total[0] - (high - part)) + (term - part)
    total[0] = high


cdef void sum_center_squares(const Rows* centers, int64_t c, double* total) noexcept nogil:
    """A center's squared length, as `sparse_cost` would add it up for a row without zeros."""
    cdef const char* row = row_at(centers, c)
    cdef double squares[DLANES]
    cdef double sums[2]
    cdef vd square, scale = vd_splat(scale_of(centers, row))
    cdef uint32_t lanes
    cdef int64_t j
    sums[0] = sums[1] = 0
    for j from 0 <= j < centers.d by DLANES:
        square = load_doubles(row, centers.dtype, j, doubles_left(centers.d - j)) * scale
        square = square * square
        lanes = vd_bits(vd_le(square, vd_splat(0))) ^ ((1u << DLANES) - 1)
        vd_store(squares, square)
        while lanes:
            add_precisely(sums, squares[lowest_bit(lanes)])
            lanes &= lanes - 1
    total[0], total[1] = sums[0], sums[1]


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
    cdef double seen[2]
    cdef double value, difference, total = 0
    cdef int64_t entry
    seen[0] = seen[1] = 0
    for entry in range(entries.start, entries.stop):
        value = number_at(center, centers.dtype, column_at(rows, entry)) * center_scale
        difference = value_at(rows, entry) * row_scale - value
        total += difference * difference
        add_precisely(seen, value * value)
    value = (whole[0] - seen[0]) + (whole[1] - seen[1])
    total += 0 if value < 0 else value
    return total if row_scale and center_scale else RIGHT_ANGLE + 0 * total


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
    const Rows* rows, int64_t start, int64_t stop, const Weights* weights, Columns* totals
) noexcept nogil:
    """Like `survey` about zero, for totals that count zero in. Return any row that is not finite."""
    cdef Entries entries
    cdef double value, magnitude, bit, weight = 1
    cdef int64_t i, j, entry, pattern
    for i in range(start, stop):
        entries = entries_of(rows, row_at(rows, i))
        if weights.values:
            weight = weights.values[i] * weights.scale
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
            totals.first_moment[j] += weight * value
            totals.second_moment[j] += weight * value * value
    return -1
