# From rows to leaves, from merges to SciPy's linkage matrix, and from that to clusters.

cdef enum:
    POLLED_VALUES = 1 << 16  # that a serial loop reads between two looks at the clock

ctypedef struct Merges:
    int64_t* pairs
    double* heights
    int64_t count


cdef tuple new_merges(int64_t room, Merges* merges):
    """The arrays that `merges` then writes to."""
    pairs, heights = np.empty((room, 2), np.int64), np.empty(room)
    merges[0] = Merges(<int64_t*>rows_of(pairs).data, <double*>rows_of(heights[:, None]).data, 0)
    return pairs, heights


cdef inline void add_merge(Merges* merges, int64_t a, int64_t b, double height) noexcept nogil:
    merges.pairs[2 * merges.count], merges.pairs[2 * merges.count + 1] = a, b
    merges.heights[merges.count] = height
    merges.count += 1


cdef inline int32_t root_of(int32_t* parents, int32_t slot) noexcept nogil:
    while parents[slot] != slot:
        parents[slot] = parents[parents[slot]]
        slot = parents[slot]
    return slot


cdef int32_t* all_slots(Job* job, int64_t n) noexcept nogil:
    cdef int32_t* slots = <int32_t*>allocate(job, n * sizeof(int32_t))
    cdef int32_t slot
    for slot in range(0 if job.status else n):
        slots[slot] = slot
    return slots


cdef void costs_to(
    const Job* job, const Rows* rows, const Rows* others, int64_t other, double* costs
) noexcept nogil:
    """From all the rows to one of the others."""
    cdef int64_t first
    for first from 0 <= first < rows.n by BLOCK:
        job.kernels.distances_to(rows, first, block_mask(rows, first), others, other, costs + first)


cdef inline int64_t place_of_least(const double* values, int64_t count) noexcept nogil:
    cdef double least = values[0]
    cdef int64_t i, place = 0
    for i in range(1, count):
        if values[i] < least:
            least, place = values[i], i
    return place


cdef inline void pull_toward(
    double* mean, const double* other, double share, int64_t d
) noexcept nogil:
    cdef int64_t j
    for j in range(d):
        mean[j] += (other[j] - mean[j]) * share


cdef uint64_t hash_of_row(const char* row, int64_t size) noexcept nogil:
    cdef uint64_t word, hashed = 0
    cdef int64_t start
    for start in range(0, size, 8):
        word = 0
        memcpy(&word, row + start, min(size - start, 8))
        hashed = (hashed ^ word) * 0x9E3779B97F4A7C15ULL
        hashed ^= hashed >> 32
    return hashed * 0x9E3779B97F4A7C15ULL >> 24


def first_copies(X):
    """For each row, the first that has the same bytes."""
    cdef Rows rows = rows_of(X)
    cdef Job job = open_job(1, 0)
    cdef int64_t i, place, size = row_bytes(&rows), n_places = 2 * rows.n
    cdef int32_t* seen = <int32_t*>allocate_filled(&job, n_places * sizeof(int32_t), -1)
    cdef int32_t[::1] firsts = np.empty(rows.n, np.int32)
    with nogil:
        for i in range(rows.n):
            if job.status:
                break
            place = hash_of_row(row_at(&rows, i), size) % n_places
            while seen[place] >= 0 and memcmp(row_at(&rows, seen[place]), row_at(&rows, i), size):
                place = (place + 1) % n_places
            if seen[place] < 0:
                seen[place] = <int32_t>i
            firsts[i] = seen[place]
            if i % (POLLED_VALUES // rows.d + 1) == 0:
                poll(&job)
    close_and_check(&job)
    return np.asarray(firsts)


cdef int64_t add_node(
    double[:, ::1] tree, int64_t* count, int64_t a, int64_t b, double height
) noexcept nogil:
    """Either node may be -1, for no rows at all."""
    cdef int64_t n = tree.shape[0] + 1, i = count[0]
    if a < 0 or b < 0:
        return max(a, b)
    tree[i, 0], tree[i, 1], tree[i, 2] = min(a, b), max(a, b), height
    tree[i, 3] = (1 if a < n else tree[a - n, 3]) + (1 if b < n else tree[b - n, 3])
    count[0] += 1
    return n + i


def as_linkage(const int64_t[:, ::1] pairs, const double[::1] heights, const int64_t[::1] leaves):
    """The tree over rows that lie in these leaves, from merges in their final order.

    The rows of one leaf join at height 0, and a leaf without rows leaves no trace.
    """
    cdef int64_t i, a, b, count = 0, n = leaves.shape[0]
    cdef int64_t[::1] nodes = np.full(pairs.shape[0] + 1, -1, np.int64)
    cdef int32_t[::1] parents = np.arange(pairs.shape[0] + 1, dtype=np.int32)
    cdef double[:, ::1] tree = np.empty((n - 1, 4))
    with nogil:
        for i in range(n):
            nodes[leaves[i]] = add_node(tree, &count, nodes[leaves[i]], i, 0)
        for i in range(pairs.shape[0]):
            a = root_of(&parents[0], <int32_t>pairs[i, 0])
            b = root_of(&parents[0], <int32_t>pairs[i, 1])
            parents[b] = <int32_t>a
            nodes[a] = add_node(tree, &count, nodes[a], nodes[b], heights[i])
    return np.asarray(tree)


def top_nodes(const int64_t[:, ::1] children, const uint8_t[::1] wanted):
    """Each leaf's highest node at and below which all merges are wanted."""
    cdef int64_t i, n = children.shape[0] + 1
    cdef int64_t[::1] tops = np.arange(2 * n - 1, dtype=np.int64)
    cdef uint8_t[::1] is_whole = np.ones(2 * n - 1, np.uint8)
    with nogil:
        for i in range(n - 1):
            is_whole[n + i] = wanted[i] and is_whole[children[i, 0]] and is_whole[children[i, 1]]
        for i in range(n - 2, -1, -1):
            if is_whole[n + i]:
                tops[children[i, 0]] = tops[children[i, 1]] = tops[n + i]
    return np.asarray(tops)[:n]
