# Euclidean distances between many rows, in float64, with one set of rows in lanes, and their sums.
# The order of every addition is fixed, so the vector width changes no bit.

cdef enum:
    STRIP_VECTORS = 4
    STRIP_TILE = TILE_CENTERS // 2  # rows


cdef void strip_distances(
    const Rows* rows, const double* strip, int64_t width, double* scratch, double* out
) noexcept nogil:
    """From the rows to a strip that is double[d][width], as double[n][width].

    `width` is a multiple of BLOCK. `scratch` has room for four rows, each rounded up to PADDING.
    """
    cdef double* tile[STRIP_TILE]
    cdef vd totals[STRIP_TILE][STRIP_VECTORS]
    cdef vd difference
    cdef int64_t first, lane, j, n = rows.n, d = rows.d
    cdef int r, v
    for first from 0 <= first < n by STRIP_TILE:
        for r in range(STRIP_TILE):
            tile[r] = scratch + r * round_up(d, PADDING)
            read_row(rows, min(first + r, n - 1), tile[r])
            prefetch_rows(rows, min(first + r + STRIP_TILE, n - 1), 1)
        for lane from 0 <= lane < width by STRIP_VECTORS * DLANES:
            for r in range(STRIP_TILE):
                for v in range(STRIP_VECTORS):
                    totals[r][v] = vd_splat(0)
            for j in range(d):
                for r in range(STRIP_TILE):
                    for v in range(STRIP_VECTORS):
                        difference = vd_load(strip + j * width + lane + v * DLANES) - vd_splat(
                            tile[r][j])
                        totals[r][v] = vd_fma(difference, difference, totals[r][v])
            for r in range(STRIP_TILE):
                for v in range(STRIP_VECTORS):
                    vd_store(
                        out + min(first + r, n - 1) * width + lane + v * DLANES,
                        vd_sqrt(totals[r][v]))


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
