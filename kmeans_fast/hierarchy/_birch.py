"""BIRCH's tree of clustering features (Zhang, Ramakrishnan and Livny, 1996).

A feature is a weight, a mean and the sum of squared deviations from it, which unlike the paper's
sums of squares do not cancel far from the origin.
"""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from kmeans_fast._core import binding, hierarchy
from kmeans_fast._hardware import check_fits

FIRST_NODES = 4
# Means are kept relative to the first row, or as near to it as this many thresholds. Should that
# row be an outlier, the others are then rounded by a millionth of the threshold at most.
FARTHEST_ORIGIN = 2.0**32
LEAST_GROWTH = 1.1  # of the threshold, in a rebuild
JOINED_SHARE = 0.4  # of the subclusters, that the new threshold lets join their nearest
ADVICE = "Set max_subclusters, or else a higher threshold or a lower branching_factor."
ARRAYS = ("means", "weights", "squares", "children", "n_entries", "next_leaves")


@dataclass
class FeatureTree:
    """The arrays are by node and then by entry. A node has room for one entry too many."""

    threshold: float
    origin: np.ndarray
    means: np.ndarray
    weights: np.ndarray
    squares: np.ndarray
    children: np.ndarray  # each entry's node, or -1 in a leaf
    n_entries: np.ndarray
    next_leaves: np.ndarray  # from node 0 on, until -1
    root: int = 0
    n_nodes: int = 1
    depth: int = 0
    n_subclusters: int = 0

    @classmethod
    def empty(cls, threshold: float, branching_factor: int, origin: np.ndarray) -> Self:
        entries = 1, branching_factor + 1
        check_fits(FIRST_NODES * entries[1] * (len(origin) + 3) * 8, "The tree", ADVICE)
        return cls(
            threshold,
            origin,
            np.zeros((*entries, len(origin))),
            np.zeros(entries),
            np.zeros(entries),
            np.zeros(entries, np.int64),
            np.zeros(1, np.int64),
            np.full(1, -1, np.int64),
        )

    @classmethod
    def for_rows(cls, X: Any, threshold: float, branching_factor: int) -> Self:
        limit, first = FARTHEST_ORIGIN * threshold, X[np.arange(1)][0].astype(np.float64)
        return cls.empty(threshold, branching_factor, first.clip(-limit, limit))

    def to_plain(self) -> dict[str, Any]:
        return vars(self) | {name: getattr(self, name)[: self.n_nodes] for name in ARRAYS}

    def subclusters(self) -> tuple[np.ndarray, np.ndarray]:
        """Their means relative to the origin, and their weights and squares."""
        leaves = [0]
        while (leaf := self.next_leaves[leaves[-1]]) >= 0:
            leaves.append(leaf)
        places, entries = np.nonzero(np.arange(self.means.shape[1]) < self.n_entries[leaves, None])
        chosen = np.array(leaves)[places], entries
        return self.means[chosen], np.column_stack([self.weights[chosen], self.squares[chosen]])

    def after(self, X: Any, max_subclusters: int, n_threads: int) -> Self:
        """A new tree, that also has these checked rows."""
        tree, first = type(self)(**vars(self)), 0
        while first < len(X):
            first = tree._insert(X, first, tree.origin, None, max_subclusters)
            while tree.n_subclusters > max_subclusters:
                tree = tree._rebuilt(n_threads)
        return tree

    def _insert(
        self, X: Any, first: int, origin: np.ndarray, moments: np.ndarray | None, most: int
    ) -> int:
        """Into new and larger arrays."""
        capacity = 3 * self.n_nodes // 2 + self.depth + FIRST_NODES
        check_fits(capacity * self.means[0].nbytes, "The tree", ADVICE)
        for name in ARRAYS:
            old = getattr(self, name)[: self.n_nodes]
            setattr(self, name, new := np.zeros((capacity, *old.shape[1:]), old.dtype))
            new[: len(old)] = old
        return hierarchy.insert_features(self, X, first, origin, moments, most)

    def _rebuilt(self, n_threads: int) -> Self:
        means, moments = self.subclusters()
        gaps, neighbors = (found[:, 1] for found in binding.nearest(means, means, 2, n_threads))
        weights, squares = (moments + moments[neighbors]).T
        squares += gaps**2 * (moments[:, 0] * moments[neighbors, 0] / weights)
        threshold = np.sqrt(np.quantile(squares / weights, JOINED_SHARE))
        threshold = max(float(threshold), LEAST_GROWTH * self.threshold)
        tree, first = self.empty(threshold, self.means.shape[1] - 1, self.origin), 0
        while first < len(means):
            first = tree._insert(means, first, np.zeros_like(self.origin), moments, len(means))
        return tree
