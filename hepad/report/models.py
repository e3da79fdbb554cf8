"""Plots that explain a trained model. They are drawn from its provenance, so a saved model can be plotted again."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from hepad.core.errors import HepadError
from hepad.core.provenance import Record
from hepad.report.style import StyledFigure, literal, style

_MOST_FEATURES = 20
_IMPORTANCES = {"gain": "Share of the gain", "permutation": "Rise of the loss when shuffled"}


def importance(model: Any) -> Figure:
    """Plot the 20 most important features of a model.

    One measure is each feature's share of the gain of the trees' splits. The other is the rise of the loss on held-out
    rows when the feature is shuffled.

    Parameters
    ----------
    model : Model
        A model of trees, or one that was trained with a `holdout`.

    Returns
    -------
    matplotlib.figure.Figure
        The plot. Save it with its `savefig`.
    """
    measures = _diagnostic(model, "importance", "train trees, or hold out rows")
    ranking = measures.get("permutation") or measures["gain"]
    names = sorted(ranking, key=ranking.get)[-_MOST_FEATURES:]
    with style():
        figure = StyledFigure(layout="constrained", figsize=(3 + 5 * len(measures), 1.8 + 0.4 * len(names)))
        for axes, (measure, values) in zip(
            figure.subplots(1, len(measures), sharey=True, squeeze=False)[0], measures.items(), strict=True
        ):
            axes.barh(range(len(names)), [values[name] for name in names])
            axes.set_yticks(range(len(names)), map(literal, names), fontsize=15)
            axes.tick_params(axis="y", which="both", left=False, right=False)
            axes.locator_params(axis="x", nbins=4)
            axes.set_xlabel(_IMPORTANCES[measure], fontsize=16)
    return figure


def overtraining(model: Any) -> Figure:
    """Plot each class's scores on the training rows and on unseen rows. They differ for an overtrained model.

    Parameters
    ----------
    model : Model or SVMHint
        A model that was trained with a `holdout`, or a trained SVM.

    Returns
    -------
    matplotlib.figure.Figure
        The plot. Save it with its `savefig`.
    """
    found = _diagnostic(model, "overtraining", "train it with a holdout")
    if not found["classes"]:
        raise HepadError("too few rows were held out to compare their scores; train on more")
    edges, is_svm = np.array(found["edges"]), "svm" in _diagnostics(model)
    with style():
        figure = StyledFigure(layout="constrained")
        axes = figure.add_subplot()
        labels = ("Background", "Signal") if is_svm else ("Template", "Data")
        for colour, label, of_class in zip(("C0", "C1"), labels, found["classes"], strict=True):
            trained, unseen = of_class["trained"], of_class["unseen"]
            axes.stairs(trained["values"], edges, color=colour, fill=True, alpha=0.35, label=f"{label}, trained on")
            points = (edges[1:] + edges[:-1]) / 2, np.ma.masked_less_equal(unseen["values"], 0), unseen["errors"]
            axes.errorbar(
                *points,
                fmt="o",
                color=colour,
                linewidth=1.4,
                label=f"{label}, unseen (KS p = {of_class['p_value']:.2g})",
            )
        axes.set(xlabel="Score", ylabel="Density", yscale="log", xlim=edges[[0, -1]])
        low, high = axes.get_ylim()
        axes.set_ylim(low, high * (high / low) ** 0.45)
        axes.legend(loc="upper right")
    return figure


def svm_search(model: Any) -> Figure:
    """Plot the merit of each pair (C, γ) that an SVM tried, which is its significance less a penalty for overtraining.

    Parameters
    ----------
    model : Model or SVMHint
        A trained SVM.

    Returns
    -------
    matplotlib.figure.Figure
        The plot. Save it with its `savefig`.
    """
    found = _diagnostic(model, "svm", "this plot is for an SVM")
    gamma, C, merit = ([point[name] for point in found["points"]] for name in ("gamma", "C", "merit"))
    with style():
        figure = StyledFigure(layout="constrained")
        axes = figure.add_subplot()
        figure.colorbar(axes.scatter(gamma, C, c=merit, s=130, marker="s"), label="Z less the overtraining penalty")
        axes.plot(found["gamma"], found["C"], "*", color="C1", markersize=20, markeredgecolor="white")
        axes.set(xlabel=r"$\gamma$", ylabel="C", xscale="log", yscale="log")
        axes.set_title(rf"Best: C = {found['C']:.3g}, $\gamma$ = {found['gamma']:.3g}", loc="left", fontsize=15)
    return figure


def svm_significance(model: Any) -> Figure:
    """Plot an SVM's significance Z against the cut, on the tuning rows that chose the cut and on the test rows.

    Parameters
    ----------
    model : Model or SVMHint
        A trained SVM.

    Returns
    -------
    matplotlib.figure.Figure
        The plot. Save it with its `savefig`.
    """
    found = _diagnostic(model, "svm", "this plot is for an SVM")
    return significance({"Tuning rows": found["scans"]["tune"], "Test rows": found["scans"]["test"]}, [found["cut"]])


def significance(scans: dict[str, Any], cuts: Sequence[Record | None], title: str | None = None) -> Figure:
    """Plot Z against the cut. `scans` has the thresholds and their Z for each name, and `cuts` get a star each."""
    with style():
        figure = StyledFigure(layout="constrained")
        axes = figure.add_subplot()
        lines, labels = [axes.plot(*scan)[0] for scan in scans.values()], list(map(literal, scans))
        for cut in filter(None, cuts):
            z = np.nan if cut["z"] is None else cut["z"]
            lines += axes.plot(cut["threshold"], z, "k*", markersize=16)
            labels.append(f"s = {cut['s']:.1f}, b = {cut['b']:.1f}, Z = {z:.2f}")
        axes.legend(lines, labels, loc="upper left")
        axes.set(xlabel="Cut on the score", ylabel="Asimov significance Z")
        axes.set_ylim(0, axes.get_ylim()[1] * (1.05 + 0.08 * len(lines)))
        axes.tick_params(axis="x", pad=9)
        axes.set_title(literal(title or ""), loc="left", fontsize=15)
    return figure


def available(model: Any) -> dict[str, Figure]:
    """Return, by name, all the plots of this module that the model has the numbers for."""
    found = _diagnostics(model)
    needs = {importance: found.get("importance"), overtraining: found.get("overtraining", {}).get("classes")}
    needs |= dict.fromkeys((svm_search, svm_significance), found.get("svm"))
    return {draw.__name__: draw(model) for draw, numbers in needs.items() if numbers}


def _diagnostics(model: Any) -> Record:
    """Return the numbers that a `Model` or a trained `SVMHint` keeps for these plots."""
    if hasattr(model, "result_"):
        return {"svm": (found := model.result_.to_json()), "overtraining": found["overtraining"]}
    return getattr(model, "provenance", {}).get("diagnostics") or {}


def _diagnostic(model: Any, name: str, remedy: str) -> Record:
    """Return the numbers for one plot, or refuse with the `remedy` if the model has none."""
    if not (found := _diagnostics(model).get(name)):
        raise HepadError(f"this model has no numbers for that plot; {remedy}")
    return found
