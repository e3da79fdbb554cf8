"""Which of a fit's peaks belong to one particle."""

from dataclasses import dataclass

import numpy as np

from hepad.core.arrays import Floats
from hepad.searches.spectrum.fit import Fit
from hepad.searches.spectrum.scan import Scope

_OVERLAP, _FLANK = 1.8, 0.2


@dataclass(frozen=True, eq=False)
class Particle:
    """One or more peaks of a fit that make one maximum.

    Attributes
    ----------
    members
        The indices of the peaks. The first is the strongest, and the others only mend its shape.
    position, width
        The logarithm of the mass, and the standard deviation of the core as a share of the mass.
    position_error, log_width_error
        The errors of the position and of the width's logarithm.
    counts, events_error
        The events in each bin, and the error of their sum.
    purity
        Its share of all events at its maximum.
    """

    members: tuple[int, ...]
    position: float
    width: float
    position_error: float
    log_width_error: float
    counts: Floats
    events_error: float
    purity: float


def strengths(fit: Fit) -> list[float]:
    """Return a rough significance squared of each peak, by which to rank them."""
    return [float(events**2 @ fit.weights) for events in fit.peaks]


def particles_of(fit: Fit, scope: Scope) -> list[Particle]:
    """Group the peaks, from the strongest. The humps of the background are left out."""
    outlines, groups = [peak.outline() for peak in fit.model.peaks], list[list[int]]()
    for index in np.argsort(strengths(fit))[::-1].tolist():
        position, width = outlines[index]
        if scope.is_hump(width):
            continue
        own = fit.peaks[index]
        for group in groups:
            centre, spread = outlines[group[0]]
            overlaps = abs(position - centre) < max(_OVERLAP * spread, width) and width > spread / 4
            # No shape is exact, so what is small beside the flank of a larger peak is a part of that flank.
            if overlaps or own @ own < _FLANK * own @ sum(fit.peaks[k] for k in group):
                group.append(index)
                break
        else:
            groups.append([index])
    return [_particle(fit, group) for group in groups]


def _particle(fit: Fit, members: list[int]) -> Particle:
    model = fit.model
    slots = [model.slots[len(model.breaks) + k] for k in members]
    counts = np.sum([fit.peaks[k] for k in members], axis=0)
    by_values = np.zeros(len(fit.covariance))
    for slot in slots:
        by_values[slot] = fit.derivatives[:, slot].sum(axis=0)
    errors = np.sqrt(np.diag(fit.covariance)[slots[0]].clip(0))
    events_error = np.sqrt(max(float(by_values @ fit.covariance @ by_values), 0))
    position, width = model.peaks[members[0]].outline(*(model.peaks[k] for k in members[1:]))
    top = np.argmax(counts / model.bins.widths)
    return Particle(
        tuple(members), position, width, errors[0], errors[1], counts, events_error, counts[top] / fit.total[top]
    )
