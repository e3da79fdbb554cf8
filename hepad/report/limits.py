"""The figures of a limit against mass."""

import math
from collections.abc import Mapping, Sequence
from itertools import chain
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from hepad.core.arrays import Floats
from hepad.core.errors import HepadError, listing
from hepad.limits.point import LimitPoint
from hepad.limits.records import InterpolatedLimit
from hepad.limits.result import LimitRecord
from hepad.report.axes import canvas, figure_of, log_scale, p_value_scale
from hepad.report.labels import typeset
from hepad.report.limit_fits import fit_figures
from hepad.report.limit_text import quantity
from hepad.report.style import MARKERS, Figures, style

_INNER, _OUTER = "#607641", "#f5bb54"  # a green and a yellow that colour-blind readers can tell apart
_MOST_ROOM = 0.6  # of the height, for a legend
_LONGEST_NAME = 22  # in a legend inside the axes

Curve = Sequence[LimitPoint | InterpolatedLimit]


def limit(result: LimitRecord) -> dict[str, Figure]:
    """Draw the figures of a limit.

    Parameters
    ----------
    result
        What `hepad.limit` returned.

    Returns
    -------
    A matplotlib figure under the name of each plot: "limit", "sensitivity" and, unless it is blind, "significance".
    With several families, "limit" compares them, and "limit_1", "limit_2", … have the bands of each. The figures of
    one signal are under "fits/<its name>/".
    """
    families = result.curves
    with style():
        figures = {"limit": _bands(result, *families.values()) if len(families) == 1 else _families(result)}
        if len(families) > 1:
            figures |= {f"limit_{k + 1}": _bands(result, points) for k, points in enumerate(families.values())}
        figures["sensitivity"] = _sensitivity(result)
        if not result.blind:
            figures["significance"] = _significance(result)
        for point in result.points:
            figures |= {f"fits/{point.name}/{name}": figure for name, figure in fit_figures(result, point).items()}
    return Figures(figures)


def band(result: LimitRecord, family: str | None = None, *, ax: Axes | None = None) -> Figure:
    """Draw one family's limits against mass, with the bands of those that were expected.

    Parameters
    ----------
    result
        What `hepad.limit` or `hepad.load_result` returned.
    family
        The name of one of `result.families`. It may be left out if there is only one.
    ax
        Matplotlib axes of your own. They get the curves, the bands and a legend, in your style.

    Returns
    -------
    The figure that holds `ax`. Without `ax` it is the report's figure of that family.
    """
    if not isinstance(result, LimitRecord):
        raise HepadError(f"a band is drawn from the result of a limit, not from a {type(result).__name__}")
    families = result.curves
    if family is None and len(families) == 1:
        (family,) = families
    if family not in families:
        cause = "the limit has several families" if family is None else f"the limit has no family {family!r:.60}"
        raise HepadError(f"{cause}; give one of {listing(map(repr, families))}")
    if ax is None:
        with style():
            return _bands(result, families[family])
    figure = figure_of(ax)
    _mass_axis(ax, result)
    _draw_bands(ax, result, families[family])
    rows = _legend_rows(ax, 2, family)
    ax.legend(loc="upper center", ncols=2, title=typeset(family) or None)
    _cross_section_axis(ax, _limit_label(result), rows)
    return figure


def _against_mass(result: LimitRecord) -> tuple[Figure, Axes]:
    figure, axes = canvas(result.labels)
    _mass_axis(axes, result)
    return figure, axes


def _mass_axis(axes: Axes, result: LimitRecord) -> None:
    masses = np.array([point.mass for point in result.points])
    unit = result.labels.unit_of(result.mass)
    axes.set_xlabel("Signal mass" + typeset(f" [{unit}]") * bool(unit))
    if masses.max() > 8 * masses.min():
        log_scale(axes.xaxis, masses.min() / 1.1, masses.max() * 1.1)
    else:
        margin = 0.04 * np.ptp(masses) or 0.05 * masses[0]
        axes.set_xlim(masses.min() - margin, masses.max() + margin)


def _line(axes: Axes, points: Curve, values: Sequence[Any], label: str | None, **look: Any) -> None:
    """Draw values against mass. A single one has no line to lie on, so it gets a short one of its own."""
    if known := [(point, value) for point, value in zip(points, values, strict=True) if value is not None]:
        masses, heights = np.array([(point.mass, value) for point, value in known]).T
        look = look | {"markevery": [isinstance(point, LimitPoint) for point, _ in known]}
        if len(known) == 1:
            masses, heights, look = _around(axes, masses[0]), np.repeat(heights, 3), look | {"markevery": [1]}
        axes.plot(masses, heights, label=label, **look)


def _around(axes: Axes, mass: float) -> Floats:
    low, high = axes.get_xlim()
    return mass * (high / low) ** np.array([-0.025, 0, 0.025]) if low > 0 else mass * np.array([0.98, 1, 1.02])


