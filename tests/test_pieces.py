"""Rows on disk and on Dask, against the same rows in memory."""

import os
import pickle
import signal
import sys
import tracemalloc

import dask.array as da
import dask.dataframe as dd
import h5py
import numpy as np
import pandas as pd
import pytest
import zarr
from dask.distributed import Client, LocalCluster
from helpers import HARD_DATA, assert_same_bits, blobs, hard_data, quiet_kmeans, run_python
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from kmeans_fast import KMeans, MiniBatchKMeans, _pieces, assign, kmeans, nearest
from kmeans_fast._hardware import spare_memory_for

X = blobs(9000, 5, 12, dtype=np.float32, spread=2)
WEIGHTS = np.random.default_rng(0).integers(4, size=len(X)) / 3


class Sliced:
    """The least that a chunked array must have."""

    def __init__(self, array):
        self.array, self.shape, self.dtype = array, array.shape, array.dtype
        self.longest = 0

    def __getitem__(self, rows):
        self.longest = max(self.longest, len(self.array[rows]))
        return self.array[rows]


@pytest.fixture(params=["h5py", "zarr", "sliced", "dask"])
def stored(request, tmp_path):
    def store(array):
        chunks = (700, 3)
        if request.param == "h5py":
            file = h5py.File(tmp_path / f"{len(list(tmp_path.iterdir()))}.h5", "w")
            request.addfinalizer(file.close)
            return file.create_dataset("X", data=array, chunks=chunks)
        if request.param == "zarr":
            return zarr.array(array, chunks=(3000, 3))
        return Sliced(array) if request.param == "sliced" else da.from_array(array, (2500, 3))

    return store


@pytest.mark.parametrize(
    "options",
    [
        {"init": X[:9]},
        {"init": np.arange(9) * 999, "sample_weight": WEIGHTS},
        {"init": "k-means||", "sample_weight": WEIGHTS},
        {"init": "random", "n_init": 2},
        {"init": "uniform", "sample_weight": WEIGHTS},
        {"init": lambda rows, k, random_state: np.asarray(rows[:k])},
        {"max_samples": 2000, "algorithm": "macqueen"},
        {"max_samples": 2000, "init": "k-means||", "sample_weight": WEIGHTS},
    ],
    ids=lambda options: "-".join(options),
)
def test_same_bits_as_in_memory(stored, options, monkeypatch):
    monkeypatch.setattr(_pieces, "SMALL_BYTES", 0)
    options = {"random_state": 3, "max_iter": 4, **options}
    assert_same_bits(quiet_kmeans(stored(X), 9, **options), quiet_kmeans(X, 9, **options))


@pytest.mark.parametrize("kind", HARD_DATA)
@settings(max_examples=4)
@given(
    sizes=st.lists(st.sampled_from([0, 1, 33, 1024, 1500, 2049]), min_size=1, max_size=10),
    dtype=st.sampled_from([np.float32, np.float64]),
    seed=st.integers(0, 2**32),
)
def test_any_chunks_of_hard_data(kind, sizes, dtype, seed):
    rows = hard_data(kind, 40 + sum(sizes), 1 + seed % 9, dtype, seed)
    weights = np.random.default_rng(seed).random(len(rows)) ** 30 if seed % 2 else None
    # The repeated start leaves clusters empty.
    options = {"init": np.arange(12) % 5, "max_iter": 3, "sample_weight": weights}
    lazy = da.from_array(rows, ((*sizes, 40), -1))
    assert_same_bits(quiet_kmeans(lazy, 12, **options), quiet_kmeans(rows, 12, **options))


@pytest.mark.parametrize("dtype", [np.int16, np.uint8, np.float16, bool, ">f4"])
def test_dtypes(stored, dtype):
    rows = (np.abs(X) * 9).round().astype(dtype)
    options = {"init": "first", "max_iter": 3}
    assert_same_bits(quiet_kmeans(stored(rows), 2, **options), quiet_kmeans(rows, 2, **options))


