"""Axes and scales that several figures share.

Every figure is drawn twice, for the page and as a PDF, and most of that time goes into ticks. So margins are fixed and
not measured, ticks are few, and their labels are plain text and no formulas.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.ticker import AutoMinorLocator, FixedLocator, Formatter, LogLocator, MaxNLocator, NullFormatter
from matplotlib.transforms import ScaledTranslation
from scipy.special import ndtr

from hepad.core.arrays import Array, Floats
from hepad.core.errors import HepadError
from hepad.report.error_bars import poisson_interval
from hepad.report.labels import stamp
from hepad.report.style import StyledFigure
from hepad.searches.labels import Labels
from hepad.stats.significance import asimov_significance

_MOST_SIGMAS = 37  # where a p-value reaches the smallest float
_RAISED = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")


class Numbers(Formatter):
    """Tick labels that are plain if that is short, and else as 2×10⁵.

    >>> Numbers().format_ticks([-0.5, 5e-17, 0.5]), Numbers(is_log=True).format_ticks([1e-4, 0.01, 1, 2e5])
    (['−0.5', '0', '0.5'], ['10⁻⁴', '0.01', '1', '2×10⁵'])
    """

    def __init__(self, *, is_log: bool = False) -> None:
        self._is_log = is_log

    def __call__(self, x: float, pos: int | None = None) -> str:
        if x == 0 or (0.01 if self._is_log else 0.001) <= abs(x) < (1e4 if self._is_log else 1e5):
            return f"{x:z.7g}".replace("-", "−")
        factor, power = f"{x:e}".split("e")
        return f"{float(factor):g}×10{str(int(power)).translate(_RAISED)}".replace("-", "−").removeprefix("1×")

    def format_ticks(self, values: Sequence[float]) -> list[str]:
        noise = 0 if self._is_log else 1e-9 * max(map(abs, values), default=0)
        return [self(value if abs(value) > noise else 0) for value in values]


def frame(width: float, height: float, *, right: float = 0.6, top: float = 0.5) -> tuple[Figure, dict[str, Any]]:
    """Return an empty figure, and the margins for its grid of panels. All sizes are in inches."""
    margins = {"left": 1.35 / width, "right": 1 - right / width, "bottom": 0.95 / height, "top": 1 - top / height}
    return StyledFigure(figsize=(width, height)), margins


def figure_of(axes: Axes) -> Figure:
    """Return the figure of a user's `ax=`, or refuse what is no single axes."""
    if not isinstance(axes, Axes):
        raise HepadError(f"`ax=` takes one matplotlib Axes, not a {type(axes).__name__}; pick one, as in axes[0]")
    return axes.figure.figure


def linear_scale(axis: Axis, ticks: int = 6, *, minor: int = 2, **options: Any) -> None:
    """Give an axis at most this many steps between its numbers, each divided into `minor` parts."""
    axis.set_major_locator(MaxNLocator(ticks, steps=(1, 2, 5, 10), min_n_ticks=3, **options))
    axis.set_minor_locator(AutoMinorLocator(minor) if minor > 1 else FixedLocator([]))
    axis.set_major_formatter(Numbers())


