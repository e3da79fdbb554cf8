"""The reasons not to trust a fitted peak, and how far the counts around it scatter."""

from typing import NamedTuple

import numpy as np
from scipy.special import chdtri

from hepad.core.arrays import Floats
from hepad.searches.spectrum.feet import towers
from hepad.searches.spectrum.fit import Fit, deviances
from hepad.searches.spectrum.particles import Particle
from hepad.searches.spectrum.reference import Reference
from hepad.searches.spectrum.rivals import NARROWEST_BOX, Trial
from hepad.searches.spectrum.scan import Scope

_LEAST_EVENTS = 4
_WIDE, _TURN_ON = 0.05, 0.07  # a second trigger that turns on in a falling spectrum leaves a bump this wide
_SENTENCES = {
    "edge": "a step, kink or dip in the background fits as well as a peak does",
    "on_edge": "it lies on a step or sharp bend of the background, such as a turn-on, whose exact shape is not known",
    "shoulder": "it is a wide shoulder of a narrower peak, and may be its tail or a trigger's window around it",
    "end_of_data": "it lies at an end of the data, so one of its sides is not seen",
    "broad": "it may be as broad as a hump of the background, or as the turn-on of a trigger",
    "poor_fit": "the counts around it differ from the fit by a good part of what the peak explains",
    "few_events": f"it has under {_LEAST_EVENTS} events, too few for the formula of the p-value",
    "one_value": "most of its events have the very same mass, as copies of a row or a default value do",
    "in_reference": "the reference has a narrow structure of its own here, which could account for it",
}


class Misfit(NamedTuple):
    """The factor by which the counts near a peak clearly scatter more than they should, and their excess of χ²."""

    factor: float
    excess: float


def misfit_near(fit: Fit, particle: Particle) -> Misfit:
    """Compare counts and fit within twelve widths of a peak, in groups of bins that are about as wide as it is."""
    bins, worst = fit.model.bins, Misfit(1.0, 0.0)
    for size in (0.7, 2.0):
        ends = np.unique(
            np.searchsorted(bins.edges[:-1], particle.position + particle.width * np.arange(-12, 12.1, size))
        )
        if len(ends) < 2:
            continue
        counts, total, others, variance = (
            np.add.reduceat(one[: ends[-1]], ends[:-1])
            for one in (
                bins.counts,
                fit.total,
                fit.total - fit.background - particle.counts,
                fit.total * bins.dispersion,
            )
        )
        is_used = (others < total / 2) & (total**2 > variance)  # a huge neighbour's own shape is not at issue
        if (free := int(is_used.sum())) > 3:
            chi2 = float(np.sum((deviances(counts, total) * total / variance)[is_used]))
            if chi2 > chdtri(free, 0.005):
                worst = Misfit(max(worst.factor, chi2 / free), max(worst.excess, chi2 - chdtri(free, 0.005)))
    return worst


def doubts_of(
    fit: Fit, particle: Particle, test: Trial, scope: Scope, reference: Reference | None, mass: Floats | None
) -> dict[str, str]:
    """Return a peak's flags. `mass` holds the ascending masses of the events, unless a histogram was given."""
    bins, position, width = fit.model.bins, particle.position, particle.width
    is_tower = towers(fit, particle)
    stands_alone = particle.purity > 0.5 and (is_tower or width < _WIDE)
    is_like_turn_on = width > _TURN_ON and not is_tower and not scope.resolution
    under = (fit.total - particle.counts) @ np.clip(
        (2 * width - np.abs(bins.centres - position)) / bins.widths + 0.5, 0, 1
    )
    near_breaks = [one for one in fit.model.breaks if abs(one.position - position) < 3 * width + 2 * one.width]
    raised = {
        "edge": test.has_equal_break,
        "on_edge": not stands_alone and (any(width > one.width / 4 for one in near_breaks) or _is_bent(fit, particle)),
        "shoulder": _is_shoulder(fit, particle),
        "end_of_data": min(position - bins.edges[0], bins.edges[-1] - position) < width * (1 if stands_alone else 2),
        "broad": is_like_turn_on or scope.is_hump(width * np.exp(min(particle.log_width_error, 1))),
        "poor_fit": misfit_near(fit, particle).excess > test.gain / 2,
        "few_events": particle.counts @ (1 / bins.dispersion) < _LEAST_EVENTS - 0.5,
        "one_value": mass is not None and _is_one_value(mass, particle),
        "in_reference": reference is not None
        and reference.structure(position, width, _size(fit, particle, float(under))) > test.gain / 4,
    }
    return {name: _SENTENCES[name] for name, is_raised in raised.items() if is_raised}


def _is_bent(fit: Fit, particle: Particle) -> bool:
    """Tell whether the background under a peak bends as sharply as a hump that is three times as wide does."""
    bins, step = fit.model.bins, 1.5 * particle.width
    others = [k for k, peak in enumerate(fit.model.peaks) if k not in particle.members and peak.width > particle.width]
    density = sum((fit.peaks[k] for k in others), fit.background) / bins.widths
    x = particle.position + step * np.arange(-2, 3)
    x = x[(x > bins.centres[0]) & (x < bins.centres[-1])]
    bends = -np.diff(np.interp(x, bins.centres, np.log(density)), 2) / step**2
    return bool(particle.width > NARROWEST_BOX and np.any(bends > (3 * particle.width) ** -2))


def _is_shoulder(fit: Fit, particle: Particle) -> bool:
    """Tell whether a high peak of half the width adjoins this one. Particles of like mass share a resolution."""
    widths = fit.model.bins.widths
    for peak, counts in zip(fit.model.peaks, fit.peaks, strict=True):
        position, width = peak.outline()
        adjoins = abs(position - particle.position) < 3 * (width + particle.width)
        is_high = (counts / widths).max() > (particle.counts / widths).max() / 2
        if adjoins and is_high and particle.width > 2 * width and counts.sum() > particle.counts.sum() / 4:
            return True
    return False


def _size(fit: Fit, particle: Particle, under: float) -> float:
    """Return the events by which a reference is scaled. One that is not the background's shape may hold the peak."""
    return float(under + (particle.counts.sum() if fit.model.bins.reference is None else 0))


def _is_one_value(mass: Floats, particle: Particle) -> bool:
    reach = max(3 * particle.width, 0.01)
    near = mass[slice(*np.searchsorted(mass, np.exp(particle.position + np.array([-reach, reach]))))]
    repeats = np.diff(np.flatnonzero(np.r_[True, np.diff(near) > 0, True]))
    if len(repeats) < 8 and particle.purity > 0.7:  # rounding this coarse puts a true peak into one value
        return False
    excess = repeats.max() - np.median(repeats)
    return bool(excess > 2 and 0.6 < excess / particle.counts.sum() < 2)
