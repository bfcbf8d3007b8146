"""What each cluster is like, in the terms of the raw table."""

import sys
from collections.abc import Iterable
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from kmeans_fast._categories import columns_of, factorize, in_order
from kmeans_fast._silhouette import as_clusters
from kmeans_fast._tables import Table

N_TRAITS = 3
LEAST_EFFECT = 0.3  # standard deviations, for a column to be said to set a cluster apart


class Summary(NamedTuple):
    """One column, by cluster."""

    name: Any
    typical: np.ndarray  # the mean or the commonest value
    effects: np.ndarray  # how far the cluster is from the whole, in standard deviations
    traits: list[str]  # that in words


def profile(X: Any, labels: Any, *, categorical: Iterable[Any] = ()) -> Any:
    """Describe each cluster in one row of a table.

    Parameters
    ----------
    X : data frame or array-like of shape (n_samples, n_features)
        The raw table, with any text and missing values.
    labels : array-like of shape (n_samples,)
    categorical : iterable, optional
        The names, or for an array the indices, of columns whose numbers are only codes.

    Returns
    -------
    table
        A pandas, polars or Arrow table if X is one, and otherwise a dict of arrays that prints as
        a table. Its columns are "cluster", "size" and "share"; each column of X, with its mean or
        its commonest value; and "traits", the columns that most set the cluster apart. Any of
        those four names that X has too gets "cluster_" before it.
    """
    clusters, sizes, summaries = summarize(X, labels, categorical)
    names = [summary.name for summary in summaries]
    if len(set(names)) < len(names):
        raise ValueError("X has two columns of the same name.")

    def own(name: str) -> str:
        return own(f"cluster_{name}") if name in names else name

    traits = []
    for cluster in range(len(sizes)):
        ranked = sorted(summaries, key=lambda summary: -abs(summary.effects[cluster]))
        marked = [s.traits[cluster] for s in ranked if abs(s.effects[cluster]) >= LEAST_EFFECT]
        traits.append(", ".join(marked[:N_TRAITS]))
    table = Table({own("cluster"): np.array(clusters), own("size"): sizes})
    table[own("share")] = sizes / sizes.sum()
    table.update((summary.name, summary.typical) for summary in summaries)
    table[own("traits")] = np.array(traits, object)
    if hasattr(X, "iloc"):
        return sys.modules["pandas"].DataFrame(table).infer_objects().set_index(own("cluster"))
    lists = {name: values.tolist() for name, values in table.items()}
    if hasattr(X, "get_columns"):
        return sys.modules["polars"].DataFrame(lists)
    return sys.modules["pyarrow"].table(lists) if hasattr(X, "column_names") else table


def summarize(
    X: Any, labels: Any, categorical: Iterable[Any]
) -> tuple[list[Any], np.ndarray, list[Summary]]:
    """The clusters' names and sizes, and each column's summary."""
    columns = columns_of(X)
    names = list(getattr(X, "column_names", getattr(X, "columns", range(len(columns)))))
    coded = (
        [categorical]
        if isinstance(categorical, str)
        else list(() if categorical is None else categorical)
    )
    if unknown := [name for name in coded if name not in names]:
        raise ValueError(f"categorical names {unknown[0]!r}, which is not a column of X.")
    codes, clusters = as_clusters(labels, len(columns[0]))
    sizes = np.bincount(codes)
    if hasattr(X, "column_names"):  # Arrow's categoricals
        coded += [field.name for field in X.schema if hasattr(field.type, "index_type")]
    summaries = []
    for name, column in zip(names, columns, strict=True):
        title = str(name) if hasattr(X, "columns") else f"column {name}"
        try:
            numbers = None if name in coded else _as_numbers(column)
            summarize_one = _summarize_categories if numbers is None else _summarize_numbers
            summary = summarize_one(title, column if numbers is None else numbers, codes, sizes)
        except TypeError as error:
            raise TypeError(f"Column {name!r} of X cannot be summarized: {error}") from error
        summaries.append(Summary(name, *summary))
    return clusters, sizes, summaries


