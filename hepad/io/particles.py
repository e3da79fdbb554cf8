"""Find the particles in a table, whichever way its columns hold them."""

import re
from collections import defaultdict
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from itertools import product

from hepad.core.errors import HepadError, listing
from hepad.io.four_vectors import (
    CARTESIAN,
    ENDINGS,
    POLAR,
    AmbiguousBranches,
    check_unambiguous,
    is_list,
    named_list,
    plain_name,
)
from hepad.io.jet_branches import jet_collections
from hepad.io.jet_constituents import Constituents
from hepad.io.particle_layouts import UNITS, Collections, NoEvents, Padded
from hepad.io.source import Source, folded

ROLES = ("pt", "eta", "phi", "mass", "px", "py", "pz", "E", "weight")

_ENDINGS = ENDINGS | {"puppiweight": "weight"}
_BRANCH = re.compile(rf"(?:(.*)_)?({'|'.join(_ENDINGS)})")
_NOT_PARTICLES = re.compile(r"(^|_)(\w*jets?(ak\d+|_?antikt\w+)?|muons?|electrons?|photons?|taus?|leptons?|mu|el|sv)$")
_DELPHES = (("EFlowTrack", "PT"), ("EFlowPhoton", "ET"), ("EFlowNeutralHadron", "ET"))
_FEWEST_UNCLEAR_SLOTS = 100  # for names such as x0, x1, which features have too
_FEWEST_SLOTS = 10  # narrower tables hold features: the published ones have 15 columns


@dataclass(frozen=True)
class ParticleOptions:
    """What the user has said of where a file's particles are, and how to read them."""

    collection: str | None = None  # the common start of the branches' names
    branches: Mapping[str, str] = field(default_factory=dict)  # the branch for each of ROLES that the user names
    unit: str | None = None  # GeV if not given, and then checked for sense
    puppi: bool = True

    def __post_init__(self) -> None:
        if self.unit is not None and self.unit not in UNITS:
            raise HepadError(f"unknown unit '{self.unit}'; choose from: {listing(UNITS)}")
        if unknown := [role for role in self.branches if role not in ROLES]:
            raise HepadError(f"a branch cannot have the role '{unknown[0]}'; choose from: {listing(ROLES, most=9)}")


class NoParticles(HepadError):
    """The table holds something else than particles, or it is not clear which of its columns are the particles."""


class UnclearParticles(NoParticles):
    """The table has columns that could be particles, but they cannot be taken as they are."""


def find_particles(source: Source, options: ParticleOptions) -> Collections | Padded:
    """Return the columns that hold the particles, or refuse the table. One without events needs no such columns."""
    try:
        return stored_particles(source, options)
    except HepadError:
        if source.rows:
            raise
        return NoEvents()


def stored_particles(source: Source, options: ParticleOptions) -> Collections | Padded:
    """Return the columns that hold the particles. `NoParticles` is raised if the table seems to hold something else."""
    if options.branches:
        return Collections([_named(source, options.branches)])
    lists = _collections(source, options.puppi)
    plainly_named = _collections(source, options.puppi, plain_name)
    if options.collection is not None:
        part = lists.get(folded(options.collection).rstrip("_"), {})
        if not _system(part):
            part = plainly_named.get(folded(plain_name(options.collection)).rstrip("_"), part)
        if not part:
            raise source.error(f"it has no collection '{options.collection}'; choose from: {listing(plainly_named)}")
        return Collections([_found(source, part)])
    if all(source.find(f"{name}.{pt}") for name, pt in _DELPHES):
        roles = [{"pt": f"{name}.{pt}", "eta": f"{name}.Eta", "phi": f"{name}.Phi"} for name, pt in _DELPHES]
        return Collections([_named(source, part) for part in roles])
    if not any(map(_system, lists.values())):
        lists = plainly_named
    for name in ("pfcands", "pfcand"):
        if name in lists:
            return Collections([_found(source, lists[name])])
    if padded := _padded(source, options.puppi):
        return padded
    if not lists:
        cause = f"{source.name}: it holds features or other columns, not particles"
        if any(len(column.shape) == 1 for column in source.columns.values()):
            raise UnclearParticles(f"{cause}; name the lists that hold their pt, eta and phi with `branches=`")
        raise NoParticles(f"{cause}; give it to 'hepad split', 'train' or 'score'")
    complete = [name for name, part in lists.items() if _system(part)] or list(lists)
    if len(complete) > 1 or _NOT_PARTICLES.search(complete[0]):
        cause = f"it is not clear which collection, if any, holds all particles ({listing(complete)})"
        stored = [f', or take its own jets with `jets="{name}"`' for name in jet_collections(source)[:1]]
        raise UnclearParticles(f"{source.name}: {cause}; name one with `particles=`{''.join(stored)}")
    return Collections([_found(source, lists[complete[0]])])


def doubts_of(source: Source, layout: Collections | Padded) -> list[str]:
    """Return a message if the particles are in truth jets, or if the file has corrected jets that are made of them."""
    for jets in jet_collections(source) if isinstance(layout, Collections) else ():
        if re.match(rf"{re.escape(plain_name(jets))}[_.]?(pt|px)$", plain_name(layout.names[0]), re.IGNORECASE):
            cause = f"its '{jets}' are jets, so clustering them as particles finds no substructure, and each tau is 0"
            return [f'{source.name}: {cause}; to take them as jets, give `jets="{jets}"`']
        if (found := Constituents.of(source, jets, puppi=False)) and found.candidates.names[0] in layout.names:
            cause = "jets that are clustered from its candidates lack energy corrections and grooming, so mjj is low"
            return [f'{source.name}: {cause}; for the corrected jets with these constituents, give `jets="{jets}"`']
    return []


