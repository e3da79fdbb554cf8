"""Stable hashes of rows, by which copies of an event are recognised in any file and in any order."""

from collections.abc import Iterable

import numpy as np

from hepad.core.arrays import Array


def row_hashes(columns: Iterable[Array]) -> Array:
    """Return a 64-bit hash of each row. Whole numbers hash alike in any type, and other numbers in single precision."""
    hashes = np.zeros(1, np.uint64)
    for column in columns:
        hashes = _mix(hashes + _as_words(column) + np.uint64(0x9E3779B97F4A7C15))
    return hashes


def _as_words(column: Array) -> Array:
    """Return each value as 64 bits: a whole number as itself, and any other as the bits of its float32."""
    if column.dtype.kind != "f":
        return column.astype(np.uint64)
    with np.errstate(invalid="ignore", over="ignore"):
        is_whole = (column == column.round()) & (np.abs(column) < 2.0**63)
        with_one_nan = np.where(np.isnan(column), np.nan, column)  # NaN has many bit patterns
        bits = with_one_nan.astype(np.float32).view(np.uint32)
        return np.where(is_whole, column.astype(np.int64), bits).astype(np.uint64)


def _mix(words: Array) -> Array:
    """Apply the finaliser of SplitMix64 (Steele, Lea and Flood, 2014)."""
    words = (words ^ (words >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    words = (words ^ (words >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return words ^ (words >> np.uint64(31))


def count_repeated(hashes: Array) -> int:
    """Return how many hashes equal an earlier one. Sorting is many times faster than the hash table of `np.unique`."""
    return int(np.count_nonzero(np.diff(np.sort(hashes)) == 0))
