"""Ways out of the local optimum in which Lloyd's algorithm has stopped.

A move takes the centers that would be missed least to the clusters with the greatest error, as in
Fritzke's breathing k-means, and lets Lloyd's algorithm settle. It is kept if the inertia fell. The
stepper keeps its bounds from one move to the next, so only the rows nearby are searched again.
"""

import numpy as np

from kmeans_fast._arrays import in_center_dtype
from kmeans_fast._core import binding
from kmeans_fast._core.binding import Stepper, StoppingRule
from kmeans_fast._geometry import as_costs, geometry_of, is_sparse, like
from kmeans_fast._starts import TrainingSet
from kmeans_fast._training import Batches, Means, Schedule, Training

# Budgets count iterations. Small inputs have the most to gain, and take the least time.
LEAST_ITERATIONS, MOST_ITERATIONS = 25, 110
FULL_BUDGET_VALUES = 500_000  # in X
THOROUGH_FACTOR, LEAST_THOROUGH_ITERATIONS = 30, 10_000

MOST_MOVED = 5  # centers at once, or one in CENTERS_PER_MOVED; each failed move halves that
CENTERS_PER_MOVED = 25
SETTLED = 0.05  # of a cluster's mean inertia: a move's iterations end once one gains less
LEAST_GAIN = 1e-7  # of the inertia, for a move to be kept
JITTER = 0.5  # how much chance bends the choice of centers, so that a failed move is not repeated
SPLIT = 0.2  # how far the halves of a cluster start apart, relative to one of its rows
SURVEYED_ROWS, SURVEYED_PER_CENTER = 1000, 30  # that the clusters' errors are estimated from
HARTIGAN_RANK = 4  # the nearest centers that a single row may move among

# With many columns and few rows a cluster, a row is held by its own pull on its center. Running
# means that forget shake it loose.
LEAST_SHAKEN_COLUMNS, MOST_SHAKEN_ROWS, LEAST_SHAKEN_CENTERS = 32, 1000, 16
SHAKING = Schedule(batch_size=1024, max_iter=6, max_no_improvement=None, tol=0, least_worth=0.3)


