"""Cuts and definitions for events whose jets are still to be described.

Those that read only the input's branches come first, so that no time goes into the events that they reject.
"""

from hepad.core.arrays import Columns, Mask
from hepad.core.errors import suggestion
from hepad.core.expressions.expression import Expression
from hepad.features.collections import column_for
from hepad.features.cuts import cut_masks, lacking_column, recorded_name, user_cuts
from hepad.features.preparation import Preparation
from hepad.features.table import Table
from hepad.io.memory import MemorySource
from hepad.io.source import Source, folded


class Staged:
    """A `preparation` for one open `source`. `computed` holds, without rows, the columns that hepad will add to it.

    Attributes
    ----------
    late
        The part of the preparation that needs some of those columns.
    definitions, cuts
        What the settings of the output record of the whole preparation.
    """

    def __init__(self, source: Source, preparation: Preparation, computed: Columns, variation: str | None = None):
        future = Table(MemorySource(computed, source.name))
        preparation = preparation.settled(Table(source), future)
        self.definitions = {name: part.recorded or part.text for name, part in preparation.definitions}
        self.cuts = tuple(map(recorded_name, preparation.cuts))
        if taken := [name for name in preparation.defined if future.has(name)]:
            raise source.error(f"hepad gives it a column '{taken[0]}' already; choose another name in `define=`")
        self._check_names(Table(source), future, preparation)
        early, self.late = preparation.apart(future.has)
        self._table = Table(early.table(source).source, variation)
        wanted = [name for name in (*early.defined, *self.late.inputs) if not future.has(name)]
        self._wanted = {name: column for name in wanted if (column := column_for(self._table, name))}
        if taken := [name for name in self.late.defined if name in source.columns]:
            raise source.error(f"it has a column '{taken[0]}' already; choose another name in `define=`")

    @staticmethod
    def _check_names(stored: Table, future: Table, preparation: Preparation) -> None:
        """Refuse a name that is neither a branch nor a computed or defined column, with the nearest of them all."""
        defined = set(map(folded, preparation.defined))
        for part in [*dict(preparation.definitions).values(), *preparation.cuts]:
            for name in part.names if isinstance(part, Expression) else ():
                if part.needs(name) and not (future.has(name) or column_for(stored, name) or folded(name) in defined):
                    remedy = suggestion(name, [*future.names, *preparation.defined, *stored.names])
                    raise lacking_column(stored, name, part, remedy)

    def early_cuts(self, start: int, stop: int) -> dict[str, Mask]:
        """Return which of these events pass each cut that needs only the input's branches."""
        return cut_masks(self._table, start, stop)

    def table(self, computed: Columns, start: int, stop: int) -> Table:
        """Return the table of these events' `computed` columns and all defined ones, with the late cuts."""
        read = self._table.read(self._wanted.values(), start, stop)
        source = MemorySource(
            {name: read[column] for name, column in self._wanted.items()} | computed, self._table.name
        )
        source.notes = self._table.source.notes
        return self.late.table(source)

    @property
    def is_varied(self) -> bool:
        """Whether the variation changes a branch that an expression reads."""
        cuts = (name for cut in user_cuts(self._table) for name in cut.names)
        return any(map(self._table.is_varied, [*self._wanted.values(), *cuts]))
