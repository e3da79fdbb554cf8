"""The paper's idealised anomaly detector: disjoint data, template and test tables from labelled simulation."""

import warnings
from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from hepad.checks.samples import ValueSample, summaries_of
from hepad.checks.values import compare_tables
from hepad.core import provenance
from hepad.core.arrays import Array, Columns, Mask
from hepad.core.errors import HepadError, HepadWarning, naming, warn_of
from hepad.core.provenance import Record
from hepad.core.regions import SignalRegion
from hepad.features.preparation import AS_STORED, Preparation
from hepad.features.settings import agreed_settings
from hepad.features.table import PASSED_THROUGH, Table
from hepad.io.inputs import Input
from hepad.io.joining import common_columns, warn_of_left_out
from hepad.io.outputs import atomic, check_free
from hepad.io.writer import table_writer
from hepad.tables.cutflow import check_not_empty, cutflow_of, dijet_cutflow, name_of
from hepad.tables.doubts import doubt_of_copies, doubts_of_selection
from hepad.tables.files import without_empty_files
from hepad.tables.flags import is_signal
from hepad.tables.loader import load
from hepad.tables.selection import SelectedInput, TableRequest, select

PARTS = ("data", "template", "test")
PAPER_BACKGROUND = (121_352, 272_858, 340_000)
"""The background rows of each part in "Back to the Roots"."""

_DATA, _TEST, _UNUSED = 0, 2, -1
_FEATURES_FOR_COPIES = 4
_SAMPLE_ROWS = 1 << 14


class _Survey(NamedTuple):
    """What is known of one input before its rows are dealt out."""

    signal: Mask
    empty: Columns  # the columns to write, without rows
    measured: Columns  # the first rows of its columns that are neither ids, labels, weights nor flags


def assign(signal: Mask, selected: Mask, inside: Mask, *, inject: int, sizes: Sequence[int] | None, seed: int) -> Array:
    """Return the table that each row goes to, as an index in `PARTS`, or -1 for none.

    The background inside the window is dealt out in the given sizes, or else in the paper's proportions. Of `inject`
    selected signal rows, those inside the window join the data. All other signal inside it is for the test.
    """
    background_rng, signal_rng = np.random.default_rng(seed).spawn(2)
    background = background_rng.permutation(np.flatnonzero(~signal & inside))
    candidates = signal_rng.permutation(np.flatnonzero(signal & selected))
    shares = np.cumsum(PAPER_BACKGROUND) / sum(PAPER_BACKGROUND)
    ends = np.cumsum(sizes) if sizes else np.round(shares * len(background)).astype(int)
    if ends[-1] > len(background) or np.diff(ends, prepend=0).min() < 1:
        wanted = " + ".join(f"{size:,}" for size in sizes) if sizes else "at least one each"
        raise HepadError(f"{len(background):,} background rows are in the window, and the three tables need {wanted}")
    if inject > len(candidates):
        raise HepadError(f"there are {len(candidates):,} selected signal rows, fewer than --inject {inject}; lower it")
    part = np.full(len(signal), _UNUSED, np.int8)
    for index, rows in enumerate(np.split(background, ends)[: len(PARTS)]):
        part[rows] = index
    part[candidates[:inject]], part[candidates[inject:]] = _DATA, _TEST
    part[~inside] = _UNUSED
    return part


def split(
    inputs: Sequence[Input],
    background: Sequence[Input],
    folder: Path,
    *,
    inject: int,
    sizes: Sequence[int] | None,
    window: SignalRegion | None,
    seed: int,
    force: bool,
    preparation: Preparation = AS_STORED,
) -> Record:
    """Write the three tables into `folder` and describe them. `background` are tables without signal or labels."""
    outputs = [folder / f"{name}.root" for name in PARTS]
    check_free(outputs, [file.path for file in (*inputs, *background)], force=force)
    files = without_empty_files([*inputs, *background])
    surveys = [_survey(file, preparation, is_background_only=file in background) for file in files]
    measured = [name for name in surveys[0].measured if all(name in survey.measured for survey in surveys)]
    request = TableRequest(preparation=preparation, window=window, features=_most_varied(surveys[0].measured, measured))
    selections = [select(file, request) for file in files]
    made_with = agreed_settings([(selection.name, selection.settings) for selection in selections], joined=True)
    skims = made_with.skims if window is None else tuple(dict.fromkeys([window[:], *made_with.skims]))
    doubts = doubts_of_selection(selections)
    check_not_empty(selections)

    signal = np.concatenate([survey.signal for survey in surveys])
    selected = np.concatenate([selection.used_at_any_mass for selection in selections])
    inside = np.concatenate([selection.used for selection in selections])
    with naming(name_of(selections)):
        part = assign(signal, selected, inside, inject=inject, sizes=sizes, seed=seed)

    counts = {
        name: {"background": np.sum((part == k) & ~signal), "signal": np.sum((part == k) & signal)}
        for k, name in enumerate(PARTS)
    }
    if not counts["test"]["signal"]:
        warnings.warn("no signal is left for the test table; inject less, or add signal", HepadWarning, stacklevel=2)
    record = provenance.record(
        "split",
        settings={"inject": inject, "sizes": sizes, "window": window, "seed": seed} | preparation.to_json(),
        sources=[origin for selection in selections for origin in selection.origins],
        **replace(made_with, skims=skims).to_record(),
        input_cutflow=cutflow_of(selections).to_json(),
        tables=counts,
        s_over_sqrt_b=counts["data"]["signal"] / np.sqrt(counts["data"]["background"]),
    )
    tables = [(selection.name, survey.empty) for selection, survey in zip(selections, surveys, strict=True)]
    empty = common_columns(tables)
    warn_of_left_out(tables, empty)
    samples = _write(selections, part, empty, measured, outputs, record, force=force)

    summaries = [(selection.name, summaries_of([samples[k]])) for k, selection in enumerate(selections)]
    doubts += [doubt.message for doubt in compare_tables(summaries)]
    copies = doubt_of_copies(load(selections), "so the three tables share events") if request.features else None
    warn_of([*doubts, copies])
    return record


