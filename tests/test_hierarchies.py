"""Divisive trees, BIRCH, CURE and CHAMELEON, and what all the hierarchical estimators share."""

import pickle
import pickletools
import sys

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from helpers import HARD_DATA, blobs, hard_data, run_python, using
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.cluster.hierarchy import is_monotonic, is_valid_linkage, to_tree
from scipy.spatial.distance import cdist
from sklearn import cluster
from sklearn.base import clone
from sklearn.datasets import make_blobs, make_circles, make_moons
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import adjusted_rand_score
from sklearn.utils.estimator_checks import parametrize_with_checks

from kmeans_fast import AgglomerativeClustering, Birch, BisectingKMeans, Chameleon, Cure, KMeans
from kmeans_fast.hierarchy import cut, divisive, linkage

X = blobs(600, 3, 6)
MODELS = [
    AgglomerativeClustering(4),
    BisectingKMeans(4, random_state=0),
    Birch(n_clusters=4),
    Cure(4, random_state=0),
    Chameleon(4),
]


def inertia(rows):
    return np.square(rows - rows.mean(axis=0)).sum()


def expected_failures(model):
    reason = "As in scikit-learn's own: repeated rows and weights give other starts."
    names = [f"check_sample_weight_equivalence_on_{kind}_data" for kind in ("dense", "sparse")]
    return dict.fromkeys(names, reason) if isinstance(model, BisectingKMeans) else {}


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@parametrize_with_checks(
    [type(model)() for model in MODELS], expected_failed_checks=expected_failures
)
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("model", MODELS[:3], ids=repr)
def test_drop_ins_have_scikit_learns_parameters(model):
    theirs = getattr(cluster, type(model).__name__)().get_params()
    theirs.pop("copy", None)  # gone from scikit-learn 1.8
    assert theirs.items() <= type(model)().get_params().items()


@pytest.mark.parametrize("model", MODELS, ids=repr)
def test_trees_pickles_threads_and_failures(model):
    model = clone(model).fit(pd.DataFrame(X, columns=list("abc")))
    tree = model.linkage_
    assert is_valid_linkage(tree) and is_monotonic(tree) and tree[-1, 3] == len(tree) + 1
    leaves = {"BisectingKMeans": np.arange(4), "Birch": getattr(model, "subcluster_labels_", 0)}
    assert adjusted_rand_score(cut(model, 4), leaves.get(type(model).__name__, model.labels_)) == 1
    stored = pickle.dumps(model)
    assert not [
        text for _, text, _ in pickletools.genops(stored) if str(text).startswith("kmeans_fast.")
    ]
    with pytest.raises(ValueError, match="row 1, column 0"):
        model.fit([[0.0], [np.nan], [1], [2], [3]])
    assert pickle.dumps(model) == stored
    with using(eager_threads=1):
        again = clone(model).set_params(n_threads=3).fit(X)
    assert_array_equal(again.linkage_, pickle.loads(stored).linkage_)
    assert_array_equal(again.labels_, model.labels_, strict=True)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@settings(max_examples=60)
@given(
    st.sampled_from(sorted(HARD_DATA)),
    st.integers(13, 200),
    st.sampled_from([1, 2, 20]),
    st.sampled_from([np.float32, np.float64]),
    st.integers(0, 10_000),
)
def test_hard_data_gives_valid_trees(kind, n, d, dtype, seed):
    rows = hard_data(kind, n, d, dtype, seed)
    trees = [divisive(rows, random_state=seed)]
    for model in MODELS:
        model = clone(model).fit(rows)
        trees.append(model.linkage_)
        if hasattr(model, "predict"):
            assert_array_equal(model.predict(rows), model.labels_)
    assert all(is_valid_linkage(tree) and is_monotonic(tree) for tree in trees if len(tree))


@pytest.mark.parametrize("model", MODELS[1:], ids=repr)
def test_too_few_distinct_rows_warn(model):
    with pytest.warns(ConvergenceWarning, match="fewer than n_clusters=4"):
        labels = clone(model).fit_predict(np.tile([[0.0], [9]], (20, 1)))
    assert adjusted_rand_score(labels, [0, 1] * 20) == 1


