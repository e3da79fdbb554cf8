"""The figure of one candidate's own fit, with the rival of each check that it failed."""

from dataclasses import replace
from itertools import cycle
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from hepad.report.axes import frame, linear_scale, mass_scale, prepared, pull_panel
from hepad.report.labels import name_axis, stamp
from hepad.report.shown_bins import ShownBins
from hepad.report.spectrum_panels import BACKGROUND, FIT, density_scale, draw_curve, draw_data, line_of, shade_unused
from hepad.report.style import literal
from hepad.searches.candidate import Candidate, peak_window
from hepad.searches.result import SearchRecord
from hepad.searches.spectrum.record import Curve, PeakFit, SpectrumFit

_FEWEST_POINTS, _MOST_POINTS = 15, 50
_REACH = 16  # widths on each side, beyond which a wide window is not drawn
_LEAST_BINS = 10  # on each side
_NEAR = 3  # widths; the data within them set the scale of the excess
_RIVALS: tuple[dict[str, Any], ...] = (
    {"color": "C2", "linewidth": 2.6},
    {"color": "C3", "linewidth": 2.0, "linestyle": "-."},
    {"color": "C4", "linewidth": 2.4, "linestyle": ":"},
)


def peak_figure(result: SearchRecord, spectrum: SpectrumFit, candidate: Candidate, fit: PeakFit) -> Figure:
    """Draw the fit around its peak in three panels: the events, the same less the background, and the pulls."""
    figure, margins = frame(10, 9.2, right=0.4, top=1.25 if fit.rivals else 0.95)
    panels = figure.subplots(3, sharex=True, height_ratios=(2.6, 1.7, 1), gridspec_kw=margins | {"hspace": 0.06})
    top, middle, bottom = map(prepared, panels)
    fit = _around_peak(spectrum, candidate, fit)
    shown = _shown_bins(spectrum, candidate, fit)
    _draw_events(top, result, spectrum, fit, shown, room=0.08)

    draw_data(middle, shown, less=shown.joined(fit.background.counts))
    for curve, look in _curves(fit):
        draw_curve(middle, spectrum, _less_background(curve, fit.background), **look | {"label": None})
    _excess_scale(middle, spectrum, shown, candidate, fit)
    pull_panel(bottom, shown.edges, shown.pulls)
    _mass_axis(bottom, result, spectrum, fit)

    shade_unused(middle, shown)
    shade_unused(bottom, shown)
    figure.legend(loc="upper center", ncols=3 if fit.rivals else 4, columnspacing=1.2, labelspacing=0.25, fontsize=14)
    stamp(top, result.labels)
    return figure


def draw_peak(axes: Axes, result: SearchRecord, spectrum: SpectrumFit, candidate: Candidate, fit: PeakFit) -> None:
    """Draw the first panel of `peak_figure` alone, with its legend inside."""
    fit = _around_peak(spectrum, candidate, fit)
    _draw_events(axes, result, spectrum, fit, _shown_bins(spectrum, candidate, fit), room=0.2)
    _mass_axis(axes, result, spectrum, fit)
    axes.legend()


def _shown_bins(spectrum: SpectrumFit, candidate: Candidate, fit: PeakFit) -> ShownBins:
    events = np.sum(np.abs(spectrum.counts / spectrum.dispersion)[fit.expected.bins])
    points = np.clip(2 * np.sqrt(events), _FEWEST_POINTS, _MOST_POINTS)
    peaks = [(candidate.mass, candidate.width), *((one.mass, one.width) for one in spectrum.peaks if one.local_z > 4)]
    return ShownBins.of(spectrum, fit.expected, points, peaks)


def _curves(fit: PeakFit) -> list[tuple[Curve, dict[str, Any]]]:
    """Return the fit, its background and its rivals, each with its look."""
    curves = [(fit.expected, FIT | {"label": "Fit"}), (fit.background, BACKGROUND | {"label": "Background"})]
    for (name, rival), look in zip(fit.rivals.items(), cycle(_RIVALS)):
        curves.append((rival, look | {"label": literal(f"Rival: {name}"), "zorder": 3}))
    return curves


def _draw_events(
    axes: Axes, result: SearchRecord, spectrum: SpectrumFit, fit: PeakFit, shown: ShownBins, room: float
) -> None:
    density_scale(axes, result, shown, line_of(spectrum, fit.expected)[1], room)
    draw_data(axes, shown, label="Data")
    for curve, look in _curves(fit):
        draw_curve(axes, spectrum, curve, **look)
    shade_unused(axes, shown, "Not fitted")


def _mass_axis(axes: Axes, result: SearchRecord, spectrum: SpectrumFit, fit: PeakFit) -> None:
    mass_scale(axes, *spectrum.edges[[fit.expected.bins.start, fit.expected.bins.stop]])
    name_axis(axes.xaxis, result.labels, result.mass)


def _around_peak(spectrum: SpectrumFit, candidate: Candidate, fit: PeakFit) -> PeakFit:
    """Return the fit with only those bins of its curves that are drawn."""
    first, last = np.searchsorted(spectrum.edges, peak_window(candidate, _REACH))
    own = np.searchsorted(spectrum.edges, candidate.mass)
    expected = _within(fit.expected, slice(min(first, own - _LEAST_BINS), max(last, own + _LEAST_BINS)))
    rivals = {name: _within(curve, expected.bins) for name, curve in fit.rivals.items()}
    return replace(fit, expected=expected, background=_within(fit.background, expected.bins), rivals=rivals)


def _within(curve: Curve, bins: slice) -> Curve:
    first = max(curve.first_bin, bins.start)
    last = max(first, bins.stop)
    return Curve(first, curve.counts[first - curve.first_bin : last - curve.first_bin])


def _less_background(curve: Curve, background: Curve) -> Curve:
    """Return the difference in the bins that both have."""
    shared = _within(curve, background.bins)
    return Curve(shared.first_bin, shared.counts - _within(background, shared.bins).counts)


def _excess_scale(axes: Axes, spectrum: SpectrumFit, shown: ShownBins, candidate: Candidate, fit: PeakFit) -> None:
    """Fit the scale to the peak. On a steep spectrum, the scatter far from it would dwarf it."""
    window = peak_window(candidate, _NEAR)
    is_near = shown.is_used & (shown.edges[1:] > window.low) & (shown.edges[:-1] < window.high)
    excess = shown.counts - shown.joined(fit.background.counts)
    _, peak = line_of(spectrum, _less_background(fit.expected, fit.background))
    least = np.min(((excess - shown.errors[0]) / shown.widths)[is_near], initial=0)
    most = np.max(((excess + shown.errors[1]) / shown.widths)[is_near], initial=np.nanmax(peak))
    margin = (most - least) / 6
    axes.set(ylim=(least - margin, most + margin), ylabel="Data − bkg.")
    linear_scale(axes.yaxis, 4)
