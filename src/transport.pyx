"""The cheapest labels that keep every cluster between job.min_size and job.max_size rows.

It is a minimum-cost flow. Each cluster has a price, and each row takes the cluster whose cost plus
price is least, which is optimal for the sizes that result. Rows then move one at a time along the
shortest paths from clusters with too many to clusters with too few, as the prices rise to match.
"""

from libc.math cimport INFINITY, sqrt
from libc.string cimport memset

from kmeans_fast._core.job cimport allocate, poll, run
from kmeans_fast._core.structs cimport BLOCK, block_mask, block_size, ceil_div


cdef Transport open_transport(
    Job* job, const Rows* X, Weights weights, int64_t k
) noexcept nogil:
    cdef Transport t
    t.job, t.X, t.k, t.centers = job, X, k, NULL
    t.weights, t.weight_scale = weights.values, weights.scale
    # Mending a minimum scans one chunk's rows and then the chunks.
    t.chunk_rows = max(<int64_t>sqrt(X.n), 8 * k)
    t.n_chunks = ceil_div(X.n, t.chunk_rows)
    t.costs = <double*>allocate(job, X.n * k * sizeof(double))
    t.labels = <int32_t*>allocate(job, (X.n + BLOCK) * sizeof(int32_t))
    t.cheapest = <int64_t*>allocate(job, (t.n_chunks + 1) * k * k * sizeof(int64_t))
    t.prices = <double*>allocate(job, (k + 1) * sizeof(double))
    t.passed = <int64_t*>allocate(job, k * sizeof(int64_t))
    t.excess = <int64_t*>allocate(job, (k + 1) * sizeof(int64_t))
    t.distances = <double*>allocate(job, (k + 1) * sizeof(double))
    t.previous = <int32_t*>allocate(job, (k + 1) * sizeof(int32_t))
    t.is_settled = <char*>allocate(job, k + 1)
    return t


cdef void label_blocks(void* context, int64_t start, int64_t stop, int thread) noexcept nogil:
    cdef Transport* t = <Transport*>context
    cdef double costs[BLOCK]
    cdef double least[BLOCK]
    cdef int64_t first, c
    cdef int r
    for first from start * BLOCK <= first < stop * BLOCK by BLOCK:
        for c in range(t.k):
            t.job.kernels.distances_to(t.X, first, block_mask(t.X, first), t.centers, c, costs)
            for r in range(block_size(t.X, first)):
                if t.weights:
                    costs[r] *= t.weights[first + r] * t.weight_scale
                t.costs[(first + r) * t.k + c] = costs[r]
                if not c or costs[r] + t.prices[c] < least[r]:
                    least[r], t.labels[first + r] = costs[r] + t.prices[c], <int32_t>c


cdef inline int64_t* cheapest_of(const Transport* t, int64_t chunk, int64_t source) noexcept nogil:
    return t.cheapest + (chunk * t.k + source) * t.k


cdef inline double move_cost(const Transport* t, int64_t row, int64_t target) noexcept nogil:
    if row < 0:
        return INFINITY
    return t.costs[row * t.k + target] - t.costs[row * t.k + t.labels[row]]


cdef inline void offer(const Transport* t, int64_t* best, int64_t row, int64_t c) noexcept nogil:
    if move_cost(t, row, c) < move_cost(t, best[0], c):
        best[0] = row


cdef void scan_chunks(void* context, int64_t start, int64_t stop, int thread) noexcept nogil:
    cdef Transport* t = <Transport*>context
    cdef int64_t chunk, row, c
    for chunk in range(start, stop):
        memset(cheapest_of(t, chunk, 0), -1, t.k * t.k * sizeof(int64_t))
        for row in range(chunk * t.chunk_rows, min((chunk + 1) * t.chunk_rows, t.X.n)):
            for c in range(t.k):
                offer(t, cheapest_of(t, chunk, t.labels[row]) + c, row, c)


cdef void join_chunks(const Transport* t, int64_t source, int64_t target) noexcept nogil:
    cdef int64_t* best = cheapest_of(t, t.n_chunks, source) + target
    cdef int64_t chunk
    best[0] = -1
    for chunk in range(t.n_chunks):
        offer(t, best, cheapest_of(t, chunk, source)[target], target)


