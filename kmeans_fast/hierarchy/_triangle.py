"""The upper triangle of a matrix of distances, as `values` and each row's offset into them.

It is laid out in strips: rectangles of a few rows, from the diagonal to the last column.
"""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from kmeans_fast._arrays import FLOAT64, as_matrix
from kmeans_fast._core import binding
from kmeans_fast._geometry import Geometry, as_measured
from kmeans_fast._hardware import check_fits
from kmeans_fast.hierarchy._trees import check_rows

STRIP_ROWS = 256  # enough for eight threads; half of a square of them is wasted in each strip
LARGEST = np.finfo(np.float64).max / 2  # so that no difference overflows

SCIPY_METRICS = tuple(
    "braycurtis canberra correlation dice jaccard jensenshannon mahalanobis rogerstanimoto "
    "russellrao seuclidean sokalsneath sqeuclidean yule".split()
)

Triangle = tuple[np.ndarray, np.ndarray]


def check_room(n: int, size: int) -> None:
    check_fits(
        size,
        f"The distances between {n:,} rows",
        'The methods "ward" and "single" (in the library\'s own metrics) take linear memory, as do '
        "divisive, BisectingKMeans and Birch.",
    )


def _allocate(n: int, step: int) -> tuple[Triangle, Iterator[tuple[int, np.ndarray]]]:
    """Also each strip, with its first row."""
    check_rows(n, least=1)
    check_room(n, 4 * n * (n + step))
    firsts = np.arange(n) // step * step
    ends = np.cumsum(n - firsts)
    values = np.empty(ends[-1])
    strips = (
        (i, values[ends[i] - (n - i) : ends[min(i + step, n) - 1]].reshape(-1, n - i))
        for i in range(0, n, step)
    )
    return (values, ends - n), strips


def _check_finite(row: np.ndarray, i: int, source: str) -> None:
    """The row begins on the diagonal."""
    if not (is_finite := np.abs(row[1:]) <= LARGEST).all():
        j = 1 + is_finite.argmin()
        raise ValueError(f"{source} has {row[j]} as the distance between rows {i} and {i + j}.")


def measured(X: np.ndarray, rows: np.ndarray, geometry: Geometry, n_threads: int) -> Triangle:
    """Between some checked rows, in one of the library's own metrics."""
    triangle, strips = _allocate(len(rows), STRIP_ROWS)
    X = X[rows].astype(FLOAT64, copy=False)
    for i, strip in strips:
        some = as_measured(X[i : i + STRIP_ROWS], geometry, 1)
        binding.all_distances(some, X[i:], strip, n_threads)
    return triangle


def of(X: Any, metric: Any) -> Triangle:
    """In a metric of SciPy's, or a function of two rows."""
    from scipy.spatial.distance import cdist

    X = as_matrix(X)
    check_rows(len(X))
    binding.check_values(X, None, 1)
    triangle, strips = _allocate(len(X), 1)
    X, options = X.astype(FLOAT64), {}
    if metric == "seuclidean":  # cdist would take these from the rows that it is given
        options["V"] = X.var(axis=0, ddof=1)
    elif metric == "mahalanobis":
        covariance = np.atleast_2d(np.cov(X.T))
        scales = np.sqrt(covariance.diagonal())
        if not scales.all() or np.linalg.matrix_rank(covariance / np.outer(scales, scales)) < len(
            scales
        ):
            raise ValueError(
                'The covariance of X is singular, so metric="mahalanobis" is undefined.'
            )
        options["VI"] = np.linalg.inv(covariance)
    for i, strip in strips:
        cdist(X[i : i + 1], X[i:], metric, out=strip, **options)
        _check_finite(strip[0], i, "The metric")
    return triangle


def given(X: Any) -> Triangle:
    """From a square matrix or a condensed one."""
    is_condensed = np.ndim(X) == 1
    X = as_matrix(np.reshape(X, (1, -1)) if is_condensed else X)
    n = math.isqrt(2 * X.size) + 1 if is_condensed else len(X)
    if X.size != (n * (n - 1) // 2 if is_condensed else n * n):
        raise ValueError(
            "Precomputed distances must be a square matrix or its condensed upper triangle, but X "
            f"has shape {X.shape[is_condensed:]}."
        )
    check_rows(n)
    triangle, strips = _allocate(n, 1)
    start = 0
    for i, (row,) in strips:
        row[1:] = X[0, start : (start := start + n - 1 - i)] if is_condensed else X[i, i + 1 :]
        _check_finite(row, i, "X")
    return triangle
