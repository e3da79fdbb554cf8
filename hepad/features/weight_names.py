"""The columns that hold weights, under the names that experiments give them."""

import re
from collections.abc import Iterable

from hepad.io.source import Source, folded

# Each pattern is matched against a name in lower case with underscores for dots and blanks. Earlier ones are preferred.
_WHOLE_WEIGHT = ("weight", "(event|evt|total)_?weight")
_GENERATOR_WEIGHT = (
    "genweight",  # CMS
    r"(\w*info\w*_)?(mc_?(event_?)?weights?|weight_mc)(_nosys)?",  # ATLAS, as in EventInfoAuxDyn.mcEventWeights
    "gen(erator)?_weight",
)
_NAMED_A_WEIGHT = re.compile(r"weight(?!ed)|wgt|(^|_)wt($|_)", re.IGNORECASE)
_NAMED_A_FACTOR = re.compile(r"(?i:scale_?factor|prescale)|(?<![A-Z])SF|(^|_)sf($|_|[A-Z])")
_IN_EVERY_NANOAOD = re.compile(r"Generator_weight|LHEWeight_|btagWeight_(CSVV2|DeepCSVB|CMVA)|L1PreFiringWeight_")


def usual_weights(names: Iterable[str], *, generator_first: bool = False) -> list[str]:
    """Return those of the names that experiments use for an event's weight, the likeliest first.

    >>> usual_weights(["pt", "mcEventWeight", "weight_pileup", "weight"])
    ['weight', 'mcEventWeight']
    """
    patterns = (*_GENERATOR_WEIGHT, *_WHOLE_WEIGHT) if generator_first else (*_WHOLE_WEIGHT, *_GENERATOR_WEIGHT)
    candidates = [name for name in names if is_named_a_weight(name)]
    return [name for pattern in patterns for name in candidates if re.fullmatch(pattern, folded(name))]


def is_generator_weight(name: str) -> bool:
    """Tell whether this is a name of the weight that the event generator gave, before any correction."""
    return any(re.fullmatch(pattern, folded(name)) for pattern in _GENERATOR_WEIGHT)


def is_named_a_weight(name: str) -> bool:
    """Tell whether a name has the word "weight" in it, as `puWeight` and `evtWgt` do."""
    return bool(_NAMED_A_WEIGHT.search(name))


def weight_columns(source: Source) -> list[str]:
    """Return the columns that look like a weight of the event or a factor on it, with the usual ones first.

    A usual one may hold a list, whose first item is then the nominal weight. The alternatives and optional corrections
    that every NanoAOD file has beside `genWeight` are not among them.
    """
    numeric = {name: column for name, column in source.columns.items() if column.kind == "numbers"}
    usual = usual_weights(name for name, column in numeric.items() if len(column.shape) <= 1)
    others = []
    for name, column in numeric.items():
        if column.is_number and (is_named_a_weight(name) or _NAMED_A_FACTOR.search(name)):
            others.append(name)
    # A list that is only called `weight` belongs to particles.
    names = [name for name in dict.fromkeys([*usual, *others]) if numeric[name].is_number or folded(name) != "weight"]
    if source.find("genWeight"):
        return [name for name in names if not _IN_EVERY_NANOAOD.match(name)]
    return names
