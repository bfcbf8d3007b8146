"""The C API through the tests' ctypes bindings, whose own microsecond or so counts against C."""

import sys
from collections.abc import Callable
from ctypes import Structure, byref
from pathlib import Path
from typing import Any

import numpy as np

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from c_api import Result, api, matrix, options

__all__ = ["Result", "api", "bound", "matrix", "options"]


def bound(name: str, *arguments: Any) -> Callable[[], Any]:
    """A call that has been made once, and that keeps its arguments alive."""

    def address(argument: Any) -> Any:
        if isinstance(argument, np.ndarray):
            return argument.ctypes.data
        return byref(argument) if isinstance(argument, Structure) else argument

    function, addresses = getattr(api, name), [*map(address, arguments)]
    if function(*addresses):
        raise RuntimeError(f"{name} failed")
    return lambda: (function(*addresses), arguments)
