# The sums of distances that silhouettes are made of.

cdef enum:
    STRIP_ROWS = 128  # at most; a block's distances to them stay in the first cache

MAX_STRIP_ROWS = STRIP_ROWS


cdef void measure_to_strip(
    const Job* job, const Rows* rows, const Rows* strip, int64_t width, double* tile
) noexcept nogil:
    """For Minkowski's sums of powers, which may have to be taken again in another unit."""
    cdef double costs[structs.BLOCK]
    cdef int64_t c, r
    for c in range(strip.n):
        job.kernels.distances_to(rows, 0, structs.block_mask(rows, 0), strip, c, costs)
        for r in range(rows.n):
            tile[r * width + c] = structs.distance_of(rows, costs[r])


def strip_sums(
    X, const int64_t[::1] order, const int64_t[::1] labels, strip, const int64_t[::1] ends,
    const unsigned char[::1] called_off,
):
    """Add up the distances between some checked rows and the first few of them, the float64 strip.

    The labels ascend, and each of the strip's runs of one label has an end. Returns the sums from
    each cluster to each row of the strip, and from each row to each run.
    """
    cdef Rows block, rows = selected_rows(X, order), near = rows_of(strip)
    cdef int64_t first, i, width = structs.round_up(near.n, 8 if rows.columns else structs.BLOCK)
    cdef double[:, ::1] by_cluster = np.zeros((labels[rows.n - 1] + 1 - labels[0], width))
    cdef double[:, ::1] by_run = empty((rows.n, ends.shape[0]))
    cdef double tile[structs.BLOCK * STRIP_ROWS]
    cdef Job job = new_job(1, 0)
    cdef int64_t room = 0 if rows.columns else 4 * structs.round_up(rows.d, structs.PADDING)
    cdef double* scratch = <double*>allocate(&job, room * sizeof(double))
    cdef structs.Strip lanes
    with nogil:
        memset(tile, 0, sizeof(tile))
        near = metric.as_centers_of(&job, &rows, &near)
        lanes = metric.as_strip(&job, &near, width)
        block = rows
        for first from 0 <= first < rows.n by structs.BLOCK:
            if job.status or called_off[0]:
                break
            block.selection, block.n = &order[first], structs.block_size(&rows, first)
            if rows.metric == structs.MINKOWSKI:
                measure_to_strip(&job, &block, &near, width, tile)
            else:
                job.kernels.strip_distances(&block, &lanes, scratch, tile)
            for i in range(first, first + block.n):
                if i < near.n:
                    tile[(i - first) * width + i] = 0
                job.kernels.add_up_runs(
                    tile + (i - first) * width, &ends[0], ends.shape[0], &by_run[i, 0],
                    &by_cluster[labels[i] - labels[0], 0])
    close_and_check(&job)
    return np.asarray(by_cluster)[:, : near.n], np.asarray(by_run)
