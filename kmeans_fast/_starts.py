"""The centers that a fit starts from."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from kmeans_fast._arrays import as_array, as_centers, as_indices, in_center_dtype, row_chunks
from kmeans_fast._core.binding import DenseStepper, seed_of_start

RANDOM_METHODS = ("k-means++", "random", "uniform")


class TrainingSet(NamedTuple):
    """The rows that a fit learns from: all of X, or the `selection` of them."""

    X: np.ndarray
    weights: np.ndarray | None  # of all of X
    selection: np.ndarray | None

    def rows_with_weight(self) -> np.ndarray:
        if self.selection is not None:
            return self.selection
        return np.arange(len(self.X)) if self.weights is None else np.flatnonzero(self.weights)


def fixed_start(init: Any, X: np.ndarray, n_clusters: int) -> np.ndarray | None:
    """The centers that `init` stands for, or None if they differ from start to start."""
    if isinstance(init, str):
        if init == "first":
            return in_center_dtype(X[:n_clusters], X)
        if init not in RANDOM_METHODS:
            raise ValueError(
                f"init must be one of {(*RANDOM_METHODS, 'first')}, row indices, an array of "
                f"centers or a callable, not {init!r}."
            )
        return None
    if callable(init):
        return None
    if not hasattr(init, "ndim") and not hasattr(init, "columns"):
        init = as_array(init, "init")
    if len(init.shape) == 1:
        return in_center_dtype(X[as_indices(init, n_clusters, len(X), "init")], X)
    centers = as_centers(init, X, "init")
    if len(centers) != n_clusters:
        raise ValueError(f"init has {len(centers)} rows, but n_clusters={n_clusters}.")
    if (
        centers.itemsize > X.itemsize == 4
        and np.inf > np.abs(centers).max() > np.finfo("f").max.item()
    ):
        raise ValueError("init is too large for float32, which the centers of float32 X are.")
    return in_center_dtype(centers, X)


def draw_start(
    init: str | Callable[..., Any],
    data: TrainingSet,
    stepper: DenseStepper,
    n_clusters: int,
    seed: int,
    start: int,
) -> np.ndarray:
    """The centers of start number `start`."""
    X = data.X
    seed = seed_of_start(seed, start)
    centers: Any
    if callable(init):
        centers = _call(init, data, n_clusters, seed)
    elif init == "k-means++":
        indices, _ = stepper.seed(seed, 0)
        centers = X[indices if data.selection is None else data.selection[indices]]
    elif init == "random":
        centers = X[_random_rows(data, n_clusters, seed)]
    else:
        centers = _uniform_points(data, n_clusters, seed)
    return in_center_dtype(centers, X)


def _call(init: Callable[..., Any], data: TrainingSet, n_clusters: int, seed: int) -> Any:
    rows = data.X if data.selection is None else data.X[data.selection]
    rows = (rows if rows.itemsize >= 4 else in_center_dtype(rows, rows)).view()
    rows.flags.writeable = False
    random_state = np.random.RandomState(np.random.MT19937(seed))
    start = as_array(init(rows, n_clusters, random_state=random_state), "The result of init")
    return fixed_start(start, rows, n_clusters)


def _random_rows(data: TrainingSet, n_clusters: int, seed: int) -> np.ndarray:
    """Without replacement and by weight. Too few rows with weight are repeated."""
    rng = np.random.default_rng(seed)
    if data.weights is None and data.selection is None:
        return rng.choice(len(data.X), n_clusters, replace=False)
    rows = data.rows_with_weight()
    # The rows with the earliest exponential clocks, each running at the rate of its weight.
    clocks = np.log(rng.exponential(size=len(rows)))
    if data.weights is not None:
        clocks -= np.log(data.weights[rows])
    earliest = np.argpartition(clocks, min(n_clusters, len(rows)) - 1)[:n_clusters]
    return np.resize(rows[np.sort(earliest)], n_clusters)


def _uniform_points(data: TrainingSet, n_clusters: int, seed: int) -> np.ndarray:
    """In the bounding box of the rows that have weight."""
    X = data.X
    counted = np.zeros(len(X), bool)
    counted[data.rows_with_weight()] = True
    low, high = np.full(X.shape[1], np.inf), np.full(X.shape[1], -np.inf)
    for chunk in row_chunks(X):
        rows = X[chunk][counted[chunk]].astype(np.float64, copy=False)
        low = np.minimum(low, rows.min(axis=0, initial=np.inf))
        high = np.maximum(high, rows.max(axis=0, initial=-np.inf))
    return low + (high - low) * np.random.default_rng(seed).random((n_clusters, len(low)))
