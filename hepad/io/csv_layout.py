"""Find out from its first rows how a text table is laid out: its separator, header and decimal mark.

No library is used for this. Those that guess at a layout (csv.Sniffer, CleverCSV, pandas and DuckDB) take a title for
the header, a row of units for data, or numbers with a decimal comma for text, and say nothing. Here a table is either
understood or refused with the line that is in doubt.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import IO

from hepad.core.errors import HepadError
from hepad.io.csv_lines import BLANKS, Line, cells, lines
from hepad.io.csv_numbers import decimal_mark, is_text

_SEPARATORS = "\t;|,"  # the comma is last, because it also stands within numbers
_SAMPLE_LINES, _FEWEST_SAMPLE_LINES, _SAMPLE_CHARACTERS = 200, 20, 1 << 18


@dataclass(frozen=True)
class Layout:
    """How a text table is written."""

    separator: str
    decimal: str
    names: list[str]  # empty for a column without a header
    first_line: int  # the number of the first line of data
    sample: list[list[str]]  # the cells of the first rows of data
    numeric: list[bool]  # whether each column holds numbers rather than text


def find_layout(file: IO[str], name: str) -> Layout:
    """Return the layout of the open text file, which messages call by `name`."""
    sample = _sample(lines(file, name))
    body = [line for line in sample if not line.is_comment] or sample
    if not body:
        raise HepadError(f"{name}: it has only empty rows; check that this is the right file")

    # The later half of the sample shows what a row of data looks like, as no title or header can mislead there.
    later = body[len(body) // 2 :]
    separator = next((mark for mark in _SEPARATORS if _usual_width(later, mark) > 1), BLANKS)
    numeric = _numeric_columns(later, separator)
    width = len(numeric)

    first_line = next((line.number for line in body if _is_data(cells(line.text, separator), numeric)), None)
    if first_line is None:
        ends_with_a_header = width > 1 and (len(body) == 1 or len(cells(body[-2].text, separator)) != width)
        if not ends_with_a_header:
            raise HepadError(f"{name}: it is text, but not a table of numbers; check that this is the right file")
        first_line, numeric = sample[-1].number + 1, [True] * width

    names = _header([line for line in sample if line.number < first_line], separator, numeric, name)
    rows = [cells(line.text, separator) for line in body if line.number >= first_line]
    numbers = (cell for row in rows for cell, is_numeric in zip(row, numeric, strict=False) if is_numeric)
    return Layout(separator, decimal_mark(numbers, separator, name), names, first_line, rows, numeric)


def _sample(rows: Iterator[Line]) -> list[Line]:
    """Return the first 200 rows or so, and fewer if they are very long. Comments come along, but do not count."""
    sample, size = [], 0
    for line in rows:
        sample.append(line)
        size += 0 if line.is_comment else max(len(line.text), _SAMPLE_CHARACTERS // _SAMPLE_LINES)
        if (size > _SAMPLE_CHARACTERS and len(sample) >= _FEWEST_SAMPLE_LINES) or len(sample) > 100 * _SAMPLE_LINES:
            break
    return sample


def _usual_width(rows: Sequence[Line], separator: str) -> int:
    """Return the most common number of cells in these rows."""
    return Counter(len(cells(line.text, separator)) for line in rows).most_common(1)[0][0]


def _numeric_columns(rows: Sequence[Line], separator: str) -> list[bool]:
    """Tell for each column whether at most half of its cells are text."""
    width = _usual_width(rows, separator)
    complete = [row for line in rows if len(row := cells(line.text, separator)) == width]
    return [2 * sum(map(is_text, column)) <= len(column) for column in zip(*complete, strict=True)]


def _is_data(row: list[str], numeric: list[bool]) -> bool:
    """Tell whether a row has mostly numbers where the table has its columns of numbers."""
    numbers = [cell for cell in row if cell.isdecimal()]
    if len(numbers) >= max(3, len(row) - 2) and numbers == [str(k) for k in range(len(numbers))]:
        return False  # 0, 1, 2, ... is how pandas heads columns that have no names
    filled = [cell for cell, is_numeric in zip(row, numeric, strict=False) if is_numeric and cell]
    return 2 * sum(map(is_text, filled)) < len(filled)


def _header(above: list[Line], separator: str, numeric: list[bool], file: str) -> list[str]:
    """Return the columns' names, from the lines above the data. Without a header they are 0, 1, 2, ...

    The header is the last line that has a name for each column. A comment serves only if no other line does.
    """
    width = len(numeric)
    named = [(line, _names_in(line, separator, width, is_last=line is above[-1])) for line in above]
    in_comments = [names for line, names in named if names and line.is_comment]
    headers = [(line.number, names) for line, names in named if names and not line.is_comment]
    if not headers:
        return in_comments[-1] if in_comments else [str(k) for k in range(width)]

    number, names = headers[-1]
    # With blanks for separators, any title may have as many words as the table has columns.
    if len(headers) > 1 and width > 1 and separator != BLANKS:
        texts = [cell for cell, is_numeric in zip(names, numeric, strict=True) if is_numeric and is_text(cell)]
        reason = f", as {texts[0][:40]!r} is not a number" if texts else ""
        cause = f"lines {headers[-2][0]} and {number} both look like the header{reason}"
        raise HepadError(f"{file}: {cause}; mend or remove one, or start it with #")
    if (last := [line for line in above if not line.is_comment][-1]).number != number:
        cause = f"line {last.number} is neither the header nor a row of {width} cells"
        raise HepadError(f"{file}: {cause}; mend or remove it")
    return names


def _names_in(line: Line, separator: str, width: int, *, is_last: bool) -> list[str] | None:
    """Return the line's cells if they could be the header, and otherwise None.

    Only the line just above the data (`is_last`) may leave columns after the first unnamed. Further up, such a line is
    a title that a spreadsheet has filled with empty cells.
    """
    names = cells(line.text.lstrip("# ") if line.is_comment else line.text, separator)
    if is_last and separator == BLANKS and width > 2 and len(names) == width - 1:
        names = ["", *names]  # R writes no header above its row names
    while len(names) > width and not names[-1]:
        names.pop()
    return names if len(names) == width and (is_last or all(names[1:])) else None
