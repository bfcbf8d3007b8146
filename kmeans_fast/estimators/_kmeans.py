"""A drop-in replacement for scikit-learn's KMeans."""

import warnings
from typing import Any, Self

import numpy as np
from sklearn.base import (
    BaseEstimator,
    ClassNamePrefixFeaturesOutMixin,
    ClusterMixin,
    TransformerMixin,
)
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data

from kmeans_fast._arrays import as_centers, as_matrix, as_weights, center_dtype
from kmeans_fast._core import binding
from kmeans_fast._fit import kmeans
from kmeans_fast._options import RandomSource, check_threads
from kmeans_fast._queries import all_distances
from kmeans_fast._warnings import collect_warnings

RANDOM_STARTS = 10  # what n_init="auto" means for the cheap starts, as in scikit-learn


class KMeans(ClassNamePrefixFeaturesOutMixin, TransformerMixin, ClusterMixin, BaseEstimator):
    """Exact k-means clustering, with the interface of `sklearn.cluster.KMeans`.

    Parameters
    ----------
    n_clusters : int, default=8
    init : str, array-like or callable, default="k-means++"
    n_init : "auto" or int, default="auto"
        "auto" is 10 for "random", "uniform" and a callable, and otherwise 1.
    max_iter : int, default=300
    tol : float, default=1e-4
    verbose : int, default=0
        If not 0, print each iteration's inertia.
    random_state : int, Generator or RandomState, optional
        None draws from NumPy's global state.
    copy_x : bool, default=True
        Has no effect: X is never written to.
    algorithm : {"lloyd", "elkan"}, default="lloyd"
    inertia_tol : float, default=0.0
    max_samples, n_threads, max_memory : int, optional
        See `kmeans_fast.kmeans` for these, and for those above without a description.

    Attributes
    ----------
    cluster_centers_ : ndarray of shape (n_clusters, n_features)
    labels_ : int32 ndarray of shape (n_samples,)
        Always equal to ``predict(X)``.
    inertia_ : float
    n_iter_ : int
    n_features_in_ : int
    feature_names_in_ : ndarray of shape (n_features_in_,)
        Only if X had column names that are all strings.
    """

    __module__ = "kmeans_fast"  # pickles must not depend on a private path

    def __init__(
        self,
        n_clusters: int = 8,
        *,
        init: Any = "k-means++",
        n_init: int | str = "auto",
        max_iter: int = 300,
        tol: float = 1e-4,
        verbose: int = 0,
        random_state: RandomSource = None,
        copy_x: bool = True,
        algorithm: str = "lloyd",
        inertia_tol: float = 0.0,
        max_samples: int | None = None,
        n_threads: int | None = None,
        max_memory: int | None = None,
    ) -> None:
        self.n_clusters = n_clusters
        self.init = init
        self.n_init = n_init
        self.max_iter = max_iter
        self.tol = tol
        self.verbose = verbose
        self.random_state = random_state
        self.copy_x = copy_x
        self.algorithm = algorithm
        self.inertia_tol = inertia_tol
        self.max_samples = max_samples
        self.n_threads = n_threads
        self.max_memory = max_memory

    @classmethod
    def from_centers(cls, centers: Any, **params: Any) -> Self:
        """Make a model that predicts, transforms and scores with saved centers.

        A data frame's column names become the feature names. The model has no `labels_`,
        `inertia_` or `n_iter_`. Fitting it starts from these centers, so clusters keep their
        numbers. `params` are further arguments of the constructor.
        """
        matrix = as_matrix(centers, "centers")
        matrix = matrix.astype(center_dtype(matrix), order="C")
        binding.check_values(matrix, None, 0, b"centers")
        model = cls(len(matrix), **{"init": matrix.copy(), **params})
        validate_data(model, centers, skip_check_array=True)
        model.cluster_centers_ = matrix
        return model

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Cluster the rows of X. `y` is ignored. A fit that fails leaves the model as it was."""
        source: Any = self.random_state
        if source is None or source is np.random:
            source = check_random_state(source)
        with collect_warnings() as concerns:
            result = kmeans(
                X,
                self.n_clusters,
                init=self.init,
                n_init=self._count_starts(),
                max_iter=self.max_iter,
                tol=self.tol,
                inertia_tol=self.inertia_tol,
                algorithm=self.algorithm,
                sample_weight=sample_weight,
                max_samples=self.max_samples,
                random_state=source,
                n_threads=self.n_threads,
                max_memory=self.max_memory,
                callback=_print_step if self.verbose else None,
            )
        if self.verbose and result.converged:
            print(f"Converged at iteration {result.n_iter - 1}.")
        for concern in concerns:
            warnings.warn(concern, ConvergenceWarning, stacklevel=2)
        validate_data(self, X, skip_check_array=True)
        self.cluster_centers_ = result.centers
        self.n_features_in_ = result.centers.shape[1]
        self.labels_ = result.labels
        self.inertia_ = result.inertia
        self.n_iter_ = result.n_iter
        return self

    def fit_predict(self, X: Any, y: Any = None, sample_weight: Any = None) -> np.ndarray:
        """Fit, and return `labels_`."""
        return self.fit(X, sample_weight=sample_weight).labels_

    def fit_transform(self, X: Any, y: Any = None, sample_weight: Any = None) -> np.ndarray:
        """Fit, and return ``transform(X)``."""
        return all_distances(*self.fit(X, sample_weight=sample_weight)._query(X))

    def predict(self, X: Any) -> np.ndarray:
        """The index of each row's nearest center. Ties go to the lowest."""
        return binding.assign(*self._query(X))

    def transform(self, X: Any) -> np.ndarray:
        """The distance from each row to each center, as an n_samples by n_clusters array."""
        return all_distances(*self._query(X))

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """The inertia of X about the centers, negated. `y` is ignored."""
        matrix, centers, n_threads = self._query(X)
        weights = as_weights(sample_weight, len(matrix))
        return -binding.assign_and_measure(matrix, centers, weights, n_threads)[1]

    def _count_starts(self) -> Any:
        if self.n_init != "auto":
            return self.n_init
        is_cheap = isinstance(self.init, str) and self.init in ("random", "uniform")
        return RANDOM_STARTS if is_cheap or callable(self.init) else 1

    def _query(self, X: Any) -> tuple[np.ndarray, np.ndarray, int]:
        """The checked rows, centers and thread count."""
        # scikit-learn's checks take longer than a small query, so they run only if they may object.
        if not hasattr(self, "cluster_centers_"):
            check_is_fitted(self, "cluster_centers_")
        matrix = as_matrix(X)
        centers = as_matrix(self.cluster_centers_, "cluster_centers_")
        named = type(X) is not np.ndarray or hasattr(self, "feature_names_in_")
        if named or matrix.shape[1] != centers.shape[1]:
            validate_data(self, X, reset=False, skip_check_array=True)
        return matrix, as_centers(centers, matrix), check_threads(self.n_threads)

    @property
    def _n_features_out(self) -> int:
        return len(self.cluster_centers_)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags


def _print_step(step: binding.Step) -> None:
    if step.n_iter == 1:
        print("Initialization complete")
    print(f"Iteration {step.n_iter - 1}, inertia {step.inertia}.")
