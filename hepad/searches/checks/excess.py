"""What the checks know of an excess."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from hepad.core.arrays import Floats
from hepad.fit import thresholds
from hepad.fit.curves import events_of
from hepad.fit.measurement import Measurement
from hepad.fit.peak import Peak
from hepad.fit.reference import Reference
from hepad.fit.rivals import Contest, contest_in
from hepad.fit.scope import Scope
from hepad.fit.surroundings import Surroundings


@dataclass(frozen=True, eq=False)
class Excess:
    """A measured peak. `mass` holds the events' ascending masses, and is None if only a histogram was given."""

    scope: Scope
    measurement: Measurement
    mass: Floats | None = None
    reference: Reference | None = None

    @property
    def peak(self) -> Peak:
        return self.measurement.peak

    @property
    def clear_neighbours(self) -> list[Peak]:
        """The spectrum's other peaks, without any that could be noise."""
        spectrum = self.scope.spectrum
        variances = (spectrum.counts + spectrum.dispersion) * spectrum.dispersion
        peaks = [term for term in self.measurement.others if isinstance(term, Peak)]
        return [peak for peak in peaks if np.sum(events_of(spectrum, peak) ** 2 / variances) > 2 * thresholds.DECISIVE]

    @cached_property
    def height(self) -> float:
        """The peak's height over that of all else under it."""
        fit = self.measurement.fit
        own = fit.start.cells.events_of(self.peak)
        return float(own @ own / (own @ np.maximum(fit.prediction.mean - own, 1e-6 * own) + 1e-300))

    @cached_property
    def counts(self) -> Floats:
        """The peak's events in each bin."""
        return events_of(self.scope.spectrum, self.peak)

    @cached_property
    def surroundings(self) -> Surroundings:
        return Surroundings(self.scope, self.peak, self.measurement.others)

    @cached_property
    def contest(self) -> Contest:
        return contest_in(self.surroundings)
