"""The figures of the candidates: the global p-value against mass, and each region in the mass and in two features."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Rectangle
from scipy.ndimage import gaussian_filter
from scipy.special import ndtri_exp

from hepad.core.arrays import Floats, Ints
from hepad.report.axes import (
    canvas,
    count_scale,
    counts_with_pulls,
    frame,
    legend,
    linear_scale,
    log_scale,
    mass_scale,
    p_value_scale,
    prepared,
)
from hepad.report.error_bars import poisson_interval
from hepad.report.labels import name_axis, stamp
from hepad.searches.candidate import Candidate
from hepad.searches.evidence.record import Evidence
from hepad.searches.fit_records import RegionSpectrum
from hepad.searches.result import ResultRecord, SearchRecord
from hepad.searches.views.regions import Plane, RegionView

_MOST_SIGMAS = 15  # a stronger candidate would squeeze the others into a line
_CONTOURS = (0.9, 0.5)  # shares of the background


def _rows_of_sites(evidence: Evidence) -> Iterator[tuple[Ints, str]]:
    """Yield the sites of each pass over the range, with the width of the peaks that they are meant for."""
    for rows in np.split(np.arange(len(evidence.masses)), 1 + np.flatnonzero(np.diff(evidence.masses) <= 0)):
        width = np.median(evidence.widths[rows]) / np.median(np.abs(evidence.masses[rows])).clip(1e-300)
        yield rows, f"Peaks {width:.1%} wide" if width < 1 else "Peaks"


def p_values(result: SearchRecord) -> Figure:
    """Draw the evidence at each mass as a global p-value, and mark the candidates."""
    figure, axes = canvas(result.labels)
    evidence, largest = result.evidence, max((one.global_z for one in result.candidates), default=0.0)
    if evidence is not None and evidence.log_e is not None:
        z = -ndtri_exp(np.minimum(-evidence.log_e, -1e-9))
        largest = float(np.nanmax(np.r_[z, largest]))
    p_of = p_value_scale(axes, min(largest, _MOST_SIGMAS), "Global p-value", room=0.17)
    if evidence is not None and evidence.log_e is not None:
        for k, (rows, label) in enumerate(_rows_of_sites(evidence)):
            axes.plot(evidence.masses[rows], p_of(z[rows]), color=f"C{2 * k}", marker=".", label=label)
    for trusted, label, colour in ((True, "Trusted candidate", "C1"), (False, "Flagged candidate", "0.45")):
        if own := [one for one in result.candidates if one.trusted == trusted]:
            axes.plot([], [], "*", color=colour, markersize=16, label=label)
        for one in own:
            marker, size = ("v", 11) if one.global_z > _MOST_SIGMAS else ("*", 16)
            p = max(one.global_p, p_of(_MOST_SIGMAS))
            axes.plot(one.mass, p, marker, color=colour, markersize=size, clip_on=False)
    masses = [*result.range, *(one.mass for one in result.candidates)]
    mass_scale(axes, min(masses), max(masses))
    name_axis(axes.xaxis, result.labels, result.mass)
    legend(axes)
    return figure


def has_reach(evidence: Evidence) -> bool:
    """Tell whether the events that a peak would need are known at any mass."""
    return bool(len(_known(evidence.signal_for_5_sigma)))


def _known(needed: Floats) -> Floats:
    return needed[np.isfinite(needed) & (needed > 0)]


def reach(result: SearchRecord, evidence: Evidence) -> Figure:
    """Draw the events that a peak would need."""
    needed = evidence.signal_for_5_sigma
    known = _known(needed)
    figure, axes = canvas(result.labels)
    for k, (rows, label) in enumerate(_rows_of_sites(evidence)):
        axes.plot(evidence.masses[rows], needed[rows], color=f"C{2 * k}", marker=".", label=label)
    log_scale(axes.yaxis, low := known.min() / 1.2, low * (1.2 * known.max() / low) ** 1.25)
    mass_scale(axes, *result.range)
    axes.set_ylabel("Signal events for 5σ global")
    name_axis(axes.xaxis, result.labels, result.mass)
    legend(axes, "In a region that keeps 0.1% of the background")
    return figure


def peak(result: ResultRecord, own: RegionSpectrum, title: str) -> Figure:
    """Draw the masses of the events in a region, with their fit."""
    figure, top, bottom = counts_with_pulls(result.labels, own.edges, own.counts, *curves_of(own))
    legend(top, title)
    name_axis(bottom.xaxis, result.labels, result.mass)
    return figure


def curves_of(own: RegionSpectrum) -> tuple[tuple[Floats, Floats, str], tuple[Floats, str]]:
    """Return a region's background and its peak, as `draw_counts` takes them."""
    return (own.background, own.error, "Background fit"), (own.signal, "Plus the peak")


