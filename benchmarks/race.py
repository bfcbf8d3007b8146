"""Race kmeans_fast against the installed peers, and print a table.

    python benchmarks/race.py [--event lloyd] [--isa avx2] [WORKLOAD ...]

A workload is NAME:K, or one of the sets "main" (the default) and "unseen". Each contender runs in
a process of its own, on all cores, and its best time counts. Run nothing else meanwhile.
"""

import argparse
import json
import math
import os
import signal
import subprocess
import sys
import time
import warnings
from pathlib import Path
from statistics import geometric_mean

import datasets
import numpy as np
from contenders import EVENTS, MODULES, installed

SETS = {
    "main": "digits:10 pixels:16 pixels:256 flights:8 flights:100 noise:256 patches:256 sift:1024 "
    "fashion:10 fashion:256 gpt2:1024",
    "unseen": "chroma:16384 diamonds:2 diamonds:30 movies:50 filters:256 codes:512 words:2048 "
    "tiles:64",
}
OURS = "kmeans_fast"
MAX_ELKAN_BOUNDS = 1 << 30  # Elkan keeps n * k of them

Timing = dict[str, float]


def starting_centers(X: np.ndarray, k: int, seed: int) -> np.ndarray:
    """k random rows, no two of them equal."""
    rows = X[np.random.default_rng(seed).permutation(len(X))[: 8 * k + 64]]
    return rows[np.sort(np.unique(rows, axis=0, return_index=True)[1])[:k]]


def inertia(X: np.ndarray, centers: np.ndarray) -> float:
    """In float64, by none of the contenders' own code."""
    mean = X.mean(axis=0, dtype=np.float64)
    centers = centers - mean
    total = 0.0
    for rows in np.array_split(X, len(X) * (len(centers) + X.shape[1]) // 500_000 + 1):
        rows = rows - mean
        labels = ((centers**2).sum(axis=1) / 2 - rows @ centers.T).argmin(axis=1)
        total += ((rows - centers[labels]) ** 2).sum()
    return float(total)


def time_here(
    event: str, contender: str, workload: str, seed: int, seconds: float, limit: float
) -> Timing:
    """The best of as many runs as fit in `seconds`: at least two, unless one takes far longer."""
    name, k = workload.split(":")
    X = datasets.load(name)
    warnings.simplefilter("ignore")
    call = EVENTS[event][0](contender, X, starting_centers(X, int(k), seed), seed)
    times: list[float] = []
    spent = 0.0
    while spent < seconds or (len(times) < 2 and spent < 4 * seconds):
        signal.setitimer(signal.ITIMER_REAL, 0 if times else limit)  # ends the process
        began = time.perf_counter()
        centers = call()
        times.append(time.perf_counter() - began)
        signal.setitimer(signal.ITIMER_REAL, 0)
        spent += times[-1]
    return {"seconds": min(times), "inertia": inertia(X, np.asarray(centers, np.float64))}


def environment(isa: str | None) -> dict[str, str]:
    """Gives the peers their best BLAS for the instruction set, which OpenBLAS may not detect."""
    from kmeans_fast import _isa

    env = {name: value for name, value in os.environ.items() if not name.startswith("OPENBLAS_")}
    env["KMEANS_FAST_ISA"] = isa = isa or _isa.current
    if isa.startswith("avx"):
        env["OPENBLAS_CORETYPE"] = "SkylakeX" if isa.startswith("avx512") else "Haswell"
    if isa == "avx2":
        env["FAISS_OPT_LEVEL"] = "avx2"
        env["FAISS_SIMD_LEVEL"] = "AVX2"
    return env


def time_apart(
    args: argparse.Namespace, contender: str, workload: str, limit: float
) -> Timing | None:
    name, k = workload.split(":")
    X = datasets.load(name)
    if contender == "faiss" and X.dtype != np.float32:  # it has no float64
        return None
    if contender == "elkan" and len(X) * int(k) > MAX_ELKAN_BOUNDS:
        return None
    job = json.dumps([args.event, contender, workload, args.seed, args.seconds, limit])
    command = [sys.executable, __file__, "--job", job]
    done = subprocess.run(command, env=environment(args.isa), capture_output=True, text=True)
    if done.returncode == -signal.SIGALRM:
        return {"seconds": limit}
    if done.returncode:
        print(f"{contender} failed on {workload}:\n{done.stderr[-500:]}", file=sys.stderr)
        return None
    return json.loads(done.stdout.splitlines()[-1])


def cell(timing: Timing | None, ours: Timing) -> str:
    if timing is None:
        return ""
    ms = 1000 * timing["seconds"]
    text = f"{ms:,.0f}" if ms >= 100 else f"{ms:.3g}"
    if "inertia" not in timing:
        return f"over {text}"
    return text if timing is ours else f"{text} ({timing['inertia'] / ours['inertia'] - 1:+.2%})"


def race(args: argparse.Namespace) -> None:
    peers = [peer for peer in args.peers or EVENTS[args.event][1] if installed(peer)]
    ratios: dict[str, list[float]] = {OURS: []} | ({"refined": []} if args.event == "fit" else {})
    titles = [*ratios, *peers, "Speed-up", *(f"Speed-up, {name}" for name in list(ratios)[1:])]
    print("Milliseconds. In brackets, how much an inertia exceeds that of kmeans_fast.\n")
    print("| Workload | k | Inertia |", " | ".join(titles), "|")
    print("|---" + "|--:" * (len(titles) + 2) + "|")
    results = {}
    for workload in " ".join(SETS.get(item, item) for item in args.workloads).split():
        row = {name: time_apart(args, name, workload, 0) for name in ratios}
        if None in row.values():
            sys.exit(1)
        fastest = math.inf
        for peer in peers:
            limit = 1.05 * fastest + 1 if args.cut and fastest < math.inf else 0
            row[peer] = timing = time_apart(args, peer, workload, limit)
            fastest = min(fastest, timing["seconds"] if timing else math.inf)
        results[workload] = row
        cells = [*workload.split(":"), f"{row[OURS]['inertia']:.5g}"]
        cells += [cell(timing, row[OURS]) for timing in row.values()]
        for name, record in ratios.items():
            record.append(fastest / row[name]["seconds"])
            cells.append(f"**{record[-1]:.1f}x**")
        print("|", " | ".join(cells), "|", flush=True)
    for name, record in ratios.items():
        print(f"\n{name} against the fastest peer: {geometric_mean(record):.1f}x", end=" ")
        print(f"(geometric mean), {min(record):.1f}x at worst.")
    if args.save:
        args.save.write_text(json.dumps(results, indent=1))


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("workloads", nargs="*", default=["main"])
    parser.add_argument("--event", choices=set(EVENTS) - {"codebook"}, default="lloyd")
    parser.add_argument("--peers", type=lambda text: text.split(","), help=",".join(MODULES))
    parser.add_argument("--isa", help="ours, and the peers' BLAS to match")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--seconds", type=float, default=1, help="for each cell of the table")
    parser.add_argument("--cut", action="store_true", help="stop a peer that another has beaten")
    parser.add_argument("--save", type=Path, help="write the timings as JSON, for chart.py")
    parser.add_argument("--job", help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.job:
        print(json.dumps(time_here(*json.loads(args.job))))
    else:
        race(args)


if __name__ == "__main__":
    main()
