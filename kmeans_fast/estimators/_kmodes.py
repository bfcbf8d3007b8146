"""k-modes for tables of categories, and the consensus of several clusterings."""

from functools import partial
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClusterMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from kmeans_fast._arrays import as_indices, as_weights
from kmeans_fast._categories import decode, encode, learn_categories
from kmeans_fast._fit import kmeans
from kmeans_fast._options import RandomSource, as_seed, check_choice, check_n_clusters
from kmeans_fast._queries import check_weights, nearest
from kmeans_fast._warnings import collect_warnings
from kmeans_fast.estimators._base import random_source, scikit_learn_warnings

RANDOM_STARTS = 10
LEAST_ROWS, ROWS_PER_CLUSTER = 500, 100  # of the sample that those are compared on


class KModes(ClusterMixin, BaseEstimator):
    """Clusters rows of categories by the number of columns in which they differ (Huang, 1998).

    Values are taken as they are: text, numbers, or pandas and polars categoricals. Missing is a
    category of its own. A value that `fit` never saw matches no center.

    Parameters
    ----------
    n_clusters : int, default=8
    init : {"k-means++", "random", "first"} or array-like, default="k-means++"
        An array holds row indices, or centers in the table's own values.
    n_init : "auto" or int, default="auto"
        Ties leave k-modes many poor optima, so "auto" compares 10 random starts. On a large table
        it does so on 500 + 100 * n_clusters rows, and then fits all rows from the best.
    max_iter : int, default=100
    random_state, n_threads
        As in `KMeans`.

    Attributes
    ----------
    cluster_centers_ : object ndarray of shape (n_clusters, n_features)
        Each cluster's commonest value in each column, and the lowest of any that tie. None stands
        for missing, which counts as the highest.
    labels_ : int32 ndarray of shape (n_samples,)
    inertia_ : float
        The weighted number of values that differ from their center's.
    categories_ : list of object ndarray
        Each column's values, ascending.
    n_iter_ : int
    n_features_in_ : int
    feature_names_in_ : ndarray of shape (n_features_in_,)
        Only if X had column names that are all strings.
    """

    __module__ = "kmeans_fast"  # pickles must not depend on a private path

    def __init__(
        self,
        n_clusters: Any = 8,
        *,
        init: Any = "k-means++",
        n_init: int | str = "auto",
        max_iter: int = 100,
        random_state: RandomSource = None,
        n_threads: int | None = None,
    ) -> None:
        self.n_clusters = n_clusters
        self.init = init
        self.n_init = n_init
        self.max_iter = max_iter
        self.random_state = random_state
        self.n_threads = n_threads

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Cluster the rows of X. `y` is ignored. A fit that fails leaves the model as it was."""
        codes, categories = learn_categories(X)
        if hasattr(X, "columns") and list(getattr(self.init, "columns", X.columns)) != list(
            X.columns
        ):
            raise ValueError("init must have the columns of X, in the same order.")
        n_clusters, init = self._start(codes, categories, sample_weight)
        weights = as_weights(sample_weight, len(codes))
        seed = as_seed(random_source(self.random_state))
        fit = partial(
            kmeans,
            n_clusters=check_n_clusters(n_clusters, len(codes)),
            max_iter=self.max_iter,
            metric="hamming",
            refine=False,
            random_state=seed,
            n_threads=self.n_threads,
        )
        n_init: Any = self.n_init
        if n_init == "auto":
            n_init = RANDOM_STARTS if isinstance(init, str) and init != "first" else 1
            rows = np.arange(len(codes)) if weights is None else np.flatnonzero(weights > 0)
            if n_init > 1 and len(rows) > 2 * (size := LEAST_ROWS + ROWS_PER_CLUSTER * n_clusters):
                rows = np.random.default_rng(seed).choice(rows, size, replace=False)
                with collect_warnings():
                    trial = fit(
                        codes[rows],
                        init=init,
                        n_init=n_init,
                        sample_weight=None if weights is None else weights[rows],
                    )
                init, n_init = trial.centers, 1
        with scikit_learn_warnings():
            result = fit(codes, init=init, n_init=n_init, sample_weight=weights)
        validate_data(self, X, skip_check_array=True)
        self.categories_ = categories
        self.cluster_centers_ = decode(result.centers, categories)
        self.labels_, self.inertia_, self.n_iter_ = result.labels, result.inertia, result.n_iter
        self._describe_rows(codes, result.centers)
        return self

    def predict(self, X: Any) -> np.ndarray:
        """The index of the center that each row differs least from. Ties go to the lowest."""
        return self._nearest(X)[1][:, 0]

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """The inertia of X about the centers, negated. `y` is ignored."""
        counts = self._nearest(X)[0][:, 0]
        weights = as_weights(sample_weight, len(counts))
        check_weights(weights)
        return -float(counts.sum() if weights is None else counts @ weights)

    def _start(
        self, codes: np.ndarray, categories: list[np.ndarray], weights: Any
    ) -> tuple[Any, Any]:
        if isinstance(self.init, str) or callable(self.init):
            return self.n_clusters, check_choice(
                self.init, "init", ("k-means++", "random", "first")
            )
        if np.ndim(self.init) == 1:
            return self.n_clusters, self.init
        centers = encode(self.init, categories, "init")
        if (unseen := centers == [len(known) for known in categories]).any():
            place = "row {}, column {}".format(*np.argwhere(unseen)[0])
            raise ValueError(f"init has a value that is not in X, first at {place}.")
        return self.n_clusters, centers

    def _describe_rows(self, codes: np.ndarray, centers: np.ndarray) -> None:
        """For a subclass to set more attributes."""

    def _nearest(self, X: Any) -> tuple[np.ndarray, np.ndarray]:
        check_is_fitted(self)
        if len(getattr(X, "shape", ())) == 2:
            validate_data(self, X, reset=False, skip_check_array=True)
        centers = encode(self.cluster_centers_, self.categories_)
        return nearest(
            encode(X, self.categories_), centers, metric="hamming", n_threads=self.n_threads
        )

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.categorical = tags.input_tags.string = True
        return tags


class ConsensusClustering(KModes):
    """One partition from several, by iterative voting consensus (Nguyen and Caruana, 2007).

    X has a column of labels for each clustering, however that numbers or names its clusters.

    Parameters
    ----------
    n_clusters : int, optional
        By default the median number of clusters in the columns.
    init : {"k-means++", "random", "first"} or array-like, default="k-means++"
        An array holds a partition to start from, with a label from 0 up for each row; or centers.
    n_init, max_iter, random_state, n_threads
        As in `KModes`.

    Attributes
    ----------
    labels_ : int32 ndarray of shape (n_samples,)
        The consensus.
    agreement_ : ndarray of shape (n_samples,)
        The share of the clusterings that put each row where they put most of its consensus cluster.
    cluster_centers_, inertia_, categories_, n_iter_, n_features_in_, feature_names_in_
        As in `KModes`.
    """

    __module__ = "kmeans_fast"

    def __init__(
        self,
        n_clusters: int | None = None,
        *,
        init: Any = "k-means++",
        n_init: int | str = "auto",
        max_iter: int = 100,
        random_state: RandomSource = None,
        n_threads: int | None = None,
    ) -> None:
        super().__init__(
            n_clusters,
            init=init,
            n_init=n_init,
            max_iter=max_iter,
            random_state=random_state,
            n_threads=n_threads,
        )

    def _start(
        self, codes: np.ndarray, categories: list[np.ndarray], weights: Any
    ) -> tuple[Any, Any]:
        k = self.n_clusters
        if np.ndim(self.init) != 1:
            init = super()._start(codes, categories, weights)[1]
            typical = sorted(map(len, categories))[len(categories) // 2]
            return k if k is not None else typical if isinstance(init, str) else len(init), init
        highest = int(as_indices(self.init, len(codes), len(codes), "init").max())
        k = check_n_clusters(highest + 1 if k is None else k, len(codes))
        labels = as_indices(self.init, len(codes), k, "init").astype(np.int64)
        weights = as_weights(weights, len(codes))
        votes = (
            np.bincount(labels * len(known) + column.astype(np.int64), weights, k * len(known))
            for column, known in zip(codes.T, categories, strict=True)
        )
        return k, np.stack([column.reshape(k, -1).argmax(axis=1) for column in votes], 1)

    def _describe_rows(self, codes: np.ndarray, centers: np.ndarray) -> None:
        self.agreement_ = (codes == centers.astype(codes.dtype)[self.labels_]).mean(axis=1)
