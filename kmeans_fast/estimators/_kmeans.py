"""A drop-in replacement for scikit-learn's KMeans."""

from typing import Any, Self

import numpy as np
from sklearn.utils.validation import validate_data

from kmeans_fast._arrays import as_matrix, center_dtype
from kmeans_fast._core import binding
from kmeans_fast._fit import kmeans
from kmeans_fast._geometry import Geometry, check_geometry
from kmeans_fast._options import RandomSource
from kmeans_fast.estimators._base import (
    CenterModel,
    columns_only,
    print_step,
    random_source,
    scikit_learn_warnings,
)

RANDOM_STARTS = 10  # what n_init="auto" means for the cheap starts, as in scikit-learn


class KMeans(CenterModel):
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
    algorithm : {"lloyd", "elkan", "macqueen"}, default="lloyd"
    metric : str, default="euclidean"
    p : float, default=2.0
    center : str, default="auto"
    refine : {"auto", "thorough"} or bool, default="auto"
    min_size, max_size : int, optional
        They bind `labels_` only. `predict` gives the nearest center.
    inertia_tol : float, default=0.0
    max_samples, n_threads, max_memory : int, optional
        See `kmeans_fast.kmeans` for these, and for those above without a description.

    Attributes
    ----------
    cluster_centers_ : ndarray of shape (n_clusters, n_features)
    labels_ : int32 ndarray of shape (n_samples,)
        ``predict(X)``, unless sizes are bounded. Lazy for a Dask array, until the model is pickled.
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
        metric: str = "euclidean",
        p: float = 2.0,
        center: str = "auto",
        refine: str | bool = "auto",
        min_size: int | None = None,
        max_size: int | None = None,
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
        self.metric = metric
        self.p = p
        self.center = center
        self.refine = refine
        self.min_size = min_size
        self.max_size = max_size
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
        with scikit_learn_warnings():
            result = kmeans(
                X,
                self.n_clusters,
                init=self.init,
                n_init=self._count_starts(RANDOM_STARTS),
                max_iter=self.max_iter,
                tol=self.tol,
                inertia_tol=self.inertia_tol,
                algorithm=self.algorithm,
                metric=self.metric,
                p=self.p,
                center=self.center,
                refine=self.refine,
                min_size=self.min_size,
                max_size=self.max_size,
                sample_weight=sample_weight,
                max_samples=self.max_samples,
                random_state=random_source(self.random_state),
                n_threads=self.n_threads,
                max_memory=self.max_memory,
                callback=print_step if self.verbose else None,
            )
        if self.verbose and result.converged:
            print(f"Converged at iteration {result.n_iter - 1}.")
        validate_data(self, columns_only(X), skip_check_array=True)
        self.cluster_centers_ = result.centers
        self.n_features_in_ = result.centers.shape[1]
        self.labels_ = result.labels
        self.inertia_ = result.inertia
        self.n_iter_ = result.n_iter
        return self

    def _geometry(self) -> Geometry:
        return check_geometry(self.metric, self.p)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = (
            self.metric in ("euclidean", "cosine")
            and self.center not in ("median", "mode")
            and self.algorithm != "macqueen"
        )
        return tags

    def __getstate__(self) -> dict[str, Any]:
        state = dict(super().__getstate__())
        if "labels_" in state:  # lazy after a fit on Dask
            state["labels_"] = np.asarray(state["labels_"])
        return state
