"""The stages of the inclusive search, in order: bin, choose the background, select the peaks, and judge each."""

from dataclasses import replace

import numpy as np
from threadpoolctl import threadpool_limits

from hepad.core.arrays import Array, Floats
from hepad.core.errors import HepadError
from hepad.core.events import Events
from hepad.core.regions import Window
from hepad.io.histogram import Histogram, same_edges
from hepad.searches.candidate import Candidate
from hepad.searches.spectrum.binning import (
    LEAST_BINS,
    LEAST_EVENTS,
    bins_of_histogram,
    bins_of_masses,
    fitted_window,
    scatter_of,
)
from hepad.searches.spectrum.bins import Bins
from hepad.searches.spectrum.doubts import doubts_of, misfit_near
from hepad.searches.spectrum.feet import most_gain
from hepad.searches.spectrum.fit import Fit
from hepad.searches.spectrum.particles import Particle
from hepad.searches.spectrum.record import FittedPeak, SpectrumFit
from hepad.searches.spectrum.reference import Reference
from hepad.searches.spectrum.scan import Scope
from hepad.searches.spectrum.selection import MOST_TERMS, Selection
from hepad.searches.statistic import Experiment, Findings, Statistic

NAME = "spectrum"
_CLEARLY_BETTER, _LEAST_SUPPORTED = 30, 9


class SpectrumSearch(Statistic):
    """Find the peaks in the spectrum of all events.

    Parameters
    ----------
    searched
        The masses at which peaks are sought.
    resolution
        A peak's standard deviation over its mass, if that is known.
    reference
        A table or histogram of the background, if there is one.
    """

    def __init__(self, searched: Window, resolution: float | None = None, reference: Events | Histogram | None = None):
        self._searched, self._resolution, self._reference = searched, resolution, reference
        self._window = fitted_window(searched, resolution)

    def find(self, experiment: Experiment) -> Findings:
        data = experiment.data
        mass = data.mass[~_are_copies(data)]
        if isinstance(reference := self._reference, Histogram):
            counts = np.diff(np.searchsorted(mass, reference.edges)).astype(float)
            binned = reference._replace(name="the data", values=counts, variances=counts)
            bins, copies = bins_of_histogram(binned, self._window, self._resolution), 0
        else:
            bins, copies = bins_of_masses(mass, self._window, self._resolution) or (None, 0)
        copies += len(data) - len(mass)
        notes = _left_out(copies, "rows that seem to be copies of others")
        if bins is not None:
            if (factor := bins.dispersion.max()) > 1:
                notes.append(f"Many rows seem to be copies of others, so each count's variance is × {factor:.2g}")
            inside = mass[self._searched.rows(mass)]
            outside = np.sum((inside < np.exp(bins.edges[0]) * 0.9) | (inside > np.exp(bins.edges[-1]) * 1.1))
            notes += _left_out(outside, "masses that lie at its ends or far beyond")
        notes += _left_out(np.searchsorted(mass, 0, side="right"), "masses of 0 or less")
        found = self._search(bins, notes, mass)
        if (record := found.details.get("spectrum_fit")) is None:
            return found
        return replace(
            found, columns={peak.column: _weights(record, peak, data.mass) for peak in record.peaks if peak.column}
        )

    def find_in(self, histogram: Histogram) -> Findings:
        """Search a histogram of the data, in place of its events."""
        if isinstance(reference := self._reference, Histogram) and not same_edges(reference.edges, histogram.edges):
            raise HepadError(f"{reference.name}: its bins differ from those of {histogram.name}; bin both alike")
        unfit = histogram.values[histogram.edges[:-1] <= 0].sum()
        notes = _left_out(unfit, "events in bins that start at 0 or below")
        return self._search(bins_of_histogram(histogram, self._window, self._resolution), notes, None)

    def _search(self, bins: Bins | None, notes: list[str], mass: Floats | None) -> Findings:
        low, high = np.log(np.maximum(self._searched, 1e-300))
        if bins is None or not bins.edges[0] < high or not low < bins.edges[-1]:
            needs = f"{LEAST_EVENTS} events and {LEAST_BINS + 2} different masses above 0 in or near the range"
            return Findings(flags={"no_spectrum": f"the spectrum was not searched, since that needs {needs}"})
        flags = {}
        if (scatter := scatter_of(bins)) > 1:
            bins = replace(bins, dispersion=scatter * bins.dispersion)
            cause = f"the spectrum's bins scatter with {scatter:.2g} times the variance of counts"
            flags["overdispersed"] = f"{cause}, so its errors are enlarged; look for copied rows or weights"
        reference = None if self._reference is None else Reference.of(self._reference, bins.edges)
        with threadpool_limits(1):  # the matrices are small, and their sums then have one order on any machine
            selection = self._selection(Scope(bins, low, high, self._resolution), reference, notes).run()
            particles = selection.particles()
        fit, scope, candidates, peaks = selection.best, selection.scope, list[Candidate](), list[FittedPeak]()
        if len(fit.model.terms) >= MOST_TERMS:
            flags["crowded_spectrum"] = f"the fit reached its {MOST_TERMS} peaks and breaks; search a narrower range"
        for particle, test in sorted(particles, key=lambda pair: pair[0].position):
            if (most := most_gain(fit, particle)) < min(test.gain, _LEAST_SUPPORTED):
                continue  # it only mends the shape of the background
            gain = np.clip(test.gain, 0, most) / misfit_near(fit, particle).factor
            found = _candidate(particle, scope, gain, doubts_of(fit, particle, test, scope, reference, mass))
            is_sought = bool(low <= particle.position < high)
            candidates += [found] * is_sought
            column = _column(found.mass, peaks) if is_sought and mass is not None else None
            peaks.append(FittedPeak(found.mass, found.width, float(np.sqrt(gain)), particle.counts, column))
        return Findings(candidates, flags, details={"spectrum_fit": _record(fit, peaks, notes)})

    def _selection(self, scope: Scope, reference: Reference | None, notes: list[str]) -> Selection:
        free = Selection(scope)
        if reference is None:
            return free
        shaped = reference.as_shape(scope.bins, scope.low, scope.high)
        if isinstance(shaped, Bins):
            selection = Selection(replace(scope, bins=shaped))
            without = Selection(replace(scope, bins=replace(shaped, reference=None)))
            if selection.best.score < without.best.score + _CLEARLY_BETTER:
                return selection
            shaped = "a smooth curve fits the data far better"
        notes.append(f"The spectrum's background does not follow the template, since {shaped}")
        return free


