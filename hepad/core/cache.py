"""The one way in which hepad resumes work: compute the pieces that are not stored, and store each as it ends.

A piece is stored under a name that changes with its key, with any line of hepad's source, and with the versions of the
libraries. So what other code has computed is never found, whatever version that code claims to be.
"""

from collections.abc import Callable, Generator, Sequence
from contextlib import closing
from importlib.metadata import version
from typing import Any, Generic, Protocol, TypeVar

from hepad.core import provenance

Piece = TypeVar("Piece")

# Taken on import, since hepad may be upgraded on disk while a notebook still runs the code that it has loaded.
_CODE = provenance.digest([provenance.source_digest(), provenance.versions(), version("scipy")])


class Store(Protocol):
    """Where finished pieces are kept. A result that `load` gives must be small, or else a handle to a file."""

    def load(self, name: str) -> Any:
        """Return the result that is stored under `name`, or None if it is absent or damaged."""

    def save(self, name: str, result: Any) -> Any:
        """Store `result` under `name`, whole or not at all, and return it as `load` would."""


class CachedMap(Generic[Piece]):
    """Some pieces of work, of which earlier runs may have finished any.

    Parameters
    ----------
    pieces
        The work to do, such as the numbers of some toys.
    keys
        For each piece, all that decides its result besides the code, in JSON's types.
    store
        Where results are looked for and kept.
    """

    def __init__(self, pieces: Sequence[Piece], keys: Sequence[Any], store: Store) -> None:
        self._pieces = pieces
        self._store = store
        self._names = [provenance.digest([_CODE, key]) for key in keys]
        self._results = [store.load(name) for name in self._names]
        self._missing = [index for index, result in enumerate(self._results) if result is None]

    @property
    def missing(self) -> list[Piece]:
        """The pieces that no earlier run has finished."""
        return [self._pieces[index] for index in self._missing]

    @property
    def reused(self) -> int:
        """The number of pieces that earlier runs have finished."""
        return len(self._pieces) - len(self._missing)

    def run(
        self,
        compute: Callable[[list[Piece]], Generator[Any, None, None]],
        progress: Callable[[int], object] | None = None,
    ) -> list[Any]:
        """Compute and store the missing pieces, and return the results of all pieces in their order.

        Parameters
        ----------
        compute
            It is given the missing pieces, and yields their results in order. It is not called if none is missing.
        progress
            It is called after each piece is stored, with the number of pieces that are then done.
        """
        if not self._missing:
            return self._results
        done = self.reused
        with closing(compute(self.missing)) as computed:
            for index, result in zip(self._missing, computed, strict=True):
                self._results[index] = self._store.save(self._names[index], result)
                done += 1
                if progress is not None:
                    progress(done)
        return self._results
