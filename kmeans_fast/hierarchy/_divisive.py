"""Trees from the top down, by 2-means."""

import heapq
from typing import Any, NamedTuple

import numpy as np

from kmeans_fast._arrays import as_matrix, in_center_dtype
from kmeans_fast._core import binding, hierarchy
from kmeans_fast._fit import open_stepper
from kmeans_fast._loop import KMeansResult, Loop, too_few_rows
from kmeans_fast._options import RandomSource, as_seed, check_threads
from kmeans_fast._queries import nearest_one
from kmeans_fast._starts import TrainingSet, draw_start
from kmeans_fast._warnings import warn
from kmeans_fast.hierarchy._trees import check_rows, inverse_of, sorted_tree


def divisive(
    X: Any, *, random_state: RandomSource = None, n_threads: int | None = None
) -> np.ndarray:
    """Split the rows in two by k-means, and each part again, as far as single rows.

    A node's height is the root of twice its inertia, so two rows part at their distance, and
    cutting the tree always splits the cluster that has the greatest inertia next.

    Parameters
    ----------
    X : array-like of shape (n_samples, n_features)
    random_state, n_threads
        As in `kmeans`.

    Returns
    -------
    float64 ndarray of shape (n_samples - 1, 4)
        As from `linkage`.
    """
    n_threads, seed = check_threads(n_threads), as_seed(random_state)
    X = as_matrix(X)
    check_rows(len(X))
    binding.check_values(X, None, n_threads)
    order, ranges, ceilings = np.arange(len(X)), np.array([[0, len(X)]]), np.array([np.inf])
    pairs, heights = [], []
    while len(ranges):
        middles, found = hierarchy.halve_all(X, order, ranges, seed, n_threads)
        heights.append(np.minimum(found, ceilings))  # against rounding
        pairs.append(np.column_stack([ranges[:, 0], middles]))
        halves = np.column_stack([pairs[-1], middles, ranges[:, 1]]).reshape(-1, 2)
        can_split = halves[:, 1] - halves[:, 0] > 1
        ranges, ceilings = halves[can_split], heights[-1].repeat(2)[can_split]
    return sorted_tree(
        np.concatenate(pairs[::-1]), np.concatenate(heights[::-1]), inverse_of(order)
    )


class Bisection(NamedTuple):
    """Node 0 is the root, and split i makes the nodes 2i + 1 and 2i + 2."""

    centers: np.ndarray  # by node
    splits: np.ndarray  # by node: its split, or -1 for a cluster
    clusters: np.ndarray  # their nodes, from left to right

    def descend(self, X: Any, n_threads: int, first_row: int = 0) -> np.ndarray:
        """Each row's cluster, by the nearer of two centers at each split."""
        top = self.centers[1:3] if len(self.splits) > 1 else self.centers
        sides = binding.assign(X, top, n_threads, first_row)  # which also checks X
        nodes = np.zeros(len(X), np.int64)
        waiting = [] if self.splits[0] < 0 else _parts(1, np.arange(len(X)), sides)
        while waiting:
            node, rows = waiting.pop()
            if (first := 2 * self.splits[node] + 1) < 0:
                nodes[rows] = node
                continue
            pair, sides = self.centers[first : first + 2], np.zeros(len(rows), np.int32)
            if (pair[0] != pair[1]).any():
                sides = nearest_one(X, pair, n_threads, rows)[1]
            waiting += _parts(first, rows, sides)
        labels = np.empty(len(self.splits), np.int32)
        labels[self.clusters] = np.arange(len(self.clusters))
        return labels[nodes]


def _parts(first: int, rows: np.ndarray, sides: np.ndarray) -> list[tuple[int, np.ndarray]]:
    parts = [(first + side, rows[np.flatnonzero(sides == side)]) for side in range(2)]
    return [part for part in parts if len(part[1])]


