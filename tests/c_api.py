"""The C API through ctypes, transcribed from the header."""

import ctypes
from ctypes import (
    CFUNCTYPE,
    POINTER,
    c_char,
    c_char_p,
    c_double,
    c_int,
    c_int64,
    c_uint64,
    c_void_p,
)

import numpy as np

import kmeans_fast

STATUSES = (
    "OK BAD_ARGUMENT NO_MEMORY OVER_BUDGET CANCELLED NOT_FINITE OVERFLOW UNDERFLOW NEGATIVE_WEIGHT "
    "NO_WEIGHT BAD_LABEL"
).split()
DTYPES = ["float32", "float64", "float16", "uint8"]
Cancel = CFUNCTYPE(c_int, c_void_p)


def struct(**fields):
    return type("Struct", (ctypes.Structure,), {"_fields_": list(fields.items())})


Matrix = struct(data=c_void_p, n_rows=c_int64, n_columns=c_int64, row_stride=c_int64, dtype=c_int64)
Error = struct(row=c_int64, column=c_int64, message=c_char * 160)
Step = struct(n_iter=c_int64, n_moved=c_int64, inertia=c_double, converged=c_int64)
Result = struct(n_iter=c_int64, n_empty=c_int64, inertia=c_double, converged=c_int64)
Options = struct(
    size=c_int64,
    sample_weight=c_void_p,
    n_threads=c_int64,
    max_memory=c_int64,
    cancel=Cancel,
    cancel_context=c_void_p,
    error=POINTER(Error),
    seed=c_uint64,
    n_local_trials=c_int64,
    n_init=c_int64,
    max_iter=c_int64,
    tol=c_double,
    inertia_tol=c_double,
    metric=c_int64,
    p=c_double,
    center=c_int64,
)


def function(arguments, result=ctypes.c_int32):
    """`arguments` has a p for each pointer and an i for each int64."""
    return CFUNCTYPE(result, *({"p": c_void_p, "i": c_int64}[kind] for kind in arguments))


Api = struct(
    version=c_int64,
    message=CFUNCTYPE(c_char_p, ctypes.c_int32),
    assign=function("ppppp"),
    nearest=function("ppippp"),
    update_centers=function("ppippp"),
    kmeans_plusplus=function("pippp"),
    fit=function("pippppp"),
    stepper_create=function("pipp"),
    stepper_step=function("ppp"),
    stepper_finish=function("pppp"),
    stepper_free=function("p", None),
    index_create=function("ppp"),
    index_workspace=function("p", c_int64),
    index_query=function("ppipppp"),
    index_free=function("p", None),
)
api = Api.from_address(kmeans_fast.get_api_address())


def matrix(array, **changes):
    result = Matrix(
        array.ctypes.data, *array.shape, array.strides[0], DTYPES.index(array.dtype.name)
    )
    result.array = array
    for name, value in changes.items():
        setattr(result, name, value)
    return result


def options(**fields):
    defaults = {"size": ctypes.sizeof(Options), "n_init": 1, "max_iter": 300, "tol": 1e-4, "p": 2}
    return Options(**{**defaults, "error": ctypes.pointer(Error()), **fields})


def call(name, *arguments):
    """Calls with arrays and structs by address, and returns the status's name."""

    def convert(argument):
        if isinstance(argument, np.ndarray):
            return argument.ctypes.data
        return ctypes.addressof(argument) if isinstance(argument, ctypes.Structure) else argument

    return STATUSES[getattr(api, name)(*map(convert, arguments))]
