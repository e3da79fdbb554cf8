"""The figure of the whole spectrum, with its fit, its pulls and the candidates."""

import numpy as np
from hist.intervals import poisson_interval
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from hepad.core.arrays import Floats, Ints
from hepad.report.axes import Numbers, frame, log_scale, mass_scale, prepared, pull_panel
from hepad.report.candidates import digits
from hepad.report.labels import name_axis, stamp, typeset
from hepad.searches.result import SearchRecord
from hepad.searches.spectrum.record import SpectrumFit
from hepad.stats.significance import asimov_significance

_POINTS, _LEAST_MARKED_Z = 130, 2


def spectrum_figure(result: SearchRecord, fit: SpectrumFit) -> Figure:
    """Draw the events for each unit of mass with the fit above, and the pulls below."""
    figure, margins = frame(12, 7.9, right=0.4, top=0.95)
    panels = figure.subplots(2, sharex=True, height_ratios=(3.2, 1), gridspec_kw=margins | {"hspace": 0.04})
    top, bottom = map(prepared, panels)
    ends = _joined_bins(fit)
    edges, widths = fit.edges[ends], np.diff(fit.edges[ends])
    counts, expected, variance = (
        np.add.reduceat(one, ends[:-1]) for one in (fit.counts, fit.expected, fit.expected * fit.dispersion)
    )
    weight, centres, filled = variance / expected, (edges[1:] + edges[:-1]) / 2, counts > 0
    errors = np.abs(poisson_interval(counts / weight) * weight - counts) / widths
    shown = centres[filled], (counts / widths)[filled]
    top.errorbar(*shown, errors[:, filled], fmt="o", color="black", markersize=3, linewidth=0.9, label="Data")
    fine, steps = (fit.edges[1:] + fit.edges[:-1]) / 2, np.diff(fit.edges)
    top.plot(fine, fit.expected / steps, color="C1", linewidth=1.6, label="Fit", zorder=3)
    top.plot(fine, fit.background / steps, color="C0", linewidth=1.6, linestyle="--", label="Background", zorder=3)
    least, most = (counts / widths)[filled].min() / 2, max((counts / widths).max(), (fit.expected / steps).max())
    log_scale(top.yaxis, least, most * (most / least) ** 0.45)
    top.yaxis.set_major_formatter(Numbers(is_log=True))
    top.set_ylabel(typeset(f"Events / {result.labels.unit_of(result.mass) or 'unit of mass'}"))
    _mark_candidates(top, result, fine, fit.expected / steps)

    pulls = asimov_significance(counts.clip(0) - expected, expected) / np.sqrt(weight)
    pull_panel(bottom, edges, pulls)
    mass_scale(bottom, edges[0], edges[-1])
    name_axis(bottom.xaxis, result.labels, result.mass)
    sidebands = [pair for pair in ((edges[0], result.range.low), (result.range.high, edges[-1])) if pair[1] > pair[0]]
    for k, pair in enumerate(sidebands):
        top.axvspan(*pair, color="0.93", zorder=0, label=None if k else "Sideband")
    figure.legend(loc="upper center", ncols=4)
    stamp(top, result.labels)
    return figure


def _joined_bins(fit: SpectrumFit) -> Ints:
    """Return the indices of the edges that are shown. Bins stay fine across a clear peak, to show its shape."""
    x = np.log(fit.edges)
    centres = (x[1:] + x[:-1]) / 2
    size = np.full(len(centres), (x[-1] - x[0]) / np.clip(2 * np.sqrt(fit.counts.sum()), 25, _POINTS))
    for peak in fit.peaks:
        if peak.local_z > 4:
            width = peak.width / peak.mass
            size = np.minimum(size, np.maximum(0.7 * width, np.abs(centres - np.log(peak.mass)) / 4))
    steps = np.r_[0, np.cumsum(np.diff(x) / size)]
    return np.unique(np.r_[np.searchsorted(steps, np.arange(0, steps[-1] - 0.5)), len(centres)])


def _mark_candidates(axes: Axes, result: SearchRecord, masses: Floats, heights: Floats) -> None:
    marked = sorted((one for one in result.candidates if one.global_z >= _LEAST_MARKED_Z), key=lambda one: one.mass)
    span, last = np.log(masses[-1] / masses[0]), -np.inf
    for one in marked:
        shift = max(0.0, last + 0.025 - np.log(one.mass) / span)  # a label makes way for its neighbour
        last, colour = np.log(one.mass) / span + shift, "C1" if one.trusted else "0.45"
        axes.annotate(
            f"{digits(one.mass, 4)}, {one.global_z:.1f}σ",
            (one.mass, np.interp(one.mass, masses, heights)),
            (750 * shift, 22),
            textcoords="offset points",
            arrowprops={"arrowstyle": "-", "color": colour, "shrinkB": 6},
            color=colour,
            fontsize=13,
            rotation=90,
            ha="center",
            va="bottom",
        )
