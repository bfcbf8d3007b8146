"""Plans, threads and instruction sets change the time, never a bit."""

import itertools
import re

import numpy as np
import pytest
from helpers import (
    HARD_DATA,
    PRECISIONS,
    SCREENS,
    STAGES,
    assert_matches_reference,
    assert_same_bits,
    blobs,
    hard_data,
    quiet_kmeans,
    using,
)
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from kmeans_fast import _isa, kmeans, kmeans_plusplus, reference
from kmeans_fast._core.binding import DenseStepper

plans = st.fixed_dictionaries(
    {
        "isa": st.sampled_from(_isa.available),
        "precision": st.sampled_from([*PRECISIONS, None]),
        "stage": st.sampled_from([*STAGES, None]),
        "sort": st.integers(0, 1),
        "span": st.sampled_from([-1, 3]),
        "shared_sums": st.integers(0, 1),
        "held_clusters": st.sampled_from([-1, -1, 5]),
        "eager_threads": st.integers(0, 1),
    }
)


@pytest.mark.filterwarnings("ignore::kmeans_fast.ConvergenceWarning")
@pytest.mark.parametrize("kind", HARD_DATA)
@settings(max_examples=25)
@given(
    n=st.sampled_from([40, 333, 1500]),
    d=st.sampled_from([1, 2, 3, 6, 8, 13, 40]),
    k=st.integers(1, 40),
    dtype=st.sampled_from([np.float32, np.float64]),
    weighted=st.booleans(),
    seed=st.integers(0, 2**32),
    some_plans=st.lists(plans, min_size=5, max_size=5),
)
def test_any_plan_equals_the_reference(kind, n, d, k, dtype, weighted, seed, some_plans):
    X = hard_data(kind, n, d, dtype, seed)
    rng = np.random.default_rng(seed)
    weights = rng.random(n) * (rng.random(n) < 0.8) if weighted else None
    options = {"max_iter": 10, "tol": 0, "sample_weight": weights}
    indices = reference.kmeans_plusplus(X, k, seed=seed, sample_weight=weights)
    planned = quiet_kmeans(X, k, init="first", **options)
    assert_matches_reference(planned, reference.kmeans(X, X[:k], **options))
    for plan in some_plans:
        with using(**plan):
            assert_same_bits(quiet_kmeans(X, k, init="first", **options), planned)
            assert_array_equal(
                kmeans_plusplus(X, k, random_state=seed, sample_weight=weights)[1], indices
            )


@pytest.mark.parametrize("d, dtype", [(3, np.uint8), (5, np.float16), (8, np.float32), (7, float)])
def test_every_stage_and_precision(isa, d, dtype):
    X = np.abs(blobs(5000, d, 10) * 9).astype(dtype)
    options = {"n_init": 2, "random_state": 0, "max_iter": 15}
    with using(isa="portable", stage="flat", precision="exact"):
        expected = quiet_kmeans(X, 37, **options)
    for stage, precision in itertools.product(STAGES, SCREENS):
        with using(stage=stage, precision=precision):
            assert_same_bits(quiet_kmeans(X, 37, **options), expected)
            plan = DenseStepper(X, 37, None, None, 0, 0).plan
            assert (plan["stage"], plan["precision"]) == (stage, precision)


@pytest.mark.parametrize("d, k", [(3, 20), (16, 5), (40, 60)])
@pytest.mark.parametrize("weighted", [False, True])
def test_same_bits_on_any_threads_and_instruction_set(isa, d, k, weighted):
    X = blobs(40_000, d, 30, dtype=np.float32, spread=1)
    weights = np.random.default_rng(0).random(len(X)) if weighted else None
    options = {"random_state": 3, "max_iter": 12, "sample_weight": weights}
    with using(isa=_isa.available[0]):
        expected = quiet_kmeans(X, k, n_threads=1, **options)
    for n_threads in (1, 2, 3, 7):
        assert_same_bits(quiet_kmeans(X, k, n_threads=n_threads, **options), expected)


@pytest.mark.parametrize("precision", SCREENS)
@pytest.mark.parametrize("d", [1, 2, 12])
def test_bounds_hold_over_a_long_slow_drift(isa, precision, d):
    """On a line the centers move straight at the rows, so every triangle inequality is tight."""
    X = np.random.default_rng(d).random((2500, d)) ** 2
    X[:, 1:] /= 30
    start = X[np.argsort(X[:, 0])[:30]]
    with using(stage="flat", precision="exact"):
        expected = quiet_kmeans(X, 30, init=start, tol=0)
    assert expected.n_iter > 50
    with using(stage="bounds", precision=precision):
        assert_same_bits(quiet_kmeans(X, 30, init=start, tol=0), expected)


