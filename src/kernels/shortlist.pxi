# From scores to labels, and to the candidates of the rows that the margin leaves open.


cdef inline uint32_t rows_within(const float* values, const vf* cutoffs) noexcept nogil:
    cdef uint32_t rows = 0
    cdef int v
    for v in range(VECTORS):
        rows |= vf_bits(vf_le(vf_load(values + v * LANES), cutoffs[v])) << (v * LANES)
    return rows


cdef inline int32_t find_hits(
    const Block* block, const Codebook* book, const Scores* scores, Verdict* verdict
) noexcept nogil:
    """List the entries that may be as near to some row as the one that scored `best` is.

    A short list is kept whole. Leaves places in the work list, not centers, in `hit_centers`.
    """
    cdef const float* values = scores.values
    cdef int32_t* places = verdict.hit_centers
    cdef uint32_t* hit_rows = verdict.hit_rows
    cdef vf cutoffs[VECTORS]
    cdef vf upper
    cdef Margin margin
    cdef vi rows
    cdef uint32_t hit
    cdef int32_t place, n_hits = 0, count = scores.n_centers
    cdef int v
    for v in range(VECTORS):
        margin = margin_at(block, book, v * LANES)
        upper = upper_bound(&margin, vf_load(scores.best + v * LANES), vf_splat(0))
        vf_store(verdict.upper + v * LANES, upper)
        upper = upper + error_within(block, book, v * LANES, upper)
        cutoffs[v] = cutoff(&margin, upper, error_within(block, book, v * LANES, upper))
    for place in range(count):
        hit_rows[place] = rows_within(values + <int64_t>place * BLOCK, cutoffs)
    if count <= LANES:  # too few to repay the wait for a vector load of those stores
        vi_store(places, vi_count(0))
        return count
    for place from 0 <= place < count by LANES:
        rows = vi_load(<int32_t*>hit_rows + place)
        hit = vf_bits(vi_ne(rows, vi_splat(0))) & ((1u << min(count - place, LANES)) - 1)
        vi_store_where(places + n_hits, hit, vi_count(place))
        n_hits += vi_store_where(<int32_t*>hit_rows + n_hits, hit, rows)
    return n_hits


cdef inline void narrow_hits(
    const Block* block, const Codebook* book, const Scores* scores, int32_t n_hits, Verdict* verdict
) noexcept nogil:
    """Test the open rows' hits again, now with each center's own error."""
    cdef int32_t* hit_centers = verdict.hit_centers
    cdef uint32_t* hit_rows = verdict.hit_rows
    cdef Margin margins[VECTORS]
    cdef vf cutoffs[VECTORS]
    cdef uint32_t rows, seen = 0, contested = verdict.open, still_open = 0
    cdef int32_t h, place, center, kept = 0, n_pairs = 0
    cdef int v
    for h in range(n_hits):
        hit_centers[kept] = hit_centers[h]
        kept += (hit_rows[h] & contested) != 0
    for v in range(VECTORS):
        margins[v] = margin_at(block, book, v * LANES)
    for h in range(kept):
        place = hit_centers[h]
        center = scores.centers[place]
        for v in range(VECTORS):
            cutoffs[v] = cutoff(
                &margins[v], vf_load(verdict.upper + v * LANES), vf_splat(book.errors[center]))
        rows = rows_within(scores.values + <int64_t>place * BLOCK, cutoffs) & contested
        hit_centers[h] = center
        hit_rows[h] = rows
        still_open |= seen & rows
        seen |= rows
        n_pairs += count_bits(rows)
    verdict.n_hits = kept
    verdict.open = still_open
    verdict.n_decisions = n_pairs - count_bits(contested & ~still_open)


cdef void shortlist(
    const Block* block, const Codebook* book, const Scores* scores, Verdict* verdict
) noexcept nogil:
    """Label each row with its best score's center; it is open if another may be as near."""
    cdef vf labels[VECTORS]
    cdef vf errors[VECTORS]
    cdef vf_mask is_best
    cdef const float* values
    cdef uint32_t seen = 0, contested = 0
    cdef int32_t h, center, n_hits = find_hits(block, book, scores, verdict)
    cdef int v
    for v in range(VECTORS):
        labels[v] = vf_splat(0)
        errors[v] = vf_splat(0)
    for h in range(n_hits):
        center = scores.centers[verdict.hit_centers[h]]
        values = scores.values + <int64_t>verdict.hit_centers[h] * BLOCK
        contested |= seen & verdict.hit_rows[h]
        seen |= verdict.hit_rows[h]
        for v in range(VECTORS):
            is_best = vf_le(vf_load(values + v * LANES), vf_load(scores.best + v * LANES))
            labels[v] = vf_select(is_best, vi_as_floats(vi_splat(center)), labels[v])
            errors[v] = vf_select(is_best, vf_splat(book.errors[center]), errors[v])
    for v in range(VECTORS):
        vi_store(verdict.labels + v * LANES, vf_as_ints(labels[v]))
        vf_store(verdict.upper + v * LANES, vf_load(verdict.upper + v * LANES) + errors[v])
    verdict.open = contested
    verdict.n_hits = 0
    verdict.n_decisions = 0
    if contested:
        narrow_hits(block, book, scores, n_hits, verdict)


cdef void shortlist_many(
    const Block* block, const Codebook* book, Scores* scores, int rank, Verdict* verdict
) noexcept nogil:
    """List every center that may be among a row's `rank` nearest."""
    cdef vf ladder[MAX_RANK]  # the best scores so far, in order
    cdef vf value, rung
    cdef int32_t place, h
    cdef int lane, i
    for lane from 0 <= lane < BLOCK by LANES:
        for i in range(rank):
            ladder[i] = vf_splat(INFINITY)
        for place in range(scores.n_centers):
            value = vf_load(scores.values + <int64_t>place * BLOCK + lane)
            if vf_bits(vf_le(value, ladder[rank - 1])):
                for i in range(rank):
                    rung = ladder[i]
                    ladder[i] = vf_min(rung, value)
                    value = vf_max(rung, value)
        vf_store(scores.best + lane, ladder[rank - 1])
    verdict.n_hits = find_hits(block, book, scores, verdict)
    verdict.open = ~<uint32_t>0
    verdict.n_decisions = -BLOCK * rank
    for h in range(verdict.n_hits):
        verdict.n_decisions += count_bits(verdict.hit_rows[h])
        verdict.hit_centers[h] = scores.centers[verdict.hit_centers[h]]


cdef uint32_t differing(const int32_t* a, const int32_t* b) noexcept nogil:
    """The lanes in which two blocks of labels differ."""
    cdef uint32_t lanes = 0
    cdef int lane
    for lane from 0 <= lane < BLOCK by LANES:
        lanes |= vf_bits(vi_ne(vi_load(a + lane), vi_load(b + lane))) << lane
    return lanes
