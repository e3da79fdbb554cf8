"""How the new data of a test are read: as the search read its own."""

import tomllib
from typing import Any

from hepad.core.errors import HepadError, listing
from hepad.searches import preparation
from hepad.searches.candidate import Candidate
from hepad.searches.config import SearchConfig
from hepad.searches.config_file import IN_MEMORY, keywords_of
from hepad.searches.entries import EraConfig, era_called
from hepad.searches.eras import rows_options_in
from hepad.searches.result import SearchRecord

_OF_THE_FIT = ("resolution", "shape", "fit", "sqrt_s", "mask")
_OF_THE_SEARCH = (*preparation.KEYS, "mass", "features", "tree", "bins", "category", *_OF_THE_FIT)


def config_for(
    search: SearchRecord, candidate: Candidate, table: Any, *, era: str | None, cut: Any, tree: str | None
) -> SearchConfig:
    """Return those of the search's settings that say how rows are read and fitted, with the new table.

    The table is read like the search's `era`. A given `cut` or `tree` replaces the search's.
    """
    if not search.config:
        raise HepadError("the search lacks its search.toml, which says how its rows were chosen; copy the whole folder")
    written = tomllib.loads(search.config)
    values = {key: value for key, value in written.items() if key in _OF_THE_SEARCH}
    if values.get("shape") == IN_MEMORY:
        raise HepadError("the search's line shape was a Python object; search again with `shape=` as a file")
    keywords = keywords_of(values)
    eras = [EraConfig(**entry) for entry in written.get("era", ())]
    if (like := _era_like(era, eras, has_own_cuts=cut is not None)) is not None:
        keywords |= rows_options_in(like, keywords.get("cut"), keywords.get("define"))
    keywords |= {name: value for name, value in (("cut", cut), ("tree", tree)) if value is not None}
    if candidate.category is not None:
        keywords["category"] = {candidate.category: keywords["category"][candidate.category]}
    if keywords.get("control"):
        keywords["control_check"] = True  # its rows are left out as before, and serve as no template
    keywords.setdefault("features", "none")
    return SearchConfig(table=table, range=tuple(search.range), **keywords)


def _era_like(name: str | None, eras: list[EraConfig], *, has_own_cuts: bool) -> EraConfig | None:
    """Return the era whose cuts and definitions apply. If the eras differ in those, the user must choose."""
    if name is not None:
        meant = era_called(str(name), eras)
        return next(era for era in eras if era.name == meant)
    for era in eras[1:]:
        if era.define != eras[0].define or (era.cut != eras[0].cut and not has_own_cuts):
            remedy = f"give `era=`, one of {listing(era.name for era in eras)}, to read the new data like it"
            raise HepadError(f"the search's eras have cuts or definitions of their own; {remedy}")
    return eras[0] if eras else None
