"""Results go to stdout, and progress to stderr."""

import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple, Self


class Report(NamedTuple):
    """What a verb returns: its result for --json, and as text."""

    result: Any
    text: str

    @classmethod
    def of(cls, result: Any, *lines: object) -> Self:
        return cls(result, "\n".join(map(str, lines)))


@contextmanager
def progress_bar(unit: str) -> Iterator[Callable[[int, int | None], None]]:
    """A function to call with the count done and the total. The bar shows only on a terminal, to keep logs clean."""
    if not sys.stderr.isatty():
        yield lambda done, total: None
        return
    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeRemainingColumn

    columns = BarColumn(), MofNCompleteColumn(), "{task.description}", TimeRemainingColumn()
    with Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
        task = bar.add_task(unit, total=None)
        yield lambda done, total: bar.update(task, completed=done, total=total)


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
