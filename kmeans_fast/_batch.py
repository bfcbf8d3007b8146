"""Many independent problems, with the threads across them."""

import math
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from kmeans_fast import _options
from kmeans_fast._arrays import as_matrix, as_weights
from kmeans_fast._core import binding, job
from kmeans_fast._fit import count_starts, open_stepper
from kmeans_fast._loop import KMeansResult, Loop
from kmeans_fast._options import RandomSource
from kmeans_fast._starts import TrainingSet, draw_start, fixed_start
from kmeans_fast._threads import thread_pool
from kmeans_fast._warnings import warn

GROUPS_PER_THREAD = 16  # more balance better; fewer take the GIL less often
LEAST_SHARED_WORK = 20_000  # values times clusters, below which a fit mostly holds the GIL


def kmeans_batch(
    stack: Any,
    n_clusters: int,
    *,
    init: Any = "k-means++",
    n_init: int = 1,
    max_iter: int = 300,
    tol: float = 1e-4,
    inertia_tol: float = 0.0,
    sample_weight: Any = None,
    random_state: RandomSource = None,
    n_threads: int | None = None,
) -> list[KMeansResult]:
    """Run Lloyd's algorithm on each of many matrices.

    Parameters
    ----------
    stack : 3-D array, or sequence of matrices
        The matrices may differ in shape and dtype.
    init : str, array-like or callable, default="k-means++"
        As in `kmeans`, for all problems; or a 3-D array or a list with each problem's centers.
    sample_weight : sequence of array-like, optional
        One for each problem.
    n_clusters, n_init, max_iter, tol, inertia_tol, random_state, n_threads
        As in `kmeans`. Every problem gets the same seed.

    Returns
    -------
    list of KMeansResult
        Each has the bits that `kmeans` gives for that matrix with these arguments and
        ``refine=False``.
    """
    if not isinstance(stack, Sequence) and len(getattr(stack, "shape", ())) != 3:
        raise ValueError("stack must be a 3-D array or a list of matrices.")
    count = len(stack)
    loop = Loop(max_iter, tol, inertia_tol, None)
    starts = _for_each(init, count, "init") if _has_starts(init) else [init] * count
    weights = [None] * count if sample_weight is None else sample_weight
    weights = _for_each(weights, count, "sample_weight")
    is_drawn = callable(init) or (isinstance(init, str) and init != "first")
    n_init = count_starts(_options.check_int(n_init, "n_init"), not is_drawn)
    seed = _options.as_seed(random_state)
    n_threads = _options.check_threads(n_threads) or job.default_threads()
    fit = partial(_fit_one, n_clusters, n_init, loop, seed, max(n_threads // max(count, 1), 1))

    def fit_group(group: range, called_off: bytearray | None) -> list[Any]:
        outcomes = []
        for i in group:
            if called_off is not None and called_off[0]:
                break
            try:
                outcomes.append(fit(stack[i], starts[i], weights[i], called_off))
            except (ValueError, TypeError) as error:
                kind = TypeError if isinstance(error, TypeError) else ValueError
                raise kind(f"Problem {i}: {error}") from error
        return outcomes

    work = _options.check_int(n_clusters, "n_clusters") * sum(map(_size, stack))
    if min(n_threads, count) <= 1 or work < LEAST_SHARED_WORK * count:
        outcomes = fit_group(range(count), None)
    else:
        outcomes = _fit_in_threads(fit_group, count, n_threads)
    concerned = [
        (i, text) for i, outcome in enumerate(outcomes) for text in loop.concerns(*outcome)
    ]
    if concerned:
        n_problems = len({i for i, _ in concerned})
        warn(
            "In {} of {} problems, first in problem {}: {}".format(n_problems, count, *concerned[0])
        )
    return [result for result, _ in outcomes]


def _size(X: Any) -> float:
    return math.prod(getattr(X, "shape", (0,)))


def _has_starts(init: Any) -> bool:
    """Whether `init` holds centers for each problem."""
    if isinstance(init, list | tuple):
        return len(init) > 0 and np.ndim(init[0]) == 2
    return getattr(init, "ndim", 0) == 3


def _for_each(values: Any, count: int, name: str) -> Any:
    if not hasattr(values, "__len__"):
        raise TypeError(f"{name} must have an entry for each problem, but is {values!r}.")
    if len(values) != count:
        raise ValueError(f"{name} is for {len(values)} problems, but stack has {count}.")
    return values


def _fit_in_threads(fit_group: Any, count: int, n_threads: int) -> list[Any]:
    step = -(-count // (n_threads * GROUPS_PER_THREAD))
    groups = [range(start, min(start + step, count)) for start in range(0, count, step)]
    with thread_pool(n_threads) as (pool, called_off):
        done = pool.map(partial(fit_group, called_off=called_off), groups)
        return [outcome for group in done for outcome in group]


def _fit_one(
    n_clusters: int,
    n_init: int,
    loop: Loop,
    seed: int,
    n_threads: int,
    X: Any,
    init: Any,
    weights: Any,
    called_off: bytearray | None,
) -> tuple[KMeansResult, int]:
    X = as_matrix(X)
    n_clusters = _options.check_n_clusters(n_clusters, len(X))
    weights = as_weights(weights, len(X))
    starts: list[Any] = [None]  # for k-means++, which the core draws and repeats by itself
    if given := fixed_start(init, X, n_clusters):
        starts = [given.centers]
    elif init != "k-means++":
        data = TrainingSet(X, weights, None, n_threads, 0)
        stepper = open_stepper(data, n_clusters)
        starts = [draw_start(init, data, stepper, n_clusters, seed, i)[0] for i in range(n_init)]
    options = seed, n_init, loop.max_iter, loop.tol, loop.inertia_tol, n_threads, called_off
    fits = (binding.fit_alone(X, n_clusters, start, weights, *options) for start in starts)
    outcomes = ((KMeansResult(*fields), n_empty) for fields, n_empty in fits)
    return min(outcomes, key=lambda outcome: outcome[0].inertia)
