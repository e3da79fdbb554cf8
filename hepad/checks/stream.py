"""The checks of values and of copies, for tables that are read in chunks."""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from hepad.checks.inputs import Rows, copies_doubt
from hepad.checks.summary import Summaries, spread_rows, summarise
from hepad.checks.values import compare_tables
from hepad.core.arrays import Array, Columns, Mask
from hepad.features.derived import with_inputs
from hepad.features.table import Table
from hepad.io.source import folded

_COLUMNS_FOR_COPIES = 4


def columns_to_check(table: Table, features: Sequence[str]) -> list[str]:
    """Return the features, followed by the columns that the table derives some of them from.

    A derived feature can hide a fault: τ2/τ1 is 1 where both are -999.
    """
    inputs = (name for feature in features if table.is_derived(feature) for name in with_inputs(folded(feature))[1:])
    return list(dict.fromkeys([*features, *inputs]))


def summarise_table(table: Table, features: Sequence[str], used: Mask) -> Summaries:
    """Read a table's `features` and what they are derived from, and summarise the `used` rows."""
    sample, names = ValueSample(int(used.sum())), columns_to_check(table, features)
    for start, stop in table.chunks():
        sample.see(table.numbers(names, start, stop), used[start:stop])
    return summaries_of([sample])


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


class Watch:
    """Compares the values of several `inputs` and finds their copies, in the columns `names`, without holding them.

    It keeps a sample of each input's used rows, and a few columns of all of them.
    """

    def __init__(self, inputs: Sequence[Rows], names: Sequence[str]) -> None:
        self._inputs, self._names = inputs, names
        self._samples = [ValueSample(rows.size, most=1 << 14) for rows in inputs]
        self._whole: dict[str, list[Array]] | None = None

    def see(self, number: int, columns: Columns, used: Mask) -> None:
        """Take note of the `used` rows of the next chunk, which is from the input with this `number`."""
        if not used.any():
            return
        watched = {name: columns[name] for name in self._names if name in columns}
        if self._whole is None:
            self._whole = {name: [] for name in _most_varied(watched, np.flatnonzero(used)[:100])}
        for name, chunks in self._whole.items():
            chunks.append(watched[name][used])
        if len(self._inputs) > 1:
            self._samples[number].see(watched, used)

    def doubts(self, consequence_of_copies: str) -> list[str | None]:
        """Return what is suspicious, once all chunks have been seen."""
        tables = [(rows.name, summaries_of([one])) for rows, one in zip(self._inputs, self._samples, strict=True)]
        found: list[str | None] = [doubt.message for doubt in compare_tables(tables)]
        if self._whole:
            columns = [np.concatenate(chunks) for chunks in self._whole.values()]
            found.append(copies_doubt(self._inputs, columns, consequence_of_copies))
        return found


def _most_varied(columns: Columns, rows: Array) -> list[str]:
    """Return the few columns of floats with the most distinct values in these `rows`, as they tell rows apart best."""
    floats = [name for name, values in columns.items() if values.dtype.kind == "f"]
    return sorted(floats, key=lambda name: -len(np.unique(columns[name][rows])))[:_COLUMNS_FOR_COPIES]
