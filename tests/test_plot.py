"""Each picture is drawn in full, and holds what it should."""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from helpers import blobs
from numpy.testing import assert_allclose, assert_array_equal

from kmeans_fast import AgglomerativeClustering, choose_k, hierarchy, kmeans, plot

X = blobs(300, 2, 4)
STEPS = []
FIT = kmeans(X, 4, init="first", tol=0, callback=STEPS.append)


@pytest.fixture
def ax():
    plt.switch_backend("agg")
    figure, axes = plt.subplots()
    yield axes
    figure.canvas.draw()
    plt.close(figure)


def test_clusters_marks_the_centers(ax):
    assert plot.clusters(X, FIT.labels, FIT.centers, ax=ax) is ax
    assert_array_equal(ax.collections[0].get_offsets(), X)
    assert_array_equal(ax.collections[1].get_offsets(), FIT.centers)


def test_more_columns_are_projected(ax):
    plot.clusters(X @ np.linalg.qr(blobs(5, 5, 2))[0][:2], FIT.labels, ax=ax)
    points = ax.collections[0].get_offsets()
    assert_allclose(
        np.linalg.norm(points - points[0], axis=1), np.linalg.norm(X - X[0], axis=1), atol=1e-9
    )


@pytest.mark.parametrize("d", [1, 3])
def test_many_rows_become_an_image(ax, d):
    plot.clusters(blobs(30_000, d, 3), np.arange(30_000) % 40, ax=ax)
    assert len(ax.images) == 1 and not ax.collections


@pytest.mark.parametrize("max_panels", [1, 3, 50])
def test_steps_ends_with_the_last(ax, max_panels):
    titles = [
        panel.get_title() for panel in plot.steps(X, STEPS, max_panels=max_panels, ax=ax).child_axes
    ]
    assert (
        len(set(titles)) == min(max_panels, len(STEPS)) and titles[-1] == f"Iteration {FIT.n_iter}"
    )


def test_lines(ax):
    assert_array_equal(plot.convergence(FIT, ax=ax).lines[0].get_ydata(), FIT.history["inertia"])
    ax.clear()
    choice = choose_k(X, range(1, 7), random_state=0)
    assert_array_equal(plot.elbow(choice, ax=ax).lines[0].get_ydata(), choice.inertia)


@pytest.mark.parametrize("picture", [plot.clusters, plot.silhouette, plot.profile])
def test_text_stays_text(ax, picture):
    """As mathematics, this would fail to draw."""
    odd = r"$\oops{$"
    table = pd.DataFrame(X, columns=[odd, "b"])
    if picture is plot.profile:
        table["c"] = odd
    picture(table, np.array([odd, "x", "y", "z"])[FIT.labels], ax=ax)
    texts = [ax.xaxis.label, *ax.get_yticklabels()]
    assert odd in [text.get_text() for text in texts]


def test_dendrogram_draws_the_cut_and_truncates(ax):
    rows = blobs(3000, 2, 3, spread=30)
    tree = hierarchy.linkage(rows)
    plot.dendrogram(tree, 3, max_leaves=12, ax=ax)
    texts = [text.get_text() for text in ax.get_xticklabels()]
    assert len(texts) == 12 and sum(int(t.strip("()").replace(",", "")) for t in texts) == 3000
    assert tree[-3, 2] < ax.lines[0].get_ydata()[0] < tree[-2, 2]
    assert len(ax.collections) == 4  # a color for each cluster, and one above the cut
    names = ["$a^$", "b", "c"]
    ax.clear()
    plot.dendrogram(AgglomerativeClustering().fit(rows[:3]), height=0, names=names, ax=ax)
    ax.figure.canvas.draw()
    assert sorted(text.get_text() for text in ax.get_xticklabels()) == names
