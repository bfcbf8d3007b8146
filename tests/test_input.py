"""Data as users hold it gives the result of a clean array, or an error that names the cause."""

import datetime
import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pytest
from helpers import assert_same_bits, blobs
from numpy.testing import assert_array_equal

from kmeans_fast import KMeans, assign, kmeans, kmeans_plusplus, nearest, update_centers
from kmeans_fast._arrays import as_matrix

X = np.abs(blobs(600, 5, 4) * 9).round()
NAMES = list("abcde")


def unaligned(array):
    copy = np.empty(array.nbytes + 1, np.uint8)[1:].view(array.dtype).reshape(array.shape)
    copy[:] = array
    return copy


def read_only(array):
    return np.frombuffer(array.tobytes(), array.dtype).reshape(array.shape)


class Tensor:
    """Shares its memory the way PyTorch's CPU tensors do."""

    def __init__(self, array):
        self.array = array

    def __array__(self, dtype=None, copy=None):
        return self.array


IN_PLACE = {
    "read-only": read_only,
    "rows reversed": lambda a: a[::-1].copy()[::-1],
    "every other row": lambda a: a.repeat(2, axis=0)[::2],
    "some columns": lambda a: np.hstack([a, a])[:, : a.shape[1]],
    "tensor": Tensor,
}
CONVERTED = {
    "Fortran": np.asfortranarray,
    "columns reversed": lambda a: a[:, ::-1].copy()[:, ::-1],
    "big-endian": lambda a: a.astype(a.dtype.newbyteorder(">")),
    "unaligned": unaligned,
    "nothing masked": np.ma.masked_array,
    "pandas": lambda a: pd.DataFrame(a, columns=NAMES),
    "polars": lambda a: pl.DataFrame(a, schema=NAMES, orient="row"),
}
AS_FLOAT64 = {
    "list": X.tolist(),
    "tuples": [tuple(map(int, row)) for row in X],
    **{name: X.astype(name) for name in "uint8 int8 uint16 int32 int64 float16 g O".split()},
    "pandas mixed": pd.DataFrame(X).astype({0: "int64", 1: "float32", 2: "uint8", 3: "object"}),
    "pandas nullable": pd.DataFrame(X).astype({0: "Int64", 1: "Float64", 2: "UInt8"}),
    "polars mixed": pl.DataFrame(X, schema=NAMES).cast({"a": pl.Int16, "b": pl.Decimal(9, 2)}),
}


@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.uint8])
@pytest.mark.parametrize("form", [*IN_PLACE, *CONVERTED])
def test_layouts(form, dtype):
    clean = X.astype(dtype)
    make = {**IN_PLACE, **CONVERTED}[form]
    expected = kmeans(clean, 30, random_state=0)
    assert_same_bits(kmeans(make(clean), 30, random_state=0), expected)
    assert_same_bits(kmeans(clean, 30, init=make(clean[:30])), kmeans(clean, 30, init="first"))
    assert_array_equal(assign(make(clean), make(expected.centers)), expected.labels)


@pytest.mark.parametrize("form", AS_FLOAT64)
def test_other_types_give_the_result_of_float64(form):
    assert_same_bits(kmeans(AS_FLOAT64[form], 7, random_state=0), kmeans(X, 7, random_state=0))


def test_booleans():
    flags = X > 20
    expected = kmeans(flags.astype(float), 4, random_state=0)
    for data in (flags, pd.DataFrame(flags).astype("boolean"), pl.DataFrame(flags)):
        assert_same_bits(kmeans(data, 4, random_state=0), expected)


@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.float16, np.uint8])
@pytest.mark.parametrize("form", IN_PLACE)
def test_contiguous_rows_are_not_copied(form, dtype):
    data = IN_PLACE[form](X.astype(dtype))
    assert np.shares_memory(as_matrix(data), data)


def test_a_read_only_memory_map(tmp_path):
    np.save(tmp_path / "X.npy", X)
    mapped = np.load(tmp_path / "X.npy", mmap_mode="r")
    assert np.shares_memory(as_matrix(mapped), mapped)
    assert_same_bits(kmeans(mapped, 7, random_state=0), kmeans(X, 7, random_state=0))


@pytest.mark.parametrize(
    "make", [list, pd.Series, pl.Series, unaligned, np.int16, lambda w: w.repeat(2)[::2]]
)
def test_weights_in_any_form(make):
    weights = X[:, 0].copy()
    assert_same_bits(
        kmeans(X, 4, random_state=0, sample_weight=make(weights)),
        kmeans(X, 4, random_state=0, sample_weight=weights),
    )


