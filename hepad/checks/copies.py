"""Rows that repeat other rows, exactly or smeared, told apart from rows that merely agree by chance."""

from collections.abc import Sequence

import numpy as np

from hepad.core.arrays import Array, Floats, Ints
from hepad.core.errors import listing
from hepad.core.hashes import copies_among, row_hashes

_LEAST_COPIES = 5
_LEAST_SHARE = 0.01  # of one table's rows
_OVER_CHANCE = 20
_FIRST_COLUMNS = 3
_NEAR = 0.1  # the mean distance between smeared copies, in each column's interquartile range
_NEAR_OVER_CHANCE = 5
_ROWS_FOR_EACH_ID = 100


def find_copies(columns: Sequence[Array], ids: Array | None = None) -> Ints:
    """Return, for each row, the number of an earlier row that it is a copy of, or -1.

    Parameters
    ----------
    columns
        The rows' values. Equal rows are copies, unless chance explains how many there are, as it can with one column
        or with rounded values. Rows that hold only whole numbers and NaN never are.
    ids
        A hash of each row's event id. Rows that share it are copies if their values are nearly equal, so distinct
        events may reuse an id.
    """
    originals = _exact_copies(columns)
    if ids is not None and copies_among(ids) >= _LEAST_COPIES:
        originals = np.where(originals < 0, _smeared_copies(columns, ids), originals)
    return originals


def first_copies(originals: Ints) -> Ints:
    """Return, for each row, the first row of its event, which may be itself. `originals` are from `find_copies`."""
    firsts = np.where(originals < 0, np.arange(len(originals)), originals)
    while not np.array_equal(earlier := firsts[firsts], firsts):
        firsts = earlier
    return firsts


def copies_message(tables: Sequence[tuple[str, int]], originals: Ints) -> str | None:
    """Return, in words, which tables hold copies, or None if in each they are at most 1% of the rows.

    `tables` has the name and the number of rows of each, in the order of the rows that `find_copies` was given.
    """
    ends = np.cumsum([rows for _, rows in tables])
    copies = np.flatnonzero(originals >= 0)
    owners = np.searchsorted(ends, copies, side="right")
    counts = np.bincount(owners, minlength=len(tables))
    affected = [k for k, (_, rows) in enumerate(tables) if counts[k] >= max(_LEAST_COPIES, _LEAST_SHARE * rows)]
    if not affected:
        return None
    sources = np.unique(np.searchsorted(ends, originals[copies[np.isin(owners, affected)]], side="right")).tolist()
    here, there = (listing((tables[k][0] for k in numbers), most=3) for numbers in (affected, sources))
    share = f"{counts[affected].sum():,} of {sum(tables[k][1] for k in affected):,} rows"
    return f"{here}: {share} are copies of " + ("other rows" if sources == affected else f"rows of {there}")


def _exact_copies(columns: Sequence[Array]) -> Ints:
    """Return, for each row, the first row with the same values if that is an earlier one, and otherwise -1."""
    originals = np.full(len(columns[0]), -1)
    if copies_among(row_hashes(columns[:_FIRST_COLUMNS])) < _LEAST_COPIES:  # most tables end here, and quickly
        return originals
    with np.errstate(invalid="ignore"):
        rows = np.flatnonzero(np.any([np.abs(c - c.round()) > 0 for c in columns if c.dtype.kind == "f"], axis=0))
    telling = [column[rows] for column in columns]
    _, firsts, groups, sizes = np.unique(
        row_hashes(telling), return_index=True, return_inverse=True, return_counts=True
    )
    if _has_favoured_size(sizes) or len(rows) - len(sizes) > _OVER_CHANCE * _equal_by_chance(telling):
        originals[rows] = np.where(firsts[groups] < np.arange(len(rows)), rows[firsts[groups]], -1)
    return originals


def _equal_by_chance(columns: Sequence[Array]) -> int:
    """Return how many rows repeat another when each column is shuffled by itself, which takes copies apart."""
    rng = np.random.default_rng(0)
    return copies_among(row_hashes(rng.permutation(column) for column in columns))


def _has_favoured_size(sizes: Ints) -> bool:
    """Return whether groups of equal rows come in one size, such as pairs, far more often than chance allows.

    Let f(k) be the number of groups of k rows. If rows are independent, each value's count is a Poisson number, and
    then f(k)² ≤ 1.5·f(k−1)·f(k+1) on average, whatever the values' distribution. This works with one column too.
    """
    f = np.append(np.bincount(sizes, minlength=3), 0).astype(float)
    return bool(np.any((f[2:-1] >= 20) & (f[2:-1] ** 2 > 8 * (f[1:-2] + 2) * (f[3:] + 2))))


def _smeared_copies(columns: Sequence[Array], ids: Array) -> Ints:
    """Return, for each row, the previous row with its id if their values are nearly equal, and otherwise -1."""
    originals = np.full(len(ids), -1)
    order = np.argsort(ids, kind="stable")
    same_id = ids[order[1:]] == ids[order[:-1]]
    largest_group = np.diff(np.flatnonzero(np.concatenate([[True], ~same_id, [True]]))).max()
    if largest_group > max(_ROWS_FOR_EACH_ID, len(ids) / 100):  # such a column is a placeholder, and no id
        return originals
    earlier, later = order[:-1][same_id], order[1:][same_id]
    are_near = _distances(columns, earlier, later) < _NEAR
    unrelated = _distances(columns, np.random.default_rng(0).integers(len(ids), size=len(later)), later) < _NEAR
    if are_near.sum() > _NEAR_OVER_CHANCE * (unrelated.sum() + 1):
        originals[later[are_near]] = earlier[are_near]
    return originals


def _distances(columns: Sequence[Array], first: Ints, second: Ints) -> Floats:
    """Return how far apart pairs of rows are: the mean over the columns, each in units of its interquartile range."""
    total, used = np.zeros(len(first)), 0
    for column in columns:
        sample = column[:: 1 + len(column) // 4096].astype(np.float64)
        if len(sample := sample[np.isfinite(sample)]) and (width := np.ptp(np.quantile(sample, [0.25, 0.75]))):
            with np.errstate(invalid="ignore", over="ignore"):
                total += np.abs(column[first].astype(np.float64) - column[second]) / width
            used += 1
    return total / used if used else total + np.inf
