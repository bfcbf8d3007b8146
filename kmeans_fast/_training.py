"""Passes of mini-batches over rows in memory, scheduled for a good result soonest.

Centers are running means that forget. Early assignments were made against poor centers, so at
first a center remembers only its last few rows. Its memory then grows as the fit cools, which
averages the noise away. Until then, centers that earn little are moved to split costly clusters.
"""

import itertools
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from kmeans_fast._core import binding
from kmeans_fast._geometry import as_costs, geometry_of, like
from kmeans_fast._queries import nearest_one

# Rows for each center: with fewer, packing the centers outweighs the search. A batch grows from
# the one to the other where a pass still has this many.
LEAST_BATCH, AMPLE_BATCH, BATCHES_PER_PASS = 4, 8, 24
MEMORY = 7  # rows that a center remembers while the fit is hot; fewer shake it more
COOLING_ROWS = 2000  # for each center, or as many as COOLING_PASSES have, before a fit may end
COOLING_PASSES = 8
SMOOTHING = 0.2  # the weight of the latest batch in the inertia that is watched for a stall
LEAST_IMPROVEMENT = 1e-3

REVIEW_ROWS = 16  # for each center, between two looks for centers to move
PRIOR_ROWS = 2  # the rows that an old estimate of a center's share counts as
LEAST_REVIVING_HEAT = 0.3
MOST_REVIVED = 0.3  # of the centers at once
LEAST_SPLIT_SHARE = 0.1  # of the mean; a rarer cluster sees too few rows to part its halves
SPLIT_GAIN = 0.2  # of a cluster's inertia, that splitting it is expected to save
SPLIT = 0.1  # how far the halves start apart, relative to one of the cluster's rows
GRACE = 3  # reviews until the halves have drawn apart
WITNESS_BATCHES = 6


class Means(NamedTuple):
    """Running means. A float32 center is its float64 mean less its residual."""

    centers: np.ndarray
    residuals: np.ndarray | None
    counts: np.ndarray

    @classmethod
    def at(cls, centers: np.ndarray, counts: np.ndarray | None = None) -> "Means":
        residuals = np.zeros(centers.shape) if centers.itemsize == 4 else None
        counts = np.zeros(len(centers)) if counts is None else counts.astype(np.float64)
        return cls(np.array(centers, order="C"), residuals, counts)

    def copy(self) -> "Means":
        return Means(*(array if array is None else np.array(array) for array in self))  # type: ignore[arg-type]


