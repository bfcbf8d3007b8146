"""Ways to force a plan, data that attacks the margins, and comparisons to the bit."""

import subprocess
import sys
import textwrap
import warnings
from contextlib import contextmanager

import numpy as np
from numpy.testing import assert_array_equal

import kmeans_fast
from kmeans_fast import _isa
from kmeans_fast._core import binding, job

PRECISIONS = binding.PRECISIONS
SCREENS = PRECISIONS[:-1]
STAGES = binding.STAGES


@contextmanager
def using(isa=None, precision=None, stage=None, **overrides):
    if precision:
        overrides["precision"] = PRECISIONS.index(precision)
    if stage:
        overrides["stage"] = STAGES.index(stage)
    before = _isa.current
    _isa.use(isa or before)
    job.override(**overrides)
    try:
        yield
    finally:
        job.override()
        _isa.use(before)


def quiet_kmeans(*args, refine=False, **kwargs):
    """Plain Lloyd unless asked otherwise, and without warnings."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", kmeans_fast.ConvergenceWarning)
        return kmeans_fast.kmeans(*args, refine=refine, **kwargs)


def assert_same_bits(result, expected):
    for name, a, b in zip(result._fields, result, expected, strict=True):
        assert np.asarray(a).tobytes() == np.asarray(b).tobytes(), name


def assert_matches_reference(result, expected):
    assert_array_equal(result.centers, expected.centers, strict=True)
    assert_array_equal(result.labels, expected.labels, strict=True)
    assert result.n_iter == expected.n_iter
    assert abs(result.inertia - expected.inertia) <= 1e-14 * expected.inertia


def run_python(code, **kwargs):
    """What a fresh interpreter prints."""
    command = [sys.executable, "-P", "-c", textwrap.dedent(code)]
    done = subprocess.run(command, capture_output=True, text=True, timeout=300, **kwargs)
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


def blobs(n, d, k, seed=0, dtype=np.float64, spread=4.0):
    rng = np.random.default_rng(seed)
    centers = spread * rng.normal(size=(k, d))
    return (centers[rng.integers(k, size=n)] + rng.normal(size=(n, d))).astype(dtype)


def _near_ties(rng, X, dtype):
    """Rows midway between others, give or take a few units in the last place."""
    pairs = X[rng.integers(min(len(X), 12), size=(2, len(X)))]
    nudge = np.finfo(dtype).eps * 2.0 ** rng.integers(-1, 14) * rng.normal(size=X.shape)
    return np.vstack([X[:12], (pairs.mean(axis=0) + nudge)[12:]])


def _halfway_between_steps(rng, X, dtype):
    """Every value as far from the int8 grid as can be, and the errors all of one sign."""
    X = np.round(X * 3) + rng.choice([-0.499, 0.499], size=(len(X), 1))
    X[:, 0] = 127 * rng.choice([-1, 1], size=len(X))
    return X


def _outliers(rng, X, dtype):
    X[rng.random(len(X)) < 0.03] *= 10.0 ** rng.integers(2, 17 if dtype == np.float32 else 60)
    return X


HARD_DATA = {
    "plain": lambda rng, X, dtype: X,
    "offset": lambda rng, X, dtype: X + 10.0 ** rng.integers(2, 7 if dtype == np.float32 else 15),
    "two groups": lambda rng, X, dtype: (
        X + rng.choice([-1, 1], size=(len(X), 1)) * 10.0 ** rng.integers(1, 7)
    ),
    "grid": lambda rng, X, dtype: np.round(X / 3),
    "near ties": _near_ties,
    "halfway": _halfway_between_steps,
    "dominant column": lambda rng, X, dtype: (
        X * np.where(np.arange(X.shape[1]) == 0, 10.0 ** rng.integers(2, 9), 1)
    ),
    "outliers": _outliers,
    "heavy tails": lambda rng, X, dtype: X / rng.random((len(X), 1)) ** 3,
    "many scales": lambda rng, X, dtype: X * 2.0 ** rng.integers(-90, 10, size=(len(X), 1)),
    "duplicates": lambda rng, X, dtype: X[rng.integers(min(len(X), 9), size=len(X))],
    "mostly zero": lambda rng, X, dtype: X * (rng.random((len(X), 1)) < 0.05),
}


def hard_data(kind, n, d, dtype, seed):
    """One kind of hard data, at a scale from the edge of underflow to the edge of overflow."""
    rng = np.random.default_rng(seed)
    X = HARD_DATA[kind](rng, blobs(n, d, 6, seed, spread=2), dtype)
    largest = np.frexp(np.abs(X).max())[1]
    exponents = [-130, -80, 0, 70, 126] if dtype == np.float32 else [-400, -130, 0, 130, 480]
    exponent = rng.choice(exponents)
    return np.ldexp(X, exponent - largest if exponent else 0).astype(dtype)
