"""Starts, stops, weights and results of `kmeans` and `kmeans_plusplus`."""

import pickle

import numpy as np
import pytest
from helpers import assert_matches_reference, assert_same_bits, blobs, quiet_kmeans, using
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import chisquare
from sklearn import cluster, datasets

from kmeans_fast import ConvergenceWarning, assign, kmeans, kmeans_plusplus, reference

X = blobs(2000, 5, 12, spread=1.5)
STARTS = ["k-means++", "random", "first", "uniform"]


def start_of(*args, **kwargs):
    """The centers that a fit starts from."""
    from kmeans_fast import _loop

    seen = []
    run = _loop.Loop.run
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(_loop.Loop, "run", lambda *a: seen.append(a[2]) or run(*a))
        quiet_kmeans(*args, max_iter=1, **kwargs)
    return seen[0]


def test_seven_customers():
    ratings = [(2, 2), (3, 4), (6, 8), (7, 10), (10, 14), (9, 10), (7, 9)]
    result = kmeans(ratings, 2, init=[0, 4])
    assert result.labels.tolist() == [0, 0, 1, 1, 1, 1, 1]
    assert result.centers.tolist() == [[2.5, 3], [7.8, 10.2]]
    assert result.inertia == pytest.approx(34.1, rel=1e-15)
    assert result.sizes.tolist() == [2, 5]
    assert result.converged


@pytest.mark.parametrize("tol", [0, 1e-4, 1e-2])
@pytest.mark.parametrize(
    "name, k", [("iris", 3), ("wine", 5), ("breast_cancer", 8), ("digits", 10)]
)
def test_agrees_with_scikit_learn_on_real_data(name, k, tol):
    data = getattr(datasets, f"load_{name}")().data
    # Between rows, so that no row ties on its grid: scikit-learn breaks ties by rounding.
    start = np.random.default_rng(0).dirichlet([9, 1, 1], k)[..., None]
    start = (start * data[np.random.default_rng(1).choice(len(data), (k, 3))]).sum(axis=1)
    theirs = cluster.KMeans(k, init=start, tol=tol).fit(data)
    ours = kmeans(data, k, init=start, tol=tol)
    assert ours.n_iter == theirs.n_iter_
    assert_array_equal(ours.labels, theirs.labels_)
    assert_allclose(ours.centers, theirs.cluster_centers_, rtol=1e-12, atol=1e-12)
    assert ours.inertia == pytest.approx(theirs.inertia_, rel=1e-12)


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("tol", [0, 1e-3])
def test_equals_the_reference_to_convergence(weighted, tol):
    weights = np.random.default_rng(0).exponential(size=len(X)) if weighted else None
    result = kmeans(X, 30, init="first", tol=tol, sample_weight=weights)
    assert_matches_reference(result, reference.kmeans(X, X[:30], tol=tol, sample_weight=weights))
    assert_array_equal(result.sizes, np.bincount(result.labels))


def test_named_starts():
    assert_array_equal(start_of(X, 6, init="first"), X[:6])
    assert_array_equal(start_of(X, 3, init=[5, 0, 9]), X[[5, 0, 9]])
    assert_array_equal(start_of(X, 6, random_state=4), kmeans_plusplus(X, 6, random_state=4)[0])
    rows = start_of(X[:50], 50, init="random", random_state=0)
    assert_array_equal(np.sort(rows, axis=0), np.sort(X[:50], axis=0))
    for data in (X, np.abs(X * 20).astype(np.uint8)):
        shares = (start_of(data, 900, init="uniform", random_state=0) - data.min(0)) / np.ptp(
            data, 0
        )
        assert ((shares >= 0) & (shares <= 1)).all()
        assert chisquare(np.histogram(shares, range=(0, 1))[0]).pvalue > 1e-3


