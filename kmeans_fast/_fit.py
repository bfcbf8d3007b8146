"""Fitting: the choice of a stepper, and the starts around the convergence loop."""

import warnings
from typing import Any

import numpy as np

from kmeans_fast import _options
from kmeans_fast._arrays import as_weights, center_dtype, is_mapped
from kmeans_fast._core import binding
from kmeans_fast._core.binding import DenseStepper, MacQueenStepper, Matrix, PieceStepper, Stepper
from kmeans_fast._geometry import as_measured, check_geometry, data_of
from kmeans_fast._hardware import spare_memory_for
from kmeans_fast._loop import Callback, KMeansResult, Loop, too_few_rows
from kmeans_fast._options import RandomSource, as_seed, check_int
from kmeans_fast._passes import Passes
from kmeans_fast._pieces import Pieces, as_rows
from kmeans_fast._queries import check_values, counted_weights, label_and_measure
from kmeans_fast._refine import Refinement
from kmeans_fast._starts import TrainingSet, draw_start, fixed_start
from kmeans_fast._warnings import warn

ALGORITHMS = ("lloyd", "elkan", "macqueen")
NO_BOUNDS = (0, 0)
SAMPLING_BYTES = 32  # for each row of X, that NumPy may take to choose among them


def kmeans(
    X: Any,
    n_clusters: int,
    *,
    init: Any = "k-means++",
    n_init: int = 1,
    max_iter: int = 300,
    tol: float = 1e-4,
    inertia_tol: float = 0.0,
    algorithm: str = "lloyd",
    metric: str = "euclidean",
    p: float = 2.0,
    center: str = "auto",
    refine: str | bool = "auto",
    min_size: int | None = None,
    max_size: int | None = None,
    sample_weight: Any = None,
    max_samples: int | None = None,
    random_state: RandomSource = None,
    n_threads: int | None = None,
    max_memory: int | None = None,
    callback: Callback | None = None,
    progress: bool = False,
) -> KMeansResult:
    """Cluster the rows of X around `n_clusters` centers.

    Parameters
    ----------
    X : array-like or sparse matrix of shape (n_samples, n_features)
        Never written to. float32, float64, float16 and uint8 with contiguous rows are used in
        place; anything else is converted once. Chunked arrays (h5py, zarr) are read a piece at a
        time, and a Dask array is clustered where it lies.
    n_clusters : int
        From 1 to n_samples.
    init : str, array-like or callable, default="k-means++"
        "k-means++" (greedy), "k-means||" (in six passes), "random" (rows, drawn by weight),
        "first" (rows), "uniform" (points in the bounding box), a 1-D array of row indices, a 2-D
        array of centers, or ``init(X, n_clusters, random_state=...)`` that returns either array.
        On Dask, and on chunked arrays of over 16 MB, "k-means++" stands for "k-means||".
    n_init : int, default=1
        Starts to run. The one with the least inertia is kept.
    max_iter : int, default=300
        Iterations of each start. Reaching it gives a `ConvergenceWarning`.
    tol : float, default=1e-4
        Stop once the centers' squared movements add up to at most `tol` times the mean variance
        of the columns. A start always stops when no row moves.
    inertia_tol : float, default=0.0
        If positive, stop once an iteration lowers the inertia by at most this share of it.
    algorithm : {"lloyd", "elkan", "macqueen"}, default="lloyd"
        The first two are names for the same result: bounds are used wherever they save time.
        "macqueen" visits the rows in order and moves a center whenever a row joins or leaves it;
        an iteration is then one pass.
    metric : {"euclidean", "cosine", "manhattan", "minkowski", "hamming"}, default="euclidean"
        The inertia sums squared distances for the first, and plain distances for the others.
        Cosine distance is 1 - cos, and Hamming distance counts the columns that differ.
    p : float, default=2.0
        For "minkowski": at least 1, or infinity.
    center : {"auto", "mean", "median", "mode", "medoid"}, default="auto"
        "auto" is the median for Manhattan, the mode for Hamming, and otherwise the mean, which for
        cosine is that of the unit rows, normalized. "medoid" is the member nearest to the mean.
        If the centers come back to an earlier state, the start ends in its best one.
    refine : {"auto", "thorough"} or bool, default="auto"
        Once the best start has converged, search for a lower inertia by moving centers. "auto"
        does so unless `init` gives the start or the other options rule it out; True insists.
        "thorough" takes at least 30 times as long. `max_iter` bounds each descent. `n_iter`,
        `history` and the callback are about the one from the start.
    min_size, max_size : int, optional
        Bounds on each cluster's number of rows. Labels are then the cheapest within them, not
        always the nearest center. This takes 9 bytes for each pair of a row and a cluster.
    sample_weight : array-like of shape (n_samples,), optional
        Finite and not negative. A row of weight 0 gets a label and affects nothing else.
    max_samples : int, optional
        Train on this many random rows of positive weight, then label all rows.
    random_state : int, Generator or RandomState, optional
        The same input and seed give the same bits, on any CPU and any number of threads.
    n_threads : int, optional
        By default what OMP_NUM_THREADS or threadpoolctl sets, or else the usable physical cores.
        Small inputs take fewer.
    max_memory : int, optional
        Bytes to use besides X. Changes the time, never the result.
    callback : callable, optional
        Called with each `Step`. Returning True ends the fit, further starts included.
    progress : bool, default=False
        Show a progress bar.

    Returns
    -------
    KMeansResult
    """
    n_threads = _options.check_threads(n_threads)
    max_memory = _options.check_memory(max_memory)
    X = as_rows(X, n_threads, max_memory, check_geometry(metric, p, center))
    n_clusters = _options.check_n_clusters(n_clusters, len(X))
    n_init = check_int(n_init, "n_init")
    loop = Loop(max_iter, tol, inertia_tol, callback)
    if algorithm != "lloyd":
        _options.check_choice(algorithm, "algorithm", ALGORITHMS)
    if algorithm == "macqueen" and type(X) is Matrix:
        raise ValueError(
            'algorithm="macqueen" is not for sparse X, other metrics or other centers.'
        )
    given = fixed_start(init, X, n_clusters)
    if type(X) is Pieces and given is None and X.is_small:
        X = as_measured(X[np.arange(len(X))], X.geometry, n_threads)
    bounds = NO_BOUNDS
    if min_size is not None or max_size is not None:
        bounds = _check_bounds(min_size, max_size, len(X), n_clusters)
        if algorithm == "macqueen" or max_samples is not None or isinstance(X, Pieces):
            raise ValueError("Size bounds need Lloyd's algorithm on all rows, in memory.")
    if refine == "auto" and (given is not None or callable(init)):
        refine = False
    if refine is not False:
        refine = _check_refine(refine, X, algorithm, bounds)
    n_init = count_starts(n_init, given is not None)
    seed = as_seed(random_state)
    weights = as_weights(sample_weight, len(X))
    if type(X) is Matrix and X.scales is not None:
        weights = counted_weights(X, weights)
    if isinstance(X, Pieces):
        X.begin_fit(weights)
    selection = None
    if max_samples is not None:
        max_samples = check_int(max_samples, "max_samples", least=n_clusters)
        _check_room(max_memory, SAMPLING_BYTES * len(X), "drawing a sample and labeling all rows")
        selection = _draw_sample(X, weights, max_samples, seed, n_threads)

    data = TrainingSet(X, weights, selection, n_threads, max_memory)
    stepper = open_stepper(data, n_clusters, algorithm, bounds)
    best = None
    for number in range(n_init):
        centers, rows = given or draw_start(init, data, stepper, n_clusters, seed, number)
        if algorithm == "macqueen":
            centers = stepper.begin(centers, data.positions_of(rows))
        title = (f"k-means {number + 1}/{n_init}" if n_init > 1 else "k-means") if progress else ""
        result, concerns = (
            loop.run_with_bar(stepper, centers, title) if title else loop.run(stepper, centers)
        )
        if result.labels is None:
            result = result._replace(labels=X.take_labels(result.centers))
        if best is None or result.inertia < best[0].inertia:
            best = result, concerns
        del result  # its labels, before the next start makes more
        if loop.called_off:
            break
    assert best is not None
    result, concerns = best
    if refine and not (concerns or loop.called_off) and n_clusters > 1:
        refinement = Refinement(stepper, data, result.centers, result.inertia, seed)
        if refinement.run(thorough=refine == "thorough"):
            refined, _ = Loop(max_iter, tol, inertia_tol, None).run(stepper, refinement.centers)
            if refined.inertia < result.inertia:
                result = refined._replace(
                    n_iter=result.n_iter, converged=True, history=result.history
                )
        del refinement
    del stepper, best
    if selection is not None:
        labels, inertia, sizes = label_and_measure(X, result.centers, weights, n_threads)
        result = result._replace(labels=labels, inertia=inertia, sizes=sizes)
    for concern in concerns:
        warn(concern)
    return result


