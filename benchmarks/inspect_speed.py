"""Measurements of kmeans_fast against itself: threads, dtypes, hostile data and small calls.

python benchmarks/inspect_speed.py [TABLE ...]
"""

import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from ctypes import byref, c_void_p
from functools import partial
from typing import Any
from unittest import mock

import datasets
import numpy as np
from c_calls import Result, api, bound, matrix, options
from contenders import ITERATIONS
from race import SETS, starting_centers
from timing import Table, best_times, print_tables

import kmeans_fast
from kmeans_fast import _fit
from kmeans_fast._core import binding, job


def lloyd(X: Any, start: np.ndarray, **options: Any) -> Callable[[], Any]:
    options = {"init": start, "max_iter": ITERATIONS, "tol": 0, **options}
    return lambda: kmeans_fast.kmeans(X, len(start), **options)


def workloads() -> Iterator[tuple[str, np.ndarray, np.ndarray]]:
    for workload in SETS["main"].split():
        name, k = workload.split(":")
        X = datasets.load(name)
        yield workload, X, starting_centers(X, int(k), 0)


@contextmanager
def plain_kernel() -> Iterator[None]:
    job.override(precision=binding.PRECISIONS.index("float32"), stage=binding.STAGES.index("flat"))
    yield
    job.override()


def serial_share(call: Callable[[], Any]) -> float:
    """The part of a fit's time that is not in loops that threads can share."""
    plans = []

    class Watched:
        def __init__(self, *arguments: Any) -> None:
            self.stepper = binding.DenseStepper(*arguments)

        def __getattr__(self, name: str) -> Any:
            return getattr(self.stepper, name)

        def __del__(self) -> None:
            plans.append(self.stepper.plan)

    with mock.patch.object(_fit, "DenseStepper", Watched):
        began = time.perf_counter()
        call()
        elapsed = time.perf_counter() - began
    return 1 - plans[0]["shared_seconds"] / elapsed


def threads() -> Table:
    cores = job.default_threads()
    yield ["Workload", "1 thread, ms", f"{cores} threads", "Serial", "Limit on 16", "Limit on 64"]
    for workload, X, start in workloads():
        calls = [lloyd(X, start, n_threads=count) for count in (1, cores)]
        one, many = best_times(*calls, seconds=3)
        if one > 50:
            serial = min(serial_share(lloyd(X, start, n_threads=1)) for _ in range(4))
            limits = [f"{1 / (serial + (1 - serial) / count):.0f}x" for count in (16, 64)]
            yield [workload, f"{one:.0f}", f"{one / many:.2f}x", f"{serial:.1%}", *limits]


def forms() -> Table:
    import pandas as pd

    makers: dict[str, Callable[[np.ndarray], Any]] = {
        "float32": np.float32,
        "float64": np.float64,
        "float16": np.float16,
        "uint8": np.uint8,
        "Fortran": np.asfortranarray,
        "pandas": pd.DataFrame,
    }
    yield ["Workload, ms", *makers]
    for workload, X, start in workloads():
        if workload in ("pixels:256", "patches:256", "sift:1024", "fashion:10"):
            times = best_times(*(lloyd(make(X), start) for make in makers.values()), seconds=0.5)
            yield [workload, *(f"{ms:.0f}" for ms in times)]


def hostile() -> Table:
    yield ["Data", "d", "k", "Planned, ms", "Plain float32 kernel, ms", "Ratio"]
    rng = np.random.default_rng(0)
    for n, d, k in ((500_000, 3, 64), (100_000, 32, 8), (50_000, 128, 256)):
        noise = rng.standard_normal((n, d), np.float32)
        cases = {name: noise.copy() for name in ("one dominant column", "wild outliers")}
        cases["one dominant column"][:, 0] = rng.choice([-1e5, 1e5], n)
        cases["wild outliers"][::500] *= 10 ** rng.uniform(3, 12, (n // 500, 1))
        cases["all rows equal"] = np.ones_like(noise)
        for name, X in cases.items():
            call = lloyd(X, X[:k])
            planned, plain = best_times(call, plain_kernel()(call), seconds=0.3)
            yield [name, d, k, f"{planned:.1f}", f"{plain:.1f}", f"{planned / plain:.2f}"]


def queries() -> Table:
    from sklearn.cluster import KMeans

    yield ["Call", "Rows", "d", "k", "kmeans_fast, ms", "scikit-learn, ms", "Speed-up"]
    for name, k, n in (
        ("patches", 256, 1),
        ("patches", 256, 100),
        ("patches", 256, 100_000),
        ("pixels", 16, 2_000_000),
        ("gpt2", 256, 20_000),
    ):
        X = datasets.load(name)
        centers = starting_centers(X, k, 0)
        X = X[:n]
        ours = kmeans_fast.KMeans.from_centers(centers)
        theirs = KMeans(k, init=centers, max_iter=1).fit(centers)
        pairs = {
            m: (getattr(ours, m), getattr(theirs, m)) for m in ("predict", "score", "transform")
        }
        if n == 1:
            pairs["assign"] = (lambda X, c=centers: kmeans_fast.assign(X, c), theirs.predict)
        for method, pair in pairs.items():
            # Not in turns: each library's idle threads would spin during the other's call.
            a, b = (best_times(lambda f=f, X=X: f(X), seconds=0.4)[0] for f in pair)
            yield [f"`{method}`", f"{n:,}", X.shape[1], k, f"{a:.3g}", f"{b:.3g}", f"{b / a:.1f}x"]


def c_api() -> Table:
    yield ["Call", "Rows", "d", "k", "Python, ms", "C, ms"]
    for name, k, sizes in (("iris", 3, ()), ("patches", 256, (1, 16, 100_000))):
        X = datasets.load(name)
        start = starting_centers(X, k, 0)
        labels, index = np.empty(len(X), np.int32), c_void_p()
        settings = options(max_iter=ITERATIONS, tol=0)
        fit = bound("fit", matrix(X), k, start, start.copy(), labels, Result(), settings)
        pairs = [("fit", len(X), lloyd(X, start), fit)]
        bound("index_create", matrix(start), None, byref(index))
        workspace = np.empty(api.index_workspace(index), np.uint8)
        for n in sizes:
            rows = matrix(X[:n])
            python = partial(kmeans_fast.assign, X[:n], start)
            pairs.append(("assign", n, python, bound("assign", rows, matrix(start), labels, 0, 0)))
            if n < 1000:
                query = bound("index_query", index, rows, 1, labels, 0, workspace, 0)
                pairs.append(("index_query", n, python, query))
        for call, n, *both in pairs:
            yield [f"`{call}`", f"{n:,}", X.shape[1], k, *(f"{t:.3g}" for t in best_times(*both))]
        api.index_free(index)


def startup() -> Table:
    code = "import numpy, time; t = time.perf_counter(); import kmeans_fast"
    command = [sys.executable, "-P", "-c", code + "; print(time.perf_counter() - t)"]
    yield ["Import after NumPy, ms"]
    yield [f"{1000 * min(float(subprocess.check_output(command)) for _ in range(7)):.1f}"]


if __name__ == "__main__":
    print_tables(threads, forms, hostile, queries, c_api, startup)
