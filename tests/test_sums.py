"""Centers are exact means, rounded once; checked against rational arithmetic."""

from fractions import Fraction

import numpy as np
import pytest
from helpers import blobs, quiet_kmeans, using
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from kmeans_fast import kmeans, reference, update_centers


def rational_mean(X, weights):
    weights = [Fraction(w) for w in weights]
    sums = [
        sum(w * Fraction(float(x)) for w, x in zip(weights, column, strict=True)) for column in X.T
    ]
    return [float(total / sum(weights)) for total in sums]


@settings(max_examples=40)
@given(
    seed=st.integers(0, 2**32),
    exponents=st.sampled_from([1, 20, 150, 450]),
    weight_exponents=st.sampled_from([None, 1, 100]),
)
def test_means_are_correctly_rounded(isa, seed, exponents, weight_exponents):
    rng = np.random.default_rng(seed)
    X = np.ldexp(rng.normal(size=(40, 9)), rng.integers(-exponents, exponents, size=(40, 9)))
    X = np.vstack([X, -X[:20]])  # large values cancel, and leave the small ones
    weights = None
    if weight_exponents:
        weights = np.ldexp(rng.random(40), rng.integers(-weight_exponents, weight_exponents, 40))
        weights = np.concatenate([weights, weights[:20]])
    expected = rational_mean(X, np.ones(60) if weights is None else weights)
    assert kmeans(X, 1, sample_weight=weights).centers[0].tolist() == expected
    assert reference.cluster_means(X, np.zeros(60, int), 1, weights)[0][0].tolist() == expected


def test_an_outlier_that_passes_through_leaves_no_residue():
    X = np.vstack([blobs(300, 2, 1, spread=0) / 1000, [[1e30, 0]], [[1.1e30, 0]] * 50])
    steps = []
    result = kmeans(X, 2, init=[[0.95e30, 0], [1.1e30, 0]], tol=0, callback=steps.append)
    assert steps[0].centers[0, 0] > 1e27
    assert result.centers[0].tolist() == rational_mean(X[:300], np.ones(300))


def test_a_huge_constant_column():
    X = np.column_stack([np.full(100, 1.7e308), np.arange(100.0)])
    assert quiet_kmeans(X, 1).centers.tolist() == [[1.7e308, 49.5]]


def test_three_fruits():
    fruits = [(1, 2, 5.33), (2, 3, 9.33), (1, 2, 2.1)]
    at_once = update_centers([[0, 0, 0]], [0], fruits, [0, 0, 0])
    one_by_one = [[0, 0, 0]], [0]
    for fruit in fruits:
        one_by_one = update_centers(*one_by_one, [fruit], [0])
    for centers, counts in (at_once, one_by_one):
        assert_allclose(centers, [[1.333, 2.333, 5.587]], atol=5e-4)
        assert counts.tolist() == [3]


@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.float16, np.uint8])
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("plan", [{}, {"held_clusters": 2}, {"shared_sums": 1, "eager_threads": 1}])
def test_update_centers_equals_the_reference(isa, dtype, weighted, plan):
    rng = np.random.default_rng(0)
    X = np.abs(blobs(500, 11, 3) * 9).astype(dtype)
    weights = rng.random(500) * 3 if weighted else None
    arguments = rng.normal(size=(7, 11)), np.array([0, 0.1, 5, 1e9, 0, 3, 0]), X
    arguments += (rng.integers(5, size=500),)
    before = [array.copy() for array in arguments]
    with using(**plan):
        centers, counts = update_centers(*arguments, sample_weight=weights)
    expected = reference.update_centers(*arguments, sample_weight=weights)
    assert_array_equal(centers, expected[0], strict=True)
    assert_array_equal(counts, expected[1], strict=True)
    assert_array_equal(centers[5:], arguments[0][5:])
    for argument, copy in zip(arguments, before, strict=True):
        assert_array_equal(argument, copy)


def test_a_running_mean_of_float32_keeps_moving_at_large_counts():
    centers, counts = update_centers(np.float32([[1]]), [2**30 - 1], np.float32([[2]]), [0])
    assert (centers[0, 0], counts[0]) == (1 + 2**-30, 2**30)


@pytest.mark.parametrize("large, small", [(1, 1e-310), (1, 5e-324), (1e200, 1e-200)])
def test_a_cluster_of_tiny_weights_has_its_exact_mean(isa, large, small):
    X, weights = np.array([[0], [1], [100.3], [100.3]]), np.array([large, large, small, small])
    start = np.array([[0.0], [100]])
    for fit in (
        kmeans(X, 2, init=start, sample_weight=weights),
        reference.kmeans(X, start, sample_weight=weights),
    ):
        assert fit.centers.tolist() == [[0.5], [100.3]]


def test_the_ends_of_float64s_range(isa):
    assert kmeans([[1e150], [1e-180]], 2, init="first").centers.tolist() == [[1e150], [1e-180]]
    with pytest.raises(ValueError, match="weights differ by too many orders"):
        kmeans([[0], [1]], 2, sample_weight=[1e300, 1e-300])


def test_tol_with_one_weight_far_above_the_rest():
    X, weights = blobs(2000, 3, 9), np.ones(2000)
    weights[7] = 1e20
    fits = [kmeans(X, 20, init="first", tol=tol, sample_weight=weights) for tol in (0, 1e15)]
    expected = reference.kmeans(X, X[:20], tol=1e15, sample_weight=weights)
    assert fits[1].n_iter == expected.n_iter < fits[0].n_iter
