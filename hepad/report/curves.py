"""SIC and ROC curves."""

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from hepad.core.arrays import Floats
from hepad.core.errors import HepadError
from hepad.report.style import SIC_LABEL, SIGNAL_EFFICIENCY_LABEL, StyledFigure, literal, style
from hepad.stats.sic import SICCurve

if TYPE_CHECKING:
    from hepad.studies.result import StudyResult

Curves = SICCurve | Mapping[str, SICCurve]


def sic(curves: "Curves | StudyResult", *, title: str | None = None) -> Figure:
    """Plot the significance improvement (SIC) against the signal efficiency.

    Parameters
    ----------
    curves : SICCurve, dict of SICCurve, or StudyResult
        One curve, or several by the names that the legend gives them. For a study, the plot is the one that its config
        asks for.
    title : str, optional
        Text above the plot.

    Returns
    -------
    matplotlib.figure.Figure
        The plot. Save it with its `savefig`.

    Examples
    --------
    >>> import hepad, numpy as np
    >>> signal, background = np.random.default_rng(0).normal([[2], [0]], size=(2, 1000))
    >>> figure = hepad.plot.sic({"mine": hepad.sic_curve(signal, background)}, title="A toy")
    >>> figure.axes[0].get_title("left")
    'A toy'
    >>> figure.savefig("sic.pdf")
    """
    if not isinstance(curves, SICCurve | Mapping):
        from hepad.report.studies import study_figure  # a study's classifiers are slow to load
        from hepad.studies.result import StudyResult

        if isinstance(curves, StudyResult):
            return study_figure(curves, title)
    with style():
        figure, axes = _draw(curves, title, lambda curve: curve.sic, np.sqrt, lambda c: f"max SIC {c.max_sic:.1f}")
        axes.set_ylabel(SIC_LABEL)
        axes.set_ylim(0, axes.get_ylim()[1] * (1.05 + 0.08 * len(axes.lines)))
    return figure


def roc(curves: Curves, *, title: str | None = None) -> Figure:
    """Plot the background rejection, which is 1 over the background efficiency, against the signal efficiency.

    Parameters
    ----------
    curves : SICCurve or dict of SICCurve
        One curve, or several by the names that the legend gives them.
    title : str, optional
        Text above the plot.

    Returns
    -------
    matplotlib.figure.Figure
        The plot. Save it with its `savefig`.
    """
    with style():
        figure, axes = _draw(
            curves, title, lambda c: 1 / c.background_efficiency, np.reciprocal, lambda c: f"AUC {c.auc:.3f}"
        )
        axes.set_ylabel(r"Background rejection $1\,/\,\epsilon_B$")
        axes.set_yscale("log")
        axes.set_ylim(1, axes.dataLim.ymax ** (1.05 + 0.08 * len(axes.lines)))
    return figure


def _draw(
    curves: Curves,
    title: str | None,
    height: Callable[[SICCurve], Floats],
    random_height: Callable[[Floats], Floats],
    headline: Callable[[SICCurve], str],
) -> tuple[Figure, Axes]:
    """Draw each curve's `height` against the signal efficiency, and the same for a classifier that guesses.

    `random_height` gives that one's height from the efficiency, and `headline` the number for a curve's legend.
    """
    named = curves if isinstance(curves, Mapping) else {"": curves}
    if not named or not all(isinstance(curve, SICCurve) for curve in named.values()):
        raise HepadError("there is nothing to plot; give a result of sic_curve, or a dict of them by name")
    figure = StyledFigure(layout="constrained")
    axes = figure.add_subplot()
    labels = []
    for name, curve in named.items():
        axes.plot(curve.signal_efficiency, height(curve))
        labels.append(f"{literal(str(name))}: {headline(curve)}" if name else headline(curve))
    efficiency = np.geomspace(min(curve.background_efficiency.min(initial=0.1) for curve in named.values()), 1, 200)
    axes.plot(efficiency, random_height(efficiency), color="grey", linestyle=":")
    axes.legend(axes.lines, [*labels, "Random"], loc="upper right")
    axes.set_xlim(0, 1)
    axes.set_xlabel(SIGNAL_EFFICIENCY_LABEL)
    axes.tick_params(axis="x", pad=9)
    if title:
        axes.set_title(literal(title), loc="left", fontsize=15)
    return figure, axes
