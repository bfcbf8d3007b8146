"""A drop-in replacement for scikit-learn's BisectingKMeans."""

from typing import Any, Self

import numpy as np
from sklearn.utils.validation import validate_data

from kmeans_fast import _options
from kmeans_fast._arrays import as_weights
from kmeans_fast._geometry import EUCLIDEAN, Geometry, as_measured
from kmeans_fast._loop import Loop
from kmeans_fast._options import RandomSource, check_choice
from kmeans_fast._pieces import Pieces
from kmeans_fast._queries import counted_weights
from kmeans_fast._starts import TrainingSet
from kmeans_fast.estimators._base import (
    CenterModel,
    print_step,
    random_source,
    scikit_learn_warnings,
)
from kmeans_fast.hierarchy._divisive import Bisection, Bisector


class BisectingKMeans(CenterModel):
    """Splits one cluster at a time by 2-means, with the interface of scikit-learn's class.

    A row's label comes from taking the nearer center at each split, so its center need not be the
    nearest of all. `transform` and `score` measure to all centers.

    Parameters
    ----------
    n_clusters : int, default=8
    init : {"random", "k-means++"} or callable, default="random"
    n_init : int, default=1
    random_state, max_iter, verbose, tol, copy_x, n_threads
        As in `KMeans`, for each split.
    algorithm : {"lloyd", "elkan"}, default="lloyd"
        Names for the same result.
    bisecting_strategy : {"biggest_inertia", "largest_cluster"}, default="biggest_inertia"
        Which cluster is split next.

    Attributes
    ----------
    cluster_centers_ : ndarray of shape (n_clusters, n_features)
    labels_ : int32 ndarray of shape (n_samples,)
    inertia_ : float
    linkage_ : ndarray of shape (n_clusters - 1, 4)
        The tree over the clusters, in SciPy's format, with the heights of `hierarchy.divisive`.
    n_features_in_ : int
    feature_names_in_ : ndarray of shape (n_features_in_,)
        Only if X had column names that are all strings.
    """

    __module__ = "kmeans_fast"  # pickles must not depend on a private path

    def __init__(
        self,
        n_clusters: int = 8,
        *,
        init: Any = "random",
        n_init: int = 1,
        random_state: RandomSource = None,
        max_iter: int = 300,
        verbose: int = 0,
        tol: float = 1e-4,
        copy_x: bool = True,
        algorithm: str = "lloyd",
        bisecting_strategy: str = "biggest_inertia",
        n_threads: int | None = None,
    ) -> None:
        self.n_clusters = n_clusters
        self.init = init
        self.n_init = n_init
        self.random_state = random_state
        self.max_iter = max_iter
        self.verbose = verbose
        self.tol = tol
        self.copy_x = copy_x
        self.algorithm = algorithm
        self.bisecting_strategy = bisecting_strategy
        self.n_threads = n_threads

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Cluster the rows of X. `y` is ignored. A fit that fails leaves the model as it was."""
        n_threads = _options.check_threads(self.n_threads)
        rows = as_measured(X, EUCLIDEAN, n_threads)
        k = _options.check_n_clusters(self.n_clusters, len(rows))
        weights = counted_weights(rows, as_weights(sample_weight, len(rows)))
        if not callable(self.init):
            check_choice(self.init, "init", ("random", "k-means++"))
        check_choice(self.algorithm, "algorithm", ("lloyd", "elkan"))
        strategies = ("biggest_inertia", "largest_cluster")
        strategy = check_choice(self.bisecting_strategy, "bisecting_strategy", strategies)
        bisector = Bisector(
            TrainingSet(rows, weights, None, n_threads, 0),
            self.init,
            _options.check_int(self.n_init, "n_init"),
            Loop(self.max_iter, self.tol, 0, print_step if self.verbose else None),
            _options.as_seed(random_source(self.random_state)),
        )
        with scikit_learn_warnings():
            bisector.run(k, by_size=strategy == "largest_cluster")
        bisection, *results = bisector.results()
        validate_data(self, X, skip_check_array=True)
        self.n_features_in_ = rows.shape[1]
        self.labels_, self.inertia_, self.linkage_ = results
        self.cluster_centers_ = bisection.centers[bisection.clusters]
        self._bisection = tuple(bisection)
        return self

    def predict(self, X: Any) -> np.ndarray:
        """Each row's cluster, by the nearer center at each split. Ties go to the left."""
        rows, _, n_threads = self._query(X)
        descend = Bisection(*self._bisection).descend
        return (
            rows.apply(descend, np.int32) if isinstance(rows, Pieces) else descend(rows, n_threads)
        )

    def _geometry(self) -> Geometry:
        return EUCLIDEAN
