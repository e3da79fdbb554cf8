"""Two ways to score a forest, with equal results: on bytes where it fits them, else by walking each tree."""

from typing import NamedTuple

import numpy as np

from hepad.core.arrays import Array, Bytes, Floats, Ints, Mask
from hepad.core.jit import helper, kernel
from hepad.learners.trees.binning import MAX_BINS, bin_columns, edge_table
from hepad.learners.trees.routing import BLOCK, route


class Layout(NamedTuple):
    """Where each member's trees and each tree's splits start in a forest's arrays.

    A tree has one leaf more than it has splits, so the leaves of tree t start at `first_split[t] + t` in `value`.
    """

    baseline: Floats
    weight: Floats
    first_tree: Ints
    first_split: Ints
    value: Floats
    link: int  # logistic, identity or tanh

    def root(self, tree: int) -> int:
        """Return a tree's first node, numbered as in `Nodes.children`. For a tree without splits that is its leaf."""
        first = int(self.first_split[tree])
        return first if self.first_split[tree + 1] > first else ~(first + tree)


class Nodes(NamedTuple):
    """All splits of a forest, each with the two nodes that follow it."""

    feature: Ints
    threshold: Floats
    missing_left: Mask
    children: Ints  # left and right: a split's index, or ~(a leaf's index in `value`)


def by_bins(layout: Layout, edges: Floats, splits: Ints, X: Array) -> Floats:
    """Score the rows by binning them on the forest's own thresholds, and then routing 64 rows at a time."""
    out = np.zeros(len(X))
    _score_bins(layout, splits, bin_columns(X, edges), np.empty(BLOCK, np.uint8), np.empty(BLOCK), out)
    return out / layout.weight.sum()


def by_walking(layout: Layout, nodes: Nodes, X: Array) -> Floats:
    """Score the rows by walking each down each tree. This is slower, but takes trees of any size."""
    out = np.zeros(len(X))
    _score_values(layout, nodes, np.array(X, np.float64, order="C"), np.empty(len(X)), out)
    return out / layout.weight.sum()


def binned_splits(
    n_features: int, parent: Ints, feature: Ints, threshold: Floats, missing_left: Mask
) -> tuple[Floats, Ints] | None:
    """Return the edges and splits that `by_bins` takes, or None if a feature has more thresholds than a byte counts."""
    order = np.argsort(feature, kind="stable")
    by_feature = np.split(order, np.searchsorted(feature[order], np.arange(1, n_features)))
    edges = [np.setdiff1d(threshold[splits], [np.inf]) for splits in by_feature]
    if max(map(len, edges)) >= MAX_BINS:
        return None
    last_left = np.empty_like(feature)
    for splits, bounds in zip(by_feature, edges, strict=True):
        last_left[splits] = np.searchsorted(bounds, threshold[splits])
    return edge_table(edges), np.column_stack([parent, feature, last_left, missing_left])


def link_children(layout: Layout, parent: Ints) -> Ints:
    """Return the left and the right child of each split, as `Nodes.children` holds them."""
    children = np.empty((len(parent), 2), np.int64)
    _link(
        layout.first_split, parent.copy(), np.empty(np.diff(layout.first_split).max(initial=0) + 1, np.int64), children
    )
    return children


@helper()
def _add_scores(sums: Floats, link: int, weight: float, out: Floats) -> None:
    """Turn one member's `sums` into scores with its link function, and add them to `out` with the member's weight."""
    for row in range(len(out)):
        score = 1 / (1 + np.exp(-sums[row])) if link == 0 else sums[row] if link == 1 else np.tanh(sums[row])
        out[row] += weight * score


@kernel()
def _score_bins(layout: Layout, splits: Ints, bins: Bytes, leaves: Bytes, sums: Floats, out: Floats) -> None:
    """Add each member's weighted score of the binned rows to `out`. `leaves` and `sums` are working memory."""
    for start in range(0, len(out), BLOCK):
        block = out[start : start + BLOCK]
        for member in range(len(layout.baseline)):
            sums[: len(block)] = layout.baseline[member]
            for tree in range(layout.first_tree[member], layout.first_tree[member + 1]):
                first, last = layout.first_split[tree], layout.first_split[tree + 1]
                route(bins, start, splits[first:last], leaves[: bins.shape[1] - start])
                values = layout.value[first + tree :]
                for row in range(len(block)):
                    sums[row] += values[leaves[row]]
            _add_scores(sums, layout.link, layout.weight[member], block)


@kernel()
def _link(first_split: Ints, parent: Ints, next_node: Ints, children: Ints) -> None:
    """Fill in `children`. A tree's splits are read last to first, and `next_node` holds what follows each leaf."""
    for tree in range(len(first_split) - 1):
        first, count = first_split[tree], first_split[tree + 1] - first_split[tree]
        for leaf in range(count + 1):
            next_node[leaf] = ~(first + tree + leaf)
        for j in range(count - 1, -1, -1):
            split = first + j
            children[split, 0], children[split, 1] = next_node[parent[split]], next_node[j + 1]
            next_node[parent[split]] = split


@kernel()
def _score_values(layout: Layout, nodes: Nodes, X: Floats, sums: Floats, out: Floats) -> None:
    """Add each member's weighted score of the rows × features `X` to `out`. `sums` is working memory."""
    feature, threshold, missing_left, children = nodes
    for member in range(len(layout.baseline)):
        sums[:] = layout.baseline[member]
        for tree in range(layout.first_tree[member], layout.first_tree[member + 1]):
            first = layout.first_split[tree]
            root = first if layout.first_split[tree + 1] > first else ~(first + tree)
            for row in range(len(X)):
                node = root
                while node >= 0:
                    x = X[row, feature[node]]
                    left = missing_left[node] if np.isnan(x) else x <= threshold[node]
                    node = children[node, 0 if left else 1]
                sums[row] += layout.value[~node]
        _add_scores(sums, layout.link, layout.weight[member], out)
