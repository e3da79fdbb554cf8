"""The grammar of the command line. It loads no heavy library, so help and mistakes in flags are answered at once."""

import argparse
from typing import NoReturn

import hepad
from hepad.cli.flags import COMMANDS
from hepad.core.errors import HepadError


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise HepadError(f"{message}; see '{self.prog} --help'")


def parser() -> argparse.ArgumentParser:
    """Return the parser of all commands. The options that it gives have the chosen one's name as `command`."""
    top = _Parser(prog="hepad", description="Find new particles without a signal model.", allow_abbrev=False)
    top.add_argument("--version", action="version", version=f"hepad {hepad.__version__}")
    commands = top.add_subparsers(title="commands", dest="command", metavar="COMMAND", required=True)
    for add_flags in COMMANDS:
        summary = add_flags.__doc__
        command = commands.add_parser(add_flags.__name__, help=summary, description=summary, allow_abbrev=False)
        add_flags(command)
        if add_flags.__name__ != "inspect":  # the only command that writes nothing
            command.add_argument("--force", action="store_true", help="replace outputs that exist; inputs never are")
        command.add_argument("--json", action="store_true", help="print the result as JSON")
    return top