def test_queries(stored):
    model = KMeans.from_centers(X[:6])
    data = stored(X)
    assert_array_equal(assign(data, X[:6]), assign(X, X[:6]), strict=True)
    for ours, expected in zip(nearest(data, X[:6], 2), nearest(X, X[:6], 2), strict=True):
        assert_array_equal(np.asarray(ours), expected, strict=True)
    assert_array_equal(np.asarray(model.transform(data)), model.transform(X), strict=True)
    assert model.score(data, sample_weight=WEIGHTS) == model.score(X, sample_weight=WEIGHTS)


def test_errors_name_the_row_of_the_whole(stored, monkeypatch):
    monkeypatch.setattr(_pieces, "SMALL_BYTES", 0)
    bad = X.copy()
    bad[7777, 4] = bad[8888, 0] = np.nan
    for options in ({}, {"max_samples": 100}):
        with pytest.raises(ValueError, match=r"X contains NaN .* row 7777, column 4"):
            kmeans(stored(bad.copy()), 3, **options)
    with pytest.raises(ValueError, match=r"row 7777, column 4"):
        np.asarray(assign(stored(bad[:8000]), X[:3]))
    data = stored(X)
    with pytest.raises(ValueError, match="init contains NaN"):
        kmeans(data, 2, init=bad[7776:7778])
    with pytest.raises(ValueError, match="negative at row 0"):
        kmeans(data, 2, sample_weight=-np.ones(len(X)))
    with pytest.raises(ValueError, match="needs X in memory"):
        kmeans(data, 2, init="first", algorithm="macqueen")


def test_a_failing_read_is_passed_on():
    class Failing(Sliced):
        def __getitem__(self, rows):
            self.left -= 1
            if self.left < 0:
                raise OSError("the disk is gone")
            return self.array[rows]

    for n_reads in range(0, 30, 3):
        data = Failing(X)
        data.left = n_reads
        with pytest.raises(OSError, match="gone"):
            kmeans(data, 9, init=X[[0] * 9])


def test_a_small_chunked_array_gets_the_default_start():
    assert_same_bits(kmeans(Sliced(X), 9, random_state=0), kmeans(X, 9, random_state=0))


@pytest.mark.resources
def test_a_large_chunked_array_is_never_whole_in_memory():
    data = Sliced(blobs(200_000, 32, 5, dtype=np.float32))
    tracemalloc.start()
    result = kmeans(data, 5, random_state=0, max_memory=4_000_000)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 4_000_000 and data.longest < 10_000
    assert_same_bits(result, kmeans(data.array, 5, init="k-means||", refine=False, random_state=0))
    with pytest.raises(ValueError, match="max_memory=100000 is too small"):
        kmeans(data, 5, max_memory=100_000)


def test_parallel_seeding_finds_separate_clusters():
    rows = blobs(5000, 8, 20, spread=30)
    for seed in range(5):
        result = kmeans(rows, 20, init="k-means||", random_state=seed)
        assert result.inertia == pytest.approx(rows.size, rel=0.03)


def test_parallel_seeding_with_few_distinct_rows():
    rows = np.repeat([[0.0], [1], [5]], [4000, 1, 1], axis=0)
    assert sorted(kmeans(rows, 3, init="k-means||", random_state=0).sizes) == [1, 1, 4000]
    assert quiet_kmeans(rows, 50, init="k-means||", random_state=0).inertia == 0


@pytest.mark.resources
@pytest.mark.skipif(sys.platform != "linux", reason="limits the data segment")
def test_a_memory_map_larger_than_the_memory_limit(tmp_path):
    rows = np.tile(blobs(5000, 128, 9, dtype=np.float32), (120, 1))  # 307 MB
    np.save(tmp_path / "X.npy", rows)
    code = f"""
        import re, resource, warnings, numpy as np, kmeans_fast
        warnings.simplefilter("ignore")
        X = np.load({str(tmp_path / "X.npy")!r}, mmap_mode="r")
        used = 1024 * int(re.search(r"VmData:\\s+(\\d+)", open("/proc/self/status").read())[1])
        resource.setrlimit(resource.RLIMIT_DATA, (used + 70_000_000,) * 2)
        print(kmeans_fast.kmeans(X, 30, init="first", max_iter=3, n_threads=1).inertia)
        try:
            kmeans_fast.kmeans(X[:, ::2], 30)
        except MemoryError as error:
            print(error)
    """
    inertia, refusal = run_python(code).splitlines()
    assert float(inertia) == quiet_kmeans(rows, 30, init="first", max_iter=3).inertia
    assert refusal.startswith("A copy of X would take 0.15 GB")


