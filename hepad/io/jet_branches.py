"""Find an experiment's own jets in a table: NanoAOD's `FatJet_pt`, Delphes's `FatJet.PT`, an ntuple's `jetPt`."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping
from itertools import product
from typing import NamedTuple

import awkward as ak
import numpy as np

from hepad.core.arrays import Array, Ints
from hepad.core.errors import listing, suggestion
from hepad.io.four_vectors import CARTESIAN, ENDINGS, POLAR, check_unambiguous, is_list, named_list, plain_name, twin_of
from hepad.io.source import Source, folded

_SYSTEMS = [(*three, fourth) for three, fourth in product((POLAR, CARTESIAN), ("mass", "E"))]
_FIRST_COORDINATE = re.compile(r"(.+?)(?:[_.](?i:pt|px)|(?<=[a-z0-9])P[tTx])")
_NAMED_LIKE_JETS = re.compile(r"jets?(_?(ak|antikt)\d+\w*|_?\d*|puppi|auxdyn)$|^ak\d+\w*$", re.IGNORECASE)
_ARRAY = re.compile(r"(\w+)\[(\d+)\]")
_DELPHES_SOFT_DROP = ("SoftDroppedJet_mass", "SoftDroppedP4_mass")


class Branch(NamedTuple):
    """Where one number of each jet is stored: in a `column`, as an `item` of its arrays, or as its vectors' mass."""

    column: str
    item: int | None = None
    is_mass_of_vector: bool = False


def jet_collections(source: Source) -> list[str]:
    """Return the names of the table's collections that are named like jets, the likeliest for a search first."""
    names: dict[str, None] = {}
    for name, column in source.columns.items():
        if is_list(column) and (match := _FIRST_COORDINATE.fullmatch(plain_name(name))):
            as_stored = _FIRST_COORDINATE.fullmatch(name)
            names[as_stored[1] if as_stored and as_stored[1].endswith("AuxDyn") else match[1]] = None
    found = [name for name in names if _NAMED_LIKE_JETS.search(name) and is_collection(source, name)]

    def rank(name: str) -> tuple[bool, bool]:
        is_secondary = re.search("gen|truth|sub|soft|corr|track", name, re.IGNORECASE) is not None
        return is_secondary, re.search("fat|large|ak8|ak15|kt10", name, re.IGNORECASE) is None

    return sorted(found, key=rank)


def is_collection(source: Source, name: str) -> bool:
    """Tell whether the table has lists of four-vectors under this name."""
    return bool(_coordinates(_fields(source, name), {}))


class JetBranches:
    """The branches of the collection `wanted`, by what follows the collection in their names.

    `named` has the user's branch for some or all roles of the four-vector. The others are found by their names.

    Attributes
    ----------
    name
        The collection's name as the file spells it.
    fields
        Each number that a jet has. An array such as Delphes's `Tau[5]` gives `tau1` to `tau5`.
    coordinates
        The fields that make the four-vector, by role: pt, eta and phi or px, py and pz, and then mass or E.
    named
        The columns that the user named, by role.
    """

    def __init__(self, source: Source, wanted: str, named: Mapping[str, str] | None = None) -> None:
        self.source, wanted = source, wanted.strip().rstrip("_.*")
        self.fields = _fields(source, wanted)
        self.named = {
            role: named_list(source, source.find(f"{wanted}_{name}") or name) for role, name in (named or {}).items()
        }
        self.coordinates = _coordinates(self.fields, {role: self._field_of(name) for role, name in self.named.items()})
        if not self.coordinates:
            raise source.error(self._why_no_jets(wanted))
        columns = [self.fields[name].column for name in self.coordinates.values()]
        check_unambiguous(source, columns, self.named.values())
        start = columns[0][: len(wanted)]
        self.name = start if folded(start) == folded(wanted) else wanted
        for name in list(self.fields) if self.named else ():
            # `pt` means the four-vector's, so a branch that it was not taken from goes by its full name.
            if folded(name) in (*POLAR, "mass") and name not in self.coordinates.values():
                self._field_of(self.fields.pop(name).column)
        self._by_folded = {folded(name): name for name in self.fields}
        for name, branch in self.fields.items():
            if plain_name(branch.column) != branch.column or branch.column in self.named.values():
                self._by_folded.setdefault(self._short(branch.column), name)

    def find(self, name: str) -> str | None:
        """Return the field that a name means, in any letter case and with or without the collection before it."""
        if name in self.fields:
            return name
        return self._by_folded.get(folded(name)) or self._by_folded.get(self._short(name))

    def branch(self, field: str, variation: str | None) -> Branch:
        """Return where a field is stored: under a variation, in its twin if it has one."""
        branch = self.fields[field]
        if not variation:
            return branch
        if twin := self.find(f"{field}_{variation}"):
            return self.fields[twin]
        return branch._replace(column=twin_of(self.source, branch.column, variation))

    def _short(self, name: str) -> str:
        return folded(name).removeprefix(f"{folded(self.name)}_")

    def _field_of(self, column: str) -> str:
        """Return the field that a column holds. One that is not among them is added under its full name."""
        for name, branch in self.fields.items():
            if branch == Branch(column):
                return name
        name = re.sub(r"\W", "_", column)
        if name in self.fields or folded(name) in ENDINGS:
            name = f"stored_{name}"
        self.fields[name] = Branch(column)
        return name

    def _why_no_jets(self, wanted: str) -> str:
        for name, column in self.source.columns.items():
            if column.kind == "other" and folded(plain_name(name.rstrip("."))) == folded(plain_name(wanted)):
                return f"its '{name}' holds C++ objects that cannot be read as four-vectors; write it split"
        if self.fields:
            cause = f"its '{wanted}' has the branches {listing(self.fields)}, which make no four-vectors"
            return f"{cause}; name lists of pt, eta and phi or px, py and pz, and one of mass and E, with `branches=`"
        others = [name for name in jet_collections(self.source) if folded(name) != folded(wanted)]
        remedy = suggestion(wanted, others) if others else "name the branches of their four-vectors with `branches=`"
        return f"it has no lists of jets named '{wanted}'; {remedy}"

    def read(
        self, fields: Iterable[str], start: int, stop: int, variation: str | None = None
    ) -> tuple[dict[str, Array], Ints]:
        """Return these fields of all jets from event `start` to `stop`, end to end, and the jets in each event."""
        branches = {name: self.branch(name, variation) for name in fields}
        plain = self.source.read((b.column for b in branches.values() if not b.is_mass_of_vector), start, stop)
        values: dict[str, Array] = {}
        counts: dict[str, Ints] = {}
        for name, (column, item, is_mass) in branches.items():
            lists = self.source.vector_masses(column, start, stop) if is_mass else ak.Array(plain[column])
            counts[column] = ak.to_numpy(ak.fill_none(ak.num(lists), 0)).astype(np.int64)
            flat = ak.to_numpy(ak.flatten(lists) if item is None else ak.flatten(lists)[:, item])
            values[name] = np.ma.filled(flat.astype(np.float64), np.nan) if np.ma.isMaskedArray(flat) else flat
        (first, lengths), *others = counts.items()
        for column, other in others:
            if (differ := other != lengths).any():
                cause = f"'{column}' and '{first}' differ in length in event {start + differ.argmax()}"
                raise self.source.error(f"{cause}; use only branches with one entry for each jet")
        return values, lengths


