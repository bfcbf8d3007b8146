"""`KModes` and `ConsensusClustering`."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.stats
from helpers import run_python
from numpy.testing import assert_array_equal
from sklearn.metrics import adjusted_rand_score

from kmeans_fast import ConsensusClustering, KModes, kmeans


def noisy_labels(n=600, m=7, k=4, noise=0.2, seed=0):
    """Each column numbers the true clusters in its own way."""
    rng = np.random.default_rng(seed)
    truth = rng.integers(k, size=n)
    columns = [
        np.where(rng.random(n) < noise, rng.integers(k, size=n), rng.permutation(k)[truth])
        for _ in range(m)
    ]
    return np.stack(columns, 1), truth


CODES, TRUTH = noisy_labels()
WORDS = np.array(["ash", "birch", "cedar", None])[CODES]
NAMES = list("abcdefg")


@pytest.mark.parametrize(
    "table",
    [
        WORDS,
        WORDS.tolist(),
        np.where(CODES == 3, np.nan, WORDS),
        pd.DataFrame(WORDS, columns=NAMES),
        pd.DataFrame(WORDS).astype("string"),
        pd.DataFrame(WORDS).astype(pd.CategoricalDtype(["unused", "cedar", "ash", "birch"])),
        pl.DataFrame(WORDS.tolist(), NAMES, orient="row"),
        pl.DataFrame(WORDS.tolist(), NAMES, orient="row").cast(pl.Categorical),
        pl.DataFrame(WORDS.tolist(), NAMES, orient="row").cast(pl.Enum(["cedar", "ash", "birch"])),
    ],
    ids=range(9),
)
def test_any_table_gives_the_result_for_its_codes(table):
    expected = kmeans(CODES, 4, metric="hamming", n_init=10, refine=False, random_state=0)
    model = pickle.loads(pickle.dumps(KModes(4, random_state=0).fit(table)))
    assert_array_equal(model.labels_, expected.labels)
    assert_array_equal(model.predict(table), expected.labels)
    assert model.inertia_ == expected.inertia == -model.score(table)
    words = np.array(["ash", "birch", "cedar", None])[expected.centers.astype(int)]
    assert model.cluster_centers_.tolist() == words.tolist()


def test_without_pandas():
    code = """
        import sys
        class NoPandas:
            def find_spec(self, name, *_):
                if name == "pandas":
                    raise ModuleNotFoundError(name=name)
        sys.meta_path.insert(0, NoPandas())
        import numpy as np, kmeans_fast
        numbers = np.array([[7.0], [np.nan], [np.nan]])
        for X in ([["b", 1.5], ["b", np.nan], ["a", None]], numbers):
            print(kmeans_fast.KModes(1).fit(X).cluster_centers_.tolist())
    """
    assert run_python(code).split("\n") == ["[['b', None]]", "[[None]]"]


def test_values_keep_their_types_and_ties_go_to_the_lowest():
    table = [[10**18 + 1, "z", True, 3], [10**18, "a", False, "x"]]
    assert KModes(1).fit(table).cluster_centers_.tolist() == [[10**18, "a", False, 3]]


def test_an_unseen_category_matches_nothing():
    model = KModes(2, init=[["a", "x"], ["b", "y"]]).fit([["a", "x"], ["b", "y"]])
    assert_array_equal(model.predict([["new", "y"], ["a", None], ["new", "new"]]), [1, 0, 0])
    assert model.score([["new", "new"]]) == -2
    with pytest.raises(ValueError, match="not in X, first at row 1, column 0"):
        KModes(2, init=[["a", "x"], ["c", "y"]]).fit([["a", "x"], ["b", "y"]])


def test_many_categories():
    table = np.stack([np.arange(1000) % 300, np.arange(1000) // 500, np.arange(1000) // 500], 1)
    assert adjusted_rand_score(KModes(2, random_state=0).fit_predict(table), table[:, 1]) == 1


def test_consensus_beats_every_clustering():
    model = ConsensusClustering(random_state=0).fit(CODES)
    best_single = max(adjusted_rand_score(column, TRUTH) for column in CODES.T)
    assert adjusted_rand_score(model.labels_, TRUTH) > 0.97 > best_single
    assert_array_equal(model.agreement_, (CODES == model.cluster_centers_[model.labels_]).mean(1))
    renamed = ConsensusClustering(random_state=0).fit(100 - 7 * CODES)
    assert adjusted_rand_score(renamed.labels_, model.labels_) == 1


@pytest.mark.parametrize("seed", range(5))
def test_consensus_is_iterative_voting(seed):
    votes, truth = noisy_labels(noise=0.6, seed=seed)
    start = labels = np.where(np.arange(len(truth)) % 3, votes[:, 0], truth)
    for _ in range(30):
        centers = np.stack([scipy.stats.mode(votes[labels == c]).mode for c in range(4)])
        labels = (votes[:, None] != centers).sum(axis=2).argmin(axis=1)
    assert_array_equal(ConsensusClustering(init=start).fit_predict(votes), labels)


def test_dates_match_in_any_unit_and_container():
    days = np.array([["2020-01-01"], ["2020-01-01"], ["2021-01-01"], ["NaT"]], "M8[ns]")
    model = KModes(3, random_state=0).fit(days)
    for same in (days.astype("M8[s]"), pd.DataFrame(days), days.astype(">M8[D]")):
        assert model.score(same) == 0
    assert pd.Timestamp("2021-01-01") in model.cluster_centers_[:, 0].tolist()
