# Fits of rows that are not in memory: what is done to each piece, and the stepper that joins them.
#
# A piece's sums travel as a float64 array with a row for each cluster: its size, then its limbs.
# Such arrays add without rounding.

cdef enum:
    N_TOTALS = 5  # the fields of Columns


def survey_piece(
    X, const double[::1] weights, double weight_scale, const double[::1] origin, int n_threads,
    int64_t first_row,
):
    """The rows' Columns, as the rows of an array."""
    cdef Rows rows = rows_of(X)
    cdef Job job = open_job(n_threads, 0)
    cdef survey.Survey found
    totals = None
    found.weights = structs.Weights(weights_of(weights), weight_scale)
    with nogil:
        choose_threads(&job, rows.n * rows.d)
        survey.survey_rows(&job, &found, &rows, &origin[0], "X")
    if not job.status:
        rows = structs.dense_rows(
            found.columns.low, N_TOTALS, structs.round_up(rows.d, structs.PADDING), F64)
        totals = array_of(&rows)
    close_and_check_from(&job, first_row)
    return totals


def sum_moves(
    X, const double[::1] weights, const int32_t[::1] sources, const int32_t[::1] targets, outline,
    int n_threads,
):
    """The change in the sums as rows leave `sources`, which may be None, for `targets`."""
    cdef Rows rows = rows_of(X)
    cdef Job job = open_job(n_threads, 0)
    cdef const int32_t* source_labels = NULL if sources is None else <int32_t*>&sources[0]
    cdef sums.Members members = sums.Members(&rows, &targets[0], NULL, weights_of(weights))
    cdef const double[:, ::1] totals
    cdef survey.Survey found
    cdef int64_t c, k, n_rows
    cdef int copy
    n_rows, k, totals, found.largest_weight, found.finest_weight = outline
    found.columns = survey.columns_at(<double*>&totals[0, 0], totals.shape[1])
    found.weights = structs.Weights(members.weights, 1)
    choose_threads(&job, rows.n * (10.0 + rows.d))
    cdef structs.Grid grid = sums.choose_grid(&job, rows.d, &found, 1, n_rows)
    cdef Plan plan = plan_update(&job, &rows, k, structs.sum_bytes(&grid))
    plan.held_clusters = k
    cdef sums.Sums moved = sums.open_sums(&job, &grid, &plan, NULL, k, 0, F64)
    try:
        with nogil:
            sums.clear_sums(&moved)
            sums.add_members(&moved, &members, source_labels)
        check(&job)
        change = empty((k, 1 + grid.n_limbs * grid.width))
        rows = rows_of(change)
        for c in range(k):
            for copy in range(1, moved.n_copies):
                job.kernels.merge_sum(
                    &grid, sums.sum_at(&moved, 0, c), sums.sum_at(&moved, copy, c))
            export_sum(sums.sum_at(&moved, 0, c), <double*>structs.row_at(&rows, c), rows.d)
    finally:
        close_job(&job)
    return change


cdef inline void export_sum(const structs.Sum* head, double* out, int64_t width) noexcept:
    out[0] = head.size
    memcpy(out + 1, head + 1, (width - 1) * sizeof(double))


cdef void import_sum(structs.Sum* head, const double[::1] change) noexcept:
    cdef int64_t j
    head.size += <int64_t>change[0]
    head.changed = True
    for j in range(1, change.shape[0]):
        (<double*>(head + 1))[j - 1] += change[j]


def measure_piece(
    X, const double[::1] weights, const int32_t[::1] labels, centers, int n_threads
):
    cdef Rows rows = rows_of(X), center_rows = rows_of(centers)
    cdef Job job = open_job(n_threads, 0)
    cdef residuals.Assignment assignment = residuals.Assignment(
        &job, &rows, weights_of(weights), &center_rows, &labels[0])
    cdef double inertia
    with nogil:
        choose_threads(&job, rows.n * rows.d)
        inertia = residuals.measure_inertia(&assignment)
    close_and_check(&job)
    return inertia


def farthest_in_piece(
    X, const double[::1] weights, const int32_t[::1] labels, centers, int64_t count, int n_threads
):
    """Up to `count` distinct rows that an empty center could move to, ascending."""
    cdef Rows rows = rows_of(X), center_rows = rows_of(centers)
    cdef Job job = open_job(n_threads, 0)
    cdef residuals.Assignment assignment = residuals.Assignment(
        &job, &rows, weights_of(weights), &center_rows, &labels[0])
    chosen = empty(count, INT64)
    cdef int64_t[::1] out = chosen
    with nogil:
        choose_threads(&job, rows.n * rows.d)
        count = residuals.find_farthest(&assignment, count, &out[0])
    close_and_check(&job)
    return np.sort(chosen[:count])


ctypedef struct Relay:
    stepper.Stepper base
    void* owner


