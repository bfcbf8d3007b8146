# What the screen can tell about swapping a medoid for one of a block's rows.


cdef void bound_swaps(
    const Block* block, const Codebook* book, const Scores* scores, const Standing* standings,
    float* totals,
) noexcept nogil:
    """Add the listed rows' parts to lower bounds on the change in loss, by candidate.

    totals[0] is what rows gain by going over to the candidate, and totals[1 + m] what the others
    lose if medoid m goes. Each has a value for each lane, and all its terms have one sign.
    """
    cdef Margin margins[VECTORS]
    cdef vf gains[VECTORS]
    cdef vf shrinks[VECTORS]
    cdef vf distance, change, weight, zero = vf_splat(0)
    cdef bint halved_square = book.centers.metric == COSINE
    cdef Standing standing
    cdef float* losses
    cdef int32_t place, row
    cdef int v
    for v in range(VECTORS):
        margins[v] = margin_at(block, book, v * LANES)
        shrinks[v] = vf_splat(1) / (vf_splat(1) + margins[v].slop)
        gains[v] = zero
    for place in range(scores.n_centers):
        row = scores.centers[place]
        standing = standings[row]
        losses = totals + (1 + standing.medoid) * BLOCK
        weight = vf_splat(standing.weight)
        for v in range(VECTORS):
            distance = vf_sqrt(
                least_square(&margins[v], vf_load(scores.values + place * BLOCK + v * LANES)))
            distance = distance * shrinks[v] - (margins[v].error + vf_splat(book.errors[row]))
            distance = vf_max(distance, zero)
            if halved_square:
                distance = distance * distance * vf_splat(0.5)
            change = vf_min(distance, vf_splat(standing.second)) - vf_splat(standing.nearest)
            gains[v] = vf_fma(vf_min(change, zero), weight, gains[v])
            vf_store(losses + v * LANES, vf_fma(
                vf_max(change, zero), weight, vf_load(losses + v * LANES)))
    for v in range(VECTORS):
        vf_store(totals + v * LANES, vf_load(totals + v * LANES) + gains[v])
