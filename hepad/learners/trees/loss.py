"""The log loss, its gradient and its hessian.

Each row carries the odds against its own class. A tree multiplies them by one factor a leaf, so no row needs `exp`.
"""

import math

import numpy as np

from hepad.core.arrays import Bytes, Floats, Ints
from hepad.core.jit import REORDER, bits_float, float_bits, helper, kernel
from hepad.learners.trees.histogram import Units
from hepad.learners.trees.routing import BLOCK, route
from hepad.learners.trees.splitting import ROUNDER

MAX_LOG_ODDS = 300.0
"""Odds and factors are held within exp(±300), so that their product is a finite float above 0."""

_MOST, _LEAST = math.exp(MAX_LOG_ODDS), math.exp(-MAX_LOG_ODDS)
_SQRT_HALF, _LN2 = math.sqrt(0.5), math.log(2)


@helper(inline=True)
def to_integer(value: float) -> int:
    """Round a float of less than 2⁵¹ to the nearest integer, in operations that vectorise."""
    return float_bits(value + ROUNDER) - float_bits(ROUNDER)


@helper(fastmath=frozenset({"contract"}), inline=True)
def _log(value: float) -> float:
    """Return the natural logarithm of a value of at least 1, to within 2e-11, in operations that vectorise."""
    exponent = np.int64(np.uint64(float_bits(value) - float_bits(_SQRT_HALF)) >> np.uint64(52))
    mantissa = bits_float(float_bits(value) - (exponent << 52))
    z = (mantissa - 1) / (mantissa + 1)
    s = z * z
    two_artanh = z * (2 + s * (2 / 3 + s * (2 / 5 + s * (2 / 7 + s * (2 / 9 + s * (2 / 11))))))
    return (bits_float(exponent + float_bits(ROUNDER)) - ROUNDER) * _LN2 + two_artanh


@helper()
def apply_tree(odds: Floats, leaves: Bytes, factors: Floats) -> None:
    """Multiply each row's odds by the factor of the leaf that it is in."""
    for row in range(len(odds)):
        odds[row] *= factors[leaves[row]]


@helper(inline=True)
def bounded(odds: float) -> float:
    """Return the odds, held within exp(±MAX_LOG_ODDS)."""
    odds = odds if odds < _MOST else _MOST
    return odds if odds > _LEAST else _LEAST


@kernel()
def update_gradients(
    odds: Floats, weights: Floats, leaves: Bytes, factors: Floats, sign: float, units: Units, pairs: Ints
) -> None:
    """Apply the last tree to the rows of one class, and write each row's gradient and hessian to `pairs`.

    These are the first and the second derivative of the row's loss with respect to its log odds. `sign` is 1 for class
    0 and -1 for class 1.
    """
    gradient_unit = sign * units.gradient
    for start in range(0, len(odds), BLOCK):
        block, weight, out = odds[start : start + BLOCK], weights[start:], pairs[2 * start :]
        apply_tree(block, leaves[start:], factors)
        for row in range(len(block)):
            block[row] = against = bounded(block[row])
            right = 1 / (1 + against)
            error = weight[row] * against * right
            # A hessian is never rounded to 0: a leaf of many such rows would take too long a step.
            hessian = max(error * right * units.hessian, 1.0)
            out[2 * row] = to_integer(error * gradient_unit)
            out[2 * row + 1] = (to_integer(hessian) << units.count_bits) + 1


@helper(fastmath=REORDER)
def _summed_loss(odds: Floats, weights: Floats) -> float:
    """Return the weighted sum of the rows' log loss, which is ln(1 + odds against the row's own class)."""
    total = 0.0
    for row in range(len(odds)):
        odds[row] = against = bounded(odds[row])
        total += weights[row] * _log(1 + against)
    return total


@kernel()
def update_loss(odds: Floats, weights: Floats, bins: Bytes, splits: Ints, factors: Floats, leaves: Bytes) -> float:
    """Apply a tree to rows of one class, and return their summed loss. `leaves` is scratch space for a block."""
    total = 0.0
    for start in range(0, len(odds), BLOCK):
        route(bins, start, splits, leaves[: bins.shape[1] - start])
        block = odds[start : start + BLOCK]
        apply_tree(block, leaves, factors)
        total += _summed_loss(block, weights[start:])
    return total
