"""A drop-in replacement for scikit-learn's MiniBatchKMeans."""

from dataclasses import replace
from typing import Any, Self

import numpy as np
from sklearn.utils.validation import validate_data

from kmeans_fast import _options
from kmeans_fast._arrays import as_weights
from kmeans_fast._core import binding
from kmeans_fast._geometry import Geometry, as_measured, check_geometry, like
from kmeans_fast._minibatch import Seeding, fit_minibatch
from kmeans_fast._options import RandomSource, check_choice, check_int, check_tolerance
from kmeans_fast._starts import RANDOM_METHODS, TrainingSet, fixed_start
from kmeans_fast._stream import Options, Stream
from kmeans_fast._training import Means, Schedule
from kmeans_fast.estimators._base import CenterModel, random_source, scikit_learn_warnings

RANDOM_STARTS = 3  # what n_init="auto" means for the cheap starts, as in scikit-learn
LARGE_SAMPLE, SEEDING_WORK = 20_000, 1 << 25  # rows, if they times k * d are not more than that
WORTH_PER_RATIO = 30  # so that the default moves centers worth under 0.3 of the median


class MiniBatchKMeans(CenterModel):
    """Mini-batch k-means, with the interface of `sklearn.cluster.MiniBatchKMeans`.

    Parameters
    ----------
    n_clusters : int, default=8
    init : str, array-like or callable, default="k-means++"
        As in `kmeans_fast.kmeans`, but drawn from a sample of `init_size` rows.
    max_iter : int, default=100
        The most passes over X. The fit cools so as to end well within them, and does not warn.
    batch_size : int, default=1024
        About this many rows make a batch in `fit`, but at least 4 to 8 for each center.
    verbose : int, default=0
        If not 0, print each batch's mean squared distance.
    compute_labels : bool, default=True
        Whether to set `labels_` and `inertia_`, which takes one more pass.
    random_state : int, Generator or RandomState, optional
    tol : float, default=0.0
        If positive, begin the last cooling once a batch moves the centers this little, relative to
        the mean variance of the columns.
    max_no_improvement : int or None, default=10
        Begin the last cooling after this many batches that do not lower the smoothed inertia.
        With None, and no `tol`, the fit uses all of `max_iter`.
    init_size : int, optional
        By default three times the larger of `batch_size` and `n_clusters`, and up to 20,000
        where that is cheap.
    n_init : "auto" or int, default="auto"
        Starts that are compared on that sample. "auto" is 3 for "random", "uniform" and a
        callable, and otherwise 1.
    reassignment_ratio : float, default=0.01
        Higher values move little-used centers more readily. 0 moves none, in `partial_fit` too.
    metric : {"euclidean", "cosine"}, default="euclidean"
    n_threads : int, optional
        As in `kmeans_fast.kmeans`.

    Attributes
    ----------
    cluster_centers_ : ndarray of shape (n_clusters, n_features)
    labels_ : int32 ndarray
        Equal to `predict` of the last X or chunk. Only with `compute_labels`.
    inertia_ : float
        Of those labels. Without `compute_labels`, `fit` estimates it from its last batches.
    n_iter_ : int
        The passes that `fit` began.
    n_steps_ : int
        The batches and chunks so far.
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
        max_iter: int = 100,
        batch_size: int = 1024,
        verbose: int = 0,
        compute_labels: bool = True,
        random_state: RandomSource = None,
        tol: float = 0.0,
        max_no_improvement: int | None = 10,
        init_size: int | None = None,
        n_init: int | str = "auto",
        reassignment_ratio: float = 0.01,
        metric: str = "euclidean",
        n_threads: int | None = None,
    ) -> None:
        self.n_clusters = n_clusters
        self.init = init
        self.max_iter = max_iter
        self.batch_size = batch_size
        self.verbose = verbose
        self.compute_labels = compute_labels
        self.random_state = random_state
        self.tol = tol
        self.max_no_improvement = max_no_improvement
        self.init_size = init_size
        self.n_init = n_init
        self.reassignment_ratio = reassignment_ratio
        self.metric = metric
        self.n_threads = n_threads

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Cluster the rows of X. `y` is ignored. A fit that fails leaves the model as it was."""
        n_threads = _options.check_threads(self.n_threads)
        rows = as_measured(X, self._geometry(), n_threads)
        k = _options.check_n_clusters(self.n_clusters, len(rows))
        weights = as_weights(sample_weight, len(rows))
        seed = _options.as_seed(random_source(self.random_state))
        patience = self.max_no_improvement
        schedule = Schedule(
            check_int(self.batch_size, "batch_size"),
            check_int(self.max_iter, "max_iter"),
            patience if patience is None else check_int(patience, "max_no_improvement", least=0),
            check_tolerance(self.tol, "tol"),
            check_tolerance(self.reassignment_ratio, "reassignment_ratio") * WORTH_PER_RATIO,
        )
        with scikit_learn_warnings():
            fit = fit_minibatch(
                TrainingSet(rows, weights, None, n_threads, 0),
                k,
                Seeding(
                    self.init,
                    self._count_starts(RANDOM_STARTS),
                    self._sample_size(k, rows.shape[1]),
                    seed,
                ),
                schedule,
                self.compute_labels,
                _print_batch if self.verbose else None,
            )
        validate_data(self, X, skip_check_array=True)
        self.n_features_in_ = rows.shape[1]
        self.cluster_centers_, self._counts, labels, self.inertia_, self.n_steps_, self.n_iter_ = (
            fit
        )
        self._fit_inertia = self.inertia_
        self._stream: Stream | None = None
        self._keep_labels(labels)
        return self

    def partial_fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Learn from one more chunk, of any size. A chunk that is refused changes nothing.

        Unless `init` holds centers, there are none until `n_clusters` distinct rows have come.
        """
        n_threads = _options.check_threads(self.n_threads)
        rows = as_measured(X, self._geometry(), n_threads)
        weights = as_weights(sample_weight, len(rows))
        k = check_int(self.n_clusters, "n_clusters", most=binding.MAX_CLUSTERS)
        reviews = check_tolerance(self.reassignment_ratio, "reassignment_ratio") > 0
        options = Options(self.init, reviews, self.compute_labels, n_threads)
        is_new = not hasattr(self, "_stream")
        if not is_new:
            self._check_columns(X, rows.shape[1] == self.n_features_in_)
        stream = self._current_stream(rows, k)
        stream, answer = stream.learn(rows, weights, options)
        if is_new:
            validate_data(self, X, skip_check_array=True)
            self.n_features_in_, self.n_steps_ = rows.shape[1], 0
        self._stream = stream
        self.n_steps_ += 1
        if stream.means is not None:
            self.cluster_centers_ = stream.means.centers
        self._keep_labels(answer and answer[0])
        if answer:
            self.inertia_ = answer[1]
        else:
            self.__dict__.pop("inertia_", None)
        return self

    def _current_stream(self, rows: Any, k: int) -> Stream:
        stream: Stream | None = getattr(self, "_stream", None)
        centers = getattr(self, "cluster_centers_", None)
        if stream is not None and stream.n_clusters != k:
            raise ValueError(f"n_clusters={k}, but the stream began with {stream.n_clusters}.")
        if stream is not None and stream.means is not None and stream.means.centers is centers:
            return stream
        seed = stream.seed if stream else _options.as_seed(random_source(self.random_state))
        if stream is None and centers is not None and hasattr(self, "_counts"):
            if len(self._counts) != k:
                raise ValueError(f"n_clusters={k}, but the fit had {len(self._counts)}.")
            dtype = np.float32 if getattr(centers, "dtype", None) == np.float32 else np.float64
            means = Means.at(_checked(centers, rows, k, dtype), self._counts)
            return Stream.after_fit(seed, rows, means, self._fit_inertia)
        stream = stream or Stream.begin(seed, rows, k)
        dtype = stream.reservoir.rows.dtype
        if stream.means is not None:  # the user has replaced the centers
            return replace(
                stream, means=Means.at(_checked(centers, rows, k, dtype), stream.means.counts)
            )
        if isinstance(self.init, str):
            check_choice(self.init, "init", (*RANDOM_METHODS, "first"))
        elif np.ndim(self.init) == 2:
            return replace(
                stream, means=Means.at(_checked(self.init, rows, k, dtype)), waiting=None
            )
        return stream

    def _geometry(self) -> Geometry:
        return check_geometry(check_choice(self.metric, "metric", ("euclidean", "cosine")))

    def _keep_labels(self, labels: Any) -> None:
        if labels is None:
            self.__dict__.pop("labels_", None)
        else:
            self.labels_ = labels

    def _sample_size(self, k: int, d: int) -> int:
        if self.init_size is None:
            return max(3 * self.batch_size, 3 * k, min(SEEDING_WORK // (k * d), LARGE_SAMPLE))
        size = check_int(self.init_size, "init_size")
        return size if size >= k else 3 * k

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "cluster_centers_")

    def __getstate__(self) -> dict[str, Any]:
        state = dict(super().__getstate__())
        if state.get("_stream"):
            state["_stream"] = state["_stream"].to_plain()
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        if plain := state.get("_stream"):
            state = state | {"_stream": (stream := Stream.from_plain(plain))}
            if stream.means and np.array_equal(stream.means.centers, state["cluster_centers_"]):
                state["cluster_centers_"] = stream.means.centers
        super().__setstate__(state)


def _checked(centers: Any, rows: Any, k: int, dtype: Any) -> np.ndarray:
    """Centers from the user, for a stream of this dtype."""
    start = fixed_start(centers, like(rows, np.ones((1, rows.shape[1]), dtype), 1), k)
    assert start is not None
    binding.check_values(start.centers, None, 1, b"init")
    return start.centers


def _print_batch(step: int, end: int, inertia: float) -> None:
    print(f"Minibatch step {step}/{end}: mean batch inertia: {inertia}")
