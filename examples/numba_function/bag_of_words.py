"""Counts how many descriptors fall on each word of a vocabulary, inside a numba function."""

import ctypes
from ctypes import CFUNCTYPE, c_int32, c_int64, c_void_p

import numba
import numpy as np

import kmeans_fast

KMF_FLOAT32 = 0


class Api(ctypes.Structure):
    """The start of kmf_api, as far as it is used here."""

    _fields_ = (
        ("version", c_int64),
        ("message", c_void_p),
        ("assign", CFUNCTYPE(c_int32, *[c_void_p] * 5)),
    )


_assign = Api.from_address(kmeans_fast.get_api_address()).assign


@numba.njit(nogil=True)
def _matrix(array: np.ndarray) -> np.ndarray:
    """A kmf_matrix is five 64-bit words."""
    rows, columns = array.shape
    return np.array([np.int64(array.ctypes.data), rows, columns, array.strides[0], KMF_FLOAT32])


@numba.njit("int64[::1](float32[:, ::1], float32[:, ::1])", nogil=True)
def histogram(descriptors: np.ndarray, vocabulary: np.ndarray) -> np.ndarray:
    labels = np.empty(len(descriptors), np.int32)
    rows, centers = _matrix(descriptors), _matrix(vocabulary)
    # Passing `.ctypes`, not `.ctypes.data`, keeps an array alive during the call.
    if _assign(rows.ctypes, centers.ctypes, labels.ctypes, 0, 0):
        raise ValueError("The arrays are empty, differ in their columns or are not finite.")
    counts = np.zeros(len(vocabulary), np.int64)
    for label in labels:
        counts[label] += 1
    return counts
