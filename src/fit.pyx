"""Whole fits without the GIL, for the C API and for batches of problems.

Centers are packed rows of the prepared data's center dtype.
"""

from libc.string cimport memcpy, memmove

from kmeans_fast._core cimport seeding, stepper
from kmeans_fast._core.job cimport allocate, grow, poll, release
from kmeans_fast._core.lloyd cimport open_lloyd
from kmeans_fast._core.prepare cimport prepare
from kmeans_fast._core.residuals cimport copy_as_centers
from kmeans_fast._core.structs cimport dense_rows


cdef void open_fit(Fit* fit, const Rows* X, int64_t n_clusters) noexcept nogil:
    prepare(&fit.data, &fit.job, X, fit.options.sample_weight, n_clusters)
    open_lloyd(&fit.lloyd, &fit.data)
    fit.last = kmf_step(0, 0, 0, False)
    fit.history = fit.best_history = NULL
    fit.history_room = 0


cdef inline Rows centers_at(const Fit* fit, const void* centers) noexcept nogil:
    return dense_rows(centers, fit.data.k, fit.data.table.X.d, fit.data.center_dtype)


cdef void seed_centers(Fit* fit, int64_t start, int64_t* indices, void* centers) noexcept nogil:
    cdef Rows rows = centers_at(fit, centers)
    seeding.kmeans_plusplus(
        &fit.data, seeding.seed_of_start(fit.options.seed, start),
        <int>fit.options.n_local_trials, indices)
    if centers:
        copy_as_centers(&fit.job, &fit.data.table.X, indices, &rows)


cdef void take_step(Fit* fit, void* centers) noexcept nogil:
    cdef Rows rows = centers_at(fit, centers)
    cdef stepper.Progress progress = stepper.step(&fit.lloyd.base, &rows, &rows)
    if not fit.last.n_iter:
        fit.rule = stepper.stopping_rule(
            fit.data.variance, fit.options.tol, fit.options.inertia_tol)
    fit.last = kmf_step(
        fit.last.n_iter + 1, progress.n_moved, progress.inertia,
        stepper.has_converged(&fit.rule, &progress))


cdef kmf_result finish_start(Fit* fit, void* centers, int32_t* labels) noexcept nogil:
    cdef Rows rows = centers_at(fit, centers)
    cdef double inertia = stepper.finish(&fit.lloyd.base, &rows, labels)
    cdef kmf_result result = kmf_result(
        fit.last.n_iter, stepper.count_empty(&fit.lloyd.base), inertia, fit.last.converged)
    fit.last = kmf_step(0, 0, 0, False)
    return result


cdef void record_step(Fit* fit) noexcept nogil:
    cdef int64_t at = fit.last.n_iter - 1
    if at == fit.history_room:
        fit.history_room = 2 * at + 32
        fit.history = <Record*>grow(&fit.job, fit.history, fit.history_room * sizeof(Record))
    if not fit.job.status:
        fit.history[at] = Record(fit.last.inertia, fit.last.n_moved)


cdef kmf_result run_start(Fit* fit, void* centers, int32_t* labels) noexcept nogil:
    while not (fit.job.status or fit.last.converged or fit.last.n_iter == fit.options.max_iter):
        take_step(fit, centers)
        record_step(fit)
        poll(&fit.job)
    return finish_start(fit, centers, labels)


cdef void keep_history(Fit* fit) noexcept nogil:
    release(&fit.job, fit.best_history)
    fit.best_history = fit.history
    fit.history = NULL
    fit.history_room = 0


cdef kmf_result run_fit(Fit* fit, const void* init, void* centers, int32_t* labels) noexcept nogil:
    """Once from `init`, or n_init times from k-means++ if that is NULL."""
    cdef Job* job = &fit.job
    cdef Rows rows = centers_at(fit, centers)
    cdef int64_t start, center_bytes = rows.n * rows.stride, label_bytes = 4 * fit.data.table.X.n
    cdef int64_t* indices = <int64_t*>allocate(job, rows.n * sizeof(int64_t))
    cdef void* new_centers = centers
    cdef int32_t* new_labels = labels
    cdef kmf_result result, best = kmf_result(0, 0, 0, False)
    for start in range(1 if init else fit.options.n_init):
        if start == 1:
            new_centers = allocate(job, center_bytes)
            new_labels = <int32_t*>allocate(job, label_bytes)
        if job.status:
            break
        if init:
            fit.lloyd.base.centers_name = "init"
            memmove(centers, init, center_bytes)
        else:
            seed_centers(fit, start, indices, new_centers)
        result = run_start(fit, new_centers, new_labels)
        if not job.status and (not start or result.inertia < best.inertia):
            best = result
            keep_history(fit)
            if start:
                memcpy(centers, new_centers, center_bytes)
                memcpy(labels, new_labels, label_bytes)
    return best
