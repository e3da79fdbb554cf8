"""Any table under hepad's column names, with derived columns computed as they are asked for."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from fnmatch import fnmatchcase
from functools import cached_property
from typing import Any

import numpy as np

from hepad.core.arrays import Array, Columns
from hepad.core.errors import listing, suggestion
from hepad.core.provenance import Record
from hepad.core.regions import TRIGGER
from hepad.features.derived import TAU, Recipe, published_recipes, recipe_for
from hepad.features.extended import Extended
from hepad.features.further_jets import MAX_JETS, jet_names, jets_needed
from hepad.features.ids import IDS, id_columns
from hepad.features.kinematics import KINEMATICS
from hepad.features.sets import FEATURE_SETS, STORED_BASELINE, observable_of
from hepad.features.settings import FeatureSettings, settings_in
from hepad.features.weight_names import weight_columns
from hepad.io.formats import open_source
from hepad.io.inputs import Input
from hepad.io.jet_branches import jet_collections
from hepad.io.memory import MemorySource
from hepad.io.source import Column, Source, folded

PASSED_THROUGH = (*IDS, "label", "weight", "genWeight")
OWN_COLUMNS = ("source", "entry", *KINEMATICS, "light_n", "heavy_n")
"""The columns that hepad computes, besides the τN."""
CHUNK_ROWS = 1 << 17

_SPELLINGS = {folded(name): name for name in (*PASSED_THROUGH, *KINEMATICS, "light_n", "heavy_n", "score")}
_PUBLISHED = {"feature_settings": {"radius": 1.0, "axes": "one-pass", "trigger": TRIGGER}}


@contextmanager
def open_table(table: Any, name: str = "the table") -> Iterator["Table"]:
    """Open a file, given as an `Input`, or a table in memory. Messages call a table in memory by `name`."""
    with open_source(table) if isinstance(table, Input) else MemorySource(table, name) as source:
        yield Table(source)


class Table:
    """An open table, whose columns can be asked for by hepad's names whatever the file calls them.

    A name can mean a stored column in any letter case, an id under another experiment's name (`event` for
    `eventNumber`), or a column that is derived from stored ones, such as a ratio of two τN.

    With a `variation`, a column `x` is read from `x_<variation>` where there is one, and derived ones follow it.
    """

    def __init__(self, source: Source, variation: str | None = None) -> None:
        if variation and isinstance(source, Extended):
            source = source.under(variation)
        self._changed = source.changed if isinstance(source, Extended) else set()
        self.source, self.name, self.rows = source, source.name, source.rows
        self._variation = variation
        self._published = published_recipes(source)

    @property
    def names(self) -> list[str]:
        """The names of all columns of numbers or text, without those that are derived only when asked for."""
        translated = {self.source.find(name) for recipe in self._published.values() for name in recipe.inputs}
        readable = (name for name, column in self.source.columns.items() if column.kind != "other")
        stored = (_spelling(name, self.source) for name in readable if name not in translated)
        return list(dict.fromkeys([*self._published, *stored]))

    def readable_names(self, pattern: str = "*") -> list[str]:
        """Return those of `names` that match a wildcard and can be read. The source's `notes` name any others."""
        matches = {name: self._stored(name) for name in self.names if fnmatchcase(name, pattern)}
        objects = [name for name, c in self.source.columns.items() if c.kind == "other" and fnmatchcase(name, pattern)]
        readable = {None, *self.source.readable([*filter(None, matches.values()), *objects])}
        return [name for name, stored in matches.items() if stored in readable]

    @property
    def passed_through(self) -> list[str]:
        """The columns that go from this table into every output: its ids, under their own names, label and weights."""
        names = [self._ids.get(name, name) for name in PASSED_THROUGH]
        known = set(map(folded, names))
        names += [name for name in weight_columns(self.source) if folded(name) not in known]
        return [name for name in names if self.has(name) and not self.column(name).shape]

    def has(self, name: str) -> bool:
        """Tell whether the column is stored or can be derived."""
        return self._stored(name) is not None or self._recipe(name) is not None

    def has_numbers(self, name: str) -> bool:
        """Tell whether the table has the column, with one number in each row."""
        return self.has(name) and self.column(name).is_number

    def column(self, name: str) -> Column:
        """Describe what one row of the column holds. A derived column holds one number."""
        return self.source.columns[stored] if (stored := self._stored(name)) else Column()

    def matching(self, patterns: Iterable[str]) -> list[str]:
        """Return the columns that these names or wildcards mean. One that means none is refused."""
        names = []
        for pattern in patterns:
            if not (matches := self.readable_names(pattern)):
                self.inputs_of([pattern])
            names += matches or [pattern]
        return list(dict.fromkeys(names))

    def is_derived(self, name: str) -> bool:
        """Tell whether the column is a ratio or a difference that the table does not store."""
        return self._stored(name) is None and folded(name) not in self._published

    def is_varied(self, name: str) -> bool:
        """Tell whether the table's variation changes this column, or one that it is derived from."""
        if self._variation is None:
            return False
        if self.source.find(name) in self._changed:
            return True
        if self.source.find(f"{name}_{self._variation}"):
            return True
        recipe = self._recipe(name)
        return recipe is not None and any(map(self.is_varied, recipe.inputs))

    def inputs_of(self, names: Iterable[str]) -> list[str]:
        """Return the stored columns that must be read to give these. A column that the table lacks is refused."""
        stored = []
        for name in names:
            if found := self._stored(name):
                stored.append(found)
            elif recipe := self._recipe(name):
                self.check_numbers(recipe.inputs)
                stored += self.inputs_of(recipe.inputs)
            else:
                raise self.source.error(f"it has no column '{name}'; {self.remedy(name)}")
        return list(dict.fromkeys(stored))

    def check_numbers(self, names: Iterable[str]) -> None:
        """Refuse any of these columns that holds text or lists."""
        for name in names:
            if not self.column(name).is_number:
                cause = f"the column '{name}' does not hold one number for each row"
                raise self.source.error(f"{cause}; mend it or use another")

    def read(self, names: Iterable[str], start: int = 0, stop: int | None = None) -> Columns:
        """Return these columns' rows from `start` up to, but not including, `stop`."""
        names = list(names)
        return self.computed(names, self.source.read(self.inputs_of(names), start, self.rows if stop is None else stop))

    def computed(self, names: Iterable[str], stored: Columns) -> Columns:
        """Return these columns from `stored`, which holds some rows of those that `inputs_of` names for them."""
        computed: Columns = {}
        return {name: self._value(name, stored, computed) for name in names}

    def _value(self, name: str, stored: Columns, computed: Columns) -> Any:
        # As a closure that calls itself, this would be a cycle, and would keep each chunk until a garbage collection.
        if found := self._stored(name):
            return stored[found]
        if folded(name) not in computed and (recipe := self._recipe(name)):
            computed.update(recipe.compute(*(self._value(other, stored, computed) for other in recipe.inputs)))
        return computed[folded(name)]

    def numbers(self, names: Sequence[str], start: int = 0, stop: int | None = None) -> dict[str, Array]:
        """Like `read`, for columns that must hold one number in each row."""
        self.check_numbers(names)
        return self.read(names, start, stop)

    def whole_columns(self, names: Sequence[str]) -> dict[str, Array]:
        """Like `numbers`, for all rows. They are read by chunks, so what they are derived from is never held whole."""
        chunks = [self.numbers(names, start, stop) for start, stop in self.chunks() or [(0, 0)]]
        return {name: np.concatenate([chunk[name] for chunk in chunks]) for name in names}

    def matrix(self, names: Sequence[str], start: int, stop: int) -> Array:
        """Like `numbers`, with the result as one array of rows × columns."""
        return as_matrix(list(self.numbers(names, start, stop).values()))

    def chunks(self, step: int = CHUNK_ROWS) -> list[tuple[int, int]]:
        """Return the `start` and `stop` of ranges of `step` rows that cover the table."""
        return [(start, min(start + step, self.rows)) for start in range(0, self.rows, step)]

    def origins(self, file: Input) -> list[Record]:
        """Return a record of each original file, in the order in which the column `source` of `ids` numbers them."""
        return self.source.provenance[0]["sources"] if self.is_traced else [origin(file, self.source)]

    def ids(self, start: int, stop: int) -> Columns:
        """Return the columns `source` and `entry`: those that hepad stored, or else this file and the row in it."""
        return self.numbers(["source", "entry"], start, stop) if self.is_traced else own_ids(start, stop)

    @property
    def settings(self) -> FeatureSettings:
        """How the features were made, as far as that is known."""
        if isinstance(self.source, Extended):
            return self.source.settings
        return settings_in(self.source.provenance or ([_PUBLISHED] if self._published else []), self.name)

    @property
    def is_traced(self) -> bool:
        """Whether hepad wrote the table, and its columns `source` and `entry` still lead to the original files."""
        # After hadd, `source` no longer says which of the merged files' records it counts in.
        records = self.source.provenance
        return len(records) == 1 and "sources" in records[0] and self.has("source") and self.has("entry")

    def _stored(self, name: str) -> str | None:
        if self.is_varied(name) and self.source.find(name) not in self._changed:
            return self.source.find(f"{name}_{self._variation}")
        return self.source.find(name) or (self._ids.get(name) if name in IDS else None)

    @cached_property
    def _ids(self) -> dict[str, str]:
        return id_columns(self.source)

    def _recipe(self, name: str) -> Recipe | None:
        if published := self._published.get(folded(name)):
            return published
        recipe = recipe_for(folded(name))
        return recipe if recipe and all(map(self.has, recipe.inputs)) else None

    def remedy(self, name: str) -> str:
        """Return what to do about a column that the table lacks, such as to take the nearest name."""
        if observable := observable_of(name):
            return f'make the table with `observables="{observable}"`'
        if (jets := jets_needed([name])) > 2 and not self.has(f"jet{jets}_pt"):
            return f"make the table with `n_jets={jets}`, or else: {suggestion(name, self.names)}"
        if name in (*KINEMATICS, *FEATURE_SETS[STORED_BASELINE]) or TAU.fullmatch(name):
            if self.settings.collection:
                return (
                    f'stored jets have the set `features="{STORED_BASELINE}"`, if tau1 and tau2 are in `jet_columns=`'
                )
            if stored := jet_collections(self.source):
                return f"it holds jets, so give `jets=\"{stored[0]}\"` to 'hepad features' or 'hepad search'"
            if len(self.source.columns) > 1000 or any(column.shape for column in self.source.columns.values()):
                return "if it holds particles, run 'hepad features' on it first"
            if recipe := recipe_for(name):
                return f"nor can that be derived without {listing(n for n in recipe.inputs if not self.has(n))}"
            return (
                f"make the table with 'hepad features', or use other features than that; it has: {listing(self.names)}"
            )
        if members := [other for other in self.names if other.endswith(f".{name}")]:
            return f"give its full name: {listing(members)}"
        return suggestion(name, [*self.names, *FEATURE_SETS] if name.startswith(("base", "ext")) else self.names)


