"""Single passes against fixed centers. They look for bad input only once a distance hints at it."""

from libc.math cimport INFINITY
from libc.stdint cimport INT32_MAX, uint32_t
from libc.string cimport memcpy, memset

from kmeans_fast._core.codebook cimport pack_codebook
from kmeans_fast._core.frame cimport choose_frame
from kmeans_fast._core.heap cimport sift_down
from kmeans_fast._core.job cimport allocate, allocate_filled, choose_threads, run
from kmeans_fast._core.metric cimport as_centers_of, as_strip, with_scales
from kmeans_fast._core.plan cimport plan_query, plan_threads
from kmeans_fast._core.residuals cimport Assignment, block_inertia, total_inertia
from kmeans_fast._core.search cimport (
    Search, Worker, decide, open_search, probe, search_flat,
)
from kmeans_fast._core.structs cimport (
    BLOCK, EXACT, F64, HAMMING, PADDING, WILD, Strip, Verdict, Weights, block_mask, block_size,
    ceil_div, distance_of, index_of, is_plain, is_suspect, item_bytes, lowest_bit, round_up,
)
from kmeans_fast._core.survey cimport Survey, check_spread, survey_rows, survey_weights
from kmeans_fast._core.table cimport Table, open_table


cdef enum:
    MEASURING_CENTERS = 64  # an exact distance takes as long as screening this many
    STRIP_COLUMNS_PER_ROW = 128  # a CSR row repays transposing this many of the centers' columns
    MAX_GROUP_VALUES = 1 << 16  # that a thread converts to float64 at once, to stay in its cache

ctypedef struct Query:
    Search* search
    Assignment assignment
    int32_t* indices
    double* distances
    double* inertias  # by block, or NULL


cdef void check_input(
    Job* job, const Rows* X, const Rows* centers, const char* argument
) noexcept nogil:
    """Fail on the values in X, which is named `argument`, and in the centers, if given."""
    cdef Survey survey = survey_weights(job, NULL, X, NULL)
    cdef double* zeros = <double*>allocate_filled(job, round_up(X.d, PADDING) * sizeof(double), 0)
    survey_rows(job, &survey, X, zeros, argument)
    check_spread(job, &survey.columns, X, centers, "centers")


cdef void search_rows(Query* query, Search* search) noexcept nogil:
    cdef Job* job = query.assignment.job
    cdef bint suspect = False
    cdef int thread
    search.settle = settle_labels if search.rank == 1 else settle_ranks
    search.owner = query
    query.search = search
    search_flat(search)
    for thread in range(0 if job.status else job.n_threads):
        suspect |= search.workers[thread].suspect
    if suspect:
        check_input(job, query.assignment.X, query.assignment.centers, "X")


cdef void answer(Query* query, int64_t rank) noexcept nogil:
    cdef Job* job = query.assignment.job
    cdef const Rows* X = query.assignment.X
    cdef const Rows* centers = query.assignment.centers
    cdef Rows rows, framed = centers[0]
    cdef Plan plan = plan_query(job, X, centers.n, rank)
    cdef Frame frame = Frame(NULL, NULL, 1, 0)
    if not is_plain(X):
        rows = with_scales(job, X)
        X = query.assignment.X = &rows
    if plan.precision != EXACT:
        framed.metric = X.metric
        framed = with_scales(job, &framed)
        frame = choose_frame(job, &framed, NULL, centers.dtype if X.dtype == F64 else X.dtype)
        if X.columns and not job.status:
            memset(frame.origin, 0, X.d * sizeof(double))
            memset(frame.float_origin, 0, X.d * sizeof(float))
    cdef Table table = open_table(job, X, Weights(NULL, 1), frame, plan)
    cdef Search search = open_search(&table, centers, rank)
    pack_codebook(&table, &search.book, NULL)
    query.assignment.centers = &search.book.centers
    # Every row would be open: fail now, if at all.
    if search.book.max_error >= WILD and X.metric != HAMMING:
        check_input(job, X, centers, "X")
    probe(&search)
    search_rows(query, &search)


