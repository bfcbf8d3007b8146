"""Agglomerative trees against SciPy and, under ties, against a certificate; and their cuts."""

import time

import numpy as np
import pandas as pd
import pytest
from helpers import HARD_DATA, PRECISIONS, blobs, hard_data, using
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.cluster import hierarchy as scipy_hierarchy
from scipy.spatial.distance import pdist, squareform
from sklearn import cluster
from sklearn.metrics import adjusted_rand_score, pairwise_distances

from kmeans_fast import AgglomerativeClustering
from kmeans_fast.hierarchy import cut, linkage

METHODS = ("ward", "single", "complete", "average")
X = blobs(300, 4, 5)


def assert_same_tree(tree, expected, rtol=1e-12):
    assert_array_equal(tree[:, [0, 1, 3]], expected[:, [0, 1, 3]])
    assert_allclose(tree[:, 2], expected[:, 2], rtol=rtol)


def assert_greedy(tree, rows, method):
    """Each merge has the height that it claims, and no pair was nearer then."""
    assert scipy_hierarchy.is_valid_linkage(tree) and scipy_hierarchy.is_monotonic(tree)
    n, scale = len(rows), 2.0 ** -np.frexp(np.abs(rows).max())[1].item()
    distances = np.full((2 * n - 1,) * 2, np.inf)
    distances[:n, :n] = squareform(pdist(rows.astype(float) * scale))
    np.fill_diagonal(distances, np.inf)
    sizes = np.ones(2 * n - 1)
    slack = 1e-13 * (method == "ward")  # a mean is rounded, relative to the largest value
    for new, (a, b, height, size) in enumerate(tree, n):
        a, b = int(a), int(b)
        for value in (distances[a, b], distances.min()):
            assert height * scale == pytest.approx(value, rel=1e-9, abs=slack)
        sizes[new] = sizes[a] + sizes[b]
        assert size == sizes[new]
        x, y = distances[a], distances[b]
        if method == "ward":
            squares = (sizes[a] + sizes) * x**2 + (sizes[b] + sizes) * y**2 - sizes * x[b] ** 2
            row = np.sqrt(np.maximum(squares, 0) / (size + sizes))
        elif method == "average":
            row = (sizes[a] * x + sizes[b] * y) / size
        else:
            row = (np.minimum if method == "single" else np.maximum)(x, y)
        distances[new] = distances[:, new] = row
        distances[[a, b]] = distances[:, [a, b]] = np.inf


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("n, d", [(2, 1), (3, 2), (65, 1), (1500, 2), (1100, 16), (400, 70)])
def test_equals_scipy(isa, method, n, d):
    rows = blobs(n, d, 5)
    assert_same_tree(linkage(rows, method), scipy_hierarchy.linkage(rows, method), 1e-10)


@pytest.mark.parametrize("method", METHODS[1:])
@pytest.mark.parametrize(
    "metric, p",
    [
        *((name, 2) for name in ("cosine", "cityblock", "chebyshev", "sqeuclidean", "seuclidean")),
        *(("minkowski", p) for p in (1, 2, 3.5, 20)),
        ("mahalanobis", 2),
    ],
)
def test_metrics_equal_scipy(method, metric, p):
    distances = pdist(X, metric, **({"p": p} if metric == "minkowski" else {}))
    expected = scipy_hierarchy.linkage(distances, method)
    assert_same_tree(linkage(X, method, metric, p=p), expected, 1e-8)
    for given_distances in (distances, squareform(distances)):
        assert_same_tree(linkage(given_distances, method, "precomputed"), expected)


def test_hamming_is_a_share_and_a_callable_takes_two_rows():
    codes = np.random.default_rng(0).integers(3, size=(200, 40))
    expected = scipy_hierarchy.linkage(codes, "single", "hamming")
    assert_allclose(linkage(codes, "single", "hamming")[:, 2], expected[:, 2])
    tree = linkage(X[:50], "average", lambda u, v: np.abs(u - v).sum())
    assert_same_tree(tree, scipy_hierarchy.linkage(X[:50], "average", "cityblock"))


