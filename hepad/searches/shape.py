"""The line shape that a user gives, as a table of simulated signal events."""

from typing import NamedTuple

from hepad.core.errors import listing, warn_of
from hepad.core.provenance import Record
from hepad.fit.line_shape import LineShape
from hepad.searches.config import SearchConfig
from hepad.searches.settings import Settings
from hepad.searches.tables import load
from hepad.tables.files import tables_of
from hepad.tables.weights import usual_weight, weights_left_out


class GivenShape(NamedTuple):
    """The line shape, or None for the built-in peak, and the records of its files under their role."""

    line_shape: LineShape | None
    sources: dict[str, list[Record]]


def given_shape(config: SearchConfig, settings: Settings) -> GivenShape:
    """Read the table that `shape` names, if there is one. Its rows are weighted as those of any simulated signal."""
    if config.shape is None:
        return GivenShape(None, {})
    files = tables_of(config.shape, config.tree)
    weight = usual_weight(files, settings.preparation)
    table = load(files, "shape", settings, (), weight)
    name, unused = weights_left_out(files[0], settings.preparation, [weight or ""])
    if unused:
        cause = f"the line shape is not weighted by {listing(unused, most=4)}"
        warn_of([f"{name}: {cause}; store its whole weight as the column 'weight'"])
    return GivenShape(LineShape.of(table.events.mass, table.name, table.events.weights), {"shape": table.sources})
