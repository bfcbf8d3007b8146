"""Silhouettes, the choice of k, profiles and outliers."""

import pickle
from datetime import date, datetime, timedelta
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import scipy.sparse
from helpers import blobs
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist
from sklearn import metrics

from kmeans_fast import (
    choose_k,
    cluster_spreads,
    kmeans,
    outlier_scores,
    profile,
    reference,
    silhouette_samples,
    silhouette_score,
)

X = blobs(1000, 5, 6, spread=9)
LABELS = kmeans(X, 6, random_state=0).labels


@pytest.mark.parametrize("n_labels", [2, 7, 128, 500, 999])
@pytest.mark.parametrize("n_threads", [1, 3])
def test_silhouettes_are_scikit_learns(n_labels, n_threads):
    labels = np.random.default_rng(0).permutation(1000) % n_labels * 3
    expected = metrics.silhouette_samples(cdist(X, X), labels, metric="precomputed")
    assert_allclose(silhouette_samples(X, labels, n_threads=n_threads), expected, atol=1e-13)


@pytest.mark.parametrize("metric", ["euclidean", "cosine", "manhattan"])
def test_silhouettes_of_other_input(metric):
    expected = metrics.silhouette_score(X, LABELS, metric=metric)
    names = np.array(list("fedcba"))[LABELS]
    assert silhouette_score(pd.DataFrame(X), names, metric=metric) == pytest.approx(expected)
    assert silhouette_score(X, LABELS, metric=metric, sample_size=500, random_state=0) == (
        pytest.approx(expected, abs=0.03)
    )
    if metric != "manhattan":
        assert silhouette_score(scipy.sparse.csr_array(X), LABELS, metric=metric) == pytest.approx(
            expected
        )


@pytest.mark.parametrize("d", [3, 1100])
@pytest.mark.parametrize(
    "metric, p, is_sparse",
    [
        *((metric, 2, form) for metric in ("euclidean", "cosine") for form in (False, True)),
        *((metric, 2, False) for metric in ("manhattan", "hamming")),
        *(("minkowski", p, False) for p in (3, np.inf)),
    ],
)
def test_silhouettes_in_every_metric_with_rows_of_zeros(isa, metric, p, is_sparse, d):
    rng = np.random.default_rng(d)
    rows, labels = rng.integers(-1, 3, (150, d)).astype(float), rng.integers(4, size=150)
    rows[::17] = 0
    space = reference.Space.of(rows, metric, p)[1]
    distances = space.distances(space.costs(rows[:, None], rows))
    np.fill_diagonal(distances, 0)
    expected = metrics.silhouette_samples(distances, labels, metric="precomputed")
    given = scipy.sparse.csr_array(rows) if is_sparse else rows
    assert_allclose(silhouette_samples(given, labels, metric=metric, p=p), expected, atol=1e-13)


@pytest.mark.parametrize("n_labels", [3, 40, 700])
def test_silhouettes_in_short_strips_and_windows(n_labels, monkeypatch):
    labels = np.arange(1000) % n_labels
    expected = silhouette_samples(X, labels)
    monkeypatch.setattr("kmeans_fast._silhouette.MOST_SUMS", 2500)
    monkeypatch.setattr("kmeans_fast._silhouette.STRIPS_BYTES", 100_000)
    assert_allclose(silhouette_samples(X, labels), expected, atol=1e-14)


def test_silhouettes_far_from_the_origin_and_of_copies():
    rows = X.round()
    assert_array_equal(silhouette_samples(rows + 1e12, LABELS), silhouette_samples(rows, LABELS))
    assert not silhouette_samples(np.ones((9, 2)), np.arange(9) % 2).any()
    for labels, message in [(np.zeros(1000), "Number of labels is 1"), (LABELS[:9], "shape")]:
        with pytest.raises(ValueError, match=message):
            silhouette_score(X, labels)


