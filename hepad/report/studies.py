"""A study as SIC curves, as the maximum SIC against a setting, or as a map over two."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import Any, TypeVar

import numpy as np
from matplotlib import rcParams
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from hepad.report.style import MARKERS, SIC_LABEL, SIGNAL_EFFICIENCY_LABEL, StyledFigure, literal, style
from hepad.studies.fits import SIGNAL_EFFICIENCIES
from hepad.studies.result import PointResult, StudyResult

Key = TypeVar("Key", bound=Hashable)

_AXES = {
    "inject": r"Injected signal events $N_\mathrm{sig}$",
    "s_over_sqrt_b": r"$S\,/\,\sqrt{B}$ in the window",
    "data": r"Background events $N_\mathrm{bkg}$",
    "noise": "Noise features",
    "rows": "Training events",
}
_FEATURE_SETS = {"baseline": "Baseline", **{f"extended{k}": f"Extended {k}" for k in (1, 2, 3)}}
_MOST_COLUMNS = 3


def study_figure(result: StudyResult, title: str | None = None) -> Figure:
    """Draw the plot that the study's config asks for. A `title` replaces the config's."""
    x, y = result.plot["x"], result.plot["y"]
    looks = list(dict.fromkeys(_label(point, x, y) for point in result.points))
    with style():
        if "z" in result.points[0].numbers:
            figure, pair = _panels(["", ""], share=False)
            for axes, number in zip(pair, ("z", "training_seconds"), strict=True):
                _draw_scan(axes, result.points, result.plot, number, looks)
                axes.set_xscale("log")
            pair[0].set(ylabel="Asimov significance", ylim=(0, None))
            pair[1].set(ylabel="Training time [s]", yscale="log")
            pair[0].legend(loc="lower right")
        elif y:
            maps = _grouped(result.points, lambda point: ", ".join(filter(None, [point.panel, _label(point, x, y)])))
            figure, panels = _panels(list(maps), share=False)
            top = max(point.max_sic for point in result.points)
            for axes, points in zip(panels, maps.values(), strict=True):
                image = _draw_map(axes, points, result, top)
            figure.colorbar(image, ax=panels, label="Maximum SIC", pad=0.02)
        else:
            groups = _grouped(result.points, lambda point: point.panel)
            figure, panels = _panels(list(groups), share=not x)
            for axes, points in zip(panels, groups.values(), strict=True):
                if x:
                    _draw_scan(axes, points, result.plot, "max_sic", looks)
                    axes.set(ylabel="Maximum SIC", xlabel=_axis(x, result), ylim=(0, None))
                else:
                    _draw_curves(axes, points, looks)
                axes.legend(loc="lower right" if x else "upper right")
            if not x:
                panels[0].set_ylim(0, 1.2 * max(axes.dataLim.ymax for axes in panels))
        if title := result.title if title is None else title:
            figure.suptitle(literal(title), fontsize=16, x=0.01, ha="left")
    return figure


def _grouped(points: Iterable[PointResult], key: Callable[[PointResult], Key]) -> dict[Key, list[PointResult]]:
    groups: dict[Key, list[PointResult]] = {}
    for point in points:
        groups.setdefault(key(point), []).append(point)
    return groups


def _label(point: PointResult, *axes: str | None) -> str:
    """Return a point's entry in the legend: its series' label, and the scanned settings that are not on the `axes`."""
    scanned = [_phrase(key, value) for key, value in point.scanned.items() if key not in axes]
    return ", ".join(filter(None, [point.label, *scanned])) or point.settings["classifier"]


def _phrase(key: str, value: Any) -> str:
    """Return a setting and its value in words for a legend."""
    if key == "noise":
        return f"{value or 'No'} noise feature{'s' * (value != 1)}"
    if key == "features":
        return _FEATURE_SETS.get(value, value)
    return value if isinstance(value, str) else f"{key.removeprefix('parameters.')} = {value}"


def _axis(name: str, result: StudyResult) -> str:
    """Return the label of the axis that shows the setting `name`."""
    scaled = result.scale not in (None, 1) and name in ("inject", "data", "template", "test")
    return _AXES.get(name, literal(name.removeprefix("parameters."))) + (" before scaling" if scaled else "")


def _panels(names: Sequence[str], *, share: bool) -> tuple[Figure, list[Axes]]:
    """Return a figure with one titled panel for each name. With `share`, all have the same vertical axis."""
    columns = 2 if len(names) == 4 else min(len(names), _MOST_COLUMNS)
    rows = -(-len(names) // columns)
    figure = StyledFigure(figsize=(1 + 7 * columns, 0.5 + 6 * rows), layout="constrained")
    panels: list[Axes] = []
    for name in names:
        panels.append(
            figure.add_subplot(rows, columns, len(panels) + 1, sharey=panels[0] if share and panels else None)
        )
        panels[-1].set_title(literal(name), loc="right", fontsize=18)
        panels[-1].tick_params(axis="x", pad=9)
    return figure, panels


def _look(label: str, looks: list[str]) -> dict[str, Any]:
    """Return the colour and the legend's text of a label. Its place in `looks` gives it one colour in all panels."""
    colours = rcParams["axes.prop_cycle"].by_key()["color"]
    return {"color": colours[looks.index(label) % len(colours)], "label": " " * label.startswith("_") + literal(label)}


