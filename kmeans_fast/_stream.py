"""Running means over chunks that come once, in any order.

Each chunk is one mini-batch, and nothing is forgotten. That alone fails on sorted data, where the
first chunk has all the centers and later clusters can only drag one of them. So a reservoir keeps
a weighted sample of all rows so far. Now and then it is clustered afresh, and the centers move to
that clustering if it is better.
"""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from kmeans_fast._arrays import center_dtype
from kmeans_fast._core import binding
from kmeans_fast._fit import kmeans
from kmeans_fast._minibatch import Means
from kmeans_fast._queries import check_values
from kmeans_fast._warnings import collect_warnings

# The reservoir's rows: so many for each center, within these limits.
RESERVOIR_ROWS, LEAST_RESERVOIR_ROWS = 32, 4
RESERVOIR_FLOOR, RESERVOIR_BYTES = 4096, 64 << 20
# A review is due once the weight has grown this many times, or once new rows have cost this much
# more than rows like the old ones would have, relative to the inertia at the last review.
REVIEW_GROWTH, REVIEW_SURPRISE = 4, 0.1
REVIEW_ITERATIONS = 10
LONG_CHUNK = 1024  # rows; fewer are too quick to be interrupted, and change the centers in place
HELD_OUT = 4  # one row in so many judges a new clustering, when the reservoir is only a sample


class Options(NamedTuple):
    n_clusters: int
    init: Any
    reviews: bool
    n_threads: int


class Reservoir(NamedTuple):
    rows: np.ndarray
    weights: np.ndarray
    keys: np.ndarray  # negated priorities, as a heap
    slots: np.ndarray

    @classmethod
    def for_centers(cls, k: int, d: int, dtype: np.dtype) -> "Reservoir":
        size = min(
            max(RESERVOIR_ROWS * k, RESERVOIR_FLOOR), RESERVOIR_BYTES // (d * dtype.itemsize)
        )
        size = max(size, LEAST_RESERVOIR_ROWS * k)
        return cls(np.zeros((size, d), dtype), np.zeros(size), np.zeros(size), np.arange(size))

    def copy(self) -> "Reservoir":
        return Reservoir(*map(np.array, self))

    def sample(self) -> tuple[np.ndarray, np.ndarray]:
        """Rows, and weights with which any sum over them estimates that over the stream."""
        slots = np.sort(self.slots[1:][self.keys[1:] < 0])
        return self.rows[slots], np.maximum(self.weights[slots], -self.keys[0])


