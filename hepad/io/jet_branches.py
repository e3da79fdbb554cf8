"""Find an experiment's own jets in a table: NanoAOD's `FatJet_pt`, Delphes's `FatJet.PT`, an ntuple's `jetPt`."""

import re
from collections.abc import Iterable
from typing import NamedTuple

import awkward as ak
import numpy as np

from hepad.core.arrays import Array, Ints
from hepad.core.errors import listing, suggestion
from hepad.io.source import Source, folded

_ROLES = {name: [name] for name in ("pt", "eta", "phi", "px", "py", "pz")}
_ROLES |= {"mass": ["mass", "m"], "E": ["e", "energy"]}
_SYSTEMS = (("pt", "eta", "phi"), ("px", "py", "pz"))
_FIRST_COORDINATE = re.compile(r"(.+?)(?:[_.](?i:pt|px)|(?<=[a-z0-9])P[tTx])")
_NAMED_LIKE_JETS = re.compile(r"jets?(_?ak\d+\w*|_?\d*|puppi|auxdyn)$|^ak\d+\w*$", re.IGNORECASE)
_ARRAY = re.compile(r"(\w+)\[(\d+)\]")
_DELPHES_SOFT_DROP = ("SoftDroppedJet_mass", "SoftDroppedP4_mass")


class Branch(NamedTuple):
    """Where one number of each jet is stored: in a `column`, as an `item` of its arrays, or as its vectors' mass."""

    column: str
    item: int | None = None
    is_mass_of_vector: bool = False


def jet_collections(source: Source) -> list[str]:
    """Return the names of the table's collections that are named like jets, the likeliest for a search first."""
    lists = (name for name, column in source.columns.items() if column.kind == "numbers" and len(column.shape) == 1)
    names = dict.fromkeys(match[1] for name in lists if (match := _FIRST_COORDINATE.fullmatch(name)))
    found = [name for name in names if _NAMED_LIKE_JETS.search(name) and is_collection(source, name)]

    def rank(name: str) -> tuple[bool, bool]:
        is_secondary = re.search("gen|truth|sub|soft|corr|track", name, re.IGNORECASE) is not None
        return is_secondary, re.search("fat|large|ak8|ak15|kt10", name, re.IGNORECASE) is None

    return sorted(found, key=rank)


def is_collection(source: Source, name: str) -> bool:
    """Tell whether the table has lists of four-vectors under this name."""
    return bool(_coordinates(_branches(source, name)))


class JetBranches:
    """The branches of the collection `wanted`, by what follows the collection in their names.

    Attributes
    ----------
    name
        The collection's name as the file spells it.
    fields
        Each number that a jet has. An array such as Delphes's `Tau[5]` gives `tau1` to `tau5`.
    coordinates
        The fields that make the four-vector, by role: pt, eta and phi or px, py and pz, and then mass or E.
    """

    def __init__(self, source: Source, wanted: str) -> None:
        self.source, wanted = source, wanted.strip().rstrip("_.*")
        self.fields = _branches(source, wanted)
        self.coordinates = _coordinates(self.fields)
        if not self.coordinates:
            others = [name for name in jet_collections(source) if folded(name) != folded(wanted)]
            if self.fields:
                cause = f"its '{wanted}' has the branches {listing(self.fields)}, which make no four-vectors"
                raise source.error(
                    f"{cause}; jets need lists of pt, eta and phi or px, py and pz, and a mass or energy"
                )
            raise source.error(f"it has no lists of jets named '{wanted}'; {suggestion(wanted, others)}")
        self.name = self.fields[next(iter(self.coordinates.values()))].column[: len(wanted)]
        self._by_folded = {folded(name): name for name in self.fields}

    def find(self, name: str) -> str | None:
        """Return the field that a name means, in any letter case and with or without the collection before it."""
        short = folded(name).removeprefix(f"{folded(self.name)}_")
        return name if name in self.fields else self._by_folded.get(folded(name)) or self._by_folded.get(short)

    def read(self, fields: Iterable[str], start: int, stop: int) -> tuple[dict[str, Array], Ints]:
        """Return these fields of all jets from event `start` to `stop`, end to end, and the jets in each event."""
        branches = {name: self.fields[name] for name in fields}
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


def _branches(source: Source, collection: str) -> dict[str, Branch]:
    """Return the collection's fields. Names such as `jetPt` count only if there are none such as `jet_pt`."""
    for separator in ("[_.]", "(?=[A-Z])"):
        pattern = re.compile(f"(?i:{re.escape(collection)}){separator}(.+)")
        fields = {}
        for name, column in source.columns.items():
            if not (match := pattern.fullmatch(name)):
                continue
            array = _ARRAY.fullmatch(match[1])
            stem = array[1] if array else match[1]
            if name in source.four_vectors:
                fields[f"{stem}_mass"] = Branch(name, 0 if array else None, is_mass_of_vector=True)
            elif column.kind == "numbers" and len(column.shape) == 1:
                fields[re.sub(r"\W", "_", match[1])] = Branch(name)
            elif column.kind == "numbers" and len(column.shape) == 2:
                fields |= {f"{folded(stem)}{k + 1}": Branch(name, k) for k in range(column.shape[1] or 0)}
        if fields:
            soft_drop = [fields[name] for name in _DELPHES_SOFT_DROP if name in fields]
            return dict.fromkeys(["msoftdrop"][: len(soft_drop)], *soft_drop[:1]) | fields
    return {}


def _coordinates(fields: Iterable[str]) -> dict[str, str]:
    by_folded = {folded(name): name for name in fields}
    roles = {role: by_folded[name] for role, names in _ROLES.items() for name in reversed(names) if name in by_folded}
    fourth = [role for role in ("mass", "E") if role in roles][:1]
    systems = [(*system, *fourth) for system in _SYSTEMS if fourth and roles.keys() >= set(system)]
    return {role: roles[role] for role in systems[0]} if systems else {}
