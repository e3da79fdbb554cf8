"""Find out how a text table is laid out: its lines, separator, header and decimal mark.

No library is used for this. Those that guess at a layout (csv.Sniffer, CleverCSV, pandas and DuckDB) take a title for
the header, a row of units for data, or numbers with a decimal comma for text, and say nothing. Here a table is either
understood or refused with the line that is in doubt.
"""

import csv
import re
from collections.abc import Iterator
from statistics import mode
from typing import IO, NamedTuple

from hepad.core.errors import HepadError
from hepad.io.csv_numbers import decimal_mark, is_text

BLANKS = " "
"""The separator of tables whose cells are set apart by any run of blanks."""

_SEPARATORS = "\t;|,"  # the comma is last, because it also stands within numbers
_MAX_LINE = 1 << 24
_SAMPLE_ROWS, _FEWEST_SAMPLE_ROWS, _SAMPLE_CHARACTERS, _MAX_SAMPLE_LINES = 200, 20, 1 << 18, 20_000
_EMPTY_CELLS = re.compile(r'[\s,;|"]*')
_NAME = re.compile(r"[^#]*[^\W\d]|[0-9]+$")  # has a letter, or is the number of a column
_COMMENT = re.compile(r"#(?!N/A|DIV|NUM|REF|VAL)", re.IGNORECASE)  # but not a spreadsheet's error value


class Line(NamedTuple):
    """One row as text, with the number (from 1) of the file's line on which it starts."""

    number: int
    text: str

    @property
    def is_comment(self) -> bool:
        return _COMMENT.match(self.text) is not None

    @property
    def has_only_empty_cells(self) -> bool:
        return _EMPTY_CELLS.fullmatch(self.text) is not None

    def cells(self, separator: str) -> list[str]:
        """Return the cells, without their quotes and outer blanks."""
        text = " ".join(self.text.split()) if separator == BLANKS else self.text
        try:
            cells = next(csv.reader([text], delimiter=separator, skipinitialspace=separator != "\t"))
        except csv.Error:
            raise HepadError(f"line {self.number} has a stray quote or too long a cell; mend or remove it") from None
        return [cell.strip() for cell in cells]


class Layout(NamedTuple):
    """How a text table is written."""

    separator: str
    decimal: str
    names: list[str]  # empty for a column without a header
    first_line: int  # the number of the first line of data
    sample: list[list[str]]  # the cells of the first rows of data
    numeric: list[bool]  # whether each column holds numbers rather than text


def read_lines(file: IO[str], number: int = 0) -> Iterator[Line]:
    """Yield the lines that are not blank, counting on from line `number`. An open quote joins the next line to one."""
    while text := file.readline(_MAX_LINE):
        number += 1
        first = number
        quotes = 0 if text.startswith("#") else text.count('"')
        while quotes % 2 and len(text) < _MAX_LINE:
            more = file.readline(_MAX_LINE)
            if not more:
                raise HepadError(f"line {first} opens a quote that never closes; close or remove it")
            text += more
            quotes += more.count('"')
            number += 1
        if len(text) >= _MAX_LINE:
            cause = f"line {first} is longer than {_MAX_LINE:,} characters"
            raise HepadError(f"{cause}; check that this is a table, and that its quotes are closed")
        if text.strip(" \n"):
            yield Line(first, text.rstrip("\n"))


