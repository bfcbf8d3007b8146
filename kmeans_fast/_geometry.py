"""Metrics and center rules, and the sparse or dense rows that they apply to."""

import sys
from typing import Any, NamedTuple

import numpy as np

from kmeans_fast._arrays import FLOAT32, FLOAT64, as_matrix, check_shape
from kmeans_fast._core.binding import CENTERS, METRICS, Matrix, has_meaning
from kmeans_fast._options import check_choice, check_tolerance

SAME_DIRECTION = 1e-13  # a cosine distance that rounding can account for


class Geometry(NamedTuple):
    metric: str = "euclidean"
    p: float = 2.0
    center: str = "auto"


EUCLIDEAN = Geometry()


def check_geometry(metric: Any, p: Any = 2.0, center: Any = "auto") -> Geometry:
    """EUCLIDEAN itself, if that is what the arguments come to."""
    if metric is EUCLIDEAN.metric and center is EUCLIDEAN.center and type(p) is float and p == 2:
        return EUCLIDEAN
    metric, center = (
        check_choice(metric, "metric", METRICS),
        check_choice(center, "center", CENTERS),
    )
    if isinstance(p, int | float | np.number) and not p >= 1:
        raise ValueError(f"p must be at least 1, not {p}.")
    p = check_tolerance(p, "p")
    if p != 2 and metric != "minkowski":
        raise ValueError(f'p={p} is for metric="minkowski", not for metric={metric!r}.')
    if not has_meaning(metric, p, center):
        cause = "categories have no order" if metric == "hamming" else "row lengths would matter"
        raise ValueError(f"center={center!r} has no meaning with metric={metric!r}: {cause}.")
    if metric == "minkowski" and p == 2:
        metric = "euclidean"
    return (
        EUCLIDEAN
        if metric == "euclidean" and center in ("auto", "mean")
        else Geometry(metric, p, center)
    )


def is_sparse(data: Any) -> bool:
    if type(data) is Matrix:
        return data.is_sparse
    sparse = sys.modules.get("scipy.sparse")
    return sparse is not None and sparse.issparse(data)


def as_measured(data: Any, geometry: Geometry, n_threads: int) -> "np.ndarray | Matrix":
    """Rows in memory as the core takes them: a plain array if they are dense and Euclidean."""
    if type(data) is np.ndarray or not is_sparse(data):
        matrix = as_matrix(data)
        return matrix if geometry == EUCLIDEAN else Matrix(matrix, geometry, n_threads)
    if geometry.metric not in ("euclidean", "cosine") or geometry.center in ("median", "mode"):
        raise TypeError(
            "X is sparse, which takes the euclidean or cosine metric with mean or medoid centers. "
            "Convert it with .toarray()."
        )
    return Matrix(_as_csr(data), geometry, n_threads)


def geometry_of(X: Any) -> Geometry:
    return getattr(X, "geometry", EUCLIDEAN)


def data_of(X: Any) -> Any:
    """The array or CSR matrix under measured rows."""
    return X.data if type(X) is Matrix else X


def like(X: Any, rows: Any, n_threads: int) -> "np.ndarray | Matrix":
    """Other rows, in the metric of X."""
    return as_measured(rows, geometry_of(X), n_threads)


def directed_weights(X: Any, weights: np.ndarray | None) -> np.ndarray | None:
    """For cosine, a row of zeros has no weight. NaN and negative weights stay, to be refused."""
    if getattr(X, "scales", None) is None or X.scales.all():
        return weights
    if weights is None:
        return (X.scales != 0).astype(np.float64)
    return np.where((X.scales == 0) & (weights > 0) & (weights < np.inf), 0, weights)


def as_costs(X: Any, distances: np.ndarray) -> np.ndarray:
    """Each row's term of the inertia, from its distance."""
    return np.square(distances) if geometry_of(X).metric == "euclidean" else distances


def _as_csr(matrix: Any) -> Any:
    """Floats, ascending columns, and no duplicates or stored zeros, after one copy at most."""
    check_shape(matrix.shape, "X")
    if matrix.dtype.kind not in "biuf":
        raise ValueError(f"Complex data not supported: X has dtype {matrix.dtype}.")
    dtype = FLOAT32 if matrix.dtype.newbyteorder("=") == FLOAT32 else FLOAT64
    if matrix.format == "csr" and matrix.dtype == dtype and _is_canonical(matrix):
        return matrix
    if matrix.format != "csr":  # duplicates are added up in the matrix's own dtype, as toarray does
        matrix = matrix.tocsr(copy=True)
    else:
        _is_canonical(matrix := matrix.copy())
    matrix.has_canonical_format = matrix.has_sorted_indices = False
    matrix.sum_duplicates()
    matrix.eliminate_zeros()
    matrix.data = np.require(matrix.data, dtype, ["C", "A"])
    index_dtype = np.promote_types(matrix.indices.dtype, matrix.indptr.dtype)
    matrix.indices = np.require(matrix.indices, index_dtype, ["C", "A"])
    matrix.indptr = np.require(matrix.indptr, index_dtype, ["C", "A"])
    return matrix


def _is_canonical(matrix: Any) -> bool:
    """SciPy's own flags may be stale, and setting them would write to the user's matrix."""
    starts, n_entries = matrix.indptr, int(matrix.indptr[-1])
    columns = matrix.indices[:n_entries]
    if (
        len(starts) != matrix.shape[0] + 1
        or starts[0] != 0
        or (starts[1:] < starts[:-1]).any()
        or n_entries > min(len(matrix.indices), len(matrix.data))
        or (n_entries and not 0 <= columns.min() <= columns.max() < matrix.shape[1])
    ):
        raise ValueError("X is not a valid CSR matrix: its indices or indptr are out of range.")
    ascends = np.ones(n_entries + 1, bool)
    np.greater(columns[1:], columns[:-1], out=ascends[1:n_entries])
    ascends[starts] = True
    return bool(
        ascends.all()
        and np.count_nonzero(matrix.data[:n_entries] != 0) == n_entries
        and starts.dtype == columns.dtype in (np.int32, np.int64)
        and all(a.flags.c_contiguous and a.flags.aligned for a in (starts, columns, matrix.data))
    )
