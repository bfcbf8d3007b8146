"""Estimators for clusters that are not round."""

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClusterMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from kmeans_fast._arrays import as_matrix
from kmeans_fast._core import binding
from kmeans_fast._options import (
    RandomSource,
    as_seed,
    check_int,
    check_n_clusters,
    check_threads,
    check_tolerance,
)
from kmeans_fast.estimators._base import random_source, scikit_learn_warnings
from kmeans_fast.hierarchy import _chameleon, _cure
from kmeans_fast.hierarchy._trees import cut


class Cure(ClusterMixin, BaseEstimator):
    """Merges the clusters whose representatives are nearest (Guha, Rastogi and Shim, 1998).

    A cluster is represented by a few scattered rows, shrunk toward its mean. So it may be long or
    large, while a few stray rows do not tie it to another.

    Parameters
    ----------
    n_clusters : int, default=2
    n_representatives : int, default=50
        For each cluster. More follow a shape more closely.
    shrink : float, default=0.12
        From 0, which is like single linkage, to 1, which is centroid linkage. Raise it for clusters
        that overlap.
    remove_outliers : bool, default=True
        Set aside the clusters that grow too slowly. Their rows still get labels.
    max_samples : int or None, default=5000
        Merge this many random rows, in time that grows with its square, and then label all.
    n_partitions : int, default=1
    partition_reduction : float, default=3.0
        With more than one partition, each is first merged by itself, until this many rows have
        come to a cluster on average. That is quicker for a large sample.
    random_state, n_threads
        As in `KMeans`. Only the sample and the partitions are random.

    Attributes
    ----------
    labels_ : int32 ndarray of shape (n_samples,)
        The cluster of each row's nearest representative.
    representatives_ : ndarray of shape (n_representatives_in_all, n_features)
    representative_labels_ : int32 ndarray of shape (n_representatives_in_all,)
    outlier_indices_ : ndarray
        The rows of the sample that were set aside.
    linkage_ : ndarray of shape (n_samples - 1, 4)
        The tree, in SciPy's format. A row that the merges did not put in its cluster joins its
        nearest representative at height 0.
    n_features_in_ : int
    feature_names_in_ : ndarray of shape (n_features_in_,)
        Only if X had column names that are all strings.
    """

    __module__ = "kmeans_fast"  # pickles must not depend on a private path

    def __init__(
        self,
        n_clusters: int = 2,
        *,
        n_representatives: int = 50,
        shrink: float = 0.12,
        remove_outliers: bool = True,
        max_samples: int | None = 5000,
        n_partitions: int = 1,
        partition_reduction: float = 3.0,
        random_state: RandomSource = None,
        n_threads: int | None = None,
    ) -> None:
        self.n_clusters = n_clusters
        self.n_representatives = n_representatives
        self.shrink = shrink
        self.remove_outliers = remove_outliers
        self.max_samples = max_samples
        self.n_partitions = n_partitions
        self.partition_reduction = partition_reduction
        self.random_state = random_state
        self.n_threads = n_threads

    def fit(self, X: Any, y: Any = None) -> Self:
        """Cluster the rows of X. `y` is ignored. A fit that fails leaves the model as it was."""
        rows, n_threads = as_matrix(X), check_threads(self.n_threads)
        k = check_n_clusters(self.n_clusters, len(rows))
        options = _cure.Options(
            check_int(self.n_representatives, "n_representatives"),
            check_tolerance(self.shrink, "shrink"),
            bool(self.remove_outliers),
            check_int(self.n_partitions, "n_partitions"),
            check_tolerance(self.partition_reduction, "partition_reduction"),
        )
        if options.shrink > 1:
            raise ValueError(f"shrink must be at most 1, not {self.shrink}.")
        if options.partition_reduction < 1:
            raise ValueError(
                f"partition_reduction must be at least 1, not {self.partition_reduction}."
            )
        most = len(rows) if self.max_samples is None else self.max_samples
        size = min(check_int(most, "max_samples", least=k), len(rows))
        rng = np.random.default_rng(as_seed(random_source(self.random_state)))
        binding.check_values(rows, None, n_threads)
        is_random = size < len(rows) or options.n_partitions > 1
        sample = rng.choice(len(rows), size, replace=False) if is_random else np.arange(size)
        with scikit_learn_warnings():
            result = _cure.cure(rows, sample, k, options, n_threads)
        validate_data(self, X, skip_check_array=True)
        self.n_features_in_ = rows.shape[1]
        self.labels_, self.linkage_ = result.labels, result.tree
        self.representatives_ = result.representatives
        self.representative_labels_ = result.representative_labels
        self.outlier_indices_ = result.outliers
        return self

    def predict(self, X: Any) -> np.ndarray:
        """The cluster of each row's nearest representative."""
        check_is_fitted(self)
        rows = as_matrix(X)
        validate_data(self, X, reset=False, skip_check_array=True)
        nearest = binding.assign(rows, self.representatives_, check_threads(self.n_threads))
        return self.representative_labels_[nearest]