@pytest.mark.skipif(sys.platform != "linux", reason="uses signals")
@pytest.mark.resources
def test_ctrl_c_answers_within_a_second():
    code = """
        import signal, time, numpy as np, scipy.spatial
        from kmeans_fast import *
        X = np.random.default_rng(0).random((400_000, 64), np.float32)
        signal.signal(signal.SIGALRM, signal.default_int_handler)
        for call, rows in [
            (AgglomerativeClustering().fit, X),
            (AgglomerativeClustering().fit, X[:, :12]),
            (AgglomerativeClustering(linkage="single").fit, X),
            (AgglomerativeClustering(linkage="average").fit, X[:16_000]),
            (hierarchy.divisive, X),
            (BisectingKMeans(5000).fit, X),
            (Birch().fit, X),
            (Cure(max_samples=None).fit, X),
            (Chameleon().fit, X),
            (Chameleon().fit, X[:, :7]),
        ]:
            signal.setitimer(signal.ITIMER_REAL, 0.5)
            began = time.monotonic()
            try:
                call(rows)
            except KeyboardInterrupt:
                print(time.monotonic() - began - 0.5)
    """
    delays = [float(line) for line in run_python(code).split()]
    assert len(delays) == 10 and max(delays) < 1, delays


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
@pytest.mark.resources
@pytest.mark.parametrize("method", ["ward", "single"])
def test_linear_memory(method):
    code = f"""
        import re, numpy as np, kmeans_fast
        def peak():
            return 1024 * int(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1])
        X = np.random.default_rng(0).random((200_000, 3))
        before = peak()
        kmeans_fast.hierarchy.linkage(X, "{method}")
        print(peak() - before)
    """
    assert int(run_python(code)) <= 200_000 * (2 * 3 + 64) + 128e6


def test_divisive_splits_are_2_means_at_the_stated_heights():
    tree = divisive(X, random_state=0)
    for node in to_tree(tree, rd=True)[1][len(X) :]:
        rows, sides = X[node.pre_order()], np.arange(node.count) >= node.left.count
        assert node.dist == pytest.approx(np.sqrt(2 * inertia(rows)), rel=1e-9)
        centers = [rows[sides == side].mean(axis=0) for side in (0, 1)]
        assert (cdist(rows, centers).argmin(axis=1) == sides).mean() > 0.98  # `tol` stops it


def test_divisive_on_any_threads_and_with_copies():
    rows = blobs(9000, 20, 6).round()
    rows[::3] = rows[0]
    tree = divisive(rows, random_state=1, n_threads=1)
    assert_array_equal(divisive(rows.astype(np.float16), random_state=1, n_threads=3), tree)
    assert cut(tree, height=0).max() + 1 == len(np.unique(rows, axis=0))


@pytest.mark.parametrize("strategy", ["biggest_inertia", "largest_cluster"])
@pytest.mark.parametrize("form", [np.asarray, scipy.sparse.csr_array])
def test_bisecting_equals_scikit_learn_from_the_same_starts(strategy, form):
    options = {"init": lambda rows, k, random_state: rows[:k].copy(), "tol": 0}
    weights = np.random.default_rng(0).random(len(X))
    ours = BisectingKMeans(12, bisecting_strategy=strategy, **options)
    theirs = cluster.BisectingKMeans(12, bisecting_strategy=strategy, **options)
    ours.fit(form(X), sample_weight=weights)
    theirs.fit(X, sample_weight=weights)
    assert_array_equal(ours.labels_, theirs.labels_)
    assert_allclose(ours.cluster_centers_, theirs.cluster_centers_)
    assert ours.inertia_ == pytest.approx(theirs.inertia_)
    others = 3 * blobs(500, 3, 9, seed=1)
    assert_array_equal(ours.predict(form(others)), theirs.predict(others))
    assert ours.score(others) == pytest.approx(theirs.score(others))


def test_bisecting_ignores_rows_without_weight():
    rows, weights = np.vstack([X, [[1e9] * 3]]), np.append(np.ones(len(X)), 0)
    model = BisectingKMeans(5, random_state=0).fit(rows, sample_weight=weights)
    assert np.abs(model.cluster_centers_).max() < 20
    assert_array_equal(model.predict(rows), model.labels_)
    assert BisectingKMeans(1).fit(X).inertia_ == pytest.approx(inertia(X))
    assert BisectingKMeans(30).fit(X[:30]).inertia_ == 0


