# The tile: one block of rows, in lanes, against a few centers from a work list, in registers.

cdef enum:
    VECTORS = BLOCK // LANES
    PREFETCHES = (LANES + 7) // 8  # for each word, so that one tile can fetch a whole block


cdef inline vi accumulate(int kind, float p, vi total, vi rows, vi center) noexcept nogil:
    """Add one word of each row against one word of the center."""
    cdef vf difference
    if kind == INT8:
        return vi_dot8(total, rows, center)
    if kind == INT16:
        return vi_dot16(total, rows, center)
    if kind != FLOAT32:
        return accumulate_norm(kind, p, total, rows, center)
    # Differences cost more than products, but do not cancel on any data.
    difference = vi_as_floats(rows) - vi_as_floats(center)
    return vf_as_ints(vf_fma(difference, difference, vi_as_floats(total)))


cdef inline void tile(
    int kind, int size, const Block* block, const Codebook* book, const int32_t* centers,
    float* out, vf* best, Lookahead* lookahead,
) noexcept nogil:
    """Score the block against `size` centers, two vectors of rows at a time."""
    cdef const int32_t* words
    cdef const Code* codes[TILE_CENTERS]
    cdef vi totals[TILE_CENTERS][2]
    cdef vf sums[TILE_CENTERS][2]  # carries floats from word to word; casts would cost moves
    cdef bint in_floats = FLOAT32 <= kind < UNEQUAL_BITS
    cdef vi center
    cdef vf value
    cdef float p = <float>book.centers.p
    cdef int64_t w
    cdef int c, v, lane
    for c in range(size):
        codes[c] = code_at(book, centers[c])
    for lane from 0 <= lane < BLOCK by 2 * LANES:
        words = <const int32_t*>(block + 1) + lane
        for c in range(size):
            for v in range(2):
                totals[c][v] = vi_splat(codes[c].bias if kind == INT8 else 0)
                sums[c][v] = vf_splat(0)
        for w in range(book.n_words):
            for v in range(PREFETCHES):
                prefetch(lookahead.start, 2)
                lookahead.start += lookahead.size
            for c in range(size):
                center = vi_splat((<const int32_t*>(codes[c] + 1))[w])
                for v in range(2):
                    totals[c][v] = accumulate(
                        kind, p, vf_as_ints(sums[c][v]) if in_floats else totals[c][v],
                        vi_load(words + w * BLOCK + v * LANES), center)
                    sums[c][v] = vi_as_floats(totals[c][v])
        for c in range(size):
            for v in range(2):
                if kind == FLOAT32:
                    value = sums[c][v]
                elif kind > FLOAT32:
                    value = score_of_norm(
                        kind, p, vf_as_ints(sums[c][v]) if in_floats else totals[c][v])
                else:
                    value = vi_to_floats(totals[c][v]) * vf_load(block.step + lane + v * LANES)
                    value = vf_fma(
                        value, vf_splat(codes[c].factor), vf_splat(codes[c].squared_length))
                vf_store(out + c * BLOCK + lane + v * LANES, value)
                best[lane // LANES + v] = vf_min(best[lane // LANES + v], value)


cdef inline void score_as(
    int kind, const Block* block, const Codebook* shared_book, Scores* scores, Lookahead lookahead
) noexcept nogil:
    cdef Codebook book = shared_book[0]  # a copy, which storing a score cannot change
    cdef const int32_t* centers = scores.centers
    cdef float* out = scores.values
    cdef int32_t last[TILE_CENTERS]
    cdef vf best[VECTORS]
    cdef int32_t size, left = scores.n_centers
    cdef int c, v
    # From here on `size` is the step between prefetches. Spread evenly over the tiles, the
    # fetching hides behind them instead of stalling the first.
    lookahead.size = min(<int64_t>CACHE_LINE, ceil_div(
        lookahead.size, PREFETCHES * VECTORS // 2 * book.n_words * ceil_div(left, TILE_CENTERS)))
    for v in range(VECTORS):
        best[v] = vf_splat(INFINITY)
    while left > 0:
        size = left + (left & 1)
        # A tile of two would wait on its own sums, so the one before leaves it four.
        size = size - 4 if size == TILE_CENTERS + 2 > 6 else min(size, TILE_CENTERS)
        if kind > FLOAT32:  # these take long enough that one size will do
            size = 4
        if left < size:
            for c in range(TILE_CENTERS):
                last[c] = centers[c if c < left else 0]
            centers = last
        if size == TILE_CENTERS:
            tile(kind, TILE_CENTERS, block, &book, centers, out, best, &lookahead)
        elif TILE_CENTERS > 6 and size == 6:
            tile(kind, 6, block, &book, centers, out, best, &lookahead)
        elif TILE_CENTERS > 4 and size == 4:
            tile(kind, 4, block, &book, centers, out, best, &lookahead)
        elif size == 2:
            tile(kind, 2, block, &book, centers, out, best, &lookahead)
        centers += size
        out += size * BLOCK
        left -= size
    for v in range(VECTORS):
        vf_store(scores.best + v * LANES, best[v])


cdef void score_squares(
    const Block* block, const Codebook* book, Scores* scores, Lookahead lookahead
) noexcept nogil:
    if book.precision == INT8:
        score_as(INT8, block, book, scores, lookahead)
    elif book.precision == INT16:
        score_as(INT16, block, book, scores, lookahead)
    else:
        score_as(FLOAT32, block, book, scores, lookahead)


cdef void score_norms(
    const Block* block, const Codebook* book, Scores* scores, Lookahead lookahead
) noexcept nogil:
    cdef int kind = tile_kind(book)
    if kind == SUM_OF_MAGNITUDES:
        score_as(SUM_OF_MAGNITUDES, block, book, scores, lookahead)
    elif kind == LARGEST_MAGNITUDE:
        score_as(LARGEST_MAGNITUDE, block, book, scores, lookahead)
    elif kind == SUM_OF_POWERS:
        score_as(SUM_OF_POWERS, block, book, scores, lookahead)
    elif kind == UNEQUAL_VALUES:
        score_as(UNEQUAL_VALUES, block, book, scores, lookahead)
    else:
        score_as(UNEQUAL_BITS, block, book, scores, lookahead)


# Called through pointers so that they stay apart. In one function with the norms, gcc spills the
# centers' addresses in the integer tiles, which then take a fifth longer.
ctypedef void (*Scorer)(const Block*, const Codebook*, Scores*, Lookahead) noexcept nogil
cdef Scorer scorers[2]
scorers[:] = [score_norms, score_squares]


cdef void score(
    const Block* block, const Codebook* book, Scores* scores, Lookahead lookahead
) noexcept nogil:
    """Score a block against its work list, and note each row's best score."""
    scorers[has_squared_costs(&book.centers)](block, book, scores, lookahead)
