"""Trees and clusters of any shape, beside their peers. Times are in milliseconds.

KMEANS_FAST_PUBLIC=FOLDER python benchmarks/hierarchies.py [TABLE ...]
"""

from functools import partial

import datasets
import numpy as np
from sklearn import cluster
from sklearn.metrics import adjusted_rand_score
from timing import Table, figure, print_tables, timed, versus

import kmeans_fast
from kmeans_fast import hierarchy

CHAMELEON_SETS = ("t4_8k", "t5_8k", "t7_10k", "t8_8k")


def _rows(name: str, n: int, d: int) -> np.ndarray:
    """Random rows and their first columns, in float64."""
    X = datasets.load(name)
    return np.array(X[np.random.default_rng(0).choice(len(X), n, n > len(X)), :d], float)


def _labeled(name: str) -> tuple[np.ndarray, np.ndarray]:
    with np.load(datasets.public(f"labelled/{name}.npz")) as file:
        return file["X"].astype(float), file["y"]


def _score(truth: np.ndarray, labels: np.ndarray) -> float:
    """On the rows that are not noise."""
    return adjusted_rand_score(truth[truth >= 0], labels[truth >= 0])


def linkage() -> Table:
    """20,000 rows, against whichever of its ways each peer is faster by."""
    import fastcluster
    import quitefastmst
    from scipy.cluster import hierarchy as scipy_hierarchy

    yield ["Method", "Input", "d", "Ours", "fastcluster", "SciPy", "quitefastmst", "Speed-up"]
    for method, name, d in [
        ("ward", "gpt2", 2),
        ("ward", "gpt2", 200),
        ("average", "gpt2", 25),
        ("single", "gpt2", 200),
        ("ward", "codes", 8),
        ("complete", "codes", 24),
        ("single", "words", 3),
    ]:
        X = _rows(name, 20_000, d)
        is_linear = method == "single" or (method == "ward" and d <= 10)
        calls = [
            partial(hierarchy.linkage, X, method),
            partial(fastcluster.linkage_vector if is_linear else fastcluster.linkage, X, method),
            partial(scipy_hierarchy.linkage, X, method),
        ]
        if method == "single":
            calls.append(partial(quitefastmst.mst_euclid, X))
        times, trees = zip(*(timed(call) for call in calls), strict=True)
        np.testing.assert_allclose(trees[0][:, 2], trees[2][:, 2], rtol=1e-9)
        cells = versus(*times)
        yield [method, name, d, *cells[:-1], *[""] * (4 - len(calls)), cells[-1]]


def bisecting() -> Table:
    """200,000 rows and k = 100, means of three seeds."""
    yield ["Input", "d", "Ours", "scikit-learn", "Speed-up", "Our inertia"]
    for name, d in [("noise", 25), ("sift", 25), ("flights", 13)]:
        X = _rows(name, 200_000, d)
        runs = []
        for seed in range(3):
            kinds = (kmeans_fast.BisectingKMeans, cluster.BisectingKMeans)
            models = [kind(100, random_state=seed) for kind in kinds]
            runs.append([(timed(partial(m.fit, X))[0], m.inertia_) for m in models])
        times, inertias = np.mean(runs, axis=0).T
        yield [name, d, *versus(*times), f"{inertias[0] / inertias[1] - 1:+.2%}"]


def birch() -> Table:
    """200,000 rows in 20 clusters. The last column counts the labels that adding 1e8 changes."""
    yield ["Input", "d", "Subclusters", "Ours", "scikit-learn", "Speed-up", "Changed by the shift"]
    for name, d in [("noise", 2), ("flights", 13)]:
        X = _rows(name, 200_000, d)
        kinds = (kmeans_fast.Birch, cluster.Birch)
        options = {"n_clusters": 20, "threshold": 0.1 if d == 2 else 1.5}
        (ours, model), (theirs, _) = (timed(partial(kind(**options).fit, X)) for kind in kinds)
        changed = np.count_nonzero(kinds[0](**options).fit_predict(X + 1e8) != model.labels_)
        yield [name, d, f"{len(model.subcluster_centers_):,}", *versus(ours, theirs), changed]


def cure() -> Table:
    """Each library's defaults, given only k."""
    from pyclustering.cluster.cure import cure as their_cure

    yield ["Set", "k", "Our index", "Its index", "Ours", "pyclustering", "Speed-up"]
    for name in ("cure_t0", "cure_t1", "cure_t2"):
        X, truth = _labeled(name)
        k = int(truth.max()) + 1
        ours, labels = timed(partial(kmeans_fast.Cure(k).fit_predict, X), 1)
        theirs, peer = timed(
            partial(lambda rows, k: their_cure(rows, k).process(), X.tolist(), k), 1
        )
        found = np.empty(len(X))
        for label, members in enumerate(peer.get_clusters()):
            found[members] = label
        yield [
            name,
            k,
            *(f"{_score(truth, a):.3f}" for a in (labels, found)),
            *versus(ours, theirs),
        ]


def chameleon() -> Table:
    """The defaults, given only k. The long input is t7_10k ten times over, with jitter."""
    yield ["Set", "k", "Adjusted Rand index", "Ours", "HDBSCAN", "Speed-up"]
    for name in CHAMELEON_SETS:
        X, truth = _labeled(f"chameleon_{name}")
        time, labels = timed(partial(kmeans_fast.Chameleon(k := truth.max() + 1).fit_predict, X))
        yield [name, k, f"{_score(truth, labels):.3f}", figure(time), "", ""]
    X, truth = _labeled("chameleon_t7_10k")
    X = X.repeat(10, axis=0) + 2 * np.random.default_rng(0).normal(size=(100_000, 2))
    ours, labels = timed(partial(kmeans_fast.Chameleon(9).fit_predict, X))
    theirs = timed(partial(cluster.HDBSCAN(copy=True).fit, X))[0]
    yield ["100,000 rows", 9, f"{_score(truth.repeat(10), labels):.3f}", *versus(ours, theirs)]


if __name__ == "__main__":
    print_tables(linkage, bisecting, birch, cure, chameleon)
