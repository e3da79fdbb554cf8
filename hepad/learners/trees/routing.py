"""Which leaf of a tree each row falls in, on binned columns.

A tree is a list of splits in the order they were made. Split j parts the rows of one leaf: those on the left keep its
number, and those on the right become leaf j + 1. So a split is one pass over a byte a row, without a branch.
"""

from hepad.core.arrays import Bytes, Ints
from hepad.core.jit import helper
from hepad.learners.trees.simd import LANES, move_right

MAX_LEAVES = 255
NO_LEAF = 255
"""The leaf id of padding rows."""

BLOCK = 4096
"""Rows that are routed together, so that their leaf ids stay in the first-level cache."""

PARENT, FEATURE, LAST_LEFT, MISSING_LEFT = range(4)
"""The columns of an array of binned splits."""


@helper()
def route(bins: Bytes, start: int, splits: Ints, leaves: Bytes) -> None:
    """Write to `leaves` the leaf of each row from `start` on. The length of `leaves` must be a multiple of LANES."""
    leaves[:] = 0
    for j in range(len(splits)):
        column = bins[splits[j, FEATURE], start:]
        parent, last_left, missing_left = splits[j, PARENT], splits[j, LAST_LEFT], splits[j, MISSING_LEFT]
        for row in range(0, len(leaves), LANES):
            move_right(leaves, column, row, parent, j + 1, last_left, missing_left)
