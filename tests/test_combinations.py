"""Every combination of options either does all that it says, or is refused for a stated reason."""

import itertools

import dask
import dask.array as da
import numpy as np
import pytest
import scipy.sparse
import zarr
from helpers import assert_matches_reference, blobs, quiet_kmeans
from numpy.testing import assert_array_equal

from kmeans_fast import reference

N, K = 90, 4
CONTAINERS = {
    "dense": np.asarray,
    "sparse": scipy.sparse.csr_array,
    "zarr": lambda X: zarr.array(X, chunks=(40, 3)),
    "dask": lambda X: da.from_array(X, (40, 3)),
}
CHOICES = {
    "center": ("auto", "mean", "median", "mode", "medoid"),
    "algorithm": ("lloyd", "macqueen"),
    "refine": (False, True),
    "max_size": (None, 24),
    "weighted": (False, True),
}
DEFAULT_CENTERS = {"manhattan": "median", "hamming": "mode"}
MEANINGFUL = {"cosine": ("mean", "medoid"), "hamming": ("mode",)}


def refusals(container, metric, center, algorithm, refine, max_size):
    """What the docs rule out, as parts of the messages."""
    default = DEFAULT_CENTERS.get(metric, "mean")
    center = default if center == "auto" else center
    is_plain = (metric, center) == ("euclidean", "mean")
    in_pieces = container in ("zarr", "dask")
    reasons = {
        "no meaning": center not in MEANINGFUL.get(metric, [center]),
        "X is sparse": container == "sparse"
        and (metric not in ("euclidean", "cosine") or center in ("median", "mode")),
        "only the euclidean": in_pieces and not is_plain,
        "macqueen": algorithm == "macqueen" and not (is_plain and container == "dense"),
        "Size bounds": max_size and (in_pieces or algorithm == "macqueen"),
        "refine=True is not for": refine
        and (
            algorithm == "macqueen"
            or max_size
            or in_pieces
            or center != default
            or metric == "minkowski"
        ),
    }
    return [reason for reason, applies in reasons.items() if applies]


@pytest.mark.parametrize("container", CONTAINERS)
@pytest.mark.parametrize("metric", ["euclidean", "cosine", "manhattan", "minkowski", "hamming"])
def test_every_combination(container, metric):
    for seed, values in enumerate(itertools.product(*CHOICES.values())):
        options = dict(zip(CHOICES, values, strict=True))
        X = blobs(N, 3, 3, seed, [np.float32, np.float64][seed // 16 % 2]).round(
            metric != "hamming"
        )
        weights = np.random.default_rng(seed).random(N) if options.pop("weighted") else None
        rows, space = CONTAINERS[container](X), {"metric": metric, "p": 2 + (metric == "minkowski")}
        given = {"init": X[:K], "sample_weight": weights, "random_state": seed, **space, **options}
        if reasons := refusals(container, metric, **options):
            with pytest.raises((ValueError, TypeError), match="|".join(reasons)):
                quiet_kmeans(rows, K, **given)
            continue
        with dask.config.set(scheduler="synchronous"):
            result = quiet_kmeans(rows, K, **given)
            result = result._replace(labels=np.asarray(result.labels))
        check(result, rows if container == "sparse" else X, X[:K], weights, space, **options)


def check(result, X, start, weights, space, center, algorithm, refine, max_size):
    if algorithm == "macqueen":
        expected = reference.macqueen(X, start, sample_weight=weights)
    else:
        expected = reference.kmeans(X, start, center=center, sample_weight=weights, **space)
    if not (refine or max_size):
        return assert_matches_reference(result, expected)
    distances, indices = reference.nearest(X, result.centers, K, **space)
    costs = distances[indices == result.labels[:, None]] ** (1 + (space["metric"] == "euclidean"))
    assert result.inertia == pytest.approx((costs * (1 if weights is None else weights)).sum())
    if max_size:
        assert np.bincount(result.labels).max() <= max_size
    else:
        assert_array_equal(result.labels, indices[:, 0])
        assert result.inertia <= expected.inertia * (1 + 1e-14)