def test_callable_start_gets_what_scikit_learn_passes():
    def init(rows, n_clusters, random_state):
        assert rows.dtype == np.float64 and not rows.flags.writeable
        drawn.append(random_state.randint(1000))
        return rows[drawn[-1] :][:n_clusters]

    drawn = []
    data = np.abs(X * 20).astype(np.uint8)
    assert_array_equal(start_of(data, 4, init=init, n_init=3, random_state=0), data[drawn[0] :][:4])
    assert len(set(drawn)) == 3


@pytest.mark.parametrize("init", ["k-means++", "random"])
def test_first_row_is_drawn_by_weight(init):
    weights = np.array([1, 0, 2, 5, 2.0])
    rows = np.arange(5.0)[:, None]
    drawn = [
        start_of(rows, 1, init=init, sample_weight=weights, random_state=s) for s in range(600)
    ]
    counts = np.bincount(np.ravel(drawn).astype(int))
    assert counts[1] == 0
    assert chisquare(counts[weights > 0], 60 * weights[weights > 0]).pvalue > 1e-3


def test_second_row_is_drawn_by_squared_distance():
    rows = np.array([[0.0], [1], [2], [3]])
    options = {"sample_weight": [1e9, 1, 1, 1], "n_local_trials": 1}
    drawn = [kmeans_plusplus(rows, 2, random_state=s, **options)[1][1] for s in range(1400)]
    assert chisquare(np.bincount(drawn)[1:], [100, 400, 900]).pvalue > 1e-3


def test_seeding_is_as_good_as_scikit_learns():
    def mean_inertia(seeding):
        starts = [seeding(X, 25, random_state=seed)[0] for seed in range(40)]
        return np.mean([((X - start[assign(X, start)]) ** 2).sum() for start in starts])

    assert mean_inertia(kmeans_plusplus) < 1.01 * mean_inertia(cluster.kmeans_plusplus)


@pytest.mark.parametrize("n_local_trials", [1, 32])
def test_seeding_over_many_nodes_with_weights_of_any_size(isa, n_local_trials):
    data = blobs(40_000, 2, 50, dtype=np.float32)
    weights = np.exp(-100 * np.random.default_rng(0).random(len(data)))
    options = {"sample_weight": weights, "n_local_trials": n_local_trials}
    expected = reference.kmeans_plusplus(data, 12, seed=1, **options)
    for stage in ("flat", "boxes"):
        with using(stage=stage):
            assert_array_equal(kmeans_plusplus(data, 12, random_state=1, **options)[1], expected)


def test_n_init_keeps_the_best_start():
    ends = []
    result = kmeans(X, 12, init="random", n_init=6, tol=0, random_state=0, callback=ends.append)
    ends = [step for step in ends if step.n_moved == 0]
    assert len({step.inertia for step in ends}) > 3
    best = min(ends, key=lambda step: step.inertia)
    assert_array_equal(result.centers, best.centers)
    assert result.n_iter == best.n_iter == len(result.history)


def test_a_fixed_start_runs_once():
    with pytest.warns(RuntimeWarning, match="runs once"):
        kmeans(X, 3, init=X[:3], n_init=2)


@pytest.mark.parametrize("init", ["k-means++", "random", "uniform"])
@pytest.mark.parametrize("source", [int, np.int64, np.random.default_rng, np.random.RandomState])
def test_random_state(init, source):
    fits = [kmeans(X, 20, init=init, random_state=source(seed)) for seed in (1, 1, 2)]
    assert_same_bits(fits[0], fits[1])
    assert fits[0].inertia != fits[2].inertia


def test_a_generator_advances_and_none_is_fresh():
    for source in (np.random.default_rng(0), None):
        first, second = (kmeans_plusplus(X, 20, random_state=source)[1] for _ in range(2))
        assert (first != second).any()


