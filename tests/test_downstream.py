"""Other projects build against the installed package, and get the bits that Python gets."""

import ctypes
import importlib
import os
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import numpy as np
import pytest
from c_api import matrix
from helpers import blobs, run_python
from numpy.testing import assert_array_equal

import kmeans_fast
from kmeans_fast._core import job

TESTS = Path(__file__).parent
INCLUDE = kmeans_fast.get_include()
CC = os.environ.get("CC", "cc")
X = blobs(20_000, 8, 12)

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="uses the Unix compiler's flags")


def install(example, folder, **variables):
    source = shutil.copytree(TESTS.parent / "examples" / example, folder / "source")
    # Cython looks for the .pxd on sys.path, where an editable install does not put it.
    variables["PYTHONPATH"] = str(Path(INCLUDE).parents[1])
    variables["PATH"] = os.pathsep.join([sysconfig.get_path("scripts"), os.environ["PATH"]])
    command = [sys.executable, "-m", "pip", "install", "--no-build-isolation", "--no-deps"]
    command += ["--no-index", "--target", folder / "site", source]
    subprocess.run(command, check=True, cwd=folder, env=os.environ | variables)
    return folder / "site"


@pytest.fixture
def build(tmp_path, monkeypatch):
    def build_and_import(example, module):
        monkeypatch.syspath_prepend(install(example, tmp_path))
        return importlib.import_module(module)

    return build_and_import


def test_cython_with_meson(build):
    cluster = build("cython_meson", "lloyd_loop").cluster
    centers, labels, inertia = cluster(X, X[:30])
    expected = kmeans_fast.kmeans(X, 30, init="first", tol=0)
    assert_array_equal(centers, expected.centers)
    assert_array_equal(labels, expected.labels)
    assert inertia == expected.inertia
    with pytest.raises(ValueError, match="centers contains NaN"):
        cluster(X, X[:3] * np.nan)


def test_c_with_setuptools(build):
    fit = build("c_setuptools", "palette").fit
    pixels = np.abs(X[:, :3] * 15).astype(np.uint8)
    expected = kmeans_fast.kmeans(pixels, 16, refine=False, random_state=7)
    assert fit(pixels.tobytes(), 16, 7) == (*(a.tobytes() for a in expected[:2]), expected.inertia)
    with pytest.raises(ValueError, match="n_clusters"):
        fit(b"rgb", 2, 0)


def test_numba(build):
    histogram = build("numba_function", "bag_of_words").histogram
    data = X.astype(np.float32)
    assert_array_equal(histogram(data, data[:50]), np.bincount(kmeans_fast.assign(data, data[:50])))
    with pytest.raises(ValueError, match="not finite"):
        histogram(data * np.nan, data[:50])


def test_an_extension_that_needs_a_later_version_says_so(tmp_path):
    site = install("c_setuptools", tmp_path, CFLAGS="-DKMF_TARGET_VERSION=999")
    code = f"""
        import sys
        sys.path.append({str(site)!r})
        try:
            import palette
        except ImportError as error:
            print(error)
    """
    assert "needs version 999 of the C API of kmeans_fast" in run_python(code)


@pytest.mark.parametrize("language, standard", [("c", "c99"), ("c++", "c++17")])
@pytest.mark.parametrize("with_python", [False, True])
def test_the_header_compiles_without_warnings(language, standard, with_python):
    command = [CC, "-x", language, f"-std={standard}", "-fsyntax-only", "-I", INCLUDE]
    command += "-Wall -Wextra -Wpedantic -Wconversion -Wshadow -Werror".split()
    if with_python:
        command += ["-isystem", sysconfig.get_path("include"), "-include", "Python.h"]
    done = subprocess.run([*command, TESTS / "parallel_caller.c"], capture_output=True, text=True)
    if "cc1plus" in done.stderr and "cannot execute" in done.stderr:
        pytest.skip("no C++ compiler")
    assert (done.returncode, done.stderr) == (0, "")


@pytest.mark.skipif(sys.platform != "linux" or not job.openmp_version(), reason="needs -fopenmp")
def test_inside_the_callers_parallel_region(tmp_path):
    library = tmp_path / "caller.so"
    flags = ["-shared", "-fPIC", "-fopenmp", "-I", INCLUDE]
    subprocess.run([CC, *flags, TESTS / "parallel_caller.c", "-o", library], check=True)
    labels, inertias = np.empty((6, len(X)), np.int32), np.empty(6)
    table = ctypes.c_void_p(kmeans_fast.get_api_address())
    fit_each = ctypes.CDLL(library).fit_each
    assert fit_each(table, ctypes.byref(matrix(X)), 6, labels.ctypes, inertias.ctypes) == 0
    for seed in range(6):
        expected = kmeans_fast.kmeans(X, 30, refine=False, random_state=seed)
        assert_array_equal(labels[seed], expected.labels)
        assert inertias[seed] == expected.inertia


NEIGHBORS = {
    "sklearn": "from sklearn.cluster import KMeans; KMeans(9, max_iter=5).fit(X)",
    "faiss": "import faiss; faiss.Kmeans(16, 9, niter=5, max_points_per_centroid=9999).train(X)",
    "torch": "import torch; torch.cdist(torch.from_numpy(X), torch.from_numpy(X[:99])).min(1)",
}


@pytest.mark.parametrize("neighbor", NEIGHBORS)
def test_beside_another_openmp_runtime_in_either_import_order(neighbor):
    if not importlib.util.find_spec(neighbor):
        pytest.skip(f"{neighbor} is not installed")
    data = "import numpy as np; X = np.random.default_rng(0).random((50_000, 16), np.float32)"
    ours = "import kmeans_fast; print(kmeans_fast.kmeans(X, 9, tol=0.01, random_state=0).inertia)"
    expected = run_python(f"{data}\n{ours}")
    for order in ([ours, NEIGHBORS[neighbor]], [NEIGHBORS[neighbor], ours]):
        assert run_python("\n".join([data, *order, *order])).split() == [expected] * 2
