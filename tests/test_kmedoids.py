"""`KMedoids` against a search that tries every swap."""

import numpy as np
import pytest
from helpers import HARD_DATA, PRECISIONS, blobs, hard_data, using
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from scipy.spatial.distance import cdist
from sklearn.exceptions import ConvergenceWarning

from kmeans_fast import KMedoids, _isa, reference

X = blobs(150, 4, 5, spread=2)
WEIGHTS = np.random.default_rng(0).random(150) * (np.arange(150) % 7 > 0)
METRICS = [("euclidean", 2), ("cosine", 2), ("manhattan", 2), ("minkowski", 3), ("hamming", 2)]


def distances(rows, metric, p):
    space = reference.Space(metric, p)
    return space.distances(space.costs(rows[:, None], rows))


@pytest.mark.parametrize("metric, p", [*METRICS[:4], ("precomputed", 2)])
@pytest.mark.parametrize("k", [1, 5])
def test_equals_the_reference(metric, p, k):
    matrix = distances(X, "euclidean" if metric == "precomputed" else metric, p)
    rows = matrix if metric == "precomputed" else X
    expected = reference.swap_medoids(matrix, np.arange(1, k + 1), WEIGHTS)
    model = KMedoids(k, metric=metric, p=p, init=np.arange(1, k + 1)).fit(
        rows, sample_weight=WEIGHTS
    )
    assert_array_equal(model.medoid_indices_, expected)
    assert_array_equal(model.labels_, matrix[:, expected].argmin(axis=1))
    assert_array_equal(model.predict(rows[:20]), model.labels_[:20])
    assert_array_equal(model.transform(rows[:20]), matrix[:20, expected])
    assert model.inertia_ == pytest.approx(WEIGHTS @ matrix[:, expected].min(axis=1))
    assert model.score(rows, sample_weight=WEIGHTS) == -model.inertia_


@pytest.mark.filterwarnings("ignore:Only . distinct")
@pytest.mark.parametrize("metric, p", METRICS)
@settings(max_examples=20)
@given(
    kind=st.sampled_from(list(HARD_DATA)),
    d=st.integers(2, 30),
    dtype=st.sampled_from([np.float32, np.float64]),
    seed=st.integers(0, 2**32),
)
def test_no_swap_is_left_and_the_screen_changes_nothing(metric, p, kind, d, dtype, seed):
    rows = hard_data(kind, 140, d, dtype, seed)
    rows[0] += 1
    model = KMedoids(2 + seed % 6, metric=metric, p=p, random_state=seed)
    with using(precision="exact"):
        expected = model.fit(rows).medoid_indices_
    for isa, precision in zip(_isa.available, PRECISIONS[:3] * 2, strict=False):
        with using(isa=isa, precision=precision, eager_threads=1):
            assert_array_equal(model.fit(rows).medoid_indices_, expected)
    counted = rows.any(axis=1) | (metric != "cosine")
    matrix = distances(rows, metric, p)[:, counted]
    for gone in range(len(expected)):
        others = matrix[np.delete(expected, gone)].min(axis=0)
        assert np.minimum(matrix[counted], others).sum(axis=1).min() >= model.inertia_ * (1 - 1e-9)


@pytest.mark.parametrize("metric", ["euclidean", "precomputed"])
def test_clara_comes_close(metric):
    rows = blobs(1500, 3, 6)
    rows = cdist(rows, rows) if metric == "precomputed" else rows
    exact = KMedoids(6, metric=metric, random_state=0).fit(rows)
    model = KMedoids(6, metric=metric, method="clara", sample_size=400, random_state=0).fit(rows)
    assert exact.inertia_ * 0.999 < model.inertia_ < exact.inertia_ * 1.03
    assert_array_equal(model.labels_, model.predict(rows))


def test_too_many_rows_are_refused_with_a_way_out():
    rows = blobs(50_001, 2, 3)
    with pytest.raises(ValueError, match=r'at most 50,000, not 50,001\. Use method="clara"'):
        KMedoids(3).fit(rows)
    model = KMedoids(3, method="clara", n_init=1, sample_size=500).fit(rows)
    assert_array_equal(model.cluster_centers_, rows[model.medoid_indices_])


def test_warnings():
    with pytest.warns(ConvergenceWarning, match="max_iter=1"):
        KMedoids(9, max_iter=1, init="random", random_state=0).fit(X)
    with pytest.warns(ConvergenceWarning, match="Only 2 distinct"):
        model = KMedoids(4).fit(np.tile([[0.0], [1]], (9, 1)))
    assert model.inertia_ == 0 and len(set(model.medoid_indices_)) == 4


@pytest.mark.parametrize(
    "rows, options, message",
    [
        (X, {"metric": "precomputed"}, "square"),
        (np.tril(np.ones((9, 9))), {"metric": "precomputed"}, "symmetric"),
        (-np.ones((9, 9)), {"metric": "precomputed"}, "Negative"),
        (X, {"init": [1, 1]}, "twice"),
        (X, {"sample_size": 9}, 'for method="clara"'),
        (X, {"method": "pam"}, "method must be one of"),
    ],
)
def test_refusals(rows, options, message):
    with pytest.raises(ValueError, match=message):
        KMedoids(2, **options).fit(rows)
