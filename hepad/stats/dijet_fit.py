"""The dijet function p0·(1 − x)^p1 / x^(p2 + p3·ln x + p4·ln²x), with x = mass/√s, fitted around a window.

Its logarithm is linear in the parameters, so the fit is a Poisson regression, which has one minimum.
"""

import warnings
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import stats
from scipy.special import kl_div
from sklearn.linear_model import PoissonRegressor

from hepad.core.arrays import Array, Floats, Mask
from hepad.stats.significance import asimov_significance

_FEWEST_PARAMETERS, _MOST_PARAMETERS = 3, 5
_F_TEST_LEVEL = 0.05


@dataclass(frozen=True)
class DijetFit:
    """`f_test_p` has the p-value of each step to one more parameter that was tried. The counts are the window's.

    `curve` is the fit in each bin, and `errors` are its errors.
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


class _Fit(NamedTuple):
    curve: Floats
    deviance: float
    basis: Floats


def fit_dijet(edges: Floats, counts: Array, inside: Mask, sqrt_s: float) -> DijetFit | None:
    """Fit the bins that are not `inside`. None if they are too few, too empty or beyond √s, or if the fit fails."""
    outside, bins = ~inside, int(np.sum(~inside))
    if edges[0] <= 0 or edges[-1] >= sqrt_s or np.count_nonzero(counts[outside]) < _FEWEST_PARAMETERS + 2:
        return None
    x = (edges[1:] + edges[:-1]) / 2 / sqrt_s
    terms = np.column_stack([np.ones(len(x)), np.log1p(-x), np.log(x), np.log(x) ** 2, np.log(x) ** 3])
    basis = np.linalg.qr(terms)[0] * np.sqrt(len(x))  # the terms themselves are nearly collinear

    def fit(parameters: int) -> _Fit:
        own, widths = basis[:, :parameters], np.diff(edges)
        regression = PoissonRegressor(alpha=0, solver="newton-cholesky", tol=1e-10, max_iter=200)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # whether it has converged is tested below
            regression.fit(own[outside, 1:], (counts / widths)[outside], sample_weight=widths[outside])
        curve = regression.predict(own[:, 1:]) * widths
        return _Fit(curve, 2 * float(kl_div(counts, curve)[outside].sum()), own)

    parameters, best, steps = _FEWEST_PARAMETERS, fit(_FEWEST_PARAMETERS), []
    while parameters < min(_MOST_PARAMETERS, int(np.count_nonzero(counts[outside])) - 2):
        richer, freedom = fit(parameters + 1), bins - parameters - 1
        gain = (best.deviance - richer.deviance) / max(richer.deviance / freedom, 1e-12)
        steps.append(float(stats.f.sf(gain, 1, freedom)))
        if steps[-1] > _F_TEST_LEVEL:
            break
        parameters, best = parameters + 1, richer
    information = best.basis[outside].T * best.curve[outside] @ best.basis[outside]
    gradient = best.curve[inside] @ best.basis[inside]
    observed, expected = int(counts[inside].sum()), float(best.curve[inside].sum())
    covariance = np.linalg.pinv(information)
    error = float(np.sqrt(abs(gradient @ covariance @ gradient)))
    errors = best.curve * np.sqrt(np.abs(np.sum(best.basis @ covariance * best.basis, axis=1)))
    slope = (counts - best.curve)[outside] @ best.basis[outside]
    has_converged = slope @ covariance @ slope < 0.01  # what one more Newton step would gain in −2 ln L
    if not (has_converged and expected > 0 and np.isfinite(expected + error)):
        return None
    z = asimov_significance(observed - expected, expected, systematic=error / expected)
    quality = best.deviance, bins - parameters, float(stats.chi2.sf(best.deviance, bins - parameters))
    return DijetFit(parameters, *quality, tuple(steps), best.curve, errors, observed, expected, error, z)
