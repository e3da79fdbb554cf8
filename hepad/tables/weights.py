"""What each row of a table weighs."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from hepad.core.arrays import Floats, Mask
from hepad.core.errors import HepadError, HepadWarning, listing
from hepad.features.preparation import Preparation
from hepad.features.table import WEIGHTS, Table
from hepad.tables.files import shared_columns

_HOW_TO_USE = "its column '{column}' is not used; to weight the rows, give `weight=\"{column}\"`"


@dataclass(frozen=True)
class Weighting:
    """How the rows of a table are weighted.

    Attributes
    ----------
    column
        The column of weights, or None if each row weighs 1.
    is_optional
        Whether a table may lack that column, as recorded data do. Its rows then weigh 1.
    if_unused
        The warning for a table that has weights though no `column` is named, with `{column}` for their name. It is
        None where leaving them out is meant.
    """

    column: str | None = None
    is_optional: bool = False
    if_unused: str | None = _HOW_TO_USE


UNWEIGHTED = Weighting(if_unused=None)
"""Each row weighs 1, whatever columns the table has."""


def weights_of(table: Table, weighting: Weighting, used: Mask) -> Floats | None:
    """Return the weight of each row, or None if all weigh 1. It must be finite in the `used` rows."""
    column = weighting.column
    if column is None:
        _warn_of_unused_weights(table, weighting)
        return None
    if weighting.is_optional and not table.has(column):
        return None
    weights = table.whole_columns([column])[column].astype(np.float64)
    is_finite = np.isfinite(weights)
    is_bad = used & ~is_finite
    if is_bad.any():
        row = is_bad.argmax()
        raise table.source.error(f"row {row} has the weight {weights[row]}; mend or drop that row")
    return np.where(is_finite, weights, 0)


def _warn_of_unused_weights(table: Table, weighting: Weighting) -> None:
    present = [name for name in WEIGHTS if table.has(name)]
    if present and weighting.if_unused:
        warnings.warn(f"{table.name}: {weighting.if_unused.format(column=present[0])}", HepadWarning, stacklevel=2)


def check_weight_column(column: str | None, is_weighted: dict[str, bool]) -> None:
    """Refuse an optional `column` of weights that no table has, and warn of the tables that lack it.

    `is_weighted` says, for each table's name, whether it has the column.
    """
    lacking = [name for name, has_column in is_weighted.items() if not has_column]
    if column is None or not lacking:
        return
    if len(lacking) == len(is_weighted):
        raise HepadError(f"{listing(lacking)}: there is no column '{column}'; see 'hepad inspect' for the names")
    warnings.warn(f"{listing(lacking)}: without a column '{column}', each row weighs 1", HepadWarning, stacklevel=2)


def signal_weight(tables: Sequence[Any], preparation: Preparation, names: Sequence[str] = WEIGHTS) -> str | None:
    """Return the first of the `names` that a signal's tables have as a column of weights, which all must then have."""
    for name in names:
        has_column = [bool(shared_columns([table], [name], preparation)) for table in tables]
        if all(has_column):
            return name
        if any(has_column):
            weighted = tables[has_column.index(True)].path
            unweighted = tables[has_column.index(False)].path
            cause = f"it has no column '{name}', though {weighted} of the same signal has"
            raise HepadError(f"{unweighted}: {cause}; give files that are weighted alike")
    return None
