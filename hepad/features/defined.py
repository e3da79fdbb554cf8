"""A column that the user defines by an expression."""

from dataclasses import replace
from typing import Any, Self

from hepad.core.arrays import Columns
from hepad.core.errors import naming
from hepad.core.expressions.expression import Expression, parse_recorded
from hepad.features.cuts import columns_for, renamed
from hepad.features.extended import Extended
from hepad.features.table import Table, is_hepads_name
from hepad.io.source import Column, Source


class Defined(Extended):
    """The table `below` with one more column. The expression sees only that table, so no definition is circular."""

    def __init__(self, below: Table, name: str, expression: Expression) -> None:
        self._below, self._name, self._expression = below, name, expression
        self._found = columns_for(below, expression)
        empty = self._computed(below.source.read(below.inputs_of(self._found.values()), 0, 0), 0)
        settings = below.settings
        settings = replace(settings, definitions=settings.definitions | {name: expression.recorded or expression.text})
        super().__init__(below.source, {name: Column(shape=(None,) * (empty.ndim - 1))}, settings)
        if any(map(below.is_varied, self._found.values())):
            self.changed = self.changed | {name}

    def under(self, variation: str) -> Self:
        return type(self)(Table(self.base, variation), self._name, self._expression)

    def _read(self, names: list[str], start: int, stop: int) -> Columns:
        if self._name not in names:
            return self.base.read(names, start, stop)
        others = [name for name in names if name != self._name]
        # One read serves both, since going back to earlier rows is slow in some formats.
        stored = self.base.read([*others, *self._below.inputs_of(self._found.values())], start, stop)
        return stored | {self._name: self._computed(stored, stop - start)}

    def _computed(self, stored: Columns, rows: int) -> Any:
        with naming(self._below.source.name):
            columns = self._below.computed(self._found.values(), stored)
            return self._expression.values(renamed(self._below, columns, self._found), rows)


def with_definition(source: Source, name: str, expression: Expression) -> Source:
    """Return the source with a defined column. One that hepad stored from the same definition is taken as it is."""
    table = Table(source)
    if name in source.columns and (recorded := table.settings.definitions.get(name)):
        if parse_recorded(recorded) == expression:
            return source
        raise source.error(f"it has a column '{name}' already, defined as '{recorded}'; choose another name")
    if name in source.columns or (is_hepads_name(name) and table.has(name)):
        raise source.error(f"it has a column '{name}' already; choose another name in `define=`")
    return Defined(table, name, expression)
