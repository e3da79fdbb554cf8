"""The figures of a search."""

from typing import TYPE_CHECKING

import numpy as np
from hist.intervals import poisson_interval
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from scipy.special import ndtr

from hepad.core.arrays import Array, Floats
from hepad.features.kinematics import JET_MASSES
from hepad.report.spectrum import spectrum_figure
from hepad.report.style import MARKERS, StyledFigure, literal, style

if TYPE_CHECKING:
    from hepad.searches.result import SearchResult
    from hepad.searches.windows.injection import Injection
    from hepad.searches.windows.sculpting import Spectrum
    from hepad.searches.windows.toys import Calibration

NAMES = ("inclusive", "significance", "sensitivity", "spectra", "features", "closure", "toys", "injection")
_SHOWN_FEATURES = 4
_LEAST_P = 1e-300


def search(result: "SearchResult") -> dict[str, Figure]:
    """Draw the figures of a search.

    Parameters
    ----------
    result
        What `hepad.search` returned.

    Returns
    -------
    A matplotlib figure under the name of each plot that the result has the numbers for.
    """
    with style():
        figures = {}
        if result.spectrum_fit:
            figures["inclusive"] = spectrum_figure(result, result.spectrum_fit, _mass_label(result))
        if result.best:
            figures["significance"] = _significance(result)
        elif result.windows:
            figures["sensitivity"] = _sensitivity(result)
        if result.spectrum:
            figures["spectra"] = _spectra(result, result.spectrum)
        if result.best:
            figures |= {"features": _features(result), "closure": _closure(result)}
        if result.toys:
            figures["toys"] = _toys(result.toys, result.best.local_z if result.best else None)
        if result.injection:
            figures["injection"] = _injection(result.injection)
    return figures


def _canvas() -> tuple[Figure, Axes]:
    figure = StyledFigure(layout="constrained")
    axes = figure.add_subplot()
    axes.tick_params(axis="x", pad=9)
    return figure, axes


def _mass_label(result: "SearchResult") -> str:
    return r"$m_\mathrm{jj}$" if result.mass == "mjj" else literal(result.mass)


def _by_working_point(result: "SearchResult", axes: Axes, values: Floats, **look: object) -> None:
    """`values` are by window, then by working point."""
    centres = np.array([(window.low + window.high) / 2 for window in result.windows])
    order = np.argsort(centres)
    for k, point in enumerate(result.windows[0].working_points):
        label = rf"$\epsilon_B$ = {point.efficiency:g}"
        axes.plot(centres[order], values[order, k], marker=MARKERS[k % len(MARKERS)], label=label, **look)  # type: ignore[arg-type]
    axes.set_xlabel(f"Window centre, {_mass_label(result)}")


