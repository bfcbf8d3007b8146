# Single passes.


def seed_of_start(uint64_t seed, int64_t start):
    return seeding.seed_of_start(seed, start)


def uniforms(uint64_t seed, int64_t first, int64_t count):
    """A stretch of the one stream of numbers in [0, 1) that a seed stands for."""
    values = empty(count)
    cdef double[::1] out = values
    cdef int64_t i
    for i in range(count):
        out[i] = seeding.uniform_at(seed, first + i)
    return values


def check_values(X, const double[::1] weights, int n_threads, const char* name=b"X"):
    """Raise what a fit would raise about the values in X and the weights."""
    cdef Rows rows = rows_of(X)
    cdef const double* weight_values = weights_of(weights)
    cdef Job job = open_job(n_threads, 0)
    with nogil:
        choose_threads(&job, rows.n * rows.d)
        survey.survey_weights(&job, weight_values, &rows, "sample_weight")
        query.check_input(&job, &rows, NULL, name)
    close_and_check(&job)


def assign(X, centers, int n_threads, int64_t first_row=0):
    cdef Rows rows = rows_of(X), center_rows = rows_of(centers)
    cdef Job job = open_job(n_threads, 0)
    labels = empty(rows.n, INT32)
    cdef int32_t[::1] out = labels
    with nogil:
        query.nearest(&job, &rows, &center_rows, 1, &out[0], NULL)
    close_and_check_from(&job, first_row)
    return labels


def assign_and_measure(X, centers, const double[::1] weights, int n_threads):
    cdef Rows rows = rows_of(X), center_rows = rows_of(centers)
    cdef const double* weight_values = weights_of(weights)
    cdef Job job = open_job(n_threads, 0)
    cdef double inertia
    labels = empty(rows.n, INT32)
    cdef int32_t[::1] out = labels
    with nogil:
        inertia = query.assign_and_measure(&job, &rows, weight_values, &center_rows, &out[0])
    close_and_check(&job)
    return labels, inertia


def nearest(
    X, centers, int64_t rank, int n_threads, int64_t first_row=0, const int64_t[::1] selection=None
):
    cdef Rows rows = selected_rows(X, selection), center_rows = rows_of(centers)
    cdef Job job = open_job(n_threads, 0)
    distances, indices = empty((rows.n, rank)), empty((rows.n, rank), INT32)
    cdef double[:, ::1] distance_view = distances
    cdef int32_t[:, ::1] index_view = indices
    with nogil:
        query.nearest(&job, &rows, &center_rows, rank, &index_view[0, 0], &distance_view[0, 0])
    close_and_check_from(&job, first_row)
    return distances, indices


def all_distances(X, centers, out, int n_threads, int64_t first_row=0):
    cdef Rows rows = rows_of(X), center_rows = rows_of(centers), out_rows = rows_of(out)
    cdef Job job = open_job(n_threads, 0)
    with nogil:
        query.all_distances(&job, &rows, &center_rows, <void*>out_rows.data, out_rows.dtype)
    close_and_check_from(&job, first_row)


def update_centers(
    centers, double[::1] counts, X, const int32_t[::1] labels, const double[::1] weights,
    int n_threads,
):
    cdef Rows rows = rows_of(X), center_rows = rows_of(centers)
    cdef const double* weight_values = weights_of(weights)
    cdef Job job = open_job(n_threads, 0)
    with nogil:
        update.update_centers(&job, &center_rows, &counts[0], &rows, &labels[0], weight_values)
    close_and_check(&job)


def own_distances(X, const int32_t[::1] labels, centers):
    """From each checked row to the center that its label names."""
    cdef Rows rows = rows_of(X), center_rows = rows_of(centers)
    cdef Job job = open_job(1, 0)
    distances = empty(rows.n)
    cdef double[::1] out = distances
    cdef int64_t i
    with nogil:
        center_rows = metric.as_centers_of(&job, &rows, &center_rows)
        for i from 0 <= i < (0 if job.status else rows.n) by structs.BLOCK:
            job.kernels.own_distances(&rows, i, &center_rows, &labels[i], &out[i])
        for i in range(rows.n):
            out[i] = structs.distance_of(&rows, out[i])
    close_and_check(&job)
    return distances


def move_single_rows(
    X, const int64_t[::1] selection, const double[::1] weights, const int32_t[:, ::1] neighbors,
    centers,
):
    """The float64 means after Hartigan's moves, or None if there were none."""
    means = centers.astype(FLOAT64)
    cdef Rows rows = selected_rows(X, selection), mean_rows = rows_of(means)
    cdef const double* weight_values = weights_of(weights)
    cdef Job job = open_job(1, 0)
    cdef int64_t n_moves
    with nogil:
        n_moves = hartigan.move_single_rows(
            &job, &rows, weight_values, &neighbors[0, 0], <int>neighbors.shape[1], &mean_rows)
    close_and_check(&job)
    return means if n_moves else None