@dataclass
class Stream:
    seed: int
    reservoir: Reservoir
    means: Means | None = None
    # Until there are centers: the distinct rows so far, or a few more, and their weights.
    waiting: tuple[np.ndarray, np.ndarray] | None = None
    n_rows: int = 0
    # The weight and inertia as of the last review, and those of the rows since.
    old_weight: float = 0
    old_loss: float = 0
    new_weight: float = 0
    new_loss: float = 0
    hidden_loss: float = 0  # of rows that only their centers stand for in the reservoir

    @classmethod
    def begin(cls, seed: int, X: np.ndarray, n_clusters: int) -> "Stream":
        return cls(seed, Reservoir.for_centers(n_clusters, X.shape[1], center_dtype(X)))

    @classmethod
    def after_fit(cls, seed: int, means: Means, inertia: float) -> "Stream":
        stream = cls.begin(seed, means.centers, len(means.centers))
        stream.means = means
        stream._offer(means.centers, means.counts)
        stream.old_weight = float(means.counts.sum())
        stream.old_loss = stream.hidden_loss = inertia
        return stream

    def copy(self) -> "Stream":
        return replace(
            self, reservoir=self.reservoir.copy(), means=self.means and self.means.copy()
        )

    def to_plain(self) -> dict[str, Any]:
        return {
            name: tuple(value) if isinstance(value, tuple) else value
            for name, value in vars(self).items()
        }

    @classmethod
    def from_plain(cls, state: dict[str, Any]) -> "Stream":
        means = state["means"] and Means(*state["means"])
        stream = replace(cls(**state), reservoir=Reservoir(*state["reservoir"]), means=means)
        return stream.copy()  # joblib may have mapped the arrays read-only

    def learn(
        self, X: np.ndarray, weights: np.ndarray | None, options: Options, label: bool
    ) -> tuple["Stream", tuple[np.ndarray, float] | None]:
        """The stream after a chunk and, if asked, the chunk's labels and inertia then.

        Whatever can fail or take long is done before this stream is changed, or on a copy.
        """
        n_threads = options.n_threads
        stream = self
        if self.means is None:
            stream = self._wait_for_centers(X, weights, options)
        else:
            labels, loss = binding.assign_and_measure(X, self.means.centers, weights, n_threads)
            weight = len(X) if weights is None else float(weights.sum())
            if not self.old_weight + self.new_weight + weight < np.inf:
                raise ValueError("The sum of sample_weight overflows float64. Scale it down.")
            is_due = options.reviews and self._is_due(weight, loss, options.n_clusters)
            if is_due:
                stream = self.copy()
            elif len(X) >= LONG_CHUNK:
                stream = replace(self, means=self.means.copy())
            assert stream.means is not None
            binding.pull_means(*stream.means, X, None, weights, labels, n_threads)
            stream.new_weight += weight
            stream.new_loss += loss
            if is_due:
                stream._offer(X, weights)
                stream._review(n_threads)
        answer = None
        if label and stream is self and stream.means is not None and len(X) == 1:
            # Its center has only come nearer.
            answer = labels, binding.measure_piece(X, weights, labels, stream.means.centers, 1)
        elif label and stream.means is not None:
            answer = binding.assign_and_measure(X, stream.means.centers, weights, n_threads)
        if stream.reservoir is self.reservoir:
            stream._offer(X, weights)
        return stream, answer

    def _offer(self, X: np.ndarray, weights: np.ndarray | None) -> None:
        binding.offer_rows(*self.reservoir, X, weights, self.seed, self.n_rows)
        self.n_rows += len(X)

    def _is_due(self, weight: float, loss: float, k: int) -> bool:
        weight += self.new_weight
        loss += self.new_loss
        if weight * len(self.reservoir.rows) < 8 * self.old_weight:  # too few to be in the sample
            return False
        if not self.old_weight or weight >= (REVIEW_GROWTH - 1) * self.old_weight:
            return weight > 0
        # Centers fit to few rows are far from the next ones, which is no surprise.
        expected = weight / self.old_weight * (1 + 4 * k / self.n_rows) + 4 * k / self.n_rows
        return self.n_rows > 2 * k and loss > (expected + REVIEW_SURPRISE) * self.old_loss

    def _cluster(
        self, rows: np.ndarray, weights: np.ndarray, k: int, n_threads: int, init: Any = "k-means++"
    ) -> Any:
        seed = binding.seed_of_start(self.seed, self.n_rows)
        with collect_warnings():
            return kmeans(
                rows, k, init=init, max_iter=REVIEW_ITERATIONS, sample_weight=weights,
                random_state=seed, n_threads=n_threads or None,
            )  # fmt: skip

    def _wait_for_centers(
        self, X: np.ndarray, weights: np.ndarray | None, options: Options
    ) -> "Stream":
        k, init, _, n_threads = options
        check_values(X, weights, n_threads)
        rows, row_weights = X, np.ones(len(X)) if weights is None else weights
        if self.waiting is not None or not row_weights.all() or len(X) < k:
            kept = row_weights > 0
            old_rows, old_weights = self.waiting or (self.reservoir.rows[:0], row_weights[:0])
            rows = np.concatenate([old_rows, X[kept]], dtype=old_rows.dtype)
            row_weights = np.concatenate([old_weights, row_weights[kept]])
        if len(rows) < k:
            return replace(self, waiting=(rows, row_weights))
        stream = self.copy()
        stream._offer(X, weights)
        # The sample is quicker, but rare rows may be missing from it.
        for sample in (stream.reservoir.sample(), (rows, row_weights)):
            result = stream._cluster(*sample, k, n_threads, init)
            counts = np.bincount(result.labels, sample[1], k)
            if counts.all():
                stream.waiting = None
                stream.means = Means.at(result.centers.astype(self.reservoir.rows.dtype))
                labels = binding.assign(rows, stream.means.centers, n_threads)
                binding.pull_means(*stream.means, rows, None, row_weights, labels, n_threads)
                stream.old_weight, stream.old_loss = float(row_weights.sum()), result.inertia
                return stream
        stream.waiting = result.centers[counts > 0], counts[counts > 0]
        return stream

    def _review(self, n_threads: int) -> None:
        assert self.means is not None
        rows, weights = self.reservoir.sample()
        centers = self.means.centers
        k = len(centers)
        self.old_weight += self.new_weight
        self.new_weight = self.new_loss = 0
        loss = binding.assign_and_measure(rows, centers, weights, n_threads)[1]
        self.old_loss = loss + self.hidden_loss
        is_whole = self.reservoir.keys[0] == 0
        judges = np.arange(len(rows)) % HELD_OUT == 0
        taught = slice(None) if is_whole else ~judges
        if len(rows[taught]) < k:
            return
        rival = self._cluster(rows[taught], weights[taught], k, n_threads)
        if is_whole:
            is_better = loss - rival.inertia > self.hidden_loss / 50
        else:
            ours, theirs = (
                binding.nearest(rows[judges], c, 1, n_threads)[0][:, 0]
                for c in (centers, rival.centers)
            )
            gains = weights[judges] * (ours**2 - theirs**2) / (loss or 1)
            is_better = gains.mean() > 1.5 * gains.std() / np.sqrt(len(gains))
        if is_better:
            rival = self._cluster(rows, weights, k, n_threads, rival.centers)
            if rival.sizes.all():
                self._adopt(rival, rows, weights, is_whole, n_threads)

    def _adopt(
        self, rival: Any, rows: np.ndarray, weights: np.ndarray, is_whole: bool, n_threads: int
    ) -> None:
        """Each center that has a close successor gives it its number."""
        assert self.means is not None
        k = len(rival.centers)
        gaps, successors = (
            a[:, 0] for a in binding.nearest(self.means.centers, rival.centers, 1, n_threads)
        )
        by_gap = np.argsort(gaps, kind="stable")
        heirs = by_gap[np.unique(successors[by_gap], return_index=True)[1]]
        order = np.full(k, -1)
        order[heirs] = successors[heirs]
        order[order < 0] = np.setdiff1d(np.arange(k), successors)
        counts = np.bincount(rival.labels, weights, k)
        centers = rival.centers[order]
        if not is_whole:  # a mean of all its rows beats one that differs only by the sample's noise
            squares = binding.nearest(rows, rival.centers, 1, n_threads)[0][:, 0] ** 2
            noise = np.bincount(rival.labels, weights * squares, k) / counts / rival.sizes
            same = heirs[gaps[heirs] ** 2 <= 3 * noise[successors[heirs]]]
            centers[same] = self.means.centers[same]
        self.means = Means.at(centers, counts[order])
        self.old_loss = rival.inertia + self.hidden_loss
