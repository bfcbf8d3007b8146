"""MacQueen's algorithm against the sequential reference."""

import numpy as np
import pytest
from helpers import (
    HARD_DATA,
    PRECISIONS,
    assert_matches_reference,
    assert_same_bits,
    blobs,
    hard_data,
    quiet_kmeans,
    using,
)
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from kmeans_fast import KMeans, _isa, assign, kmeans, kmeans_plusplus, reference

CUSTOMERS = np.array([(2, 2), (3, 4), (6, 8), (7, 10), (10, 14), (9, 10), (7, 9)], float)


def macqueen(X, init, **options):
    return quiet_kmeans(X, len(init), init=init, algorithm="macqueen", **options)


def test_seven_customers():
    steps = []
    result = macqueen(CUSTOMERS, [0, 4], callback=steps.append)
    assert [step.n_moved for step in steps] == [5, 1, 0]
    assert_allclose(steps[0].centers, [(11 / 3, 14 / 3), (8.25, 10.75)])
    assert_array_equal(result.centers, [(2.5, 3), (7.8, 10.2)])
    assert_array_equal(result.labels, [0, 0, 1, 1, 1, 1, 1])
    assert result.inertia == pytest.approx(34.1)
    assert_matches_reference(result, reference.macqueen(CUSTOMERS, np.array([0, 4])))
    model = KMeans(2, init=[0, 4], algorithm="macqueen").fit(CUSTOMERS)
    assert_array_equal(model.cluster_centers_, result.centers)


def test_given_centers_start_without_members():
    X = np.array([[4.0], [6.5], [0], [10]])
    as_rows = macqueen(X, [2, 3], max_iter=1)
    as_centers = macqueen(X, X[[2, 3]], max_iter=1)
    assert_array_equal(as_rows.centers, [[2], [8.25]])
    assert_array_equal(as_centers.centers, [[3.5], [10]])


def test_a_last_member_never_leaves():
    steps = []
    macqueen(np.array([[0.0], [0], [9]]), [0, 1], callback=steps.append, max_iter=1)
    assert steps[0].n_moved == 1
    assert_array_equal(steps[0].centers, [[4.5], [0]])


@pytest.mark.parametrize("kind", HARD_DATA)
@settings(max_examples=5)
@given(
    d=st.integers(1, 20),
    k=st.integers(1, 40),
    dtype=st.sampled_from([np.float32, np.float64]),
    seed=st.integers(0, 2**32),
)
def test_equals_the_reference_on_hard_data(kind, d, k, dtype, seed):
    X = hard_data(kind, 150, d, dtype, seed)
    rng = np.random.default_rng(seed)
    init = rng.integers(len(X), size=k) if seed % 2 else X[rng.integers(len(X), size=k)]
    weights = rng.random(len(X)) ** 4 * (rng.random(len(X)) < 0.9) if seed % 3 == 0 else None
    options = {"max_iter": 4, "tol": 0, "sample_weight": weights}
    expected = reference.macqueen(X, init, **options)
    for isa in _isa.available:
        for precision in PRECISIONS:
            with using(isa=isa, precision=precision):
                assert_matches_reference(macqueen(X, init, **options), expected)


@pytest.mark.parametrize("kind", HARD_DATA)
@pytest.mark.parametrize("d, k", [(1, 3), (2, 6), (12, 4)])
def test_allowances_of_large_clusters_change_nothing(kind, d, k):
    """Without a screen, every row meets every fresh center. Sorted rows drag a center fastest."""
    X = hard_data(kind, 12_000, d, np.float64, d)
    weights = np.random.default_rng(0).random(len(X)) ** 8
    for rows, row_weights in ((X, None), (X[X[:, 0].argsort()], None), (X, weights)):
        options = {"max_iter": 4, "tol": 0, "sample_weight": row_weights}
        with using(precision="exact"):
            expected = macqueen(rows, np.arange(k), **options)
        for precision in PRECISIONS[:-1]:
            with using(precision=precision):
                assert_same_bits(macqueen(rows, np.arange(k), **options), expected)


@pytest.mark.parametrize("dtype", [np.float32, np.uint8, np.float16])
def test_runs_to_convergence_like_the_reference(dtype):
    X = (blobs(1500, 2, 4, spread=2) * 8 + 100).astype(dtype)
    rows = kmeans_plusplus(X, 5, random_state=1)[1]
    result = kmeans(X, 5, algorithm="macqueen", tol=0, random_state=1)
    assert_matches_reference(result, reference.macqueen(X, rows, tol=0))
    assert result.converged and result.history["n_moved"][-1] == 0
    assert result.history["inertia"][-1] == pytest.approx(result.inertia)
    assert (np.diff(result.history["inertia"]) <= 0).all()


def test_threads_memory_and_further_starts_change_no_bit():
    X = blobs(40_000, 16, 30, dtype=np.float32)
    options = {"algorithm": "macqueen", "random_state": 0, "n_init": 2, "max_iter": 5}
    expected = quiet_kmeans(X, 40, n_threads=1, **options)
    assert_same_bits(quiet_kmeans(X, 40, n_threads=3, max_memory=2_000_000, **options), expected)
    assert_array_equal(expected.labels, assign(X, expected.centers))


def test_founders_outside_the_sample_are_no_members():
    X = blobs(300, 2, 3)
    result = macqueen(X, [0, 1, 299], max_samples=100, random_state=0)
    assert_array_equal(result.labels, assign(X, result.centers))
    assert result.sizes.sum() == 300


def test_a_bad_start_is_named():
    with pytest.raises(ValueError, match=r"init contains NaN .* row 1, column 0"):
        macqueen(CUSTOMERS, [[0, 0], [np.nan, 0]])


def test_copies_of_a_row_in_different_clusters_take_one_empty_center():
    X, start = np.array([[1.0, 4, 1, 0, 6, 2, 4, 8]]).T, np.array([[13.0, 9, 9, 19]]).T
    assert_matches_reference(macqueen(X, start, tol=0), reference.macqueen(X, start, tol=0))
