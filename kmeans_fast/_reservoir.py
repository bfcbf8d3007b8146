"""A bounded, weighted sample of a stream, by priority sampling (Duffield, Lund and Thorup).

A row's priority is its weight over a random number that its place in the stream decides. The rows
with the highest priorities are kept, and the lowest of those is the threshold.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from kmeans_fast._core import binding
from kmeans_fast._geometry import data_of

# So many rows for each center, within these limits.
ROWS_PER_CENTER, LEAST_ROWS_PER_CENTER = 32, 4
LEAST_ROWS, MOST_DENSE_BYTES = 4096, 64 << 20


@dataclass
class Reservoir:
    rows: Any  # dense, with a row for each slot; or CSR, with a row for each slot in use
    weights: np.ndarray
    keys: np.ndarray  # negated priorities, as a heap; 0 for an unused slot
    slots: np.ndarray  # of each key

    @classmethod
    def for_centers(cls, k: int, d: int, dtype: np.dtype, sparse: bool) -> "Reservoir":
        size = max(ROWS_PER_CENTER * k, LEAST_ROWS)
        if not sparse:
            size = max(
                min(size, MOST_DENSE_BYTES // (d * dtype.itemsize)), LEAST_ROWS_PER_CENTER * k
            )
        rows = _csr((0, d), dtype=dtype) if sparse else np.zeros((size, d), dtype)
        return cls(rows, np.zeros(size), np.zeros(size), np.arange(size))

    def to_plain(self) -> tuple[Any, ...]:
        rows = self.rows
        if not isinstance(rows, np.ndarray):
            rows = ((rows.data, rows.indices, rows.indptr), rows.shape)
        return rows, self.weights, self.keys, self.slots

    @classmethod
    def from_plain(cls, plain: tuple[Any, ...]) -> "Reservoir":
        """With arrays of its own, since joblib may have mapped the stored ones read-only."""
        rows = _csr(*plain[0], copy=True) if isinstance(plain[0], tuple) else np.array(plain[0])
        return cls(rows, *map(np.array, plain[1:]))

    def copy(self) -> "Reservoir":
        return self.from_plain(self.to_plain())

    @property
    def is_whole(self) -> bool:
        """Whether it still holds every row that has weight."""
        return self.keys[0] == 0

    def sample(self) -> tuple[Any, np.ndarray]:
        """Rows, and weights with which any sum over them estimates that over the stream."""
        slots = np.sort(self.slots[1:][self.keys[1:] < 0])
        return self.rows[slots], np.maximum(self.weights[slots], -self.keys[0])

    def stack(self, *parts: Any) -> Any:
        """Some rows below others, in the form of its own."""
        if isinstance(self.rows, np.ndarray):
            dense = [part if isinstance(part, np.ndarray) else part.toarray() for part in parts]
            return np.concatenate(dense, dtype=self.rows.dtype, casting="unsafe")
        from scipy.sparse import vstack

        return vstack([_csr(part.astype(self.rows.dtype, copy=False)) for part in parts], "csr")

    def offer(self, X: Any, weights: np.ndarray | None, seed: int, first: int) -> None:
        if isinstance(self.rows, np.ndarray):
            binding.offer_rows(
                self.rows, self.weights, self.keys, self.slots, X, weights, seed, first
            )
            return
        weights = np.ones(len(X)) if weights is None else weights
        keys = -weights / (1 - binding.uniforms(seed, first, len(X)))
        entrants = np.flatnonzero(keys < self.keys[0])
        if not len(entrants):
            return
        size, n_used = len(self.keys), self.rows.shape[0]
        old_keys = np.empty(size)
        old_keys[self.slots] = self.keys
        keys = np.concatenate([old_keys[:n_used], keys[entrants]])
        kept = np.sort(np.argsort(keys, kind="stable")[:size])
        rows = self.stack(self.rows, data_of(X)[entrants])[kept]
        weights = np.concatenate([self.weights[:n_used], weights[entrants]])[kept]
        keys, weights = (np.pad(values, (0, size - len(kept))) for values in (keys[kept], weights))
        slots = np.argsort(-keys, kind="stable")
        self.rows, self.weights, self.keys, self.slots = rows, weights, keys[slots], slots


def _csr(*arguments: Any, **options: Any) -> Any:
    from scipy.sparse import csr_array

    return csr_array(*arguments, **options)
