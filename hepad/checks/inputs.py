"""The checks as `train`, `evaluate`, `split` and `study` apply them to the tables that they read."""

import logging
import warnings
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple, Self

import numpy as np

from hepad.checks.copies import copies_message, find_copies
from hepad.checks.coverage import Coverage, check_skims, inputs_without_rows, masses_in_another_unit, span_of
from hepad.core.arrays import Array, Mask
from hepad.core.cutflow import CutFlow
from hepad.core.errors import HepadWarning, listing
from hepad.core.hashes import row_hashes
from hepad.core.provenance import Record
from hepad.core.regions import SignalRegion
from hepad.features.ids import IDS
from hepad.features.selection import passing, whole_columns
from hepad.features.table import Table
from hepad.io.inputs import Input
from hepad.io.joining import with_rows


def warn_of(messages: Iterable[str | None]) -> None:
    """Give each message once as a `HepadWarning`. None stands for a check that found nothing."""
    for message in dict.fromkeys(filter(None, messages)):
        warnings.warn(message, HepadWarning, stacklevel=3)


def without_empty_files(inputs: Sequence[Any]) -> list[Any]:
    """Return the inputs that have rows, and name the others in the log. They are common among batch jobs' outputs."""
    kept = with_rows(inputs)
    if len(kept) < len(inputs):
        numbers = set(map(id, kept))
        empty = listing(file.path for file in inputs if id(file) not in numbers)
        logging.getLogger(__name__).info("%s: it is empty, and gives no row", empty)
    return kept


class Selection(NamedTuple):
    """What the cuts did to one input: the masses that it covers, its cut flow, and any doubts about those masses."""

    coverage: Coverage
    cutflow: CutFlow
    doubts: list[str]

    @classmethod
    def of(cls, table: Table, cuts: dict[str, Mask], masses: Array | None, window: SignalRegion | None) -> Self:
        """Describe a `table`, from the `cuts` and `masses` that `cuts_and_masses` gave, and any further cuts."""
        span, doubts = None, []
        if masses is not None:
            span = span_of(masses[passing(cuts, table.rows)])
            doubts = masses_in_another_unit(table.name, masses, *window) if window else []
        return cls(Coverage(table.name, table.settings, span), CutFlow.of(table.rows, cuts), doubts)


def check_selections(*groups: Sequence[Selection], window: SignalRegion | None) -> list[str]:
    """Refuse inputs whose skims do not cover each other's rows, and return the doubts about what the cuts left.

    Each group holds the inputs that are joined into one sample, such as the data or the template.
    """
    selections = [selection for group in groups for selection in group]
    doubts = check_skims([selection.coverage for selection in selections], has_window=window is not None)
    for group in groups:
        doubts += inputs_without_rows([(selection.coverage.name, selection.cutflow) for selection in group])
    return doubts + [doubt for selection in selections for doubt in selection.doubts]


def inputs_without_events(provenance: Record, inputs: Sequence[Input], last_step: str) -> list[str]:
    """Name those `inputs` of a run that have events, but lose them all by the `last_step` of their cut flow.

    `provenance` is that of the run's output, which has each input's cut flow among its sources.
    """
    names, cutflows = {file.absolute().path: file.path for file in inputs}, []
    for source in provenance["sources"]:
        steps = list(source.get("cutflow", {}).items())
        if source.get("path") in names and source.get("rows") and last_step in dict(steps):
            kept = steps[: [step for step, _ in steps].index(last_step) + 1]
            cutflows.append((names[source["path"]], CutFlow.from_json(dict(kept))))
    return inputs_without_rows(cutflows)


def id_hashes(table: Table, used: Mask) -> Array | None:
    """Return a hash of the event id of each `used` row, or None if the table has no event numbers."""
    names = [name for name in IDS if table.has(name) and table.column(name).is_number]
    if "event" not in names:
        return None
    return row_hashes(values[used] for values in whole_columns(table, names).values())


class Rows(NamedTuple):
    """An input's name, the number of its used rows, and what `id_hashes` gave for them."""

    name: str
    size: int
    ids: Array | None


def copies_doubt(inputs: Sequence[Rows], columns: Sequence[Array], consequence: str) -> str | None:
    """Return a message with the `consequence` if rows repeat others. `columns` hold all `inputs`' rows in turn."""
    ids = None
    if any(rows.ids is not None for rows in inputs):
        ids = np.arange(sum(rows.size for rows in inputs), dtype=np.uint64)  # a row without an id shares none
        for rows, stop in zip(inputs, np.cumsum([rows.size for rows in inputs]), strict=True):
            if rows.ids is not None:
                ids[stop - rows.size : stop] = rows.ids
    found = copies_message([(rows.name, rows.size) for rows in inputs], find_copies(columns, ids))
    return found and f"{found}, {consequence}; give each event once"
