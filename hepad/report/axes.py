"""Axes and scales that several figures share."""

from collections.abc import Callable
from typing import Any

import numpy as np
from hist.intervals import poisson_interval
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullFormatter
from scipy.special import ndtr

from hepad.core.arrays import Array, Floats
from hepad.report.labels import stamp
from hepad.report.style import StyledFigure
from hepad.searches.labels import Labels
from hepad.stats.significance import asimov_significance

_MOST_SIGMAS = 37  # where a p-value reaches the smallest float


def canvas(labels: Labels) -> tuple[Figure, Axes]:
    """Return a figure of one panel, with the experiment's labels above it."""
    figure = StyledFigure(layout="constrained")
    axes = figure.add_subplot()
    axes.tick_params(axis="x", which="both", pad=9)
    axes.locator_params(axis="x", nbins=6)
    stamp(axes, labels)
    return figure, axes


def log_scale(axis: Axis, low: float, high: float) -> None:
    """Make an axis logarithmic. Over a few decades it has plain numbers, at several places in each."""
    axis.axes.set(**{f"{axis.axis_name}scale": "log", f"{axis.axis_name}lim": (low, high)})  # type: ignore[attr-defined]
    if high < 3000 * low:
        steps = (1, 2, 5) if high > 12 * low else (1, 1.5, 2, 3, 5, 7)
        axis.set_major_locator(LogLocator(subs=steps) if high > 3 * low else MaxNLocator(5))
        axis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
        axis.set_minor_formatter(NullFormatter())


def p_value_scale(axes: Axes, largest_z: float, label: str = "Local p-value") -> Callable[[Any], Any]:
    """Give the axes a scale of p-values with a line at each σ, and return the function from Z to its place there."""
    top = min(max(1.06 * largest_z + 0.5, 3.4), _MOST_SIGMAS)
    lines = [k for k in (1, 2, 3, 4, 5, 6, 7, 10, 15, 20, 25, 30, 35) if k < top]
    last = -np.inf
    for sigmas in sorted(lines, key=lambda k: (k != 5, k)):
        if all(abs(sigmas**2 - other**2) > top**2 / 17 for other in ([5] if sigmas != 5 else []) + [max(last, 0)]):
            last = last if sigmas == 5 else sigmas
        elif sigmas != 5:
            continue
        axes.axhline(p := ndtr(-sigmas), color="0.6", linestyle=":", linewidth=1.2)
        axes.text(1.01, p, f"{sigmas}σ", transform=axes.get_yaxis_transform(), va="center", color="0.35", fontsize=15)
    axes.set(yscale="log", ylim=(ndtr(-top), ndtr(-top) ** -0.04), ylabel=label)
    return lambda z: ndtr(-np.minimum(z, _MOST_SIGMAS - 0.2))


def points(axes: Axes, edges: Floats, counts: Array, label: str | None, size: float = 5) -> None:
    """Draw the bins that are not empty as points with Poisson errors."""
    filled = counts > 0
    errors = np.abs(poisson_interval(counts.astype(float)) - counts)[:, filled]
    centres = ((edges[1:] + edges[:-1]) / 2)[filled]
    axes.errorbar(centres, counts[filled], errors, fmt="o", color="black", markersize=size, linewidth=1.3, label=label)


def band(axes: Axes, edges: Floats, values: Floats, errors: Floats, label: str | None) -> None:
    """Draw a prediction as steps, inside a band of its errors."""
    axes.stairs(values, edges, baseline=None, color="C0", linewidth=2, label=label)
    low, high = (values - errors).clip(0), values + errors
    axes.stairs(high, edges, baseline=low, fill=True, color="C0", alpha=0.3, linewidth=0, label=label and "Its error")


def counts_with_pulls(
    edges: Floats,
    counts: Array | None,
    background: tuple[Floats, Floats, str],
    signal: tuple[Floats, str] | None,
    x_label: str,
    title: str,
) -> tuple[Figure, Axes]:
    """Draw counts, a background with its errors and a signal on top of it, with the pulls of both in a panel below."""
    figure = StyledFigure(figsize=(8, 7.5), layout="constrained")
    top, bottom = figure.subplots(2, sharex=True, height_ratios=(3, 1))
    (expected, errors, name), heights, pulls = background, [background[0]], [np.zeros(1)]
    bottom.axhspan(-2, 2, color="0.92", zorder=0)
    if counts is not None:
        points(top, edges, counts, "Data")
        heights.append(counts + np.sqrt(counts + 1))
        pulls.append(asimov_significance(counts - expected, expected))
        bottom.stairs(pulls[-1], edges, fill=True, color="0.35")
    band(top, edges, expected, errors, name)
    if signal is not None:
        heights.append(expected + signal[0])
        pulls.append(asimov_significance(signal[0], expected))
        top.stairs(heights[-1], edges, baseline=None, color="C1", linestyle="--", linewidth=2, label=signal[1])
        bottom.stairs(pulls[-1], edges, baseline=None, color="C1", linestyle="--", linewidth=2)
    least, most = max(expected.min() / 2, 0.3), max(float(values.max()) for values in heights)
    if most > 40 * least:
        log_scale(top.yaxis, least, least * (most / least) ** 1.5)
    else:
        top.set_ylim(0, 1.55 * most)
        top.yaxis.set_major_locator(MaxNLocator(6, prune="lower"))
    top.legend(loc="upper right", ncols=2, title=title, title_fontsize=15, fontsize=14, columnspacing=1)
    top.set_ylabel("Events / bin")
    reach = max(3.6, 1.15 * np.abs(np.concatenate(pulls)).max())
    bottom.set(xlabel=x_label, ylabel="Pull", ylim=(-reach, reach), xlim=edges[[0, -1]])
    bottom.yaxis.set_major_locator(MaxNLocator(4, symmetric=True, integer=True))
    bottom.tick_params(axis="x", pad=9)
    bottom.locator_params(axis="x", nbins=6)
    figure.align_ylabels()
    return figure, top
