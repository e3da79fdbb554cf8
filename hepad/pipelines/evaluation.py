"""From tables of scores and labels to SIC curves and histograms."""

import warnings
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from operator import add
from pathlib import Path
from typing import Any, NamedTuple

import hist
import numpy as np

from hepad.core.arrays import Floats, Mask
from hepad.core.cutflow import CutFlow
from hepad.core.errors import HepadError, HepadWarning, listing
from hepad.core.provenance import Record
from hepad.core.regions import SignalRegion
from hepad.features.selection import (
    check_not_empty,
    check_weight_column,
    cuts_of,
    is_signal,
    passing,
    weights_of,
    whole_columns,
)
from hepad.features.table import Table, open_table
from hepad.io.inputs import Input
from hepad.io.joining import with_rows
from hepad.io.source import folded
from hepad.stats.sic import SICCurve, sic_curve
from hepad.stats.significance import Cut, CutScan

_BINS = 100


class _Rows(NamedTuple):
    """The used rows of one file, for one column of scores."""

    file: str
    scores: Floats
    is_signal: Mask
    weights: Floats
    cutflow: CutFlow
    trained_on: int


@dataclass(frozen=True)
class Evaluation:
    """How well one model's scores separate signal from background."""

    curve: SICCurve
    cutflow: CutFlow
    signal: Any  # histograms of the scores, whose sums are the signed yields
    background: Any
    rows_trained_on: int
    scan: CutScan | None  # of the significance, if a systematic was given
    best: Cut | None

    def to_json(self) -> Record:
        yields = {
            "signal_yield": self.signal.sum(flow=True).value,
            "background_yield": self.background.sum(flow=True).value,
        }
        counts = {"rows_trained_on": self.rows_trained_on, "cutflow": self.cutflow.to_json()}
        return self.curve.to_json() | yields | counts | ({"significance": self.best.to_json()} if self.best else {})

    def histograms(self) -> dict[str, Any]:
        """Return histograms of both classes' scores, and of the SIC and the ROC curve against the signal efficiency.

        The curves are taken at the bins' centres, and are 0 where the background is not known to 20%.
        """
        axis = hist.axis.Regular(_BINS, 0, 1, name="signal_efficiency", label="Signal efficiency")
        sic = np.nan_to_num(self.curve.at(signal_efficiency=axis.centers))
        curves = {name: hist.Hist(axis, storage=hist.storage.Weight()) for name in ("sic", "roc")}
        for histogram, values in zip(curves.values(), (sic, (sic / axis.centers) ** 2), strict=True):
            histogram[...] = np.column_stack([values, np.zeros(_BINS)])
        return {"signal": self.signal, "background": self.background} | curves


def evaluate(
    inputs: Sequence[Input],
    *,
    columns: Sequence[str] = (),
    weight: str | None,
    window: SignalRegion | None,
    systematic: float | None,
) -> dict[str, Evaluation]:
    """Return one result for each column of scores, by name. Files are joined, unless different models scored them.

    Parameters
    ----------
    inputs
        Tables with scores and the column `label`.
    columns
        The columns of scores. By default those that `hepad score` wrote, and those named `score` or `score_*`.
    weight
        The column of event weights, or None to count rows.
    window
        The range of mjj to use, or None for all rows.
    systematic
        The background's relative uncertainty. If given, the cut with the largest significance is found too.
    """
    groups: dict[tuple[str, str | None], list[_Rows]] = defaultdict(list)
    weighted = {}
    for file in with_rows(inputs):
        with open_table(file) as table:
            weighted[table.name] = weight is not None and table.has(weight)
            for column, model, rows in _read(table, columns, weight, window):
                groups[column, model].append(rows)
    check_weight_column(weight, weighted)
    results = {}
    for (column, _), parts in groups.items():
        shared = sum(other == column for other, _ in groups) > 1
        name = column if not shared else Path(parts[0].file).stem + ("" if column == "score" else f" {column}")
        results[name if name not in results else f"{parts[0].file} {column}"] = _evaluate(
            parts, column, window, systematic
        )
    return results


