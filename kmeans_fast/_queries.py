"""Single passes over X with given centers."""

from functools import partial
from operator import add
from typing import Any

import numpy as np

from kmeans_fast._arrays import (
    FLOAT64,
    as_centers,
    as_indices,
    as_matrix,
    as_weights,
    center_dtype,
)
from kmeans_fast._core import binding
from kmeans_fast._geometry import check_geometry, directed_weights
from kmeans_fast._options import check_int, check_threads
from kmeans_fast._passes import Passes
from kmeans_fast._pieces import Piece, Pieces, as_rows, assign_rows

NEIGHBOR = np.dtype([("distance", np.float64), ("index", np.int32)])


def assign(
    X: Any, centers: Any, *, metric: str = "euclidean", p: float = 2.0, n_threads: int | None = None
) -> np.ndarray:
    """Label each row of X with its nearest center.

    Parameters
    ----------
    X : array-like or sparse matrix of shape (n_samples, n_features)
        A chunked array is read a piece at a time. For a Dask array the result is lazy.
    centers : array-like of shape (n_clusters, n_features)
        Its dtype need not be that of X; neither is narrowed.
    metric, p, n_threads
        As in `kmeans`.

    Returns
    -------
    labels : int32 ndarray of shape (n_samples,)
        Ties go to the lowest index.
    """
    n_threads = check_threads(n_threads)
    X = as_rows(X, n_threads, 0, check_geometry(metric, p))
    return label(X, as_centers(centers, X), n_threads)


def label(X: Any, centers: np.ndarray, n_threads: int) -> Any:
    if isinstance(X, Pieces):
        return X.apply(partial(assign_rows, centers.copy()), np.int32)
    return binding.assign(X, centers, n_threads)


def label_and_measure(
    X: Any, centers: np.ndarray, weights: np.ndarray | None, n_threads: int
) -> tuple[Any, float, np.ndarray]:
    """The labels, inertia and sizes. Pieces have their weights already."""
    if not isinstance(X, Pieces):
        labels, inertia = binding.assign_and_measure(X, centers, weights, n_threads)
        return labels, inertia, np.bincount(labels, minlength=len(centers))
    sizes = X.relabel(centers, partial(_count_labels, len(centers)), add)
    inertia = Passes(X).measure(centers)
    return X.take_labels(centers), inertia, sizes


def _count_labels(n_clusters: int, piece: Piece, labels: np.ndarray) -> np.ndarray:
    return np.bincount(labels, minlength=n_clusters)


def measure(X: Any, centers: np.ndarray, weights: Any, n_threads: int) -> float:
    weights = as_weights(weights, len(X))
    if not isinstance(X, Pieces):
        return binding.assign_and_measure(X, centers, weights, n_threads)[1]
    check_weights(weights)
    X.begin_fit(weights)
    return label_and_measure(X, centers, weights, n_threads)[1]


def check_weights(weights: np.ndarray | None) -> None:
    if weights is not None:
        binding.check_values(np.broadcast_to(0.0, (len(weights), 1)), weights, 1)


def counted_weights(X: Any, weights: np.ndarray | None) -> np.ndarray | None:
    """The checked weights of a fit, of which some must count."""
    check_weights(weights)
    if weights is not None and not weights.any():
        raise ValueError("sample_weight is all zeros: at least one weight must be positive.")
    weights = directed_weights(X, weights)
    if weights is not None and not weights.any():
        raise ValueError("Every row of X that has weight is all zeros, so has no direction.")
    return weights


def check_values(X: Any, weights: np.ndarray | None, n_threads: int) -> None:
    if isinstance(X, Pieces):
        check_weights(weights)
        Passes(X).survey(np.zeros(X.shape[1] + binding.SURVEY_CHUNK), 1)
    else:
        binding.check_values(X, weights, n_threads)


