"""Read a table into the events of a search. Only the mass, features, ids and `selected` are read, never `label`."""

import warnings
from collections.abc import Sequence
from dataclasses import replace
from functools import reduce
from operator import add
from typing import Any, NamedTuple

import numpy as np

from hepad.checks.stream import columns_to_check
from hepad.core.arrays import Array, Columns, Floats, Ints
from hepad.core.cutflow import Count, CutFlow
from hepad.core.errors import HepadError, HepadWarning, listing
from hepad.core.events import Events
from hepad.core.hashes import copies_among, event_keys, row_hashes
from hepad.core.provenance import Record
from hepad.features.ids import NO_REPEAT
from hepad.features.preparation import Preparation
from hepad.features.selection import check_not_empty, cuts_of, passing, weights_of, whole_columns
from hepad.features.settings import FeatureSettings
from hepad.features.table import IDS, WEIGHTS, Table, as_matrix
from hepad.io.inputs import Input
from hepad.io.joining import joined_tables
from hepad.searches.settings import Settings
from hepad.tables.files import shared_columns

CONTROL = "control region"
"""The role in which the data's files are read for their control region."""

_ROWS_FOR_EACH_ID = 100


class File(NamedTuple):
    """One input of a role. `first_row` is the number of its first row among the rows of all."""

    name: str
    first_row: int
    settings: FeatureSettings
    cutflow: CutFlow


class Loaded(NamedTuple):
    """One or more files, or a table in memory, as the events of a search."""

    name: str
    events: Events
    contents: Array  # a hash of each event's mass and features
    looks: Array  # of its features alone
    ids: Columns  # of all input rows
    cutflow: CutFlow
    sources: list[Record]
    files: list[File]
    behind: Columns  # for each event, the columns that features are derived from, in which a sentinel shows best

    @property
    def jets(self) -> Record | None:
        """The radius and axes of the jets, if a file records them."""
        return next(filter(None, (file.settings.jet_definition for file in self.files)), None)


def signal_weight(tables: Sequence[Any], preparation: Preparation, names: Sequence[str] = WEIGHTS) -> str | None:
    """Return the first of the `names` that a signal's tables have as a column of weights, which all must then have."""
    for name in names:
        having = [bool(shared_columns([table], [name], preparation)) for table in tables]
        if all(having):
            return name
        if any(having):
            cause = f"it has no column '{name}', though {tables[having.index(True)].path} of the same signal has"
            raise HepadError(f"{tables[having.index(False)].path}: {cause}; give files that are weighted alike")
    return None


def load(
    tables: Sequence[Any],
    role: str,
    settings: Settings,
    columns: Sequence[str],
    weight: str | None,
    preparation: Preparation | None = None,
) -> Loaded:
    """The selected rows with a mass. `role` names a table in memory, and `columns` start with the features.

    The `preparation` is by default that of the settings. An event that comes twice in the data is kept once.
    """
    mass = settings.mass
    parts, ids, files, behind, first_row = [], [], [], [], 0
    sources: list[Record] = []
    for given in tables:
        with (preparation or settings.preparation).open(given, f"the {role}") as table:
            masses = whole_columns(table, [mass])[mass].astype(np.float64)
            cuts = cuts_of(table, None) | {f"with a finite {mass}": np.isfinite(masses)}
            used = passing(cuts, table.rows)
            matrix, others = _values(table, columns, settings.features, used)
            behind.append(others)
            weights = _weights(table, role, weight, used)
            parts.append((masses[used], matrix, weights[used], first_row + np.flatnonzero(used)))
            own = table.ids(0, table.rows) | whole_columns(table, [name for name in IDS if table.has(name)])
            ids.append((table.name, own | {"source": own["source"] + len(sources), mass: masses}))
            sources += table.origins(given) if isinstance(given, Input) else [{"rows": table.rows}]
            files.append(File(table.name, first_row, table.settings, CutFlow.of(table.rows, cuts)))
            first_row += table.rows
    name, cutflow = listing((name for name, _ in ids), most=3), reduce(add, (file.cutflow for file in files))
    masses, X, weights, rows = map(np.concatenate, zip(*parts, strict=True))
    if not len(rows):
        check_not_empty(name, cutflow, None)
    joined = joined_tables(ids)
    looks = row_hashes(X.T[: len(settings.features)]) if settings.features else np.zeros(len(rows), np.uint64)
    contents = row_hashes([masses, looks])
    keys = _id_hashes(name, joined, rows, contents)
    order = np.lexsort((contents, masses))
    if role in ("data", CONTROL) and {"run", "event"} <= joined.keys():
        order, cutflow = _once(name, order, row_hashes([keys, contents]) if keys is not contents else None, cutflow)
    events = Events(masses, X, keys, weights, rows, tuple(columns))[order]
    shared = [column for column in behind[0] if all(column in own for own in behind)]
    others = {column: np.concatenate([own[column] for own in behind])[order] for column in shared}
    return Loaded(name, events, contents[order], looks[order], joined, cutflow, sources, files, others)


