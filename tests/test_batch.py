"""`kmeans_batch` against a loop over `kmeans`."""

import numpy as np
import pytest
from helpers import assert_same_bits, blobs

from kmeans_fast import ConvergenceWarning, kmeans, kmeans_batch

STACK = np.stack([blobs(900, 4, 7, seed, np.float32) for seed in range(9)])


@pytest.mark.parametrize("n_threads", [1, 2, 20])
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"n_init": 3, "tol": 0},
        {"init": "first", "inertia_tol": 0.01},
        {"init": "random", "n_init": 2},
        {"init": "k-means||"},
        {"init": np.arange(8) * 3},
        {"init": STACK[0, :8]},
    ],
)
def test_each_result_is_that_of_kmeans(options, n_threads):
    results = kmeans_batch(STACK, 8, random_state=4, n_threads=n_threads, **options)
    for X, result in zip(STACK, results, strict=True):
        assert_same_bits(result, kmeans(X, 8, refine=False, random_state=4, **options))


def test_each_problem_has_its_own_shape_start_and_weights():
    stack = [blobs(n, d, 3, n) for n, d in [(50, 1), (5000, 9), (700, 3)]]
    stack[2] = stack[2].astype(int).tolist()
    starts = [np.asarray(X)[-4:] for X in stack]
    weights = [np.arange(len(stack[0])), None, np.ones(700)]
    results = kmeans_batch(stack, 4, init=starts, sample_weight=weights, tol=0)
    for X, start, weight, result in zip(stack, starts, weights, results, strict=True):
        assert_same_bits(result, kmeans(X, 4, init=start, sample_weight=weight, tol=0))


def test_subvectors_of_one_matrix():
    X = blobs(2000, 12, 5, dtype=np.float32)
    stack = X.reshape(2000, 3, 4).swapaxes(0, 1)
    for part, result in enumerate(kmeans_batch(stack, 6, init=stack[:, :6])):
        assert_same_bits(result, kmeans(X[:, 4 * part : 4 * part + 4], 6, init="first"))


def test_one_warning_counts_the_problems():
    stack = STACK.copy()
    stack[[3, 5]] = 1
    with pytest.warns(ConvergenceWarning, match="In 2 of 9 problems, first in problem 3: Only 1"):
        kmeans_batch(stack, 8, random_state=0)


@pytest.mark.parametrize("n_threads", [1, 2])
def test_errors_name_the_problem(n_threads):
    stack = STACK.copy()
    stack[6, 10, 2] = stack[8, 0, 0] = np.inf
    with pytest.raises(ValueError, match=r"Problem 6: X contains NaN .* row 10, column 2"):
        kmeans_batch(stack, 8, n_threads=n_threads)
    with pytest.raises(ValueError, match="Problem 1: n_clusters=8 is more than"):
        kmeans_batch([STACK[0], STACK[1, :3]], 8, n_threads=n_threads)


def test_bad_stacks():
    assert kmeans_batch([], 3) == []
    with pytest.raises(ValueError, match="3-D array or a list"):
        kmeans_batch(STACK[0], 3)
    with pytest.raises(ValueError, match="init is for 2 problems, but stack has 9"):
        kmeans_batch(STACK, 3, init=STACK[:2, :3])
