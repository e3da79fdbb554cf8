"""The places along the mass axis at which peaks are sought."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from hepad.core.arrays import Floats
from hepad.core.axis import MassAxis
from hepad.core.errors import HepadError
from hepad.core.regions import Window
from hepad.fit import thresholds

REACH = 10.0
"""The events within this many units of a site are used there."""
MAX_SITES = 2000

_SPACING = 1.35  # between sites, in units
_BELOW_RANGE = 2.4  # units; a spectrum has a turn-on at its low end, so the events far below the range are not used
_WIDTHS = (0.7, 1.0, 1.5)  # in units
_WIDER = 2.75  # from one unit to the next
_UNIT_OF_WINDOW = 0.26  # a window of 400 GeV at 3.5 TeV is meant for peaks about 3% wide


class Site(NamedTuple):
    """A place that stands for the peaks near it. Distances from it are counted in units of a typical peak's width."""

    axis: MassAxis
    position: float
    unit: float
    peaks: tuple[tuple[float, float], ...]  # each one's centre and standard deviation, in units
    used: Window  # the masses of the events that are read
    share: float  # of the prior

    @property
    def mass(self) -> float:
        return float(self.axis.mass(self.position))

    @property
    def is_wide(self) -> bool:
        """Whether its peaks are so wide that features which grow with the mass, as jet masses do, can make one."""
        return self.unit > thresholds.EDGE_ODDS[0]


def covered(searched: Window, mass: Floats) -> Window:
    """Return the range, but start one that starts at 0 with the data, as it has no end on a logarithmic axis."""
    positive = mass[mass > 0]
    if searched.low == 0 and len(positive) and positive[0] < searched.high and mass[0] >= 0:
        return Window(float(positive[0]), searched.high)
    return searched


def unit_for(resolution: float, span: Window) -> float:
    """Return the width on the axis of a peak with this relative width."""
    axis = MassAxis.covering(span)
    return resolution * float(np.abs(span).mean()) / axis.linear_unit if axis.linear_unit else resolution


def sites_for(span: Window, windows: Sequence[Window], resolution: float | None) -> list[Site]:
    """Cover a range of mass with sites. The resolution sets the peaks' widths, or else the windows do."""
    axis = MassAxis.covering(span)
    low, high = axis.position(np.array(span)).tolist()
    shares = _shares_of_units(axis, span, windows, resolution)
    counts = [math.ceil((high - low) / (_SPACING * unit)) for unit in shares]
    if counts[0] > MAX_SITES:
        cause = f"the range {span} is over the limit of {round(MAX_SITES * _SPACING):,} peak widths for features"
        raise HepadError(f"{cause}; give a narrower `range=`, or a coarser `resolution=`")
    sites = []
    for unit, count in zip(shares, counts, strict=True):
        step = (high - low) / count
        widths = (1.0,) if resolution is not None and unit == min(shares) else _WIDTHS
        peaks = tuple((third * step / unit / 3, width) for third in (-1, 0, 1) for width in widths)
        for position in low + step * (np.arange(count) + 0.5):
            ends = axis.mass([max(position - REACH * unit, low - _BELOW_RANGE * unit), position + REACH * unit])
            sites.append(Site(axis, float(position), unit, peaks, Window(*ends.tolist()), shares[unit] / count))
    return sites


def _shares_of_units(
    axis: MassAxis, span: Window, windows: Sequence[Window], resolution: float | None
) -> dict[float, float]:
    """Return the widths that are scanned on the axis, each with its share of the prior."""
    if resolution is not None:
        usual = [unit_for(resolution, span)]
    elif windows:
        usual = [_UNIT_OF_WINDOW * float(np.median(np.diff(axis.position(np.array(windows)))))]
    else:
        usual = list(thresholds.USUAL_WIDTHS)
    wider = []
    unit = _WIDER * usual[-1]
    while unit < thresholds.WIDEST_PEAK:
        wider.append(unit)
        unit *= _WIDER
    share_of_wider = thresholds.SHARE_OF_WIDE_PEAKS if wider else 0
    shares = {unit: (1 - share_of_wider) / len(usual) for unit in usual}
    return shares | {unit: share_of_wider / len(wider) for unit in wider}
