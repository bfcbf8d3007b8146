"""Dask arrays. Rows and labels stay on the workers.

Every task is a pure function of a chunk and some centers, so whatever a lost worker held can be
computed again, to the same bits.
"""

import functools
import itertools
import operator
import uuid
from collections.abc import Callable
from typing import Any

import dask
import dask.array as da
import numpy as np
from dask.delayed import Delayed
from dask.highlevelgraph import HighLevelGraph
from dask.task_spec import List, Task, TaskRef

from kmeans_fast._arrays import as_matrix
from kmeans_fast._core import binding
from kmeans_fast._geometry import Geometry, as_measured
from kmeans_fast._pieces import Piece, Pieces, RowFunction, T, as_piece, assign_rows

FAN_IN = 16  # results that one task combines


class DaskPieces(Pieces):
    def __init__(self, data: Any, n_threads: int) -> None:
        if hasattr(data, "to_dask_array"):  # a frame, whose dtype follows from its columns'
            meta = as_matrix(data._meta_nonempty)[:0]
            data = data.map_partitions(_frame_rows, meta.dtype, meta=meta)
        if np.isnan(data.shape).any():
            data = data.copy().compute_chunk_sizes()
        # Dask runs a task on each core already.
        super().__init__(data, n_threads or 1)
        data = data.rechunk({1: -1})
        self.lazy = data.map_blocks(_convert, self.dtype, meta=np.empty((0, 0), self.dtype))
        self.rows = self.lazy

    def __getitem__(self, indices: np.ndarray) -> np.ndarray:
        """A task for each chunk that has some. Indexing the array would take three."""
        order, edges = np.argsort(indices), np.cumsum((0, *self.rows.chunks[0]))
        parts = np.split(indices[order], indices[order].searchsorted(edges[1:-1]))
        chunks = self.rows.to_delayed(optimize_graph=False)[:, 0]
        found = dask.compute(*(chunks[i][p - edges[i]] for i, p in enumerate(parts) if len(p)))
        taken = np.empty((len(indices), self.shape[1]), self.dtype)
        taken[order] = np.concatenate([taken[:0], *found])
        return taken

    def begin_fit(self, weights: np.ndarray | None) -> None:
        super().begin_fit(None)
        if weights is not None:
            self.weights = da.from_array(weights, self.rows.chunks[:1], name=False)
        # A cluster spills to disk what does not fit. The local schedulers would run out of memory.
        if hasattr(getattr(dask.base.get_scheduler(), "__self__", None), "scheduler_info"):
            self.rows, self.weights = dask.persist(self.rows, self.weights)

    def reduce(
        self, task: Callable[[Piece], T], combine: Callable[[T, T], T], aligned: bool = False
    ) -> T:
        return _compute(self._tree(task, combine, aligned))

    def relabel(
        self,
        centers: np.ndarray,
        task: Callable[[Piece, np.ndarray], T],
        combine: Callable[[T, T], T],
    ) -> T:
        labels = self._apply(self.rows, functools.partial(assign_rows, centers), np.int32)
        result = self._tree(task, combine, False, labels)
        self.labels, result = dask.persist(labels, result, optimize_graph=False)
        found = result.dask[result.key]  # a second graph would take as long again as a small pass
        return found.result() if hasattr(found, "result") else _compute(result)

    def take_labels(self, centers: np.ndarray) -> Any:
        """Lazy, and tied to the user's array alone, so that they outlive the cluster if it does."""
        self.labels = None
        return self.apply(functools.partial(assign_rows, centers.copy()), np.int32)

    def apply(self, function: RowFunction, dtype: Any, *columns: int) -> Any:
        measuring = functools.partial(_in_geometry, self.geometry, function)
        return self._apply(self.lazy, measuring, dtype, *columns)

    # The graphs are written out, since the layers of the array API would triple the tasks.

    def _apply(self, rows: Any, function: RowFunction, dtype: Any, *columns: int) -> Any:
        name = _name("label")
        graph: dict[Any, Any] = {}
        edges = np.cumsum((0, *rows.chunks[0])).tolist()
        for i, first in enumerate(edges[:-1]):
            key = (name, i, *(0 for _ in columns))
            arguments = (function, TaskRef((rows.name, i, 0)), self.n_threads, first)
            graph[key] = Task(key, _apply_to_chunk, *arguments, np.empty((0, *columns), dtype))
        return da.Array(
            HighLevelGraph.from_collections(name, graph, [rows]),
            name,
            (rows.chunks[0], *((size,) for size in columns)),
            meta=np.empty((0, *columns), dtype),
        )

    def _tree(self, task: Any, combine: Any, aligned: bool, *more: Any) -> Delayed:
        arrays = [self.rows, self.weights, self.labels, *more]
        edges = np.cumsum((0, *self.rows.chunks[0]))
        name = _name("pass")
        graph: dict[Any, Any] = {}
        # To align the pieces, fewer than SURVEY_CHUNK rows travel across each edge.
        cuts = edges.copy()
        cuts[:-1] -= cuts[:-1] % (binding.SURVEY_CHUNK if aligned else 1)
        results: list[tuple[str, int]] = []
        for first, stop in itertools.pairwise(np.unique(cuts).tolist()):
            parts = [_cut(graph, array, edges, first, stop) for array in arrays]
            key = (name, len(results))
            graph[key] = Task(key, _run, task, self.n_threads, first, *parts)
            results.append(key)
        while len(results) > 1:
            groups = [results[i : i + FAN_IN] for i in range(0, len(results), FAN_IN)]
            results = [(name, len(graph) + i) for i in range(len(groups))]
            for key, group in zip(results, groups, strict=True):
                graph[key] = Task(key, functools.reduce, combine, List(*map(TaskRef, group)))
        sources = [array for array in arrays if array is not None]
        return Delayed(
            results[0], HighLevelGraph.from_collections(name, graph, sources), layer=name
        )


