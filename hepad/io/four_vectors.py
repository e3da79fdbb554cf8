"""How the branches of four-vectors are spelled, for jets and particles alike."""

import re
from collections.abc import Collection, Iterable, Mapping
from functools import cache
from typing import Any

from hepad.core.errors import HepadError, listing
from hepad.io.source import Column, Source, folded

POLAR, CARTESIAN = ("pt", "eta", "phi"), ("px", "py", "pz")
ENDINGS = {name: name for name in (*POLAR, *CARTESIAN)} | {"mass": "mass", "m": "mass", "e": "E", "energy": "E"}
"""The role of a branch by the end of its name."""

_NOMINAL = re.compile(r"_(nosys|nominal|nom)(?=[_.]|aux|$)", re.IGNORECASE)
_PLAIN_SPELLINGS = {
    _NOMINAL.pattern: "",
    r"aux(dyn)?(?=[_.]|$)": "",  # ATLAS's xAOD
    r"[_.]?p4(?=[_.](fcoordinates|fp[_.]|fe$)|$)": "",
    r"([_.])(?:fcoordinates[_.]f|fp[_.]f|momentum[_.])([xyz])$": r"\1p\2",  # ROOT::Math, TLorentzVector, Key4hep
    r"([_.])fcoordinates[_.]f(pt|eta|phi|m)$": r"\1\2",
    r"([_.])(?:fcoordinates[_.]f[et]|fe)$": r"\1E",
}


class AmbiguousBranches(HepadError):
    """More than one column could be the same component of a four-vector."""


@cache
def plain_name(name: str) -> str:
    """Return a branch's name without what frameworks add to it. A systematic variation keeps its tag.

    >>> [plain_name(name) for name in ("jet_pt_NOSYS", "jet_pt_JER__1up", "Jets.fCoordinates.fEta", "JetsAuxDyn.m")]
    ['jet_pt', 'jet_pt_JER__1up', 'Jets.Eta', 'Jets.m']
    """
    for pattern, replacement in _PLAIN_SPELLINGS.items():
        name = re.sub(pattern, replacement, name, flags=re.IGNORECASE)
    return name


def owner_and_field(name: str) -> tuple[str, str]:
    """Split a branch's plain name before its last part. A name of one part has no owner.

    >>> [owner_and_field(name) for name in ("jet_pt_NOSYS", "Jets.fCoordinates.fEta", "muonPhi", "run")]
    [('jet', 'pt'), ('Jets', 'Eta'), ('muon', 'Phi'), ('', 'run')]
    """
    plain = plain_name(name)
    parts = re.fullmatch(r"(.+)[_.](.+)", plain) or re.fullmatch(r"(.*[a-z0-9])([A-Z].*)", plain)
    return (parts[1], parts[2]) if parts else ("", plain)


def twin_of(source: Source, column: str, variation: str) -> str:
    """Return a column's twin under a variation, such as `pt_jesUp` for `pt` or `pt_NOSYS`, or else the column."""
    retagged = _NOMINAL.sub(lambda _: f"_{variation}", column)
    return source.find(f"{column}_{variation}") or source.find(retagged) or column


def check_unambiguous(source: Source, chosen: Collection[str], named: Collection[str] = ()) -> None:
    """Refuse the table if another column could be the same component as one of the `chosen` that is not `named`.

    Where plain names make the whole four-vector, as NanoAOD's do beside `pt_nom`, other spellings do not compete.
    """
    is_plain = all(plain_name(column) == column for column in chosen)
    meanings = {name: folded(name) if is_plain else _meaning(name) for name in source.columns}
    for column in chosen:
        rivals = [name for name, meaning in meanings.items() if meaning == meanings[column]]
        if len(rivals) > 1 and column not in named:
            cause = f"its branches {listing(rivals)} could each be the same component of a four-vector"
            raise AmbiguousBranches(f"{source.name}: {cause}; name the one to take with `branches=`")


def _meaning(column: str) -> str:
    start, _, ending = folded(plain_name(column)).rpartition("_")
    return f"{start}_{ENDINGS.get(ending, ending)}"


def is_list(column: Column) -> bool:
    """Tell whether a column has a list of numbers in each row."""
    return column.kind == "numbers" and len(column.shape) == 1


def named_list(source: Source, name: str) -> str:
    """Return the column of lists that the user means by a name in `branches=`, or refuse it."""
    column = source.require(name)
    if not is_list(source.columns[column]):
        raise source.error(f"'{column}' does not hold a list of numbers for each event; name another with `branches=`")
    return column


def branches_by_role(given: Any) -> dict[str, str]:
    """Return a user's `branches=`, which is a dict, a text such as "pt=A,eta=B", or a list of such texts."""
    if isinstance(given, Mapping):
        given = [f"{role}={branch}" for role, branch in given.items()]
    texts = given if isinstance(given, Iterable) and not isinstance(given, str) else [given or ""]
    branches = {}
    for item in filter(str.strip, ",".join(map(str, texts)).split(",")):
        role, _, branch = (part.strip() for part in item.partition("="))
        role = ENDINGS.get(role.lower(), role.lower())
        if not branch or role in branches:
            raise HepadError("`branches=` takes each role once, as role=branch, such as pt=cand_pt,eta=cand_eta")
        branches[role] = branch
    return branches
