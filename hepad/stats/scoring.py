"""Fisher's scoring: Newton's method with the expected curvature. It fits many sets of counts at once."""

from typing import NamedTuple

import numpy as np

from hepad.core.arrays import Floats, Mask
from hepad.stats.profile import Counts, Expansion, Likelihood

_MOST_STEPS = 80
_SHORTEST_STEP = 1e-5  # as a share of Newton's


class Minima(NamedTuple):
    """For each set of counts: the least −2 ln L that was found, its parameters, and whether the fit converged."""

    deviances: Floats
    parameters: Floats
    have_converged: Mask


def scored(likelihood: Likelihood, counts: Counts, starts: Floats, is_free: Mask, tolerance: float) -> Minima:
    """Go downhill from each row of `starts`, until a step promises less than `tolerance` in −2 ln L.

    Each array of the `counts` has a row for each start.
    """
    x = starts.copy()
    here = likelihood.expansion(x, counts)
    deviances, have_converged = here.value.copy(), np.zeros(len(x), bool)
    rows, lengths = np.arange(len(x)), np.ones(len(x))  # of the fits that are still running
    for _ in range(_MOST_STEPS):
        steps = _newton_steps(likelihood, x[rows], here, is_free)
        gains = -np.sum(steps * here.gradient, axis=1) / 2
        have_converged[rows] = gains < tolerance
        goes_on = (gains >= tolerance) & (lengths > _SHORTEST_STEP)
        if not goes_on.any():
            break
        rows, lengths, steps = rows[goes_on], lengths[goes_on], steps[goes_on]
        here = Expansion(*(part[goes_on] for part in here))

        trials = np.clip(x[rows] + lengths[:, None] * steps, likelihood.low, likelihood.high)
        there = likelihood.expansion(trials, Counts(*(part[rows] for part in counts)))
        is_lower = there.value < here.value
        x[rows[is_lower]] = trials[is_lower]
        for old, new in zip(here, there, strict=True):
            old[is_lower] = new[is_lower]
        deviances[rows] = here.value
        lengths = np.where(is_lower, np.minimum(2 * lengths, 1), lengths / 4)
    return Minima(deviances, x, have_converged)


def _newton_steps(likelihood: Likelihood, x: Floats, here: Expansion, is_free: Mask) -> Floats:
    """Return the steps to the minimum of each parabola. A parameter that pushes against its bound stays there."""
    is_pinned = np.where(here.gradient > 0, x <= likelihood.low, x >= likelihood.high)
    diagonal = np.arange(x.shape[1])
    units = (is_free & ~is_pinned) * here.information[:, diagonal, diagonal].clip(1e-300) ** -0.5
    curvature = here.information * units[:, :, None] * units[:, None, :]
    curvature[:, diagonal, diagonal] = 1 + 1e-11
    return -units * np.linalg.solve(curvature, (units * here.gradient / 2)[:, :, None])[:, :, 0]
