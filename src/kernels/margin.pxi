# From a screen's score to certain bounds on a distance. Everything here is in the Frame.
#
# Write x and c for a row and a center, x̂ and ĉ for their rounded forms, δ = |x̂ - ĉ|, u = 2^-24.
#
# Rounding the input. Packing records e >= |x - x̂| and f >= |c - ĉ|, so by the triangle
# inequality the true distance is within e + f of δ.
#
# Rounding the arithmetic. The float32 score sums squared differences: it is δ² to a relative
# (d + 2)u. An integer score is |ĉ|² - 2 x̂·ĉ with an exact dot product. Scaling it and adding
# |x̂|² errs by at most 9u (|x̂| + |ĉ|)² <= 9u (2|x̂| + δ)² <= 45u |x̂|² + 45u δ². CANCELLATION
# covers the first term. The relative terms halve under the root, to (d + 2)u / 2 or 23u, and
# `slop` = (d + 64)u covers either, with over 30u to spare. The few operations below use less than
# 12u of that, and the exact distance's own rounding less than one, so a tie always survives.
#
# Underflow. Squares lose at most d 2^-126 in all, whose root is below TINY = 2^-50 for every d
# that is screened. So is the root of what the exact distance loses, since scale <= 2^440.
# Every e and f includes TINY.
#
# Overflow. A row or center that is longer than 2^50, or not finite, is packed as zero with the
# error WILD = 2^62. No δ comes near that, so it excludes nothing and is never excluded.

cdef extern from *:
    const float UNIT_ROUNDOFF "0x1p-24f"
    const float CANCELLATION "0x1p-18f"
    const float LEAST_SQUARE "0x1p-120f"  # keeps vf_rsqrt's argument normal; far below TINY²

# What turns the scores of one vector of rows into bounds.
ctypedef struct Margin:
    vf above  # δ² is at most score + above, up to `slop`
    vf below  # and at least score + below
    vf error
    vf slop


cdef inline float slop_for(int64_t d) noexcept nogil:
    return <float>(d + 64) * UNIT_ROUNDOFF


cdef inline Margin margin_at(const Block* block, const Codebook* book, int lane) noexcept nogil:
    cdef Margin margin
    cdef vf squared = vf_splat(0)
    cdef vf cancellation = vf_load(block.step + lane) if book.columns else vf_splat(CANCELLATION)
    if book.columns or (book.precision != FLOAT32 and has_squared_costs(&book.centers)):
        squared = vf_load(block.length + lane) * vf_load(block.length + lane)
    margin.above = squared * (vf_splat(1) + cancellation)
    margin.below = squared * (vf_splat(1) - cancellation)
    margin.error = vf_load(block.error + lane)
    margin.slop = cancellation if book.columns else vf_splat(book.slop)
    return margin


cdef inline vf upper_bound(const Margin* margin, vf score, vf center_error) noexcept nogil:
    """At least the distance to a center with this score and error."""
    cdef vf distance = vf_sqrt(vf_max(score + margin.above, vf_splat(0))) + margin.error
    distance = distance + center_error
    return vf_fma(distance, margin.slop, distance)


cdef inline vf least_square(const Margin* margin, vf score) noexcept nogil:
    """At most δ² for a center with this score, up to `slop`, and positive."""
    return vf_max(score + margin.below, vf_splat(LEAST_SQUARE))


cdef inline vf cutoff(const Margin* margin, vf distance, vf center_error) noexcept nogil:
    """A center with this error and a higher score is farther than `distance`."""
    cdef vf reach = distance + margin.error + center_error
    reach = vf_fma(reach, margin.slop, reach)
    return vf_fma(reach, reach, -margin.below)


cdef inline vf error_within(
    const Block* block, const Codebook* book, int lane, vf distance
) noexcept nogil:
    """At least the error of any center within `distance` of the row, rounded or not.

    Such a center is no longer than |x̂| + e + distance, which keeps the large error of an
    outlying center away from ordinary rows.
    """
    cdef vf length = vf_load(block.length + lane) + vf_load(block.error + lane) + distance
    return vf_min(vf_splat(book.max_error), length * vf_splat(book.max_error_per_length))
