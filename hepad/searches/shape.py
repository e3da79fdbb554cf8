"""The line shape that a user gives, as a table of simulated signal events."""

from typing import NamedTuple

from hepad.core.provenance import Record
from hepad.fit.line_shape import LineShape
from hepad.searches.config import SearchConfig
from hepad.searches.settings import Settings
from hepad.searches.tables import load
from hepad.tables.files import tables_of


class GivenShape(NamedTuple):
    """The line shape, or None for the built-in peak, and the records of its files under their role."""

    line_shape: LineShape | None
    sources: dict[str, list[Record]]


def given_shape(config: SearchConfig, settings: Settings) -> GivenShape:
    """Read the table that `shape` names, if there is one."""
    if config.shape is None:
        return GivenShape(None, {})
    table = load(tables_of(config.shape, config.tree), "shape", settings, (), None)
    return GivenShape(LineShape.of(table.events.mass, table.name), {"shape": table.sources})
