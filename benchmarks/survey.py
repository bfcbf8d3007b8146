"""The main calls beside their peers, on inputs of many shapes and forms, worst ratio first.

    python benchmarks/survey.py [PART OF A CALL'S NAME ...]

The rows are a mixture of Gaussians of unequal sizes and spreads. Times are in milliseconds.
"""

import sys
import time
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import contenders
import numpy as np
import pandas as pd
import scipy.cluster.hierarchy as scipy_hierarchy
from race import starting_centers
from sklearn import cluster, metrics, neighbors
from timing import best_times, figure

import kmeans_fast as kf
from kmeans_fast import hierarchy, reference

Calls = dict[str, Callable[[], Any]]  # ours first
Case = tuple[str, str, Callable[[], Calls]]  # the call, the input, and what sets them up
SHAPES = [  # rows, columns, centers
    (200, 5, 3),
    (300_000, 1, 2),
    (100_000, 1, 100),
    (100_000, 6, 5),
    (100_000, 11, 2),
    (50_000, 20, 40),
    (30_000, 3, 16_384),
    (20_000, 100, 3),
    (3000, 4096, 2),
    (1500, 4096, 100),
]
FORMS: dict[str, Callable[[np.ndarray], Any]] = {
    "float32": np.float32,
    "float64": np.asarray,
    "Fortran": np.asfortranarray,
    "pandas": pd.DataFrame,
    "int64": lambda X: (10 * X).astype(np.int64),
    "sorted": lambda X: X[np.argsort(X[:, 0])],
    "copies": lambda X: X[np.arange(len(X)) % (len(X) // 100)],
}


def mixture(n: int, d: int) -> np.ndarray:
    rng = np.random.default_rng(n + d)
    parts = rng.choice(30, n, p=rng.dirichlet(np.ones(30)))
    return rng.normal(rng.normal(0, 2, (30, d))[parts], rng.uniform(0.5, 2, (30, 1))[parts])


def methods(name: str, method: str, *arguments: Any, fit_to: Any = None, **options: Any) -> Calls:
    """Of our estimator and scikit-learn's."""
    models = [getattr(module, name)(**options) for module in (kf, cluster)]
    if fit_to is not None:
        models = [model.fit(fit_to) for model in models]
    calls = [partial(getattr(model, method), *arguments) for model in models]
    return dict(zip(("ours", "scikit-learn"), calls, strict=True))


def race(event: Callable[..., Any], X: np.ndarray, start: np.ndarray) -> Calls:
    names = ["kmeans_fast", "scikit-learn", "aoclda", *["faiss"] * (X.dtype == np.float32)]
    return {name: event(name, X, start, 0) for name in names if contenders.installed(name)}


def both(name: str, peer: Any, *arguments: Any, **options: Any) -> Calls:
    """Our function and the peer module's of the same name."""
    calls = [partial(getattr(module, name), *arguments, **options) for module in (kf, peer)]
    return dict(zip(("ours", peer.__name__), calls, strict=True))


def core_calls(X: np.ndarray, k: int) -> Iterator[tuple[str, Callable[[], Calls]]]:
    start = starting_centers(X, k, 0)
    given = {"n_clusters": k, "init": start, "n_init": 1, "max_iter": 10, "tol": 0}
    fitted = {"fit_to": start, **given, "max_iter": 1}
    weights, few = np.random.default_rng(0).random(len(X)), X[: 20_000_000 // k]
    yield "predict", partial(race, contenders.predict, X, start)
    yield "transform", partial(methods, "KMeans", "transform", few, **fitted)
    yield "score", partial(methods, "KMeans", "score", X, **fitted)
    index = neighbors.NearestNeighbors(n_neighbors=min(k, 5)).fit(start)
    ours = partial(kf.nearest, X, start, min(k, 5))
    yield "nearest", lambda: {"ours": ours, "scikit-learn": partial(index.kneighbors, X)}
    yield (
        "update_centers",
        partial(
            both,
            "update_centers",
            reference,
            start,
            np.ones(k),
            X[:5000],
            kf.assign(X[:5000], start),
        ),
    )
    if k > 1000:
        return
    yield "kmeans, 20 iterations", partial(race, contenders.lloyd, X, start)
    yield "weighted fit", partial(methods, "KMeans", "fit", X, None, weights, **given)
    yield "kmeans_plusplus", partial(both, "kmeans_plusplus", cluster, X, k, random_state=0)
    for name in ("KMeans", "MiniBatchKMeans", "BisectingKMeans"):
        yield f"{name}.fit", partial(methods, name, "fit", X, n_clusters=k, random_state=0)
    yield (
        "BisectingKMeans.predict",
        partial(methods, "BisectingKMeans", "predict", X, fit_to=X[:2000], n_clusters=k),
    )


def quadratic_calls(X: np.ndarray) -> Iterator[tuple[str, Callable[[], Calls]]]:
    import fastcluster

    labels, spread = np.arange(len(X)) % 4, np.sqrt(X.var(axis=0).sum())
    yield "silhouette_score", partial(both, "silhouette_score", metrics, X, labels)
    yield "Birch.fit", partial(methods, "Birch", "fit", X, threshold=spread / 3)
    yield "Birch.predict", partial(methods, "Birch", "predict", X, fit_to=X, threshold=spread / 3)
    yield "AgglomerativeClustering.fit", partial(methods, "AgglomerativeClustering", "fit", X)
    for method in ("ward", "single", "average", "complete"):
        peers = {"ours": hierarchy.linkage, "fastcluster": fastcluster.linkage}
        if method in ("ward", "single"):
            peers["fastcluster, vector"] = fastcluster.linkage_vector
        yield (
            f"linkage, {method}",
            partial(dict, {name: partial(f, X, method) for name, f in peers.items()}),
        )
    tree = hierarchy.linkage(X)
    theirs = partial(scipy_hierarchy.fcluster, tree, 5, "maxclust")
    yield "cut", lambda: {"ours": partial(hierarchy.cut, tree, 5), "SciPy": theirs}


def cases() -> Iterator[Case]:
    for i, (n, d, k) in enumerate(SHAPES):
        form = ("float64", "float32")[i % 2]
        for name, make in core_calls(FORMS[form](mixture(n, d)), k):
            yield name, f"{n:,} x {d}, k = {k}, {form}", make
    for form, convert in FORMS.items():
        X = convert(mixture(60_000, 14))
        options = {"n_clusters": 12, "init": np.asarray(X)[::5001], "max_iter": 10, "tol": 0}
        title = f"60,000 x 14, k = 12, {form}"
        yield "fit from a start", title, partial(methods, "KMeans", "fit", X, **options)
        yield "predict", title, partial(methods, "KMeans", "predict", X, fit_to=X, **options)
    for n, d in [(60, 4), (3000, 1), (3000, 12), (600, 2000)]:
        for name, make in quadratic_calls(mixture(n, d)):
            yield name, f"{n:,} x {d}", make


def best_alone(call: Callable[[], Any]) -> float:
    time.sleep(0.15)  # for another library's threads to stop spinning
    return best_times(call, seconds=0.1)[0]


def main(cases: Iterator[Case], wanted: list[str]) -> None:
    warnings.simplefilter("ignore")
    rows = []
    for name, title, make in cases:
        if not wanted or any(part in name for part in wanted):
            times = {who: best_alone(call) for who, call in make().items()}
            ours = times.pop(next(iter(times)))
            peer = min(times, key=times.__getitem__)
            cells = f"`{name}`", title, figure(ours), peer, figure(times[peer])
            rows.append((times[peer] / ours, cells))
    print("| Call | Input | Ours | Fastest peer | Its time | Speed-up |\n|---|---|--:|---|--:|--:|")
    for ratio, cells in sorted(rows):
        print("|", " | ".join(cells), f"| **{ratio:.2f}x** |")


if __name__ == "__main__":
    main(cases(), sys.argv[1:])