def _survey(file: Input, preparation: Preparation, *, is_background_only: bool) -> _Survey:
    with preparation.open(file) as table:
        if table.has("label"):
            signal = is_signal(table)
        elif is_background_only:
            signal = np.zeros(table.rows, bool)
        else:
            raise table.source.error("it has no column 'label'; if it holds only background, give it to --background")
        if is_background_only and signal.any():
            raise table.source.error(f"row {signal.argmax()} is labelled as signal; give this table to --input")
        triggered = table.source.cutflow and table.source.cutflow.steps.get("trigger")
        if signal.any() and triggered and triggered.events > table.rows:
            cause = f"{table.name}: it is a skim of the signal region, so --inject counts signal inside the window"
            remedy = "to count as the paper does, make it without --select sr"
            warnings.warn(f"{cause}; {remedy}", HepadWarning, stacklevel=2)
        numbers = [name for name in table.names if table.column(name).is_number]
        unmeasured = {*PASSED_THROUGH, *table.passed_through, "source", "entry", "selected", "in_sr"}
        measured = table.numbers([name for name in numbers if name not in unmeasured], 0, min(table.rows, 1000))
        return _Survey(signal, _columns(table, numbers, 0, 0), measured)


def _most_varied(columns: Columns, names: Sequence[str]) -> list[str]:
    """Return the few of these columns of floats that have the most distinct values, as they tell rows apart best."""
    floats = [name for name in names if columns[name].dtype.kind == "f"]
    return sorted(floats, key=lambda name: -len(np.unique(columns[name])))[:_FEATURES_FOR_COPIES]


def _columns(table: Table, names: Iterable[str], start: int, stop: int) -> Columns:
    """Return a range of rows with the ids and a label first. A table without labels holds background."""
    columns = table.read(filter(table.has, names), start, stop)
    return {"source": None, "entry": None, "label": np.zeros(stop - start, np.int8)} | columns | table.ids(start, stop)


def _write(
    selections: list[SelectedInput],
    part: Array,
    empty: Columns,
    measured: Sequence[str],
    outputs: list[Path],
    record: Record,
    *,
    force: bool,
) -> list[ValueSample]:
    """Stream each input row into the output that `part` names. Return a sample of each input's `measured` columns."""
    samples = [ValueSample(selection.used_rows, _SAMPLE_ROWS) for selection in selections]
    cutflows = [dijet_cutflow(empty, 0)] * len(PARTS)
    first_row, first_source = 0, 0
    with atomic(outputs, force=force) as drafts, ExitStack() as stack:
        writers = [stack.enter_context(table_writer(draft, ".root", empty)) for draft in drafts]
        for selection, sample in zip(selections, samples, strict=True):
            with selection.open() as table:
                for start, stop in table.chunks():
                    columns = _columns(table, empty, start, stop)
                    columns["source"] = columns["source"] + first_source
                    if len(selections) > 1:
                        sample.see({name: columns[name] for name in measured}, selection.used[start:stop])
                    for index, writer in enumerate(writers):
                        rows = np.flatnonzero(part[first_row + start : first_row + stop] == index)
                        dealt = {name: columns[name][rows] for name in empty}
                        writer.append(dealt)
                        cutflows[index] += dijet_cutflow(dealt, len(rows))
            first_row += selection.rows
            first_source += len(selection.origins)
        for name, writer, cutflow in zip(PARTS, writers, cutflows, strict=True):
            writer.finish(record | {"table": name}, cutflow)
    return samples
