"""HEPData's CSV: lines of metadata that start with "#:", and then a block with a header for each dependent variable."""

import re
from typing import NamedTuple

from hepad.core.errors import HepadError
from hepad.io.csv_layout import Line
from hepad.io.csv_numbers import decimal_mark
from hepad.io.hepdata_table import Axis, Variable

_METADATA = re.compile(r'\s*"?#(:|\s|$)')
_LAST_OF_PREAMBLE = re.compile(r'\s*"?#: data_file:')
_QUALIFIER = re.compile(r'\s*"?#: (?!(?:keyword .*|data_license|table_doi|name|description):)(.*)')


class _Block(NamedTuple):
    qualifiers: list[str]
    header: list[str]
    rows: list[list[str]]


def variables_in_csv(text: str) -> list[Variable]:
    """Return the dependent variables in the text of a file."""
    lines = [Line(number, line) for number, line in enumerate(text.split("\n"), 1)]
    # The description stands above the name of the data file, and its further lines have no mark.
    start = next((line.number for line in lines if _LAST_OF_PREAMBLE.match(line.text)), 0)
    lines = [line for line in lines[start:] if not line.has_only_empty_cells]
    body = [line for line in lines if not _METADATA.match(line.text)]
    # A spreadsheet may have saved the file again, with its own separator.
    separator = next((mark for mark in "\t;|" if all(mark in line.text for line in body)), ",")
    return [_variable(block, separator) for block in _blocks(lines, separator)]


def _blocks(lines: list[Line], separator: str) -> list[_Block]:
    blocks: list[_Block] = []
    qualifiers = []
    for line in lines:
        if _METADATA.match(line.text):
            if qualifier := _QUALIFIER.match(line.text):
                name, _, value = qualifier[1].partition(separator)
                qualifiers.append(" = ".join(part.strip(f'{separator} "') for part in (name, value)))
            continue
        cells = line.cells(separator)
        if not blocks or cells[0] == blocks[0].header[0]:
            blocks.append(_Block(qualifiers, _without_empty_end(cells, 0), []))
            qualifiers = []
            continue
        width = len(blocks[-1].header)
        cells = _without_empty_end(cells, width)
        if len(cells) != width:
            cause = f"line {line.number} has {len(cells)} cells where its header has {width}"
            raise HepadError(f"{cause}; mend it, or download the table again")
        blocks[-1].rows.append(cells)
    return blocks


def _without_empty_end(cells: list[str], least: int) -> list[str]:
    while len(cells) > least and not cells[-1]:
        cells = cells[:-1]
    return cells


def _variable(block: _Block, separator: str) -> Variable:
    """The columns are the independent variables, the dependent one, and a pair "label +", "label -" for each error."""
    names = list(block.header)
    columns = [[row[index] for row in block.rows] for index in range(len(names))]
    errors: dict[str, tuple[list[str], list[str]]] = {}
    while len(names) > 2 and names[-2].endswith("+") and names[-1].endswith("-"):
        errors = {names[-2][:-1].strip(): (columns[-2], columns[-1])} | errors
        del names[-2:], columns[-2:]

    by_name = dict(zip(names[:-1], columns[:-1], strict=True))
    axes = []
    for name, cells in by_name.items():
        stem = name[: -len(" LOW")]
        if name.upper().endswith(" LOW") and (highs := _column(by_name, f"{stem} HIGH")) is not None:
            axes.append(Axis(stem, cells, highs))
        elif not name.upper().endswith(" HIGH") and _column(by_name, f"{name} LOW") is None:
            axes.append(Axis(name, cells, cells))
    decimal = decimal_mark((cell.rstrip("%") for row in block.rows for cell in row), separator)
    return Variable(names[-1], block.qualifiers, axes, columns[-1], errors, decimal)


def _column(by_name: dict[str, list[str]], wanted: str) -> list[str] | None:
    return next((cells for name, cells in by_name.items() if name.casefold() == wanted.casefold()), None)
