"""Convergence warnings, which estimators raise as scikit-learn's class and functions as ours."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_collected: ContextVar[list[str] | None] = ContextVar("collected", default=None)


class ConvergenceWarning(UserWarning):
    """A fit stopped at `max_iter`, or X has fewer distinct rows than clusters."""

    __module__ = "kmeans_fast"


def warn(message: str) -> None:
    """Warn the caller of the function that calls this."""
    collected = _collected.get()
    if collected is None:
        warnings.warn(message, ConvergenceWarning, stacklevel=3)
    else:
        collected.append(message)


@contextmanager
def collect_warnings() -> Iterator[list[str]]:
    """Like `warnings.catch_warnings`, for `warn` alone, but safe among threads."""
    messages: list[str] = []
    token = _collected.set(messages)
    try:
        yield messages
    finally:
        _collected.reset(token)
