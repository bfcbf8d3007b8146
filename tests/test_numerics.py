"""Inputs on which k-means libraries are known to go wrong, each with its right answer."""

import math

import numpy as np
import pytest
from helpers import assert_matches_reference, assert_same_bits, blobs, quiet_kmeans
from numpy.testing import assert_array_equal
from scipy.spatial.distance import cdist

from kmeans_fast import (
    ConvergenceWarning,
    KMeans,
    assign,
    kmeans,
    kmeans_plusplus,
    nearest,
    reference,
)

SMALL = blobs(4000, 10, 8)
SIDES = np.where(np.arange(4000) % 2, 1, -1)[:, None]


def float64_argmin(X, centers):
    return cdist(X.astype(np.float64), centers.astype(np.float64), "sqeuclidean").argmin(axis=1)


@pytest.mark.parametrize(
    "X",
    [SMALL + 1e5, SMALL / 10 + 1e4 * SIDES, np.hstack([1e6 * SIDES, SMALL / 100])],
    ids=["shifted", "two far groups", "one dominant column"],
)
def test_float32_labels_are_the_float64_argmin(isa, X):
    X = X.astype(np.float32)
    model = KMeans(16, random_state=0).fit(X)
    assert_array_equal(model.labels_, float64_argmin(X, model.cluster_centers_))
    assert_array_equal(model.predict(X), model.labels_)


def test_rows_midway_between_centers_go_to_the_lowest_index(isa):
    X = np.arange(1001, 1200, 2, dtype=np.float32)[:, None].repeat(5, axis=1)
    centers = np.arange(1000, 1201, 2, dtype=np.float32)[:, None].repeat(5, axis=1)
    assert_array_equal(assign(X, centers), np.arange(100))
    assert_array_equal(assign(X, centers[::-1]), 99 - np.arange(100))


def test_distances_that_differ_by_one_part_in_ten_million(isa):
    rng = np.random.default_rng(0)
    centers = rng.normal(size=(40, 64))
    centers = (centers / np.linalg.norm(centers, axis=1, keepdims=True)).astype(np.float32)
    X = (rng.normal(size=(500, 64)) * 1e-7).astype(np.float32)
    assert len(set(float64_argmin(X, centers))) > 10
    assert_array_equal(assign(X, centers), float64_argmin(X, centers))


@pytest.mark.parametrize("scale", [1e20, 1e-25])
def test_extreme_float32_values_give_the_clusters_of_scale_one(isa, scale):
    expected = kmeans(SMALL.astype(np.float32), 8, random_state=0).labels
    assert_array_equal(
        kmeans((SMALL * scale).astype(np.float32), 8, random_state=0).labels, expected
    )


@pytest.mark.parametrize("exponent", [-400, -30, 7, 450])
def test_a_power_of_two_changes_nothing_but_the_scale(exponent):
    expected = kmeans(SMALL, 30, random_state=0)
    result = kmeans(np.ldexp(SMALL, exponent), 30, random_state=0)
    assert_array_equal(result.labels, expected.labels)
    assert_array_equal(result.centers, np.ldexp(expected.centers, exponent))
    assert result.n_iter == expected.n_iter


@pytest.mark.parametrize("scale, word", [(1e160, "overflow"), (1e-170, "underflow")])
@pytest.mark.parametrize("n", [1, 500])
def test_squares_beyond_float64_are_refused(isa, scale, word, n):
    X = SMALL[:500] * scale
    calls = [
        lambda: kmeans(X, 3),
        lambda: kmeans_plusplus(X, 3),
        lambda: assign(X[-n:], X[:9]),
        lambda: nearest(X[-n:], X[:9], 2),
        lambda: KMeans.from_centers(X[:1]).transform(X[-n:]),
    ]
    for call in calls:
        with pytest.raises(ValueError, match=word):
            call()


def test_one_overflowing_row_start_or_total_is_refused():
    far = np.vstack([SMALL, np.full(10, 1e200)])
    for call in (
        lambda: assign(far, SMALL[:5]),
        lambda: assign(SMALL, far[-5:]),
        lambda: kmeans(SMALL, 5, init=far[-5:]),
        lambda: kmeans(SMALL, 5, sample_weight=1e308),
        lambda: kmeans(SMALL * 1e100, 5, sample_weight=1e200),
    ):
        with pytest.raises(ValueError, match="overflow"):
            call()


def test_millions_of_equal_float32_rows_keep_their_value():
    X = np.tile(np.float32([[10.3], [200.7]]), (3_000_000, 1))
    result = kmeans(X, 2, init="first")
    assert_array_equal(result.centers, X[:2], strict=True)
    assert result.inertia == 0


