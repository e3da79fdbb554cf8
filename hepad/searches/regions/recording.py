"""Turn a region's fit into the plain records that a result holds, in the mass's own unit."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from hepad.core.arrays import Array, Floats
from hepad.fit.cells import Cells, nearest_edges
from hepad.searches.candidate import Candidate
from hepad.searches.checks.excess import Excess
from hepad.searches.checks.record import Check
from hepad.searches.checks.region_excess import RegionExcess
from hepad.searches.checks.table import flags_of
from hepad.searches.fit_records import RegionSpectrum
from hepad.searches.regions.fit import RegionData
from hepad.searches.spectrum.recording import background_tried

NAME = "evidence"
_SHOWN_BINS = 2 * np.arange(-12, 12.5) / 3  # their edges, in widths from the peak


def candidate_of(excess: RegionExcess, checks: Sequence[Check], data: RegionData, log_p: float) -> Candidate:
    """Describe a peak. `log_p` is ln of the scan's global p-value.

    The scan's model of the background is stiffer than the fit's. So the p-value is never smaller than the fit's own,
    which pays for the masses and widths in this one region.
    """
    measurement, peak = excess.measurement, excess.peak
    stretch = data.stretch(peak.mass)

    def error_of(name: str) -> float | None:
        error = measurement.error_of(name)
        return None if error is None else stretch * error

    boxes = excess.selection.boxes
    return Candidate(
        mass=float(data.mass_of(np.array(peak.mass))),
        mass_error=error_of("mass"),
        width=stretch * peak.width,
        width_error=error_of("width"),
        signal_events=float(excess.counts.sum()),
        signal_events_error=measurement.error_of_events(excess.scope.spectrum),
        local_z=measurement.local_z,
        log_p=max(log_p, measurement.log_global_p),
        region=boxes[0],
        other_region=boxes[1] if len(boxes) > 1 else {},
        combinations={name: dict(weights) for name, weights in excess.selection.combinations.items()},
        checks=tuple(checks),
        flags=flags_of(checks),
        statistic=NAME,
    )


def region_spectrum_of(excess: RegionExcess, data: RegionData) -> RegionSpectrum:
    """Return a region's fit in the mass's own unit, with the events outside the region."""
    fitted, spectrum = fitted_spectrum_of(excess), excess.scope.spectrum
    assert fitted.chosen is not None
    outside = np.histogram(data.mass[~excess.is_inside], spectrum.edges)[0] * spectrum.is_used
    ends = np.searchsorted(spectrum.edges, fitted.edges)
    low, high = data.mass_of(np.array([fitted.chosen.low, fitted.chosen.high])).tolist()
    return replace(
        fitted,
        edges=data.mass_of(fitted.edges),
        counts=fitted.counts.astype(np.int64),
        outside=np.diff(np.r_[0, outside.cumsum()][ends]),
        chosen=replace(fitted.chosen, low=low, high=high),
    )


def fitted_spectrum_of(excess: Excess) -> RegionSpectrum:
    """Evaluate a peak's fit in bins of two thirds of its width. The masses that no fit has seen count as empty."""
    measurement, spectrum = excess.measurement, excess.scope.spectrum
    fit, peak = measurement.fit, excess.peak
    window = fit.start.cells.starts[0], fit.start.cells.stops[-1]
    width = max(peak.relative_width, spectrum.bin_width_at(peak.mass))
    ends = np.unique(nearest_edges(spectrum, np.log(peak.mass) + width * _SHOWN_BINS).clip(*window))
    cells = Cells.between(spectrum, np.arange(ends[0], ends[-1] + 1))
    shown_bin = np.searchsorted(ends, cells.starts, side="right") - 1

    def joined(per_cell: Floats) -> Array:
        return np.bincount(shown_bin, per_cell, len(ends) - 1)

    basis = measurement.chosen.family.basis(cells.mass)
    model = replace(fit.model, cells=cells, dispersion=cells.dispersion, basis=basis)
    prediction = model.predict(model.parameters)
    slopes = np.array([joined(row) for row in prediction.slopes])
    slopes[model.places[0]] = 0  # those of the peak itself
    variances = measurement.misfit * np.sum(slopes * (fit.covariance @ slopes), axis=0)
    signal = joined(cells.events_of(peak))
    offset = joined(spectrum.offset[cells.starts])
    return RegionSpectrum(
        edges=spectrum.edges[ends],
        counts=joined(cells.counts) - offset,
        background=joined(prediction.mean) - signal - offset,
        error=np.sqrt(variances.clip(0)),
        signal=signal,
        chosen=background_tried(measurement.chosen._replace(fit=fit)),
    )