@pytest.mark.parametrize("criterion", ["silhouette", "calinski_harabasz", "davies_bouldin"])
def test_choose_k_scores_are_scikit_learns(criterion):
    choice = pickle.loads(
        pickle.dumps(choose_k(X, [9, 1, 4, 5, 6, 7], criterion=criterion, random_state=0))
    )
    assert (choice.best_k, choice.silhouette_sample) == (6, None)
    assert choice.candidates.tolist() == [1, 4, 5, 6, 7, 9] and np.isnan(choice.silhouette[0])
    score = getattr(metrics, f"{criterion}_score")(X, choice.best_fit.labels)
    assert getattr(choice, criterion)[3] == pytest.approx(score)
    assert choice.inertia[3] == choice.best_fit.inertia
    assert choice.smallest_size[3] == choice.best_fit.sizes.min()
    assert repr(choice).endswith(f"Best by {criterion}: k = 6.")


@pytest.mark.parametrize(
    "options",
    [
        {"metric": "cosine"},
        {"center": "medoid"},
        {"n_init": 2},
        {"min_size": 5},
        {"sample_weight": np.arange(1000) % 2},
    ],
)
def test_choose_k_passes_options_on_and_says_when_it_samples(options):
    choice = choose_k(X, range(5, 8), silhouette_sample=300, random_state=0, **options)
    assert choice.best_k == 6 and "among 300 random rows" in repr(choice)
    if "metric" in options:
        assert_allclose(np.linalg.norm(choice.best_fit.centers, axis=1), 1)


def test_choose_k_refusals():
    for candidates, message in [
        (5, "candidates must"),
        ([], "candidates must"),
        ([1], "No candidate"),
    ]:
        with pytest.raises(ValueError, match=message):
            choose_k(X, candidates)


RAW = {
    "age": [20.0, 22, None, 60, 62, 64],
    "city": ["Oslo", "Oslo", None, "Rome", "Rome", "Oslo"],
    "zip": [7, 7, 9, 1, 1, 2],
    "size": [1, 1, 1, 1, 1, 1],
}


@pytest.mark.parametrize("kind", [pd.DataFrame, pl.DataFrame, pa.table])
def test_profile_returns_the_callers_kind_of_table(kind):
    table = kind(RAW)
    result = profile(table, list("bbbaaa"), categorical=["zip"])
    assert type(result) is type(table)
    columns = pl.DataFrame(result.reset_index() if kind is pd.DataFrame else result).to_dict(
        as_series=False
    )
    assert columns == {
        "cluster": ["a", "b"],
        "cluster_size": [3, 3],
        "share": [0.5, 0.5],
        "age": [62, 21],
        "city": ["Rome", "Oslo"],
        "zip": [1, 7],
        "size": [1, 1],
        "traits": ["age high, city = Rome, zip = 1", "age low, zip = 7, city missing"],
    }


def test_profile_of_an_array_prints_as_a_table():
    result = profile([[1, "x"], [3, "x"], [None, "y"]], [0, 0, 1])
    assert repr(result).splitlines()[1].split()[:5] == ["0", "2", "0.6667", "2", "x"]
    assert set(result["traits"][1].split(", ")) == {"column 0 missing", "column 1 = y"}
    with pytest.raises(ValueError, match="'zap', which is not a column"):
        profile(pd.DataFrame(RAW), [0] * 6, categorical="zap")


def test_outlier_scores_are_relative_to_each_clusters_median():
    rows = np.array([[-1.0], [1], [3], [90], [110], [130]])
    assert_array_equal(cluster_spreads(rows, [[0], [100]]), [1, 10])
    assert_array_equal(outlier_scores(rows, [[0], [100]]), [1, 1, 3, 1, 1, 3])
    assert outlier_scores([[120]], [[0], [100]], spreads=[1, 10]) == 2
    with pytest.raises(ValueError, match="Pass spreads="):
        outlier_scores([[120]], [[0], [100]])


