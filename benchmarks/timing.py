"""What the scripts that print tables share."""

import sys
import time
import warnings
from collections.abc import Callable, Iterator
from typing import Any

Table = Iterator[list[Any]]  # a heading, then rows


def best_times(*calls: Callable[[], Any], seconds: float = 1.0, least: int = 3) -> list[float]:
    """Each call's best time in milliseconds. They take turns, so noise hits them alike."""
    times: list[list[float]] = [[] for _ in calls]
    while len(times[0]) < least or sum(map(sum, times)) < seconds * len(calls):
        for call, record in zip(calls, times, strict=True):
            began = time.perf_counter()
            call()
            record.append(time.perf_counter() - began)
    return [1000 * min(record) for record in times]


def timed(call: Callable[[], Any], seconds: float = 0.5, rest: float = 0.1) -> tuple[float, Any]:
    """The best time in milliseconds of as many runs as fit, and the result."""
    results = [None]
    time.sleep(rest)  # for another library's threads to stop spinning
    return best_times(lambda: results.__setitem__(0, call()), seconds=seconds, least=1)[0], results[
        0
    ]


def figure(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def versus(ours: float, *theirs: float) -> list[str]:
    """Cells for some times, and the speed-up over the fastest of the others."""
    return [*map(figure, (ours, *theirs)), f"**{min(theirs) / ours:,.1f}x**"]


def print_tables(*tables: Callable[[], Table]) -> None:
    """Those that the command line names, or all."""
    by_name = {table.__name__: table for table in tables}
    warnings.simplefilter("ignore")
    for name in sys.argv[1:] or by_name:
        for i, row in enumerate(by_name[name]()):
            print("|", " | ".join(map(str, row)), "|", flush=True)
            if i == 0:
                print("|---" + "|--:" * (len(row) - 1) + "|")
        print()
