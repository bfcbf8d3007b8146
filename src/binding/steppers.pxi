# Fits of rows in memory.


@cython.final
@cython.freelist(4)
cdef class Step:
    """One iteration of a fit, as a callback sees it.

    Attributes
    ----------
    n_iter : int
        The iteration, counted from 1 in each start.
    centers : ndarray
        The updated centers, read-only.
    inertia : float
        Of this iteration's labels about the updated centers.
    n_moved : int
        How many rows changed cluster. In the first iteration, all of them.
    """

    cdef readonly int64_t n_iter
    cdef readonly object centers
    cdef stepper.Progress progress

    @property
    def inertia(self):
        return self.progress.inertia

    @property
    def n_moved(self):
        return self.progress.n_moved

    def __repr__(self):
        return f"Step(n_iter={self.n_iter}, inertia={self.inertia}, n_moved={self.n_moved})"


@cython.final
cdef class StoppingRule:
    """Says when one start has converged."""

    cdef stepper.StoppingRule rule

    def __cinit__(self, double variance, double tol, double inertia_tol):
        self.rule = stepper.stopping_rule(variance, tol, inertia_tol)

    def reached(self, Step step not None):
        return stepper.has_converged(&self.rule, &step.progress)


cdef class Stepper:
    """What the convergence loop drives. Not for two threads at once, nor for use after an error."""

    cdef Job job
    cdef Prepared data
    cdef stepper.Stepper* stepping
    cdef stepper.Stepper* finishing
    cdef object step_dtype
    cdef int64_t n_iter

    def __dealloc__(self):
        close_job(&self.job)

    cdef int check(self) except -1:
        return check(&self.job)

    cdef object center_dtype(self):
        return FLOAT32 if self.data.center_dtype == F32 else FLOAT64

    cdef object new_labels(self):
        return empty(self.data.table.X.n, INT32)

    @property
    def variance(self):
        return self.data.variance

    @property
    def plan(self):
        """What the planner chose and what that has cost so far, for tests and benchmarks."""
        return {
            "stage": STAGES[<int>self.data.table.plan.stage],
            "precision": PRECISIONS[<int>self.data.table.precision],
            "n_threads": self.job.n_threads,
            "peak_bytes": self.job.peak_allocated,
            "shared_seconds": self.job.shared_seconds,
        }

    def begin(self, centers, founders):
        """The centers for the first step of a start. `founders` are their rows, or None."""
        return centers

    def step(self, centers):
        """Assign the rows to the centers, and return the Step that holds their clusters' means."""
        cdef Step step = Step.__new__(Step)
        step.centers = empty(centers.shape, self.step_dtype)
        cdef Rows given = rows_of(centers), updated = rows_of(step.centers)
        with nogil:
            step.progress = stepper.step(self.stepping, &given, &updated)
        self.check()
        self.n_iter += 1
        step.n_iter = self.n_iter
        return step

    def finish(self, centers):
        """End a start: its final centers, labels, inertia, sizes and number of empty clusters."""
        centers = centers.astype(self.center_dtype())
        labels = self.new_labels()
        sizes = empty(self.data.k, INT64)
        cdef Rows final = rows_of(centers)
        cdef int32_t[::1] label_view = labels
        cdef int32_t* out = NULL if labels is None else &label_view[0]
        cdef int64_t[::1] size_view = sizes
        cdef double inertia
        with nogil:
            inertia = stepper.finish(self.finishing, &final, out)
        self.check()
        memcpy(&size_view[0], self.finishing.sums.sizes, self.data.k * sizeof(int64_t))
        self.n_iter = self.stepping.n_passes = 0
        return centers, labels, inertia, sizes, stepper.count_empty(self.finishing)


