from typing import Any

import numpy as np

PRECISIONS: tuple[str, ...]
STAGES: tuple[str, ...]
MAX_CLUSTERS: int
MAX_THREADS: int
MAX_TRIALS: int

def seed_of_start(seed: int, start: int) -> int: ...
def check_values(
    X: np.ndarray, weights: np.ndarray | None, n_threads: int, name: bytes = b"X"
) -> None: ...
def assign(X: np.ndarray, centers: np.ndarray, n_threads: int) -> np.ndarray: ...
def assign_and_measure(
    X: np.ndarray, centers: np.ndarray, weights: np.ndarray | None, n_threads: int
) -> tuple[np.ndarray, float]: ...
def nearest(
    X: np.ndarray, centers: np.ndarray, distances: np.ndarray, indices: np.ndarray, n_threads: int
) -> None: ...
def all_distances(X: np.ndarray, centers: np.ndarray, out: np.ndarray, n_threads: int) -> None: ...
def update_centers(
    centers: np.ndarray,
    counts: np.ndarray,
    X: np.ndarray,
    labels: np.ndarray,
    weights: np.ndarray | None,
    n_threads: int,
) -> None: ...

class Step:
    @property
    def n_iter(self) -> int: ...
    @property
    def centers(self) -> np.ndarray: ...
    @property
    def inertia(self) -> float: ...
    @property
    def n_moved(self) -> int: ...

class StoppingRule:
    def __init__(self, variance: float, tol: float, inertia_tol: float) -> None: ...
    def reached(self, step: Step) -> bool: ...

class DenseStepper:
    def __init__(
        self,
        X: np.ndarray,
        n_clusters: int,
        weights: np.ndarray | None,
        selection: np.ndarray | None,
        n_threads: int,
        max_memory: int,
    ) -> None: ...
    @property
    def variance(self) -> float: ...
    @property
    def plan(self) -> dict[str, Any]: ...
    def seed(self, seed: int, n_trials: int) -> tuple[np.ndarray, int]: ...
    def step(self, centers: np.ndarray) -> Step: ...
    def finish(
        self, centers: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, float, np.ndarray, int]: ...
