"""Run the command that was chosen.

Each command's file is imported only then, since together they load libraries for seconds. None imports this file.
"""

from argparse import Namespace
from collections.abc import Callable
from functools import partial

from hepad.cli import demo
from hepad.cli.report import Report


def run_command(options: Namespace) -> Report:
    """Run the command of these parsed `options`."""
    return command_named(options.command)(options)


def command_named(name: str) -> Callable[[Namespace], Report]:
    """Load a command, and return the function that runs it."""
    match name:
        case "demo":
            return partial(demo.run, run_command=run_command)
        case "download":
            from hepad.cli.download import run
        case "inspect":
            from hepad.cli.inspect import run
        case "features":
            from hepad.cli.features import run
        case "split":
            from hepad.cli.split import run
        case "train":
            from hepad.cli.train import run
        case "score":
            from hepad.cli.score import run
        case "evaluate":
            from hepad.cli.evaluate import run
        case "export":
            from hepad.cli.export import run
        case "study":
            from hepad.cli.study import run
        case "search":
            from hepad.cli.search import run
        case "confirm":
            from hepad.cli.confirm import run
        case "limit":
            from hepad.cli.limit import run
    return run
