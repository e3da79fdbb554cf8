"""A table of any format that has a row for each bin, in columns that the user names."""

from collections.abc import Sequence

import numpy as np

from hepad.core.errors import naming
from hepad.io.bins import Bins, bins_of_rows
from hepad.io.source import Source

MAX_BINS = 1_000_000


def read_bin_table(source: Source, columns: Sequence[str]) -> Bins:
    """Read the bins' low edges, high edges, counts and perhaps errors, from the columns of these names."""
    stored = [source.require(name) for name in columns]
    if len(set(stored[1:])) < len(stored[1:]) or stored[0] in stored[2:]:
        raise source.error("one column is named for two things; in `bins=`, only LOW and HIGH may be the same")
    for name in stored:
        if not source.columns[name].is_number:
            raise source.error(f"the column '{name}' does not hold one number in each row; name another in `bins=`")
    if source.rows > MAX_BINS:
        cause = f"it has {source.rows:,} rows, and the limit is {MAX_BINS:,} bins"
        raise source.error(f"{cause}; rebin it, or leave out `bins=` if its rows are events")
    table = source.read(stored, 0, source.rows)
    lows, highs, values, *errors = (np.array(table[name], float) for name in stored)
    if errors and (errors[0] < 0).any():
        raise source.error(f"the column '{stored[3]}' has negative errors; name that of the standard deviations")
    with naming(source.name), np.errstate(over="ignore"):  # a variance that overflows is refused later
        return bins_of_rows(lows, highs, values, errors[0] ** 2 if errors else None)
