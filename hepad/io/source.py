"""The one interface of all readers: named columns, read by ranges of rows."""

import json
import re
from abc import ABC, abstractmethod
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack
from functools import cached_property
from statistics import mode
from typing import Any, Literal, NamedTuple, Self

import awkward as ak
import numpy as np

from hepad.core import provenance
from hepad.core.arrays import Array, Columns
from hepad.core.cutflow import CutFlow
from hepad.core.errors import HepadError, listing, suggestion
from hepad.core.masks import with_nan
from hepad.core.provenance import Record
from hepad.io.damage import damage_reported, damaged_if


class Column(NamedTuple):
    """What one row of a column holds. The kind "other" is for all that hepad cannot read, such as C++ objects."""

    kind: Literal["numbers", "text", "other"] = "numbers"
    shape: tuple[int | None, ...] = ()  # of one row; None is a length that varies
    counter: str | None = None  # the ROOT branch that holds that length

    @property
    def is_number(self) -> bool:
        """Whether each row holds exactly one number."""
        return self.kind == "numbers" and not self.shape


OTHER = Column("other")
_NAMES_IN_A_NOTE = 40


def folded(name: str) -> str:
    """Return a name without what people vary in typing it: letter case, outer blanks and the kind of separator.

    >>> folded(" Light Mass")
    'light_mass'
    """
    return re.sub(r"\W", "_", name.strip().casefold())


class Source(ABC):
    """A table in a file or in memory. A reader fills in the attributes in `open`, and implements `_read`."""

    format: str
    rows: int
    columns: dict[str, Column]

    def __init__(self, name: str) -> None:
        self.name = name
        self.tree: str | None = None
        self.provenance: list[Record] = []  # several, if hadd merged the file
        self.cutflow: CutFlow | None = None
        self.identity = ""  # what changes with the content of a remote file
        self.other_names: dict[str, str] = {}  # further names by which columns can be asked for
        self.four_vectors: set[str] = set()  # the columns of lists of TLorentzVector, for `vector_masses`
        self.masked: set[str] = set()  # the columns in memory whose NaN, in the rows read so far, are hidden values
        self.notes: list[str] = []  # what the user must be told of how the table was read
        self.resources = ExitStack()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.resources.close()

    def open(self, tree: str | None) -> None:  # noqa: B027  (a table in memory has nothing to open)
        """Find the table that `tree` names, or the file's only one. What must be closed goes on `resources`."""

    def error(self, message: str) -> HepadError:
        """Return an error whose message starts with the table's name."""
        return HepadError(f"{self.name}: {message}")

    def find(self, name: str) -> str | None:
        """Return the stored column that `name` means, in any letter case, or None if there is none."""
        if name in self.columns:
            return name
        matches = self._by_folded.get(folded(name), [])
        if len(matches) > 1:
            raise self.error(f"the columns {listing(matches)} could all be '{name}'; rename all but one")
        return matches[0] if matches else self._by_other_name.get(folded(name))

    def readable(self, names: Sequence[str]) -> list[str]:
        """Return those of these stored columns that can be read, and name the others in `notes`."""
        readable = {name: self.columns[name].kind != "other" and self._can_read(name) for name in names}
        if left_out := [name for name, can in readable.items() if not can]:
            cause = f"{len(left_out)} of its columns cannot be read as numbers or text, and are left out"
            self.notes.append(f"{self.name}: {cause}: {listing(left_out, most=_NAMES_IN_A_NOTE)}")
        return [name for name, can in readable.items() if can]

    def require(self, name: str) -> str:
        """Return the stored column that `name` means, or refuse the table if there is none."""
        if (found := self.find(name)) is None:
            raise self.error(f"it has no column '{name}'; {suggestion(name, self.columns)}")
        return found

    def read(self, names: Iterable[str], start: int, stop: int) -> Columns:
        """Return the rows from `start` up to `stop` of stored columns. Reading ranges in ascending order is fastest."""
        names = list(dict.fromkeys(names))
        if unreadable := [name for name in names if self.columns[name].kind == "other"]:
            raise self.error(f"the column '{unreadable[0]}' holds neither numbers nor text for each row; use another")
        start, stop = min(start, self.rows), min(stop, self.rows)
        with damage_reported(self.name):
            columns = self._read(names, start, stop) if names else {}
        if short := [name for name in names if len(columns[name]) != stop - start]:
            raise self.error(f"the column '{short[0]}' lacks rows, so the file is damaged; copy or make it again")
        return {name: _simplest(columns[name]) for name in names}

    def matrix(self, names: Sequence[str], start: int, stop: int) -> Array:
        """Return these rows of columns of numbers as one array of rows × columns."""
        return np.stack(list(self.read(names, start, stop).values())).T

    def vector_masses(self, name: str, start: int, stop: int) -> ak.Array:
        """Return the masses in these rows of one of the columns `four_vectors`."""
        with damage_reported(self.name):
            vectors = self._read([name], start, stop)[name]
        squares = vectors["fE"] ** 2 - sum(vectors["fP", axis] ** 2 for axis in ("fX", "fY", "fZ"))
        return np.sqrt(np.maximum(squares, 0))

    @abstractmethod
    def _read(self, names: list[str], start: int, stop: int) -> Columns: ...

    def _can_read(self, name: str) -> bool:
        """Tell whether a column that looks like numbers or text can really be read. This may try it."""
        return True

    @cached_property
    def _by_other_name(self) -> dict[str, str]:
        uses = Counter(map(folded, self.other_names))
        return {folded(other): name for other, name in self.other_names.items() if uses[folded(other)] == 1}

    @cached_property
    def _by_folded(self) -> dict[str, list[str]]:
        groups = defaultdict(list)
        for name in self.columns:
            groups[folded(name)].append(name)
        return dict(groups)

    def _take_description(self, record: str | bytes, cutflow: str | bytes) -> None:
        """Set the provenance and the cut flow from the JSON in a file's metadata, if hepad wrote it."""
        if found := provenance.parse(record, self.name):
            steps = json.loads(cutflow)
            with damaged_if(TypeError, AttributeError):
                self.provenance, self.cutflow = [found], CutFlow.from_json(steps)

    def _distinct(self, names: Sequence[str]) -> Sequence[str]:
        """Return the names, after refusing the table if one of them is there twice."""
        if len(set(names)) < len(names):
            raise self.error(f"the column name '{mode(names)}' is used more than once; rename all but one")
        return names

    def _choose(self, candidates: Sequence[str], wanted: str | None, what: str, usual: Sequence[str] = ()) -> str:
        """Pick one of the file's tables: the one asked for, the only one, or the one with the usual name."""
        if wanted is not None:
            if wanted.strip("/") not in candidates:
                raise self.error(f"it has no {what} '{wanted}'; {suggestion(wanted, candidates)}")
            return wanted.strip("/")
        if not candidates:
            raise self.error(f"it holds no {what}; check that this is the right file")
        if len(preferred := [name for name in candidates if name in usual] or candidates) > 1:
            raise self.error(f"it holds more than one {what} ({listing(preferred)}); pick one with `tree=`")
        return preferred[0]


