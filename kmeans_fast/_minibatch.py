"""A whole mini-batch fit: the start, the training and the final labels."""

from typing import Any, NamedTuple

import numpy as np

from kmeans_fast._arrays import center_dtype
from kmeans_fast._core import binding
from kmeans_fast._fit import count_starts, kmeans, open_stepper
from kmeans_fast._geometry import as_costs, data_of, geometry_of, is_sparse
from kmeans_fast._loop import too_few_rows
from kmeans_fast._options import check_int
from kmeans_fast._queries import counted_weights, nearest_one
from kmeans_fast._starts import TrainingSet, fixed_start
from kmeans_fast._training import Batches, Means, Report, Schedule, Training
from kmeans_fast._warnings import collect_warnings, warn

MIDDLE_ROWS = 64  # that locate the middle of X
START_ITERATIONS = (
    100  # on the seeding sample, which is refined too, if it has enough rows a center
)
START_ROWS = 10
SPARSE_BATCHES = 8  # at least, in a pass


class Seeding(NamedTuple):
    init: Any
    n_init: int
    sample_size: int
    seed: int


class MiniBatchResult(NamedTuple):
    centers: np.ndarray
    counts: np.ndarray  # each cluster's weight
    labels: np.ndarray | None
    inertia: float
    n_steps: int
    n_iter: int


def fit_minibatch(
    data: TrainingSet,
    k: int,
    seeding: Seeding,
    schedule: Schedule,
    label: bool,
    report: Report | None,
) -> MiniBatchResult:
    """Without `label`, the counts and the inertia are estimates."""
    X, weights, _, n_threads, _ = data
    weights = counted_weights(X, weights)
    sample, shares = _seeding_sample(X, weights, seeding, n_threads)
    centers = _start(X, sample, shares, k, seeding, n_threads)
    if schedule.tol:
        variance = binding.DenseStepper(X, 1, shares, sample, n_threads, 0).variance
        schedule = schedule._replace(tol=schedule.tol * variance)
    least = schedule.rows_per_batch(len(X), k)
    if is_sparse(X):  # each batch also costs a pass over the dense centers
        least = max(
            least, min(k * X.shape[1] // (X.data.nnz // len(X) + 1), len(X) // SPARSE_BATCHES)
        )
    batches = Batches(len(X), weights, least, seeding.seed)
    training = Training(X, weights, Means.at(centers), batches, n_threads)
    training.take_prior(sample, shares)
    n_steps = training.run(schedule, report)
    n_iter = -(-n_steps // batches.per_pass)
    centers = training.means.centers
    if training.revive_the_dead() and not label:
        counts = training.shares * training.total_weight
        inertia = float(training.losses.sum() * training.total_weight)
        return MiniBatchResult(centers, counts, None, inertia, n_steps, n_iter)
    labels, inertia = binding.assign_and_measure(X, centers, weights, n_threads)
    if not (counts := np.bincount(labels, weights, k)).all():
        centers, labels, inertia, _, n_empty = open_stepper(data, k).finish(centers)
        counts = np.bincount(labels, weights, k)
        if n_empty:
            warn(too_few_rows(k - n_empty, k))
    return MiniBatchResult(centers, counts, labels if label else None, inertia, n_steps, n_iter)


def _seeding_sample(
    X: Any, weights: np.ndarray | None, seeding: Seeding, n_threads: int
) -> tuple[np.ndarray, np.ndarray]:
    """Rows to seed from, and the share of the weight that each stands for. Checks X on the way.

    Half are drawn by weight, and half by weight times squared distance from the middle, so that
    the few far rows that hold much of the inertia are not missed.
    """
    some = next(iter(Batches(len(X), weights, MIDDLE_ROWS, seeding.seed)))
    middle = Means.at(np.zeros((1, X.shape[1]), center_dtype(X)))
    binding.pull_means(*middle, X, some, None, np.zeros(len(some), np.int32), 1)
    if not np.isfinite(middle.centers).all():
        binding.check_values(X, None, n_threads)
    chances = as_costs(X, nearest_one(X, middle.centers, n_threads)[0])
    shares: Any = 1 / len(X) if weights is None else weights / weights.sum()
    chances *= shares
    chances /= chances.sum() or 1
    chances += shares
    totals = np.cumsum(chances)
    marks = np.arange(seeding.sample_size) + binding.uniforms(seeding.seed, 0, seeding.sample_size)
    step = totals[-1] / seeding.sample_size
    drawn = np.unique(
        totals.searchsorted(np.minimum(marks * step, totals[-1] * (1 - 1e-15)), "right")
    )
    shares = (shares if weights is None else shares[drawn]) / np.minimum(chances[drawn] / step, 1)
    return drawn, shares / shares.sum()


def _start(
    X: Any, sample: np.ndarray, shares: np.ndarray, k: int, seeding: Seeding, n_threads: int
) -> np.ndarray:
    given = fixed_start(seeding.init, X, k)
    n_init = count_starts(check_int(seeding.n_init, "n_init"), given is not None)
    if given:
        binding.check_values(given.centers, None, 1, b"init")
        return given.centers
    at_least_k = np.arange(max(len(sample), k)) % len(sample)
    with collect_warnings():
        return kmeans(
            data_of(X)[sample[at_least_k]],
            k,
            init=seeding.init,
            n_init=n_init,
            max_iter=START_ITERATIONS if len(sample) > START_ROWS * k else 1,
            metric=geometry_of(X).metric,
            sample_weight=shares[at_least_k],
            random_state=seeding.seed,
            n_threads=n_threads or None,
        ).centers
