"""Grow one tree, always splitting the leaf that gains most."""

from typing import NamedTuple

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from hepad.core.arrays import Array, Bytes, Floats, Ints, Mask
from hepad.core.jit import helper, kernel
from hepad.learners.trees.binning import MISSING, SLOTS
from hepad.learners.trees.cut_grid import CutGrid, coarsen
from hepad.learners.trees.histogram import FILL_BLOCK, GROUP, fill_all, fill_rows, interleave, subtract
from hepad.learners.trees.routing import FEATURE, LAST_LEFT, MISSING_LEFT, NO_LEAF, PARENT
from hepad.learners.trees.simd import LANES, count_bits, move_right
from hepad.learners.trees.splitting import LEAF, Rules, find_split, row_count

_BURST = 4


class Grower(NamedTuple):
    """The training rows of one member, and the memory in which all its trees grow."""

    bins: Bytes
    groups: Bytes
    bin_counts: Ints
    has_missing: Mask
    pairs: Ints  # in: each row's gradient and hessian
    row_leaves: Bytes  # out: each row's leaf
    leaves: Array  # out: each leaf's sums
    splits: Ints  # out
    gains: Floats  # out: of each feature, summed over all trees
    histograms: Ints
    masks: Array
    mask_starts: Array
    child_rows: Array
    child_pairs: Ints
    left_sums: Ints
    scores: Floats


def new_grower(bins: Bytes, rows: int, edges: Floats, max_leaves: int) -> Grower:
    """Allocate all the memory that trees of up to `max_leaves` leaves need on these binned rows."""
    groups = interleave(bins)
    row_leaves = np.zeros(bins.shape[1], np.uint8)
    row_leaves[rows:] = NO_LEAF
    words = bins.shape[1] // LANES + 1
    return Grower(
        bins=bins,
        groups=groups,
        bin_counts=np.isfinite(edges).sum(axis=1) + 1,
        has_missing=bins.max(axis=1) == MISSING,
        pairs=np.empty(2 * rows, np.int64),
        row_leaves=row_leaves,
        leaves=np.zeros(max_leaves, LEAF),
        splits=np.zeros((max_leaves - 1, 4), np.int64),
        gains=np.zeros(len(bins)),
        histograms=np.empty((max_leaves, GROUP * len(groups), 2 * SLOTS), np.int64),
        masks=np.empty(words, np.uint64),
        mask_starts=np.empty(words, np.uint32),
        child_rows=np.empty(rows + _BURST, np.uint32),
        child_pairs=np.empty(2 * FILL_BLOCK, np.int64),
        left_sums=np.empty((2, SLOTS), np.int64),
        scores=np.empty(SLOTS),
    )


@kernel()
def grow(grower: Grower, rules: Rules, bag: Array | None, grid: CutGrid | None) -> int:
    """Grow a tree on `grower.pairs` and return its number of splits.

    A `bag` of row numbers leaves the other rows out, and a `grid` narrows the cuts that are tried.
    """
    leaves, histograms = grower.leaves, grower.histograms
    if bag is None:
        grower.row_leaves[: len(grower.pairs) // 2] = 0
        fill_all(histograms[0], grower.groups, grower.pairs)
    else:
        grower.row_leaves[:] = NO_LEAF
        for k in range(len(bag)):
            grower.row_leaves[bag[k]] = 0
        fill_rows(histograms[0], grower.groups, grower.pairs, bag, grower.child_pairs)
    root = leaves[0]
    root["gradient"] = root["hessian"] = root["depth"] = root["histogram"] = 0
    for slot in range(SLOTS):
        root["gradient"] += histograms[0, 0, 2 * slot]
        root["hessian"] += histograms[0, 0, 2 * slot + 1]
    _search(grower, 0, rules, grid)

    for child in range(1, len(leaves)):
        parent = 0
        for leaf in range(child):
            parent = leaf if leaves[leaf]["gain"] > leaves[parent]["gain"] else parent
        left, right = leaves[parent], leaves[child]
        if left["gain"] <= 0:
            return child - 1
        right["gradient"], left["gradient"] = left["gradient"] - left["left_gradient"], left["left_gradient"]
        right["hessian"], left["hessian"] = left["hessian"] - left["left_hessian"], left["left_hessian"]
        right["depth"] = left["depth"] = left["depth"] + 1
        right_is_smaller = row_count(right["hessian"], rules) < row_count(left["hessian"], rules)

        split = grower.splits[child - 1]
        split[PARENT], split[FEATURE], split[LAST_LEFT] = parent, left["feature"], left["last_left"]
        split[MISSING_LEFT] = left["missing_left"] if grower.has_missing[left["feature"]] else right_is_smaller
        words = _part_rows(grower, split, child, right_is_smaller)
        grower.gains[left["feature"]] += left["gain"]
        left["gain"] = right["gain"] = 0.0
        if child == len(leaves) - 1 or left["depth"] >= rules.max_depth:
            continue

        # Only the smaller child is filled. The larger one is what remains of the parent.
        smaller, larger = (right, left) if right_is_smaller else (left, right)
        larger["histogram"], smaller["histogram"] = left["histogram"], child
        rows = grower.child_rows[: _list_rows(grower.masks[:words], grower.mask_starts, grower.child_rows)]
        fill_rows(histograms[child], grower.groups, grower.pairs, rows, grower.child_pairs)
        subtract(histograms[larger["histogram"]], histograms[child])
        _search(grower, parent, rules, grid)
        _search(grower, child, rules, grid)
    return len(leaves) - 1


@helper()
def _search(grower: Grower, index: int, rules: Rules, grid: CutGrid | None) -> None:
    """Find the best split of the leaf `index`, and store it in that leaf's record."""
    leaf = grower.leaves[index]
    histogram = grower.histograms[leaf["histogram"]]
    if grid is not None:
        coarsen(histogram, grid, grower.row_leaves, index)
        histogram = grid.histogram
    find_split(leaf, histogram, grower.bin_counts, rules, grower.left_sums, grower.scores)


@helper()
def _part_rows(grower: Grower, split: Ints, child: int, want_right: bool) -> int:
    """Move the rows on the right of a split to the leaf `child`, and note which rows are on the wanted side.

    The note is one mask of 64 bits for each 64 rows. Masks without any row are skipped, and the number of the others is
    returned.
    """
    column, masks, starts = grower.bins[split[FEATURE]], grower.masks, grower.mask_starts
    parent, last_left, missing_left = split[PARENT], split[LAST_LEFT], split[MISSING_LEFT]
    words = 0
    for start in range(0, len(column), LANES):
        stayed, moved = move_right(grower.row_leaves, column, start, parent, child, last_left, missing_left)
        mask = moved if want_right else stayed
        masks[np.uint64(words)], starts[np.uint64(words)] = mask, start
        words += mask != 0
    return words


@helper()
def _list_rows(masks: Array, starts: Array, rows: Array) -> int:
    """Turn masks into row numbers: write one to `rows` for each set bit, and return how many there are."""
    count = 0
    for word in range(len(masks)):
        mask, at = masks[word], count
        count += count_bits(mask)
        # Writing a few too many, which the next word overwrites, saves mispredicted branches.
        while mask:
            for k in range(_BURST):
                rows[np.uint64(at + k)] = starts[word] + np.int64(trailing_zeros(mask))
                mask &= mask - np.uint64(1)
            at += _BURST
    return count
