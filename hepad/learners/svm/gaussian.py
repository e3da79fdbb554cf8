"""The kernel exp(−γ·|x − x′|²), computed as it is needed. That is as fast as reading it from a matrix in memory."""

import math

import numpy as np

from hepad.core.arrays import Floats
from hepad.core.jit import bits_float, float_bits, helper, kernel

_BLOCK = 256
_FUSED = frozenset({"contract"})
_LN2, _ROUNDER = math.log(2), 1.5 * 2.0**52
_TAYLOR = tuple(1 / math.factorial(k) for k in range(9, -1, -1))


def add_kernel_sums(columns: Floats, centres: Floats, coefficients: Floats, gamma: float, out: Floats) -> None:
    """Add Σ coefficient·K(x, centre) to `out` for each row x, where K is the kernel.

    `columns` is features × rows, and `centres` is centres × features.
    """
    columns, centres, coefficients = (np.require(a, np.float64, ["C", "W"]) for a in (columns, centres, coefficients))
    _add_sums(columns, centres, coefficients, float(gamma), np.empty(_BLOCK), out)


def kernel_matrix(rows: Floats, gamma: float) -> Floats:
    """Return the kernel between every two of these rows."""
    matrix = np.empty((len(rows), len(rows)))
    _fill_matrix(np.array(rows.T, order="C"), np.array(rows, order="C"), float(gamma), matrix)
    return matrix


@helper(fastmath=_FUSED, inline=True)
def _exp_minus(x: float) -> float:
    """Return exp(−x) for x ≥ 0, to within 1e-11, in operations that vectorise."""
    x = x if x < 600.0 else 600.0
    shifted = _ROUNDER - x * (1 / _LN2)
    rest = -x - (shifted - _ROUNDER) * _LN2
    t = _TAYLOR
    series = (((t[0] * rest + t[1]) * rest + t[2]) * rest + t[3]) * rest + t[4]
    series = ((((series * rest + t[5]) * rest + t[6]) * rest + t[7]) * rest + t[8]) * rest + t[9]
    return bits_float(float_bits(series) + (float_bits(shifted) << 52))


@helper(fastmath=_FUSED)
def _squared_distances(columns: Floats, start: int, centre: Floats, out: Floats) -> None:
    """Write to `out` the squared distance from `centre` of each row from `start` on."""
    out[:] = 0.0
    for feature in range(len(centre)):
        column, value = columns[feature, start:], centre[feature]
        for row in range(len(out)):
            out[row] += (column[row] - value) * (column[row] - value)


@kernel(fastmath=_FUSED)
def _add_sums(
    columns: Floats, centres: Floats, coefficients: Floats, gamma: float, scratch: Floats, out: Floats
) -> None:
    for start in range(0, len(out), _BLOCK):
        block = out[start : start + _BLOCK]
        for k in range(len(centres)):
            _squared_distances(columns, start, centres[k], scratch[: len(block)])
            coefficient = coefficients[k]
            for row in range(len(block)):
                block[row] += coefficient * _exp_minus(gamma * scratch[row])


@kernel(fastmath=_FUSED)
def _fill_matrix(columns: Floats, rows: Floats, gamma: float, matrix: Floats) -> None:
    for k in range(len(rows)):
        line = matrix[k]
        _squared_distances(columns, 0, rows[k], line)
        for row in range(len(line)):
            line[row] = _exp_minus(gamma * line[row])
