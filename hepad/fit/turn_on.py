"""A trigger's turn-on at the start of a spectrum, fitted before any peak.

The hunt for peaks may describe a turn-on's shoulder by one or two wide peaks, which a search then flags. Under a signal
beside them, their tails would be a wrong background. So a limit tries a step first, and hunts on what that leaves.
"""

from dataclasses import replace

import numpy as np

from hepad.fit import thresholds
from hepad.fit.background import Smooth, first_model, refitted, smooth_between, stiffened
from hepad.fit.breaks import Step
from hepad.fit.cells import Cells, nearest_edges
from hepad.fit.model import Fit
from hepad.fit.peak import Peak
from hepad.fit.scope import Scope
from hepad.fit.spectrum import MassSpectrum

_CELLS = 96
_REACH = 8  # how far the fit goes beyond the top, in lengths of the rise from half of it
_TAILS = (0.0, 1.0, 2.0)  # a Gaussian's integral, a logistic function and an arctangent
_PEAK_WINS = 2.0  # if the step's −2 ln L is this many times larger
_FIRST_HEIGHT, _LEAST_HEIGHT = 10.0, 3.0  # in the logarithm


def fitted_turn_on(scope: Scope) -> Step | None:
    """Return the step with which a spectrum rises from nothing, unless a peak fits its top far better."""
    spectrum = scope.spectrum
    if scope.dijet_sqrt_s is not None or spectrum.reference is not None:
        return None
    cells = Cells.around(spectrum, (0, len(spectrum.counts)), [], _CELLS)
    densities = cells.counts / cells.summed(cells.exposure)
    top = int(densities.argmax())
    below_half = np.flatnonzero(densities[:top] < densities[top] / 2)
    if not len(below_half) or below_half[0] > 0:
        return None

    half = spectrum.edges[cells.stops[below_half[-1]]]
    rise = np.log(cells.centres[top] / half)
    step = Step(mass=half, width=half * rise, height=_FIRST_HEIGHT)
    ends = (0, int(nearest_edges(spectrum, np.log(half) + (1 + _REACH) * rise)))
    cells, family = Cells.around(spectrum, ends, [step], _CELLS), smooth_between(spectrum, ends)
    if len(cells.counts) < 2 * thresholds.LEAST_BINS:
        return None
    with_step = _fit_of_step(scope, cells, family, step)

    # On a stiff background a step cannot imitate a peak. A peak with tails can imitate a step, so it must win clearly.
    events = cells.counts[np.abs(np.log(cells.centres / half) - rise) < rise].sum()
    peak = Peak(mass=half * np.exp(rise), width=half * rise, events=events).with_tails()
    with_peak = refitted(stiffened(first_model(cells, family, [scope.freed_peak(peak, at_resolution=False)])))
    without = refitted(stiffened(first_model(cells, family)))
    if with_step.minus_2_log_l > min(_PEAK_WINS * with_peak.minus_2_log_l, without.minus_2_log_l - thresholds.DECISIVE):
        return None
    (found,) = replace(with_step.model, constraints=family.constraints_from(with_step)[0]).fit().model.terms
    assert isinstance(found, Step)
    return found if found.height > _LEAST_HEIGHT else None


def _fit_of_step(scope: Scope, cells: Cells, family: Smooth, step: Step) -> Fit:
    """Fit each kind of step, and then free the best one's tail. Free from the start, it often ends at a wrong kind."""
    starts = [scope.freed(replace(step, tail=tail)) for tail in _TAILS]
    fits = [stiffened(first_model(cells, family, [replace(one, free=one.free[:-1])])).fit() for one in starts]
    best = min(fits, key=lambda fit: fit.minus_2_log_l).model
    return replace(best, terms=(scope.freed(best.terms[0]),)).fit()


def corrected(spectrum: MassSpectrum, turn_on: Step) -> MassSpectrum:
    """Return the bins above the middle of a turn-on, with each event weighted by one over its efficiency."""
    first = min(int(np.searchsorted(spectrum.edges, turn_on.mass)), len(spectrum.counts) - thresholds.LEAST_BINS)
    above = spectrum.between(slice(first, len(spectrum.counts)))
    weights = np.exp(turn_on.height - turn_on.curve(above.centres))
    return replace(above, counts=weights * above.counts, dispersion=weights * above.dispersion)