def log_scale(axis: Axis, low: float, high: float) -> None:
    """Make an axis logarithmic. Over a few decades it has numbers at several places in each."""
    axis.axes.set(**{f"{axis.axis_name}scale": "log", f"{axis.axis_name}lim": (low, high)})  # type: ignore[attr-defined]
    if high <= 3 * low:
        linear_scale(axis, 5, minor=0)
    elif high < 300 * low:
        axis.set_major_locator(LogLocator(subs=(1, 2, 5) if high > 12 * low else (1, 1.5, 2, 3, 5, 7)))
    else:
        first, last = int(np.ceil(np.log10(low))), int(np.floor(np.log10(high)))
        axis.set_major_locator(FixedLocator([10.0**k for k in range(last, first - 1, -((last - first) // 6 + 1))]))
        if high > 3000 * low:
            axis.set_minor_locator(FixedLocator([]))
    axis.set_major_formatter(Numbers(is_log=high >= 300 * low))
    axis.set_minor_formatter(NullFormatter())


def mass_scale(axes: Axes, low: float, high: float) -> None:
    """Show these masses, on a logarithmic axis if they span a wide range."""
    if 0 < 8 * low < high:
        log_scale(axes.xaxis, low, high)
    else:
        axes.set_xlim(low, high)


def prepared(axes: Axes, ticks: int = 6, minor: int = 2) -> Axes:
    """Give a new panel its linear scales, and fixed places for their names."""
    axes.tick_params(axis="x", which="both", pad=9)
    axes.set_title("", y=1)  # which spares matplotlib the search for a free place
    inches = axes.figure.figure.dpi_scale_trans
    axes.xaxis.set_label_coords(1, 0, axes.transAxes + ScaledTranslation(0, -0.5, inches))
    axes.yaxis.set_label_coords(0, 1, axes.transAxes + ScaledTranslation(-0.95, 0, inches))
    for axis in (axes.xaxis, axes.yaxis):
        linear_scale(axis, ticks, minor=minor)
    return axes


def canvas(labels: Labels, *, right: float = 0.6) -> tuple[Figure, Axes]:
    """Return a figure of one panel, with the experiment's labels above it."""
    figure, margins = frame(8, 6.5, right=right)
    stamp(axes := prepared(figure.subplots(gridspec_kw=margins)), labels)
    return figure, axes


def p_value_scale(axes: Axes, largest_z: float, label: str = "Local p-value", room: float = 0) -> Callable[[Any], Any]:
    """Give the axes a scale of p-values with lines at whole σ, and return the function from Z to its place there.

    `room` is the share of the height that stays free above p = 1, for a legend.
    """
    decades = -np.log10(least := ndtr(-(top := min(max(1.06 * largest_z + 0.5, 3.4), _MOST_SIGMAS))))
    above = decades * (room + 0.04) / (1 - room)
    drawn: list[float] = []
    for sigmas in (5, 3, 1, 2, 4, 6, 7, 10, 15, 20, 25, 30, 35):  # where they would crowd, the first ones stay
        p = ndtr(-sigmas)
        if sigmas < top and all(abs(np.log10(p / other)) > (decades + above) / 18 for other in drawn):
            drawn.append(p)
            axes.axhline(p, color="0.6", linestyle=":", linewidth=1.2)
            look = {"va": "center", "color": "0.35", "fontsize": 15}
            axes.text(1.01, p, f"{sigmas}σ", look, transform=axes.get_yaxis_transform())
    log_scale(axes.yaxis, least, 10 ** min(above, 7))  # the ratio of the two must remain a float
    step = next(step for step in (1, 2, 5, 10, 20, 50, 100) if decades < 6.5 * step)
    ticks = [10.0**-k for k in range(0, int(decades) + 1, step)]
    axes.yaxis.set(major_locator=FixedLocator(ticks), minor_locator=FixedLocator([]))
    axes.set(ylim=(least, 10**above), ylabel=label)
    return lambda z: ndtr(-np.minimum(z, _MOST_SIGMAS - 0.6))


def points(axes: Axes, edges: Floats, counts: Array, label: str | None, size: float = 5) -> None:
    """Draw the bins that are not empty as points with Poisson errors."""
    filled = counts > 0
    centres = ((edges[1:] + edges[:-1]) / 2)[filled]
    axes.vlines(centres, *poisson_interval(counts.astype(float))[:, filled], color="black", linewidth=1.3, zorder=3)
    axes.plot(centres, counts[filled], "o", color="black", markersize=size, label=label, zorder=3)


def steps(axes: Axes, edges: Floats, values: Floats, linewidth: float = 2, **look: Any) -> None:
    """Draw a histogram's outline."""
    axes.plot(edges, np.r_[values, values[-1]], drawstyle="steps-post", linewidth=linewidth, **look)


def between(axes: Axes, edges: Floats, low: Floats, high: Floats, **look: Any) -> None:
    """Fill each bin from one height to another."""
    axes.fill_between(edges, np.r_[low, low[-1]], np.r_[high, high[-1]], step="post", linewidth=0, **look)


def band(axes: Axes, edges: Floats, values: Floats, errors: Floats, label: str) -> None:
    """Draw a prediction as steps, inside a band of its errors."""
    steps(axes, edges, values, color="C0", label=label)
    name = "Its error" if np.isfinite(errors).any() else "Its error was not stored"
    between(axes, edges, (values - errors).clip(0), values + errors, color="C0", alpha=0.3, label=name)


def count_scale(axes: Axes, least: float, most: float, room: float, ticks: int = 6) -> None:
    """Show the counts from `least` to `most`, and leave the share `room` of the height free above them."""
    least = max(least / 2, 0.3)
    if most > 40 * least:
        log_scale(axes.yaxis, least, least * (most / least) ** (1 / (1 - room)))
    else:
        axes.set_ylim(0, max(most, 1) / (1 - room))
        linear_scale(axes.yaxis, ticks, minor=2 if ticks > 4 else 0, prune="lower")


def pull_panel(axes: Axes, edges: Floats, pulls: Floats, reach: float = 0) -> None:
    """Draw pulls as bars, on a band of ±2. The scale also holds `reach`."""
    axes.axhspan(-2, 2, color="0.92", zorder=0)
    between(axes, edges, np.zeros(len(pulls)), pulls, color="0.35")
    most = max(np.abs(pulls).max(), reach, 2.5)
    tick = max(step * 10**k for k in range(9) for step in (1, 2, 5) if step * 10**k <= most)
    axes.set(ylabel="Pull", ylim=(-max(1.15 * most, 1.6 * tick), max(1.15 * most, 1.6 * tick)), xlim=edges[[0, -1]])
    axes.yaxis.set(major_locator=FixedLocator([-tick, 0, tick]), minor_locator=FixedLocator([]))


def draw_counts(
    axes: Axes,
    edges: Floats,
    counts: Array | None,
    background: tuple[Floats, Floats, str],
    signal: tuple[Floats, str] | None = None,
) -> None:
    """Draw counts, a background with its errors and a signal on top of it, and leave room for a legend."""
    expected, errors, name = background
    heights = [expected]
    if counts is not None:
        points(axes, edges, counts, "Data")
        heights.append(counts + 1 + np.sqrt(counts + 1))
    band(axes, edges, expected, errors, name)
    if signal is not None:
        heights.append(expected + signal[0])
        steps(axes, edges, heights[-1], color="C1", linestyle="--", label=signal[1])
    count_scale(axes, expected.min(), np.max(heights), room=0.36)
    axes.set(ylabel="Events / bin", xlim=edges[[0, -1]])


def counts_with_pulls(
    labels: Labels,
    edges: Floats,
    counts: Array | None,
    background: tuple[Floats, Floats, str],
    signal: tuple[Floats, str] | None = None,
    pulls: Floats | None = None,
) -> tuple[Figure, Axes, Axes]:
    """Do what `draw_counts` does, with the pulls of the counts and of the signal in a panel below.

    Without `pulls` the background is taken as exact. The upper panel has room for `legend`.
    """
    figure, margins = frame(8, 7.5)
    top, bottom = map(prepared, figure.subplots(2, height_ratios=(3, 1), gridspec_kw=margins | {"hspace": 0.05}))
    draw_counts(top, edges, counts, background, signal)
    floor = background[0].clip(1e-6)
    if pulls is None:
        pulls = np.zeros(len(floor)) if counts is None else asimov_significance(counts - floor, floor)
    reach = 0.0
    if signal is not None:
        signal_pulls = asimov_significance(signal[0], floor)
        reach = signal_pulls.max()
        steps(bottom, edges, signal_pulls, color="C1", linestyle="--")
    pull_panel(bottom, edges, pulls, reach)
    top.tick_params(labelbottom=False)
    stamp(top, labels)
    return figure, top, bottom


def legend(axes: Axes, title: str = "", columns: int = 2) -> None:
    """Put the legend into the room at the top of a panel."""
    options = {"title_fontsize": 15, "fontsize": 14, "columnspacing": 1, "labelspacing": 0.3, "borderaxespad": 1}
    axes.legend(loc="upper center", ncols=columns, title=title or None, **options)
