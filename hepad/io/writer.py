"""Write a table a chunk at a time, in the format that its suffix picks."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from importlib import import_module
from pathlib import Path
from typing import Any

import awkward as ak
import numpy as np

from hepad.core.arrays import Columns
from hepad.core.cutflow import CutFlow
from hepad.core.errors import HepadError
from hepad.core.provenance import Record
from hepad.io.sink import Sink

TREE = "Events"

_SINKS = {
    ".root": ("root", "RootSink"),
    ".parquet": ("parquet", "ParquetSink"),
    ".h5": ("hdf5", "HDF5Sink"),
    ".hdf5": ("hdf5", "HDF5Sink"),
}
_BUFFER_BYTES = 32 << 20


def check_suffix(output: Path) -> None:
    if output.suffix.lower() not in _SINKS:
        raise HepadError(f"{output}: its suffix names no table format; end it in .root, .parquet or .h5")


class TableWriter:
    """Gathers small chunks into large baskets, with each column in the type it has in `empty`."""

    def __init__(self, sink: Sink, empty: Columns) -> None:
        self._sink, self._empty = sink, empty
        self._chunks: list[Columns] = []
        self._bytes = self.rows = 0

    def append(self, columns: Columns) -> None:
        if rows := len(next(iter(columns.values()))):
            chunk = {name: _converted(name, columns[name], like) for name, like in self._empty.items()}
            self._chunks.append(chunk)
            self.rows += rows
            self._bytes += sum(values.nbytes for values in chunk.values())
        if self._bytes >= _BUFFER_BYTES:
            self._flush()

    def finish(self, record: Record, cutflow: CutFlow) -> None:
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
    """A writer of the columns of `empty`. Call its `finish` last."""
    if not re.fullmatch(r"\w+(/\w+)*", tree):
        raise HepadError(f"'{tree}' cannot name a tree; use letters, digits and underscores")
    module, name = _SINKS[suffix.lower()]
    sink = getattr(import_module(f"hepad.io.{module}"), name)(draft, tree, empty, dict(counters or {}))
    try:
        yield TableWriter(sink, empty)
    except BaseException:
        with suppress(Exception):  # on a full disk closing fails too, and would hide the cause
            sink.close()
        raise
    sink.close()


def common_columns(tables: Sequence[tuple[str, Columns]]) -> Columns:
    """Empty columns for the rows of all these named tables: those that all have, in a type that loses nothing."""
    first = tables[0][1]
    common = {name: values for name, values in first.items() if all(name in table for _, table in tables)}
    for file, table in tables[1:]:
        for name, values in common.items():
            if ak.type(table[name]) == ak.type(values):
                continue
            flat = all(isinstance(array, np.ndarray) and array.ndim == 1 for array in (values, table[name]))
            if not flat:
                kinds = f"{ak.type(table[name]).content} here and {ak.type(values).content} in {tables[0][0]}"
                raise HepadError(f"{file}: the column '{name}' is {kinds}; run these inputs apart")
            dtypes = values.dtype, table[name].dtype
            # NumPy joins signed with unsigned 64-bit integers as floats, which would round event ids.
            whole = all(dtype.kind in "iu" for dtype in dtypes) and np.result_type(*dtypes).kind == "f"
            common[name] = np.empty(0, np.uint64 if whole else np.result_type(*dtypes))
    return common


def _converted(name: str, values: Any, like: Any) -> Any:
    if isinstance(like, ak.Array) or isinstance(values, ak.Array):
        try:
            values = ak.enforce_type(ak.to_packed(values), ak.type(like).content)
        except ValueError:
            raise HepadError(f"the column '{name}' has gaps or changes its type; leave it out") from None
        return values if isinstance(like, ak.Array) else ak.to_numpy(values)
    if values.dtype == like.dtype:
        return values
    with np.errstate(invalid="ignore"):
        converted = values.astype(like.dtype)
        exact = np.array_equal(converted.astype(values.dtype), values, equal_nan=True)
    if not exact or np.any((converted < 0) != (values < 0)):
        raise HepadError(f"the inputs' types for the column '{name}' cannot be joined exactly; run these inputs apart")
    return converted