class Refinement:
    """The best centers so far, and the search for better ones."""

    def __init__(
        self, stepper: Stepper, data: TrainingSet, centers: np.ndarray, inertia: float, seed: int
    ) -> None:
        self.stepper, self.data, self.seed = stepper, data, seed
        self.centers, self.inertia = centers, inertia
        self.k = len(centers)
        self.rng = np.random.default_rng([seed, 3])
        self.n_rows = len(data.X) if data.selection is None else len(data.selection)
        self.n_steps = 0

    def run(self, thorough: bool) -> bool:
        """Return whether the centers are better now."""
        X, before = self.data.X, self.inertia
        size = self.n_rows * X.shape[1]
        budget = min(LEAST_ITERATIONS // 2 + self.k, MOST_ITERATIONS)
        budget = min(budget, max(budget * FULL_BUDGET_VALUES // size, LEAST_ITERATIONS))
        self.samples = iter(self._batches(SURVEYED_ROWS + SURVEYED_PER_CENTER * self.k))
        if (
            X.shape[1] >= LEAST_SHAKEN_COLUMNS
            and LEAST_SHAKEN_CENTERS <= self.k >= self.n_rows / MOST_SHAKEN_ROWS
            and geometry_of(X).metric in ("euclidean", "cosine")
            and not is_sparse(X)
        ):
            self._shake()
        self._search(budget, polish=False)
        if thorough:
            ample = min(LEAST_THOROUGH_ITERATIONS, FULL_BUDGET_VALUES * MOST_ITERATIONS // size)
            self._try(self.centers, polish=True)
            self._search(max(THOROUGH_FACTOR * budget, ample), polish=True)
        return self.inertia < before

    def _batches(self, size: int) -> Batches:
        X, weights, selection, _, _ = self.data
        return Batches(len(X), weights, size, self.seed, selection)

    def _shake(self) -> None:
        X, weights, _, n_threads, _ = self.data
        batches = self._batches(SHAKING.rows_per_batch(self.n_rows, self.k))
        training = Training(X, weights, Means.at(self.centers), batches, n_threads)
        sample = next(self.samples)
        shares = np.ones(len(sample)) if weights is None else weights[sample] / weights.max()
        training.take_prior(sample, shares / shares.sum())
        training.run(SHAKING, None)
        self._try(training.means.centers, polish=False)

    def _search(self, budget: int, polish: bool) -> None:
        end = self.n_steps + budget
        count = most = max(min(MOST_MOVED, self.k // 6), self.k // CENTERS_PER_MOVED, 1)
        is_stale = True
        while self.n_steps < end and self.inertia:
            if is_stale:
                self._survey()
            # A thorough search also swaps at random, which the estimates cannot mislead.
            is_blind = polish and self.rng.random() < 0.5
            is_stale = self._try(self._swap() if is_blind else self._move(count), polish)
            if not is_stale:
                count = count // 2 or (most + 1) // 2

    def _survey(self) -> None:
        """Estimate each cluster's error, and what it would cost to do without its center."""
        X, weights, _, n_threads, _ = self.data
        self.sample = next(self.samples)
        distances, labels = binding.nearest(X, self.centers, 2, n_threads, 0, self.sample)
        costs = as_costs(X, distances) / len(distances)
        if weights is not None:
            costs *= (weights[self.sample] / weights.max())[:, None]
        self.labels = labels[:, 0]
        self.errors = np.bincount(self.labels, costs[:, 0], self.k)
        self.uses = np.bincount(self.labels, costs[:, 1], self.k) - self.errors
        if len(self.sample) < self.n_rows:  # a cluster that the sample missed is small and remote
            self.uses[np.bincount(self.labels, None, self.k) == 0] = np.inf
        own = like(X, self.centers, n_threads)
        self.neighbors = binding.nearest(own, self.centers, 2, n_threads)[1][:, 1].tolist()

    def _move(self, count: int) -> np.ndarray:
        bends = 1 + JITTER * self.rng.random((2, self.k))
        costly = np.argsort(-self.errors * bends[0], kind="stable")[:count]
        kept, idle = set(costly.tolist()), []
        for center in np.argsort(self.uses * bends[1], kind="stable").tolist():
            if center not in kept:
                idle.append(center)
                kept.add(self.neighbors[center])  # whose use was low only thanks to this one
                if len(idle) == count:
                    break
        costly = costly[: len(idle)]
        members = np.zeros(self.k, np.int64)
        order = self.rng.permutation(len(self.sample))
        members[self.labels[order]] = order
        rows = self.data.X[self.sample[members[costly]]]
        centers = self.centers.copy()
        if geometry_of(self.data.X).metric == "hamming":
            centers[idle] = rows
        else:
            offsets = SPLIT * (rows - centers[costly])
            centers[idle] = centers[costly] + offsets
            centers[costly] -= offsets
        return centers

    def _swap(self) -> np.ndarray:
        centers = self.centers.copy()
        centers[self.rng.integers(self.k)] = self.data.X[self.rng.choice(self.sample, 1)][0]
        return centers

    def _try(self, centers: np.ndarray, polish: bool) -> bool:
        centers, inertia = self._settle(centers)
        X, weights, selection, n_threads, _ = self.data
        if polish and type(X) is np.ndarray and inertia < self.inertia * (1 + 1 / self.k):
            rank = min(HARTIGAN_RANK, self.k)
            neighbors = binding.nearest(X, centers, rank, n_threads, 0, selection)[1]
            if weights is not None:
                weights = (weights if selection is None else weights[selection]) / weights.max()
            means = binding.move_single_rows(X, selection, weights, neighbors, centers)
            if means is not None:
                centers, inertia = self._settle(in_center_dtype(means, X))
        is_better = inertia < self.inertia * (1 - LEAST_GAIN)
        if is_better:
            self.centers, self.inertia = centers, inertia
        return is_better

    def _settle(self, centers: np.ndarray) -> tuple[np.ndarray, float]:
        stop = StoppingRule(0, 0, min(SETTLED / self.k, 0.003))
        for _ in range(LEAST_ITERATIONS):
            step = self.stepper.step(centers)
            centers = step.centers
            self.n_steps += 1
            if stop.reached(step):
                break
        return centers, step.inertia
