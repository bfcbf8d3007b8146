"""The specification, in plain NumPy: what every compiled path must return.

Labels, centers, distances and k-means++ indices agree with the compiled functions to the bit;
inertia agrees to rounding. Input must be clean: nothing here checks it.
"""

import math
from collections.abc import Iterable, Iterator
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np

CHUNK = 1 << 15  # distances computed at once, few enough to stay in the cache


class Result(NamedTuple):
    centers: np.ndarray
    labels: np.ndarray
    inertia: float
    n_iter: int


def _accumulate(terms: Iterable[np.ndarray], shape: tuple[int, ...]) -> np.ndarray:
    """Term j is added to accumulator j % 8, in order. Then the upper half of the accumulators is
    added to the lower, three times."""
    sums = np.zeros((8, *shape))
    for j, term in enumerate(terms):
        sums[j % 8] += term
    for half in (4, 2, 1):
        sums = sums[:half] + sums[half:]
    return sums[0]


def _differences(a: np.ndarray, b: np.ndarray) -> tuple[Iterator[np.ndarray], tuple[int, ...]]:
    columns = (np.subtract(a[..., j], b[..., j], dtype=np.float64) for j in range(a.shape[-1]))
    return columns, np.broadcast_shapes(a.shape, b.shape)[:-1]


