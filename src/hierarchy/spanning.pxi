# Single linkage: the minimum spanning tree, by Borůvka's rounds. In each, every group of rows but
# the largest takes its shortest edge to another. Edges that tie may close a cycle, and any one of
# those can be left out.

ctypedef struct Spanning:
    Neighbors neighbors
    int32_t* parents
    int32_t* groups
    int32_t* sizes
    int32_t* exits  # by group: the row with the shortest known edge out of it, or -1
    int64_t* queries


cdef inline void offer_exit(Spanning* s, int32_t row) noexcept nogil:
    cdef const Pointers* pointers = &s.neighbors.pointers
    cdef int32_t* best = s.exits + s.groups[row]
    if pointers.nearest[row] >= 0 and (
            best[0] < 0 or pointers.heights[row] < pointers.heights[best[0]]):
        best[0] = row


cdef int32_t regroup(Spanning* s, int32_t n) noexcept nogil:
    """Drop the edges that no longer lead out, and return the largest group."""
    cdef int32_t* nearest = s.neighbors.pointers.nearest
    cdef int32_t row, largest = 0
    memset(s.sizes, 0, n * sizeof(int32_t))
    for row in range(n):
        s.groups[row], s.exits[row] = root_of(s.parents, row), -1
        s.sizes[s.groups[row]] += 1
    for row in range(n):
        largest = row if s.sizes[row] > s.sizes[largest] else largest
        if nearest[row] >= 0 and s.groups[nearest[row]] == s.groups[row]:
            nearest[row] = -1
        offer_exit(s, row)
    return largest


cdef void join_groups(Spanning* s, int32_t n, Merges* merges) noexcept nogil:
    cdef Pointers pointers = s.neighbors.pointers
    cdef int32_t row, group, a, b, largest = regroup(s, n)
    cdef int64_t i, count = 0
    cdef double limit
    for row in range(n):
        group = s.groups[row]
        limit = INFINITY if s.exits[group] < 0 else pointers.heights[s.exits[group]]
        if group != largest and pointers.nearest[row] < 0 and pointers.heights[row] < limit:
            pointers.heights[row] = limit
            s.queries[count] = row
            count += 1
    find_neighbors(&s.neighbors, n, s.queries, count)
    for i in range(count):
        offer_exit(s, <int32_t>s.queries[i])
    for group in range(0 if s.neighbors.job.status else n):
        row = s.exits[group]
        if row >= 0 and group != largest:
            a, b = root_of(s.parents, row), root_of(s.parents, pointers.nearest[row])
            if a != b:
                s.parents[a] = b
                add_merge(merges, row, pointers.nearest[row], pointers.heights[row])


def spanning_tree(X, int n_threads):
    """Pairs of rows, and the lengths between them: for cosine, those between the unit rows."""
    cdef Rows rows = rows_of(X)
    cdef Merges merges
    arrays = new_merges(rows.n - 1, &merges)
    cdef Job job = open_job(n_threads, 0)
    cdef Spanning s
    with nogil:
        choose_threads(&job, rows.n * (500.0 + rows.n * rows.d / 32))
        s.parents, s.groups = all_slots(&job, rows.n), all_slots(&job, rows.n)
        s.sizes, s.exits = all_slots(&job, rows.n), all_slots(&job, rows.n)
        s.queries = <int64_t*>allocate(&job, rows.n * sizeof(int64_t))
        open_neighbors(
            &s.neighbors, &job, &rows, new_pointers(&job, rows.n), all_slots(&job, rows.n),
            s.groups)
        while merges.count < rows.n - 1 and not job.status:
            join_groups(&s, <int32_t>rows.n, &merges)
    close_and_check(&job)
    return arrays
