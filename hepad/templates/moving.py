"""The kernel that moves values from their quantiles at one mass to those at another."""

import numpy as np

from hepad.core.arrays import Floats, Ints
from hepad.core.jit import helper, kernel

_POWERS = 4  # the polynomials are at most cubic
_BLOCK = 256


def move_values(x: Floats, t: Floats, new_t: Floats, quantiles: Floats, least: float, most: float) -> None:
    """Move each `x` in place, from the scaled mass `t` to `new_t`. The extremes act as one more level at each end."""
    cubics = np.zeros((len(quantiles) + 2, _POWERS))
    cubics[1:-1, _POWERS - quantiles.shape[1] :] = quantiles
    cubics[[0, -1], -1] = least, most
    steps = len(quantiles).bit_length()
    _move(x, t, new_t, cubics.ravel(), least, most, steps, np.empty((2, _BLOCK), np.uint64))


@helper(inline=True)
def _quantile(cubics: Floats, level: int, t: float, least: float, most: float) -> float:
    first, value = np.uint64(_POWERS) * level, 0.0
    for power in range(_POWERS):
        value = value * t + cubics[first + np.uint64(power)]
    value = value if value > least else least
    return value if value < most else most


@kernel()
def _move(
    x: Floats, t: Floats, new_t: Floats, cubics: Floats, least: float, most: float, steps: int, levels: Ints
) -> None:
    below, above, one = levels[0], levels[1], np.uint64(1)
    for first in range(0, len(x), _BLOCK):
        values, old, new = x[first : first + _BLOCK], t[first:], new_t[first:]
        for row in range(len(values)):
            below[row], above[row] = 0, len(cubics) // _POWERS - 1
        # One step of a binary search for all rows, then the next: no row waits for its last step, and none branches.
        for _ in range(steps):
            for row in range(len(values)):
                middle = (below[row] + above[row]) >> one
                is_past = _quantile(cubics, middle, old[row], least, most) <= values[row]
                goes_up = np.uint64(is_past | (middle == below[row]))
                below[row] += goes_up * (middle - below[row])
                above[row] = middle + goes_up * (above[row] - middle)
        for row in range(len(values)):
            start = _quantile(cubics, below[row], old[row], least, most)
            end = _quantile(cubics, above[row], old[row], least, most)
            if end > start:
                share = (values[row] - start) / (end - start)
                start = _quantile(cubics, below[row], new[row], least, most)
                values[row] = start + share * (_quantile(cubics, above[row], new[row], least, most) - start)