def region_title(candidate: Candidate) -> str:
    """Return what the figure of a candidate's region says of it."""
    return f"In the region: {candidate.global_z:.1f}σ global" + ("" if candidate.trusted else ", flagged")


def outside(result: ResultRecord, own: RegionSpectrum, candidate: Candidate) -> Figure:
    """Draw the events outside a region, which give its background's shape, and below them the ratio of the two."""
    assert own.outside is not None
    figure, margins = frame(8, 7.5)
    top, bottom = map(prepared, figure.subplots(2, height_ratios=(3, 2), gridspec_kw=margins | {"hspace": 0.05}))
    centres, widths = (own.edges[1:] + own.edges[:-1]) / 2, np.diff(own.edges)
    others = np.where(own.outside > 0, own.outside, np.nan)
    usual_width = np.median(widths)
    scale = usual_width / widths  # bins of unequal width would look like steps
    top.errorbar(centres, scale * others, scale * np.sqrt(others), fmt="o", color="black", label="Data")
    count_scale(top, np.nanmin(scale * others, initial=np.inf), np.nanmax(scale * others, initial=1), room=0.3)
    top.set_ylabel(f"Events / {usual_width:.3g}")
    top.tick_params(labelbottom=False)
    legend(top, "Outside the region")

    low, high = poisson_interval(own.counts)
    errors = [100 * (own.counts - low) / others, 100 * (high - own.counts) / others]
    bottom.errorbar(centres, 100 * own.counts / others, errors, fmt="o", color="black")
    bottom.plot(centres, 100 * own.background / others, color="C0", linewidth=2)
    bottom.plot(centres, 100 * (own.background + own.signal) / others, color="C1", linestyle="--", linewidth=2)
    bottom.set(ylabel="In / out [%]", ylim=(0, None))
    linear_scale(bottom.yaxis, 4)
    for axes in (top, bottom):
        axes.axvline(candidate.mass, color="0.6", linewidth=1, zorder=0)
        axes.set_xlim(own.edges[0], own.edges[-1])
    name_axis(bottom.xaxis, result.labels, result.mass)
    stamp(top, result.labels)
    return figure


def region(result: SearchRecord, view: RegionView, plane: Plane) -> Figure:
    """Draw a candidate's region as a box, on the pulls of the data and the contours of the background."""
    figure, margins = frame(8, 7.5, right=1.3, top=0.95)
    axes, edges = prepared(figure.subplots(gridspec_kw=margins), 5), (plane.x_edges, plane.y_edges)
    most = max(4.0, float(np.abs(plane.pulls).max()))
    cells = axes.pcolormesh(*edges, plane.pulls.T, cmap="RdBu_r", vmin=-most, vmax=most)
    box = axes.get_position()
    bar = figure.colorbar(cells, figure.add_axes((box.x1 + 0.015, box.y0, 0.025, box.height)), label="Pull")
    linear_scale(bar.ax.yaxis, minor=0)
    bar.ax.tick_params(length=4)

    handles: list[Any] = []
    if min(plane.background.shape) > 2 and (density := gaussian_filter(plane.background.clip(0), 0.8)).any():
        ranked = np.sort(density, axis=None)[::-1]
        levels = np.unique(ranked[np.searchsorted(ranked.cumsum() / ranked.sum(), _CONTOURS)])
        axes.contour(*((own[1:] + own[:-1]) / 2 for own in edges), density.T, levels, colors="0.35", linewidths=1.2)
        handles.append(Line2D([], [], color="0.35", linewidth=1.2, label="50% and 90% of the background"))

    ranges, ends = result.candidates[view.candidate].region | {result.mass: view.window}, []
    for name, own in zip((plane.x, plane.y), edges, strict=True):
        low, high = ranges[name]
        ends.append((2 * own[0] - own[-1] if low is None else low, 2 * own[-1] - own[0] if high is None else high))
    (left, right), (bottom, top) = ends
    outline = Rectangle((left, bottom), right - left, top - bottom, fill=False, color="black", lw=2.5, label="Region")
    handles.insert(0, axes.add_patch(outline))
    axes.set(xlim=plane.x_edges[[0, -1]], ylim=plane.y_edges[[0, -1]])
    name_axis(axes.xaxis, result.labels, plane.x)
    name_axis(axes.yaxis, result.labels, plane.y)
    figure.legend(handles=handles, loc="upper center", ncols=2, fontsize=14, borderaxespad=0.2)
    stamp(axes, result.labels)
    return figure
