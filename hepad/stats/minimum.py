"""Find the lowest minimum of a binned model's −2 ln L, which may have several.

A systematic whose two sides are equal has no slope at θ = 0, and a minimum on either side. Large or lopsided ones can
give several minima too. So after a first descent, each such θ is held on either side in turn while the rest are fitted,
and then let go.
"""

from typing import NamedTuple

import numpy as np
import scipy  # which loads the slow scipy.optimize only when that is used

from hepad.core.arrays import Floats, Ints
from hepad.stats.convergence import failed_fit, has_converged
from hepad.stats.profile import Counts, Likelihood
from hepad.stats.scoring import scored

_OTHER_STARTS = (-1.5, 1.5)  # of a θ
_TOLERANCE = 1e-4  # of −2 ln L
_SCORING_TOLERANCE, _ROUGH_TOLERANCE = 1e-8, 0.05
_DESCENTS = 4
_OPTIONS = {"ftol": 1e-13, "gtol": 1e-6, "maxcor": 30}


class Minimum(NamedTuple):
    """The least −2 ln L, relative to a model that fits every measurement perfectly, and the parameters that give it."""

    deviance: float
    parameters: Floats
    has_converged: bool = True


def lowest_minimum(likelihood: Likelihood, counts: Counts, strength: float | None) -> Minimum:
    """Find the best parameters at this μ, or with None the best μ of 0 or more as well. A fit that fails raises."""
    start = likelihood.start.copy()
    start[0] = strength or 0.0
    free = np.arange(0 if strength is None else 1, len(start))
    best = _descend(likelihood, counts, start, free)

    tried: set[int] = set()
    while untried := set(likelihood.nonlinear(best.parameters, counts, is_mu_free=strength is None)) - tried:
        index = min(untried)
        before = best
        for value in _OTHER_STARTS:
            start = before.parameters.copy()
            start[index] = value
            if likelihood.is_impossible(start, counts):
                continue
            held = _scored(likelihood, counts, start, free[free != index], _ROUGH_TOLERANCE)
            found = _descend(likelihood, counts, held.parameters, free)
            if found.deviance < best.deviance - _TOLERANCE:
                best = found
        tried = tried | {index} if best is before else {index}  # a new minimum may suit other values of the others

    if not best.has_converged:
        best = _without_slopes(likelihood, counts, best.parameters, free)
    if not best.has_converged:
        raise failed_fit("a binned model", "check its yields and their variations for extreme values")
    return best


def _scored(likelihood: Likelihood, counts: Counts, start: Floats, free: Ints, tolerance: float) -> Minimum:
    is_free = np.zeros(len(start), bool)
    is_free[free] = True
    found = scored(likelihood, Counts(*(part[None] for part in counts)), start[None], is_free, tolerance)
    return Minimum(float(found.deviances[0]), found.parameters[0], bool(found.have_converged[0]))


def _descend(likelihood: Likelihood, counts: Counts, start: Floats, free: Ints) -> Minimum:
    """Go downhill in the `free` parameters, until the slope and the curvature promise no further gain."""
    x = start.copy()
    if not len(free):
        return Minimum(float(likelihood.deviance(x, counts)[0]), x)
    quick = _scored(likelihood, counts, x, free, _SCORING_TOLERANCE)
    if quick.has_converged:
        return quick
    x = quick.parameters

    def scaled(steps: Floats, origin: Floats, units: Floats) -> tuple[float, Floats]:
        moved = origin.copy()
        moved[free] += steps * units
        value, gradient = likelihood.deviance(moved, counts)
        return float(value), gradient[free] * units

    for _ in range(_DESCENTS):
        units, bounds = _scales(likelihood, x, free)
        result = scipy.optimize.minimize(
            scaled, 0 * units, (x, units), "L-BFGS-B", jac=True, bounds=bounds, options=_OPTIONS
        )
        x[free] = np.clip(x[free] + result.x * units, likelihood.low[free], likelihood.high[free])
        if _expected_gain(likelihood, counts, x, free) < _TOLERANCE:
            return Minimum(float(result.fun), x)
    return Minimum(float(result.fun), x, has_converged=False)


def _without_slopes(likelihood: Likelihood, counts: Counts, start: Floats, free: Ints) -> Minimum:
    """Go on by the simplex method. A minimum has a corner, and so a slope, where a variation takes a yield to 0."""
    units, bounds = _scales(likelihood, start, free)

    def moved(steps: Floats) -> Floats:
        x = start.copy()
        x[free] += steps * units
        return x

    simplex = np.vstack([np.zeros(len(free)), 0.3 * np.eye(len(free))])
    options = {"initial_simplex": simplex, "adaptive": True, "fatol": 1e-7, "xatol": 1e-4, "maxfev": 3000 * len(free)}
    result = scipy.optimize.minimize(
        lambda steps: float(likelihood.deviance(moved(steps), counts)[0]),
        0 * units,
        (),
        "Nelder-Mead",
        bounds=bounds,
        options=options,
    )
    return Minimum(float(result.fun), moved(result.x), has_converged(result))


def _scales(likelihood: Likelihood, x: Floats, free: Ints) -> tuple[Floats, Floats]:
    """Return the units in which the free parameters have errors near 1, and how far each may move in those."""
    units = np.diag(likelihood.information(x))[free].clip(1e-300) ** -0.5
    bounds = np.column_stack([(edge - x)[free] / units for edge in (likelihood.low, likelihood.high)])
    return units, bounds


def _expected_gain(likelihood: Likelihood, counts: Counts, x: Floats, free: Ints) -> float:
    """Return by how much a Newton step would lower −2 ln L, as Minuit's estimated distance to the minimum does."""
    value, gradient = likelihood.deviance(x, counts)
    information = likelihood.information(x)
    if not (np.isfinite(value) and np.isfinite(information).all()):
        return np.inf
    units = np.diag(information).clip(1e-300) ** -0.5
    room = np.where(gradient > 0, x - likelihood.low, likelihood.high - x)
    moving = free[room[free] > 1e-9 * units[free]]  # the others are held by their bounds
    slope = (gradient * units)[moving]
    curvature = (information * units * units[:, None])[np.ix_(moving, moving)]
    return float(slope @ np.linalg.lstsq(curvature, slope, rcond=1e-12)[0]) / 4
