# CURE's merges. hierarchy/_cure.py owns the arrays and says what they hold.
#
# A merge can bring a cluster nearer to others, but then the new cluster's own search finds that
# pair. So an older pointer stays a lower bound on the pairs that are left to it, and is searched
# again only once it is the lowest. The clusters are kept in the order of one column of their means,
# so a search can stop where that column alone puts them out of reach.

cdef extern from *:
    const double BALL_ROOM "(1 + 0x1p-30)"  # a distance in d columns errs by under d 2^-53

cdef enum:
    SWEPT = 16  # clusters at a time

ctypedef struct Scattered:
    Job* job
    Rows X
    Rows points  # by row: where it stands as a representative
    Rows means
    int64_t* sizes
    int64_t* chosen  # by slot: `most` rows, of which the first min(size, most) are representatives
    int64_t most
    double shrink
    int64_t column
    int64_t across  # the next widest column, if there is one
    int64_t* alive  # in the order of that column
    int64_t n_alive
    double* radii  # by slot: from the mean to its farthest representative
    double largest_radius
    int64_t* nearest
    int64_t* sizes_seen  # of the nearest, whose size is 0 once it is gone
    int64_t* queue  # a heap of slots, by their negated heights
    double* keys
    double* gaps
    int64_t* candidates


cdef inline Rows representatives(const Scattered* s, int64_t slot) noexcept nogil:
    cdef Rows points = s.points
    points.selection, points.n = s.chosen + slot * s.most, min(s.sizes[slot], s.most)
    return points


cdef double gap_below(Scattered* s, int64_t a, int64_t b, double least) noexcept nogil:
    """The least distance between their representatives, or `least` if that is less."""
    if s.sizes[a] < s.sizes[b]:
        a, b = b, a
    cdef Rows many = representatives(s, a), few = representatives(s, b)
    cdef double* to_mean = s.gaps + s.most
    cdef double reach
    cdef int64_t i
    costs_to(s.job, &few, &s.means, a, to_mean)
    for i in range(few.n):
        reach = (least + s.radii[a]) * BALL_ROOM
        if to_mean[i] < reach * reach:
            costs_to(s.job, &many, &few, i, s.gaps)
            least = min(least, sqrt(s.gaps[place_of_least(s.gaps, many.n)]))
    return least


cdef inline double position(const Scattered* s, int64_t slot) noexcept nogil:
    return (<const double*>row_at(&s.means, slot))[s.column]


cdef int64_t place_for(const Scattered* s, int64_t slot) noexcept nogil:
    """The first that is not before it."""
    cdef int64_t middle, low = 0, high = s.n_alive
    while low < high:
        middle = (low + high) // 2
        if outranks(position(s, slot), slot, position(s, s.alive[middle]), s.alive[middle]):
            low = middle + 1
        else:
            high = middle
    return low


cdef void take_out(Scattered* s, int64_t slot) noexcept nogil:
    cdef int64_t place = place_for(s, slot)
    s.n_alive -= 1
    memmove(s.alive + place, s.alive + place + 1, (s.n_alive - place) * sizeof(int64_t))


cdef void put_in(Scattered* s, int64_t slot) noexcept nogil:
    cdef int64_t place = place_for(s, slot)
    memmove(s.alive + place + 1, s.alive + place, (s.n_alive - place) * sizeof(int64_t))
    s.alive[place] = slot
    s.n_alive += 1


cdef inline double squared_reach(
    const Scattered* s, int64_t a, int64_t b, double least
) noexcept nogil:
    """If their means are this far apart, no representatives are nearer than `least`."""
    return ((least + s.radii[a] + s.radii[b]) * BALL_ROOM) ** 2


cdef double search_places(
    Scattered* s, int64_t slot, int64_t start, int64_t stop, double least
) noexcept nogil:
    """Up to SWEPT of them: those that two columns do not rule out, the nearest mean first."""
    cdef const double* own = <const double*>row_at(&s.means, slot)
    cdef const double* mean
    cdef Rows means = s.means
    cdef double costs[SWEPT]
    cdef int64_t others[SWEPT]
    cdef double height, along, across
    cdef int64_t i, count = 0
    for i in range(start, stop):
        others[count] = s.alive[i]
        mean = <const double*>(s.means.data + s.alive[i] * s.means.stride)
        along, across = mean[s.column] - own[s.column], mean[s.across] - own[s.across]
        count += along * along + (across * across if s.across != s.column else 0) < (
            squared_reach(s, slot, s.alive[i], least))
    if not count:
        return least
    means.selection, means.n = &others[0], count
    costs_to(s.job, &means, &s.means, slot, costs)
    i = place_of_least(costs, count)
    costs[0], costs[i], others[0], others[i] = costs[i], costs[0], others[i], others[0]
    for i in range(count):
        if costs[i] < squared_reach(s, slot, others[i], least):
            height = sqrt(costs[i])  # between two single rows
            if s.sizes[slot] + s.sizes[others[i]] > 2:
                height = gap_below(s, slot, others[i], least)
            if height < least:
                least, s.nearest[slot] = height, others[i]
    return least


cdef double find_nearest(Scattered* s, int64_t slot) noexcept nogil:
    cdef int64_t start = place_for(s, slot), stop = start + 1
    cdef double left, right, least = INFINITY, own = position(s, slot)
    while least > 0:
        left = own - position(s, s.alive[start - 1]) if start else INFINITY
        right = position(s, s.alive[stop]) - own if stop < s.n_alive else INFINITY
        if min(left, right) >= (least + s.radii[slot] + s.largest_radius) * BALL_ROOM:
            break
        if left < right:
            least = search_places(s, slot, max(start - SWEPT, 0), start, least)
            start = max(start - SWEPT, 0)
        else:
            least = search_places(s, slot, stop, min(stop + SWEPT, s.n_alive), least)
            stop = min(stop + SWEPT, s.n_alive)
    s.sizes_seen[slot] = s.sizes[s.nearest[slot]]
    return least


