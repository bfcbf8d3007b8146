# Rows and centers into the form that tiles read: framed, transposed and rounded.

cdef extern from *:
    const float MAX_SQUARED_LENGTH "0x1p100f"
    const float LEAST_STEP "0x1p-60f"  # the product of two steps must not underflow

cdef enum:
    # Integer rows are scaled to at most this length. Rounding adds at most sqrt(d) / 2, so by
    # Cauchy-Schwarz a dot product stays below 2^31, and partial sums may wrap on the way.
    MAX_INTEGER_LENGTH = 32000


# LANES rows in the frame, one in each lane.
ctypedef struct Lanes:
    vf squared_length
    vf largest  # magnitude
    float* columns  # [d][LANES], padded with zeros


cdef inline void store_columns(
    Lanes* lanes, int64_t j, const vf* columns, int count
) noexcept nogil:
    cdef vf squares[4]
    cdef vf peaks[4]
    cdef int i
    for i in range(count):
        vf_store(lanes.columns + (j + i) * LANES, columns[i])
        if i < 4:
            squares[i] = columns[i] * columns[i]
            peaks[i] = vf_abs(columns[i])
        else:
            squares[i % 4] = vf_fma(columns[i], columns[i], squares[i % 4])
            peaks[i % 4] = vf_max(vf_abs(columns[i]), peaks[i % 4])
    lanes.squared_length += (squares[0] + squares[1]) + (squares[2] + squares[3])
    lanes.largest = vf_max(
        lanes.largest, vf_max(vf_max(peaks[0], peaks[1]), vf_max(peaks[2], peaks[3])))


cdef inline void prefetch_group(const char** upcoming, Dtype dtype, int64_t j) noexcept nogil:
    cdef int r
    if upcoming:
        for r in range(LANES):
            prefetch_vector(upcoming[r], dtype, j)


cdef inline void transpose_square(
    const char** group, Dtype dtype, int64_t j, int count, const Frame* frame, Lanes* lanes
) noexcept nogil:
    cdef vf square[LANES]
    cdef int r
    for r in range(LANES):
        square[r] = load_framed(group[r], dtype, j, count, frame)
    vf_transpose(square)
    store_columns(lanes, j, square, LANES)


