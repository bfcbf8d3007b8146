"""k-means|| (Bahmani and others, 2012): candidates from a few passes, then k-means on those.

Each row's random number comes from its index, so the result does not depend on the pieces.
"""

import math
from functools import partial
from operator import add

import numpy as np

from kmeans_fast._arrays import in_center_dtype
from kmeans_fast._core import binding
from kmeans_fast._pieces import Piece, Pieces

ROUNDS = 4
LEAST_PER_ROUND = 32  # for small k, where more candidates cost next to nothing
CANDIDATE_ITERATIONS = 20

Candidates = tuple[np.ndarray, np.ndarray]  # rows and their priorities, in the order of X


def parallel_start(pieces: Pieces, largest_weight: float, n_clusters: int, seed: int) -> np.ndarray:
    candidates = None
    for turn in range(ROUNDS + 1):
        count = max(n_clusters, LEAST_PER_ROUND) if turn else 1
        draw = partial(_draw, candidates, count, largest_weight, seed, turn * len(pieces))
        rows = in_center_dtype(pieces.reduce(draw, partial(_join, count))[0], pieces)
        candidates = rows if candidates is None else np.vstack([candidates, rows])
    assert candidates is not None
    if len(candidates) <= n_clusters:  # the fit moves the copies to any rows that are left
        return np.resize(candidates, (n_clusters, pieces.shape[1]))
    bits = 52 - len(pieces).bit_length()
    weights = pieces.reduce(partial(_weigh, candidates, largest_weight, bits), add)
    fields, _ = binding.fit_alone(
        candidates, n_clusters, None, np.ldexp(weights, -52), seed, 1, CANDIDATE_ITERATIONS, 0, 0,
        pieces.n_threads, None,
    )  # fmt: skip
    return fields[0]


def _draw(
    candidates: np.ndarray | None, count: int, largest: float, seed: int, offset: int, piece: Piece
) -> Candidates:
    """Priority sampling by weight times squared distance, on the square roots."""
    chances = 1 / (1 - binding.uniforms(seed, offset + piece.first, len(piece.rows)))
    priorities = np.sqrt(chances if piece.weights is None else piece.weights / largest * chances)
    if candidates is not None:
        priorities *= binding.nearest(piece.rows, candidates, 1, piece.n_threads)[0][:, 0]
    return _highest(piece.rows, priorities, count)


def _highest(rows: np.ndarray, priorities: np.ndarray, count: int) -> Candidates:
    least = np.partition(priorities, -count)[-count] if len(rows) > count else 0
    kept = np.flatnonzero(priorities >= max(least, math.ulp(0)))
    return rows[kept], priorities[kept]


def _join(count: int, left: Candidates, right: Candidates) -> Candidates:
    return _highest(np.vstack([left[0], right[0]]), np.hstack([left[1], right[1]]), count)


def _weigh(candidates: np.ndarray, largest: float, bits: int, piece: Piece) -> np.ndarray:
    """The weight nearest to each candidate, in whole units that add without rounding."""
    labels = binding.assign(piece.rows, candidates, piece.n_threads)
    units = None if piece.weights is None else np.ceil(np.ldexp(piece.weights / largest, bits))
    return np.bincount(labels, units, len(candidates)).astype(np.float64)
