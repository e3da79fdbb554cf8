"""The template that is a control region: the data's own rows in which no signal is expected.

Only the mass is reweighted. The weights are fitted in 60 bins, with a Cauchy loss on the binomial deviance, and each
further degree must gain 4 in χ². Beyond the region's 20 lowest and 20 highest masses the weight stays constant.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import scipy  # which loads the slow scipy.optimize only when that is used
from numpy.polynomial.legendre import legvander
from scipy.special import expit, xlogy

from hepad.core.arrays import Floats
from hepad.core.events import Events
from hepad.stats.convergence import failed_fit, has_converged
from hepad.templates.template import BackgroundTable

MAX_DEGREE = 3
_BINS = 60
_EDGE_ROWS = 20  # beyond the masses of so many of the region's rows, the weight stays constant
_OUTLIER = 2.0  # a bin that is this many standard deviations off counts half
_GAIN = 4.0  # in χ², that a further degree must bring


@dataclass(frozen=True)
class ControlRegion(BackgroundTable):
    """A table of background whose `events` are a control region's rows, as `reweighted` gives them."""

    name = "control region"


def reweighted(control: Events, data_mass: Floats) -> Events:
    """Return the control region's events with weights that give them the smooth shape, and the number, of the data's.

    The logarithm of the weight is a polynomial in that of the mass, of degree 3 at most, so it cannot follow a peak.
    It is fitted to the data's share of the events in bins of mass. Bins that are far off count less and less, so that a
    large resonance does not pull the weights beside it.
    """
    edge = min(_EDGE_ROWS, len(control) // 10)
    low, high = control.mass[edge], control.mass[-1 - edge]
    if low == high:
        return replace(control, weights=np.full(len(control), len(data_mass) / len(control)))

    def position(mass: Floats) -> Floats:
        scale: Any = np.log if low > 0 else np.positive
        return 2 * (scale(mass.clip(low, high)) - scale(low)) / (scale(high) - scale(low)) - 1

    ours, theirs = position(control.mass), position(data_mass[(data_mass >= low) & (data_mass <= high)])
    inside = ours[edge : len(ours) - edge]
    pooled = np.r_[theirs, inside]
    data, total, sums = (
        np.histogram(x, _BINS, (-1, 1), weights=w)[0] for x, w in ((theirs, None), (pooled, None), (pooled, pooled))
    )
    filled = total > 0
    terms = _log_odds(sums[filled] / total[filled], data[filled], total[filled])
    return replace(control, weights=np.exp(legvander(ours, len(terms) - 1) @ terms))


def _log_odds(x: Floats, data: Floats, total: Floats) -> Floats:
    """Return the Legendre coefficients of the log odds that an event at `x` is of the data, of the degree needed."""

    def pulls(terms: Floats) -> Floats:  # the signed roots of the binomial deviance, which hold for few events too
        expected = total * expit((legvander(x, len(terms) - 1) @ terms).clip(-25, 25))
        deviance = xlogy(data, data / expected) + xlogy(total - data, (total - data) / (total - expected))
        return np.sign(data - expected) * np.sqrt(2 * deviance.clip(0))

    observed = np.log((data + 0.5) / (total - data + 0.5))
    precision = np.sqrt((data + 0.5) * (total - data + 0.5) / (total + 1))
    fits = []
    for degree in range(min(MAX_DEGREE, len(x) - 1) + 1):
        # Weights that are capped at their median keep a peak's full bins from deciding where the fit starts.
        capped = precision.clip(max=np.median(precision))
        start = np.linalg.lstsq(legvander(x, degree) * capped[:, None], observed * capped)[0]
        fits.append(scipy.optimize.least_squares(pulls, start, loss="cauchy", f_scale=_OUTLIER))
    fits = list(filter(has_converged, fits))
    if not fits:
        raise failed_fit("the control region's spectrum to the data's", "choose a region that covers the data's masses")
    return min(fits, key=lambda fit: 2 * fit.cost + _GAIN * len(fit.x)).x
