"""The feet of a peak: where the spectrum bends upwards on each of its sides.

On a logarithmic scale, a turn-on, an endpoint and the corner of a cut all bend downwards only, whatever their exact
shape. A fit may use a peak to mend such a shape, but that peak then lacks a foot on at least one side.
"""

import numpy as np
from scipy.optimize import nnls

from hepad.core.arrays import Floats
from hepad.searches.spectrum.fit import Fit, deviances
from hepad.searches.spectrum.particles import Particle

_STEPS = np.array([-2, -1.5, -1, -0.5, 0, 0.5, 1, 1.5, 2, 2.5, 3, 4, 5, 6, 8])  # outwards, in widths of the peak
_FARTHEST = 0.2  # beyond this share of the mass, and four widths, a bend belongs to something else
_GAIN_BY_FOOT = 12  # a true peak's gain is mostly 3 to 9 times that of its weaker foot
_NARROW = 0.04


def towers(fit: Fit, particle: Particle) -> bool:
    """Tell whether the fit falls far on both sides of a peak. A wide one must fall further, since turn-ons are wide."""
    bins, width = fit.model.bins, _width(fit, particle)
    places = particle.position + width * np.array([-2.5, 0, 2.5])
    below, top, above = np.interp(places, bins.centres, fit.total / bins.flat)
    return bool(max(below, above) < top / (3 if width < _NARROW else 6))


def most_gain(fit: Fit, particle: Particle) -> float:
    """Return the largest gain in score that a peak's weaker foot supports.

    There is no such limit for a peak that towers over both of its sides, since it needs no feet to be told from a
    turn-on, nor where a reference gives the background's shape as it is.
    """
    if towers(fit, particle) or not (fit.model.freedom.trend or fit.model.breaks):
        return np.inf
    position, width = particle.position, _width(fit, particle)
    steps = width * _STEPS[max(4, _FARTHEST / width) >= _STEPS]
    return _GAIN_BY_FOOT * min(_foot(fit, position + side * steps) for side in (-1, 1))


def _width(fit: Fit, particle: Particle) -> float:
    return max(particle.width, fit.model.bins.width_at(particle.position) / 2)


def _foot(fit: Fit, edges: Floats) -> float:
    """Return the deviance by which the fit between these edges differs from the nearest curve that only bends down."""
    bins = fit.model.bins
    ends = np.unique(np.searchsorted(bins.centres, edges))
    if len(ends) < 4:
        return 0.0
    parts = fit.total, bins.flat, bins.flat * bins.centres, bins.dispersion
    counts, exposure, moment, dispersion = (np.add.reduceat(one[: ends[-1]], ends[:-1]) for one in parts)
    x, scale = moment / exposure, np.diff(ends) / dispersion
    return _concave_misfit((x - x.mean()) / x.std(), counts * scale, exposure * scale)


def _concave_misfit(x: Floats, counts: Floats, exposure: Floats) -> float:
    """Fit the logarithm of the density by a line that may bend downwards at each point, and return the deviance."""
    line = np.column_stack([np.ones(len(x)), x])
    basis = np.hstack([line, -line, -np.maximum(x[:, None] - x[1:-1], 0)])
    expected = counts + 1e-6
    for _ in range(8):
        root, target = np.sqrt(expected), np.log(expected / exposure) + counts / expected - 1
        solution = nnls(basis * root[:, None], target * root, maxiter=1000)[0]
        expected = (exposure * np.exp((basis @ solution).clip(-100, 100))).clip(1e-6, 10 * counts.sum() + 1)
    return float(deviances(counts, expected).sum())
