"""Text tables, as programs write them and as spreadsheets in any locale save them.

pyarrow parses the rows, a batch at a time. A batch that it cannot take as it is, such as one with thousands separators
or a faulty cell, is parsed with the csv module, which is slower but lets a message name the line.
"""

import io
import warnings
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

import awkward as ak
import numpy as np
import pyarrow as pa
import pyarrow.csv

from hepad.core.arrays import Array, Columns
from hepad.core.errors import HepadError, HepadWarning, naming
from hepad.io.csv_layout import BLANKS, Line, find_layout, read_lines
from hepad.io.csv_numbers import MISSING, holds, narrowest_type, to_number, widened
from hepad.io.source import Column, Source

_BATCH_CELLS, _BATCH_ROWS = 1 << 20, 1 << 16
_BOOKMARK_ROWS = 1024


class CSVSource(Source):
    """Opening it finds the layout and counts the rows. Only the rows and columns that are asked for are parsed."""

    format = "text table"

    def open(self, tree: str | None) -> None:
        self._file = self.resources.enter_context(Path(self.name).open(encoding="utf-8-sig"))  # noqa: SIM115
        try:
            with naming(self.name):
                self._layout = find_layout(self._file)
                self._count_rows()
        except UnicodeDecodeError:
            cause = "it is neither UTF-8 text nor a format that hepad reads"
            raise self.error(f"{cause}; save it as CSV in UTF-8") from None
        # A column without a name is a saved index, or what follows a last separator.
        self._distinct([name for name in self._layout.names if name])
        self._index = {name: index for index, name in enumerate(self._layout.names) if name}
        self.columns = {}
        for name, index in self._index.items():
            self.columns[name] = Column("numbers" if self._layout.numeric[index] else "text")
        self._types: dict[str, type] = {}

    def _count_rows(self) -> None:
        """Set `rows`, and note the place in the file and the line's number after every 1024th row."""
        self.rows, self._bookmarks = 0, [(0, 0)]
        empty_lines, last_row = [], 0
        self._file.seek(0)
        for line in read_lines(self._file):
            if self._is_row(line):
                self.rows, last_row = self.rows + 1, line.number
                if self.rows % _BOOKMARK_ROWS == 0:
                    self._bookmarks.append((self._file.tell(), line.number + line.text.count("\n")))
            elif self.rows and line.has_only_empty_cells:
                empty_lines.append(line.number)
        # A spreadsheet's spacer looks just like pandas' row of nothing but NaN.
        if inside := [number for number in empty_lines if number < last_row]:
            message = f"{self.name}: {len(inside)} rows of empty cells are left out, from line {inside[0]}"
            warnings.warn(f"{message}; to keep them, write nan in a cell", HepadWarning, stacklevel=3)

    def _is_row(self, line: Line) -> bool:
        return line.number >= self._layout.first_line and not line.is_comment and not line.has_only_empty_cells

    def _batches(self, start: int, stop: int) -> Iterator[list[Line]]:
        """Yield the rows from `start` to `stop`, in lists of a bounded size."""
        bookmark, skipped = divmod(start, _BOOKMARK_ROWS)
        place, line_number = self._bookmarks[bookmark]
        self._file.seek(place)
        rows = filter(self._is_row, read_lines(self._file, line_number))
        wanted = islice(rows, skipped, skipped + stop - start)
        size = min(_BATCH_ROWS, _BATCH_CELLS // len(self._layout.names) + 1)
        while batch := list(islice(wanted, size)):
            yield batch

    def _read(self, names: list[str], start: int, stop: int) -> Columns:
        with naming(self.name):
            self._find_types([name for name in names if name not in self._types])
            parts = []
            for rows in self._batches(start, stop):
                parts.append(self._parse_with_arrow(rows, names) or self._parse_cell_by_cell(rows, names))
        columns = {}
        for name in names:
            values = np.concatenate([np.empty(0, self._types[name]), *(part[name] for part in parts)])
            if self.columns[name].kind == "text":
                values = ak.drop_none(ak.from_arrow(pa.array(values, pa.string())))
            columns[name] = values
        return columns

    def _find_types(self, names: list[str]) -> None:
        """Decide the columns' types. One has whole numbers or flags only if all its cells do, which takes a pass."""
        decimal = self._layout.decimal
        for name in names:
            index = self._index[name]
            sample = [to_number(row[index], decimal) for row in self._layout.sample if len(row) > index]
            self._types[name] = narrowest_type(sample) if self.columns[name].is_number else np.object_
        if undecided := [name for name in names if self._types[name] in (np.bool_, np.int64)]:
            for rows in self._batches(0, self.rows):
                if self._parse_with_arrow(rows, undecided) is None:
                    for name, cells in self._cells(rows, undecided).items():
                        self._types[name] = widened(self._types[name], [to_number(cell, decimal) for cell in cells])

    def _parse_with_arrow(self, rows: list[Line], names: list[str]) -> Columns | None:
        """Return these columns of the rows, or None if pyarrow cannot be relied on for them."""
        separator = self._layout.separator
        lines = [" ".join(row.text.split()) if separator == BLANKS else row.text for row in rows]
        content = "\n".join([*lines, ""]).encode()
        types = dict.fromkeys(names, pa.string())
        types |= {name: pa.from_numpy_dtype(self._types[name]) for name in names if self.columns[name].is_number}
        try:
            table = pyarrow.csv.read_csv(
                io.BytesIO(content),
                pyarrow.csv.ReadOptions(column_names=self._layout.names, block_size=len(content), use_threads=False),
                pyarrow.csv.ParseOptions(delimiter=separator, newlines_in_values=True),
                pyarrow.csv.ConvertOptions(
                    include_columns=names,
                    column_types=types,
                    decimal_point=self._layout.decimal,
                    null_values=[*MISSING, *map(str.upper, MISSING)],
                ),
            )
        except pa.ArrowInvalid:
            return None
        columns = {name: _as_numpy(table[name]) for name in names}
        is_reliable = all(_is_as_written(columns[name], self._types[name]) for name in names)
        return columns if is_reliable and len(table) == len(rows) else None

    def _cells(self, rows: list[Line], names: list[str]) -> dict[str, list[str]]:
        """Return the cells of these columns, and refuse a row that has too many or too few."""
        width = len(self._layout.names)
        columns: dict[str, list[str]] = {name: [] for name in names}
        for row in rows:
            cells = row.cells(self._layout.separator)
            if len(cells) != width:
                raise HepadError(
                    f"line {row.number} has {len(cells)} cells where others have {width}; mend or remove it"
                )
            for name in names:
                columns[name].append(cells[self._index[name]])
        return columns

    def _parse_cell_by_cell(self, rows: list[Line], names: list[str]) -> Columns:
        columns: Columns = self._cells(rows, names)
        for name, cells in columns.items():
            if self.columns[name].is_number:
                cells = [self._number(cell, name, row) for cell, row in zip(cells, rows, strict=True)]
            columns[name] = np.array(cells, self._types[name])
        return columns

    def _number(self, cell: str, name: str, row: Line) -> float | None:
        """Return the number in a cell of the column `name`, or refuse it if the column's type cannot hold it."""
        number = to_number(cell, self._layout.decimal)
        if holds(self._types[name], number):
            return number
        if number is None:
            fault = f"is not a number with '{self._layout.decimal}' as its decimal mark; mend or remove that line"
        else:
            fault = "would be rounded, because not all its cells are 64-bit integers; fill in any gaps"
        raise HepadError(f"line {row.number} has {cell[:40]!r} in the column '{name}', which {fault}")


def _as_numpy(column: Any) -> Array:
    """pyarrow's `to_numpy` imports pandas if that is installed, which takes longer than reading a small table."""
    is_plain = pa.types.is_integer(column.type) or pa.types.is_floating(column.type)
    if is_plain and not column.null_count:
        return np.from_dlpack(column.combine_chunks())
    return column.to_numpy()


def _is_as_written(values: Array, kind: type) -> bool:
    """Tell whether a column from pyarrow has no gap among integers, no padded text and no id that may be rounded."""
    if values.dtype != kind:
        return False
    if kind is np.object_:
        return all(text == text.strip() for text in values)
    return kind is not np.float64 or not (np.isfinite(values) & (np.abs(values) >= 2**53)).any()