@settings(max_examples=150)
@given(
    st.sampled_from(METHODS),
    st.sampled_from(sorted(HARD_DATA)),
    st.integers(13, 150),
    st.sampled_from([1, 2, 5, 17, 40]),
    st.sampled_from([np.float32, np.float64]),
    st.integers(0, 10_000),
)
def test_hard_data_gives_a_greedy_tree_on_every_plan(method, kind, n, d, dtype, seed):
    rows = hard_data(kind, n, d, dtype, seed)
    tree = linkage(rows, method, n_threads=1)
    assert_greedy(tree, rows, method)
    for precision in PRECISIONS:
        with using(precision=precision, eager_threads=1):
            assert_array_equal(linkage(rows, method, n_threads=3), tree)


@pytest.mark.parametrize("method", METHODS)
def test_ties_on_a_grid_with_copies(method):
    rows = np.random.default_rng(0).integers(12, size=(260, 2))
    assert_greedy(linkage(rows, method), rows, method)
    assert_greedy(linkage(np.eye(70), method), np.eye(70), method)
    assert not linkage(np.ones((50, 3)), method)[:, 2].any()


def test_boxes_keep_ties():
    """Every edge of the spanning tree of a grid ties with many others, across the boxes' faces."""
    rows = np.random.default_rng(0).permutation(np.argwhere(np.ones((50, 60)))) * 0.1
    expected = scipy_hierarchy.linkage(rows, "single")
    assert_array_equal(linkage(rows, "single")[:, 2], expected[:, 2])
    with using(precision="exact"):
        exact = linkage(rows)
    assert_array_equal(linkage(rows), exact)


def test_ward_loses_nothing_far_from_the_origin():
    rows = np.round(X * 2**20) / 2**20
    assert_same_tree(linkage(rows + 1e9), linkage(rows))


@pytest.mark.resources
@pytest.mark.parametrize("method", METHODS)
def test_a_hub_or_a_chain_does_not_take_cubic_time(method):
    """Either would take minutes."""
    n = 2500
    hub = np.random.default_rng(0).normal(size=(n, 300)) * np.linspace(0.01, 1, n)[:, None]
    began = time.process_time()
    for rows in (hub, np.arange(n)[:, None] ** 2):
        assert scipy_hierarchy.is_valid_linkage(linkage(rows, method))
    assert time.process_time() - began < 30


@pytest.mark.parametrize("method", METHODS)
def test_forms_of_input(method):
    rows = np.random.default_rng(0).integers(200, size=(90, 20))
    expected = linkage(rows.astype(float), method)
    forms = (np.uint8, np.float16, np.float32, np.asfortranarray, pd.DataFrame, np.ndarray.tolist)
    for form in forms:
        assert_array_equal(linkage(form(rows), method), expected)
    strided = np.repeat(rows.astype(float), 2, axis=0)[::2]
    strided.flags.writeable = False
    assert_array_equal(linkage(strided, method), expected)


@pytest.mark.parametrize(
    "rows, options, message",
    [
        (X[:1], {}, "1 sample"),
        (X[:, 0], {}, 'must be 2-D.*"precomputed"'),
        (X, {"method": "single", "metric": "se"}, "metric must be one of"),
        (X[:4], {"method": "single", "metric": "mahalanobis"}, "singular"),
        (np.where(X == X[7, 2], np.nan, X), {}, "row 7, column 2"),
        (X * 1e200, {}, "overflow"),
        (X, {"method": "centroid"}, "method must be one of"),
        (X, {"metric": "cosine"}, "only the euclidean"),
        (X, {"method": "single", "metric": "canberra", "p": 3}, "is for metric"),
        (X * (np.arange(300) != 5)[:, None], {"method": "single", "metric": "cosine"}, "Row 5"),
        (X, {"method": "single", "metric": "precomputed"}, "square"),
        ([1.0, 2, np.nan], {"method": "single", "metric": "precomputed"}, "rows 1 and 2"),
        (X, {"method": "single", "metric": lambda u, v: np.inf}, "rows 0 and 1"),
    ],
)
def test_refusals(rows, options, message):
    with pytest.raises(ValueError, match=message):
        linkage(rows, **options)


