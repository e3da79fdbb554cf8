"""The figures of the features and the score: the data against the template, before and after the cut."""

from collections.abc import Sequence
from functools import partial

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.gridspec import SubplotSpec
from scipy.special import chdtrc

from hepad.features.kinematics import JET_MASSES
from hepad.report.axes import (
    band,
    between,
    count_scale,
    counts_with_pulls,
    frame,
    legend,
    points,
    prepared,
    pull_panel,
    steps,
)
from hepad.report.figure_names import MOST_PAGES
from hepad.report.labels import name_axis, stamp
from hepad.report.style import Drawings
from hepad.searches.labels import Labels
from hepad.searches.result import SearchRecord
from hepad.searches.views.comparison import Distribution

PANELS = 4
_AFTER_THE_CUT = 4


def agreement(feature: Distribution) -> float:
    """Return the p-value of a feature's χ², which is 1 if it has too few events for one."""
    return float(chdtrc(feature.degrees_of_freedom, feature.chi2)) if feature.degrees_of_freedom else 1.0


def inputs(labels: Labels, features: Sequence[Distribution]) -> Drawings:
    """Draw the features before any cut, four in a figure. Of very many, those that agree least are drawn."""
    worst = sorted(features, key=agreement)[: PANELS * MOST_PAGES]
    shown = [feature for feature in features if feature in worst]
    pages = (shown[start : start + PANELS] for start in range(0, len(shown), PANELS))
    return {f"inputs_{k + 1}": partial(_page, labels, page) for k, page in enumerate(pages)}


def grid_of(panels: int, height: float) -> tuple[Figure, list[SubplotSpec]]:
    """Return a figure with two panels in each row, or one wide panel, and with room for a legend above them."""
    rows, columns = -(-panels // 2), min(panels, 2)
    figure, margins = frame(11.5 if columns > 1 else 8, 1 + rows * height, right=0.4, top=0.95)
    grid = figure.add_gridspec(rows, columns, wspace=0.36, hspace=1.05 / (height - 1), **margins)
    return figure, [grid[k] for k in range(panels)]


def finish_grid(figure: Figure, labels: Labels, panels: Sequence[Axes]) -> None:
    look = {"ncols": 3, "columnspacing": 1, "borderaxespad": 0.2, "fontsize": 15 if len(panels) > 1 else 13}
    figure.legend(handles=panels[0].get_legend_handles_labels()[0], loc="upper center", **look)
    stamp(panels[0], labels, panels[:2][-1])


def _page(labels: Labels, features: Sequence[Distribution]) -> Figure:
    (figure, places), tops = grid_of(len(features), 5.0), []
    for feature, place in zip(features, places, strict=True):
        pair = place.subgridspec(2, 1, height_ratios=(3, 1), hspace=0.06)
        top, bottom = (prepared(figure.add_subplot(own), 4, minor=0) for own in pair)  # type: ignore[attr-defined]
        points(top, feature.edges, feature.data, "Data before any cut", size=4)
        band(top, feature.edges, feature.template, np.sqrt(feature.template_variance), "Template")
        most = max(feature.template.max(), feature.data.max() + np.sqrt(feature.data.max() + 1))
        count_scale(top, feature.template.min(), most, room=0.22, ticks=4)
        top.set(ylabel="Events / bin", xlim=feature.edges[[0, -1]])
        top.tick_params(labelbottom=False)
        if feature.degrees_of_freedom:
            text = f"χ² / dof = {feature.chi2:.0f} / {feature.degrees_of_freedom}"
            top.text(0.94, 0.94, text, transform=top.transAxes, ha="right", va="top", fontsize=14)
        pull_panel(bottom, feature.edges, feature.pulls)
        name_axis(bottom.xaxis, labels, feature.name)
        tops.append(top)
    finish_grid(figure, labels, tops)
    return figure


def scores(labels: Labels, score: Distribution) -> Figure:
    """Draw the scores of the best window's data and template."""
    template = score.template, np.sqrt(score.template_variance), "Template"
    figure, top, bottom = counts_with_pulls(labels, score.edges, score.data, template, pulls=score.pulls)
    legend(top, "The best window, out of fold", columns=3)
    bottom.set_xlabel("Score")
    return figure


def after_the_cut(result: SearchRecord) -> Figure:
    """Draw the most important features, and the jet masses, of the events that pass the best window's cut."""
    shown = [f for k, f in enumerate(result.features) if k < _AFTER_THE_CUT or f.name in JET_MASSES]
    figure, places = grid_of(len(shown), 4.2)
    for feature, place in zip(shown, places, strict=True):
        axes, edges = prepared(figure.add_subplot(place), 4, minor=0), feature.edges
        points(axes, edges, feature.data, "Data after the cut", size=4)
        between(axes, edges, np.zeros(len(edges) - 1), feature.template, alpha=0.6, label="Template after the cut")
        steps(axes, edges, feature.uncut_template, color="0.4", linestyle="--", linewidth=1.3, label="Its shape before")
        axes.set(ylabel="Events / bin", ylim=(0, None), xlim=edges[[0, -1]])
        name_axis(axes.xaxis, result.labels, feature.name)
    finish_grid(figure, result.labels, figure.axes)
    return figure
