"""Tables that are already in memory: awkward records, dicts of arrays, DataFrames and structured arrays."""

from collections.abc import Mapping
from typing import Any

import awkward as ak
import numpy as np

from hepad.core.arrays import Columns
from hepad.core.masks import as_masked
from hepad.core.provenance import Record
from hepad.io.source import OTHER, Column, Source, column_of

_JETS = "hepad_jets"


def with_jet_definition(records: ak.Array, jets: Record | None) -> ak.Array:
    """Note the radius and axes in the array's attributes, which awkward hands on to slices and selections."""
    return ak.Array(records, attrs={_JETS: jets}) if jets else records


class MemorySource(Source):
    format = "table in memory"

    def __init__(self, table: Any, name: str) -> None:
        super().__init__(name)
        if isinstance(table, ak.Array):
            keys = table.fields
        elif isinstance(table, np.ndarray):
            keys = table.dtype.names or ()
        elif isinstance(table, Mapping):
            keys = list(table)
        else:
            keys = list(getattr(table, "column_names", getattr(table, "columns", ())))
        if not keys:
            raise self.error("it has no named columns; give awkward records, a dict of arrays or a DataFrame")
        names = self._distinct([str(key) for key in keys])
        self._arrays = {name: _as_array(table[key]) for name, key in zip(names, keys, strict=True)}
        self.columns = {name: _describe(values) for name, values in self._arrays.items()}
        lengths = {len(self._arrays[name]) for name, column in self.columns.items() if column != OTHER}
        if len(lengths) > 1:
            raise self.error(f"its columns have from {min(lengths)} to {max(lengths)} rows; give them one length")
        self.rows = max(lengths, default=0)
        self.asked: dict[str, None] = {}  # the columns that have been read
        if isinstance(table, ak.Array) and _JETS in table.attrs:
            self.provenance = [{"jets": table.attrs[_JETS]}]

    def _read(self, names: list[str], start: int, stop: int) -> Columns:
        self.asked |= dict.fromkeys(names)
        columns = {name: self._arrays[name][start:stop] for name in names}
        for name, values in columns.items():
            if self.columns[name].is_number and np.ma.is_masked(as_masked(values)):
                self.masked.add(name)
        return columns


def _as_array(values: Any) -> Any:
    if type(values).__module__.startswith("pyarrow"):
        return ak.from_arrow(values)
    return values if isinstance(values, ak.Array) else np.asanyarray(as_masked(values))


def _describe(values: Any) -> Column:
    if isinstance(values, ak.Array):
        return column_of(values.type.content)
    return Column(shape=values.shape[1:]) if values.ndim and values.dtype.kind in "biuf" else OTHER
