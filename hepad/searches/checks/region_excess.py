"""What the checks know of an excess in a region of the features."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from hepad.core.arrays import Floats, Mask
from hepad.core.events import Events
from hepad.fit.spectrum import MassSpectrum
from hepad.searches.checks.excess import Excess
from hepad.searches.selection import Selection


@dataclass(frozen=True, eq=False, kw_only=True)
class RegionExcess(Excess):
    """A measured peak in a region. Its `mass` holds the masses of the region's events.

    Attributes
    ----------
    events
        All events, inside the region and outside it, with their masses as the fit takes them.
    selection, is_inside
        The region, and which of the events it holds.
    plain_dispersion
        Each count's variance over its mean, without the fluctuations of the events outside.
    simulated
        The spectrum of the same region in a simulation or a control sample, if there is one.
    earlier
        The excesses that the search has fitted before this one, but for those that move with the mass.
    """

    events: Events
    selection: Selection
    is_inside: Mask
    plain_dispersion: Floats
    simulated: MassSpectrum | None = None
    earlier: Sequence["RegionExcess"] = ()

    @cached_property
    def purity(self) -> Floats:
        """In each bin of the spectrum, the share of the region's events that belong to the peak."""
        fit = self.measurement.fit
        cells = fit.start.cells
        by_cell = cells.events_of(self.peak) / fit.prediction.mean
        return np.interp(self.scope.spectrum.centres, cells.centres, by_cell, left=0, right=0)

    @cached_property
    def chances(self) -> Floats:
        """Each event's chance of belonging to the peak."""
        purity = np.interp(self.events.mass, self.scope.spectrum.centres, self.purity, left=0, right=0)
        return np.where(self.is_inside, purity, 0)
