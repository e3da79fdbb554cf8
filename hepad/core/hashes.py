"""Stable hashes of rows, by which copies of an event are recognised in any file and in any order."""

from collections.abc import Iterable

import numpy as np

from hepad.core.arrays import Array


def row_hashes(columns: Iterable[Array]) -> Array:
    """A 64-bit hash of each row. Whole numbers hash alike in any type, and other numbers in single precision."""
    state = np.zeros(1, np.uint64)
    for column in columns:
        state = _mix(state + _words(column) + np.uint64(0x9E3779B97F4A7C15))
    return state


def _words(column: Array) -> Array:
    if column.dtype.kind != "f":
        return column.astype(np.uint64)
    with np.errstate(invalid="ignore", over="ignore"):
        whole = (column == column.round()) & (np.abs(column) < 2.0**63)
        bits = np.where(np.isnan(column), np.nan, column).astype(np.float32).view(np.uint32)
        return np.where(whole, column.astype(np.int64), bits).astype(np.uint64)


def _mix(words: Array) -> Array:
    """The finaliser of SplitMix64 (Steele, Lea and Flood, 2014)."""
    words = (words ^ (words >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    words = (words ^ (words >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return words ^ (words >> np.uint64(31))


def copies_among(hashes: Array) -> int:
    """How many repeat an earlier one. Sorting is many times faster here than the hash table of `np.unique`."""
    return int(np.count_nonzero(np.diff(np.sort(hashes)) == 0))


def event_keys(ids: Array, contents: Array) -> Array:
    """Each row's id, but rows that are linked by an equal id or equal content all take the least of theirs."""
    if not copies_among(contents):
        return ids
    from scipy.sparse import coo_array, csgraph  # slow to load, and most tables have no copies

    (distinct, by_id), (_, by_content) = (np.unique(hashes, return_inverse=True) for hashes in (ids, contents))
    nodes = len(distinct) + len(contents)
    links = coo_array((np.ones(len(ids), bool), (by_id, len(distinct) + by_content)), shape=(nodes, nodes))
    count, groups = csgraph.connected_components(links, directed=False)
    least = np.full(count, np.iinfo(np.uint64).max, np.uint64)
    np.minimum.at(least, groups[by_id], ids)
    return least[groups[by_id]]
