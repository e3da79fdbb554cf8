"""The shapes of the evidence search. They are like those of `shapes.py`, but on bins that resolve a jet-mass peak.

A region is a product of one shape for each feature. A shape gives each bin a membership between 0 and 1.
"""

import numpy as np
from scipy.special import expit, ndtr

from hepad.core.arrays import Floats

BINS = 40
MISSING = BINS  # the bin of NaN
FLAT = 0  # the shape of a feature that a region does not use
SHELLS = 5
"""A region is cut into shells, like an onion. The membership is about 1 in the first, and halves in each next one."""
LEAST_MEMBERSHIP = 2.0 ** (0.5 - SHELLS)

_OUTERMOST = 3.4  # the last edges lie about this many Gaussian standard deviations out
_WIDTHS = (0.5, 0.8, 1.25, 2.0, 3.2, 5.0)  # of the peaks, in bins
_SOFTNESS = (0.5, 1.8, 3.7)  # of the steps, in bins
_MISSING_SHARE = 0.005  # of the prior


def levels() -> Floats:
    """Return the quantiles of the bins' edges: halfway between bins of equal counts and equal Gaussian steps."""
    z = np.linspace(-_OUTERMOST, _OUTERMOST, 1001)
    position = (ndtr(z) + (z / _OUTERMOST + 1) / 2) / 2
    return ndtr(np.interp(np.arange(1, BINS) / BINS, position, z))


def _dictionary() -> tuple[Floats, Floats]:
    """Return all shapes and their prior chances. Peaks and steps each get half, shared equally among their widths."""
    bins, families = np.arange(BINS), []
    for width in _WIDTHS:
        centres = np.arange(0, BINS - 0.5, max(0.7 * width, 1))[:, None]
        families.append((np.exp(-0.5 * ((bins - centres) / width) ** 2), 1 / len(_WIDTHS)))
    for softness in _SOFTNESS:
        edges = np.arange(0.5, BINS - 1, max(softness, 1))[:, None]
        families += [(expit(side * (bins - edges) / softness), 0.5 / len(_SOFTNESS)) for side in (-1, 1)]
    shapes = np.concatenate([family / family.max(axis=1, keepdims=True) for family, _ in families])
    chances = np.concatenate([np.full(len(family), share / len(family)) for family, share in families])
    table = np.pad([np.ones(BINS), *shapes, np.zeros(BINS)], [(0, 0), (0, 1)])
    table[[FLAT, -1], MISSING] = 1
    return np.where(table < LEAST_MEMBERSHIP, 0, table), np.r_[0, chances * (1 - _MISSING_SHARE) / 2, _MISSING_SHARE]


SHAPES, PRIOR = _dictionary()
"""By shape and bin: flat, peaks, steps up and down, and NaN alone. `PRIOR` is each one's chance for a used feature."""
SUPPORT = np.array([np.flatnonzero(shape)[[0, -1]] + [0, 1] for shape in SHAPES])
"""Each shape's first bin above 0, and the one after its last."""
