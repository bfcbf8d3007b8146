"""One case for each feature around the core."""

import warnings

import numpy as np
import scipy.sparse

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


class Metrics(_Data):
    params = ("cosine", "manhattan", "minkowski", "hamming")
    param_names = ("metric",)

    def setup(self, metric: str) -> None:
        super().setup()
        self.X = self.X > 0 if metric == "hamming" else self.X
        self.options = {"metric": metric, "p": 3 if metric == "minkowski" else 2, "random_state": 0}

    def time_kmeans(self, metric: str) -> None:
        kmeans_fast.kmeans(self.X, K, max_iter=5, **self.options)

    def time_kmedoids(self, metric: str) -> None:
        kmeans_fast.KMedoids(8, **self.options).fit(self.X[:2000])


class Tables(_Data):
    def setup(self) -> None:
        super().setup()
        self.sparse = scipy.sparse.csr_array(self.X * (self.X > 3))
        self.codes = (self.X // 2).astype(int)

    def time_sparse(self) -> None:
        kmeans_fast.kmeans(self.sparse, K, max_iter=5, random_state=0)

    def time_kmodes(self) -> None:
        kmeans_fast.KModes(8, random_state=0).fit(self.codes)


class Analysis(_Data):
    def setup(self) -> None:
        super().setup()
        self.fit = kmeans_fast.kmeans(self.X, K, refine=False, random_state=0)

    def time_refined(self) -> None:
        kmeans_fast.kmeans(self.X, K, random_state=0)

    def time_size_bounds(self) -> None:
        kmeans_fast.kmeans(self.X[:6400], K, max_size=200, random_state=0)

    def time_silhouette(self) -> None:
        kmeans_fast.silhouette_score(self.X[:8000], self.fit.labels[:8000])

    def time_choose_k(self) -> None:
        kmeans_fast.choose_k(self.X[:2000], range(2, 12), random_state=0)

    def time_profile(self) -> None:
        kmeans_fast.profile(self.X, self.fit.labels)

    def time_outlier_scores(self) -> None:
        kmeans_fast.outlier_scores(self.X, self.fit.centers)


class Hierarchies(_Data):
    def setup(self) -> None:
        super().setup()
        kmeans_fast.Birch()  # imports scikit-learn

    def time_ward(self) -> None:
        kmeans_fast.hierarchy.linkage(self.X[:10_000])

    def time_single(self) -> None:
        kmeans_fast.hierarchy.linkage(self.X[:10_000], "single")

    def time_average(self) -> None:
        kmeans_fast.hierarchy.linkage(self.X[:4000], "average")

    def time_divisive(self) -> None:
        kmeans_fast.hierarchy.divisive(self.X, random_state=0)

    def time_bisecting(self) -> None:
        kmeans_fast.BisectingKMeans(K, random_state=0).fit(self.X)

    def time_birch(self) -> None:
        kmeans_fast.Birch(n_clusters=K, max_subclusters=1000).fit(self.X)

    def time_cure(self) -> None:
        kmeans_fast.Cure(K, max_samples=2000, random_state=0).fit(self.X)

    def time_chameleon(self) -> None:
        kmeans_fast.Chameleon(K).fit(self.X[:10_000])
