"""The two ways in which columns hold particles, and how each is read."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import awkward as ak
import numpy as np

from hepad.core.arrays import Array
from hepad.io.four_vectors import twin_of
from hepad.io.source import Source

UNITS = {"GeV": 1.0, "MeV": 1e-3, "TeV": 1e3}

_SCALED = ("pt", "mass", "px", "py", "pz", "E")


@dataclass(frozen=True)
class Collections:
    """Lists of particles, a branch for each role. Several collections are joined event by event."""

    parts: list[dict[str, str]]
    label = None

    @property
    def names(self) -> list[str]:
        return [name for part in self.parts for name in part.values()]

    def __str__(self) -> str:
        return "; ".join(", ".join(f"{role}={name}" for role, name in part.items()) for part in self.parts)

    def varied(self, source: Source, variation: str) -> "Collections":
        """Return the layout with the branch `<name>_<variation>` in place of each `<name>` that has such a twin."""
        parts = [{role: twin_of(source, name, variation) for role, name in part.items()} for part in self.parts]
        return Collections(parts)

    def read(self, source: Source, start: int, stop: int) -> ak.Array:
        columns, joined = source.read(self.names, start, stop), []
        for part in self.parts:
            lists = {role: ak.from_regular(ak.Array(columns[name])) for role, name in part.items()}
            lists = {role: ak.values_astype(ak.fill_none(values, [], axis=0), float) for role, values in lists.items()}
            (first, counts), *others = ((part[role], ak.to_numpy(ak.num(values))) for role, values in lists.items())
            for name, other in others:
                if (differ := other != counts).any():
                    cause = f"'{name}' and '{first}' differ in length in event {start + differ.argmax()}"
                    raise source.error(f"{cause}; name branches of one collection with `branches=`")
            joined.append(_weighted(lists))
        return joined[0] if len(joined) == 1 else ak.concatenate(joined, axis=1)


class NoEvents(Collections):
    """Stands for the particles of a file that has no events, and so has not always the branches for them."""

    def __init__(self) -> None:
        super().__init__([{"pt": "pt", "eta": "eta", "phi": "phi"}])

    def __str__(self) -> str:
        return "none"

    def read(self, source: Source, start: int, stop: int) -> ak.Array:
        return ak.zip(dict.fromkeys(self.parts[0], ak.unflatten(np.empty(0), np.empty(0, np.int64))))


@dataclass(frozen=True)
class Padded:
    """The LHC Olympics layout: slots of (pT, η, φ), as columns side by side or as one array of slots × 3."""

    names: list[str]
    slots: int
    label: str | None = None  # a last column that holds the labels without being named so
    extras: Mapping[str, list[str]] = field(default_factory=dict)  # the columns of a mass, an energy or a weight

    def __str__(self) -> str:
        text = f"{self.slots} slots of ({', '.join(['pt', 'eta', 'phi', *self.extras])})"
        return f"{text}, label last" if self.label else text

    def read(self, source: Source, start: int, stop: int) -> ak.Array:
        if len(self.names) == 1:
            slots: Array = np.asarray(source.read(self.names, start, stop)[self.names[0]])
        else:
            slots = source.matrix(self.names, start, stop).reshape(-1, self.slots, 3)
        filled = slots[..., 0] != 0
        # A table that is shifted by a column, or holds other coordinates, has momenta where the angles should be.
        pt, eta, phi = (slots[..., k][filled].astype(np.float64, copy=False) for k in range(3))
        if (wild := np.isfinite(phi) & (np.abs(phi) > 4 * np.pi)).any():
            cause = f"event {start + filled.nonzero()[0][wild.argmax()]} has phi = {phi[wild.argmax()]:g}"
            raise source.error(f"{cause}, which is no angle; the columns must be pt, eta and phi in radians, in turn")
        extras = {role: source.matrix(names, start, stop)[filled].astype(float) for role, names in self.extras.items()}
        return ak.unflatten(_weighted({"pt": pt, "eta": eta, "phi": phi} | extras), filled.sum(axis=1))


def in_gev(particles: ak.Array, unit: str | None) -> ak.Array:
    """Return the particles with their momenta, masses and energies converted from `unit` to GeV."""
    if (factor := UNITS[unit or "GeV"]) == 1:
        return particles
    return ak.zip({role: particles[role] * factor if role in _SCALED else particles[role] for role in particles.fields})


def _weighted(roles: dict[str, ak.Array]) -> ak.Array:
    """Return particles made of an array for each role, with the momenta scaled by the weight if there is one."""
    if (weight := roles.pop("weight", None)) is not None:
        roles = {role: values * weight if role in _SCALED else values for role, values in roles.items()}
    return ak.zip(roles)
