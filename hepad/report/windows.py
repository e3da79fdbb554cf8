"""The figures of the counts in windows."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from scipy.special import ndtr

from hepad.core.arrays import Floats
from hepad.report.axes import (
    between,
    canvas,
    count_scale,
    counts_with_pulls,
    frame,
    legend,
    log_scale,
    p_value_scale,
    points,
    prepared,
    steps,
)
from hepad.report.labels import name_axis, stamp
from hepad.report.style import MARKERS
from hepad.searches.result import SearchRecord
from hepad.searches.windows.injection import Injection
from hepad.searches.windows.sculpting import Spectrum
from hepad.searches.windows.toys import Calibration

_CENTRE = "Window's centre, "
_CUTS = "Share of the template that the cut keeps"
_OVERLAID_Z = 2.0


def _percent(share: float) -> str:
    return f"{100 * share:g}%"


def _room_for_cuts(result: SearchRecord) -> float:
    return 0.1 + 0.055 * -(-len(result.windows[0].working_points) // 4)


def _by_working_point(result: SearchRecord, axes: Axes, values: Floats) -> None:
    """`values` are by window, then by working point."""
    centres = np.array([(window.low + window.high) / 2 for window in result.windows])
    order = np.argsort(centres)
    for k, point in enumerate(result.windows[0].working_points):
        axes.plot(centres[order], values[order, k], marker=MARKERS[k % len(MARKERS)], label=_percent(point.efficiency))
    name_axis(axes.xaxis, result.labels, result.mass, before=_CENTRE)
    legend(axes, _CUTS, columns=4)


def significance(result: SearchRecord) -> Figure:
    """Draw each window's local p-values."""
    figure, axes = canvas(result.labels)
    z = np.array([[point.local_z for point in window.working_points] for window in result.windows], float)
    _by_working_point(result, axes, p_value_scale(axes, z.max(), room=_room_for_cuts(result))(z))
    return figure


def sensitivity(result: SearchRecord) -> Figure:
    """Draw the excess that each window would need."""
    figure, axes = canvas(result.labels)
    needed = np.array([[point.excess_for_5_sigma for point in window.working_points] for window in result.windows])
    _by_working_point(result, axes, needed)
    low, high = needed.min() / 1.3, needed[np.isfinite(needed)].max() * 1.2
    log_scale(axes.yaxis, low, low * (high / low) ** (1 / (1 - _room_for_cuts(result))))
    axes.set_ylabel("Excess after the cut for 5σ local")
    return figure


def spectra(result: SearchRecord, spectrum: Spectrum) -> Figure:
    """Draw the masses after the best window's cut, or in a blind search those expected before any cut."""
    edges, before, after = spectrum.edges, spectrum.before, spectrum.after
    if (best := result.best) is None or after is None:
        figure, axes = canvas(result.labels)
        if result.fingerprint:
            steps(axes, edges, before, label="Expected from a stiff fit, before any cut")
        else:  # releases up to 0.2.0 stored the data
            points(axes, edges, before, "Data before any cut")
        count_scale(axes, before.min(), before.max() + np.sqrt(before.max() + 1), room=0.15)
        axes.set(ylabel="Events / bin", xlim=edges[[0, -1]])
        name_axis(axes.xaxis, result.labels, result.mass)
        legend(axes)
        return figure

    inside, point = best.window.contains((edges[1:] + edges[:-1]) / 2), best.best_point
    scaled = before * point.expected / max(before[inside].sum(), 1)
    background = scaled, scaled * point.error / point.expected, "Template's share"
    if fit := spectrum.fit:
        background = fit.curve, fit.errors, f"Dijet fit, {fit.parameters} parameters"
    signal, excess = None, (after - background[0])[inside].sum()
    peaks = [one for one in result.candidates if one.global_z >= _OVERLAID_Z and best.low <= one.mass < best.high]
    if peaks and peaks[0].width > 0 and excess > 0:
        shape = np.diff(ndtr((edges - peaks[0].mass) / peaks[0].width))
        signal = shape * excess / shape[inside].sum(), "Plus the peak"
    figure, top, bottom = counts_with_pulls(result.labels, edges, after, background, signal)
    if fit:
        steps(top, edges, scaled, color="0.4", linestyle=":", label="Template's share")
    top.axvspan(*best.window, ymax=0.66, color="0.92", zorder=0, label="Best window")
    legend(top, f"After the cut that keeps {_percent(point.efficiency)}")
    name_axis(bottom.xaxis, result.labels, result.mass)
    return figure


