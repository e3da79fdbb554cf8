"""The note by which a later search knows that a folder holds nothing but the demo's search.

`search` is also the name that users give their own first search in the demo's folder. That search may replace the
demo's without --force, since `hepad demo` can make it again at any time.
"""

import hashlib
from contextlib import suppress
from pathlib import Path

from hepad.io.outputs import atomic

NOTE = "demo.txt"


def leave_note(folder: Path) -> None:
    """Mark the files that are now in the folder as the demo's."""
    with atomic([folder / NOTE]) as (draft,):
        draft.write_bytes(_note_for(folder))


def is_the_demos(folder: Path) -> bool:
    """Return whether the demo wrote the search in this folder, and nobody has changed it since."""
    with suppress(OSError):
        return (folder / NOTE).read_bytes() == _note_for(folder)
    return False


def _note_for(folder: Path) -> bytes:
    digest = hashlib.sha256()
    for path in sorted(folder.iterdir()):
        if path.is_file() and path.name != NOTE and not path.name.startswith("."):  # locks and drafts are hidden
            digest.update(path.name.encode() + path.read_bytes())
    text = "hepad demo wrote this folder. While its files are unchanged, hepad search replaces them without --force."
    return f"{text}\nformat 1, sha256 {digest.hexdigest()}\n".encode()
