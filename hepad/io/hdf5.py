"""HDF5 files: pandas' fixed and table formats, and plain datasets.

pandas and PyTables unpickle what they find in a file, which can run code. This reads with h5py alone.
It is imported where it is used, so that a command that opens no HDF5 file does not wait for it.
"""

import io
import json
import pickletools
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from hepad.core import provenance
from hepad.core.arrays import Columns
from hepad.core.cutflow import CutFlow
from hepad.core.errors import HepadError
from hepad.core.provenance import Record
from hepad.io.blocks import BlockSource
from hepad.io.damage import Damaged, damaged_if
from hepad.io.source import OTHER

_LITERALS = ("INT", "LONG", "STRING", "UNICODE")
_STRUCTURE = ("PUT", "MEMOIZE", "MARK", "APPEND", "FRAME", "TUPLE", "BUILD", "STOP")
_CHUNK_ROWS = 1 << 14


class HDF5Source(BlockSource):
    def open(self, tree: str | None) -> None:
        import h5py
        import hdf5plugin  # noqa: F401  (registers blosc and the other filters)

        file = self.resources.enter_context(h5py.File(self.name, "r"))
        tables = dict(_tables(file))
        # A group of plain datasets is one table, but any one of its matrices can be asked for.
        if tree and _is_dataset(file.get(tree)):
            tables[tree.strip("/")] = file[tree]
        self.tree = self._choose(list(tables), tree, "table", usual=["Events"])
        node = tables[self.tree]
        if "pandas_type" not in node.attrs:
            self._open_datasets(node)
        elif "table" in node:
            self._open_pandas_table(node)
        else:
            self._open_pandas_fixed(node)
        self._take_description(file.attrs.get("provenance", ""), file.attrs.get("cutflow", ""))

    def _open_datasets(self, node: Any) -> None:
        self.format = "HDF5"
        if _is_dataset(node):
            beside = {name: data for name, data in _datasets(node.parent).items() if _is_flat(data)}
            self._add_arrays({node.name.rpartition("/")[2]: node} | beside)
        else:
            self._add_arrays(_datasets(node))

    def _open_pandas_fixed(self, group: Any) -> None:
        self.format = "HDF5, pandas' fixed format"
        if "axis0" not in group or "axis1" not in group:
            raise self.error("it holds a pandas Series or a MultiIndex; save a plain DataFrame, after reset_index()")
        index = _array(group, "axis1")
        self.rows = 0 if "shape" in index.attrs else len(index)
        if not isinstance(blocks := group.attrs["nblocks"], np.integer):
            raise Damaged("its number of blocks is not a number")
        for block in range(blocks):
            items, values = _array(group, f"block{block}_items"), _array(group, f"block{block}_values")
            names = self._names(items[0].tobytes()) if items.dtype.kind == "O" else [_text(item) for item in items[:]]
            if self.rows == 0:  # pandas stores a dummy in place of an empty array
                kind = _text(values.attrs.get("value_type", "O"))
                values = np.empty((0, len(names)), kind if kind in np.sctypeDict else "O")
            self._add(values, names)

    def _open_pandas_table(self, group: Any) -> None:
        self.format = "HDF5, pandas' table format"
        if not (table := _array(group, "table")).dtype.names:
            raise Damaged("its table is not an array of records")
        self.rows = len(table)
        for field in table.dtype.names[1:]:  # after the index
            # A categorical column holds codes, not its values.
            if "category" in _text(table.attrs.get(f"{field}_meta", "")):
                self.columns |= dict.fromkeys(self._names(table.attrs[f"{field}_kind"]), OTHER)
            else:
                self._add(table, self._names(table.attrs[f"{field}_kind"]), field)

    def _names(self, pickled: bytes) -> list[str]:
        """Return the texts and numbers in a pickled list. It is only split into tokens, and never unpickled."""
        tokens = [(opcode.name, argument) for opcode, argument, _ in pickletools.genops(bytes(pickled))]
        if not (lists := [index for index, (opcode, _) in enumerate(tokens) if opcode.endswith("LIST")]):
            raise Damaged("its column names are not a list")
        items = [token for token in tokens[lists[-1] + 1 :] if not any(word in token[0] for word in _STRUCTURE)]
        if not all(any(word in opcode for word in _LITERALS) for opcode, _ in items):
            raise self.error(
                "its column names are Python objects; save it again after df.columns = df.columns.map(str)"
            )
        return [str(argument) for _, argument in items]


