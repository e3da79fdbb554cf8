"""Read a table into the events of a search. Only the mass, features, ids and `selected` are read, never `label`."""

import warnings
from collections.abc import Sequence
from dataclasses import replace
from functools import reduce
from operator import add
from typing import Any, NamedTuple

import numpy as np

from hepad.core.arrays import Array, Columns, Floats, Ints
from hepad.core.cutflow import CutFlow
from hepad.core.errors import HepadWarning, listing
from hepad.core.events import Events
from hepad.core.hashes import copies_among, event_keys, row_hashes
from hepad.core.provenance import Record
from hepad.features.selection import check_not_empty, cuts_of, passing, weights_of, whole_columns
from hepad.features.table import IDS, WEIGHTS, Table, agreed_jets, open_table
from hepad.io.inputs import Input, expand
from hepad.io.joining import joined_tables, with_rows
from hepad.searches.config_file import is_paths
from hepad.searches.settings import Settings

_ROWS_FOR_EACH_ID = 100


class Loaded(NamedTuple):
    """One or more files, or a table in memory, as the events of a search."""

    name: str
    events: Events
    contents: Array  # a hash of each event's mass and features
    looks: Array  # of its features alone
    ids: Columns  # of all input rows
    cutflow: CutFlow
    sources: list[Record]
    jets: Record | None


def tables_of(given: Any, tree: str | None) -> list[Any]:
    """Return the files that paths, globs or lists name, or else the one table in memory."""
    return with_rows(expand(given, tree)) if is_paths(given) else [given]


def shared_columns(tables: Sequence[Any], names: Sequence[str]) -> list[str]:
    """Return those of the names that are columns of numbers in all the tables."""
    for given in tables:
        with open_table(given) as table:
            names = [name for name in names if table.has(name) and table.column(name).is_number]
    return list(names)


def load(tables: Sequence[Any], role: str, settings: Settings, columns: Sequence[str], weight: str | None) -> Loaded:
    """The selected rows with a mass. `role` names a table in memory, and `columns` start with the features."""
    mass = settings.mass
    parts, ids, cutflows, jets, first_row = [], [], [], [], 0
    sources: list[Record] = []
    for given in tables:
        with open_table(given, f"the {role}") as table:
            masses = whole_columns(table, [mass])[mass].astype(np.float64)
            cuts = cuts_of(table, None) | {f"with a finite {mass}": np.isfinite(masses)}
            used = passing(cuts, table.rows)
            blocks = [np.empty((used.sum(), 0), np.float32)]
            if columns:
                blocks = [table.matrix(columns, a, b)[used[a:b]] for a, b in table.chunks() or [(0, 0)]]
            weights = _weights(table, role, weight, used)
            parts.append((masses[used], np.concatenate(blocks), weights[used], first_row + np.flatnonzero(used)))
            own = table.ids(0, table.rows) | whole_columns(table, [name for name in IDS if table.has(name)])
            ids.append((table.name, own | {"source": own["source"] + len(sources), mass: masses}))
            sources += table.origins(given) if isinstance(given, Input) else [{"rows": table.rows}]
            cutflows.append(CutFlow.of(table.rows, cuts))
            jets.append((table.name, table.jet_definition))
            first_row += table.rows
    name, cutflow = listing((name for name, _ in ids), most=3), reduce(add, cutflows)
    masses, X, weights, rows = map(np.concatenate, zip(*parts, strict=True))
    if not len(rows):
        check_not_empty(name, cutflow, None)
    joined = joined_tables(ids)
    looks = row_hashes(X.T[: len(settings.features)]) if settings.features else np.zeros(len(rows), np.uint64)
    contents = row_hashes([masses, looks])
    keys = _id_hashes(name, joined, rows, contents)
    order = np.lexsort((contents, masses))
    events = Events(masses, X, keys, weights, rows, tuple(columns))[order]
    return Loaded(name, events, contents[order], looks[order], joined, cutflow, sources, agreed_jets(jets))


def _weights(table: Table, role: str, column: str | None, used: Array) -> Floats:
    if role == "template":
        weights = weights_of(table, column, used)
        return np.ones(table.rows) if weights is None else weights
    if present := [name for name in WEIGHTS if table.has(name)]:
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
