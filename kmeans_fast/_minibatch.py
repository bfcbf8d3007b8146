"""Mini-batch k-means on rows in memory, scheduled for a good result soonest.

Centers are running means that forget. Early assignments were made against poor centers, so at
first a center remembers only its last few rows. Its memory then grows as the fit cools, which
averages the noise away. Until then, centers that earn little are moved to split costly clusters.
"""

import itertools
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from kmeans_fast._core import binding
from kmeans_fast._fit import count_starts, kmeans, open_stepper
from kmeans_fast._loop import too_few_rows
from kmeans_fast._options import check_int
from kmeans_fast._starts import TrainingSet, fixed_start
from kmeans_fast._warnings import collect_warnings, warn

LEAST_BATCH = 4  # rows for each center; with fewer, packing the centers outweighs the search
MEMORY = 10  # rows that a center remembers while the fit is hot
COOLING_ROWS = 600  # for each center, or as many as COOLING_PASSES have, before a fit may end
COOLING_PASSES = 5
SMOOTHING = 0.2  # the weight of the latest batch in the inertia that is watched for a stall
LEAST_IMPROVEMENT = 1e-3
REVIEW_ROWS = 12  # for each center, between two looks for centers to move
LEAST_REVIVING_HEAT = 0.15
MOST_REVIVED = 0.2  # of the centers at once
SPLIT = 0.1  # how far the halves of a split cluster start apart, relative to one of its rows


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


class Seeding(NamedTuple):
    init: Any
    n_init: int
    sample_size: int
    seed: int


class MiniBatchResult(NamedTuple):
    centers: np.ndarray
    counts: np.ndarray  # each cluster's weight
    labels: np.ndarray | None
    inertia: float
    n_steps: int
    n_iter: int


Report = Callable[[int, int, float], None]


