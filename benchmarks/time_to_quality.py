"""How soon MiniBatchKMeans reaches the inertia of each approximate peer. Training only.

python benchmarks/time_to_quality.py [CHART.svg]
"""

import argparse
import sys

import matplotlib.pyplot as plt
from contenders import EVENTS
from race import time_apart

WORKLOADS = ("sift:1024", "gpt2:1024")
PASSES = (1, 2, 3, 4, 5, 6, 7, 10)
SETTINGS = argparse.Namespace(event="codebook", seed=0, seconds=1.2, isa=None)


def main(target: str | None = None) -> None:
    plt.rcParams |= {"svg.fonttype": "none", "svg.hashsalt": "quality", "font.size": 9}
    figure, panels = plt.subplots(1, len(WORKLOADS), figsize=(9, 3.6), layout="constrained")
    print("| Workload | Peer | Seconds | Inertia | Our passes | Seconds | Inertia | Speed-up |")
    print("|---|---" + "|--:" * 6 + "|")
    for workload, axes in zip(WORKLOADS, panels, strict=True):
        ours = {n: time_apart(SETTINGS, f"{n} passes", workload, 0) for n in PASSES}
        curve = [(run["seconds"], run["inertia"]) for run in ours.values()]
        axes.plot(*zip(*curve, strict=True), "o-", color="#2a6fb0", label="kmeans_fast")
        for peer, marker in zip(EVENTS["codebook"][1], "sD^vPX", strict=True):
            theirs = time_apart(SETTINGS, peer, workload, 0)
            axes.plot(theirs["seconds"], theirs["inertia"], marker, label=peer)
            enough = [n for n in PASSES if ours[n]["inertia"] <= theirs["inertia"]]
            n = enough[0] if enough else PASSES[-1]
            ratio = (
                f"**{theirs['seconds'] / ours[n]['seconds']:.1f}x**" if enough else "not reached"
            )
            cells = ["{seconds:.3f} | {inertia:.5g}".format(**run) for run in (theirs, ours[n])]
            print(f"| {workload} | {peer} | {cells[0]} | {n} | {cells[1]} | {ratio} |", flush=True)
        axes.set(xscale="log", xlabel="Seconds", ylabel="Inertia")
        axes.set_title(workload.replace(":", ", k = "))
        axes.spines[["top", "right"]].set_visible(False)
    figure.legend(*axes.get_legend_handles_labels(), loc="outside right center", frameon=False)
    if target:
        figure.savefig(target, metadata={"Date": None} if target.endswith(".svg") else None)


if __name__ == "__main__":
    main(*sys.argv[1:])
