"""Each call at its usual size and at ten times that, in a process of its own.

    python benchmarks/growth.py [PART OF A CALL ...]

X holds standard normal float64 rows. Memory is the peak beyond X.
"""

import subprocess
import sys

from timing import figure

FIT = "max_iter=10, refine=False, random_state=0"
CALLS = [  # with the columns, and the usual rows
    (f"kmeans(X, 256, {FIT})", 3, 1_000_000),
    (f"kmeans(X, 256, {FIT})", 32, 200_000),
    (f"kmeans(X[:200_000], len(X) // 1000, {FIT})", 32, 200_000),
    ("kmeans(X, 20, max_iter=10, random_state=0)", 16, 200_000),
    (f"kmeans(X, 20, metric='cosine', {FIT})", 64, 100_000),
    (f"kmeans(X, 20, metric='manhattan', {FIT})", 16, 100_000),
    (f"kmeans(X, 20, algorithm='macqueen', {FIT})", 16, 100_000),
    (f"kmeans(X, 20, max_size=len(X) // 19, {FIT})", 16, 20_000),
    (f"kmeans(sparse, 20, {FIT})", 64, 100_000),
    ("kmeans_batch(X.reshape(-1, 1000, 8), 16, max_iter=10)", 8, 200_000),
    ("kmeans_plusplus(X, 256)", 32, 200_000),
    ("assign(X, X[:256])", 32, 500_000),
    ("nearest(X, X[:256], 5)", 32, 200_000),
    ("update_centers(X[:20], np.ones(20), X, labels)", 32, 500_000),
    ("KMeans.from_centers(X[:20]).transform(X)", 32, 200_000),
    ("MiniBatchKMeans(100, random_state=0).fit(X)", 16, 500_000),
    ("[stream.partial_fit(x) for x in X.reshape(-1, 1000, 16)]", 16, 500_000),
    ("KModes(8, max_iter=10, random_state=0).fit(X > 0)", 20, 100_000),
    ("KMedoids(10, random_state=0).fit(X)", 8, 3000),
    ("KMedoids(10, method='clara', random_state=0).fit(X)", 8, 200_000),
    ("choose_k(X, range(2, 6), max_iter=10, random_state=0)", 8, 100_000),
    ("silhouette_score(X, labels)", 8, 10_000),
    ("profile(X, labels)", 16, 200_000),
    ("outlier_scores(X, X[:20])", 16, 500_000),
    ("hierarchy.linkage(X)", 8, 20_000),
    ("hierarchy.linkage(X)", 2, 200_000),
    ("hierarchy.linkage(X, 'single')", 2, 200_000),
    ("hierarchy.linkage(X, 'average')", 8, 2000),
    ("hierarchy.divisive(X)", 25, 20_000),
    ("BisectingKMeans(20, random_state=0).fit(X)", 16, 100_000),
    ("Birch(max_subclusters=1000).fit(X)", 8, 200_000),
    ("Cure(5).fit(X)", 2, 200_000),
    ("Chameleon(5).fit(X)", 2, 100_000),
]
PROGRAM = """
import time, warnings, numpy as np, scipy.sparse, scipy.spatial, pandas
from kmeans_fast import *
warnings.simplefilter("ignore")
X = np.random.default_rng(0).normal(size=({n}, {d}))
labels, stream = np.arange({n}) % 20, MiniBatchKMeans(100)
sparse = "sparse" in {call!r} and scipy.sparse.csr_array(X * (X > 1.5))
open("/proc/self/clear_refs", "w").write("5")  # forgets the peak so far
peak = lambda: int(open("/proc/self/status").read().split("VmHWM:")[1].split()[0]) / 976.6
before, began = peak(), time.perf_counter()
{call}
print(1000 * (time.perf_counter() - began), peak() - before)
"""


def measure(call: str, n: int, d: int) -> list[float]:
    command = [sys.executable, "-P", "-c", PROGRAM.format(call=call, n=n, d=d)]
    return [*map(float, subprocess.check_output(command).split())]


def main(wanted: list[str]) -> None:
    print("| Call | Usual X | ms | Tenfold | Factor | MB | Tenfold |\n|---" + "|--:" * 6 + "|")
    for call, d, n in CALLS:
        if not wanted or any(part in call for part in wanted):
            (time, size), (long_time, long_size) = (measure(call, m, d) for m in (n, 10 * n))
            shown = call.replace(f", {FIT}", "").replace(", random_state=0", "")
            figures = map(figure, (time, long_time, long_time / time, size, long_size))
            print(f"| `{shown}` | {n:,} x {d} |", " | ".join(figures), "|", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
