"""Fit one model to a spectrum by its Poisson likelihood, and give it a score by which models are compared."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.special import xlogy

from hepad.core.arrays import Floats
from hepad.searches.spectrum.bins import Bins
from hepad.searches.spectrum.smooth import Curves, Freedom
from hepad.searches.spectrum.terms import Break, Peak

_STEPS, _TOLERANCE = 60, 0.01
_LEAST_COUNT = 1e-9


@dataclass(frozen=True, eq=False)
class Model:
    """A smooth background with its breaks and peaks. `heights` are its curves' coefficients, over their priors'."""

    bins: Bins
    curves: Curves
    freedom: Freedom
    heights: Floats
    breaks: tuple[Break, ...] = ()
    peaks: tuple[Peak, ...] = ()

    @property
    def terms(self) -> tuple[Break | Peak, ...]:
        return (*self.breaks, *self.peaks)

    @cached_property
    def basis(self) -> Floats:
        return self.curves.basis(self.freedom.length) * self.curves.scales(self.freedom)

    @cached_property
    def slots(self) -> list[slice]:
        """Where each term's values are among all parameters, which start with the heights."""
        ends = np.cumsum([len(self.heights), *(len(term.values) for term in self.terms)])
        return list(map(slice, ends[:-1], ends[1:]))

    def with_values(self, values: Floats) -> "Model":
        """Return the same model with other parameters."""
        terms = [replace(term, values=values[slot]) for term, slot in zip(self.terms, self.slots, strict=True)]
        breaks = tuple(term for term in terms if isinstance(term, Break))
        peaks = tuple(term for term in terms if isinstance(term, Peak))
        return replace(self, heights=values[: len(self.heights)], breaks=breaks, peaks=peaks)


class _Prediction(NamedTuple):
    by_cell: Floats  # the background
    background: Floats
    peaks: list[Floats]
    total: Floats
    of_terms: list[Floats]  # each term's derivatives


@dataclass(frozen=True, eq=False)
class Fit:
    """A fitted model.

    Attributes
    ----------
    model
        The model with its best parameters.
    by_cell, background, peaks, total
        The expected events: of the background in each cell and in each bin, of each peak, and of all together.
    derivatives
        Those of the total in each bin by each parameter.
    curvature
        The inverse of the parameters' covariance.
    score
        Minus twice the logarithm of the likelihood, averaged over the prior of the smooth background, plus the costs
        of the freedom, the breaks and the tails. Lower is better. A peak lowers it by its local significance squared.
    """

    model: Model
    by_cell: Floats
    background: Floats
    peaks: list[Floats]
    total: Floats
    derivatives: Floats
    curvature: Floats
    score: float

    @cached_property
    def weights(self) -> Floats:
        """The inverse variance of each bin's count."""
        return 1 / (self.total * self.model.bins.dispersion)

    @cached_property
    def covariance(self) -> Floats:
        scale = np.sqrt(np.diag(self.curvature))
        return np.linalg.inv(self.curvature / np.outer(scale, scale) + 1e-11 * np.eye(len(scale))) / np.outer(
            scale, scale
        )


def deviances(counts: Floats, expected: Floats) -> Floats:
    """Return each bin's Poisson deviance, which for large counts is its χ²."""
    return 2 * (xlogy(counts, counts / expected) - counts + expected).clip(0)


def fit(model: Model, aim: float = np.inf) -> Fit:
    """Find the best parameters near the model's own, by the method of Levenberg and Marquardt.

    `aim` is a score that this fit will be compared with. A fit that stays far above it is not polished.
    """
    bins, smooth = model.bins, len(model.heights)
    values = np.concatenate([model.heights, *(term.values for term in model.terms)])
    lower = np.concatenate([np.full(smooth, -np.inf), *(term.lower for term in model.terms)])
    upper = np.concatenate([np.full(smooth, np.inf), *(term.upper for term in model.terms)])
    priors = [(np.zeros(smooth), np.ones(smooth)), *(term.prior() for term in model.terms)]
    means, precisions = map(np.concatenate, zip(*priors, strict=True))

    def loss_at(values: Floats) -> tuple[float, _Prediction]:
        prediction = _predict(model, values)
        misfit = np.sum(deviances(bins.counts, prediction.total) / bins.dispersion)
        return float(misfit + precisions @ (values - means) ** 2), prediction

    values = values.clip(lower, upper)
    loss, prediction = loss_at(values)
    damping, settled, costs = 1e-3, 0, model.freedom.cost + sum(term.cost for term in model.terms)
    for step in range(_STEPS + 1):
        derivatives = _derivatives(model, prediction)
        weights = 1 / (prediction.total * bins.dispersion)
        scaled = derivatives * np.sqrt(weights)[:, None]
        curvature = scaled.T @ scaled + np.diag(precisions + 1e-9)
        downhill = (weights * (bins.counts - prediction.total)) @ derivatives - precisions * (values - means)
        occam = np.linalg.slogdet(curvature[:smooth, :smooth])[1]  # Laplace's average over the prior
        if settled == 3 or step == _STEPS:
            break
        free = ~((values <= lower) & (downhill <= 0) | (values >= upper) & (downhill >= 0))
        stiffness = _stiffness(model, values, curvature)
        tolerance = max(_TOLERANCE, 0.005 * (loss + occam + costs - aim))
        for _ in range(12):
            moved = values.copy()
            damped = (curvature + np.diag(damping * stiffness))[np.ix_(free, free)]
            moved[free] += _bounded_step(damped, downhill[free], (lower - values)[free], (upper - values)[free])
            new_loss, new_prediction = loss_at(moved := moved.clip(lower, upper))
            if new_loss <= loss + 1e-9:
                break
            damping = max(5 * damping, 1e-4)
        else:
            break
        # A small step shows the end is near only if damping did not keep it small.
        settled = min(settled + (2 if damping <= 1e-3 else 1), 3) if loss - new_loss < tolerance else 0
        values, loss, prediction, damping = moved, new_loss, new_prediction, max(damping / 3, 1e-9)

    is_tail = np.isinf(upper) & (lower == 0)
    fixed = np.flatnonzero((lower == upper) | is_tail & (values == 0))
    derivatives[:, fixed] = curvature[fixed, :] = curvature[:, fixed] = 0
    curvature[fixed, fixed] = 1e30
    return Fit(model.with_values(values), *prediction[:4], derivatives, curvature, float(loss + occam + costs))


