"""Other metrics, sparse rows, k-modes and k-medoids, beside their peers. Times are in milliseconds.

KMEANS_FAST_PUBLIC=FOLDER python benchmarks/metrics.py [TABLE ...]
"""

from functools import partial
from typing import Any

import datasets
import numpy as np
import scipy.sparse
from race import starting_centers
from sklearn.metrics import pairwise_distances, pairwise_distances_argmin
from timing import Table, print_tables, timed, versus

import kmeans_fast


def cosine() -> Table:
    """20 iterations from the same start, and the labels. faiss is given unit rows."""
    import faiss

    yield ["Workload", "Ours", "faiss", "Speed-up", "Its inertia"]
    for name, k in [("gpt2", 256), ("words", 64), ("codes", 100)]:
        X = np.array(datasets.load(name))
        units = X / np.linalg.norm(X, axis=1, keepdims=True)
        start = starting_centers(units, k, 0)

        def theirs(units: np.ndarray = units, start: np.ndarray = start) -> np.ndarray:
            options = {"niter": 20, "spherical": True, "max_points_per_centroid": len(units)}
            model = faiss.Kmeans(*start.shape[::-1], **options)
            model.train(units, init_centroids=start)
            model.assign(units)
            return model.centroids

        options = {"metric": "cosine", "init": start, "max_iter": 20, "tol": 0}
        ours, result = timed(partial(kmeans_fast.kmeans, X, k, **options), 1)
        peer, centers = timed(theirs, 2)
        excess = kmeans_fast.nearest(X, centers, metric="cosine")[0].sum() / result.inertia - 1
        yield [f"{name}:{k}", *versus(ours, peer), f"{excess:+.2%}"]


def _baskets() -> Any:
    """100,000 baskets of 20 draws among 5,000 items, whose popularity differs between 30 groups."""
    rng = np.random.default_rng(0)
    items = (rng.zipf(1.3, (100_000, 20)) + 150 * rng.integers(30, size=(100_000, 1))) % 5000
    parts = np.ones(items.size), items.ravel().astype("i4"), np.arange(0, items.size + 1, 20, "i4")
    baskets = scipy.sparse.csr_matrix(parts)
    baskets.sum_duplicates()
    return baskets


def sparse() -> Table:
    """Up to 20 iterations from the same start, and the labels."""
    from sklearn.cluster import KMeans
    from sklearnex.cluster import KMeans as IntelKMeans

    yield ["Workload", "Iterations", "Ours", "scikit-learn", "intelex", "Speed-up", "Ours, cosine"]
    news = scipy.sparse.load_npz(datasets.public("text/20news_tfidf.npz"))
    for name, X, k in [("news", news, 20), ("news", news, 200), ("baskets", _baskets(), 50)]:
        options = {"init": X[:: X.shape[0] // k][:k].toarray(), "max_iter": 20, "tol": 0}
        kinds = (
            kmeans_fast.KMeans,
            KMeans,
            IntelKMeans,
            partial(kmeans_fast.KMeans, metric="cosine"),
        )
        times, models = zip(
            *(timed(partial(kind(k, n_init=1, **options).fit, X), 1) for kind in kinds), strict=True
        )
        counts = ", ".join(str(model.n_iter_) for model in models[:3])
        yield [f"{name}:{k}", counts, *versus(*times[:3]), f"{times[3]:,.0f}"]


def manhattan() -> Table:
    """`assign`."""
    import faiss

    yield ["Workload", "Ours", "faiss", "scikit-learn", "Speed-up"]
    for name, k in [("pixels", 16), ("noise", 256), ("sift", 64), ("fashion", 10), ("words", 256)]:
        X = np.array(datasets.load(name)[:500_000])
        centers = starting_centers(X, k, 0)
        calls = (
            partial(kmeans_fast.assign, X, centers, metric="manhattan"),
            partial(faiss.knn, X, centers, 1, faiss.METRIC_L1),
            partial(pairwise_distances_argmin, X, centers, metric="manhattan"),
        )
        yield [f"{name}:{k}", *versus(*(timed(call)[0] for call in calls))]


def _categories() -> np.ndarray:
    rng = np.random.default_rng(0)
    modes = rng.integers(6, size=(8, 25))[rng.integers(8, size=20_000)]
    return np.where(rng.random(modes.shape) < 0.5, rng.integers(6, size=modes.shape), modes)


def kmodes() -> Table:
    """Each library's default fit. Our cost is the mean of ten seeds."""
    import pandas as pd
    from kmodes.kmodes import KModes

    yield ["Input", "k", "Ours", "kmodes", "Speed-up", "Our cost", "Its cost"]
    mushroom = pd.read_csv(datasets.public("categorical/mushroom.csv")).iloc[:, :-1]
    for name, X, k in [
        ("mushroom", mushroom, 2),
        ("mushroom", mushroom, 8),
        ("20,000 x 25", _categories(), 8),
    ]:
        ours = timed(partial(kmeans_fast.KModes(k, random_state=0).fit, X))[0]
        cost = np.mean(
            [kmeans_fast.KModes(k, random_state=seed).fit(X).inertia_ for seed in range(10)]
        )
        theirs, model = timed(partial(KModes(k, random_state=0).fit, X))
        yield [name, k, *versus(ours, theirs), f"{cost:,.0f}", f"{model.cost_:,.0f}"]


def kmedoids() -> Table:
    """10,000 rows. Means of three seeds; the peer's time includes its matrix of distances."""
    from kmedoids import fasterpam

    yield ["Workload", "Metric", "Ours", "fasterpam", "Speed-up", "Our loss"]
    cases = [
        ("flights", 10, "euclidean"),
        ("patches", 100, "euclidean"),
        ("fashion", 10, "euclidean"),
    ]
    for name, k, metric in [*cases, ("codes", 20, "manhattan"), ("words", 30, "cosine")]:
        X = np.random.default_rng(0).choice(datasets.load(name), 10_000, replace=False)

        def ours(seed: int, X: Any = X, k: int = k, metric: str = metric) -> float:
            return kmeans_fast.KMedoids(k, metric=metric, random_state=seed).fit(X).inertia_

        def theirs(seed: int, X: Any = X, k: int = k, metric: str = metric) -> float:
            return fasterpam(pairwise_distances(X, metric=metric), k, random_state=seed).loss

        runs = np.mean(
            [[timed(partial(fit, seed), 0) for fit in (ours, theirs)] for seed in range(3)], 0
        )
        yield [f"{name}:{k}", metric, *versus(*runs[:, 0]), f"{runs[0, 1] / runs[1, 1] - 1:+.2%}"]


def consensus() -> Table:
    """Against the package iterative-voting-consensus, from the same partition."""
    from ivc.algorithms import iterative_voting_consensus

    yield ["Seed", "Rows", "Rows that differ"]
    X = datasets.load("digits")
    for seed in range(3):
        runs = [
            kmeans_fast.kmeans(X, 10, init="random", random_state=9 * seed + i) for i in range(9)
        ]
        votes = np.stack([run.labels for run in runs], 1)
        ours = kmeans_fast.ConsensusClustering(10, init=votes[:, 0]).fit_predict(votes)
        theirs = iterative_voting_consensus(votes, 10, 100, 1e-9, False, votes[:, 0])
        yield [seed, len(X), np.count_nonzero(ours != theirs)]


if __name__ == "__main__":
    print_tables(cosine, sparse, manhattan, kmodes, kmedoids, consensus)