def _fields(source: Source, collection: str) -> dict[str, Branch]:
    """Return the collection's fields, by the first reading of the names that gives four-vectors, or else any fields.

    Names are read as they are stored before they are made plain, and as `jet_pt` before as `jetPt`.
    """
    as_stored = {column: column for column in source.columns}
    last_found: dict[str, Branch] = {}
    for start, spellings in ((collection, as_stored), (plain_name(collection), _plain_names(source))):
        underscored = _fields_after(source, spellings, f"(?i:{re.escape(start)})[_.]")
        camel_case = _fields_after(source, spellings, f"(?i:{re.escape(start)})(?=[A-Z])")
        for fields in (underscored, camel_case):
            if _coordinates(fields, {}):
                return fields
        last_found = underscored or camel_case or last_found
    return last_found


def _plain_names(source: Source) -> dict[str, str]:
    """Return each column's plain name. Columns that would share one keep theirs, unless they are coordinates."""
    names = {column: plain_name(column) for column in source.columns}
    uses = Counter(map(folded, names.values()))
    for column, name in names.items():
        if uses[folded(name)] > 1 and folded(name).rpartition("_")[2] not in ENDINGS:
            names[column] = column
    return names


def _fields_after(source: Source, spellings: Mapping[str, str], start: str) -> dict[str, Branch]:
    """Return a field for each column whose spelling begins with the pattern `start`."""
    pattern, fields = re.compile(f"{start}(.+)"), {}
    for name, column in source.columns.items():
        if not (match := pattern.fullmatch(spellings[name])):
            continue
        array = _ARRAY.fullmatch(match[1])
        stem = array[1] if array else match[1]
        if name in source.four_vectors:
            fields[f"{stem}_mass"] = Branch(name, 0 if array else None, is_mass_of_vector=True)
        elif is_list(column):
            fields[re.sub(r"\W", "_", match[1])] = Branch(name)
        elif column.kind == "numbers" and len(column.shape) == 2:
            fields |= {f"{folded(stem)}{k + 1}": Branch(name, k) for k in range(column.shape[1] or 0)}
    for name in _DELPHES_SOFT_DROP:
        if name in fields:
            return {"msoftdrop": fields[name]} | fields
    return fields


def _coordinates(fields: Iterable[str], named: Mapping[str, str]) -> dict[str, str]:
    """Return the fields of the first system of coordinates that is complete, and has all `named` ones, by role."""
    by_folded = {folded(name): name for name in fields}
    roles = {role: by_folded[ending] for ending, role in reversed(ENDINGS.items()) if ending in by_folded}
    roles.update(named)
    for system in _SYSTEMS:
        if named.keys() <= set(system) <= roles.keys():
            return {role: roles[role] for role in system}
    return {}