cdef void settle_labels(void* owner, Worker* worker, Verdict* verdict) noexcept nogil:
    cdef Query* query = <Query*>owner
    cdef int64_t first = verdict.block * BLOCK
    cdef int r, size = block_size(query.assignment.X, first)
    decide(query.search, worker, verdict)
    if size == BLOCK:
        memcpy(query.indices + first, verdict.labels, sizeof(verdict.labels))
    else:
        memcpy(query.indices + first, verdict.labels, size * sizeof(int32_t))
    if query.inertias:
        query.inertias[verdict.block] = block_inertia(&query.assignment, verdict.block)
    if query.distances:
        query.assignment.job.kernels.own_distances(
            query.assignment.X, first, query.assignment.centers, verdict.labels,
            query.distances + first)
        for r in range(size):
            query.distances[first + r] = distance_of(query.assignment.X, query.distances[first + r])


cdef void settle_ranks(void* owner, Worker* worker, Verdict* verdict) noexcept nogil:
    """Each row's part of the output is a max-heap of its nearest so far, until it is sorted."""
    cdef Query* query = <Query*>owner
    cdef const Assignment* a = &query.assignment
    cdef int64_t i, at, rank = query.search.rank, first = verdict.block * BLOCK
    cdef double* distances = query.distances + first * rank
    cdef int32_t* indices = query.indices + first * rank
    cdef double squared[BLOCK]
    cdef double farthest
    cdef uint32_t lanes
    cdef int32_t h, center
    cdef int r, size = block_size(a.X, first)
    for i in range(size * rank):
        distances[i] = INFINITY
        indices[i] = INT32_MAX
    for h in range(verdict.n_hits):
        lanes = verdict.hit_rows[h] & verdict.open
        center = verdict.hit_centers[h]
        a.job.kernels.distances_to(a.X, first, lanes, a.centers, center, squared)
        while lanes:
            r = lowest_bit(lanes)
            lanes &= lanes - 1
            at = r * rank
            worker.suspect |= not squared[r] < INFINITY
            if squared[r] < distances[at]:
                sift_down(distances + at, indices + at, rank, 0, squared[r], center)
    for r in range(size):
        at = r * rank
        worker.suspect |= is_suspect(distances[at])
        for i in range(rank - 1, -1, -1):
            farthest, center = distances[at], indices[at]
            sift_down(distances + at, indices + at, i, 0, distances[at + i], indices[at + i])
            distances[at + i] = distance_of(a.X, farthest)
            indices[at + i] = center


cdef double assign_and_measure(
    Job* job, const Rows* X, const double* weights, const Rows* centers, int32_t* labels
) noexcept nogil:
    """Label the rows, and return the inertia."""
    cdef int64_t n_blocks = ceil_div(X.n, BLOCK)
    cdef Query query = Query(
        NULL, Assignment(job, X, weights, centers, labels), labels, NULL,
        <double*>allocate(job, n_blocks * sizeof(double)))
    plan_threads(job, X, centers.n + MEASURING_CENTERS)
    survey_weights(job, weights, X, "sample_weight")
    answer(&query, 1)
    return total_inertia(job, query.inertias, n_blocks)


cdef void nearest(
    Job* job, const Rows* X, const Rows* centers, int64_t rank, int32_t* indices, double* distances
) noexcept nogil:
    """Each row's `rank` nearest centers, nearest first. At rank 1, `distances` may be NULL."""
    cdef Assignment assignment = Assignment(job, X, NULL, centers, NULL)
    cdef Query query = Query(NULL, assignment, indices, distances, NULL)
    plan_threads(job, X, centers.n)
    answer(&query, rank)


cdef void nearest_packed(
    Job* job, const Rows* X, const Packed* packed, Plan plan, int64_t rank, int32_t* indices,
    double* distances,
) noexcept nogil:
    """Like `nearest`. The plan's precision is the codebook's, or EXACT."""
    cdef Rows rows = with_scales(job, X)
    X = &rows
    cdef Assignment assignment = Assignment(job, X, NULL, &packed.book.centers, NULL)
    cdef Query query = Query(NULL, assignment, indices, distances, NULL)
    cdef Table table = open_table(job, X, Weights(NULL, 1), packed.frame, plan)
    cdef Search search = open_search(&table, assignment.centers, rank)
    search.book = packed.book
    search_rows(&query, &search)