def nearest(
    X: Any,
    centers: Any,
    n_nearest: int = 1,
    *,
    metric: str = "euclidean",
    p: float = 2.0,
    n_threads: int | None = None,
) -> tuple[np.ndarray, np.ndarray]:
    """Find each row's nearest centers and its distances to them.

    Parameters
    ----------
    X, centers, metric, p, n_threads
        As in `assign`.
    n_nearest : int, default=1
        From 1 to n_clusters.

    Returns
    -------
    distances : float64 ndarray of shape (n_samples, n_nearest)
        Not squared, and ascending along each row.
    indices : int32 ndarray of shape (n_samples, n_nearest)
        Ties go to the lowest index.
    """
    n_threads = check_threads(n_threads)
    X = as_rows(X, n_threads, 0, check_geometry(metric, p))
    centers = as_centers(centers, X)
    rank = check_int(n_nearest, "n_nearest", most=len(centers))
    if not isinstance(X, Pieces):
        return binding.nearest(X, centers, rank, n_threads)
    found = X.apply(partial(_neighbors, centers.copy(), rank), NEIGHBOR, rank)
    return found["distance"].copy(), found["index"].copy()


def nearest_one(
    X: Any, centers: np.ndarray, n_threads: int, selection: np.ndarray | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """The distances and labels of checked rows, as vectors."""
    distances, labels = binding.nearest(X, centers, 1, n_threads, 0, selection)
    return distances[:, 0], labels[:, 0]


def _neighbors(
    centers: np.ndarray, rank: int, rows: np.ndarray, n_threads: int, first: int
) -> np.ndarray:
    found = np.empty((len(rows), rank), NEIGHBOR)
    found["distance"], found["index"] = binding.nearest(rows, centers, rank, n_threads, first)
    return found


def all_distances(X: Any, centers: np.ndarray, n_threads: int) -> Any:
    """The n by k distances between checked arrays: float32 if both are, as in scikit-learn."""
    dtype = np.result_type(center_dtype(X), centers)
    if isinstance(X, Pieces):
        return X.apply(partial(_distances, centers.astype(FLOAT64), dtype), dtype, len(centers))
    return _distances(centers, dtype, X, n_threads, 0)


def _distances(
    centers: np.ndarray, dtype: np.dtype, rows: np.ndarray, n_threads: int, first: int
) -> np.ndarray:
    distances = np.empty((len(rows), len(centers)), dtype)
    centers = np.ascontiguousarray(centers, FLOAT64)
    binding.all_distances(rows, centers, distances, n_threads, first)
    return distances


def update_centers(
    centers: Any,
    counts: Any,
    X: Any,
    labels: Any,
    *,
    sample_weight: Any = None,
    n_threads: int | None = None,
) -> tuple[np.ndarray, np.ndarray]:
    """Add rows to running means. The arguments are not changed.

    Parameters
    ----------
    centers : array-like of shape (n_clusters, n_features)
        The means so far.
    counts : array-like of shape (n_clusters,)
        The weight behind each. At 0, the first rows to join replace the center.
    X : array-like of shape (n_samples, n_features)
    labels : integer array-like of shape (n_samples,)
        The center that each row joins.
    sample_weight : array-like of shape (n_samples,), optional
    n_threads : int, optional
        As in `kmeans`.

    Returns
    -------
    centers : float64 ndarray of shape (n_clusters, n_features)
        float64 whatever the input, since a float32 mean stops moving at large counts.
    counts : float64 ndarray of shape (n_clusters,)
    """
    X = as_matrix(X)
    centers = as_centers(centers, X).astype(FLOAT64, order="C")
    counts = np.array(as_weights(np.asarray(counts), len(centers), "counts"))
    labels = np.require(as_indices(labels, len(X), len(centers), "labels"), np.int32, ["C", "A"])
    weights = as_weights(sample_weight, len(X))
    binding.update_centers(centers, counts, X, labels, weights, check_threads(n_threads))
    return centers, counts
