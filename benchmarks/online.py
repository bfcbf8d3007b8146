"""Running means, streams, large data and batches, beside their peers. Times are in milliseconds.

python benchmarks/online.py [TABLE ...]
"""

import hashlib
import multiprocessing
import re
import resource
import tempfile
import time
from functools import partial
from pathlib import Path
from typing import Any

import datasets
import numpy as np
from race import SETS, starting_centers
from sklearn import cluster
from threadpoolctl import threadpool_limits
from timing import Table, best_times, figure, print_tables, timed, versus

import kmeans_fast

GB = 1 << 30


def macqueen() -> Table:
    yield ["Workload", "First pass", "Mean of 10 passes", "scikit-learn's iteration", "Speed-up"]
    for workload in [*SETS["main"].split(), "diamonds:30", "movies:50", "words:2048"]:
        name, k = workload.split(":")
        X = datasets.load(name)
        start = starting_centers(X, int(k), 0)
        fit = partial(kmeans_fast.kmeans, X, int(k), init=start, algorithm="macqueen", tol=0)
        stamps: list[float] = []
        stamp = lambda step: stamps.append(time.perf_counter())  # noqa: B023, E731
        passes = []
        for _ in range(2 if X.size > 1e6 else 20):
            stamps[:] = [time.perf_counter()]
            fit(max_iter=10, n_threads=1, callback=stamp)
            passes.append((1000 * (stamps[1] - stamps[0]), 1000 * np.diff(stamps).mean()))
        with threadpool_limits(1):
            few, more = (
                timed(partial(cluster.KMeans(int(k), init=start, max_iter=n, tol=0).fit, X), 1)[0]
                for n in (1, 7)
            )
        first, mean = np.min(passes, axis=0)
        yield [workload, figure(first), *versus(mean, (more - few) / 6)]


def minibatch() -> Table:
    """Means over seeds. Inertia is relative to a full fit without refinement.

    scikit-learn takes many seconds on the long inputs, so there it has one seed.
    """
    yield ["Workload", "Ours", "Inertia", "scikit-learn's", "Inertia"]
    for workload in [*SETS["main"].split(), "diamonds:30", "movies:50", "codes:512", "tiles:64"]:
        name, k = workload.split(":")
        X = datasets.load(name)
        seeds = range(8 if X.size * int(k) < 3e8 else 3 if int(k) < 1000 else 1)
        full = np.mean(
            [kmeans_fast.kmeans(X, int(k), refine=False, random_state=s).inertia for s in seeds]
        )
        cells = [workload]
        for kind in (kmeans_fast.MiniBatchKMeans, cluster.MiniBatchKMeans):
            if kind is cluster.MiniBatchKMeans and len(X) > 60_000:
                seeds = range(1)
            began = time.perf_counter()
            inertias = [kind(int(k), random_state=s).fit(X).inertia_ for s in seeds]
            cells.append(figure(1000 * (time.perf_counter() - began) / len(seeds)))
            cells.append(f"{np.mean(inertias) / full - 1:+.1%}")
        yield cells


def _feed(kind: Any, X: np.ndarray, k: int, size: int) -> Any:
    model = kind(k, random_state=0).partial_fit(X[: max(size, 3 * k)])
    for start in range(0, len(X), size):
        model.partial_fit(X[start : start + size])
    return model


def streams() -> Table:
    """Seeding and reviews included. The last column compares the inertia on the whole input."""
    yield ["Input", "k", "Chunk", "Chunks", "Ours", "scikit-learn's", "Speed-up", "Its inertia"]
    for name, k in [
        ("flights", 8),
        ("pixels", 16),
        ("patches", 100),
        ("sift", 1024),
        ("fashion", 64),
    ]:
        X = np.random.default_rng(0).permutation(datasets.load(name))
        for size, count in [(1, 5000), (10_000, 100), *[(10_000, 1000)] * (name == "pixels")]:
            rows = (
                np.resize(X, (size * count, X.shape[1])) if name != "fashion" else X[: size * count]
            )
            kinds = (kmeans_fast.MiniBatchKMeans, cluster.MiniBatchKMeans)
            (ours, model), (theirs, peer) = (
                timed(partial(_feed, kind, rows, k, size), seconds)
                for kind, seconds in zip(kinds, (2, 2) if size > 1 else (0.5, 0), strict=True)
            )
            excess = f"{peer.score(X) / model.score(X) - 1:+.1%}"
            yield [name, k, f"{size:,}", f"{len(rows) // size:,}", *versus(ours, theirs), excess]


