"""The inputs that a user names, and the columns that they share."""

from collections.abc import Sequence
from typing import Any

from hepad.checks.inputs import without_empty_files
from hepad.features.preparation import Preparation
from hepad.io.inputs import expand, is_paths


def tables_of(given: Any, tree: str | None) -> list[Any]:
    """Return the files that paths, globs or lists name, or else the one table in memory."""
    return without_empty_files(expand(given, tree)) if is_paths(given) else [given]


def shared_columns(tables: Sequence[Any], names: Sequence[str], preparation: Preparation) -> list[str]:
    """Return those of the names that are columns of numbers in all the tables."""
    for given in tables:
        with preparation.open(given) as table:
            names = [name for name in names if table.has(name) and table.column(name).is_number]
    return list(names)
