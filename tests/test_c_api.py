"""The C API gives the bits of the Python API, and an error for everything else."""

import ctypes
import itertools
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import numpy as np
import pytest
from c_api import (
    DTYPES,
    STATUSES,
    Cancel,
    Error,
    Options,
    Result,
    Step,
    api,
    call,
    matrix,
    options,
)
from helpers import HARD_DATA, PRECISIONS, STAGES, blobs, hard_data, quiet_kmeans, using
from numpy.testing import assert_array_equal

import kmeans_fast
from kmeans_fast import reference
from kmeans_fast._core import binding

X = np.abs(blobs(1500, 7, 9) * 9)
WEIGHTS = np.random.default_rng(0).random(len(X))
NUMERIC_OPTIONS = "n_threads max_memory n_local_trials n_init max_iter tol inertia_tol".split()


def outputs(data, k):
    dtype = np.float32 if data.dtype == np.float32 else np.float64
    return np.empty((k, data.shape[1]), dtype), np.empty(len(data), np.int32), Result()


@contextmanager
def handle(kind, *arguments):
    """A stepper or an index."""
    pointer = ctypes.c_void_p()
    assert call(f"{kind}_create", *arguments, ctypes.byref(pointer)) == "OK"
    try:
        yield pointer
    finally:
        getattr(api, f"{kind}_free")(pointer)


def index_query(index, rows, n_nearest, error=None):
    # One byte in, since a workspace need not be aligned.
    workspace = np.full(api.index_workspace(index) + 1, 255, np.uint8)[1:]
    distances, indices = (
        np.empty((len(rows), n_nearest)),
        np.empty((len(rows), n_nearest), np.int32),
    )
    status = call(
        "index_query", index, matrix(rows), n_nearest, indices, distances, workspace, error
    )
    return status, (distances, indices)


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("weights", [None, WEIGHTS], ids=["plain", "weighted"])
def test_every_function_gives_pythons_bits(dtype, weights):
    data = np.hstack([X, X]).astype(dtype)[::-1, :7]
    settings = options(seed=5, n_init=3, sample_weight=weights is not None and weights.ctypes.data)
    expected = quiet_kmeans(data, 30, n_init=3, random_state=5, sample_weight=weights)
    centers, labels, result = outputs(data, 30)
    assert call("fit", matrix(data), 30, None, centers, labels, result, settings) == "OK"
    assert_array_equal(centers, expected.centers, strict=True)
    assert_array_equal(labels, expected.labels)
    assert (result.inertia, result.n_iter, result.converged) == expected[2:5]

    distances, indices = np.empty((len(X), 3)), np.empty((len(X), 3), np.int32)
    assert call("nearest", matrix(data), matrix(centers), 3, indices, distances, None) == "OK"
    assert_array_equal((distances, indices), kmeans_fast.nearest(data, centers, 3))
    first = np.empty(len(X))
    for wanted in (None, first):
        labels[:] = -1
        assert call("assign", matrix(data), matrix(centers), labels, wanted, None) == "OK"
        assert_array_equal(labels, expected.labels)
    assert_array_equal(first, distances[:, 0])

    means, counts = centers.astype(float), np.ones(30)
    updated = kmeans_fast.update_centers(means, counts, data, labels, sample_weight=weights)
    assert call("update_centers", matrix(data), labels, 30, means, counts, settings) == "OK"
    assert_array_equal(means, updated[0])
    assert_array_equal(counts, updated[1])

    rows = np.empty(30, np.int64)
    seeded = kmeans_fast.kmeans_plusplus(data, 30, random_state=5, sample_weight=weights)
    assert call("kmeans_plusplus", matrix(data), 30, rows, centers, settings) == "OK"
    assert_array_equal(centers, seeded[0])
    assert_array_equal(rows, seeded[1])


