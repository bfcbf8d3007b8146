"""Tables of categories, in the user's own values, to small integers and back."""

import sys
from typing import Any

import numpy as np

from kmeans_fast._arrays import as_array, check_shape, refuse_sparse


def columns_of(table: Any, name: str = "X") -> list[Any]:
    """As pandas or polars series, or 1-D arrays."""
    refuse_sparse(table, name)
    if hasattr(table, "collect") or hasattr(table, "npartitions"):
        raise TypeError(f"{name} is lazy. Pass the result of .collect() or .compute().")
    if not hasattr(table, "columns"):
        # NumPy would turn a list of numbers and text into all text.
        is_list = isinstance(table, list | tuple)
        array = np.array(table, object) if is_list else as_array(table, name)
        check_shape(array.shape, name)
        if array.dtype.kind == "c":
            raise ValueError(f"Complex data not supported: {name} has dtype {array.dtype}.")
        return list(array.T)
    check_shape(table.shape, name)
    if hasattr(table, "iloc"):
        return [column for _, column in table.items()]
    if hasattr(table, "get_columns"):
        return table.get_columns()
    return [np.array(column.to_pylist(), object) for column in table.columns]  # Arrow


def factorize(column: Any) -> tuple[np.ndarray, list[Any]]:
    """A column's distinct values, with None for a missing one, and each row's index among them."""
    pandas = sys.modules.get("pandas")
    if isinstance(column, np.ndarray) and not column.dtype.isnative:
        column = column.astype(column.dtype.newbyteorder("="))
    if isinstance(column, np.ndarray) and column.dtype.kind in "mM":  # whatever their unit
        column = pandas.Series(column) if pandas else column.astype(f"{column.dtype.kind}8[us]")
    if hasattr(column, "rank") and not hasattr(column, "iloc"):  # polars
        ranks = column.to_physical().rank("dense").fill_null(0).to_numpy()
        _, firsts, codes = np.unique(ranks, return_index=True, return_inverse=True)
        values = column.gather(firsts).to_list()
    elif pandas:
        codes, distinct = pandas.factorize(getattr(column, "array", column))
        values = [*distinct.tolist(), None] if codes.min() < 0 else distinct.tolist()
    elif column.dtype != object:
        distinct, codes = np.unique(column, return_inverse=True)
        values = distinct.tolist()
    else:
        seen: dict[Any, int] = {}
        codes = np.array([seen.setdefault(value, len(seen)) for value in column.tolist()])
        values = list(seen)
    return codes, [value if value == value else None for value in values]


def factorize_in_order(column: Any) -> tuple[np.ndarray, np.ndarray]:
    """Like `factorize`, with the values as `in_order` gives them."""
    indices, values = factorize(column)
    known = in_order(set(values))
    return _places(values, known)[indices], known


def as_clusters(labels: Any, n_rows: int) -> tuple[np.ndarray, list[Any]]:
    """Each row's index among the distinct labels, and those in ascending order."""
    labels = as_array(labels, "labels")
    if labels.shape != (n_rows,):
        raise ValueError(f"labels must have shape ({n_rows},), but has shape {labels.shape}.")
    codes, names = factorize_in_order(labels)
    if names[-1] is None:
        raise ValueError("labels has missing values.")
    return codes, names.tolist()


def learn_categories(table: Any) -> tuple[np.ndarray, list[np.ndarray]]:
    """The table as codes, and each column's categories: ascending, with None last for missing."""
    columns = _factorize_all(table, "X")
    categories = [in_order(set(values)) for _, values in columns]
    return _as_codes(columns, categories), categories


def encode(table: Any, categories: list[np.ndarray], name: str = "X") -> np.ndarray:
    """An unseen value gets the code after its column's last."""
    columns = _factorize_all(table, name)
    if len(columns) != len(categories):
        raise ValueError(f"{name} has {len(columns)} columns, but the model has {len(categories)}.")
    return _as_codes(columns, categories)


def decode(codes: np.ndarray, categories: list[np.ndarray]) -> np.ndarray:
    return np.stack(
        [known[code] for code, known in zip(codes.T.astype(int), categories, strict=True)], 1
    )


def _factorize_all(table: Any, name: str) -> list[tuple[np.ndarray, list[Any]]]:
    columns = columns_of(table, name)
    try:
        return [factorize(column) for column in columns]
    except TypeError as error:
        message = f"Each value in the {name} argument must be a string, a number or hashable"
        raise TypeError(f"{message}: {error}") from error


def in_order(values: set[Any]) -> np.ndarray:
    present = values - {None}
    try:
        ordered = sorted(present)
    except TypeError:
        ordered = sorted(present, key=lambda value: (type(value).__name__, str(value)))
    return np.fromiter(ordered + [None] * (None in values), object)


def _as_codes(
    columns: list[tuple[np.ndarray, list[Any]]], categories: list[np.ndarray]
) -> np.ndarray:
    most = max(map(len, categories))
    dtype = np.uint8 if most < 1 << 8 else np.float32 if most < 1 << 24 else np.float64
    codes = np.empty((len(columns[0][0]), len(columns)), dtype)
    for j, ((indices, values), known) in enumerate(zip(columns, categories, strict=True)):
        codes[:, j] = _places(values, known).astype(dtype)[indices]
    return codes


def _places(values: list[Any], known: np.ndarray) -> np.ndarray:
    place_of = {value: place for place, value in enumerate(known)}
    return np.array([place_of.get(value, len(known)) for value in values])
