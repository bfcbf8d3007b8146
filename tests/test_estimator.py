"""`KMeans` where scikit-learn's would stand."""

import inspect
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
import sklearn
from helpers import blobs
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import cluster
from sklearn.exceptions import ConvergenceWarning, NotFittedError
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils import estimator_checks

from kmeans_fast import ConsensusClustering, KMeans, KMedoids, KModes, MiniBatchKMeans, kmeans

X = blobs(400, 3, 4)
FRAME = pd.DataFrame(X, columns=["a", "b", "c"])
WEIGHTS = np.random.default_rng(0).random(400)

# It shuffles the weighted rows but not the repeated ones, so a random start differs.
# scikit-learn's own KMeans fails it for the same reason.
EXPECTED_FAILURES = {
    f"check_sample_weight_equivalence_on_{form}_data": "depends on row order"
    for form in ("dense", "sparse")
}


def expected_failures(estimator):
    # This check passes points in the plane, whatever the tags say. As categories they all differ.
    needs_other_input = (
        isinstance(estimator, KModes) or getattr(estimator, "metric", "") == "precomputed"
    )
    return EXPECTED_FAILURES | (
        {"check_clustering": "takes no points"} if needs_other_input else {}
    )


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@estimator_checks.parametrize_with_checks(
    [
        KMeans(),
        KMeans(2, init="random", n_init=2, algorithm="macqueen"),
        MiniBatchKMeans(),
        KMeans(metric="manhattan"),
        KMedoids(),
        KMedoids(metric="precomputed"),
        KModes(),
        ConsensusClustering(),
    ],
    expected_failed_checks=expected_failures,
)
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@pytest.mark.filterwarnings("ignore:X (has|does not have valid) feature names")
@pytest.mark.parametrize(
    "check",
    [
        estimator_checks.check_dataframe_column_names_consistency,
        estimator_checks.check_transformer_get_feature_names_out,
        estimator_checks.check_transformer_get_feature_names_out_pandas,
        estimator_checks.check_get_feature_names_out_error,
        estimator_checks.check_set_output_transform,
        estimator_checks.check_set_output_transform_pandas,
        estimator_checks.check_global_output_transform_pandas,
        estimator_checks.check_set_output_transform_polars,
    ],
)
@pytest.mark.parametrize("kind", [KMeans, MiniBatchKMeans, KMedoids])
def test_scikit_learn_checks_of_data_frames(check, kind):
    check(kind.__name__, kind(2, random_state=0))


def test_takes_each_parameter_of_scikit_learns_with_its_default():
    ours = inspect.signature(KMeans).parameters
    for name, theirs in inspect.signature(cluster.KMeans).parameters.items():
        assert (ours[name].default, ours[name].kind) == (theirs.default, theirs.kind)


@pytest.mark.parametrize("algorithm", ["lloyd", "elkan"])
def test_every_method_agrees_with_scikit_learns(algorithm):
    options = {"init": X[:5], "algorithm": algorithm, "copy_x": False, "tol": 0}
    ours, theirs = KMeans(5, **options), cluster.KMeans(5, **options)
    for method in ("fit_predict", "fit_transform", "score"):
        assert_allclose(
            getattr(ours, method)(X, sample_weight=WEIGHTS),
            getattr(theirs, method)(X.copy(), sample_weight=WEIGHTS),
            rtol=1e-10,
        )
    assert_array_equal(ours.predict(X + 1), theirs.predict(X + 1), strict=True)
    assert_array_equal(ours.get_feature_names_out(), theirs.get_feature_names_out())
    assert ours.n_iter_ == theirs.n_iter_
    assert ours.score(X, sample_weight=WEIGHTS) == -ours.inertia_


def test_is_the_function():
    assert_array_equal(
        KMeans(9, random_state=5).fit(X).cluster_centers_, kmeans(X, 9, random_state=5).centers
    )


def test_no_random_state_follows_numpys_global_seed():
    fits = []
    for seed, source in ((0, None), (0, np.random), (1, None)):
        np.random.seed(seed)  # noqa: NPY002
        fits.append(KMeans(9, random_state=source).fit(X).inertia_)
    assert fits[0] == fits[1] != fits[2]


