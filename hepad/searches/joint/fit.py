"""Measure one peak in several channels: together, and in each by itself."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from hepad.core.arrays import Floats
from hepad.fit import thresholds
from hepad.fit.frozen import measure_size
from hepad.fit.measurement import Measurement, is_alike
from hepad.fit.peak import Peak
from hepad.fit.scope import Scope
from hepad.fit.terms import Term
from hepad.fit.together import SharedPeak, fit_together, shares_of_background
from hepad.searches.channels import Channel
from hepad.searches.checks.edge_in_channels import edge_in_channels
from hepad.searches.checks.eras_differ import EraYields, agreement_of, eras_differ
from hepad.searches.checks.excess import Excess
from hepad.searches.checks.flagged_channels import flagged_channels
from hepad.searches.checks.record import Check
from hepad.searches.checks.table import checks_of, flags_of
from hepad.searches.fit_records import ChannelFit
from hepad.searches.regions.recording import fitted_spectrum_of

_MOST_ROUNDS = 3


@dataclass(frozen=True, eq=False)
class ChannelSpectrum:
    """A channel's spectrum, with the peaks and breaks that it has, and its events' ascending masses.

    `size` is the number of the channel's events, also where the spectrum is that of a region of it.
    """

    channel: Channel
    scope: Scope
    terms: Sequence[Term]
    mass: Floats | None
    size: float

    def holds(self, peak: Peak) -> bool:
        """Tell whether a peak lies within the bins that are fitted."""
        spectrum = self.scope.spectrum
        own_bin = np.searchsorted(spectrum.edges[1:-1], peak.mass)
        return bool(spectrum.edges[0] < peak.mass < spectrum.edges[-1] and spectrum.is_used[own_bin])

    def measured(self, peak: Peak, neighbours: Sequence[Peak] = ()) -> Measurement:
        """Fit the yield of a peak of this shape. The `neighbours` may be too weak for this spectrum to have shown."""
        peaks = [term for term in self.terms if isinstance(term, Peak)]
        itself = min(filter(peak.is_like, peaks), key=peak.separation, default=None)
        others = [term for term in self.terms if term is not itself]
        others += [replace(one, events=1.0) for one in neighbours if not any(map(one.is_like, [peak, *peaks]))]
        start = replace(peak, events=itself.events if itself else 0.0, free=())
        return measure_size(self.scope, start, others)


@dataclass(frozen=True, eq=False)
class JointExcess:
    """A peak that was fitted in some channels together.

    Attributes
    ----------
    spectra
        The channels that hold it.
    shared
        Their joint fit.
    neighbours
        The other peaks that were fitted beside it.
    luminosities
        Those of the eras, or none if they are not known.
    """

    spectra: Sequence[ChannelSpectrum]
    shared: SharedPeak
    neighbours: Sequence[Peak]
    luminosities: Mapping[str | None, float]

    @property
    def peak(self) -> Peak:
        return self.shared.peak

    def log_global_p(self, scope: Scope) -> float:
        """Return ln of the p-value after the trials of all the masses and widths of a `scope`."""
        local_z = self.shared.local_z
        # Noise in several yields has more maxima than noise in one, in the mass and in the width alike.
        more_maxima = max(self.shared.gain / max(local_z, 1) ** 2, 1)
        return scope.log_expected_maxima(local_z, self.peak) + float(np.log(more_maxima))

    @cached_property
    def events(self) -> tuple[float, float]:
        """The peak's events in all channels, and their error."""
        return self.shared.events_in([one.scope.spectrum for one in self.spectra])

    @cached_property
    def by_channel(self) -> list[Excess]:
        """The fit of each channel's own yield, at the joint mass and shape."""
        return [Excess(one.scope, one.measured(self.peak, self.neighbours), one.mass) for one in self.spectra]

    @cached_property
    def channels(self) -> tuple[ChannelFit, ...]:
        """The records of those fits. An excess under 3σ needs no other explanation, so it is not checked."""
        fits = []
        for spectrum, excess in zip(self.spectra, self.by_channel, strict=True):
            measurement = excess.measurement
            is_clear = measurement.local_z > np.sqrt(thresholds.FREEDOM_COST)
            fit = ChannelFit(
                era=spectrum.channel.era,
                category=spectrum.channel.category,
                signal_events=float(excess.counts.sum()),
                signal_events_error=measurement.error_of_events(excess.scope.spectrum),
                local_z=measurement.local_z,
                flags=tuple(flags_of(checks_of(excess))) if is_clear else (),
                spectrum=fitted_spectrum_of(excess),
            )
            fits.append(fit)
        return tuple(fits)

    def checks(self, *, is_step_known: bool = False) -> tuple[Check, ...]:
        """Make the checks that only a peak in several channels needs. Their sum may have shown a step there."""
        checks = [flagged_channels([(fit.local_z, bool(fit.flags)) for fit in self.channels])]
        if self.shared.local_z > np.sqrt(thresholds.FREEDOM_COST):
            checks.append(edge_in_channels(self.by_channel, is_step_known=is_step_known))
        if self._by_era is not None:
            checks.append(eras_differ(self._by_era))
        return tuple(checks)

    @property
    def era_agreement(self) -> float | None:
        """The p-value of the eras' yields, if there are several."""
        return None if self._by_era is None else agreement_of(self._by_era)

    @cached_property
    def _by_era(self) -> EraYields | None:
        categories = _numbered([fit.category for fit in self.channels])
        if len(set(categories)) == len(categories):
            return None
        measured = [one.measurement for one in self.by_channel]
        ways_to_share = [shares_of_background(measured, categories, [one.size for one in self.spectra])]
        if self.luminosities:
            sizes = np.array([self.luminosities.get(fit.era, 1.0) for fit in self.channels])
            ways_to_share.append(sizes / np.bincount(categories, sizes)[categories])
        events, errors = np.array([(fit.signal_events, fit.signal_events_error) for fit in self.channels]).T
        eras = _numbered([fit.era for fit in self.channels])
        return EraYields(np.array(eras), np.array(categories), events, errors, ways_to_share)


def joint_excess(
    spectra: Sequence[ChannelSpectrum],
    start: Peak,
    neighbours: Sequence[Peak],
    luminosities: Mapping[str | None, float],
    *,
    by_category: bool,
) -> JointExcess | None:
    """Fit a peak near `start`, with one yield or with one `by_category`. None means that no channel holds it."""
    found = None
    for _ in range(_MOST_ROUNDS):
        holding = [one for one in spectra if one.holds(start)]
        if not holding:
            return None
        measured = [one.measured(start, neighbours) for one in holding]
        groups = _numbered([one.channel.category if by_category else None for one in holding])
        widest = max(holding, key=lambda one: one.scope.spectrum.span).scope
        peak = widest.freed_peak(start, at_resolution=widest.is_at_resolution(start))
        shares = shares_of_background(measured, groups, [one.size for one in holding])
        shared = fit_together(measured, groups, shares, peak)
        found = JointExcess(holding, shared, neighbours, luminosities)
        if is_alike(start, shared.peak):
            break
        start = shared.peak
    return found


def _numbered(names: Sequence[str | None]) -> list[int]:
    distinct = list(dict.fromkeys(names))
    return [distinct.index(name) for name in names]
