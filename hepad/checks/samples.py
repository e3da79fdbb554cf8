"""Samples of a table's values, taken while it is read in chunks, on which the checks of values run."""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from hepad.checks.summary import Summaries, spread_rows, summarise
from hepad.core.arrays import Array, Columns, Mask
from hepad.features.derived import with_inputs
from hepad.features.table import Table
from hepad.io.source import folded


def columns_to_check(table: Table, features: Sequence[str]) -> list[str]:
    """Return the features, followed by the columns that the table derives some of them from.

    A derived feature can hide a fault: τ2/τ1 is 1 where both are -999.
    """
    inputs = (name for feature in features if table.is_derived(feature) for name in with_inputs(folded(feature))[1:])
    return list(dict.fromkeys([*features, *inputs]))


class ValueSample:
    """About `most` rows, evenly spread over the `rows` used rows of one table that passes by in chunks."""

    def __init__(self, rows: int, most: int = 1 << 15) -> None:
        self._share = most / max(rows, 1)
        self.chunks: list[Columns] = []

    def see(self, columns: Mapping[str, Array], used: Mask) -> None:
        """Keep a part of the `used` rows of the next chunk."""
        if len(rows := np.flatnonzero(used)):
            rows = rows[spread_rows(len(rows), 1 + int(self._share * len(rows)))]
            self.chunks.append({name: values[rows] for name, values in columns.items()})


def summaries_of(samples: Iterable[ValueSample]) -> Summaries:
    """Return the summaries of the rows of all `samples` together, in the columns that all have."""
    chunks = [chunk for sample in samples for chunk in sample.chunks]
    names = [name for name in (chunks[0] if chunks else ()) if all(name in chunk for chunk in chunks)]
    return summarise({name: np.concatenate([chunk[name] for chunk in chunks]) for name in names})
