"""The dijet formula, fitted around a window and interpolated into it. An F-test chooses its number of parameters."""

from dataclasses import dataclass, replace

import numpy as np
import scipy  # which loads the slow scipy.stats only when that is used

from hepad.core.arrays import Array, Floats, Mask
from hepad.fit.background import Dijet, first_model
from hepad.fit.cells import Cells, all_bins
from hepad.fit.model import Fit, Prediction
from hepad.fit.spectrum import MassSpectrum
from hepad.stats.significance import asimov_significance

_FEWEST_PARAMETERS, _MOST_PARAMETERS = 3, 5
_SPARE_BINS = 2  # filled ones, beyond the number of parameters
_F_TEST_LEVEL = 0.05


@dataclass(frozen=True)
class DijetFit:
    """The formula p0 (1 − x)^p1 / x^(p2 + p3 ln x + p4 ln²x), with x = mass/√s, fitted outside a window.

    Attributes
    ----------
    parameters
        How many of the formula's parameters were fitted, from 3 to 5.
    deviance, degrees_of_freedom, fit_p
        The goodness of the fit in the bins outside the window.
    f_test_p
        The p-value of each step to one more parameter that was tried.
    curve, errors
        The fit in each bin, and its errors.
    observed, expected, error
        The events in the window, those that the fit expects there, and the error of that expectation.
    z
        The local significance of the window's count.
    """

    parameters: int
    deviance: float
    degrees_of_freedom: int
    fit_p: float
    f_test_p: tuple[float, ...]
    curve: Floats
    errors: Floats
    observed: int
    expected: float
    error: float
    z: float


def fit_dijet(edges: Floats, counts: Array, inside: Mask, sqrt_s: float) -> DijetFit | None:
    """Fit the bins outside a window.

    Parameters
    ----------
    edges
        The masses between the bins, ascending.
    counts
        The events in each bin.
    inside
        True for the bins of the window, which the fit leaves out.
    sqrt_s
        The collision energy, in the unit of the masses.

    Returns
    -------
    The fit. It is None if too few bins are filled, if the masses are not between 0 and √s, or if the fit fails.
    """
    most_parameters = min(_MOST_PARAMETERS, int(np.count_nonzero(counts[~inside])) - _SPARE_BINS)
    if edges[0] <= 0 or edges[-1] >= sqrt_s or most_parameters < _FEWEST_PARAMETERS:
        return None
    spectrum = replace(MassSpectrum.of_counts(counts, edges), is_used=~inside)
    sidebands = Cells.between(spectrum, np.arange(len(edges)))
    family = Dijet(spectrum.log_edges[0], spectrum.log_edges[-1], sqrt_s, _FEWEST_PARAMETERS)
    fit = _fitted(sidebands, family)

    f_test_p = []
    while family.parameters < most_parameters:
        richer_family = replace(family, parameters=family.parameters + 1)
        richer_fit = _fitted(sidebands, richer_family)
        f_test_p.append(_f_test(fit, richer_fit))
        if f_test_p[-1] > _F_TEST_LEVEL:
            break
        family, fit = richer_family, richer_fit

    curve, _, slopes = _predicted(all_bins(spectrum), family, fit)
    variances = np.sum(slopes * (fit.covariance @ slopes), axis=0)
    window_slopes = slopes[:, inside].sum(axis=1)
    observed = int(counts[inside].sum())
    expected = float(curve[inside].sum())
    error = float(np.sqrt(abs(window_slopes @ fit.covariance @ window_slopes)))
    if not (fit.has_converged and expected > 0 and np.isfinite(expected + error)):
        return None
    return DijetFit(
        parameters=family.parameters,
        deviance=fit.deviance,
        degrees_of_freedom=_degrees_of_freedom(fit),
        fit_p=float(scipy.stats.chi2.sf(fit.deviance, _degrees_of_freedom(fit))),
        f_test_p=tuple(f_test_p),
        curve=curve,
        errors=np.sqrt(np.abs(variances)),
        observed=observed,
        expected=expected,
        error=error,
        z=asimov_significance(observed - expected, expected, systematic=error / expected),
    )


def _fitted(cells: Cells, family: Dijet) -> Fit:
    """A fit stops up to a tenth of an error from its minimum. One more Newton step settles the shown digits."""
    fit = first_model(cells, family).fit()
    step = fit.step(np.ones(family.parameters, bool), damping=0)
    closer = Fit.at(fit.start, fit.parameters + step)
    return closer if fit.has_converged and closer.minus_2_log_l < fit.minus_2_log_l else fit


def _predicted(cells: Cells, family: Dijet, fit: Fit) -> Prediction:
    """Return what a fit expects in other cells than its own."""
    model = replace(fit.model, cells=cells, dispersion=cells.dispersion, basis=family.basis(cells.mass))
    return model.predict(fit.parameters)


def _degrees_of_freedom(fit: Fit) -> int:
    return len(fit.start.cells.counts) - len(fit.parameters)


def _f_test(fit: Fit, richer: Fit) -> float:
    """Return the chance that a needless parameter lowers the deviance as much as the `richer` fit's last one does."""
    degrees_of_freedom = _degrees_of_freedom(richer)
    deviance_per_degree = max(richer.deviance / degrees_of_freedom, 1e-12)
    statistic = (fit.deviance - richer.deviance) / deviance_per_degree
    return float(scipy.stats.f.sf(statistic, 1, degrees_of_freedom))
