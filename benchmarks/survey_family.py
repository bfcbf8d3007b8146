"""The survey of survey.py, for the calls around the core and for the C API.

    python benchmarks/survey_family.py [PART OF A CALL'S NAME ...]

Where no library has the call, the peer is `reference` or the plain way in NumPy or pandas.
"""

import sys
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import contenders
import numpy as np
import pandas as pd
import scipy.sparse
from c_calls import Result, bound, matrix, options
from race import starting_centers
from sklearn import cluster, metrics
from survey import Calls, Case, both, main, methods, mixture, race

import kmeans_fast as kf
from kmeans_fast import hierarchy, reference

Named = Iterator[tuple[str, Callable[[], Calls]]]
LONG = [(200, 5, 3), (200_000, 2, 6), (50_000, 30, 40), (4000, 1000, 10)]  # rows, columns, centers
SHORT = [(100, 3, 3), (3000, 2, 30), (2000, 20, 5), (500, 500, 4)]  # for the slow peers


def pair(ours: Callable[[], Any], peer: str, theirs: Callable[[], Any]) -> Callable[[], Calls]:
    return lambda: {"ours": ours, peer: theirs}


def c_calls(X: np.ndarray, k: int) -> Named:
    start, rows = starting_centers(X, k, 0), matrix(X)
    labels = np.empty(len(X), np.int32)
    settings = options(max_iter=contenders.ITERATIONS, tol=0)

    def against(event: Callable[..., Any], *call: Any) -> Calls:
        return race(event, X, start) | {"kmeans_fast": bound(*call)}

    fit = "fit", rows, k, start, start.copy(), labels, Result(), settings
    yield "C fit", partial(against, contenders.lloyd, *fit)
    assign = "assign", rows, matrix(start), labels, 0, 0
    yield "C assign", partial(against, contenders.predict, *assign)
    seeding = bound("kmeans_plusplus", rows, k, np.empty(k, np.int64), start.copy(), 0)
    theirs = partial(cluster.kmeans_plusplus, X, k, random_state=0)
    yield "C kmeans_plusplus", pair(seeding, "scikit-learn", theirs)


def stream(kind: Any, X: np.ndarray, **options: Any) -> None:
    model = kind(**options)
    for chunk in np.array_split(X, 20):
        model.partial_fit(chunk)


def streams(name: str, X: np.ndarray, **options: Any) -> Calls:
    kinds = {"ours": getattr(kf, name), "scikit-learn": getattr(cluster, name)}
    return {who: partial(stream, kind, X, **options) for who, kind in kinds.items()}


def plain_outlier_scores(X: np.ndarray, centers: np.ndarray) -> np.ndarray:
    labels, distances = metrics.pairwise_distances_argmin_min(X, centers)
    return distances / pd.Series(distances).groupby(labels).transform("median")


def plain_choice(X: np.ndarray, candidates: range) -> None:
    for k in candidates:
        labels = cluster.KMeans(k, random_state=0).fit_predict(X)
        for score in ("silhouette", "calinski_harabasz", "davies_bouldin"):
            getattr(metrics, f"{score}_score")(X, labels)


def linear_calls(X: np.ndarray, k: int) -> Named:
    start = starting_centers(X, k, 0)
    given = {"n_clusters": k, "init": start, "n_init": 1, "max_iter": 10, "tol": 0}
    for metric in ("cosine", "manhattan", "minkowski", "hamming"):
        power = {"p": 3} if metric == "minkowski" else {}
        rows, centers = (X > 0, start > 0) if metric == "hamming" else (X, start)
        ours = partial(kf.assign, rows, centers, metric=metric, **power)
        theirs = partial(
            metrics.pairwise_distances_argmin, rows, centers, metric=metric, metric_kwargs=power
        )
        yield f"assign, {metric}", pair(ours, "scikit-learn", theirs)
    sparse = scipy.sparse.csr_matrix(X * (X > np.quantile(X, 1 - 1 / np.sqrt(X.shape[1] + 1))))
    yield "sparse fit", partial(methods, "KMeans", "fit", sparse, **given)
    yield "sparse predict", partial(methods, "KMeans", "predict", sparse, fit_to=X, **given)
    yield "sparse transform", partial(methods, "KMeans", "transform", sparse, fit_to=X, **given)
    yield (
        "sparse MiniBatchKMeans.fit",
        partial(methods, "MiniBatchKMeans", "fit", sparse, n_clusters=k, random_state=0),
    )
    yield (
        "MiniBatchKMeans.partial_fit",
        partial(streams, "MiniBatchKMeans", X, n_clusters=k, random_state=0),
    )
    parts = np.stack(np.split(X, 4 if len(X) < 1000 else 20))
    starts = parts[:, :k]
    calls = [contenders.lloyd("aoclda", *problem, 0) for problem in zip(parts, starts, strict=True)]
    ours = partial(kf.kmeans_batch, parts, k, init=starts, max_iter=contenders.ITERATIONS, tol=0)
    yield "kmeans_batch", pair(ours, "aoclda", lambda: [call() for call in calls])
    frame, labels = pd.DataFrame(X).add_prefix("x"), kf.assign(X, start)
    yield (
        "profile",
        pair(
            partial(kf.profile, frame, labels),
            "pandas",
            lambda: (frame.groupby(labels).mean() - frame.mean()) / frame.std(),
        ),
    )
    ours, theirs = (partial(f, X, start) for f in (kf.outlier_scores, plain_outlier_scores))
    yield "outlier_scores", pair(ours, "scikit-learn, pandas", theirs)


