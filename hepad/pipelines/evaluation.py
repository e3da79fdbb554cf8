"""From tables of scores and labels to SIC curves and histograms."""

import warnings
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from operator import add
from pathlib import Path
from typing import Any, NamedTuple

import hist
import numpy as np

from hepad.checks.inputs import Rows, Selection, check_selections, copies_doubt, id_hashes, warn_of, without_empty_files
from hepad.checks.summary import looks_like_sentinel, summarise
from hepad.checks.values import lone_sentinels
from hepad.core.arrays import Array, Floats, Mask
from hepad.core.cutflow import CutFlow
from hepad.core.errors import HepadError, HepadWarning, listing
from hepad.core.provenance import Record
from hepad.core.regions import SignalRegion
from hepad.features.preparation import AS_STORED, Preparation
from hepad.features.selection import (
    check_not_empty,
    check_weight_column,
    cuts_and_masses,
    is_signal,
    passing,
    weights_of,
    whole_columns,
)
from hepad.features.settings import agreed_settings
from hepad.features.table import Table
from hepad.io.inputs import Input
from hepad.io.source import folded
from hepad.stats.effective import effective_rows
from hepad.stats.sic import SICCurve, unchecked_curve, weight_doubts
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
    selection: Selection
    masses: Array | None
    ids: Array | None
    doubts: list[str]  # that scoring the file raised


@dataclass(frozen=True)
class Evaluation:
    """How well one model's scores separate signal from background."""

    curve: SICCurve
    cutflow: CutFlow
    signal: Any  # histograms of the scores, whose sums are the signed yields
    background: Any
    rows_trained_on: int
    effective_rows: dict[str, float]  # of the signal and of the background
    scan: CutScan | None  # of the significance, if a systematic was given
    best: Cut | None

    def to_json(self) -> Record:
        yields = {
            "signal_yield": self.signal.sum(flow=True).value,
            "background_yield": self.background.sum(flow=True).value,
        }
        counts = {
            "rows_trained_on": self.rows_trained_on,
            "effective_rows": self.effective_rows,
            "cutflow": self.cutflow.to_json(),
        }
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
    preparation: Preparation = AS_STORED,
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
    preparation
        The user's cuts and defined columns.
    """
    groups: dict[tuple[str, str | None], list[_Rows]] = defaultdict(list)
    weighted = {}
    for file in without_empty_files(inputs):
        with preparation.open(file) as table:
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
    doubts = [
        f"{table.name}: its scores were doubtful: {doubt}"
        for record in table.source.provenance
        for doubt in record.get("doubts", [])[:1]
    ]
    for column, scores in whole_columns(table, columns).items():
        notes = [scores[column] for scores in recorded if column in scores]
        # A variation moves events into and out of the selection too.
        variation = notes[0].get("variation") if notes else None
        own, masses = cuts_and_masses(Table(table.source, variation), window)
        own["scored"] = ~np.isnan(scores)
        used = passing(own, table.rows)
        weights = weights_of(table, weight, used) if weight is None or table.has(weight) else None
        weights = np.ones(table.rows) if weights is None else weights
        if len(models := {note["model"] for note in notes}) > 1:
            raise table.source.error(f"it merges scores of {len(models)} different models; evaluate the files apart")
        trained_on = sum(note["rows_trained_on"] for note in notes)
        rows = _Rows(
            file=table.name,
            scores=scores[used],
            is_signal=signal[used],
            weights=weights[used],
            cutflow=CutFlow.of(table.rows, own, weights),
            trained_on=trained_on,
            selection=Selection.of(table, own, None if variation else masses, window),  # a skim cut the nominal mass
            masses=None if masses is None else masses[used],
            ids=id_hashes(table, used),
            doubts=doubts,
        )
        found.append((column, next(iter(models), None), rows))
    return found


def _evaluate(parts: list[_Rows], column: str, window: SignalRegion | None, systematic: float | None) -> Evaluation:
    """Join the rows of the files that one model scored, and measure its curve."""
    files = listing((part.file for part in parts), most=3)
    scores, signal, weights = (np.concatenate(arrays) for arrays in zip(*(part[1:4] for part in parts), strict=True))
    agreed_settings((part.file, part.selection.coverage.settings) for part in parts)
    doubts = check_selections([part.selection for part in parts], window=window)
    if not len(scores):
        check_not_empty(files, max((part.cutflow for part in parts), key=lambda flow: flow.steps["all"]), window)
    if signal.all() or not signal.any():
        lacking = "background (label 0)" if signal.all() else "signal (label 1)"
        raise HepadError(f"{files}: the rows are of one class only; add {lacking} that the same model scored")
    try:
        curve = unchecked_curve(scores[signal], scores[~signal], weights[signal], weights[~signal])
    except HepadError as error:
        raise HepadError(f"{files}: {error}") from None
    heavy = weight_doubts(weights[signal], weights[~signal])
    if np.isnan(curve.max_sic):
        remedy = heavy[-1] if heavy else "give more background"
        raise HepadError(f"{files}: no cut leaves a background known to 20% (over 25 events); {remedy}")
    warn_of([*doubts, *(f"{files}: {doubt}" for doubt in heavy), *_doubts_of_rows(parts, column, scores)])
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
    cutflow = reduce(add, (part.cutflow for part in parts))
    effective = {"signal": effective_rows(weights[signal]), "background": effective_rows(weights[~signal])}
    return Evaluation(curve, cutflow, filled[0], filled[1], trained_on, effective, scan, best)


def _doubts_of_rows(parts: list[_Rows], column: str, scores: Floats) -> Iterator[str | None]:
    """Yield what is suspicious in the `scores` of all parts: earlier doubts, sentinels and copies."""
    for part in parts:
        yield from part.doubts
        summary = summarise({column: part.scores})[column]
        # Trees give many rows one score, and scores pile up at 0 and ±1, so only a value such as -999 is suspect.
        spikes = tuple(spike for spike in summary.spikes if abs(spike.value) > 1 and looks_like_sentinel(spike.value))
        yield from (doubt.message for doubt in lone_sentinels((part.file, {column: replace(summary, spikes=spikes)})))
    masses = [part.masses for part in parts if part.masses is not None]
    columns = [scores, np.concatenate(masses)] if len(masses) == len(parts) else [scores]
    consequence = "so tight cuts seem better measured than they are, and the maximum SIC is too high"
    yield copies_doubt([Rows(part.file, len(part.scores), part.ids) for part in parts], columns, consequence)