cdef void measure_radius(Scattered* s, int64_t slot) noexcept nogil:
    cdef Rows points = representatives(s, slot)
    cdef int64_t i
    costs_to(s.job, &points, &s.means, slot, s.gaps)
    s.radii[slot] = 0
    for i in range(points.n):
        s.radii[slot] = max(s.radii[slot], sqrt(s.gaps[i]))
    s.largest_radius = max(s.largest_radius, s.radii[slot])


cdef void choose_scattered(Scattered* s, int64_t slot, int64_t count) noexcept nogil:
    """Among the candidates: the farthest from the mean, and then from those that are chosen."""
    cdef Rows rows = s.X
    cdef int64_t* chosen = s.chosen + slot * s.most
    cdef double* closeness = s.gaps + 2 * s.most  # negated, so that the farthest is the least
    cdef int64_t i, j
    if count <= s.most:
        memcpy(chosen, s.candidates, count * sizeof(int64_t))
        return
    rows.selection, rows.n = s.candidates, count
    costs_to(s.job, &rows, &s.means, slot, s.gaps)
    for i in range(s.most):
        for j in range(rows.n):
            closeness[j] = -s.gaps[j] if i < 2 else max(closeness[j], -s.gaps[j])
        j = place_of_least(closeness, rows.n)
        chosen[i] = s.candidates[j]
        rows.n -= 1
        s.candidates[j], closeness[j] = s.candidates[rows.n], closeness[rows.n]
        costs_to(s.job, &rows, &s.X, chosen[i], s.gaps)


cdef void merge_scattered(Scattered* s, int64_t a, int64_t b) noexcept nogil:
    cdef Rows of_a = representatives(s, a), of_b = representatives(s, b)
    cdef double* mean = <double*>row_at(&s.means, a)
    cdef int64_t i
    memcpy(s.candidates, of_a.selection, of_a.n * sizeof(int64_t))
    memcpy(s.candidates + of_a.n, of_b.selection, of_b.n * sizeof(int64_t))
    take_out(s, a)
    take_out(s, b)
    s.sizes[a] += s.sizes[b]
    pull_toward(mean, <double*>row_at(&s.means, b), s.sizes[b] / <double>s.sizes[a], s.X.d)
    choose_scattered(s, a, of_a.n + of_b.n)
    of_a = representatives(s, a)
    for i in range(of_a.n):
        memcpy(<char*>row_at(&of_a, i), row_at(&s.X, of_a.selection[i]), row_bytes(&s.X))
        pull_toward(<double*>row_at(&of_a, i), mean, s.shrink, s.X.d)
    s.sizes[b] = 0
    put_in(s, a)
    measure_radius(s, a)


cdef void merge_down_to(Scattered* s, int64_t n_left, Merges* merges) noexcept nogil:
    cdef int64_t i, slot, n_queued = s.n_alive
    if s.job.status:
        return
    for i in range(n_queued):
        slot = s.alive[i]
        s.nearest[slot], s.sizes_seen[slot], s.keys[i] = slot, -1, 0
        s.queue[i] = slot
        measure_radius(s, slot)
    for i in range(n_queued // 2, -1, -1):
        sift_down(s.keys, s.queue, n_queued, i, 0, s.queue[i])
    while s.n_alive > n_left and not s.job.status:
        slot = s.queue[0]
        if not s.sizes[slot]:
            n_queued -= 1
            sift_down(s.keys, s.queue, n_queued, 0, s.keys[n_queued], s.queue[n_queued])
        elif s.sizes[s.nearest[slot]] != s.sizes_seen[slot]:
            sift_down(s.keys, s.queue, n_queued, 0, -find_nearest(s, slot), slot)
            poll(s.job)
        else:
            add_merge(merges, slot, s.nearest[slot], -s.keys[0])
            merge_scattered(s, slot, s.nearest[slot])


def merge_representatives(clusters, int64_t[::1] alive, int64_t n_left):
    """Merge slots, ordered by the column and then by number, until the first `n_left` remain."""
    cdef int64_t[::1] sizes = clusters.sizes
    cdef int64_t[:, ::1] chosen = clusters.chosen
    cdef int64_t n = sizes.shape[0], most = chosen.shape[1]
    cdef Merges merges
    arrays = new_merges(alive.shape[0] - n_left, &merges)
    cdef Job job = open_job(1, 0)
    cdef Scattered s = Scattered(
        job=&job, X=rows_of(clusters.rows), points=rows_of(clusters.points),
        means=rows_of(clusters.means), sizes=&sizes[0], chosen=&chosen[0, 0], most=most,
        shrink=clusters.shrink, column=clusters.column, across=clusters.across,
        alive=&alive[0], n_alive=alive.shape[0],
        radii=<double*>allocate(&job, n * sizeof(double)),
        largest_radius=0,
        nearest=<int64_t*>allocate(&job, n * sizeof(int64_t)),
        sizes_seen=<int64_t*>allocate(&job, n * sizeof(int64_t)),
        queue=<int64_t*>allocate(&job, n * sizeof(int64_t)),
        keys=<double*>allocate(&job, n * sizeof(double)),
        gaps=<double*>allocate(&job, 4 * most * sizeof(double)),
        candidates=<int64_t*>allocate(&job, 2 * most * sizeof(int64_t)),
    )
    with nogil:
        merge_down_to(&s, n_left, &merges)
    close_and_check(&job)
    return arrays
