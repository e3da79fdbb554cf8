"""Find the rows of a region without looking at the others.

The rows may be binned in several frames, such as "as they are" and "moved to one mass".
"""

from typing import NamedTuple

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from hepad.core.arrays import Array, Bytes, Floats, Ints, Mask
from hepad.core.jit import REORDER, helper, kernel
from hepad.learners.bumps.fine_shapes import BINS, FLAT, LEAST_MEMBERSHIP, SHAPES, SHELLS, SUPPORT

_SHAPES = SHAPES.astype(np.float32)


class Framed(NamedTuple):
    """Rows whose features are binned in each frame."""

    bins: Bytes  # by frame, feature and row
    at_least: Array  # by frame, feature and bin, a bit for each row that is in this bin or a later one
    cell: Bytes  # each row's bin in mass


class Members(NamedTuple):
    """The rows of one region in each frame. It is the working space of one thread."""

    mask: Array
    rows: Array
    membership: Array
    listed: Ints  # how many rows each frame's list holds


def framed(bins: Bytes, cell: Array, is_shown: Mask) -> Framed:
    """Index the rows. One that is not shown is in no region."""
    frames, features, rows = bins.shape
    at_least = np.zeros((frames, features, BINS + 2, -(-rows // 64)), np.uint64)
    data = Framed(np.ascontiguousarray(bins), at_least, cell.astype(np.uint8))
    _index(data, np.ascontiguousarray(is_shown), np.zeros(BINS + 2, np.uint64))
    return data


def members_for(data: Framed) -> Members:
    """Return an empty list that can hold all these rows."""
    frames, _, rows = data.bins.shape
    lists = np.empty((frames, rows), np.uint32), np.empty((frames, rows), np.float32)
    return Members(np.empty(data.at_least.shape[3], np.uint64), *lists, np.zeros(frames, np.int64))


@kernel()
def _index(data: Framed, is_shown: Mask, words: Array) -> None:
    frames, features, rows = data.bins.shape
    for frame in range(frames):
        for feature in range(features):
            column, at_least = data.bins[frame, feature], data.at_least[frame, feature]
            for word in range(at_least.shape[1]):
                words[:] = 0
                for row in range(64 * word, min(64 * word + 64, rows)):
                    words[column[row]] |= np.uint64(is_shown[row]) << np.uint64(row % 64)
                for k in range(BINS, -1, -1):
                    words[k] |= words[k + 1]
                    at_least[k, word] = words[k]


@helper(fastmath=REORDER)
def collect(data: Framed, frame: int, region: Ints, but: int, members: Members) -> None:
    """List the rows of the region without its feature `but`, with their memberships."""
    mask, rows, membership = members.mask, members.rows[frame], members.membership[frame]
    everything = data.at_least[frame, 0, 0]
    for word in range(len(mask)):
        mask[word] = everything[word]
    for feature in range(len(region)):
        if region[feature] != FLAT and feature != but:
            first, past = SUPPORT[region[feature]]
            low, high = data.at_least[frame, feature, first], data.at_least[frame, feature, past]
            for word in range(len(mask)):
                mask[word] &= low[word] & ~high[word]
    count = np.uint64(0)
    for word in range(len(mask)):
        bits = mask[word]
        while bits:
            rows[count], membership[count] = 64 * word + np.int64(trailing_zeros(bits)), 1
            bits &= bits - np.uint64(1)
            count += np.uint64(1)
    members.listed[frame] = count
    for feature in range(len(region)):
        if region[feature] != FLAT and feature != but:
            narrow(data, frame, feature, region[feature], members)


@helper(fastmath=REORDER)
def narrow(data: Framed, frame: int, feature: int, shape: int, members: Members) -> None:
    """Multiply the listed rows' memberships by one more shape, and drop those that become negligible."""
    rows, membership, factors = members.rows[frame], members.membership[frame], _SHAPES[shape]
    column, kept = data.bins[frame, feature], np.uint64(0)
    for k in range(np.uint64(members.listed[frame])):
        row = rows[k]
        value = membership[k] * factors[column[row]]
        rows[kept], membership[kept] = row, value
        kept += np.uint64(value >= np.float32(LEAST_MEMBERSHIP))
    members.listed[frame] = kept


def shell_counts(data: Framed, regions: Ints, cells: int) -> Floats:
    """Return the number of rows by region, frame, shell and cell."""
    counts = np.zeros((len(regions), len(data.bins), SHELLS, cells))
    _add_to_shells(data, regions, members_for(data), counts)
    return counts


@kernel()
def _add_to_shells(data: Framed, regions: Ints, members: Members, counts: Floats) -> None:
    for k in range(len(regions)):
        for frame in range(len(data.bins)):
            collect(data, frame, regions[k], -1, members)
            for entry in range(members.listed[frame]):
                row, shell = members.rows[frame, entry], 0
                for outer in range(1, SHELLS):
                    shell += members.membership[frame, entry] < 2.0 ** (0.5 - outer)
                counts[k, frame, shell, data.cell[row]] += 1
