"""Frames, in which a structure of the background stands still while the mass changes.

A W peak stays at one jet mass, but a kinematic edge moves. A fixed region beside a moving edge fills up and empties
again as the mass grows, which looks like a peak. In the frame that moves with the edge it does not.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from itertools import chain, combinations

import numpy as np
from scipy.special import logsumexp

from hepad.core.arrays import Array, Bytes, Floats, Ints
from hepad.learners.bumps.fine_shapes import BINS, FLAT, LEAST_MEMBERSHIP, MISSING, SHAPES, SHELLS, levels, shells_of
from hepad.learners.trees.binning import bin_columns, edges_at
from hepad.searches.evidence.cells import Cells
from hepad.searches.evidence.model import MEMBERSHIPS, PeakModel
from hepad.templates.drift import Drift

Motion = float | None
"""How a feature changes with the mass: by this much for one unit of distance, or with None as its quantiles do."""
Frame = tuple[Motion, ...]
FIXED, WITH_QUANTILES = 0.0, None

_EDGES_FROM = 4.0  # the rows within this many units of the site set the bins' edges
_MOST_EDGE_ROWS = 50_000
_LEFT_ON_RIDGE, _LEFT_ELSEWHERE = 0.5, 0.2  # the share of ln(Bayes factor) that may remain in an explaining frame
_CLEAR = 15.0  # in ln(Bayes factor)
_COST_OF_CHANGE = 2.0
_MOST_COMBINED = 4
_SPEEDS = 1.3 ** np.arange(-6, 8)  # in widths of the region's shape for one unit of distance
_FITS, _STRIDES = 4, (1.5, 4.0, 10.0)  # of the speeds along a ridge; a fitted slope understates the speed
_SIDES = (2.0, 6.0)  # in units from the site
_RIDGE_HEIGHT = 0.35  # the share of the excess that both sides must show


class Binning:
    """The bins of the rows around a site, in any frame. All frames agree at the site's own mass."""

    def __init__(self, cells: Cells, drift: Drift) -> None:
        self.cells, self._drift = cells, drift
        near = np.flatnonzero(np.abs(cells.distance) < _EDGES_FROM)
        self.edges = edges_at(cells.X[near[:: 1 + len(near) // _MOST_EDGE_ROWS]], levels(), np.random.default_rng(0))
        self._fixed = self._binned(cells.X, self.edges)
        self._with_quantiles: dict[int, Array] = {}

    def bins(self, frame: Frame) -> Bytes:
        """Return the bins by feature and row."""
        return np.array([self.column(feature, motion) for feature, motion in enumerate(frame)])

    def column(self, feature: int, motion: Motion, rows: Ints | slice = slice(None)) -> Bytes:
        """Return the bins of one feature, for all rows or for some."""
        if motion == FIXED:
            return self._fixed[feature, rows]
        return self.binned(feature, self.values(feature, motion, rows))

    def values(self, feature: int, motion: Motion, rows: Ints | slice) -> Array:
        """Return the values that these rows would have at the site's mass, if the feature has this motion."""
        cells = self.cells
        if motion is not WITH_QUANTILES:
            return cells.X[rows, feature] - motion * self.way[rows]
        if feature not in self._with_quantiles:
            moved = self._drift.moved(feature, cells.X[:, feature], cells.position, cells.site.position)
            self._with_quantiles[feature] = moved
        return self._with_quantiles[feature][rows]

    def binned(self, feature: int, values: Array) -> Bytes:
        """Return the bins of some values of one feature."""
        return self._binned(values[:, None], self.edges[feature : feature + 1])[0]

    @cached_property
    def way(self) -> Floats:
        """Each row's distance from the site in units, on a linear axis, since most motions are linear in the mass."""
        site = self.cells.site
        return (site.axis.mass(self.cells.position) - site.mass) / (site.axis.stretch(site.position) * site.unit)

    def membership(self, region: Ints, frame: Frame, but: int = -1, *, shapes: Floats = SHAPES) -> Floats:
        """Return each row's membership in the region, leaving out its feature `but`. It is made of these `shapes`."""
        rows, product, used = np.arange(len(self.cells.cell)), np.ones(len(self.cells.cell)), np.flatnonzero(region)
        for feature in sorted(used[used != but], key=lambda k: frame[k] != FIXED):  # a moving one costs more
            product *= shapes[region[feature]][self.column(feature, frame[feature], rows)]
            rows, product = rows[inside := product >= LEAST_MEMBERSHIP], product[inside]
        return np.bincount(rows, product, len(self.cells.cell)).astype(float)

    @staticmethod
    def _binned(X: Array, edges: Floats) -> Bytes:
        return np.minimum(bin_columns(X, edges)[:, : len(X)], MISSING)


def sums_of(cells: Cells, membership: Floats, rows: Ints | None = None) -> Floats:
    """Return what `shell_sums` does, for one region in one frame. `membership` is that of the `rows`, or of all."""
    inside = np.flatnonzero(membership >= LEAST_MEMBERSHIP)
    own, size = inside if rows is None else rows[inside], 2 * cells.count
    places = shells_of(membership[inside]).clip(max=SHELLS - 1) * size + cells.cell[own]
    sums = [np.bincount(places, cells.weight[own] ** power, SHELLS * size) for power in (1, 2)]
    return np.reshape(sums, (2, 1, 1, SHELLS, size)).astype(float)


def explaining_frame(
    model: PeakModel, binning: Binning, region: Ints, frame: Frame, shown: Floats, borrowed: Sequence[Frame]
) -> Frame | None:
    """Return a frame in which most of the region's evidence vanishes, if there is one. `shown` is 0 for hidden rows.

    The `borrowed` frames, which followed a ridge at other sites, are tried as well.

    A fast motion drowns any signal, since it takes the region into the bulk of the background on one side. So a frame
    must also show a ridge: the region that moves with it is well filled on both sides of the peak.
    """
    own = sums_of(model.cells, shown * binning.membership(region, frame))
    evidence, is_ridge = float(logsumexp(model.log_factors(own))), _ridge_test(model, own)
    left = {}
    for other, changes in _swaps(region, frame):
        sums = sums_of(model.cells, shown * binning.membership(region, other))
        rest = float(logsumexp(model.log_factors(sums))) + _COST_OF_CHANGE * changes
        if rest < (_LEFT_ON_RIDGE if is_ridge(sums) else _LEFT_ELSEWHERE) * evidence:
            left[other] = rest
    if not left:
        tried = chain(*(kind(binning, region, frame, shown) for kind in (_in_proportion, _at_speeds, _along_ridge)))
        lent = ((other, sums_of(model.cells, shown * binning.membership(region, other))) for other in borrowed)
        ridges = ((other, sums) for other, sums in chain(tried, lent) if is_ridge(sums))
        left = {other: float(logsumexp(model.log_factors(sums))) for other, sums in ridges}
    return min(left, key=left.__getitem__) if left and min(left.values()) < _LEFT_ON_RIDGE * evidence else None


def without_moving(model: PeakModel, binning: Binning, region: Ints, frame: Frame, shown: Floats) -> Ints:
    """Return the region without its moving features, if its peak is clear without them too.

    A signal stands still, so a region that moves only crosses it, and would show too narrow a part of its peak.
    """
    still = np.where([motion == FIXED for motion in frame], region, FLAT)
    if (still == region).all() or not still.any():
        return region
    whole, rest = (
        logsumexp(model.log_factors(sums_of(model.cells, shown * binning.membership(own, frame))))
        for own in (region, still)
    )
    return still if rest > max(_LEFT_ELSEWHERE * whole, _CLEAR) else region


def _ridge_test(model: PeakModel, own: Floats) -> Callable[[Floats], bool]:
    """Return a test of whether a region's sums in another frame have a good part of its excess on each side of it."""
    count, totals, terms = model.cells.count, model.cells.totals[0], model.filter().terms
    in_peak, under_peak = MEMBERSHIPS @ own[0, 0, 0] @ terms[:, :2] / (totals @ terms[:count, 0])
    least = under_peak + _RIDGE_HEIGHT * (in_peak - under_peak)
    sides = [(side * model.centres > _SIDES[0]) & (side * model.centres < _SIDES[1]) for side in (-1, 1)]
    return lambda sums: all(
        (MEMBERSHIPS @ sums[0, 0, 0, :, :count])[side].sum() >= least * totals[side].sum() for side in sides
    )


def _swaps(region: Ints, frame: Frame) -> Iterator[tuple[Frame, int]]:
    """Yield the frames in which some of the region's features swap between fixed and moving, with their number."""
    used = np.flatnonzero(region).tolist()
    sizes = range(1, len(used) + 1) if len(used) <= _MOST_COMBINED else (1, 2, len(used))
    for swapped in (features for size in sizes for features in combinations(used, size)):
        motions = list(frame)
        for feature in swapped:
            motions[feature] = WITH_QUANTILES if frame[feature] == FIXED else FIXED
        yield tuple(motions), len(swapped)


def _in_proportion(binning: Binning, region: Ints, frame: Frame, shown: Floats) -> Iterator[tuple[Frame, Floats]]:
    """Yield frames in which several of the region's features grow in proportion to the mass, as jet masses may."""
    speeds = {}
    for feature in np.flatnonzero(region).tolist():
        edges, shape = binning.edges[feature], SHAPES[region[feature]]
        if width_of(shape[:BINS], edges) and np.isfinite(middle := middle_of(shape, edges)):
            speeds[feature] = float(middle * binning.cells.site.unit)
    for size in range(2, min(len(speeds), 3) + 1):
        for features in combinations(speeds, size):
            other = tuple(speeds[k] if k in features else motion for k, motion in enumerate(frame))
            yield other, sums_of(binning.cells, shown * binning.membership(region, other))


def _at_speeds(binning: Binning, region: Ints, frame: Frame, shown: Floats) -> Iterator[tuple[Frame, Floats]]:
    """Yield frames in which one of the region's features moves at a speed of its own, each with the region's sums."""
    for feature in np.flatnonzero(region).tolist():
        others, shape = shown * binning.membership(region, frame, but=feature), SHAPES[region[feature]]
        rows = np.flatnonzero(others >= LEAST_MEMBERSHIP)
        if width := width_of(shape, binning.edges[feature]):
            for speed in (width * np.r_[_SPEEDS, -_SPEEDS]).tolist():
                membership = others[rows] * shape[binning.column(feature, speed, rows)]
                yield (*frame[:feature], speed, *frame[feature + 1 :]), sums_of(binning.cells, membership, rows)


def _along_ridge(binning: Binning, region: Ints, frame: Frame, shown: Floats) -> Iterator[tuple[Frame, Floats]]:
    """Yield frames in which all the region's features move, at speeds that are fitted to the events in the region.

    On a ridge, the events enter a region on one side and leave it on the other as the mass grows. Each step follows
    that slope, as far as fills the region best on both sides of the site.
    """
    cells, data = binning.cells, np.arange(len(binning.cells.rows))
    moved = [k for k in np.flatnonzero(region).tolist() if width_of(SHAPES[region[k]], binning.edges[k])]
    data = data[(np.abs(cells.distance[data]) < _SIDES[1]) & np.isfinite(cells.X[: len(data), moved]).all(axis=1)]
    sides = [data[side * cells.distance[data] > _SIDES[0]] for side in (-1, 1)]
    if len(moved) < 2 or not all(map(len, sides)):
        return

    def at(speeds: Floats) -> tuple[Floats, Frame, Floats]:
        motions = dict(enumerate(frame)) | dict(zip(moved, speeds.tolist(), strict=True))
        return speeds, (other := tuple(motions.values())), shown * binning.membership(region, other)

    speeds, _, membership = at(np.array([frame[k] or FIXED for k in moved]))
    for _ in range(_FITS):
        if len(rows := data[membership[data] > 0]) < 3 or not np.ptp(way := binning.way[rows]):
            return
        slopes = np.polyfit(way, cells.X[rows][:, moved] - np.outer(way, speeds), 1, w=membership[rows] ** 0.5)[0]
        tried = (at(speeds + stride * slopes) for stride in _STRIDES)
        speeds, other, membership = max(tried, key=lambda own: min(own[2][side].mean() for side in sides))
        yield other, sums_of(cells, membership)


def width_of(shape: Floats, edges: Floats) -> float:
    """Return the change of the feature over which a shape rises, or 0 if the feature has too few values to move."""
    edges = edges[np.isfinite(edges)]
    if len(edges) < BINS // 2:
        return 0.0
    slopes = np.abs(np.diff(shape[: len(edges) + 1]))
    return float(slopes @ np.gradient(edges) / (slopes @ slopes)) if slopes.any() else 0.0


def middle_of(shape: Floats, edges: Floats) -> float:
    """Return the value of the feature that has half of a shape on each side."""
    return float(edges[min(int(np.searchsorted(shape[:BINS].cumsum(), shape[:BINS].sum() / 2)), BINS - 2)])