def _draw_curves(axes: Axes, points: list[PointResult], looks: list[str]) -> None:
    """Draw each point's median SIC curve, with the band that holds 68% of its repeats."""
    efficiency = SIGNAL_EFFICIENCIES
    for point in points:
        assert point.sic is not None
        look = _look(_label(point), looks)
        if point.member_curves is not None and point.member_median is not None:
            lines = axes.plot(efficiency, point.member_curves.T, color="0.7", linewidth=0.7)
            lines[0].set_label("Single members")
            axes.plot(efficiency, point.member_median, color="black", label="Their median")
        axes.plot(
            efficiency, point.sic.median, linestyle="--" if point.settings["mode"] == "supervised" else "-", **look
        )
        axes.fill_between(efficiency, point.sic.low, point.sic.high, color=look["color"], alpha=0.22, linewidth=0)
    axes.plot(efficiency, np.sqrt(efficiency), color="grey", linestyle=":", label="Random")
    axes.set(xlim=(0, 1), xlabel=SIGNAL_EFFICIENCY_LABEL, ylabel=SIC_LABEL)


def _draw_scan(axes: Axes, points: Sequence[PointResult], plot: dict[str, Any], number: str, looks: list[str]) -> None:
    """Draw the measured `number` against the setting on the plot's x axis, with one line for each label."""
    x = plot["x"]
    for label, line in _grouped(points, lambda point: _label(point, x)).items():
        line.sort(key=lambda point: point.value_of(x))
        spreads, look = [point.numbers[number] for point in line], _look(label, looks)
        middle, low, high = np.array(
            [(s.mean, s.mean - s.error, s.mean + s.error) if plot["show"] == "mean" else s[:3] for s in spreads]
        ).T
        values = [point.value_of(x) for point in line]
        axes.plot(values, middle, marker=MARKERS[looks.index(label) % len(MARKERS)], **look)
        axes.fill_between(values, low, high, color=look["color"], alpha=0.22, linewidth=0)
    axes.set_xlabel(_AXES.get(x, literal(x)))
    if x == "s_over_sqrt_b" and (strengths := sorted({point.value_of(x) for point in points}))[0] > 0:
        axes.set_xscale("log")
        axes.set_xticks(strengths, [f"{value:g}" for value in strengths])
        axes.set_xticks([], minor=True)


def _draw_map(axes: Axes, points: list[PointResult], result: StudyResult, top: float) -> Any:
    """Draw the maximum SIC over two settings, with colours that reach `top`, and return the image for a colour bar."""
    names = result.plot["x"], result.plot["y"]
    xs, ys = (sorted({point.value_of(name) for point in points}) for name in names)
    grid = np.full((len(ys), len(xs)), np.nan)
    for point in points:
        column, row = xs.index(point.value_of(names[0])), ys.index(point.value_of(names[1]))
        grid[row, column] = value = getattr(point.numbers["max_sic"], result.plot["show"])
        axes.text(column, row, f"{value:.1f}", ha="center", va="center", color="black" if value > top / 2 else "white")
    axes.set_xticks(range(len(xs)), [f"{value:,g}" for value in xs])
    axes.set_yticks(range(len(ys)), [f"{value:,g}" for value in ys])
    axes.tick_params(which="both", length=0)
    axes.set(xlabel=_axis(names[0], result), ylabel=_axis(names[1], result))
    return axes.imshow(grid, origin="lower", aspect="auto", cmap="viridis", vmin=0, vmax=max(top, 1))
