from typing import Any, TypeAlias

import numpy as np

_Array: TypeAlias = np.ndarray
_Optional: TypeAlias = np.ndarray | None

PRECISIONS: tuple[str, ...]
STAGES: tuple[str, ...]
MAX_CLUSTERS: int
MAX_STRIP_ROWS: int
MAX_THREADS: int
MAX_TRIALS: int
SURVEY_CHUNK: int
HISTORY: np.dtype
METRICS: tuple[str, ...]
CENTERS: tuple[str, ...]

class Matrix:
    data: Any
    geometry: Any
    scales: _Optional
    shape: tuple[int, int]
    itemsize: int
    nbytes: int
    is_sparse: bool
    def __init__(self, data: Any, geometry: Any, n_threads: int) -> None: ...
    def __len__(self) -> int: ...
    def __getitem__(self, indices: _Array) -> _Array: ...

def has_meaning(metric_name: str, p: float, center: str) -> bool: ...
def may_cycle(metric_name: str, p: float, center: str) -> bool: ...
def strip_sums(
    X: Any, order: _Array, labels: _Array, strip: _Array, ends: _Array, called_off: bytearray
) -> tuple[_Array, _Array]: ...
def own_distances(X: _Array | Matrix, labels: _Array, centers: _Array) -> _Array: ...
def move_single_rows(
    X: _Array, selection: _Optional, weights: _Optional, neighbors: _Array, centers: _Array
) -> _Optional: ...
def swap_medoids(
    X: _Array | Matrix,
    precomputed: bool,
    weights: _Array,
    start: _Array,
    max_iter: int,
    n_threads: int,
) -> tuple[_Array, int]: ...
def seed_of_start(seed: int, start: int) -> int: ...
def uniforms(seed: int, first: int, count: int) -> _Array: ...
def check_values(
    X: _Array | Matrix, weights: _Optional, n_threads: int, name: bytes = b"X"
) -> None: ...
def assign(X: _Array | Matrix, centers: _Array, n_threads: int, first_row: int = 0) -> _Array: ...
def assign_and_measure(
    X: _Array | Matrix, centers: _Array, weights: _Optional, n_threads: int
) -> tuple[_Array, float]: ...
def nearest(
    X: _Array | Matrix,
    centers: _Array,
    rank: int,
    n_threads: int,
    first_row: int = 0,
    selection: _Optional = None,
) -> tuple[_Array, _Array]: ...
def all_distances(
    X: _Array | Matrix, centers: _Array, out: _Array, n_threads: int, first_row: int = 0
) -> None: ...
def update_centers(
    centers: _Array,
    counts: _Array,
    X: _Array | Matrix,
    labels: _Array,
    weights: _Optional,
    n_threads: int,
) -> None: ...

class Step:
    @property
    def n_iter(self) -> int: ...
    @property
    def centers(self) -> _Array: ...
    @property
    def inertia(self) -> float: ...
    @property
    def n_moved(self) -> int: ...

class StoppingRule:
    def __init__(self, variance: float, tol: float, inertia_tol: float) -> None: ...
    def reached(self, step: Step) -> bool: ...

class Stepper:
    @property
    def variance(self) -> float: ...
    @property
    def plan(self) -> dict[str, Any]: ...
    def begin(self, centers: _Array, founders: _Optional) -> _Array: ...
    def step(self, centers: _Array) -> Step: ...
    def finish(self, centers: _Array) -> tuple[_Array, Any, float, _Array, int]: ...

class DenseStepper(Stepper):
    def __init__(
        self,
        X: _Array | Matrix,
        n_clusters: int,
        weights: _Optional,
        selection: _Optional,
        n_threads: int,
        max_memory: int,
        spare_memory: int = 0,
        in_order: bool = False,
        min_size: int = 0,
        max_size: int = 0,
    ) -> None: ...
    def seed(self, seed: int, n_trials: int) -> tuple[_Array, int]: ...

class MacQueenStepper(DenseStepper): ...

def fit_alone(
    X: _Array | Matrix,
    n_clusters: int,
    init: _Optional,
    weights: _Optional,
    seed: int,
    n_init: int,
    max_iter: int,
    tol: float,
    inertia_tol: float,
    n_threads: int,
    called_off: bytearray | None,
) -> tuple[tuple[_Array, _Array, float, int, bool, _Array, _Array], int]: ...

class PieceStepper(Stepper):
    def __init__(
        self, passes: Any, sample: _Array, n_rows: int, n_clusters: int, weights: _Optional
    ) -> None: ...

def survey_piece(
    X: _Array | Matrix,
    weights: _Optional,
    weight_scale: float,
    origin: _Array,
    n_threads: int,
    first_row: int,
) -> _Array: ...
def sum_moves(
    X: _Array | Matrix,
    weights: _Optional,
    sources: _Optional,
    targets: _Array,
    outline: Any,
    n_threads: int,
) -> _Array: ...
def measure_piece(
    X: _Array | Matrix, weights: _Optional, labels: _Array, centers: _Array, n_threads: int
) -> float: ...
def farthest_in_piece(
    X: _Array | Matrix,
    weights: _Optional,
    labels: _Array,
    centers: _Array,
    count: int,
    n_threads: int,
) -> _Array: ...
def pull_means(
    centers: _Array,
    residuals: _Optional,
    counts: _Array,
    X: _Array | Matrix,
    selection: _Optional,
    weights: _Optional,
    labels: _Array,
    n_threads: int,
) -> None: ...
def offer_rows(
    kept: _Array,
    kept_weights: _Array,
    keys: _Array,
    slots: _Array,
    X: _Array | Matrix,
    weights: _Optional,
    seed: int,
    first: int,
) -> None: ...
