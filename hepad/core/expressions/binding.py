"""Tie an expression to one table: find which of its names are collections, and which of their columns it needs.

Only the table can tell, since `x[0]` is a number if `x` is a column and an object if there are `x_pt` and `x_phi`.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Protocol

from hepad.core.errors import HepadError, suggestion
from hepad.core.expressions.functions import FUNCTIONS, SEPARATIONS, separation
from hepad.core.expressions.operators import OPERATORS
from hepad.core.expressions.steps import Step
from hepad.core.expressions.vectors import DIMENSIONS, SPELLINGS, combined, each_field, field_of, meaning_of, objects_of

_COORDINATES = (  # the ways to store a vector's first two dimensions, its third and its fourth
    (("pt", "phi"), ("px", "py")),
    (("eta",), ("pz",)),
    (("mass",), ("energy",)),
)


class Layout(Protocol):
    """What `bound` must know of a table."""

    def is_column(self, name: str) -> bool:
        """Tell whether the name means a column of numbers."""

    def column(self, collection: str, field: str) -> str | None:
        """Return the column that holds a field of a collection, or None if there is none."""

    def fields(self, collection: str) -> list[str]:
        """Return a collection's fields, for a message."""

    def collections(self) -> list[str]:
        """Return the names of the collections, for a message."""


@dataclass
class _Mention:
    """One place at which a collection is named. Its `steps` are filled in once it is known what is asked of it."""

    collection: str
    steps: list[Step] = field(default_factory=list)


@dataclass
class _Objects:
    """A part of the expression that gives objects. A sum, or what `p4` made, has no fields but a vector's."""

    mentions: list[_Mention]
    is_stored: bool


def bound(steps: Sequence[Step], layout: Layout) -> tuple[Step, ...]:
    """Return steps that compute the same from the columns of a table with this layout, and read no needless one."""
    return _Binder(steps, layout).bound()


def possible_members(steps: Sequence[Step]) -> list[str]:
    """Return the columns that these steps may read as fields of collections, in a table that is not yet known."""
    fields = _fields_in(steps)
    names = [step.what for step in steps if step.kind == "column"]
    dotted = [name.rpartition(".") for name in names]
    collections = [owner for owner, _, ending in dotted if owner and meaning_of(ending) in DIMENSIONS]
    if fields:
        collections += names
    endings = [*fields, *DIMENSIONS, *SPELLINGS["mass"], *SPELLINGS["energy"]]
    return [f"{collection}_{ending}" for collection in collections for ending in endings]


def _fields_in(steps: Sequence[Step]) -> list[str]:
    """Return the fields that these steps ask of any object."""
    fields = []
    for step in steps:
        if step.kind == "field":
            fields.append(meaning_of(step.what))
        elif step.kind == "function":
            fields += SEPARATIONS.get(step.what, ())
    return fields