def test_boxes_keep_ties_on_their_corners(isa):
    grid = np.indices((200, 200)).reshape(2, -1).T.astype(np.float32)
    centers = grid[(grid % 16 == 0).all(axis=1)][::-1]
    with using(stage="boxes"):
        result = quiet_kmeans(grid, len(centers), init=centers, max_iter=2, tol=0)
    assert_matches_reference(result, reference.kmeans(grid, centers, max_iter=2, tol=0))


@pytest.mark.parametrize("d, k", [(3, 50), (48, 200)])
def test_max_memory_is_kept_and_changes_no_bit(d, k):
    X = blobs(50_000, d, 20, dtype=np.float32)
    options = {"random_state": 0, "max_iter": 6, "n_threads": 1}
    expected = quiet_kmeans(X, k, **options)
    with pytest.raises(ValueError, match="max_memory=1000 is too small") as refusal:
        kmeans(X, k, max_memory=1000, **options)
    least = int(re.findall(r"needs (\d+)", str(refusal.value))[0])
    for budget in (int(least * factor) for factor in (1, 1.05, 1.3, 1.7, 2.5, 5)):
        assert_same_bits(quiet_kmeans(X, k, max_memory=budget, **options), expected)
        stepper = DenseStepper(X, k, None, None, 1, budget)
        for seed in range(2):
            centers = X[stepper.seed(seed, 7)[0]]
            for _ in range(4):
                centers = stepper.step(centers).centers
            stepper.finish(centers)
        assert stepper.plan["peak_bytes"] + 8 * len(X) <= budget  # and two starts' labels


@pytest.mark.parametrize("kind, expected", [("plain", "int8"), ("dominant column", "float32")])
def test_the_planner_gives_up_a_screen_that_does_not_screen(kind, expected):
    if "vnni" not in _isa.current:
        pytest.skip("the first precision depends on the CPU")
    rng = np.random.default_rng(0)
    X = rng.normal(size=(8000, 128)).astype(np.float32)
    if kind == "dominant column":
        X[:, 0] = rng.choice([-1e4, 1e4], len(X))
    stepper = DenseStepper(X, 300, None, None, 0, 0)
    stepper.step(X[:300])
    assert stepper.plan["precision"] == expected


@pytest.mark.parametrize("seed", range(15, 25))
def test_boxes_keep_ties_that_round(isa, seed):
    """Each box is one point on a decimal grid, so its corner test rounds unlike the distance."""
    rng = np.random.default_rng(seed)
    rng.integers(12, size=80)
    X = np.repeat(rng.integers(5, size=(60, 4)) * 0.1, 32, axis=0)
    start = X[rng.choice(len(X), 6)]
    with using(stage="boxes"):
        assert_matches_reference(kmeans(X, 6, init=start, tol=0), reference.kmeans(X, start, tol=0))


@pytest.mark.parametrize("offset", [0, 1000.3, 60000.1])
@pytest.mark.parametrize("seed", range(6))
def test_rows_off_the_end_of_an_8_bit_lattice(isa, offset, seed):
    rng = np.random.default_rng(seed)
    X = rng.integers(200, size=(400, 2)) // [4.0, 1]
    X[:2] = [[0, 0], [49, 199]]
    X[5:9, 0] = np.array([254.5, 254.49, 254.499, 254.4]) - rng.integers(90)
    X = (X + offset).astype(np.float32)
    with using(stage="flat", precision="int8"):
        result = kmeans(X, 20, init=X[10:30], tol=0)
    assert_matches_reference(result, reference.kmeans(X, X[10:30], tol=0))


def test_slack_allows_for_the_rows_rounding_on_both_sides(isa):
    """10.4 rounds to 10, so the center at 22 seems 2 farther than the one at 0, and is 1.2."""
    signs = np.array([[1, 1], [1, -1], [-1, 1], [-1, -1]])
    X = np.repeat(signs * [127, 10.4], 32, axis=0)
    centers = np.vstack([signs * [127.0, 22], [[127, 0], [-127, 0], [0, 90]]])
    with using(stage="bounds", precision="int8", sort=0):
        stepper = DenseStepper(X, 7, None, None, 0, 0)
    stepper.step(centers)
    centers[6, 1] = 91
    assert stepper.step(centers).n_moved == 0
    centers[0, 1] = 20.6
    assert stepper.step(centers).n_moved == 32


def test_max_memory_counts_the_rows_outside_a_sample():
    with pytest.raises(ValueError, match="labeling all rows needs 32000000 bytes"):
        kmeans(np.zeros((1_000_000, 1)), 1, max_samples=10, max_memory=1_000_000)
