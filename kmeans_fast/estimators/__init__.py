"""scikit-learn estimators, thin over the functions."""

from kmeans_fast.estimators._agglomerative import AgglomerativeClustering
from kmeans_fast.estimators._birch import Birch
from kmeans_fast.estimators._bisecting import BisectingKMeans
from kmeans_fast.estimators._kmeans import KMeans
from kmeans_fast.estimators._kmedoids import KMedoids
from kmeans_fast.estimators._kmodes import ConsensusClustering, KModes
from kmeans_fast.estimators._minibatch import MiniBatchKMeans
from kmeans_fast.estimators._shapes import Chameleon, Cure

__all__ = [
    "AgglomerativeClustering",
    "Birch",
    "BisectingKMeans",
    "Chameleon",
    "ConsensusClustering",
    "Cure",
    "KMeans",
    "KMedoids",
    "KModes",
    "MiniBatchKMeans",
]
