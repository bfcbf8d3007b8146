"""The table behind include/kmeans_fast.h: argument checks, then the core that Python calls."""

from cpython.pycapsule cimport PyCapsule_New
from libc.stdint cimport INT64_MAX, int32_t, int64_t, uintptr_t
from libc.string cimport memcpy

from kmeans_fast cimport (
    KMF_API_VERSION, KMF_BAD_ARGUMENT, KMF_FLOAT32, KMF_FLOAT64, KMF_UINT8, kmf_api,
    kmf_default_options, kmf_error, kmf_index, kmf_matrix, kmf_options, kmf_result, kmf_status,
    kmf_step, kmf_stepper,
)
from kmeans_fast._core cimport query, update
from kmeans_fast._core.errors cimport describe, status_message
from kmeans_fast._core.fit cimport Fit, finish_start, open_fit, run_fit, seed_centers, take_step
from kmeans_fast._core.index cimport Index, build_index, query_index
from kmeans_fast._core.job cimport Job, allocate, close_job, fail, new_job
from kmeans_fast._core.metric cimport rule_for, simplest_metric
from kmeans_fast._core.structs cimport (
    AUTO, F64, HAMMING, MAX_CLUSTERS, MAX_THREADS, MAX_TRIALS, MEDOID, MINKOWSKI, Dtype,
    Metric, Rows, Rule, dense_rows, item_bytes, row_bytes,
)


cdef extern from *:
    const int64_t MAX_VALUES "((int64_t)1 << 48)"  # in a matrix; no size derived from it overflows

cdef enum:
    FIRST_OPTIONS_SIZE = sizeof(kmf_options)  # keep its value when the struct grows
    MAX_OPTIONS_SIZE = 4096

# One call: its job, and its options with defaults for what the caller's header lacks.
ctypedef struct Call:
    Job job
    kmf_options options


cdef void require(Job* job, bint condition, const char* argument) noexcept nogil:
    if not condition:
        fail(job, KMF_BAD_ARGUMENT, argument, -1)


cdef Call begin(const kmf_options* given) noexcept nogil:
    cdef Call call = Call(new_job(0, 0), kmf_default_options())
    cdef kmf_options* options = &call.options
    cdef Job* job = &call.job
    cdef int64_t i
    if not given:
        return call
    require(job, FIRST_OPTIONS_SIZE <= given.size <= MAX_OPTIONS_SIZE, "options.size")
    if job.status:
        return call
    memcpy(options, given, min(given.size, <int64_t>sizeof(kmf_options)))
    for i in range(sizeof(kmf_options), given.size):  # ignoring one that is set would be wrong
        require(job, not (<const char*>given)[i], "An option of a later version")
    require(job, 0 <= options.n_threads <= MAX_THREADS, "n_threads")
    require(job, options.max_memory >= 0, "max_memory")
    require(job, 0 <= options.n_local_trials <= MAX_TRIALS, "n_local_trials")
    require(job, options.n_init > 0, "n_init")
    require(job, options.max_iter > 0, "max_iter")
    require(job, options.tol >= 0, "tol")
    require(job, options.inertia_tol >= 0, "inertia_tol")
    require(job, 0 <= options.metric <= <int>HAMMING, "metric")
    require(job, options.p >= 1 if options.metric == MINKOWSKI else options.p == 2, "p")
    require(job, 0 <= options.center <= <int>MEDOID, "center")
    if job.status:
        return call
    options.metric = simplest_metric(<Metric>options.metric, options.p)
    job.rule = rule_for(<Metric>options.metric, <Rule>options.center)
    require(job, job.rule != AUTO, "center, for this metric,")
    job.n_threads = <int>options.n_threads
    job.max_memory = options.max_memory
    job.interrupted = options.cancel
    job.interrupted_context = options.cancel_context
    return call


cdef kmf_status report(const Job* job, kmf_error* error) noexcept nogil:
    if job.status and error:
        describe(job, error)
    return job.status


cdef kmf_status end(Call* call) noexcept nogil:
    close_job(&call.job)
    return report(&call.job, call.options.error)


