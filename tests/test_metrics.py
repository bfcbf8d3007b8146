"""Every metric and center rule, and sparse rows, against the reference and SciPy."""

import pickle

import numpy as np
import pytest
import scipy.sparse
import scipy.stats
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
from scipy.spatial.distance import cdist

from kmeans_fast import (
    KMeans,
    KMedoids,
    MiniBatchKMeans,
    _isa,
    assign,
    kmeans,
    kmeans_plusplus,
    nearest,
    reference,
)
from kmeans_fast._warnings import collect_warnings

METRICS = {
    "cosine": {"metric": "cosine"},
    "manhattan": {"metric": "manhattan"},
    "p=1.5": {"metric": "minkowski", "p": 1.5},
    "p=3": {"metric": "minkowski", "p": 3},
    "p=40": {"metric": "minkowski", "p": 40},
    "p=inf": {"metric": "minkowski", "p": np.inf},
    "hamming": {"metric": "hamming"},
}
RULES = {"cosine": ["mean", "medoid"], "hamming": ["mode"]}
PAIRS = [
    pytest.param({**options, "center": rule}, id=f"{name}-{rule}")
    for name, options in {"euclidean": {}, **METRICS}.items()
    for rule in RULES.get(name, ["mean", "median", "mode", "medoid"])
]
each_metric = pytest.mark.parametrize("options", METRICS.values(), ids=METRICS)
each_sparse_metric = pytest.mark.parametrize("metric", ["euclidean", "cosine"])
hard_cases = given(
    kind=st.sampled_from(list(HARD_DATA)),
    d=st.integers(1, 40),
    dtype=st.sampled_from([np.float32, np.float64]),
    seed=st.integers(0, 2**32),
)


def thinned(X, seed=0, share=0.3):
    return scipy.sparse.csr_array(X * (np.random.default_rng(seed).random(X.shape) < share))


@each_metric
def test_distances_are_scipys(options):
    X = np.round(blobs(60, 21, 3), 0 if options["metric"] == "hamming" else 9)
    name = {"manhattan": "cityblock"}.get(options["metric"], options["metric"])
    expected = cdist(X, X[:7], name, **{"p": options["p"]} if "p" in options else {})
    expected *= 21 if name == "hamming" else 1
    assert_allclose(KMeans.from_centers(X[:7], **options).transform(X), expected, atol=1e-12)
    assert_allclose(reference.nearest(X, X[:7], 7, **options)[0], np.sort(expected), atol=1e-12)


@each_metric
@settings(max_examples=25)
@hard_cases
def test_queries_equal_the_reference(options, kind, d, dtype, seed):
    X = hard_data(kind, 100, d, dtype, seed)
    centers = X[: 6 + seed % 14]
    distances, indices = reference.nearest(X, centers, 3, **options)
    for isa in _isa.available:
        for precision in PRECISIONS:
            with using(isa=isa, precision=precision, direct=seed % 2):
                assert_array_equal(assign(X, centers, **options), indices[:, 0])
                assert_array_equal(nearest(X, centers, 3, **options), (distances, indices))


@each_metric
@pytest.mark.parametrize("dtype", [bool, np.uint8, np.float16, np.float32, np.int64])
@pytest.mark.parametrize("d", [2, 32, 33, 70])
def test_ties_on_a_grid(options, dtype, d):
    X = np.random.default_rng(d).integers(2 if dtype is bool else 3, size=(200, d)).astype(dtype)
    expected = reference.assign(X.astype(float), X[:9], **options)
    for isa in _isa.available:
        with using(isa=isa):
            assert_array_equal(assign(X, X[:9], **options), expected)


def test_hamming_tells_apart_what_float32_would_not(isa):
    X = 2.0**30 + np.random.default_rng(0).integers(3, size=(200, 9))
    X[::2] -= 2**30
    assert_array_equal(assign(X, X[:8], metric="hamming"), cdist(X, X[:8], "hamming").argmin(1))


@pytest.mark.parametrize("options", PAIRS)
@settings(max_examples=8)
@hard_cases
def test_every_pair_equals_the_reference(options, kind, d, dtype, seed):
    X = hard_data(kind, 90, 1 + d % 7, dtype, seed)
    rng = np.random.default_rng(seed)
    weights = rng.choice([0, 0.3, 1, 2], len(X)) if seed % 2 else None
    if options.get("metric") == "cosine":
        X[:9] = 1 + np.arange(9)[:, None]
        weights = weights if weights is None else np.r_[1, weights[1:]]
    start = X[rng.integers(len(X), size=2 + seed % 6)]
    options = {**options, "max_iter": 12, "tol": 0, "sample_weight": weights}
    expected = reference.kmeans(X, start, **options)
    plan = {"stage": ["flat", "bounds"][seed % 3 % 2], "precision": PRECISIONS[seed % 4]}
    for isa in _isa.available:
        with using(isa=isa, eager_threads=1, **plan):
            assert_matches_reference(quiet_kmeans(X, len(start), init=start, **options), expected)


