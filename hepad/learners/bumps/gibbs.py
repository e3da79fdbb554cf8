"""Gibbs steps of bumps: each draws one feature's shape anew, given the others, in proportion to the excess it holds."""

from typing import NamedTuple

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from hepad.core.arrays import Array, Floats, Ints
from hepad.core.jit import REORDER, helper, kernel
from hepad.learners.bumps.rows import Rows
from hepad.learners.bumps.shapes import BINS, FLAT, SHAPES, SUPPORT

_LEAST_MEMBERSHIP = 0.03
_PSEUDO_COUNT = np.float32(4 / 3)
_TINY_PENALTY = np.float32(6)  # over a bump's expected events: there are very many ways to enclose a few rows
_MOST_TRIED = (14, 5)  # of a bump's unused and used features, in one sweep
_NEGLIGIBLE = -15.0  # in the log of a chance

_SHAPES = SHAPES.astype(np.float32)
_BY_BIN = np.ascontiguousarray(_SHAPES.T)


class Scratch(NamedTuple):
    """Working memory for the kernels, which cannot allocate any."""

    mask: Array
    rows: Array
    membership: Array
    histogram: Array
    sums: Array
    energy: Array
    ratio: Array
    chance: Array


def scratch_for(rows: Rows) -> Scratch:
    """Return working memory that is large enough for these rows."""
    shapes = [len(rows.bins), (BINS + 1, 3), (3, len(SHAPES)), *[len(SHAPES)] * 3]
    floats = (np.empty(shape, np.float32) for shape in shapes)
    return Scratch(np.empty(rows.at_least.shape[2], np.uint64), np.empty(len(rows.bins), np.uint32), *floats)


class Rules(NamedTuple):
    """How shapes are drawn: each one's prior, how strongly a larger excess is preferred, and the cost of breadth."""

    log_prior: Floats
    sharpness: float
    broad_penalty: float  # times the fourth root of a bump's expected events


@helper(fastmath=REORDER)
def _collect(data: Rows, bump: Ints, but: int, scratch: Scratch) -> int:
    """List in `scratch` the rows that are in the bump if its feature `but` is ignored, and return their number.

    Each gets its membership, from 0 to 1, which is the product of the other features' shapes at that row.
    """
    mask, rows, membership = scratch.mask, scratch.rows, scratch.membership
    everything = data.at_least[0, 0]
    for word in range(len(mask)):
        mask[word] = everything[word]
    for feature in range(len(bump)):
        if bump[feature] != FLAT and feature != but:
            first, past = SUPPORT[bump[feature]]
            low, high = data.at_least[feature, first], data.at_least[feature, past]
            for word in range(len(mask)):
                mask[word] &= low[word] & ~high[word]
    count = np.uint64(0)
    for word in range(len(mask)):
        bits = mask[word]
        while bits:
            rows[count], membership[count] = 64 * word + np.int64(trailing_zeros(bits)), 1
            bits &= bits - np.uint64(1)
            count += np.uint64(1)
    listed = int(count)
    for feature in range(len(bump)):
        if bump[feature] != FLAT and feature != but:
            listed = _narrow(data, feature, bump[feature], listed, scratch)
    return listed


@helper(fastmath=REORDER)
def _narrow(data: Rows, feature: int, shape: int, count: int, scratch: Scratch) -> int:
    """Apply one more feature's shape to the `count` listed rows. Drop those that fall out, and return how many stay."""
    rows, membership, factors, column = scratch.rows, scratch.membership, _SHAPES[shape], data.bins[:, feature]
    kept = np.uint64(0)
    for k in range(count):
        row = rows[k]
        value = membership[k] * factors[column[row]]
        rows[kept], membership[kept] = row, value
        kept += np.uint64(value >= _LEAST_MEMBERSHIP)
    return int(kept)


@helper(fastmath=REORDER)
def _rate_shapes(data: Rows, feature: int, count: int, rules: Rules, scratch: Scratch) -> None:
    """Rate each shape that this feature could take, on the `count` listed rows, and store the results in `scratch`.

    A shape's `ratio` is data over template inside the bump. Its `energy` is the signed square of √data − √template,
    which is about Z²/4, less penalties for a bump that is tiny or broad.
    """
    histogram, sums, column = scratch.histogram, scratch.sums, data.bins[:, feature]
    histogram[:] = 0
    for k in range(count):
        row, g = scratch.rows[k], scratch.membership[k]
        cell, terms = histogram[column[row]], data.terms[row]
        cell[0] += terms[0] * g
        cell[1] += terms[1] * g
        cell[2] += terms[2] * g * g
    n, m, variance = sums[0], sums[1], sums[2]
    sums[:] = 0
    for k in range(BINS + 1):
        (a, b, c), factors = histogram[k], _BY_BIN[k]
        if c > 0:
            for shape in range(len(factors)):
                n[shape] += a * factors[shape]
                m[shape] += b * factors[shape]
                variance[shape] += c * factors[shape] * factors[shape]
    broad_penalty = np.float32(rules.broad_penalty)
    for shape in range(len(n)):
        to_events = (n[shape] + m[shape]) / (variance[shape] + np.float32(1e-30))
        observed, expected = to_events * n[shape] + _PSEUDO_COUNT, to_events * m[shape] + _PSEUDO_COUNT
        distance = np.sqrt(observed) - np.sqrt(expected)
        penalty = _TINY_PENALTY / expected + broad_penalty * np.sqrt(np.sqrt(expected))
        scratch.energy[shape] = distance * abs(distance) - penalty
        scratch.ratio[shape] = observed / expected


@helper(fastmath=REORDER)
def _draw(rules: Rules, uniform: float, scratch: Scratch) -> int:
    """Draw a shape with a chance of prior × exp(sharpness × energy), using the random number `uniform` from 0 to 1."""
    chance, top = scratch.chance, np.float32(-np.inf)
    for shape in range(len(chance)):
        chance[shape] = rules.sharpness * scratch.energy[shape] + rules.log_prior[shape]
        top = max(top, chance[shape])
    total = np.float32(0)
    for shape in range(len(chance)):
        if chance[shape] - top > _NEGLIGIBLE:
            total += np.exp(chance[shape] - top)
        chance[shape] = total
    shape = 0
    while shape < len(chance) - 1 and chance[shape] <= uniform * total and chance[shape] < total:
        shape += 1
    return shape


@kernel()
def sweep(
    data: Rows, bumps: Ints, orders: Ints, uniforms: Floats, rules: Rules, scratch: Scratch, found: Floats
) -> None:
    """Draw anew some shapes of each bump: first of features that it does not use, and then of those that it does.

    `orders` has the order in which each bump tries the features, and `uniforms` the random numbers. Each bump's last
    energy and ratio go to `found`.
    """
    for k in range(len(bumps)):
        bump = bumps[k]
        for used in range(2):
            left, count = _MOST_TRIED[used], -1
            for feature in orders[k]:
                if left and (bump[feature] != FLAT) == used:
                    if used or count < 0:
                        count = _collect(data, bump, feature, scratch)
                    _rate_shapes(data, feature, count, rules, scratch)
                    bump[feature] = shape = _draw(rules, uniforms[k, used, feature], scratch)
                    found[0, k], found[1, k] = scratch.energy[shape], scratch.ratio[shape]
                    if not used and shape != FLAT:
                        count = _narrow(data, feature, shape, count, scratch)
                    left -= 1
