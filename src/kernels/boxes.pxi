# Bounding boxes, BLOCK at a time and one in each lane. A node is double[d][2][BLOCK]: the low and
# high ends of each column. They hold the rows' own values, so only float64 rounding needs a margin.

cdef extern from *:
    const double BOX_SLOP "0x1p-40"
    const double BOX_UNDERFLOW "0x1p-1020"


cdef void curve_keys(const Block* block, const Curve* curve, int d, int32_t* keys) noexcept nogil:
    """Each float32 row's place on the curve."""
    cdef const float* words = <const float*>(block + 1)
    cdef vi cells[MAX_BOX_COLUMNS]
    cdef vi key
    cdef vf cell, last_cell = vf_splat((1 << CELL_BITS) - 1)
    cdef int cut, j, lane
    for lane from 0 <= lane < BLOCK by LANES:
        for j in range(d):
            cell = (vf_load(words + j * BLOCK + lane) - vf_splat(curve.starts[j])) * vf_splat(
                curve.cells_per_unit[j])
            cells[j] = vf_round(vf_min(vf_max(cell, vf_splat(0)), last_cell))
        key = vi_splat(0)
        for cut in range(curve.n_cuts):
            key = key + key + ((cells[curve.cut_columns[cut]] >> curve.cut_bits[cut]) & vi_splat(1))
        vi_store(keys + lane, key)


cdef void bound_block(const Rows* rows, int64_t first, double* lane) noexcept nogil:
    """Write the box of the block that starts at row `first` into one lane of a node."""
    cdef Rows X = rows[0]
    cdef double ends[2][DLANES]
    cdef vd x, low, high
    cdef int64_t j
    cdef int r, i, count
    for j from 0 <= j < X.d by DLANES:
        count = doubles_left(X.d - j)
        low = vd_splat(INFINITY)
        high = -low
        for r in range(block_size(rows, first)):
            x = load_doubles(row_at(&X, first + r), X.dtype, j, count)
            low = vd_min(low, x)
            high = vd_max(high, x)
        vd_store(ends[0], low)
        vd_store(ends[1], high)
        for i in range(count):
            lane[(j + i) * 2 * BLOCK] = ends[0][i]
            lane[((j + i) * 2 + 1) * BLOCK] = ends[1][i]


cdef inline vd center_column(const Rows* centers, int64_t center, int64_t j) noexcept nogil:
    cdef const char* row = centers.data + center * centers.stride
    return vd_splat((<const float*>row)[j] if centers.dtype == F32 else (<const double*>row)[j])


cdef inline void filter_lanes(
    const double* node, int d, const Rows* centers, const int32_t* candidates, int32_t count,
    int lane, uint32_t* boxes,
) noexcept nogil:
    cdef vd low[MAX_BOX_COLUMNS]
    cdef vd high[MAX_BOX_COLUMNS]
    cdef vd middle[MAX_BOX_COLUMNS]
    cdef vd rival[MAX_BOX_COLUMNS]
    cdef vd at_low[MAX_BOX_COLUMNS]
    cdef vd at_high[MAX_BOX_COLUMNS]
    cdef vd z, total, best = vd_splat(INFINITY), radius = vd_splat(0)
    cdef vd_mask nearer
    cdef int32_t i
    cdef int j
    for j in range(d):
        low[j] = vd_load(node + j * 2 * BLOCK + lane)
        high[j] = vd_load(node + (j * 2 + 1) * BLOCK + lane)
        middle[j] = low[j] + (high[j] - low[j]) * vd_splat(0.5)
        rival[j] = vd_splat(0)

    # Any rival is correct. The center nearest the middle of the box rules out the most.
    for i in range(count):
        total = vd_splat(0)
        for j in range(d):
            z = center_column(centers, candidates[i], j) - middle[j]
            total = total + z * z
        nearer = vd_le(total, best)
        best = vd_min(best, total)
        for j in range(d):
            rival[j] = vd_select(nearer, center_column(centers, candidates[i], j), rival[j])
    for j in range(d):
        at_low[j] = (low[j] - rival[j]) * (low[j] - rival[j])
        at_high[j] = (high[j] - rival[j]) * (high[j] - rival[j])
        radius = radius + vd_max(at_low[j], at_high[j])

    # |x - z|² - |x - rival|² is linear in x, so it is least at a corner. With r² = `radius`, the
    # farthest squared distance to the rival, this sum and the two exact distances together err
    # by under 2^-46 (sum + r²). A sum above 2^-40 r² thus means z loses, and cannot tie.
    radius = radius * vd_splat(BOX_SLOP) + vd_splat(BOX_UNDERFLOW)
    for i in range(count):
        total = vd_splat(0)
        for j in range(d):
            z = center_column(centers, candidates[i], j)
            total = total + vd_min(
                (low[j] - z) * (low[j] - z) - at_low[j], (high[j] - z) * (high[j] - z) - at_high[j])
        boxes[i] |= vd_bits(vd_le(total, radius)) << lane


cdef void filter_boxes(
    const double* node, const Rows* shared_centers, const int32_t* candidates, int32_t count,
    uint32_t* boxes,
) noexcept nogil:
    """For each candidate, the boxes of a node in which it may be some row's nearest center."""
    cdef Rows centers = shared_centers[0]
    cdef int lane
    memset(boxes, 0, count * sizeof(uint32_t))
    for lane from 0 <= lane < BLOCK by DLANES:
        if centers.d == 2:
            filter_lanes(node, 2, &centers, candidates, count, lane, boxes)
        elif centers.d == 3:
            filter_lanes(node, 3, &centers, candidates, count, lane, boxes)
        else:
            filter_lanes(node, <int>centers.d, &centers, candidates, count, lane, boxes)


cdef uint32_t boxes_within(
    const double* node, const Rows* centers, int64_t center, const double* limits
) noexcept nogil:
    """The boxes of a node whose squared distance to the center may be below their limit."""
    cdef vd z, gap, total
    cdef uint32_t boxes = 0
    cdef int64_t j
    cdef int lane
    for lane from 0 <= lane < BLOCK by DLANES:
        total = vd_splat(0)
        for j in range(centers.d):
            z = center_column(centers, center, j)
            gap = vd_max(
                vd_load(node + j * 2 * BLOCK + lane) - z,
                z - vd_load(node + (j * 2 + 1) * BLOCK + lane))
            gap = vd_max(gap, vd_splat(0))
            total = total + gap * gap
        total = total * vd_splat(1 - BOX_SLOP) - vd_splat(BOX_UNDERFLOW)
        boxes |= vd_bits(vd_le(total, vd_load(limits + lane))) << lane
    return boxes
