"""The library as a guest in someone's process: imports, threads, forks, signals and memory."""

import os
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from helpers import assert_same_bits, blobs, quiet_kmeans, run_python
from threadpoolctl import threadpool_info, threadpool_limits

import kmeans_fast
from kmeans_fast import _isa
from kmeans_fast._core import job
from kmeans_fast._core.binding import DenseStepper
from kmeans_fast._hardware import usable_cores

X = blobs(60_000, 16, 20, dtype=np.float32)

needs_openmp = pytest.mark.skipif(not job.openmp_version(), reason="built without OpenMP")
needs_linux = pytest.mark.skipif(sys.platform != "linux", reason="uses fork, signals or /proc")


def threads_for(data, n_threads=0):
    return DenseStepper(data, 20, None, None, n_threads, 0).plan["n_threads"]


def test_functions_import_numpy_only():
    code = """
        import sys, kmeans_fast
        kmeans_fast.kmeans([[0.0], [1], [5]], 2)
        print([name for name in ("sklearn", "scipy", "tqdm", "pandas") if name in sys.modules])
    """
    assert run_python(code) == "[]"


def test_show_config(capsys):
    kmeans_fast.show_config()
    output = capsys.readouterr().out
    assert kmeans_fast.__version__ in output and f"instruction set: {_isa.current} " in output


def test_the_environment_chooses_the_instruction_set():
    code = """
        try:
            import kmeans_fast
            kmeans_fast.show_config()
        except ValueError as error:
            print(error)
    """
    assert "set: portable" in run_python(code, env={**os.environ, "KMEANS_FAST_ISA": "portable"})
    assert "does not run here" in run_python(code, env={**os.environ, "KMEANS_FAST_ISA": "mmx"})


def test_importing_the_source_folder_says_what_is_wrong():
    code = f"""
        import sys
        sys.meta_path[:] = [f for f in sys.meta_path if "Mesonpy" not in type(f).__name__]
        sys.path.insert(0, {str(Path(__file__).parents[1])!r})
        try:
            import kmeans_fast
        except ImportError as error:
            print(error)
    """
    assert "source folder" in run_python(code)


@needs_openmp
def test_thread_settings_in_order_of_precedence():
    assert threads_for(X[:200], 7) == 1
    with threadpool_limits(1, "openmp"):
        assert threads_for(X) == 1
        assert threads_for(X, 3) == 3
    with threadpool_limits(5, "openmp"):
        assert threads_for(X) == 5
    code = "from kmeans_fast._core import job; print(job.default_threads())"
    assert run_python(code, env={**os.environ, "OMP_NUM_THREADS": "3"}) == "3"


@needs_linux
def test_affinity_limits_the_default():
    code = """
        import os
        from kmeans_fast._core import job
        os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
        print(job.default_threads())
    """
    assert run_python(code, env={k: v for k, v in os.environ.items() if "OMP" not in k}) == "1"


@pytest.mark.parametrize(
    "files, expected",
    [
        ({}, 4),
        ({"cpu.max": "max 100000"}, 4),
        ({"cpu.max": "150000 100000"}, 2),
        ({"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100000"}, 4),
        ({"cpu/cpu.cfs_quota_us": "300000", "cpu/cpu.cfs_period_us": "100000"}, 3),
    ],
)
def test_physical_cores_and_container_quota(tmp_path, files, expected):
    files = {f"fs/cgroup/{name}": text for name, text in files.items()}
    for cpu in range(8):
        path = f"devices/system/cpu/cpu{cpu}/topology/thread_siblings_list"
        files[path] = f"{cpu % 4},{cpu % 4 + 4}"
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text + "\n")
    assert usable_cores(str(tmp_path)) == expected


def test_fits_from_several_threads():
    def fit(seed):
        return kmeans_fast.kmeans(X, 20, random_state=seed, n_threads=1 + seed % 3)

    before = threadpool_info()
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(fit, range(8)))
    for seed, result in enumerate(results):
        assert_same_bits(result, fit(seed))
    assert threadpool_info() == before


def test_the_gil_is_released():
    """With no forced switches, the other thread can only have run inside the call."""
    go, ran = threading.Event(), []
    thread = threading.Thread(target=lambda: go.wait() and ran.append(True))
    interval = sys.getswitchinterval()
    thread.start()
    sys.setswitchinterval(1000)
    try:
        go.set()
        kmeans_fast.assign(X, X[:20_000], n_threads=1)
        assert ran
    finally:
        sys.setswitchinterval(interval)
        thread.join()


