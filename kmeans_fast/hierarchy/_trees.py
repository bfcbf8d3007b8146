"""Making and cutting linkage matrices."""

from typing import Any

import numpy as np

from kmeans_fast._arrays import FLOAT64, as_array
from kmeans_fast._core import binding, hierarchy
from kmeans_fast._options import check_int, check_tolerance


def check_rows(n_rows: int, least: int = 2) -> None:
    if not least <= n_rows <= binding.MAX_CLUSTERS:
        raise ValueError(
            f"A tree takes from {least} to {binding.MAX_CLUSTERS:,} rows, but X has "
            f"{n_rows} sample(s)."
        )


def distinct_rows(X: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The first index of each distinct row, and each row's place among those."""
    firsts = hierarchy.first_copies(X)
    is_first = firsts == np.arange(len(X))
    return np.flatnonzero(is_first), (np.cumsum(is_first) - 1)[firsts]


def inverse_of(order: np.ndarray) -> np.ndarray:
    places = np.empty(len(order), np.int64)
    places[order] = np.arange(len(order))
    return places


def sorted_tree(pairs: np.ndarray, heights: np.ndarray, leaves: np.ndarray) -> np.ndarray:
    """From merges of which none is lower than, or listed before, those that it builds on."""
    order = np.argsort(heights, kind="stable")
    return hierarchy.as_linkage(pairs[order], heights[order], leaves)


def as_tree(tree: Any) -> np.ndarray:
    """A checked linkage matrix, or that of a fitted model."""
    if hasattr(tree, "fit") and (tree := getattr(tree, "linkage_", None)) is None:
        raise ValueError("tree is a model without linkage_: it is not fitted, or builds no tree.")
    tree = as_array(tree, "tree")
    if tree.ndim != 2 or tree.shape[1] != 4 or tree.dtype.kind not in "iuf":
        raise ValueError(f"tree must be a linkage matrix of 4 columns, not of shape {tree.shape}.")
    children, n = tree[:, :2], len(tree) + 1
    if (
        not np.array_equal(np.sort(children, axis=None), np.arange(2 * n - 2))
        or (children.T >= np.arange(n, 2 * n - 1)).any()
        or np.isnan(tree[:, 2]).any()
    ):
        raise ValueError(
            "tree is not a linkage matrix: each row must join two earlier nodes that no other row "
            "joins, at a height that is not NaN."
        )
    return np.asarray(tree, FLOAT64)


def top_nodes(tree: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    return hierarchy.top_nodes(tree[:, :2].astype(np.int64, order="C"), wanted.view(np.uint8))


def numbered(names: np.ndarray) -> np.ndarray:
    """Labels from 0, in the order in which the names first appear."""
    _, firsts, codes = np.unique(names, return_index=True, return_inverse=True)
    return inverse_of(np.argsort(firsts)).astype(np.int32)[codes]


def cut(tree: Any, n_clusters: int | None = None, *, height: float | None = None) -> np.ndarray:
    """Label the leaves of a tree, given either a number of clusters or a height.

    Parameters
    ----------
    tree : array-like of shape (n_leaves - 1, 4), or a fitted model that has `linkage_`
    n_clusters : int, optional
        The last ``n_clusters - 1`` merges are undone, so there are that many even if heights tie.
    height : float, optional
        The merges above it are undone, and any that build on them.

    Returns
    -------
    labels : int32 ndarray of shape (n_leaves,)
        From 0, in the order of the clusters' first leaves.
    """
    tree = as_tree(tree)
    if (n_clusters is None) == (height is None):
        raise ValueError("Give either n_clusters or height.")
    if height is None:
        n_merges = len(tree) + 1 - check_int(n_clusters, "n_clusters", most=len(tree) + 1)
        return numbered(top_nodes(tree, np.arange(len(tree)) < n_merges))
    return numbered(top_nodes(tree, tree[:, 2] <= check_tolerance(height, "height")))
