"""Two peaks that were first taken for one, and one peak with tails that was first taken for two."""

from dataclasses import replace

from hepad.fit import thresholds
from hepad.fit.background import refitted
from hepad.fit.measurement import Measurement
from hepad.fit.model import Fit
from hepad.fit.peak import Peak, dip_between
from hepad.fit.scope import Scope
from hepad.fit.terms import Term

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


def merged(scope: Scope, measurement: Measurement) -> list[Term] | None:
    """Return the terms with one peak in place of a measured one and a neighbour, if its tails can do for both."""
    model, peak = measurement.fit.model, measurement.peak
    for place, (index, other) in enumerate(zip(measurement.neighbours, model.terms[1:], strict=True), start=1):
        if not (isinstance(other, Peak) and are_one_maximum(peak, other)):
            continue
        higher = max(peak, other, key=lambda one: one.height)
        whole = replace(higher, width=1.2 * higher.width, events=1.5 * higher.events).with_tails()
        rest = model.terms[1:place] + model.terms[place + 1 :]
        single = refitted(replace(model, terms=(scope.freed_peak(whole, at_resolution=False), *rest)))
        if single.minus_2_log_l - measurement.fit.minus_2_log_l < thresholds.DECISIVE:
            return [*measurement.others[:index], single.peaks[0], *measurement.others[index + 1 :]]
    return None


def are_one_maximum(first: Peak, second: Peak) -> bool:
    """Tell whether two peaks of like width have no dip between them, so that both may be parts of one particle."""
    return first.is_about_as_wide_as(second) and dip_between(first, second) == 0
