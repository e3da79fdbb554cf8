"""The collections of a table, such as NanoAOD's `Muon`, as expressions see them."""

from collections import defaultdict
from collections.abc import Callable
from functools import cached_property

from hepad.core.errors import HepadError, listing
from hepad.features.table import Table
from hepad.io.four_vectors import owner_and_field
from hepad.io.source import folded


def column_for(table: Table, name: str) -> str | None:
    """Return the table's column that a name in an expression means. Delphes has `Jet.Tau[5]` for `Jet.Tau`."""
    if table.has(name):
        return name
    return next((column for column in table.source.columns if column.startswith(f"{name}[")), None)


class Collections:
    """Finds the columns of a table's collections. `is_added` tells of columns that the table is still to get."""

    def __init__(self, table: Table, is_added: Callable[[str], object] | None = None) -> None:
        self._table, self._is_added = table, is_added

    def is_column(self, name: str) -> bool:
        """Tell whether the name means a column of numbers."""
        if self._is_added and self._is_added(name):
            return True
        column = column_for(self._table, name)
        return column is not None and self._table.column(column).kind == "numbers"

    def column(self, collection: str, field: str) -> str | None:
        """Return the column of a field: `jet_pt` or `jet.pt`, or else another spelling, such as `jet_pt_NOSYS`."""
        for name in (f"{collection}_{field}", f"{collection}.{field}"):
            if self.is_column(name):
                return name
        columns = self._by_meaning.get(folded(f"{collection}_{field}"), [])
        if len(columns) > 1:
            cause = f"the columns {listing(columns)} could each be the {field} of '{collection}'"
            raise HepadError(f"{cause}; define {collection}_{field} as one of them")
        return columns[0] if columns else None

    def fields(self, collection: str) -> list[str]:
        """Return the fields that a collection stores."""
        return [field for owner, field in self._members.values() if folded(owner) == folded(collection)]

    def collections(self) -> list[str]:
        """Return the names of the stored collections."""
        return [owner for owner, field in self._members.values() if folded(field) in ("pt", "px")]

    @cached_property
    def _members(self) -> dict[str, tuple[str, str]]:
        columns = self._table.source.columns
        return {name: owner_and_field(name) for name, column in columns.items() if column.kind == "numbers"}

    @cached_property
    def _by_meaning(self) -> dict[str, list[str]]:
        columns = defaultdict(list)
        for column, (owner, field) in self._members.items():
            columns[folded(f"{owner}_{field}")].append(column)
        return dict(columns)
