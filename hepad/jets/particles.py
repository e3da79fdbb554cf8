"""Users' particles, in any coordinates, as checked four-vectors in double precision."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, Self

import awkward as ak
import numpy as np
import vector
import vector.backends.awkward

from hepad.core.arrays import Array, Floats, Ints, Mask
from hepad.core.columnar import is_dask
from hepad.core.errors import HepadError, listing
from hepad.core.masks import as_fields

MAX_PARTICLES = 50_000
"""In one event or jet. Clustering time grows with its square."""

MASS_RESOLUTION = 3e-8
"""The least mass, relative to E, that E² − p² can tell from 0 in double precision."""

_MAX_ETA = 30.0
_MAX_GEV = 1e12
_LEAST_GEV = 1e-30  # a softer particle is padding, as its pT² may underflow
_BATCH_PARTICLES = 100_000
_CARTESIAN = ("px", "py", "pz", "E")
_ALIASES = {
    "pt": ("pt", "rho", "pT", "PT"),
    "eta": ("eta", "Eta"),
    "phi": ("phi", "Phi"),
    "px": ("px", "x"),
    "py": ("py", "y"),
    "pz": ("pz", "z"),
    "theta": ("theta",),
    "mass": ("mass", "m", "M", "tau", "Mass"),
    "E": ("E", "e", "energy", "t"),
}
_SYSTEMS = [(*across, along) for across in (("pt", "phi"), ("px", "py")) for along in ("eta", "pz", "theta")]


class BadParticle(HepadError):
    """A fault in one list of particles. Callers that know which event or jet it is say so."""

    def __init__(self, index: int, fault: str) -> None:
        super().__init__(index, fault)
        self.index, self.fault = index, fault

    def __str__(self) -> str:
        return f"particle list {self.index} {self.fault}"


def coordinates(particles: Any) -> Any:
    """Return only the fields of `particles` that make four-vectors, under the names that `vector` gives them.

    No values are read yet, so a lazy array will load just these fields.
    """
    if not is_dask(particles):
        particles = ak.Array(as_fields(particles))
    fields = set(particles.fields)
    found = {name: field for name, aliases in _ALIASES.items() for field in reversed(aliases) if field in fields}
    system = next((names for names in _SYSTEMS if found.keys() >= set(names)), None)
    if system is None:
        raise HepadError(
            f"particles need the fields pt, eta and phi, or px, py and pz; these have: {listing(particles.fields)}"
        )
    fourth = ("mass", "E") if system[0] == "pt" else ("E", "mass")
    names = [*system, *[name for name in fourth if name in found][:1]]
    try:
        return ak.zip({name: particles[found[name]] for name in names})
    except ValueError:
        raise HepadError(f"the particles' {listing(names)} differ in length; take them from one collection") from None


@dataclass(frozen=True)
class Particles:
    """Lists of particles, which may be events or jets.

    Attributes
    ----------
    p4
        One row (px, py, pz, E) for each particle, with the lists end to end.
    counts
        The number of particles in each list.
    """

    p4: Floats
    counts: Ints

    @classmethod
    def of(cls, lists: ak.Array) -> Self:
        """Check and convert awkward lists, as `coordinates` gives them.

        None and padding of pT = 0 are dropped, and a negative mass counts as 0.
        """
        counts = ak.to_numpy(ak.fill_none(ak.num(lists), 0)).astype(np.int64)
        flat = {name: ak.to_numpy(ak.flatten(lists[name]), allow_missing=True) for name in lists.fields}
        real = ~np.any([np.ma.getmaskarray(values) for values in flat.values()], axis=0)
        flat = {name: np.ma.getdata(values) for name, values in flat.items()}
        real &= ~np.all([np.abs(flat[name]) < _LEAST_GEV for name in ("pt", "px", "py") if name in flat], axis=0)
        if not real.all():
            flat = {name: values[real] for name, values in flat.items()}
            counts = np.bincount(np.repeat(np.arange(len(counts)), counts)[real], minlength=len(counts))
        flat = {name: values.astype(np.float64, copy=False) for name, values in flat.items()}
        if counts.max(initial=0) > MAX_PARTICLES:
            raise BadParticle(int(counts.argmax()), f"has {counts.max():,} particles; the limit is {MAX_PARTICLES:,}")
        _check(flat, counts)
        return cls(_cartesian(flat), counts)

    @classmethod
    def of_vectors(cls, lists: ak.Array) -> Self:
        """Return awkward `lists` of px, py, pz and E, as FastJet and `to_vectors` give them, without a check."""
        packed = ak.to_packed(lists, highlevel=False).to_ListOffsetArray64(start_at_zero=True)
        return cls(np.column_stack([packed.content[name].data for name in _CARTESIAN]), np.diff(packed.offsets.data))

    def __len__(self) -> int:
        return len(self.counts)

    def batches(self) -> Iterator[Self]:
        """Yield runs of whole lists with about 100,000 particles each, to bound memory. There is at least one."""
        offsets = np.r_[0, self.counts.cumsum()]
        starts = np.flatnonzero(np.diff(offsets[:-1] // _BATCH_PARTICLES)) + 1
        for start, stop in pairwise([0, *starts, len(self)]):
            yield type(self)(self.p4[offsets[start] : offsets[stop]], self.counts[start:stop])

    def subset(self, lists: Mask) -> Self:
        """Return only the lists for which the mask `lists` is true."""
        return self if lists.all() else type(self)(self.p4.compress(lists.repeat(self.counts), 0), self.counts[lists])

    def to_awkward(self) -> ak.Array:
        """Return a copy as packed awkward lists of records, which is the layout that fastjet reads correctly."""
        records = ak.contents.RecordArray(list(map(ak.contents.NumpyArray, self.p4.T.copy())), _CARTESIAN)
        return ak.Array(ak.contents.ListOffsetArray(ak.index.Index64(np.r_[0, self.counts.cumsum()]), records))

    def to_vectors(self) -> ak.Array:
        """Return a copy as awkward lists of four-vectors, which have `pt`, `mass`, `deltaR` and the like."""
        return ak.with_name(self.to_awkward(), "Momentum4D", behavior=vector.backends.awkward.behavior)


def momenta(p4: Floats) -> Any:
    """Return rows of (px, py, pz, E) as vectors, which have `pt`, `mass` and the like."""
    return vector.array(dict(zip(_CARTESIAN, p4.T, strict=True)))


def _check(flat: dict[str, Array], counts: Ints) -> None:
    """Refuse the first particle with an impossible coordinate. `counts` are the lengths of the lists."""

    def refuse(name: str, bad: Mask, why: str) -> None:
        if bad.any():
            first = bad.argmax()
            owner = int(np.searchsorted(counts.cumsum(), first, side="right"))
            raise BadParticle(owner, f"has a particle with {name} = {flat[name][first]:g}, {why}")

    for name, values in flat.items():
        refuse(
            name, ~np.isfinite(values), "which is NaN or infinite; particles must be finite, with pt = 0 for padding"
        )
        if name in ("pt", "E"):
            refuse(name, values < 0, "which is negative; check the order of the columns, and pad with pt = 0")
        limit = _MAX_ETA if name == "eta" else _MAX_GEV
        refuse(name, np.abs(values) > limit, f"beyond the limit of {limit:g}; check the order of the columns")
    if "theta" in flat:
        refuse("theta", np.sin(flat["theta"]) < 1e-12, "which is not between 0 and pi; give it in radians")


def _cartesian(flat: dict[str, Array]) -> Floats:
    """Return rows of (px, py, pz, E) from any coordinates. A particle without a mass or an energy is massless."""
    spatial = vector.array({name: values for name, values in flat.items() if name not in ("mass", "E")})
    p = spatial.p
    energy = np.maximum(flat["E"], p) if "E" in flat else np.hypot(p, flat["mass"].clip(0)) if "mass" in flat else p
    return np.column_stack([spatial.px, spatial.py, spatial.pz, energy])
