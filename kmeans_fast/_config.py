"""What this installation runs on."""

import os
import sys

import numpy as np

from kmeans_fast import _isa
from kmeans_fast._core import job


def get_include() -> str:
    """The folder that holds kmeans_fast.h, for building extensions against the C API."""
    return os.path.join(os.path.dirname(__file__), "include")


def get_api_address() -> int:
    """The address of the C API's table, for ctypes, cffi and numba."""
    from kmeans_fast._core import capi

    return capi.address


def show_config() -> None:
    """Print the version, the instruction set in use and the default number of threads."""
    import platform
    from importlib.metadata import version

    lines = {
        "kmeans_fast": version("kmeans_fast"),
        "instruction set": f"{_isa.current} (this CPU runs {', '.join(_isa.available)})",
        "OpenMP": job.openmp_version() or "not built in",
        "threads": job.default_threads(),
        "Python": sys.version.split()[0],
        "NumPy": np.__version__,
        "platform": platform.platform(),
    }
    for name, value in lines.items():
        print(f"{name + ':':<17}{value}")