def _left_out(count: float | np.integer, what: str) -> list[str]:
    return [f"The spectrum leaves out {what}: {count:,.0f}"] if count > 0 else []


def _are_copies(data: Events) -> Array:
    """Mark each event that has the mass and the key of another, if the keys tell events of one mass apart at all."""
    is_copy, is_tie = np.zeros(len(data), bool), np.diff(data.mass) == 0
    if not is_tie.any() or (data.keys[1:] == data.keys[:-1])[is_tie].all():
        return is_copy  # the gaps between the masses must then tell
    tied = np.flatnonzero(np.r_[is_tie, False] | np.r_[False, is_tie])
    tied = tied[np.lexsort((data.keys[tied], data.mass[tied]))]
    is_copy[tied[1:]] = (np.diff(data.mass[tied]) == 0) & (np.diff(data.keys[tied]) == 0)
    return is_copy


def _candidate(particle: Particle, scope: Scope, gain: float, flags: dict[str, str]) -> Candidate:
    mass = float(np.exp(particle.position))
    return Candidate(
        mass=mass,
        mass_error=float(mass * particle.position_error),
        width=float(mass * particle.width),
        width_error=float(mass * particle.width * particle.log_width_error)
        if particle.log_width_error > 1e-9
        else None,
        signal_events=float(particle.counts.sum()),
        signal_events_error=float(particle.events_error),
        log_p=scope.log_p(gain, particle.position, particle.width),
        flags=flags,
        statistic=NAME,
    )


def _column(mass: float, others: list[FittedPeak]) -> str:
    """Name a peak's column of weights after its mass, as weight_3p094."""
    digits = (np.format_float_positional(mass, count, fractional=False, trim="-") for count in range(4, 18))
    names = (f"weight_{text.replace('.', 'p')}" for text in digits)
    return next(name for name in names if name not in [peak.column for peak in others])


def _weights(record: SpectrumFit, peak: FittedPeak, mass: Floats) -> Array:
    centres = (record.edges[1:] + record.edges[:-1]) / 2
    shares = np.interp(mass, centres, peak.counts / record.expected)
    return np.where((mass >= record.edges[0]) & (mass <= record.edges[-1]), shares, 0).astype(np.float32)


def _record(fit: Fit, peaks: list[FittedPeak], notes: list[str]) -> SpectrumFit:
    bins = fit.model.bins
    return SpectrumFit(
        edges=np.exp(bins.edges),
        counts=bins.counts,
        expected=fit.total,
        background=np.maximum(fit.total - sum(peak.counts for peak in peaks), fit.background),
        dispersion=bins.dispersion,
        peaks=tuple(peaks),
        breaks=tuple(
            (one.kind, float(np.exp(one.position))) for one in sorted(fit.model.breaks, key=lambda one: one.position)
        ),
        follows_reference=bins.reference is not None,
        notes=tuple(notes),
    )
