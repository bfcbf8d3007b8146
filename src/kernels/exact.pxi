# The exact distance, which has the last word on every label, and the loops around it.

cdef enum:
    ACCUMULATORS = 8  # part of the definition: reference.squared_distances has the same
    PARTS = ACCUMULATORS // DLANES
    AT_ONCE = DLANES  # distances computed together: they hide each other's latency, and fill a vd
    HALF = AT_ONCE // 2
    SWEPT_VALUES = 2048  # of the centers that a block meets row by row, and so writes in order

# Rows to measure between, two by two.
ctypedef struct Pairs:
    const char* a[2 * BLOCK]
    const char* b[2 * BLOCK]
    double squared[2 * BLOCK]


cdef inline vd join_parts(vd* parts) noexcept nogil:
    """Add the upper half of the accumulators to the lower until one vector is left."""
    cdef int p, half = PARTS // 2
    while half:
        for p in range(half):
            parts[p] = parts[p] + parts[p + half]
        half //= 2
    return parts[0]


cdef inline void add_squares(
    vd* parts, const char* a, Dtype a_dtype, const char* b, Dtype b_dtype, const double* scales,
    int64_t j, int64_t count,
) noexcept nogil:
    cdef vd x, y
    cdef int p, n
    for p in range(PARTS):
        n = doubles_left(count - p * DLANES)
        if n:
            x, y = load_doubles(a, a_dtype, j, n), load_doubles(b, b_dtype, j, n)
            if scales:
                x, y = x * vd_splat(scales[0]), y * vd_splat(scales[1])
            x = vd_minus(x, y)
            parts[p] = parts[p] + x * x
        j += DLANES


cdef inline void sum_squares(
    const char** a, Dtype a_dtype, const char** b, Dtype b_dtype, const double* scales, int count,
    int64_t d, vd* sums,
) noexcept nogil:
    """The exact squared distances of a few pairs, but for adding up the lanes of each.

    `scales` has a factor for each row of each pair, or is NULL.
    """
    cdef vd parts[AT_ONCE][PARTS]
    cdef int64_t j, whole = d & -ACCUMULATORS
    cdef int i, p
    for i in range(count):
        for p in range(PARTS):
            parts[i][p] = vd_splat(0)
    for j from 0 <= j < whole by ACCUMULATORS:
        for i in range(count):
            add_squares(
                parts[i], a[i], a_dtype, b[i], b_dtype, scales + 2 * i if scales else NULL, j,
                ACCUMULATORS)
    if whole < d:
        for i in range(count):
            add_squares(
                parts[i], a[i], a_dtype, b[i], b_dtype, scales + 2 * i if scales else NULL, whole,
                d & (ACCUMULATORS - 1))
    for i in range(count):
        sums[i] = join_parts(parts[i])


cdef inline void measure_pairs_as(
    Pairs* pairs, int count, Dtype a_dtype, Dtype b_dtype, int64_t d
) noexcept nogil:
    cdef vd sums[AT_ONCE]
    cdef int i = 0
    while i + AT_ONCE <= count:
        sum_squares(pairs.a + i, a_dtype, pairs.b + i, b_dtype, NULL, AT_ONCE, d, sums)
        vd_store(pairs.squared + i, vd_sums(sums))
        i += AT_ONCE
    while i < count:
        sum_squares(pairs.a + i, a_dtype, pairs.b + i, b_dtype, NULL, 1, d, sums)
        pairs.squared[i] = vd_sum(sums[0])
        i += 1


cdef int measure_directions(Pairs* pairs, int count, const Rows* a, const Rows* b) noexcept nogil:
    """The cosine costs of float32 rows, as many as make whole groups. Return how many those are."""
    cdef double scales[2 * AT_ONCE]
    cdef vd sums[AT_ONCE]
    cdef int i, start = 0
    while start + AT_ONCE <= count:
        for i in range(AT_ONCE):
            scales[2 * i] = scale_of(a, pairs.a[start + i])
            scales[2 * i + 1] = scale_of(b, pairs.b[start + i])
        sum_squares(pairs.a + start, F32, pairs.b + start, F32, scales, AT_ONCE, a.d, sums)
        vd_store(pairs.squared + start, vd_sums(sums))
        for i in range(AT_ONCE):
            pairs.squared[start + i] = directed(
                pairs.squared[start + i], scales[2 * i], scales[2 * i + 1])
        start += AT_ONCE
    return start


cdef void measure_pairs(Pairs* pairs, int count, const Rows* a, const Rows* b) noexcept nogil:
    """In the metric of a."""
    cdef int i, done = 0
    if a.metric == COSINE and a.dtype == F32 and b.dtype == F32 and not a.columns:
        done = measure_directions(pairs, count, a, b)
    if not is_plain(a):
        for i in range(done, count):
            pairs.squared[i] = sparse_cost(a, pairs.a[i], b, pairs.b[i]) if a.columns else (
                dense_cost(a, pairs.a[i], b, pairs.b[i]))
    # Constant arguments give the usual dtypes a loop without branches.
    elif a.dtype == F32 and b.dtype == F32:
        measure_pairs_as(pairs, count, F32, F32, a.d)
    elif a.dtype == F64 and b.dtype == F64:
        measure_pairs_as(pairs, count, F64, F64, a.d)
    elif a.dtype == F32 and b.dtype == F64:
        measure_pairs_as(pairs, count, F32, F64, a.d)
    elif a.dtype == U8 and b.dtype == F64:
        measure_pairs_as(pairs, count, U8, F64, a.d)
    else:
        measure_pairs_as(pairs, count, a.dtype, b.dtype, a.d)


