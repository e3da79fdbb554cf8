"""Two peaks that lie so close that they were first taken for one."""

from dataclasses import replace

import numpy as np

from hepad.fit import thresholds
from hepad.fit.background import refitted
from hepad.fit.measurement import Measurement
from hepad.fit.model import Fit
from hepad.fit.peak import Peak
from hepad.fit.scope import Scope

_GAUSSIAN, _BREIT_WIGNER = 0.0, 0.5  # tail parameters


def split(scope: Scope, measurement: Measurement) -> list[Peak] | None:
    """Return two peaks in place of a measured one, if they fit clearly better and have a dip between them."""
    tails = (_GAUSSIAN, _BREIT_WIGNER) if scope.line_shape is None else (_GAUSSIAN,)
    pair = min((_fit_of_pair(scope, measurement, tail) for tail in tails), key=lambda fit: fit.minus_2_log_l)
    first, second = pair.peaks[:2]
    # A single peak with tails has as many parameters as the pair has.
    cost = thresholds.FREEDOM_COST / 2 if measurement.peak.has_tails else thresholds.FREEDOM_COST
    is_better = measurement.fit.minus_2_log_l - pair.minus_2_log_l > cost
    return [first, second] if is_better and dip_between(first, second) > 0 else None


def _fit_of_pair(scope: Scope, measurement: Measurement, tail: float) -> Fit:
    model, peak = measurement.fit.model, measurement.peak
    half = replace(peak, width=peak.width / 2, events=peak.events / 2)
    half = replace(half, has_tails=tail > 0, skew=0.0, low_tail=tail, high_tail=tail)
    middle = peak.mass + peak.skew * peak.width
    halves = []
    for side in (-1, 1):
        moved = replace(half, mass=middle + side * 0.8 * peak.width)
        free = scope.freed_peak(moved, at_resolution=scope.is_at_resolution(peak))
        halves.append(free.with_fixed_tails())
    return refitted(replace(model, terms=(*halves, *model.terms[1:])))


def dip_between(first: Peak, second: Peak) -> float:
    """Return how far the sum of two peaks falls between them, as a share of the lower top. It is 0 for one maximum."""
    mass = np.linspace(first.mass, second.mass, 200)
    height = first.curve(mass) + second.curve(mass)
    rim = np.minimum(np.maximum.accumulate(height), np.maximum.accumulate(height[::-1])[::-1])
    return float(np.max(1 - (height + 1e-300) / (rim + 1e-300)))
