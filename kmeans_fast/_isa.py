"""The choice among the builds of the kernels."""

import os
from importlib import import_module
from importlib.util import find_spec

if not find_spec("kmeans_fast._core.job"):
    raise ImportError(
        f"kmeans_fast was imported from its source folder, {os.path.dirname(__file__)}, which "
        "holds no compiled modules. Install it with 'pip install .', and start Python in another "
        "folder or with 'python -P'."
    )

from kmeans_fast._core import job

BEST_FIRST = ("avx512vnni", "avx512", "avxvnni", "avx2", "neondot", "neon", "portable")

available = tuple(
    isa for isa in BEST_FIRST if job.can_run(isa) and find_spec(f"kmeans_fast._core.kernels_{isa}")
)
current = ""


def use(isa: str) -> None:
    """Run all later calls on this instruction set."""
    global current
    if isa not in available:
        raise ValueError(f"KMEANS_FAST_ISA={isa!r} does not run here. Choose from {available}.")
    job.use_kernels(import_module(f"kmeans_fast._core.kernels_{isa}").table)
    current = isa


use(os.environ.get("KMEANS_FAST_ISA", "").lower() or available[0])