@pytest.mark.parametrize(
    "files, expected",
    [
        ({}, 9_216_000),
        ({"sys/fs/cgroup/memory.max": "max"}, 9_216_000),
        ({"sys/fs/cgroup/memory.max": "5024000"}, 4_000_000),
        ({"proc/self/limits": "Max address space         6048000    unlimited  bytes"}, 4_000_000),
    ],
)
def test_spare_memory(tmp_path, files, expected):
    status = "VmSize:\t 2000 kB\nRssAnon:\t 1000 kB"
    files = {"proc/meminfo": "MemAvailable:  9000 kB", "proc/self/status": status, **files}
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert spare_memory_for(1 << 40, str(tmp_path)) == expected


@pytest.mark.resources
@pytest.mark.filterwarnings("ignore::ResourceWarning", "ignore::DeprecationWarning")
def test_a_cluster_that_loses_a_worker():
    options = {"random_state": 0, "sample_weight": WEIGHTS, "tol": 0, "max_iter": 6}
    expected = quiet_kmeans(X, 9, init="k-means||", **options)
    lazy = da.from_array(X, (1100, -1))
    settings = {"threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with LocalCluster(2, silence_logs=50, **settings) as cluster, Client(cluster) as client:
        workers = set(client.scheduler_info()["workers"])

        def kill_a_worker(step):
            if step.n_iter == 3:
                holder = max(workers, key=lambda worker: len(client.has_what()[worker]))
                client.run(lambda dask_worker: os.kill(dask_worker.pid, signal.SIGKILL), nanny=True,
                           workers=[holder])  # fmt: skip

        result = quiet_kmeans(lazy, 9, callback=kill_a_worker, **options)
        assert set(client.scheduler_info()["workers"]) != workers
        assert isinstance(result.labels, da.Array)
        assert_same_bits(result, expected)

        model = KMeans(9, init=expected.centers, tol=1).fit(lazy)
        labels = model.predict(lazy)
        assert isinstance(labels, da.Array) and isinstance(model.labels_, da.Array)
    stored = pickle.dumps(model)
    assert b"dask" not in stored
    assert_array_equal(pickle.loads(stored).labels_, labels.compute())


def test_dask_frames_keep_their_names_and_dtypes():
    frame = pd.DataFrame(X, columns=list("abcde")).astype({"a": "Float32", "b": bool})
    lazy = dd.from_pandas(frame, 3)
    model = KMeans(4, init=X[:4]).fit(lazy)
    expected = KMeans(4, init=X[:4]).fit(frame)
    assert_array_equal(model.cluster_centers_, expected.cluster_centers_, strict=True)
    assert_array_equal(expected.predict(lazy), expected.labels_)
    with pytest.raises(ValueError, match="feature names"):
        model.predict(lazy[list("edcba")])
    with pytest.raises(ValueError, match="Column 'f' of X holds text"):
        kmeans(lazy.assign(f="word"), 2)
    with pytest.raises(TypeError, match="Dask frame"):
        MiniBatchKMeans().fit(lazy)


def test_chunks_must_be_as_declared():
    with pytest.raises(ValueError, match=r"has shape \(3000, 2\), but X declares \(3000, 5\)"):
        kmeans(da.from_array(X, 3000).map_blocks(lambda chunk: chunk[:, :2], dtype="f"), 4)


def test_other_metrics_can_query_but_not_fit(stored):
    data = stored(X)
    assert_array_equal(assign(data, X[:6], metric="cosine"), assign(X, X[:6], metric="cosine"))
    with pytest.raises(ValueError, match="only the euclidean metric"):
        kmeans(data, 3, init="first", metric="cosine")
