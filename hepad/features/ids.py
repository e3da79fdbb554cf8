"""The columns that identify an event, under the names that experiments give them."""

import re

from hepad.io.source import Source, folded

IDS = ("run", "luminosityBlock", "event")
"""The names under which hepad asks a table for its ids. They are those of CMS's NanoAOD."""

NO_REPEAT = "not a repeat"
"""The step of a cut flow that leaves out the second and later rows of an event that comes more than once."""

_NUMBER = "_?(number|num|no|nr|id)"
# Each pattern is matched against a name in lower case with underscores for dots and blanks. Earlier ones are preferred.
_OTHER_NAMES = {
    "run": (f"run{_NUMBER}",),
    "luminosityBlock": (f"lumi(nosity)?_?(block|section|sec)({_NUMBER})?", f"(lumi|sub_?run){_NUMBER}", "lumi|ls|lbn"),
    "event": (f"(event|evt){_NUMBER}", "evt"),
}
_CONTAINER = r"\w*(info|header|aux|auxdyn)_+"  # as in ATLAS's EventInfoAuxDyn.eventNumber


def id_columns(source: Source) -> dict[str, str]:
    """Return, for those of `IDS` that the table has under another name, that name.

    >>> from hepad.io.memory import MemorySource
    >>> id_columns(MemorySource({"runNumber": [1], "eventNumber": [7], "mcEventNumber": [3]}, "table"))
    {'run': 'runNumber', 'event': 'eventNumber'}
    """
    numbers = {name: folded(name) for name, column in source.columns.items() if column.is_number}
    found: dict[str, str] = {}
    for usual, patterns in _OTHER_NAMES.items():
        if usual == "luminosityBlock" and "run" not in found and not source.find("run"):
            continue  # a block counts within a run, and without one `lumi` is more likely a luminosity
        matchers = [re.compile(f"{start}({pattern})") for start in ("", _CONTAINER) for pattern in patterns]
        matches = [name for matcher in matchers for name, plain in numbers.items() if matcher.fullmatch(plain)]
        if matches and not source.find(usual):
            found[usual] = matches[0]
    return found
