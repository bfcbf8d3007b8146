# The screen for sparse rows: each stored entry meets one column of the centers, which are in lanes.
#
# The score is |ĉ|² - 2 x̂·ĉ in float32. With m entries, the product and |x̂|² together err by at
# most (m + 2)u (2|x̂||ĉ| + |x̂|²), and |ĉ| <= |x̂| + δ makes that under (m + 2)u (4|x̂|² + δ²). The
# other roundings are those of an integer score. So each row has its own cancellation, of
# (4m + 128)u, which is also slop enough. It is kept in the block's `step`.

cdef enum:
    SPARSE_GROUPS = 4  # vectors of centers that one walk along a row meets


cdef inline float* sparse_group(const Codebook* book, int64_t first) noexcept nogil:
    """The columns of LANES centers from `first` on, as float[d][LANES]."""
    return book.columns + first * round_up(book.centers.d, PADDING)


cdef void pack_center_columns(Codebook* book, int64_t first, const Frame* frame) noexcept nogil:
    """`pack_centers` for sparse rows. The frame's origin is zero."""
    cdef const double* squares = book.centers.squares
    cdef float* columns
    cdef double squared
    cdef int64_t c, j, start
    for start from first <= start < min(first + BLOCK, book.centers.n) by LANES:
        columns = sparse_group(book, start)
        transpose(&book.centers, start, 0, frame, columns)
        for c in range(start, min(start + LANES, book.centers.n)):
            squared = (squares[2 * c] + squares[2 * c + 1]) * frame.scale * frame.scale
            book.errors[c] = <float>(3 * UNIT_ROUNDOFF * sqrt(squared)) + TINY
            if not (squared <= MAX_SQUARED_LENGTH and scale_of(
                    &book.centers, row_at(&book.centers, c))):
                book.errors[c], squared = WILD, 0
                for j in range(book.centers.d):
                    columns[j * LANES + c - start] = 0
            code_at(book, c).squared_length = <float>squared


cdef inline float multiply_entries(
    const Rows* X, const char* row, double scale, const Codebook* book, int64_t first, int n_groups,
    vf* products,
) noexcept nogil:
    """The row times some groups of centers, written LANES apart. Return its squared length."""
    cdef const float* columns = sparse_group(book, first)
    cdef Entries entries = entries_of(X, row)
    cdef vf totals[SPARSE_GROUPS]
    cdef int64_t entry, gap = sparse_group(book, first + LANES) - columns
    cdef float value, squared = 0
    cdef int g
    for g in range(n_groups):
        totals[g] = vf_splat(0)
    for entry in range(entries.start, entries.stop):
        value = <float>(value_at(X, entry) * scale)
        squared += value * value
        for g in range(n_groups):
            totals[g] = vf_fma(
                vf_splat(value), vf_load(columns + g * gap + column_at(X, entry) * LANES),
                totals[g])
    for g in range(n_groups):
        products[g * LANES] = totals[g]
    return squared


cdef inline void score_sparse_as(
    Rows X, int64_t first, const Frame* frame, const Codebook* book, float* out, Block* block
) noexcept nogil:
    cdef vf products[SPARSE_GROUPS * LANES]
    cdef const char* row
    cdef Entries entries
    cdef double scale
    cdef int64_t c, start, left, k = book.centers.n
    cdef int g, r, lane, n_groups
    for lane from 0 <= lane < BLOCK by LANES:
        start = 0
        while start < k:
            left = ceil_div(k - start, LANES)
            n_groups = SPARSE_GROUPS if left >= SPARSE_GROUPS else 2 if left >= 2 else 1
            for r in range(LANES):
                row = row_at(&X, min(first + lane + r, X.n - 1))
                scale = (scale_of(&X, row) or NAN) * frame.scale
                entries = entries_of(&X, row)
                block.step[lane + r] = (4 * (entries.stop - entries.start) + 128) * UNIT_ROUNDOFF
                if n_groups == SPARSE_GROUPS:
                    block.length[lane + r] = multiply_entries(
                        &X, row, scale, book, start, SPARSE_GROUPS, products + r)
                elif n_groups == 2:
                    block.length[lane + r] = multiply_entries(
                        &X, row, scale, book, start, 2, products + r)
                else:
                    block.length[lane + r] = multiply_entries(
                        &X, row, scale, book, start, 1, products + r)
                if not (scale < INFINITY and block.step[lane + r] < 0.25):
                    block.length[lane + r], block.step[lane + r] = INFINITY, 0
            for g in range(n_groups):
                vf_transpose(products + g * LANES)
            for c in range(start, min(start + n_groups * LANES, k)):
                vf_store(out + c * BLOCK + lane, vf_fma(
                    products[c - start], vf_splat(-2), vf_splat(code_at(book, c).squared_length)))
            start += n_groups * LANES


cdef void score_sparse_rows(
    const Rows* rows, int64_t first, const Frame* frame, const Codebook* book, float* out,
    Block* block,
) noexcept nogil:
    """Fill in the scores, and the block's `step`. Its `length` is left squared."""
    cdef Rows X = rows[0]
    if X.stride == sizeof(int32_t) and X.dtype == F32:  # said again, for loops without branches
        X.stride, X.dtype = sizeof(int32_t), F32
        score_sparse_as(X, first, frame, book, out, block)
    elif X.stride == sizeof(int32_t):
        X.stride, X.dtype = sizeof(int32_t), F64
        score_sparse_as(X, first, frame, book, out, block)
    else:
        score_sparse_as(X, first, frame, book, out, block)
