"""k-medoids."""

from typing import Any, Self

import numpy as np
from sklearn.utils.validation import check_is_fitted, validate_data

from kmeans_fast import _medoids, _options
from kmeans_fast._arrays import as_matrix, as_weights, in_center_dtype
from kmeans_fast._core import binding
from kmeans_fast._fit import count_starts
from kmeans_fast._geometry import Geometry, as_measured, check_geometry, directed_weights
from kmeans_fast._options import RandomSource, check_choice, check_int
from kmeans_fast._queries import check_weights, counted_weights, nearest_one
from kmeans_fast.estimators._base import CenterModel, random_source, scikit_learn_warnings

CLARA_SAMPLES = 5
CLARA_ROWS, CLARA_ROWS_PER_MEDOID = 4000, 40


class KMedoids(CenterModel):
    """Chooses rows as centers so that the sum of unsquared distances to them is least.

    It swaps medoids for other rows as FasterPAM does, until no single swap helps.

    Parameters
    ----------
    n_clusters : int, default=8
    metric : str, default="euclidean"
        Any of `kmeans_fast.kmeans`, or "precomputed". X is then a symmetric matrix of distances in
        `fit`, and has a column for each of its rows in the other methods.
    p : float, default=2.0
        For "minkowski".
    method : {"fasterpam", "clara"}, default="fasterpam"
        "fasterpam" tries every row, in time that grows with n_samples squared, and refuses more
        than 50,000. "clara" does that on samples, and keeps what is best for all rows.
    init : {"k-means++", "random"} or array-like of row indices, default="k-means++"
    n_init : "auto" or int, default="auto"
        Starts, or for "clara" samples. "auto" is 1 and 5.
    max_iter : int, default=100
        Passes over the candidates.
    sample_size : int, optional
        For "clara". By default 4,000, or 40 for each cluster if that is more.
    random_state, n_threads
        As in `KMeans`.

    Attributes
    ----------
    medoid_indices_ : int64 ndarray of shape (n_clusters,)
    cluster_centers_ : ndarray of shape (n_clusters, n_features)
        Those rows as they are, for cosine too. None if the distances were precomputed.
    labels_ : int32 ndarray of shape (n_samples,)
    inertia_ : float
        The weighted sum of the distances from the rows to their medoids.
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
        metric: str = "euclidean",
        p: float = 2.0,
        method: str = "fasterpam",
        init: Any = "k-means++",
        n_init: int | str = "auto",
        max_iter: int = 100,
        sample_size: int | None = None,
        random_state: RandomSource = None,
        n_threads: int | None = None,
    ) -> None:
        self.n_clusters = n_clusters
        self.metric = metric
        self.p = p
        self.method = method
        self.init = init
        self.n_init = n_init
        self.max_iter = max_iter
        self.sample_size = sample_size
        self.random_state = random_state
        self.n_threads = n_threads

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Cluster the rows of X. `y` is ignored. A fit that fails leaves the model as it was."""
        n_threads = _options.check_threads(self.n_threads)
        rows: Any = as_matrix(X)
        if self._is_precomputed:
            rows = rows if rows.itemsize >= 4 else in_center_dtype(rows, rows)
            _medoids.check_distances(rows, square=True)
        else:
            rows = as_measured(rows, self._geometry(), n_threads)
            binding.check_values(rows, None, n_threads)
        k = _options.check_n_clusters(self.n_clusters, len(rows))
        weights = counted_weights(rows, as_weights(sample_weight, len(rows)))
        weights = np.ones(len(rows)) if weights is None else weights
        size, n_init = self._sampling(k)
        with scikit_learn_warnings():
            found = _medoids.fit_medoids(
                _medoids.Problem(rows, self._is_precomputed, weights, n_threads),
                k,
                self.init,
                n_init,
                check_int(self.max_iter, "max_iter"),
                size,
                _options.as_seed(random_source(self.random_state)),
            )
        validate_data(self, X, skip_check_array=True)
        self.medoid_indices_, self.labels_, self.inertia_ = found[:3]
        self.n_iter_ = abs(found.n_iter)
        self.cluster_centers_ = (
            None if self._is_precomputed else _medoids.centers_at(rows, found.indices)
        )
        return self

    def predict(self, X: Any) -> np.ndarray:
        """The index of each row's nearest medoid. Ties go to the lowest."""
        if self._is_precomputed:
            return _medoids.nearest_in_matrix(self._distances(X), self.medoid_indices_)[1]
        return super().predict(X)

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """The weighted sum of the distances to the nearest medoids, negated. `y` is ignored."""
        rows = None
        if self._is_precomputed:
            least = _medoids.nearest_in_matrix(self._distances(X), self.medoid_indices_)[0]
        else:
            _, centers, n_threads = self._query(X)
            rows = as_measured(X, self._geometry(), n_threads)
            least = nearest_one(rows, centers, n_threads)[0]
        weights = directed_weights(rows, as_weights(sample_weight, len(least)))
        check_weights(weights)
        return -float((least if weights is None else weights * least).sum())

    def _all_distances(self, X: Any) -> np.ndarray:
        if self._is_precomputed:
            return self._distances(X)[:, self.medoid_indices_]
        return super()._all_distances(X)

    @property
    def _is_precomputed(self) -> bool:
        return isinstance(self.metric, str) and self.metric == "precomputed"

    @property
    def _n_features_out(self) -> int:
        return len(self.medoid_indices_)

    def _geometry(self) -> Geometry:
        check_choice(self.metric, "metric", (*binding.METRICS, "precomputed"))
        return check_geometry(self.metric, self.p)

    def _sampling(self, k: int) -> tuple[int | None, int]:
        """The size of each sample, if there are any, and the number of starts or samples."""
        size = self.sample_size
        is_sampled = check_choice(self.method, "method", ("fasterpam", "clara")) == "clara"
        if size is not None and not is_sampled:
            raise ValueError('sample_size is for method="clara".')
        if is_sampled:
            default = min(max(CLARA_ROWS, CLARA_ROWS_PER_MEDOID * k), _medoids.MAX_EXACT_ROWS)
            size = default if size is None else check_int(size, "sample_size")
        auto = CLARA_SAMPLES if is_sampled else 1
        n_init = auto if self.n_init == "auto" else check_int(self.n_init, "n_init")
        return size, count_starts(n_init, not (is_sampled or isinstance(self.init, str)))

    def _distances(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        distances = as_matrix(X)
        _medoids.check_distances(distances, square=False)
        self._check_columns(X, distances.shape[1] == self.n_features_in_)
        return distances

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = False
        tags.input_tags.pairwise = tags.input_tags.positive_only = self._is_precomputed
        return tags