def _simplest(values: Any) -> Any:
    """Return a column with one number in each row as NumPy, with NaN for a missing one. Others stay awkward."""
    if isinstance(values, ak.Array) and (values.ndim > 1 or not column_of(values.type.content).is_number):
        return values
    values = with_nan(values)
    return values.astype(values.dtype.newbyteorder("="), copy=False)


def column_of(kind: Any) -> Column:
    """Describe a column whose rows have this awkward type."""
    if kind.parameter("__array__") == "string":
        return Column("text")
    if isinstance(kind, ak.types.OptionType):
        return column_of(kind.content)
    if isinstance(kind, ak.types.ListType | ak.types.RegularType):
        inner = column_of(kind.content)
        return Column(shape=(getattr(kind, "size", None), *inner.shape)) if inner.kind == "numbers" else OTHER
    if isinstance(kind, ak.types.NumpyType):
        return Column() if np.dtype(kind.primitive).kind in "biuf" and not kind.parameter("__array__") else OTHER
    return Column() if isinstance(kind, ak.types.UnknownType) else OTHER


def leaves(records: ak.Array, path: tuple[str, ...] = ()) -> Iterator[tuple[tuple[str, ...], Column]]:
    """Yield the path to each innermost field of nested records, with its description."""
    for field in records.fields:
        if records[field].fields:
            yield from leaves(records[field], (*path, field))
        else:
            yield (*path, field), column_of(records[field].type.content)