@pytest.mark.resources
def test_a_matrix_that_would_not_fit_is_refused():
    with pytest.raises(MemoryError, match=r'4,00\d\.\d\d GB.*"ward"'):
        linkage(np.arange(1e6)[:, None], "average")


@pytest.mark.parametrize("method", ["ward", "centroid"])  # the latter has inversions
def test_cut_equals_scipy(method):
    tree = scipy_hierarchy.linkage(X, method)
    for height in (0, *tree[[5, 100, 250, -1], 2], np.inf):
        labels, expected = (
            cut(tree, height=height),
            scipy_hierarchy.fcluster(tree, height, "distance"),
        )
        assert adjusted_rand_score(labels, expected) == 1
    for k in (1, 2, 17, len(X)):
        labels = cut(tree, n_clusters=k)
        assert labels.dtype == np.int32 and list(dict.fromkeys(labels)) == list(range(k))
        if method == "ward":
            assert adjusted_rand_score(labels, scipy_hierarchy.fcluster(tree, k, "maxclust")) == 1


@pytest.mark.parametrize(
    "tree, options, message",
    [
        ([[0, 1, 1, 2]], {}, "either"),
        ([[0, 1, 1, 2]], {"n_clusters": 1, "height": 1}, "either"),
        ([[0, 1, 1, 2]], {"n_clusters": 3}, "at most 2"),
        ([[0, 9, 1, 2]], {"n_clusters": 1}, "not a linkage"),
        ([[0, 3, 1, 2], [1, 2, 1, 3]], {"n_clusters": 1}, "not a linkage"),
        (AgglomerativeClustering(), {"n_clusters": 1}, "not fitted"),
        (X[:, :3], {"n_clusters": 1}, "4 columns"),
    ],
)
def test_cut_refuses(tree, options, message):
    with pytest.raises(ValueError, match=message):
        cut(tree, **options)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"n_clusters": 1},
        {"n_clusters": 13, "linkage": "average", "metric": "l1"},
        {"n_clusters": 7, "linkage": "complete", "metric": pairwise_distances},
        {"n_clusters": 4, "linkage": "average", "metric": "precomputed"},
        {"n_clusters": None, "distance_threshold": 8.0},
        {"n_clusters": 5, "linkage": "single"},
    ],
)
def test_the_estimator_equals_scikit_learns(options):
    rows = squareform(pdist(X)) if options.get("metric") == "precomputed" else X
    ours = AgglomerativeClustering(**options).fit(rows)
    theirs = cluster.AgglomerativeClustering(**options, compute_distances=True).fit(rows)
    assert_allclose(ours.distances_, theirs.distances_)
    assert_array_equal(ours.children_, np.sort(theirs.children_))
    for name in ("n_clusters_", "n_leaves_", "n_connected_components_"):
        assert getattr(ours, name) == getattr(theirs, name)
    assert adjusted_rand_score(ours.labels_, theirs.labels_) == 1
    if options.get("linkage") != "single":
        assert_array_equal(ours.labels_, theirs.labels_)


def test_the_estimator_caches_and_refuses_connectivity(tmp_path):
    calls = [AgglomerativeClustering(k, memory=str(tmp_path)).fit(X) for k in (2, 5)]
    assert len(list(tmp_path.rglob("output.pkl"))) == 1 and calls[1].labels_.max() == 4
    with pytest.raises(ValueError, match="connectivity is not supported"):
        AgglomerativeClustering(connectivity=np.eye(len(X))).fit(X)
