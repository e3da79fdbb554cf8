"""Tell copies of a row, exact or smeared, from rows that merely agree by chance.

Both tests return, for each row, an earlier row that it is a copy of, or else the row itself.
"""

from collections.abc import Sequence

import numpy as np

from hepad.core.arrays import Array, Floats, Ints
from hepad.core.hashes import count_repeated, row_hashes

_LEAST_COPIES = 5
_EQUAL_OVER_CHANCE = 20
_FIRST_COLUMNS = 3
_NEAR = 0.1  # the mean distance between smeared copies, in each column's interquartile range
_NEAR_OVER_CHANCE = 5
_ROWS_FOR_QUARTILES = 4096


def exact_copies(columns: Sequence[Array]) -> Ints:
    """Find rows with equal values, unless chance explains their number, as it can with one column or rounded values.

    Rows that hold only whole numbers and NaN are never copies.
    """
    originals = np.arange(len(columns[0]))
    if count_repeated(row_hashes(columns[:_FIRST_COLUMNS])) < _LEAST_COPIES:  # most tables end here, and quickly
        return originals
    with np.errstate(invalid="ignore"):
        has_fraction = [np.abs(column - column.round()) > 0 for column in columns if column.dtype.kind == "f"]
    rows = np.flatnonzero(np.any(has_fraction, axis=0))
    values = [column[rows] for column in columns]
    hashes = row_hashes(values)
    _, first_of_group, group_of_row, sizes = np.unique(
        hashes, return_index=True, return_inverse=True, return_counts=True
    )
    equal_rows = len(rows) - len(sizes)
    if _has_favoured_size(sizes) or equal_rows > _EQUAL_OVER_CHANCE * _equal_by_chance(values):
        originals[rows] = rows[first_of_group[group_of_row]]
    return originals


def _equal_by_chance(columns: Sequence[Array]) -> int:
    """Return how many rows equal another when each column is shuffled by itself, which takes copies apart."""
    rng = np.random.default_rng(0)
    return count_repeated(row_hashes(rng.permutation(column) for column in columns))


def _has_favoured_size(sizes: Ints) -> bool:
    """Return whether groups of equal rows come in one size, such as pairs, far more often than chance allows.

    Let f(k) be the number of groups of k rows. If rows are independent, each value's count is a Poisson number, and
    then f(k)² ≤ 1.5·f(k−1)·f(k+1) on average, whatever the values' distribution. This works with one column too.
    """
    groups_by_size = np.append(np.bincount(sizes, minlength=3), 0).astype(float)
    smaller, groups, larger = groups_by_size[1:-2], groups_by_size[2:-1], groups_by_size[3:]
    is_favoured = groups**2 > 8 * (smaller + 2) * (larger + 2)
    return bool(np.any(is_favoured & (groups >= 20)))


def smeared_copies(columns: Sequence[Array], ids: Array) -> Ints:
    """Find rows that share an id and have nearly equal values. Distinct events may thus reuse an id."""
    originals = np.arange(len(ids))
    order = np.argsort(ids, kind="stable")
    has_same_id = ids[order[1:]] == ids[order[:-1]]
    earlier = order[:-1][has_same_id]
    later = order[1:][has_same_id]
    are_near = _distances(columns, earlier, later) < _NEAR

    random_rows = np.random.default_rng(0).integers(len(ids), size=len(later))
    are_near_by_chance = _distances(columns, random_rows, later) < _NEAR
    if are_near.sum() > _NEAR_OVER_CHANCE * (are_near_by_chance.sum() + 1):
        originals[later[are_near]] = earlier[are_near]
    return originals


def _distances(columns: Sequence[Array], first: Ints, second: Ints) -> Floats:
    """Return how far apart pairs of rows are: the mean over the columns, each in units of its interquartile range."""
    total = np.zeros(len(first))
    varying_columns = 0
    for column in columns:
        sample = column[:: 1 + len(column) // _ROWS_FOR_QUARTILES].astype(np.float64)
        sample = sample[np.isfinite(sample)]
        width = np.ptp(np.quantile(sample, [0.25, 0.75])) if len(sample) else 0
        if width:
            with np.errstate(invalid="ignore", over="ignore"):
                total += np.abs(column[first].astype(np.float64) - column[second]) / width
            varying_columns += 1
    return total / varying_columns if varying_columns else total + np.inf