ctypedef struct Transform:
    Job* job
    const Rows* X
    const Rows* centers
    double* scratch
    int64_t group_size  # rows that are converted at once
    char* out
    Dtype dtype
    bint suspect
    Strip strip  # the centers of CSR rows


cdef inline void store_distance(Transform* t, int64_t at, double distance) noexcept nogil:
    if t.dtype == F64:
        (<double*>t.out)[at] = distance
    else:
        (<float*>t.out)[at] = <float>distance


cdef void transform_groups(void* context, int64_t start, int64_t stop, int thread) noexcept nogil:
    cdef Transform* t = <Transform*>context
    cdef double* scratch = t.scratch + thread * t.group_size * round_up(t.X.d, PADDING)
    cdef Rows rows = t.X[0]
    cdef int64_t group, first
    for group in range(start, stop):
        first = group * t.group_size
        rows.n = min(first + t.group_size, t.X.n)
        if t.job.kernels.all_distances(
            &rows, first, t.centers, scratch, t.out + first * t.centers.n * item_bytes(t.dtype),
            t.dtype,
        ):
            t.suspect = True


cdef void transform_blocks(void* context, int64_t start, int64_t stop, int thread) noexcept nogil:
    """In any metric."""
    cdef Transform* t = <Transform*>context
    cdef double costs[BLOCK]
    cdef int64_t c, first
    cdef int r
    for first from start * BLOCK <= first < stop * BLOCK by BLOCK:
        for c in range(t.centers.n):
            t.job.kernels.distances_to(t.X, first, block_mask(t.X, first), t.centers, c, costs)
            for r in range(block_size(t.X, first)):
                store_distance(t, (first + r) * t.centers.n + c, distance_of(t.X, costs[r]))
                if is_suspect(costs[r]):
                    t.suspect = True


cdef void transform_sparse(void* context, int64_t start, int64_t stop, int thread) noexcept nogil:
    cdef Transform* shared = <Transform*>context
    cdef Transform t = shared[0]
    cdef double* distances = t.scratch + thread * t.strip.width
    cdef Rows row = t.X[0]
    cdef int64_t c, i, index
    row.selection, row.n = &index, 1
    for i in range(start, stop):
        index = index_of(t.X, i)
        t.job.kernels.strip_distances(&row, &t.strip, NULL, distances)
        for c in range(t.centers.n):
            store_distance(&t, i * t.centers.n + c, distances[c])
            t.suspect |= is_suspect(distances[c] * distances[c])
    if t.suspect:
        shared.suspect = True


cdef void all_distances(
    Job* job, const Rows* X, const Rows* centers, void* out, Dtype dtype
) noexcept nogil:
    """The n by k unsquared distances to float64 centers."""
    cdef double cycles = centers.n * (4 + X.d / 6.0) + X.d
    cdef int64_t width = round_up(X.d, PADDING)
    cdef int64_t size = min(max(MAX_GROUP_VALUES // width, 1), <int64_t>block_size(X, 0))
    cdef Transform t = Transform(
        job, X, centers, NULL, size, <char*>out, dtype, False, Strip(0, NULL, NULL, NULL))
    cdef Rows rows, measured
    choose_threads(job, X.n * cycles)
    job.n_threads = <int>min(<int64_t>job.n_threads, X.n // 4 + 1)
    if is_plain(X):
        t.scratch = <double*>allocate(job, job.n_threads * size * width * sizeof(double))
        run(job, transform_groups, &t, ceil_div(X.n, size), size * cycles)
    else:
        rows, measured = with_scales(job, X), as_centers_of(job, X, centers)
        t.X, t.centers = &rows, &measured
        if X.columns and X.n * STRIP_COLUMNS_PER_ROW >= X.d:
            t.strip = as_strip(job, &measured, round_up(centers.n, 8))
            t.scratch = <double*>allocate(job, job.n_threads * t.strip.width * sizeof(double))
            run(job, transform_sparse, &t, X.n, 40.0 * t.strip.width)
        else:
            run(job, transform_blocks, &t, ceil_div(X.n, BLOCK), 4 * BLOCK * cycles)
    if t.suspect:
        check_input(job, X, centers, "X")
