"""Outputs that appear whole or not at all, and never in place of an input or of another run's result.

An output is first written as a draft: a hidden file beside it, which is renamed when it is complete. The outputs that
one `atomic` block writes into a folder are a group, and the run holds the group's lock for as long as its drafts exist.
So a second run into the same outputs is refused, and a draft whose lock is free was left by a run that was killed.

A draft is named `.NAME.….part`, and a lock `.hepad-….lock`. A killed run's drafts are removed by the next run that
writes the same output, or that writes into the same folder from the same machine. Without `flock`, runs are not kept
apart and no draft is removed.
"""

import os
import re
import secrets
import socket
import zlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from hepad.core.errors import HepadError
from hepad.io.locks import LockedByAnother, locked

_DRAFT = re.compile(r"\..*\.(?P<group>[0-9a-f]{8})-(?P<host>[0-9a-f]{8})-[0-9a-f]{8}\.part", re.DOTALL)
_GROUP_LOCK = re.compile(r"\.hepad-(?P<group>[0-9a-f]{8})\.lock")
_BRIEF_WAIT = 0.3  # seconds; a run that only clears stale drafts holds a lock for less than this
_LONG_WAIT = 600.0


def check_free(outputs: Iterable[Path], inputs: Iterable[str | Path], *, force: bool) -> None:
    """Refuse, before any work is done, outputs that would destroy something. `force` allows replacing old outputs."""
    taken = [output for output in outputs if output.exists()]
    sources = [Path(path) for path in inputs if Path(path).exists()] if taken else []
    for output in taken:
        if any(map(output.samefile, sources)):
            raise HepadError(f"{output}: it is also an input, which is never overwritten; choose another `output=`")
        if not output.is_file():
            raise HepadError(f"{output}: it is a folder or a device; give `output=` the name of a file")
    if taken and not force:
        raise HepadError(f"{taken[0]}: it exists; choose another `output=`, or replace it with `force=True`")


@contextmanager
def claimed(folder: Path) -> Iterator[None]:
    """Keep an output folder for this run alone, and refuse to start if another run has claimed it.

    Check that the outputs are free inside the block, since the other run may have only just finished. The folder is
    made if need be, and removed again if it is still empty at the end. Claims do not nest: a second claim of one folder
    is refused also within one process.
    """
    with ExitStack() as stack:
        with _failure_reported(folder):
            stack.enter_context(_folder_made(folder))
            stack.enter_context(locked(folder / ".hepad.lock", wait=0))
            remove_stale_drafts(folder)
        yield


@contextmanager
def reserved(output: Path, *, wait: float = _BRIEF_WAIT) -> Iterator[bool]:
    """Make the output's folder and hold the output's lock, or refuse if another run holds it for over `wait` seconds.

    The block is given whether the file system has locks. An `OSError` in it is reported as a failure to write.
    """
    lock = _lock_of(output.parent, _digest(output.name))
    with _failure_reported(output), _folder_made(output.parent), locked(lock, wait=wait) as has_lock:
        yield has_lock


@contextmanager
def atomic(outputs: Sequence[Path], *, force: bool = True, shared: bool = False) -> Iterator[list[Path]]:
    """Give a draft for each output. They take the outputs' names if the block succeeds, and are removed if it fails.

    Parameters
    ----------
    outputs
        The files to write.
    force
        Whether an output may replace a file. If not, one that has appeared since `check_free` is refused too.
    shared
        True for small pieces such as checkpoints, which any run would write with the same content. Another run that
        is writing the piece is then waited for, and the folder, which may be large, is not searched for stale drafts.
    """
    leaders = {output.parent: output for output in reversed(outputs)}  # the first in each folder names its group
    ending = f"{_digest(socket.gethostname())}-{secrets.token_hex(4)}.part"
    drafts = [
        output.with_name(f".{output.name[:40]}.{index}.{_digest(leaders[output.parent].name)}-{ending}")
        for index, output in enumerate(outputs)
    ]
    with ExitStack() as stack:
        for folder, leader in leaders.items():
            has_lock = stack.enter_context(reserved(leader, wait=_LONG_WAIT if shared else _BRIEF_WAIT))
            if has_lock and not shared:
                remove_stale_drafts(folder, held=_digest(leader.name))
        if not force:
            check_free(outputs, [], force=False)
        stack.callback(_remove, drafts)
        for draft in drafts:
            draft.touch(exist_ok=False)
        yield drafts
        for draft in drafts:
            with draft.open("rb+") as file:
                os.fsync(file.fileno())
        if not force:
            check_free(outputs, [], force=False)
        for draft, output in zip(drafts, outputs, strict=True):
            draft.replace(output)


def remove_stale_drafts(folder: Path, *, held: str | None = None) -> None:
    """Remove the drafts and locks that killed runs left in a folder. `held` is the group whose lock the caller has.

    Other groups are touched only if this machine wrote them. Some clusters' locks do not reach from one machine to
    another, and there a free lock does not prove that a batch job elsewhere has ended.
    """
    try:
        names = [path.name for path in folder.iterdir()]
    except OSError:  # it does not exist yet, or may be written but not listed
        return
    drafts = [match for name in names if (match := _DRAFT.fullmatch(name))]
    for group in (match["group"] for name in names if (match := _GROUP_LOCK.fullmatch(name))):
        own = [draft for draft in drafts if draft["group"] == group]
        paths = [folder / draft.string for draft in own]
        if group == held:
            _remove(paths)
        elif all(draft["host"] == _digest(socket.gethostname()) for draft in own):
            with suppress(LockedByAnother, OSError), locked(_lock_of(folder, group), wait=0) as has_lock:
                _remove(paths if has_lock else [])


def _lock_of(folder: Path, group: str) -> Path:
    return folder / f".hepad-{group}.lock"


def _digest(name: str) -> str:
    return f"{zlib.crc32(os.fsencode(name)):08x}"


def _remove(paths: Iterable[Path]) -> None:
    for path in paths:
        with suppress(OSError):
            path.unlink()


@contextmanager
def _folder_made(folder: Path) -> Iterator[None]:
    """Make a folder and its parents, and afterwards remove those of them that are new and still empty."""
    new = [place for place in (folder, *folder.parents) if not os.path.lexists(place)]
    try:
        folder.mkdir(parents=True, exist_ok=True)
        yield
    finally:
        for place in new:
            with suppress(OSError):
                place.rmdir()


@contextmanager
def _failure_reported(output: Path) -> Iterator[None]:
    try:
        yield
    except LockedByAnother:
        raise HepadError(f"{output}: another run is writing it; wait for that, or choose another `output=`") from None
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno else str(error)
        raise HepadError(f"{output}: it cannot be written ({cause}); choose another `output=`") from error
