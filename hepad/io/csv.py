"""Text tables, as programs write them and as spreadsheets in any locale save them."""

import io
import warnings
from bisect import bisect_left
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import Any

import awkward as ak
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from hepad.core.arrays import Columns
from hepad.core.errors import HepadWarning
from hepad.io.csv_layout import find_layout
from hepad.io.csv_lines import BLANKS, Line, cells, lines
from hepad.io.csv_numbers import exact_types, first_rounded, parsed
from hepad.io.source import Column, Source

_BATCH_CELLS = 1 << 21


class CSVSource(Source):
    """Opening it finds the layout and counts the rows. pyarrow then splits the rows that are asked for."""

    format = "text table"

    def open(self, tree: str | None) -> None:
        self._file = self.resources.enter_context(Path(self.name).open(encoding="utf-8-sig"))  # noqa: SIM115
        with self._utf8():
            self._layout = layout = find_layout(self._file, self.name)
            self.rows, last, bare = 0, 0, list[int]()
            for line in self._rows(bare):
                self.rows, last = self.rows + 1, line.number
        # A spreadsheet's spacer looks just like pandas' row of nothing but NaN.
        if inside := [number for number in bare if layout.first_line < number < last]:
            message = f"{self.name}: {len(inside)} rows of empty cells are left out, from line {inside[0]}"
            warnings.warn(f"{message}; to keep them, write nan in a cell", HepadWarning, stacklevel=2)
        self._distinct([name for name in layout.names if name])
        # A column without a name is a saved index, or what follows a last separator.
        self._index = {name: index for index, name in enumerate(layout.names) if name}
        self.columns = {name: Column("numbers" if layout.numeric[k] else "text") for name, k in self._index.items()}
        self._types: dict[str, Any] = {}
        self._position, self._cursor = self.rows + 1, self._rows()

    @contextmanager
    def _utf8(self) -> Iterator[None]:
        try:
            yield
        except UnicodeDecodeError:
            raise self.error(
                "it is neither UTF-8 text nor a format that hepad reads; save it as CSV in UTF-8"
            ) from None

    def _rows(self, bare: list[int] | None = None) -> Iterator[Line]:
        """Yield the rows of data from the first one on."""
        self._file.seek(0)
        for line in lines(self._file, self.name, bare):
            if line.number >= self._layout.first_line and not line.is_comment:
                yield line

    def _read(self, names: list[str], start: int, stop: int) -> Columns:
        self._find_types([name for name in names if name not in self._types])
        parts: dict[str, list[Any]] = {name: [pa.array([], self._types[name])] for name in names}
        for rows, texts in self._batches(names, start, stop):
            for name in names:
                parts[name].append(self._convert(name, texts[name], rows))
        joined = {name: pa.concat_arrays(arrays) for name, arrays in parts.items()}
        return {
            name: values.to_numpy(zero_copy_only=False) if self.columns[name].is_number else _strings(values)
            for name, values in joined.items()
        }

    def _batches(self, names: list[str], start: int, stop: int) -> Iterator[tuple[list[Line], dict[str, Any]]]:
        """Yield a range of rows in batches, each with the texts of these columns. It goes on from the last range."""
        if start < self._position:
            self._position, self._cursor = 0, self._rows()
        wanted = islice(self._cursor, start - self._position, stop - self._position)
        self._position = self.rows + 1  # until the range is read to its end
        while rows := list(islice(wanted, max(1, _BATCH_CELLS // len(self._layout.names)))):
            yield rows, self._split(rows, names)
        self._position = stop

    def _split(self, rows: list[Line], names: list[str]) -> dict[str, Any]:
        """Return the cells of these columns as Arrow arrays of text."""
        separator, width = self._layout.separator, len(self._layout.names)
        text = "\n".join(" ".join(row.text.split()) if separator == BLANKS else row.text for row in rows)
        content, keys = f"{text}\n".encode(), [str(self._index[name]) for name in names]
        try:
            table = pyarrow.csv.read_csv(
                io.BytesIO(content),
                pyarrow.csv.ReadOptions(
                    use_threads=False, block_size=len(content), column_names=[str(k) for k in range(width)]
                ),
                pyarrow.csv.ParseOptions(delimiter=separator, newlines_in_values=True),
                pyarrow.csv.ConvertOptions(include_columns=keys, column_types=dict.fromkeys(keys, pa.string())),
            )
        except pa.ArrowInvalid:
            for row in rows:
                if (found := len(cells(row.text, separator))) != width:
                    cause = f"line {row.number} has {found} cells where others have {width}"
                    raise self.error(f"{cause}; mend or remove it") from None
            raise
        return {name: pc.utf8_trim(table[k].combine_chunks(), ' \t\xa0"') for name, k in zip(names, keys, strict=True)}

    def _find_types(self, names: list[str]) -> None:
        """Decide the columns' types. One has whole numbers or flags only if all its cells do, which takes a pass."""
        decimal, candidates = self._layout.decimal, {}
        for name in names:
            self._types[name] = pa.float64() if self.columns[name].is_number else pa.string()
            sample = [row[self._index[name]] for row in self._layout.sample if len(row) > self._index[name]]
            if self.columns[name].is_number and (kinds := exact_types(sample, decimal)):
                candidates[name] = kinds
        if candidates:
            for _, texts in self._batches(list(candidates), 0, self.rows):
                for name, kinds in candidates.items():
                    kinds[:] = [kind for kind in kinds if parsed(texts[name], kind, decimal) is not None]
        self._types |= {name: kinds[0] for name, kinds in candidates.items() if kinds}

    def _convert(self, name: str, texts: Any, rows: list[Line]) -> Any:
        """Return a column's texts in its type, or refuse the first cell that this type cannot hold exactly."""
        kind, decimal = self._types[name], self._layout.decimal
        if (values := parsed(texts, kind, decimal)) is None:
            bad = bisect_left(range(len(texts)), True, key=lambda k: parsed(texts[: k + 1], kind, decimal) is None)
            fault = f"which is not a number with '{decimal}' as its decimal mark; mend or remove that line"
        elif kind == pa.float64() and (rounded := first_rounded(texts, values, decimal)) is not None:
            bad = rounded
            fault = "which would be rounded, because not all its cells are 64-bit integers; fill in any gaps"
        else:
            return values
        raise self.error(f"line {rows[bad].number} has {texts[bad].as_py()[:40]!r} in the column '{name}', {fault}")


def _strings(values: Any) -> ak.Array:
    return ak.drop_none(ak.from_arrow(values))
