"""The fit of a region: its spectrum, on the shape of the other events times a smooth transfer factor."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from hepad.core.arrays import Floats, Mask
from hepad.core.axis import MassAxis
from hepad.core.events import Events
from hepad.core.regions import Window
from hepad.fit import thresholds
from hepad.fit.binning import bin_masses, fitted_window
from hepad.fit.cells import window_ends
from hepad.fit.measurement import Measurement, measure, outlined
from hepad.fit.peak import Peak, dip_between
from hepad.fit.proposals import propose
from hepad.fit.reference import Reference
from hepad.fit.region import region_spectrum, simulated_spectrum, with_bends_of
from hepad.fit.scope import Scope
from hepad.fit.spectrum import MassSpectrum
from hepad.fit.splitting import split
from hepad.searches.checks.region_excess import RegionExcess
from hepad.searches.evidence.sites import covered, unit_for
from hepad.searches.selection import Selection

_MOST_NEIGHBOURS = 3


@dataclass(frozen=True, eq=False)
class RegionData:
    """The events in which regions are fitted.

    The fit needs masses above 0. So every mass in a fit is exp(position on the `axis`), which for a range above 0 is
    the mass itself.

    Attributes
    ----------
    events
        The data.
    axis, searched
        The axis of the mass, and the range that is searched.
    resolution
        The width on the axis of a peak without a width of its own, if that is known.
    masks
        The masses that are left out.
    simulation
        A table of the background, if there is one.
    """

    events: Events
    axis: MassAxis
    searched: Window
    resolution: float | None = None
    masks: Sequence[Window] = ()
    simulation: Events | None = None

    @classmethod
    def of(
        cls,
        events: Events,
        searched: Window,
        resolution: float | None,
        masks: Sequence[Window],
        simulation: Events | None = None,
    ) -> Self:
        """Choose the axis for a search's range, and express its resolution on that axis."""
        searched = covered(searched, events.mass)
        unit = None if resolution is None else unit_for(resolution, searched)
        return cls(events, MassAxis.covering(searched), searched, unit, masks, simulation)

    def for_fit(self, mass: Floats) -> Floats:
        """Return masses as the fit takes them."""
        return np.exp(self.axis.position(mass).clip(-100, 100)) if self.axis.linear_unit else mass

    def mass_of(self, fitted: Floats) -> Floats:
        """The inverse of `for_fit`."""
        return self.axis.mass(np.log(fitted)) if self.axis.linear_unit else fitted

    def stretch(self, fitted: float) -> float:
        """Return the factor that turns a width in the fit, at this mass of it, into one in the mass's own unit."""
        return self.axis.linear_unit / fitted if self.axis.linear_unit else 1.0

    @cached_property
    def mass(self) -> Floats:
        """The events' masses, as the fit takes them."""
        return self.for_fit(self.events.mass)

    @cached_property
    def spectrum(self) -> MassSpectrum | None:
        """The spectrum of all events, whose bins every region shares. It is None if there are too few."""
        searched, *masks = (Window(*self.for_fit(np.array(window))) for window in (self.searched, *self.masks))
        return bin_masses(self.mass, fitted_window(searched, self.resolution), self.resolution, masks).spectrum

    def scope_of(
        self, selection: Selection, is_inside: Mask, peak: Peak, *, may_be_empty: bool = False
    ) -> Scope | None:
        """Return what the fit knows of a region around a peak, or None if there is too little to fit."""
        if self.spectrum is None:
            return None
        whole = self.spectrum.between(slice(*window_ends(self.spectrum, peak, thresholds.REACHES[1])))
        if whole.is_used.sum() < thresholds.LEAST_BINS:
            return None
        inside, outside = (np.histogram(self.mass[rows], whole.edges)[0] for rows in (is_inside, ~is_inside))
        if not (outside[whole.is_used].any() and (may_be_empty or inside[whole.is_used].any())):
            return None
        searched = Window(*self.for_fit(np.array(self.searched)))
        scope = Scope(region_spectrum(whole, inside, outside), searched, self.resolution)
        simulated = self._simulated(selection, whole)
        return scope if simulated is None else with_bends_of(scope, peak, simulated)

    def excess_of(
        self,
        selection: Selection,
        is_inside: Mask,
        scope: Scope,
        measurement: Measurement,
        earlier: Sequence[RegionExcess] = (),
    ) -> RegionExcess:
        """Return what the checks need to know of a measured peak in a region."""
        assert self.spectrum is not None
        return RegionExcess(
            scope,
            measurement,
            self.mass[is_inside],
            events=replace(self.events, mass=self.mass),
            selection=selection,
            is_inside=is_inside,
            plain_dispersion=np.interp(scope.spectrum.centres, self.spectrum.centres, self.spectrum.dispersion),
            simulated=self._simulated(selection, scope.spectrum),
            earlier=earlier,
        )

    def _simulated(self, selection: Selection, bins: MassSpectrum) -> MassSpectrum | None:
        if self.simulation is None:
            return None
        events = replace(self.simulation, mass=self.for_fit(self.simulation.mass))
        is_inside = selection.contains(events)
        return simulated_spectrum(bins, *(Reference.of(events[rows], bins.edges) for rows in (is_inside, ~is_inside)))


def measure_proposed(scope: Scope, start: Peak, *, is_notable: bool) -> Measurement:
    """Measure the peak near a proposed one. A notable one is fitted together with any other peaks of its region."""
    found = measure(scope, outlined(scope, start, []), [])
    if not is_notable:
        return found
    if pair := split(scope, found):
        nearer, other = sorted(pair, key=start.separation)
        found = measure(scope, nearer, [other])
    for _ in range(_MOST_NEIGHBOURS):
        neighbour = _neighbour_of(scope, found)
        if neighbour is None:
            break
        found = measure(scope, found.peak, [*found.others, neighbour])
    return found


def _neighbour_of(scope: Scope, found: Measurement) -> Peak | None:
    """Return a further significant peak. One with no dip before the first is a part of that, and no neighbour."""
    terms = [found.peak, *found.others]
    largest_log_p = np.log(thresholds.LARGEST_MODELLED_P)
    for proposal in propose(scope, terms):
        if proposal.log_expected_maxima > 0:
            break
        if dip_between(proposal.peak, found.peak) > 0:
            other = measure(scope, outlined(scope, proposal.peak, terms), terms)
            is_apart = dip_between(other.peak, found.peak) > 0
            return other.peak if is_apart and other.log_global_p < largest_log_p else None
    return None