cdef Rows read_matrix(Job* job, const kmf_matrix* m, const char* name) noexcept nogil:
    """Safe to use only if the job has not failed."""
    require(job, m != NULL and m.data != NULL and KMF_FLOAT32 <= m.dtype <= KMF_UINT8, name)
    if job.status:
        return dense_rows(NULL, 0, 0, F64)
    cdef Rows rows = dense_rows(m.data, m.n_rows, 0, <Dtype>m.dtype)
    rows.d = m.n_columns
    require(job, rows.d > 0 and 0 < rows.n <= MAX_VALUES // rows.d, name)
    if not job.status:
        rows.stride = m.row_stride if rows.n > 1 else row_bytes(&rows)
        require(job, rows.stride and -INT64_MAX // rows.n < rows.stride < INT64_MAX // rows.n, name)
        require(job, not (<uintptr_t>rows.data | rows.stride) & (item_bytes(rows.dtype) - 1), name)
    return rows


cdef inline void set_metric(Rows* rows, const kmf_options* options) noexcept nogil:
    rows.metric, rows.p = <Metric>options.metric, options.p


cdef Rows read_centers(Job* job, const kmf_matrix* matrix) noexcept nogil:
    cdef Rows centers = read_matrix(job, matrix, "centers")
    require(job, centers.n <= MAX_CLUSTERS and <int>centers.dtype <= KMF_FLOAT64, "centers")
    return centers


cdef void check_query(
    Job* job, const Rows* X, const Rows* centers, int64_t rank, const int32_t* indices,
    const double* distances,
) noexcept nogil:
    require(job, centers.d == X.d, "centers.n_columns")
    require(job, 0 < rank <= centers.n, "n_nearest")
    require(job, indices != NULL, "labels" if rank == 1 else "indices")
    require(job, distances != NULL or rank == 1, "distances")


cdef kmf_status nearest(
    const kmf_matrix* X, const kmf_matrix* centers, int64_t n_nearest, int32_t* indices,
    double* distances, const kmf_options* options,
) noexcept nogil:
    cdef Call call = begin(options)
    cdef Rows rows = read_matrix(&call.job, X, "X"), center_rows = read_centers(&call.job, centers)
    check_query(&call.job, &rows, &center_rows, n_nearest, indices, distances)
    if not call.job.status:
        set_metric(&rows, &call.options)
        query.nearest(&call.job, &rows, &center_rows, n_nearest, indices, distances)
    return end(&call)


cdef kmf_status assign(
    const kmf_matrix* X, const kmf_matrix* centers, int32_t* labels, double* distances,
    const kmf_options* options,
) noexcept nogil:
    return nearest(X, centers, 1, labels, distances, options)


cdef kmf_status update_centers(
    const kmf_matrix* X, const int32_t* labels, int64_t n_clusters, double* centers,
    double* counts, const kmf_options* options,
) noexcept nogil:
    cdef Call call = begin(options)
    cdef Job* job = &call.job
    cdef Rows rows = read_matrix(job, X, "X")
    require(job, labels != NULL, "labels")
    require(job, 0 < n_clusters <= MAX_CLUSTERS, "n_clusters")
    require(job, centers != NULL, "centers")
    require(job, counts != NULL, "counts")
    if job.status:
        return end(&call)
    cdef Rows center_rows = dense_rows(centers, n_clusters, rows.d, F64)
    update.update_centers(job, &center_rows, counts, &rows, labels, call.options.sample_weight)
    return end(&call)


cdef void begin_fit(Fit* s, Call call, const kmf_matrix* X, int64_t n_clusters) noexcept nogil:
    s.job, s.options = call.job, call.options
    cdef Rows rows = read_matrix(&s.job, X, "X")
    require(&s.job, 0 < n_clusters <= min(rows.n, <int64_t>MAX_CLUSTERS), "n_clusters")
    if not s.job.status:
        set_metric(&rows, &s.options)
        open_fit(s, &rows, n_clusters)


cdef kmf_status end_fit(const Fit* s) noexcept nogil:
    cdef Call call = Call(s.job, s.options)
    return end(&call)


cdef kmf_status kmeans_plusplus(
    const kmf_matrix* X, int64_t n_clusters, int64_t* indices, void* centers,
    const kmf_options* options,
) noexcept nogil:
    cdef Call call = begin(options)
    cdef Fit s
    require(&call.job, indices != NULL, "indices")
    begin_fit(&s, call, X, n_clusters)
    if not s.job.status:
        seed_centers(&s, 0, indices, centers)
    return end_fit(&s)


cdef kmf_status fit(
    const kmf_matrix* X, int64_t n_clusters, const void* init, void* centers, int32_t* labels,
    kmf_result* result, const kmf_options* options,
) noexcept nogil:
    cdef Call call = begin(options)
    cdef Fit s
    require(&call.job, centers != NULL, "centers")
    require(&call.job, labels != NULL, "labels")
    require(&call.job, result != NULL, "result")
    begin_fit(&s, call, X, n_clusters)
    if not s.job.status:
        result[0] = run_fit(&s, init, centers, labels)
    return end_fit(&s)


cdef kmf_status stepper_create(
    const kmf_matrix* X, int64_t n_clusters, const kmf_options* options, kmf_stepper** out
) noexcept nogil:
    cdef Call call = begin(options)
    require(&call.job, out != NULL, "stepper")
    cdef Fit* s = <Fit*>allocate(&call.job, sizeof(Fit))
    if s:
        begin_fit(s, call, X, n_clusters)  # its job owns the stepper's own memory too
        call.job = s.job
    if out:
        out[0] = NULL if call.job.status else <kmf_stepper*>s
    return end(&call) if call.job.status else call.job.status


cdef kmf_status check_stepper(Fit* s, bint has_outputs) noexcept nogil:
    """A bad argument is reported without spoiling the stepper."""
    cdef Job job = s.job if s else new_job(0, 0)
    require(&job, s != NULL and has_outputs, "An output")
    return report(&job, s.options.error if s else NULL)


cdef kmf_status stepper_step(kmf_stepper* stepper, void* centers, kmf_step* step) noexcept nogil:
    cdef Fit* s = <Fit*>stepper
    cdef kmf_status status = check_stepper(s, centers and step)
    if status:
        return status
    take_step(s, centers)
    step[0] = s.last
    return report(&s.job, s.options.error)


cdef kmf_status stepper_finish(
    kmf_stepper* stepper, void* centers, int32_t* labels, kmf_result* result
) noexcept nogil:
    cdef Fit* s = <Fit*>stepper
    cdef kmf_status status = check_stepper(s, centers and labels and result)
    if status:
        return status
    result[0] = finish_start(s, centers, labels)
    return report(&s.job, s.options.error)


cdef void close_owner(Job job) noexcept nogil:
    """Takes a copy, since the job lies in memory that it owns."""
    close_job(&job)


cdef void stepper_free(kmf_stepper* stepper) noexcept nogil:
    if stepper:
        close_owner((<Fit*>stepper).job)


cdef kmf_status index_create(
    const kmf_matrix* centers, const kmf_options* options, kmf_index** out
) noexcept nogil:
    cdef Call call = begin(options)
    cdef Rows rows = read_centers(&call.job, centers)
    require(&call.job, out != NULL, "index")
    cdef Index* index = <Index*>allocate(&call.job, sizeof(Index))
    if index:
        index.job = call.job
        set_metric(&rows, &call.options)
        build_index(index, &rows)
        call.job = index.job
    if out:
        out[0] = NULL if call.job.status else <kmf_index*>index
    return end(&call) if call.job.status else call.job.status


cdef int64_t index_workspace(const kmf_index* index) noexcept nogil:
    return (<const Index*>index).workspace_bytes if index else 0


cdef kmf_status index_query(
    const kmf_index* index, const kmf_matrix* X, int64_t n_nearest, int32_t* indices,
    double* distances, void* workspace, kmf_error* error,
) noexcept nogil:
    cdef const Index* prepared = <const Index*>index
    cdef Job job = new_job(1, 0)
    cdef Rows rows = read_matrix(&job, X, "X")
    require(&job, index != NULL, "index")
    require(&job, workspace != NULL, "workspace")
    if not job.status:
        check_query(&job, &rows, &prepared.packed.book.centers, n_nearest, indices, distances)
    if not job.status:
        job = query_index(prepared, &rows, n_nearest, indices, distances, workspace)
    return report(&job, error)


cdef void index_free(kmf_index* index) noexcept nogil:
    if index:
        close_owner((<Index*>index).job)


cdef kmf_api api
api.version = KMF_API_VERSION
api.message = status_message
api.assign = assign
api.nearest = nearest
api.update_centers = update_centers
api.kmeans_plusplus = kmeans_plusplus
api.fit = fit
api.stepper_create = stepper_create
api.stepper_step = stepper_step
api.stepper_finish = stepper_finish
api.stepper_free = stepper_free
api.index_create = index_create
api.index_workspace = index_workspace
api.index_query = index_query
api.index_free = index_free

table = PyCapsule_New(&api, b"kmeans_fast.api", NULL)
address = <uintptr_t>&api
