"""Dask arrays. Rows and labels stay on the workers.

Every task is a pure function of a chunk and some centers, so whatever a lost worker held can be
computed again, to the same bits.
"""

import functools
import itertools
from collections.abc import Callable
from typing import Any

import dask
import dask.array as da
import numpy as np

from kmeans_fast._arrays import as_matrix
from kmeans_fast._core import binding
from kmeans_fast._pieces import Piece, Pieces, RowFunction, T, assign_rows

FAN_IN = 8  # results that one task combines


class DaskPieces(Pieces):
    def __init__(self, data: Any, n_threads: int) -> None:
        if hasattr(data, "to_dask_array"):
            data = data.to_dask_array(lengths=True)
        if np.isnan(data.shape).any():
            data = data.copy().compute_chunk_sizes()
        # Dask runs a task on each core already.
        super().__init__(data, n_threads or 1)
        self.lazy = data.rechunk({1: -1}).map_blocks(
            _convert, self.dtype, meta=np.empty((0, 0), self.dtype)
        )
        self.rows = self.lazy

    def __getitem__(self, indices: np.ndarray) -> np.ndarray:
        return np.ascontiguousarray(self.rows[indices].compute())

    def begin_fit(self, weights: np.ndarray | None) -> None:
        if weights is not None:
            self.weights = da.from_array(weights, self.rows.chunks[:1], name=False)
        # A cluster spills to disk what does not fit. The local schedulers would run out of memory.
        if hasattr(getattr(dask.base.get_scheduler(), "__self__", None), "scheduler_info"):
            self.rows, self.weights = dask.persist(self.rows, self.weights)

    def reduce(
        self, task: Callable[[Piece], T], combine: Callable[[T, T], T], aligned: bool = False
    ) -> T:
        return self._tree(task, combine, aligned).compute(optimize_graph=False)

    def relabel(
        self,
        centers: np.ndarray,
        task: Callable[[Piece, np.ndarray], T],
        combine: Callable[[T, T], T],
    ) -> T:
        labels = self._apply(self.rows, functools.partial(assign_rows, centers), np.int32)
        result = self._tree(task, combine, False, labels)
        self.labels, result = dask.persist(labels, result, optimize_graph=False)
        return result.compute()

    def take_labels(self, centers: np.ndarray) -> Any:
        """Lazy, and tied to the user's array alone, so that they outlive the cluster if it does."""
        self.labels = None
        return self.apply(functools.partial(assign_rows, centers.copy()), np.int32)

    def apply(self, function: RowFunction, dtype: Any, *columns: int) -> Any:
        return self._apply(self.lazy, function, dtype, *columns)

    def _apply(self, rows: Any, function: RowFunction, dtype: Any, *columns: int) -> Any:
        meta = np.empty((0, *columns), dtype)
        firsts = da.from_array(np.cumsum((0, *rows.chunks[0][:-1])), 1)
        return da.blockwise(
            _apply_to_chunk, "ik" if columns else "i",
            _shipped(function), "", rows, "ij", firsts, "i", self.n_threads, None,
            (meta.dtype, columns), None,
            new_axes={"k": columns[0]} if columns else None, concatenate=True, align_arrays=False,
            adjust_chunks={"i": rows.chunks[0]}, meta=meta,
        )  # fmt: skip

    def _tree(self, task: Any, combine: Any, aligned: bool, *more: Any) -> Any:
        arrays = [self.rows, self.weights, self.labels, *more]
        edges = np.cumsum((0, *self.rows.chunks[0]))
        if aligned:  # so fewer than SURVEY_CHUNK rows travel across each edge
            edges[:-1] -= edges[:-1] % binding.SURVEY_CHUNK
            edges = np.unique(edges)
            sizes = tuple(np.diff(edges).tolist())
            arrays = [array if array is None else array.rechunk({0: sizes}) for array in arrays]
        chunks = [
            itertools.repeat(None) if array is None else array.to_delayed(False).ravel()
            for array in arrays
        ]
        task = dask.delayed(functools.partial(_run, task, self.n_threads), traverse=False)
        results = [
            dask.delayed(_call)(task, first, *parts)
            for first, size, *parts in zip(edges.tolist(), np.diff(edges), *chunks, strict=False)
            if size
        ]
        join = dask.delayed(functools.partial(functools.reduce, combine))
        while len(results) > 1:
            results = [join(results[i : i + FAN_IN]) for i in range(0, len(results), FAN_IN)]
        return results[0]


def _shipped(function: RowFunction) -> Any:
    """As one item in the graph, so that its centers travel once to each worker."""
    return da.from_delayed(dask.delayed(function, traverse=False), (), object)


def _call(function: Callable[..., T], *arguments: Any) -> T:
    return function(*arguments)


def _convert(chunk: np.ndarray, dtype: np.dtype) -> np.ndarray:
    return as_matrix(chunk) if len(chunk) else np.empty(chunk.shape, dtype)


def _apply_to_chunk(
    function: RowFunction, rows: np.ndarray, first: np.ndarray, n_threads: int, form: Any
) -> np.ndarray:
    dtype, columns = form
    if not len(rows):
        return np.empty((0, *columns), dtype)
    return function(as_matrix(rows), n_threads, int(first[0]))


def _run(task: Callable[..., T], n_threads: int, first: int, rows: np.ndarray, *vectors: Any) -> T:
    # What comes off the wire may be unaligned.
    weights, labels, *more = (v if v is None else np.require(v, requirements="CA") for v in vectors)
    return task(Piece(as_matrix(rows), first, weights, labels, n_threads), *more)