def _name(prefix: str) -> str:
    return f"kmeans-{prefix}-{uuid.uuid4().hex}"


def _compute(result: Delayed) -> Any:
    return result.compute(optimize_graph=False)


def _cut(graph: dict[Any, Any], array: Any, edges: np.ndarray, first: int, stop: int) -> Any:
    """The parts of chunks that hold these rows. All but the last are cut where they lie."""
    if array is None:
        return None
    parts: list[Any] = []
    for i in range(edges.searchsorted(first, "right") - 1, edges.searchsorted(stop)):
        chunk = TaskRef((array.name, i, *(0,) * (array.ndim - 1)))
        rows = slice(max(first - int(edges[i]), 0), stop - int(edges[i]))
        if stop > edges[i + 1]:
            key = _name("edge")
            graph[key] = Task(key, operator.getitem, chunk, rows)
            parts.append(TaskRef(key))
        else:
            parts.append(Task(None, operator.getitem, chunk, rows))
    return List(*parts)


def _frame_rows(frame: Any, dtype: np.dtype) -> np.ndarray:
    return as_matrix(frame) if len(frame) else np.empty(frame.shape, dtype)


def _convert(chunk: np.ndarray, dtype: np.dtype, block_info: Any) -> np.ndarray:
    return as_piece(chunk, block_info[None]["chunk-shape"], dtype)


def _in_geometry(
    geometry: Geometry, function: RowFunction, rows: np.ndarray, n_threads: int, first: int
) -> np.ndarray:
    return function(as_measured(rows, geometry, n_threads), n_threads, first)


def _apply_to_chunk(
    function: RowFunction, rows: np.ndarray, n_threads: int, first: int, if_empty: np.ndarray
) -> np.ndarray:
    return function(as_matrix(rows), n_threads, first) if len(rows) else if_empty


def _run(task: Callable[..., T], n_threads: int, first: int, *arrays: Any) -> T:
    rows, weights, labels, *more = (parts and _join(parts) for parts in arrays)
    return task(Piece(rows, first, weights, labels, n_threads), *more)


def _join(parts: list[np.ndarray]) -> np.ndarray:
    """What comes off the wire may be unaligned."""
    return np.require(parts[0] if len(parts) == 1 else np.concatenate(parts), None, ["C", "A"])