def _once(name: str, order: Ints, identities: Array | None, cutflow: CutFlow) -> tuple[Ints, CutFlow]:
    """Take from `order` each row that has the ids, the mass and the features of an earlier one, and count the rest."""
    if identities is None or not (repeats := copies_among(identities)):
        return order, cutflow
    message = f"{name}: {repeats:,} events have come before, with the same ids and values, so they are counted once"
    warnings.warn(message, HepadWarning, stacklevel=2)
    order = order[np.sort(np.unique(identities[order], return_index=True)[1])]
    return order, CutFlow(cutflow.steps | {NO_REPEAT: Count(len(order), len(order), len(order))})


def _values(table: Table, columns: Sequence[str], features: Sequence[str], used: Array) -> tuple[Array, Columns]:
    """Return the `used` rows of the `columns` as a matrix, and those of the columns that features are derived from."""
    if not columns:
        return np.empty((used.sum(), 0), np.float32), {}
    blocks = []
    behind: dict[str, list[Array]] = {name: [] for name in columns_to_check(table, features)[len(features) :]}
    for start, stop in table.chunks() or [(0, 0)]:
        chunk = table.numbers([*columns, *behind], start, stop)
        blocks.append(as_matrix([chunk[name] for name in columns])[used[start:stop]])
        for name, chunks in behind.items():
            chunks.append(chunk[name][used[start:stop]])
    return np.concatenate(blocks), {name: np.concatenate(chunks) for name, chunks in behind.items()}


def _weights(table: Table, role: str, column: str | None, used: Array) -> Floats:
    if role == "signal" and column is None:  # `signal_weight` found none, or the user asked for none
        return np.ones(table.rows)
    if role in ("template", "signal"):
        weights = weights_of(table, column, used)
        return np.ones(table.rows) if weights is None else weights
    if role != CONTROL and (present := [name for name in WEIGHTS if table.has(name)]):
        message = f"{table.name}: a search counts events, so the {role}'s column '{present[0]}' is not used"
        warnings.warn(message, HepadWarning, stacklevel=2)
    return np.ones(table.rows)


def _id_hashes(name: str, ids: Columns, rows: Ints, contents: Array) -> Array:
    if "event" not in ids:
        return contents
    hashes = row_hashes(ids[column][rows] for column in IDS if column in ids)
    if (most := np.unique(hashes, return_counts=True)[1].max()) > max(_ROWS_FOR_EACH_ID, len(rows) / 100):
        message = f"{name}: {most:,} rows share one event id, so folds come from the rows' values instead"
        warnings.warn(message, HepadWarning, stacklevel=2)
        return contents
    return hashes


def with_copies_together(*tables: Loaded) -> tuple[list[Events], list[int]]:
    """Their events, with one key for all copies of an event within and across them, and each one's number of copies.

    Equal features make a copy even at another mass, as in a resampled template, unless they recur in the first table.
    """
    if not tables[0].events.names:  # equal masses alone make no copy, since they may be rounded
        return [table.events for table in tables], [0] * len(tables)
    looks, counts = np.unique(tables[0].looks[np.unique(tables[0].contents, return_index=True)[1]], return_counts=True)
    marks = [np.where(np.isin(table.looks, looks[counts > 1]), table.contents, table.looks) for table in tables]
    keys = event_keys(np.concatenate([table.events.keys for table in tables]), np.concatenate(marks))
    by_table = np.split(keys, np.cumsum(list(map(len, marks)))[:-1])
    events = [replace(table.events, keys=own) for table, own in zip(tables, by_table, strict=True)]
    return events, list(map(copies_among, marks))