class Schedule(NamedTuple):
    batch_size: int
    max_iter: int
    max_no_improvement: int | None
    tol: float  # relative to the variance, until `fit_minibatch` knows that
    least_worth: float  # of a center that stays where it is, relative to the median

    def rows_per_batch(self, n_rows: int, k: int) -> int:
        least = min(max(n_rows // BATCHES_PER_PASS, LEAST_BATCH * k), AMPLE_BATCH * k)
        return max(self.batch_size, least)


Report = Callable[[int, int, float], None]


class Batches:
    """Passes over the rows that have weight, without replacement and in constant memory.

    The rows are cut into as many stretches as a batch has rows, and a batch takes one from each.
    """

    def __init__(
        self,
        n_rows: int,
        weights: np.ndarray | None,
        size: int,
        seed: int,
        selection: np.ndarray | None = None,
    ) -> None:
        self.rows = selection
        if selection is None and weights is not None and not weights.all():
            self.rows = np.flatnonzero(weights)
        self.n_rows = n_rows if self.rows is None else len(self.rows)
        self.per_pass = max(round(self.n_rows / size), 1)
        self.starts = np.arange(0, self.n_rows, self.per_pass)
        self.rng = np.random.default_rng([seed, 2])

    def __iter__(self) -> Iterator[np.ndarray]:
        while True:
            offsets = self.rng.integers(self.per_pass, size=len(self.starts))
            for turn in self.rng.permutation(self.per_pass):
                batch = self.starts + (offsets + turn) % self.per_pass
                batch = batch[: len(batch) - (batch[-1] >= self.n_rows)]
                yield batch if self.rows is None else self.rows[batch]


class Training:
    """One run, which moves `means` in place."""

    def __init__(
        self,
        X: Any,
        weights: np.ndarray | None,
        means: Means,
        batches: Batches,
        n_threads: int,
    ) -> None:
        self.X, self.weights, self.means = X, weights, means
        self.batches, self.n_threads = batches, n_threads
        self.k = len(means.centers)
        self.unit = 1.0 if weights is None else weights.max()  # keeps the counts from overflow
        self.total_weight = len(X) if weights is None else weights.sum()
        # Estimates by center: its share of the weight, and that times its mean squared distance.
        self.shares: np.ndarray = np.zeros(self.k)
        self.losses: np.ndarray = np.zeros(self.k)
        self.recent = np.zeros((2, self.k))  # the same since the last review, not yet as shares
        self.n_recent = 0
        self.witnesses = np.full(self.k, -1)  # a row that each center has won
        self.grace = np.zeros(self.k, int)

    def take_prior(self, sample: np.ndarray, shares: np.ndarray) -> None:
        """First estimates, from the sample that the centers were seeded on."""
        distances, labels = nearest_one(self.X, self.means.centers, self.n_threads, sample)
        self.shares = np.bincount(labels, shares, self.k)
        self.losses = np.bincount(labels, shares * as_costs(self.X, distances), self.k)
        self.witnesses[labels] = sample
        mean_weight = self.total_weight / self.unit / self.batches.n_rows
        self.means.counts[:] = np.minimum(np.bincount(labels, None, self.k), MEMORY) * mean_weight

    def run(self, schedule: Schedule, report: Report | None) -> int:
        """Return the number of batches."""
        batches = self.batches
        size = len(batches.starts)
        end = schedule.max_iter * batches.per_pass
        cooling = -(-min(COOLING_ROWS * self.k, COOLING_PASSES * batches.n_rows) // size)
        review_steps = -(-REVIEW_ROWS * self.k // size)
        watch: _StallWatch | None = _StallWatch(schedule, self.means.centers)
        heat = 1.0
        for step, batch in enumerate(batches, 1):
            inertia = self._learn(batch, heat)
            if report:
                report(step, end, inertia)
            if step % review_steps == 0 or step == end:
                self._estimate()
                if step == end:
                    break
                if heat > LEAST_REVIVING_HEAT and schedule.least_worth and self.k > 1:
                    self._revive(schedule.least_worth)
            if watch and watch.has_stalled(inertia, self.means.centers):
                watch, end = None, min(end, step + max(step, cooling))
            heat -= heat / (end - step + 1)  # in a straight line to 0
        return step

    def revive_the_dead(self) -> bool:
        """Return whether every center is then the nearest to some row.

        A few batches find a witness for nearly every center. Any other moves to a far row.
        """
        centers, witnesses = self.means.centers, self.witnesses
        has_witness = np.zeros(self.k, bool)
        batches = itertools.islice(self.batches, min(self.batches.per_pass, WITNESS_BATCHES))
        for batch in itertools.chain([witnesses[witnesses >= 0]], batches):
            labels = nearest_one(self.X, centers, self.n_threads, batch)[1]
            has_witness[labels], witnesses[labels] = True, batch
            if has_witness.all():
                return True
        rows = np.union1d(witnesses[has_witness], batch[:: -(-len(batch) // self.k)])
        stepper = binding.DenseStepper(self.X, self.k, None, rows, self.n_threads, 0)
        centers[:], *_, n_empty = stepper.finish(centers)
        return not n_empty

    def _learn(self, batch: np.ndarray, heat: float) -> float:
        """Return the batch's mean squared distance to the centers that it met."""
        distances, labels = nearest_one(self.X, self.means.centers, self.n_threads, batch)
        squares = as_costs(self.X, distances) / self.batches.n_rows
        wins = sizes = np.bincount(labels, minlength=self.k)
        weights = None
        if self.weights is not None:
            weights = self.weights[batch] / self.unit
            squares *= weights
            wins = np.bincount(labels, weights, self.k)
        counts = self.means.counts
        counts /= 1 + heat * np.minimum(sizes / MEMORY, 1)
        binding.pull_means(*self.means, self.X, batch, weights, labels, self.n_threads)
        self.recent[0] += wins / self.batches.n_rows
        self.recent[1] += np.bincount(labels, squares, self.k)
        self.n_recent += len(batch)
        self.witnesses[labels] = batch
        return squares.sum() / len(batch) * self.batches.n_rows * self.unit

    def _estimate(self) -> None:
        """Where few rows were to be expected, their absence says little."""
        shares, losses = self.recent / (self.recent[0].sum() or 1)
        evidence = np.maximum(self.shares, 1 / self.batches.n_rows) * self.n_recent
        trust = evidence / (evidence + PRIOR_ROWS)
        self.shares += trust * (shares - self.shares)
        self.losses += trust * (losses - self.losses)
        self.recent[:] = self.n_recent = 0

    def _revive(self, least_worth: float) -> None:
        centers, residuals, counts = self.means
        # About what the inertia would gain if a center's rows went to the next center.
        found = binding.nearest(like(self.X, centers, self.n_threads), centers, 2, self.n_threads)
        gaps, neighbors = (array[:, 1] for array in found)
        worth = self.shares * as_costs(self.X, gaps)
        self.grace -= 1
        by_worth = np.argsort(worth, kind="stable")
        shares = np.cumsum(self.shares[by_worth])
        typical = worth[by_worth[shares.searchsorted(shares[-1] / 2)]]  # of a row's center
        is_idle = (worth < least_worth * typical) & (self.grace < 0)
        is_idle &= ~(is_idle[neighbors] & (worth[neighbors] < worth))  # its neighbor goes instead
        idle = by_worth[is_idle[by_worth]][: int(MOST_REVIVED * self.k) + 1]
        losses = np.where(
            is_idle | (self.witnesses < 0) | (self.shares * self.k < LEAST_SPLIT_SHARE),
            0,
            self.losses,
        )
        costly = np.argsort(-losses, kind="stable")[: len(idle)]
        pays = worth[idle] < SPLIT_GAIN * losses[costly]
        idle, costly = idle[pays], costly[pays]
        offsets = SPLIT * (self.X[self.witnesses[costly]].astype(np.float64) - centers[costly])
        centers[idle] = centers[costly] + offsets
        centers[costly] -= offsets
        halves = np.concatenate([idle, costly])
        if len(halves) and geometry_of(self.X).metric == "cosine":
            centers[halves] = like(self.X, centers, self.n_threads)[halves]
        for shared in (counts, self.shares, self.losses):
            shared[idle] = shared[costly] = shared[costly] / 2
        self.grace[idle] = self.grace[costly] = GRACE
        if residuals is not None:
            residuals[idle] = 0


class _StallWatch:
    def __init__(self, schedule: Schedule, centers: np.ndarray) -> None:
        self.schedule = schedule
        self.smoothed = self.best = np.inf
        self.n_stalled = 0
        self.centers = centers.copy()

    def has_stalled(self, inertia: float, centers: np.ndarray) -> bool:
        if self.schedule.tol:
            shift = np.square(centers - self.centers, dtype=np.float64).sum()
            self.centers = centers.copy()
            if shift <= self.schedule.tol:
                return True
        self.smoothed = inertia if self.best == np.inf else self.smoothed
        self.smoothed += SMOOTHING * (inertia - self.smoothed)
        self.n_stalled += 1
        if self.smoothed < self.best * (1 - LEAST_IMPROVEMENT):
            self.best, self.n_stalled = self.smoothed, 0
        patience = self.schedule.max_no_improvement
        return patience is not None and self.n_stalled >= patience
