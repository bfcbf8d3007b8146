"""Help in choosing the number of clusters."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from kmeans_fast import _options
from kmeans_fast._arrays import as_weights
from kmeans_fast._core import binding
from kmeans_fast._fit import kmeans, kmeans_plusplus
from kmeans_fast._geometry import as_costs, as_measured, check_geometry, data_of, geometry_of, like
from kmeans_fast._loop import KMeansResult
from kmeans_fast._silhouette import silhouettes
from kmeans_fast._tables import format_table
from kmeans_fast._warnings import collect_warnings, warn

CRITERIA = ("silhouette", "calinski_harabasz", "davies_bouldin")
# With any of these a fit draws a start of its own, or is not refined.
OWN_START = frozenset({"init", "n_init", "max_samples", "algorithm", "min_size", "max_size"})


class ChooseKResult(NamedTuple):
    """What `choose_k` returns. The arrays follow `candidates`; NaN is a score without meaning.

    Attributes
    ----------
    candidates : int64 ndarray
        The values of k, ascending.
    inertia, silhouette, calinski_harabasz, davies_bouldin : float64 ndarray
        Higher is better for the second and third, and lower for the last.
    smallest_size : int64 ndarray
        The rows in each fit's smallest cluster.
    best_k : int
        By `criterion`. Ties go to the lowest.
    criterion : str
    best_fit : KMeansResult
    silhouette_sample : int or None
        The number of rows that the silhouettes were computed among, or None for all.
    """

    candidates: np.ndarray
    inertia: np.ndarray
    silhouette: np.ndarray
    calinski_harabasz: np.ndarray
    davies_bouldin: np.ndarray
    smallest_size: np.ndarray
    best_k: int
    criterion: str
    best_fit: KMeansResult
    silhouette_sample: int | None

    def __repr__(self) -> str:
        table = format_table(dict(zip(("k", *self._fields[1:6]), self, strict=False)))
        text = f"{table}\nBest by {self.criterion}: k = {self.best_k}."
        sample = self.silhouette_sample
        return f"{text} Silhouettes are among {sample:,} random rows." if sample else text


ChooseKResult.__module__ = "kmeans_fast"  # pickles must not depend on a private path


def choose_k(
    X: Any,
    candidates: Iterable[int],
    *,
    criterion: str = "silhouette",
    silhouette_sample: int | None = 10_000,
    **options: Any,
) -> ChooseKResult:
    """Fit each number of clusters, and score the fits.

    X is converted once, and by default one k-means++ run gives every fit its start.

    Parameters
    ----------
    X : array-like or sparse matrix of shape (n_samples, n_features)
    candidates : iterable of int
    criterion : {"silhouette", "calinski_harabasz", "davies_bouldin"}, default="silhouette"
    silhouette_sample : int or None, default=10_000
        With more rows, all silhouettes are computed among the same random sample of this size.
    **options
        For `kmeans`. The scores use its metric. The silhouette leaves out rows without weight and
        counts the others alike; the other scores are weighted.

    Returns
    -------
    ChooseKResult
    """
    _options.check_choice(criterion, "criterion", CRITERIA)
    n_threads = _options.check_threads(options.get("n_threads"))
    chosen: dict[str, Any] = {
        name: options[name] for name in ("metric", "p", "center") if name in options
    }
    geometry = check_geometry(**{"metric": "euclidean", **chosen})
    X = as_measured(X, geometry, n_threads)
    if not isinstance(candidates, Iterable) or not (candidates := list(candidates)):
        raise ValueError("candidates must hold numbers of clusters, as range(2, 11) does.")
    ks = sorted({_options.check_n_clusters(k, len(X)) for k in candidates})
    weights = as_weights(options.get("sample_weight"), len(X))
    seed = _options.as_seed(options.get("random_state"))
    options |= {"sample_weight": weights, "random_state": seed}
    passed: dict[str, Any] = {
        name: options.get(name) for name in ("sample_weight", "n_threads", "max_memory")
    }
    seeds = None
    with collect_warnings():
        # The Euclidean scores are defined on means, whatever centers the fits have.
        rule = "mean" if geometry.metric == "euclidean" else geometry.center
        chosen["center"] = rule
        total = kmeans(data_of(X), 1, random_state=0, **chosen, **passed).inertia
        if not OWN_START & options.keys() and not binding.may_cycle(*geometry):
            metric: dict[str, Any] = {"metric": geometry.metric, "p": geometry.p}
            seeds = kmeans_plusplus(data_of(X), ks[-1], random_state=seed, **metric, **passed)[0]
            options["refine"] = (
                True if options.get("refine", "auto") == "auto" else options["refine"]
            )

    rows = np.arange(len(X)) if weights is None else np.flatnonzero(weights)
    n_counted, sample = len(rows), None
    if (
        silhouette_sample is not None
        and _options.check_int(silhouette_sample, "silhouette_sample", 3) < n_counted
    ):
        sample = int(silhouette_sample)
        rows = np.random.default_rng([seed, 4]).choice(rows, sample, replace=False)
    judged = X if len(rows) == len(X) else like(X, data_of(X)[rows], n_threads)
    table, best, concerns = [], (-np.inf, None), []
    for k in ks:
        if seeds is not None:
            options["init"] = seeds[:k]
        with collect_warnings() as messages:
            fit = kmeans(data_of(X), k, **options)
        concerns += [f"At k = {k}: {message}" for message in messages]
        scores = dict.fromkeys(CRITERIA, np.nan)
        if 2 <= len(np.unique(fit.labels[rows])) < len(rows):
            scores["silhouette"] = silhouettes(judged, fit.labels[rows], n_threads).mean()
        if 2 <= k < n_counted and fit.sizes.all():
            scores |= _center_scores(X, weights, fit, total, n_counted, n_threads)
        table.append((fit.inertia, *scores.values(), fit.sizes.min()))
        merit = scores[criterion] * (-1 if criterion == "davies_bouldin" else 1)
        best = (merit, fit) if merit > best[0] else best  # type: ignore[assignment]
    if best[1] is None:
        raise ValueError(f"No candidate has a {criterion} score, which needs 2 clusters or more.")
    for concern in concerns:
        warn(concern)
    columns = map(np.array, zip(*table, strict=True))
    return ChooseKResult(np.array(ks), *columns, len(best[1].centers), criterion, best[1], sample)


def _center_scores(
    X: Any, weights: np.ndarray | None, fit: KMeansResult, total: float, n_rows: int, n_threads: int
) -> dict[str, float]:
    k, centers = len(fit.centers), fit.centers
    if geometry_of(X).metric == "euclidean":
        centers = centers.astype(np.float64)
        binding.pull_means(centers, None, np.zeros(k), X, None, weights, fit.labels, n_threads)
    distances = binding.own_distances(X, fit.labels, centers)
    weights = np.ones(len(X)) if weights is None else weights
    within = (weights * as_costs(X, distances)).sum()
    with np.errstate(divide="ignore", invalid="ignore"):
        spreads = np.bincount(fit.labels, weights * distances) / np.bincount(fit.labels, weights)
        worst = np.zeros(k)
        for start in range(0, k, 256):
            part = slice(start, start + 256)
            gaps = np.empty((len(centers[part]), k))
            binding.all_distances(
                like(X, centers[part], 1), centers.astype(np.float64), gaps, n_threads
            )
            np.fill_diagonal(gaps[:, start:], np.inf)
            worst[part] = ((spreads[part, None] + spreads) / gaps).max(axis=1)
        ratio = max(total - within, 0) / (k - 1) / (within / (n_rows - k))
    return {"calinski_harabasz": ratio, "davies_bouldin": worst.mean()}