cdef void join_sources(void* context, int64_t start, int64_t stop, int thread) noexcept nogil:
    cdef Transport* t = <Transport*>context
    cdef int64_t source, target
    for source in range(start, stop):
        for target in range(t.k):
            join_chunks(t, source, target)


cdef void move_row(Transport* t, int64_t row, int32_t target) noexcept nogil:
    cdef int64_t c, other, chunk = row // t.chunk_rows
    cdef int32_t source = t.labels[row]
    cdef int64_t* left = cheapest_of(t, chunk, source)
    t.labels[row] = target
    for c in range(t.k):
        offer(t, cheapest_of(t, chunk, target) + c, row, c)
        offer(t, cheapest_of(t, t.n_chunks, target) + c, row, c)
        if left[c] == row:
            left[c] = -1
            for other in range(chunk * t.chunk_rows, min((chunk + 1) * t.chunk_rows, t.X.n)):
                if t.labels[other] == source:
                    offer(t, left + c, other, c)
        if cheapest_of(t, t.n_chunks, source)[c] == row:
            join_chunks(t, source, c)


cdef inline double edge_cost(const Transport* t, int32_t source, int32_t target) noexcept nogil:
    """With the prices, which keep it from being negative but for rounding."""
    cdef double cost
    if target == t.k:
        cost = 0 if t.passed[source] < t.job.max_size else INFINITY
    elif source == t.k:
        cost = 0 if t.passed[target] > t.job.min_size else INFINITY
    else:
        cost = move_cost(t, cheapest_of(t, t.n_chunks, source)[target], target)
    return max(cost + t.prices[target] - t.prices[source], 0)


cdef int32_t find_path(Transport* t, int32_t node) noexcept nogil:
    """Dijkstra's search from a node with excess. Return the nearest that lacks a row."""
    cdef double distance
    cdef int32_t other, nearest, n_nodes = <int32_t>t.k + 1
    for other in range(n_nodes):
        t.distances[other], t.is_settled[other] = INFINITY, False
    t.distances[node], t.previous[node] = 0, -1
    while t.excess[node] >= 0:
        t.is_settled[node] = True
        nearest = -1
        for other in range(n_nodes):
            if not t.is_settled[other]:
                distance = t.distances[node] + edge_cost(t, node, other)
                if distance < t.distances[other]:
                    t.distances[other], t.previous[other] = distance, node
                if nearest < 0 or t.distances[other] < t.distances[nearest]:
                    nearest = other
        node = nearest
    for other in range(n_nodes):
        if t.is_settled[other]:
            t.prices[other] += t.distances[node] - t.distances[other]
    return node


cdef void push_row(Transport* t, int32_t start) noexcept nogil:
    cdef int32_t source, target = find_path(t, start)
    t.excess[start] -= 1
    t.excess[target] += 1
    while target != start:  # backward, so that no row moves twice
        source = t.previous[target]
        if target == t.k:
            t.passed[source] += 1
        elif source == t.k:
            t.passed[target] -= 1
        else:
            move_row(t, cheapest_of(t, t.n_chunks, source)[target], target)
        target = source


cdef void assign_within_bounds(Transport* t, const Rows* centers, bint afresh) noexcept nogil:
    """Fill in `labels`. The bounds must be possible, and the costs finite."""
    cdef Job* job = t.job
    cdef int64_t row, k = t.k
    cdef int32_t c
    if job.status:
        return
    for c in range(k + 1):
        t.prices[c] = 0 if afresh else t.prices[c] - t.prices[k]
        t.excess[c] = 0
    t.centers = centers
    run(job, label_blocks, t, ceil_div(t.X.n, BLOCK), BLOCK * k * (15 + t.X.d / 4.0))
    run(job, scan_chunks, t, t.n_chunks, 6.0 * t.chunk_rows * k)
    run(job, join_sources, t, k, 8.0 * t.n_chunks * k)
    for row in range(0 if job.status else t.X.n):
        t.excess[t.labels[row]] += 1
    for c in range(k):  # a cluster with a price must be full, and one with a subsidy at its least
        t.passed[c] = min(max(t.excess[c], job.min_size), job.max_size)
        if t.prices[c]:
            t.passed[c] = job.max_size if t.prices[c] > 0 else job.min_size
        t.excess[c] -= t.passed[c]
        t.excess[k] -= t.excess[c]
    for c in range(k + 1):
        while t.excess[c] > 0 and not job.status:
            push_row(t, c)
            poll(job)