def closure(result: SearchRecord) -> Figure:
    """Draw each window's excess over its template, and the correction that the other windows ask for."""
    cuts = len(result.windows[0].working_points)
    figure, margins = frame(8, height := 2.3 + 1.9 * cuts, right=0.6, top=0.95)
    windows = sorted(result.windows, key=lambda window: window.low + window.high)
    centres = [(window.low + window.high) / 2 for window in windows]
    panels = figure.subplots(cuts, squeeze=False, gridspec_kw=margins | {"hspace": 0.08})[:, 0]
    for k, axes in enumerate(panels):
        own = [window.working_points[k] for window in windows]
        numbers = [(p.observed, p.expected, p.statistical_error, p.nonclosure) for p in own]
        observed, b, error, applied = np.array(numbers, float).T
        raw = b / (1 + applied)
        excess, noise = observed / raw - 1, np.sqrt(1 / raw + (error / b) ** 2)
        prepared(axes, 4, minor=0).axhspan(-0.1, 0.1, color="0.9", label="±10%")
        axes.vlines(centres, excess - noise, excess + noise, color="black", linewidth=1.5)
        axes.plot(centres, excess, "o", color="black", label="This window")
        axes.plot(centres, applied, color="C1", marker="_", markersize=16, label="Applied, from others")
        axes.margins(y=0.2)
        axes.tick_params(labelbottom=k == cuts - 1)
        look = {"rotation": 270, "va": "center", "fontsize": 15}
        axes.text(1.015, 0.5, f"Cut {_percent(own[0].efficiency)}", look, transform=axes.transAxes)
    name_axis(axes.xaxis, result.labels, result.mass, before=_CENTRE)
    figure.supylabel("Data / template − 1", fontsize=19)
    place = {"loc": "upper center", "bbox_to_anchor": (0.55, 1 - 0.02 / height), "ncols": 3, "columnspacing": 1}
    figure.legend(*axes.get_legend_handles_labels(), **place)
    stamp(panels[0], result.labels)
    return figure


def toys(result: SearchRecord, calibration: Calibration) -> Figure:
    """Draw the largest local significance of each toy, and that of the data."""
    figure, axes = canvas(result.labels)
    counts, edges = np.histogram(calibration.largest_z, "auto")
    label = f"{len(calibration.largest_z):,} toys without signal"
    between(axes, edges, np.zeros(len(counts)), counts, alpha=0.7, label=label)
    if result.best and result.best.local_z is not None:
        axes.axvline(result.best.local_z, color="C1", ymax=0.82, label="Data")
    axes.set(xlabel="Largest local significance", ylabel="Toys", ylim=(0, 1.3 * counts.max()))
    axes.yaxis.get_major_locator().set_params(integer=True, min_n_ticks=2)  # type: ignore[call-arg]
    legend(axes)
    return figure


def injection(result: SearchRecord, found: Injection) -> Figure:
    """Draw the local significance against the strength of the injected signal."""
    figure, axes = canvas(result.labels)
    low, median, high = np.percentile(found.local_z, [16, 50, 84], axis=1)
    axes.plot(found.strengths, median, marker="o", label=f"Median of {found.local_z.shape[1]} retrainings")
    axes.fill_between(found.strengths, low, high, alpha=0.25, linewidth=0, label="68% band")
    axes.axhline(5, color="0.6", linestyle=":")
    axes.set(xlabel="Injected S / √B in the window", ylabel="Local significance")
    axes.set(xlim=(0, 1.05 * found.strengths[-1]), ylim=(0, 1.25 * max(high.max(), 5)))
    legend(axes)
    return figure
