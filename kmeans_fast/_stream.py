"""Running means over chunks that come once, in any order.

Each chunk is one mini-batch, and nothing is forgotten. That alone fails on sorted data, where the
first chunk has all the centers and later clusters can only drag one of them. So a reservoir keeps
a sample of all rows so far. Now and then it is clustered afresh, and the centers move to that
clustering if it is better.
"""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from kmeans_fast._arrays import center_dtype
from kmeans_fast._core import binding
from kmeans_fast._fit import kmeans
from kmeans_fast._geometry import as_costs, data_of, directed_weights, geometry_of, is_sparse, like
from kmeans_fast._loop import KMeansResult
from kmeans_fast._queries import nearest_one
from kmeans_fast._reservoir import Reservoir
from kmeans_fast._starts import fixed_start
from kmeans_fast._training import Means
from kmeans_fast._warnings import collect_warnings

# A review is due once the weight has grown this many times, or once new rows have cost this much
# more than rows like the old ones would have, relative to the inertia at the last review.
REVIEW_GROWTH, REVIEW_SURPRISE = 8, 0.1
REVIEW_ITERATIONS = 10
LEAST_NEW_SAMPLES = 8  # that the reservoir should have of the rows since the last review
HELD_OUT = 4  # one row in so many judges a new clustering, when the reservoir is only a sample
LEAST_CONFIDENCE = 1.5  # standard errors by which it must win
LONG_CHUNK = 1024  # rows; fewer are too quick to be interrupted, and change the centers in place


class Options(NamedTuple):
    init: Any
    reviews: bool
    label: bool
    n_threads: int


