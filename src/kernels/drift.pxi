# Second looks at the scores of a block against all centers, after some of those have moved.


cdef int32_t centers_within(
    const Block* block, const Codebook* book, const Scores* scores, int lane, float distance,
    int32_t* centers,
) noexcept nogil:
    """List the centers that may be within `distance` of one row."""
    cdef Margin margin = margin_at(block, book, lane & -LANES)
    cdef float cutoffs[LANES]
    cdef int32_t place, count = 0
    vf_store(cutoffs, cutoff(
        &margin, vf_splat(distance), error_within(block, book, lane & -LANES, vf_splat(distance))))
    for place in range(scores.n_centers):
        centers[count] = scores.centers[place]
        count += not scores.values[<int64_t>place * BLOCK + lane] > cutoffs[lane % LANES]
    return count


cdef uint32_t rows_contested(
    const Block* block, const Codebook* book, const float* values, const Verdict* verdict,
    float center_error,
) noexcept nogil:
    """The rows whose upper bound does not rule out a center with these scores and this error."""
    cdef vf cutoffs[VECTORS]
    cdef Margin margin
    cdef int v
    for v in range(VECTORS):
        margin = margin_at(block, book, v * LANES)
        cutoffs[v] = cutoff(&margin, vf_load(verdict.upper + v * LANES), vf_splat(center_error))
    return rows_within(values, cutoffs)


cdef float distance_at_most(
    const Block* block, const Codebook* book, const float* values, int lane, float center_error
) noexcept nogil:
    """From one row to a center with these scores and this error."""
    cdef Margin margin = margin_at(block, book, lane & -LANES)
    cdef float bounds[LANES]
    vf_store(
        bounds, upper_bound(&margin, vf_load(values + (lane & -LANES)), vf_splat(center_error)))
    return bounds[lane % LANES]
