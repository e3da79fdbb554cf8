"""Find the rows of a region without looking at the others.

The rows may be binned in several frames, such as "as they are" and "moved to one mass".
"""

from typing import NamedTuple

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from hepad.core.arrays import Array, Bytes, Floats, Ints, Mask
from hepad.core.jit import helper, kernel
from hepad.learners.bumps.fine_shapes import BINS, FLAT, LEAST_MEMBERSHIP, MISSING, SHAPES, SHELLS, SUPPORT
from hepad.learners.bumps.simd import bytes_at_least, floats_at_least, pick_eight, put_eight
from hepad.learners.trees.simd import count_bits, padded

_SHAPES = SHAPES.astype(np.float32)
_SHELL_EDGES = 2.0 ** (0.5 - np.arange(SHELLS))
_FEW_BITS = 4
_BITS = np.unpackbits(np.arange(256, dtype=np.uint8)[:, None], axis=1, bitorder="little")
_SET_BITS = np.argsort(1 - _BITS, axis=1, kind="stable").astype(np.uint32)  # for each byte, their places come first


class Framed(NamedTuple):
    """Rows whose features are binned in each frame."""

    bins: Bytes  # by frame, feature and row, padded to whole words of 64 rows
    at_least: Array  # by frame, feature and bin, a bit for each row that is in this bin or a later one
    cell: Bytes  # each row's bin in mass


class Members(NamedTuple):
    """The rows of one region in each frame. It is the working space of one thread."""

    mask: Array
    rows: Array
    membership: Array
    listed: Ints  # how many rows each frame's list holds


def binned(X: Array, edges: Floats) -> Bytes:
    """Return the bin of each value, by feature and row. `edges` has each feature's, padded with infinity."""
    bins = np.empty(X.shape[::-1], np.uint8)
    for column, own_edges, own_bins in zip(X.T, edges, bins, strict=True):
        _count_edges_below(np.require(column, np.float64, ["C", "W"]), np.array(own_edges[: BINS - 1]), own_bins)
    return bins


@kernel()
def _count_edges_below(values: Floats, edges: Floats, bins: Bytes) -> None:
    """With so few edges, comparing with all of them is quicker than a binary search, since it vectorises."""
    for row in range(len(values)):
        count = 0
        for k in range(BINS - 1):
            count += edges[k] < values[row]
        bins[row] = MISSING if np.isnan(values[row]) else count


def framed(bins: Bytes, cell: Array, is_shown: Mask) -> Framed:
    """Index the rows. One that is not shown is in no region."""
    frames, features, rows = bins.shape
    padding = (0, padded(rows) - rows)
    shown = np.packbits(np.pad(is_shown, padding), bitorder="little").view(np.uint64)
    at_least = np.empty((frames, features, BINS + 2, len(shown)), np.uint64)
    data = Framed(np.pad(np.ascontiguousarray(bins), [(0, 0), (0, 0), padding]), at_least, cell.astype(np.uint8))
    _index(data, shown)
    return data


def members_for(data: Framed) -> Members:
    """Return an empty list that can hold all these rows."""
    frames, _, rows = data.bins.shape
    size = frames, rows + 8  # eight entries are written at a time
    lists = np.empty(size, np.uint32), np.empty(size, np.float32)
    return Members(np.empty(data.at_least.shape[3], np.uint64), *lists, np.zeros(frames, np.int64))


@kernel()
def _index(data: Framed, shown: Array) -> None:
    frames, features, _ = data.bins.shape
    for frame in range(frames):
        for feature in range(features):
            column = data.bins[frame, feature]
            for k in range(BINS + 2):
                at_least = data.at_least[frame, feature, k]
                for word in range(len(shown)):
                    at_least[word] = shown[word] & bytes_at_least(column, 64 * word, k)


@helper()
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
    count = _list_bits(mask, rows)
    for k in range(np.uint64(count)):
        membership[k] = 1
    for feature in range(len(region)):
        if region[feature] != FLAT and feature != but:
            column, factors = data.bins[frame, feature], _SHAPES[region[feature]]
            for k in range(np.uint64(count)):
                membership[k] *= factors[column[rows[k]]]
    members.listed[frame] = _drop_negligible(rows, membership, count)


@helper(inline=True)
def _list_bits(mask: Array, rows: Array) -> int:
    """Write the places of the set bits into `rows`, and return their number.

    A loop over the bits would mispredict its end. So more are written, and the next ones overwrite the surplus.
    """
    count = 0
    for word in range(len(mask)):
        bits = mask[word]
        past = count + count_bits(bits)
        if past - count <= _FEW_BITS:
            for k in range(_FEW_BITS):
                rows[np.uint64(count + k)] = 64 * word + np.int64(trailing_zeros(bits))
                bits &= bits - np.uint64(1)
        else:
            for first in range(0, 64, 8):
                byte = (bits >> np.uint64(first)) & np.uint64(255)
                put_eight(rows, count, _SET_BITS, byte, 64 * word + first)
                count += count_bits(byte)
        count = past
    return count


@helper(inline=True)
def _drop_negligible(rows: Array, membership: Array, count: int) -> int:
    """Close up a list of `count` rows without those of negligible membership, and return its new length."""
    for k in range(8):
        membership[count + k] = 0
    kept = 0
    for first in range(0, count, 8):
        byte = floats_at_least(membership, first, LEAST_MEMBERSHIP)
        pick_eight(rows, kept, _SET_BITS, byte, first)
        pick_eight(membership, kept, _SET_BITS, byte, first)
        kept += count_bits(byte)
    return kept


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
            rows, membership, own = members.rows[frame], members.membership[frame], counts[k, frame]
            for entry in range(np.uint64(members.listed[frame])):
                shell = np.uint64(0)
                for outer in range(1, SHELLS):
                    shell += np.uint64(membership[entry] < _SHELL_EDGES[outer])
                own[shell, data.cell[rows[entry]]] += 1
