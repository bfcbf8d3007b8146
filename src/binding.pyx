"""The core as Python sees it: arrays in, the GIL released, and failures turned into exceptions.

Callers pass arrays of the right shape and type. What is in them is checked by the core.
"""

import numpy as np

cimport cython
from cpython.buffer cimport PyBUF_RECORDS_RO, PyBuffer_Release, PyObject_GetBuffer
from cpython.exc cimport PyErr_Occurred
from libc.stdint cimport int32_t, int64_t, uint64_t
from libc.string cimport memcpy

from kmeans_fast cimport KMF_NO_MEMORY, kmf_error
from kmeans_fast._core cimport lloyd, query, seeding, structs, update
from kmeans_fast._core.errors cimport describe
from kmeans_fast._core.job cimport Job, choose_threads, close_job, new_job
from kmeans_fast._core.prepare cimport Prepared, prepare
from kmeans_fast._core.structs cimport F16, F32, F64, U8, Rows
from kmeans_fast._core.survey cimport survey_weights


cdef extern from "Python.h":
    int check_signals "PyErr_CheckSignals"()

PRECISIONS = ("int8", "int16", "float32", "exact")
STAGES = ("flat", "boxes", "bounds")
MAX_CLUSTERS = structs.MAX_CLUSTERS
MAX_THREADS = structs.MAX_THREADS
MAX_TRIALS = structs.MAX_TRIALS

cdef object empty = np.empty
cdef object INT32 = np.dtype(np.int32), INT64 = np.dtype(np.int64)
cdef object FLOAT32 = np.dtype(np.float32), FLOAT64 = np.dtype(np.float64)


cdef Rows rows_of(object array) except *:
    """A view of a matrix, valid while the array lives. No typed memoryview takes float16."""
    cdef Py_buffer view
    PyObject_GetBuffer(array, &view, PyBUF_RECORDS_RO)
    cdef Py_ssize_t size = view.itemsize
    cdef Rows rows = Rows(
        <const char*>view.buf, NULL, view.shape[0], view.shape[1], view.strides[0],
        F64 if size == 8 else F32 if size == 4 else F16 if size == 2 else U8)
    cdef bint contiguous = rows.d == 1 or view.strides[1] == size
    PyBuffer_Release(&view)
    assert contiguous
    return rows


cdef inline const double* weights_of(const double[::1] weights) noexcept:
    if weights is None:
        return NULL
    return &weights[0]


cdef int signal_raised(void* context) noexcept nogil:
    with gil:
        return check_signals()  # the exception stays set, for `check` to pass on


cdef Job open_job(int n_threads, int64_t max_memory) noexcept:
    cdef Job job = new_job(n_threads, max_memory)
    job.interrupted = signal_raised
    return job


cdef int check(const Job* job) except -1:
    cdef kmf_error error
    if not job.status:
        return 0
    if PyErr_Occurred():
        return -1
    describe(job, &error)
    raise (MemoryError if job.status == KMF_NO_MEMORY else ValueError)(error.message.decode())


cdef int close_and_check(Job* job) except -1:
    close_job(job)
    return check(job)


def seed_of_start(uint64_t seed, int64_t start):
    return seeding.seed_of_start(seed, start)


def check_values(X, const double[::1] weights, int n_threads, const char* name=b"X"):
    """Raise what a fit would raise about the values in X and the weights."""
    cdef Rows rows = rows_of(X)
    cdef const double* weight_values = weights_of(weights)
    cdef Job job = open_job(n_threads, 0)
    with nogil:
        choose_threads(&job, rows.n * rows.d)
        survey_weights(&job, weight_values, &rows, "sample_weight")
        query.check_input(&job, &rows, NULL, name)
    close_and_check(&job)


def assign(X, centers, int n_threads):
    cdef Rows rows = rows_of(X), center_rows = rows_of(centers)
    cdef Job job = open_job(n_threads, 0)
    labels = empty(rows.n, INT32)
    cdef int32_t[::1] out = labels
    with nogil:
        query.nearest(&job, &rows, &center_rows, 1, &out[0], NULL)
    close_and_check(&job)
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


