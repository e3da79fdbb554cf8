"""Find out how a text table is laid out: its separator, header and decimal mark."""

import csv
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import IO, NamedTuple

from hepad.core.errors import HepadError

MISSING = ("", "na", "n/a", "#n/a", "nan", "-nan", "null", "none", "<na>")
BLANKS = " "
"""The separator of tables whose cells are set apart by any run of blanks."""

_MAX_LINE = 1 << 24
_SAMPLE_LINES, _SAMPLE_CHARACTERS = 200, 1 << 18
_EMPTY = re.compile(r'[\s,;|"]*')
_NUMBER = re.compile(r"[-+−]?((\d[\d.,'’ \xa0\u202f]*|[.,]\d+)(e[-+−]?\d+)?|inf(inity)?)|true|false", re.IGNORECASE)
_EITHER_MARK = re.compile(r"[-+−]?[1-9]\d{0,2}[.,]\d{3}")
_DECIMAL_MARK = re.compile(r"[-+−]?(?:[\d'’ \xa0\u202f]*|[\d.]+(?=,)|[\d,]+(?=\.))([.,])\d+(?:e.+)?", re.IGNORECASE)


class Line(NamedTuple):
    number: int
    text: str


@dataclass(frozen=True)
class Layout:
    separator: str
    decimal: str
    names: list[str]  # empty for a column without a header
    first_line: int  # the number of the first line of data
    sample: list[list[str]]  # the first rows
    numeric: list[bool]


def lines(file: IO[str], name: str, bare: list[int] | None = None) -> Iterator[Line]:
    """The rows that are not empty. `bare` gets the numbers of those that are, but for separators.

    A quoted cell may span lines.
    """
    number = 0
    while text := file.readline(_MAX_LINE):
        first = number = number + 1
        while '"' in text and text.count('"') % 2 and not text.startswith("#") and len(text) < _MAX_LINE:
            if not (more := file.readline(_MAX_LINE)):
                raise HepadError(f"{name}: line {first} opens a quote that never closes; close or remove it")
            text, number = text + more, number + 1
        if len(text) >= _MAX_LINE:
            raise HepadError(
                f"{name}: line {first} is longer than {_MAX_LINE:,} characters; check that this is a table"
            )
        if not _EMPTY.fullmatch(text):
            yield Line(first, text.rstrip("\n"))
        elif bare is not None and text.strip(" \n"):
            bare.append(first)


def is_comment(line: Line) -> bool:
    return line.text.startswith("#") and not line.text.upper().startswith(("#N/A", "#DIV", "#NUM", "#REF", "#VAL"))


def cells(text: str, separator: str) -> list[str]:
    text = " ".join(text.split()) if separator == BLANKS else text.replace("\n", " ")
    return [cell.strip() for cell in next(csv.reader([text], delimiter=separator, skipinitialspace=separator != "\t"))]


def find_layout(file: IO[str], name: str) -> Layout:
    sample = _sample(lines(file, name))
    body = [line for line in sample if not is_comment(line)] or sample
    if not body:
        raise HepadError(f"{name}: it has only empty rows; check that this is the right file")
    # A title is likelier to mislead than the last lines are.
    tail = body[len(body) // 2 :]
    separator = next((mark for mark in "\t;|," if _usual_width(tail, mark) > 1), BLANKS)
    width = _usual_width(tail, separator)
    full = [row for line in tail if len(row := cells(line.text, separator)) == width]
    numeric = [2 * sum(map(_is_text, column)) <= len(column) for column in zip(*full, strict=True)]

    start = next((line.number for line in body if _is_data(cells(line.text, separator), numeric)), None)
    if start is None:
        if width == 1 or (len(body) > 1 and len(cells(body[-2].text, separator)) == width):
            raise HepadError(f"{name}: it is text, but not a table of numbers; check that this is the right file")
        start, numeric = sample[-1].number + 1, [True] * width
    rows = [cells(line.text, separator) for line in body if line.number >= start]
    names = _header([line for line in sample if line.number < start], separator, width, name)
    numbers = {cell for row in rows for cell, is_numeric in zip(row, numeric, strict=False) if is_numeric}
    return Layout(separator, _decimal_mark(numbers, separator, name), names, start, rows, numeric)


def _sample(rows: Iterator[Line]) -> list[Line]:
    sample, size = [], 0
    for line in rows:
        sample.append(line)
        size += 0 if is_comment(line) else max(len(line.text), _SAMPLE_CHARACTERS // _SAMPLE_LINES)
        if (size > _SAMPLE_CHARACTERS and len(sample) >= 20) or len(sample) > 100 * _SAMPLE_LINES:
            break
    return sample


def _usual_width(rows: Sequence[Line], separator: str) -> int:
    return Counter(len(cells(line.text, separator)) for line in rows).most_common(1)[0][0]


def _is_text(cell: str) -> bool:
    return cell.lower() not in MISSING and not _NUMBER.fullmatch(cell)


def _is_data(row: list[str], numeric: list[bool]) -> bool:
    # pandas heads columns that have no names with their numbers.
    numbers = [cell for cell in row if cell.isdecimal()]
    if len(numbers) >= max(3, len(row) - 2) and numbers == [str(k) for k in range(len(numbers))]:
        return False
    filled = [cell for cell, is_numeric in zip(row, numeric, strict=False) if is_numeric and cell]
    return 2 * sum(map(_is_text, filled)) < len(filled)


def _header(above: list[Line], separator: str, width: int, name: str) -> list[str]:
    """The names in the last fitting line above the data. A comment counts only if no other line does."""
    fitting: dict[bool, list[tuple[int, list[str]]]] = {False: [], True: []}
    for line in above:
        row = cells(line.text.lstrip("# ") if is_comment(line) else line.text, separator)
        if len(row) == width - 1 and line is above[-1] and width > 2:  # R does not head its row names
            row = ["", *row] if separator == BLANKS else row
        while len(row) > width and not row[-1]:
            row.pop()
        if len(row) == width and (all(row[1:]) or line is above[-1]):
            fitting[is_comment(line)].append((line.number, row))
    plain = [line.number for line in above if not is_comment(line)]
    if len(fitting[False]) > 1 and width > 1 and separator != BLANKS:
        first, second = (number for number, _ in fitting[False][-2:])
        raise HepadError(
            f"{name}: lines {first} and {second} both look like the header; remove one, or start it with #"
        )
    if fitting[False] and fitting[False][-1][0] != plain[-1]:
        raise HepadError(
            f"{name}: line {plain[-1]} is neither the header nor a row of {width} cells; mend or remove it"
        )
    headers = fitting[False] or fitting[True]
    return headers[-1][1] if headers else [str(k) for k in range(width)]


def _decimal_mark(numbers: set[str], separator: str, name: str) -> str:
    unclear = sorted(cell for cell in numbers if _EITHER_MARK.fullmatch(cell))
    marks = {match[1]: cell for cell in sorted(numbers.difference(unclear)) if (match := _DECIMAL_MARK.fullmatch(cell))}
    if len(marks) > 1:
        raise HepadError(f"{name}: '{marks['.']}' and '{marks[',']}' have different decimal marks; use one throughout")
    if not marks and unclear and (separator == ";" or any("," in cell for cell in unclear)):
        remedy = "save it with commas between cells, decimal points and no thousands separators"
        raise HepadError(f"{name}: the mark in '{unclear[0]}' could be a decimal or a thousands separator; {remedy}")
    return next(iter(marks), ".")
