"""The record of what made a file, and its JSON form."""

import hashlib
import json
import math
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np

from hepad.core.errors import HepadError

FORMAT = 1
"""The version of the tables, histograms and JSON files that hepad writes. Model files have their own."""

_LIBRARIES = ("hepad", "numpy", "awkward", "fastjet", "numba", "scikit-learn", "uproot")

Record = dict[str, Any]


def record(kind: str, **details: Any) -> Record:
    """Return the record of a file of this `kind`. It holds no time and no host, so equal work gives equal records."""
    return plain({"format": FORMAT, "kind": kind, **details, "versions": versions()})


def parse(text: str | bytes, file: str) -> Record | None:
    """Return the record in the `text` of a `file`'s metadata, or None if hepad did not write that text."""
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
    """Return `value` in JSON's types. NaN and infinity become None, and what has no such form becomes its text."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, dict):
        return {str(key): plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if value is None or isinstance(value, str | int):
        return value
    return str(value)


def to_json(value: Any, indent: int | None = None) -> str:
    """Return `value` as JSON, on one line unless an `indent` is given."""
    return json.dumps(plain(value), indent=indent)


def digest(value: Any) -> str:
    """Return a hash of the JSON form of `value`."""
    return hashlib.sha256(to_json(value).encode()).hexdigest()[:32]


@cache
def versions() -> dict[str, str]:
    """Return the versions of hepad and of its main libraries."""
    return {name: version(name) for name in _LIBRARIES}


@cache
def source_digest() -> str:
    """Return a hash of all of hepad's source. It is the same wherever that source is installed."""
    source = hashlib.sha256()
    for path in sorted(Path(__file__).parents[1].rglob("[!.]*.py")):
        source.update(path.read_bytes())
    return source.hexdigest()
