"""Refinement and size bounds."""

import numpy as np
import pytest
import scipy.sparse
from helpers import HARD_DATA, STAGES, assert_same_bits, blobs, hard_data, quiet_kmeans, using
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist
from sklearn.datasets import load_iris

from kmeans_fast import KMeans, _isa, assign, kmeans, reference

GRID = 8.0 * np.indices((7, 7)).reshape(2, -1).T
X = GRID.repeat(40, axis=0) + np.random.default_rng(0).normal(size=(49 * 40, 2))


@pytest.mark.parametrize(
    "rows, options",
    [
        (X, {}),
        (X, {"metric": "manhattan"}),
        (scipy.sparse.csr_array(X), {}),
        (X, {"max_samples": 1500}),
    ],
)
def test_every_blob_of_a_grid_is_found_for_every_seed(rows, options):
    for seed in range(10):
        assert len(set(assign(kmeans(rows, 49, random_state=seed, **options).centers, GRID))) == 49


@settings(max_examples=60)
@given(
    kind=st.sampled_from(list(HARD_DATA)),
    d=st.sampled_from([1, 3, 40]),
    metric=st.sampled_from(["euclidean", "cosine", "manhattan", "hamming"]),
    dtype=st.sampled_from([np.float32, np.float64]),
    seed=st.integers(0, 2**32),
)
def test_refining_never_raises_the_inertia(kind, d, metric, dtype, seed):
    rows = hard_data(kind, 300, d, dtype, seed)
    rows[0] += 1
    weights = np.arange(1, 301) % 3 if seed % 2 else None
    options = {"metric": metric, "random_state": seed, "sample_weight": weights}
    plain = quiet_kmeans(rows, 2 + seed % 20, **options)
    refined = quiet_kmeans(rows, 2 + seed % 20, refine="auto", **options)
    assert refined.inertia <= plain.inertia
    assert (refined.n_iter, refined.history.tobytes()) == (plain.n_iter, plain.history.tobytes())
    assert_array_equal(refined.labels, reference.assign(rows, refined.centers, metric=metric))
    assert_array_equal(refined.sizes, np.bincount(refined.labels, minlength=len(refined.sizes)))


@pytest.mark.parametrize("d", [3, 40])
def test_same_bits_on_any_plan(d):
    rows = blobs(3000, d, 50, dtype=np.float32, spread=1)
    expected = kmeans(rows, 30, random_state=0, n_threads=1)
    assert expected.inertia < kmeans(rows, 30, refine=False, random_state=0).inertia
    for isa, stage in zip(_isa.available, STAGES * 2, strict=False):
        with using(isa=isa, stage=stage, eager_threads=1):
            assert_same_bits(kmeans(rows, 30, random_state=0, n_threads=3), expected)


def test_a_given_start_is_refined_only_on_request():
    plain = kmeans(X, 49, init=X[:49], refine=False)
    for init in (X[:49], np.arange(49), "first", lambda rows, k, random_state: rows[:k]):
        assert_same_bits(kmeans(X, 49, init=init), plain)
    assert kmeans(X, 49, init="first", refine=True, random_state=0).inertia < plain.inertia


def test_a_start_that_was_cut_short_is_not_refined():
    options = {"max_iter": 1, "tol": 0, "random_state": 0}
    assert_same_bits(quiet_kmeans(X, 30, refine="auto", **options), quiet_kmeans(X, 30, **options))


# The optima of du Merle, Hansen, Jaumard and Mladenović (2000).
@pytest.mark.parametrize("k, optimum", [(3, 78.8514), (5, 46.4462), (8, 29.9889), (10, 25.8341)])
def test_thorough_reaches_the_optima_of_iris(k, optimum):
    result = kmeans(load_iris().data, k, refine="thorough", random_state=0)
    assert result.inertia == pytest.approx(optimum, abs=1e-4)


@pytest.mark.parametrize(
    "options, message",
    [
        ({"refine": "best"}, "refine must be one of"),
        ({"refine": True, "algorithm": "macqueen"}, "is not for"),
        ({"refine": "thorough", "center": "mode"}, "can cycle"),
        ({"refine": True, "max_size": 999}, "size bounds"),
        ({"min_size": 981}, "need 1962 rows; X has 1960"),
        ({"max_size": 979}, "hold 1958 rows"),
        ({"min_size": 1, "max_samples": 100}, "all rows"),
        ({"min_size": 1.5}, "must be an integer"),
        ({"min_size": 1, "max_memory": 90_000}, "too small"),
    ],
)
def test_refusals(options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        kmeans(X, 2, **options)


def least_cost(costs, least, most):
    """By the Hungarian method, with a seat for each row that a cluster may take."""
    n, k = costs.shape
    seats = np.zeros((k * most, k * most))
    seats[:n] = costs.repeat(most, axis=1)
    seats[n:, np.arange(k * most) % most < least] = np.inf
    return seats[linear_sum_assignment(seats)].sum()


@settings(max_examples=120)
@given(
    kind=st.sampled_from(["plain", "grid", "duplicates", "heavy tails", "mostly zero"]),
    k=st.integers(1, 7),
    slack=st.tuples(st.integers(0, 9), st.integers(0, 9)),
    metric=st.sampled_from([("euclidean", "sqeuclidean"), ("manhattan", "cityblock")]),
    seed=st.integers(0, 2**32),
)
def test_bounded_labels_are_optimal(kind, k, slack, metric, seed):
    rng = np.random.default_rng(seed)
    rows = HARD_DATA[kind](rng, blobs(70, 3, 3, seed), np.float64)
    least, most = max(70 // k - slack[0], 0), min(-(-70 // k) + slack[1], 70)
    weights = rng.integers(4, size=70) + np.eye(70)[0] if seed % 2 else np.ones(70)
    options = {"min_size": least, "max_size": most, "sample_weight": weights, "metric": metric[0]}
    with using(eager_threads=1):
        result = quiet_kmeans(
            rows, k, random_state=seed, max_iter=1 + seed % 9, n_init=2, **options
        )
    assert least <= result.sizes.min() and result.sizes.max() <= most
    assert_array_equal(result.sizes, np.bincount(result.labels, minlength=k))
    costs = weights[:, None] * cdist(rows, result.centers, metric[1])
    assert_allclose(costs[np.arange(70), result.labels].sum(), result.inertia, rtol=1e-12)
    assert_allclose(result.inertia, least_cost(costs, least, most), rtol=1e-9, atol=1e-12)


def test_bounds_that_do_not_bind_change_nothing():
    assert_same_bits(kmeans(X, 9, init="first", min_size=0), kmeans(X, 9, init="first"))


def test_equal_sizes_and_a_free_predict():
    model = KMeans(8, min_size=245, random_state=0, tol=0).fit(X**2)
    assert_array_equal(np.bincount(model.labels_), 245)
    assert_array_equal(model.cluster_centers_, reference.cluster_means(X**2, model.labels_, 8)[0])
    assert (model.predict(X**2) != model.labels_).any()
