"""Outputs that appear whole or not at all, and never in place of an input."""

import os
import secrets
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from hepad.core.errors import HepadError


def check_free(outputs: Iterable[Path], inputs: Iterable[str | Path], *, force: bool) -> None:
    """Refuse, before any work is done, outputs that would destroy something."""
    taken = [output for output in outputs if output.exists()]
    sources = [Path(path) for path in inputs if Path(path).exists()] if taken else []
    for output in taken:
        if any(map(output.samefile, sources)):
            raise HepadError(f"{output}: it is also an input, which is never overwritten; choose another --output")
        if not output.is_file():
            raise HepadError(f"{output}: it is a folder or a device; give --output the name of a file")
    if taken and not force:
        raise HepadError(f"{taken[0]}: it exists; choose another --output, or replace it with --force")


@contextmanager
def atomic(outputs: Sequence[Path]) -> Iterator[list[Path]]:
    """Hidden files to write in. They take the outputs' names if the block succeeds, and are removed if it fails."""
    drafts = [output.with_name(f".{output.name[:100]}.{secrets.token_hex(4)}.part") for output in outputs]
    new_folders = {folder for output in outputs for folder in output.parents if not os.path.lexists(folder)}
    try:
        for draft in drafts:
            draft.parent.mkdir(parents=True, exist_ok=True)
            draft.touch(exist_ok=False)
        yield drafts
        for draft in drafts:
            with draft.open("rb+") as file:
                os.fsync(file.fileno())
        for draft, output in zip(drafts, outputs, strict=True):
            draft.replace(output)
    except BaseException as error:
        for draft in drafts:
            with suppress(OSError):
                draft.unlink()
        for folder in sorted(new_folders, reverse=True):
            with suppress(OSError):
                folder.rmdir()
        if isinstance(error, OSError):
            cause = os.strerror(error.errno) if error.errno else str(error)
            raise HepadError(f"{outputs[0]}: it cannot be written ({cause}); choose another --output") from error
        raise
