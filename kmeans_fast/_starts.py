"""The centers that a fit starts from."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from kmeans_fast._arrays import as_array, as_centers, as_indices, in_center_dtype
from kmeans_fast._core.binding import DenseStepper, Matrix, Stepper, seed_of_start
from kmeans_fast._geometry import data_of, is_sparse, like
from kmeans_fast._parallel_seeding import parallel_start
from kmeans_fast._pieces import Piece, Pieces

RANDOM_METHODS = ("k-means++", "k-means||", "random", "uniform")


class Start(NamedTuple):
    centers: np.ndarray
    rows: np.ndarray | None = None  # which rows of X they are, if they were chosen as rows


class TrainingSet(NamedTuple):
    """The rows that a fit learns from: all of X, or the `selection` of them."""

    X: Any  # an array or Pieces
    weights: np.ndarray | None  # of all of X
    selection: np.ndarray | None
    n_threads: int
    max_memory: int

    def rows_with_weight(self) -> np.ndarray:
        if self.selection is not None:
            return self.selection
        return np.arange(len(self.X)) if self.weights is None else np.flatnonzero(self.weights)

    def positions_of(self, rows: np.ndarray | None) -> np.ndarray | None:
        """Where these rows of X stand in the selection, or -1."""
        if rows is None or self.selection is None:
            return rows if rows is None else np.array(rows, np.int64)
        places = self.selection.searchsorted(rows) % len(self.selection)
        return np.where(self.selection[places] == rows, places, -1)

    def pieces(self) -> Pieces:
        X, weights, selection, n_threads, max_memory = self
        if isinstance(X, Pieces):
            if selection is None:
                return X
            pieces = Pieces(X[selection], n_threads, max_memory)
        else:
            pieces = Pieces(data_of(X), n_threads, max_memory, selection)
        pieces.begin_fit(weights if weights is None or selection is None else weights[selection])
        return pieces


def _start_at(X: Any, rows: np.ndarray) -> Start:
    return Start(in_center_dtype(X[rows], X), rows)


def fixed_start(init: Any, X: Any, n_clusters: int) -> Start | None:
    """What `init` stands for, or None if that differs from start to start."""
    if isinstance(init, str):
        if init == "first":
            return _start_at(X, np.arange(n_clusters))
        if init not in RANDOM_METHODS:
            raise ValueError(
                f"init must be one of {(*RANDOM_METHODS, 'first')}, row indices, an array of "
                f"centers or a callable, not {init!r}."
            )
        return None
    if callable(init):
        return None
    if is_sparse(init):
        init = init.toarray()
    if not hasattr(init, "ndim") and not hasattr(init, "columns"):
        init = as_array(init, "init")
    if len(init.shape) == 1:
        return _start_at(X, as_indices(init, n_clusters, len(X), "init"))
    centers = as_centers(init, X, "init")
    if len(centers) != n_clusters:
        raise ValueError(f"init has {len(centers)} rows, but n_clusters={n_clusters}.")
    if (
        centers.itemsize > X.itemsize == 4
        and np.inf > np.abs(centers).max() > np.finfo("f").max.item()
    ):
        raise ValueError("init is too large for float32, which the centers of float32 X are.")
    centers = in_center_dtype(centers, X)
    if getattr(X, "scales", None) is not None and np.isfinite(centers).all():
        centers = like(X, centers, 1)[np.arange(n_clusters)]  # as unit rows
    return Start(centers)


def draw_start(
    init: str | Callable[..., Any],
    data: TrainingSet,
    stepper: Stepper,
    n_clusters: int,
    seed: int,
    number: int,
) -> Start:
    """One of the starts that a seed gives. The stepper has checked the data."""
    X = data.X
    seed = seed_of_start(seed, number)
    if callable(init):
        return _call(init, data, n_clusters, seed)
    if init == "random":
        return _start_at(X, random_rows(data, n_clusters, seed))
    if type(X) is Matrix and init == "k-means||":
        raise ValueError('init="k-means||" is not for sparse X, other metrics or other centers.')
    if init == "uniform" and type(X) is Matrix and X.is_sparse:
        raise ValueError('init="uniform" is not for sparse X.')
    if init == "uniform":
        return Start(in_center_dtype(_uniform_points(data, n_clusters, seed), X))
    if init == "k-means++" and isinstance(stepper, DenseStepper):
        positions, _ = stepper.seed(seed, 0)
        return _start_at(X, positions if data.selection is None else data.selection[positions])
    largest_weight = 1 if data.weights is None else data.weights.max()
    return Start(parallel_start(data.pieces(), largest_weight, n_clusters, seed))


def _call(init: Callable[..., Any], data: TrainingSet, n_clusters: int, seed: int) -> Start:
    rows = data.X
    if data.selection is not None:
        rows = like(rows, data_of(rows)[data.selection], data.n_threads)
    shown = rows.data if isinstance(rows, Pieces) else data_of(rows)
    if isinstance(shown, np.ndarray):
        shown = (shown if shown.itemsize >= 4 else in_center_dtype(shown, shown)).view()
        shown.flags.writeable = False
    random_state = np.random.RandomState(np.random.MT19937(seed))
    chosen = init(shown, n_clusters, random_state=random_state)
    chosen = chosen if is_sparse(chosen) else as_array(chosen, "The result of init")
    start = fixed_start(chosen, rows, n_clusters)
    assert start is not None
    if start.rows is None or data.selection is None:
        return start
    return start._replace(rows=data.selection[start.rows])


def random_rows(data: TrainingSet, n_clusters: int, seed: int) -> np.ndarray:
    """Without replacement and by weight. Too few rows with weight are repeated."""
    rng = np.random.default_rng(seed)
    if data.weights is None:
        population = len(data.X) if data.selection is None else data.selection
        return rng.choice(population, n_clusters, replace=False)
    rows = data.rows_with_weight()
    # The rows with the earliest exponential clocks, each running at the rate of its weight.
    clocks = np.log(rng.exponential(size=len(rows))) - np.log(data.weights[rows])
    earliest = np.argpartition(clocks, min(n_clusters, len(rows)) - 1)[:n_clusters]
    return np.resize(rows[np.sort(earliest)], n_clusters)


def _uniform_points(data: TrainingSet, n_clusters: int, seed: int) -> np.ndarray:
    """In the bounding box of the rows that have weight."""
    low, high = data.pieces().reduce(_bounding_box, _join_boxes)
    return low + (high - low) * np.random.default_rng(seed).random((n_clusters, len(low)))


def _bounding_box(piece: Piece) -> tuple[np.ndarray, np.ndarray]:
    rows = piece.rows if piece.weights is None else piece.rows[piece.weights > 0]
    if not len(rows):
        return np.full(rows.shape[1], np.inf), np.full(rows.shape[1], -np.inf)
    return rows.min(axis=0).astype(np.float64), rows.max(axis=0).astype(np.float64)


def _join_boxes(left: Any, right: Any) -> tuple[np.ndarray, np.ndarray]:
    return np.minimum(left[0], right[0]), np.maximum(left[1], right[1])