@dataclass
class Stream:
    n_clusters: int
    seed: int
    reservoir: Reservoir
    means: Means | None = None
    waiting: Reservoir | None = None  # until there are centers: the distinct rows, or a few more
    n_rows: int = 0
    # The weight and inertia as of the last review, and those of the rows since.
    old_weight: float = 0
    old_loss: float = 0
    new_weight: float = 0
    new_loss: float = 0
    hidden_loss: float = 0  # of rows that only their centers stand for in the reservoir

    @classmethod
    def begin(cls, seed: int, X: Any, k: int, dtype: np.dtype | None = None) -> "Stream":
        dtype = dtype or center_dtype(X)
        return cls(k, seed, Reservoir.for_centers(k, X.shape[1], dtype, is_sparse(X)))

    @classmethod
    def after_fit(cls, seed: int, X: Any, means: Means, inertia: float) -> "Stream":
        stream = cls.begin(seed, X, len(means.centers), means.centers.dtype)
        stream.means = means
        stream._offer(means.centers, means.counts)
        stream.old_weight = float(means.counts.sum())
        stream.old_loss = stream.hidden_loss = inertia
        return stream

    def copy(self) -> "Stream":
        return self.from_plain(self.to_plain())

    def to_plain(self) -> dict[str, Any]:
        return vars(self) | {
            "reservoir": self.reservoir.to_plain(),
            "means": self.means and tuple(self.means),
            "waiting": self.waiting and self.waiting.to_plain(),
        }

    @classmethod
    def from_plain(cls, state: dict[str, Any]) -> "Stream":
        return replace(
            cls(**state),
            reservoir=Reservoir.from_plain(state["reservoir"]),
            means=state["means"] and Means(*state["means"]).copy(),
            waiting=state["waiting"] and Reservoir.from_plain(state["waiting"]),
        )

    def learn(
        self, X: Any, weights: np.ndarray | None, options: Options
    ) -> tuple["Stream", tuple[np.ndarray, float] | None]:
        """The stream after a chunk and, if asked, the chunk's labels and inertia then.

        Whatever can fail or take long is done before this stream is changed, or on a copy.
        """
        n_threads = options.n_threads
        stream = self
        if X.itemsize > self.reservoir.rows.dtype.itemsize:
            if np.inf > abs(data_of(X)).max() > np.finfo(np.float32).max.item():
                raise ValueError("X is too large for float32, which this model's centers are.")
        if self.means is None:
            stream = self._wait_for_centers(X, weights, options)
        else:
            labels, loss = binding.assign_and_measure(X, self.means.centers, weights, n_threads)
            weight = len(X) if weights is None else float(weights.sum())
            if not self.old_weight + self.new_weight + weight < np.inf:
                raise ValueError("The sum of sample_weight overflows float64. Scale it down.")
            is_due = options.reviews and self._is_due(weight, loss)
            if is_due:
                stream = self.copy()
            elif len(X) >= LONG_CHUNK or not self.means.centers.flags.writeable:
                stream = replace(self, means=self.means.copy())
            assert stream.means is not None
            binding.pull_means(*stream.means, X, None, weights, labels, n_threads)
            stream.new_weight += weight
            stream.new_loss += loss
            if is_due:
                stream._offer(X, weights)
                stream._review(X, n_threads)
        answer = None
        if options.label and stream.means is not None:
            centers = stream.means.centers
            if stream is self and len(X) == 1 and type(X) is np.ndarray:
                # The row's center has only come nearer.
                answer = labels, binding.measure_piece(X, weights, labels, centers, 1)
            else:
                answer = binding.assign_and_measure(X, centers, weights, n_threads)
        if stream.reservoir is self.reservoir:
            stream._offer(X, weights)
        return stream, answer

    def _offer(self, X: Any, weights: np.ndarray | None) -> None:
        self.reservoir.offer(X, weights, self.seed, self.n_rows)
        self.n_rows += len(X)

    def _is_due(self, weight: float, loss: float) -> bool:
        weight += self.new_weight
        loss += self.new_loss
        if weight * len(self.reservoir.keys) < LEAST_NEW_SAMPLES * self.old_weight:
            return False
        if weight >= (REVIEW_GROWTH - 1) * self.old_weight:
            return weight > 0
        # Centers that were fitted to few rows are far from the next ones, which is no surprise.
        doubt = 4 * self.n_clusters / self.n_rows
        expected = weight / self.old_weight * (1 + doubt) + doubt
        return doubt < 2 and loss > (expected + REVIEW_SURPRISE) * self.old_loss

    def _cluster(
        self, X: Any, rows: Any, weights: np.ndarray, n_threads: int, init: Any = "k-means++"
    ) -> KMeansResult:
        with collect_warnings():
            return kmeans(
                rows,
                self.n_clusters,
                init=init,
                max_iter=REVIEW_ITERATIONS,
                metric=geometry_of(X).metric,
                sample_weight=weights,
                random_state=binding.seed_of_start(self.seed, self.n_rows),
                n_threads=n_threads or None,
            )

    def _wait_for_centers(self, X: Any, weights: np.ndarray | None, options: Options) -> "Stream":
        k, init, n_threads = self.n_clusters, options.init, options.n_threads
        binding.check_values(X, weights, n_threads)
        weights = directed_weights(X, weights)
        rows, row_weights = data_of(X), np.ones(len(X)) if weights is None else weights
        if self.waiting or not row_weights.all():
            kept = np.flatnonzero(row_weights)
            old = self.waiting or _list_of(self.reservoir.rows[:0], row_weights[:0])
            rows = self.reservoir.stack(old.rows, rows[kept])
            row_weights = np.concatenate([old.weights, row_weights[kept]])
        if rows.shape[0] < (max(k, np.max(init) + 1) if np.ndim(init) == 1 else k):
            return replace(self, waiting=_list_of(self.reservoir.stack(rows), row_weights.copy()))
        measured = like(X, rows, n_threads)
        if start := fixed_start(init, measured, k):
            init = start.centers
        stream = self.copy()
        stream._offer(X, weights)
        # The sample is quicker, but rare rows may be missing from it.
        for sample, sample_weights in (stream.reservoir.sample(), (rows, row_weights)):
            if sample.shape[0] < k:
                continue
            result = stream._cluster(X, sample, sample_weights, n_threads, init)
            counts = np.bincount(result.labels, sample_weights, k)
            if counts.all():
                means = Means.at(result.centers.astype(self.reservoir.rows.dtype))
                labels = binding.assign(measured, means.centers, n_threads)
                binding.pull_means(*means, measured, None, row_weights, labels, n_threads)
                weight = float(row_weights.sum())
                return replace(
                    stream, means=means, waiting=None, old_weight=weight, old_loss=result.inertia
                )
        distinct = self.reservoir.stack(result.centers[counts > 0])
        return replace(stream, waiting=_list_of(distinct, counts[counts > 0]))

    def _review(self, X: Any, n_threads: int) -> None:
        assert self.means is not None
        rows, weights = self.reservoir.sample()
        self.old_weight += self.new_weight
        self.new_weight = self.new_loss = 0
        is_whole = self.reservoir.is_whole
        judges = np.arange(len(weights)) % HELD_OUT == 0
        taught = np.flatnonzero(~judges | is_whole)
        if len(taught) < self.n_clusters:
            return
        measured = like(X, rows, n_threads)
        ours = weights * as_costs(X, nearest_one(measured, self.means.centers, n_threads)[0])
        self.old_loss = float(ours.sum()) + self.hidden_loss
        if not ours.any():
            return
        rival = self._cluster(X, rows[taught], weights[taught], n_threads)
        theirs = weights * as_costs(X, nearest_one(measured, rival.centers, n_threads)[0])
        gains = (ours - theirs) / self.old_loss
        if is_whole:
            is_better = gains.sum() > self.hidden_loss / self.old_loss / 50
        else:
            error = gains[judges].std() / np.sqrt(judges.sum())
            is_better = gains[judges].mean() > LEAST_CONFIDENCE * error
        if is_better:
            rival = self._cluster(X, rows, weights, n_threads, rival.centers)
            if rival.sizes.all():
                self._adopt(rival, measured, weights, n_threads)

    def _adopt(self, rival: KMeansResult, rows: Any, weights: np.ndarray, n_threads: int) -> None:
        """Each center that has a close successor gives it its number."""
        assert self.means is not None
        k, old = self.n_clusters, self.means.centers
        gaps, successors = nearest_one(like(rows, old, n_threads), rival.centers, n_threads)
        by_gap = np.argsort(gaps, kind="stable")
        heirs = by_gap[np.unique(successors[by_gap], return_index=True)[1]]
        order = np.full(k, -1)
        order[heirs] = successors[heirs]
        order[order < 0] = np.setdiff1d(np.arange(k), successors)
        counts = np.bincount(rival.labels, weights, k)
        centers = rival.centers[order]
        # A mean of all its rows beats one that differs from it only by the sample's noise.
        if not self.reservoir.is_whole:
            costs = as_costs(rows, nearest_one(rows, rival.centers, n_threads)[0])
            noise = np.bincount(rival.labels, weights * costs, k) / counts / rival.sizes
            same = heirs[as_costs(rows, gaps[heirs]) <= 3 * noise[successors[heirs]]]
            centers[same] = old[same]
        self.means = Means.at(centers, counts[order])
        self.old_loss = rival.inertia + self.hidden_loss


def _list_of(rows: Any, weights: np.ndarray) -> Reservoir:
    """Rows that are only kept, never sampled."""
    return Reservoir(rows, weights, np.zeros(0), np.zeros(0, int))
