"""The figure of the whole spectrum, with its fit, its pulls and the candidates."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from hepad.report.axes import frame, mass_scale, prepared, pull_panel
from hepad.report.candidates import digits
from hepad.report.labels import name_axis, stamp
from hepad.report.shown_bins import ShownBins
from hepad.report.spectrum_panels import BACKGROUND, FIT, density_scale, draw_curve, draw_data, line_of, shade_unused
from hepad.searches.result import SearchRecord
from hepad.searches.spectrum.record import Curve, SpectrumFit

_FEWEST_POINTS, _MOST_POINTS = 25, 130
_LEAST_MARKED_Z = 2  # global
_CLEAR_Z = 4  # local; bins stay fine across such a peak, to show its shape
_LABEL_SHARE = 0.025  # of the panel's width, which a candidate's label takes


def spectrum_figure(result: SearchRecord, fit: SpectrumFit) -> Figure:
    """Draw the events for each unit of mass with the fit above, and the pulls below."""
    figure, margins = frame(12, 7.9, right=0.4, top=0.95)
    panels = figure.subplots(2, sharex=True, height_ratios=(3.2, 1), gridspec_kw=margins | {"hspace": 0.04})
    top, bottom = map(prepared, panels)
    expected = Curve(0, fit.expected)
    points = np.clip(2 * np.sqrt(np.sum(np.abs(fit.counts) / fit.dispersion)), _FEWEST_POINTS, _MOST_POINTS)
    shown = ShownBins.of(fit, expected, points, [(one.mass, one.width) for one in fit.peaks if one.local_z > _CLEAR_Z])
    _, heights = line_of(fit, expected)
    is_marked = any(one.global_z >= _LEAST_MARKED_Z for one in result.candidates)

    density_scale(top, result, shown, heights, room=0.33 if is_marked else 0.08)
    draw_data(top, shown, label="Data")
    draw_curve(top, fit, expected, label="Fit", **FIT)
    draw_curve(top, fit, Curve(0, fit.background), label="Background", **BACKGROUND)
    pull_panel(bottom, shown.edges, shown.pulls)
    mass_scale(bottom, shown.edges[0], shown.edges[-1])
    name_axis(bottom.xaxis, result.labels, result.mass)

    _shade_sidebands(top, result, fit)
    shade_unused(top, shown, "Not fitted")
    shade_unused(bottom, shown)
    _mark_breaks(top, fit)
    _mark_candidates(top, result, shown)
    figure.legend(loc="upper center", ncols=6, columnspacing=1.2)
    stamp(top, result.labels)
    return figure


def _shade_sidebands(axes: Axes, result: SearchRecord, fit: SpectrumFit) -> None:
    label: str | None = "Sideband"
    for low, high in ((fit.edges[0], result.range.low), (result.range.high, fit.edges[-1])):
        if high - low > 1e-3 * high:
            axes.axvspan(low, high, color="0.93", zorder=0, label=label)
            label = None


def _mark_breaks(axes: Axes, fit: SpectrumFit) -> None:
    kinds = ", ".join(sorted({kind for kind, _ in fit.breaks}))
    for index, (_, mass) in enumerate(fit.breaks):
        axes.axvline(mass, color="C3", linestyle=":", linewidth=1.3, label=None if index else kinds.capitalize())


def _mark_candidates(axes: Axes, result: SearchRecord, shown: ShownBins) -> None:
    marked = sorted((one for one in result.candidates if one.global_z >= _LEAST_MARKED_Z), key=lambda one: one.mass)
    to_share = axes.transScale + axes.transLimits
    points_wide = 72 * axes.get_position().width * axes.figure.figure.get_figwidth()
    heights = (shown.counts + shown.errors[1]) / shown.widths
    last = -np.inf
    for candidate in marked:
        is_near = shown.is_used & (np.abs(shown.centres - candidate.mass) < candidate.width + shown.widths / 2)
        top = (candidate.mass, np.max(heights[is_near], initial=axes.get_ylim()[0]))
        own_place = to_share.transform(top)[0]
        last = max(own_place, last + _LABEL_SHARE)  # a label makes way for its neighbour
        colour = "C1" if candidate.trusted else "0.45"
        decimals = 1 if candidate.global_z < 100 else 0
        axes.annotate(
            f"{digits(candidate.mass, 4)}, {candidate.global_z:.{decimals}f}σ",
            top,
            (points_wide * (last - own_place), 16),
            textcoords="offset points",
            arrowprops={"arrowstyle": "-", "color": colour, "shrinkB": 3},
            color=colour,
            fontsize=13,
            rotation=90,
            ha="center",
            va="bottom",
        )
