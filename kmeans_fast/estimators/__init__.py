"""scikit-learn estimators, thin over the functions."""

from kmeans_fast.estimators._kmeans import KMeans

__all__ = ["KMeans"]
