"""The stages of the search among all events, in order: bin, find and measure the peaks, and check each."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits

from hepad.core.arrays import Floats, Mask
from hepad.core.errors import HepadError, listing, warn_of
from hepad.core.events import Events
from hepad.core.regions import Window
from hepad.fit.bias import biases_of
from hepad.fit.binning import Binned, bin_histogram, bin_masses, fitted_window
from hepad.fit.density import as_counts
from hepad.fit.hunt import MOST_ROUNDS, Peaks, find_peaks
from hepad.fit.line_shape import LineShape
from hepad.fit.reference import Reference
from hepad.fit.scope import Scope
from hepad.fit.spectrum import MassSpectrum
from hepad.io.histogram import Histogram, same_edges
from hepad.searches.candidate import Candidate
from hepad.searches.checks.excess import Excess
from hepad.searches.checks.table import checks_of, flags_of
from hepad.searches.settings import Settings
from hepad.searches.spectrum.recording import event_weights, peak_fit_of, spectrum_fit_of
from hepad.searches.statistic import Experiment, Findings, Statistic

NAME = "spectrum"
MOST_BIAS_TOYS = 1000
_LEAST_MASS_IN_GEV = 50  # a spectrum for the dijet formula that ends below it is likely in TeV


class Hunted(NamedTuple):
    """A spectrum with all that was found in it. `excesses` are those in the searched range, the strongest first."""

    scope: Scope
    found: Peaks
    excesses: list[Excess]
    mass: Floats | None


class SpectrumSearch(Statistic):
    """Find the peaks in the spectrum of all events.

    Parameters
    ----------
    settings
        The search's settings.
    reference
        A table or histogram of the background, if there is one.
    line_shape
        The shape of the signal, if the user gave one.
    sharing
        All the data that the reference serves, over those that are searched here.
    """

    def __init__(
        self,
        settings: Settings,
        reference: Events | Histogram | None = None,
        line_shape: LineShape | None = None,
        sharing: float = 1.0,
    ) -> None:
        self._settings, self._sharing = settings, sharing
        self._reference = as_counts(reference) if isinstance(reference, Histogram) else reference
        self._line_shape = line_shape
        self._resolution = settings.resolution if line_shape is None else line_shape.relative_width
        self._window = fitted_window(settings.range, self._resolution)

    def find(self, experiment: Experiment) -> Findings:
        data = experiment.data
        found = self._search(*self.binned_events(data))
        if (record := found.details.get("spectrum_fit")) is None:
            return found
        columns = {peak.column: event_weights(record, peak, data.mass) for peak in record.peaks if peak.column}
        names = {peak.mass: peak.column for peak in record.peaks}
        candidates = [replace(one, column=names.get(one.mass)) for one in found.candidates]
        return replace(found, candidates=candidates, columns=columns)

    def find_in(self, histogram: Histogram) -> Findings:
        """Search a histogram of the data, in place of its events."""
        return self._search(self.binned_histogram(histogram), None)

    def binned_events(self, data: Events, grid: Floats | None = None) -> tuple[Binned, Floats]:
        """Return the spectrum of some events, and the masses of those that are no copies. `grid` gives its edges."""
        mass = data.mass[~_are_copies(data)]
        if isinstance(self._reference, Histogram):
            counts = np.diff(np.searchsorted(mass, self._reference.edges)).astype(float)
            histogram = Histogram("the data", "", self._reference.edges, counts, counts, [], np.ones(len(counts), bool))
            histogram = _without_gaps_of(self._reference, histogram)
            binned = bin_histogram(histogram, self._window, self._resolution, self._settings.masks)
        else:
            binned = bin_masses(mass, self._window, self._resolution, self._settings.masks, grid)
        if copies := len(data) - len(mass):
            binned.notes.insert(0, f"The spectrum leaves out rows that repeat another event: {copies:,}")
        return binned, mass

    def binned_histogram(self, histogram: Histogram) -> Binned:
        """Return the spectrum of a histogram."""
        if isinstance(reference := self._reference, Histogram):
            if not same_edges(reference.edges, histogram.edges):
                raise HepadError(f"{reference.name}: its bins differ from those of {histogram.name}; bin both alike")
            histogram = _without_gaps_of(reference, histogram)
        return bin_histogram(histogram, self._window, self._resolution, self._settings.masks)

    def hunted(self, binned: Binned, mass: Floats | None) -> Hunted | None:
        """Find a spectrum's peaks and breaks, or return None if it cannot be searched. Its notes and flags grow."""
        spectrum, notes, flags = binned
        if spectrum is None:
            return None
        if not self._settings.range.overlaps(Window(spectrum.edges[0], spectrum.edges[-1])):
            flags["no_spectrum"] = "the spectrum was not searched, since none of it lies in the range"
            return None
        scope = self.scope_of(spectrum)
        reference = None
        if self._reference is not None:
            reference = Reference.of(self._reference, scope.spectrum.edges, self._sharing)
            scope = _following(scope, reference, notes)
        found = find_peaks(scope)
        if not found.is_complete:
            flags["crowded_spectrum"] = f"the fit stopped after {MOST_ROUNDS} peaks and breaks; search a narrower range"
        sought = sorted((one for one in found.all if scope.is_sought(one.peak)), key=lambda one: one.log_global_p)
        return Hunted(scope, found, [Excess(scope, measurement, mass, reference) for measurement in sought], mass)

    def _search(self, binned: Binned, mass: Floats | None) -> Findings:
        with threadpool_limits(1):  # the matrices are small, and their sums then have one order on any machine
            if (hunted := self.hunted(binned, mass)) is None:
                return Findings(flags=binned.flags)
            scope, found, excesses, _ = hunted
            candidates = [_candidate(excess) for excess in excesses]
            fits = [peak_fit_of(excess, one.checks) for excess, one in zip(excesses, candidates, strict=True)]
            if self._settings.toys and fits:
                toys = min(self._settings.toys, MOST_BIAS_TOYS)
                biases = biases_of(scope, excesses[0].measurement, self._settings.sqrt_s, toys, self._settings.seed)
                fits[0] = replace(fits[0], biases=tuple(biases))
            record = spectrum_fit_of(scope, found, fits, binned.notes, has_events=mass is not None)
        return Findings(candidates, binned.flags, details={"spectrum_fit": record})

    def scope_of(self, spectrum: MassSpectrum) -> Scope:
        """Return which peaks are sought in a spectrum, and on which kind of background."""
        scope = Scope(spectrum, self._settings.range, self._resolution, self._line_shape)
        if self._settings.options.fit != "dijet":
            return scope
        sqrt_s = self._settings.sqrt_s
        if self._settings.options.sqrt_s is None and spectrum.edges[-1] < _LEAST_MASS_IN_GEV:
            cause = f"the dijet formula takes √s = {sqrt_s:g}, but the masses end at {spectrum.edges[-1]:.3g}"
            warn_of([f"{cause}; give `sqrt_s=` in their unit"])
        return scope.with_dijet_formula(sqrt_s)


