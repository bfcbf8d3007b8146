"""Prints one digest of many results, which every build on every CPU must share.

Needs NumPy only, so that it can run under an emulator. Fails if two instruction sets disagree.
"""

import hashlib
import itertools
import sys

import numpy as np
from helpers import SCREENS, STAGES, quiet_kmeans, using

import kmeans_fast
from kmeans_fast import _isa, hierarchy


def digest():
    rng = np.random.RandomState(0)  # its stream is frozen, and uniform draws use no libm
    hashed = hashlib.sha256()
    for d, dtype in [(1, "f8"), (3, "f4"), (6, "f2"), (8, "f8"), (21, "u1"), (70, "f4")]:
        X = (rng.random_sample((1200, d)) * 40 + 50 * rng.randint(4, size=(1200, 1))).astype(dtype)
        weights = rng.random_sample(len(X)) if d % 2 else None
        for stage, precision in itertools.product(STAGES, SCREENS):
            with using(stage=stage, precision=precision, eager_threads=1):
                result = quiet_kmeans(X, 27, random_state=d, max_iter=8, sample_weight=weights)
                answers = [*result, *kmeans_fast.nearest(X, result.centers, 3)]
            answers += kmeans_fast.update_centers(result.centers, result.sizes, X, result.labels)
            for answer in answers:
                hashed.update(np.asarray(answer).tobytes())
        rows = X[:400]
        for options in ({"metric": "cosine"}, {"metric": "manhattan"}, {"algorithm": "macqueen"}):
            result = quiet_kmeans(rows, 16, random_state=d, **options)
            hashed.update(result.centers.tobytes())
        answers = [
            quiet_kmeans(rows > 90, 5, metric="hamming", random_state=d).labels,
            quiet_kmeans(rows, 5, max_size=90, random_state=d).labels,
            *(hierarchy.linkage(rows, method) for method in ("ward", "single", "average")),
            hierarchy.divisive(rows, random_state=d),
            *(
                kmeans_fast.silhouette_samples(rows, result.labels, metric=metric)
                for metric in ("euclidean", "cosine", "manhattan")
            ),
        ]
        for answer in answers:
            hashed.update(answer.tobytes())
    return hashed.hexdigest()


if __name__ == "__main__":
    digests = {}
    for isa in _isa.available:
        _isa.use(isa)
        digests[isa] = digest()
    print("ran on", *digests, file=sys.stderr)
    (shared,) = set(digests.values())
    print(shared)
