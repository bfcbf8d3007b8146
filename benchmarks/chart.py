"""Draw the speed-ups that `race.py --save` wrote.

python benchmarks/chart.py race.json docs/race.svg
"""

import json
import sys
from pathlib import Path

import matplotlib.pyplot as plt
from race import OURS


def main(source: str, target: str) -> None:
    results = json.loads(Path(source).read_text())
    plt.rcParams |= {"svg.fonttype": "none", "svg.hashsalt": "race", "font.size": 10}
    figure, axes = plt.subplots(figsize=(7, 0.3 * len(results) + 0.9), layout="constrained")
    for workload, row in results.items():
        seconds, peer = min((t["seconds"], name) for name, t in row.items() if t and name != OURS)
        ratio = seconds / row[OURS]["seconds"]
        bar = axes.barh(workload.replace(":", ", k = "), ratio, color="#2a6fb0", height=0.7)
        axes.bar_label(bar, [f"{ratio:.1f}x {peer}"], padding=4)
    axes.axvline(1, color="0.2", linewidth=1, linestyle=":")
    axes.invert_yaxis()
    axes.margins(x=0.25, y=0.02)
    axes.spines[["top", "right"]].set_visible(False)
    axes.set_xlabel("Speed-up over the fastest peer: 20 iterations from the same start")
    figure.savefig(target, metadata={"Date": None} if target.endswith(".svg") else None)


if __name__ == "__main__":
    main(*sys.argv[1:])