@pytest.mark.parametrize("options", PAIRS)
def test_bytes_threads_and_bounds_change_no_bit(options):
    X = (blobs(3000, 5, 9) * 5 + 100).astype(np.uint8)
    options = {**options, "random_state": 1, "max_iter": 6, "n_init": 2}
    options["sample_weight"] = np.arange(len(X)) % 3
    with using(stage="flat", precision="exact"):
        expected = quiet_kmeans(X.astype(float), 30, n_threads=1, **options)
    with using(eager_threads=1):
        result = quiet_kmeans(X, 30, n_threads=3, **options)
    assert_same_bits(result, expected)


@each_metric
def test_seeding_uses_the_metric(options):
    X = np.round(blobs(300, 6, 5, dtype=np.float32))
    weights = np.arange(len(X)) % 4
    expected = reference.kmeans_plusplus(X, 12, seed=5, sample_weight=weights, **options)
    for isa in _isa.available:
        with using(isa=isa):
            found = kmeans_plusplus(X, 12, random_state=5, sample_weight=weights, **options)[1]
        assert_array_equal(found, expected)


@pytest.mark.parametrize("dtype", [np.uint8, np.float64])
def test_medians_and_modes_are_numpys_and_scipys(dtype):
    X = np.random.default_rng(0).integers(9, size=(40, 70)).astype(dtype)
    repeats = np.arange(40) % 4
    for center, expected in [("median", np.median), ("mode", lambda *a: scipy.stats.mode(*a).mode)]:
        assert_array_equal(kmeans(X, 1, center=center).centers[0], expected(X, 0))
        weighted = kmeans(X, 1, center=center, sample_weight=repeats)
        assert_array_equal(weighted.centers[0], expected(X.repeat(repeats, axis=0), 0))


@pytest.mark.parametrize(
    "seed, options, name",
    [
        (690, {"metric": "minkowski", "p": np.inf}, "chebyshev"),
        (1005, {"center": "median"}, "sqeuclidean"),
        (26, {"metric": "manhattan", "center": "medoid"}, "cityblock"),
        (92, {"metric": "manhattan", "center": "medoid"}, "cityblock"),
    ],
)
def test_a_cycle_ends_in_its_best_state(seed, options, name):
    X, steps = np.random.default_rng(seed).exponential(size=(300, 8)) ** 2, []
    result = kmeans(X, 6, init="first", tol=0, callback=steps.append, **options)
    further = quiet_kmeans(X, 6, init=result.centers, max_iter=1, **options)
    assert result.converged and not np.array_equal(further.centers, result.centers)
    inertias = [cdist(X, step.centers, name).min(axis=1).sum() for step in steps]
    assert result.inertia == pytest.approx(min(inertias), rel=1e-12)
    assert_matches_reference(result, reference.kmeans(X, X[:6], tol=0, **options))


@pytest.mark.parametrize("dtype, exponent", [(np.float32, 100), (np.float64, 200)])
def test_cosine_ignores_lengths(dtype, exponent):
    X = blobs(500, 8, 6, dtype=dtype)
    lengths = np.ldexp(dtype(1), np.random.default_rng(0).integers(-exponent, exponent, (500, 1)))
    result, scaled = (kmeans(rows, 6, metric="cosine", random_state=0) for rows in (X, X * lengths))
    assert_array_equal(scaled.labels, result.labels)
    assert_allclose(scaled.centers, result.centers, atol=1e-15 if dtype == np.float64 else 1e-7)
    units = X / np.linalg.norm(X, axis=1, keepdims=True)
    sums = np.stack([units[result.labels == c].sum(axis=0) for c in range(6)])
    assert_allclose(result.centers, sums / np.linalg.norm(sums, axis=1)[:, None], atol=1e-2)
    assert result.inertia == pytest.approx(cdist(X, result.centers, "cosine").min(axis=1).sum())
    assert result.history["inertia"][-1] == pytest.approx(result.inertia, rel=1e-2)


@pytest.mark.parametrize("form", [np.asarray, scipy.sparse.csr_array])
def test_rows_of_zeros_have_no_direction(form):
    X = blobs(200, 4, 3)
    padded = form(np.vstack([X, np.zeros((40, 4))]))
    result = kmeans(padded, 3, metric="cosine", init=X[:3])
    expected = kmeans(form(X), 3, metric="cosine", init=X[:3])
    assert_array_equal(result.centers, expected.centers)
    assert result.inertia == pytest.approx(expected.inertia) and not result.labels[200:].any()
    assert_array_equal(nearest(padded, result.centers, metric="cosine")[0][200:], 1)
    assert_array_equal(nearest(form(X), np.zeros((1, 4)), metric="cosine")[0], 1)
    with pytest.raises(ValueError, match="all zeros, so has no direction"):
        kmeans(padded[200:], 2, metric="cosine")


