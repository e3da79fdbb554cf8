"""A control region: rows of the data that hold no signal, and the template that they give."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from hepad.core.errors import HepadError
from hepad.core.expressions.expression import Expression, conditions_of, parse
from hepad.features.cuts import cut_masks, passing
from hepad.features.extended import Cut
from hepad.features.preparation import Preparation
from hepad.io.luminosity import LuminosityMask
from hepad.searches.config import SearchConfig
from hepad.searches.eras import Era, data_tables
from hepad.searches.settings import Settings
from hepad.searches.tables import CONTROL, Loaded, load_eras
from hepad.tables.selection import TableRequest, cuts_in
from hepad.templates.control import reweighted

_LEAST_ROWS = 100
_log = logging.getLogger(__name__)


def control_preparation(control: Expression, preparation: Preparation, tables: Sequence[Any]) -> Preparation:
    """Return the preparation whose cuts choose the control region in these tables, from that of the signal region.

    It shares the search's cuts, but for each condition that none of its rows passes. Those define the signal region,
    as `Q1 != Q2` does beside the control region `Q1 == Q2`.
    """
    shared = preparation.cuts[:-1]
    parts = {cut: conditions_of(cut) if isinstance(cut, Expression) else [cut] for cut in shared}
    conditions: list[Cut] = [part for own in parts.values() for part in own]
    is_met, rows, name = dict.fromkeys(conditions, False), 0, ""
    for given in tables:
        with preparation.open(given, "the data") as table:
            name = table.name
            for start, stop in table.chunks():
                masks = cut_masks(table, start, stop, [control])
                if table.has("selected"):
                    masks["selected"] = cuts_in(table, TableRequest(), start, stop)["selected"]
                inside = passing(masks, stop - start)
                rows += inside.sum()
                for part in [part for part, met in is_met.items() if not met]:
                    is_met[part] = bool((inside & cut_masks(table, start, stop, [part]).popitem()[1]).any())
    if not rows:
        raise HepadError(f"{name}: no selected row is in the control region {control}; check it, and any earlier cuts")
    cuts: list[Cut] = []
    for cut, own in parts.items():
        kept = [part for part in own if is_met[part] or isinstance(part, LuminosityMask)]
        for part in (part for part in own if part not in kept):
            _log.info("the control region is not cut on %s, which none of its rows passes", part)
        cuts += [cut] if kept == own else kept
    return replace(preparation, cuts=(*cuts, control))


def control_eras(config: SearchConfig, settings: Settings) -> list[tuple[Era, list[Any]]]:
    """Return each era with the cuts of its control region, and with its tables."""
    control, found = parse(config.control or ""), []
    for era, tables in data_tables(config, settings.eras):
        found.append((era._replace(preparation=control_preparation(control, era.preparation, tables)), tables))
    return found


def control_table(config: SearchConfig, settings: Settings, data: Loaded) -> Loaded:
    """Read the control region's rows, and weight them to the `data`'s spectrum."""
    table = load_eras(control_eras(config, settings), CONTROL, settings, data.events.names)
    name = f"the control region of {data.name}"
    if len(table.events) < _LEAST_ROWS:
        raise HepadError(f"{name}: it has {len(table.events)} rows, but a template needs {_LEAST_ROWS}; widen it")
    # That the two regions have other cuts is meant, and so is nothing to warn of.
    alike = [own._replace(settings=other.settings) for own, other in zip(table.files, data.files, strict=True)]
    return table._replace(name=name, events=reweighted(table.events, data.events.mass), files=alike)