def _bounded_step(curvature: Floats, downhill: Floats, lower: Floats, upper: Floats) -> Floats:
    """Return Newton's step. A parameter that would pass a bound stops there, and the others make up for it."""
    step, free = np.linalg.solve(curvature, downhill), np.ones(len(downhill), bool)
    while (beyond := free & ((step < lower) | (step > upper))).any():
        free &= ~beyond
        step = np.where(free, 0, step.clip(lower, upper))
        step[free] = np.linalg.solve(curvature[np.ix_(free, free)], (downhill - curvature @ step)[free])
    return step.astype(np.float64)


def _stiffness(model: Model, values: Floats, curvature: Floats) -> Floats:
    """Return how strongly damping holds back each parameter. A term that the data barely see must not leap away."""
    stiffness = np.diag(curvature).copy()
    stiffness[: len(model.heights)] *= 1e-3  # the background is nearly linear in these
    for slot in model.slots:
        stiffness[slot.start] += np.exp(-2 * values[slot.start + 1])
        stiffness[slot.start + 1] += 1
        stiffness[slot.start + 3 : slot.stop] *= 1e-2  # and a peak is linear in its tails
    return stiffness


def _predict(model: Model, values: Floats) -> _Prediction:
    bins, peaks, of_terms = model.bins, [], []
    exponent = model.basis @ values[: len(model.heights)]
    for term, slot in zip(model.terms, model.slots, strict=True):
        if isinstance(term, Break):
            change, derivatives = term.evaluate(values[slot], bins.cells)
            exponent += change
        else:
            events, derivatives = term.evaluate(values[slot], bins.edges)
            peaks.append(events)
        of_terms.append(derivatives)
    by_cell = bins.exposure * np.exp(exponent.clip(-60, 40))
    background = bins.pooled(by_cell) + _LEAST_COUNT
    return _Prediction(by_cell, background, peaks, sum(peaks, background), of_terms)


def _derivatives(model: Model, prediction: _Prediction) -> Floats:
    count = len(model.breaks)
    of_background = [
        model.bins.pooled(one * prediction.by_cell[:, None]) for one in (model.basis, *prediction.of_terms[:count])
    ]
    return np.hstack([*of_background, *prediction.of_terms[count:]])


def with_best_freedom(start: Fit, aim: float = np.inf) -> Fit:
    """Return the fit with that freedom of the smooth background which has the best score."""
    for _ in range(3):
        proposed = _proposed_freedom(start)
        if (
            proposed.freedom == start.model.freedom
            or (other := fit(proposed, min(aim, start.score))).score >= start.score
        ):
            break
        start = other
    return start


def _proposed_freedom(start: Fit) -> Model:
    """Score each freedom as if the counts were Gaussian and the model linear, and return the model with the best."""
    model, bins, root = start.model, start.model.bins, np.sqrt(start.weights)
    smooth = len(model.heights)
    residuals = (bins.counts - start.total + start.derivatives[:, :smooth] @ model.heights) * root
    # The terms may follow the background, but only as far as they stay nearly linear.
    of_terms = start.derivatives[:, smooth:] * _reaches(model) * root[:, None]
    products, best = {}, (np.inf, model)
    for freedom in model.curves.freedoms:
        if freedom.length not in products:
            basis = bins.pooled(model.curves.basis(freedom.length) * start.by_cell[:, None]) * root[:, None]
            both = np.hstack([basis, of_terms])
            products[freedom.length] = both.T @ both, residuals @ both
        gram, overlap = products[freedom.length]
        scales = np.r_[model.curves.scales(freedom), np.ones(of_terms.shape[1])]
        count = len(scales) - of_terms.shape[1]
        curvature = gram * np.outer(scales, scales) + np.eye(len(scales))
        solution = np.linalg.solve(curvature, scales * overlap)
        score = freedom.cost + np.linalg.slogdet(curvature[:count, :count])[1] - solution @ (scales * overlap)
        if score < best[0]:
            best = score, replace(model, freedom=freedom, heights=solution[:count])
    return best[1]


def _reaches(model: Model) -> Floats:
    reaches = [np.r_[term.width, np.ones(len(term.values) - 1)] for term in model.terms]
    for own, term in zip(reaches, model.breaks, strict=False):
        own[2] = abs(term.values[2])
    return 0.5 * np.concatenate([np.empty(0), *reaches])


def flat_model(bins: Bins, curves: Curves, events: float) -> Model:
    """Return a background of this many events, with the stiffest freedom that can follow the level."""
    freedom = next(freedom for freedom in curves.freedoms if freedom.level)
    heights = np.zeros(len(curves.scales(freedom)))
    heights[0] = np.log(max(events, 1) / bins.exposure.sum()) / freedom.level
    return Model(bins, curves, freedom, heights)