def as_matrix(columns: Sequence[Array]) -> Array:
    """Return the columns as one array of rows × columns, in single precision if that loses nothing."""
    return np.stack(columns, dtype=np.result_type(np.float32, *columns)).T


def is_hepads_name(name: str) -> bool:
    """Tell whether hepad gives this name, in any letter case, a meaning of its own."""
    return folded(name) in _SPELLINGS or folded(name).partition("_")[0] in jet_names(MAX_JETS)


def _spelling(name: str, source: Source) -> str:
    """Return a stored column's name in hepad's letter case, if hepad knows it and that names no other column."""
    usual = folded(name) if TAU.fullmatch(folded(name)) else _SPELLINGS.get(folded(name), name)
    return usual if usual not in source.columns and source.find(usual) == name else name


def origin(file: Input, source: Source) -> Record:
    """Return the file's entry in the `sources` of a provenance."""
    details = {"path": file.absolute().path, "tree": source.tree, "dataset": file.dataset, "rows": source.rows}
    return {key: value for key, value in details.items() if value is not None}


def own_ids(start: int, stop: int) -> Columns:
    """Return the columns `source` and `entry` for these rows of a file that is its own origin."""
    return {"source": np.zeros(stop - start, np.int32), "entry": np.arange(start, stop, dtype=np.int64)}
