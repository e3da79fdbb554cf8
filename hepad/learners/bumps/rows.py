"""The training rows in coarse bins, indexed so that a bump's rows are found without looking at the others."""

from typing import NamedTuple

import numpy as np

from hepad.core.arrays import Array, Bytes, Floats, Ints, Mask
from hepad.learners.bumps.shapes import BINS, MISSING, SHAPES, levels
from hepad.learners.trees.binning import bin_columns, edges_at

_WORD = 64
_INSIDE = 0.05  # the least membership of a row in a bump
_FEW_FEATURES = 5  # with more, hardly any rows share all their bins


class Rows(NamedTuple):
    """The training rows of data and template, in the form that the search for bumps reads."""

    edges: Floats
    bins: Bytes  # by row and feature
    at_least: Array  # by feature and bin, a bit for each row that is in this bin or a later one
    terms: Array  # what a row adds to the data's sum, the template's sum and the variance of their difference
    events: float  # the effective number of rows, were both classes of equal size


def membership(bins: Bytes, bump: Ints) -> Array:
    """Return the membership in a bump of each row of `bins`, which are by row and feature."""
    product = np.ones(len(bins), np.float32)
    for feature in np.flatnonzero(bump):
        product *= SHAPES[bump[feature]].astype(np.float32)[bins[:, feature]]
    return product


def without(rows: Rows, bump: Ints) -> Rows:
    """Return the rows with no weight left inside a bump, so that a search has to find another."""
    return rows._replace(terms=rows.terms * (membership(rows.bins, bump) < _INSIDE)[:, None])


def binned(X: Array, rng: np.random.Generator) -> tuple[Floats, Bytes]:
    """Return the bins' edges for the rows × features `X`, and its bins by feature and row."""
    edges = edges_at(X, levels(), rng)
    return edges, np.minimum(bin_columns(X, edges)[:, : len(X)], MISSING)


def indexed(edges: Floats, columns: Bytes, is_data: Mask, weights: Floats) -> Rows:
    """Index what `binned` gives. The `weights` must have the same sum in the data and in the template."""
    # Without a signal both classes are in a bump in equal measure, so each row stands for the mean variance of both.
    typical = np.array([np.square(weights[own]).sum() / weights[own].sum() for own in (~is_data, is_data)])
    variance = weights**2 * (typical.mean() / typical)[is_data.astype(int)]
    parts = [weights * is_data, weights * ~is_data, variance]
    if len(columns) <= _FEW_FEATURES:
        columns, parts = _merged(columns, parts)
    terms = np.zeros((columns.shape[1], 4), np.float32)
    terms[:, 0], terms[:, 1], terms[:, 2] = parts
    return Rows(edges, np.ascontiguousarray(columns.T), _bitmaps(columns), terms, weights.sum() / 2 / typical.mean())


def _merged(columns: Bytes, parts: list[Floats]) -> tuple[Bytes, list[Floats]]:
    """Merge the rows that share all their bins, since no bump can tell them apart, and sum their `parts`."""
    grid = (BINS + 1,) * len(columns)
    cells, cell_of_row = np.unique(np.ravel_multi_index(tuple(columns), grid), return_inverse=True)
    sums = [np.bincount(cell_of_row, part).astype(np.float64) for part in parts]
    return np.array(np.unravel_index(cells, grid), np.uint8), sums


def _bitmaps(columns: Bytes) -> Array:
    """Return `Rows.at_least`: for each feature and bin, one bit for each row that is in this bin or a later one."""
    rows = columns.shape[1]
    at_least = np.zeros((len(columns), BINS + 2, -(-rows // _WORD) * 8), np.uint8)
    for column, bits in zip(columns, at_least, strict=True):
        for k in range(BINS + 1):
            bits[k, : -(-rows // 8)] = np.packbits(column >= k, bitorder="little")
    return at_least.view("<u8")
