"""Train the codebooks of an IVF-PQ index, and hand them to faiss (pip install faiss-cpu)."""

import warnings

import faiss
import numpy as np

import kmeans_fast

N_LISTS, N_PARTS, N_CODES = 128, 8, 256

rng = np.random.default_rng(0)
vectors = (rng.normal(size=(30_200, 10)) @ rng.normal(size=(10, 32))).astype(np.float32)
X, queries = vectors[200:], vectors[:200]
n, d = X.shape

# The coarse codebook, then one small codebook for each part of the residuals.
coarse = kmeans_fast.MiniBatchKMeans(N_LISTS, random_state=0).fit(X)
residuals = X - coarse.cluster_centers_[coarse.labels_]
parts = residuals.reshape(n, N_PARTS, -1).swapaxes(0, 1)  # a view: nothing is copied
warnings.simplefilter("ignore", kmeans_fast.ConvergenceWarning)  # 25 iterations are enough
results = kmeans_fast.kmeans_batch(parts, N_CODES, max_iter=25, random_state=0)

quantizer = faiss.IndexFlatL2(d)
quantizer.add(coarse.cluster_centers_)
index = faiss.IndexIVFPQ(quantizer, d, N_LISTS, N_PARTS, 8)
faiss.copy_array_to_vector(np.stack([r.centers for r in results]).ravel(), index.pq.centroids)
index.is_trained = True
index.precompute_table()
index.add(X)
index.nprobe = 8

found = index.search(queries, 10)[1]
truth = kmeans_fast.assign(queries, X)
print(f"The nearest neighbor is among 10 results for {(found == truth[:, None]).sum() / 2:.0f}%")
