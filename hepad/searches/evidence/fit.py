"""Describe the peak in one region: its mass, width and yield with their errors, and each event's weight."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, softmax

from hepad.core.arrays import Floats, Ints
from hepad.learners.bumps.fine_shapes import BINS, LEAST_MEMBERSHIP, MISSING, SHAPES, SHELLS, shells_of
from hepad.searches.evidence.frames import sums_of
from hepad.searches.evidence.model import HEIGHTS, MEMBERSHIPS, PeakModel
from hepad.stats.convergence import failed_fit
from hepad.stats.peak_odds import fitted

_BOUNDS = [(-2.0, 2.0), (np.log(0.25), np.log(3.0)), (np.log(HEIGHTS[0] / 4), np.log(HEIGHTS[-1] * 4))]
_SHELL_HEIGHTS = np.expm1(np.sinh(np.linspace(-1.0, 2.8, 96) * 2) / 18)  # finest near 0, where big shells need it
_EDGE_MEMBERSHIP = 0.2


class Peak(NamedTuple):
    """A fitted peak. Its place and width are on the mass axis."""

    position: float  # where the ratio of signal to background is highest
    mean: float  # of the signal's events, which is lower on a falling background
    position_error: float
    width: float
    width_error: float
    height: float
    events: float
    events_error: float
    rows: Ints  # of the data's events that are in the region
    weights: Floats  # each one's chance of being signal

    def curves(self, position: Floats) -> Floats:
        """Describe this peak, and a tail below it, as a part of the background for other peaks."""
        distance = (position - self.position) / self.width
        core = np.exp(-(distance**2) / 2)
        tail = np.exp(-0.5 * ((distance + 1) / 2) ** 2) / 4
        return np.array([np.log1p(self.height * core) / np.log1p(self.height), core, tail])


def fit_peak(model: PeakModel, membership: Floats, widened: Floats) -> Peak:
    """Fit the peak of the region in which the rows have these memberships. `widened` are those in a wider region."""
    cells, site = model.cells, model.cells.site
    shells = model.shells(sums_of(cells, membership))

    def loss(parameters: Floats) -> float:
        shape = np.exp(parameters[2]) * cells.gaussian(parameters[0], np.exp(parameters[1]))
        pairs = zip(shells, MEMBERSHIPS, strict=True)
        return -sum(fitted(n, trials, odds + np.log1p(g * shape), model.curves)[0] for (n, trials, odds), g in pairs)

    start = min((np.array([0, 0, np.log(height)]) for height in HEIGHTS), key=loss)
    options = {"eps": 1e-3, "ftol": 1e-13, "gtol": 0.01}
    result = minimize(loss, start, method="L-BFGS-B", bounds=_BOUNDS, options=options)
    if result.status == 1 or not np.isfinite(result.fun):  # out of steps; a rough gradient may also end it, harmlessly
        raise failed_fit("a candidate's peak", "check the table for extreme values")
    best = result.x
    centre, width, errors = best[0], np.exp(best[1]), _errors(loss, best)

    # The signal need not fall off as the region does, so each shell's yield is fitted by itself.
    def shell_yields(own_width: float) -> Floats:
        return np.array([_yield(shell, model.curves, cells.gaussian(centre, own_width)) for shell in shells]).T

    heights, yields, variances = shell_yields(width)
    from_width = shell_yields(width * np.exp(errors[1]))[1].sum() - yields.sum()
    # The data chose the region's border too. The yield just outside it shows how much that choice matters.
    rim = (widened >= LEAST_MEMBERSHIP) & (membership < LEAST_MEMBERSHIP)
    outside = model.shells(sums_of(cells, rim.astype(float)))[0]
    from_border = _yield(outside, model.curves, cells.gaussian(centre, width))[1] if rim.any() else 0.0
    shell = shells_of(membership[: len(cells.rows)])
    inside = np.flatnonzero(shell < SHELLS)
    ratio = heights.clip(0)[shell[inside]] * np.exp(-0.5 * ((cells.distance[inside] - centre) / width) ** 2)
    return Peak(
        position=site.position + site.unit * centre,
        mean=site.position + site.unit * (centre + _shift(model, shells, centre, width, np.exp(best[2]))),
        position_error=site.unit * errors[0],
        width=site.unit * width,
        width_error=site.unit * width * errors[1],
        height=float(np.exp(best[2])),
        events=float(yields.sum()),
        events_error=float(np.sqrt(variances.sum() + from_width**2 + from_border**2)),
        rows=cells.rows[inside],
        weights=ratio / (1 + ratio),
    )


def _shift(
    model: PeakModel, shells: list[tuple[Floats, Floats, Floats]], centre: float, width: float, height: float
) -> float:
    """Return how far the background's slope moves the signal's events from the peak of their ratio to it, in units."""
    cells, signal = model.cells, np.zeros(model.cells.count)
    for (hits, trials, offset), membership in zip(shells, MEMBERSHIPS, strict=True):
        ratio = membership * height * cells.gaussian(centre, width)
        signal += trials * expit(fitted(hits, trials, offset + np.log1p(ratio), model.curves)[1]) * ratio / (1 + ratio)
    if not signal.any():  # the region has no rows under the peak, as can happen in a toy
        return 0.0
    # The end of the data cuts a peak off on a flat background too, and that must not move it.
    flat = np.linspace(cells.grid[0], cells.grid[-1], 400)
    on_flat = np.average(flat, weights=np.exp(-0.5 * ((flat - centre) / width) ** 2))
    return float(np.average(model.centres, weights=signal) - on_flat)


def _errors(loss: Callable[[Floats], float], best: Floats) -> Floats:
    """Return the parameters' errors from the curvature of the loss. None is larger than about half its range."""
    steps = 0.1 * np.eye(len(best))
    curvature = np.array(
        [
            [loss(best + a + b) - loss(best + a - b) - loss(best - a + b) + loss(best - a - b) for a in steps]
            for b in steps
        ]
    )
    values, vectors = np.linalg.eigh(curvature / 0.04)
    return np.sqrt(vectors**2 @ (1 / values.clip(0.25)))


