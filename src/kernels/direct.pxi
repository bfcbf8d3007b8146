# The float32 screen for wide rows and few centers, which would not repay a transposition: it reads
# the rows where they lie, with columns in lanes. Its margins are those of the packed float32 tile.

cdef enum:
    DIRECT_CENTERS = 4 + TILE_CENTERS // 8 * 6  # 10 with 32 registers, else 4
    ROWS_AHEAD = 4  # how far beyond a pair of rows memory is fetched


cdef inline void store_sums(float* out, vf a, vf b) noexcept nogil:
    """The sum of the lanes of each."""
    cdef float lanes[LANES]
    a = vf_evens(a, b) + vf_odds(a, b)
    for _ in range(1 + LANES // 8):  # log2(LANES) - 1, in a form that the compiler unrolls
        a = vf_evens(a, a) + vf_odds(a, a)
    vf_store(lanes, a)
    out[0], out[1] = lanes[0], lanes[1]


cdef inline void add_direct(
    int kind, float p, const char** pair, Dtype dtype, int64_t j, int count, const Frame* frame,
    const float** words, int size, vf* totals, vf* squares,
) noexcept nogil:
    cdef vf x[2]
    cdef vf center
    cdef int c, r
    for r in range(2):
        x[r] = load_framed(pair[r], dtype, j, count, frame)
        squares[r] = vf_fma(x[r], x[r], squares[r])
    for c in range(size):
        center = vf_load_f32(words[c] + j, count)
        for r in range(2):
            totals[2 * c + r] = vi_as_floats(accumulate(
                kind, p, vf_as_ints(totals[2 * c + r]), vf_as_ints(center), vf_as_ints(x[r])))


cdef inline void score_pairs(
    int kind, const Rows* rows, Dtype dtype, int64_t first, Frame frame, const Codebook* book,
    int size, float* out, float* squared_lengths,
) noexcept nogil:
    """Two rows at a time against `size` centers. Places past the last center repeat it."""
    cdef const float* words[DIRECT_CENTERS]
    cdef const char* pair[2]
    cdef const char* upcoming[2]
    cdef vf totals[2 * DIRECT_CENTERS]
    cdef vf squares[2]
    cdef int64_t j, d = rows.d, whole = d & -LANES
    cdef float p = <float>book.centers.p
    cdef int c, r, lane
    for c in range(size):
        words[c] = <const float*>(code_at(book, min(<int64_t>c, book.centers.n - 1)) + 1)
    for lane in range(0, BLOCK, 2):
        for r in range(2):
            pair[r] = row_at(rows, min(first + lane + r, rows.n - 1))
            upcoming[r] = row_at(rows, min(first + lane + r + ROWS_AHEAD, rows.n - 1))
            squares[r] = vf_splat(0)
        for c in range(size):
            totals[2 * c] = totals[2 * c + 1] = vf_splat(0)
        for j from 0 <= j < whole by LANES:
            for r in range(2):
                prefetch_vector(upcoming[r], dtype, j)
            add_direct(kind, p, pair, dtype, j, LANES, &frame, words, size, totals, squares)
        if whole < d:
            add_direct(
                kind, p, pair, dtype, whole, <int>(d - whole), &frame, words, size, totals, squares)
        for c in range(size):
            store_sums(out + c * BLOCK + lane, totals[2 * c], totals[2 * c + 1])
        store_sums(squared_lengths + lane, squares[0], squares[1])


cdef inline void score_directly_as(
    int kind, const Rows* rows, Dtype dtype, int64_t first, const Frame* frame,
    const Codebook* book, float* out, float* squared_lengths,
) noexcept nogil:
    cdef int64_t k = book.centers.n
    if k <= 2:
        score_pairs(kind, rows, dtype, first, frame[0], book, 2, out, squared_lengths)
    elif k <= 4 or DIRECT_CENTERS == 4:
        score_pairs(kind, rows, dtype, first, frame[0], book, 4, out, squared_lengths)
    elif k <= 8:
        score_pairs(kind, rows, dtype, first, frame[0], book, 8, out, squared_lengths)
    else:
        score_pairs(kind, rows, dtype, first, frame[0], book, DIRECT_CENTERS, out, squared_lengths)


cdef void score_directly(
    const Rows* rows, int64_t first, const Frame* frame, const Codebook* book, Scores* scores,
    Block* block,
) noexcept nogil:
    """Like `pack_rows` and `score`, without words, for CSR rows or up to DIRECT_CENTERS centers."""
    cdef float* values = scores.values
    cdef vf_mask tame
    cdef vf squared, value, best, length, zero = vf_splat(0)
    cdef int32_t c
    cdef int lane
    if rows.columns:
        score_sparse_rows(rows, first, frame, book, scores.values, block)
    elif rows.metric == MANHATTAN:
        score_directly_as(SUM_OF_MAGNITUDES, rows, F32, first, frame, book, values, block.length)
    elif rows.dtype == F32:
        score_directly_as(FLOAT32, rows, F32, first, frame, book, values, block.length)
    else:
        score_directly_as(FLOAT32, rows, rows.dtype, first, frame, book, values, block.length)
    for lane from 0 <= lane < BLOCK by LANES:
        squared = vf_load(block.length + lane)
        tame = vf_le(squared, vf_splat(MAX_SQUARED_LENGTH))
        length = vf_sqrt(vf_select(tame, squared, zero))
        vf_store(block.length + lane, length)
        vf_store(block.error + lane, vf_select(
            tame, error_in_metric(rows, framing_error(length)), vf_splat(WILD)))
        best = vf_splat(INFINITY)
        for c in range(scores.n_centers):
            values = scores.values + <int64_t>c * BLOCK + lane
            value = vf_select(tame, vf_load(values), zero)
            if rows.metric == MANHATTAN:
                value = value * value
            vf_store(values, value)
            best = vf_min(best, value)
        vf_store(scores.best + lane, best)
