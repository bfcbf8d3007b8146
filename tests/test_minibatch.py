"""`MiniBatchKMeans`: whole fits and streams."""

import copy
import inspect
import pickle
import pickletools

import joblib
import numpy as np
import pandas as pd
import pytest
from helpers import blobs, using
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import cluster
from sklearn.datasets import load_digits
from sklearn.exceptions import ConvergenceWarning, NotFittedError

from kmeans_fast import MiniBatchKMeans, _isa, kmeans, reference
from kmeans_fast._core import binding
from kmeans_fast._training import Batches

X = blobs(20_000, 6, 12, dtype=np.float32, spread=2)
WEIGHTS = np.random.default_rng(0).random(len(X))


def stream(model, rows, size, weights=None):
    for start in range(0, len(rows), size):
        part = slice(start, start + size)
        model.partial_fit(rows[part], sample_weight=None if weights is None else weights[part])
    return model


def test_takes_each_parameter_of_scikit_learns_with_its_default():
    ours = inspect.signature(MiniBatchKMeans).parameters
    for name, theirs in inspect.signature(cluster.MiniBatchKMeans).parameters.items():
        assert (ours[name].default, ours[name].kind) == (theirs.default, theirs.kind)


def unbalanced():
    rng = np.random.default_rng(0)
    sizes = [6000] * 3 + [60] * 5
    return np.repeat(rng.normal(size=(8, 3)) * 40, sizes, axis=0) + rng.normal(size=(sum(sizes), 3))


@pytest.mark.parametrize(
    "rows, k",
    [(X, 40), (load_digits().data, 10), (unbalanced(), 8), (X[:100], 5)],
    ids=["blobs", "digits", "unbalanced", "tiny"],
)
def test_defaults_come_close_to_a_full_fit(rows, k):
    seeds = range(4)
    ours = np.mean([MiniBatchKMeans(k, random_state=s).fit(rows).inertia_ for s in seeds])
    assert ours <= 1.02 * np.mean(
        [cluster.KMeans(k, random_state=s).fit(rows).inertia_ for s in seeds]
    )
    theirs = [cluster.MiniBatchKMeans(k, random_state=s).fit(rows).inertia_ for s in seeds]
    assert ours <= np.mean(theirs)


def test_labels_and_inertia_are_exact():
    model = MiniBatchKMeans(30, random_state=0).fit(X + 1e4, sample_weight=WEIGHTS)
    centers = model.cluster_centers_
    assert centers.dtype == np.float32
    assert_array_equal(model.labels_, reference.assign(X + 1e4, centers))
    squares = reference.squared_distances(X + 1e4, centers[model.labels_])
    assert model.inertia_ == pytest.approx(WEIGHTS @ squares, rel=1e-13)


def test_same_bits_on_any_threads_and_instruction_set():
    results = set()
    for isa, n_threads in zip(_isa.available, [1, 2, 3, 7, 2, 2], strict=False):
        with using(isa=isa, eager_threads=1):
            model = MiniBatchKMeans(30, random_state=0, n_threads=n_threads)
            model.fit(X[:5000], sample_weight=WEIGHTS[:5000])
            results.add(stream(model, X * 2, 3000).cluster_centers_.tobytes())
    assert len(results) == 1


@pytest.mark.parametrize("n_rows, size", [(1000, 64), (1001, 1000), (5, 100), (4097, 3)])
def test_a_pass_visits_each_row_with_weight_once(n_rows, size):
    weights = np.arange(n_rows) % 7
    batches = Batches(n_rows, weights, size, 0)
    visited = np.concatenate(
        [batch for _, batch in zip(range(batches.per_pass), batches, strict=False)]
    )
    assert_array_equal(np.sort(visited), np.flatnonzero(weights))


def test_max_iter_counts_passes(capsys):
    model = MiniBatchKMeans(5, max_iter=3, batch_size=1000, max_no_improvement=None, verbose=1)
    model.fit(X)
    assert (model.n_iter_, model.n_steps_) == (3, 60)
    assert "Minibatch step 60/60" in capsys.readouterr().out
    assert model.set_params(max_iter=100, tol=0.1).fit(X).n_iter_ < 5


@pytest.mark.parametrize("compute_labels", [True, False])
def test_no_center_ends_dead(compute_labels):
    init = np.vstack([X[:3], X[:5] + 1000])
    model = MiniBatchKMeans(8, init=init, reassignment_ratio=0, compute_labels=compute_labels)
    assert len(set(model.fit_predict(X))) == 8
    assert hasattr(model, "labels_") == compute_labels