cdef class DenseStepper(Stepper):
    """Seeds and steps Lloyd's algorithm on one preparation of X, or of the `selection` of its rows.

    `spare_memory` is what the machine has left, or 0. `in_order` is for rows that are on disk.
    """

    cdef lloyd.Lloyd lloyd
    cdef object arrays  # kept alive for the core

    def __cinit__(
        self, X, int64_t n_clusters, const double[::1] weights, const int64_t[::1] selection,
        int n_threads, int64_t max_memory, int64_t spare_memory=0, bint in_order=False,
        int64_t min_size=0, int64_t max_size=0,
    ):
        cdef Rows rows = selected_rows(X, selection)
        cdef const double* weight_values = weights_of(weights)
        self.arrays = (X, weights, selection)
        self.job = open_job(n_threads, max_memory)
        if type(X) is Matrix:
            self.job.rule = (<Matrix>X).rule
        self.job.spare_memory = spare_memory
        self.job.running_means = isinstance(self, MacQueenStepper)
        self.job.in_order = in_order or self.job.running_means or max_size
        self.job.min_size, self.job.max_size = min_size, max_size
        with nogil:
            prepare(&self.data, &self.job, &rows, weight_values, n_clusters)
        check(&self.job)
        lloyd.open_lloyd(&self.lloyd, &self.data)
        self.stepping = self.finishing = &self.lloyd.base
        self.stepping.centers_name = "init"
        self.step_dtype = self.center_dtype()

    def seed(self, uint64_t seed, int n_trials):
        """Greedy k-means++: k indices into the selected rows, and how many are distinct."""
        indices = empty(self.data.k, INT64)
        cdef int64_t[::1] out = indices
        cdef int64_t n_distinct
        with nogil:
            n_distinct = seeding.kmeans_plusplus(&self.data, seed, n_trials, &out[0])
        check(&self.job)
        return indices, n_distinct


@cython.final
cdef class MacQueenStepper(DenseStepper):
    """Each step is one pass of MacQueen's algorithm, with float64 centers."""

    cdef macqueen.MacQueen macqueen
    cdef const int64_t[::1] founders

    def __cinit__(self, *arguments):
        macqueen.open_macqueen(&self.macqueen, &self.data)
        check(&self.job)
        self.stepping = &self.macqueen.base
        self.stepping.centers_name = "init"
        self.step_dtype = FLOAT64

    def begin(self, centers, founders):
        self.founders = founders
        self.macqueen.founders = NULL if founders is None else <int64_t*>&self.founders[0]
        return centers.astype(FLOAT64)


cdef int flag_is_set(void* flag) noexcept nogil:
    return (<const unsigned char*>flag)[0]


def fit_alone(
    X, int64_t n_clusters, init, const double[::1] weights, uint64_t seed, int64_t n_init,
    int64_t max_iter, double tol, double inertia_tol, int n_threads,
    const unsigned char[::1] called_off,
):
    """A whole fit without the GIL: the fields of a KMeansResult, and the number of empty clusters.

    Any thread can end it by setting `called_off`. If that is None, signals do.
    """
    cdef Rows rows = rows_of(X)
    centers = empty((n_clusters, rows.d), FLOAT32 if rows.dtype == F32 else FLOAT64)
    labels = empty(rows.n, INT32)
    cdef const void* start = NULL if init is None else <void*>rows_of(init).data
    cdef void* center_data = <void*>rows_of(centers).data
    cdef int32_t[::1] label_view = labels
    cdef unsigned char[::1] history_bytes
    cdef kmf_result result
    cdef fit.Fit state
    cdef tuple fields
    state.job = open_job(n_threads, 0)
    if called_off is not None:
        state.job.interrupted = flag_is_set
        state.job.interrupted_context = <void*>&called_off[0]
    state.options = kmf_default_options()
    state.options.sample_weight = weights_of(weights)
    state.options.seed, state.options.n_init, state.options.max_iter = seed, n_init, max_iter
    state.options.tol, state.options.inertia_tol = tol, inertia_tol
    try:
        with nogil:
            fit.open_fit(&state, &rows, n_clusters)
            result = fit.run_fit(&state, start, center_data, &label_view[0])
        check(&state.job)
        history = empty(result.n_iter, HISTORY)
        history_bytes = history.view(np.uint8)
        memcpy(&history_bytes[0], state.best_history, history_bytes.shape[0])
    finally:
        close_job(&state.job)
    sizes = np.bincount(labels, minlength=n_clusters)
    fields = centers, labels, result.inertia, result.n_iter, bool(result.converged), sizes, history
    return fields, result.n_empty
