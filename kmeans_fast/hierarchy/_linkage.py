"""Agglomerative trees."""

from collections.abc import Callable
from typing import Any

import numpy as np

from kmeans_fast._arrays import FLOAT64, as_matrix, row_chunks
from kmeans_fast._core import binding, hierarchy
from kmeans_fast._geometry import EUCLIDEAN, Geometry, as_measured, check_geometry
from kmeans_fast._options import check_choice, check_threads
from kmeans_fast.hierarchy import _triangle
from kmeans_fast.hierarchy._trees import check_rows, distinct_rows, inverse_of, sorted_tree

METHODS = ("ward", *hierarchy.STORED_METHODS)
SYNONYMS = {"l2": "euclidean", "l1": "manhattan", "cityblock": "manhattan", "matching": "hamming"}
METRICS = (*binding.METRICS, "chebyshev", "precomputed", *_triangle.SCIPY_METRICS)
ORDERED_ROWS = 32  # in a leaf of the k-d tree
LEAST_ORDERED_ROWS = 1000  # fewer do not repay one


def linkage(
    X: Any,
    method: str = "ward",
    metric: str | Callable[[np.ndarray, np.ndarray], float] = "euclidean",
    *,
    p: float = 2.0,
    n_threads: int | None = None,
) -> np.ndarray:
    """Merge the two nearest clusters again and again, from single rows to one cluster.

    Parameters
    ----------
    X : array-like of shape (n_samples, n_features)
        For "precomputed": a square matrix of distances, of which the upper triangle is read, or
        that triangle in SciPy's condensed form.
    method : {"ward", "single", "complete", "average"}, default="ward"
        Ward's takes linear memory, and so does "single" in the library's own metrics. All else
        takes 4 * n_samples ** 2 bytes, and raises MemoryError at once if those are not free.
    metric : str or callable, default="euclidean"
        The library's own are "euclidean", "cosine", "manhattan", "minkowski", "chebyshev" and
        "hamming", which here, as in SciPy, is the share of the columns that differ. Also
        "precomputed", any other of `scipy.spatial.distance.cdist`, or a function of two rows.
        Ward's method takes only "euclidean".
    p, n_threads
        As in `kmeans`.

    Returns
    -------
    float64 ndarray of shape (n_samples - 1, 4)
        SciPy's linkage matrix. Row i joins two nodes into node ``n_samples + i``, and then gives
        its height and its number of rows. The heights ascend.
    """
    n_threads = check_threads(n_threads)
    method = check_choice(method, "method", METHODS)
    geometry = _own_geometry(metric, p)
    if method == "ward" and geometry != EUCLIDEAN:
        raise ValueError(f"Ward's method takes only the euclidean metric, not {metric!r}.")
    if metric != "precomputed" and getattr(X, "ndim", 2) == 1:
        raise ValueError(
            'X must be 2-D. For condensed distances, pass metric="precomputed"; for one column of '
            "values, reshape it with .reshape(-1, 1)."
        )
    if geometry is None:
        values, offsets = _triangle.given(X) if metric == "precomputed" else _triangle.of(X, metric)
        n = len(offsets)
        merges = hierarchy.stored_merges(values, offsets, np.ones(n), method, n_threads)
        return sorted_tree(*merges, np.arange(n))

    X = as_matrix(X)
    check_rows(len(X))
    _check_values(as_measured(X, geometry, n_threads), n_threads)
    # Copies join first, at height 0. Searching among them would take quadratic time.
    distinct, leaves = distinct_rows(X)
    if method in ("ward", "single") and geometry == EUCLIDEAN:
        order = _spatial_order(X, distinct)
        distinct, leaves = distinct[order], inverse_of(order)[leaves]
    sizes = np.bincount(leaves).astype(FLOAT64)
    if method == "ward":
        pairs, heights = hierarchy.ward_merges(near_origin(X, distinct), sizes, n_threads)
    elif method == "single":
        rows = X if np.array_equal(distinct, np.arange(len(X))) else X[distinct]
        pairs, heights = hierarchy.spanning_tree(as_measured(rows, geometry, n_threads), n_threads)
        heights = heights * heights / 2 if geometry.metric == "cosine" else heights
    else:
        triangle = _triangle.measured(X, distinct, geometry, n_threads)
        pairs, heights = hierarchy.stored_merges(*triangle, sizes, method, n_threads)
    return sorted_tree(pairs, heights / (X.shape[1] if geometry.metric == "hamming" else 1), leaves)


def _own_geometry(metric: Any, p: Any) -> Geometry | None:
    if not callable(metric):
        check_choice(metric, "metric", (*METRICS, *SYNONYMS))
        metric = SYNONYMS.get(metric, metric)
    if metric in binding.METRICS:
        return check_geometry(metric, p)
    if p != 2:
        raise ValueError(f'p={p} is for metric="minkowski", not for metric={metric!r}.')
    return Geometry("minkowski", np.inf) if metric == "chebyshev" else None


def _check_values(X: Any, n_threads: int) -> None:
    binding.check_values(X, None, n_threads)
    if getattr(X, "scales", None) is not None and not X.scales.all():
        raise ValueError(f"Row {X.scales.argmin()} of X is all zeros, so has no cosine distance.")


def _spatial_order(X: np.ndarray, rows: np.ndarray) -> np.ndarray:
    if X.shape[1] > hierarchy.MAX_BOXED_COLUMNS or len(rows) < LEAST_ORDERED_ROWS:
        return np.arange(len(rows))
    from scipy.spatial import KDTree

    return KDTree(X[rows], ORDERED_ROWS).indices


def exact_origin(X: np.ndarray) -> np.ndarray:
    """A point near the rows that can be subtracted from each without rounding.

    That holds, by Sterbenz's lemma, in the columns whose values are all within a factor of two.
    The others stay where they are.
    """
    low, high = X.min(axis=0).astype(FLOAT64), X.max(axis=0).astype(FLOAT64)
    return np.where(high - low <= np.minimum(abs(low), abs(high)), low, 0)


def near_origin(X: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """A float64 copy of these rows, moved to where their means lose no digits."""
    origin, moved = exact_origin(X), np.empty((len(rows), X.shape[1]))
    for part in row_chunks(moved):
        np.subtract(X[rows[part]], origin, out=moved[part])
    return moved
