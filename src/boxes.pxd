from libc.stdint cimport int64_t

from kmeans_fast._core.structs cimport BLOCK, Columns
from kmeans_fast._core.table cimport Table


# A node holds the boxes of BLOCK blocks, and a top node the boxes of BLOCK nodes.
ctypedef struct Boxes:
    double* nodes
    double* top_nodes
    int64_t n_nodes
    int64_t node_size

cdef Boxes build_boxes(Table* table, const Columns* columns) noexcept nogil


cdef inline const double* node_at(const Boxes* boxes, int64_t node) noexcept nogil:
    return boxes.nodes + node * boxes.node_size


cdef inline const double* top_node_of(const Boxes* boxes, int64_t node) noexcept nogil:
    return boxes.top_nodes + node // BLOCK * boxes.node_size
