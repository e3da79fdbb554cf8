"""What each row of a table weighs. A weight is a column, or an expression such as `genWeight * puWeight`."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np

from hepad.core.arrays import Floats, Mask
from hepad.core.errors import HepadError, listing, warn_of
from hepad.core.expressions.expression import parse
from hepad.features.collections import column_for
from hepad.features.cuts import settled
from hepad.features.defined import Defined
from hepad.features.preparation import Preparation
from hepad.features.table import Table
from hepad.features.weight_names import is_generator_weight, usual_weights, weight_columns
from hepad.io.source import folded

_HOW_TO_USE = "its column '{column}' is not used; to weight the rows, give `weight=\"{column}\"`"
_COMPUTED = "#weight"
_SAMPLE_ROWS = 1000


@dataclass(frozen=True)
class Weighting:
    """How the rows of a table are weighted.

    Attributes
    ----------
    weight
        The column or the expression, or None if each row weighs 1.
    is_optional
        Whether a table may have no weights, as recorded data do. Its rows then weigh 1.
    if_unused
        The warning for a table that has weights though no `weight` is given, with `{column}` for their name. It is
        None where leaving them out is meant.
    """

    weight: str | None = None
    is_optional: bool = False
    if_unused: str | None = _HOW_TO_USE


UNWEIGHTED = Weighting(if_unused=None)
"""Each row weighs 1, whatever columns the table has."""


def weights_of(table: Table, weighting: Weighting, used: Mask, features: Sequence[str] = ()) -> Floats | None:
    """Return the weight of each row, or None if all weigh 1. It must be finite in the `used` rows."""
    weight = weighting.weight
    if weight is None:
        unused = _unused_weights(table, features)
        if unused and weighting.if_unused:
            others = f" (it also has {listing(unused[1:], most=4)})" if unused[1:] else ""
            warn_of([f"{table.name}: {weighting.if_unused.format(column=unused[0])}{others}"])
        return None
    if weighting.is_optional and _has_no_weights_for(table, weight):
        return None

    if not table.has(weight):
        table, weight = Table(Defined(table, _COMPUTED, settled(table, parse(weight)))), _COMPUTED
        if not table.column(weight).is_number:
            raise table.source.error(
                f"the weight '{weighting.weight}' is a list for each row; pick an item, as in w[0]"
            )
    weights = table.whole_columns([weight])[weight].astype(np.float64)
    is_finite = np.isfinite(weights)
    is_bad = used & ~is_finite
    if is_bad.any():
        row = is_bad.argmax()
        raise table.source.error(f"row {row} has the weight {weights[row]}; mend or drop that row")
    return np.where(is_finite, weights, 0)


def columns_in(weight: str) -> list[str]:
    """Return the names of the columns that a weight may read: itself, and those in it as an expression."""
    with suppress(HepadError):  # a column's name need not be an expression
        return list(dict.fromkeys([weight, *parse(weight).possible_names]))
    return [weight]


def _unused_weights(table: Table, used: Sequence[str]) -> list[str]:
    """Return the table's columns that look like weights, but that none of the `used` columns or expressions read."""
    if not weight_columns(table.source):  # which spares loading the parser of expressions
        return []
    read = {folded(name) for text in used for name in columns_in(text)}
    for name, definition in reversed(table.settings.definitions.items()):
        if folded(name) in read:
            read.update(map(folded, parse(definition).possible_names))
    return [name for name in weight_columns(table.source) if folded(name) not in read]


def weights_left_out(signal: Any, preparation: Preparation, used: Sequence[str]) -> tuple[str, list[str]]:
    """Return the name of a signal's table, and its weights that are not `used`, other than those that are always 1."""
    with preparation.open(signal, "the signal") as table:
        unused = list(filter(table.has_numbers, _unused_weights(table, used)))
        first_rows = table.numbers(unused, 0, min(table.rows, _SAMPLE_ROWS))
    return table.name, [name for name in unused if np.any(first_rows[name] != 1)]


def _has_no_weights_for(table: Table, weight: str) -> bool:
    """Tell whether the table lacks what the weight reads. One that lacks only some of its factors is faulty instead."""
    if table.has(weight):
        return False
    expression = parse(weight)
    with suppress(HepadError):  # then it lacks a collection, which counts as a column that it lacks
        expression = settled(table, expression)
    names = expression.names
    present = {folded(name) for name in names if column_for(table, name)}
    is_complete = all(folded(name) in present or not expression.needs(name) for name in names)
    return not is_complete and present.isdisjoint(map(folded, weight_columns(table.source)))


def check_weight_column(weight: str | None, is_weighted: dict[str, bool]) -> None:
    """Refuse an optional `weight` that no table has, and warn of the tables that lack it.

    `is_weighted` says, for each table's name, whether it has the weight.
    """
    lacking = [name for name, has_weight in is_weighted.items() if not has_weight]
    if weight is None or not lacking:
        return
    if len(lacking) == len(is_weighted):
        raise HepadError(f"{listing(lacking)}: there is no column '{weight}'; see 'hepad inspect' for the names")
    warn_of([f"{listing(lacking)}: without a column '{weight}', each row weighs 1"])


def generator_weight(tables: Sequence[Any], preparation: Preparation) -> str | None:
    """Return the generator's weight, if all tables of a sample have it."""
    with suppress(HepadError):
        weight = usual_weight(tables, preparation, generator_first=True)
        if weight and any(map(is_generator_weight, columns_in(weight))):
            return weight
    return None


def usual_weight(tables: Sequence[Any], preparation: Preparation, *, generator_first: bool = False) -> str | None:
    """Return the weight that a simulated sample has under a usual name, which all of its tables must then have."""
    by_table = {}
    for given in tables:
        with preparation.open(given) as table:
            names = usual_weights(weight_columns(table.source), generator_first=generator_first)
            by_table[table.name] = {name: name if table.has_numbers(name) else f"`{name}`[0]" for name in names}
    all_names = dict.fromkeys(name for weights in by_table.values() for name in weights)
    for name in usual_weights(all_names, generator_first=generator_first)[:1]:
        having = [table for table, weights in by_table.items() if folded(name) in map(folded, weights)]
        for lacking in (table for table in by_table if table not in having):
            cause = f"it has no column '{name}', though {having[0]} of the same sample has"
            raise HepadError(f"{lacking}: {cause}; give files that are weighted alike")
        return next(weights[name] for weights in by_table.values() if name in weights)
    return None
