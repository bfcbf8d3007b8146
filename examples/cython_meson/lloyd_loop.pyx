"""A k-means loop of one's own, around the stepper."""

import numpy as np

cimport kmeans_fast as kmf
from libc.stdint cimport int32_t

cdef const kmf.kmf_api* api = kmf.kmf_import()


def cluster(const double[:, ::1] X not None, start, int max_moved=0):
    """Iterate until at most `max_moved` rows move. Return the centers, labels and inertia."""
    cdef double[:, ::1] centers = np.array(start, np.float64, order="C")
    cdef int32_t[::1] labels = np.empty(X.shape[0], np.int32)
    if centers.shape[1] != X.shape[1]:
        raise ValueError("X and start must have the same columns.")

    cdef kmf.kmf_matrix rows = kmf.kmf_packed(&X[0, 0], X.shape[0], X.shape[1], kmf.KMF_FLOAT64)
    cdef kmf.kmf_options options = kmf.kmf_default_options()
    cdef kmf.kmf_error error
    cdef kmf.kmf_stepper* stepper
    cdef kmf.kmf_step step
    cdef kmf.kmf_result result
    cdef kmf.kmf_status status
    cdef double* center_values = &centers[0, 0]
    options.error = &error
    with nogil:
        status = api.stepper_create(&rows, centers.shape[0], &options, &stepper)
        while status == kmf.KMF_OK:
            status = api.stepper_step(stepper, center_values, &step)
            if status == kmf.KMF_OK and step.n_moved <= max_moved:
                status = api.stepper_finish(stepper, center_values, &labels[0], &result)
                break
        api.stepper_free(stepper)
    if status != kmf.KMF_OK:
        raise ValueError(error.message.decode())
    return np.asarray(centers), np.asarray(labels), result.inertia