def _collections(source: Source, puppi: bool, spell: Callable[[str], str] = str) -> dict[str, dict[str, str]]:
    """Group the lists whose names end like a role (`_pt`, `Eta`) by how they start, and give each group's by role.

    `spell` rewrites each name before it is looked at.
    """
    found: dict[str, dict[str, str]] = defaultdict(dict)
    for name, column in source.columns.items():
        # Also splits partPt and PFCandsEta.
        words = re.sub(r"(?<=[a-zA-Z0-9]{2})(?<=[a-z0-9])(?=(Pt|Eta|Phi|Mass|P[xyz]|Energy)$)", "_", spell(name))
        match = is_list(column) and _BRANCH.fullmatch(folded(words))
        # NanoAOD v15 stores its PFCand with the weights applied.
        if match and ((puppi and match[1] != "pfcand") or _ENDINGS[match[2]] != "weight"):
            found[match[1] or ""][_ENDINGS[match[2]]] = name
    return dict(found)


def _system(part: Mapping[str, str]) -> tuple[str, ...] | None:
    return next((system for system in (POLAR, CARTESIAN) if part.keys() >= set(system)), None)


def _complete(source: Source, part: Mapping[str, str]) -> dict[str, str]:
    """Return a collection's branches that make a four-vector, and its weight. Refuse it if some are missing."""
    if (system := _system(part)) is None:
        nearest = max((POLAR, CARTESIAN), key=lambda roles: len(part.keys() & roles))
        lacking = listing(role for role in nearest if role not in part)
        cause = f"the particles have {listing(part.values())} but no {lacking}"
        raise UnclearParticles(f"{source.name}: {cause}; name the branches with `branches=`")
    fourth = [role for role in (("mass", "E") if system == POLAR else ("E", "mass")) if role in part][:1]
    return {role: part[role] for role in (*system, *fourth, "weight") if role in part}


def _found(source: Source, part: Mapping[str, str]) -> dict[str, str]:
    """Return what `_complete` does, for branches that were found by their names."""
    branches = _complete(source, part)
    try:
        check_unambiguous(source, branches.values())
    except AmbiguousBranches as doubt:
        raise UnclearParticles(str(doubt)) from None
    return branches


def _named(source: Source, branches: Mapping[str, str]) -> dict[str, str]:
    return _complete(source, {role: named_list(source, name) for role, name in branches.items()})


def _padded(source: Source, puppi: bool) -> Padded | None:
    """Look for a fixed number of slots for particles: in one array, or in many numbered columns."""
    arrays = {name: column.shape for name, column in source.columns.items() if len(column.shape) == 2}
    wide = [name for name, column in source.columns.items() if len(column.shape) == 1 and (column.shape[0] or 0) > 100]
    if len(triplets := [name for name, shape in arrays.items() if shape[0] and shape[1] == 3]) == 1:
        return Padded(triplets, arrays[triplets[0]][0] or 0)
    if len(triplets) > 1 or (len(wide) > 1 and not _collections(source, puppi=False)):
        raise source.error(f"more than one array could hold the particles ({listing(triplets or wide)}); use `tree=`")

    numbered: dict[str, dict[int, str]] = defaultdict(dict)
    for name, column in source.columns.items():
        if match := re.fullmatch(r"(\D*?)_?(\d+)_?(\D*)", folded(name)):
            if column.kind == "text" and not match[1] + match[3]:
                raise source.error(f"the column '{name}' holds text among numbers; mend or remove it")
            if column.is_number:
                numbered[f"{match[1]}_{match[3]}".strip("_")][int(match[2])] = name
    if named := _by_name(numbered, puppi):
        return named
    stem, columns = max(numbered.items(), key=lambda item: len(item[1]), default=("", {}))
    unclear = stem and len(columns) < 3 * _FEWEST_UNCLEAR_SLOTS
    return None if unclear else _by_position(source, [name for _, name in sorted(columns.items())])


def _by_name(numbered: Mapping[str, Mapping[int, str]], puppi: bool) -> Padded | None:
    """Look for slots in columns such as `pt_0`, `eta_0` and `phi_0`.

    Columns named px0, py0 and pz0 are taken as pT, η and φ, which is what they hold in the LHC Olympics' extra QCD
    sample. If they do hold momenta, reading them fails, because their third column is then no angle.
    """
    for first, system in product(numbered, (POLAR, CARTESIAN)):
        stem, slots = first.removesuffix(system[0]), sorted(numbered[first])
        found = {
            role: [columns[slot] for slot in slots]
            for ending, role in _ENDINGS.items()
            if sorted(columns := numbered.get(stem + ending, {})) == slots
        }
        if len(slots) >= _FEWEST_SLOTS and found.keys() >= set(system):
            extras = [role for role in ("mass", "E") if role in found][:1] + ["weight"] * (puppi and "weight" in found)
            names = [name for slot in zip(*(found[role] for role in system), strict=True) for name in slot]
            return Padded(names, len(slots), extras={role: found[role] for role in extras})
    return None


def _by_position(source: Source, names: list[str]) -> Padded | None:
    """Take columns that are only numbered as triplets of pT, η and φ, with a label after them if one is left over."""
    slots, rest = divmod(len(names), 3)
    if slots < _FEWEST_SLOTS or len(names) < len(source.columns) / 2:
        return None
    if rest == 2 or (rest == 1 and source.find("label")):
        cause = f"its {len(names)} numbered columns are not triplets of (pt, eta, phi) with at most a label after them"
        raise UnclearParticles(f"{source.name}: {cause}; check how it was saved")
    return Padded(names[: 3 * slots], slots, names[-1] if rest else None)