def test_a_tiny_cluster_of_outliers_does_not_hide_them():
    rows = np.vstack([X, 500 + 0.01 * X[:8]])
    fit = kmeans(rows, 7, random_state=0)
    assert fit.sizes.min() == 8
    scores = outlier_scores(rows, fit.centers)
    assert scores[-8:].min() > 100 and scores[:-8].max() < 3


def test_clusters_of_copies_do_not_hide_an_outlier():
    rows = np.array([[0.0]] * 9 + [[2]] + [[50]] * 9)
    assert_allclose(outlier_scores(rows, [[0], [50]]), (np.arange(19) == 9) * 19)


def test_two_outliers_do_not_hide_among_many_small_clusters():
    rows = np.vstack([blobs(200, 2, 2), [[500, 500], [500, 501]]])
    assert outlier_scores(rows, kmeans(rows, 12, random_state=0).centers)[-2:].min() > 100


@pytest.mark.parametrize("huge", [1e20, 1e200])
def test_profile_keeps_one_clusters_values_out_of_anothers(huge):
    rows = np.stack([np.r_[[3.0] * 100, [5.0] * 100, huge], np.full(201, 0.1)], 1)
    result = profile(rows, np.arange(201) // 100)
    assert (result[0].tolist(), result[1].tolist()) == ([3, 5, huge], [0.1] * 3)
    assert result["traits"].tolist() == ["", "", "column 0 high"]


@pytest.mark.parametrize("kind", [pd.DataFrame, pl.DataFrame])
def test_profile_of_dates_absences_and_identifiers(kind):
    table = {
        "day": np.datetime64("2020-01-01") + np.arange(200),
        "shop": [f"s{i % 20}" for i in range(100)] + ["main"] * 100,
        "id": [f"u{i}" for i in range(200)],
    }
    result = profile(kind(table), np.arange(200) // 100)
    assert list(result["traits"]) == ["shop is not main, day early", "shop = main, day late"]
    assert str(result["day"][0]).startswith("2020-02-19 12:00")


def test_euclidean_scores_use_means_whatever_the_centers():
    choice = choose_k(X, [3], center="medoid", random_state=0)
    expected = metrics.calinski_harabasz_score(X, choice.best_fit.labels)
    assert choice.calinski_harabasz[0] == pytest.approx(expected)


@pytest.mark.parametrize("kind", [pd.DataFrame, pl.DataFrame, pa.table])
@pytest.mark.parametrize(
    "start, mean",
    [
        (datetime(2020, 1, 1), datetime(2020, 1, 2, 12)),
        (date(2020, 1, 1), datetime(2020, 1, 2, 12)),
        (timedelta(days=1), timedelta(days=2.5)),
        tuple(datetime(2020, 1, *day, tzinfo=ZoneInfo("Asia/Tokyo")) for day in [(1,), (2, 12)]),
    ],
)
def test_profile_averages_times_however_they_are_held(kind, start, mean):
    times = [start + timedelta(days=days) for days in (0, 3, 100, 101)]
    found = profile(kind({"time": [*times, None]}), [0, 0, 1, 1, 1])
    found = (
        found.to_pydict()
        if kind is pa.table
        else {name: list(found[name]) for name in found.columns}
    )
    assert found["time"][0] == mean
    assert str(getattr(found["time"][0], "tzinfo", None)) == str(getattr(mean, "tzinfo", None))
    assert found["traits"][0] == ("time low" if type(start) is timedelta else "time early")


def test_profile_refuses_infinity():
    with pytest.raises(ValueError, match=r"Column 'ratio'.*row 1 is infinite"):
        profile(pd.DataFrame({"ratio": [1, np.inf, np.nan]}), [0, 0, 1])


def test_rows_of_one_direction_have_no_cosine_silhouette():
    rows = np.outer(np.arange(1, 11), [0.1, 0.7, 0.3])
    assert not silhouette_samples(rows, np.arange(10) % 2, metric="cosine").any()
