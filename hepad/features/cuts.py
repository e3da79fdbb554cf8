"""Expressions applied to a table: which of its columns they read, and which of its rows pass."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import TypeVar

import numpy as np

from hepad.core.arrays import Columns, Mask
from hepad.core.errors import HepadError, naming
from hepad.core.expressions.expression import Expression
from hepad.features.collections import Collections, column_for
from hepad.features.extended import Cut, Extended
from hepad.features.table import Table
from hepad.io.luminosity import LuminosityMask

AnyCut = TypeVar("AnyCut", Expression, Cut)

_OWN_STEPS = ("all", "selected", "scored", "trigger")
_RUN_OF_SIMULATION = 1


def step_name(cut: Cut) -> str:
    """Return a cut's name in a cut flow, which is its text unless hepad has a step of that name."""
    return f"({cut.text})" if cut.text in _OWN_STEPS else cut.text


def recorded_name(cut: Cut) -> str:
    """Return what the settings of a table record of a cut that is `settled`."""
    if isinstance(cut, Expression) and cut.recorded and cut.recorded != cut.text:
        return cut.recorded
    return step_name(cut)


def settled(table: Table, cut: AnyCut, is_added: Callable[[str], object] | None = None) -> AnyCut:
    """Return a cut or a definition as meant for this table, which is still to get the columns that `is_added`.

    The table's columns win over constants of their names, and each collection is tied to its columns.
    """
    if not isinstance(cut, Expression):
        return cut
    with naming(table.source.name):
        return cut.settled(partial(column_for, table)).bound(Collections(table, is_added))


def columns_for(table: Table, cut: Cut) -> dict[str, str]:
    """Return the table's column for each name in an expression, or refuse with the nearest name that there is."""
    found = {}
    for name in cut.names:
        if column := column_for(table, name):
            if table.column(column).kind != "numbers":
                raise table.source.error(f"{cut} reads the column '{name}', which holds no numbers; use another")
            found[name] = column
        elif cut.needs(name):
            raise lacking_column(table, name, cut, table.remedy(name))
        else:
            note = f"{table.name}: it has no column '{name}', so Alt$ takes its other value"
            if note not in table.source.notes:
                table.source.notes.append(note)
    return found


def lacking_column(table: Table, name: str, cut: Cut, remedy: str) -> HepadError:
    """Return the refusal of an expression that reads a column which the table lacks."""
    if name.startswith(("HLT_", "L1_")):  # the menu of triggers changes from run to run
        remedy = f"{remedy.rstrip('?')}, or if only some files have it, write Alt$({name}, 0)"
    return table.source.error(f"it has no column '{name}', which {cut} reads; {remedy}")


def user_cuts(table: Table) -> tuple[Cut, ...]:
    """Return the cuts with which the table was opened."""
    return table.source.cuts if isinstance(table.source, Extended) else ()


def cut_masks(table: Table, start: int, stop: int, cuts: Sequence[Cut] | None = None) -> dict[str, Mask]:
    """Return, by name, which of these rows pass each of the `cuts`. By default those are the table's own."""
    cuts = user_cuts(table) if cuts is None else [settled(table, cut) for cut in cuts]
    columns_by_cut = {cut: columns_for(table, cut) for cut in cuts if not _spares_simulation(table, cut)}
    needed = [column for found in columns_by_cut.values() for column in found.values()]
    columns = table.read(dict.fromkeys(needed), start, stop)
    masks = {step_name(cut): np.ones(stop - start, bool) for cut in cuts}
    for cut, found in columns_by_cut.items():
        with naming(table.source.name):
            masks[step_name(cut)] = cut.passes(renamed(table, columns, found), stop - start)
    return masks


def passing(cuts: dict[str, Mask], rows: int) -> Mask:
    """Return which of a table's `rows` pass all `cuts`."""
    return np.logical_and.reduce([np.ones(rows, bool), *cuts.values()])


def renamed(table: Table, columns: Columns, found: dict[str, str]) -> Columns:
    """Return the columns that `columns_for` has `found` under the expression's names, with their masks put back."""
    named = {name: columns[column] for name, column in found.items()}
    for name, values in named.items():
        if table.source.masked.intersection(table.inputs_of([found[name]])):
            named[name] = np.ma.array(values, mask=np.isnan(values))
    return named


def _spares_simulation(table: Table, cut: Cut) -> bool:
    """Tell whether the cut is a luminosity mask and the table is simulation, which has no real runs. If so, say it."""
    if not isinstance(cut, LuminosityMask) or not (table.has("genWeight") or table.has("label")):
        return False
    note = f"{table.name}: it is simulation, so {cut} is not applied to it"
    if note in table.source.notes:
        return True
    if table.has("run"):
        first = table.numbers(["run"], 0, 1)["run"].tolist()
        if first != [_RUN_OF_SIMULATION] or cut.has_run(_RUN_OF_SIMULATION):
            return False
    table.source.notes.append(note)
    return True
