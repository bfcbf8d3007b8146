# Ward's linkage, from the clusters' means and sizes.

ctypedef struct Ward:
    Rounds rounds
    Neighbors neighbors


cdef void search_means(Rounds* r, int64_t count) noexcept nogil:
    find_neighbors(&(<Ward*>r).neighbors, r.n_alive, r.slots, count)


cdef void join_means(Rounds* r, int64_t count) noexcept nogil:
    cdef Neighbors* s = &(<Ward*>r).neighbors
    cdef const Rows* means = &s.table.X
    cdef int64_t i, slot
    for i in range(count):
        slot = r.slots[i]
        pull_toward(
            <double*>row_at(means, slot), <const double*>row_at(means, r.partners[slot]),
            share_of_partner(r, slot), means.d)
        s.shares[slot] = 0.5 / (r.sizes[slot] + r.sizes[r.partners[slot]])
    repack_centers(&s.table, &s.book, r.slots, count)
    for i in range(count):
        note_errors(&s.book, r.slots[i], r.slots[i] + 1)


def ward_merges(means, double[::1] sizes, int n_threads):
    """Overwrites the float64 means and the sizes."""
    cdef Rows rows = rows_of(means)
    cdef Merges merges
    arrays = new_merges(rows.n - 1, &merges)
    cdef Job job = open_job(n_threads, 0)
    cdef Ward w
    cdef int64_t slot
    with nogil:
        choose_threads(&job, rows.n * (500.0 + rows.n * rows.d / 32))
        open_rounds(&w.rounds, &job, &sizes[0], rows.n)
        w.rounds.search, w.rounds.join = search_means, join_means
        w.rounds.least_budget = 2 * BLOCK
        open_neighbors(
            &w.neighbors, &job, &rows, w.rounds.pointers, w.rounds.alive, all_slots(&job, rows.n))
        for slot in range(0 if job.status else rows.n):
            w.neighbors.shares[slot] = 0.5 / sizes[slot]
        agglomerate(&w.rounds, &merges)
    close_and_check(&job)
    return arrays
