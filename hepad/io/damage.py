"""Report a damaged file in one line, without passing off hepad's own bugs as damage.

An error counts as damage in two cases only:

- It was raised inside one of the libraries that read files. They raise errors of all kinds on bytes that they do not
  expect, so it is the place that tells, and not the kind.
- One of hepad's checks found it, and said so by raising `Damaged`.

Any other error is a bug, and goes on with its traceback.
"""

import traceback
from collections.abc import Iterator
from contextlib import contextmanager

from hepad.core.errors import HepadError

_READERS = ("uproot", "h5py", "pyarrow", "zipfile", "gzip", "json", "pickletools", "pydantic")


class Damaged(Exception):
    """A check has found that a file is not as its format requires. The message says how."""


@contextmanager
def damage_reported(file: str) -> Iterator[None]:
    """Turn damage that is found in the block into a `HepadError` that names the file."""
    try:
        yield
    except (HepadError, MemoryError, Warning):
        raise
    except Exception as error:
        # uproot wraps what is raised while it waits for a server.
        if isinstance(error.__cause__, HepadError) and not isinstance(error, Damaged):
            raise error.__cause__ from None
        if not isinstance(error, Damaged | OSError) and _library_that_raised(error) not in _READERS:
            raise
        detail = " ".join(str(error).split())[:120] or type(error).__name__
        raise HepadError(f"{file}: it is truncated or damaged ({detail}); copy or make it again") from error


@contextmanager
def damaged_if(*kinds: type[Exception]) -> Iterator[None]:
    """Take these kinds of error as damage, around the few lines that look up or convert something from the file.

    >>> with damage_reported("model.xml"), damaged_if(ValueError):
    ...     int("many")
    Traceback (most recent call last):
    hepad.core.errors.HepadError: model.xml: it is truncated or damaged (invalid literal for int() with base 10: 'many'); copy or make it again
    """  # noqa: E501
    try:
        yield
    except kinds as error:
        raise Damaged(f"it lacks {error}" if isinstance(error, KeyError) else str(error)) from error


def _library_that_raised(error: Exception) -> str | None:
    """Return the package that hepad's code had last called when the error arose, or None if it arose in that code."""
    library = None
    for frame, _ in traceback.walk_tb(error.__traceback__):
        package = frame.f_globals.get("__name__", "").partition(".")[0]
        if package == "hepad":
            library = None
        elif library is None and package not in ("functools", "contextlib"):  # which only pass a call on
            library = package
    return library
