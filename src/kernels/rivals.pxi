# The screen between clusters, whose height is their distance over the root of their two shares.


cdef inline uint32_t rows_reaching(
    const Margin* margins, const Rivalry* rivalry, const float* values, float share, float error
) noexcept nogil:
    """The reach takes five roundings, which the heights in a Rivalry have room for."""
    cdef vf cutoffs[VECTORS]
    cdef vf reach
    cdef int v
    for v in range(VECTORS):
        reach = vf_load(rivalry.heights + v * LANES) * vf_sqrt(
            vf_load(rivalry.shares + v * LANES) + vf_splat(share))
        cutoffs[v] = cutoff(&margins[v], reach, vf_splat(error))
    return rows_within(values, cutoffs)


cdef uint32_t next_rival(
    const Block* block, const Codebook* book, const Scores* scores, Rivalry* rivalry
) noexcept nogil:
    """Advance to the next entry that may be as near to some rows as their nearest, and return them.

    A row's own group is no rival.
    """
    cdef Margin margins[VECTORS]
    cdef uint32_t rows
    cdef int32_t place, center
    cdef int v
    for v in range(VECTORS):
        margins[v] = margin_at(block, book, v * LANES)
    if not rows_reaching(margins, rivalry, scores.best, rivalry.largest_share, book.max_error):
        return 0
    for place in range(rivalry.place + 1, scores.n_centers):
        center = scores.centers[place]
        rows = 0
        for v in range(VECTORS):
            rows |= vf_bits(vi_ne(
                vi_load(rivalry.groups + v * LANES), vi_splat(rivalry.all_groups[center])
            )) << (v * LANES)
        rows &= rows_reaching(
            margins, rivalry, scores.values + place * BLOCK, <float>rivalry.all_shares[center],
            book.errors[center])
        if rows:
            rivalry.place = place
            return rows
    return 0