def find_layout(file: IO[str]) -> Layout:
    """Return the layout of an open text file, as its first lines show it."""
    sample = _first_lines(file)
    body = [line for line in sample if not line.is_comment] or sample
    if not body:
        raise HepadError("it has only empty rows; check that this is the right file")

    # The later half of the sample shows what a row of data looks like, as no title or header can mislead there.
    separator, typical_rows = _typical_rows(body[len(body) // 2 :])
    numeric = [2 * sum(map(is_text, column)) <= len(column) for column in zip(*typical_rows, strict=True)]
    width = len(numeric)

    first_line = next((line.number for line in body if _is_data(line.cells(separator), numeric)), None)
    if first_line is None:
        ends_with_a_header = width > 1 and (len(body) == 1 or len(body[-2].cells(separator)) != width)
        if not ends_with_a_header:
            raise HepadError("it is text, but not a table of numbers; check that this is the right file")
        first_line, numeric = sample[-1].number + 1, [True] * width

    names = _header([line for line in sample if line.number < first_line], separator, numeric)
    rows = [line.cells(separator) for line in body if line.number >= first_line]
    if rows and not any(names[1:]) and sum(map(bool, rows[0][1:])) > 1:
        names = [str(index) for index in range(width)]  # that line is a title, and the table has no header
    numbers = [cell for row in rows for cell in _numeric_cells(row, numeric)]
    return Layout(separator, decimal_mark(numbers, separator), names, first_line, rows, numeric)


def _first_lines(file: IO[str]) -> list[Line]:
    """Return the first 200 rows, and fewer if they are very long. Comments come along, but do not count."""
    sample, rows, characters = [], 0, 0
    for line in read_lines(file):
        if line.has_only_empty_cells:
            continue
        sample.append(Line(line.number, line.text.replace("\n", " ")))
        if not line.is_comment:
            rows += 1
            characters += len(line.text)
        enough_rows = _FEWEST_SAMPLE_ROWS if characters > _SAMPLE_CHARACTERS else _SAMPLE_ROWS
        if rows > enough_rows or len(sample) > _MAX_SAMPLE_LINES:
            break
    return sample


def _typical_rows(lines: list[Line]) -> tuple[str, list[list[str]]]:
    """Return the first separator that divides most of these lines, and the rows with the most common width."""
    for separator in (*_SEPARATORS, BLANKS):
        rows = [line.cells(separator) for line in lines]
        width = mode(map(len, rows))
        if width > 1:
            break
    return separator, [row for row in rows if len(row) == width]


def _numeric_cells(row: list[str], numeric: list[bool]) -> list[str]:
    """Return the filled cells that a row has in the columns of numbers."""
    return [cell for cell, is_numeric in zip(row, numeric, strict=False) if is_numeric and cell]


def _is_data(row: list[str], numeric: list[bool]) -> bool:
    """Tell whether a row has mostly numbers where the table has its columns of numbers."""
    numbers = [cell for cell in row if cell.isdecimal()]
    if len(numbers) >= max(3, len(row) - 2) and numbers == [str(index) for index in range(len(numbers))]:
        return False  # 0, 1, 2, ... is how pandas heads columns that have no names
    cells = _numeric_cells(row, numeric)
    return 2 * sum(map(is_text, cells)) < len(cells)


def _header(above: list[Line], separator: str, numeric: list[bool]) -> list[str]:
    """Return the columns' names, from the lines above the data. Without a header they are 0, 1, 2, ...

    The header is the last line that has a name for each column. A comment serves only if no other line does.
    """
    width = len(numeric)
    names = [str(index) for index in range(width)]
    headers = []  # the numbers of the lines that could be the header, other than comments
    for line in above:
        found = _names_in(line, separator, width, is_last=line is above[-1])
        if found and not line.is_comment:
            names = found
            headers.append(line.number)
        elif found and not headers:
            names = found

    # With blanks for separators, any title may have as many words as the table has columns.
    may_be_a_title = separator == BLANKS and any(map(_NAME.match, names))
    if len(headers) > 1 and not may_be_a_title:
        texts = list(filter(is_text, _numeric_cells(names, numeric)))
        reason = f", as {texts[0][:40]!r} is not a number" if texts else ""
        cause = f"lines {headers[-2]} and {headers[-1]} both look like the header{reason}"
        raise HepadError(f"{cause}; mend or remove one, or start it with #")
    for line in reversed(above):
        if headers and line.number > headers[-1] and not line.is_comment:
            raise HepadError(f"line {line.number} is neither the header nor a row of {width} cells; mend or remove it")
    return names


def _names_in(line: Line, separator: str, width: int, *, is_last: bool) -> list[str] | None:
    """Return the line's cells if they could be the header, and otherwise None.

    Only the line just above the data (`is_last`) may leave columns after the first unnamed. Further up, such a line is
    a title that a spreadsheet has filled with empty cells.
    """
    if line.is_comment:
        line = Line(line.number, line.text.lstrip("# "))
    names = line.cells(separator)
    if is_last and separator == BLANKS and width > 2 and len(names) == width - 1:
        names = ["", *names]  # R writes no header above its row names
    while len(names) > width and not names[-1]:
        names.pop()
    return names if len(names) == width and (is_last or all(names[1:])) else None
