"""How many cores are really there."""

import glob
import math
import os


def usable_cores(root: str = "/sys") -> int:
    """The physical cores, or the container's CPU quota if that is less. Only Linux tells either."""
    siblings = glob.glob(f"{root}/devices/system/cpu/cpu[0-9]*/topology/thread_siblings_list")
    cores = len({_read(path) for path in siblings}) or os.cpu_count() or 1
    version_2 = _read(f"{root}/fs/cgroup/cpu.max").split()
    version_1 = [_read(f"{root}/fs/cgroup/cpu/cpu.cfs_{name}_us") for name in ("quota", "period")]
    quota, period = version_2 or version_1
    return min(cores, math.ceil(int(quota) / int(period))) if quota.isdigit() else cores


def _read(path: str) -> str:
    try:
        with open(path) as file:
            return file.read().strip()
    except OSError:
        return ""
