"""CHAMELEON (Karypis, Han and Kumar, 1999): merging pieces of the graph of nearest neighbors.

The paper cuts the graph with METIS, and bisects every cluster to learn how well it is connected
inside. Here the pieces come from Ward's tree, which respects narrow gaps better, and a cluster is
judged by all its edges, whose totals simply add up in a merge.
"""

import heapq
from collections.abc import Iterator
from math import inf, log
from typing import NamedTuple

import numpy as np

from kmeans_fast._core import binding, hierarchy, job
from kmeans_fast._loop import too_few_rows
from kmeans_fast._warnings import warn
from kmeans_fast.hierarchy._linkage import linkage, near_origin
from kmeans_fast.hierarchy._trees import cut, distinct_rows

# Smaller pieces follow finer shapes, but their edges say less about the density.
PIECE_ROWS, LEAST_PIECE_ROWS = 30, 6
LEAST_PIECES, MOST_PIECES, PIECES_PER_CLUSTER = 30, 1000, 4
NEIGHBORS, LEAST_NEIGHBORS, ROWS_PER_NEIGHBOR = 20, 3, 10  # more would span the gaps in a small X
MOST_TREE_COLUMNS = 8  # with more, the screen beats a k-d tree
QUERIED_ROWS = 1024  # at once, so that Ctrl-C gets in between
LEAST_SHARE = 0.1  # of the mean size; a smaller cluster is noise
SHORTEST = 1e-300


class Options(NamedTuple):
    n_neighbors: int | None
    alpha: float
    n_pieces: int | None
    min_cluster_size: int | None


class Edges(NamedTuple):
    """Those within one cluster, or between two."""

    number: int
    length: float  # of all together
    shortest: tuple[float, int, int]  # its length, and the pieces that it joins

    def plus(self, other: "Edges") -> "Edges":
        shortest = min(self.shortest, other.shortest)
        return Edges(self.number + other.number, self.length + other.length, shortest)


NO_EDGES = Edges(0, 0, (inf, 0, 0))


