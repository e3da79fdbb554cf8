"""The best split of a leaf, from its histogram. Ties and missing values go the way they go in scikit-learn."""

from typing import Any, NamedTuple

import numpy as np

from hepad.core.arrays import Floats, Ints
from hepad.core.jit import bits_float, float_bits, helper
from hepad.learners.trees.binning import MISSING

LEAF = np.dtype(
    [
        ("gradient", "i8"),
        ("hessian", "i8"),  # with the row count in its low bits
        ("depth", "i8"),
        ("histogram", "i8"),  # the index of its histogram
        ("gain", "f8"),  # of its best split, which the remaining fields describe; 0 if there is none
        ("feature", "i8"),
        ("last_left", "i8"),
        ("missing_left", "i8"),
        ("left_gradient", "i8"),
        ("left_hessian", "i8"),
    ]
)

ROUNDER = 1.5 * 2.0**52
"""Adding this leaves a float's nearest integer in its low bits. Unlike a cast, that vectorises without AVX-512."""

_NO_GAIN = 1 + 1e-13


class Rules(NamedTuple):
    """What a split must satisfy. `min_hessian` and `l2` are in the integer steps of `histogram.Units`."""

    min_rows: int
    min_hessian: float
    l2: float
    max_depth: int
    count_bits: int


@helper(inline=True)
def row_count(hessian: int, rules: Rules) -> int:
    """Return the number of rows that a stored sum of hessians carries in its lowest bits."""
    return hessian & ((1 << rules.count_bits) - 1)


@helper(inline=True)
def _to_float(integer: Any) -> float:
    """Convert an integer of less than 2⁵¹ to a float, in operations that vectorise."""
    return bits_float(integer + float_bits(ROUNDER)) - ROUNDER


@helper(inline=True)
def _hessian(packed: int, rules: Rules) -> float:
    """Return a stored sum of hessians without the count of rows in its lowest bits."""
    return _to_float(np.int64(np.uint64(packed) >> np.uint64(rules.count_bits)))


@helper(inline=True)
def _is_too_small(hessian: int, rules: Rules) -> bool:
    """Return whether the rules forbid a leaf with this stored sum of hessians."""
    return (row_count(hessian, rules) < rules.min_rows) | (hessian >> rules.count_bits < rules.min_hessian)


@helper(inline=True)
def _allowed_cuts(leaf: Any, left: Ints, cuts: int, rules: Rules) -> tuple[int, int]:
    """Return the range of cuts that the rules allow. It has no gaps, as each cut has more on its left than the last."""
    first, end = 0, cuts
    while first < end and _is_too_small(left[1, np.uint64(first)], rules):
        first += 1
    while first < end and _is_too_small(leaf["hessian"] - left[1, np.uint64(end - 1)], rules):
        end -= 1
    return first, end


@helper(inline=True)
def _score_cuts(leaf: Any, gradients: Ints, hessians: Ints, rules: Rules, scores: Floats) -> float:
    """Rate the cuts that have these sums on their left, write the ratings to `scores`, and return the best.

    The rating is G²/H summed over both sides, where G and H are a side's sums of gradients and of hessians. The larger
    it is, the more the loss falls.
    """
    gradient, hessian = _to_float(leaf["gradient"]), _hessian(leaf["hessian"], rules)
    best = 0
    for cut in range(len(gradients)):
        g_left, h_left = _to_float(gradients[cut]), _hessian(hessians[cut], rules)
        g_right, h_right, h_left = gradient - g_left, hessian - h_left + rules.l2, h_left + rules.l2
        scores[cut] = score = (g_left * g_left * h_right + g_right * g_right * h_left) / (h_left * h_right)
        best = max(best, float_bits(score))
    return bits_float(best)


@helper()
def find_split(leaf: Any, histogram: Ints, bin_counts: Ints, rules: Rules, left: Ints, scores: Floats) -> None:
    """Try every cut on every feature, and store the best in `leaf`. `left` and `scores` are working memory."""
    leaf["gain"] = 0.0
    if row_count(leaf["hessian"], rules) < 2 * rules.min_rows:
        return
    unsplit = _to_float(leaf["gradient"]) ** 2 / (_hessian(leaf["hessian"], rules) + rules.l2)
    best = unsplit * _NO_GAIN
    for feature in range(len(bin_counts)):
        sums, cuts = histogram[feature], bin_counts[feature]
        for missing_left in range(2 if sums[2 * MISSING + 1] else 1):
            gradient, hessian = missing_left * sums[2 * MISSING], missing_left * sums[2 * MISSING + 1]
            for cut in range(cuts):
                gradient += sums[2 * cut]
                hessian += sums[2 * cut + 1]
                left[0, cut], left[1, cut] = gradient, hessian
            first, end = _allowed_cuts(leaf, left, cuts, rules)
            score = _score_cuts(leaf, left[0, first:end], left[1, first:end], rules, scores[first:])
            if score > best:
                best = score
                cut, step = (end - 1, -1) if missing_left else (first, 1)
                while scores[cut] != score:
                    cut += step
                leaf["gain"] = score - unsplit
                leaf["feature"], leaf["last_left"], leaf["missing_left"] = feature, cut, missing_left
                leaf["left_gradient"], leaf["left_hessian"] = left[0, cut], left[1, cut]
