"""Every hierarchical method, and k-means, on the same shapes.

python examples/shapes.py [PICTURE]
"""

import sys

import matplotlib.pyplot as plt
import numpy as np
from sklearn.datasets import make_blobs, make_circles, make_moons

import kmeans_fast as kf

rng = np.random.default_rng(0)


def disk(count: int, radius: float, center: tuple[float, float]) -> np.ndarray:
    angles, radii = 2 * np.pi * rng.random(count), radius * np.sqrt(rng.random(count))
    return center + np.column_stack([radii * np.cos(angles), radii * np.sin(angles)])


moons = make_moons(1500, noise=0.06, random_state=0)[0]
shapes = {
    "Round": (make_blobs(1500, centers=[[0, 0], [5, 0], [2.5, 4]], random_state=0)[0], 3),
    "Unequal": (np.vstack([disk(1100, 3, (0, 0)), *(disk(200, 0.5, (4, y)) for y in (-1, 1))]), 3),
    "Long": (np.vstack([rng.normal((0, y), (3, 0.2), (500, 2)) for y in (0, 2, 4)]), 3),
    "Rings": (make_circles(1500, factor=0.5, noise=0.04, random_state=0)[0], 2),
    "Noisy": (np.vstack([moons, rng.uniform((-1.5, -1), (2.5, 1.5), (150, 2))]), 2),
}
methods = {
    "KMeans": kf.KMeans(random_state=0),
    "Bisecting": kf.BisectingKMeans(random_state=0),
    "Ward": kf.AgglomerativeClustering(),
    "Complete": kf.AgglomerativeClustering(linkage="complete"),
    "Average": kf.AgglomerativeClustering(linkage="average"),
    "Single": kf.AgglomerativeClustering(linkage="single"),
    "Birch": kf.Birch(threshold=0.2),
    "Cure": kf.Cure(),
    "Chameleon": kf.Chameleon(),
}

figure, grid = plt.subplots(len(shapes), len(methods), figsize=(13, 7.4), layout="constrained")
for (shape, (X, k)), row in zip(shapes.items(), grid, strict=True):
    for (name, model), ax in zip(methods.items(), row, strict=True):
        labels = model.set_params(n_clusters=k).fit_predict(X)
        ax.scatter(*X.T, s=2, c=plt.get_cmap("tab10")(labels), linewidths=0)
        ax.set(xticks=[], yticks=[], title=name if shape == "Round" else "")
    row[0].set_ylabel(shape)
figure.savefig(sys.argv[1] if len(sys.argv) > 1 else "shapes.png", dpi=90)
