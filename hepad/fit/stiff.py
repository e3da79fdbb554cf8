"""A fit of a spectrum that is too stiff to follow a peak. It is all that a blind run knows of the masses."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from hepad.core.arrays import Floats
from hepad.fit.background import UNCONSTRAINED
from hepad.fit.cells import NODES, all_bins
from hepad.fit.model import Fit, Model
from hepad.fit.spectrum import MassSpectrum
from hepad.fit.terms import Parameter, Term

_MOST_CURVATURE = 50.0  # that of a Gaussian whose standard deviation is 7% of the range
_OUTLIER = 2.0  # a bin that is this many standard deviations off counts half
_SOFT_L1, _CAUCHY = 0.5, 1.0  # for each robust loss, the power of its deviance by which a far bin's variance grows
_MOST_ROUNDS = 50
_FINENESS = 0.01  # a common factor on the variances does not move the minimum, but makes a fit stop closer to it


@dataclass(frozen=True, kw_only=True)
class _Bend(Term):
    """A cubic in the logarithm of the background, given by its downward curvature at each end of the range."""

    multiplies = True

    at_low: float = 0.0
    at_high: float = 0.0

    def curve(self, mass: Floats, /, **values: Any) -> Floats:
        x = np.log(mass)
        at_low = values.get("at_low", self.at_low)
        at_high = values.get("at_high", self.at_high)
        return (at_low - at_high) * x**3 / 12 - (at_low + at_high) * x**2 / 4

    @property
    def is_linear(self) -> bool:
        return True


def stiff_fit(counts: Floats) -> Floats:
    """Return the expected events in each bin, which add up to the total of the `counts`.

    The bins are of one width on the mass axis, and the logarithm of the expectation is a cubic along it. The cubic
    only bends downwards, so it cannot rise again to a peak in an empty tail. Bins that are far off count less and less,
    so that a narrow peak hardly lifts the curve around it.

    Parameters
    ----------
    counts
        The events in each bin.

    Examples
    --------
    >>> counts = np.full(40, 100.0)
    >>> counts[20] += 400
    >>> expected = stiff_fit(counts)
    >>> round(expected.min()), round(expected.max())
    (110, 110)
    """
    model = _power_law(counts)
    fit = Fit.at(model, model.parameters)
    for power in (_SOFT_L1, _CAUCHY):  # the second ignores a peak best, but needs a good start
        fit = _robustly_refitted(fit, power)
    expected = fit.prediction.mean
    return expected * counts.sum() / expected.sum()


def _power_law(counts: Floats) -> Model:
    """Return the model that the fit starts from. The logarithm of its mass runs from −1 to 1, whatever the real one."""
    edges = np.exp(np.linspace(-1, 1, len(counts) + 1))
    cells = all_bins(MassSpectrum.of_counts(counts, edges))
    basis = np.array([np.ones(len(cells.mass)), np.log(cells.mass)])
    log_density = np.log((counts + 0.5) / cells.summed(cells.exposure))
    coefficients = np.linalg.lstsq(cells.summed(basis).T / NODES, log_density, rcond=None)[0].astype(float)
    curvatures = tuple(Parameter(name, 0, _MOST_CURVATURE, _MOST_CURVATURE) for name in ("at_low", "at_high"))
    return Model(
        cells,
        cells.dispersion,
        basis,
        np.full(2, UNCONSTRAINED),
        coefficients,
        (_Bend(mass=1, width=1, free=curvatures),),
    )


def _robustly_refitted(fit: Fit, power: float) -> Fit:
    """Widen the variance of the bins that are far off and fit again, until the fit stays where it is."""
    for _ in range(_MOST_ROUNDS):
        model = fit.model
        deviances = model.deviances(fit.prediction.mean) * model.dispersion
        dispersion = _FINENESS * (1 + deviances / _OUTLIER**2) ** power
        fit = replace(model, dispersion=dispersion).fit()
        if np.array_equal(fit.parameters, model.parameters):
            break
    return fit
