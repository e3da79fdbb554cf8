"""Locks by which runs, in any processes, keep out of each other's outputs."""

import errno
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

_NO_LOCKS_HERE = (errno.ENOSYS, errno.ENOLCK, errno.ENOTSUP)


class LockedByAnother(Exception):
    """Another run holds the lock."""


@contextmanager
def locked(path: Path, *, wait: float) -> Iterator[bool]:
    """Hold the lock file `path` during the block, and remove it afterwards.

    The operating system frees the lock when its process ends, however that happens, so a file left by a killed run
    stops nobody. If another run still holds the lock after `wait` seconds, `LockedByAnother` is raised.

    The block is given True, or False on a file system that has no locks. It then runs unprotected, because refusing
    would leave the users of such a file system without any way to write.
    """
    import filelock  # late, because every start of the command line imports this module

    lock = filelock.FileLock(path, fallback_to_soft=False)
    try:
        lock.acquire(timeout=wait)
    except filelock.Timeout:
        raise LockedByAnother from None
    except OSError as error:
        if error.errno not in _NO_LOCKS_HERE:
            raise
    try:
        yield lock.is_locked
    finally:
        # The file goes while it is still locked. A run that was waiting for it notices that, and makes a new one.
        with suppress(OSError):
            path.unlink()
        lock.release()
