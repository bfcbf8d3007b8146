"""The convergence loop, and what it returns."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from kmeans_fast._core.binding import HISTORY, Step, Stepper, StoppingRule
from kmeans_fast._options import check_int, check_tolerance

Callback = Callable[[Step], bool | None]


class KMeansResult(NamedTuple):
    """What `kmeans` returns.

    Attributes
    ----------
    centers : ndarray of shape (n_clusters, n_features)
        float32 for float32 input, otherwise float64.
    labels : int32 ndarray of shape (n_samples,)
        The nearest of `centers` to each row. Ties go to the lowest index. Lazy for Dask input.
    inertia : float
        The weighted sum of distances from the rows to their centers, squared if Euclidean.
    n_iter : int
        The iterations of the start that was kept, before any refinement.
    converged : bool
        False if `max_iter` or the callback ended that start.
    sizes : int64 ndarray of shape (n_clusters,)
        The rows in each cluster, whatever their weights.
    history : structured ndarray of shape (n_iter,)
        The fields "inertia" and "n_moved" of each `Step`.
    """

    centers: np.ndarray
    labels: np.ndarray
    inertia: float
    n_iter: int
    converged: bool
    sizes: np.ndarray
    history: np.ndarray


KMeansResult.__module__ = "kmeans_fast"  # pickles must not depend on a private path


class Loop:
    """The convergence loop, which drives any stepper."""

    __slots__ = ("callback", "called_off", "inertia_tol", "max_iter", "tol")

    def __init__(
        self, max_iter: int, tol: float, inertia_tol: float, callback: Callback | None
    ) -> None:
        self.max_iter = check_int(max_iter, "max_iter")
        self.tol = check_tolerance(tol, "tol")
        self.inertia_tol = check_tolerance(inertia_tol, "inertia_tol")
        if callback is not None and not callable(callback):
            raise TypeError(f"callback must be callable, not {callback!r}.")
        self.callback = callback
        self.called_off = False

    def run(
        self, stepper: Stepper, centers: np.ndarray, bar: Any = None
    ) -> tuple[KMeansResult, list[str]]:
        stop = StoppingRule(stepper.variance, self.tol, self.inertia_tol)
        history = []
        converged = False
        for _ in range(self.max_iter):
            step = stepper.step(centers)
            centers = step.centers
            history.append((step.inertia, step.n_moved))
            converged = stop.reached(step)
            if bar is not None:
                bar.set_postfix(inertia=step.inertia, moved=step.n_moved, refresh=False)
                bar.update()
            if self.callback is not None:
                centers.flags.writeable = False
                self.called_off = bool(self.callback(step))
            if converged or self.called_off:
                break

        centers, labels, inertia, sizes, n_empty = stepper.finish(centers)
        result = KMeansResult(
            centers, labels, inertia, len(history), converged, sizes, np.array(history, HISTORY)
        )
        return result, self.concerns(result, n_empty)

    def concerns(self, result: KMeansResult, n_empty: int) -> list[str]:
        concerns = []
        if not (result.converged or self.called_off):
            concerns.append(f"k-means did not converge in max_iter={self.max_iter} iterations.")
        if n_empty:
            concerns.append(too_few_rows(len(result.centers) - n_empty, len(result.centers)))
        return concerns

    def run_with_bar(
        self, stepper: Stepper, centers: np.ndarray, title: str
    ) -> tuple[KMeansResult, list[str]]:
        from tqdm.auto import tqdm

        with tqdm(total=self.max_iter, desc=title) as bar:
            outcome = self.run(stepper, centers, bar)
            bar.total = bar.n
            return outcome


def too_few_rows(n_distinct: int, n_clusters: int) -> str:
    return (
        f"Only {n_distinct} distinct row(s) of positive weight to train on, fewer than "
        f"n_clusters={n_clusters}."
    )
