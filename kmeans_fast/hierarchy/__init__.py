"""Trees of clusters, in SciPy's linkage format."""

from kmeans_fast.hierarchy._divisive import divisive
from kmeans_fast.hierarchy._linkage import linkage
from kmeans_fast.hierarchy._trees import cut

__all__ = ["cut", "divisive", "linkage"]
