"""Recognise the rows that a model trained on, by hashes of their features, in whatever file they turn up."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from hepad.core.arrays import Array

_MOST = 1 << 15
_ALL = np.uint64(2**64 - 1)
_BLOCK = 1 << 16
_MAX_CHANCE = 1e-3


@dataclass(frozen=True, eq=False)
class Fingerprints:
    """The sorted hashes of a model's training rows.

    Of a large training set only the smallest hashes are kept. A hash is as good as random, so those are a random
    sample.
    """

    hashes: Array
    chance: float  # that an unrelated row has the features of a training row

    @classmethod
    def of(cls, X: Array) -> Self:
        """Hash the training rows `X`. None is kept if unrelated rows would often match, as with few whole numbers."""
        hashes = np.unique(_hash(X))
        # Rows with each feature from another event show how often features coincide by chance.
        sample = X[:: max(1, len(X) // _BLOCK)]
        mixed = _hash(np.column_stack([np.roll(column, k) for k, column in enumerate(sample.T)]))
        chance = _count_among(mixed, hashes) / max(len(mixed), 1)
        return cls(hashes[: _MOST if chance < _MAX_CHANCE else 0].copy(), chance)

    def count(self, X: Array) -> int:
        """Return how many rows of `X` have one of the stored hashes."""
        return _count_among(_hash(X), self.hashes) if len(self.hashes) else 0

    def estimate(self, count: int, rows: int) -> int:
        """Estimate how many of `rows` were trained on, if `count` of them match. It is 0 if chance explains that."""
        share = float(self.hashes[-1]) / float(_ALL) if len(self.hashes) == _MOST else 1.0
        by_chance = (self.chance + 1 / _BLOCK if self.chance else 0) * share * rows
        return min(rows, round(count / share)) if count > 3 * by_chance + 3 * by_chance**0.5 else 0


def _count_among(hashes: Array, known: Array) -> int:
    """Return how many of `hashes` are in the sorted array `known`."""
    if not len(known):
        return 0
    hashes = hashes[hashes <= known[-1]]
    return int(np.count_nonzero(known[np.searchsorted(known, hashes)] == hashes))


def _hash(X: Array) -> Array:
    """Return a hash of each row that has at least two features other than 0 and NaN.

    Values are rounded to single precision first, as tables store them, so that a row keeps its hash in a file.
    """
    factors = np.random.SeedSequence(0).generate_state(X.shape[1], np.uint64) | np.uint64(1)
    hashes = [np.empty(0, np.uint64)]
    for start in range(0, len(X), _BLOCK):
        with np.errstate(over="ignore"):
            block = X[start : start + _BLOCK].astype(np.float32)
        telling = np.abs(block) > 0
        sums = np.where(telling, block, 0).view(np.uint32) @ factors
        hashes.append(((sums ^ (sums >> np.uint64(32))) * factors[0])[telling.sum(axis=1) >= 2])
    return np.concatenate(hashes)
