# What the screen can tell about the trial centers of greedy k-means++.

cdef extern from *:
    const float MAX_TRUSTED_REACH "0x1p55f"  # a longer one may have overflowed


cdef inline void gain_limits(
    const Block* block, const Codebook* book, const float* reaches, float center_error,
    vf* ceilings, vf* floors,
) noexcept nogil:
    """A row's gain is between its floor less the score and its ceiling less the score.

    With the true distance within ε of δ, the gain r² - distance² of a row at distance r from the
    centers so far lies between (r - ε)² - δ² and (r + ε)² - δ², wherever those are positive.
    """
    cdef vf reach, error, zero = vf_splat(0)
    cdef vf_mask absent
    cdef Margin margin
    cdef int v
    for v in range(VECTORS):
        margin = margin_at(block, book, v * LANES)
        reach = vf_load(reaches + v * LANES)
        absent = vf_le(reach, vf_splat(-1))
        reach = vf_max(reach, zero)
        error = vf_min(error_within(block, book, v * LANES, reach), vf_splat(center_error))
        ceilings[v] = vf_select(absent, vf_splat(-INFINITY), cutoff(&margin, reach, error))
        reach = vf_min(reach, vf_splat(MAX_TRUSTED_REACH)) * (vf_splat(1) - margin.slop)
        reach = vf_max(reach - margin.error - error, zero)
        floors[v] = vf_fma(reach, reach, -margin.above)


cdef void bound_gains(
    const Block* block, const Codebook* book, const Scores* scores, const float* reaches,
    const float* weights, Gain* gains, uint32_t* hit_rows,
) noexcept nogil:
    """Find the rows that each listed trial may win, and add to the bounds on its gain.

    `reaches` are each row's distance to the centers so far, up to 2^-21 too long, and -1 in lanes
    that hold no row.
    """
    cdef vf ceilings[VECTORS]
    cdef vf floors[VECTORS]
    cdef vf value, weight, zero = vf_splat(0)
    cdef const float* values
    cdef Gain* gain
    cdef int32_t place, trial
    cdef int lane
    gain_limits(block, book, reaches, book.max_error, ceilings, floors)
    for place in range(scores.n_centers):
        trial = scores.centers[place]
        values = scores.values + place * BLOCK
        if book.precision == INT8:  # where a trial's own error is worth the extra work
            gain_limits(block, book, reaches, book.errors[trial], ceilings, floors)
        hit_rows[trial] = rows_within(values, ceilings)
        gain = gains + trial
        for lane from 0 <= lane < BLOCK by LANES:
            value = vf_load(values + lane)
            weight = vf_load(weights + lane) if weights else vf_splat(1)
            vf_store(gain.high + lane, vf_fma(
                vf_max(ceilings[lane // LANES] - value, zero), weight, vf_load(gain.high + lane)))
            vf_store(gain.low + lane, vf_fma(
                vf_max(floors[lane // LANES] - value, zero), weight, vf_load(gain.low + lane)))