def slow_calls(X: np.ndarray, k: int) -> Named:
    from ivc.algorithms import iterative_voting_consensus
    from k_means_constrained import KMeansConstrained
    from kmedoids import fasterpam
    from kmodes.kmodes import KModes
    from pyclustering.cluster.cure import cure

    start, spread = starting_centers(X, k, 0), np.sqrt(X.var(axis=0).sum())
    ours = partial(kf.kmeans, X, k, init=start, algorithm="macqueen", max_iter=2)
    yield "macqueen", pair(ours, "reference", partial(reference.macqueen, X, start, max_iter=2))
    ours = partial(kf.kmeans, X, k, init=start, metric="manhattan", max_iter=5)
    theirs = partial(reference.kmeans, X, start, metric="manhattan", max_iter=5)
    yield "k-medians", pair(ours, "reference", theirs)
    most = len(X) * 5 // (4 * k)
    ours = partial(kf.kmeans, X, k, max_size=most, random_state=0)
    theirs = partial(KMeansConstrained(k, size_max=most, n_init=1, random_state=0).fit, X)
    yield "size bounds", pair(ours, "k-means-constrained", theirs)
    for metric in ("euclidean", "manhattan"):
        yield (
            f"KMedoids.fit, {metric}",
            pair(
                partial(kf.KMedoids(k, metric=metric, random_state=0).fit, X),
                "fasterpam",
                lambda m=metric: fasterpam(metrics.pairwise_distances(X, metric=m), k),
            ),
        )
    codes = (X // 3).astype(int)
    models = [kind(k, n_init=1, random_state=0).fit(codes) for kind in (kf.KModes, KModes)]
    for method in ("fit", "predict"):
        ours, theirs = (partial(getattr(model, method), codes) for model in models)
        yield f"KModes.{method}", pair(ours, "kmodes", theirs)
    votes = np.stack([kf.assign(X, starting_centers(X, k, seed)) for seed in range(8)], axis=1)
    ours = partial(kf.ConsensusClustering(k, init=votes[:, 0]).fit, votes)
    theirs = partial(iterative_voting_consensus, votes, k, 100, 1e-9, False, votes[:, 0])
    yield "ConsensusClustering.fit", pair(ours, "ivc", theirs)
    ours, theirs = partial(kf.choose_k, X, range(2, 7)), partial(plain_choice, X, range(2, 7))
    yield "choose_k", pair(ours, "scikit-learn", theirs)
    for metric in ("cosine", "manhattan"):
        yield (
            f"silhouette_samples, {metric}",
            partial(both, "silhouette_samples", metrics, X, votes[:, 0], metric=metric),
        )
    yield "Birch.partial_fit", partial(streams, "Birch", X, threshold=spread / 3, n_clusters=None)
    yield (
        "Birch.transform",
        partial(methods, "Birch", "transform", X, fit_to=X, threshold=spread / 3),
    )
    few = X[:300]
    theirs = partial(cluster.BisectingKMeans(len(few) // 2, random_state=0).fit, few)
    yield "divisive", pair(partial(hierarchy.divisive, few), "scikit-learn, half the tree", theirs)
    theirs = partial(lambda rows: cure(rows, k).process(), X.tolist())
    yield "Cure.fit", pair(partial(kf.Cure(k).fit, X), "pyclustering", theirs)
    theirs = partial(cluster.HDBSCAN(copy=True).fit, X)
    yield "Chameleon.fit", pair(partial(kf.Chameleon(k).fit, X), "HDBSCAN", theirs)


def cases() -> Iterator[Case]:
    for shapes, kinds in ((LONG, (c_calls, linear_calls)), (SHORT, (slow_calls,))):
        for i, (n, d, k) in enumerate(shapes):
            X = mixture(n, d).astype("float32" if i % 2 and shapes is LONG else "float64")
            for calls in kinds:
                for name, make in calls(X, k):
                    yield name, f"{n:,} x {d}, k = {k}, {X.dtype}", make


if __name__ == "__main__":
    main(cases(), sys.argv[1:])
