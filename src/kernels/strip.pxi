# Distances between many rows, in float64, with one set of rows in the lanes of a Strip, and their
# sums. The order of every addition is fixed, so the vector width changes no bit.

cdef enum:
    STRIP_VECTORS = 4
    STRIP_TILE = TILE_CENTERS // 2  # rows


cdef inline vd distances_of(
    Metric metric, vd costs, double row_scale, const double* strip_scales
) noexcept nogil:
    """`directed` and `distance_of`, in lanes."""
    if metric == COSINE:
        return vd_splat(0.5) * vd_select(
            vd_le(vd_load(strip_scales) * vd_splat(row_scale != 0), vd_splat(0)),
            vd_splat(RIGHT_ANGLE) + vd_splat(0) * costs, costs)
    return vd_sqrt(costs) if metric == EUCLIDEAN else costs


cdef inline void dense_strip_distances(
    Metric metric, const Rows* rows, Strip strip, double* scratch, double* out
) noexcept nogil:
    cdef double* tile[STRIP_TILE]
    cdef vd totals[STRIP_TILE][STRIP_VECTORS]
    cdef vd column, value
    cdef int64_t first, lane, i, j, n = rows.n, d = rows.d
    cdef int r, v
    for first from 0 <= first < n by STRIP_TILE:
        for r in range(STRIP_TILE):
            tile[r] = scratch + r * round_up(d, PADDING)
            read_row(rows, min(first + r, n - 1), tile[r])
            prefetch_rows(rows, min(first + r + STRIP_TILE, n - 1), 1)
        for lane from 0 <= lane < strip.width by STRIP_VECTORS * DLANES:
            for r in range(STRIP_TILE):
                for v in range(STRIP_VECTORS):
                    totals[r][v] = vd_splat(0)
            for j in range(d):
                for r in range(STRIP_TILE):
                    for v in range(STRIP_VECTORS):
                        column = vd_load(strip.columns + j * strip.width + lane + v * DLANES)
                        value = vd_splat(tile[r][j])
                        if metric <= COSINE:
                            totals[r][v] = vd_fma(column - value, column - value, totals[r][v])
                        else:
                            totals[r][v] = add_term(metric, totals[r][v], column, value, NULL)
            for r in range(STRIP_TILE):
                i = min(first + r, n - 1)
                for v in range(STRIP_VECTORS):
                    vd_store(out + i * strip.width + lane + v * DLANES, distances_of(
                        metric, totals[r][v], scale_of(rows, row_at(rows, i)),
                        strip.scales + lane + v * DLANES))


cdef void sparse_strip_distances(const Rows* rows, Strip strip, double* out) noexcept nogil:
    cdef Rows X = rows[0]
    cdef const char* row
    cdef int64_t i, lane
    cdef vd costs
    for i in range(X.n):
        row = row_at(&X, i)
        for lane from 0 <= lane < strip.width by DLANES:
            costs = sparse_costs(
                &X, row, <const char*>(strip.columns + lane), F64, 1, strip.width,
                vd_load(strip.squares + lane), vd_load(strip.squares + strip.width + lane))
            vd_store(out + i * strip.width + lane, distances_of(
                X.metric, costs, scale_of(&X, row), strip.scales + lane))


cdef void strip_distances(
    const Rows* rows, const Strip* strip, double* scratch, double* out
) noexcept nogil:
    """From the rows to a strip, as double[n][width], in any metric but MINKOWSKI.

    For CSR rows they are the exact distances. For dense ones the width is a multiple of BLOCK, and
    `scratch` has room for four rows, each rounded up to PADDING.
    """
    if rows.columns:
        sparse_strip_distances(rows, strip[0], out)
    elif rows.metric == EUCLIDEAN:
        dense_strip_distances(EUCLIDEAN, rows, strip[0], scratch, out)
    elif rows.metric == COSINE:
        dense_strip_distances(COSINE, rows, strip[0], scratch, out)
    elif rows.metric == MANHATTAN:
        dense_strip_distances(MANHATTAN, rows, strip[0], scratch, out)
    elif rows.metric == HAMMING:
        dense_strip_distances(HAMMING, rows, strip[0], scratch, out)
    else:
        dense_strip_distances(CHEBYSHEV, rows, strip[0], scratch, out)


cdef void add_up_runs(
    const double* values, const int64_t* ends, int64_t n_runs, double* run_sums, double* totals
) noexcept nogil:
    """Sum each run of the values, and add all to `totals`, which has room up to PADDING."""
    cdef vd parts[PARTS]
    cdef int64_t run, j, start = 0
    cdef int p
    for j from 0 <= j < ends[n_runs - 1] by DLANES:
        vd_store(totals + j, vd_load(totals + j) + vd_load(values + j))
    for run in range(n_runs):
        for p in range(PARTS):
            parts[p] = vd_splat(0)
        for j from start <= j < ends[run] by ACCUMULATORS:
            for p in range(PARTS):
                parts[p] = parts[p] + vd_load_f64(
                    values + j + p * DLANES, doubles_left(ends[run] - j - p * DLANES))
        run_sums[run], start = vd_sum(join_parts(parts)), ends[run]
