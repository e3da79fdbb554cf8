"""Tell a table from HEPData by its first lines."""

import re
from pathlib import Path
from typing import Literal

_HEAD_BYTES = 1 << 16
_CSV = re.compile(r'^\s*"?#: (table_doi|name|data_file):', re.MULTILINE)
_YAML = re.compile(r"""^["']?((in)?dependent_variables|data_file)["']? *:""", re.MULTILINE)


def hepdata_kind(path: str) -> Literal["csv", "yaml"] | None:
    """Return the format in which HEPData wrote a file, or None if it is no such file or cannot be read."""
    try:
        if not Path(path).expanduser().is_file():
            return None
        with Path(path).expanduser().open(encoding="utf-8-sig", errors="replace") as file:
            head = file.read(_HEAD_BYTES)
    except (OSError, RuntimeError):
        return None
    if "\0" in head:
        return None
    if _CSV.search(head):
        return "csv"
    return "yaml" if _YAML.search(head) else None
