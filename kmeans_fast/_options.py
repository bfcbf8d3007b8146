"""Checks of scalar arguments."""

import os
from numbers import Integral, Real
from typing import Any, TypeAlias

import numpy as np

from kmeans_fast._core.binding import MAX_CLUSTERS, MAX_THREADS

# Quoted, since naming numpy.random imports it, which takes longer than importing this package.
RandomSource: TypeAlias = "int | np.random.Generator | np.random.RandomState | None"


def check_int(value: Any, name: str, least: int = 1, most: int = (1 << 63) - 1) -> int:
    if type(value) is not int:
        if not isinstance(value, Integral) or isinstance(value, bool):
            raise TypeError(f"{name} must be an integer, not {value!r}.")
        value = int(value)
    if value < least:
        raise ValueError(f"{name} must be at least {least}, not {value}.")
    if value > most:
        raise ValueError(f"{name} must be at most {most}, not {value}.")
    return value


def check_choice(value: Any, name: str, choices: tuple[str, ...]) -> str:
    if not isinstance(value, str) or value not in choices:
        raise ValueError(f"{name} must be one of {choices}, not {value!r}.")
    return str(value)


def check_tolerance(value: Any, name: str) -> float:
    if type(value) is not float and type(value) is not int and not isinstance(value, Real):
        raise TypeError(f"{name} must be a number, not {value!r}.")
    if not float(value) >= 0:
        raise ValueError(f"{name} must be zero or more, not {value}.")
    return float(value)


def check_n_clusters(n_clusters: Any, n_rows: int) -> int:
    n_clusters = check_int(n_clusters, "n_clusters", most=MAX_CLUSTERS)
    if n_clusters > n_rows:
        raise ValueError(
            f"n_clusters={n_clusters} is more than the rows of X (n_samples={n_rows})."
        )
    return n_clusters


def check_threads(n_threads: Any) -> int:
    """The core takes 0 for its default."""
    return 0 if n_threads is None else check_int(n_threads, "n_threads", most=MAX_THREADS)


def check_memory(max_memory: Any) -> int:
    """The core takes 0 for no limit."""
    if isinstance(max_memory, float) and max_memory.is_integer():  # as in 2e9
        max_memory = int(max_memory)
    return 0 if max_memory is None else check_int(max_memory, "max_memory")


def as_seed(random_state: RandomSource) -> int:
    """A 64-bit seed. A generator is advanced, so that each call with it gets another."""
    if random_state is None:
        return int.from_bytes(os.urandom(8), "little")
    if isinstance(random_state, int | np.integer):
        return check_int(random_state, "random_state", least=0, most=(1 << 64) - 1)
    if isinstance(random_state, np.random.Generator | np.random.RandomState):
        return int.from_bytes(random_state.bytes(8), "little")
    raise TypeError(
        f"random_state must be None, an int, a Generator or a RandomState, not {random_state!r}."
    )
