"""Refinement, size bounds, silhouettes and the choice of k. Times are in milliseconds.

KMEANS_FAST_PUBLIC=FOLDER python benchmarks/quality.py [TABLE ...]
"""

import csv
from functools import partial
from statistics import geometric_mean
from typing import Any

import datasets
import numpy as np
from sklearn import cluster, metrics
from timing import Table, figure, print_tables, timed, versus

import kmeans_fast


def _labeled(name: str) -> tuple[np.ndarray, np.ndarray]:
    """The rows, and the means of their true clusters."""
    with np.load(datasets.public(f"labelled/{name}.npz")) as file:
        X, y = file["X"].astype(float), file["y"]
    return X, np.stack([X[y == label].mean(axis=0) for label in np.unique(y)])


def _problems(name: str) -> Any:
    with datasets.public(f"optima/{name}.csv").open() as file:
        for row in csv.DictReader(file):
            yield (
                row,
                np.load(datasets.public(f"optima/{row['data']}.npy")).astype(float),
                int(row["k"]),
            )


def _finds_all(centers: np.ndarray, truth: np.ndarray) -> bool:
    """Whether the centroid index is 0."""
    pairs = ((centers, truth), (truth, centers))
    return all(len(set(kmeans_fast.assign(*pair))) == len(truth) for pair in pairs)


def true_clusters() -> Table:
    """The share of seeds for which a default fit finds every cluster."""
    yield ["Set", "k", "Ours, 100 seeds", "scikit-learn, 20 seeds"]
    for name in "s1 s2 s3 s4 a1 a2 a3 unbalance d31 birch1 birch2".split():
        X, truth = _labeled(name)
        rates = [
            np.mean(
                [
                    _finds_all(kind(len(truth), random_state=seed).fit(X).cluster_centers_, truth)
                    for seed in range(count)
                ]
            )
            for kind, count in ((kmeans_fast.KMeans, 100), (cluster.KMeans, 20))
        ]
        yield [name, len(truth), *(f"{rate:.0%}" for rate in rates)]


def breathing() -> Table:
    """Mean inertia relative to Fritzke's breathing k-means, over 10 seeds, or 1 for "thorough"."""
    yield ["Set", "k", "Default", "Thorough", "Ours", "scikit-learn's", "Speed-up"]
    table = []
    for row, X, k in _problems("breathing"):
        fit = partial(kmeans_fast.kmeans, X, k)
        runs = [timed(partial(fit, random_state=seed), 0, 0) for seed in range(10)]
        ours = np.median([time for time, _ in runs])
        theirs = timed(partial(cluster.KMeans(k, random_state=0).fit, X), 0.2)[0]
        thorough = fit(refine="thorough", random_state=0).inertia
        ratios = np.array([np.mean([run.inertia for _, run in runs]), thorough]) / float(
            row["breathing_mean"]
        )
        table.append([*ratios, ours, theirs])
        yield [row["data"], k, *(f"{r - 1:+.2%}" for r in ratios), *versus(ours, theirs)]
    means = [geometric_mean(column) for column in zip(*table, strict=True)]
    yield ["Geometric mean", "", *(f"{r - 1:+.2%}" for r in means[:2]), *versus(*means[2:])]


def optima() -> Table:
    yield ["Seed", 'Optima that "thorough" reaches, of 27']
    for seed in range(3):
        found = [
            kmeans_fast.kmeans(X, k, refine="thorough", random_state=seed).inertia
            <= float(row["inertia"]) * (1 + 1e-6)
            for row, X, k in _problems("best_known")
        ]
        yield [seed, sum(found)]


def bounds() -> Table:
    """10,000 rows, k = 20, one start each, means of three seeds."""
    from k_means_constrained import KMeansConstrained

    yield ["Input", "Sizes", "Ours", "k-means-constrained", "Speed-up", "Our inertia"]
    for name, least, most in [("flights", 400, 600), ("codes", 500, 500)]:
        X = np.random.default_rng(0).choice(datasets.load(name), 10_000, False).astype(float)
        runs = []
        for seed in range(3):
            ours = kmeans_fast.KMeans(20, min_size=least, max_size=most, random_state=seed)
            theirs = KMeansConstrained(20, least, most, n_init=1, random_state=seed)
            runs.append([(timed(partial(m.fit, X), 0)[0], m.inertia_) for m in (ours, theirs)])
        times, inertias = np.mean(runs, axis=0).T
        yield [name, f"{least} to {most}", *versus(*times), f"{inertias[0] / inertias[1] - 1:+.2%}"]


def silhouette() -> Table:
    """30,000 rows."""
    yield ["Columns", "Ours", "scikit-learn", "Speed-up", "Largest difference"]
    for name, d in [("diamonds", 7), ("gpt2", 200)]:
        X = np.array(datasets.load(name)[:30_000, :d], float)
        labels = kmeans_fast.kmeans(X, 10, random_state=0).labels
        kinds = (kmeans_fast.silhouette_samples, metrics.silhouette_samples)
        (ours, found), (theirs, expected) = (timed(partial(kind, X, labels)) for kind in kinds)
        yield [d, *versus(ours, theirs), f"{np.abs(found - expected).max():.0e}"]


def true_k() -> Table:
    yield ["Set", "True k", "`choose_k` from 2 to 40", "Time"]
    for name in ("s1", "s2", "a1", "r15", "d31"):
        X, truth = _labeled(name)
        time, choice = timed(partial(kmeans_fast.choose_k, X, range(2, 41), random_state=0), 0)
        yield [name, len(truth), choice.best_k, figure(time)]


if __name__ == "__main__":
    print_tables(true_clusters, breathing, optima, bounds, silhouette, true_k)
