"""A bump is a product of one shape for each feature. A shape gives each bin a membership between 0 and 1."""

import numpy as np
from scipy.special import expit, ndtr

from hepad.core.arrays import Floats

BINS = 24
MISSING = BINS  # the bin of NaN
FLAT = 0  # the shape of a feature that a bump does not use

_OUTERMOST = 3.0
_WIDTHS = (0.5, 0.8, 1.2, 1.8, 2.7, 4.0)  # in bins
_SOFTNESS = (0.5, 1.0, 2.0)
_CUT_OFF = 0.05


def levels() -> Floats:
    """Return the quantiles at which the bins' edges lie.

    They are halfway between bins of equal counts, which would blur the tails, and equal steps of a Gaussian variable.
    """
    z = np.linspace(-_OUTERMOST, _OUTERMOST, 1001)
    position = (ndtr(z) + (z / _OUTERMOST + 1) / 2) / 2
    return ndtr(np.interp(np.arange(1, BINS) / BINS, position, z))


def _dictionary() -> tuple[Floats, Floats]:
    """Return all shapes, each as its membership in each bin, and each shape's prior chance."""
    bins = np.arange(BINS)
    peaks = [
        np.exp(-0.5 * ((bins - centre) / width) ** 2)
        for width in _WIDTHS
        for centre in np.arange(0, BINS - 0.5, max(width / 2, 1))
    ]
    steps = [
        expit(side * (bins - edge) / softness)
        for softness in _SOFTNESS
        for side in (-1, 1)
        for edge in np.arange(0.5, BINS - 1, max(softness, 1))
    ]
    table = np.pad([np.ones(BINS), *(shape / shape.max() for shape in peaks + steps), np.zeros(BINS)], [(0, 0), (0, 1)])
    table[[FLAT, -1], MISSING] = 1
    prior = np.r_[0, np.full(len(peaks), 0.5 / len(peaks)), np.full(len(steps) + 1, 0.5 / (len(steps) + 1))]
    return np.where(table < _CUT_OFF, 0, table), prior


SHAPES, PRIOR = _dictionary()
"""By shape and bin: flat, peaks, steps up and down, and NaN alone. `PRIOR` is each one's chance for a used feature."""

SUPPORT = np.array([np.flatnonzero(shape)[[0, -1]] + [0, 1] for shape in SHAPES])
"""Each shape's first bin above 0, and the one after its last."""
