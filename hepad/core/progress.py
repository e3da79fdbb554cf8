"""Progress bars, for a terminal and for a notebook."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Any

from hepad.core.errors import HepadError

Progress = Callable[[int, int | None], object]
"""Called with the count that is done, and with the total if that is known."""

_SECONDS_BETWEEN_UPDATES = 0.1


def reporter(progress: Callable[..., object] | bool | None, unit: str) -> AbstractContextManager[Progress | None]:
    """Give the function to call for a user's `progress=`: that of a bar for True, and else the user's own, or None."""
    if progress is True:
        return progress_bar(unit)
    if progress is None or progress is False:
        return nullcontext()
    if not callable(progress):
        raise HepadError("`progress=` takes True for a bar, or a function of the count that is done and the total")
    return nullcontext(progress)


def progress_bar(unit: str) -> AbstractContextManager[Progress]:
    """Give a function that moves a bar. It shows only in a notebook or on a terminal, to keep logs clean."""
    if _is_notebook():
        return _notebook_bar(unit)
    if sys.stderr.isatty():
        return _terminal_bar(unit)
    return nullcontext(lambda done, total: None)


def _is_notebook() -> bool:
    ipython = sys.modules.get("IPython")
    return ipython is not None and hasattr(ipython.get_ipython(), "kernel")


@contextmanager
def _terminal_bar(unit: str) -> Iterator[Progress]:
    from rich import progress
    from rich.console import Console

    columns = progress.BarColumn(), progress.MofNCompleteColumn(), "{task.description}", progress.TimeRemainingColumn()
    with progress.Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
        task = bar.add_task(unit, total=None)
        yield lambda done, total: bar.update(task, completed=done, total=total)


@contextmanager
def _notebook_bar(unit: str) -> Iterator[Progress]:
    """The bar is HTML's own. That of rich would need ipywidgets, in the kernel and in the browser."""
    bar = _NotebookBar(unit)
    ending = "Stopped"
    try:
        yield bar.move
        ending = "Done"
    finally:
        bar.end(ending)


class _NotebookBar:
    def __init__(self, unit: str) -> None:
        from IPython.display import display

        self._unit = unit
        self._count = ""
        self._start = time.monotonic()
        self._next_update = self._start
        self._output: Any = display(_output("<progress></progress>", "Working"), raw=True, display_id=True)

    def move(self, done: int, total: int | None) -> None:
        self._count = f"{done:,} of {total:,} {self._unit}" if total else f"{done:,} {self._unit}"
        if time.monotonic() >= self._next_update:
            self._next_update = time.monotonic() + _SECONDS_BETWEEN_UPDATES
            share = f' value="{done}" max="{total}"' if total else ""
            self._output.update(_output(f"<progress{share}></progress>", self._count), raw=True)

    def end(self, ending: str) -> None:
        text = f"{ending} after {time.monotonic() - self._start:.1f} s"
        self._output.update(_output("", f"{text}: {self._count}" if self._count else text), raw=True)


def _output(bar: str, text: str) -> dict[str, str]:
    return {"text/html": f"{bar} {text}", "text/plain": text}