def _following(scope: Scope, reference: Reference, notes: list[str]) -> Scope:
    """Give the background the reference's shape if that is safe. If it is not, add a note with the reason."""
    shaped = reference.as_shape(scope)
    if isinstance(shaped, str):
        notes.append(f"The spectrum's background does not follow the template, since {shaped}")
        return scope
    return replace(scope, spectrum=shaped)


def _without_gaps_of(reference: Histogram, data: Histogram) -> Histogram:
    """Leave out the data's bins in the reference's gaps, where they would be an excess over nothing."""
    known = np.flatnonzero(reference.is_used)
    is_gap = data.is_used & ~reference.is_used
    is_gap[: known[0]] = False
    is_gap[known[-1] :] = False
    if not is_gap.any():
        return data
    borders = data.edges[np.diff(np.r_[False, is_gap, False])].reshape(-1, 2)
    gaps = listing([f"{low:g} to {high:g}" for low, high in borders])
    return data._replace(
        values=np.where(is_gap, 0, data.values),
        variances=np.where(is_gap, 0, data.variances),
        is_used=data.is_used & ~is_gap,
        notes=(*data.notes, f"The spectrum leaves out the masses that the template lacks: {gaps}"),
    )


def _are_copies(data: Events) -> Mask:
    """Mark each event that has the mass and the key of another, if the keys tell events of one mass apart at all."""
    is_copy = np.zeros(len(data), bool)
    is_tie = np.diff(data.mass) == 0
    if not is_tie.any() or (data.keys[1:] == data.keys[:-1])[is_tie].all():
        return is_copy  # the gaps between the masses must then tell
    tied = np.flatnonzero(np.r_[is_tie, False] | np.r_[False, is_tie])
    tied = tied[np.lexsort((data.keys[tied], data.mass[tied]))]
    is_copy[tied[1:]] = (np.diff(data.mass[tied]) == 0) & (np.diff(data.keys[tied]) == 0)
    return is_copy


def _candidate(excess: Excess) -> Candidate:
    measurement = excess.measurement
    checks = checks_of(excess)
    return Candidate(
        mass=excess.peak.mass,
        mass_error=measurement.error_of("mass"),
        width=excess.peak.width,
        width_error=measurement.error_of("width"),
        signal_events=float(excess.counts.sum()),
        signal_events_error=measurement.error_of_events(excess.scope.spectrum),
        local_z=measurement.local_z,
        log_p=measurement.log_global_p,
        checks=checks,
        flags=flags_of(checks),
        statistic=NAME,
    )
