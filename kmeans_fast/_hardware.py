"""How many cores and how much memory are really there."""

import glob
import math
import os
import re

SMALL_INPUT = 64 << 20  # bytes, that are not worth a look at the memory


def usable_cores(root: str = "/sys") -> int:
    """The physical cores, or the container's CPU quota if that is less. Only Linux tells either."""
    siblings = glob.glob(f"{root}/devices/system/cpu/cpu[0-9]*/topology/thread_siblings_list")
    cores = len({_read(path) for path in siblings}) or os.cpu_count() or 1
    version_2 = _read(f"{root}/fs/cgroup/cpu.max").split()
    version_1 = [_read(f"{root}/fs/cgroup/cpu/cpu.cfs_{name}_us") for name in ("quota", "period")]
    quota, period = version_2 or version_1
    return min(cores, math.ceil(int(quota) / int(period))) if quota.isdigit() else cores


def spare_memory_for(input_bytes: int, root: str = "") -> int:
    """The bytes that this process can still take, or 0 if unknown. Only Linux tells."""
    if input_bytes < SMALL_INPUT:
        return 0
    text = "\n".join(_read(f"{root}/proc/{name}") for name in ("meminfo", "self/status"))
    used = {name: 1024 * int(size) for name, size in re.findall(r"(\w+):\s+(\d+) kB", text)}
    if "MemAvailable" not in used:
        return 0
    limits = dict(re.findall(r"Max (\w+) \w+ +(\d+)", _read(f"{root}/proc/self/limits")))
    container = _read(f"{root}/sys/fs/cgroup/memory.max") or _read(
        f"{root}/sys/fs/cgroup/memory/memory.limit_in_bytes"
    )
    caps = {"VmData": limits.get("data"), "VmSize": limits.get("address"), "RssAnon": container}
    left = [int(cap) - used.get(name, 0) for name, cap in caps.items() if cap and cap.isdigit()]
    return max(min([used["MemAvailable"] + used.get("SwapFree", 0), *left]), 1)


def check_fits(size: int, what: str, advice: str) -> None:
    if 0 < (spare := spare_memory_for(size)) < size:
        raise MemoryError(
            f"{what} would take {size / 1e9:,.2f} GB, and {spare / 1e9:,.2f} GB are free. {advice}"
        )


def _read(path: str) -> str:
    try:
        with open(path) as file:
            return file.read().strip()
    except OSError:
        return ""
