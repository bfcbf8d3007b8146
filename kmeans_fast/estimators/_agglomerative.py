"""A drop-in replacement for scikit-learn's AgglomerativeClustering."""

import heapq
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClusterMixin
from sklearn.metrics.pairwise import haversine_distances
from sklearn.utils.validation import check_memory, validate_data

from kmeans_fast._arrays import as_matrix
from kmeans_fast._core import binding
from kmeans_fast._options import check_choice, check_n_clusters, check_tolerance
from kmeans_fast.hierarchy._linkage import METHODS, linkage
from kmeans_fast.hierarchy._trees import top_nodes
from kmeans_fast.hierarchy._triangle import check_room


class AgglomerativeClustering(ClusterMixin, BaseEstimator):
    """`hierarchy.linkage` and a cut, with the interface of scikit-learn's class of this name.

    Parameters
    ----------
    n_clusters : int or None, default=2
        None if `distance_threshold` is given.
    metric : str or callable, default="euclidean"
        A name that `hierarchy.linkage` takes, or a function from X to its matrix of distances.
    memory : str or joblib.Memory, optional
        Where to cache the tree.
    connectivity : None
        Not supported.
    compute_full_tree : "auto" or bool, default="auto"
        Has no effect: the tree is always whole.
    linkage : {"ward", "complete", "average", "single"}, default="ward"
    distance_threshold : float, optional
        Clusters that are this far apart, or farther, are not merged.
    compute_distances : bool, default=False
        Has no effect: `distances_` is always set.
    n_threads : int, optional

    Attributes
    ----------
    labels_ : int32 ndarray of shape (n_samples,)
    linkage_ : ndarray of shape (n_samples - 1, 4)
        The tree, in SciPy's format.
    children_ : ndarray of shape (n_samples - 1, 2)
    distances_ : ndarray of shape (n_samples - 1,)
    n_clusters_, n_leaves_, n_connected_components_, n_features_in_ : int
    feature_names_in_ : ndarray of shape (n_features_in_,)
        Only if X had column names that are all strings.
    """

    __module__ = "kmeans_fast"  # pickles must not depend on a private path

    def __init__(
        self,
        n_clusters: int | None = 2,
        *,
        metric: Any = "euclidean",
        memory: Any = None,
        connectivity: None = None,
        compute_full_tree: str | bool = "auto",
        linkage: str = "ward",
        distance_threshold: float | None = None,
        compute_distances: bool = False,
        n_threads: int | None = None,
    ) -> None:
        self.n_clusters = n_clusters
        self.metric = metric
        self.memory = memory
        self.connectivity = connectivity
        self.compute_full_tree = compute_full_tree
        self.linkage = linkage
        self.distance_threshold = distance_threshold
        self.compute_distances = compute_distances
        self.n_threads = n_threads

    def fit(self, X: Any, y: Any = None) -> Self:
        """Cluster the rows of X. `y` is ignored. A fit that fails leaves the model as it was."""
        if self.connectivity is not None:
            raise ValueError(
                "connectivity is not supported. scikit-learn's AgglomerativeClustering takes it, "
                "and Chameleon merges along a graph of neighbors."
            )
        if (self.n_clusters is None) == (self.distance_threshold is None):
            raise ValueError("Exactly one of n_clusters and distance_threshold must be None.")
        rows = as_matrix(X)
        if self.distance_threshold is None:
            k = check_n_clusters(self.n_clusters, len(rows))
            tree = self._build_tree(rows)
        else:
            threshold = check_tolerance(self.distance_threshold, "distance_threshold")
            tree = self._build_tree(rows)
            k = 1 + int(np.count_nonzero(tree[:, 2] >= threshold))
        labels = label_like_scikit_learn(tree, k)
        validate_data(self, X, skip_check_array=True)
        self.n_features_in_ = rows.shape[1]
        self.linkage_, self.labels_, self.n_clusters_ = tree, labels, k
        self.children_, self.distances_ = tree[:, :2].astype(np.intp), tree[:, 2].copy()
        self.n_leaves_, self.n_connected_components_ = len(rows), 1
        return self

    def _build_tree(self, rows: np.ndarray) -> np.ndarray:
        method = check_choice(self.linkage, "linkage", METHODS)
        metric = haversine_distances if self.metric == "haversine" else self.metric
        if callable(metric) and method != "ward":
            binding.check_values(rows, None, 1)
            check_room(len(rows), 12 * len(rows) ** 2)
            distances = as_matrix(metric(rows), "The result of metric")
            if distances.shape != (len(rows),) * 2:
                raise ValueError(f"metric must give a square matrix, not {distances.shape}.")
            rows, metric = distances, "precomputed"
        cached = check_memory(self.memory).cache(linkage, ignore=["n_threads"])
        return cached(rows, method, metric, n_threads=self.n_threads)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = self.metric == "precomputed"
        return tags


def label_like_scikit_learn(tree: np.ndarray, k: int) -> np.ndarray:
    """It numbers the clusters by their places in a heap, from which it splits the highest node."""
    n = len(tree) + 1
    heap = [2 - 2 * n]
    for left, right in (-tree[:-k:-1, :2]).astype(int).tolist():
        heapq.heappush(heap, left)
        heapq.heappushpop(heap, right)
    labels = np.empty(2 * n - 1, np.int32)
    labels[np.negative(heap)] = np.arange(k)
    return labels[top_nodes(tree, np.arange(n - 1) < n - k)]
