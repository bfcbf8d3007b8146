"""Python threads, for work that is made of many calls into the core."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any


@contextmanager
def thread_pool(n_threads: int) -> Iterator[tuple[Any, bytearray]]:
    """A pool, and a flag that calls off its running tasks when the block is left.

    The calling thread should only wait, so that it can pass on Ctrl-C however long a task takes.
    """
    from concurrent.futures import ThreadPoolExecutor

    called_off = bytearray(1)
    with ThreadPoolExecutor(n_threads) as pool:
        try:
            yield pool, called_off
        finally:
            called_off[0] = True
