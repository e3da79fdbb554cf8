"""The `hepad` command: parse, run a command, and turn every expected failure into one line."""

import _thread
import gc
import logging
import os
import signal
import sys
import threading
import warnings
from collections.abc import Callable, Sequence
from functools import cache
from types import FrameType
from typing import Any, NoReturn

import hepad
from hepad.cli.commands import command_named
from hepad.cli.parser import parser
from hepad.cli.wording import with_flags
from hepad.core.errors import HepadError
from hepad.core.forks import allow_forks
from hepad.core.provenance import to_json

_BAD_INPUT = 2


def run(arguments: Sequence[str], when_loaded: Callable[[], object] = lambda: None) -> int:
    """Run a command line, and return its exit status. `when_loaded` is called once the command's code is imported."""
    log, handler = logging.getLogger("hepad"), logging.StreamHandler()
    log.addHandler(handler)
    log.setLevel(logging.INFO)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("always", hepad.HepadWarning)
            say_once = cache(_say)
            warnings.showwarning = lambda message, *_, **__: say_once(f"warning: {message}")
            options = parser().parse_args(arguments or ["--help"])
            command = command_named(options.command)
            when_loaded()
            report = command(options)
    except (HepadError, MemoryError) as error:
        if _signals:
            raise KeyboardInterrupt from error
        _say(f"error: {error}" if isinstance(error, HepadError) else "error: out of memory; use fewer `jobs=` or rows")
        return _BAD_INPUT
    finally:
        log.removeHandler(handler)
    print(to_json(report.result, indent=2) if options.json else report.text)
    return 0


def main() -> NoReturn:
    """Run this process's command line and exit. Ctrl-C and SIGTERM end it with one line, and leave no draft."""
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, _interrupt)
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    sys.unraisablehook = _interrupt_again
    # BLAS starts a spinning thread for each core in each worker, and hepad has no use for them.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    allow_forks()
    gc.disable()  # until the libraries are loaded
    try:
        status = run(sys.argv[1:], when_loaded=_collect_garbage_again)
        sys.stdout.flush()
    except BrokenPipeError:  # the reader of the results has seen enough
        os._exit(128 + signal.SIGPIPE)
    except BaseException:
        if not _signals:  # libraries wrap the interruption in errors of their own
            raise
        _say("interrupted; no unfinished output was written")
        status = 128 + _signals[0]
    if status and threading.active_count() > 1:
        os._exit(status)  # do not wait for members that are still training
    gc.freeze()  # spares the last collection
    sys.exit(status)


def _collect_garbage_again() -> None:
    """Let the collector run, but not among the libraries' objects, which are many and are no garbage."""
    gc.freeze()
    if sys.argv[1:2] != ["demo"]:  # that is short, and would spend a tenth of its time among the compiler's objects
        gc.enable()
    if sys.argv[1:2] == ["search"]:  # it loads more libraries as it goes, and keeps most of what it makes
        gc.set_threshold(20_000, 10, 20)


_signals: list[int] = []


def _interrupt(number: int, frame: FrameType | None) -> None:
    _signals.append(number)
    raise KeyboardInterrupt


def _interrupt_again(unraisable: Any) -> None:
    """Python drops an interruption that lands in a destructor or in a callback from C, as it can while compiling."""
    if issubclass(unraisable.exc_type, KeyboardInterrupt):
        threading.Timer(0.02, _thread.interrupt_main).start()
    elif not _signals:
        sys.__unraisablehook__(unraisable)


def _say(message: str) -> None:
    line = "".join(character if character.isprintable() else " " for character in with_flags(message))
    print(f"hepad: {line}", file=sys.stderr, flush=True)
