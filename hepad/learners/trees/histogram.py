"""Sums of gradients, hessians and rows in each bin of each feature.

A sum is a pair of integers: the gradient, and the hessian with the row count in its low bits. Integers make the sums
independent of their order and the subtraction of histograms exact, and a pair is added in one instruction.
"""

from typing import NamedTuple

import numpy as np

from hepad.core.arrays import Array, Bytes, Ints
from hepad.core.jit import helper, kernel
from hepad.learners.trees.binning import SLOTS
from hepad.learners.trees.simd import add_pair, prefetch

GROUP = 4
"""Features that are filled together. Their histograms take half of a first-level cache."""

FILL_BLOCK = 8192
"""Rows that go into all groups before the next ones do, so that their pairs stay in the second-level cache."""

MAX_ROWS = 1 << 27
"""Past this, the row count leaves too few bits for the hessian."""


class Units(NamedTuple):
    """How gradients and hessians are stored as integers: the number of integer steps that stand for a value of 1.

    The lowest `count_bits` bits of a stored hessian count rows.
    """

    gradient: float
    hessian: float
    count_bits: int


def units_for(rows: int, total_weight: float) -> Units:
    """Return the finest units in which no sum over these rows overflows, or has too many digits for a float."""
    count_bits = max(rows.bit_length(), 12)
    # A row's gradient is at most its weight, and its hessian a quarter of it. Rounding adds at most a step a row.
    return Units(2.0**50 / total_weight, 4 * (2.0 ** (63 - count_bits) - 2 * rows) / total_weight, count_bits)


def interleave(bins: Bytes) -> Bytes:
    """Regroup bins as (groups, rows * GROUP), so that one row's bins of GROUP features lie side by side in memory."""
    groups = np.empty((-(-len(bins) // GROUP), bins.shape[1] * GROUP), np.uint8)
    _interleave(bins, groups)
    return groups


@kernel()
def _interleave(bins: Bytes, groups: Bytes) -> None:
    last = len(bins) - 1
    for group in range(len(groups)):
        for row in range(bins.shape[1]):
            for k in range(GROUP):
                groups[group, GROUP * row + k] = bins[min(GROUP * group + k, last), row]


@helper(inline=True)
def _add_row(sums: Ints, bins: Bytes, at: int, gradient: int, hessian: int) -> None:
    """Add the gradient and the hessian of the row `at` to its bin in each of one group's histograms."""
    for k in range(GROUP):
        add_pair(sums, 2 * (k * SLOTS + bins[np.uint64(GROUP * at + k)]), gradient, hessian)


@helper()
def fill_all(histogram: Ints, groups: Bytes, pairs: Ints) -> None:
    """Fill the `histogram`, shaped (features, 2 * SLOTS), with the gradients and hessians of all rows."""
    histogram[:] = 0
    for start in range(0, len(pairs) // 2, FILL_BLOCK):
        block = pairs[2 * start : 2 * (start + FILL_BLOCK)]
        for group in range(len(groups)):
            sums, bins = histogram[GROUP * group], groups[group, GROUP * start :]
            for row in range(len(block) // 2):
                _add_row(sums, bins, row, block[2 * row], block[2 * row + 1])


@helper()
def fill_rows(histogram: Ints, groups: Bytes, pairs: Ints, rows: Array, gathered: Ints) -> None:
    """Fill the `histogram` with some `rows` only. `gathered` is working memory for the pairs of a block of them."""
    histogram[:] = 0
    for start in range(0, len(rows), FILL_BLOCK // 4):
        block = rows[start : start + FILL_BLOCK // 4]
        for k in range(len(block)):
            at = 2 * np.int64(block[k])
            prefetch(groups, GROUP * block[k])
            gathered[2 * k], gathered[2 * k + 1] = pairs[at], pairs[at + 1]
        for group in range(len(groups)):
            sums, bins, following = histogram[GROUP * group], groups[group], groups[min(group + 1, len(groups) - 1)]
            for k in range(len(block)):
                # The rows of a small leaf lie far apart. Waiting for each from memory would take most of the time.
                prefetch(following, GROUP * block[k])
                _add_row(sums, bins, block[k], gathered[2 * k], gathered[2 * k + 1])


@helper()
def subtract(histogram: Ints, part: Ints) -> None:
    """Take the histogram of a `part` of the rows from `histogram`, which leaves that of the other rows."""
    for feature in range(len(histogram)):
        for k in range(2 * SLOTS):
            histogram[feature, k] -= part[feature, k]
