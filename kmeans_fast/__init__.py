"""Exact, reproducible k-means for multicore CPUs."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from kmeans_fast import _isa as _isa  # first, since it says what is wrong with a source folder
from kmeans_fast._batch import kmeans_batch
from kmeans_fast._choose import ChooseKResult, choose_k
from kmeans_fast._config import get_api_address, get_include, show_config
from kmeans_fast._core.binding import Step
from kmeans_fast._fit import kmeans, kmeans_plusplus
from kmeans_fast._loop import KMeansResult
from kmeans_fast._outliers import cluster_spreads, outlier_scores
from kmeans_fast._profile import profile
from kmeans_fast._queries import assign, nearest, update_centers
from kmeans_fast._silhouette import silhouette_samples, silhouette_score
from kmeans_fast._tables import Table
from kmeans_fast._warnings import ConvergenceWarning

if TYPE_CHECKING:
    from kmeans_fast import hierarchy, reference
    from kmeans_fast.estimators import (
        AgglomerativeClustering,
        Birch,
        BisectingKMeans,
        Chameleon,
        ConsensusClustering,
        Cure,
        KMeans,
        KMedoids,
        KModes,
        MiniBatchKMeans,
    )

__all__ = [
    "AgglomerativeClustering",
    "Birch",
    "BisectingKMeans",
    "Chameleon",
    "ChooseKResult",
    "ConsensusClustering",
    "ConvergenceWarning",
    "Cure",
    "KMeans",
    "KMeansResult",
    "KMedoids",
    "KModes",
    "MiniBatchKMeans",
    "Step",
    "Table",
    "assign",
    "choose_k",
    "cluster_spreads",
    "get_api_address",
    "get_include",
    "hierarchy",
    "kmeans",
    "kmeans_batch",
    "kmeans_plusplus",
    "nearest",
    "outlier_scores",
    "profile",
    "reference",
    "show_config",
    "silhouette_samples",
    "silhouette_score",
    "update_centers",
]


def __getattr__(name: str) -> Any:
    # Loaded on first use: importing scikit-learn takes over a second.
    if name in __all__ and name[0].isupper():
        return getattr(import_module("kmeans_fast.estimators"), name)
    if name in ("hierarchy", "plot", "reference"):
        return import_module(f"kmeans_fast.{name}")
    if name == "__version__":
        return import_module("importlib.metadata").version("kmeans_fast")
    raise AttributeError(f"module 'kmeans_fast' has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