@pytest.mark.parametrize(
    "options",
    [{}, {"branching_factor": 3, "threshold": 0.8}, {"n_clusters": None}, {"threshold": 0.1}],
)
@pytest.mark.parametrize("form", [np.asarray, scipy.sparse.csr_array])
def test_birch_equals_scikit_learn(options, form):
    ours, theirs = Birch(**options).fit(form(X)), cluster.Birch(**options).fit(X.copy())
    # Its order of the subclusters depends on rounding, in a matrix that should be symmetric.
    a, b = (np.argsort(model.subcluster_centers_[:, 0]) for model in (ours, theirs))
    assert_allclose(ours.subcluster_centers_[a], theirs.subcluster_centers_[b], atol=1e-12)
    assert adjusted_rand_score(ours.labels_, theirs.labels_) == 1
    assert_allclose(ours.transform(X[:9])[:, a], theirs.transform(X[:9])[:, b], atol=1e-6)


def test_birch_is_the_same_far_from_the_origin():
    rows = (blobs(20_000, 2, 20) + 1e8) - 1e8
    near, far = Birch(n_clusters=20).fit(rows), Birch(n_clusters=20).fit(rows + 1e8)
    assert_array_equal(far.labels_, near.labels_)
    assert_allclose(far.subcluster_centers_ - 1e8, near.subcluster_centers_, atol=2e-8, rtol=0)
    with_outlier = Birch(n_clusters=None).fit(np.vstack([[1e17, 1e17], rows]))
    assert np.sqrt(np.mean(with_outlier.transform(rows).min(axis=1) ** 2)) < 0.5


@pytest.mark.parametrize("most", [None, 25])
def test_birch_in_chunks_through_pickles(most):
    model = Birch(max_subclusters=most, n_clusters=None)
    for chunk in np.split(X, [1, 2, 100, 350]):
        model = pickle.loads(pickle.dumps(model.partial_fit(chunk)))
        with pytest.raises(ValueError, match="infinity"):
            model.partial_fit([[0, 0, 0], [0, np.inf, 0]])
    whole = Birch(max_subclusters=most, n_clusters=5).fit(X)
    assert_array_equal(model.subcluster_centers_, whole.subcluster_centers_)
    assert_array_equal(model.set_params(n_clusters=5).partial_fit().predict(X), whole.labels_)
    model.set_params(n_clusters=KMeans(2, random_state=0)).partial_fit()
    assert set(model.subcluster_labels_) == {0, 1}


@pytest.mark.parametrize("most", [1, 7, 300])
def test_birch_keeps_to_its_cap_and_loses_no_row(most):
    rows = blobs(20_000, 4, 5, spread=20)
    model = Birch(threshold=1e-9, n_clusters=None, max_subclusters=most).fit(rows)
    assert most // 4 < len(model.subcluster_centers_) <= most
    tree = model._tree
    is_used = (np.arange(51) < tree["n_entries"][:, None]) & (tree["children"] < 0)
    weights, squares = tree["weights"][is_used], tree["squares"][is_used]
    offsets = tree["means"][is_used] + tree["origin"] - rows.mean(axis=0)
    assert weights.sum() == len(rows) and (squares <= weights * model.threshold_**2).all()
    assert squares.sum() + weights @ np.square(offsets).sum(axis=1) == pytest.approx(inertia(rows))


def plain_cure(rows, k, most, shrink):
    """Each cluster is its members and its scattered rows."""
    clusters = [([i], [i]) for i in range(len(rows))]
    while len(clusters) > k:
        points = [rows[s] + shrink * (rows[m].mean(axis=0) - rows[s]) for m, s in clusters]
        pairs = [
            (cdist(points[a], points[b]).min(), a, b) for a in range(len(points)) for b in range(a)
        ]
        _, a, b = min(pairs)
        members, left = (x + y for x, y in zip(clusters.pop(a), clusters.pop(b), strict=True))
        chosen = []
        while left and len(chosen) < most:
            gaps = cdist(rows[left], rows[chosen] if chosen else [rows[members].mean(axis=0)])
            chosen.append(left.pop(gaps.min(axis=1).argmax()))
        clusters.append((members, chosen))
    return np.vstack([rows[s] + shrink * (rows[m].mean(axis=0) - rows[s]) for m, s in clusters])


@pytest.mark.parametrize("most, shrink", [(3, 0.3), (5, 0.8), (40, 0.1)])
def test_cure_equals_the_papers_merges(most, shrink):
    model = Cure(4, n_representatives=most, shrink=shrink, remove_outliers=False).fit(X[:70])
    expected = plain_cure(X[:70], 4, most, shrink)
    assert_allclose(np.sort(model.representatives_, axis=0), np.sort(expected, axis=0))


def test_cure_without_shrinking_is_single_linkage():
    model = Cure(1, n_representatives=200, shrink=0, remove_outliers=False).fit(X[:200])
    assert_allclose(model.linkage_, linkage(X[:200], "single"))