def _status(name: str) -> int:
    return 1024 * int(re.search(rf"{name}:\s+(\d+)", Path("/proc/self/status").read_text())[1])


def long_stream() -> Table:
    yield ["Rows", "Resident MB", "Seconds"]
    X = np.array(datasets.load("flights")[:320_000], np.float32).reshape(32, 10_000, -1)
    model = kmeans_fast.MiniBatchKMeans(100, random_state=0)
    began = time.perf_counter()
    for count in range(1, 10_001):
        model.partial_fit(X[count % len(X)])
        if count in (100, 1000, 10_000):
            yield [
                f"{10_000 * count:,}",
                _status("VmRSS") >> 20,
                figure(time.perf_counter() - began),
            ]


def _fit_file(path: Path, cap: int) -> list[Any]:
    if cap:
        resource.setrlimit(resource.RLIMIT_DATA, (cap, cap))
    X = np.load(path, mmap_mode="r" if cap else None)
    began = time.perf_counter()
    result = kmeans_fast.kmeans(
        X, 32, random_state=0, max_iter=10, callback=lambda s: s.n_iter == 10
    )
    digest = hashlib.sha256(b"".join(np.asarray(field).tobytes() for field in result))
    return [figure(time.perf_counter() - began), digest.hexdigest()[:12]]


def out_of_core() -> Table:
    """6 GB of float32 in 128 columns; k-means++ and 10 iterations with k = 32."""
    yield ["X", "Seconds", "Digest of the result"]
    sift = datasets.load("sift")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "X.npy")
        X = np.lib.format.open_memmap(path, "w+", np.float32, (6 * GB // 512, 128))
        for i, start in enumerate(range(0, len(X), len(sift))):
            X[start : start + len(sift)] = sift[: len(X) - start] * np.float32(1 + i / 1000)
        del X
        for title, cap in [("In memory", 0), ("Mapped, 1.5 GB of private memory", 3 * GB // 2)]:
            with multiprocessing.get_context("spawn").Pool(1) as pool:
                yield [title, *pool.apply(_fit_file, (path, cap))]


def dask() -> Table:
    """The same start. Two worker processes, and 16 chunks that are on them already."""
    import dask.array as da
    import dask_ml.cluster
    from dask.distributed import Client, wait

    yield ["Workload", "Ours", "dask-ml", "Speed-up"]
    with Client(n_workers=2, threads_per_worker=1, dashboard_address=None, host="127.0.0.1"):
        for name, k in [("pixels", 16), ("flights", 100), ("sift", 256)]:
            X = np.array(datasets.load(name))
            lazy = da.from_array(X, (len(X) // 16 + 1, -1)).persist()
            wait(lazy)
            options = {"init": starting_centers(X, k, 0), "max_iter": 10, "tol": 0}
            kinds = (kmeans_fast.KMeans, dask_ml.cluster.KMeans)
            fits = [partial(kind(k, **options).fit, lazy) for kind in kinds]
            yield [f"{name}:{k}", *versus(*best_times(*fits, seconds=0))]


def batches() -> Table:
    """256 problems of 10,000 by 8, k = 256, 20 iterations from the same starts.

    aoclda is by far the fastest peer at this size.
    """
    import contenders

    peers = [peer for peer in ("aoclda",) if contenders.installed(peer)]
    yield ["Input", "Ours", *peers, "Speed-up"]
    for name in ("gpt2", "sift"):
        X = datasets.load(name)
        stack = (
            X[:160_000].reshape(-1, 10_000, X.shape[1])
            if name == "sift"
            else X[:30_000].reshape(3, 10_000, -1)
        )
        stack = np.concatenate(np.split(stack, X.shape[1] // 8, axis=2))[:256]
        starts = np.stack([starting_centers(part, 256, 0) for part in stack])
        ours = timed(
            partial(kmeans_fast.kmeans_batch, stack, 256, init=starts, max_iter=20, tol=0), 2
        )[0]
        theirs = []
        for peer in peers:
            calls = [
                contenders.lloyd(peer, *problem, 0) for problem in zip(stack, starts, strict=True)
            ]
            theirs.append(timed(lambda calls=calls: [call() for call in calls])[0])
        yield [f"Subvectors of {name}", *versus(ours, *theirs)]


if __name__ == "__main__":
    print_tables(macqueen, minibatch, streams, long_stream, out_of_core, dask, batches)
