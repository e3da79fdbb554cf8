"""What a command prints."""

from collections.abc import Iterable
from typing import Any, NamedTuple, Self


class Report(NamedTuple):
    """What a verb returns: its result for --json, and as text."""

    result: Any
    text: str

    @classmethod
    def of(cls, result: Any, *lines: object) -> Self:
        return cls(result, "\n".join(map(str, lines)))


def aligned(table: Iterable[list[str]]) -> list[str]:
    """Return a table's rows as lines, with each column flush right."""
    rows = list(table)
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ["  ".join(map(str.rjust, row, widths)) for row in rows]


def cut_text(cut: dict[str, Any]) -> str:
    z = "undefined" if cut["z"] is None else f"{cut['z']:.2f}"
    return (
        f"score >= {cut['threshold']!r} gives s = {cut['s']:.4g}, b = {cut['b']:.4g} +- {cut['b_error']:.2g}, Z = {z}"
    )