class Chameleon(ClusterMixin, BaseEstimator):
    """Finds clusters of any shape and density (Karypis, Han and Kumar, 1999).

    The graph of nearest neighbors is cut into small pieces. Two clusters then merge if the edges
    between them are many, and as short as those within them.

    Parameters
    ----------
    n_clusters : int, default=2
    n_neighbors : int, optional
        By default 20, or a tenth of the rows if that is less.
    alpha : float, default=4.0
        The weight of short edges against many edges.
    n_pieces : int, optional
        By default one for every 30 rows, from 30 to 1,000 of them, but at least 4 for each cluster.
    min_cluster_size : int, optional
        A smaller cluster is noise: it does not count toward `n_clusters`, and its rows get the
        label of the cluster that it touches. By default a tenth of n_samples / n_clusters,
        but no limit for a cluster that no edge leaves.
    n_threads : int, optional

    Attributes
    ----------
    labels_ : int32 ndarray of shape (n_samples,)
    linkage_ : ndarray of shape (n_samples - 1, 4)
        The tree, in SciPy's format. The rows of a piece join at height 0, and the merge that
        leaves m clusters at 1 / m.
    n_features_in_ : int
    feature_names_in_ : ndarray of shape (n_features_in_,)
        Only if X had column names that are all strings.
    """

    __module__ = "kmeans_fast"

    def __init__(
        self,
        n_clusters: int = 2,
        *,
        n_neighbors: int | None = None,
        alpha: float = 4.0,
        n_pieces: int | None = None,
        min_cluster_size: int | None = None,
        n_threads: int | None = None,
    ) -> None:
        self.n_clusters = n_clusters
        self.n_neighbors = n_neighbors
        self.alpha = alpha
        self.n_pieces = n_pieces
        self.min_cluster_size = min_cluster_size
        self.n_threads = n_threads

    def fit(self, X: Any, y: Any = None) -> Self:
        """Cluster the rows of X. `y` is ignored. A fit that fails leaves the model as it was."""
        rows, n_threads = as_matrix(X), check_threads(self.n_threads)
        k = check_n_clusters(self.n_clusters, len(rows))

        def optional(name: str, least: int = 1) -> int | None:
            value = getattr(self, name)
            return value if value is None else check_int(value, name, least)

        options = _chameleon.Options(
            optional("n_neighbors"),
            check_tolerance(self.alpha, "alpha"),
            optional("n_pieces", k),
            optional("min_cluster_size"),
        )
        if options.alpha == np.inf:
            raise ValueError("alpha must be finite.")
        binding.check_values(rows, None, n_threads)
        with scikit_learn_warnings():
            tree = _chameleon.chameleon(rows, k, options, n_threads)
        labels = cut(tree, min(k, 1 + int(np.count_nonzero(tree[:, 2]))))
        validate_data(self, X, skip_check_array=True)
        self.n_features_in_ = rows.shape[1]
        self.labels_, self.linkage_ = labels, tree
        return self