CALLS = {
    "kmeans": lambda data: kmeans(data, 3),
    "sampled": lambda data: kmeans(data, 3, max_samples=5, random_state=0),
    "weightless": lambda data: kmeans(data, 3, sample_weight=np.arange(600) < 99),
    "seeding": lambda data: kmeans_plusplus(data, 3),
    "assign": lambda data: assign(data, X[:9]),
    "one center": lambda data: assign(data, X[:1]),
    "nearest": lambda data: nearest(data, X[:9], 2),
    "update": lambda data: update_centers(X[:1], [0], data, np.zeros(600, int)),
    "transform": lambda data: KMeans.from_centers(X[:9]).transform(data),
    "score": lambda data: KMeans.from_centers(X[:9]).score(data),
}


@pytest.mark.parametrize("call", CALLS)
@pytest.mark.parametrize("value", [np.nan, np.inf, -np.inf])
@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.float16])
def test_the_first_value_that_is_not_finite_is_named(isa, call, value, dtype):
    data = X.astype(dtype)
    data[[417, 417, 599], [3, 4, 0]] = value
    with pytest.raises(ValueError, match="X contains NaN or infinity, first at row 417, column 3"):
        CALLS[call](data)


@pytest.mark.parametrize("value", [np.nan, np.inf])
@pytest.mark.parametrize("row", [0, 3])
def test_centers_that_are_not_finite(isa, value, row):
    centers = X[:200].copy()
    centers[row, 2] = value
    for name, call in [
        ("init", lambda: kmeans(X, 200, init=centers)),
        ("centers", lambda: assign(X, centers)),
        ("centers", lambda: assign(X[1:2], centers)),
        ("centers", lambda: nearest(X[1:2], centers, 2)),
        ("centers", lambda: update_centers(centers, np.ones(200), X[:1], [0])),
        ("centers", lambda: KMeans.from_centers(centers)),
    ]:
        with pytest.raises(ValueError, match=f"{name} contains NaN .* row {row}, column 2"):
            call()


@pytest.mark.parametrize(
    "data, error, message",
    [
        (X[:, 0], ValueError, r"must be 2-D.*shape \(600,\)"),
        (X[None], ValueError, "must be 2-D"),
        (None, ValueError, "must be 2-D"),
        (X[:0], ValueError, "no rows"),
        (X[:, :0], ValueError, "no columns"),
        (pd.DataFrame(index=range(3)), ValueError, "no columns"),
        ([[1, 2], [3]], ValueError, "not a rectangular array"),
        ([[1, 2], [3, None]], ValueError, "row 1, column 1"),
        ([[1, 2], [3, "4"]], ValueError, "holds text"),
        (X * 1j, ValueError, "Complex"),
        (np.ma.masked_equal([[1, 2], [3, 4]], 3), ValueError, "masked .* row 1, column 0"),
        (np.zeros((2, 2), "i4,f4"), TypeError, "not real numbers"),
        (pd.DataFrame({"a": [1, 2], "zip": ["1", "2"]}), ValueError, "'zip' of X holds text"),
        (pd.DataFrame({"c": pd.Categorical(["x", "y"])}), ValueError, "'c' of X holds text"),
        (pd.DataFrame({"on": pd.to_datetime([1, 2])}), ValueError, "'on' of X holds dates"),
        (pd.DataFrame({"on": pd.to_datetime([1, 2], utc=True)}), TypeError, "'on' of X"),
        (pd.DataFrame({"a": 1, "b": pd.array([1, None])}), ValueError, "row 1, column 1"),
        (pd.DataFrame({"b": pd.array([True, None])}), ValueError, "row 1, column 0"),
        (pl.DataFrame({"a": [1, 2], "zip": ["1", "2"]}), ValueError, "'zip' of X holds text"),
        (pl.DataFrame({"on": [datetime.date.min] * 2}), ValueError, "'on' of X holds dates"),
        (pl.LazyFrame({"a": [1]}), TypeError, "lazy frame"),
        (pl.DataFrame({"a": [1, None]}), ValueError, "row 1, column 0"),
    ],
)
def test_bad_data(data, error, message):
    with pytest.raises(error, match=message):
        kmeans(data, 1)