def _finish(axes: Axes, label: str, columns: int = 2, title: str = "") -> None:
    """Give the cross-sections a logarithmic scale, with room for the legend above them."""
    names = axes.get_legend_handles_labels()[1]
    rows = _legend_rows(axes, columns, title)
    if rows > 5 or max(map(len, names)) > _LONGEST_NAME:
        axes.legend(loc="upper left", bbox_to_anchor=(1, 1), fontsize=12)
        axes.figure.figure.set(figwidth=13, layout_engine="constrained")
        rows = 0
    else:
        axes.legend(loc="upper center", ncols=columns, title=typeset(title) or None, title_fontsize=16, fontsize=14)
    _cross_section_axis(axes, label, rows)


def _legend_rows(axes: Axes, columns: int, title: str) -> int:
    entries = len(axes.get_legend_handles_labels()[1])
    return math.ceil(entries / columns) + bool(title)


def _cross_section_axis(axes: Axes, label: str, legend_rows: int) -> None:
    low, high = axes.dataLim.intervaly
    room = min(0.07 + 0.075 * legend_rows, _MOST_ROOM)
    log_scale(axes.yaxis, low := low / 1.3, low * (1.15 * high / low) ** (1 / (1 - room)))
    axes.set_ylabel(label)


def _limit_label(result: LimitRecord) -> str:
    return f"95% CL limit on {quantity(result.points)}"


def _bands(result: LimitRecord, points: Curve) -> Figure:
    figure, axes = _against_mass(result)
    _draw_bands(axes, result, points)
    _finish(axes, _limit_label(result), title=points[0].family)
    return figure


def _draw_bands(axes: Axes, result: LimitRecord, points: Curve) -> None:
    masses, expected = np.array([point.mass for point in points]), np.array([point.expected for point in points]).T
    _line(axes, points, [point.observed for point in points], "Observed", color="black", marker="o", zorder=4)
    _line(axes, points, expected[2], "Median expected", color="black", linestyle="--", zorder=3)
    if len(points) == 1:
        masses, expected = _around(axes, masses[0]), expected.repeat(3, axis=1)
    axes.fill_between(masses, expected[1], expected[3], color=_INNER, alpha=0.85, lw=0, zorder=2, label="68% expected")
    axes.fill_between(masses, expected[0], expected[4], color=_OUTER, linewidth=0, label="95% expected")
    inclusive = [point.inclusive_expected for point in points]
    _line(axes, points, inclusive, "Inclusive, expected", color="C0", linestyle="-.", zorder=3)
    _line(axes, points, [point.theory for point in points], "Theory", color="C1", zorder=3)
    for k, (low, high) in enumerate(one for one in result.excluded.get(points[0].family, []) if one[0] < one[1]):
        axes.axvspan(low, high, ymax=0.64, color="0.92", zorder=0, label=None if k else "Excluded")


def _by_family(
    result: LimitRecord, axes: Axes, families: Mapping[str, Curve], curves: dict[str, tuple[str, Any]]
) -> None:
    """Give each family a colour, and each named curve its line style and its function of a point."""
    for k, (family, points) in enumerate(families.items()):
        for n, (name, (dashes, value_of)) in enumerate(curves.items()):
            look = {"color": f"C{k if len(families) > 1 else n}", "linestyle": dashes}
            look["marker"] = MARKERS[k % len(MARKERS)] if n == 0 else ""
            label = name if len(families) == 1 else None if n else " " + typeset(family or "Signal")
            _line(axes, points, list(map(value_of, points)), label, **look)
    for name, (dashes, value_of) in curves.items() if len(families) > 1 and len(curves) > 1 else ():
        if any(value_of(point) is not None for point in result.points):
            axes.plot([], [], color="0.3", linestyle=dashes, label=name)


def _families(result: LimitRecord) -> Figure:
    figure, axes = _against_mass(result)
    curves: dict[str, tuple[str, Any]] = {} if result.blind else {"Observed": ("-", lambda point: point.observed)}
    curves |= {"Median expected": ("--", lambda point: point.expected[2]), "Theory": (":", lambda point: point.theory)}
    _by_family(result, axes, result.curves, curves)
    _finish(axes, _limit_label(result))
    return figure


def _sensitivity(result: LimitRecord) -> Figure:
    figure, axes = _against_mass(result)
    curves = {
        "For 5σ local": ("-", lambda point: point.five_sigma),
        "For 3σ local": ("--", lambda point: point.three_sigma),
        "For 5σ, inclusive": (":", lambda point: point.inclusive_five_sigma),
    }
    _by_family(result, axes, result.families, curves)
    _finish(axes, f"Needed {quantity(result.points)}")
    return figure


def _significance(result: LimitRecord) -> Figure:
    figure, axes = _against_mass(result)
    p_of = p_value_scale(axes, max(point.local_z or 0.0 for point in chain(*result.curves.values())))
    _by_family(result, axes, result.curves, {"Observed": ("-", lambda point: p_of(point.local_z))})
    if len(result.families) > 1:
        figure.set_layout_engine("constrained")
        figure.legend(loc="outside lower center", ncols=2, fontsize=11)
    return figure
