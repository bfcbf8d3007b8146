"""From data as users hold it to arrays that the core reads in place.

Shapes and types are checked here. Values are checked by the core, in a pass that it makes anyway.
"""

import sys
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from kmeans_fast._hardware import check_fits

FLOAT32, FLOAT64 = np.dtype(np.float32), np.dtype(np.float64)
IN_PLACE = frozenset({FLOAT32, FLOAT64, np.dtype(np.float16), np.dtype(np.uint8)})
CHUNK_BYTES = 1 << 19


def as_matrix(data: Any, name: str = "X") -> np.ndarray:
    """A 2-D array of a dtype in IN_PLACE with contiguous rows, after one conversion at most."""
    matrix = data if type(data) is np.ndarray else _from_container(data, name)
    if matrix.ndim != 2 or not matrix.size:
        check_shape(matrix.shape, name)
    if matrix.dtype in IN_PLACE and matrix.strides[1] == matrix.itemsize and matrix.flags.aligned:
        return matrix
    dtype = _working_dtype([_as_numbers(matrix[:1], name).dtype])
    _check_copy_fits(matrix.size * dtype.itemsize, name)
    converted = np.empty(matrix.shape, dtype)
    for rows in row_chunks(converted):
        converted[rows] = _as_numbers(matrix[rows], name)
    return converted


def check_shape(shape: tuple[int, ...], name: str) -> None:
    if len(shape) != 2:
        raise ValueError(
            f"{name} must be 2-D, rows by columns, but has shape {shape}. Reshape your data "
            "with .reshape(-1, 1) if it is one column, or .reshape(1, -1) if it is one row."
        )
    if 0 in shape:
        what, kind = ("columns", "feature") if shape[0] else ("rows", "sample")
        raise ValueError(
            f"{name} has no {what}: 0 {kind}(s) (shape={shape}) while a minimum of 1 is required."
        )


def _check_copy_fits(size: int, name: str) -> None:
    check_fits(
        size,
        f"A copy of {name}",
        "A memory map of float32, float64, float16 or uint8 rows needs no copy; kmeans and assign "
        "also read h5py, zarr and Dask arrays a piece at a time.",
    )


def is_chunked(data: Any) -> bool:
    """Whether it is an array whose rows are fetched by slicing, like those of h5py and zarr."""
    kind = type(data)
    in_memory = ("__array_interface__", "__dlpack__", "columns", "iloc", "nnz")
    return (
        hasattr(kind, "__getitem__")
        and not any(hasattr(kind, name) for name in in_memory)
        and hasattr(data, "shape")
        and isinstance(getattr(data, "dtype", None), np.dtype)
    )


def is_mapped(array: Any) -> bool:
    while isinstance(array, np.ndarray | memoryview):
        array = array.base if isinstance(array, np.ndarray) else array.obj
    return type(array).__name__ == "mmap"