@pytest.mark.parametrize("stop", [{"max_iter": 3}, {"tol": 0.01}, {"tol": 0, "inertia_tol": 0.01}])
def test_fit_from_a_start_stops_where_python_does(stop):
    expected = quiet_kmeans(X, 30, init="first", **stop)
    centers, labels, result = outputs(X, 30)
    assert call("fit", matrix(X), 30, X[:30], centers, labels, result, options(**stop)) == "OK"
    assert_array_equal(centers, expected.centers)
    assert (result.inertia, result.n_iter, result.converged) == expected[2:5]


@pytest.mark.parametrize("stage", STAGES)
def test_a_stepper_takes_whatever_centers_it_is_given(stage):
    """Between steps the caller moves, swaps or keeps them, and sometimes starts again."""
    rng = np.random.default_rng(0)
    centers, labels, result = outputs(X, 30)
    centers[:] = X[:30]
    step = Step()
    with using(stage=stage), handle("stepper", matrix(X), 30, None) as stepper:
        for i in range(40):
            expected = reference.assign(X, centers)
            means, totals = reference.cluster_means(X, expected, 30)
            assert call("stepper_step", stepper, centers, step) == "OK"
            assert_array_equal(centers[totals > 0], means[totals > 0])
            assert step.n_iter == i % 13 + 1
            if i % 13 == 12:
                assert call("stepper_finish", stepper, centers, labels, result) == "OK"
                assert_array_equal(labels, reference.assign(X, centers))
            elif i % 3:
                centers[rng.integers(30)] = X[rng.integers(len(X))] * rng.choice([1, 1, 1e30])
                centers[[0, i % 30]] = centers[[i % 30, 0]]
        assert call("stepper_step", stepper, None, step) == "BAD_ARGUMENT"
        assert call("stepper_step", stepper, centers, step) == "OK"
        centers[4, 2] = np.nan
        assert call("stepper_step", stepper, centers, step) == "NOT_FINITE"
        assert call("stepper_finish", stepper, centers, labels, result) == "NOT_FINITE"


@pytest.mark.parametrize("kind", HARD_DATA)
@pytest.mark.parametrize("precision", [None, *PRECISIONS])
def test_an_index_equals_the_reference_and_never_allocates(kind, precision):
    for seed, dtype in enumerate([np.float32, np.float64] * 2):
        data = hard_data(kind, 1100, 9, dtype, seed)
        centers = data[:40].copy()
        others = X[:50, :1].repeat(9, axis=1).astype(np.float32) + np.float32(data[0] % 1e6)
        with using(precision=precision), handle("index", matrix(centers), None) as index:
            centers[:] = 0
            for rows, n_nearest in itertools.product([data[:1], data[50:53], data, others], [1, 4]):
                with using(failing_allocation=0):
                    status, answer = index_query(index, rows, n_nearest)
                assert status == "OK"
                assert_array_equal(answer, reference.nearest(rows, data[:40], n_nearest))


def test_an_index_names_a_bad_row_and_serves_many_threads():
    data = X.copy()
    data[1300, 5] = np.inf
    error = Error()
    with handle("index", matrix(X[:99]), None) as index:
        assert index_query(index, data, 1, error)[0] == "NOT_FINITE"
        with ThreadPoolExecutor(4) as pool:
            answers = list(pool.map(lambda _: index_query(index, X, 2)[1], range(16)))
    assert (error.row, error.column) == (1300, 5)
    assert_array_equal(answers, [reference.nearest(X, X[:99], 2)] * 16)


def good_calls():
    """Each function's arguments but its options, and the places of those that may be null."""
    centers, labels, result = outputs(X, 3)
    pairs, indices = np.empty((len(X), 2)), np.empty((len(X), 2), np.int32)
    return {
        "assign": ([matrix(X), matrix(X[:3]), labels, pairs], {3}),
        "nearest": ([matrix(X), matrix(X[:3]), 2, indices, pairs], set()),
        "update_centers": ([matrix(X), np.zeros_like(labels), 3, X[:3].copy(), np.ones(3)], set()),
        "kmeans_plusplus": ([matrix(X), 3, np.empty(3, np.int64), centers], {3}),
        "fit": ([matrix(X), 3, X[:3], centers, labels, result], {2}),
    }


