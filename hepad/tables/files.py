"""The inputs that a user names, and the columns that they share."""

import logging
from collections.abc import Sequence
from typing import Any

from hepad.core.errors import listing
from hepad.features.preparation import Preparation
from hepad.io.inputs import expand, is_paths
from hepad.io.joining import with_rows

_log = logging.getLogger(__name__)


def tables_of(given: Any, tree: str | None) -> list[Any]:
    """Return the files that paths, globs or lists name, or else the one table in memory."""
    if is_paths(given):
        return without_empty_files(expand(given, tree))
    return [given]


def without_empty_files(inputs: Sequence[Any]) -> list[Any]:
    """Return the inputs that have rows, and name the others in the log. They are common among batch jobs' outputs."""
    kept = with_rows(inputs)
    kept_ids = set(map(id, kept))
    empty = [file.path for file in inputs if id(file) not in kept_ids]
    if empty:
        _log.info("%s: it is empty, and gives no row", listing(empty))
    return kept


def shared_columns(tables: Sequence[Any], names: Sequence[str], preparation: Preparation) -> list[str]:
    """Return those of the names that are columns of numbers in all the tables."""
    for given in tables:
        with preparation.open(given) as table:
            names = [name for name in names if table.has_numbers(name)]
    return list(names)