def test_inertia_without_labels_is_an_estimate():
    model = MiniBatchKMeans(12, compute_labels=False, random_state=0).fit(X, sample_weight=WEIGHTS)
    assert model.inertia_ == pytest.approx(-model.score(X, sample_weight=WEIGHTS), rel=0.1)


def test_too_few_distinct_rows():
    with pytest.warns(ConvergenceWarning, match="Only 2 distinct"):
        assert MiniBatchKMeans(4).fit(np.tile([[0.0], [1]], (50, 1))).inertia_ == 0


def test_rows_without_weight_have_no_effect():
    padded = np.vstack([X[:3000], X[:50] + 1e6])
    weights = np.r_[np.ones(3000), np.zeros(50)]
    model = MiniBatchKMeans(9, random_state=0).fit(padded, sample_weight=weights)
    expected = MiniBatchKMeans(9, random_state=0).fit(X[:3000])
    assert_array_equal(model.cluster_centers_, expected.cluster_centers_)


@pytest.mark.parametrize(
    "name, value",
    [
        ("batch_size", 0),
        ("init_size", 0),
        ("max_no_improvement", -1),
        ("reassignment_ratio", -1),
        ("n_init", "many"),
        ("init", "best"),
    ],
)
def test_bad_parameters_are_named(name, value):
    with pytest.raises((ValueError, TypeError), match=name):
        MiniBatchKMeans(3, **{name: value}).fit(X)


@pytest.mark.parametrize("size", [1, 50, 2000])
def test_partial_fit_without_revival_is_scikit_learns(size):
    rows = X[:4000].astype(float)
    options = {"n_clusters": 5, "init": rows[:5], "n_init": 1, "reassignment_ratio": 0}
    ours, theirs = MiniBatchKMeans(**options), cluster.MiniBatchKMeans(**options)
    for model in (ours, theirs):
        stream(
            model.partial_fit(rows[-9:]), rows[: 40 * size], size, WEIGHTS[: min(40 * size, 4000)]
        )
    assert_allclose(ours.cluster_centers_, theirs.cluster_centers_, atol=1e-12)
    assert_array_equal(ours.labels_, theirs.labels_)
    assert (ours.inertia_, ours.n_steps_) == (pytest.approx(theirs.inertia_), theirs.n_steps_)


def test_a_float32_mean_keeps_moving_at_large_counts():
    model = MiniBatchKMeans(1, init=[[0.0]], reassignment_ratio=0)
    model.partial_fit(np.float32([[1000]]), sample_weight=[1e8])
    stream(model, np.full((2000, 1), 2000, np.float32), 1)
    assert model.cluster_centers_[0, 0] == np.float32((1e11 + 4e6) / (1e8 + 2000))


@pytest.mark.parametrize("size", [1, 70, 10_000])
@pytest.mark.parametrize("order", ["shuffled", "sorted"])
def test_a_stream_in_any_order_finds_every_cluster(order, size):
    rng = np.random.default_rng(size)
    n_each = 600 if size == 1 else 5000
    rows = np.repeat(rng.normal(size=(10, 8)) * 20, n_each, axis=0) + rng.normal(
        size=(10 * n_each, 8)
    )
    rows = rng.permutation(rows) if order == "shuffled" else rows
    model = stream(MiniBatchKMeans(10, random_state=0), rows, size)
    assert -model.score(rows) == pytest.approx(rows.size, rel=0.03)


def test_a_stream_without_clear_clusters_comes_close_to_a_full_fit():
    best = kmeans(X, 40, random_state=0).inertia
    for rows in (X, X[X[:, 0].argsort()]):
        assert -stream(MiniBatchKMeans(40, random_state=0), rows, 100).score(X) < 1.08 * best


def test_there_are_no_centers_until_k_distinct_rows_have_come():
    model = MiniBatchKMeans(3, random_state=0)
    for chunk in (np.zeros((1, 2)), np.zeros((50_000, 2)), np.ones((1, 2)), np.zeros((9, 2))):
        model = pickle.loads(pickle.dumps(model.partial_fit(chunk)))
        with pytest.raises(NotFittedError):
            model.predict(chunk)
    model.partial_fit([[5, 5], [9, 9]], sample_weight=[1, 0])
    assert sorted(model.cluster_centers_[:, 0]) == [0, 1, 5]


def test_partial_fit_goes_on_from_fit_and_keeps_the_numbers():
    rows = blobs(6000, 4, 5, spread=20)
    model = MiniBatchKMeans(5, random_state=0).fit(rows[:1000])
    labels = model.predict(rows)
    assert_array_equal(stream(model, rows[1000:], 50).predict(rows), labels)
    means = reference.cluster_means(rows, labels, 5)[0]
    assert_allclose(model.cluster_centers_, means, atol=0.02)


