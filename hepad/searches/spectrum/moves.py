"""The ways to change a model by one term. Each returns the model at a starting point for its fit."""

from dataclasses import replace

import numpy as np

from hepad.searches.spectrum.bins import Bins
from hepad.searches.spectrum.cliffs import Cliff
from hepad.searches.spectrum.fit import Fit
from hepad.searches.spectrum.model import Model
from hepad.searches.spectrum.scan import Scope, Spot
from hepad.searches.spectrum.terms import TAILS_SPREAD, Break, Kind, Peak, break_shape

_KINDS: tuple[Kind, ...] = ("step", "kink", "dip")
_OFFSETS, _WIDTHS = np.linspace(-3, 3, 13), np.array([0.1, 0.35, 1.0])
_MOST_LOG_YIELD = 40.0


def break_cost(bins: Bins) -> float:
    """Return what a break adds to a fit's score. That is more with a reference, which should hold the true breaks."""
    return 12.0 if bins.reference is None else 24.0


def with_peak(model: Model, spot: Spot, scope: Scope) -> Model:
    """Add a Gaussian peak at a spot."""
    widths = (scope.resolution,) * 2 if scope.resolution else (scope.narrowest(spot.position), 2 * scope.widest)
    events = np.clip(spot.events, 1, max(model.bins.counts.sum(), 1))
    peak = Peak(
        np.array([spot.position, np.log(spot.width), np.log(events)]),
        np.array([model.bins.edges[0], np.log(widths[0]), -3]),
        np.array([model.bins.edges[-1], np.log(widths[1]), _MOST_LOG_YIELD]),
    )
    return replace(model, peaks=(*model.peaks, peak))


def with_tails(model: Model, index: int, scope: Scope) -> Model:
    """Give one of the Gaussian peaks tails, and free its width."""
    old, count = model.peaks[index], len(TAILS_SPREAD)
    peak = Peak(
        np.r_[old.values, np.zeros(count)],
        np.r_[old.lower[0], np.log(scope.narrowest(old.position) / 2), old.lower[2], np.zeros(count)],
        np.r_[old.upper[0], np.log(2 * scope.widest), old.upper[2], np.full(count, np.inf)],
        scale=float(np.exp(old.values[2])),
    )
    return replace(model, peaks=(*model.peaks[:index], peak, *model.peaks[index + 1 :]))


def with_split(model: Model, index: int) -> Model:
    """Put two narrower Gaussian peaks in the place of one."""
    old = model.peaks[index]
    halves = [replace(old, values=old.values + np.array([side * 0.7 * old.width, -1, -1])) for side in (-1, 1)]
    return replace(model, peaks=(*model.peaks[:index], *model.peaks[index + 1 :], *halves))


def without(model: Model, term: Break | Peak) -> Model:
    """Take a term out."""
    breaks, peaks = [one for one in model.breaks if one is not term], [one for one in model.peaks if one is not term]
    return replace(model, breaks=tuple(breaks), peaks=tuple(peaks))


def with_breaks(start: Fit, position: float, width: float, least_gain: float) -> list[Model]:
    """Add the best break of each kind near a position, if it promises to lower the score by `least_gain`."""
    model, bins = start.model, start.model.bins
    positions = np.repeat(position + width * _OFFSETS, len(_WIDTHS)).clip(bins.edges[0], bins.edges[-1])
    widths = np.tile(width * _WIDTHS, len(_OFFSETS)).clip(2 * _sharpest(bins, position))
    residuals, weighted = (bins.counts - start.total) * start.weights, start.derivatives * start.weights[:, None]
    found = []
    # The smooth background follows the side that has more events, and the break changes the other.
    side = -1 if bins.counts[bins.centres < position].sum() < bins.counts.sum() / 2 else 1
    for kind in _KINDS:
        shapes = break_shape(kind, side * (bins.cells - positions[:, None]).T / widths, widths)[0]
        changes = bins.pooled(shapes * start.by_cell[:, None])
        overlap, variance = changes.T @ weighted, start.weights @ changes**2
        left = (variance - np.sum(overlap @ start.covariance * overlap, axis=1)).clip(1e-9 * variance + 1e-9)
        sizes = residuals @ changes / left
        gains = sizes**2 * left * (sizes < 0 if kind == "dip" else 1)
        if gains[best := gains.argmax()] > least_gain:
            # The fit's first step finds the size, together with the background's response.
            new = _break(bins, kind, side, positions[best], widths[best], sizes[best] * 1e-3)
            found.append((gains[best], replace(model, breaks=(*model.breaks, new))))
    found.sort(key=lambda pair: -pair[0])
    return [model for gain, model in found if gain > found[0][0] / 2]


def with_cliffs(model: Model, cliffs: list[Cliff]) -> Model:
    """Add a sharp step for each cliff. It changes the side that has fewer events."""
    bins, steps = model.bins, []
    for position, size in cliffs:
        side = -1 if size > 0 else 1
        steps.append(_break(bins, "step", side, position, bins.width_at(position) / 4, side * size))
    return replace(model, breaks=(*model.breaks, *steps))


def with_box(model: Model, position: float, width: float) -> Model:
    """Add a step up and a step down around a position, as a trigger for a window of mass makes."""
    steps = [_break(model.bins, "step", side, position + 1.3 * side * width, width / 5, -0.01) for side in (-1, 1)]
    return replace(model, breaks=(*model.breaks, *steps))


def with_window(start: Fit, first: Peak, last: Peak) -> Model:
    """Put a trigger's window of mass in the place of two peaks, which may be its corners, and of the breaks there."""
    model, bins = start.model, start.model.bins
    low, high = first.position - first.width, last.position + last.width
    total, background = (
        np.interp([first.position, last.position], bins.centres, one) for one in (start.total, start.background)
    )
    size = float(np.log(total / background).min())
    steps = (
        _break(bins, "step", 1, low, first.width / 3, size),
        _break(bins, "step", 1, high, last.width / 3, -size),
    )
    breaks = [one for one in model.breaks if not low - 2 * first.width < one.position < high + 2 * last.width]
    return replace(without(without(model, first), last), breaks=(*breaks, *steps))


def _break(bins: Bins, kind: Kind, side: int, position: float, width: float, size: float) -> Break:
    lower = np.array([bins.edges[0], np.log(_sharpest(bins, position)), -np.inf])
    upper = np.array([bins.edges[-1], np.log(0.1), 0 if kind == "dip" else np.inf])
    return Break(np.array([position, np.log(width), size]), lower, upper, kind, side, break_cost(bins))


def _sharpest(bins: Bins, position: float) -> float:
    return min(bins.width_at(position), 0.01) / 10
