"""Queries against the reference, on every screen and instruction set."""

from functools import cache

import numpy as np
import pytest
from helpers import HARD_DATA, PRECISIONS, SCREENS, blobs, hard_data, using
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist

from kmeans_fast import KMeans, assign, nearest, reference


@cache
def shape_case(d):
    """Coarse values, so that every shape has both clear winners and exact ties."""
    rng = np.random.default_rng(d)
    dtype = (np.float32, np.float64, np.uint8, np.float16)[d // 3 % 4]
    X = rng.integers(4, size=(37 + d % 32, d)).astype(dtype)
    centers = (rng.integers(8, size=(70, d)) / 2).astype((np.float32, np.float64)[d % 2])
    return X, centers, reference.squared_distances(X[:, None], centers)


@pytest.mark.parametrize("precision", [*PRECISIONS, None])
def test_every_d_and_k(isa, precision):
    with using(precision=precision):
        for d in range(1, 131):
            X, centers, distances = shape_case(d)
            for k in range(1, 71):
                assert (assign(X, centers[:k]) == distances[:, :k].argmin(axis=1)).all(), (d, k)


@pytest.mark.parametrize("kind", HARD_DATA)
@settings(max_examples=12)
@given(
    d=st.integers(1, 80),
    dtype=st.sampled_from([np.float32, np.float64]),
    seed=st.integers(0, 2**32),
)
def test_margins_hold_on_hard_data(isa, kind, d, dtype, seed):
    X = hard_data(kind, 300, d, dtype, seed)
    centers = X[: 12 + seed % 20]
    distances, indices = reference.nearest(X, centers, 3)
    for precision in SCREENS:
        with using(precision=precision):
            assert_array_equal(assign(X, centers), indices[:, 0])
            assert_array_equal(nearest(X, centers, 3), (distances, indices))
    few = centers[: 2 + seed % 9]
    with using(direct=1):
        assert_array_equal(nearest(X, few), reference.nearest(X, few))


def test_rows_scored_where_they_lie(isa):
    with using(direct=1):
        for d in range(1, 131):
            X, centers, distances = shape_case(d)
            for k in range(2, 12):
                assert (assign(X, centers[:k]) == distances[:, :k].argmin(axis=1)).all(), (d, k)
        for bad in (np.nan, np.inf):
            X = blobs(50, 40, 3, dtype=np.float32)
            X[41, 33] = bad
            with pytest.raises(ValueError, match="row 41, column 33"):
                assign(X, X[:3])


@settings(max_examples=150)
@given(
    arrays(np.float32, (20, 3), elements=st.floats(width=32, allow_nan=False, allow_infinity=False))
)
def test_any_finite_float32(isa, X):
    for precision in SCREENS:
        with using(precision=precision):
            assert_array_equal(assign(X, X[:6]), reference.assign(X, X[:6]))
    with using(direct=1):
        assert_array_equal(assign(X, X[:4]), reference.assign(X, X[:4]))


@pytest.mark.parametrize("precision, steps", [("int8", 127), ("int8", 63), ("int16", 32000)])
def test_rounding_errors_that_all_point_the_wrong_way(isa, precision, steps):
    """On a line, the triangle inequality is tight, so the margin has nothing to spare."""
    rng = np.random.default_rng(0)
    for _ in range(40):
        half = rng.uniform(-1, 1, size=(2, 8)) * 1.5 / steps + [[0.3], [0.7]]
        centers = np.hstack([np.ones((2, 1)), half[:, :1].repeat(3, axis=1)])
        centers = np.vstack([centers, -centers])
        X = centers[:2].mean(axis=0) + rng.uniform(-2, 2, (200, 1)) / steps * [0, 1, 1, 1]
        with using(precision=precision):
            assert_array_equal(assign(X, centers), reference.assign(X, centers))


@pytest.mark.parametrize("precision", SCREENS)
@pytest.mark.parametrize("d", [5_000, 65_536, 70_001])
def test_integer_sums_do_not_overflow(isa, precision, d):
    rng = np.random.default_rng(0)
    signs = rng.choice(np.float32([-1, 1]), size=(2, d))
    centers = np.vstack([signs, -signs])
    labels = rng.integers(4, size=9)
    with using(precision=precision):
        assert_array_equal(assign(centers[labels] * np.float32(1.01), centers), labels)


@pytest.mark.parametrize("n_nearest", [1, 2, 7, 64, 65, 140])
def test_nearest_is_sorted_with_ties_to_the_lowest_index(isa, n_nearest):
    X = np.random.default_rng(0).integers(5, size=(300, 4)).astype(np.float32)
    distances, indices = nearest(X, X[:140], n_nearest)
    expected = reference.nearest(X, X[:140], n_nearest)
    assert_array_equal(distances, expected[0], strict=True)
    assert_array_equal(indices, expected[1], strict=True)


def test_reference_distance_is_scipys():
    X = blobs(50, 21, 3)
    assert_allclose(
        reference.squared_distances(X[:, None], X[:7]), cdist(X, X[:7], "sqeuclidean"), rtol=1e-15
    )


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("d, k", [(1, 1), (3, 8), (8, 9), (21, 19)])
def test_transform_is_exact_far_from_the_origin(isa, dtype, d, k):
    X = (blobs(70, d, 3) + 1e5).astype(dtype)
    expected = np.sqrt(reference.squared_distances(X[:, None], X[:k])).astype(dtype)
    assert_array_equal(KMeans.from_centers(X[:k]).transform(X), expected, strict=True)


@pytest.mark.parametrize("n", [1, 2, 7, 8, 31, 32, 33])
def test_few_rows(isa, n):
    X = blobs(100, 10, 4, dtype=np.float32)
    assert_array_equal(assign(X[-n:], X[:40]), reference.assign(X[-n:], X[:40]))


def test_every_float16_is_read_exactly(isa):
    values = np.arange(1 << 16, dtype=np.uint16).view(np.float16)
    X = values[np.isfinite(values), None]
    assert_array_equal(nearest(X, [[-1e5]])[0], X.astype(np.float64) + 1e5)


def test_float64_centers_are_not_narrowed_for_float32_rows(isa):
    centers = 1 + np.array([[3e-12], [1e-12], [2e-12], [1e300**0.4]])
    assert_array_equal(assign(np.ones((40, 1), np.float32), centers), 1)
