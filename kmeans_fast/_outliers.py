"""How unusual each row is, given the clusters."""

from typing import Any

import numpy as np

from kmeans_fast._arrays import as_centers, as_vector
from kmeans_fast._geometry import SAME_DIRECTION, as_measured, check_geometry, data_of
from kmeans_fast._options import check_int, check_threads
from kmeans_fast._queries import nearest_one

LEAST_SHARE = 0.1  # of the mean size, below which a cluster is taken for a group of outliers
LEAST_SIZE = 5  # rows, or half the mean size if that is less


def cluster_spreads(
    X: Any,
    centers: Any,
    *,
    min_cluster_size: int | None = None,
    metric: str = "euclidean",
    p: float = 2.0,
    n_threads: int | None = None,
) -> np.ndarray:
    """Each cluster's median distance from its rows to its center. Keep it for `outlier_scores`.

    Parameters
    ----------
    X, centers, metric, p, n_threads
        As in `assign`.
    min_cluster_size : int, optional
        A cluster with fewer rows is taken for a group of outliers. By default a tenth of the mean
        size, and at least 5 if the mean is 10 or more. The largest cluster never is.

    Returns
    -------
    float64 ndarray of shape (n_clusters,)
        NaN for a group of outliers. Where over half of a cluster's rows are on its center, the
        median of the other spreads stands in; or the mean distance, or 1, if all are 0.
    """
    n_threads = check_threads(n_threads)
    X = as_measured(X, check_geometry(metric, p), n_threads)
    centers = as_centers(centers, X)
    distances, labels = nearest_one(X, centers, n_threads)
    if metric == "cosine":
        distances[distances < SAME_DIRECTION] = 0
    sizes = np.bincount(labels, minlength=len(centers))
    least = (
        max(LEAST_SHARE * sizes.mean(), min(LEAST_SIZE, sizes.mean() / 2), 2)
        if min_cluster_size is None
        else check_int(min_cluster_size, "min_cluster_size")
    )
    is_regular = sizes >= min(least, sizes.max())
    ordered = distances[np.argsort(labels.astype(np.min_scalar_type(len(sizes))), kind="stable")]
    starts, counts = (np.cumsum(sizes) - sizes)[is_regular], sizes[is_regular]
    for start, count in zip(starts.tolist(), counts.tolist(), strict=True):
        ordered[start : start + count].sort()
    medians = (ordered[starts + (counts - 1) // 2] + ordered[starts + counts // 2]) / 2
    if not medians.all():
        mean = distances[is_regular[labels]].mean()
        medians[medians == 0] = np.median(medians[medians > 0]) if medians.any() else mean or 1
    spreads = np.full(len(centers), np.nan)
    spreads[is_regular] = medians
    return spreads


def outlier_scores(
    X: Any,
    centers: Any,
    *,
    spreads: Any = None,
    metric: str = "euclidean",
    p: float = 2.0,
    n_threads: int | None = None,
) -> np.ndarray:
    """Each row's distance to the nearest center, in units of that cluster's spread.

    A typical row scores about 1. A tiny cluster does not count as a center, so a group of outliers
    that has drawn one to itself still scores high.

    Parameters
    ----------
    X, centers, metric, p, n_threads
        As in `assign`.
    spreads : array-like of shape (n_clusters,), optional
        From `cluster_spreads` on the training rows. By default they are learnt from X, which then
        needs more rows than there are centers.

    Returns
    -------
    float64 ndarray of shape (n_samples,)
    """
    threads = check_threads(n_threads)
    rows = as_measured(X, check_geometry(metric, p), threads)
    centers = as_centers(centers, rows)
    if spreads is None and len(rows) <= len(centers):
        raise ValueError(
            f"{len(rows)} row(s) are too few to learn the spreads of {len(centers)} clusters from. "
            "Pass spreads=cluster_spreads(training_rows, centers)."
        )
    if spreads is None:
        spreads = cluster_spreads(data_of(rows), centers, metric=metric, p=p, n_threads=n_threads)
    spreads = as_vector(spreads, len(centers), "spreads")
    is_regular = ~np.isnan(spreads)
    if not is_regular.any() or not (spreads[is_regular] > 0).all():
        raise ValueError("spreads must be positive or NaN, and not all NaN.")
    distances, labels = nearest_one(rows, centers[is_regular], threads)
    return distances / spreads[is_regular][labels]
