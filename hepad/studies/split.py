"""The paper's idealised anomaly detector: disjoint data, template and test tables from labelled simulation."""

import warnings
from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from dataclasses import replace
from functools import reduce
from operator import add
from pathlib import Path
from typing import NamedTuple

import numpy as np

from hepad.checks.inputs import Rows, Selection, check_selections, id_hashes, warn_of, without_empty_files
from hepad.checks.stream import Watch
from hepad.core import provenance
from hepad.core.arrays import Array, Columns, Mask
from hepad.core.cutflow import CutFlow
from hepad.core.errors import HepadError, HepadWarning, listing
from hepad.core.provenance import Record
from hepad.core.regions import SignalRegion
from hepad.features.preparation import AS_STORED, Preparation
from hepad.features.selection import check_not_empty, cuts_and_masses, dijet_cutflow, is_signal, passing
from hepad.features.settings import FeatureSettings, agreed_settings
from hepad.features.table import PASSED_THROUGH, Table
from hepad.io.inputs import Input
from hepad.io.joining import common_columns, warn_of_left_out
from hepad.io.outputs import atomic, check_free
from hepad.io.writer import table_writer

PARTS = ("data", "template", "test")
PAPER_BACKGROUND = (121_352, 272_858, 340_000)
"""The background rows of each part in "Back to the Roots"."""

_DATA, _TEST, _UNUSED = 0, 2, -1


class _Survey(NamedTuple):
    """What is known of one input before its rows are dealt out."""

    file: Input
    signal: Mask
    selected: Mask
    inside: Mask  # selected and in the window
    cutflow: CutFlow
    empty: Columns
    origins: list[Record]
    settings: FeatureSettings
    selection: Selection
    rows: Rows  # those inside
    measured: list[str]  # its columns that are neither ids, labels, weights nor flags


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
    surveys = [_survey(file, window, preparation, is_background_only=file in background) for file in files]
    names = listing((survey.file.path for survey in surveys), most=3)
    made_with = agreed_settings([(survey.file.path, survey.settings) for survey in surveys], joined=True)
    skims = made_with.skims if window is None else tuple(dict.fromkeys([window[:], *made_with.skims]))
    doubts = check_selections([survey.selection for survey in surveys], window=window)
    signal, selected, inside = (np.concatenate(masks) for masks in zip(*(s[1:4] for s in surveys), strict=True))
    if not inside.any():
        check_not_empty(names, surveys[0].cutflow, window)
    try:
        part = assign(signal, selected, inside, inject=inject, sizes=sizes, seed=seed)
    except HepadError as error:
        raise HepadError(f"{names}: {error}") from None

    counts = {
        name: {"background": np.sum((part == k) & ~signal), "signal": np.sum((part == k) & signal)}
        for k, name in enumerate(PARTS)
    }
    if not counts["test"]["signal"]:
        warnings.warn("no signal is left for the test table; inject less, or add signal", HepadWarning, stacklevel=2)
    record = provenance.record(
        "split",
        settings={"inject": inject, "sizes": sizes, "window": window, "seed": seed} | preparation.to_json(),
        sources=[origin for survey in surveys for origin in survey.origins],
        **replace(made_with, skims=skims).to_record(),
        input_cutflow=reduce(add, (survey.cutflow for survey in surveys)).to_json(),
        tables=counts,
        s_over_sqrt_b=counts["data"]["signal"] / np.sqrt(counts["data"]["background"]),
    )
    shared = [name for name in surveys[0].measured if all(name in survey.measured for survey in surveys)]
    watch = Watch([survey.rows for survey in surveys], shared)
    _write(surveys, part, outputs, record, watch, preparation, force=force)
    warn_of([*doubts, *watch.doubts("so the three tables share events")])
    return record


def _survey(file: Input, window: SignalRegion | None, preparation: Preparation, *, is_background_only: bool) -> _Survey:
    with preparation.open(file) as table:
        if is_background_only and not table.has("label"):
            signal = np.zeros(table.rows, bool)
        else:
            signal = is_signal(table, "if it holds only background, give it to --background")
        if is_background_only and signal.any():
            raise table.source.error(f"row {signal.argmax()} is labelled as signal; give this table to --input")
        stored = table.source.cutflow and table.source.cutflow.steps.get("trigger")
        if signal.any() and stored and stored.events > table.rows:
            cause = f"{table.name}: it is a skim of the signal region, so --inject counts signal inside the window"
            warnings.warn(
                f"{cause}; to count as the paper does, make it without --select sr", HepadWarning, stacklevel=2
            )
        cuts, masses = cuts_and_masses(table, window)
        inside, numbers = passing(cuts, table.rows), [name for name in table.names if table.column(name).is_number]
        unmeasured = {*PASSED_THROUGH, *table.passed_through, "source", "entry", "selected", "in_sr"}
        return _Survey(
            file,
            signal,
            passing({name: cut for name, cut in cuts.items() if name != str(window)}, table.rows),
            inside,
            CutFlow.of(table.rows, cuts),
            _columns(table, numbers, 0, 0),
            table.origins(file),
            table.settings,
            Selection.of(table, cuts, masses, window),
            Rows(table.name, int(inside.sum()), id_hashes(table, inside)),
            [name for name in numbers if name not in unmeasured],
        )


def _columns(table: Table, names: Iterable[str], start: int, stop: int) -> Columns:
    """Return a range of rows with the ids and a label first. A table without labels holds background."""
    columns = table.read(filter(table.has, names), start, stop)
    return {"source": None, "entry": None, "label": np.zeros(stop - start, np.int8)} | columns | table.ids(start, stop)


def _write(
    surveys: list[_Survey],
    part: Array,
    outputs: list[Path],
    record: Record,
    watch: Watch,
    preparation: Preparation,
    *,
    force: bool,
) -> None:
    """Stream all inputs into the three outputs, each row to the one that `part` names."""
    tables = [(survey.file.path, survey.empty) for survey in surveys]
    warn_of_left_out(tables, empty := common_columns(tables))
    with atomic(outputs, force=force) as drafts, ExitStack() as stack:
        writers = [stack.enter_context(table_writer(draft, ".root", empty)) for draft in drafts]
        cutflows, first_row, first_source = [dijet_cutflow(empty, 0)] * len(PARTS), 0, 0
        for number, survey in enumerate(surveys):
            with preparation.open(survey.file) as table:
                for start, stop in table.chunks():
                    columns = _columns(table, empty, start, stop)
                    watch.see(number, columns, survey.inside[start:stop])
                    columns["source"] = columns["source"] + first_source
                    for index, writer in enumerate(writers):
                        rows = np.flatnonzero(part[first_row + start : first_row + stop] == index)
                        writer.append(own := {name: columns[name][rows] for name in empty})
                        cutflows[index] += dijet_cutflow(own, len(rows))
            first_row, first_source = first_row + len(survey.signal), first_source + len(survey.origins)
        for name, writer, cutflow in zip(PARTS, writers, cutflows, strict=True):
            writer.finish(record | {"table": name}, cutflow)
