"""For few columns: sort the rows along a Z-order curve, and box each block and each node."""

from libc.stdint cimport int32_t, uint64_t

from kmeans_fast._core.job cimport allocate, run
from kmeans_fast._core.structs cimport (
    CELL_BITS, FLOAT32, MAX_BOX_COLUMNS, MAX_CUTS, TINY, Curve, Frame, bits_for, block_size,
    ceil_div,
)
from kmeans_fast._core.table cimport reorder, scratch_block, scratch_columns


cdef enum:
    # The curve covers this many of the frame's radii to each side. Rows beyond that are still
    # boxed, but cannot stretch the cells until the rest of the data falls into one.
    CURVE_RADII = 8

ctypedef struct Keying:
    const Table* table
    const Curve* curve
    uint64_t* entries


cdef void key_blocks(void* context, int64_t start, int64_t stop, int thread) noexcept nogil:
    cdef Keying keying = (<Keying*>context)[0]
    cdef const Table* table = keying.table
    cdef int32_t keys[BLOCK]
    cdef int64_t first
    cdef int r, index_bits = bits_for(table.X.n)
    for first from start * BLOCK <= first < stop * BLOCK by BLOCK:
        table.job.kernels.pack_rows(
            &table.X, first, &table.frame, FLOAT32, table.lead * BLOCK,
            scratch_columns(table, thread),
            scratch_block(table, thread))
        table.job.kernels.curve_keys(
            scratch_block(table, thread), keying.curve, <int>table.X.d, keys)
        for r in range(block_size(&table.X, first)):
            keying.entries[first + r] = <uint64_t>keys[r] << index_bits | (first + r)


cdef Curve choose_curve(const Table* table, const Columns* columns) noexcept nogil:
    """Each cut halves the cells along their longest side."""
    cdef const Frame* frame = &table.frame
    cdef double sides[MAX_BOX_COLUMNS]
    cdef int bits_left[MAX_BOX_COLUMNS]
    cdef int j, cut, longest, index_bits = bits_for(table.X.n)
    cdef Curve curve
    for j in range(table.X.d):
        curve.starts[j] = max((columns.low[j] - frame.origin[j]) * frame.scale, -CURVE_RADII)
        sides[j] = min((columns.high[j] - frame.origin[j]) * frame.scale, CURVE_RADII)
        sides[j] = max(sides[j] - curve.starts[j], TINY)
        curve.cells_per_unit[j] = (1 << CELL_BITS) / sides[j]
        bits_left[j] = CELL_BITS
    # Two digits of the radix sort, or three where cells would otherwise hold many blocks.
    curve.n_cuts = min(24 if index_bits + table.X.d <= 25 else MAX_CUTS, 64 - index_bits)
    curve.n_cuts = min(curve.n_cuts, CELL_BITS * table.X.d)
    for cut in range(curve.n_cuts):
        longest = 0
        for j in range(table.X.d):
            if sides[j] > sides[longest]:
                longest = j
        bits_left[longest] -= 1
        sides[longest] = sides[longest] / 2 if bits_left[longest] else -1
        curve.cut_columns[cut] = longest
        curve.cut_bits[cut] = bits_left[longest]
    return curve


cdef void sort_along_curve(Table* table, const Columns* columns) noexcept nogil:
    cdef Curve curve = choose_curve(table, columns)
    cdef Keying keying = Keying(
        table, &curve, <uint64_t*>allocate(table.job, table.X.n * sizeof(uint64_t)))
    run(table.job, key_blocks, &keying, table.n_blocks, 300)
    reorder(table, keying.entries, curve.n_cuts, NULL)


ctypedef struct Bounding:
    const Table* table
    const Boxes* boxes


cdef void bound_nodes(void* context, int64_t start, int64_t stop, int thread) noexcept nogil:
    """Lanes past the last block or node repeat it."""
    cdef const Table* table = (<Bounding*>context).table
    cdef const Boxes* boxes = (<Bounding*>context).boxes
    cdef double* ends
    cdef double* top
    cdef double extreme
    cdef int64_t node, end
    cdef int lane, last_lane
    for node in range(start, stop):
        ends = <double*>node_at(boxes, node)
        top = <double*>top_node_of(boxes, node)
        last_lane = BLOCK - 1 if node == boxes.n_nodes - 1 else node % BLOCK
        for lane in range(BLOCK):
            table.job.kernels.bound_block(
                &table.rows, min(node * BLOCK + lane, table.n_blocks - 1) * BLOCK, ends + lane)
        for end from 0 <= end < boxes.node_size by BLOCK:
            extreme = ends[end]
            for lane in range(BLOCK):
                extreme = max(extreme, ends[end + lane]) if end & BLOCK else min(
                    extreme, ends[end + lane])
            for lane in range(node % BLOCK, last_lane + 1):
                top[end + lane] = extreme


cdef Boxes build_boxes(Table* table, const Columns* columns) noexcept nogil:
    cdef Boxes boxes = Boxes(NULL, NULL, ceil_div(table.n_blocks, BLOCK), table.X.d * 2 * BLOCK)
    cdef Bounding bounding = Bounding(table, &boxes)
    cdef int64_t node_bytes = boxes.node_size * sizeof(double)
    sort_along_curve(table, columns)
    boxes.nodes = <double*>allocate(table.job, boxes.n_nodes * node_bytes)
    boxes.top_nodes = <double*>allocate(table.job, ceil_div(boxes.n_nodes, BLOCK) * node_bytes)
    run(table.job, bound_nodes, &bounding, boxes.n_nodes, 4 * BLOCK * BLOCK)
    return boxes
