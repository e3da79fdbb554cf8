"""The grammar of the command line. Each verb's module has `configure` and `run`."""

import argparse
from importlib import import_module
from typing import NoReturn

import hepad
from hepad.core.errors import HepadError

_VERBS = (
    "demo",
    "download",
    "inspect",
    "features",
    "split",
    "train",
    "score",
    "evaluate",
    "export",
    "study",
    "search",
    "limit",
)


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise HepadError(f"{message}; see '{self.prog} --help'")


def parser() -> argparse.ArgumentParser:
    """Return the parser of all commands. The options that it gives have the chosen command's function as `run`."""
    top = _Parser(prog="hepad", description="Find new particles without a signal model.", allow_abbrev=False)
    top.add_argument("--version", action="version", version=f"hepad {hepad.__version__}")
    verbs = top.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for name in _VERBS:
        module = import_module(f"hepad.cli.{name}")
        verb = verbs.add_parser(name, help=module.__doc__, description=module.__doc__, allow_abbrev=False)
        module.configure(verb)
        verb.set_defaults(run=module.run)
    return top