@pytest.mark.parametrize("d", [1, 2, 9])
@pytest.mark.parametrize("jitter", [0, 1e-15, 1e-12, 1e-9])
def test_cure_rules_out_no_pair_that_nearly_ties(d, jitter):
    """On a line, the balls around the clusters touch exactly where their rows are nearest."""
    rng = np.random.default_rng(d)
    steps = rng.choice([1.0, 2.0, 3.0], 200) * (1 + jitter * rng.normal(size=200))
    rows = rng.permutation(steps.cumsum()[:, None] * rng.uniform(0.5, 1, d))
    model = Cure(1, n_representatives=200, shrink=0, remove_outliers=False).fit(rows)
    assert_allclose(model.linkage_[:, 2], linkage(rows, "single")[:, 2], rtol=3e-16)


@pytest.mark.parametrize("options", [{}, {"max_samples": 1000}, {"n_partitions": 4}])
def test_cure_finds_long_and_unequal_clusters_among_outliers(options):
    rng = np.random.default_rng(0)
    bars = rng.random((2, 1000, 2)) * [8, 1] + [[[0, 0]], [[0, 3]]]
    rows = np.vstack([*bars, rng.uniform([11, 1], [12, 2], (200, 2)), rng.uniform(-6, 16, (40, 2))])
    model = Cure(3, random_state=0, **options).fit(rows)
    assert adjusted_rand_score(model.labels_[:2200], np.arange(2200) // 1000) == 1
    assert np.count_nonzero(model.outlier_indices_ >= 2200) >= 10
    assert adjusted_rand_score(cut(model, 3), model.labels_) == 1


@pytest.mark.parametrize("make", [make_moons, lambda n, **kw: make_circles(n, factor=0.5, **kw)])
@pytest.mark.parametrize("n, d", [(400, 2), (5000, 2), (2000, 30)])
def test_chameleon_follows_shapes_past_outliers(make, n, d):
    rows, truth = make(n, noise=0.05, random_state=0)
    rows = np.vstack([rows, np.random.default_rng(0).uniform(-3, 3, (n // 50, 2))])
    rows = rows @ np.linalg.qr(np.random.default_rng(0).normal(size=(d, 2)))[0].T
    model = Chameleon(2).fit(rows)
    assert adjusted_rand_score(model.labels_[:n], truth) > 0.97
    assert_array_equal(Chameleon(2).fit_predict(rows * 2.0**-300), model.labels_)


def test_chameleon_joins_separate_parts_nearest_first():
    rows = np.random.default_rng(0).random((4, 100, 2)) + np.array([0, 5, 50, 58])[:, None, None]
    model = Chameleon(4).fit(rows.reshape(-1, 2))
    assert model.labels_.tolist() == np.repeat([0, 1, 2, 3], 100).tolist()
    assert cut(model, 3)[::100].tolist() == [0, 0, 1, 2]


@pytest.mark.parametrize("kind", [Cure, Chameleon])
@pytest.mark.parametrize("sizes", [(1000, 30, 30), (3000, 50, 50, 50), (5000, 100)])
def test_small_clusters_that_stand_apart_are_no_noise(kind, sizes):
    centers = [[0, 0], [100, 0], [0, 100], [100, 100]][: len(sizes)]
    rows, truth = make_blobs(list(sizes), centers=centers, random_state=0)
    model = Cure(len(sizes), random_state=0) if kind is Cure else kind(len(sizes))
    assert adjusted_rand_score(model.fit_predict(rows), truth) == 1


def test_birch_keeps_its_origin_when_the_threshold_changes():
    rows = X + 1e9
    model = Birch(threshold=1, n_clusters=None).partial_fit(rows)
    model.set_params(threshold=0.01).partial_fit(rows)
    model.set_params(max_subclusters=100).partial_fit(rows[:5])
    assert np.abs(model.subcluster_centers_ - 1e9).max() < 20


def test_bisecting_passes_over_rows_that_it_cannot_tell_apart():
    with pytest.warns(ConvergenceWarning, match="Only 3 distinct"):
        labels = BisectingKMeans(5).fit_predict([[0], [1e-170], [2e-170], [1], [2]])
    assert adjusted_rand_score(labels, [0, 0, 0, 1, 2]) == 1
    for seed in range(20):  # one iteration leaves a center off its cluster of copies
        rows = np.array([0, 0, 0, 0, 50, 60, 60.001, 60.002])[:, None]
        assert len(set(BisectingKMeans(5, tol=9, random_state=seed).fit_predict(rows))) == 5
