"""The specification, in plain NumPy: what every compiled path must return.

Labels, centers, distances and k-means++ indices agree with the compiled functions to the bit;
inertia agrees to rounding. Input must be clean: nothing here checks it.
"""

import math
from collections.abc import Iterator
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np

CHUNK = 1 << 15  # distances computed at once, few enough to stay in the cache


class Result(NamedTuple):
    centers: np.ndarray
    labels: np.ndarray
    inertia: float
    n_iter: int


def squared_distances(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """The exact distance, along the last axis of two arrays that broadcast.

    Column j's squared float64 difference is added to accumulator j % 8, in order and without
    fused multiply-add. Then the upper half of the accumulators is added to the lower, three times.
    """
    sums = np.zeros((8, *np.broadcast_shapes(a.shape, b.shape)[:-1]))
    for j in range(a.shape[-1]):
        difference = np.subtract(a[..., j], b[..., j], dtype=np.float64)
        sums[j % 8] += difference * difference
    for half in (4, 2, 1):
        sums = sums[:half] + sums[half:]
    return sums[0]


def _distance_chunks(X: np.ndarray, centers: np.ndarray) -> Iterator[np.ndarray]:
    centers = np.asfortranarray(centers, np.float64)
    step = CHUNK // len(centers) + 1
    for start in range(0, len(X), step):
        yield squared_distances(X[start : start + step, None], centers)


def assign(X: np.ndarray, centers: np.ndarray) -> np.ndarray:
    """Each row's nearest center. Ties go to the lowest index."""
    labels = [chunk.argmin(axis=1) for chunk in _distance_chunks(X, centers)]
    return np.concatenate(labels).astype(np.int32)


def nearest(
    X: np.ndarray, centers: np.ndarray, n_nearest: int = 1
) -> tuple[np.ndarray, np.ndarray]:
    """Each row's distances to its nearest centers, and their indices."""
    ranks = [c.argsort(axis=1, kind="stable")[:, :n_nearest] for c in _distance_chunks(X, centers)]
    indices = np.concatenate(ranks).astype(np.int32)
    return np.sqrt(squared_distances(X[:, None], centers[indices])), indices


def _two_sum(a: np.ndarray, b: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """a + b rounded, and the exact rest (Knuth)."""
    total = a + b
    b_part = total - a
    return total, (a - (total - b_part)) + (b - b_part)


def _two_product(a: np.ndarray, b: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """a * b rounded, and the exact rest (Dekker)."""
    a_high, b_high = (x * 134217729.0 - (x * 134217729.0 - x) for x in (a, b))
    a_low, b_low = a - a_high, b - b_high
    product = a * b
    return product, a_high * b_high - product + a_high * b_low + a_low * b_high + a_low * b_low


def _sum_by_label(values: np.ndarray, labels: np.ndarray, k: int) -> tuple[np.ndarray, np.ndarray]:
    """Each label's sum as high + low. Values are peeled into limbs that add without rounding."""
    high, low = np.zeros(k), np.zeros(k)
    while largest := np.abs(values).max():
        rounder = math.ldexp(3, math.frexp(largest)[1] + len(values).bit_length())
        limb = values + rounder - rounder
        values = values - limb
        high, error = _two_sum(high, np.bincount(labels, limb, k))
        low += error
    return _two_sum(high, low)


def cluster_means(
    X: np.ndarray, labels: np.ndarray, k: int, weights: np.ndarray | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """Each cluster's exact weighted mean rounded to float64 (0 if it has no weight), and weight."""
    # Scaling by powers of two is exact, and keeps the products and their errors from underflow.
    weight_exponent = 0
    if weights is not None:
        weight_exponent = math.frexp(weights.max())[1] - 460
        weights = np.ldexp(weights, -weight_exponent)
    totals, totals_low = _sum_by_label(np.ones(len(X)) if weights is None else weights, labels, k)
    divisor = np.where(totals > 0, totals, 1)
    term_labels = labels if weights is None else np.tile(labels, 2)
    means = np.empty((k, X.shape[1]))
    for j, column in enumerate(X.T):
        exponent = math.frexp(np.abs(column).max())[1] - 500
        terms = np.ldexp(column.astype(np.float64), -exponent)
        if weights is not None:
            terms = np.concatenate(_two_product(terms, weights))
        high, low = _sum_by_label(terms, term_labels, k)
        quotient = high / divisor
        product, error = _two_product(quotient, divisor)
        rest = (high - product - error + low - quotient * totals_low) / divisor
        means[:, j] = np.ldexp(quotient + rest, exponent)
    return means, np.ldexp(totals, weight_exponent)


def update_centers(
    centers: np.ndarray,
    counts: np.ndarray,
    X: np.ndarray,
    labels: np.ndarray,
    *,
    sample_weight: np.ndarray | None = None,
) -> tuple[np.ndarray, np.ndarray]:
    """Running means: each center joins its own cluster, with its count for a weight."""
    weights = np.ones(len(X)) if sample_weight is None else sample_weight
    means, counts = cluster_means(
        np.concatenate([X, centers], dtype=np.float64),
        np.concatenate([labels, np.arange(len(centers))]),
        len(centers),
        np.concatenate([weights, counts], dtype=np.float64),
    )
    return np.where(counts[:, None] > 0, means, centers), counts


def relocate(X: np.ndarray, centers: np.ndarray, labels: np.ndarray, weights: np.ndarray) -> int:
    """Move each center without weight, in place, onto the farthest distinct row that has some."""
    empty = np.flatnonzero(np.bincount(labels, weights, len(centers)) == 0)
    if not len(empty):
        return 0
    distances = np.where(weights > 0, squared_distances(X, centers[labels]), 0)
    for n_moved, center in enumerate(empty):
        if not distances.any():
            return n_moved
        centers[center] = X[distances.argmax()]
        distances[squared_distances(X, centers[center]) == 0] = 0
    return len(empty)


def kmeans(
    X: np.ndarray,
    centers: np.ndarray,
    *,
    max_iter: int = 300,
    tol: float = 1e-4,
    sample_weight: np.ndarray | None = None,
) -> Result:
    """Lloyd's algorithm from the given centers."""
    dtype = np.float32 if X.dtype == np.float32 else np.float64
    centers = centers.astype(dtype)
    weights = np.ones(len(X)) if sample_weight is None else sample_weight
    max_shift = _max_shift(X, weights, tol)
    n_iter = 0
    labels = np.full(len(X), -1)
    while n_iter < max_iter:
        n_iter += 1
        old_labels, old_centers = labels, centers
        labels = assign(X, centers)
        means, totals = cluster_means(X, labels, len(centers), sample_weight)
        centers = np.where(totals[:, None] > 0, means, centers).astype(dtype)
        relocate(X, centers, labels, weights)
        shift = squared_distances(centers, old_centers).sum()
        if shift <= max_shift or np.array_equal(labels, old_labels):
            break
    return _finish(X, centers, weights, n_iter)


def macqueen(
    X: np.ndarray,
    init: np.ndarray,
    *,
    max_iter: int = 300,
    tol: float = 1e-4,
    sample_weight: np.ndarray | None = None,
) -> Result:
    """MacQueen's algorithm, from rows, which are members at once, or from centers with none."""
    dtype = np.float32 if X.dtype == np.float32 else np.float64
    centers = (X[init] if init.ndim == 1 else init).astype(dtype).astype(np.float64)
    weights = np.ones(len(X)) if sample_weight is None else sample_weight
    max_shift = _max_shift(X, weights, tol)
    exact: Any = np.frompyfunc(Fraction, 1, 1)
    sums, totals = exact(np.zeros(centers.shape)), exact(np.zeros(len(centers)))
    labels = np.full(len(X), -1)

    def move(row: int, target: int) -> None:
        for cluster, sign in ((labels[row], -1), (target, 1)):
            if cluster >= 0:
                totals[cluster] += sign * Fraction(weights[row])
                sums[cluster] += sign * Fraction(weights[row]) * exact(X[row].astype(np.float64))
                centers[cluster] = sums[cluster] / totals[cluster]
        labels[row] = target

    for cluster, row in enumerate(init if init.ndim == 1 else []):
        if weights[row] > 0 and labels[row] < 0:
            move(row, cluster)
    n_iter = 0
    while n_iter < max_iter:
        n_iter += 1
        old_labels, old_centers = labels.copy(), centers.copy()
        for row in np.flatnonzero(weights).tolist():
            is_last = labels[row] >= 0 and totals[labels[row]] == Fraction(weights[row])
            target = int(squared_distances(X[row], centers).argmin())
            if target != labels[row] and not is_last:
                move(row, target)
        relocate(X, centers, np.maximum(labels, 0), weights)
        shift = squared_distances(centers, old_centers).sum()
        if shift <= max_shift or np.array_equal(labels, old_labels):
            break
    return _finish(X, centers.astype(dtype), weights, n_iter)


def _max_shift(X: np.ndarray, weights: np.ndarray, tol: float) -> float:
    if not tol:
        return 0
    mean = cluster_means(X, np.zeros(len(X), int), 1, weights)[0]
    return tol * np.average(squared_distances(X, mean), weights=weights) / X.shape[1]


def _finish(X: np.ndarray, centers: np.ndarray, weights: np.ndarray, n_iter: int) -> Result:
    labels = assign(X, centers)
    while relocate(X, centers, labels, weights):
        labels = assign(X, centers)
    return Result(
        centers, labels, math.fsum(weights * squared_distances(X, centers[labels])), n_iter
    )


def _uniforms(seed: int) -> Iterator[float]:
    """SplitMix64 (Steele, Lea and Flood), as multiples of 2^-53 in [0, 1)."""
    while True:
        seed = z = (seed + 0x9E3779B97F4A7C15) % 2**64
        z = (z ^ z >> 30) * 0xBF58476D1CE4E5B9 % 2**64
        z = (z ^ z >> 27) * 0x94D049BB133111EB % 2**64
        yield ((z ^ z >> 31) >> 11) / 2**53


def kmeans_plusplus(
    X: np.ndarray,
    n_clusters: int,
    *,
    seed: int,
    sample_weight: np.ndarray | None = None,
    n_local_trials: int | None = None,
) -> np.ndarray:
    """The rows that greedy k-means++ chooses.

    A row's potential is its weight times its squared distance to the centers so far, rounded down
    to whole units so that sums do not depend on their order. The unit is the least power of two
    that keeps n times the largest potential below 2^62. It is chosen anew after the first center,
    and whenever the total has fallen 256-fold.
    """
    n_trials = n_local_trials or 2 + int(math.log(n_clusters))
    weights = np.ones(len(X))
    if sample_weight is not None:
        weights = np.ldexp(sample_weight, -math.frexp(sample_weight.max())[1])
    uniforms = _uniforms(seed)
    distances = np.ones(len(X))
    exponent = total_at_rescale = 0

    def potentials(distances: np.ndarray) -> np.ndarray:
        return np.ldexp(weights * distances, exponent).astype(np.int64)

    chosen: list[int] = []
    while len(chosen) < n_clusters:
        if len(chosen) < 2 or potentials(distances).sum() <= total_at_rescale >> 8:
            largest = math.frexp((weights * distances).max())[1]
            exponent = min(62 - (len(X) - 1).bit_length() - largest, 1023)
            total_at_rescale = int(potentials(distances).sum())
        cumulative = potentials(distances).cumsum()
        if not (total := int(cumulative[-1])):
            break
        draws = [
            min(int(next(uniforms) * total), total - 1) for _ in range(n_trials if chosen else 1)
        ]
        trials = cumulative.searchsorted(draws, side="right")
        outcomes = squared_distances(X, X[trials, None])
        if chosen:
            outcomes = np.minimum(outcomes, distances)
        best = potentials(outcomes).sum(axis=1).argmin() if chosen else 0
        chosen.append(trials[best])
        distances = outcomes[best]
    return np.array(chosen + chosen[:1] * (n_clusters - len(chosen)))
