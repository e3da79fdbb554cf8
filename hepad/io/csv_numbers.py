"""Numbers as spreadsheets in any country write them: 1234.5, 1,234.5, 1.234,5, 1 234,5 or 1'234.5."""

import math
import re
from collections.abc import Iterable, Sequence

import numpy as np

from hepad.core.errors import HepadError

MISSING = ("", "na", "n/a", "#n/a", "nan", "-nan", "null", "none", "<na>")
FLAGS = {"true": True, "false": False}

_GAPS = "'’ \xa0\u202f"  # apostrophes and blanks, which can only stand between thousands
_LIKE_A_NUMBER = re.compile(rf"[-+−]?((\d[\d.,{_GAPS}]*|[.,]\d+)(e[-+−]?\d+)?|inf(inity)?)")
_GROUPED = re.compile(rf"[-+]?[1-9]\d{{0,2}}(?P<thousands>[,{_GAPS}])\d{{3}}(\1\d{{3}})*(\.\d*)?")
_WHOLE = re.compile(r"[-+]?(\d{1,20}|\d{16,20}\.0*)")  # from 16 digits on, a float cannot hold every whole number
_MARK = re.compile(r"[.,]\d")
_TYPES = (np.bool_, np.int64, np.uint64, np.float64)


def is_text(cell: str) -> bool:
    """Tell whether a cell is neither a number in any notation, nor a flag, nor a mark for a missing value."""
    cell = cell.lower()
    return not (cell in MISSING or cell in FLAGS or _LIKE_A_NUMBER.fullmatch(cell))


def to_number(cell: str, decimal: str) -> bool | int | float | None:
    """Return what a cell means if `decimal` is the decimal mark, or None if it is then no number.

    >>> to_number("1.234,5", ","), to_number("1,234", "."), to_number("1.5", ",")
    (1234.5, 1234, None)
    """
    cell = cell.lower().replace("−", "-")
    if cell in MISSING:
        return math.nan
    if cell in FLAGS:
        return FLAGS[cell]
    if decimal == ",":
        cell = cell.translate(str.maketrans(".,", ",."))
    if grouped := _GROUPED.fullmatch(cell):
        cell = cell.replace(grouped["thousands"], "")
    if _WHOLE.fullmatch(cell):
        return int(cell.partition(".")[0])
    try:
        return None if "_" in cell else float(cell)  # Python would take 12_3 for 123
    except ValueError:
        return None


def decimal_mark(cells: Iterable[str], separator: str) -> str:
    """Return the decimal mark, "." or ",", that these cells use. Refuse them if they use both, or leave it open."""
    examples, unclear = {}, []
    for cell in sorted(set(filter(_MARK.search, cells))):
        with_point, with_comma = to_number(cell, "."), to_number(cell, ",")
        if with_point is not None and with_comma is None and "." in cell:
            examples["."] = cell
        elif with_comma is not None and with_point is None and "," in cell:
            examples[","] = cell
        elif with_point is not None and with_comma is not None:
            unclear.append(cell)
    if len(examples) > 1:
        raise HepadError(f"'{examples['.']}' and '{examples[',']}' have different decimal marks; use one throughout")
    if examples:
        return next(iter(examples))
    # Programs write 1.234 for a fraction. It is in doubt only with semicolons, which come with the decimal comma.
    if unclear and (separator == ";" or any("," in cell for cell in unclear)):
        remedy = "save it with commas between cells, decimal points and no thousands separators"
        raise HepadError(f"the mark in '{unclear[0]}' could be a decimal or a thousands separator; {remedy}")
    return "."


def narrowest_type(numbers: Sequence[float | None]) -> type:
    """Return the narrowest type that a column may have if it starts with these numbers."""
    kinds = set(map(type, numbers))
    if kinds == {bool}:
        return np.bool_
    # A column of 1.0 and 2.0 was written as floats and stays so, unless it holds ids that a float would round.
    has_long_ids = any(isinstance(number, int) and abs(number) >= 10**15 for number in numbers)
    return np.int64 if kinds in ({int}, {int, bool}) or has_long_ids else np.float64


def widened(kind: type, numbers: Sequence[float | None]) -> type:
    """Return the first type, from `kind` on, that holds all these numbers exactly, or else float64."""
    for wider in _TYPES[_TYPES.index(kind) :]:
        if all(holds(wider, number) for number in numbers):
            return wider
    return np.float64


def holds(kind: type, number: float | None) -> bool:
    """Tell whether the NumPy type `kind` holds a number exactly."""
    try:
        return number is not None and (kind(number).item() == number or math.isnan(kind(number)))
    except (OverflowError, ValueError):  # it is out of an integer's range, or NaN
        return False