@cython.final
cdef class PieceStepper(Stepper):
    """Lloyd's algorithm, with each pass over the rows left to `passes`. `finish` has no labels.

    `sample` is any row of X.
    """

    cdef Relay relay
    cdef object passes
    cdef object totals
    cdef object error  # raised by a pass, and waiting for the core to return

    def __cinit__(
        self, passes, sample, int64_t n_rows, int64_t n_clusters, const double[::1] weights
    ):
        cdef Rows shape = rows_of(sample)
        cdef Elsewhere elsewhere = Elsewhere(<void*>self, frame_of_pieces, survey_pieces)
        cdef stepper.Stepper* base = &self.relay.base
        shape.data, shape.n = NULL, n_rows
        self.passes = passes
        self.job = open_job(1, 0)
        summarize(&self.data, &self.job, &shape, weights_of(weights), n_clusters, &elsewhere)
        self.check()
        cdef Plan plan = self.data.table.plan
        plan.held_clusters, plan.sum_copies = n_clusters, 1
        stepper.open_stepper(base, &self.data)
        stepper.allocate_centers(base, self.data.center_dtype)
        base.sums = sums.open_sums(
            &self.job, &self.data.grid, &plan, self.data.origin, n_clusters, shape.d,
            self.data.center_dtype)
        self.check()
        base.assign, base.measure, base.relocate = assign_pieces, measure_pieces, relocate_in_pieces
        self.relay.owner = <void*>self
        self.stepping = self.finishing = base
        self.step_dtype = self.center_dtype()

    cdef int check(self) except -1:
        error, self.error = self.error, None
        if error is not None:
            raise error
        return check(&self.job)

    cdef object new_labels(self):
        return None

    cdef void hold(self, error) noexcept:
        self.error = error
        fail(&self.job, KMF_CANCELLED, NULL, -1)

    cdef int64_t assign(self, const Rows* centers) except -1:
        cdef stepper.Stepper* base = &self.relay.base
        cdef survey.Survey* found = &self.data.survey
        cdef const double[:, ::1] change
        cdef tuple outline
        cdef int64_t c, n_moved, size = centers.n * centers.stride
        if base.n_passes and not memcmp(base.held.data, centers.data, size):
            return 0
        survey.check_spread(&self.job, &found.columns, &self.data.table.X, centers, "init")
        if not base.n_passes:
            sums.clear_sums(&base.sums)
        check(&self.job)
        outline = (
            self.data.table.X.n, centers.n, self.totals, found.largest_weight, found.finest_weight)
        change, n_moved = self.passes.assign(array_of(centers), outline, not base.n_passes)
        memcpy(<void*>base.held.data, centers.data, size)
        for c in range(centers.n):
            import_sum(sums.sum_at(&base.sums, 0, c), change[c])
        sums.divide(&base.sums)
        base.n_passes += 1
        return n_moved

    cdef int64_t relocate(self, const Rows* centers) except -1:
        candidates, labels = self.passes.farthest(
            array_of(centers), stepper.count_empty(&self.relay.base))
        if not len(labels):
            return 0
        cdef const int32_t[::1] label_view = labels
        cdef Rows rows = rows_of(candidates)
        cdef residuals.Assignment assignment = residuals.Assignment(
            &self.job, &rows, NULL, centers, &label_view[0])
        return residuals.relocate(&assignment, self.relay.base.sums.summaries)


cdef structs.Frame frame_of_pieces(void* context, const double* weights) noexcept nogil:
    cdef int64_t sample[frame.FRAME_SAMPLE]
    cdef Rows rows
    cdef int i, size
    with gil:
        self = <PieceStepper>context
        size = frame.sample_for_frame(self.data.table.X.n, weights, sample)
        try:
            taken = self.passes.take(np.array([sample[i] for i in range(size)]))
            rows = rows_of(taken)
            for i in range(size):
                sample[i] = i
            return frame.frame_around(&self.job, &rows, sample, size, rows.dtype)
        except BaseException as error:
            self.hold(error)
            return structs.Frame(NULL, NULL, 1, 0)


cdef void survey_pieces(void* context, survey.Survey* found, const double* origin) noexcept nogil:
    cdef Rows rows
    with gil:
        self = <PieceStepper>context
        rows = structs.dense_rows(
            origin, 1, structs.round_up(self.data.table.X.d, structs.PADDING), F64)
        try:
            self.totals = self.passes.survey(array_of(&rows)[0], found.weights.scale)
            found.columns = survey.columns_at(<double*>rows_of(self.totals).data, rows.d)
        except BaseException as error:
            self.hold(error)


cdef int64_t assign_pieces(stepper.Stepper* base, const Rows* centers) noexcept nogil:
    with gil:
        self = <PieceStepper>(<Relay*>base).owner
        try:
            return 0 if self.job.status else self.assign(centers)
        except BaseException as error:
            self.hold(error)
            return 0


cdef double measure_pieces(
    stepper.Stepper* base, const Rows* centers, int32_t* labels
) noexcept nogil:
    with gil:
        self = <PieceStepper>(<Relay*>base).owner
        try:
            return self.passes.measure(array_of(centers))
        except BaseException as error:
            self.hold(error)
            return 0


cdef int64_t relocate_in_pieces(stepper.Stepper* base, const Rows* centers) noexcept nogil:
    with gil:
        self = <PieceStepper>(<Relay*>base).owner
        try:
            return self.relocate(centers)
        except BaseException as error:
            self.hold(error)
            return 0