BAD_MATRICES = [
    {"data": None},
    {"data": X.ctypes.data + 1},
    {"n_rows": 0},
    {"n_rows": -1},
    {"n_rows": 2**62},
    {"n_columns": 0},
    {"n_columns": 2**62},
    {"row_stride": 0},
    {"row_stride": 57},
    {"row_stride": -(2**63)},
    {"dtype": 4},
    {"dtype": -1},
]


@pytest.mark.parametrize("name", good_calls())
def test_null_pointers_and_bad_sizes(name):
    good, optional = good_calls()[name]
    for place, argument in enumerate(good):
        bad_values = [0, -1, 2**40] if isinstance(argument, int) else [None]
        if hasattr(argument, "row_stride"):
            bad_values += [matrix(argument.array, **change) for change in BAD_MATRICES]
        for bad in bad_values:
            status = call(name, *good[:place], bad, *good[place + 1 :], None)
            assert status == ("OK" if place in optional else "BAD_ARGUMENT"), (place, bad)


def test_null_handles():
    pointer = ctypes.c_void_p(1)
    assert call("stepper_create", matrix(X), 3, None, None) == "BAD_ARGUMENT"
    assert call("index_create", matrix(X), None, None) == "BAD_ARGUMENT"
    assert call("index_create", matrix(np.uint8(X)), None, ctypes.byref(pointer)) == "BAD_ARGUMENT"
    assert pointer.value is None
    assert call("stepper_step", None, X, Step()) == "BAD_ARGUMENT"
    assert call("stepper_finish", None, *outputs(X, 3)) == "BAD_ARGUMENT"
    assert index_query(None, X, 1)[0] == "BAD_ARGUMENT"
    with handle("index", matrix(X[:3]), None) as index:
        assert index_query(index, X, 4)[0] == index_query(index, X[:, :2], 1)[0] == "BAD_ARGUMENT"
    api.stepper_free(None)
    api.index_free(None)


@pytest.mark.parametrize(
    "scale, weights, fields, status, message",
    [
        (np.nan, None, {}, "NOT_FINITE", b"X contains NaN or infinity, first at row 0, column 0."),
        (1e200, None, {}, "OVERFLOW", b"overflow"),
        (1e-200, None, {}, "UNDERFLOW", b"underflow"),
        (1, -WEIGHTS, {}, "NEGATIVE_WEIGHT", b"sample_weight is negative at row 0."),
        (1, 0 * WEIGHTS, {}, "NO_WEIGHT", b"all zeros"),
        (1, None, {"max_memory": 9}, "OVER_BUDGET", b"max_memory=9 is too small"),
        *[(1, None, {name: -1}, "BAD_ARGUMENT", name.encode()) for name in NUMERIC_OPTIONS],
    ],
)
def test_statuses_and_messages(capfd, scale, weights, fields, status, message):
    settings = options(sample_weight=weights is not None and weights.ctypes.data, **fields)
    assert call("fit", matrix(X * scale), 3, None, *outputs(X, 3), settings) == status
    assert message in settings.error.contents.message
    assert capfd.readouterr() == ("", "")


def test_each_status_has_its_own_message():
    assert len({api.message(status) for status in range(len(STATUSES) + 1)}) == len(STATUSES) + 1


@pytest.mark.parametrize("label", [-1, 3])
def test_a_label_out_of_range_changes_nothing(label):
    centers, counts, labels = X[:3].copy(), np.ones(3), np.zeros(len(X), np.int32)
    labels[-1] = label
    settings = options()
    assert call("update_centers", matrix(X), labels, 3, centers, counts, settings) == "BAD_LABEL"
    assert settings.error.contents.row == len(X) - 1
    assert (centers == X[:3]).all() and (counts == 1).all()


def test_options_of_a_later_header_are_fine_until_one_is_set():
    size = ctypes.sizeof(Options)
    later = np.frombuffer(bytes(options(size=size + 16, error=None)) + bytes(16), np.uint8).copy()
    arguments = good_calls()["assign"][0]
    assert call("assign", *arguments, later) == "OK"
    later[-1] = 1
    assert call("assign", *arguments, later) == "BAD_ARGUMENT"
    assert call("assign", *arguments, options(size=0)) == "BAD_ARGUMENT"


