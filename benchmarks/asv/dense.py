"""Dense Euclidean k-means, beside the NumPy reference where that finishes in seconds."""

import os
import warnings
from collections.abc import Iterator

import numpy as np

import kmeans_fast
from kmeans_fast import reference

ITERATIONS = 5
MAX_REFERENCE_WORK = 2e8  # n * d * k
LIBRARIES = ("kmeans_fast", "reference")
SHAPES = ((2_000, 64, 10), (200_000, 3, 16), (20_000, 32, 256), (20_000, 512, 1024))


def thread_counts() -> Iterator[int]:
    """1, 2, 4 and so on, and then all cores."""
    cores = os.cpu_count() or 1
    yield from (1 << power for power in range((cores - 1).bit_length()))
    yield cores


class _Blobs:
    def make(self, shape: tuple[int, int, int], dtype: str, library: str = "kmeans_fast") -> None:
        n, d, self.k = shape
        if library == "reference" and n * d * self.k > MAX_REFERENCE_WORK:
            raise NotImplementedError  # asv's way to skip
        warnings.simplefilter("ignore", kmeans_fast.ConvergenceWarning)
        rng = np.random.default_rng(0)
        means = rng.uniform(100, 156, (50, d))
        self.X = np.empty((n, d), dtype)
        for rows in np.array_split(self.X, 100):  # in pieces, to leave the peak to the benchmark
            rows[:] = rng.normal(means[rng.integers(50, size=len(rows))], 12)
        self.centers = self.X[: self.k].astype(np.float32 if dtype == "float32" else np.float64)
        self.library = reference if library == "reference" else kmeans_fast

    def fit(self, **options: int) -> None:
        options |= {"max_iter": ITERATIONS, "tol": 0}
        if self.library is reference:
            reference.kmeans(self.X, self.centers, **options)
        else:
            kmeans_fast.kmeans(self.X, self.k, init=self.centers, **options)


class Fit(_Blobs):
    params = (SHAPES, ("float32", "float64", "float16", "uint8"), LIBRARIES)
    param_names = ("n, d, k", "dtype", "library")
    setup = _Blobs.make

    def time_lloyd(self, *params: object) -> None:
        self.fit()

    def peakmem_lloyd(self, *params: object) -> None:
        self.fit()


class Passes(_Blobs):
    params = (SHAPES, ("float32",), LIBRARIES)
    param_names = Fit.param_names
    setup = _Blobs.make

    def time_assign(self, *params: object) -> None:
        self.library.assign(self.X, self.centers)

    def time_nearest(self, *params: object) -> None:
        self.library.nearest(self.X, self.centers, 5)

    def time_update_centers(self, *params: object) -> None:
        labels = np.arange(len(self.X)) % self.k
        self.library.update_centers(self.centers, np.ones(self.k), self.X, labels)

    def time_kmeans_plusplus(self, *params: object) -> None:
        seed = {"seed" if self.library is reference else "random_state": 0}
        self.library.kmeans_plusplus(self.X, self.k, **seed)


class Threads(_Blobs):
    params = (SHAPES[1:], tuple(thread_counts()))
    param_names = ("n, d, k", "threads")

    def setup(self, shape: tuple[int, int, int], n_threads: int) -> None:
        self.make(shape, "float32")

    def time_lloyd(self, shape: tuple[int, int, int], n_threads: int) -> None:
        self.fit(n_threads=n_threads)

    def peakmem_lloyd(self, shape: tuple[int, int, int], n_threads: int) -> None:
        self.fit(n_threads=n_threads)