def _is_dataset(node: Any) -> bool:
    import h5py

    return isinstance(node, h5py.Dataset)


def _array(group: Any, name: str) -> Any:
    node = group[name]
    if not _is_dataset(node) or not node.shape:
        raise Damaged(f"its {name} is not an array")
    return node


def _text(value: Any) -> str:
    with damaged_if(UnicodeDecodeError):
        return value.decode() if isinstance(value, bytes) else str(value)


def _is_flat(dataset: Any) -> bool:
    return dataset.shape[1:] in ((), (1,)) and not dataset.dtype.names


def _datasets(group: Any) -> dict[str, Any]:
    return {name: node for name, node in group.items() if _is_dataset(node) and node.shape}


def _tables(file: Any) -> list[tuple[str, Any]]:
    """Return the file's tables by name: DataFrames, groups of datasets, and datasets that fit with no other."""
    groups = [file]
    file.visititems(lambda _, node: groups.append(node) if isinstance(node, Mapping) else None)
    if not all(isinstance(name, str) for group in groups for name in group):
        raise Damaged("a name in it is not UTF-8")
    frames = tuple(f"{group.name}/" for group in groups if "pandas_type" in group.attrs)
    tables = []
    for group in groups:
        if group.name.startswith(frames):
            continue
        datasets = list(_datasets(group).values())
        matrices = [data for data in datasets if not _is_flat(data)]
        if f"{group.name}/" in frames:
            tables.append(group)
        elif len({len(data) for data in matrices}) > 1 or sum(bool(data.dtype.names) for data in datasets) > 1:
            tables += matrices
        elif any(data.dtype.kind in "biufV" for data in datasets):
            tables.append(group)
    return [(node.name.strip("/"), node) for node in tables]


class _ForgivingFile(io.FileIO):
    """The HDF5 library crashes the process some time after a write has failed, so it must never learn of one."""

    _failure: OSError | None = None

    def write(self, content: Any) -> int:
        rest = memoryview(content).cast("B")
        size = len(rest)
        try:
            while rest:
                rest = rest[super().write(rest) :]
        except OSError as failure:
            self._failure = failure
        return size

    def truncate(self, size: int | None = None) -> int:
        try:
            super().truncate(size)
        except OSError as failure:
            self._failure = failure
        return size or 0

    def confess(self) -> None:
        """Raise the error that was kept from the library, if a write has failed."""
        if self._failure:
            raise self._failure


class HDF5Sink:
    """Writes a group with one dataset for each column."""

    def __init__(self, path: Path, tree: str, empty: Columns, counters: dict[str, str]) -> None:
        import h5py

        if unfit := [name for name, values in empty.items() if not isinstance(values, np.ndarray) or "/" in name]:
            raise HepadError(f"the column '{unfit[0]}' does not fit an HDF5 table; write .root or .parquet")
        self._stream = _ForgivingFile(path, "w+")
        self._file = h5py.File(self._stream, "w")
        self._group = self._file.create_group(tree, track_order=True)
        for name, values in empty.items():
            shape = values.shape[1:]
            self._group.create_dataset(name, data=values, maxshape=(None, *shape), chunks=(_CHUNK_ROWS, *shape))

    def append(self, columns: Columns) -> None:
        for name, values in columns.items():
            dataset = self._group[name]
            dataset.resize(len(dataset) + len(values), axis=0)
            dataset[len(dataset) - len(values) :] = values
        self._stream.confess()

    def describe(self, record: Record, cutflow: CutFlow) -> None:
        self._file.attrs["provenance"] = provenance.to_json(record)
        self._file.attrs["cutflow"] = json.dumps(cutflow.to_json())

    def close(self) -> None:
        with self._stream:
            self._file.close()
        self._stream.confess()
