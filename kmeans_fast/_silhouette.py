"""Silhouettes from exact distances, in memory that grows only with the rows.

The rows are taken in the order of their labels, a strip at a time. A strip meets itself and all
later rows, and each distance serves both of its rows, so no pair is measured twice.
"""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

from kmeans_fast._arrays import FLOAT64
from kmeans_fast._categories import as_clusters
from kmeans_fast._core import binding, job
from kmeans_fast._geometry import (
    SAME_DIRECTION,
    as_measured,
    check_geometry,
    data_of,
    geometry_of,
    is_sparse,
    like,
)
from kmeans_fast._options import RandomSource, as_seed, check_int, check_threads
from kmeans_fast._threads import thread_pool

MOST_SUMS = 1 << 20  # of each kind, that a strip returns unless it is one run or one row
CACHED_VALUES = 1 << 15  # in a strip, which every later row reads
STRIPS_BYTES = 48 << 20  # for those in flight


def silhouette_samples(
    X: Any, labels: Any, *, metric: str = "euclidean", p: float = 2.0, n_threads: int | None = None
) -> np.ndarray:
    """How much better each row fits its own cluster than the next best, from -1 to 1.

    With a its mean distance to the other rows of its cluster, and b its least mean distance to the
    rows of another, that is (b - a) / max(a, b); and 0 for a cluster's only row. The time grows
    with n_samples squared.

    Parameters
    ----------
    X : array-like or sparse matrix of shape (n_samples, n_features)
    labels : array-like of shape (n_samples,)
        Numbers or text, with from 2 to n_samples - 1 distinct values.
    metric, p, n_threads
        As in `kmeans`.

    Returns
    -------
    float64 ndarray of shape (n_samples,)
    """
    n_threads = check_threads(n_threads)
    X = as_measured(X, check_geometry(metric, p), n_threads)
    binding.check_values(X, None, n_threads)
    return silhouettes(X, as_clusters(labels, len(X))[0], n_threads)


def silhouette_score(
    X: Any,
    labels: Any,
    *,
    metric: str = "euclidean",
    p: float = 2.0,
    sample_size: int | None = None,
    random_state: RandomSource = None,
    n_threads: int | None = None,
) -> float:
    """The mean of `silhouette_samples`, over all rows or among `sample_size` random ones."""
    n_threads = check_threads(n_threads)
    X = as_measured(X, check_geometry(metric, p), n_threads)
    binding.check_values(X, None, n_threads)
    codes = as_clusters(labels, len(X))[0]
    if sample_size is not None and check_int(sample_size, "sample_size") < len(X):
        rows = np.random.default_rng(as_seed(random_state)).choice(len(X), sample_size, False)
        X, codes = like(X, data_of(X)[rows], n_threads), codes[rows]
    return float(silhouettes(X, codes, n_threads).mean())


def silhouettes(X: Any, labels: np.ndarray, n_threads: int) -> np.ndarray:
    """Of checked rows."""
    _, labels, sizes = np.unique(labels, return_inverse=True, return_counts=True)
    if not 2 <= len(sizes) < len(X):
        raise ValueError(f"Number of labels is {len(sizes)}. Valid values are 2 to n_samples - 1.")
    order = np.argsort(labels, kind="stable")
    labels, n = labels[order], len(X)
    own, other = np.zeros(n), np.full(n, np.inf)
    unfinished = np.zeros(n)  # each later row's distances to the cluster that the strips are in
    for start, stop, by_cluster, by_run in _strips(X, order, labels, n_threads):
        first = labels[start]
        by_cluster[0] += unfinished[start:stop]
        places = labels[start:stop] - first, np.arange(stop - start)
        own[start:stop], by_cluster[places] = by_cluster[places], np.inf
        means = (by_cluster / sizes[first:, None]).min(axis=0)
        np.minimum(other[start:stop], means, out=other[start:stop])
        for cluster, sums in enumerate(by_run if stop < n else [], first):
            unfinished[stop:] += sums
            if labels[stop] != cluster:
                np.minimum(other[stop:], unfinished[stop:] / sizes[cluster], out=other[stop:])
                unfinished[stop:] = 0
    own /= np.maximum(sizes[labels] - 1, 1)
    larger = np.maximum(own, other)
    is_apart = larger > (SAME_DIRECTION if geometry_of(X).metric == "cosine" else 0)
    scores = np.empty(n)
    scores[order] = (other - own) / np.where(is_apart & (sizes[labels] > 1), larger, np.inf)
    return scores


def _strip_ends(labels: np.ndarray, d: int) -> np.ndarray:
    most_rows = min(binding.MAX_STRIP_ROWS, 32 * max(CACHED_VALUES // (32 * d), 1))
    most_rows = max(min(most_rows, MOST_SUMS // max(d, labels[-1])), 1)
    most_runs, ends = max(MOST_SUMS // len(labels), 1), [0]
    while (start := ends[-1]) < len(labels):
        ends.append(min(start + most_rows, int(labels.searchsorted(labels[start] + most_runs))))
    return np.array(ends)


def _strips(X: Any, order: np.ndarray, labels: np.ndarray, n_threads: int) -> Iterator[Any]:
    ends = _strip_ends(labels, X.shape[1])
    starts, stops = ends[:-1], ends[1:]
    by_run = (len(X) - starts) * (labels[stops - 1] + 1 - labels[starts])
    by_row = (labels[-1] + 1 - labels[starts] + 2 * X.shape[1]) * (stops - starts + 31)
    windows = np.cumsum(8 * (by_run + by_row)) // STRIPS_BYTES
    measure = partial(_measure_strip, X, order, labels)
    if len(starts) == 1:
        yield measure(bytearray(1), 0, len(X))
        return
    with thread_pool(n_threads or job.default_threads()) as (pool, called_off):
        for window in np.split(np.arange(len(starts)), np.flatnonzero(np.diff(windows)) + 1):
            yield from pool.map(partial(measure, called_off), starts[window], stops[window])


def _measure_strip(
    X: Any, order: np.ndarray, labels: np.ndarray, called_off: bytearray, start: int, stop: int
) -> tuple[int, int, np.ndarray, np.ndarray]:
    """Sums of distances: from the strip's rows to each cluster, and from each of the strip's
    clusters to the later rows."""
    strip = data_of(X)[order[start:stop]]
    strip = np.ascontiguousarray(strip.toarray() if is_sparse(X) else strip, FLOAT64)
    ends = labels[start:stop].searchsorted(np.arange(labels[start], labels[stop - 1] + 1), "right")
    by_cluster, by_run = binding.strip_sums(
        X, order[start:], labels[start:], strip, ends, called_off
    )
    return start, stop, by_cluster, by_run[stop - start :].T
