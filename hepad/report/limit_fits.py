"""The figures of one signal's fit: its categories, its efficiency, and its uncertainties."""

from collections.abc import Sequence

import numpy as np
from hist.intervals import poisson_interval
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from hepad.core.arrays import Floats
from hepad.limits.point import LimitPoint
from hepad.limits.records import CategoryFit
from hepad.limits.result import LimitRecord
from hepad.report.axes import (
    band,
    canvas,
    count_scale,
    frame,
    legend,
    linear_scale,
    log_scale,
    mass_scale,
    prepared,
    pull_panel,
    steps,
)
from hepad.report.candidates import digits
from hepad.report.labels import name_axis, stamp, typeset
from hepad.report.limit_text import category_name, quantity
from hepad.report.style import literal
from hepad.stats.significance import asimov_significance

_SHOWN_PARAMETERS = 15


def fit_figures(result: LimitRecord, point: LimitPoint) -> dict[str, Figure]:
    """Draw a point's figures. "spectrum" is its last category, and the others are numbered from 0."""
    *looser, tightest = point.categories
    figures = {"spectrum": _spectrum(result, point, tightest)}
    for k in reversed(range(len(looser))):
        figures[f"category_{k}"] = _spectrum(result, point, looser[k])
    if point.cut is not None:
        figures["efficiency"] = _efficiency(result, point)
    if point.impacts:
        figures["impacts"] = _impacts(point)
    if point.nuisances:
        figures["nuisances"] = _nuisances(point)
    return figures


def _spectrum(result: LimitRecord, point: LimitPoint, fit: CategoryFit) -> Figure:
    """The bins are narrow across the signal and wide far from it, so all are scaled to one width."""
    size = point.expected[2] if point.observed is None else point.observed
    widths, edges = fit.high - fit.low, np.union1d(fit.low, fit.high)
    unit_width = float(f"{np.median(widths):.1g}")
    scales = unit_width / widths

    def with_gaps(values: Floats, between: float = np.nan) -> Floats:
        filled = np.full(len(edges) - 1, between)
        filled[np.searchsorted(edges, fit.low)] = values
        return filled

    figure, margins = frame(8, 7.5)
    top, bottom = map(prepared, figure.subplots(2, height_ratios=(3, 1), gridspec_kw=margins | {"hspace": 0.05}))
    with_signal = scales * (fit.background + size * fit.signal)
    highest = with_signal.max()
    if fit.observed is not None:
        highest = max(highest, _points(top, fit, fit.observed, scales))
    name = "Background" if result.blind else "Background fit"
    band(top, edges, with_gaps(scales * fit.background), with_gaps(scales * fit.background_error), name)
    steps(top, edges, with_gaps(with_signal), color="C1", linestyle="--", label=f"Plus signal of {digits(size)} fb")
    count_scale(top, (scales * fit.background).min(), highest, room=0.36)

    of_signal = asimov_significance(size * fit.signal / fit.dispersion, (fit.background / fit.dispersion).clip(1e-6))
    steps(bottom, edges, with_gaps(of_signal), color="C1", linestyle="--")
    pull_panel(bottom, edges, with_gaps(0 * widths if fit.pulls is None else fit.pulls, 0.0), of_signal.max())
    for axes in (top, bottom):
        mass_scale(axes, edges[0], edges[-1])
    top.set_ylabel(typeset(f"Events / {unit_width:g} {result.labels.unit_of(result.mass) or ''}".strip()))
    top.tick_params(labelbottom=False)
    stamp(top, result.labels)
    legend(top, literal(category_name(fit)))
    name_axis(bottom.xaxis, result.labels, result.mass)
    return figure


def _points(axes: Axes, fit: CategoryFit, observed: Floats, scales: Floats) -> float:
    """Draw the bins that are not empty with their Poisson errors, and return the highest end of those."""
    filled, centres = observed > 0, (fit.low + fit.high) / 2
    ends = poisson_interval(observed / fit.dispersion) * fit.dispersion * scales
    axes.vlines(centres[filled], *ends[:, filled], color="black", linewidth=1.3, zorder=3)
    axes.plot(centres[filled], (scales * observed)[filled], "o", color="black", markersize=4, label="Data", zorder=3)
    return float(ends[1, filled].max(initial=0))


