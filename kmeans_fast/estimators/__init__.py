"""scikit-learn estimators, thin over the functions."""

from kmeans_fast.estimators._kmeans import KMeans
from kmeans_fast.estimators._kmedoids import KMedoids
from kmeans_fast.estimators._kmodes import ConsensusClustering, KModes
from kmeans_fast.estimators._minibatch import MiniBatchKMeans

__all__ = ["ConsensusClustering", "KMeans", "KMedoids", "KModes", "MiniBatchKMeans"]
