"""One case for each feature around the core."""

import warnings

import numpy as np

import kmeans_fast

K = 32


class _Data:
    def setup(self) -> None:
        warnings.simplefilter("ignore")
        rng = np.random.default_rng(0)
        means = rng.normal(0, 2, (50, 16))
        self.X = rng.normal(means[rng.integers(50, size=50_000)]).astype(np.float32)


class Online(_Data):
    def time_macqueen(self) -> None:
        kmeans_fast.kmeans(self.X, K, init="first", algorithm="macqueen", max_iter=5)

    def time_minibatch(self) -> None:
        kmeans_fast.MiniBatchKMeans(K, random_state=0).fit(self.X)

    def time_stream(self) -> None:
        model = kmeans_fast.MiniBatchKMeans(K, random_state=0)
        for chunk in np.split(self.X, 500):
            model.partial_fit(chunk)

    def time_parallel_seeding(self) -> None:
        kmeans_fast.kmeans(self.X, K, init="k-means||", max_iter=1, random_state=0)

    def time_batch(self) -> None:
        kmeans_fast.kmeans_batch(self.X.reshape(50, 1000, -1), K, random_state=0)
