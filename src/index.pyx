"""Centers prepared once, for many small queries that run in the caller's memory."""

from libc.math cimport ldexp
from libc.string cimport memcpy, memset

from kmeans_fast._core.codebook cimport pack_codebook
from kmeans_fast._core.frame cimport choose_frame
from kmeans_fast._core.job cimport allocate, close_job, job_in_workspace, new_job
from kmeans_fast._core.metric cimport with_scales
from kmeans_fast._core.plan cimport Plan, plan_index, plan_indexed_query
from kmeans_fast._core.query cimport check_input, nearest_packed
from kmeans_fast._core.search cimport open_search
from kmeans_fast._core.structs cimport (
    CACHE_LINE, EXACT, F64, Weights, dense_rows, row_at, row_bytes,
)
from kmeans_fast._core.table cimport Table, open_table


cdef enum:
    SLICE_ROWS = 1024  # up to this many, what a query allocates does not depend on its rows


cdef void build_index(Index* index, const Rows* centers) noexcept nogil:
    """The caller has opened index.job, which holds the outcome."""
    cdef Job* job = &index.job
    cdef Packed* packed = &index.packed
    cdef Rows* copy = &packed.book.centers
    cdef Plan plan = plan_index(job, centers)
    cdef int64_t i
    job.n_threads = 1
    check_input(job, centers, NULL, "centers")
    memset(packed, 0, sizeof(Packed))
    copy[0] = dense_rows(
        allocate(job, centers.n * row_bytes(centers)), centers.n, centers.d, centers.dtype)
    if job.status:
        return
    for i in range(centers.n):
        memcpy(<char*>row_at(copy, i), row_at(centers, i), row_bytes(centers))
    copy.metric, copy.p = centers.metric, centers.p
    cdef Rows scaled = with_scales(job, copy)
    packed.frame = choose_frame(job, &scaled, NULL, copy.dtype)
    cdef Table table = open_table(job, &scaled, Weights(NULL, 1), packed.frame, plan)
    pack_codebook(&table, &packed.book, NULL)
    if job.status:
        return
    index.takes_any_dtype = ldexp(1, -126) <= packed.frame.scale <= ldexp(1, 126)
    for i in range(centers.d):
        index.takes_any_dtype &= packed.frame.origin[i] == packed.frame.float_origin[i]

    # The most that a query takes: its search, and then a closer look at suspect input.
    cdef Job rehearsal = new_job(1, 0)
    cdef Rows row = dense_rows(copy.data, 1, copy.d, copy.dtype)
    table = open_table(&rehearsal, &row, Weights(NULL, 1), packed.frame, plan)
    open_search(&table, copy, 1)
    check_input(&rehearsal, &row, copy, "X")
    index.workspace_bytes = rehearsal.ever_allocated + CACHE_LINE + (
        SLICE_ROWS * sizeof(double) if copy.scales else 0)
    job.status = rehearsal.status
    close_job(&rehearsal)


cdef Job query_index(
    const Index* index, const Rows* X, int64_t rank, int32_t* indices, double* distances,
    void* workspace,
) noexcept nogil:
    """Return a job that holds the outcome, and no memory."""
    cdef Job job
    cdef Plan plan
    cdef Rows rows = X[0]
    cdef int64_t first
    rows.metric, rows.p = index.packed.book.centers.metric, index.packed.book.centers.p
    for first from 0 <= first < X.n by SLICE_ROWS:
        job = job_in_workspace(&index.job, workspace, index.workspace_bytes)
        rows.data = row_at(X, first)
        rows.n = min(X.n - first, <int64_t>SLICE_ROWS)
        plan = plan_indexed_query(&rows, &index.packed.book, rank)
        if X.dtype != F64 and not index.takes_any_dtype:
            plan.precision = EXACT
        nearest_packed(
            &job, &rows, &index.packed, plan, rank, indices + first * rank,
            distances + first * rank if distances else NULL)
        if job.status:
            job.row += first if job.row >= 0 else 0
            break
    return job