cdef double distance(const Rows* a, int64_t i, const Rows* b, int64_t j) noexcept nogil:
    """The exact squared distance between row i of a and row j of b."""
    cdef Pairs pairs
    pairs.a[0] = row_at(a, i)
    pairs.b[0] = row_at(b, j)
    measure_pairs(&pairs, 1, a, b)
    return pairs.squared[0]


cdef inline int add_pairs(
    Pairs* pairs, int count, const Rows* rows, int64_t first, uint32_t lanes, const char* center,
    int32_t* lane_list,
) noexcept nogil:
    while lanes:
        lane_list[count] = lowest_bit(lanes)
        pairs.a[count] = row_at(rows, first + lowest_bit(lanes))
        pairs.b[count] = center
        lanes &= lanes - 1
        count += 1
    return count


cdef void distances_to(
    const Rows* rows, int64_t first, uint32_t lanes, const Rows* centers, int64_t center,
    double* out,
) noexcept nogil:
    """The exact squared distance from some rows of a block to one center, by lane."""
    cdef Rows X = rows[0]
    cdef Pairs pairs
    cdef int32_t lane_list[BLOCK]
    cdef int i, count = add_pairs(&pairs, 0, &X, first, lanes, row_at(centers, center), lane_list)
    measure_pairs(&pairs, count, rows, centers)
    for i in range(count):
        out[lane_list[i]] = pairs.squared[i]


cdef void own_distances(
    const Rows* rows, int64_t first, const Rows* centers, const int32_t* labels, double* out
) noexcept nogil:
    """The exact squared distance from each row of a block to the center that its label names."""
    cdef Rows X = rows[0], C = centers[0]
    cdef Pairs pairs
    cdef int r, size = block_size(rows, first)
    for r in range(size):
        pairs.a[r] = row_at(&X, first + r)
        pairs.b[r] = C.data + labels[r] * C.stride
    measure_pairs(&pairs, size, rows, centers)
    for r in range(size):
        out[r] = pairs.squared[r]


cdef bint all_distances(
    const Rows* rows, int64_t first, const Rows* centers, double* scratch, char* out, Dtype dtype
) noexcept nogil:
    """The unsquared distance from each row of a block to each float64 center, as `dtype`.

    `scratch` holds the block's rows, each rounded up to PADDING. Returns whether the distances
    hint at NaN, overflow or underflow.
    """
    cdef const char* two_rows[AT_ONCE]
    cdef const char* group[AT_ONCE]
    cdef vd sums[AT_ONCE]
    cdef double roots[AT_ONCE]
    cdef vd squared, total = vd_splat(0)
    cdef int64_t sweep, start, at, k = centers.n, d = rows.d, width = round_up(d, PADDING)
    cdef int64_t sweep_size = round_up(ceil_div(SWEPT_VALUES, width), HALF)
    cdef int r, i, size = block_size(rows, first)
    for r in range(size):
        read_row(rows, first + r, scratch + r * width)
    for sweep from 0 <= sweep < k by sweep_size:
        for r in range(0, size, 2):
            for i in range(AT_ONCE):
                two_rows[i] = <const char*>(scratch + min(r + i // HALF, size - 1) * width)
            for start from sweep <= start < min(sweep + sweep_size, k) by HALF:
                for i in range(AT_ONCE):
                    group[i] = centers.data + min(start + i % HALF, k - 1) * centers.stride
                sum_squares(two_rows, F64, group, F64, NULL, AT_ONCE, d, sums)
                squared = vd_sums(sums)
                total = total + squared
                vd_store(roots, vd_sqrt(squared))
                for i in range(min(size - r, 2)):
                    at = (r + i) * k + start
                    if start + HALF <= k:
                        store_values(roots + i * HALF, HALF, out, dtype, at)
                    else:
                        store_values(roots + i * HALF, <int>(k - start), out, dtype, at)
    return is_suspect(vd_sum(total))


cdef inline void store_values(
    const double* values, int count, char* out, Dtype dtype, int64_t at
) noexcept nogil:
    cdef int c
    if dtype == F32:
        for c in range(count):
            (<float*>out)[at + c] = <float>values[c]
    else:
        for c in range(count):
            (<double*>out)[at + c] = values[c]


cdef bint decide(const Rows* rows, const Rows* centers, Verdict* verdict) noexcept nogil:
    """Label the open rows. Return whether a distance hints at NaN, overflow or underflow."""
    cdef Rows X = rows[0], C = centers[0]
    cdef Pairs pairs
    cdef int32_t lane_list[2 * BLOCK]
    cdef int32_t center_list[2 * BLOCK]
    cdef double best[BLOCK]
    cdef double squared
    cdef uint32_t undecided = verdict.open
    cdef int32_t center, change, h = 0
    cdef int i, r, count
    cdef bint suspect = False
    for r in range(BLOCK):
        best[r] = INFINITY
    while h < verdict.n_hits and undecided:
        count = 0
        while h < verdict.n_hits and count < BLOCK:
            center = verdict.hit_centers[h]
            for i in range(BLOCK):
                center_list[count + i] = center
            count = add_pairs(
                &pairs, count, &X, verdict.block * BLOCK, verdict.hit_rows[h] & undecided,
                C.data + center * C.stride, lane_list)
            h += 1
        measure_pairs(&pairs, count, rows, centers)
        for i in range(count):
            r = lane_list[i]
            squared = pairs.squared[i]
            # Hits ascend, so a tie stays with the lowest index. Arithmetic, since the outcome
            # is a coin toss to the branch predictor.
            change = center_list[i] - verdict.labels[r]
            verdict.labels[r] += change & -<int32_t>(squared < best[r])
            best[r] = min(best[r], squared)
            if is_suspect(squared):
                suspect = True
                if squared == 0:  # unbeatable, however many copies of this center follow
                    undecided &= ~(<uint32_t>1 << r)
    return suspect