def _check_bounds(min_size: Any, max_size: Any, n_rows: int, k: int) -> tuple[int, int]:
    least = 0 if min_size is None else check_int(min_size, "min_size", least=0)
    most = n_rows if max_size is None else min(check_int(max_size, "max_size"), n_rows)
    if least * k > n_rows:
        raise ValueError(f"{k} clusters of min_size={least} need {least * k} rows; X has {n_rows}.")
    if most * k < n_rows:
        raise ValueError(f"{k} clusters of max_size={most} hold {most * k} rows; X has {n_rows}.")
    return least, most


def _check_refine(refine: Any, X: Any, algorithm: str, bounds: tuple[int, int]) -> str | bool:
    if not isinstance(refine, bool | np.bool_):
        _options.check_choice(refine, "refine", ("auto", "thorough"))
    obstacle = None
    if algorithm == "macqueen":
        obstacle = 'algorithm="macqueen"'
    elif bounds != NO_BOUNDS:
        obstacle = "size bounds"
    elif isinstance(X, Pieces):
        obstacle = "chunked and Dask arrays"
    elif type(X) is Matrix and binding.may_cycle(*X.geometry):
        obstacle = "a metric and center that can cycle"
    if obstacle and refine and refine != "auto":
        raise ValueError(f"refine={refine!r} is not for {obstacle}.")
    return False if obstacle else refine