def fit_minibatch(
    data: TrainingSet,
    k: int,
    seeding: Seeding,
    schedule: Schedule,
    label: bool,
    report: Report | None,
) -> MiniBatchResult:
    """Without `label`, the counts and the inertia are estimates."""
    X, weights, _, n_threads, _ = data
    binding.check_values(X, weights, n_threads)
    if weights is not None and not weights.any():
        raise ValueError("sample_weight is all zeros: at least one weight must be positive.")
    sample = next(iter(Batches(len(X), weights, seeding.sample_size, seeding.seed + 1)))
    centers = _start(X, weights, sample, k, seeding, n_threads)
    if schedule.tol:
        schedule = schedule._replace(tol=schedule.tol * X[sample].var(axis=0, dtype=float).mean())
    batches = Batches(len(X), weights, max(schedule.batch_size, LEAST_BATCH * k), seeding.seed)
    training = Training(X, weights, Means.at(centers), batches, n_threads)
    n_steps = training.run(schedule, report)
    n_iter = -(-n_steps // batches.per_pass)
    centers = training.means.centers
    if not label and not training.has_dead_center():
        scale = (len(X) if weights is None else weights.sum()) / training.wins.sum()
        inertia = training.losses.sum() * scale * batches.n_rows
        return MiniBatchResult(centers, training.wins * scale, None, inertia, n_steps, n_iter)
    labels, inertia = binding.assign_and_measure(X, centers, weights, n_threads)
    if not (counts := np.bincount(labels, weights, k)).all():
        centers, labels, inertia, _, n_empty = open_stepper(data, k).finish(centers)
        counts = np.bincount(labels, weights, k)
        if n_empty:
            warn(too_few_rows(k - n_empty, k))
    return MiniBatchResult(centers, counts, labels if label else None, inertia, n_steps, n_iter)


def _start(
    X: np.ndarray,
    weights: np.ndarray | None,
    sample: np.ndarray,
    k: int,
    seeding: Seeding,
    n_threads: int,
) -> np.ndarray:
    given = fixed_start(seeding.init, X, k)
    n_init = count_starts(check_int(seeding.n_init, "n_init"), given is not None)
    if given:
        binding.check_values(given.centers, None, 1, b"init")
        return given.centers
    sample = np.resize(sample, max(len(sample), k))
    with collect_warnings():
        return kmeans(
            X[sample],
            k,
            init=seeding.init,
            n_init=n_init,
            max_iter=1,
            sample_weight=None if weights is None else weights[sample],
            random_state=seeding.seed,
            n_threads=n_threads or None,
        ).centers


class Batches:
    """Passes over the rows that have weight, without replacement and in constant memory.

    The rows are cut into as many stretches as a batch has rows, and a batch takes one from each.
    """

    def __init__(self, n_rows: int, weights: np.ndarray | None, size: int, seed: int) -> None:
        self.rows = None if weights is None or weights.all() else np.flatnonzero(weights)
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
        X: np.ndarray,
        weights: np.ndarray | None,
        means: Means,
        batches: Batches,
        n_threads: int,
    ) -> None:
        self.X, self.weights, self.means = X, weights, means
        self.batches, self.n_threads = batches, n_threads
        self.k = len(means.centers)
        # By center, with older rows counting less: the weight that it won, and that times the
        # squared distance. And one row that it won.
        self.wins, self.losses = np.zeros(self.k), np.zeros(self.k)
        self.witnesses = np.full(self.k, -1)
        self.unit = 1.0 if weights is None else weights.max()  # keeps the losses from overflow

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
            if step == end:
                break
            if step % review_steps == 0 and heat > LEAST_REVIVING_HEAT:
                self._revive(schedule.least_worth)
            if watch and watch.has_stalled(inertia, self.means.centers):
                watch, end = None, min(end, step + max(step, cooling))
            heat -= heat / (end - step + 1)  # in a straight line to 0
        return step

    def has_dead_center(self) -> bool:
        """Whether some center is the nearest to no row. Mostly a few rows show that none is."""
        alive = np.zeros(self.k, bool)
        suspects = [self.witnesses[self.witnesses >= 0]]
        for batch in itertools.chain(
            suspects, itertools.islice(self.batches, self.batches.per_pass)
        ):
            alive[binding.nearest(self.X, self.means.centers, 1, self.n_threads, 0, batch)[1]] = (
                True
            )
            if alive.all():
                return False
        return True

    def _learn(self, batch: np.ndarray, heat: float) -> float:
        """Return the batch's mean squared distance to the centers that it met."""
        distances, labels = binding.nearest(self.X, self.means.centers, 1, self.n_threads, 0, batch)
        squares, labels = np.square(distances[:, 0]) / len(batch), labels[:, 0]
        wins = sizes = np.bincount(labels, minlength=self.k)
        weights = None
        if self.weights is not None:
            weights = self.weights[batch] / self.unit
            squares *= weights
            wins = np.bincount(labels, weights, self.k)
        counts = self.means.counts
        counts /= 1 + heat * np.minimum(sizes / MEMORY, 1)
        binding.pull_means(*self.means, self.X, batch, weights, labels, self.n_threads)
        self.wins += wins
        self.losses += np.bincount(labels, squares * (len(batch) / self.batches.n_rows), self.k)
        self.witnesses[labels] = batch
        return squares.sum() * self.unit

    def _revive(self, least_worth: float) -> None:
        centers, residuals, counts = self.means
        if least_worth and self.k > 1:
            # About what the inertia would gain if a center's rows went to the next center.
            gaps = binding.nearest(centers, centers, 2, self.n_threads)[0][:, 1]
            worth = self.wins / self.batches.n_rows * np.square(gaps)
            idle = np.argsort(worth, kind="stable")[: int(MOST_REVIVED * self.k) + 1]
            costly = np.argsort(-self.losses, kind="stable")[: len(idle)]
            pays = (worth[idle] < least_worth * np.median(worth)) & (
                2 * worth[idle] < self.losses[costly]
            )
            pays &= ~np.isin(idle, costly) & (self.witnesses[costly] >= 0)
            idle, costly = idle[pays], costly[pays]
            offsets = SPLIT * (self.X[self.witnesses[costly]].astype(np.float64) - centers[costly])
            centers[idle] = centers[costly] + offsets
            centers[costly] -= offsets
            for shared in (counts, self.wins, self.losses):
                shared[idle] = shared[costly] = shared[costly] / 2
            if residuals is not None:
                residuals[idle] = 0
        self.wins /= 2
        self.losses /= 2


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
