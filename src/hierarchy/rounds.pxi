# Agglomeration by reciprocal nearest neighbors, many pairs a round.
#
# In Ward's, average, complete and single linkage, a merge brings no cluster nearer to a third than
# the nearer of its parts was. So two clusters that are each other's nearest may merge at once, and
# only those that pointed at them need a new search.
#
# Where all point at one hub, searching for them all after each merge would take cubic time. So a
# round has a budget that merges pay for, and spends it on the lowest. One search always goes to the
# target of the lowest pointer, as in the nearest-neighbor chain, so there are O(n) rounds.

cdef enum:
    SEARCHES_PER_MERGE = 3

# The first field of each way to measure clusters.
ctypedef struct Rounds:
    Job* job
    Pointers pointers
    int32_t* alive  # ascending
    int64_t n_alive
    double* sizes
    int32_t* partners  # the slot that this one takes in during this round, or -1
    double* levels  # the height of each slot's last merge
    int64_t* slots  # the queries, and then those that have a partner; ascending
    double* keys
    int64_t least_budget
    void (*search)(Rounds*, int64_t count) noexcept nogil
    void (*join)(Rounds*, int64_t count) noexcept nogil  # before the sizes are added


cdef void open_rounds(Rounds* r, Job* job, double* sizes, int64_t n) noexcept nogil:
    cdef int64_t slot
    r.job, r.sizes, r.n_alive = job, sizes, n
    r.pointers = new_pointers(job, n)
    r.alive = all_slots(job, n)
    r.partners = <int32_t*>allocate_filled(job, n * sizeof(int32_t), -1)
    r.levels = <double*>allocate(job, n * sizeof(double))
    r.slots = <int64_t*>allocate(job, n * sizeof(int64_t))
    r.keys = <double*>allocate(job, n * sizeof(double))
    for slot in range(0 if job.status else n):
        r.levels[slot] = -INFINITY


cdef int64_t list_stale(Rounds* r, double limit, int64_t last) noexcept nogil:
    """The slots without a pointer, up to the one that has this height and number."""
    cdef const double* heights = r.pointers.heights
    cdef int64_t i, slot, count = 0
    for i in range(r.n_alive):
        slot = r.slots[count] = r.alive[i]
        count += (r.pointers.nearest[slot] < 0) & (
            (heights[slot] < limit) | ((heights[slot] == limit) & (slot <= last)))
    return count


cdef int64_t choose_queries(Rounds* r, int64_t budget) noexcept nogil:
    cdef int32_t* nearest = r.pointers.nearest
    cdef double* heights = r.pointers.heights
    cdef int64_t i, count = list_stale(r, INFINITY, 0)
    cdef int32_t slot, lowest = -1
    if count <= budget:
        return count
    for i in range(r.n_alive):
        slot = r.alive[i]
        if nearest[slot] >= 0 and (lowest < 0 or heights[slot] < heights[lowest] or (
                heights[slot] == heights[lowest]
                and slot ^ nearest[slot] < lowest ^ nearest[lowest])):
            lowest = slot
    if lowest >= 0 and nearest[nearest[lowest]] < 0:
        heights[nearest[lowest]] = -INFINITY
    for i in range(count):  # a heap of the lowest, in the places that have been read
        r.keys[i] = heights[r.slots[i]]
    for i in range(budget // 2, -1, -1):
        sift_down(r.keys, r.slots, budget, i, r.keys[i], r.slots[i])
    for i in range(budget, count):
        if r.keys[i] < r.keys[0]:
            sift_down(r.keys, r.slots, budget, 0, r.keys[i], r.slots[i])
    return list_stale(r, r.keys[0], r.slots[0])


cdef void search_again(Rounds* r, int64_t count) noexcept nogil:
    cdef int32_t* nearest = r.pointers.nearest
    cdef double* heights = r.pointers.heights
    cdef int32_t slot, other
    cdef int64_t i
    for i in range(count):
        heights[r.slots[i]] = INFINITY
    r.search(r, count)
    # By a tie or by rounding, a new cluster can be nearer after all. Left so, pointers could cycle.
    for i in range(0 if r.job.status else count):
        slot = <int32_t>r.slots[i]
        other = nearest[slot]
        if nearest[other] >= 0 and is_nearer(
                other, slot, heights[slot], nearest[other], heights[other]):
            nearest[other], heights[other] = slot, heights[slot]


cdef int64_t merge_pairs(Rounds* r, Merges* merges) noexcept nogil:
    cdef int32_t* nearest = r.pointers.nearest
    cdef int64_t i, count = 0, kept = 0
    cdef int32_t slot, other
    for i in range(r.n_alive):
        slot = r.alive[i]
        other = nearest[slot]
        if other > slot and nearest[other] == slot:
            r.partners[slot], r.partners[other], r.slots[count] = other, slot, slot
            count += 1
            r.levels[slot] = max(r.pointers.heights[slot], r.levels[slot], r.levels[other])
            add_merge(merges, slot, other, r.levels[slot])
    if not count:
        return 0
    for i in range(r.n_alive):
        slot = r.alive[kept] = r.alive[i]
        kept += not 0 <= r.partners[slot] < slot
        if nearest[slot] >= 0 and r.partners[nearest[slot]] >= 0:
            nearest[slot] = -1
    r.n_alive = kept
    r.join(r, count)
    for i in range(count):
        r.sizes[r.slots[i]] += r.sizes[r.partners[r.slots[i]]]
        r.partners[r.slots[i]] = -1
    return count


cdef inline double share_of_partner(const Rounds* r, int64_t slot) noexcept nogil:
    return r.sizes[r.partners[slot]] / (r.sizes[slot] + r.sizes[r.partners[slot]])


cdef void agglomerate(Rounds* r, Merges* merges) noexcept nogil:
    """The schedule must not depend on the threads, since it decides among ties."""
    cdef int64_t count, budget = r.n_alive
    while r.n_alive > 1 and not r.job.status:
        count = choose_queries(r, budget)
        search_again(r, count)
        if not r.job.status:
            budget = max(count // 2 + SEARCHES_PER_MERGE * merge_pairs(r, merges), r.least_budget)
        poll(r.job)
