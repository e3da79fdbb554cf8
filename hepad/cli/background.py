"""Run one of hepad's commands in a second process, while this one goes on with other work."""

import os
import subprocess
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from hepad.core.errors import HepadError

# The command is short, and would spend a tenth of its time looking for garbage among the objects of its libraries.
_PROGRAM = "import gc; gc.disable(); from hepad.cli.main import main; main()"
_ERROR = "hepad: error: "


@contextmanager
def in_background(words: Sequence[str]) -> Iterator[Callable[[], str]]:
    """Start `hepad` with these words, and give a function that waits for it and returns what it printed.

    That function raises the command's error, if it had one. Leaving the block ends a command that still runs.
    """
    # The same search path, and -P to keep the working folder off it, make sure that it imports this very hepad.
    path = os.pathsep.join(entry or "." for entry in sys.path)
    with subprocess.Popen(
        [sys.executable, "-P", "-c", _PROGRAM, *words],
        env=os.environ | {"PYTHONPATH": path, "PYTHONIOENCODING": "utf-8"},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        encoding="utf-8",
        process_group=0,  # Ctrl-C reaches only this process, so the command is interrupted once, below
    ) as process:
        try:
            yield lambda: _printed_by(process, words[0])
        finally:
            if process.poll() is None:
                process.terminate()
                process.communicate()  # it removes its drafts before it ends


def _printed_by(process: "subprocess.Popen[str]", verb: str) -> str:
    results, messages = process.communicate()
    if process.returncode == 0:
        print(messages, end="", file=sys.stderr)
        return results.rstrip()
    if errors := [line.removeprefix(_ERROR) for line in messages.splitlines() if line.startswith(_ERROR)]:
        raise HepadError(errors[-1])
    raise HepadError(f"the process of 'hepad {verb}' died with status {process.returncode}; try again with `jobs=1`")
