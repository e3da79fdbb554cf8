"""A feature's quantiles as functions of the mass."""

from collections.abc import Sequence

import numpy as np
from scipy.special import ndtr, ndtri

from hepad.core.arrays import Floats

Slice = tuple[Floats, Floats]
"""The standardised masses of some rows, and their values."""

_LEVELS, _OUTERMOST = 41, 3.3  # evenly spaced in Gaussian quantiles
_ROWS_PAST_LAST_LEVEL = 5
_SIGNIFICANT = 3.0
_LEAST_ROWS, _LEAST_OUTER_ROWS = 20, 200


def fit_quantiles(slices: Sequence[Slice], degree: int, outer: Sequence[Slice]) -> Floats | None:
    """For each level, a polynomial's coefficients from the highest power. None if too few slices have the rows for it.

    No level lies further out than the smallest slice can measure.
    """
    slices = [(t, x) for t, x in slices if len(x) >= _LEAST_ROWS]
    positions = np.array([t.mean() for t, _ in slices])
    if len(np.unique(positions)) <= degree:
        return None
    outermost = min(_OUTERMOST, -ndtri(_ROWS_PAST_LAST_LEVEL / min(len(x) for _, x in slices)))
    z = np.linspace(-outermost, outermost, _LEVELS)
    coefficients = np.linalg.lstsq(np.vander(positions, degree + 1), _quantiles(slices, z))[0]
    if outer := [(t, x) for t, x in outer if len(x) >= _LEAST_OUTER_ROWS]:
        bend = np.poly(positions)  # 0 at both slices
        coefficients = np.vstack([np.zeros(_LEVELS), coefficients]) + np.outer(bend, _curvature([*slices, *outer], z))
    return np.ascontiguousarray(coefficients.T)


def _quantiles(slices: Sequence[Slice], z: Floats) -> Floats:
    return np.array([np.interp(ndtr(z) * (len(x) + 1), np.arange(1, len(x) + 1), np.sort(x)) for _, x in slices])


def _curvature(slices: Sequence[Slice], z: Floats) -> Floats:
    """The quadratic term at each level. The first two slices are the sidebands.

    Level by level it would be as noisy as the counts that are to be predicted. So it has two numbers, a shift and a
    stretch in Gaussian quantiles, and each counts only if it is significant: all folds share its noise, so a
    classifier would find that.
    """
    quantiles, rows = _quantiles(slices, z), np.array([len(x) for _, x in slices])
    design = np.vander([t.mean() for t, _ in slices], 3)
    covariance = np.linalg.pinv(design.T * rows @ design)
    quadratic = (covariance @ design.T * rows)[0] @ quantiles
    spacing = np.gradient(quantiles[:2].mean(axis=0), z).clip(1e-300)
    density = np.exp(-(z**2) / 2)
    density /= density.sum()
    curvature = np.zeros(len(z))
    for shape, variance in ((np.ones(len(z)), covariance[0, 0]), (z, covariance[0, 0] / 2)):
        size = np.sum(density * shape * quadratic / spacing) / np.sum(density * shape**2)
        if size**2 > _SIGNIFICANT**2 * variance:
            curvature += size * shape * spacing
    return curvature