@pytest.mark.parametrize(
    "init, starts",
    [("k-means++", 1), ("random", 10), (X[:3], 1), (lambda rows, k, random_state: rows[:k], 10)],
)
def test_verbose_shows_the_starts_of_n_init_auto(capsys, init, starts):
    model = KMeans(3, init=init, verbose=1).fit(X)
    output = capsys.readouterr().out
    assert output.count("Initialization complete\nIteration 0, inertia") == starts
    assert output.endswith(f"Converged at iteration {model.n_iter_ - 1}.\n")


def test_max_iter_raises_scikit_learns_warning_and_labels_are_fresh():
    with pytest.warns(ConvergenceWarning, match="max_iter=1"):
        model = KMeans(20, max_iter=1, random_state=0).fit(X)
    assert_array_equal(model.labels_, model.predict(X))


@pytest.mark.parametrize("fitted, asked", [(np.float32, np.float64), (np.float64, np.float32)])
def test_fit_in_one_dtype_and_predict_in_another(fitted, asked):
    data = X.astype(np.float32)
    model = KMeans(4, random_state=0).fit(data.astype(fitted))
    assert model.cluster_centers_.dtype == fitted
    assert_array_equal(model.predict(data.astype(asked)), model.labels_)
    assert_array_equal(model.transform(data.astype(asked)).argmin(axis=1), model.labels_)
    assert model.score(data.astype(asked)) == -model.inertia_


def test_grid_search_over_a_pipeline_with_routed_weights():
    with sklearn.config_context(enable_metadata_routing=True):
        model = KMeans(random_state=0).set_fit_request(sample_weight=True)
        pipeline = make_pipeline(
            StandardScaler().set_fit_request(sample_weight=False),
            model.set_score_request(sample_weight=True),
        )
        search = GridSearchCV(pipeline, {"kmeans__n_clusters": [2, 4]}, cv=2)
        search.fit(FRAME, sample_weight=WEIGHTS)
    expected = kmeans(
        StandardScaler().fit_transform(FRAME), 4, random_state=0, sample_weight=WEIGHTS
    )
    assert_array_equal(search.best_estimator_[-1].cluster_centers_, expected.centers)


def test_a_pickle_holds_parameters_and_plain_arrays():
    model = KMeans(4, random_state=0).fit(FRAME)
    stored = pickle.dumps(model)
    assert b"kmeans_fast." not in stored
    assert all(name in model.get_params() or name.endswith("_") for name in vars(model))
    assert_array_equal(pickle.loads(stored).predict(FRAME), model.labels_)


@pytest.mark.parametrize(
    "bad",
    [np.full((9, 2), np.nan), np.ones((2, 7)), pd.DataFrame(X, columns=["a", 1, "c"])],
    ids=["NaN", "too few rows", "mixed column names"],
)
def test_a_failed_fit_changes_nothing(bad):
    model = KMeans(4, random_state=0).fit(FRAME)
    before = pickle.dumps(model)
    with pytest.raises((ValueError, TypeError)):
        model.fit(bad)
    assert pickle.dumps(model) == before


def test_from_centers():
    fitted = KMeans(4, random_state=0).fit(FRAME)
    saved = fitted.cluster_centers_.copy()
    model = KMeans.from_centers(pd.DataFrame(saved, columns=FRAME.columns), n_threads=1)
    assert_array_equal(model.predict(FRAME), fitted.labels_)
    assert_array_equal(model.transform(pl.DataFrame(X, ["a", "b", "c"])), fitted.transform(FRAME))
    assert model.score(FRAME) == -fitted.inertia_
    with pytest.raises(ValueError, match="feature names"):
        model.predict(FRAME[["c", "b", "a"]])
    assert_array_equal(model.fit(FRAME).labels_, fitted.labels_)

    model = KMeans.from_centers(saved)
    saved[:] = 0
    assert_array_equal(model.predict(X), fitted.labels_)


def test_not_fitted():
    with pytest.raises(NotFittedError):
        KMeans().predict(X)
