"""Text tables, as programs write them and as spreadsheets in any locale save them."""

import io
import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import islice
from pathlib import Path
from typing import Any

import awkward as ak
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from hepad.core.arrays import Columns
from hepad.core.errors import HepadWarning
from hepad.io.csv_layout import BLANKS, MISSING, Line, cells, find_layout, is_comment, lines
from hepad.io.source import Column, Source

_BATCH_CELLS = 1 << 21
_WHOLE = r"^[-+]?\d{1,20}$"
_FLAG = r"^(?i:true|false)$"


class CSVSource(Source):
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
        self._file.seek(0)
        for line in lines(self._file, self.name, bare):
            if line.number >= self._layout.first_line and not is_comment(line):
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
        """Lines, with the text of some of their columns."""
        if start < self._position:
            self._position, self._cursor = 0, self._rows()
        wanted = islice(self._cursor, start - self._position, stop - self._position)
        self._position = self.rows + 1  # until the range is read to its end
        while rows := list(islice(wanted, max(1, _BATCH_CELLS // len(self._layout.names)))):
            yield rows, self._split(rows, names)
        self._position = stop

    def _split(self, rows: list[Line], names: list[str]) -> dict[str, Any]:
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
            number, found = next((row.number, n) for row in rows if (n := len(cells(row.text, separator))) != width)
            raise self.error(f"line {number} has {found} cells where others have {width}; mend or remove it") from None
        return {name: pc.utf8_trim(table[k].combine_chunks(), ' \t\xa0"') for name, k in zip(names, keys, strict=True)}

    def _find_types(self, names: list[str]) -> None:
        """A column has whole numbers or flags only if all its cells do. That keeps 64-bit ids exact."""
        candidates = {}
        for name in names:
            self._types[name] = pa.float64() if self.columns[name].is_number else pa.string()
            sample = [row[self._index[name]] for row in self._layout.sample if len(row) > self._index[name]]
            for pattern, kinds in ((_WHOLE, [pa.int64(), pa.uint64()]), (_FLAG, [pa.bool_()])):
                if sample and all(re.match(pattern, cell) for cell in sample):
                    candidates[name] = kinds
        if candidates:
            for _, texts in self._batches(list(candidates), 0, self.rows):
                for name, kinds in candidates.items():
                    kinds[:] = [kind for kind in kinds if _cast(texts[name], kind) is not None]
        self._types |= {name: kinds[0] for name, kinds in candidates.items() if kinds}

    def _convert(self, name: str, texts: Any, rows: list[Line]) -> Any:
        kind = self._types[name]
        if (kind != pa.float64() or self._layout.decimal == ".") and (values := _cast(texts, kind)) is not None:
            return values
        plain = _in_plain_notation(texts, self._layout.decimal)
        if (values := _cast(plain, kind)) is not None:
            return values
        bad = next(k for k in range(len(plain)) if _cast(plain[k : k + 1], kind) is None)
        cause = f"line {rows[bad].number} has {texts[bad].as_py()[:40]!r} in the column '{name}', which is not a number"
        raise self.error(f"{cause} with '{self._layout.decimal}' as its decimal mark; mend or remove that line")


def _strings(values: Any) -> ak.Array:
    return ak.drop_none(ak.from_arrow(values))


def _cast(texts: Any, kind: Any) -> Any:
    with suppress(pa.ArrowInvalid):
        return texts.cast(kind)
    return None


def _in_plain_notation(texts: Any, decimal: str) -> Any:
    """Numbers with a decimal point and without grouping. What is not a number in this notation stays unreadable."""
    texts = pc.replace_substring(pc.utf8_lower(texts), "−", "-")
    group = "[" + ("," if decimal == "." else ".") + "'’ \xa0\u202f]"
    grouped = pc.match_substring_regex(texts, rf"^[-+]?[1-9]\d{{0,2}}({group}\d{{3}})+([{decimal}]\d*)?$")
    texts = pc.if_else(grouped, pc.replace_substring_regex(texts, group, ""), texts)
    if decimal == ",":
        texts = pc.replace_substring(pc.replace_substring(texts, ".", "?"), ",", ".")
    texts = pc.if_else(pc.equal(texts, "true"), "1", pc.if_else(pc.equal(texts, "false"), "0", texts))
    return pc.if_else(pc.is_in(texts, pa.array(MISSING)), "nan", texts)
