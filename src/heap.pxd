"""A max-heap of (distance, index) pairs in two parallel arrays."""

from libc.stdint cimport int32_t, int64_t


ctypedef fused index_t:
    int32_t
    int64_t


cdef inline bint outranks(
    double distance, index_t index, double other_distance, index_t other_index
) noexcept nogil:
    return distance > other_distance or (distance == other_distance and index > other_index)


cdef inline void sift_down(
    double* distances, index_t* indices, int64_t size, int64_t at, double distance, index_t index
) noexcept nogil:
    """Replace the pair at `at`, and restore the order below it."""
    cdef int64_t child = 2 * at + 1
    while child < size:
        if child + 1 < size:
            child += outranks(
                distances[child + 1], indices[child + 1], distances[child], indices[child])
        if not outranks(distances[child], indices[child], distance, index):
            break
        distances[at] = distances[child]
        indices[at] = indices[child]
        at = child
        child = 2 * at + 1
    distances[at] = distance
    indices[at] = index
