"""The kernel that moves values from their quantiles at one mass to those at another."""

from hepad.core.arrays import Floats
from hepad.core.jit import helper, kernel


@helper(inline=True)
def _quantile(quantiles: Floats, level: int, t: float, least: float, most: float) -> float:
    """The extremes act as one more level at each end."""
    if level < 0 or level >= len(quantiles):
        return least if level < 0 else most
    value = 0.0
    for power in range(quantiles.shape[1]):
        value = value * t + quantiles[level, power]
    return min(max(value, least), most)


@kernel()
def move_values(x: Floats, t: Floats, new_t: Floats, quantiles: Floats, least: float, most: float) -> None:
    """Move each `x` in place, from the scaled mass `t` to `new_t`."""
    for row in range(len(x)):
        below, above = -1, len(quantiles)
        while above - below > 1:
            middle = (below + above) // 2
            if _quantile(quantiles, middle, t[row], least, most) <= x[row]:
                below = middle
            else:
                above = middle
        start, end = _quantile(quantiles, below, t[row], least, most), _quantile(quantiles, above, t[row], least, most)
        if end > start:
            share = (x[row] - start) / (end - start)
            start = _quantile(quantiles, below, new_t[row], least, most)
            x[row] = start + share * (_quantile(quantiles, above, new_t[row], least, most) - start)