def row_chunks(matrix: np.ndarray, least: int = 64) -> Iterator[slice]:
    """Pieces that stay in the cache, need no large temporaries and let Ctrl-C in between them."""
    step = max(CHUNK_BYTES // matrix[0].nbytes, least)
    return (slice(start, start + step) for start in range(0, len(matrix), step))


def as_centers(centers: Any, X: Any, name: str = "centers") -> np.ndarray:
    """Centers for the rows of X, in float32 or float64, with no value changed."""
    matrix = as_matrix(centers, name)
    if matrix.shape[1] != X.shape[1]:
        raise ValueError(f"{name} has {matrix.shape[1]} columns, but X has {X.shape[1]}.")
    return matrix if matrix.itemsize >= 4 else matrix.astype(FLOAT64, order="C")


def center_dtype(X: Any) -> np.dtype:
    return FLOAT32 if X.itemsize == 4 else FLOAT64


def in_center_dtype(rows: np.ndarray, X: Any) -> np.ndarray:
    return np.ascontiguousarray(rows, center_dtype(X))


def as_vector(data: Any, length: int, name: str) -> np.ndarray:
    """A 1-D array of numbers, one for each of `length` things."""
    vector = _as_numbers(as_array(data, name), name)
    if vector.shape != (length,):
        raise ValueError(f"{name} must have shape ({length},), but has shape {vector.shape}.")
    return vector


def as_weights(weights: Any, length: int, name: str = "sample_weight") -> np.ndarray | None:
    if weights is None:
        return None
    if isinstance(weights, int | float | np.number):
        weights = np.full(length, weights)
    return np.require(as_vector(weights, length, name), FLOAT64, ["C", "A"])


def as_indices(data: Any, length: int, limit: int, name: str) -> np.ndarray:
    """`length` integers from 0 up to but excluding `limit`."""
    indices = as_vector(data, length, name)
    if indices.dtype.kind not in "iu":
        raise TypeError(f"{name} must hold integers, but its dtype is {indices.dtype}.")
    if indices.min() < 0 or indices.max() >= limit:
        at = np.argmax((indices < 0) | (indices >= limit))
        raise ValueError(f"{name}[{at}] is {indices[at]}, outside the range 0 to {limit - 1}.")
    return indices


def _working_dtype(dtypes: Iterable[np.dtype]) -> np.dtype:
    """Like scikit-learn, keep float32 and take float64 for the rest, unless less loses nothing."""
    native = {dtype.newbyteorder("=") for dtype in dtypes}
    if all(dtype.kind == "b" or dtype == np.uint8 for dtype in native):
        return np.dtype(np.uint8)
    common = np.result_type(*native)
    return common if common in IN_PLACE else FLOAT64


def refuse_sparse(data: Any, name: str) -> None:
    sparse = sys.modules.get("scipy.sparse")
    if sparse and sparse.issparse(data):
        raise TypeError(
            f"{name} is sparse, but dense data is required. Convert it with .toarray()."
        )


def _from_container(data: Any, name: str) -> np.ndarray:
    refuse_sparse(data, name)
    if hasattr(data, "collect"):
        raise TypeError(f"{name} is a lazy frame. Pass the result of .collect().")
    if hasattr(data, "npartitions") and hasattr(data, "columns"):
        raise TypeError(f"{name} is a Dask frame, which this call needs in memory: use .compute().")
    if is_chunked(data):
        _check_copy_fits(np.prod(data.shape) * data.dtype.itemsize, name)
        return as_array(data[:] if data.shape else data, name)
    if not hasattr(data, "columns") or 0 in data.shape:
        return as_array(data, name)
    if hasattr(data, "iloc"):  # pandas
        dtypes = set(data.dtypes)
        if len(dtypes) == 1 and dtypes <= IN_PLACE and (data.size < CHUNK_BYTES or _is_block(data)):
            return data.to_numpy()
        return _from_columns(data.items(), name)
    names = getattr(data, "column_names", data.columns)  # pyarrow, polars
    return _from_columns(((label, data[label]) for label in names), name)


def _is_block(frame: Any) -> bool:
    """Whether a pandas frame is one array underneath, so that `to_numpy` copies nothing."""
    return np.may_share_memory(frame.iloc[:1].to_numpy(), frame.iloc[:, 0].to_numpy())


def _from_columns(named_columns: Iterable[tuple[Any, Any]], name: str) -> np.ndarray:
    columns = []
    for label, column in named_columns:
        where = f"Column {label!r} of {name}"
        columns.append(_as_numbers(as_array(column, where), where))
        if columns[-1].ndim != 1:
            raise ValueError(f"{where} holds more than one number in each row.")
    dtype = _working_dtype(column.dtype for column in columns)
    matrix = np.empty((len(columns[0]), len(columns)), dtype)
    for rows in row_chunks(matrix, least=1024):
        for j, column in enumerate(columns):
            matrix[rows, j] = column[rows]
    return matrix


def as_array(data: Any, name: str) -> np.ndarray:
    masked = sys.modules.get("numpy.ma")
    if masked and isinstance(data, masked.MaskedArray) and data.mask.any():
        place = ", column ".join(map(str, np.argwhere(data.mask)[0]))
        raise ValueError(f"{name} has masked values, first at row {place}. Fill or drop them.")
    try:
        return np.asarray(data)
    except ValueError as error:
        raise ValueError(f"{name} is not a rectangular array: {error}") from error


def _as_numbers(array: np.ndarray, name: str) -> np.ndarray:
    kind = array.dtype.kind
    if kind in "biuf":
        return array
    if kind == "c":
        raise ValueError(f"Complex data not supported: {name} has dtype {array.dtype}.")
    if kind in "SUT" or (kind == "O" and any(isinstance(x, str | bytes) for x in array.flat)):
        raise ValueError(f"{name} holds text, not numbers. Encode it or drop it.")
    if kind in "mM":
        raise ValueError(f"{name} holds dates or durations, not numbers. Convert or drop it.")
    if kind == "O" and (pandas := sys.modules.get("pandas")):
        array = np.where(pandas.isna(array), np.nan, array)  # float() refuses pandas.NA
    try:
        return array.astype(FLOAT64, order="C", casting="unsafe" if kind == "O" else "safe")
    except (TypeError, ValueError, OverflowError) as error:
        raise TypeError(f"{name} holds values that are not real numbers: {error}") from error
