"""The store of small results, such as toys and fits: a JSON file with a checksum for each."""

import json
from pathlib import Path
from typing import Any

from hepad.core import provenance
from hepad.io.outputs import atomic, remove_stale_drafts


class Checkpoints:
    """A `Store` in `folder`. If that is None, nothing is kept."""

    def __init__(self, folder: Path | None) -> None:
        self._folder = folder
        if folder is not None:
            remove_stale_drafts(folder)

    def load(self, name: str) -> Any:
        """Return the result that is stored under `name`, or None if it is absent or damaged."""
        if self._folder is None:
            return None
        try:
            record = json.loads((self._folder / f"{name}.json").read_bytes())
            is_intact = record["check"] == provenance.digest([name, record["result"]])
        except (OSError, ValueError, KeyError, TypeError, RecursionError):
            return None
        return record["result"] if is_intact else None

    def save(self, name: str, result: Any) -> Any:
        """Store `result` under `name`, and return it in JSON's types, so that a fresh result equals a resumed one."""
        result = provenance.plain(result)
        if self._folder is not None:
            record = provenance.record("checkpoint", result=result, check=provenance.digest([name, result]))
            with atomic([self._folder / f"{name}.json"], shared=True) as (draft,):
                draft.write_text(provenance.to_json(record), encoding="utf-8")
        return result