def chameleon(X: np.ndarray, k: int, options: Options, n_threads: int) -> np.ndarray:
    """The tree over checked rows."""
    distinct, leaves = distinct_rows(X)
    if len(distinct) < k:
        warn(too_few_rows(len(distinct), k))
    if len(distinct) == 1:
        return hierarchy.as_linkage(np.empty((0, 2), np.int64), np.empty(0), leaves)
    rows, n = near_origin(X, distinct), len(distinct)
    usual = min(NEIGHBORS, max(n // ROWS_PER_NEIGHBOR, LEAST_NEIGHBORS))
    lengths, neighbors = _neighbors(rows, min(options.n_neighbors or usual, n - 1), n_threads)
    usual = min(max(n // PIECE_ROWS, LEAST_PIECES), MOST_PIECES, n // LEAST_PIECE_ROWS)
    usual = max(usual, PIECES_PER_CLUSTER * k)
    pieces = _pieces(rows, neighbors, min(options.n_pieces or usual, n), n_threads)
    # Unless told otherwise, a part of the graph that stands alone is no noise, however small.
    least, least_alone = (
        options.min_cluster_size or LEAST_SHARE * len(X) / k,
        options.min_cluster_size or 0,
    )
    along = _merge_along_edges(*_edges_of(pieces, neighbors, lengths), options.alpha)
    merges = [(a, b, least) for a, b in along]
    merges += [(a, b, least_alone) for a, b in _bridges(rows, pieces, n_threads)]
    pairs = _noise_first(merges, np.bincount(pieces[leaves]))
    return hierarchy.as_linkage(pairs, 1 / np.arange(len(pairs), 0, -1), pieces[leaves])


def _neighbors(rows: np.ndarray, count: int, n_threads: int) -> tuple[np.ndarray, np.ndarray]:
    """The rows are distinct, so each one's nearest is itself."""
    if rows.shape[1] > MOST_TREE_COLUMNS:
        lengths, neighbors = binding.nearest(rows, rows, count + 1, n_threads)
        return lengths[:, 1:], neighbors[:, 1:]
    from concurrent.futures import ThreadPoolExecutor

    from scipy.spatial import KDTree

    tree = KDTree(rows)
    lengths, neighbors = np.empty((len(rows), count)), np.empty((len(rows), count), np.int32)

    def query(part: np.ndarray) -> None:
        lengths[part], neighbors[part] = tree.query(rows[part], range(2, count + 2))

    # Not the tree's own workers: after Ctrl-C they would write to freed memory.
    with ThreadPoolExecutor(n_threads or job.default_threads()) as pool:
        list(pool.map(query, np.array_split(tree.indices, len(rows) // QUERIED_ROWS + 1)))
    return lengths, neighbors


def _pieces(rows: np.ndarray, neighbors: np.ndarray, count: int, n_threads: int) -> np.ndarray:
    """Ward's clusters, each taken apart where the graph does not hold it together."""
    from scipy.sparse import csr_array
    from scipy.sparse.csgraph import connected_components

    labels = cut(linkage(rows, n_threads=n_threads or None), count)
    is_inside = labels[neighbors] == labels[:, None]
    starts = np.append(0, np.cumsum(is_inside.sum(axis=1)))
    graph = csr_array((np.ones(starts[-1]), neighbors[is_inside], starts), (len(rows),) * 2)
    return connected_components(graph, directed=False)[1].astype(np.int64)


def _edges_of(
    pieces: np.ndarray, neighbors: np.ndarray, lengths: np.ndarray
) -> tuple[list[Edges], list[dict[int, Edges]]]:
    """By piece: the edges within it, and those to each other piece."""
    count = int(pieces.max()) + 1
    lengths = np.maximum(lengths / (lengths.max() or 1), SHORTEST)
    is_inside = pieces.astype(np.int32)[neighbors] == pieces[:, None]
    numbers = np.bincount(pieces, is_inside.sum(axis=1)).astype(int).tolist()
    totals = np.bincount(pieces, lengths.sum(axis=1, where=is_inside)).tolist()
    within = [Edges(*both, NO_EDGES.shortest) for both in zip(numbers, totals, strict=True)]
    rows, ranks = np.nonzero(~is_inside)
    a, b, lengths = pieces[rows], pieces[neighbors[rows, ranks]], lengths[rows, ranks]
    keys, links = np.unique(np.minimum(a, b) * count + np.maximum(a, b), return_inverse=True)
    least = np.full(len(keys), inf)
    np.minimum.at(least, links, lengths)
    between: list[dict[int, Edges]] = [{} for _ in range(count)]
    columns = *np.divmod(keys, count), np.bincount(links), np.bincount(links, lengths), least
    for i, j, number, total, shortest in zip(*(c.tolist() for c in columns), strict=True):
        between[i][j] = between[j][i] = Edges(number, total, (shortest, i, j))
    return within, between


def _affinity(a: Edges, b: Edges, link: Edges, alpha: float) -> float:
    """The logarithm of relative interconnectivity times relative closeness to the power alpha.

    Closeness is one over the mean length of some edges. Clusters that differ in it are penalized.
    """
    if not (a.number and b.number):  # a single row, which goes first, by its shortest edge
        return inf
    of_a, of_b, of_link = (edges.number / edges.length for edges in (a, b, link))
    of_both = (a.number * of_a + b.number * of_b) / (a.number + b.number)
    interconnectivity = log(link.number) - log(min(a.number, b.number))
    return interconnectivity + alpha * (log(of_link) - log(of_both)) - abs(log(of_a) - log(of_b))


def _merge_along_edges(
    within: list[Edges], between: list[dict[int, Edges]], alpha: float
) -> Iterator[tuple[int, int]]:
    """Each merge as the two pieces that its shortest edge joins. A new cluster gets a new index."""

    def offers(a: int) -> list[tuple[float, tuple[float, int, int], int, int]]:
        links = ((b, link) for b, link in between[a].items() if b < a)
        return [(-_affinity(within[a], within[b], e, alpha), e.shortest, a, b) for b, e in links]

    queue = sorted(offer for a in range(len(within)) for offer in offers(a))
    while queue:
        _, shortest, a, b = heapq.heappop(queue)
        if b not in between[a]:
            continue
        yield shortest[1:]
        new = len(within)
        links: dict[int, Edges] = {}
        within.append(within[a].plus(within[b]).plus(between[a].pop(b)))
        del between[b][a]
        for old in (a, b):
            while between[old]:
                other, link = between[old].popitem()
                del between[other][old]
                links[other] = between[other][new] = link.plus(links.get(other, NO_EDGES))
        between.append(links)
        for offer in offers(new):
            heapq.heappush(queue, offer)


def _bridges(rows: np.ndarray, pieces: np.ndarray, n_threads: int) -> list[list[int]]:
    """For parts of the graph that no edge joins: a spanning tree of the pieces, shortest first."""
    means, counts = np.zeros((pieces.max() + 1, rows.shape[1])), np.zeros(pieces.max() + 1)
    binding.update_centers(means, counts, rows, pieces.astype(np.int32), None, n_threads)
    pairs, lengths = hierarchy.spanning_tree(means, n_threads)
    return pairs[np.argsort(lengths, kind="stable")].tolist()


def _noise_first(merges: list[tuple[int, int, float]], sizes: np.ndarray) -> np.ndarray:
    """The merges that join two clusters. Those that take in a small one move to the front."""
    owners = np.arange(len(sizes))
    minor: list[tuple[int, int]] = []
    major: list[tuple[int, int]] = []
    for a, b, least in merges:
        if (kept := owners[a]) != (gone := owners[b]):
            (minor if min(sizes[kept], sizes[gone]) < least else major).append((a, b))
            sizes[kept] += sizes[gone]
            owners[owners == gone] = kept
    return np.array(minor + major, np.int64).reshape(-1, 2)