@each_metric
@pytest.mark.parametrize("bad", [np.nan, np.inf])
def test_nan_is_named(options, bad):
    X = np.round(blobs(100, 11, 3))
    X[57, 9] = bad
    for call in (
        lambda: kmeans(X, 3, **options),
        lambda: assign(X, X[:5], **options),
        lambda: KMeans.from_centers(X[:5], **options).transform(X),
    ):
        with pytest.raises(ValueError, match=r"X contains NaN .* row 57, column 9"):
            call()
    with pytest.raises(ValueError, match=r"centers contains NaN .* row 2, column 9"):
        assign(X[:50], X[55:60], **options)


@pytest.mark.parametrize(
    "options, message",
    [
        ({"metric": "hamming", "center": "mean"}, "no meaning"),
        ({"metric": "hamming", "center": "medoid"}, "no meaning"),
        ({"metric": "cosine", "center": "median"}, "no meaning"),
        ({"metric": "l7"}, "metric must be one of"),
        ({"center": None}, "center must be one of"),
        ({"p": 3}, 'is for metric="minkowski"'),
        ({"metric": "minkowski", "p": 0.5}, "at least 1"),
        ({"metric": "cosine", "algorithm": "macqueen"}, "other metrics"),
        ({"metric": "cosine", "init": "k-means||"}, "other metrics"),
    ],
)
def test_refusals(options, message):
    with pytest.raises(ValueError, match=message):
        kmeans(blobs(20, 2, 2), 2, **options)


@each_sparse_metric
@settings(max_examples=25)
@hard_cases
def test_sparse_rows_equal_the_reference(metric, kind, d, dtype, seed):
    dense = hard_data(kind, 120, d, dtype, seed)
    dense[:12] = 1 + np.arange(12)[:, None] if metric == "cosine" else dense[:12]
    X = thinned(dense, seed, 0.6)
    start = X[: 2 + seed % 70].toarray()
    weights = np.arange(1, 121) % 3 / 7 if seed % 2 else None
    options = {"metric": metric, "max_iter": 3, "tol": 0, "sample_weight": weights}
    options["center"] = "medoid" if seed % 5 == 0 else "mean"
    expected = reference.kmeans(X, start, **options)
    neighbors = reference.nearest(X, start, 2, metric=metric)
    rows = reference.kmeans_plusplus(X, 4, seed=seed, metric=metric)
    for isa in _isa.available:
        with using(isa=isa, precision="float32", eager_threads=1):
            assert_matches_reference(quiet_kmeans(X, len(start), init=start, **options), expected)
            assert_array_equal(nearest(X, start, 2, metric=metric), neighbors)
            with collect_warnings():
                assert_array_equal(kmeans_plusplus(X, 4, random_state=seed, metric=metric)[1], rows)


@each_sparse_metric
@pytest.mark.parametrize("offset", [0, 1e7])
def test_sparse_and_dense_agree(metric, offset):
    X = thinned(blobs(2000, 30, 9)).toarray()
    X[:, 4] += offset if metric == "euclidean" else 0
    sparse, dense = (
        kmeans(rows, 9, metric=metric, init=X[:9] + np.random.default_rng(0).random((9, 30)))
        for rows in (thinned(X, 0, 1), X)
    )
    assert_array_equal(sparse.labels, dense.labels)
    assert_allclose(sparse.centers, dense.centers, atol=1e-14)
    assert sparse.inertia == pytest.approx(dense.inertia, rel=1e-12)


def _with_wide_indices(X):
    X = X.copy()
    X.indices, X.indptr = X.indices.astype(np.int64), X.indptr.astype(np.int64)
    return X


def _shuffled_and_split(X):
    """Each entry as two halves and a stored zero, with the columns in descending order."""
    rows = np.repeat(np.arange(X.shape[0]), np.diff(X.indptr)).repeat(3)
    order = np.lexsort((-X.indices.repeat(3), rows))
    values = (X.data[:, None] * [0.5, 0, 0.5]).ravel()[order]
    return scipy.sparse.csr_matrix((values, X.indices.repeat(3)[order], 3 * X.indptr), X.shape)


@pytest.mark.parametrize(
    "form",
    [
        _with_wide_indices,
        _shuffled_and_split,
        lambda X: X.astype(np.int16),
        *(getattr(scipy.sparse, f"{name}_matrix") for name in ("csc", "coo", "lil", "dok", "bsr")),
    ],
)
def test_sparse_forms(form):
    X = thinned(np.round(blobs(200, 12, 4) * 3), share=0.2)
    assert (np.diff(X.indptr) == 0).any()
    other = form(X)
    before = other.copy()
    assert_same_bits(kmeans(other, 4, random_state=0), kmeans(X, 4, random_state=0))
    if other.format == "csr":
        assert_array_equal((other.indices, other.data), (before.indices, before.data))


