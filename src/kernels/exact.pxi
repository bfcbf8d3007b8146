# The exact distance, which has the last word on every label, and the loops around it.

cdef enum:
    ACCUMULATORS = 8  # part of the definition: reference.squared_distances has the same
    PARTS = ACCUMULATORS // DLANES
    CENTERS_AT_ONCE = 8 // PARTS  # in all_distances: enough independent sums to hide latency


cdef inline double join_accumulators(vd* parts) noexcept nogil:
    """Add the upper half of the accumulators to the lower until one is left."""
    cdef int p, half = PARTS // 2
    while half:
        for p in range(half):
            parts[p] = parts[p] + parts[p + half]
        half //= 2
    return vd_sum(parts[0])


cdef inline void add_squares(
    vd* parts, const char* a, Dtype a_dtype, const char* b, Dtype b_dtype, int64_t j, int64_t count
) noexcept nogil:
    cdef vd difference
    cdef int p, n
    for p in range(PARTS):
        n = doubles_left(count - p * DLANES)
        if n:
            difference = load_doubles(a, a_dtype, j, n) - load_doubles(b, b_dtype, j, n)
            parts[p] = parts[p] + difference * difference
        j += DLANES


cdef inline void squared_distances(
    const char* a, Dtype a_dtype, const char** others, Dtype dtype, int n_others, int64_t d,
    double* out,
) noexcept nogil:
    """The exact squared distance from row a to each of a few others."""
    cdef vd parts[CENTERS_AT_ONCE][PARTS]
    cdef int64_t j, whole = d & -ACCUMULATORS
    cdef int c, p
    for c in range(n_others):
        for p in range(PARTS):
            parts[c][p] = vd_splat(0)
    for j from 0 <= j < whole by ACCUMULATORS:
        for c in range(n_others):
            add_squares(parts[c], a, a_dtype, others[c], dtype, j, ACCUMULATORS)
    for c in range(n_others):
        add_squares(parts[c], a, a_dtype, others[c], dtype, whole, d & (ACCUMULATORS - 1))
        out[c] = join_accumulators(parts[c])


cdef inline double squared_distance(
    const char* a, Dtype a_dtype, const char* b, Dtype b_dtype, int64_t d
) noexcept nogil:
    cdef double result
    # Constant arguments give the usual pairs of dtypes a loop without branches.
    if a_dtype == F32 and b_dtype == F32:
        squared_distances(a, F32, &b, F32, 1, d, &result)
    elif a_dtype == F64 and b_dtype == F64:
        squared_distances(a, F64, &b, F64, 1, d, &result)
    elif a_dtype == U8 and b_dtype == F64:
        squared_distances(a, U8, &b, F64, 1, d, &result)
    else:
        squared_distances(a, a_dtype, &b, b_dtype, 1, d, &result)
    return result


cdef double distance(const Rows* a, int64_t i, const Rows* b, int64_t j) noexcept nogil:
    """The exact squared distance between row i of a and row j of b."""
    return squared_distance(row_at(a, i), a.dtype, row_at(b, j), b.dtype, a.d)


cdef void distances_to(
    const Rows* rows, int64_t first, uint32_t lanes, const Rows* centers, int64_t center,
    double* out,
) noexcept nogil:
    """The exact squared distance from some rows of a block to one center, by lane."""
    cdef Rows X = rows[0]
    cdef const char* other = row_at(centers, center)
    cdef int r
    while lanes:
        r = lowest_bit(lanes)
        out[r] = squared_distance(row_at(&X, first + r), X.dtype, other, centers.dtype, X.d)
        lanes &= lanes - 1


cdef void own_distances(
    const Rows* rows, int64_t first, const Rows* centers, const int32_t* labels, double* out
) noexcept nogil:
    """The exact squared distance from each row of a block to the center that its label names."""
    cdef Rows X = rows[0], C = centers[0]
    cdef int r
    for r in range(block_size(rows, first)):
        out[r] = squared_distance(
            row_at(&X, first + r), X.dtype, row_at(&C, labels[r]), C.dtype, X.d)


cdef bint all_distances(
    const Rows* rows, int64_t first, const Rows* centers, double* scratch, char* out, Dtype dtype
) noexcept nogil:
    """The unsquared distance from each row of a block to each float64 center, as `dtype`.

    `scratch` holds the block's rows, each rounded up to PADDING. Returns whether the distances
    hint at NaN, overflow or underflow.
    """
    cdef const char* group[CENTERS_AT_ONCE]
    cdef double squared[CENTERS_AT_ONCE]
    cdef int64_t start, k = centers.n, d = rows.d, width = round_up(d, PADDING)
    cdef int r, c, count, size = block_size(rows, first)
    cdef double totals[CENTERS_AT_ONCE]
    cdef double total = 0
    for c in range(CENTERS_AT_ONCE):
        totals[c] = 0
    for r in range(size):
        read_row(rows, first + r, scratch + r * width)
    for start from 0 <= start < k by CENTERS_AT_ONCE:
        count = <int>min(k - start, <int64_t>CENTERS_AT_ONCE)
        for c in range(CENTERS_AT_ONCE):
            group[c] = row_at(centers, min(start + c, k - 1))
        for r in range(size):
            squared_distances(
                <const char*>(scratch + r * width), F64, group, F64, CENTERS_AT_ONCE, d, squared)
            for c in range(CENTERS_AT_ONCE):
                totals[c] += squared[c]
            if count == CENTERS_AT_ONCE:
                store_roots(squared, CENTERS_AT_ONCE, out, dtype, r * k + start)
            else:
                store_roots(squared, count, out, dtype, r * k + start)
    for c in range(CENTERS_AT_ONCE):
        total += totals[c]
    return is_suspect(total)


cdef inline void store_roots(
    const double* squared, int count, char* out, Dtype dtype, int64_t at
) noexcept nogil:
    cdef double roots[CENTERS_AT_ONCE]
    cdef int c
    for c in range(CENTERS_AT_ONCE):
        roots[c] = sqrt(squared[c])
    store_values(roots, count, out, dtype, at)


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
    cdef double best[BLOCK]
    cdef double squared
    cdef int64_t first = verdict.block * BLOCK
    cdef uint32_t lanes, undecided = verdict.open
    cdef int32_t h, center
    cdef int r
    cdef bint suspect = False
    for r in range(BLOCK):
        best[r] = INFINITY
    for h in range(verdict.n_hits):
        center = verdict.hit_centers[h]
        lanes = verdict.hit_rows[h] & undecided
        while lanes:
            r = lowest_bit(lanes)
            lanes &= lanes - 1
            squared = squared_distance(
                row_at(&X, first + r), X.dtype, row_at(&C, center), C.dtype, X.d)
            # Hits ascend, so a tie stays with the lowest index. Arithmetic, since the outcome
            # is a coin toss to the branch predictor.
            verdict.labels[r] += (center - verdict.labels[r]) & -<int32_t>(squared < best[r])
            best[r] = min(best[r], squared)
            if is_suspect(squared):
                suspect = True
                if squared == 0:  # unbeatable, however many copies of this center follow
                    undecided &= ~(<uint32_t>1 << r)
    return suspect
