"""Finished pieces of a long run, each in a small JSON file named by the hash of all that decides it."""

from pathlib import Path
from typing import Any

from hepad.core import provenance
from hepad.io.outputs import atomic, remove_stale_drafts


class Checkpoints:
    """Without a folder, nothing is kept. A damaged file counts as absent, so its piece is computed again."""

    def __init__(self, folder: Path | None) -> None:
        self._folder = folder
        if folder is not None:
            remove_stale_drafts(folder)

    def get(self, key: str) -> Any:
        if self._folder is None:
            return None
        path = self._folder / f"{key}.json"
        try:
            record = provenance.parse(path.read_bytes(), str(path)) or {}
        except OSError:
            return None
        return record.get("result") if record.get("check") == provenance.digest([key, record.get("result")]) else None

    def put(self, key: str, result: Any, **settings: Any) -> Any:
        """Returns the result as `get` will give it."""
        result = provenance.plain(result)
        if self._folder is not None:
            record = provenance.record("checkpoint", **settings, result=result, check=provenance.digest([key, result]))
            with atomic([self._folder / f"{key}.json"], shared=True) as (draft,):
                draft.write_text(provenance.to_json(record), encoding="utf-8")
        return result
