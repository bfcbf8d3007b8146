"""Single passes over X with given centers."""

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
from kmeans_fast._options import check_int, check_threads


def assign(X: Any, centers: Any, *, n_threads: int | None = None) -> np.ndarray:
    """Label each row of X with its nearest center.

    Parameters
    ----------
    X : array-like of shape (n_samples, n_features)
    centers : array-like of shape (n_clusters, n_features)
        Its dtype need not be that of X; neither is narrowed.
    n_threads : int, optional
        As in `kmeans`.

    Returns
    -------
    labels : int32 ndarray of shape (n_samples,)
        Ties go to the lowest index.
    """
    X = as_matrix(X)
    return binding.assign(X, as_centers(centers, X), check_threads(n_threads))


def nearest(
    X: Any, centers: Any, n_nearest: int = 1, *, n_threads: int | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """Find each row's nearest centers and its distances to them.

    Parameters
    ----------
    X, centers, n_threads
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
    X = as_matrix(X)
    centers = as_centers(centers, X)
    shape = (len(X), check_int(n_nearest, "n_nearest", most=len(centers)))
    distances, indices = np.empty(shape), np.empty(shape, np.int32)
    binding.nearest(X, centers, distances, indices, check_threads(n_threads))
    return distances, indices


def all_distances(X: np.ndarray, centers: np.ndarray, n_threads: int) -> np.ndarray:
    """The n by k distances between checked arrays: float32 if both are, as in scikit-learn."""
    distances = np.empty((len(X), len(centers)), np.result_type(center_dtype(X), centers))
    binding.all_distances(X, np.ascontiguousarray(centers, FLOAT64), distances, n_threads)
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