@pytest.mark.parametrize(
    "options, error, message",
    [
        ({"n_clusters": 601}, ValueError, "n_clusters=601 is more than the rows"),
        ({"n_clusters": 0}, ValueError, "n_clusters must be at least 1"),
        ({"n_clusters": 2.0}, TypeError, "n_clusters must be an integer"),
        ({"n_clusters": True}, TypeError, "n_clusters must be an integer"),
        ({"init": "kmeans++"}, ValueError, "init must be one of"),
        ({"init": X[:2]}, ValueError, "init has 2 rows"),
        ({"init": X[:3, :2]}, ValueError, "init has 2 columns"),
        ({"init": [0, 1]}, ValueError, r"init must have shape \(3,\)"),
        ({"init": [0, 1, 600]}, ValueError, r"init\[2\] is 600"),
        ({"init": [0.0, 1, 2]}, TypeError, "init must hold integers"),
        ({"init": lambda rows, k, random_state: rows}, ValueError, "init has 600 rows"),
        ({"init": [[1, 2], [3]]}, ValueError, "init is not a rectangular"),
        ({"n_init": 0}, ValueError, "n_init"),
        ({"max_iter": 0}, ValueError, "max_iter"),
        ({"tol": -1}, ValueError, "tol"),
        ({"tol": np.nan}, ValueError, "tol"),
        ({"inertia_tol": "0"}, TypeError, "inertia_tol"),
        ({"algorithm": "full"}, ValueError, "algorithm"),
        ({"max_samples": 2}, ValueError, "max_samples must be at least 3"),
        ({"random_state": -1}, ValueError, "random_state"),
        ({"random_state": "a"}, TypeError, "random_state"),
        ({"n_threads": 0}, ValueError, "n_threads"),
        ({"max_memory": "1GB"}, TypeError, "max_memory"),
        ({"callback": 1}, TypeError, "callback"),
        ({"sample_weight": [1, 2]}, ValueError, r"sample_weight must have shape \(600,\)"),
        ({"sample_weight": 0}, ValueError, "sample_weight is all zeros"),
        ({"sample_weight": 5.0 - np.arange(600)}, ValueError, "sample_weight is negative at row 6"),
        ({"sample_weight": [1] * 599 + [np.nan]}, ValueError, "sample_weight .* at row 599"),
    ],
)
def test_bad_options(options, error, message):
    with pytest.raises(error, match=message):
        kmeans(X, **{"n_clusters": 3, **options})


@pytest.mark.parametrize(
    "call, message",
    [
        (lambda: assign(X, X[:3, :4]), "centers has 4 columns, but X has 5"),
        (lambda: nearest(X, X[:3], 4), "n_nearest must be at most 3"),
        (lambda: kmeans_plusplus(X, 3, n_local_trials=33), "n_local_trials"),
        (lambda: update_centers(X[:2], [1, 1], X[:2], [0, 2]), r"labels\[1\] is 2"),
        (lambda: update_centers(X[:2], [1, 1], X[:2], [-1, 0]), r"labels\[0\] is -1"),
        (lambda: update_centers(X[:2], [1, -1], X[:1], [0]), "counts is negative at row 1"),
        (lambda: update_centers(X[:2], [1], X[:1], [0]), "counts must have shape"),
    ],
)
def test_bad_queries(call, message):
    with pytest.raises(ValueError, match=message):
        call()


@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.uint8])
@pytest.mark.parametrize("center_dtype", [np.float32, np.float64, np.uint8])
def test_broadcast_rows(dtype, center_dtype):
    data = X.astype(dtype)
    centers = np.broadcast_to(X[0].astype(center_dtype), (4, 5))
    assert_array_equal(nearest(data, centers, 4), nearest(data, centers.copy(), 4))
    assert_same_bits(kmeans(data, 4, init=centers), kmeans(data, 4, init=centers.copy()))
    model = KMeans.from_centers(data[:4])
    model.cluster_centers_ = centers
    assert_array_equal(
        model.transform(data), nearest(data, centers, 4)[0].astype(model.transform(data).dtype)
    )
    assert kmeans(centers, 1, init="first").centers.tolist() == [X[0].tolist()]


@pytest.mark.parametrize("form", ["blocks", "one block", "objects", "polars"])
def test_a_large_table_is_converted_once(form):
    values = np.random.default_rng(0).random((200_000, 8))
    data = {
        "blocks": lambda: pd.concat([pd.Series(c.copy()) for c in values.T], axis=1),
        "one block": lambda: pd.DataFrame(values),
        "objects": lambda: values.astype(object),
        "polars": lambda: pl.DataFrame(values),
    }[form]()
    tracemalloc.start()
    converted = as_matrix(data)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert_array_equal(converted, values)
    assert peak < 1.2 * values.nbytes


def test_a_start_beyond_float32():
    with pytest.raises(ValueError, match="too large for float32"):
        kmeans(np.float32(X), 1, init=X[:1] * 1e300)
