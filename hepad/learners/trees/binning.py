"""Features as bytes. A value x is in bin k if edges[k - 1] < x <= edges[k]; NaN has a bin of its own."""

from collections.abc import Callable, Sequence

import numpy as np

from hepad.core.arrays import Array, Bytes, Floats, Ints
from hepad.core.jit import kernel
from hepad.core.parallel import Mapper
from hepad.learners.trees.simd import padded

MAX_BINS = 255
MISSING = 255
SLOTS = 256

_SAMPLE_ROWS = 200_000
_BLOCK_VALUES = 1 << 16
_LARGEST = 1e300


def find_edges(X: Array, max_bins: int, rng: np.random.Generator, mapper: Mapper = map) -> Floats:
    """Return bin edges, shaped (features, SLOTS), that put about equally many rows into each bin.

    They part the rows as scikit-learn's edges do without weights.
    """
    return _edges(X, lambda rows: (np.arange(1, max_bins) * rows - 1) // max_bins, rng, mapper)


def edges_at(X: Array, levels: Floats, rng: np.random.Generator) -> Floats:
    """Return edges at the quantiles `levels`. A feature with no more values than bins gets a bin for each value."""
    return _edges(X, lambda rows: (levels * rows).astype(np.int64), rng, map)


def _edges(X: Array, ranks: Callable[[int], Ints], rng: np.random.Generator, mapper: Mapper) -> Floats:
    """Return each feature's edges, from at most 200,000 random rows. `ranks` says after which sorted rows they go."""
    rows = np.sort(rng.choice(len(X), _SAMPLE_ROWS, replace=False)) if len(X) > _SAMPLE_ROWS else slice(None)
    return edge_table(list(mapper(lambda column: _column_edges(column, ranks), X[rows].T)))


def edge_table(edges: Sequence[Floats]) -> Floats:
    """Return each feature's ascending edges as one row of a table, padded with infinity."""
    table = np.full((len(edges), SLOTS), np.inf)
    for row, values in zip(table, edges, strict=True):
        row[: len(values)] = values
    return table


def _column_edges(column: Array, ranks: Callable[[int], Ints]) -> Floats:
    """Return one feature's edges. Each moves up from its rank to the next place where the value changes."""
    values = np.sort(column).astype(np.float64)
    values = values[: np.searchsorted(values, np.nan)].clip(-_LARGEST, _LARGEST)
    steps = np.flatnonzero(values[1:] != values[:-1])
    if len(steps) > len(quantiles := ranks(len(values))):
        after = np.unique(np.searchsorted(steps, quantiles))
        steps = steps[after[after < len(steps)]]
    # An edge lies between two values and never on one, so that rounding to single precision moves no row across it.
    return (values[steps] + values[steps + 1]) / 2


def bin_columns(X: Array, edges: Floats, mapper: Mapper = map) -> Bytes:
    """Return the bin of each value, shaped (features, padded rows). X is converted by blocks, to save memory."""
    bins = np.zeros((X.shape[1], padded(len(X))), np.uint8)
    step = max(256, _BLOCK_VALUES // X.shape[1])

    def fill(start: int) -> None:
        _bin_block(np.array(X[start : start + step].T, np.float64, order="C"), edges, bins, start)

    list(mapper(fill, range(0, len(X), step)))
    return bins


@kernel()
def _bin_block(values: Floats, edges: Floats, bins: Bytes, start: int) -> None:
    """Write the bins of a block of `values`, shaped (features, rows), into `bins` from the row `start` on."""
    for feature in range(len(values)):
        column, bounds, out = values[feature], edges[feature], bins[feature, start:]
        # One step of a binary search for all rows, then the next: no row waits for its own last load.
        step = SLOTS // 2
        while step:
            for row in range(len(column)):
                out[row] += step * (bounds[np.uint64(out[row] + step - 1)] < column[row])
            step //= 2
        for row in range(len(column)):
            out[row] = MISSING if np.isnan(column[row]) else out[row]
