"""For few columns: sort the rows along a Z-order curve, and box each block and each node."""

from libc.stdint cimport int32_t, uint64_t

from kmeans_fast._core.job cimport allocate, run
from kmeans_fast._core.structs cimport (
    FLOAT32, MAX_BOX_COLUMNS, PADDING, Frame, bits_for, block_size, ceil_div,
)
from kmeans_fast._core.table cimport reorder, scratch_block, scratch_columns


cdef enum:
    # The curve covers this many of the frame's radii to each side. Rows beyond that are still
    # boxed, but cannot stretch the cells until the rest of the data falls into one.
    CURVE_RADII = 8
    MAX_CUTS = 31

ctypedef struct Curve:
    const Table* table
    Frame frame  # centered on the first cell
    int32_t cut_columns[MAX_CUTS]
    float cut_widths[MAX_CUTS]
    int n_cuts
    uint64_t* entries


cdef void key_blocks(void* context, int64_t start, int64_t stop, int thread) noexcept nogil:
    cdef const Curve* curve = <const Curve*>context
    cdef const Table* table = curve.table
    cdef int32_t keys[BLOCK]
    cdef int64_t first
    cdef int r, index_bits = bits_for(table.X.n)
    for first from start * BLOCK <= first < stop * BLOCK by BLOCK:
        table.job.kernels.pack_rows(
            &table.X, first, &curve.frame, FLOAT32, 0, scratch_columns(table, thread),
            scratch_block(table, thread))
        table.job.kernels.curve_keys(
            scratch_block(table, thread), curve.cut_columns, curve.cut_widths, curve.n_cuts,
            <int>table.X.d, keys)
        for r in range(block_size(&table.X, first)):
            curve.entries[first + r] = <uint64_t>keys[r] << index_bits | (first + r)


cdef void sort_along_curve(Table* table, const Columns* columns) noexcept nogil:
    cdef double middle[PADDING]
    cdef float float_middle[PADDING]
    cdef double sides[MAX_BOX_COLUMNS]
    cdef double low, high, radius = CURVE_RADII / table.frame.scale
    cdef int64_t n = table.X.n
    cdef int j, cut, widest
    cdef Curve curve
    curve.table = table
    curve.frame = Frame(&middle[0], &float_middle[0], table.frame.scale, 0)
    # Two digits of the radix sort, or three where cells would otherwise hold many blocks.
    curve.n_cuts = min(24 if bits_for(n) + table.X.d <= 25 else MAX_CUTS, 64 - bits_for(n))
    for j in range(PADDING):
        middle[j] = 0
        if j < table.X.d:
            low = max(columns.low[j], table.frame.origin[j] - radius)
            high = min(columns.high[j], table.frame.origin[j] + radius)
            middle[j] = low + (high - low) / 2
            sides[j] = (high - low) * table.frame.scale
        float_middle[j] = <float>middle[j]
    for cut in range(curve.n_cuts):
        widest = 0
        for j in range(table.X.d):
            if sides[j] > sides[widest]:
                widest = j
        sides[widest] /= 2
        curve.cut_columns[cut] = widest
        curve.cut_widths[cut] = <float>(sides[widest] / 2)
    curve.entries = <uint64_t*>allocate(table.job, n * sizeof(uint64_t))
    run(table.job, key_blocks, &curve, table.n_blocks, 300)
    reorder(table, curve.entries, curve.n_cuts, NULL)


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
    cdef int lane
    for node in range(start, stop):
        ends = <double*>node_at(boxes, node)
        top = <double*>top_node_of(boxes, node)
        for lane in range(BLOCK):
            table.job.kernels.bound_block(
                &table.rows, min(node * BLOCK + lane, table.n_blocks - 1) * BLOCK, ends + lane)
        for end from 0 <= end < boxes.node_size by BLOCK:
            extreme = ends[end]
            for lane in range(BLOCK):
                extreme = max(extreme, ends[end + lane]) if end & BLOCK else min(
                    extreme, ends[end + lane])
            for lane in range(node % BLOCK, BLOCK if node == boxes.n_nodes - 1 else node % BLOCK + 1):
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
