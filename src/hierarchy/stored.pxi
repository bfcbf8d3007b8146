# Linkage from the upper triangle of a matrix of distances.
#
# Half of a slot's distances lie down a column, each in a page of its own. So both the search and
# the merges go along rows, with many slots at a time.

cdef enum:
    TOGETHER = 512  # queries, at most
    JOINED_ROWS = 16  # that all new clusters meet before the next ones
    IN_FLIGHT = 64  # cache lines

cdef enum Method:  # in the order of STORED_METHODS
    SINGLE
    COMPLETE
    AVERAGE

STORED_METHODS = ("single", "complete", "average")

ctypedef struct Stored:
    Rounds rounds
    double* values
    const int64_t* offsets  # for i < j, their distance is values[offsets[i] + j]
    Method method
    int64_t count
    int64_t group_size


cdef inline double* between(const Stored* s, int64_t a, int64_t b) noexcept nogil:
    return s.values + s.offsets[min(a, b)] + max(a, b)


cdef void search_group(Stored* s, const int64_t* slots, int count) noexcept nogil:
    cdef const Rounds* r = &s.rounds
    cdef double heights[TOGETHER]
    cdef int32_t nearest[TOGETHER]
    cdef const double* row
    cdef const double* ahead
    cdef double height
    cdef int64_t i, lead = ceil_div(IN_FLIGHT, count)
    cdef int32_t other
    cdef int q, n_passed = 0
    for q in range(count):
        heights[q], nearest[q] = INFINITY, -1
    for i in range(r.n_alive):
        other = r.alive[i]
        n_passed += other == slots[n_passed]
        if n_passed == count:
            break
        row = s.values + s.offsets[other]
        ahead = s.values + s.offsets[r.alive[min(i + lead, r.n_alive - 1)]]
        for q in range(n_passed, count):
            prefetch(ahead + slots[q], 1)
            height = row[slots[q]]
            if height <= heights[q] and is_nearer(
                    <int32_t>slots[q], other, height, nearest[q], heights[q]):
                heights[q], nearest[q] = height, other
    for q in range(count):
        row = s.values + s.offsets[slots[q]]
        for i in range(r.n_alive - 1, -1, -1):
            other = r.alive[i]
            if other == slots[q]:
                break
            if row[other] <= heights[q] and is_nearer(
                    <int32_t>slots[q], other, row[other], nearest[q], heights[q]):
                heights[q], nearest[q] = row[other], other
        r.pointers.heights[slots[q]], r.pointers.nearest[slots[q]] = heights[q], nearest[q]


cdef void search_groups(void* context, int64_t start, int64_t stop, int thread) noexcept nogil:
    cdef Stored* s = <Stored*>context
    cdef int64_t first
    for first from start * s.group_size <= first < stop * s.group_size by s.group_size:
        search_group(s, s.rounds.slots + first, <int>min(s.count - first, s.group_size))


cdef inline double combined(Method method, double a, double b, double share_of_b) noexcept nogil:
    if method == AVERAGE:
        return a + (b - a) * share_of_b
    return min(a, b) if method == SINGLE else max(a, b)


cdef inline void join_distances(const Stored* s, int64_t a, int64_t other) noexcept nogil:
    """Between two new clusters, it is done once, for the lower slot."""
    cdef const Rounds* r = &s.rounds
    cdef int64_t b = r.partners[a], partner = r.partners[other]
    cdef double height, share = share_of_partner(r, a)
    if partner >= 0 and other <= a:
        return
    height = combined(s.method, between(s, a, other)[0], between(s, b, other)[0], share)
    if partner >= 0:
        height = combined(s.method, height, combined(
            s.method, between(s, a, partner)[0], between(s, b, partner)[0], share,
        ), share_of_partner(r, other))
    between(s, a, other)[0] = height


cdef void join_rows(void* context, int64_t start, int64_t stop, int thread) noexcept nogil:
    cdef Stored s = (<Stored*>context)[0]
    cdef const Rounds* r = &s.rounds
    cdef int64_t first, pair, i, end, ahead
    for first from start * JOINED_ROWS <= first < stop * JOINED_ROWS by JOINED_ROWS:
        end = min(first + JOINED_ROWS, r.n_alive)
        for pair in range(s.count):
            ahead = r.slots[min(pair + IN_FLIGHT // (2 * JOINED_ROWS), s.count - 1)]
            for i in range(first, end):
                prefetch(between(&s, ahead, r.alive[i]), 1)
                prefetch(between(&s, r.partners[ahead], r.alive[i]), 1)
                join_distances(&s, r.slots[pair], r.alive[i])


cdef void search_stored(Rounds* r, int64_t count) noexcept nogil:
    cdef Stored* s = <Stored*>r
    s.count = count
    s.group_size = min(count // (4 * r.job.n_threads) + 1, <int64_t>TOGETHER)
    run(r.job, search_groups, r, ceil_div(count, s.group_size), 8.0 * s.group_size * r.n_alive)


cdef void join_stored(Rounds* r, int64_t count) noexcept nogil:
    (<Stored*>r).count = count
    run(r.job, join_rows, r, ceil_div(r.n_alive, JOINED_ROWS), 20.0 * JOINED_ROWS * count)


def stored_merges(
    double[::1] values, const int64_t[::1] offsets, double[::1] sizes, str method, int n_threads
):
    """Overwrites the values and the sizes."""
    cdef Stored s
    cdef Merges merges
    cdef int64_t n = sizes.shape[0]
    arrays = new_merges(n - 1, &merges)
    s.values, s.offsets, s.method = &values[0], &offsets[0], STORED_METHODS.index(method)
    cdef Job job = open_job(n_threads, 0)
    with nogil:
        choose_threads(&job, 2.0 * n * n)
        open_rounds(&s.rounds, &job, &sizes[0], n)
        s.rounds.search, s.rounds.join = search_stored, join_stored
        s.rounds.least_budget = 4
        agglomerate(&s.rounds, &merges)
    close_and_check(&job)
    return arrays
