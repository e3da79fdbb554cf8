"""The record of what made a file, and its JSON form."""

import hashlib
import json
import math
from functools import cache
from importlib.metadata import version
from typing import Any

import numpy as np

from hepad.core.errors import HepadError

FORMAT = 1
"""The version of the tables, histograms and JSON files that hepad writes. Model files have their own."""

_LIBRARIES = ("hepad", "numpy", "awkward", "fastjet", "numba", "scikit-learn", "uproot")

Record = dict[str, Any]


def record(kind: str, **details: Any) -> Record:
    """It holds no time and no host, so that equal work gives equal records."""
    return plain({"format": FORMAT, "kind": kind, **details, "versions": _versions()})


def parse(text: str | bytes, file: str) -> Record | None:
    """The record in a file's metadata, or None if that text is not one of hepad's."""
    try:
        found = json.loads(text)
        if "hepad" not in found["versions"]:
            return None
        newer = found["format"] > FORMAT
    except (ValueError, KeyError, TypeError, RecursionError):
        return None
    if newer:
        raise HepadError(f"{file}: a newer hepad wrote it, in format {found['format']}; upgrade hepad")
    return found


def plain(value: Any) -> Any:
    """`value` in JSON's types. NaN and infinity become None, and what has no such form becomes its text."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, dict):
        return {str(key): plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    return value if value is None or isinstance(value, str | int) else str(value)


def to_json(value: Any, indent: int | None = None) -> str:
    return json.dumps(plain(value), indent=indent)


def key(*decisive: Any) -> str:
    """Return a name for stored work, which changes with what decides the work and with the libraries that do it.

    A new release of hepad keeps the name, so that finished work survives an upgrade. Code that changes a stored result
    must therefore add something to `decisive`, such as a revision number.
    """
    return digest([decisive, _versions() | {"hepad": "0.1.0"}])


@cache
def _versions() -> dict[str, str]:
    return {name: version(name) for name in _LIBRARIES}


def digest(value: Any) -> str:
    return hashlib.sha256(to_json(value).encode()).hexdigest()[:32]