@pytest.mark.parametrize("offset", [0, 1e7])
def test_history_and_callback_tell_each_iteration(offset):
    data = X + offset * (np.arange(len(X)) % 2)[:, None]
    weights = np.random.default_rng(0).random(len(X)) * 1000
    steps = []
    result = kmeans(data, 9, init="first", tol=0, sample_weight=weights, callback=steps.append)
    centers, labels = data[:9], np.full(len(X), -1)
    for n_iter, (step, record) in enumerate(zip(steps, result.history, strict=True), 1):
        old_labels, labels = labels, reference.assign(data, centers)
        centers = step.centers
        inertia = weights @ ((data - centers[labels]) ** 2).sum(axis=1)
        assert step.n_iter == n_iter
        assert step.n_moved == record["n_moved"] == (labels != old_labels).sum()
        assert step.inertia == record["inertia"] == pytest.approx(inertia, rel=1e-12)
        assert not centers.flags.writeable
    assert steps[-1].n_moved == 0
    assert result.centers.flags.writeable


def test_callback_stops_the_whole_fit_without_a_warning():
    steps = []
    result = kmeans(X, 30, n_init=3, callback=lambda step: steps.append(step) or step.n_iter == 2)
    assert (len(steps), result.n_iter, result.converged) == (2, 2, False)
    assert_array_equal(result.labels, reference.assign(X, result.centers))


def test_inertia_tol_stops_at_the_first_small_fall():
    inertia = kmeans(X, 30, init="first", tol=0).history["inertia"]
    expected = 2 + np.argmax(-np.diff(inertia) <= 3e-3 * inertia[:-1])
    result = kmeans(X, 30, init="first", tol=0, inertia_tol=3e-3)
    assert 2 < result.n_iter == expected < len(inertia)
    assert result.converged


def test_max_iter_warns_at_the_callers_line():
    with pytest.warns(ConvergenceWarning, match="max_iter=2") as record:
        result = kmeans(X, 30, max_iter=2, random_state=0)
    assert record[0].filename == __file__
    assert (result.n_iter, result.converged) == (2, False)
    assert_array_equal(result.labels, reference.assign(X, result.centers))


@pytest.mark.parametrize("stage", ["flat", "boxes", "bounds"])
@pytest.mark.parametrize("weighted", [False, True])
def test_max_samples_trains_on_a_sample_and_labels_all(stage, weighted):
    weights = np.arange(len(X)) % 3.0 if weighted else np.ones(len(X))
    options = {
        "max_samples": 700,
        "random_state": 0,
        "sample_weight": weights if weighted else None,
    }
    samples = []
    kmeans(X, 1, init=lambda rows, k, random_state: samples.append(rows) or rows[:1], **options)
    sampled = assign(samples[0], X)
    assert len(set(sampled)) == 700 and weights[sampled].all()
    with using(stage=stage):
        result = kmeans(X, 25, **options)
    expected = kmeans(X[sampled], 25, random_state=0, sample_weight=weights[sampled])
    assert_array_equal(result.centers, expected.centers)
    assert_array_equal(result.labels, reference.assign(X, result.centers))
    assert_array_equal(result.sizes, np.bincount(result.labels))
    distances = ((X - result.centers[result.labels]) ** 2).sum(axis=1)
    assert result.inertia == pytest.approx(weights @ distances, rel=1e-14)


def test_max_samples_beyond_the_rows_takes_them_all():
    assert_same_bits(kmeans(X, 5, max_samples=9999, random_state=0), kmeans(X, 5, random_state=0))


def test_progress_bar(capsys):
    result = kmeans(X, 5, random_state=0, progress=True)
    assert f"{result.n_iter}/{result.n_iter}" in capsys.readouterr().err
    kmeans(X, 5, random_state=0)
    assert capsys.readouterr() == ("", "")


def test_a_pickled_result_names_no_private_module():
    result = kmeans(X, 5, random_state=0)
    assert b"kmeans_fast._" not in pickle.dumps(result)
    assert_same_bits(pickle.loads(pickle.dumps(result)), result)
