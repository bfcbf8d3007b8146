# One level of a divisive tree: 2-means on each of many ranges of rows.

cdef enum:
    LEAST_SHARED_VALUES = 1 << 17  # in a range that gets all threads; the others get one each

ctypedef struct Halving:
    Job* job
    Rows X
    int64_t* order
    const int64_t* ranges  # start, stop
    uint64_t seed
    int64_t* middles
    double* heights
    int32_t* labels  # like `spare`, by place in the order
    int64_t* spare


cdef inline bint is_shared(const Halving* h, int64_t i) noexcept nogil:
    return (h.ranges[2 * i + 1] - h.ranges[2 * i]) * h.X.d >= LEAST_SHARED_VALUES


cdef int64_t move_apart(Halving* h, int64_t start, int64_t stop) noexcept nogil:
    """Put the rows with label 0 first, and return where the others begin."""
    cdef int64_t i, middle = start, n_spare = 0
    for i in range(start, stop):
        h.order[middle] = h.spare[start + n_spare] = h.order[i]
        middle += 1 - h.labels[i]
        n_spare += h.labels[i]
    memcpy(h.order + middle, h.spare + start, n_spare * sizeof(int64_t))
    return middle


cdef void halve(Halving* h, int64_t i, bint shared) noexcept nogil:
    """Rows that cannot be told apart are cut in the middle."""
    cdef int64_t middle, start = h.ranges[2 * i], stop = h.ranges[2 * i + 1]
    cdef Rows rows = h.X
    cdef fit.Fit state
    rows.selection, rows.n = h.order + start, stop - start
    h.middles[i], h.heights[i] = (start + stop) // 2, 0
    if rows.n == 2:
        h.heights[i] = sqrt(h.job.kernels.distance(&rows, 0, &rows, 1))
        return
    state.job = new_job(h.job.n_threads if shared else 1, 0)
    state.job.interrupted = h.job.interrupted if shared else NULL
    state.options = kmf_default_options()
    state.options.seed = seed_of_start(h.seed, start * h.X.n + stop)
    fit.open_fit(&state, &rows, 2)
    fit.run_fit(&state, NULL, allocate(&state.job, 2 * rows.d * sizeof(double)), h.labels + start)
    if not state.job.status:
        h.heights[i] = sqrt(state.data.variance) * sqrt(2.0 * rows.n * rows.d)
        middle = move_apart(h, start, stop)
        h.middles[i] = middle if start < middle < stop else h.middles[i]
    elif state.job.status != KMF_UNDERFLOW:
        fail(h.job, state.job.status, NULL, -1)
    close_job(&state.job)


cdef void halve_ranges(void* context, int64_t start, int64_t stop, int thread) noexcept nogil:
    cdef Halving* h = <Halving*>context
    cdef int64_t i
    for i in range(start, stop):
        if not (h.job.status or is_shared(h, i)):
            halve(h, i, False)


def halve_all(X, int64_t[::1] order, const int64_t[:, ::1] ranges, uint64_t seed, int n_threads):
    """Split each range of the order in place. Return where, and sqrt(2 inertia) of the whole."""
    cdef int64_t i, n_small = 0, count = ranges.shape[0]
    cdef int64_t[::1] middles = np.empty(count, np.int64)
    cdef double[::1] heights = np.empty(count)
    cdef Job job = open_job(n_threads, 0)
    cdef Halving h = Halving(
        &job, rows_of(X), &order[0], &ranges[0, 0], seed, &middles[0], &heights[0],
        <int32_t*>allocate(&job, order.shape[0] * sizeof(int32_t)),
        <int64_t*>allocate(&job, order.shape[0] * sizeof(int64_t)))
    with nogil:
        choose_threads(&job, h.X.n * (500.0 + 20 * h.X.d))
        for i in range(count):
            if not is_shared(&h, i):
                n_small += ranges[i, 1] - ranges[i, 0]
            elif not job.status:
                halve(&h, i, True)
                poll(&job)
        run(&job, halve_ranges, &h, count, 10_000 + n_small * (500.0 + 20 * h.X.d) / count)
    close_and_check(&job)
    return np.asarray(middles), np.asarray(heights)
