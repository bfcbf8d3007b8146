# The float32 screen in the other metrics. Its score is the squared distance, as in the Euclidean
# screen, and the margins need only the triangle inequality. So they hold with these changes:
#
# Errors are measured as Euclidean lengths, which a p-norm exceeds by at most sqrt(d).
# Minkowski takes approximate powers, good to POWER_SLOP. They stop at 2^-120, which adds under
# 2^(-100 / p) to a distance, and rows longer than 2^(100 / p - 1) are wild, so that none overflows.
# Above MAX_SCREENED_POWER the screen is Chebyshev's, which the p-norm exceeds by d^(1/p) at most.
# Hamming is exact, in a frame that changes nothing. A row that would be rounded is wild.

cdef extern from *:
    const float POWER_SLOP "0x1p-11f"

cdef enum:
    MAX_SCREENED_POWER = 8

# How a tile meets a word. The first three are the Precisions.
cdef enum:
    SUM_OF_MAGNITUDES = 4
    LARGEST_MAGNITUDE
    SUM_OF_POWERS
    UNEQUAL_VALUES
    UNEQUAL_BITS


cdef inline bint screens_powers(const Rows* rows) noexcept nogil:
    return rows.metric == MINKOWSKI and rows.p <= MAX_SCREENED_POWER


cdef inline vf error_in_metric(const Rows* rows, vf error) noexcept nogil:
    if has_squared_costs(rows):
        return error
    cdef float least = <float>pow(2, -100 / rows.p) if screens_powers(rows) else 0
    return vf_min(vf_fma(error, vf_splat(<float>sqrt(rows.d)), vf_splat(least)), vf_splat(WILD))


cdef inline int tile_kind(const Codebook* book) noexcept nogil:
    cdef Metric metric = book.centers.metric
    if metric == HAMMING:
        return UNEQUAL_BITS if book.precision == INT8 else UNEQUAL_VALUES
    if screens_powers(&book.centers):
        return SUM_OF_POWERS
    return SUM_OF_MAGNITUDES if metric == MANHATTAN else LARGEST_MAGNITUDE


cdef float screen_slop(const Rows* centers) noexcept nogil:
    cdef float slop = slop_for(centers.d)
    if centers.metric != MINKOWSKI:
        return slop
    if centers.p <= MAX_SCREENED_POWER:
        return slop + POWER_SLOP
    return <float>(pow(centers.d, 1 / centers.p) * (1 + slop + POWER_SLOP) - 1)


cdef inline vf approximate_power(vf base, float p) noexcept nogil:
    """For base >= 0, to a relative 2^-14 while the result is within 2^±120."""
    # base = 2^exponent * m with m between sqrt(1/2) and sqrt(2), and ln m = 2 artanh(t).
    cdef vi exponent = (vf_as_ints(base) - vi_splat(0x3f3504f3)) >> 23
    cdef vf m = vi_as_floats(vf_as_ints(base) - vi_shift_left(exponent, 23))
    cdef vf t = (m - vf_splat(1)) / (m + vf_splat(1))
    cdef vf series = vf_fma(t * t, vf_splat(0.57707802), vf_splat(0.96179669))
    series = vf_fma(t * t, series, vf_splat(2.88539008))
    cdef vf power = vf_max(vf_fma(t, series, vi_to_floats(exponent)) * vf_splat(p), vf_splat(-120))
    exponent = vf_round(power)
    t = (power - vi_to_floats(exponent)) * vf_splat(0.69314718)
    series = vf_fma(t, vf_splat(1.0 / 120), vf_splat(1.0 / 24))
    series = vf_fma(t, vf_fma(t, series, vf_splat(1.0 / 6)), vf_splat(0.5))
    series = vf_fma(t, vf_fma(t, series, vf_splat(1)), vf_splat(1))
    return vi_as_floats(vf_as_ints(series) + vi_shift_left(exponent, 23))


cdef inline vi accumulate_norm(int kind, float p, vi words, vi rows, vi center) noexcept nogil:
    if kind == UNEQUAL_BITS:
        return words + vi_popcount(rows ^ center)
    cdef vf total = vi_as_floats(words), gap = vf_abs(vi_as_floats(rows) - vi_as_floats(center))
    if kind == SUM_OF_MAGNITUDES:
        # p is 1. As an FMA, the addition leaves the adders to the subtraction.
        return vf_as_ints(vf_fma(gap, vf_splat(p), total))
    if kind == LARGEST_MAGNITUDE:
        return vf_as_ints(vf_max(total, gap))
    if kind == SUM_OF_POWERS:
        return vf_as_ints(total + approximate_power(gap, p))
    return vf_as_ints(vf_select(vf_le(gap, vf_splat(0)), total, total + vf_splat(1)))


cdef inline vf score_of_norm(int kind, float p, vi words) noexcept nogil:
    cdef vf total = vi_to_floats(words) if kind == UNEQUAL_BITS else vi_as_floats(words)
    return approximate_power(total, 2 / p) if kind == SUM_OF_POWERS else total * total


cdef inline vf_mask pack_bits(const float* columns, int64_t d, int32_t* words) noexcept nogil:
    """Put 32 columns in each word. Return which rows hold only zeros and ones."""
    cdef vf x, off = vf_splat(0)
    cdef vi word = vi_splat(0)
    cdef int64_t j
    for j in range(d):
        x = vf_load(columns + j * LANES)
        off = off + vf_min(vf_abs(x), vf_abs(x - vf_splat(1)))
        word = vi_shift_left(word, 1) | ((vf_as_ints(x) >> 23) & vi_splat(1))
        if j % 32 == 31 or j == d - 1:
            vi_store(words + j // 32 * BLOCK, word)
            word = vi_splat(0)
    return vf_le(off, vf_splat(0))