def _as_numbers(column: Any) -> np.ndarray | None:
    """With NaN for missing values; or None if the column holds anything but quantities."""
    if str(column.dtype).lower().startswith(("categor", "enum", "bool")):
        return None
    values = np.asarray(column)
    if values.dtype.kind in "iuf":
        return values.astype(np.float64)
    if values.dtype.kind in "mM":
        return values.astype(f"{values.dtype.kind}8[us]")
    if values.dtype != object:
        return None
    codes, distinct = factorize(values)
    present = [value for value in distinct if value is not None]
    if any(
        isinstance(v, bool) or not (isinstance(v, Real) or hasattr(v, "is_finite")) for v in present
    ):
        return None
    return np.array(distinct, np.float64)[codes]


def _effect_of_shares(counts: np.ndarray, sizes: np.ndarray, overall: Any) -> np.ndarray:
    return (counts / sizes - overall) / np.sqrt(np.maximum(overall * (1 - overall), 1e-3))


def _summarize_numbers(
    title: str, values: np.ndarray, codes: np.ndarray, sizes: np.ndarray
) -> tuple[np.ndarray, np.ndarray, list[str]]:
    """Of floats, dates or durations."""
    known, dtype, k = np.isfinite(values), values.dtype, len(sizes)
    values, codes = values[known].astype(np.float64), codes[known]
    counts = np.bincount(codes, None, k)
    exponent = np.frexp(np.abs(values).max(initial=0))[1]  # so that no sum or square overflows
    values = np.ldexp(values, -exponent)
    bases = np.zeros(k)
    bases[codes] = values  # offsets from a member keep a cluster's mean apart from the others'
    means = bases + np.bincount(codes, values - bases[codes], k) / np.where(counts, counts, np.nan)
    effects = np.zeros(k)
    if len(values) and values.min() < values.max():
        effects = np.nan_to_num(means - values.mean()) / values.std()
    gaps = _effect_of_shares(sizes - counts, sizes, 1 - known.mean())
    high, low = ("late", "early") if dtype.kind == "M" else ("high", "low")
    words = np.where(gaps > abs(effects), "missing", np.where(effects > 0, high, low))
    effects = np.where(gaps > abs(effects), gaps, effects)
    return np.ldexp(means, exponent).astype(dtype), effects, [f"{title} {word}" for word in words]


def _summarize_categories(
    title: str, column: Any, codes: np.ndarray, sizes: np.ndarray
) -> tuple[np.ndarray, np.ndarray, list[str]]:
    indices, values = factorize(column)
    known = in_order(set(values))
    place_of = {value: place for place, value in enumerate(known)}
    places = np.array([place_of[value] for value in values])[indices]
    pairs, counts = np.unique(codes * len(known) + places, return_counts=True)
    clusters, places_seen = np.divmod(pairs, len(known))
    overall = (np.bincount(places) / len(places))[places_seen]
    effects = _effect_of_shares(counts, sizes[clusters], overall)
    effects[(counts < 2) & (sizes[clusters] > 3)] = 0  # one row of many is no trait
    firsts = clusters.searchsorted(np.arange(len(sizes)))
    commonest, marked = (np.lexsort((-key, clusters))[firsts] for key in (counts, effects))
    # A cluster may also stand out by lacking the value that is commonest overall.
    usual = np.bincount(places).argmax()
    with_usual = np.bincount(codes[places == usual], None, len(sizes))
    lacks = -_effect_of_shares(with_usual, sizes, (places == usual).mean())
    by_lack = lacks > 1.01 * effects[marked]
    traits = [
        _in_words(title, known[usual if is_lack else place], is_lack)
        for place, is_lack in zip(places_seen[marked], by_lack, strict=True)
    ]
    return known[places_seen[commonest]], np.where(by_lack, lacks, effects[marked]), traits


def _in_words(title: str, value: Any, negated: bool) -> str:
    if value is None:
        return f"{title} {'known' if negated else 'missing'}"
    text = int(value) if isinstance(value, float) and value.is_integer() else value
    return f"{title} {'is not' if negated else '='} {text}"
