"""The peaks in the spectrum of all events, as the search in features sees them."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from hepad.core.arrays import Floats
from hepad.core.axis import MassAxis
from hepad.searches.candidate import Candidate
from hepad.searches.evidence.sites import Site
from hepad.searches.spectrum.record import SpectrumFit

_CLEAR_LOCALLY, _CLEAR_GLOBALLY = 4.0, 5.0
_SAME = 2.0  # widths


class InclusivePeak(NamedTuple):
    """A peak's events differ from the others, so the features change wherever its share of the events does."""

    position: float
    width: float
    bins: Floats  # their positions
    purity: Floats

    def is_at(self, site: Site) -> bool:
        """Tell whether the site should seek this peak's own region, in place of counting it as background."""
        return abs(site.position - self.position) < 0.75 * site.unit + 0.5 * self.width

    def curves(self, position: Floats) -> Floats:
        """Return the ways in which the peak can change a region's log odds."""
        purity = np.interp(position, self.bins, self.purity)
        log_ratio = -np.log1p(-purity) / -np.log1p(-self.purity.max())
        return np.array([purity / self.purity.max(), log_ratio, np.sqrt(log_ratio)])


def inclusive_peaks(fit: SpectrumFit | None, axis: MassAxis) -> list[InclusivePeak]:
    """Return the fit's clear peaks."""
    if fit is None:
        return []
    bins, peaks = axis.position((fit.edges[1:] + fit.edges[:-1]) / 2), []
    for peak in fit.peaks:
        if peak.local_z > _CLEAR_LOCALLY:
            position, purity = (
                float(axis.position(peak.mass)),
                (peak.counts / fit.expected.clip(1e-300)).clip(0, 0.9999),
            )
            peaks.append(InclusivePeak(position, peak.width / axis.stretch(position), bins, purity))
    return peaks


def joined(inclusive: Sequence[Candidate], in_regions: Sequence[Candidate]) -> list[Candidate]:
    """Return one candidate for each particle, from those of the spectrum and those of the features."""
    joint, rest = list(inclusive), []
    for one in sorted(in_regions, key=lambda candidate: (not candidate.trusted, candidate.log_p)):
        near = [k for k, own in enumerate(inclusive) if abs(own.mass - one.mass) < _SAME * max(own.width, one.width)]
        if not near:
            rest.append(one)
            continue
        own = joint[k := min(near, key=lambda k: inclusive[k].log_p)]
        is_clear = own.trusted and own.global_z >= _CLEAR_GLOBALLY
        # The spectrum counts all of a peak's events, but a pure region may measure it far better.
        is_more_precise = (own.mass_error or 0) <= (one.mass_error or np.inf)
        if one.trusted and not own.trusted and one.log_p >= own.log_p:
            rest.append(one)  # a step of the background, however significant, must not hide it
        elif own is not inclusive[k] or one.log_p >= own.log_p:
            rest += [one] * (not one.trusted and not is_clear and one.log_p < own.log_p)
        elif one.trusted and is_clear and is_more_precise:
            local_z = own.local_z if (own.local_z or 0) >= one.global_z else None
            joint[k] = replace(own, log_p=one.log_p, region=one.region, local_z=local_z)
        elif one.trusted:
            joint[k] = one
        elif not is_clear:
            rest.append(one)
    return joint + rest
