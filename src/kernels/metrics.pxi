# The exact cost of a pair of dense rows in the other metrics. reference.costs is the definition.

cdef extern from *:
    # A sum of powers outside this range may have lost terms, and is taken again in units of its
    # largest difference.
    const double LEAST_POWER_SUM "0x1p-900"
    const double MOST_POWER_SUM "0x1p900"
    const double LENGTH_SHIFT "0x1p600"  # brings any squared length that left that range back

cdef enum:
    MAX_WHOLE_POWER = 16  # up to here, a whole power is a chain of products

ctypedef struct Pair:
    const char* a
    const char* b
    double a_scale  # cosine: the factor that makes it a unit row
    double b_scale
    double p
    double unit  # Minkowski: of the differences


cdef inline vd raise_to(vd base, double p) noexcept nogil:
    cdef double lanes[DLANES]
    cdef vd power = base
    cdef int i
    if p <= MAX_WHOLE_POWER and p == <int>p:
        for i in range(1, <int>p):
            power = power * base
        return power
    vd_store(lanes, base)
    for i in range(DLANES):
        lanes[i] = pow(lanes[i], p) if lanes[i] else 0
    return vd_load(lanes)


cdef inline vd add_term(Metric metric, vd total, vd a, vd b, const Pair* pair) noexcept nogil:
    """NaN or infinity in a or b must leave a total that is not finite."""
    if metric == COSINE:
        a = a * vd_splat(pair.a_scale) - b * vd_splat(pair.b_scale)
        return total + a * a
    a = vd_abs(a - b)
    if metric == MANHATTAN:
        return total + a
    if metric == MINKOWSKI:
        return total + raise_to(a if pair.unit == 1 else a / vd_splat(pair.unit), pair.p)
    if metric == CHEBYSHEV:
        return vd_select(vd_le(total, a), a, total) + a * vd_splat(0)
    return total + vd_select(vd_le(a, vd_splat(0)), a, a * vd_splat(0) + vd_splat(1))


cdef inline double fold_pair(
    Metric metric, const Pair* pair, Dtype a_dtype, Dtype b_dtype, int64_t d
) noexcept nogil:
    """In the same accumulators as the Euclidean distance."""
    cdef vd parts[PARTS]
    cdef double lanes[DLANES]
    cdef double total
    cdef int64_t j, start, whole = d & -ACCUMULATORS
    cdef int p, count
    for p in range(PARTS):
        parts[p] = vd_splat(0)
    for start from 0 <= start < whole by ACCUMULATORS:
        for p in range(PARTS):
            j = start + p * DLANES
            parts[p] = add_term(
                metric, parts[p], load_doubles(pair.a, a_dtype, j, DLANES),
                load_doubles(pair.b, b_dtype, j, DLANES), pair)
    for p in range(PARTS):
        j = whole + p * DLANES
        count = doubles_left(d - j)
        if count:
            parts[p] = add_term(
                metric, parts[p], load_doubles(pair.a, a_dtype, j, count),
                load_doubles(pair.b, b_dtype, j, count), pair)
    if metric != CHEBYSHEV:
        return vd_sum(join_parts(parts))
    total = 0
    for p in range(PARTS):
        vd_store(lanes, parts[p])
        for j in range(DLANES):
            total = max(total, lanes[j]) + lanes[j] * 0
    return total


cdef double fold_any(Metric metric, const Pair* pair, const Rows* a, const Rows* b) noexcept nogil:
    cdef bint floats = a.dtype == F32 and b.dtype == F32
    if metric == COSINE and floats:
        return fold_pair(COSINE, pair, F32, F32, a.d)
    if metric == MANHATTAN and floats:
        return fold_pair(MANHATTAN, pair, F32, F32, a.d)
    if metric == HAMMING and a.dtype == U8 and b.dtype == F64:
        return fold_pair(HAMMING, pair, U8, F64, a.d)
    return fold_pair(metric, pair, a.dtype, b.dtype, a.d)


cdef inline double directed(double cost, double a_scale, double b_scale) noexcept nogil:
    """A row without direction is at a right angle to any other that is finite."""
    return cost if a_scale and b_scale else RIGHT_ANGLE + 0 * cost


cdef double dense_cost(
    const Rows* a, const char* a_row, const Rows* b, const char* b_row
) noexcept nogil:
    cdef Pair pair = Pair(a_row, b_row, scale_of(a, a_row), scale_of(b, b_row), a.p, 1)
    cdef double total = fold_any(a.metric, &pair, a, b)
    if a.metric != MINKOWSKI:
        return directed(total, pair.a_scale, pair.b_scale)
    if not LEAST_POWER_SUM <= total <= MOST_POWER_SUM:
        pair.unit = fold_any(CHEBYSHEV, &pair, a, b)
        total = fold_any(MINKOWSKI, &pair, a, b) if pair.unit else 0
    return pair.unit * pow(total, 1 / a.p)


cdef double squared_length(const Rows* rows, const char* row, double scale) noexcept nogil:
    cdef Pair pair = Pair(row, row, scale, 0, 0, 1)
    if rows.columns:
        return sparse_squared_length(rows, row, scale)
    return fold_any(COSINE, &pair, rows, rows)


cdef double unit_scale(const Rows* rows, int64_t i) noexcept nogil:
    """One over the length of row i, or 0 if it has no direction."""
    cdef double scale = 1, squared = squared_length(rows, row_at(rows, i), 1)
    if not LEAST_POWER_SUM <= squared <= MOST_POWER_SUM:
        scale = LENGTH_SHIFT if squared < 1 else 1 / LENGTH_SHIFT
        squared = squared_length(rows, row_at(rows, i), scale)
    scale /= sqrt(squared)
    return 0 if scale == INFINITY else scale + 0 * squared