def test_partial_fit_uses_centers_that_the_user_has_set():
    model = MiniBatchKMeans(2, reassignment_ratio=0).partial_fit([[0.0], [10]])
    model.cluster_centers_ = np.array([[100.0], [200]])
    assert_array_equal(model.partial_fit([[102]]).cluster_centers_, [[101], [200]])


@pytest.mark.parametrize("way", ["pickle", "deepcopy", "mapped"])
def test_a_stream_resumes_to_the_bit(way, tmp_path):
    model = stream(MiniBatchKMeans(9, random_state=0), X[:6000], 500)
    if way == "mapped":
        joblib.dump(model, tmp_path / "model")
        resumed = joblib.load(tmp_path / "model", mmap_mode="r")
    else:
        resumed = copy.deepcopy(model) if way == "deepcopy" else pickle.loads(pickle.dumps(model))
    for each in (model, resumed):
        stream(each, X[6000:] * 3, 500)
    assert_array_equal(resumed.cluster_centers_, model.cluster_centers_)


def test_a_pickle_holds_plain_arrays_and_does_not_grow():
    model = stream(MiniBatchKMeans(9, random_state=0), X[:1000], 500)
    stored = pickle.dumps(model)
    words = {word for _, word, _ in pickletools.genops(stored) if isinstance(word, str)}
    assert {word for word in words if "." in word and "numpy" not in word} <= {"k-means++"}
    assert len(pickle.dumps(stream(model, X, 500))) < len(stored) + 100


@pytest.mark.parametrize("n_before", [0, 2, 900])
@pytest.mark.parametrize(
    "chunk, weights",
    [
        (np.vstack([X[:2000], X[:1] * np.nan]), None),
        (X[:9], -np.ones(9)),
        (X[:9], np.full(9, 1e308)),
        (X[:9].astype(float) * 1e200, None),
        (X[:0], None),
        (pd.DataFrame(X[:9], columns=["a", 1, "c", "d", "e", "f"]), None),
    ],
    ids=["NaN", "negative", "heavy", "far", "empty", "names"],
)
def test_a_refused_chunk_changes_nothing(chunk, weights, n_before):
    model = stream(MiniBatchKMeans(4, random_state=0), X[:n_before], 100)
    before = pickle.dumps(model)
    with pytest.raises((ValueError, TypeError)):
        model.partial_fit(chunk, sample_weight=weights)
    assert pickle.dumps(model) == before


def test_a_chunk_of_another_width_is_refused():
    with pytest.raises(ValueError, match="X has 2 features"):
        MiniBatchKMeans(4).partial_fit(X[:2]).partial_fit(X[:9, :2])


@pytest.mark.parametrize("n_calls, n_rows", [(0, 1), (1, 1100), (1, 9000)])
def test_an_interrupted_chunk_changes_nothing(n_calls, n_rows, monkeypatch):
    model = MiniBatchKMeans(4, random_state=0).partial_fit(X[:500])
    before = pickle.dumps(model)
    search, calls = binding.assign_and_measure, iter(range(n_calls))

    def interrupted(*arguments):
        if next(calls, None) is None:
            raise KeyboardInterrupt
        return search(*arguments)

    monkeypatch.setattr(binding, "assign_and_measure", interrupted)
    with pytest.raises(KeyboardInterrupt):
        model.partial_fit(X[:n_rows])
    assert pickle.dumps(model) == before


@pytest.mark.parametrize("form", [np.float16, np.int64, list])
def test_centers_of_any_form_can_replace_the_fitted_ones(form):
    model = MiniBatchKMeans(2, reassignment_ratio=0).fit([[0.0], [10]])
    centers = [[100], [200]]
    model.cluster_centers_ = centers if form is list else np.array(centers, form)
    assert_array_equal(model.partial_fit([[102]]).cluster_centers_, [[101], [200]])
    model.cluster_centers_ = np.zeros((2, 0))
    with pytest.raises(ValueError, match="no columns"):
        model.partial_fit([[1]])


def test_a_float32_stream_refuses_what_its_centers_cannot_hold():
    model = MiniBatchKMeans(4, random_state=0).partial_fit(X[:500])
    before = pickle.dumps(model)
    with pytest.raises(ValueError, match="too large for float32"):
        model.partial_fit(np.full((1, 6), 1e45))
    assert pickle.dumps(model) == before


@pytest.mark.parametrize("size", [1, 6000])
def test_start_indices_count_the_rows_of_the_stream(size):
    rows = np.repeat([[5.0], [0], [9]], [20, 5000 if size > 1 else 20, 5], axis=0)
    model = stream(MiniBatchKMeans(3, init=[len(rows) - 1, 0, 30]), rows, size)
    assert_array_equal(model.cluster_centers_, [[9], [5], [0]])
