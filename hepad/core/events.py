"""The rows of a search, as arrays in order of mass."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from hepad.core.arrays import Array, Floats, Ints
from hepad.core.errors import HepadError
from hepad.core.hashes import row_hashes
from hepad.core.masks import visible_rows
from hepad.core.regions import Window

_ARRAYS = ("mass", "X", "keys", "weights", "rows")


@dataclass(frozen=True, repr=False, eq=False)
class Events:
    """Events in ascending order of mass. Index it like an array to take some of them.

    Attributes
    ----------
    mass
        Each event's value of the resonant variable.
    X
        The features, with a row for each event and a column for each of `names`.
    keys
        A 64-bit number that is equal for all copies of one event. It decides the event's fold, which is the part of
        the rows that is held out of training together with it.
    weights
        Each event's weight. It is 1 for data.
    rows
        Each event's row in the input, or -1 if it was injected or generated.
    names
        The names of the features.
    """

    mass: Floats
    X: Array
    keys: Array
    weights: Floats
    rows: Ints
    names: tuple[str, ...]

    def generated(self, mass: ArrayLike, X: ArrayLike, weights: ArrayLike | None = None) -> Self:
        """Make new events with the same features as these, such as those that a template has drawn.

        Parameters
        ----------
        mass
            Each new event's mass, in any order.
        X
            Their features, with the columns in the order of `names`.
        weights
            Their weights, which are 1 by default. Only the ratios between them matter.

        Returns
        -------
        The new events, sorted by mass. Those with equal features count as copies of one event.
        """
        mass, X, weights = visible_rows("the generated sample", mass, X, weights)
        masses, features = np.asarray(mass, float), np.asarray(X, self.X.dtype)
        factors = np.ones(masses.shape) if weights is None else np.asarray(weights, float)
        if masses.ndim != 1 or features.shape != (len(masses), len(self.names)) or factors.shape != masses.shape:
            shapes = f"the masses have the shape {masses.shape}, the features {features.shape}, weights {factors.shape}"
            raise HepadError(f"{shapes}; give one mass, one weight and {len(self.names)} features for each event")
        if not np.isfinite(masses + factors).all():
            raise HepadError("a generated event has a mass or a weight that is not finite; leave such events out")
        rows = np.full(len(masses), -1)
        return type(self)(masses, features, row_hashes(features.T), factors, rows, self.names)._sorted()  # noqa: SLF001

    def between(self, low: float, high: float) -> Self:
        """Take the events in a range of mass.

        Parameters
        ----------
        low, high
            The range is low <= mass < high.

        Returns
        -------
        Those events. They share their arrays with these, so do not change them in place.
        """
        return self[Window(low, high).rows(self.mass)]

    def __len__(self) -> int:
        return len(self.mass)

    def __getitem__(self, rows: Any) -> Self:
        return replace(self, **{name: getattr(self, name)[rows] for name in _ARRAYS})

    def __add__(self, other: Self) -> Self:
        arrays: Any = {name: np.concatenate([getattr(self, name), getattr(other, name)]) for name in _ARRAYS}
        return replace(self, **arrays)._sorted()

    def __repr__(self) -> str:
        return f"Events(rows={len(self)}, names={self.names})"

    def _sorted(self) -> Self:
        return self[np.lexsort((self.keys, self.mass))]


def with_features(events: Events, names: Sequence[str]) -> Events:
    """Return the events with only the named features, in that order."""
    columns = [events.names.index(name) for name in names]
    is_start = columns == list(range(len(columns)))  # then a view serves, and nothing is copied
    return replace(events, X=events.X[:, : len(columns)] if is_start else events.X[:, columns], names=tuple(names))


def concatenated(tables: Sequence[Events], input_rows: Sequence[int]) -> Events:
    """Return the events of all tables. Their rows count on through the tables, each of which has `input_rows`."""
    arrays: Any = {name: np.concatenate([getattr(table, name) for table in tables]) for name in _ARRAYS}
    first_rows = np.cumsum([0, *input_rows[:-1]])
    arrays["rows"] += np.repeat(first_rows, [len(table) for table in tables])
    return replace(tables[0], **arrays)._sorted()  # noqa: SLF001


def fold_of(events: Events, folds: int) -> Ints:
    """Return the fold of each event, from 0 to `folds` - 1."""
    return (events.keys % np.uint64(folds)).astype(np.int64)


def digest_of(events: Events) -> str:
    """Return a short text that changes whenever a mass, a feature, a key or a weight does."""
    digest = hashlib.sha256()
    for values in (events.mass, events.X, events.keys, events.weights):
        digest.update(np.ascontiguousarray(values).data)
    return digest.hexdigest()[:32]
