# Rows that are more to the core than a plain array.

METRICS = ("euclidean", "cosine", "manhattan", "minkowski", "hamming")
CENTERS = ("auto", "mean", "median", "mode", "medoid")


def has_meaning(str metric_name, double p, str center):
    cdef structs.Metric simplest = metric.simplest_metric(METRICS.index(metric_name), p)
    return metric.rule_for(simplest, CENTERS.index(center)) != structs.AUTO


def may_cycle(str metric_name, double p, str center):
    cdef structs.Metric simplest = metric.simplest_metric(METRICS.index(metric_name), p)
    return metric.may_cycle(simplest, metric.rule_for(simplest, CENTERS.index(center)))


@cython.final
cdef class Matrix:
    """A checked array or canonical CSR matrix, with a metric and a center rule that has meaning.

    Every function here takes it in place of an array X.
    """

    cdef Rows rows
    cdef structs.Rule rule
    cdef readonly object data
    cdef readonly object geometry
    cdef readonly object scales  # cosine: one over each row's length, or 0

    def __cinit__(self, data, geometry, int n_threads):
        cdef Job job = open_job(n_threads, 0)
        cdef double[::1] scales
        cdef Rows starts
        self.data, self.geometry = data, geometry
        if isinstance(data, np.ndarray):
            self.rows = rows_of(data)
        else:
            starts = rows_of(data.indptr[:, None])
            self.rows = rows_of(data.data[:, None])
            self.rows.values, self.rows.data = self.rows.data, starts.data
            self.rows.n, self.rows.d = data.shape
            self.rows.stride = data.indptr.itemsize
            self.rows.columns = rows_of(data.indices[:, None]).data
        self.rows.p = geometry.p
        self.rows.metric = metric.simplest_metric(METRICS.index(geometry.metric), geometry.p)
        self.rule = metric.rule_for(self.rows.metric, CENTERS.index(geometry.center))
        if self.rows.metric == structs.COSINE:
            scales = self.scales = empty(self.rows.n)
            with nogil:
                choose_threads(&job, self.rows.n * (40.0 + self.rows.d))
                metric.measure_scales(&job, &self.rows, &scales[0])
            close_and_check(&job)
            self.rows.scales = &scales[0]

    @property
    def shape(self):
        return self.data.shape

    @property
    def itemsize(self):
        return self.data.dtype.itemsize

    @property
    def is_sparse(self):
        return self.rows.columns != NULL

    @property
    def nbytes(self):
        return (self.data.data if self.is_sparse else self.data).nbytes

    def __len__(self):
        return self.rows.n

    def __getitem__(self, indices):
        """These rows as dense centers. For cosine, those are unit rows."""
        cdef const int64_t[::1] chosen = np.ascontiguousarray(indices, INT64)
        centers = empty((len(indices), self.rows.d), FLOAT32 if self.rows.dtype == F32 else FLOAT64)
        cdef Rows out = rows_of(centers)
        cdef Job job = open_job(1, 0)
        if out.n:
            residuals.copy_as_centers(&job, &self.rows, &chosen[0], &out)
        close_and_check(&job)
        return centers