def count_starts(n_init: int, is_fixed: bool) -> int:
    if is_fixed and n_init > 1:
        message = f"init fixes the start, so it runs once and not n_init={n_init} times."
        warnings.warn(message, RuntimeWarning, stacklevel=3)
    return 1 if is_fixed else n_init


def open_stepper(
    data: TrainingSet,
    n_clusters: int,
    algorithm: str = "lloyd",
    bounds: tuple[int, int] = NO_BOUNDS,
) -> Stepper:
    X, weights, selection, n_threads, max_memory = data
    if selection is not None and weights is not None:
        weights = weights[selection]
    if isinstance(X, Pieces) and selection is not None:
        _check_room(
            max_memory, 2 * (size := len(selection) * X.shape[1] * X.itemsize), "the sample"
        )
        X, selection, max_memory = X[selection], None, max_memory and max_memory - size
    if isinstance(X, Pieces):
        if algorithm == "macqueen":
            raise ValueError(
                'algorithm="macqueen" needs X in memory or in a memory map, or else a max_samples '
                "below its rows. MiniBatchKMeans.partial_fit takes running means over pieces."
            )
        _check_room(max_memory, X.least_memory(n_clusters), "this fit")
        return PieceStepper(
            Passes(X), np.zeros((1, X.shape[1]), X.dtype), len(X), n_clusters, weights
        )
    spare = spare_memory_for(X.nbytes + (9 * len(X) * n_clusters if bounds[1] else 0))
    on_disk = (
        bool(max_memory or spare) and X.nbytes > (max_memory or spare) and is_mapped(data_of(X))
    )
    kind = MacQueenStepper if algorithm == "macqueen" else DenseStepper
    return kind(X, n_clusters, weights, selection, n_threads, max_memory, spare, on_disk, *bounds)


def _check_room(max_memory: int, needed: int, purpose: str) -> None:
    if 0 < max_memory < needed:
        raise ValueError(f"max_memory={max_memory} is too small: {purpose} needs {needed} bytes.")


def _draw_sample(
    X: Any, weights: np.ndarray | None, size: int, seed: int, n_threads: int
) -> np.ndarray | None:
    """The ascending indices of `size` rows that have weight, or None if there are no more."""
    population = len(X) if weights is None else np.flatnonzero(weights)
    if size >= (population if isinstance(population, int) else len(population)):
        return None
    # Bad values outside the sample should not wait for the end of the fit to be found.
    check_values(X, weights, n_threads)
    rng = np.random.default_rng([seed, 1])
    return np.sort(rng.choice(population, size, replace=False, shuffle=False))


def kmeans_plusplus(
    X: Any,
    n_clusters: int,
    *,
    metric: str = "euclidean",
    p: float = 2.0,
    sample_weight: Any = None,
    random_state: RandomSource = None,
    n_local_trials: int | None = None,
    n_threads: int | None = None,
    max_memory: int | None = None,
) -> tuple[np.ndarray, np.ndarray]:
    """Choose rows of X as centers by greedy k-means++.

    These are the centers that `kmeans` starts from with the same `random_state`.

    Parameters
    ----------
    X, n_clusters, metric, p, sample_weight, random_state, n_threads, max_memory
        As in `kmeans`.
    n_local_trials : int, optional
        Rows drawn for each center, at most 32, of which the one that lowers the inertia most is
        kept. By default 2 + ln(n_clusters); 1 gives the original k-means++.

    Returns
    -------
    centers : ndarray of shape (n_clusters, n_features)
    indices : int64 ndarray of shape (n_clusters,)
        Their rows in X. If distinct rows run out, the first is repeated, with a warning.
    """
    limits = _options.check_threads(n_threads), _options.check_memory(max_memory)
    X = as_measured(X, check_geometry(metric, p), limits[0])
    n_clusters = _options.check_n_clusters(n_clusters, len(X))
    n_trials = 0
    if n_local_trials is not None:
        n_trials = check_int(n_local_trials, "n_local_trials", most=binding.MAX_TRIALS)
    seed = as_seed(random_state)
    weights = as_weights(sample_weight, len(X))
    stepper = open_stepper(TrainingSet(X, weights, None, *limits), n_clusters)
    assert isinstance(stepper, DenseStepper)
    indices, n_distinct = stepper.seed(seed, n_trials)
    if n_distinct < n_clusters:
        warn(too_few_rows(n_distinct, n_clusters))
    return X[indices].astype(center_dtype(X), copy=False), indices
