"""Each library's way to run each event of the race.

An event takes a contender, X, the starting centers and a seed, and returns the call to time.
That call does everything that a user would repeat for new data, and returns its centers.
"""

from collections.abc import Callable
from importlib.util import find_spec
from typing import Any

import numpy as np

ITERATIONS = 20

Call = Callable[[], Any]

MODULES = {
    "kmeans_fast": "kmeans_fast",
    "scikit-learn": "sklearn",
    "elkan": "sklearn",
    "intelex": "sklearnex",
    "faiss": "faiss",
    "aoclda": "aoclda",
    "reference": "kmeans_fast",
}


def installed(contender: str) -> bool:
    return find_spec(MODULES[contender]) is not None


def _estimator(contender: str, k: int, **params: Any) -> Any:
    if contender == "kmeans_fast":
        from kmeans_fast import KMeans
    elif contender == "intelex":
        from sklearnex.cluster import KMeans
    else:
        from sklearn.cluster import KMeans
    return KMeans(k, n_init=1, algorithm="elkan" if contender == "elkan" else "lloyd", **params)


def lloyd(contender: str, X: np.ndarray, start: np.ndarray, seed: int) -> Call:
    """20 iterations from the same start, and the final labels."""
    k = len(start)
    if contender == "kmeans_fast":
        from kmeans_fast import kmeans

        return lambda: kmeans(X, k, init=start, max_iter=ITERATIONS, tol=0).centers
    if contender == "reference":
        from kmeans_fast import reference

        return lambda: reference.kmeans(X, start, max_iter=ITERATIONS, tol=0).centers
    if contender == "aoclda":
        from aoclda.clustering import kmeans

        options = {"C": start, "n_init": 1, "max_iter": ITERATIONS, "tol": 0.0}
        return lambda: kmeans(k, **options).fit(X).cluster_centres
    if contender == "faiss":
        import faiss

        def train() -> np.ndarray:
            model = faiss.Kmeans(X.shape[1], k, niter=ITERATIONS, max_points_per_centroid=len(X))
            model.train(X, init_centroids=start)
            model.assign(X)
            return model.centroids

        return train
    model = _estimator(contender, k, init=start, max_iter=ITERATIONS, tol=0)
    return lambda: model.fit(X).cluster_centers_


def default_fit(contender: str, X: np.ndarray, start: np.ndarray, seed: int) -> Call:
    """One k-means++ start, run to convergence. "refined" is our default, which goes on."""
    k = len(start)
    if contender in ("kmeans_fast", "refined"):
        from kmeans_fast import kmeans

        refine = "auto" if contender == "refined" else False
        return lambda: kmeans(X, k, refine=refine, random_state=seed).centers
    if contender == "aoclda":
        from aoclda.clustering import kmeans

        return lambda: kmeans(k, n_init=1, seed=seed).fit(X).cluster_centres
    model = _estimator(contender, k, random_state=seed)
    return lambda: model.fit(X).cluster_centers_


def seeding(contender: str, X: np.ndarray, start: np.ndarray, seed: int) -> Call:
    """Greedy k-means++ alone."""
    if contender == "kmeans_fast":
        from kmeans_fast import kmeans_plusplus
    else:
        from sklearn.cluster import kmeans_plusplus
    return lambda: kmeans_plusplus(X, len(start), random_state=seed)[0]


def predict(contender: str, X: np.ndarray, start: np.ndarray, seed: int) -> Call:
    """Labels for all rows, from a model that is fitted to the starting centers alone."""
    k = len(start)
    if contender == "faiss":
        import faiss

        index = faiss.IndexFlatL2(X.shape[1])
        index.add(start)
        return lambda: (index.search(X, 1), start)[1]
    if contender == "aoclda":
        from aoclda.clustering import kmeans

        model = kmeans(k, C=start, n_init=1, max_iter=1).fit(start)
    else:
        model = _estimator(contender, k, init=start, max_iter=1).fit(np.vstack([start, start]))
    return lambda: (model.predict(X), start)[1]


def codebook(contender: str, X: np.ndarray, start: np.ndarray, seed: int) -> Call:
    """Approximate training without final labels: each peer's default, or our "N passes"."""
    k, d = start.shape
    if contender.startswith("SuperKMeans"):
        from superkmeans import SuperKMeans

        variants = {"flat": {"hierarchical": False}, "sq8": {"quantizer": "sq8"}}
        X = np.array(X)  # it wants to be able to write
        return lambda: SuperKMeans(k, d, **variants.get(contender.split()[-1], {})).train(X)
    if contender == "e-means":
        from faiss.contrib.e_means import NumpyEmeans

        return lambda: NumpyEmeans(d, k).train(X)[0]
    if contender == "faiss":
        import faiss

        return lambda: ((model := faiss.Kmeans(d, k)).train(X), model.centroids)[1]
    if contender == "scikit-learn":
        from sklearn.cluster import MiniBatchKMeans

        options = {}
    else:
        from kmeans_fast import MiniBatchKMeans

        options = {"max_iter": int(contender.split()[0]), "max_no_improvement": None}
    model = MiniBatchKMeans(k, compute_labels=False, random_state=seed, **options)
    return lambda: model.fit(X).cluster_centers_


APPROXIMATE = (
    "SuperKMeans",
    "SuperKMeans flat",
    "SuperKMeans sq8",
    "faiss",
    "e-means",
    "scikit-learn",
)

EVENTS: dict[str, tuple[Callable[..., Call], tuple[str, ...]]] = {
    "lloyd": (lloyd, ("aoclda", "faiss", "scikit-learn", "elkan", "intelex")),
    "fit": (default_fit, ("scikit-learn", "intelex", "aoclda")),
    "seeding": (seeding, ("scikit-learn",)),
    "codebook": (codebook, APPROXIMATE),
    "predict": (predict, ("aoclda", "faiss", "scikit-learn", "intelex")),
}
