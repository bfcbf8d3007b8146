"""Matrices that are read a piece at a time: chunked arrays here, and Dask arrays in `_dask`."""

import functools
import sys
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple, TypeVar

import numpy as np

from kmeans_fast._arrays import as_matrix, check_shape, is_chunked
from kmeans_fast._core import binding
from kmeans_fast._geometry import EUCLIDEAN, Geometry, as_measured, is_sparse

PIECE_BYTES = 32 << 20  # larger pieces leave the cache; smaller ones pay more for each read
ROW_OVERHEAD = 48  # bytes of labels, distances and the like for each row of a piece
LEAST_PIECES = 4
SMALL_BYTES = 16 << 20

T = TypeVar("T")
RowFunction = Callable[[Any, int, int], np.ndarray]  # of rows, n_threads and the first's index


class Piece(NamedTuple):
    rows: np.ndarray
    first: int  # the index in X of rows[0]
    weights: np.ndarray | None
    labels: np.ndarray | None  # from the last `relabel`
    n_threads: int


class Pieces:
    """Anything whose rows can be sliced, or the `selection` of the rows of an array."""

    def __init__(
        self, data: Any, n_threads: int, max_memory: int = 0, selection: np.ndarray | None = None
    ) -> None:
        check_shape(tuple(data.shape), "X")
        self.data = data
        self.selection = selection
        self.shape = (data.shape[0] if selection is None else len(selection), data.shape[1])
        self.dtype = as_matrix(np.zeros((1, 1), data.dtype)).dtype
        self.itemsize = self.dtype.itemsize
        self.n_threads = n_threads
        self.max_memory = max_memory
        self.geometry = EUCLIDEAN
        self.weights: Any = None
        self.labels: Any = None

    def __len__(self) -> int:
        return self.shape[0]

    @property
    def is_small(self) -> bool:
        """Enough to be read whole, for a start and a refinement like those of rows in memory."""
        return len(self) * self.shape[1] * self.itemsize <= SMALL_BYTES

    def __getitem__(self, indices: np.ndarray) -> np.ndarray:
        """A copy of a few rows."""
        taken = np.empty((len(indices), self.shape[1]), self.dtype)
        order = np.argsort(indices)
        cuts = np.flatnonzero(np.diff(indices[order] // self._step())) + 1
        for places in np.split(order, cuts):
            wanted = indices[places]
            taken[places] = self._read(slice(int(wanted[0]), int(wanted[-1]) + 1))[
                wanted - wanted[0]
            ]
        return taken

    def begin_fit(self, weights: np.ndarray | None) -> None:
        if self.geometry != EUCLIDEAN:
            raise ValueError(
                "On chunked and Dask arrays, fits and scores take only the euclidean metric with "
                "mean centers. Load X, or map it into memory."
            )
        self.weights = weights

    def least_memory(self, n_clusters: int) -> int:
        """For two sets of labels, the smallest pieces, and the centers with their sums."""
        return 8 * len(self) + (16 * binding.SURVEY_CHUNK + 200 * n_clusters) * (self.shape[1] + 8)

    def reduce(
        self, task: Callable[[Piece], T], combine: Callable[[T, T], T], aligned: bool = False
    ) -> T:
        """Combine the pieces' results in order. Aligned ones start at multiples of SURVEY_CHUNK."""
        return functools.reduce(combine, map(task, self._pieces(aligned)))

    def relabel(
        self,
        centers: np.ndarray,
        task: Callable[[Piece, np.ndarray], T],
        combine: Callable[[T, T], T],
    ) -> T:
        """Like `reduce`, but the task also gets each piece's new labels, which are then kept."""
        kept = np.empty(len(self), np.int32) if self.labels is None else self.labels

        def label_and_keep(piece: Piece) -> T:
            labels = assign_rows(centers, piece.rows, piece.n_threads, piece.first)
            result = task(piece, labels)
            kept[piece.first : piece.first + len(labels)] = labels
            return result

        result = self.reduce(label_and_keep, combine)
        self.labels = kept
        return result

    def take_labels(self, centers: np.ndarray) -> Any:
        """Those of the last `relabel`, which was by these centers, for the user to keep."""
        labels, self.labels = self.labels, None
        return labels

    def apply(self, function: RowFunction, dtype: Any, *columns: int) -> Any:
        """A function that gives one result for each row, on all rows."""
        results = np.empty((len(self), *columns), dtype)
        for rows, first, *_ in self._pieces(aligned=False):
            measured = as_measured(rows, self.geometry, self.n_threads)
            results[first : first + len(rows)] = function(measured, self.n_threads, first)
        return results

    def _step(self) -> int:
        size = min(PIECE_BYTES, self.max_memory // 4 or PIECE_BYTES)
        row_bytes = self.shape[1] * max(self.itemsize, np.dtype(self.data.dtype).itemsize)
        step = min(size // (row_bytes + ROW_OVERHEAD), len(self) // LEAST_PIECES) + 1
        stored = (getattr(self.data, "chunks", None) or (1,))[0]  # each is decoded whole
        return step - step % stored if isinstance(stored, int) and stored < step else step

    def _read(self, rows: slice) -> np.ndarray:
        chosen = rows if self.selection is None else self.selection[rows]
        return as_piece(
            np.asanyarray(self.data[chosen]), (rows.stop - rows.start, self.shape[1]), self.dtype
        )

    def _pieces(self, aligned: bool) -> Iterator[Piece]:
        step = self._step()
        if aligned:
            step += -step % binding.SURVEY_CHUNK
        for first in range(0, len(self), step):
            rows = slice(first, min(first + step, len(self)))
            weights, labels = (a if a is None else a[rows] for a in (self.weights, self.labels))
            yield Piece(self._read(rows), first, weights, labels, self.n_threads)


def as_piece(chunk: Any, shape: tuple[int, ...], dtype: np.dtype) -> np.ndarray:
    """What an array gave for some of its rows, which need not be what it declared."""
    if chunk.shape != shape:
        raise ValueError(f"A chunk of X has shape {chunk.shape}, but X declares {shape} for it.")
    rows = as_matrix(chunk, "A chunk of X") if shape[0] else np.empty(shape, dtype)
    return rows.astype(dtype, copy=False)


def assign_rows(centers: np.ndarray, rows: np.ndarray, n_threads: int, first: int) -> np.ndarray:
    return binding.assign(rows, centers, n_threads, first)


def as_rows(X: Any, n_threads: int, max_memory: int = 0, geometry: Geometry = EUCLIDEAN) -> Any:
    """X for the calls that need not have it in memory: an array, a Matrix or Pieces."""
    pieces: Pieces
    if type(X) is np.ndarray:
        return as_matrix(X) if geometry is EUCLIDEAN else as_measured(X, geometry, n_threads)
    if "dask" in sys.modules and hasattr(type(X), "__dask_graph__") and hasattr(X, "npartitions"):
        from kmeans_fast._dask import DaskPieces

        pieces = DaskPieces(X, n_threads)
    elif not is_sparse(X) and is_chunked(X):
        pieces = Pieces(X, n_threads, max_memory)
    else:
        return as_measured(X, geometry, n_threads)
    pieces.geometry = geometry
    return pieces
