"""From tables of scores and labels to SIC curves and histograms."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

import hist
import numpy as np

from hepad.checks.summary import looks_like_sentinel, summarise
from hepad.checks.values import lone_sentinels
from hepad.core.arrays import Floats, Mask
from hepad.core.cutflow import CutFlow
from hepad.core.errors import HepadError, naming, warn_of
from hepad.core.provenance import Record
from hepad.core.regions import SignalRegion
from hepad.features.preparation import AS_STORED, Preparation
from hepad.features.settings import agreed_settings
from hepad.features.table import Table
from hepad.io.inputs import Input
from hepad.io.source import folded
from hepad.stats.effective import effective_rows
from hepad.stats.sic import SICCurve, unchecked_curve, weight_doubts
from hepad.stats.significance import Cut, CutScan
from hepad.tables.cutflow import check_not_empty, cutflow_of, name_of
from hepad.tables.doubts import doubt_of_copies, doubts_of_selection
from hepad.tables.files import without_empty_files
from hepad.tables.flags import is_signal
from hepad.tables.loader import load
from hepad.tables.selection import CLASSES, SelectedInput, TableRequest, select
from hepad.tables.weights import Weighting, check_weight_column

_BINS = 100


class _ScoredInput(NamedTuple):
    """One column of scores in one file, with what the file records of them."""

    selection: SelectedInput
    is_signal: Mask  # of all rows
    model: str | None  # its identity, if that is known
    rows_trained_on: int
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
        """Return the curve's summary, the yields and the cut flow."""
        record = self.curve.to_json() | {
            "signal_yield": self.signal.sum(flow=True).value,
            "background_yield": self.background.sum(flow=True).value,
            "rows_trained_on": self.rows_trained_on,
            "effective_rows": self.effective_rows,
            "cutflow": self.cutflow.to_json(),
        }
        if self.best:
            record["significance"] = self.best.to_json()
        return record

    def histograms(self) -> dict[str, Any]:
        """Return histograms of both classes' scores, and of the SIC and the ROC curve against the signal efficiency.

        The curves are taken at the bins' centres, and are 0 where the background is not known to 20%.
        """
        axis = hist.axis.Regular(_BINS, 0, 1, name="signal_efficiency", label="Signal efficiency")
        sic = np.nan_to_num(self.curve.at(signal_efficiency=axis.centers))
        rejection = (sic / axis.centers) ** 2
        histograms = {"signal": self.signal, "background": self.background}
        for name, values in (("sic", sic), ("roc", rejection)):
            histograms[name] = hist.Hist(axis, storage=hist.storage.Weight())
            histograms[name][...] = np.column_stack([values, np.zeros(_BINS)])
        return histograms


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
        The event weight as a column or an expression, or None to count rows.
    window
        The range of mjj to use, or None for all rows.
    systematic
        The background's relative uncertainty. If given, the cut with the largest significance is found too.
    preparation
        The user's cuts and defined columns.
    """
    request = TableRequest(preparation=preparation, window=window, weighting=Weighting(weight, is_optional=True))
    by_column_and_model: dict[tuple[str, str | None], list[_ScoredInput]] = defaultdict(list)
    is_weighted = {}
    for file in without_empty_files(inputs):
        for column, scored in _scored_inputs(file, columns, request):
            by_column_and_model[column, scored.model].append(scored)
            is_weighted[scored.selection.name] = scored.selection.weights is not None
    check_weight_column(weight, is_weighted)

    models_of_column = Counter(column for column, _ in by_column_and_model)
    results = {}
    for (column, _), parts in by_column_and_model.items():
        name, first_file = column, parts[0].selection.name
        if models_of_column[column] > 1:  # then the file tells the models apart
            stem = Path(first_file).stem
            name = stem if column == "score" else f"{stem} {column}"
        if name in results:
            name = f"{first_file} {column}"
        results[name] = _evaluate(parts, column, systematic)
    return results


def _scored_inputs(file: Input, columns: Sequence[str], request: TableRequest) -> Iterator[tuple[str, _ScoredInput]]:
    """Yield the name and the selection of each column of scores in a file."""
    with request.preparation.open(file) as table:
        columns = columns or _score_columns(table)
        if not table.has("label"):
            raise table.source.error("it has no column 'label'; a SIC curve needs the truth of simulation")
        signal = is_signal(table)
        records = table.source.provenance  # several, if files were merged
    first_doubts = [record["doubts"][0] for record in records if record.get("doubts")]
    doubts = [f"{table.name}: its scores were doubtful: {doubt}" for doubt in first_doubts]

    for column in columns:
        notes = [record["scores"][column] for record in records if column in record.get("scores", {})]
        models = {note["model"] for note in notes}
        if len(models) > 1:
            raise table.source.error(f"it merges scores of {len(models)} different models; evaluate the files apart")
        variation = notes[0].get("variation") if notes else None
        selection = select(file, replace(request, features=[column], score=column, variation=variation))
        trained_on = sum(note["rows_trained_on"] for note in notes)
        yield column, _ScoredInput(selection, signal, next(iter(models), None), trained_on, doubts)


def _score_columns(table: Table) -> list[str]:
    """Return the columns that `hepad score` wrote, and those named `score` or `score_*`."""
    recorded = [name for record in table.source.provenance for name in record.get("scores", {})]
    named = [name for name in table.names if folded(name).partition("_")[0] == "score"]
    if not recorded and not named:
        raise table.source.error("it has no column 'score'; run 'hepad score' first, or name the column with `column=`")
    return list(dict.fromkeys([*recorded, *named]))


def _evaluate(parts: list[_ScoredInput], column: str, systematic: float | None) -> Evaluation:
    """Join the rows of the files that one model scored, and measure its curve."""
    inputs = [part.selection for part in parts]
    files = name_of(inputs)
    agreed_settings((selection.name, selection.settings) for selection in inputs)
    doubts = doubts_of_selection(inputs)
    check_not_empty(inputs)
    table = load(inputs)
    scores, weights = table.X[:, 0], table.weights
    signal = np.concatenate([part.is_signal for part in parts])[table.rows]
    curve, doubts_of_weights = _curve(files, scores, signal, weights)

    doubts += doubts_of_weights
    ends = np.cumsum([selection.used_rows for selection in inputs])
    for part, scores_of_part in zip(parts, np.split(scores, ends[:-1]), strict=True):
        doubts += part.doubts + _sentinels(part.selection.name, column, scores_of_part)
    consequence = "so tight cuts seem better measured than they are, and the maximum SIC is too high"
    warn_of([*doubts, doubt_of_copies(table, consequence)])
    trained_on = sum(part.rows_trained_on for part in parts)
    if trained_on:
        cause = f"the model of '{column}' was trained on about {trained_on:,} of these rows"
        warn_of([f"{files}: {cause}, so its SIC is biased; evaluate on unseen rows"])

    scan, best = None, None
    if systematic is not None:
        scan = CutScan(scores, signal, weights, systematic)
        best = scan.best()
        if best is None:
            raise HepadError(f"{files}: no cut leaves 5 signal and 0.5 background events; give weights that are yields")
        if doubt := best.doubt():
            warn_of([f"{files}: for '{column}', {doubt}; give more background"])

    finite = scores[np.isfinite(scores)].astype(float)
    axis = hist.axis.Regular(_BINS, finite.min(initial=0), finite.max(initial=1), name="score", label="Score")
    return Evaluation(
        curve=curve,
        cutflow=cutflow_of(inputs),
        signal=hist.Hist(axis, storage=hist.storage.Weight()).fill(scores[signal], weight=weights[signal]),
        background=hist.Hist(axis, storage=hist.storage.Weight()).fill(scores[~signal], weight=weights[~signal]),
        rows_trained_on=trained_on,
        effective_rows={"signal": effective_rows(weights[signal]), "background": effective_rows(weights[~signal])},
        scan=scan,
        best=best,
    )


def _curve(files: str, scores: Floats, signal: Mask, weights: Floats) -> tuple[SICCurve, list[str]]:
    """Return the SIC curve with any doubts about the weights, or refuse rows that give no curve."""
    if signal.all() or not signal.any():
        lacking = CLASSES[not signal.any()]
        raise HepadError(f"{files}: the rows are of one class only; add {lacking} that the same model scored")
    with naming(files):
        curve = unchecked_curve(scores[signal], scores[~signal], weights[signal], weights[~signal])
    doubts = weight_doubts(weights[signal], weights[~signal])
    if np.isnan(curve.max_sic):
        remedy = doubts[-1] if doubts else "give more background"
        raise HepadError(f"{files}: no cut leaves a background known to 20% (over 25 events); {remedy}")
    return curve, [f"{files}: {doubt}" for doubt in doubts]


def _sentinels(file: str, column: str, scores: Floats) -> list[str]:
    """Return a message for each value such as -999 among one file's scores.

    Other spikes are no fault: trees give many rows one score, and scores pile up at 0 and ±1.
    """
    summary = summarise({column: scores})[column]
    spikes = tuple(spike for spike in summary.spikes if abs(spike.value) > 1 and looks_like_sentinel(spike.value))
    return [doubt.message for doubt in lone_sentinels((file, {column: replace(summary, spikes=spikes)}))]