def _yield(shell: tuple[Floats, Floats, Floats], curves: Floats, shape: Floats) -> tuple[float, float, float]:
    """Return one shell's likeliest height, and the mean and the variance of its yield under the likelihood."""
    hits, trials, offset = shell
    likelihoods, yields = np.empty((2, len(_SHELL_HEIGHTS)))
    for k, height in enumerate(_SHELL_HEIGHTS):
        likelihoods[k], log_odds = fitted(hits, trials, offset + np.log1p(height * shape), curves)
        yields[k] = trials * expit(log_odds) @ (height * shape / (1 + height * shape))
    chances = softmax(likelihoods + np.log(np.abs(np.gradient(yields)) + 1e-12))
    mean = chances @ yields
    # At any one height the yield is still uncertain, since the shell's events measure the background's level too.
    variance = chances @ (yields - mean) ** 2 + chances @ yields**2 / max(hits.sum(), 1)
    return _SHELL_HEIGHTS[likelihoods.argmax()], mean, variance


def limits_of(shape: int, edges: Floats) -> tuple[float | None, float | None]:
    """Return the range of a feature in which a shape is not small. None is an open end, and NaN a missing value."""
    edges = edges[np.isfinite(edges)]
    inside = np.flatnonzero(SHAPES[shape, : min(len(edges) + 1, BINS)] >= _EDGE_MEMBERSHIP)
    if not len(inside):
        return (np.nan, np.nan) if SHAPES[shape, MISSING] else (float(edges[-1]) if len(edges) else None, None)
    low = float(edges[inside[0] - 1]) if inside[0] else None
    return low, float(edges[inside[-1]]) if inside[-1] < len(edges) else None
