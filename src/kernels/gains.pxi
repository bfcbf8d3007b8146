# What the screen can tell about the trial centers of greedy k-means++.

cdef extern from *:
    # A reach is stored up to 2^-21 too long. Past this one it may have overflowed.
    const float MAX_TRUSTED_REACH "0x1p55f"


cdef void bound_gains(
    const Block* block, const Codebook* book, const Scores* scores, const float* reaches,
    const float* weights, Gain* gains, uint32_t* hit_rows,
) noexcept nogil:
    """Find the rows that each listed trial may win, and add to the bounds on its gain.

    `reaches` are at least each row's distance to the centers so far, and negative for lanes that
    hold no row. A row gains reach² - distance² where that is positive, times its weight.
    """
    cdef Margin margins[VECTORS]
    cdef vf cutoffs[VECTORS]
    cdef vf reach, weight, value, error, near, far, zero = vf_splat(0)
    cdef const float* values
    cdef Gain* gain
    cdef int32_t place
    cdef int v, lane
    for v in range(VECTORS):
        margins[v] = margin_at(block, book, v * LANES)
        reach = vf_max(vf_load(reaches + v * LANES), zero)
        cutoffs[v] = cutoff(&margins[v], reach, error_within(block, book, v * LANES, reach))
    for place in range(scores.n_centers):
        values = scores.values + place * BLOCK
        hit_rows[place] = rows_within(values, cutoffs)
        if not hit_rows[place]:
            continue
        gain = gains + scores.centers[place]
        error = vf_splat(book.errors[scores.centers[place]])
        for v in range(VECTORS):
            lane = v * LANES
            value = vf_load(values + lane)
            reach = vf_load(reaches + lane)
            weight = vf_load(weights + lane) if weights else vf_splat(1)
            near = vf_sqrt(least_square(&margins[v], value)) * (vf_splat(1) - margins[v].slop)
            near = vf_max(near - margins[v].error - error, zero)
            vf_store(gain.high + lane, vf_fma(
                weight * vf_max(reach - near, zero), reach + near, vf_load(gain.high + lane)))
            far = upper_bound(&margins[v], value, error)
            reach = vf_min(reach, vf_splat(MAX_TRUSTED_REACH))
            vf_store(gain.low + lane, vf_fma(
                weight * vf_max(reach - far, zero), reach + far, vf_load(gain.low + lane)))
