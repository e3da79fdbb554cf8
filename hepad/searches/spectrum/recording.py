"""Turn the fitted models into the plain records that a result holds."""

from collections.abc import Collection, Sequence

import numpy as np

from hepad.core.arrays import Array, Floats
from hepad.fit.curves import events_of, in_bins, whole_background
from hepad.fit.hunt import Peaks
from hepad.fit.scope import Scope
from hepad.fit.windows import Option
from hepad.searches.checks.excess import Excess
from hepad.searches.checks.record import Check
from hepad.searches.checks.rivals import rival_of
from hepad.searches.fit_records import BackgroundTried
from hepad.searches.spectrum.record import Curve, FittedPeak, PeakFit, SpectrumFit


def spectrum_fit_of(
    scope: Scope, found: Peaks, fits: Sequence[PeakFit], notes: Sequence[str], *, has_events: bool
) -> SpectrumFit:
    """Record the whole spectrum. With `has_events`, each candidate's peak names a column of weights."""
    spectrum = scope.spectrum
    peaks: list[FittedPeak] = []
    for measurement in sorted([*found.modelled, *found.weak], key=lambda one: one.peak.mass):
        peak = measurement.peak
        taken = [other.column for other in peaks]
        column = column_name(peak.mass, taken) if has_events and scope.is_sought(peak) else None
        peaks.append(FittedPeak(peak.mass, peak.width, measurement.local_z, events_of(spectrum, peak), column))
    background = whole_background(scope, found) - spectrum.offset
    return SpectrumFit(
        edges=spectrum.edges,
        counts=spectrum.counts - spectrum.offset,
        expected=background + sum(peak.counts for peak in peaks),
        background=background,
        dispersion=spectrum.dispersion,
        peaks=tuple(peaks),
        breaks=tuple((one.kind, one.mass) for one in sorted(found.breaks, key=lambda one: one.mass)),
        follows_reference=spectrum.reference is not None,
        notes=tuple(notes),
        unused=tuple(np.flatnonzero(~spectrum.is_used).tolist()),
        offset=spectrum.offset if spectrum.offset.any() else None,
        fits=tuple(fits),
    )


def peak_fit_of(excess: Excess, checks: Sequence[Check]) -> PeakFit:
    """Record the fit from which a candidate's numbers come, and the rival of each check that it failed."""
    measurement, spectrum = excess.measurement, excess.scope.spectrum

    def curve(bins: slice, counts: Floats) -> Curve:
        return Curve(bins.start, counts - spectrum.offset[bins])

    rivals = {}
    for check in checks:
        if not check.passed and (explanation := rival_of(excess, check)):
            rival = in_bins(spectrum, explanation.fit, excess.surroundings.family)
            rivals[check.name] = curve(rival.bins, rival.expected)
    own = in_bins(spectrum, measurement.fit, measurement.chosen.family)
    tried = [option for option in measurement.options if option is not measurement.chosen]
    return PeakFit(
        mass=excess.peak.mass,
        expected=curve(own.bins, own.expected),
        background=curve(own.bins, own.expected - excess.counts[own.bins]),
        chosen=background_tried(measurement.chosen._replace(fit=measurement.fit)),
        others_tried=tuple(map(background_tried, tried)),
        rivals=rivals,
    )


def background_tried(option: Option) -> BackgroundTried:
    """Record a window and a family of the background, with the goodness of its fit."""
    fit = option.fit
    return BackgroundTried(
        family=option.family.name,
        low=float(np.exp(option.family.low)),
        high=float(np.exp(option.family.high)),
        parameters=fit.fitted_coefficients,
        deviance=fit.deviance,
        degrees_of_freedom=fit.degrees_of_freedom,
        p=fit.p_value,
        error_factor=option.error_factor,
    )


def column_name(mass: float, taken: Collection[str | None], prefix: str = "weight") -> str:
    """Name a peak's column of weights after its mass, as weight_3p094."""
    texts = (np.format_float_positional(mass, digits, fractional=False, trim="-") for digits in range(4, 18))
    names = (f"{prefix}_{text.replace('.', 'p').replace('-', 'm')}" for text in texts)
    return next((name for name in names if name not in taken), f"{prefix}_{len(taken)}")


def event_weights(record: SpectrumFit, peak: FittedPeak, mass: Floats) -> Array:
    """Return each event's chance of belonging to a peak."""
    centres = (record.edges[1:] + record.edges[:-1]) / 2
    shares = np.interp(mass, centres, peak.counts / record.expected.clip(1e-300))
    return np.where((mass >= record.edges[0]) & (mass <= record.edges[-1]), shares, 0).astype(np.float32)