class _Binder:
    """Follows the steps as a computation would, but with `_Objects` for objects and None for numbers."""

    def __init__(self, steps: Sequence[Step], layout: Layout) -> None:
        self._steps, self._layout = steps, layout
        self._telling_fields = dict.fromkeys(["pt", "px", *_fields_in(steps)])
        self._output: list[list[Step]] = []
        self._unknown: list[str] = []  # names that are neither columns nor collections

    def bound(self) -> tuple[Step, ...]:
        results: list[_Objects | None] = []
        for step in self._steps:
            arguments = [results.pop() for _ in range(step.arguments)][::-1]
            results.append(self._follow(step, arguments))
        if results[0]:
            remedy = "end it in a field such as .mass, or to name a selection, define its condition as in Muon.pt > 25"
            raise self._refusal(f"it gives objects, and not numbers; {remedy}")
        return tuple(step for part in self._output for step in part)

    def _follow(self, step: Step, arguments: list[_Objects | None]) -> _Objects | None:
        if step.kind == "column":
            return self._name(step)
        if step.kind == "field":
            self._take_field(step.what, arguments[0])
            return None
        if not any(arguments):
            return self._of_numbers(step)
        if step.what in SEPARATIONS:
            self._separation(step.what, arguments)
            return None
        return self._of_objects(step, arguments)

    def _name(self, step: Step) -> _Objects | None:
        """A column wins over a collection of its name, and over what could be computed."""
        name = step.what
        if not self._layout.is_column(name):
            if self._is_collection(name):
                return self._mention(name)
            owner, _, wanted = name.rpartition(".")
            if owner and self._has_field(owner, wanted):
                self._take_field(wanted, self._mention(owner))
                return None
            self._unknown.append(name)
        self._output.append([step])
        return None

    def _of_numbers(self, step: Step) -> _Objects | None:
        if step.kind == "function" and step.what == "delta_r":
            raise self._refusal("delta_r takes two objects, as in delta_r(Jet[0], Muon[0])")
        self._output.append([step])
        return _Objects([], is_stored=False) if step == ("function", "p4", 4) else None

    def _of_objects(self, step: Step, arguments: list[_Objects | None]) -> _Objects | None:
        function = FUNCTIONS[step.what].compute if step.kind == "function" else OPERATORS.get(step.what)
        first, *others = arguments
        if function and first and step.what in ("[i]", "take") and not any(others):
            self._call(partial(each_field, function), 2)
            return first
        if function and step.what in ("+", "-", "negative", "sum", "sum$") and all(arguments):
            self._call(partial(combined, function), len(arguments))
            mentions = [mention for term in arguments if term for mention in term.mentions]
            return _Objects(mentions, is_stored=False)
        if step.what in ("len", "num", "length$"):
            self._take_field("pt", first)
            self._output.append([step])
            return None
        remedy = "take a field first, as in Muon[0].pt"
        raise self._refusal(f"objects can only be picked, counted, and added to other objects; {remedy}")

    def _separation(self, name: str, arguments: list[_Objects | None]) -> None:
        for objects in arguments:
            if objects is None:
                raise self._refusal(f"{name} is given an object and a number; give two objects")
            self._read(objects, SEPARATIONS[name])
        self._call(partial(separation, name), 2)

    def _take_field(self, name: str, objects: _Objects | None) -> None:
        if objects is None:
            raise self._refusal(f".{name} follows a number, which has no fields; write it as in Muon[0].{name}")
        self._read(objects, [meaning_of(name)])
        self._call(partial(field_of, meaning_of(name)), 1)

    def _read(self, objects: _Objects, wanted: Sequence[str]) -> None:
        """Let each collection behind the objects read the `wanted` fields, or else the coordinates that give them."""
        if not objects.is_stored and wanted[0] not in DIMENSIONS:
            raise HepadError(f"a computed vector has no field '{wanted[0]}'; {suggestion(wanted[0], DIMENSIONS)}")
        for mention in objects.mentions:
            columns = self._columns(mention.collection, wanted) if objects.is_stored else {}
            columns = columns or self._coordinates(mention.collection, wanted)
            mention.steps += [Step("column", column) for column in columns.values()]
            mention.steps.append(Step("call", partial(objects_of, tuple(columns)), len(columns)))

    def _coordinates(self, collection: str, wanted: Sequence[str]) -> dict[str, str]:
        """Return the columns of as many coordinates as the `wanted` properties of a vector take."""
        if wanted[0] not in DIMENSIONS:
            remedy = suggestion(wanted[0], [*DIMENSIONS, *self._layout.fields(collection)])
            raise HepadError(f"'{collection}' has no field '{wanted[0]}'; {remedy}")
        dimensions = max(DIMENSIONS[name] for name in wanted)
        coordinates: dict[str, str] = {}
        for usual, other in _COORDINATES[: dimensions - 1]:
            columns = self._columns(collection, usual) or self._columns(collection, other)
            if not columns:
                lacking = next(name for name in usual if not self._columns(collection, [name]))
                cause = f"'{collection}' has no {lacking}, which its {wanted[0]} needs"
                remedy = f"define the column {collection}_{lacking}, or write p4(pt, eta, phi, mass)"
                raise HepadError(f"{cause}; {remedy}")
            coordinates |= columns
        return coordinates

    def _columns(self, collection: str, fields: Sequence[str]) -> dict[str, str]:
        """Return the column of each field, or nothing unless all are stored."""
        columns = {}
        for name in fields:
            found = (self._layout.column(collection, spelling) for spelling in SPELLINGS.get(name, [name]))
            column = next(filter(None, found), None)
            if column is None:
                return {}
            columns[name] = column
        return columns

    def _is_collection(self, name: str) -> bool:
        """A field that is asked for will do, since a table may have been cut down to the columns that are read."""
        return any(self._columns(name, [wanted]) for wanted in self._telling_fields)

    def _has_field(self, collection: str, name: str) -> bool:
        if meaning_of(name) in DIMENSIONS:
            return self._is_collection(collection)
        return self._layout.column(collection, name) is not None

    def _mention(self, collection: str) -> _Objects:
        mention = _Mention(collection)
        self._output.append(mention.steps)
        return _Objects([mention], is_stored=True)

    def _call(self, function: object, arguments: int) -> None:
        self._output.append([Step("call", function, arguments)])

    def _refusal(self, message: str) -> HepadError:
        """Return the error for a misuse of objects. A misspelt name is the likelier cause, if there is one."""
        if not self._unknown:
            return HepadError(message)
        name = self._unknown[0]
        return HepadError(f"'{name}' is no column or collection; {suggestion(name, self._layout.collections())}")
