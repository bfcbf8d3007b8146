"""What the estimators that label rows by their nearest center share."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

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

from kmeans_fast._arrays import as_centers, as_matrix
from kmeans_fast._core.binding import Step
from kmeans_fast._geometry import Geometry
from kmeans_fast._options import RandomSource, check_threads
from kmeans_fast._pieces import as_rows
from kmeans_fast._queries import all_distances, label, measure
from kmeans_fast._warnings import collect_warnings


def random_source(random_state: Any) -> RandomSource:
    """As in scikit-learn, None draws from NumPy's global state."""
    is_global = random_state is None or random_state is np.random
    return check_random_state(random_state) if is_global else random_state


def columns_only(X: Any) -> Any:
    """What scikit-learn can read the names and number of columns from."""
    return X._meta if hasattr(X, "to_dask_array") else X


def print_step(step: Step) -> None:
    if step.n_iter == 1:
        print("Initialization complete")
    print(f"Iteration {step.n_iter - 1}, inertia {step.inertia}.")


@contextmanager
def scikit_learn_warnings() -> Iterator[None]:
    """Raise the functions' convergence warnings as scikit-learn's, for the method's caller."""
    with collect_warnings() as concerns:
        yield
    for concern in concerns:
        warnings.warn(concern, ConvergenceWarning, stacklevel=4)


class CenterModel(ClassNamePrefixFeaturesOutMixin, TransformerMixin, ClusterMixin, BaseEstimator):
    """A subclass has `n_threads`, and a `fit` that sets `cluster_centers_`."""

    n_threads: int | None
    cluster_centers_: Any

    def fit_predict(self, X: Any, y: Any = None, sample_weight: Any = None) -> np.ndarray:
        """Fit, and return the rows' labels."""
        self.fit(X, sample_weight=sample_weight)
        return self.labels_ if hasattr(self, "labels_") else self.predict(X)

    def fit_transform(self, X: Any, y: Any = None, sample_weight: Any = None) -> np.ndarray:
        """Fit, and return ``transform(X)``."""
        return self.fit(X, sample_weight=sample_weight)._all_distances(X)

    def predict(self, X: Any) -> np.ndarray:
        """The index of each row's nearest center. Ties go to the lowest."""
        return label(*self._query(X))

    def transform(self, X: Any) -> np.ndarray:
        """The distance from each row to each center, as an n_samples by n_clusters array."""
        return self._all_distances(X)

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """The inertia of X about the centers, negated. `y` is ignored."""
        matrix, centers, n_threads = self._query(X)
        return -measure(matrix, centers, sample_weight, n_threads)

    def _all_distances(self, X: Any) -> np.ndarray:
        """`transform`, without the data frame that `set_output` wraps around that."""
        return all_distances(*self._query(X))

    def _geometry(self) -> Geometry:
        raise NotImplementedError

    def _count_starts(self, cheap_starts: int) -> Any:
        if self.n_init != "auto":
            return self.n_init
        is_cheap = isinstance(self.init, str) and self.init in ("random", "uniform")
        return cheap_starts if is_cheap or callable(self.init) else 1

    def _query(self, X: Any) -> tuple[Any, np.ndarray, int]:
        """The checked rows, centers and thread count."""
        if not hasattr(self, "cluster_centers_"):
            check_is_fitted(self, "cluster_centers_")
        n_threads = check_threads(self.n_threads)
        matrix = as_rows(X, n_threads, 0, self._geometry())
        centers = as_matrix(self.cluster_centers_, "cluster_centers_")
        self._check_columns(X, matrix.shape[1] == centers.shape[1])
        return matrix, as_centers(centers, matrix), n_threads

    def _check_columns(self, X: Any, count_agrees: bool) -> None:
        # scikit-learn's checks take longer than a small query, so they run only if they may object.
        if type(X) is not np.ndarray or hasattr(self, "feature_names_in_") or not count_agrees:
            validate_data(self, columns_only(X), reset=False, skip_check_array=True)

    @property
    def _n_features_out(self) -> int:
        return len(self.cluster_centers_)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        tags.input_tags.sparse = True
        return tags
