"""A search's counts and spectra as histograms, for ROOT."""

from typing import Any

import hist
import numpy as np
from numpy.typing import ArrayLike

from hepad.report.channels import shown_candidates
from hepad.report.peak_fits import shown_fits
from hepad.report.shown_bins import used_bins
from hepad.searches.fit_records import RegionSpectrum
from hepad.searches.result import SearchRecord
from hepad.searches.spectrum.record import SpectrumFit
from hepad.searches.views.stacks import Stack
from hepad.searches.windows.sculpting import Spectrum
from hepad.searches.windows.statistic import suffix


def histograms(result: SearchRecord) -> dict[str, Any]:
    """By their paths in the file. A window's have a bin for each working point, from the loosest."""
    found = _of_windows(result, result.spectrum) if result.spectrum else {}
    if result.spectrum_fit:
        found |= _of_all_events(result, result.spectrum_fit)
    for k, view in enumerate(result.regions):
        found |= {f"region_{k + 1}/{name}": one for name, one in _of_region(result, view.spectrum).items()}
    for k, stack in enumerate(result.stacks):
        found |= {f"stack_{k + 1}/{name}": one for name, one in _of_stack(stack).items()}
    for folder, candidate in shown_candidates(result):
        for k, fit in enumerate(candidate.channels):
            found |= {f"{folder}/channel_{k}/{name}": one for name, one in _of_region(result, fit.spectrum).items()}
    if comparison := result.comparison:
        folders = {f"input_{k}": one for k, one in enumerate(comparison.features)}
        for folder, one in (folders | ({"score": comparison.score} if comparison.score else {})).items():
            axis = hist.axis.Variable(one.edges, name="feature", label=one.name)
            found[f"{folder}/data"] = _filled(axis, one.data, one.data)
            found[f"{folder}/template"] = _filled(axis, one.template, one.template_variance)
    return found


def _of_all_events(result: SearchRecord, spectrum: SpectrumFit) -> dict[str, Any]:
    mass = hist.axis.Variable(spectrum.edges, name="mass", label=result.mass)
    before_subtraction = spectrum.counts if spectrum.offset is None else spectrum.counts + spectrum.offset
    found = {"inclusive/data": _filled(mass, spectrum.counts, before_subtraction.clip(0) * spectrum.dispersion)}
    curves = {"fit": spectrum.expected, "background": spectrum.background, "used": used_bins(spectrum)}
    curves |= {f"peak_{k}": peak.counts for k, peak in enumerate(spectrum.peaks)}
    found |= {f"inclusive/{name}": _filled(mass, values, 0) for name, values in curves.items()}

    for folder, _, fit in shown_fits(result):
        own = {"fit": fit.expected, "background": fit.background}
        own |= {f"rival_{name}": curve for name, curve in fit.rivals.items()}
        for name, curve in own.items():
            edges = spectrum.edges[curve.bins.start : curve.bins.stop + 1]
            window = hist.axis.Variable(edges, name="mass", label=result.mass)
            found[f"{folder}/{name}"] = _filled(window, curve.counts, 0)
    return found


def _of_region(result: SearchRecord, own: RegionSpectrum) -> dict[str, Any]:
    mass = hist.axis.Variable(own.edges, name="mass", label=result.mass)
    found = {"data": _filled(mass, own.counts, own.counts), "background": _filled(mass, own.background, own.error**2)}
    found["peak"] = _filled(mass, own.signal, 0)
    if own.outside is not None:
        found["outside"] = _filled(mass, own.outside, own.outside)
    return found


def _of_stack(stack: Stack) -> dict[str, Any]:
    """A process is named by its place, since its own name may be any text."""
    axis = hist.axis.Variable(stack.edges, name="column", label=stack.name)
    found = {f"process_{k}": _filled(axis, values, 0) for k, values in enumerate(stack.processes.values())}
    found["simulation"] = _filled(axis, sum(stack.processes.values()), stack.variance)
    if stack.data is not None:
        found["data"] = _filled(axis, stack.data, stack.data)
    return found


def _of_windows(result: SearchRecord, spectrum: Spectrum) -> dict[str, Any]:
    mass = hist.axis.Variable(spectrum.edges, name="mass", label=result.mass)
    found = {"spectrum/before": _filled(mass, spectrum.before, spectrum.before)}
    if spectrum.after is not None:
        found["spectrum/after"] = _filled(mass, spectrum.after, spectrum.after)
    if spectrum.fit:
        found["spectrum/fit"] = _filled(mass, spectrum.fit.curve, 0)
    for window in result.windows:
        points, folder = window.working_points, f"window_{suffix(window.window)}"
        axis = hist.axis.StrCategory([f"{p.efficiency:.12g}" for p in points], name="efficiency", label="Efficiency")
        found[f"{folder}/expected"] = _filled(axis, [p.expected for p in points], [p.error**2 for p in points])
        if result.best:
            observed = np.array([p.observed for p in points])
            found[f"{folder}/observed"] = _filled(axis, observed, observed)
    for k, feature in enumerate(result.features):
        axis = hist.axis.Variable(feature.edges, name="feature", label=feature.name)
        found[f"feature_{k}/data"] = _filled(axis, feature.data, feature.data)
        found[f"feature_{k}/template"] = _filled(axis, feature.template, feature.template_variance)
    return found


def _filled(axis: Any, values: ArrayLike, variances: ArrayLike) -> Any:
    histogram = hist.Hist(axis, storage=hist.storage.Weight())
    histogram[...] = np.column_stack(np.broadcast_arrays(np.asarray(values, float), variances))
    return histogram