def test_bad_sparse_input():
    X = thinned(blobs(50, 6, 2))
    with pytest.raises(TypeError, match="X is sparse"):
        kmeans(X, 2, metric="manhattan")
    X.data[X.indptr[30]] = np.nan
    place = f"row {np.argwhere(np.isnan(X.toarray()))[0, 0]}, column {X.indices[X.indptr[30]]}"
    for call in (lambda: kmeans(X, 2), lambda: assign(X, np.eye(6), metric="cosine")):
        with pytest.raises(ValueError, match=place):
            call()
    X.indices[3] = 6
    with pytest.raises(ValueError, match="not a valid CSR"):
        kmeans(X, 2)
    assert quiet_kmeans(scipy.sparse.csr_array((5, 3)), 2).inertia == 0


@pytest.mark.resources
def test_sparse_rows_are_never_made_dense():
    """As a dense matrix, this would take 320 GB."""
    n, d = 200_000, 400_000
    topics = np.arange(n) % 4
    columns = np.stack([topics, 4 + np.random.default_rng(0).integers(d - 4, size=n)], 1).ravel()
    X = scipy.sparse.csr_array(
        (np.tile(np.float32([3, 1]), n), columns, 2 * np.arange(n + 1)), (n, d)
    )
    for model in (KMeans(4, random_state=0), MiniBatchKMeans(4, random_state=0, max_iter=1)):
        assert len(set(zip(model.fit_predict(X), topics, strict=True))) == 4
    model = MiniBatchKMeans(4, random_state=0).partial_fit(X[:2]).partial_fit(X)
    assert len(set(zip(model.labels_, topics, strict=True))) == 4


@each_sparse_metric
@pytest.mark.parametrize("form", [np.asarray, scipy.sparse.csr_array])
def test_mini_batches_and_streams(metric, form):
    X = np.maximum(blobs(9000, 20, 6, spread=8), 0)
    X = X[kmeans(X, 6, random_state=0).labels.argsort()]
    best = kmeans(X, 6, metric=metric, n_init=4, random_state=0).inertia
    fitted = MiniBatchKMeans(6, metric=metric, random_state=0).fit(form(X))
    streamed = MiniBatchKMeans(6, metric=metric, random_state=0)
    for chunk in (X[:1], *np.array_split(X, 30)):
        streamed = pickle.loads(pickle.dumps(streamed.partial_fit(form(chunk))))
    assert b"scipy" not in pickle.dumps(streamed)
    for model in (fitted, streamed, pickle.loads(pickle.dumps(fitted)).partial_fit(form(X[::9]))):
        assert -model.score(form(X)) < 1.03 * best
        if metric == "cosine":
            assert_allclose(np.linalg.norm(model.cluster_centers_, axis=1), 1)
    assert_array_equal(
        fitted.labels_, reference.assign(form(X), fitted.cluster_centers_, metric=metric)
    )


@pytest.mark.parametrize("seed", range(6))
def test_a_sparse_column_far_from_zero_does_not_stop_the_fit_early(seed):
    X = np.random.default_rng(seed).normal(size=(300, 4)) + np.array([1.7e12, 0, 0, 0])
    sparse, weights = scipy.sparse.csr_array(X), np.linspace(0.1, 1, 300) if seed % 2 else None
    expected = reference.kmeans(sparse, X[:8], sample_weight=weights)
    assert_matches_reference(kmeans(sparse, 8, init=X[:8], sample_weight=weights), expected)


def test_rows_of_zeros_are_neither_sampled_nor_scored():
    X = np.vstack([np.zeros((500, 4)), blobs(12, 4, 3)])
    assert len(set(kmeans(X, 3, metric="cosine", max_samples=10, random_state=1).labels[500:])) == 3
    model = KMedoids(3, metric="cosine").fit(X)
    assert model.score(X) == -model.inertia_


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
@pytest.mark.parametrize("n, d, k", [(70, 20, 1), (70, 150, 19), (2, 300, 9)])
def test_sparse_transform_gives_the_exact_distances(isa, metric, n, d, k):
    rng = np.random.default_rng(d)
    rows = rng.normal(1e3, 1, (n + k, d)) * (rng.random((n + k, d)) < 0.3)
    rows[::7] = 0
    model = KMeans.from_centers(rows[:k] + (metric == "euclidean" or k == 1), metric=metric)
    sparse = scipy.sparse.csr_array(rows[k:])
    space = reference.Space.of(sparse, metric, 2)[1]
    expected = space.distances(space.costs(rows[k:, None], model.cluster_centers_))
    assert_array_equal(model.transform(sparse), expected)
