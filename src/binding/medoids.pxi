# k-medoids.


def swap_medoids(
    X, bint precomputed, const double[::1] weights, start, int64_t max_iter, int n_threads
):
    """The medoids that no swap improves, and the passes begun, negated if they did not suffice."""
    cdef Rows rows = rows_of(X)
    cdef Job job = open_job(n_threads, 0)
    cdef int64_t n_iter
    improved = np.array(start, INT64)
    cdef int64_t[::1] out = improved
    with nogil:
        n_iter = medoids.swap_medoids(
            &job, &rows, precomputed, &weights[0], &out[0], out.shape[0], max_iter)
    close_and_check(&job)
    return improved, n_iter
