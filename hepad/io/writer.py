"""Write a table a chunk at a time, in the format that its suffix picks."""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np

from hepad.core.arrays import Columns
from hepad.core.cutflow import CutFlow
from hepad.core.errors import HepadError
from hepad.core.provenance import Record
from hepad.io.hdf5 import HDF5Sink
from hepad.io.joining import converted
from hepad.io.parquet import ParquetSink
from hepad.io.root import RootSink

TREE = "Events"

Sink = RootSink | ParquetSink | HDF5Sink
"""A file that is being written: `append` takes rows, `describe` the provenance and cut flow, and `close` ends it."""

_SINKS: dict[str, type[Sink]] = {".root": RootSink, ".parquet": ParquetSink, ".h5": HDF5Sink, ".hdf5": HDF5Sink}
_BUFFER_BYTES = 32 << 20


def check_suffix(output: Path) -> None:
    """Refuse an output whose suffix names no format that hepad writes."""
    if output.suffix.lower() not in _SINKS:
        raise HepadError(f"{output}: its suffix names no table format; end it in .root, .parquet or .h5")


class TableWriter:
    """Gathers small chunks into large baskets, with each column in the type it has in `empty`."""

    def __init__(self, sink: Sink, empty: Columns) -> None:
        self._sink, self._empty = sink, empty
        self._chunks: list[Columns] = []
        self._bytes = self.rows = 0

    def append(self, columns: Columns, *, table: str | None = None) -> None:
        """Add rows. `table` names the file that they come from, for messages."""
        if rows := len(next(iter(columns.values()))):
            chunk = {name: converted(name, columns[name], like, table=table) for name, like in self._empty.items()}
            self._chunks.append(chunk)
            self.rows += rows
            self._bytes += sum(values.nbytes for values in chunk.values())
        if self._bytes >= _BUFFER_BYTES:
            self._flush()

    def finish(self, record: Record, cutflow: CutFlow) -> None:
        """Write the last rows, the provenance and the cut flow."""
        self._flush()
        self._sink.describe(record, cutflow)

    def _flush(self) -> None:
        if self._chunks:
            self._sink.append({name: np.concatenate([chunk[name] for chunk in self._chunks]) for name in self._empty})
        self._chunks, self._bytes = [], 0


@contextmanager
def table_writer(
    draft: Path, suffix: str, empty: Columns, *, tree: str = TREE, counters: Mapping[str, str] | None = None
) -> Iterator[TableWriter]:
    """Give a writer of the columns that `empty` has, into the file `draft` in the format of `suffix`.

    Call its `finish` last. `counters` names, for columns of lists, the ROOT branch that holds their lengths.
    """
    if not re.fullmatch(r"\w+(/\w+)*", tree):
        raise HepadError(f"'{tree}' cannot name a tree; use letters, digits and underscores")
    sink = _SINKS[suffix.lower()](draft, tree, empty, dict(counters or {}))
    try:
        yield TableWriter(sink, empty)
    except BaseException:
        with suppress(Exception):  # on a full disk closing fails too, and would hide the cause
            sink.close()
        raise
    sink.close()
