"""A drop-in replacement for scikit-learn's Birch."""

from typing import Any, Self

import numpy as np
from sklearn.base import (
    BaseEstimator,
    ClassNamePrefixFeaturesOutMixin,
    ClusterMixin,
    TransformerMixin,
)
from sklearn.utils.validation import check_is_fitted, validate_data

from kmeans_fast._arrays import center_dtype
from kmeans_fast._core import binding
from kmeans_fast._geometry import EUCLIDEAN, as_measured
from kmeans_fast._options import check_int, check_threads, check_tolerance
from kmeans_fast._queries import all_distances
from kmeans_fast._warnings import warn
from kmeans_fast.estimators._agglomerative import label_like_scikit_learn
from kmeans_fast.estimators._base import scikit_learn_warnings
from kmeans_fast.hierarchy._birch import FeatureTree
from kmeans_fast.hierarchy._linkage import linkage


class Birch(ClassNamePrefixFeaturesOutMixin, ClusterMixin, TransformerMixin, BaseEstimator):
    """Sums the rows up as small subclusters in one pass, and then clusters those.

    BIRCH (Zhang, Ramakrishnan and Livny, 1996), with the interface of scikit-learn's class.

    Parameters
    ----------
    threshold : float, default=0.5
        The greatest radius of a subcluster: the root mean square distance to its center.
    branching_factor : int, default=50
        The most entries in a node of the tree that finds a row's subcluster.
    n_clusters : int, clusterer or None, default=3
        A number groups the subclusters' centers by Ward's method. None leaves them as they are.
    compute_labels : bool, default=True
    max_subclusters : int, optional
        Past this many, the threshold grows and the tree is rebuilt, so memory is bounded.
    n_threads : int, optional
        For all but the pass itself, which is sequential.

    Attributes
    ----------
    subcluster_centers_ : ndarray of shape (n_subclusters, n_features)
    subcluster_labels_ : ndarray of shape (n_subclusters,)
    labels_ : ndarray of shape (n_samples,)
        For the rows of the last call: the label of the nearest subcluster.
    threshold_ : float
        What the threshold has grown to.
    linkage_ : ndarray of shape (n_subclusters - 1, 4)
        Ward's tree over the subclusters, in SciPy's format. Computed when it is read.
    n_features_in_ : int
    feature_names_in_ : ndarray of shape (n_features_in_,)
        Only if X had column names that are all strings.
    """

    __module__ = "kmeans_fast"  # pickles must not depend on a private path

    _tree: dict[str, Any]
    subcluster_centers_: np.ndarray

    def __init__(
        self,
        *,
        threshold: float = 0.5,
        branching_factor: int = 50,
        n_clusters: Any = 3,
        compute_labels: bool = True,
        max_subclusters: int | None = None,
        n_threads: int | None = None,
    ) -> None:
        self.threshold = threshold
        self.branching_factor = branching_factor
        self.n_clusters = n_clusters
        self.compute_labels = compute_labels
        self.max_subclusters = max_subclusters
        self.n_threads = n_threads

    def fit(self, X: Any, y: Any = None) -> Self:
        """Cluster the rows of X. `y` is ignored. A fit that fails leaves the model as it was."""
        with scikit_learn_warnings():
            return self._learn(X, afresh=True)

    def partial_fit(self, X: Any = None, y: Any = None) -> Self:
        """Add a chunk of rows, or without one only cluster the subclusters again.

        A chunk that is refused changes nothing.
        """
        with scikit_learn_warnings():
            if X is not None:
                return self._learn(X, afresh=not hasattr(self, "_tree"))
            check_is_fitted(self)
            tree = FeatureTree(**self._tree)
            self.subcluster_labels_ = self._group(tree.subclusters()[0], tree.origin)
            return self

    def predict(self, X: Any) -> np.ndarray:
        """The label of each row's nearest subcluster."""
        nearest = binding.assign(*self._query(X))
        return self.subcluster_labels_[nearest]

    def transform(self, X: Any) -> np.ndarray:
        """The distance from each row to each subcluster's center."""
        return all_distances(*self._query(X))

    @property
    def linkage_(self) -> np.ndarray:
        check_is_fitted(self)
        return self._ward(FeatureTree(**self._tree).subclusters()[0])

    def _query(self, X: Any) -> tuple[Any, np.ndarray, int]:
        check_is_fitted(self)
        n_threads = check_threads(self.n_threads)
        rows = as_measured(X, EUCLIDEAN, n_threads)
        validate_data(self, X, reset=False, skip_check_array=True)
        return rows, self.subcluster_centers_, n_threads

    def _learn(self, X: Any, afresh: bool) -> Self:
        n_threads = check_threads(self.n_threads)
        rows = as_measured(X, EUCLIDEAN, n_threads) if afresh else self._query(X)[0]
        if not 0 < (threshold := check_tolerance(self.threshold, "threshold")) < np.inf:
            raise ValueError(f"threshold must be positive and finite, not {threshold}.")
        branching_factor = check_int(self.branching_factor, "branching_factor", least=2)
        most = binding.MAX_CLUSTERS if self.max_subclusters is None else self.max_subclusters
        most = check_int(most, "max_subclusters")
        self._check_n_clusters()
        binding.check_values(rows, None, n_threads)
        if afresh:
            tree, dtype = (
                FeatureTree.for_rows(rows, threshold, branching_factor),
                center_dtype(rows),
            )
        else:
            tree = FeatureTree(**self._tree)
            dtype = np.result_type(self.subcluster_centers_, center_dtype(rows))
            tree.threshold = (
                threshold if self.max_subclusters is None else max(threshold, tree.threshold)
            )
        tree = tree.after(rows, most, n_threads)
        means = tree.subclusters()[0]
        centers, groups = (means + tree.origin).astype(dtype), self._group(means, tree.origin)
        labels = groups[binding.assign(rows, centers, n_threads)] if self.compute_labels else None
        if afresh:
            validate_data(self, X, skip_check_array=True)
            self.n_features_in_ = rows.shape[1]
        self._tree, self.threshold_ = tree.to_plain(), tree.threshold
        self.subcluster_centers_, self.subcluster_labels_ = centers, groups
        if labels is None:
            self.__dict__.pop("labels_", None)
        else:
            self.labels_ = labels
        return self

    def _check_n_clusters(self) -> Any:
        if self.n_clusters is None or hasattr(self.n_clusters, "fit_predict"):
            return self.n_clusters
        return check_int(self.n_clusters, "n_clusters")

    def _ward(self, means: np.ndarray) -> np.ndarray:
        return linkage(means, n_threads=self.n_threads) if len(means) > 1 else np.empty((0, 4))

    def _group(self, means: np.ndarray, origin: np.ndarray) -> np.ndarray:
        k = self._check_n_clusters()
        if hasattr(k, "fit_predict"):
            return k.fit_predict(means + origin)
        if k is not None and k <= len(means):
            return label_like_scikit_learn(self._ward(means), k)
        if k is not None:
            warn(
                f"Birch found {len(means)} subcluster(s), fewer than n_clusters={k}. Lower the "
                "threshold, or raise max_subclusters."
            )
        return np.arange(len(means), dtype=np.int32)

    @property
    def _n_features_out(self) -> int:
        return len(self.subcluster_centers_)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        tags.input_tags.sparse = True
        return tags
