"""An experiment's own jets: their values in GeV and without sentinels, and the hardest of those that pass a cut."""

from collections.abc import Iterable, Mapping
from fnmatch import fnmatchcase
from typing import NamedTuple

import awkward as ak
import numpy as np
import vector

from hepad.core.arrays import Array, Floats, Ints
from hepad.core.errors import naming, suggestion
from hepad.core.expressions.expression import Expression
from hepad.features.collections import Collections, column_for
from hepad.features.derived import STORED_RATIO, tau_ratio
from hepad.features.sentinels import without_sentinels
from hepad.features.table import Table
from hepad.io.jet_branches import JetBranches
from hepad.io.particle_layouts import UNITS
from hepad.io.source import Source, folded

VECTOR = ("pt", "eta", "phi", "mass")

_LHC_ENERGY, _SAMPLE_EVENTS = 14_000.0, 200


class Leading(NamedTuple):
    """The hardest jets of each event, the harder first. Each array is shaped events × jets."""

    places: Ints  # among all jets of these events, end to end; -1 where the event has too few
    indices: Ints  # in the event's own list
    vectors: dict[str, Floats]  # each of `VECTOR`; NaN where there is no jet


class StoredJets:
    """The jets of one collection in an open file.

    Parameters
    ----------
    source, collection
        The file, and the start of the names of the jets' branches.
    mass
        The field to take as a jet's mass, such as "msoftdrop". By default it is the four-vector's.
    cut
        What a jet must pass. A name in it means a field of the jets if there is one, and else a column of the file.
    unit
        The unit of the four-vectors and of `mass`. By default it is GeV, which is checked for sense.
    variation
        If given, each field `x` is read from `x_<variation>` where there is one.
    named
        The user's branch for some or all roles of the four-vector.
    """

    def __init__(
        self,
        source: Source,
        collection: str,
        mass: str | None,
        cut: Expression | None,
        unit: str | None,
        variation: str | None = None,
        named: Mapping[str, str] | None = None,
    ) -> None:
        self.source, self.branches = source, JetBranches(source, collection, named)
        self._events, self._variation, self._scale = Table(source, variation), variation, UNITS[unit or "GeV"]
        self.mass = self.require(mass or "mass")
        if cut:
            cut = cut.settled(lambda name: self.find(name) or column_for(self._events, name))
            with naming(source.name):
                cut = cut.bound(Collections(self._events, self.find))
        self.cut = cut
        self._cut_fields = {name: field for name in (cut.names if cut else ()) if (field := self.find(name))}
        self._cut_columns = {}
        for name in cut.names if cut else ():
            if name not in self._cut_fields and (column := column_for(self._events, name)):
                self._cut_columns[name] = column
            elif name not in self._cut_fields and cut and cut.needs(name):
                self.require(name)
        if unit is None and is_in_mev(self.branches):
            raise source.error('most of its jets are above 14 TeV, so this is not in GeV; give `unit="MeV"`')

    @property
    def fields(self) -> list[str]:
        """The names of a jet's stored numbers, without those of the four-vector."""
        return [name for name in self.branches.fields if name not in self.branches.coordinates.values()]

    @property
    def is_varied(self) -> bool:
        """Whether the variation changes which jets are taken, their four-vectors or their masses."""
        deciding = [*VECTOR, self.mass, *self._cut_fields.values()]
        return any(map(self.varies, deciding)) or any(map(self._events.is_varied, self._cut_columns.values()))

    def varies(self, field: str) -> bool:
        """Tell whether the variation changes a field."""
        branches = self.branches
        return any(branches.branch(name, self._variation) != branches.fields[name] for name in self._inputs(field))

    def find(self, name: str) -> str | None:
        """Return the field that a name means: one of `VECTOR`, a branch, or a ratio such as `tau21`."""
        found = self.branches.find(name)
        roles = {field: role for role, field in self.branches.coordinates.items() if role in VECTOR}
        if folded(name) in VECTOR or found in roles:
            return roles.get(found or "", folded(name))
        ratio = STORED_RATIO.fullmatch(folded(name))
        return found or (ratio[0] if ratio and all(self.branches.find(f"tau{n}") for n in ratio.groups()) else None)

    def require(self, name: str) -> str:
        """Return what `find` does, or refuse with the nearest name that there is."""
        if found := self.find(name):
            return found
        remedy = suggestion(name, [*VECTOR, *self.fields])
        if folded(name) == "jetid":
            remedy = "NanoAOD v15 has none, so cut on the energy fractions and multiplicities that make it"
        raise self.source.error(f"its jets '{self.branches.name}' have no branch '{name}'; {remedy}")

    def matching(self, patterns: Iterable[str]) -> list[str]:
        """Return the fields that these names or wildcards mean. One that means none is refused."""
        found = []
        for pattern in patterns:
            matches = [name for name in self.fields if fnmatchcase(name.lower(), pattern.lower())]
            found += matches or [self.require(pattern)]
        return list(dict.fromkeys(found))

    def values(self, fields: Iterable[str], start: int, stop: int) -> tuple[dict[str, Array], Ints]:
        """Return fields of all jets from event `start` to `stop`, end to end, and the number of jets in each event."""
        fields = list(fields)
        first = next(iter(self.branches.coordinates.values()))  # against whose lengths the others are checked
        inputs = [name for field in fields for name in self._inputs(field)]
        stored, counts = self.branches.read([first, *inputs], start, stop, self._variation)
        values = {}
        if set(VECTOR).intersection(fields):
            values = self._vectors({role: stored[name] for role, name in self.branches.coordinates.items()})
        for field in (field for field in fields if field not in VECTOR):
            parts = [without_sentinels(name, stored[name]) for name in self._inputs(field)]
            values[field] = tau_ratio(*parts) if len(parts) == 2 else parts[0]
            if field == self.mass:
                values[field] = np.where(values[field] < 0, np.nan, values[field] * self._scale)
            elif field in self.branches.coordinates.values():  # an energy, or a component of the momentum
                values[field] = values[field] * self._scale
        return values, counts

    def leading(self, number: int, start: int, stop: int) -> Leading:
        """Return the `number` hardest jets that pass the cut. A jet whose pT is not above 0 is padding."""
        values, counts = self.values([*VECTOR, *self._cut_fields.values()], start, stop)
        event, passed = np.repeat(np.arange(len(counts)), counts), values["pt"] > 0
        if (bad := passed & ~np.isfinite(sum(values[name] for name in VECTOR))).any():
            raise self.source.error(f"event {start + event[bad.argmax()]} has a jet that is NaN or infinite; mend it")
        if self.cut:
            read = self._events.read(self._cut_columns.values(), start, stop)
            columns = {name: read[column] for name, column in self._cut_columns.items()}
            columns |= {name: ak.unflatten(values[field], counts) for name, field in self._cut_fields.items()}
            with naming(self.source.name):
                passed &= self.cut.items_pass(columns, counts)
        jets = np.flatnonzero(passed)
        jets = jets[np.lexsort((-values["pt"][jets], event[jets]))]
        kept = np.bincount(event[jets], minlength=len(counts))
        exists = np.arange(number) < kept[:, None]
        places = np.full(exists.shape, -1)
        places[exists] = jets[((kept.cumsum() - kept)[:, None] + np.arange(number))[exists]]
        indices = np.where(exists, places - (counts.cumsum() - counts)[:, None], -1)
        return Leading(places, indices, {name: of_jets(values[name], places) for name in VECTOR})

    def _inputs(self, field: str) -> list[str]:
        """Return the stored fields that a field is made of."""
        if field in VECTOR:
            return list(self.branches.coordinates.values())
        if field in self.branches.fields:
            return [field]
        return [self.branches.find(f"tau{n}") or "" for n in field.removeprefix("tau")]

    def _vectors(self, roles: dict[str, Array]) -> dict[str, Array]:
        """Return `VECTOR` in GeV from any coordinates. Those that are stored stay exact, and no mass is negative."""
        given = {
            role: x.astype(np.float64) * (1 if role in ("eta", "phi") else self._scale) for role, x in roles.items()
        }
        with np.errstate(all="ignore"):
            found = {name: given[name] if name in given else getattr(vector.array(given), name) for name in VECTOR}
        return found | {"mass": found["mass"].clip(0)}


def is_in_mev(branches: JetBranches) -> bool:
    """Tell whether most of the first events' jets would, in GeV, have more momentum than the LHC can give."""
    first = next(iter(branches.coordinates.values()))
    momenta = branches.read([first], 0, min(branches.source.rows, _SAMPLE_EVENTS))[0][first]
    momenta = momenta[momenta > 0] if "pt" in branches.coordinates else np.abs(momenta)
    return bool(2 * np.count_nonzero(momenta > _LHC_ENERGY) > np.count_nonzero(momenta))


def of_jets(values: Array, places: Ints) -> Array:
    """Return the `values` of the jets at these places, and NaN where the place is -1."""
    return np.append(values, values.dtype.type(np.nan))[places]