class Bisector:
    """Splits the cluster that is first by inertia, or by size, until there are enough."""

    def __init__(self, data: TrainingSet, init: Any, n_init: int, loop: Loop, seed: int) -> None:
        self.data, self.init, self.n_init, self.loop, self.seed = data, init, n_init, loop, seed
        self.members = {0: np.arange(len(data.X))}
        self.centers: list[np.ndarray] = []
        self.inertias: list[float] = []
        self.parents: list[int] = []  # by split
        self.concerns: dict[str, None] = {}

    def run(self, n_clusters: int, by_size: bool) -> None:
        first = in_center_dtype(self.data.X[np.arange(1)], self.data.X)
        whole = Loop(1, 0, 0, None).run(open_stepper(self.data, 1), first)[0]
        self.centers, self.inertias = [whole.centers[0]], [whole.inertia]
        # A barren cluster, whose rows cannot be told apart, goes behind all others.
        queue = [(False, 0.0, 0)]
        while len(queue) < n_clusters:
            is_barren, _, node = heapq.heappop(queue)
            if is_barren:  # and so are all others: the new cluster stays empty
                n_distinct = sum(len(rows) > 0 for rows in self.members.values())
                self.concerns[too_few_rows(n_distinct, n_clusters)] = None
                self._add(self.centers[node], self.members[node], self.inertias[node])
                self._add(self.centers[node], self.members[node][:0], 0)
            elif (centers := self._fit(node)) is not None:
                self._split(self.members[node], centers)
            else:
                heapq.heappush(queue, (True, -len(self.members[node]), node))
                continue
            self.parents.append(node)
            del self.members[node]
            for child in range(len(self.centers) - 2, len(self.centers)):
                size = len(self.members[child])
                score = size if by_size or is_barren else self.inertias[child]
                heapq.heappush(queue, (is_barren, -score, child))
        for concern in self.concerns:
            warn(concern)

    def _add(self, center: np.ndarray, rows: np.ndarray, inertia: float) -> None:
        self.members[len(self.centers)] = rows
        self.centers.append(center)
        self.inertias.append(inertia)

    def _split(self, rows: np.ndarray, centers: np.ndarray) -> None:
        X, weights, _, n_threads, _ = self.data
        distances, sides = nearest_one(X, centers, n_threads, rows)
        costs = np.square(distances) if weights is None else np.square(distances) * weights[rows]
        for side, center in enumerate(centers):
            places = np.flatnonzero(sides == side)
            self._add(center, rows[places], float(costs[places].sum()))

    def _fit(self, node: int) -> np.ndarray | None:
        """Two centers, unless the cluster's rows cannot be told apart."""
        rows, weights = self.members[node], self.data.weights
        rows = rows if weights is None else rows[weights[rows] > 0]
        data = self.data._replace(selection=rows)
        if len(rows) < 2:
            return None
        try:
            stepper = open_stepper(data, 2)
        except ValueError:  # X as a whole has passed, so these rows' distances underflow
            return None
        seed = binding.seed_of_start(self.seed, node)
        results: list[KMeansResult] = [
            self.loop.run(stepper, draw_start(self.init, data, stepper, 2, seed, i).centers)[0]
            for i in range(self.n_init)
        ]
        best = min(results, key=lambda result: result.inertia)
        self.concerns |= dict.fromkeys(self.loop.concerns(best, 0))
        return best.centers if best.sizes.all() else None

    def results(self) -> tuple[Bisection, np.ndarray, float, np.ndarray]:
        """The splits, the labels, the inertia, and the tree over the clusters."""
        splits = np.full(len(self.centers), -1)
        splits[self.parents] = np.arange(len(self.parents))
        clusters: list[int] = []
        first_clusters, waiting = np.empty(len(splits), np.int64), [0]
        while waiting:
            first_clusters[node := waiting.pop()] = len(clusters)
            if splits[node] < 0:
                clusters.append(node)
            else:
                waiting += [2 * splits[node] + 2, 2 * splits[node] + 1]
        labels = np.empty(len(self.data.X), np.int32)
        for label, node in enumerate(clusters):
            labels[self.members[node]] = label
        inertias = np.array(self.inertias)
        heights = np.maximum.accumulate(np.sqrt(inertias[self.parents[::-1]]) * np.sqrt(2))
        pairs = first_clusters[1:].reshape(-1, 2)[::-1]
        tree = sorted_tree(pairs, heights, np.arange(len(clusters)))
        bisection = Bisection(np.array(self.centers), splits, np.array(clusters))
        return bisection, labels, float(inertias[clusters].sum()), tree