def nearest(X, centers, double[:, ::1] distances, int32_t[:, ::1] indices, int n_threads):
    cdef Rows rows = rows_of(X), center_rows = rows_of(centers)
    cdef Job job = open_job(n_threads, 0)
    with nogil:
        query.nearest(&job, &rows, &center_rows, indices.shape[1], &indices[0, 0], &distances[0, 0])
    close_and_check(&job)


def all_distances(X, centers, out, int n_threads):
    cdef Rows rows = rows_of(X), center_rows = rows_of(centers), out_rows = rows_of(out)
    cdef Job job = open_job(n_threads, 0)
    with nogil:
        query.all_distances(&job, &rows, &center_rows, <void*>out_rows.data, out_rows.dtype)
    close_and_check(&job)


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
    cdef lloyd.Progress progress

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

    cdef lloyd.StoppingRule rule

    def __cinit__(self, double variance, double tol, double inertia_tol):
        self.rule = lloyd.stopping_rule(variance, tol, inertia_tol)

    def reached(self, Step step not None):
        return lloyd.has_converged(&self.rule, &step.progress)


@cython.final
cdef class DenseStepper:
    """Seeds and steps Lloyd's algorithm on one preparation of X, or of the `selection` of its rows.

    Not for two threads at once, nor for use after an error.
    """

    cdef Job job
    cdef Prepared data
    cdef lloyd.Lloyd state
    cdef object arrays  # kept alive for the core
    cdef object center_dtype
    cdef tuple center_shape
    cdef int64_t n_iter

    def __cinit__(
        self, X, int64_t n_clusters, const double[::1] weights, const int64_t[::1] selection,
        int n_threads, int64_t max_memory,
    ):
        cdef Rows rows = rows_of(X)
        cdef const double* weight_values = weights_of(weights)
        if selection is not None:
            rows.selection = &selection[0]
            rows.n = selection.shape[0]
        self.arrays = (X, weights, selection)
        self.center_dtype = FLOAT32 if rows.dtype == F32 else FLOAT64
        self.center_shape = (n_clusters, rows.d)
        self.job = open_job(n_threads, max_memory)
        with nogil:
            prepare(&self.data, &self.job, &rows, weight_values, n_clusters)
        check(&self.job)
        lloyd.open_lloyd(&self.state, &self.data)
        self.state.centers_name = "init"

    def __dealloc__(self):
        close_job(&self.job)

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

    def seed(self, uint64_t seed, int n_trials):
        """Greedy k-means++: k indices into the selected rows, and how many are distinct."""
        indices = empty(self.data.k, INT64)
        cdef int64_t[::1] out = indices
        cdef int64_t n_distinct
        with nogil:
            n_distinct = seeding.kmeans_plusplus(&self.data, seed, n_trials, &out[0])
        check(&self.job)
        return indices, n_distinct

    def step(self, centers):
        """Assign the rows to the centers, and return the Step that holds their clusters' means."""
        cdef Step step = Step.__new__(Step)
        step.centers = empty(self.center_shape, self.center_dtype)
        cdef Rows given = rows_of(centers), updated = rows_of(step.centers)
        with nogil:
            step.progress = lloyd.step(&self.state, &given, &updated)
        check(&self.job)
        self.n_iter += 1
        step.n_iter = self.n_iter
        return step

    def finish(self, centers):
        """End a start: its final centers, labels, inertia, sizes and number of empty clusters."""
        centers = centers.copy()
        labels = empty(self.data.table.X.n, INT32)
        sizes = empty(self.data.k, INT64)
        cdef Rows final = rows_of(centers)
        cdef int32_t[::1] label_view = labels
        cdef int64_t[::1] size_view = sizes
        cdef double inertia
        with nogil:
            inertia = lloyd.finish(&self.state, &final, &label_view[0])
        check(&self.job)
        memcpy(&size_view[0], self.state.sums.sizes, self.data.k * sizeof(int64_t))
        self.n_iter = 0
        return centers, labels, inertia, sizes, lloyd.count_empty(&self.state)