def _significance(result: "SearchResult") -> Figure:
    figure, axes = _canvas()
    z = np.array([[point.local_z for point in window.working_points] for window in result.windows], float)
    _by_working_point(result, axes, ndtr(-z).clip(_LEAST_P))
    top = min(max(z.max() + 0.7, 3.4), 37)
    for sigmas in range(step := int(top // 8) + 1, int(top) + 1, step):
        axes.axhline(p := ndtr(-sigmas), color="0.6", linestyle=":", linewidth=1.2)
        axes.text(1.01, p, f"{sigmas}σ", transform=axes.get_yaxis_transform(), va="center", color="0.35", fontsize=15)
    axes.set(yscale="log", ylim=(ndtr(-top), 1.5), ylabel="Local p-value")
    axes.legend(loc="best")
    return figure


def _sensitivity(result: "SearchResult") -> Figure:
    figure, axes = _canvas()
    needed = [[point.excess_for_5_sigma for point in window.working_points] for window in result.windows]
    _by_working_point(result, axes, np.array(needed))
    axes.set(yscale="log", ylabel="Excess after the cut for 5σ local")
    axes.legend(loc="best")
    return figure


def _counts(axes: Axes, edges: Floats, counts: Array, label: str) -> None:
    filled = counts > 0
    errors = np.abs(poisson_interval(counts.astype(float)) - counts)[:, filled]
    centres = ((edges[1:] + edges[:-1]) / 2)[filled]
    axes.errorbar(centres, counts[filled], errors, fmt="o", color="black", markersize=5, linewidth=1.3, label=label)


def _spectra(result: "SearchResult", spectrum: "Spectrum") -> Figure:
    figure, axes = _canvas()
    axes.stairs(spectrum.before, spectrum.edges, linewidth=2.2, label="Before the cut", baseline=None)
    if result.best and spectrum.after is not None:
        axes.axvspan(result.best.low, result.best.high, color="0.9", zorder=0, label="Best window")
        _counts(
            axes, spectrum.edges, spectrum.after, rf"After it, $\epsilon_B$ = {result.best.best_point.efficiency:g}"
        )
    if fit := spectrum.fit:
        centres = (spectrum.edges[1:] + spectrum.edges[:-1]) / 2
        axes.plot(centres, fit.curve, color="C1", label=f"Dijet fit, {fit.parameters} parameters")
    axes.set(yscale="log", xlabel=_mass_label(result), ylabel="Events / bin", xlim=spectrum.edges[[0, -1]])
    axes.set_ylim(0.1, 3 * max(spectrum.before.max(), 10))
    figure.legend(loc="outside upper center", ncols=2, columnspacing=1)
    return figure


def _features(result: "SearchResult") -> Figure:
    shown = [f for k, f in enumerate(result.features) if k < _SHOWN_FEATURES or f.name in JET_MASSES]
    columns = 2 if len(shown) == 4 else min(len(shown), 3)
    rows = -(-len(shown) // columns)
    figure = StyledFigure(figsize=(max(5.4 * columns, 9), 0.6 + 4.3 * rows), layout="constrained")
    for k, feature in enumerate(shown):
        axes = figure.add_subplot(rows, columns, k + 1)
        axes.stairs(feature.template, feature.edges, fill=True, alpha=0.6, label="Template after the cut")
        axes.stairs(feature.uncut_template, feature.edges, color="0.4", linestyle="--", label="Its shape before")
        _counts(axes, feature.edges, feature.data, "Data after the cut")
        axes.set(xlabel=literal(feature.name), ylabel="Events / bin", ylim=(0, None))
        axes.tick_params(axis="x", pad=9)
    figure.legend(*axes.get_legend_handles_labels(), loc="outside upper center", ncols=3)
    return figure


def _closure(result: "SearchResult") -> Figure:
    points = len(result.windows[0].working_points)
    figure = StyledFigure(figsize=(8, 1.5 + 2.4 * points), layout="constrained")
    windows = sorted(result.windows, key=lambda window: window.low + window.high)
    centres = [(window.low + window.high) / 2 for window in windows]
    for k, axes in enumerate(panels := figure.subplots(points, sharex=True, squeeze=False)[:, 0]):
        own = [window.working_points[k] for window in windows]
        observed, b, error, applied = np.array(
            [(p.observed, p.expected, p.statistical_error, p.nonclosure) for p in own], float
        ).T
        raw = b / (1 + applied)
        noise = np.sqrt(1 / raw + (error / b) ** 2)
        axes.axhspan(-0.1, 0.1, color="0.9", label="±10%")
        axes.errorbar(centres, observed / raw - 1, noise, fmt="o", color="black", label="This window")
        axes.plot(centres, applied, color="C1", marker="_", markersize=16, label="Applied, from others")
        axes.set_title(rf"$\epsilon_B$ = {own[0].efficiency:g}", loc="right", fontsize=15)
    axes.tick_params(axis="x", pad=9)
    axes.set_xlabel(f"Window centre, {_mass_label(result)}")
    figure.supylabel("Data / template − 1", fontsize=19)
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside upper center", ncols=3, columnspacing=1)
    return figure


def _toys(toys: "Calibration", observed: float | None) -> Figure:
    figure, axes = _canvas()
    counts, edges = np.histogram(toys.largest_z, "auto")
    axes.stairs(counts, edges, fill=True, alpha=0.7, label=f"{len(toys.largest_z):,} toys without signal")
    if observed is not None:
        axes.axvline(observed, color="C1", label="Data")
    axes.set(xlabel="Largest local significance", ylabel="Toys", ylim=(0, 1.3 * counts.max()))
    axes.legend(loc="upper center")
    return figure


def _injection(injection: "Injection") -> Figure:
    figure, axes = _canvas()
    low, median, high = np.percentile(injection.local_z, [16, 50, 84], axis=1)
    axes.plot(injection.strengths, median, marker="o", label=f"Median of {injection.local_z.shape[1]} retrainings")
    axes.fill_between(injection.strengths, low, high, alpha=0.25, linewidth=0, label="68% band")
    axes.axhline(5, color="0.6", linestyle=":")
    axes.set(
        xlabel=r"Injected $S\,/\,\sqrt{B}$ in the window", ylabel="Local significance", ylim=(0, None), xlim=(0, None)
    )
    axes.legend(loc="upper left")
    return figure