cdef inline void unshuffle(vf* vectors, int width) noexcept nogil:
    """From `width` vectors that hold rows of that many columns, one after another, to columns."""
    cdef vf odds[DLANES]
    cdef int i
    for _ in range(1 + width // 4):  # log2(width), in a form that the compiler unrolls
        for i in range(width // 2):
            odds[i] = vf_odds(vectors[2 * i], vectors[2 * i + 1])
            vectors[i] = vf_evens(vectors[2 * i], vectors[2 * i + 1])
        for i in range(width // 2):
            vectors[width // 2 + i] = odds[i]


cdef inline void transpose_half(
    const char** group, Dtype dtype, int64_t j, int count, const Frame* frame, Lanes* lanes
) noexcept nogil:
    """For up to DLANES columns, which would leave half of a square empty."""
    cdef vf pairs[DLANES]
    cdef int r
    for r in range(DLANES):
        pairs[r] = load_framed_pair(group + 2 * r, dtype, j, count, frame)
    unshuffle(pairs, DLANES)
    store_columns(lanes, j, pairs, DLANES)


cdef inline void transpose_as(
    const char** group, const char** upcoming, Dtype dtype, int64_t d, const Frame* shared_frame,
    Lanes* lanes,
) noexcept nogil:
    cdef Frame frame = shared_frame[0]
    cdef int64_t j, whole = d & -LANES
    for j from 0 <= j < whole by LANES:
        prefetch_group(upcoming, dtype, j)
        transpose_square(group, dtype, j, LANES, &frame, lanes)
    if whole == d:
        return
    prefetch_group(upcoming, dtype, whole)
    if d - whole <= DLANES and DLANES >= 4:  # rounding reads four columns at a time
        transpose_half(group, dtype, whole, <int>(d - whole), &frame, lanes)
    else:
        transpose_square(group, dtype, whole, <int>(d - whole), &frame, lanes)


cdef void transpose_with_care(
    const Rows* rows, const char** group, const char** upcoming, const Frame* frame, Lanes* lanes
) noexcept nogil:
    cdef Rows X = rows[0]
    cdef Frame local = frame[0]
    cdef double scales[LANES]
    cdef vf square[LANES]
    cdef int64_t j
    cdef int r
    for r in range(LANES):
        scales[r] = scale_of(rows, group[r]) or NAN  # a row without direction is wild
    for j from 0 <= j < rows.d by LANES:
        for r in range(LANES):
            if upcoming:
                prefetch_vector(upcoming[r], X.dtype, j)
            if X.dtype == F32 and j + LANES <= X.d:  # the usual case, without branches
                square[r] = load_with_care(group[r], F32, False, scales[r], j, LANES, &local)
            else:
                square[r] = load_with_care(
                    group[r], X.dtype, X.metric == HAMMING, scales[r], j,
                    <int>min(X.d - j, <int64_t>LANES), &local)
        vf_transpose(square)
        store_columns(lanes, j, square, LANES)


cdef inline void find_rows(const Rows* rows, int64_t first, const char** group) noexcept nogil:
    """Where LANES rows are. Lanes past the last row repeat it."""
    cdef int r
    if first + LANES <= rows.n and not rows.selection:
        for r in range(LANES):
            group[r] = rows.data + first * rows.stride + r * rows.stride
    else:
        for r in range(LANES):
            group[r] = row_at(rows, min(first + r, rows.n - 1))


cdef Lanes transpose_wide(
    const Rows* rows, int64_t first, int64_t lead, const Frame* frame, float* columns
) noexcept nogil:
    cdef Lanes lanes = Lanes(vf_splat(0), vf_splat(0), columns)
    cdef const char* group[LANES]
    cdef const char* later[LANES]
    cdef const char** upcoming = NULL
    cdef int r
    find_rows(rows, first, group)
    if lead:
        upcoming = later
        find_rows(rows, first + lead, later)
    if lead and rows.selection:  # the line that an unaligned row's last vector ends in
        for r in range(LANES):
            prefetch(later[r] + round_up(rows.d, LANES) * item_bytes(rows.dtype) - 1, 2)
    if rows.scales or (rows.metric == HAMMING and rows.dtype == F64):
        transpose_with_care(rows, group, upcoming, frame, &lanes)
    elif rows.dtype == F32:
        transpose_as(group, upcoming, F32, rows.d, frame, &lanes)
    elif rows.dtype == F64:
        transpose_as(group, upcoming, F64, rows.d, frame, &lanes)
    else:
        transpose_as(group, upcoming, rows.dtype, rows.d, frame, &lanes)
    return lanes


cdef inline Lanes transpose_narrow(
    const Rows* rows, int64_t first, const Frame* frame, float* columns
) noexcept nogil:
    """For float32 rows of up to four columns."""
    cdef Lanes lanes = Lanes(vf_splat(0), vf_splat(0), columns)
    cdef const char* group[LANES]
    cdef vf quads[4]
    cdef int j
    find_rows(rows, first, group)
    for j in range(4):
        quads[j] = vf_load_quads(<const float**>group + j * (LANES // 4), <int>rows.d)
    unshuffle(quads, 4)
    for j in range(4):
        quads[j] = (quads[j] - vf_splat(frame.float_origin[j])) * vf_splat(<float>frame.scale)
    store_columns(&lanes, 0, quads, 4)
    return lanes


cdef inline Lanes transpose(
    const Rows* rows, int64_t first, int64_t lead, const Frame* frame, float* columns
) noexcept nogil:
    if lead and not rows.selection and 0 < rows.stride <= CACHE_LINE:  # rows share their lines
        prefetch_range(row_at(rows, first + lead), LANES * rows.stride)
        lead = 0
    if rows.dtype == F32 and rows.d <= 4 and not rows.scales:
        return transpose_narrow(rows, first, frame, columns)
    return transpose_wide(rows, first, lead, frame, columns)


cdef inline vf round_lanes(
    const float* columns, int64_t d, Precision precision, vf step, int32_t bias, int32_t* words,
    vf* length,
) noexcept nogil:
    """Round to multiples of `step` and pack into words. Return the length of what is lost."""
    cdef vf lost[4]
    cdef vi units[4]
    cdef vf x, inverse = vf_splat(1) / step
    cdef vi low, high, squared_units = vi_splat(0), half = vi_splat(0xffff)
    cdef int64_t j
    cdef int i
    for i in range(4):
        lost[i] = vf_splat(0)
    for j in range(0, d, 4):
        for i in range(4):
            x = vf_load(columns + (j + i) * LANES)
            units[i] = vf_round(x * inverse)
            x = vf_fma(vi_to_floats(units[i]), -step, x)
            lost[i] = vf_fma(x, x, lost[i])
        # As int16 pairs. For int8, these are the even and the odd bytes of one word.
        low = (units[0] & half) | vi_shift_left(units[2 if precision == INT8 else 1], 16)
        high = (units[1 if precision == INT8 else 2] & half) | vi_shift_left(units[3], 16)
        squared_units = squared_units + vi_dot16(vi_dot16(vi_splat(0), low, low), high, high)
        if precision == INT8:
            low = (low & vi_splat(0xff00ff)) | vi_shift_left(high & vi_splat(0xff00ff), 8)
            vi_store(words + j // 4 * BLOCK, low ^ vi_splat(bias))
        else:
            vi_store(words + j // 2 * BLOCK, low)
            if j + 2 < d:
                vi_store(words + (j // 2 + 1) * BLOCK, high)
    length[0] = step * vf_sqrt(vi_to_floats(squared_units))
    return vf_sqrt((lost[0] + lost[1]) + (lost[2] + lost[3]))


cdef inline vf framing_error(vf length) noexcept nogil:
    """Framing moves a row by u of its length, and an unfused vf_fma hides as much in rounding."""
    return vf_fma(length, vf_splat(3 * UNIT_ROUNDOFF), vf_splat(TINY))


cdef inline void pack_lanes(
    Lanes lanes, const Rows* rows, Precision precision, bint as_center, float unit, Block* block,
    int lane,
) noexcept nogil:
    cdef int64_t d = rows.d
    cdef float limit = MAX_SQUARED_LENGTH
    if screens_powers(rows):
        limit = min(limit, <float>pow(2, min(200 / rows.p - 2, 120)))
    cdef int32_t* words = <int32_t*>(block + 1) + lane
    cdef float* columns = lanes.columns
    cdef vf_mask tame = vf_le(lanes.squared_length, vf_splat(limit))
    cdef vf largest, error, zero = vf_splat(0), step = zero, lost = zero
    cdef vf length = vf_sqrt(vf_select(tame, lanes.squared_length, zero))
    cdef int64_t j
    if vf_bits(tame) != (1 << LANES) - 1:
        for j in range(d):
            vf_store(columns + j * LANES, vf_select(tame, vf_load(columns + j * LANES), zero))

    if precision == FLOAT32:
        for j in range(d):
            vi_store(words + j * BLOCK, vf_as_ints(vf_load(columns + j * LANES)))
    elif rows.metric == HAMMING:
        lost = vf_select(pack_bits(columns, d, words), zero, vf_splat(WILD))
    else:
        step = vf_max(length * vf_splat(1.0 / MAX_INTEGER_LENGTH), vf_splat(LEAST_STEP))
        if precision == INT16:
            lost = round_lanes(columns, d, INT16, step, 0, words, &length)
        else:
            largest = vf_select(tame, lanes.largest, zero) * vf_splat(
                1.0 / INT8_CENTER_MAX if as_center else 1.0 / 127)
            step = vf_max(step, vf_splat(unit) if unit else largest)
            lost = round_lanes(
                columns, d, INT8, step, 0 if as_center else row_bias(), words, &length)

    error = framing_error(length) + vf_fma(lost, vf_splat(slop_for(d)), lost)
    error = error_in_metric(rows, error)
    vf_store(block.step + lane, step)
    vf_store(block.length + lane, length)
    vf_store(block.error + lane, vf_select(tame, error, vf_splat(WILD)))


cdef inline int32_t row_bias() noexcept nogil:
    return <int32_t>(<uint32_t>INT8_ROW_BIAS * 0x01010101u)


cdef void pack_rows(
    const Rows* rows, int64_t first, const Frame* frame, Precision precision, int64_t lead,
    float* columns, Block* block,
) noexcept nogil:
    """Pack the block that starts at row `first`. `columns` is scratch for `transpose`.

    Meanwhile fetch the block that is `lead` rows further on, unless that is 0.
    """
    cdef int lane
    for lane from 0 <= lane < BLOCK by LANES:
        pack_lanes(
            transpose(rows, first + lane, lead, frame, columns),
            rows, precision, False, frame.unit, block, lane)


cdef void pack_centers(
    Codebook* book, int64_t first, const Frame* frame, float* columns, Block* scratch
) noexcept nogil:
    """Write the codes of up to BLOCK centers, from `first` on."""
    cdef const int32_t* words = <const int32_t*>(scratch + 1)
    cdef int32_t biases[BLOCK]
    cdef Code* code
    cdef vi bias
    cdef int64_t w, center, n_words = book.n_words
    cdef int lane, size = block_size(&book.centers, first)
    if book.columns:
        pack_center_columns(book, first, frame)
        return
    for lane from 0 <= lane < size by LANES:
        pack_lanes(
            transpose(&book.centers, first + lane, 0, frame, columns),
            &book.centers, book.precision, True, 0, scratch, lane)
        bias = vi_splat(0)
        if book.precision == INT8:
            for w in range(n_words):
                bias = vi_dot8(bias, vi_splat(row_bias()), vi_load(words + w * BLOCK + lane))
        vi_store(biases + lane, -bias)
    for lane in range(size):
        center = index_of(&book.centers, first + lane)
        code = code_at(book, center)
        code.squared_length = scratch.length[lane] * scratch.length[lane]
        code.factor = -2 * scratch.step[lane]
        book.errors[center] = scratch.error[lane]
        code.bias = biases[lane]
        for w in range(n_words):
            (<int32_t*>(code + 1))[w] = words[w * BLOCK + lane]
