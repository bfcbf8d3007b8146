"""CURE (Guha, Rastogi and Shim, 1998): clusters as a few scattered rows, shrunk toward the mean."""

from typing import NamedTuple

import numpy as np

from kmeans_fast._core import binding, hierarchy
from kmeans_fast._loop import too_few_rows
from kmeans_fast._warnings import warn
from kmeans_fast.hierarchy._linkage import exact_origin
from kmeans_fast.hierarchy._trees import numbered, top_nodes

# Outliers merge slowly. So the clusters that are still tiny are dropped once their number is down
# to a share of the rows, and again those that are very small near the end. The paper's share of a
# third would drop whole clusters that are sparser than the others.
EARLY_SHARE, LEAST_EARLY_ROWS = 0.05, 3
LATE_CLUSTERS = 3  # for each one that is wanted
LEAST_LATE_SHARE = 0.1  # of the mean size
# But a small cluster stays if this many rows are that many times nearer than any large one.
ISLAND_ROWS, ISLAND_GAP = 8, 4


class Options(NamedTuple):
    n_representatives: int
    shrink: float
    remove_outliers: bool
    n_partitions: int
    partition_reduction: float


class CureResult(NamedTuple):
    labels: np.ndarray
    tree: np.ndarray
    representatives: np.ndarray
    representative_labels: np.ndarray
    outliers: np.ndarray


class Clusters:
    """The arrays are by slot: the row that a cluster began as."""

    def __init__(self, rows: np.ndarray, options: Options) -> None:
        self.rows, self.shrink = rows, options.shrink
        widest = np.argsort(-np.ptp(rows, axis=0), kind="stable")[:2]
        self.column, self.across = widest[[0, -1]]  # by which searches rule clusters out
        self.means = rows.copy()
        self.points = rows.copy()  # by row: where it stands as a representative
        self.sizes = np.ones(len(rows), np.int64)
        most = min(options.n_representatives, len(rows))
        self.chosen = np.arange(len(rows))[:, None].repeat(most, axis=1)
        self.pairs, self.heights = [np.empty((0, 2), np.int64)], [np.empty(0)]

    def merge(self, alive: np.ndarray, n_left: float) -> np.ndarray:
        """Return the slots that are left."""
        alive = alive[np.lexsort((alive, self.means[alive, self.column]))]
        n_left = min(max(int(n_left), 1), len(alive))
        self.note(*hierarchy.merge_representatives(self, alive, n_left))
        return np.sort(alive[:n_left])

    def note(self, pairs: np.ndarray, heights: np.ndarray) -> None:
        self.pairs.append(pairs)
        self.heights.append(heights)

    def without_small(self, alive: np.ndarray, least: float, k: int, n_threads: int) -> np.ndarray:
        sizes = self.sizes[alive]
        stays = sizes >= min(least, np.sort(sizes)[-min(k, len(sizes))])
        if not stays.all():
            small, large = self.means[alive[~stays]], self.representatives(alive[stays])[0]
            gaps = binding.nearest(small, self.points[large], 1, n_threads)[0][:, 0]
            rank = min(ISLAND_ROWS, len(self.rows))
            stays[~stays] = (
                gaps > ISLAND_GAP * binding.nearest(small, self.rows, rank, n_threads)[0][:, -1]
            )
        return alive[stays]

    def representatives(self, alive: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Their rows, and their clusters' places in `alive`."""
        is_used = np.arange(self.chosen.shape[1]) < self.sizes[alive, None]
        return self.chosen[alive][is_used], np.nonzero(is_used)[0]


def cure(X: np.ndarray, sample: np.ndarray, k: int, options: Options, n_threads: int) -> CureResult:
    """Cluster the sample of the checked rows, and label all by their nearest representative."""
    origin = exact_origin(X[sample])
    clusters, n = Clusters(X[sample] - origin, options), len(sample)
    alive = np.arange(n)
    if options.n_partitions > 1:
        parts = [alive[i :: options.n_partitions] for i in range(min(options.n_partitions, n))]
        least = -(-LATE_CLUSTERS * k * 2 // len(parts))
        alive = np.concatenate(
            [clusters.merge(a, max(len(a) / options.partition_reduction, least, k)) for a in parts]
        )
    if options.remove_outliers:
        alive = clusters.merge(alive, max(n * EARLY_SHARE, LATE_CLUSTERS * k))
        alive = clusters.without_small(alive, LEAST_EARLY_ROWS, k, n_threads)
        alive = clusters.merge(alive, LATE_CLUSTERS * k)
        alive = clusters.without_small(
            alive, LEAST_LATE_SHARE * clusters.sizes[alive].mean(), k, n_threads
        )
    alive = clusters.merge(alive, k)
    chosen, places = clusters.representatives(alive)
    points = clusters.points[chosen] + origin
    nearest = binding.assign(X, points, n_threads)

    # The dropped clusters hang above the root, where they vanish from the tree for lack of rows.
    n_merges = sum(map(len, clusters.heights))
    root = clusters.merge(alive, 1)
    dropped = np.flatnonzero((clusters.sizes > 0) & (np.arange(n) != root))
    clusters.note(np.column_stack([root.repeat(len(dropped)), dropped]), np.zeros(len(dropped)))
    pairs = np.concatenate(clusters.pairs)
    heights = np.maximum.accumulate(np.concatenate(clusters.heights))
    tops = top_nodes(
        hierarchy.as_linkage(pairs, heights, np.arange(n)), np.arange(n - 1) < n_merges
    )

    # In the tree, a row keeps its own place unless its label says otherwise.
    leaves = chosen[nearest]
    leaves[sample] = np.where(tops == tops[leaves[sample]], np.arange(n), leaves[sample])
    labels = numbered(np.append(places[nearest], places))
    if (n_found := labels[: len(X)].max() + 1) < k:
        warn(too_few_rows(n_found, k))
    return CureResult(
        labels[: len(X)],
        hierarchy.as_linkage(pairs, heights, leaves),
        points,
        labels[len(X) :],
        np.sort(sample[np.isin(tops, tops[dropped], kind="table")]),
    )
