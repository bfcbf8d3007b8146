"""k-medoids: starts, the swap search over all rows, and CLARA's search over samples."""

from typing import Any, NamedTuple

import numpy as np

from kmeans_fast._arrays import as_indices, row_chunks
from kmeans_fast._core import binding
from kmeans_fast._geometry import data_of, like
from kmeans_fast._loop import too_few_rows
from kmeans_fast._options import check_choice
from kmeans_fast._queries import nearest_one
from kmeans_fast._starts import TrainingSet, random_rows
from kmeans_fast._warnings import warn

MAX_EXACT_ROWS = 50_000  # a pass compares every pair of rows
MAX_ASYMMETRY = 1e-5  # relative to the largest precomputed distance


class Medoids(NamedTuple):
    indices: np.ndarray
    labels: np.ndarray
    loss: float
    n_iter: int  # negative if max_iter did not suffice


class Problem:
    """Measured rows, or precomputed distances, with their weights."""

    def __init__(self, X: Any, precomputed: bool, weights: np.ndarray, n_threads: int) -> None:
        self.X, self.precomputed, self.weights, self.n_threads = X, precomputed, weights, n_threads

    def part(self, rows: np.ndarray) -> "Problem":
        X = (
            self.X[np.ix_(rows, rows)]
            if self.precomputed
            else like(self.X, data_of(self.X)[rows], 1)
        )
        return Problem(X, self.precomputed, self.weights[rows], self.n_threads)

    def draw_start(self, init: str, k: int, seed: int) -> np.ndarray:
        if init == "random":
            rows = random_rows(TrainingSet(self.X, self.weights, None, 0, 0), k, seed)
        elif not self.precomputed:
            stepper = binding.DenseStepper(self.X, k, self.weights, None, self.n_threads, 0)
            rows = stepper.seed(seed, 0)[0]
        else:
            rng, distances, rows = np.random.default_rng(seed), None, np.zeros(k, np.int64)
            for i in range(k):
                chances = (
                    self.weights / self.weights.max() * (1 if distances is None else distances)
                )
                if chances.any():
                    rows[i] = rng.choice(len(chances), p=chances / chances.sum())
                distances = (
                    self.X[rows[i]] if distances is None else np.minimum(distances, self.X[rows[i]])
                )
        # Too few distinct rows leave repeats, which the first other rows replace.
        spares = np.concatenate([rows, np.argsort(self.weights == 0, kind="stable")[: 2 * k]])
        return spares[np.sort(np.unique(spares, return_index=True)[1])[:k]]

    def improve(self, start: np.ndarray, max_iter: int) -> tuple[np.ndarray, int]:
        weights = np.ldexp(self.weights, -np.frexp(self.weights.max())[1])
        return binding.swap_medoids(
            self.X, self.precomputed, weights, start, max_iter, self.n_threads
        )

    def evaluate(self, indices: np.ndarray, n_iter: int) -> Medoids:
        if self.precomputed:
            distances, labels = nearest_in_matrix(self.X, indices)
        else:
            distances, labels = nearest_one(self.X, centers_at(self.X, indices), self.n_threads)
        return Medoids(indices, labels, float((self.weights * distances).sum()), n_iter)


def centers_at(X: Any, indices: np.ndarray) -> np.ndarray:
    rows = data_of(X)[indices]
    return rows if rows.itemsize >= 4 else rows.astype(np.float64)


def nearest_in_matrix(distances: np.ndarray, medoids: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    least, labels = np.empty(len(distances)), np.empty(len(distances), np.int32)
    for rows in row_chunks(distances):
        part = distances[rows][:, medoids]
        least[rows], labels[rows] = part.min(axis=1), part.argmin(axis=1)
    return least, labels


def check_distances(distances: np.ndarray, square: bool) -> None:
    """Checks for NaN too."""
    n, tile = len(distances), 256
    if square and distances.shape[1] != n:
        binding.check_values(distances, None, 0)
        raise ValueError(
            f"Precomputed distances must be square, but X has shape {distances.shape}."
        )
    least, most = distances.min(), distances.max()
    if not -np.inf < least <= most < np.inf:
        binding.check_values(distances, None, 0)
    if float(most) * n > 1e300:
        raise ValueError("The sum of the precomputed distances overflows float64. Scale X down.")
    if least < 0:
        raise ValueError(f"Negative values in data: X has a precomputed distance of {least}.")
    for i in range(0, n * square, tile):
        for j in range(i, n, tile):
            gaps = distances[i : i + tile, j : j + tile] - distances[j : j + tile, i : i + tile].T
            if np.abs(gaps).max() > MAX_ASYMMETRY * most:
                raise ValueError("Precomputed distances must be symmetric. Pass (X + X.T) / 2.")


def fit_medoids(
    problem: Problem,
    k: int,
    init: Any,
    n_init: int,
    max_iter: int,
    sample_size: int | None,
    seed: int,
) -> Medoids:
    """With a `sample_size`, each start searches a sample, which holds the best medoids so far."""
    n = len(problem.X)
    if (sample_size or n) > MAX_EXACT_ROWS and n > MAX_EXACT_ROWS:
        raise ValueError(
            f"The exact search compares all pairs of rows, and takes at most {MAX_EXACT_ROWS:,}, "
            f'not {sample_size or n:,}. Use method="clara", which searches samples of fewer.'
        )
    given = None
    if isinstance(init, str) or callable(init):
        check_choice(init, "init", ("k-means++", "random"))
    else:
        given = as_indices(init, k, n, "init").astype(np.int64)
        if len(np.unique(given)) < k:
            raise ValueError("init names a row twice.")
        if not problem.weights[given].all():
            raise ValueError("init names a row that has no weight.")
    best = None
    for number in range(n_init):
        start_seed = binding.seed_of_start(seed, number)
        if sample_size is None or sample_size >= n:
            start = problem.draw_start(init, k, start_seed) if given is None else given
            found = problem.evaluate(*problem.improve(start, max_iter))
        else:
            known = best.indices if best else given
            start = problem.draw_start(init, k, seed) if known is None else known
            rows = np.flatnonzero(problem.weights)
            drawn = np.random.default_rng(start_seed).choice(
                rows, min(sample_size, len(rows)), False
            )
            rows = np.union1d(drawn, start)
            positions, n_iter = problem.part(rows).improve(rows.searchsorted(start), max_iter)
            found = problem.evaluate(rows[positions], n_iter)
        if best is None or found.loss < best.loss:
            best = found
    assert best is not None
    if best.n_iter < 0:
        warn(f"k-medoids did not converge in max_iter={max_iter} passes.")
    if (n_used := np.count_nonzero(np.bincount(best.labels, problem.weights))) < k:
        warn(too_few_rows(int(n_used), k))
    return best
