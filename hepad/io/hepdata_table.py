"""A table from HEPData, whichever format it came in. Its cells are still text, such as "4.4%", "-" or "> 900"."""

from typing import NamedTuple


class Axis(NamedTuple):
    """An independent variable. Where a row has one value and no bin, that is both its low and its high."""

    name: str
    lows: list[str]
    highs: list[str]


class Variable(NamedTuple):
    """A dependent variable. `errors` has the cells of the upper and the lower side of each labelled error."""

    name: str
    qualifiers: list[str]
    axes: list[Axis]
    values: list[str]
    errors: dict[str, tuple[list[str], list[str]]]
    decimal: str = "."