def _read(
    table: Table, columns: Sequence[str], weight: str | None, window: SignalRegion | None
) -> list[tuple[str, str | None, _Rows]]:
    """Return, for each column of scores in a table, its name, the identity of its model if known, and its used rows."""
    recorded = [record.get("scores", {}) for record in table.source.provenance]
    named = (name for name in table.names if folded(name).partition("_")[0] == "score")
    if not (columns := columns or list(dict.fromkeys([*(name for scores in recorded for name in scores), *named]))):
        raise table.source.error("it has no column 'score'; run 'hepad score' first, or name the column with `column=`")
    signal = is_signal(table, "a SIC curve needs the truth of simulation")
    found = []
    for column, scores in whole_columns(table, columns).items():
        notes = [scores[column] for scores in recorded if column in scores]
        # A variation moves events into and out of the selection too.
        variation = notes[0].get("variation") if notes else None
        own = cuts_of(Table(table.source, variation), window) | {"scored": ~np.isnan(scores)}
        used = passing(own, table.rows)
        weights = weights_of(table, weight, used) if weight is None or table.has(weight) else None
        weights = np.ones(table.rows) if weights is None else weights
        if len(models := {note["model"] for note in notes}) > 1:
            raise table.source.error(f"it merges scores of {len(models)} different models; evaluate the files apart")
        trained_on = sum(note["rows_trained_on"] for note in notes)
        rows = _Rows(
            table.name, scores[used], signal[used], weights[used], CutFlow.of(table.rows, own, weights), trained_on
        )
        found.append((column, next(iter(models), None), rows))
    return found


def _evaluate(parts: list[_Rows], column: str, window: SignalRegion | None, systematic: float | None) -> Evaluation:
    """Join the rows of the files that one model scored, and measure its curve."""
    files = listing((part.file for part in parts), most=3)
    scores, signal, weights = (np.concatenate(arrays) for arrays in zip(*(part[1:4] for part in parts), strict=True))
    if not len(scores):
        check_not_empty(files, max((part.cutflow for part in parts), key=lambda flow: flow.steps["all"]), window)
    if signal.all() or not signal.any():
        lacking = "background (label 0)" if signal.all() else "signal (label 1)"
        raise HepadError(f"{files}: the rows are of one class only; add {lacking} that the same model scored")
    try:
        curve = sic_curve(
            scores[signal], scores[~signal], signal_weights=weights[signal], background_weights=weights[~signal]
        )
    except HepadError as error:
        raise HepadError(f"{files}: {error}") from None
    if np.isnan(curve.max_sic):
        raise HepadError(f"{files}: no cut leaves a background known to 20% (over 25 events); give more background")
    if trained_on := sum(part.trained_on for part in parts):
        message = f"{files}: the model of '{column}' was trained on about {trained_on:,} of these rows"
        warnings.warn(f"{message}, so its SIC is biased; evaluate on unseen rows", HepadWarning, stacklevel=2)

    scan = None if systematic is None else CutScan(scores, signal, weights, systematic)
    if (best := scan.best() if scan else None) and (doubt := best.doubt()):
        warnings.warn(f"{files}: for '{column}', {doubt}; give more background", HepadWarning, stacklevel=2)
    if scan and not best:
        raise HepadError(f"{files}: no cut leaves 5 signal and 0.5 background events; give weights that are yields")

    finite = scores[np.isfinite(scores)].astype(float)
    axis = hist.axis.Regular(_BINS, finite.min(initial=0), finite.max(initial=1), name="score", label="Score")
    filled = [
        hist.Hist(axis, storage=hist.storage.Weight()).fill(scores[rows], weight=weights[rows])
        for rows in (signal, ~signal)
    ]
    return Evaluation(
        curve, reduce(add, (part.cutflow for part in parts)), filled[0], filled[1], trained_on, scan, best
    )
