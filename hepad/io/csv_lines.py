"""Divide a text table into its rows, and a row into its cells.

pyarrow splits and converts the bulk of a table. It knows neither comments nor rows of bare separators, and it cannot
tell on which line of the file a row stood, so the rows are picked out here first.
"""

import csv
import re
from collections.abc import Iterator
from typing import IO, NamedTuple

from hepad.core.errors import HepadError
from hepad.io.damage import damaged_if

BLANKS = " "
"""The separator of tables whose cells are set apart by any run of blanks."""

_MAX_LINE = 1 << 24
_EMPTY = re.compile(r'[\s,;|"]*')
_SPREADSHEET_ERRORS = ("#N/A", "#DIV", "#NUM", "#REF", "#VAL")


class Line(NamedTuple):
    """One row as text, with the number (from 1) of the file's line on which it starts."""

    number: int
    text: str

    @property
    def is_comment(self) -> bool:
        """Whether it starts with #, other than as a spreadsheet's error value does."""
        return self.text.startswith("#") and not self.text.upper().startswith(_SPREADSHEET_ERRORS)


def lines(file: IO[str], name: str, bare: list[int] | None = None) -> Iterator[Line]:
    """Yield the rows that are not empty. A row goes on over several lines while a quote is open.

    `name` is the file's, for messages. The line numbers of rows that hold only separators are appended to `bare`.
    """
    number = 0
    while text := file.readline(_MAX_LINE):
        first = number = number + 1
        is_open = '"' in text and text.count('"') % 2 == 1 and not text.startswith("#")
        while is_open and len(text) < _MAX_LINE:
            if not (more := file.readline(_MAX_LINE)):
                raise HepadError(f"{name}: line {first} opens a quote that never closes; close or remove it")
            text += more
            number += 1
            is_open = more.count('"') % 2 == 0
        if len(text) >= _MAX_LINE:
            cause = f"line {first} is longer than {_MAX_LINE:,} characters"
            raise HepadError(f"{name}: {cause}; check that this is a table, and that its quotes are closed")
        if not _EMPTY.fullmatch(text):
            yield Line(first, text.rstrip("\n"))
        elif bare is not None and text.strip(" \n"):
            bare.append(first)


def cells(text: str, separator: str) -> list[str]:
    """Return the cells of one row, without their quotes and outer blanks.

    >>> cells('1, "two, three" ,4', ",")
    ['1', 'two, three', '4']
    """
    text = " ".join(text.split()) if separator == BLANKS else text.replace("\n", " ")
    with damaged_if(csv.Error):
        row = next(csv.reader([text], delimiter=separator, skipinitialspace=separator != "\t"))
    return [cell.strip() for cell in row]
