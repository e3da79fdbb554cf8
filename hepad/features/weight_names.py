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
_NAMED_A_FACTOR = re.compile(r"(?i:scale_?factor|prescale)|(?<![A-Z])SF(?!OS)|(^|_)sf($|_|[A-Z])")
_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
_WORD_OF_A_TALLY = re.compile(r"size|count|sum(s|of.*|weights?)?")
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


def _is_tally(name: str, source: Source) -> bool:
    """Tell whether a column is a count or a sum, as `Weight_size`, `sumOfWeights` and `nPSWeight` are.

    An `n` in front does not decide by itself, since `nJetWeight` may be a weight.
    """
    if any(_WORD_OF_A_TALLY.fullmatch(word.lower()) for word in _WORD.findall(name)):
        return True
    if any(column.counter == name for column in source.columns.values()):
        return True
    return name.startswith("n") and (name[1:] in source.columns or source.read([name], 0, 0)[name].dtype.kind in "iu")


def weight_columns(source: Source) -> list[str]:
    """Return the columns that look like a weight of the event or a factor on it, with the usual ones first.

    A usual one may hold a list, whose first item is then the nominal weight. The alternatives and optional corrections
    that every NanoAOD file has beside `genWeight` are not among them, nor are counters and sums.
    """
    numeric = {name: column for name, column in source.columns.items() if column.kind == "numbers"}
    usual = usual_weights(name for name, column in numeric.items() if len(column.shape) <= 1)
    named = [name for name in numeric if is_named_a_weight(name) or _NAMED_A_FACTOR.search(name)]
    others = [name for name in named if numeric[name].is_number and not _is_tally(name, source)]
    # A list that is only called `weight` belongs to particles.
    names = [name for name in dict.fromkeys([*usual, *others]) if numeric[name].is_number or folded(name) != "weight"]
    if source.find("genWeight"):
        return [name for name in names if not _IN_EVERY_NANOAOD.match(name)]
    return names
