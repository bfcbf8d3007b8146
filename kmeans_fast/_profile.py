"""What each cluster is like, in the terms of the raw table."""

import math
import sys
from collections.abc import Callable, Iterable
from datetime import UTC, date, datetime, timedelta
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from kmeans_fast._categories import as_clusters, columns_of, factorize, factorize_in_order
from kmeans_fast._tables import Table

N_TRAITS = 3
LEAST_EFFECT = 0.3  # standard deviations, for a column to be said to set a cluster apart
SAFE_EXPONENT = 400  # beyond it, sums of squares could overflow or underflow


class Summary(NamedTuple):
    """One column, by cluster."""

    name: Any
    typical: np.ndarray  # the mean or the commonest value
    effects: np.ndarray  # how far the cluster is from the whole, in standard deviations
    trait: Callable[[int], str]  # that in words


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

    strengths = np.abs([summary.effects for summary in summaries]).T
    ranks = np.argsort(-strengths, kind="stable")[:, :N_TRAITS]
    traits = [
        ", ".join(summaries[j].trait(c) for j in columns if strengths[c, j] >= LEAST_EFFECT)
        for c, columns in enumerate(ranks.tolist())
    ]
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
            values, zone = (None, None) if name in coded else _as_quantities(column)
            if values is None:
                typical, effects, trait = _summarize_categories(title, column, codes, sizes)
            else:
                typical, effects, trait = _summarize_quantities(title, values, codes, sizes)
        except (TypeError, ValueError) as error:
            kind = TypeError if isinstance(error, TypeError) else ValueError
            raise kind(f"Column {name!r} of X cannot be summarized: {error}") from error
        summaries.append(
            Summary(name, _in_zone(typical, zone) if zone else typical, effects, trait)
        )
    return clusters, sizes, summaries


def _as_quantities(column: Any) -> tuple[np.ndarray | None, Any]:
    """Floats, durations or dates, and the time zone of those that are now in UTC.

    Missing values are NaN or NaT. The values are None if the column holds anything else.
    """
    if str(column.dtype).lower().startswith(("categor", "enum", "bool")):
        return None, None
    if zone := getattr(column.dtype, "tz", None):  # pandas
        column = column.dt.tz_convert(None)
    elif getattr(column.dtype, "time_zone", None) and len(present := column.drop_nulls()):  # polars
        zone = present[0].tzinfo
    values = np.asarray(column)
    if values.dtype.kind in "iuf":
        return np.ascontiguousarray(values, np.float64), None
    if values.dtype.kind in "mM":
        return values.astype(f"{values.dtype.kind}8[us]"), zone
    return _from_objects(values) if values.dtype == object else (None, None)


def _from_objects(values: np.ndarray) -> tuple[np.ndarray | None, Any]:
    codes, distinct = factorize(values)
    present = [value for value in distinct if value is not None]
    if all(
        (isinstance(v, Real) or hasattr(v, "is_finite")) and not isinstance(v, bool)
        for v in present
    ):
        return np.array(distinct, np.float64)[codes], None
    if all(isinstance(value, timedelta) for value in present):
        return np.array(distinct, "m8[us]")[codes], None
    if not all(isinstance(value, date) for value in present):
        return None, None
    zones = [getattr(value, "tzinfo", None) for value in present]
    if any(zones):
        if not all(zones):
            raise ValueError("some of its times have a time zone, and others have none.")
        distinct = [value and value.astimezone(UTC).replace(tzinfo=None) for value in distinct]
    return np.array(distinct, "M8[us]")[codes], zones[0]


def _in_zone(times: np.ndarray, zone: Any) -> np.ndarray:
    naive: list[datetime | None] = times.tolist()
    return np.array([time and time.replace(tzinfo=UTC).astimezone(zone) for time in naive])


def _effect_of_shares(counts: np.ndarray, sizes: np.ndarray, overall: Any) -> np.ndarray:
    return (counts / sizes - overall) / np.sqrt(np.maximum(overall * (1 - overall), 1e-3))


def _summarize_quantities(
    title: str, values: np.ndarray, codes: np.ndarray, sizes: np.ndarray
) -> tuple[np.ndarray, np.ndarray, Callable[[int], str]]:
    known, dtype, counts = np.isfinite(values), values.dtype, sizes
    if not known.all():
        if (is_infinite := np.isinf(values)).any():
            raise ValueError(f"row {is_infinite.argmax()} is infinite. Make it NaN to skip it.")
        values, codes = values[known], codes[known]
        counts = np.bincount(codes, None, len(sizes))
    means, effects = _means_and_effects(values.astype(np.float64, copy=False), codes, counts)
    is_absent = np.zeros(len(sizes), bool)
    if counts is not sizes:
        gaps = _effect_of_shares(sizes - counts, sizes, 1 - known.mean())
        is_absent = gaps > abs(effects)
        effects = np.where(is_absent, gaps, effects)

    def trait(cluster: int) -> str:
        high, low = ("late", "early") if dtype.kind == "M" else ("high", "low")
        word = "missing" if is_absent[cluster] else high if effects[cluster] > 0 else low
        return f"{title} {word}"

    return means.astype(dtype), effects, trait


def _means_and_effects(
    values: np.ndarray, codes: np.ndarray, counts: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """NaN and 0 for a cluster without values."""
    low, high = (values.min(), values.max()) if len(values) else (0, 0)
    exponent = math.frexp(max(-low, high))[1]
    if abs(exponent) > SAFE_EXPONENT:
        means, effects = _means_and_effects(np.ldexp(values, -exponent), codes, counts)
        return np.ldexp(means, exponent), effects
    bases = np.zeros(len(counts))
    bases[codes] = values  # offsets from a member keep a cluster's mean apart from the others'
    offsets = values - bases.take(codes)
    totals = np.bincount(codes, offsets, len(counts))
    shifts = totals / np.maximum(counts, 1)
    means, effects = bases + shifts, np.zeros(len(counts))
    if low < high:
        gaps = bases - values[0] + shifts
        gaps = np.where(counts, gaps - (gaps * counts).sum() / len(values), 0)
        within = np.square(offsets, out=offsets).sum() - (totals * shifts).sum()
        effects = gaps / math.sqrt((within + (counts * gaps * gaps).sum()) / len(values))
    return np.where(counts, means, np.nan), effects


def _summarize_categories(
    title: str, column: Any, codes: np.ndarray, sizes: np.ndarray
) -> tuple[np.ndarray, np.ndarray, Callable[[int], str]]:
    places, known = factorize_in_order(column)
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
    named = known[np.where(by_lack, usual, places_seen[marked])]
    return (
        known[places_seen[commonest]],
        np.where(by_lack, lacks, effects[marked]),
        lambda cluster: _in_words(title, named[cluster], by_lack[cluster]),
    )


def _in_words(title: str, value: Any, negated: bool) -> str:
    if value is None:
        return f"{title} {'known' if negated else 'missing'}"
    text = int(value) if isinstance(value, float) and value.is_integer() else value
    return f"{title} {'is not' if negated else '='} {text}"