def test_the_cancel_callback():
    data = np.random.default_rng(0).random((300_000, 32), np.float32)
    asked = []
    cancel = Cancel(lambda context: asked.append((context, time.monotonic())) or len(asked) == 2)
    settings = options(cancel=cancel, cancel_context=42)
    assert call("fit", matrix(data), 50_000, None, *outputs(data, 50_000), settings) == "CANCELLED"
    assert [context for context, _ in asked] == [42, 42]
    assert time.monotonic() - asked[1][1] < 1


@pytest.mark.parametrize("stage", STAGES)
@pytest.mark.parametrize(
    "fault, status", [("failing_allocation", "NO_MEMORY"), ("cancelled_loop", "CANCELLED")]
)
def test_a_failure_at_every_point_is_reported(stage, fault, status):
    """Empty clusters, weights, two starts and a screen that gives up, to reach every phase."""
    data = np.repeat(X[:300], 5, axis=0).round() + 1e5 * (np.arange(len(X)) % 2)[:, None]
    data = np.hstack([data] * (1 if stage == "boxes" else 9))
    settings = options(n_init=2, max_iter=3, sample_weight=WEIGHTS.ctypes.data)
    pointer = ctypes.c_void_p()
    calls = {name: (name, *good, settings) for name, (good, _) in good_calls().items()} | {
        "seeded": ("fit", matrix(data), 24, None, *outputs(data, 24), settings),
        "empty": ("fit", matrix(data), 24, data[:24], *outputs(data, 24), settings),
        "stepper": ("stepper_create", matrix(data), 24, None, ctypes.byref(pointer)),
        "index": ("index_create", matrix(data), None, ctypes.byref(pointer)),
    }
    for name, arguments in calls.items():
        for n_successes in itertools.count():
            with using(stage=stage, **{fault: n_successes}):
                outcome = call(*arguments)
            if outcome == "OK":
                break
            assert outcome == status, (name, n_successes)
        assert n_successes > 0
        if name in ("stepper", "index"):
            getattr(api, f"{name}_free")(pointer)


@pytest.mark.parametrize(
    "metric, p, center",
    [
        ("cosine", 2, "auto"),
        ("manhattan", 2, "mean"),
        ("minkowski", 3, "medoid"),
        ("minkowski", np.inf, "median"),
        ("hamming", 2, "auto"),
    ],
)
@pytest.mark.parametrize("dtype", [np.float32, np.uint8])
def test_metrics(metric, p, center, dtype):
    data = X.round().astype(dtype)
    chosen = options(
        metric=binding.METRICS.index(metric), p=p, center=binding.CENTERS.index(center)
    )
    centers, labels, result = outputs(data, 9)
    assert call("fit", matrix(data), 9, None, centers, labels, result, chosen) == "OK"
    expected = quiet_kmeans(data, 9, metric=metric, p=p, center=center, random_state=0)
    assert_array_equal(centers, expected.centers)
    assert (result.inertia, result.n_iter) == (expected.inertia, expected.n_iter)
    labels[:] = -1
    assert call("assign", matrix(data), matrix(centers), labels, None, chosen) == "OK"
    assert_array_equal(labels, expected.labels)
    with handle("index", matrix(centers), chosen) as index:
        found = index_query(index, data, 2)
    assert_array_equal(found[1], kmeans_fast.nearest(data, centers, 2, metric=metric, p=p))


@pytest.mark.parametrize(
    "fields",
    [{"metric": 5}, {"p": 3}, {"metric": 3, "p": 0}, {"metric": 4, "center": 1}, {"center": -1}],
)
def test_metrics_without_meaning(fields):
    labels = outputs(X, 2)[1]
    assert (
        call("assign", matrix(X), matrix(X[:2]), labels, None, options(**fields)) == "BAD_ARGUMENT"
    )
