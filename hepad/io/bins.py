"""From rows of bins, as tables list them, to bins that adjoin: in order, and with the gaps marked.

Two edges within 2% of a bin's width are the same edge. If only the centres are given, the edges are the first of these
that fits: bins of one width; adjoining bins with each centre in the middle; bins of one width with gaps; bins that end
halfway between the centres.
"""

from typing import NamedTuple

import numpy as np

from hepad.core.arrays import Array, Floats, Mask
from hepad.core.errors import HepadError, listing

_ROUNDING = 0.02  # of a bin's width; two edges that are closer are the same one
_ENDLESS = 1e15  # some tables write such an edge for infinity


class Bins(NamedTuple):
    """Adjoining bins. One that is not used is a gap, and holds 0. `variances` is None if no errors are given."""

    edges: Floats
    values: Floats
    variances: Floats | None
    is_used: Mask
    notes: tuple[str, ...]


def bins_of_rows(lows: Floats, highs: Floats, values: Floats, variances: Floats | None) -> Bins:
    """Put rows in order. A missing value is NaN. If each row's low and high are equal, they are the bins' centres."""
    if np.isnan(lows).any() or np.isnan(highs).any():
        row = np.argmax(np.isnan(lows) | np.isnan(highs)) + 1
        raise HepadError(f"the bin in row {row} of the numbers has no mass; mend or remove that row")
    notes = []
    is_finite = (np.abs(lows) < _ENDLESS) & (np.abs(highs) < _ENDLESS)
    if not is_finite.all():
        notes.append("The spectrum leaves out the underflow or overflow, whose bin has no end")
    rows = np.flatnonzero(is_finite)
    if len(rows) < 2:
        raise HepadError("it has fewer than two bins; check that this is the right table")
    rows = rows[np.argsort(lows[rows], kind="stable")]
    lows, highs = lows[rows], highs[rows]
    if np.array_equal(lows, highs):
        lows, highs, how = _around_centres(lows)
        notes.append(f"The bins are given by their centres alone, and are taken to {how}")

    edges, places = _with_gaps(lows, highs)
    is_known = ~np.isnan(values[rows])
    if variances is not None and np.isnan(variances).all():
        notes.append("The bins' errors are all missing, so those of counts are taken")
        variances = None
    if variances is not None:
        variances = np.where(np.isnan(variances) & (values == 0), 0, variances)
        is_known &= ~np.isnan(variances[rows])
    is_used = np.zeros(len(edges) - 1, bool)
    is_used[places[is_known]] = True
    if not is_used.all():
        notes.append(f"The spectrum leaves out the masses without a value or its error: {spans(edges, ~is_used)}")

    def placed(column: Floats) -> Floats:
        result = np.zeros(len(is_used))
        result[is_used] = column[rows][is_known]
        return result

    return Bins(edges, placed(values), None if variances is None else placed(variances), is_used, tuple(notes))


def spans(edges: Floats, is_marked: Mask) -> str:
    """Name the runs of marked bins.

    >>> spans(np.arange(5.0), np.array([True, True, False, True]))
    '0 to 2, 3 to 4'
    """
    ends = edges[np.flatnonzero(np.diff(np.r_[False, is_marked, False]))]
    return listing((f"{low:g} to {high:g}" for low, high in ends.reshape(-1, 2)), most=4)


def _with_gaps(lows: Floats, highs: Floats) -> tuple[Floats, Array]:
    """Return all edges, with a bin for each gap, and the place of each given bin among them."""
    widths = highs - lows
    if (widths <= 0).any():
        bad = np.argmax(widths <= 0)
        raise HepadError(f"the bin from {lows[bad]:g} to {highs[bad]:g} has no width; give its low edge, then its high")
    gaps = (lows[1:] - highs[:-1]) / np.minimum(widths[1:], widths[:-1])
    if (gaps < -_ROUNDING).any():
        first = np.argmax(gaps < -_ROUNDING)
        both = " and ".join(f"from {lows[k]:g} to {highs[k]:g}" for k in (first, first + 1))
        raise HepadError(f"the bins {both} overlap; give one spectrum, with each bin once")
    edges = np.sort(np.r_[lows, highs[:-1][gaps > _ROUNDING], highs[-1]])
    return edges, np.searchsorted(edges, lows)


def _around_centres(centres: Floats) -> tuple[Floats, Floats, str]:
    """Return the low and the high edges of bins with these ascending centres, and what was assumed of them."""
    distances = np.diff(centres)
    if (distances == 0).any():
        raise HepadError(f"two bins are at {centres[distances.argmin()]:g}; give one spectrum, with each bin once")

    steps = np.r_[0, np.cumsum(np.round(distances / np.median(distances)))]
    width = (centres[-1] - centres[0]) / steps[-1]
    grid = centres[0] + width * steps
    is_on_grid = np.abs(grid - centres).max() < 5 * _ROUNDING * width and np.diff(steps).all()
    has_gaps = steps[-1] >= len(centres)
    edges = None if is_on_grid and not has_gaps else _adjoining_edges(centres)
    if edges is not None:
        return edges[:-1], edges[1:], "adjoin, with each centre in the middle"
    if is_on_grid:
        return grid - width / 2, grid + width / 2, f"be {width:.4g} wide"
    edges = np.r_[centres[0] - distances[0] / 2, centres[:-1] + distances / 2, centres[-1] + distances[-1] / 2]
    return edges[:-1], edges[1:], "end halfway between them"


def _adjoining_edges(centres: Floats) -> Floats | None:
    """Return the edges that have each centre in the middle, or None if their widths would zigzag.

    Two neighbouring widths add up to twice the distance of their centres, so the first width fixes all the others.
    """
    if len(centres) < 4:
        return None
    signs = (-1.0) ** np.arange(len(centres))
    widths = signs * np.r_[0, np.cumsum(2 * signs[1:] * np.diff(centres))]
    widths -= signs * np.median(signs[:-2] * np.diff(widths, 2)) / 4
    if widths.min() <= 0 or np.abs(np.diff(widths)).sum() > 2 * np.ptp(widths):
        return None
    return np.r_[centres - widths / 2, centres[-1] + widths[-1] / 2]