def squared_distances(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """The exact distance, along the last axis of two arrays that broadcast.

    Squared float64 differences are accumulated without fused multiply-add.
    """
    differences, shape = _differences(a, b)
    return _accumulate((difference * difference for difference in differences), shape)


def _in_order(terms: np.ndarray) -> np.ndarray:
    return terms.cumsum(axis=-1)[..., -1]


def _scales(rows: np.ndarray, sparse: bool = False) -> np.ndarray:
    """One over each row's length, and 0 for a row that has no direction."""

    def squared_lengths(factors: Any) -> np.ndarray:
        scaled = rows * np.asarray(factors, np.float64)[..., None]
        return _in_order(scaled * scaled) if sparse else squared_distances(scaled, 0 * scaled)

    with np.errstate(all="ignore"):
        first = squared_lengths(np.ones(rows.shape[:-1]))
        factors = np.where(first < 2.0**-900, 2.0**600, np.where(first > 2.0**900, 2.0**-600, 1))
        scales = factors / np.sqrt(squared_lengths(factors))
    return np.where(scales < np.inf, scales, 0)


def _sparse_squared_distances(
    rows: np.ndarray, stored: np.ndarray, centers: np.ndarray
) -> np.ndarray:
    """The stored columns' squared differences, added in order, plus the center's other squares.

    Those are all its squares less the ones in stored columns, with both sums kept to 106 bits.
    """
    squares = np.square(centers, dtype=np.float64)
    sums = []
    for terms in (squares, squares * stored):
        highs, lows = np.zeros((2, 8, *terms.shape[:-1]))
        for j in range(terms.shape[-1]):
            highs[j % 8], error = _two_sum(highs[j % 8], terms[..., j])
            lows[j % 8] += error
        for i in range(1, 8):
            highs[0], error = _two_sum(highs[0], highs[i])
            lows[0] = lows[0] + error + lows[i]
        sums.append((highs[0], lows[0]))
    others = (sums[0][0] - sums[1][0]) + (sums[0][1] - sums[1][1])
    differences = np.subtract(rows, centers, dtype=np.float64) * stored
    return _in_order(differences * differences) + np.maximum(others, 0)


def _minkowski(a: np.ndarray, b: np.ndarray, p: float) -> np.ndarray:
    """Small whole powers are products, and the others the C library's `pow`."""
    gaps = np.abs(np.subtract(a, b, dtype=np.float64))

    def power(values: np.ndarray, exponent: float) -> np.ndarray:
        if exponent <= 16 and exponent % 1 == 0:
            return math.prod([values] * int(exponent))  # type: ignore[return-value]
        limit = math.inf if exponent < 1 else 2 ** (1023.9 / exponent)
        return np.vectorize(lambda x: math.pow(x, exponent) if x < limit else math.inf, "d")(values)

    def total(units: np.ndarray) -> np.ndarray:
        return _accumulate(np.moveaxis(power(gaps / units[..., None], p), -1, 0), gaps.shape[:-1])

    with np.errstate(all="ignore"):  # a sum that nears the ends of float64 is taken again, scaled
        first = total(np.ones(gaps.shape[:-1]))
        units = np.where((first >= 2.0**-900) & (first <= 2.0**900), 1, gaps.max(axis=-1))
        return units * power(total(np.where(units > 0, units, 1)), 1 / p)


class Space(NamedTuple):
    """How rows are compared with centers."""

    metric: str = "euclidean"
    p: float = 2.0
    sparse: bool = False  # the rows came as CSR, which stores their nonzero values

    @classmethod
    def of(cls, X: Any, metric: str, p: float) -> tuple[np.ndarray, "Space"]:
        if metric == "minkowski":
            metric = {1: "manhattan", 2: "euclidean", math.inf: "chebyshev"}.get(p, metric)
        sparse = hasattr(X, "toarray")
        return X.toarray() if sparse else X, cls(metric, p, sparse)

    def costs(self, rows: np.ndarray, centers: np.ndarray) -> np.ndarray:
        """What labels minimize, along the last axis of two arrays that broadcast.

        For cosine it is the squared distance between the unit rows, which is 2 - 2 cos.
        """
        differences, shape = _differences(rows, centers)
        if self.metric == "manhattan":
            return _accumulate(map(np.abs, differences), shape)
        if self.metric == "hamming":
            return _accumulate((difference != 0 for difference in differences), shape)
        if self.metric == "chebyshev":
            return np.abs(list(differences)).max(axis=0)
        if self.metric == "minkowski":
            return _minkowski(rows, centers, self.p)
        stored = rows != 0 if self.sparse else rows
        directed: Any = True
        if self.metric == "cosine":
            scales = _scales(rows, self.sparse), _scales(centers)
            rows, centers = rows * scales[0][..., None], centers * scales[1][..., None]
            directed = (scales[0] > 0) & (scales[1] > 0)
        if self.sparse:
            return np.where(directed, _sparse_squared_distances(rows, stored, centers), 2)
        costs = squared_distances(rows, centers)
        return costs if directed is True else np.where(directed, costs, 2)

    def distances(self, costs: np.ndarray) -> np.ndarray:
        return np.sqrt(costs) if self.metric == "euclidean" else self.inertia_terms(costs)

    def inertia_terms(self, costs: np.ndarray) -> np.ndarray:
        return costs / 2 if self.metric == "cosine" else costs

    def as_centers(self, rows: np.ndarray) -> np.ndarray:
        dtype = np.float32 if rows.dtype == np.float32 else np.float64
        if self.metric == "cosine":
            rows = rows * _scales(rows, self.sparse)[..., None]
        return rows.astype(dtype)

    def weights(self, X: np.ndarray, sample_weight: np.ndarray | None) -> np.ndarray:
        """For cosine, a row of zeros has none."""
        weights = np.ones(len(X)) if sample_weight is None else sample_weight
        return weights * (_scales(X, self.sparse) > 0) if self.metric == "cosine" else weights

    def cost_chunks(self, X: np.ndarray, centers: np.ndarray) -> Iterator[np.ndarray]:
        centers = np.asfortranarray(centers, np.float64)
        step = CHUNK // len(centers) + 1
        for start in range(0, len(X), step):
            yield self.costs(X[start : start + step, None], centers)

    def assign(self, X: np.ndarray, centers: np.ndarray) -> np.ndarray:
        labels = [chunk.argmin(axis=1) for chunk in self.cost_chunks(X, centers)]
        return np.concatenate(labels).astype(np.int32)


EUCLIDEAN = Space()


def assign(X: Any, centers: np.ndarray, *, metric: str = "euclidean", p: float = 2.0) -> np.ndarray:
    """Each row's nearest center. Ties go to the lowest index."""
    X, space = Space.of(X, metric, p)
    return space.assign(X, centers)


def nearest(
    X: Any, centers: np.ndarray, n_nearest: int = 1, *, metric: str = "euclidean", p: float = 2.0
) -> tuple[np.ndarray, np.ndarray]:
    """Each row's distances to its nearest centers, and their indices."""
    X, space = Space.of(X, metric, p)
    ranks = [c.argsort(axis=1, kind="stable")[:, :n_nearest] for c in space.cost_chunks(X, centers)]
    indices = np.concatenate(ranks).astype(np.int32)
    return space.distances(space.costs(X[:, None], centers[indices])), indices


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


def _median_or_mode(values: np.ndarray, weights: np.ndarray, rule: str) -> float:
    """Weights count in whole units, rounded up, of about 2^-60 of what their sum could be."""
    shift = 61 - (len(values) - 1).bit_length() - math.frexp(weights.max())[1]
    units = np.maximum(np.ceil(np.ldexp(weights, shift)), 1).astype(np.int64)
    distinct, places = np.unique(values.astype(np.float64), return_inverse=True)
    totals = np.zeros(len(distinct), np.int64)
    np.add.at(totals, places, units)
    if rule == "mode":
        return distinct[totals.argmax()]
    twice = 2 * totals.cumsum()
    low, high = (distinct[twice.searchsorted(totals.sum(), side)] for side in ("left", "right"))
    return low + (high - low) / 2


def cluster_centers(
    X: np.ndarray, labels: np.ndarray, old: np.ndarray, weights: np.ndarray, space: Space, rule: str
) -> np.ndarray:
    """Each cluster's center by the rule. One without weight, or without a direction, stays."""
    if rule == "auto":
        rule = {"manhattan": "median", "hamming": "mode"}.get(space.metric, "mean")
    factors = None if (weights == 1).all() else weights
    if space.metric == "cosine":  # the sum of the unit rows, as a weighted sum of the rows
        factors = np.ldexp(weights, -math.frexp(weights.max())[1]) * _scales(X, space.sparse)
    means, totals = cluster_means(X, labels, len(old), factors)
    means = means if space.metric == "cosine" else means.astype(old.dtype)
    centers = old.copy()
    for c in np.flatnonzero(totals):
        members = np.flatnonzero((labels == c) & (weights > 0)) if rule != "mean" else labels[:0]
        if rule == "medoid":
            centers[c] = space.as_centers(X[members[space.costs(X[members], means[c]).argmin()]])
        elif rule != "mean":
            centers[c] = [
                _median_or_mode(values, weights[members], rule) for values in X[members].T
            ]
        elif space.metric != "cosine" or _scales(means[c]):
            centers[c] = space._replace(sparse=False).as_centers(means[c])
    return centers


def relocate(
    X: np.ndarray,
    centers: np.ndarray,
    labels: np.ndarray,
    weights: np.ndarray,
    space: Space = EUCLIDEAN,
) -> int:
    """Move each center without weight, in place, onto the farthest distinct row that has some."""
    empty = np.flatnonzero(np.bincount(labels, weights, len(centers)) == 0)
    if not len(empty):
        return 0
    costs = np.where(weights > 0, space.costs(X, centers[labels]), 0)
    rows = X
    if space.metric == "cosine":  # rounding a unit row to float32 does not make it another
        costs[costs < 2.0**-44] = 0
        rows = X * _scales(X, space.sparse)[:, None]
    for n_moved, center in enumerate(empty):
        if not costs.any():
            return n_moved
        farthest = costs.argmax()
        centers[center] = rows[farthest]
        costs[(rows == rows[farthest]).all(axis=1)] = 0
    return len(empty)


def kmeans(
    X: Any,
    centers: np.ndarray,
    *,
    max_iter: int = 300,
    tol: float = 1e-4,
    metric: str = "euclidean",
    p: float = 2.0,
    center: str = "auto",
    sample_weight: np.ndarray | None = None,
) -> Result:
    """Lloyd's algorithm from the given centers. If it cycles, it ends in its best state."""
    X, space = Space.of(X, metric, p)
    centers = centers.astype(np.float32 if X.dtype == np.float32 else np.float64)
    centers = space._replace(sparse=False).as_centers(centers)
    weights = space.weights(X, sample_weight)
    max_shift = _max_shift(space.as_centers(X) if tol else X, weights, tol * (metric != "hamming"))
    may_cycle = space.metric not in ("euclidean", "cosine") or center not in ("auto", "mean")
    visited: list[np.ndarray] = []
    n_iter = 0
    labels = np.full(len(X), -1)
    while n_iter < max_iter:
        n_iter += 1
        old_labels, old_centers = labels, centers
        labels = space.assign(X, centers)
        centers = cluster_centers(X, labels, centers, weights, space, center)
        relocate(X, centers, labels, weights, space)
        shift = squared_distances(centers, old_centers).sum()
        if shift == 0 or np.array_equal(labels, old_labels):
            break
        if any(np.array_equal(centers, state) for state in visited):
            centers = min(visited, key=lambda c: _inertia(X, c, space.assign(X, c), weights, space))
            break
        if shift <= max_shift:
            break
        visited += [centers] * may_cycle
    return _finish(X, centers, weights, n_iter, space)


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
    weights = weights / weights.max()
    return tol * np.average(squared_distances(X, mean), weights=weights) / X.shape[1]


def _inertia(
    X: np.ndarray, centers: np.ndarray, labels: np.ndarray, weights: np.ndarray, space: Space
) -> float:
    return math.fsum(weights * space.inertia_terms(space.costs(X, centers[labels])))


def _finish(
    X: np.ndarray, centers: np.ndarray, weights: np.ndarray, n_iter: int, space: Space = EUCLIDEAN
) -> Result:
    labels = space.assign(X, centers)
    while relocate(X, centers, labels, weights, space):
        labels = space.assign(X, centers)
    return Result(centers, labels, _inertia(X, centers, labels, weights, space), n_iter)


def swap_medoids(distances: np.ndarray, medoids: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """k-medoids: each block of 32 rows in turn makes its best swap, for as long as one helps."""
    medoids, n = medoids.copy(), len(distances)

    def loss(chosen: np.ndarray) -> float:
        return math.fsum(weights * distances[chosen].min(axis=0))

    block = n_quiet = 0
    while n_quiet < math.ceil(n / 32):
        rows = [
            i for i in range(32 * block, min(32 * block + 32, n)) if weights[i] and i not in medoids
        ]
        swaps = [np.where(medoids == old, row, medoids) for row in rows for old in medoids]
        best = min(swaps, key=loss, default=medoids)
        if loss(best) < loss(medoids) * (1 - 2.0**-36):
            medoids, n_quiet = best, 0
        else:
            block, n_quiet = (block + 1) % math.ceil(n / 32), n_quiet + 1
    return medoids


def _uniforms(seed: int) -> Iterator[float]:
    """SplitMix64 (Steele, Lea and Flood), as multiples of 2^-53 in [0, 1)."""
    while True:
        seed = z = (seed + 0x9E3779B97F4A7C15) % 2**64
        z = (z ^ z >> 30) * 0xBF58476D1CE4E5B9 % 2**64
        z = (z ^ z >> 27) * 0x94D049BB133111EB % 2**64
        yield ((z ^ z >> 31) >> 11) / 2**53


def kmeans_plusplus(
    X: Any,
    n_clusters: int,
    *,
    seed: int,
    metric: str = "euclidean",
    p: float = 2.0,
    sample_weight: np.ndarray | None = None,
    n_local_trials: int | None = None,
) -> np.ndarray:
    """The rows that greedy k-means++ chooses.

    A row's potential is its weight times its cost to the centers so far, rounded down
    to whole units so that sums do not depend on their order. The unit is the least power of two
    that keeps n times the largest potential below 2^62. It is chosen anew after the first center,
    and whenever the total has fallen 256-fold.
    """
    n_trials = n_local_trials or 2 + int(math.log(n_clusters))
    X, space = Space.of(X, metric, p)
    weights = space.weights(X, sample_weight)
    weights = np.ldexp(weights, -math.frexp(weights.max())[1])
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
        outcomes = space.costs(X, space.as_centers(X[trials, None]))
        if chosen:
            outcomes = np.minimum(outcomes, distances)
        best = potentials(outcomes).sum(axis=1).argmin() if chosen else 0
        chosen.append(trials[best])
        distances = outcomes[best]
    return np.array(chosen + chosen[:1] * (n_clusters - len(chosen)))
