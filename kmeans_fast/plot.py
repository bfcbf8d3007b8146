"""Pictures of fits. They need matplotlib: `pip install "kmeans_fast[plot]"`.

Each function draws on `ax`, or on a new figure, and returns the Axes.
"""

from collections.abc import Iterable, Sequence
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.colors import to_hex
from matplotlib.patheffects import withStroke
from matplotlib.ticker import MaxNLocator

from kmeans_fast._arrays import as_centers, as_matrix, row_chunks
from kmeans_fast._categories import as_clusters
from kmeans_fast._choose import ChooseKResult
from kmeans_fast._core import binding
from kmeans_fast._loop import KMeansResult
from kmeans_fast._options import check_int
from kmeans_fast._profile import summarize
from kmeans_fast._queries import assign
from kmeans_fast._silhouette import silhouette_samples
from kmeans_fast._tables import format_value
from kmeans_fast.hierarchy._trees import as_tree, cut

__all__ = ["clusters", "convergence", "dendrogram", "elbow", "profile", "silhouette", "steps"]

MOST_MARKERS = 20_000  # more rows are drawn as an image
PIXELS = 500
PROJECTED_ROWS = 5000  # that the principal axes are found from
MOST_NAMED = 30  # clusters
MOST_LEAVES = 500  # SciPy draws a tree by recursion
HALO = (withStroke(linewidth=3, foreground="white"),)
LINE, SECOND_LINE = "#2a6fb0", "#d1662a"


def _axes(ax: Any, size: tuple[float, float] | None = None) -> Any:
    return ax if ax is not None else plt.subplots(figsize=size, layout="constrained")[1]


def _colors(count: int) -> np.ndarray:
    if count <= 10:
        return plt.get_cmap("tab10")(np.arange(count))
    return plt.get_cmap("turbo")(0.05 + 0.9 * (np.arange(count) * 0.618 % 1))


