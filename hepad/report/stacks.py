"""The figures of the data against the simulated backgrounds."""

from functools import partial

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from hepad.core.arrays import Floats
from hepad.report.axes import between, count_scale, frame, linear_scale, points, prepared
from hepad.report.error_bars import poisson_interval
from hepad.report.figure_names import MOST_STACKS
from hepad.report.labels import name_axis, stamp, typeset
from hepad.report.style import Drawings, literal
from hepad.searches.channels import ALL_EVENTS, Channel
from hepad.searches.labels import Labels
from hepad.searches.result import SearchRecord
from hepad.searches.views.stacks import Stack

_BAND = {"facecolor": "none", "edgecolor": "0.35", "hatch": "////"}
_LEGEND_COLUMNS = 3


def stack_drawings(result: SearchRecord) -> Drawings:
    """Draw each stack in a figure of its own."""
    stacks = enumerate(result.stacks[:MOST_STACKS])
    return {f"stack_{k + 1}": partial(_figure, result.labels, stack) for k, stack in stacks}


def _figure(labels: Labels, stack: Stack) -> Figure:
    figure, margins = frame(8, 7.5)
    top, bottom = map(prepared, figure.subplots(2, height_ratios=(3, 1), gridspec_kw=margins | {"hspace": 0.07}))
    total, error = np.sum(list(stack.processes.values()), axis=0), np.sqrt(stack.variance)
    names = _draw_processes(top, stack)
    between(top, stack.edges, (total - error).clip(0), (total + error).clip(0), label="Sample size", **_BAND)
    heights = total + error
    if stack.data is not None:
        points(top, stack.edges, stack.data, "Data", size=4)
        heights = np.maximum(heights, stack.data + np.sqrt(stack.data + 1))
    rows = -(-(len(names) + 2) // _LEGEND_COLUMNS)
    count_scale(top, total.min(), heights.max(), room=min(0.16 + 0.08 * rows, 0.6))
    top.set(ylabel="Events / bin", xlim=stack.edges[[0, -1]])
    top.tick_params(labelbottom=False)
    channel = Channel(stack.era, stack.category)
    title = None if channel == ALL_EVENTS else literal(str(channel))
    handles, others = top.get_legend_handles_labels()
    look = {"fontsize": 13, "title_fontsize": 15, "columnspacing": 1, "labelspacing": 0.3, "borderaxespad": 1}
    top.legend(handles, [*names, *others[len(names) :]], loc="upper center", ncols=_LEGEND_COLUMNS, title=title, **look)
    stamp(top, labels)
    _draw_ratio(bottom, stack, total, error)
    name_axis(bottom.xaxis, labels, stack.name)
    return figure


def _draw_processes(axes: Axes, stack: Stack) -> list[str]:
    """Stack the smallest process lowest, where a logarithmic axis shows it. Return their names in that order."""
    colours = {name: f"C{k}" for k, name in enumerate(stack.processes)}
    names = sorted(stack.processes, key=lambda name: stack.processes[name].sum())
    below = np.zeros(len(stack.variance))
    for name in names:
        above = below + stack.processes[name]
        between(axes, stack.edges, below.clip(0), above.clip(0), color=colours[name], label="process")
        below = above
    return list(map(typeset, names))


def _draw_ratio(axes: Axes, stack: Stack, total: Floats, error: Floats) -> None:
    predicted = np.where(total > 0, total, np.nan)
    between(axes, stack.edges, 1 - error / predicted, 1 + error / predicted, **_BAND)
    axes.axhline(1, color="0.35", linewidth=1)
    highest = 2.0
    if stack.data is not None:
        centres = (stack.edges[1:] + stack.edges[:-1]) / 2
        axes.vlines(centres, *poisson_interval(stack.data.astype(float)) / predicted, color="black", linewidth=1.3)
        axes.plot(centres, stack.data / predicted, "o", color="black", markersize=4)
        highest *= max(stack.data.sum() / total.sum(), 1) if total.sum() > 0 else 1
    axes.set(ylabel="Data / sim.", ylim=(0, highest), xlim=stack.edges[[0, -1]])
    linear_scale(axes.yaxis, 4, minor=0, prune="upper")
