"""The passes that a PieceStepper asks for, with the bits that rows in memory would give.

Cluster sums are exact, so they add in any order. Moments and inertia are not, but the core adds
them in a binary tree over the row numbers. Each piece computes the subtrees that it holds whole.
"""

from collections.abc import Callable, Iterator
from functools import partial
from operator import add
from typing import Any, NamedTuple

import numpy as np

from kmeans_fast._core import binding
from kmeans_fast._pieces import Piece, Pieces


class Subtree(NamedTuple):
    first: int
    size: int  # a power of two, and a divisor of `first`
    value: Any


class Passes:
    def __init__(self, pieces: Pieces) -> None:
        self.pieces = pieces

    def take(self, indices: np.ndarray) -> np.ndarray:
        return self.pieces[indices]

    def survey(self, origin: np.ndarray, weight_scale: float) -> np.ndarray:
        totals = self._total(partial(_survey, origin, weight_scale), _join_surveys)
        if isinstance(totals, ValueError):
            raise totals
        return np.array(totals)

    def assign(self, centers: np.ndarray, outline: Any, afresh: bool) -> tuple[np.ndarray, int]:
        """The change in the clusters' sums, and the number of rows that moved."""
        if afresh:
            self.pieces.labels = None
        change, n_moved = self.pieces.relabel(centers, partial(_sum_moves, outline), _add_pairs)
        return np.array(change), n_moved

    def measure(self, centers: np.ndarray) -> float:
        inertia = self._total(partial(_measure, centers), add)
        if inertia == np.inf:
            raise ValueError("The weighted sum of the squared distances in X overflows float64.")
        return inertia

    def farthest(self, centers: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
        """The rows that `count` empty centers may move to, in order, and their labels."""
        rows, labels = self.pieces.reduce(
            partial(_farthest, centers, count), partial(_join_farthest, centers, count)
        )
        return np.array(rows), np.array(labels)

    def _total(self, task: Callable[[Piece], Any], join: Callable[[Any, Any], Any]) -> Any:
        subtrees = self.pieces.reduce(
            partial(_subtrees, task), partial(_join_subtrees, join), aligned=True
        )
        total = subtrees.pop().value
        while subtrees:
            total = join(subtrees.pop().value, total)
        return total


def _runs(first: int, stop: int) -> Iterator[tuple[int, int]]:
    """The largest subtrees that cover these rows. Only the last chunk of X may be short."""
    stop += -stop % binding.SURVEY_CHUNK
    while first < stop:
        size = min(first & -first or stop, 1 << (stop - first).bit_length() - 1)
        yield first, size
        first += size


def _subtrees(task: Callable[[Piece], Any], piece: Piece) -> list[Subtree]:
    subtrees = []
    for first, size in _runs(piece.first, piece.first + len(piece.rows)):
        part = slice(first - piece.first, first - piece.first + size)
        weights, labels = (a if a is None else a[part] for a in (piece.weights, piece.labels))
        value = task(Piece(piece.rows[part], first, weights, labels, piece.n_threads))
        subtrees.append(Subtree(first, size, value))
    return subtrees


def _join_subtrees(join: Any, left: list[Subtree], right: list[Subtree]) -> list[Subtree]:
    joined = list(left)
    for subtree in right:
        while joined and joined[-1].size == subtree.size and subtree.first & subtree.size:
            first, size, value = joined.pop()
            subtree = Subtree(first, 2 * size, join(value, subtree.value))
        joined.append(subtree)
    return joined


def _survey(origin: np.ndarray, weight_scale: float, piece: Piece) -> np.ndarray | ValueError:
    try:
        return binding.survey_piece(
            piece.rows, piece.weights, weight_scale, origin.copy(), piece.n_threads, piece.first
        )
    except ValueError as error:  # returned, so that the first bad row wins and not the quickest
        return error


def _join_surveys(left: Any, right: Any) -> Any:
    for side in (left, right):
        if isinstance(side, ValueError):
            return side
    by_field: Any = (np.minimum, np.maximum, np.minimum, add, add)
    with np.errstate(all="ignore"):  # the core reports overflow
        return np.array([join(a, b) for join, a, b in zip(by_field, left, right, strict=True)])


def _sum_moves(outline: Any, piece: Piece, labels: np.ndarray) -> tuple[np.ndarray, int]:
    change = binding.sum_moves(
        piece.rows, piece.weights, piece.labels, labels, outline, piece.n_threads
    )
    return change, int(np.count_nonzero(labels != piece.labels))


def _add_pairs(left: Any, right: Any) -> tuple[np.ndarray, int]:
    return left[0] + right[0], left[1] + right[1]


def _measure(centers: np.ndarray, piece: Piece) -> float:
    assert piece.labels is not None
    return binding.measure_piece(piece.rows, piece.weights, piece.labels, centers, piece.n_threads)


def _farthest(centers: np.ndarray, count: int, piece: Piece) -> tuple[np.ndarray, np.ndarray]:
    rows, _, weights, labels, n_threads = piece
    assert labels is not None
    chosen = binding.farthest_in_piece(rows, weights, labels, centers, count, n_threads)
    return rows[chosen], labels[chosen]


def _join_farthest(centers: np.ndarray, count: int, left: Any, right: Any) -> Any:
    rows, labels = (np.concatenate(pair) for pair in zip(left, right, strict=True))
    return _farthest(centers, count, Piece(rows, 0, None, labels, 1)) if len(rows) else left
