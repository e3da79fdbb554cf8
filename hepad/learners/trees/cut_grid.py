"""TMVA's choice of cuts: a few, evenly spaced between the extremes of a node, here each at the nearest bin edge."""

from typing import NamedTuple

import numpy as np

from hepad.core.arrays import Array, Bytes, Floats, Ints
from hepad.core.jit import helper
from hepad.learners.trees.binning import MISSING, SLOTS


class CutGrid(NamedTuple):
    """The number of `cuts` to try, and the sorted rows from which a leaf's least and largest value are found."""

    cuts: int
    edges: Floats
    order: Array  # each feature's rows, sorted by it
    values: Array  # each feature, sorted
    bin_starts: Ints  # in that order
    histogram: Ints  # out


def new_cut_grid(X: Array, bins: Bytes, edges: Floats, cuts: int) -> CutGrid:
    """Sort the rows × features `X` by each feature, once for all the trees of a member."""
    order = np.stack([np.argsort(column, kind="stable").astype(np.uint32) for column in X.T])
    with np.errstate(over="ignore"):
        values = np.take_along_axis(X.T, order, axis=1).astype(np.float32, order="C")
    for column in values:  # an infinite extreme would put every cut beyond the data
        if len(finite := column[np.isfinite(column)]):
            column.clip(finite[0], finite[-1], out=column)
    np.nan_to_num(values, copy=False)
    starts = np.stack([np.r_[0, np.bincount(column[: len(X)], minlength=SLOTS).cumsum()] for column in bins])
    return CutGrid(cuts, edges, order, values, starts, np.zeros((len(edges), 2 * SLOTS), np.int64))


@helper()
def _first_in_leaf(grid: CutGrid, feature: int, at: int, step: int, leaves: Bytes, leaf: int) -> float:
    """Walk through a feature's sorted rows from position `at` by `step`, and return the first value in the leaf."""
    order = grid.order[feature]
    while leaves[order[at]] != leaf:
        at += step
    return np.float64(grid.values[feature, at])


@helper()
def coarsen(histogram: Ints, grid: CutGrid, leaves: Bytes, leaf: int) -> None:
    """Copy a leaf's histogram into `grid.histogram`, merging all bins between two of TMVA's cuts into the last of them.

    The usual search for the best split then finds only those cuts.
    """
    for feature in range(len(grid.edges)):
        fine, coarse, edges = histogram[feature], grid.histogram[feature], grid.edges[feature]
        coarse[:] = 0
        coarse[2 * MISSING], coarse[2 * MISSING + 1] = fine[2 * MISSING], fine[2 * MISSING + 1]
        first, last = 0, MISSING - 1
        while first <= last and fine[2 * first + 1] == 0:
            first += 1
        while first <= last and fine[2 * last + 1] == 0:
            last -= 1
        if first > last:
            continue
        low = _first_in_leaf(grid, feature, grid.bin_starts[feature, first], 1, leaves, leaf)
        high = _first_in_leaf(grid, feature, grid.bin_starts[feature, last + 1] - 1, -1, leaves, leaf)
        spacing, cut = (high - low) / (grid.cuts + 1), 1
        gradient = hessian = 0
        for k in range(first, last + 1):
            gradient, hessian = gradient + fine[2 * k], hessian + fine[2 * k + 1]
            reach = (edges[k] + edges[k + 1]) / 2 if k + 1 < last else np.inf  # cuts below this are nearest to edge k
            if k == last or (cut <= grid.cuts and low + cut * spacing <= reach):
                coarse[2 * k], coarse[2 * k + 1] = gradient, hessian
                gradient = hessian = 0
                while cut <= grid.cuts and low + cut * spacing <= reach:
                    cut += 1
