"""Numbers as spreadsheets in any country write them: 1234.5, 1,234.5, 1.234,5, 1 234,5 or 1'234.5."""

import re
from collections.abc import Iterable, Sequence
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from hepad.core.errors import HepadError

_MISSING = ("", "na", "n/a", "#n/a", "nan", "-nan", "null", "none", "<na>")
_SIGN = "[-+−]?"
_GAPS = "'’ \xa0\u202f"  # apostrophes and blanks, which can only stand between thousands
_NUMBER = re.compile(rf"{_SIGN}((\d[\d.,{_GAPS}]*|[.,]\d+)(e{_SIGN}\d+)?|inf(inity)?)|true|false", re.IGNORECASE)
_UNCLEAR_MARK = re.compile(rf"{_SIGN}[1-9]\d{{0,2}}[.,]\d{{3}}")  # 1.234 could also be 1234
# The last point or comma is the decimal mark if no mark stands before it, or only marks of the other kind.
_DECIMAL_MARK = re.compile(rf"{_SIGN}(?:[\d{_GAPS}]*|[\d.]+(?=,)|[\d,]+(?=\.))(?P<mark>[.,])\d+(?:[eE].+)?")
_WHOLE = re.compile(r"-?\d{1,20}")
_LONG_WHOLE = re.compile(r"-?\d{16,20}(\.0*)?")  # from 16 digits on, a float cannot hold every whole number


def is_text(cell: str) -> bool:
    """Tell whether a cell is neither a number in any notation, nor a flag, nor a mark for a missing value."""
    return cell.lower() not in _MISSING and not _NUMBER.fullmatch(cell)


def decimal_mark(cells: Iterable[str], separator: str, file: str) -> str:
    """Return the decimal mark, "." or ",", that these cells use. Refuse the file if they use both, or leave it open.

    >>> decimal_mark(["1.234", "0,5"], ";", "table.csv")
    ','
    """
    examples, unclear = {}, []
    for cell in sorted(set(cells)):
        if _UNCLEAR_MARK.fullmatch(cell):
            unclear.append(cell)
        elif match := _DECIMAL_MARK.fullmatch(cell):
            examples[match["mark"]] = cell
    if len(examples) > 1:
        cause = f"'{examples['.']}' and '{examples[',']}' have different decimal marks"
        raise HepadError(f"{file}: {cause}; use one throughout")
    if examples:
        return next(iter(examples))
    # Programs write 1.234 for a fraction. It is in doubt only with semicolons, which come with the decimal comma.
    if unclear and (separator == ";" or any("," in cell for cell in unclear)):
        remedy = "save it with commas between cells, decimal points and no thousands separators"
        raise HepadError(f"{file}: the mark in '{unclear[0]}' could be a decimal or a thousands separator; {remedy}")
    return "."


def exact_types(sample: Sequence[str], decimal: str) -> list[Any]:
    """Return the Arrow types, other than float, that a column with these first cells may have, the best first."""
    if not sample:
        return []
    if all(cell.lower() in ("true", "false") for cell in sample):
        return [pa.bool_()]
    plain = _in_plain_notation(pa.array(sample, pa.string()), decimal).to_pylist()
    # A column of 1.0 and 2.0 was written as floats and stays so, unless it holds ids that a float would round.
    if all(map(_WHOLE.fullmatch, plain)) or any(map(_LONG_WHOLE.fullmatch, plain)):
        return [pa.int64(), pa.uint64()]
    return []


def parsed(texts: Any, kind: Any, decimal: str) -> Any:
    """Return an Arrow array of texts as the Arrow type `kind`, or None if any of them is not of that type."""
    could_misread = kind == pa.float64() and decimal == ","  # Arrow would take the 1.234 that means 1234 for a fraction
    if not could_misread and (values := _cast(texts, kind)) is not None:
        return values
    plain = _in_plain_notation(texts, decimal)
    return _cast(pc.replace_substring_regex(plain, r"\.0*$", "") if pa.types.is_integer(kind) else plain, kind)


def first_rounded(texts: Any, floats: Any, decimal: str) -> int | None:
    """Return the position of the first whole number among the texts that its float does not hold exactly, if any."""
    large = pc.indices_nonzero(pc.greater_equal(pc.abs(floats), 2.0**53))
    if not len(large):
        return None
    plain = _in_plain_notation(texts.take(large), decimal).to_pylist()
    for position, text, value in zip(large.to_pylist(), plain, floats.take(large).to_pylist(), strict=True):
        if _LONG_WHOLE.fullmatch(text) and int(text.partition(".")[0]) != value:
            return position
    return None


def _cast(texts: Any, kind: Any) -> Any:
    try:
        return texts.cast(kind)
    except pa.ArrowInvalid:
        return None


def _in_plain_notation(texts: Any, decimal: str) -> Any:
    """Rewrite numbers with a decimal point and no thousands separators. What is no number stays unreadable."""
    texts = pc.replace_substring(pc.utf8_lower(texts), "−", "-")
    texts = pc.replace_substring_regex(texts, r"^\+(\d)", r"\1")
    thousands = "[" + ("," if decimal == "." else ".") + _GAPS + "]"
    is_grouped = pc.match_substring_regex(texts, rf"^-?[1-9]\d{{0,2}}({thousands}\d{{3}})+([{decimal}]\d*)?$")
    texts = pc.if_else(is_grouped, pc.replace_substring_regex(texts, thousands, ""), texts)
    if decimal == ",":  # a point that is still there is out of place, and must not pass for a decimal point
        texts = pc.replace_substring(pc.replace_substring(texts, ".", "?"), ",", ".")
    texts = pc.if_else(pc.equal(texts, "true"), "1", pc.if_else(pc.equal(texts, "false"), "0", texts))
    return pc.if_else(pc.is_in(texts, pa.array(_MISSING)), "nan", texts)