class _Plane:
    """Rows as points in a plane: as they are, or on their first two principal axes."""

    def __init__(self, X: Any) -> None:
        self.rows = rows = as_matrix(X)
        binding.check_values(rows, None, 0)
        d = rows.shape[1]
        names = getattr(X, "column_names", getattr(X, "columns", [f"Column {j}" for j in range(d)]))
        self.titles = [*map(str, list(names)[:2]), ""][:2]
        self.origin, self.basis = np.zeros(d), np.eye(d, 2)
        if d > 2:
            sample = rows[:: len(rows) // PROJECTED_ROWS + 1].astype(np.float64)
            self.origin = sample.mean(axis=0)
            _, sizes, directions = np.linalg.svd(sample - self.origin, full_matrices=False)
            self.basis[:, : len(sizes)] = directions[:2].T
            shares = np.append(sizes, 0)[:2] ** 2 / ((sizes**2).sum() or 1)
            self.titles = [
                f"Principal axis {i + 1} ({s:.0%} of the variance)" for i, s in enumerate(shares)
            ]
        self.points = np.concatenate([self.project(rows[part]) for part in row_chunks(rows)])

    def project(self, rows: np.ndarray) -> np.ndarray:
        return (rows - self.origin) @ self.basis

    def draw(self, ax: Any, codes: np.ndarray, colors: np.ndarray, area: float = 1) -> None:
        points = self.points
        if len(points) <= MOST_MARKERS:
            size = area * np.clip(30_000 / len(points), 2, 30)
            ax.scatter(*points.T, s=size, c=colors[codes], linewidths=0, alpha=0.8)
            return
        low, high = (np.array([end(column) for column in points.T]) for end in (np.min, np.max))
        sides = np.where(high > low, high - low, 1)
        x, y = ((points - low) * ((PIXELS - 1) / sides)).astype(np.intp).T
        image = np.zeros((PIXELS * PIXELS, 4))
        owners = np.zeros(PIXELS * PIXELS, np.intp)
        owners[y * PIXELS + x] = codes
        depth = np.log1p(np.bincount(y * PIXELS + x, minlength=len(owners)))
        image[:, :3], image[:, 3] = (
            colors[owners, :3],
            (depth > 0) * (0.35 + 0.65 * depth / depth.max()),
        )
        extent = (low[0], low[0] + sides[0], low[1], low[1] + sides[1])
        ax.imshow(image.reshape(PIXELS, PIXELS, 4), origin="lower", extent=extent, aspect="auto")

    def mark(self, ax: Any, centers: np.ndarray) -> np.ndarray:
        places = self.project(as_centers(centers, self.rows))
        ax.scatter(
            *places.T,
            marker="+",
            c="black",
            s=110 if len(places) <= 100 else 20,
            zorder=3,
            path_effects=HALO,
        )
        return places


def clusters(X: Any, labels: Any, centers: Any = None, *, ax: Any = None) -> Any:
    """The rows, colored by cluster, with any centers marked +.

    More than two columns are projected on their first two principal axes.
    """
    plane = _Plane(X)
    codes, names = as_clusters(labels, len(plane.rows))
    ax = _axes(ax)
    if centers is not None and all(name in range(len(centers)) for name in names):
        codes, names = np.array(names, int)[codes], list(range(len(centers)))  # colors stay put
    plane.draw(ax, codes, _colors(len(names)))
    if centers is not None and len(places := plane.mark(ax, centers)) <= MOST_NAMED:
        for number, place in enumerate(places):
            ax.annotate(
                str(number),
                place,
                (5, 5),
                textcoords="offset points",
                weight="bold",
                path_effects=HALO,
            )
    ax.set_xlabel(plane.titles[0], parse_math=False)
    ax.set_ylabel(plane.titles[1], parse_math=False)
    return ax


def steps(
    X: Any,
    steps: Sequence[Any],
    *,
    max_panels: int = 6,
    metric: str = "euclidean",
    p: float = 2.0,
    ax: Any = None,
) -> Any:
    """The iterations side by side, each with the rows colored by their nearest center.

    `steps` are those that a fit's callback saw, or arrays of centers. Of more than `max_panels`,
    the early ones, in which most happens, are shown more densely. The last one always is.
    """
    if not len(steps) or max_panels < 1:
        raise ValueError(
            "There is no step to draw. Collect them with kmeans(callback=steps.append)."
        )
    plane = _Plane(X)
    count = min(max_panels, len(steps))
    shown = np.maximum(
        np.geomspace(len(steps), 1, count)[::-1].round().astype(int) - 1, np.arange(count)
    )
    ax = _axes(ax, (2.2 * count, 2.5))
    ax.set_axis_off()
    for place, i in enumerate(shown):
        centers = getattr(steps[i], "centers", steps[i])
        panel = ax.inset_axes((place / count, 0, 0.96 / count, 0.9), xticks=[], yticks=[])
        plane.draw(
            panel, assign(plane.rows, centers, metric=metric, p=p), _colors(len(centers)), 0.3
        )
        plane.mark(panel, centers)
        panel.set_title(f"Iteration {getattr(steps[i], 'n_iter', i + 1)}", fontsize="medium")
    return ax


def _two_lines(ax: Any, x: np.ndarray, left: tuple[str, Any], right: tuple[str, Any]) -> Any:
    twin = ax.twinx()
    for axes, (title, values), color in ((ax, left, LINE), (twin, right, SECOND_LINE)):
        axes.plot(x, values, ".-", color=color)
        axes.set_ylabel(title, color=color)
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    return twin


def convergence(result: KMeansResult, *, ax: Any = None) -> Any:
    """The inertia and the rows that moved in each iteration, and the final inertia."""
    if not hasattr(result, "history"):
        raise TypeError("result must come from kmeans(). An estimator keeps no history.")
    ax, history = _axes(ax), result.history
    iterations = np.arange(1, len(history) + 1)
    twin = _two_lines(
        ax, iterations, ("Inertia", history["inertia"]), ("Rows moved", history["n_moved"])
    )
    twin.set_yscale("symlog", linthresh=1)
    twin.set_ylim(bottom=0)
    ax.axhline(result.inertia, color=LINE, linestyle=":", label="Final inertia")
    ax.set_xlabel("Iteration")
    ax.legend(loc="upper right", frameon=False)
    return ax


def elbow(choice: ChooseKResult, *, ax: Any = None) -> Any:
    """What `choose_k` found: the inertia and its criterion against k, with the best k marked."""
    ax = _axes(ax)
    title = choice.criterion.title().replace("_", "-")
    if choice.criterion == "silhouette" and choice.silhouette_sample:
        title += f" (among {choice.silhouette_sample:,} rows)"
    _two_lines(
        ax,
        choice.candidates,
        ("Inertia", choice.inertia),
        (title, getattr(choice, choice.criterion)),
    )
    ax.axvline(choice.best_k, color="0.4", linestyle=":")
    ax.set_xlabel(f"Number of clusters (best: {choice.best_k})")
    return ax


def silhouette(
    X: Any,
    labels: Any,
    *,
    metric: str = "euclidean",
    p: float = 2.0,
    n_threads: int | None = None,
    ax: Any = None,
) -> Any:
    """Each cluster's silhouettes, sorted, with the mean of all as a line."""
    scores = silhouette_samples(X, labels, metric=metric, p=p, n_threads=n_threads)
    codes, names = as_clusters(labels, len(scores))
    ax, start, middles = _axes(ax), 0.0, []
    for cluster, color in enumerate(_colors(len(names))):
        values = np.sort(scores[codes == cluster])[::-1]
        heights = start + np.arange(len(values) + 1)
        ax.fill_betweenx(
            heights, np.append(values, values[-1]), step="post", color=color, linewidth=0
        )
        middles.append(start + len(values) / 2)
        start += len(values) + 0.1 * len(scores) / len(names)
    step = len(names) // MOST_NAMED + 1
    ax.set_yticks(middles[::step], [str(name) for name in names[::step]], parse_math=False)
    ax.axvline(scores.mean(), color="0.2", linestyle=":")
    ax.set(xlabel=f"Silhouette (mean {scores.mean():.2f})", ylabel="Cluster", ylim=(start, 0))
    return ax


def profile(
    X: Any, labels: Any, *, categorical: Iterable[Any] = (), max_columns: int = 20, ax: Any = None
) -> Any:
    """The table of `kmeans_fast.profile`, colored by how far each cluster is from the whole.

    The columns that differ most between the clusters come first.
    """
    names, sizes, summaries = summarize(X, labels, categorical)
    summaries = sorted(summaries, key=lambda summary: -np.abs(summary.effects).max())[:max_columns]
    ax = _axes(ax, (3.5 + min(1.0 * len(names), 14), 1.2 + 0.35 * len(summaries)))
    effects = np.array([summary.effects for summary in summaries])
    image = ax.imshow(effects, cmap="RdBu_r", vmin=-3, vmax=3, aspect="auto")
    for (row, cluster), effect in np.ndenumerate(effects if len(names) <= 14 else []):
        text = format_value(summaries[row].typical[cluster])
        text = text if len(text) <= 12 else text[:11] + "…"
        color = "white" if abs(effect) > 1.8 else "black"
        ax.text(
            cluster,
            row,
            text,
            ha="center",
            va="center",
            size="small",
            color=color,
            parse_math=False,
        )
    titles = [f"{name}\n{size / sizes.sum():.0%}" for name, size in zip(names, sizes, strict=True)]
    step = len(names) // MOST_NAMED + 1
    ax.set_xticks(range(0, len(names), step), titles[::step], parse_math=False)
    ax.set_yticks(range(len(summaries)), [str(s.name) for s in summaries], parse_math=False)
    ax.set_xlabel("Cluster, and its share of the rows")
    ax.figure.colorbar(image, ax=ax, label="Standard deviations from the whole")
    return ax


def dendrogram(
    tree: Any,
    n_clusters: int | None = None,
    *,
    height: float | None = None,
    names: Iterable[Any] | None = None,
    max_leaves: int = 40,
    ax: Any = None,
) -> Any:
    """A linkage matrix, or a fitted model's. Any cut is drawn, with its clusters in color.

    `n_clusters` and `height` are those of `hierarchy.cut`, and `names` are the leaves'. Of a larger
    tree only the top `max_leaves` branches are shown, with their numbers of leaves in brackets.
    """
    from scipy.cluster import hierarchy

    tree = as_tree(tree)
    n = len(tree) + 1
    titles = [str(name) for name in (range(n) if names is None else names)]
    if len(titles) != n:
        raise ValueError(f"names has {len(titles)} entries, but the tree has {n} leaves.")
    if n == 1:
        raise ValueError("The tree has one leaf, so there is no merge to draw.")
    is_cut = n_clusters is not None or height is not None
    labels = cut(tree, n_clusters, height=height) if is_cut else np.zeros(n, int)
    colors = _colors(labels.max() + 1)

    def label_below(node: float) -> int:
        while node >= n:
            node = tree[int(node) - n, 0]
        return labels[int(node)]

    def color_of(node: int) -> str:
        left, right = map(label_below, tree[node - n, :2])
        return to_hex(colors[left] if left == right else "0.55")

    ax = _axes(ax, (8, 4.5))
    hierarchy.dendrogram(
        tree,
        check_int(max_leaves, "max_leaves", least=2, most=MOST_LEAVES),
        "lastp",
        leaf_label_func=lambda node: titles[node] if node < n else f"({tree[node - n, 3]:,.0f})",
        leaf_rotation=90,
        link_color_func=color_of,
        ax=ax,
    )
    for text in ax.get_xticklabels():
        text.set_parse_math(False)
    if n_clusters is not None:
        heights = np.concatenate([[0], tree[:, 2], [1.05 * tree[-1, 2]]])
        height = heights[n - n_clusters :][:2].mean()
    if is_cut:
        ax.axhline(height, color="0.2", linestyle=":", label=f"{len(colors):,} cluster(s)")
        ax.legend(loc="upper right", frameon=False)
    ax.set_ylabel("Height")
    return ax
