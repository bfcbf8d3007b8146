"""The core as Python sees it: arrays in, the GIL released, and failures turned into exceptions.

Callers pass arrays of the right shape and type. What is in them is checked by the core.
"""

import numpy as np

cimport cython
from cpython.buffer cimport PyBUF_RECORDS_RO, PyBuffer_Release, PyObject_GetBuffer
from cpython.exc cimport PyErr_Occurred
from libc.stdint cimport int32_t, int64_t, uint64_t
from libc.string cimport memcmp, memcpy, memset

from kmeans_fast cimport (
    KMF_CANCELLED, KMF_NO_MEMORY, kmf_default_options, kmf_error, kmf_result,
)
from kmeans_fast._core cimport (
    fit, frame, hartigan, lloyd, macqueen, medoids, metric, online, query, residuals, seeding,
    stepper, structs, sums, survey, update,
)
from kmeans_fast._core.errors cimport describe
from kmeans_fast._core.job cimport Job, allocate, choose_threads, close_job, fail, new_job
from kmeans_fast._core.plan cimport Plan, plan_update
from kmeans_fast._core.prepare cimport Elsewhere, Prepared, prepare, summarize
from kmeans_fast._core.structs cimport F16, F32, F64, U8, Rows


cdef extern from "Python.h":
    int check_signals "PyErr_CheckSignals"()

PRECISIONS = ("int8", "int16", "float32", "exact")
STAGES = ("flat", "boxes", "bounds")
MAX_CLUSTERS = structs.MAX_CLUSTERS
MAX_THREADS = structs.MAX_THREADS
MAX_TRIALS = structs.MAX_TRIALS
SURVEY_CHUNK = structs.SURVEY_CHUNK
HISTORY = np.dtype([("inertia", np.float64), ("n_moved", np.int64)])

cdef object empty = np.empty
cdef object INT32 = np.dtype(np.int32), INT64 = np.dtype(np.int64)
cdef object FLOAT32 = np.dtype(np.float32), FLOAT64 = np.dtype(np.float64)


cdef Rows rows_of(object array) except *:
    """A view of a matrix, valid while the array lives. No typed memoryview takes float16."""
    cdef Py_buffer view
    if type(array) is Matrix:
        return (<Matrix>array).rows
    PyObject_GetBuffer(array, &view, PyBUF_RECORDS_RO)
    cdef Py_ssize_t size = view.itemsize
    cdef Rows rows = structs.dense_rows(
        view.buf, view.shape[0], view.shape[1],
        F64 if size == 8 else F32 if size == 4 else F16 if size == 2 else U8)
    rows.stride = view.strides[0]
    cdef bint contiguous = rows.d == 1 or view.strides[1] == size
    PyBuffer_Release(&view)
    assert contiguous
    return rows


cdef Rows selected_rows(object array, const int64_t[::1] selection) except *:
    cdef Rows rows = rows_of(array)
    if selection is not None:
        rows.selection = &selection[0]
        rows.n = selection.shape[0]
    return rows


cdef object array_of(const Rows* rows):
    """A copy of packed float32 or float64 rows."""
    array = empty((rows.n, rows.d), FLOAT32 if rows.dtype == F32 else FLOAT64)
    memcpy(<void*>rows_of(array).data, rows.data, rows.n * rows.stride)
    return array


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


cdef int close_and_check_from(Job* job, int64_t first_row) except -1:
    """For a piece of X, whose rows an error numbers as X does."""
    if job.argument and job.argument[0] == b"X":
        job.row += first_row
    return close_and_check(job)


include "matrix.pxi"
include "queries.pxi"
include "steppers.pxi"
include "pieces.pxi"
include "online.pxi"
include "medoids.pxi"
include "silhouette.pxi"