@pytest.mark.parametrize("dtype, tightness", [(np.float32, 1e-2), (np.float64, 1e-9)])
def test_inertia_of_tight_clusters_far_from_the_origin(dtype, tightness):
    X = (1e4 * SIDES + 3e4 + tightness * SMALL).astype(dtype)
    result = kmeans(X, 2, random_state=0)
    expected = math.fsum(((X.astype(float) - result.centers[result.labels]) ** 2).ravel())
    assert result.inertia == pytest.approx(expected, rel=1e-15)
    assert result.history["inertia"][-1] == pytest.approx(expected, rel=1e-15)


@pytest.mark.parametrize("max_iter", [1, 2, 300])
@pytest.mark.parametrize("start", [np.zeros((9, 10)), 1e3 + SMALL[:9]], ids=["equal", "far"])
def test_a_start_that_leaves_clusters_empty(start, max_iter):
    X = np.repeat(SMALL[:200], 3, axis=0)
    result = quiet_kmeans(X, 9, init=start, max_iter=max_iter)
    assert result.sizes.min() > 0
    assert_array_equal(result.labels, float64_argmin(X, result.centers))
    assert_matches_reference(result, reference.kmeans(X, start, max_iter=max_iter))


def test_empty_centers_go_to_the_farthest_distinct_rows_that_have_weight():
    X = [[0], [0], [-5], [5], [5], [-5], [99], [1], [-1]]
    steps = []
    weights = [1, 1, 1, 1, 1, 1, 0, 1, 1]
    kmeans(X, 4, init=[[0], [500], [600], [700]], sample_weight=weights, callback=steps.append)
    assert steps[0].centers.ravel().tolist() == [0, -5, 5, 1]


@pytest.mark.parametrize("init", ["k-means++", "random", "first", "uniform"])
@pytest.mark.parametrize("n_distinct", [1, 3])
@pytest.mark.parametrize("weights", [None, np.linspace(0.1, 0.9, 3000)], ids=["plain", "weighted"])
def test_fewer_distinct_rows_than_clusters(init, n_distinct, weights):
    X = np.resize(SMALL[:n_distinct], (3000, 10))
    with pytest.warns(ConvergenceWarning, match=f"Only {n_distinct} distinct"):
        result = kmeans(X, 30, init=init, random_state=0, sample_weight=weights)
    assert np.isfinite(result.centers).all()
    assert result.inertia == 0
    assert result.converged and result.n_iter <= 4


def test_seeding_warns_when_distinct_rows_run_out():
    with pytest.warns(ConvergenceWarning, match="Only 2 distinct"):
        centers, _ = kmeans_plusplus([[1], [2], [1], [2]], 3)
    assert set(centers.ravel()) == {1, 2}


def test_edge_shapes():
    assert kmeans([[1, 2], [3, 8]], 1).centers.tolist() == [[2, 5]]
    assert kmeans([[7]], 1).centers.tolist() == [[7]]
    assert sorted(kmeans([[1], [2], [8], [9]], 2).centers.ravel()) == [1.5, 8.5]
    each_its_own = kmeans(SMALL[:100], 100)
    assert sorted(each_its_own.labels) == list(range(100))
    assert each_its_own.inertia == 0


@pytest.mark.parametrize("init", ["k-means++", "random", "uniform", np.zeros((20, 10))])
@pytest.mark.parametrize("place", [0, 4000])
def test_a_far_outlier_of_weight_zero_only_gets_a_label(init, place):
    weights = np.random.default_rng(0).random(4000)
    expected = kmeans(SMALL, 20, init=init, random_state=0, sample_weight=weights)
    X = np.insert(SMALL, place, 1e12, axis=0)
    result = kmeans(X, 20, init=init, random_state=0, sample_weight=np.insert(weights, place, 0))
    assert_array_equal(result.centers, expected.centers)
    assert result.n_iter == expected.n_iter > 5
    assert_array_equal(result.labels, float64_argmin(X, result.centers))


def test_integer_weights_are_repeated_rows():
    weights = np.random.default_rng(0).integers(4, size=4000)
    weighted = kmeans(SMALL, 20, init=SMALL[:20], sample_weight=weights)
    repeated = kmeans(SMALL.repeat(weights, axis=0), 20, init=SMALL[:20])
    assert_array_equal(weighted.centers, repeated.centers)
    assert weighted.n_iter == repeated.n_iter
    assert weighted.inertia == pytest.approx(repeated.inertia, rel=1e-14)


def test_weights_of_one_are_no_weights():
    assert_same_bits(
        kmeans(SMALL, 20, random_state=0, sample_weight=np.ones(4000)),
        kmeans(SMALL, 20, random_state=0),
    )
