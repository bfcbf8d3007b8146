"""scikit-learn estimators, thin over the functions."""

from kmeans_fast.estimators._kmeans import KMeans
from kmeans_fast.estimators._minibatch import MiniBatchKMeans

__all__ = ["KMeans", "MiniBatchKMeans"]
