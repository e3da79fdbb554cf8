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


@helper()
def _score_cuts(leaf: Any, left: Ints, cuts: int, rules: Rules, scores: Floats) -> float:
    """Rate each cut on one feature, write the ratings to `scores`, and return the best.

    The rating is G²/H summed over both sides, where G and H are a side's sums of gradients and of hessians. The larger
    it is, the more the loss falls. A cut that the rules forbid gets 0.
    """
    gradient, hessian = _to_float(leaf["gradient"]), _hessian(leaf["hessian"], rules)
    most_rows = row_count(leaf["hessian"], rules) - rules.min_rows
    best = 0
    for cut in range(cuts):
        rows = row_count(left[1, cut], rules)
        g_left, h_left = _to_float(left[0, cut]), _hessian(left[1, cut], rules)
        g_right, h_right = gradient - g_left, hessian - h_left
        allowed = (rows >= rules.min_rows) & (rows <= most_rows) & (min(h_left, h_right) >= rules.min_hessian)
        h_left, h_right = h_left + rules.l2, h_right + rules.l2
        score = (g_left * g_left * h_right + g_right * g_right * h_left) / (h_left * h_right)
        scores[cut] = score if allowed else 0.0
        best = max(best, float_bits(scores[cut]))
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
            score = _score_cuts(leaf, left, cuts, rules, scores)
            if score > best:
                best = score
                cut, step = (cuts - 1, -1) if missing_left else (0, 1)
                while scores[cut] != score:
                    cut += step
                leaf["gain"] = score - unsplit
                leaf["feature"], leaf["last_left"], leaf["missing_left"] = feature, cut, missing_left
                leaf["left_gradient"], leaf["left_hessian"] = left[0, cut], left[1, cut]
