from libc.stdint cimport int32_t, int64_t, uint16_t

from kmeans_fast._core.boxes cimport Boxes
from kmeans_fast._core.search cimport Search


# What a pass needs to know about the one before it.
ctypedef struct Skipping:
    Search* search
    const float* drifts  # at least how far each center has moved, in the frame; 0 if not at all
    const Boxes* boxes
    int32_t* owners  # boxes: the only candidate of each block, or -1
    uint16_t* slack  # bounds: [n_spans][k, padded], as bfloat16
    float* growth    # bounds: by span
    float* anchors   # bounds: by position
    int64_t n_spans

cdef void forget(Skipping* skipping) noexcept nogil
cdef void search_boxes(Skipping* skipping) noexcept nogil
cdef void search_bounds(Skipping* skipping) noexcept nogil