@needs_linux
def test_a_fit_in_a_forked_child():
    code = """
        import os, signal, numpy as np, kmeans_fast
        X = np.random.default_rng(0).random((100_000, 8))
        fit = lambda: kmeans_fast.kmeans(X, 9, tol=0.01, random_state=0, n_threads=2).inertia
        expected = fit()
        if not os.fork():
            signal.alarm(60)
            os._exit(0 if fit() == expected else 1)
        print(os.wait()[1])
    """
    assert run_python(code) == "0"


@needs_linux
@pytest.mark.resources
@pytest.mark.parametrize("n_threads", [1, 2])
@pytest.mark.parametrize(
    "call",
    [
        "kmeans(X, 200_000, init='first'",
        "kmeans_plusplus(X, 200_000",
        "assign(X, X[:200_000]",
        "kmeans(X, 20_000, init='first', algorithm='macqueen'",
        "kmeans_batch([X[:999]] + [X] * 3, 999, init='first', tol=0",
    ],
)
def test_ctrl_c_answers_within_a_second(call, n_threads):
    code = f"""
        import signal, time, numpy as np, kmeans_fast
        X = np.random.default_rng(0).random((600_000, 32), np.float32)
        signal.signal(signal.SIGALRM, signal.default_int_handler)
        signal.setitimer(signal.ITIMER_REAL, 0.4)
        began = time.monotonic()
        try:
            kmeans_fast.{call}, n_threads={n_threads})
        except KeyboardInterrupt:
            print(time.monotonic() - began - 0.4)
        assert kmeans_fast.kmeans([[1], [3]], 1).inertia == 2
    """
    assert float(run_python(code)) < 1


def test_a_callbacks_error_passes_through():
    with pytest.raises(ZeroDivisionError):
        quiet_kmeans(X, 5, callback=lambda step: 1 / 0)


@needs_linux
@pytest.mark.resources
@pytest.mark.parametrize(
    "dtype, n, d, k, options",
    [
        ("float32", 2_000_000, 128, 64, ""),
        ("uint8", 8_000_000, 128, 30, ""),
        ("float32", 20_000_000, 2, 20, "sample_weight=w"),
        ("float64", 4_000_000, 8, 20, "max_samples=3_900_000"),
        ("float32", 6_000, 4096, 3000, "init='random', n_init=2"),
    ],
)
def test_peak_memory_is_within_the_contract(dtype, n, d, k, options):
    code = f"""
        import re, numpy as np, kmeans_fast
        def peak():
            return 1024 * int(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1])
        rng = np.random.default_rng(0)
        X, w = np.empty(({n}, {d}), "{dtype}"), rng.random({n})
        for rows in np.array_split(X, 1000):
            rows[:] = rng.random(rows.shape, np.float32) * 255
        before = peak()
        kmeans_fast.kmeans(X, {k}, max_iter=3, random_state=0, {options})
        print(peak() - before)
    """
    assert int(run_python(code)) <= n * d * 2 + 64 * n + 64 * k * d + 128e6


@pytest.mark.resources
def test_more_than_two_to_the_31_elements():
    """Untouched zeros take no memory, and the last rows lie past any 32-bit offset."""
    data = np.zeros((2**21 + 64, 1024), np.uint8)
    data[-3:] = 200
    result = kmeans_fast.kmeans(data, 2, init=[0, len(data) - 1], max_memory=200_000_000)
    assert result.sizes.tolist() == [len(data) - 3, 3]
    assert result.centers[:, -1].tolist() == [0, 200]


@needs_linux
@pytest.mark.resources
def test_ten_thousand_fits_leak_nothing():
    """By glibc's own count of the bytes in use, and Python's of its blocks."""
    code = """
        import ctypes, gc, sys, numpy as np, kmeans_fast
        class Info(ctypes.Structure):
            _fields_ = [("fields", ctypes.c_size_t * 10)]
        mallinfo = ctypes.CDLL(None).mallinfo2
        mallinfo.restype = Info
        X = np.random.default_rng(0).random((1800, 4))
        def in_use_after(n_fits):
            for i in range(n_fits):
                data = X[:, : 1 + i % 4]
                fit = kmeans_fast.kmeans(data, 2 + i % 30, tol=1, sample_weight=X[:, 0])
                kmeans_fast.nearest(data, fit.centers, 2)
                try:
                    kmeans_fast.kmeans(data, 1, init=data[:1] * np.nan)
                except ValueError:
                    pass
            gc.collect()
            fields = mallinfo().fields
            return np.array([fields[4] + fields[7], sys.getallocatedblocks()])
        before = in_use_after(600)
        print(*(in_use_after(10_200) - before))
    """
    n_bytes, n_blocks = map(int, run_python(code).split())
    assert n_bytes < 10_000 and n_blocks < 100  # less than a byte for each fit