def _efficiency(result: LimitRecord, point: LimitPoint) -> Figure:
    figure, axes = canvas(result.labels)
    sizes, net = point.injected, point.efficiencies
    assert sizes is not None
    assert net is not None
    axes.plot(sizes.repeat(net.shape[1]), net.ravel(), "o", markersize=5, alpha=0.6, label="One training")
    axes.plot(sizes, net.mean(axis=1), color="C0", label="Their mean")
    axes.axvline(point.expected[2], color="black", linestyle="--", ymax=0.75, label="Expected limit")
    if point.observed is not None:
        axes.axvline(point.observed, color="black", ymax=0.75, label="Observed limit")
    low, high = min(net.min() - 0.02, 0), net.max()
    axes.set_xlabel(f"Injected {quantity([point])}")
    axes.set(ylabel="Efficiency in the window", ylim=(low, low + 1.4 * (high - low)))
    log_scale(axes.xaxis, min(sizes[0], point.expected[2], point.observed or np.inf) / 1.15, sizes[-1] * 1.15)
    legend(axes)
    return figure


def _ranking(names: Sequence[str], panels: int) -> tuple[Figure, list[Axes]]:
    """Return a figure whose panels have a row for each name."""
    letters, width = max(map(len, names)), 5 + 3 * panels
    size = 15 if letters < 25 else 11
    figure, margins = frame(width, 1.3 + 0.42 * len(names), top=0.15)
    margins |= {"left": (0.25 + letters * size / 112) / width, "wspace": 0.08}
    row = list(figure.subplots(1, panels, gridspec_kw=margins, squeeze=False)[0])
    for axes in row:
        linear_scale(axes.xaxis, 4, minor=0)
        axes.set_yticks(
            range(len(names)), list(map(literal, names)) if axes is row[0] else [""] * len(names), fontsize=size
        )
        axes.set_ylim(len(names) - 0.4, -0.6)
        axes.yaxis.minorticks_off()
        axes.tick_params(axis="y", which="both", length=0)
        axes.tick_params(axis="x", labelsize=15, pad=7)
    return figure, row


def _impacts(point: LimitPoint) -> Figure:
    names, values = zip(*list(point.impacts.items())[:_SHOWN_PARAMETERS], strict=True)
    figure, (axes,) = _ranking(names, 1)
    bars = axes.barh(range(len(names)), values, height=0.7)
    axes.bar_label(bars, [f"{value:z.1%}" for value in values], padding=4, fontsize=14)
    reach = max(*values, 0.01)
    axes.set_xlim(min(*values, 0) - 0.25 * reach * (min(values) < 0), 1.25 * reach)
    axes.xaxis.set_major_formatter(PercentFormatter(1))
    axes.set_xlabel("Fall of the expected limit without it", fontsize=16)
    return figure


def _nuisances(point: LimitPoint) -> Figure:
    names, nuisances = zip(*list(point.nuisances.items())[:_SHOWN_PARAMETERS], strict=True)
    pulls, errors, impacts = np.array([(one.pull, one.error, one.impact) for one in nuisances]).T
    figure, (left, right) = _ranking(names, 2)
    left.axvspan(-1, 1, color="0.92", zorder=0)
    left.errorbar(pulls, range(len(names)), xerr=errors, fmt="o", color="black", markersize=6)
    reach = max(2.4, 1.1 * np.max(np.abs(pulls) + errors))
    left.set_xlim(-reach, reach)
    left.set_xlabel("Pull", fontsize=16)
    right.barh(range(len(names)), impacts, height=0.7)
    reach = 1.3 * max(np.abs(impacts).max(), 0.02 * point.expected[2])
    right.set_xlim(-reach, reach)
    right.set_xlabel("Impact on the best fit [fb]", fontsize=16)
    return figure
