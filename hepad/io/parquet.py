"""Parquet files. Fields of nested records are named with dots."""

import json
from collections.abc import Iterator
from itertools import accumulate
from pathlib import Path
from typing import Any

import awkward as ak
import numpy as np
import pyarrow as pa

from hepad.core import provenance
from hepad.core.arrays import Array, Columns
from hepad.core.cutflow import CutFlow
from hepad.core.provenance import Record
from hepad.io.damage import Damaged
from hepad.io.source import OTHER, Column, Source, leaves

_BATCH_VALUES = 1 << 20
_LIST_VALUES = 1000  # taken as the length of a list in sizing batches


class ParquetSource(Source):
    format = "Parquet"

    def open(self, tree: str | None) -> None:
        import pyarrow.parquet as pq  # late, so that a command that opens no Parquet file does not wait for it

        stream = self.resources.enter_context(pa.OSFile(self.name))
        self._file = pq.ParquetFile(stream, buffer_size=1 << 16, pre_buffer=False, arrow_extensions_enabled=False)
        metadata = self._file.metadata
        self.rows = metadata.num_rows
        self._groups = [0, *accumulate(metadata.row_group(k).num_rows for k in range(metadata.num_row_groups))]
        self._paths: dict[str, tuple[str, ...]] = {}
        self.columns = {}
        self._distinct(self._file.schema_arrow.names)
        described = [leaf for field in self._file.schema_arrow for leaf in _describe(field)]
        names = self._distinct([".".join(parts) for parts, _ in described])
        for name, (parts, column) in zip(names, described, strict=True):
            self._paths[name], self.columns[name] = parts, column
        self._cursors: dict[tuple[str, ...], _Cursor] = {}
        self._with_gaps = self._columns_with_nulls()
        stored = metadata.metadata or {}
        self._take_description(stored.get(b"provenance", ""), stored.get(b"cutflow", ""))

    def _columns_with_nulls(self) -> set[str]:
        """Return the columns of integers or flags that have gaps. They are read as floats, which can hold NaN."""
        metadata = self._file.metadata
        exact = [k for k, column in enumerate(self._file.schema) if column.physical_type not in ("FLOAT", "DOUBLE")]
        chunks = (metadata.row_group(group).column(k) for group in range(metadata.num_row_groups) for k in exact)
        return {chunk.path_in_schema for chunk in chunks if chunk.statistics and chunk.statistics.null_count}

    def _read(self, names: list[str], start: int, stop: int) -> Columns:
        fields = tuple(dict.fromkeys(self._paths[name][0] for name in names))
        if fields not in self._cursors:
            width = sum(_LIST_VALUES if self.columns[name].shape else 1 for name in names)
            self._cursors[fields] = _Cursor(self._file, fields, self._groups, max(256, _BATCH_VALUES // width))
        table = self._cursors[fields].take(start, stop)
        columns = {}
        for name in names:
            top, *inner = self._paths[name]
            values = table[top].combine_chunks()
            values = values.dictionary_decode() if pa.types.is_dictionary(values.type) else values
            if self.columns[name].is_number and not inner:
                # A file without statistics shows its gaps only now, and a column without a type has nothing but gaps.
                has_gaps = name in self._with_gaps or values.null_count or pa.types.is_null(values.type)
                try:
                    values = values.cast(pa.float64()) if has_gaps and not pa.types.is_floating(values.type) else values
                except pa.ArrowInvalid:
                    raise self.error(f"the column '{name}' has gaps among 64-bit integers; fill them in") from None
                columns[name] = _numbers(values)
            else:
                columns[name] = _without_needless_options(ak.from_arrow(values)[tuple(inner)])
        return columns


def _numbers(values: Any) -> Array:
    """Return an Arrow array for NumPy. Arrow's own way loads pandas, which takes longer than reading most files."""
    is_plain = pa.types.is_floating(values.type) or pa.types.is_integer(values.type)
    if not is_plain or values.null_count:
        return values.to_numpy(zero_copy_only=False)
    numbers = np.frombuffer(values.buffers()[1] or b"", values.type.to_pandas_dtype(), values.offset + len(values))
    numbers.flags.writeable = False
    return numbers[values.offset :]


def _describe(field: Any) -> list[tuple[tuple[str, ...], Column]]:
    kind = field.type.value_type if pa.types.is_dictionary(field.type) else field.type
    if pa.types.is_floating(kind) or pa.types.is_integer(kind):
        return [((field.name,), Column())]
    try:
        return list(leaves(ak.Array({field.name: ak.from_arrow(pa.array([], kind))})))
    except (NotImplementedError, KeyError, ValueError, TypeError):
        return [((field.name,), OTHER)]


def _without_needless_options(values: ak.Array) -> ak.Array:
    """Return the values in a type without None if none is missing. Arrow allows None anywhere, and ROOT nowhere."""
    if any(ak.any(ak.is_none(values, axis=axis), axis=None) for axis in range(values.ndim)):
        return values
    return ak.drop_none(values)


class _Cursor:
    """Streams some columns. A row group can be far too large to hold, and can be entered only at its start."""

    def __init__(self, file: Any, fields: tuple[str, ...], groups: list[int], batch_rows: int) -> None:
        self._file, self._fields, self._groups, self._batch_rows = file, list(fields), groups, batch_rows
        schema = pa.schema(map(file.schema_arrow.field, fields))
        no_rows = pa.RecordBatch.from_arrays([pa.nulls(0, field.type) for field in schema], schema=schema)
        self._held = self._empty = pa.Table.from_batches([no_rows])  # `empty_table` would load pandas
        self._first = 0  # the row at which `_held` starts
        self._batches: Iterator[Any] | None = None

    def take(self, start: int, stop: int) -> Any:
        if start == stop:
            return self._empty
        group = int(np.searchsorted(self._groups, start, side="right")) - 1
        if self._batches is None or start < self._first or self._groups[group] > self._first + len(self._held):
            rest = range(group, len(self._groups) - 1)
            self._batches = self._file.iter_batches(self._batch_rows, rest, self._fields, use_threads=False)
            self._first, self._held = self._groups[group], self._empty
        while self._first + len(self._held) < stop:
            passed = min(start - self._first, len(self._held))
            if (rows := next(self._batches, None)) is None:
                raise Damaged("it has fewer rows than it states")
            batch = pa.Table.from_batches([rows]).select(self._fields)
            self._first, self._held = self._first + passed, pa.concat_tables([self._held.slice(passed), batch])
        return self._held.slice(start - self._first, stop - start)


class ParquetSink:
    def __init__(self, path: Path, tree: str, empty: Columns, counters: dict[str, str]) -> None:
        import pyarrow.parquet as pq

        self._stream = pa.OSFile(str(path), "wb")
        # Readers prefer the metadata in a stored Arrow schema, which is written before the provenance is known.
        self._writer = pq.ParquetWriter(self._stream, _arrow(empty).schema, use_dictionary=False, store_schema=False)

    def append(self, columns: Columns) -> None:
        self._writer.write_table(_arrow(columns))

    def describe(self, record: Record, cutflow: CutFlow) -> None:
        metadata = {"provenance": provenance.to_json(record), "cutflow": json.dumps(cutflow.to_json())}
        self._writer.add_key_value_metadata(metadata)

    def close(self) -> None:
        with self._stream:
            self._writer.close()


def _arrow(columns: Columns) -> Any:
    return pa.table({name: ak.to_arrow(values, extensionarray=False) for name, values in columns.items()})
