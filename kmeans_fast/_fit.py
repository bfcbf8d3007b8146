"""Fitting: the convergence loop, and the starts around it."""

import warnings
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from kmeans_fast import _options
from kmeans_fast._arrays import as_matrix, as_weights, center_dtype
from kmeans_fast._core import binding
from kmeans_fast._core.binding import DenseStepper, Step, StoppingRule
from kmeans_fast._options import RandomSource, as_seed, check_int
from kmeans_fast._starts import TrainingSet, draw_start, fixed_start
from kmeans_fast._warnings import warn

HISTORY = np.dtype([("inertia", np.float64), ("n_moved", np.int64)])
ALGORITHMS = ("lloyd", "elkan")
SAMPLING_BYTES = 32  # for each row of X, that NumPy may take to choose among them

Callback = Callable[[Step], bool | None]


class KMeansResult(NamedTuple):
    """What `kmeans` returns.

    Attributes
    ----------
    centers : ndarray of shape (n_clusters, n_features)
        float32 for float32 input, otherwise float64.
    labels : int32 ndarray of shape (n_samples,)
        The nearest of `centers` to each row. Ties go to the lowest index.
    inertia : float
        The weighted sum of squared distances from the rows to their centers.
    n_iter : int
        The iterations of the start that was kept.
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


def kmeans(
    X: Any,
    n_clusters: int,
    *,
    init: Any = "k-means++",
    n_init: int = 1,
    max_iter: int = 300,
    tol: float = 1e-4,
    inertia_tol: float = 0.0,
    algorithm: str = "lloyd",
    sample_weight: Any = None,
    max_samples: int | None = None,
    random_state: RandomSource = None,
    n_threads: int | None = None,
    max_memory: int | None = None,
    callback: Callback | None = None,
    progress: bool = False,
) -> KMeansResult:
    """Cluster the rows of X around `n_clusters` centers.

    Parameters
    ----------
    X : array-like of shape (n_samples, n_features)
        Never written to. float32, float64, float16 and uint8 with contiguous rows are used in
        place; anything else is converted once.
    n_clusters : int
        From 1 to n_samples.
    init : str, array-like or callable, default="k-means++"
        "k-means++" (greedy), "random" (rows, drawn by weight), "first" (rows), "uniform" (points
        in the bounding box), a 1-D array of row indices, a 2-D array of centers, or
        ``init(X, n_clusters, random_state=...)`` that returns either array.
    n_init : int, default=1
        Starts to run. The one with the least inertia is kept.
    max_iter : int, default=300
        Iterations of each start. Reaching it gives a `ConvergenceWarning`.
    tol : float, default=1e-4
        Stop once the centers' squared movements add up to at most `tol` times the mean variance
        of the columns. A start always stops when no row moves.
    inertia_tol : float, default=0.0
        If positive, stop once an iteration lowers the inertia by at most this share of it.
    algorithm : {"lloyd", "elkan"}, default="lloyd"
        Two names for the same result. Bounds are used wherever they save time.
    sample_weight : array-like of shape (n_samples,), optional
        Finite and not negative. A row of weight 0 gets a label and affects nothing else.
    max_samples : int, optional
        Train on this many random rows of positive weight, then label all rows.
    random_state : int, Generator or RandomState, optional
        The same input and seed give the same bits, on any CPU and any number of threads.
    n_threads : int, optional
        By default what OMP_NUM_THREADS or threadpoolctl sets, or else the usable physical cores.
        Small inputs take fewer.
    max_memory : int, optional
        Bytes to use besides X. Changes the time, never the result.
    callback : callable, optional
        Called with each `Step`. Returning True ends the fit, further starts included.
    progress : bool, default=False
        Show a progress bar.

    Returns
    -------
    KMeansResult
    """
    X = as_matrix(X)
    n_clusters = _options.check_n_clusters(n_clusters, len(X))
    n_init = check_int(n_init, "n_init")
    n_threads = _options.check_threads(n_threads)
    max_memory = _options.check_memory(max_memory)
    loop = _Loop(max_iter, tol, inertia_tol, callback)
    if algorithm not in ALGORITHMS:
        raise ValueError(f"algorithm must be one of {ALGORITHMS}, not {algorithm!r}.")
    given = fixed_start(init, X, n_clusters)
    if given is not None and n_init > 1:
        message = f"init fixes the start, so it runs once and not n_init={n_init} times."
        warnings.warn(message, RuntimeWarning, stacklevel=2)
        n_init = 1
    seed = as_seed(random_state)
    weights = as_weights(sample_weight, len(X))
    selection = None
    if max_samples is not None:
        max_samples = check_int(max_samples, "max_samples", least=n_clusters)
        if 0 < max_memory < SAMPLING_BYTES * len(X):
            raise ValueError(
                f"max_memory={max_memory} is too small: drawing a sample and labeling all rows "
                f"needs {SAMPLING_BYTES * len(X)} bytes."
            )
        selection = _draw_sample(X, weights, max_samples, seed, n_threads)

    stepper = DenseStepper(
        X,
        n_clusters,
        weights if weights is None or selection is None else weights[selection],
        selection,
        n_threads,
        max_memory,
    )
    best = None
    for start in range(n_init):
        centers = given
        if centers is None:
            data = TrainingSet(X, weights, selection)
            centers = draw_start(init, data, stepper, n_clusters, seed, start)
        title = (f"k-means {start + 1}/{n_init}" if n_init > 1 else "k-means") if progress else ""
        outcome = (
            loop.run_with_bar(stepper, centers, title) if title else loop.run(stepper, centers)
        )
        if best is None or outcome[0].inertia < best[0].inertia:
            best = outcome
        del outcome  # its labels, before the next start makes more
        if loop.called_off:
            break
    assert best is not None
    del stepper
    result, concerns = best
    if selection is not None:
        labels, inertia = binding.assign_and_measure(X, result.centers, weights, n_threads)
        sizes = np.bincount(labels, minlength=n_clusters)
        result = result._replace(labels=labels, inertia=inertia, sizes=sizes)
    for concern in concerns:
        warn(concern)
    return result


class _Loop:
    """The convergence loop, which drives any stepper."""

    __slots__ = ("callback", "called_off", "inertia_tol", "max_iter", "tol")

    def __init__(
        self, max_iter: int, tol: float, inertia_tol: float, callback: Callback | None
    ) -> None:
        self.max_iter = check_int(max_iter, "max_iter")
        self.tol = _options.check_tolerance(tol, "tol")
        self.inertia_tol = _options.check_tolerance(inertia_tol, "inertia_tol")
        if callback is not None and not callable(callback):
            raise TypeError(f"callback must be callable, not {callback!r}.")
        self.callback = callback
        self.called_off = False

    def run(
        self, stepper: DenseStepper, centers: np.ndarray, bar: Any = None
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
        concerns = []
        if not (converged or self.called_off):
            concerns.append(f"k-means did not converge in max_iter={self.max_iter} iterations.")
        if n_empty:
            concerns.append(_too_few_rows(len(centers) - n_empty, len(centers)))
        result = KMeansResult(
            centers, labels, inertia, len(history), converged, sizes, np.array(history, HISTORY)
        )
        return result, concerns

    def run_with_bar(
        self, stepper: DenseStepper, centers: np.ndarray, title: str
    ) -> tuple[KMeansResult, list[str]]:
        from tqdm.auto import tqdm

        with tqdm(total=self.max_iter, desc=title) as bar:
            outcome = self.run(stepper, centers, bar)
            bar.total = bar.n
            return outcome


def _draw_sample(
    X: np.ndarray, weights: np.ndarray | None, size: int, seed: int, n_threads: int
) -> np.ndarray | None:
    """The ascending indices of `size` rows that have weight, or None if there are no more."""
    population = len(X) if weights is None else np.flatnonzero(weights)
    if size >= (population if isinstance(population, int) else len(population)):
        return None
    # Bad values outside the sample should not wait for the end of the fit to be found.
    binding.check_values(X, weights, n_threads)
    rng = np.random.default_rng([seed, 1])
    return np.sort(rng.choice(population, size, replace=False, shuffle=False))


def _too_few_rows(n_distinct: int, n_clusters: int) -> str:
    return (
        f"Only {n_distinct} distinct row(s) of positive weight to train on, fewer than "
        f"n_clusters={n_clusters}."
    )


def kmeans_plusplus(
    X: Any,
    n_clusters: int,
    *,
    sample_weight: Any = None,
    random_state: RandomSource = None,
    n_local_trials: int | None = None,
    n_threads: int | None = None,
    max_memory: int | None = None,
) -> tuple[np.ndarray, np.ndarray]:
    """Choose rows of X as centers by greedy k-means++.

    These are the centers that `kmeans` starts from with the same `random_state`.

    Parameters
    ----------
    X, n_clusters, sample_weight, random_state, n_threads, max_memory
        As in `kmeans`.
    n_local_trials : int, optional
        Rows drawn for each center, at most 32, of which the one that lowers the inertia most is
        kept. By default 2 + ln(n_clusters); 1 gives the original k-means++.

    Returns
    -------
    centers : ndarray of shape (n_clusters, n_features)
    indices : int64 ndarray of shape (n_clusters,)
        Their rows in X. If distinct rows run out, the first is repeated, with a warning.
    """
    X = as_matrix(X)
    n_clusters = _options.check_n_clusters(n_clusters, len(X))
    n_trials = 0
    if n_local_trials is not None:
        n_trials = check_int(n_local_trials, "n_local_trials", most=binding.MAX_TRIALS)
    seed = as_seed(random_state)
    stepper = DenseStepper(
        X,
        n_clusters,
        as_weights(sample_weight, len(X)),
        None,
        _options.check_threads(n_threads),
        _options.check_memory(max_memory),
    )
    indices, n_distinct = stepper.seed(seed, n_trials)
    if n_distinct < n_clusters:
        warn(_too_few_rows(n_distinct, n_clusters))
    return X[indices].astype(center_dtype(X), copy=False), indices
