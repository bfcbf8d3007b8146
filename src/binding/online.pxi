# Mini-batches and streams. These change their arrays in place.


def pull_means(
    centers, residuals, double[::1] counts, X, const int64_t[::1] selection,
    const double[::1] weights, const int32_t[::1] labels, int n_threads,
):
    cdef Rows rows = selected_rows(X, selection)
    cdef const double* weight_values = weights_of(weights)
    cdef online.Means means = online.Means(rows_of(centers), NULL, &counts[0])
    cdef Job job = open_job(n_threads, 0)
    assert centers.flags.writeable and centers.dtype in (FLOAT32, FLOAT64)
    assert means.centers.d == rows.d and means.centers.n == counts.shape[0]
    if residuals is not None:
        means.residuals = <double*>rows_of(residuals).data
    with nogil:
        online.pull_means(&job, &means, &rows, weight_values, &labels[0])
    close_and_check(&job)


def offer_rows(
    kept, double[::1] kept_weights, double[::1] keys, int64_t[::1] slots, X,
    const double[::1] weights, uint64_t seed, int64_t first,
):
    """Cannot be interrupted, so that it can be the last step in changing a model."""
    cdef Rows rows = rows_of(X)
    cdef const double* weight_values = weights_of(weights)
    cdef online.Reservoir reservoir = online.Reservoir(
        rows_of(kept), &kept_weights[0], &keys[0], &slots[0])
    cdef Job job = new_job(1, 0)
    with nogil:
        online.offer_rows(&job, &reservoir, &rows, weight_values, seed, first)
    close_and_check(&job)
