"""Fit one model to a spectrum by its Poisson likelihood, and give it a score by which models are compared."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.linalg.lapack import dposv
from scipy.special import xlogy

from hepad.core.arrays import Floats, Mask
from hepad.searches.spectrum.groups import Groups
from hepad.searches.spectrum.model import Model, Prediction

_STEPS, _TOLERANCE = 60, 0.02


class _Minimum(NamedTuple):
    """Where the steps in joined bins ended. `occam` is the term of Laplace's average over the background's prior."""

    model: Model
    groups: Groups
    prediction: Prediction
    derivatives: Floats
    occam: float


@dataclass(frozen=True, eq=False)
class Fit:
    """A fitted model.

    Attributes
    ----------
    model
        The model with its best parameters.
    by_cell, background, peaks, total
        The expected events: of the background in each cell and in each bin, of each peak, and of all together.
    of_terms
        Each term's derivatives by its own parameters.
    score
        Minus twice the logarithm of the likelihood, averaged over the prior of the smooth background, plus the costs
        of the freedom, the breaks and the tails. Lower is better. A peak lowers it by its local significance squared.
    minimum
        The same fit in the joined bins in which it was found.
    """

    model: Model
    by_cell: Floats
    background: Floats
    peaks: list[Floats]
    total: Floats
    of_terms: list[Floats]
    score: float
    minimum: _Minimum

    @cached_property
    def weights(self) -> Floats:
        """The inverse variance of each bin's count."""
        return 1 / (self.total * self.model.bins.dispersion)

    @cached_property
    def derivatives(self) -> Floats:
        """Those of the total in each bin by each parameter. They are 0 for one that is fixed, or an empty tail."""
        prediction = Prediction(self.by_cell, self.background, self.peaks, self.total, self.of_terms)
        return self.model.derivatives(prediction, Groups.single(self.model.bins)) * ~self._is_fixed

    @cached_property
    def covariance(self) -> Floats:
        scaled = self.derivatives * np.sqrt(self.weights)[:, None]
        curvature = scaled.T @ scaled + np.diag(self.model.precisions + np.where(self._is_fixed, 1e30, 1e-9))
        scales = np.outer(*[np.sqrt(np.diag(curvature))] * 2)
        return np.linalg.inv(curvature / scales + 1e-11 * np.eye(len(scales))) / scales

    @property
    def _is_fixed(self) -> Mask:
        lower, upper = self.model.bounds
        return (lower == upper) | np.isinf(upper) & (lower == 0) & (self.model.values == 0)


def deviances(counts: Floats, expected: Floats) -> Floats:
    """Return each bin's Poisson deviance, which for large counts is its χ²."""
    return 2 * np.maximum(xlogy(counts, counts / expected) - counts + expected, 0)


def fit(model: Model, aim: float = np.inf) -> Fit:
    """Find the best parameters near the model's own.

    `aim` is a score that this fit will be compared with. A fit that stays far above it is not polished.
    """
    single = Groups.single(model.bins)
    for _ in range(4):
        groups = Groups.around(model.bins, model.terms)
        if aim < np.inf:  # joining bins takes their own noise out of the score
            total = model.predict(model.values, single).total
            noise = _misfit(single, total) - _misfit(groups, groups.of_bins(total))
        minimum = _descend(model, groups, aim - noise if aim < np.inf else aim)
        if groups.resolves((model := minimum.model).terms):
            break
    prediction = model.predict(model.values, single)
    penalties = float(model.precisions @ model.values**2) + minimum.occam + model.cost
    return Fit(model, *prediction, _misfit(single, prediction.total) + penalties, minimum)


def _misfit(groups: Groups, expected: Floats) -> float:
    return float((deviances(groups.counts, expected) / groups.dispersion).sum())


def _descend(model: Model, groups: Groups, aim: float) -> _Minimum:
    """Step towards the best parameters by the method of Levenberg and Marquardt."""
    (lower, upper), precisions, smooth = model.bounds, model.precisions, len(model.heights)

    def loss_at(values: Floats) -> tuple[float, Prediction]:
        prediction = model.predict(values, groups)
        return _misfit(groups, prediction.total) + float(precisions @ values**2), prediction

    values, damping, settled = model.values.clip(lower, upper), 1e-3, 0
    loss, prediction = loss_at(values)
    for step in range(_STEPS + 1):
        derivatives = model.derivatives(prediction, groups)
        weights = 1 / (prediction.total * groups.dispersion)
        scaled = derivatives * np.sqrt(weights)[:, None]
        curvature = scaled.T @ scaled + np.diag(precisions + 1e-9)
        occam = float(np.linalg.slogdet(curvature[:smooth, :smooth])[1])
        if settled == 3 or step == _STEPS:
            break
        downhill = (weights * (groups.counts - prediction.total)) @ derivatives - precisions * values
        free = ~((values <= lower) & (downhill <= 0) | (values >= upper) & (downhill >= 0))
        stiffness = _stiffness(model, values, curvature)
        tolerance = max(_TOLERANCE, 0.005 * (loss + occam + model.cost - aim))
        for attempt in range(12):
            damped = curvature + np.diag(damping * stiffness)
            change = _bounded_step(damped, downhill, lower - values, upper - values, free)
            # Far below the counts, Newton's step on a logarithm overshoots by more than damping can mend.
            moved = (values + change * 0.25 ** max(attempt - 2, 0)).clip(lower, upper)
            new_loss, new_prediction = loss_at(moved)
            if new_loss <= loss + 1e-9:
                break
            damping = max(5 * damping, 1e-4)
        else:
            break
        # A small step shows the end is near only if damping did not keep it small.
        settled = min(settled + (2 if damping <= 1e-3 else 1), 3) if loss - new_loss < tolerance else 0
        values, loss, prediction, damping = moved, new_loss, new_prediction, max(damping / 3, 1e-9)
    return _Minimum(model.with_values(values), groups, prediction, derivatives, occam)


def _bounded_step(curvature: Floats, downhill: Floats, lower: Floats, upper: Floats, free: Mask) -> Floats:
    """Return Newton's step. A parameter that would pass a bound stops there, and the others make up for it."""
    step = np.zeros(len(downhill))
    while True:
        step[free] = np.linalg.solve(curvature[free][:, free], (downhill - curvature @ step)[free])
        if not (beyond := free & ((step < lower) | (step > upper))).any():
            return step
        free = free & ~beyond
        step = np.where(free, 0.0, step.clip(lower, upper))


def _stiffness(model: Model, values: Floats, curvature: Floats) -> Floats:
    """Return how strongly damping holds back each parameter. A term that the data barely see must not leap away."""
    stiffness = np.diag(curvature).copy()
    stiffness[: len(model.heights)] *= 1e-3  # the background is nearly linear in these
    for slot in model.slots:
        stiffness[slot.start] += np.exp(-2 * values[slot.start + 1])
        stiffness[slot.start + 1] += 1
        stiffness[slot.start + 3 : slot.stop] *= 1e-2  # and a peak is linear in its tails
    return stiffness


def fitted(model: Model, aim: float) -> Fit:
    """Fit a model, and choose the freedom of its background anew."""
    return with_best_freedom(fit(model, aim), aim)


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
    model, groups, prediction, derivatives, _ = start.minimum
    smooth, root = len(model.heights), (prediction.total * groups.dispersion) ** -0.5
    residuals = (groups.counts - prediction.total + derivatives[:, :smooth] @ model.heights) * root
    # The terms may follow the background, but only as far as they stay nearly linear.
    of_terms = derivatives[:, smooth:] * _reaches(model) * root[:, None]
    products, best = {}, (np.inf, model)
    for freedom in model.curves.freedoms:
        if freedom.length not in products:
            basis = groups.weighted(model.curves.basis(freedom.length), prediction.by_cell) * root[:, None]
            both = np.hstack([basis, of_terms])
            products[freedom.length] = both.T @ both, residuals @ both
        gram, overlap = products[freedom.length]
        scales = np.concatenate([model.curves.scales(freedom), np.ones(of_terms.shape[1])])
        count = len(scales) - of_terms.shape[1]
        factor, solution, failed = dposv(gram * np.outer(scales, scales) + np.eye(len(scales)), scales * overlap)
        if failed:  # the counts are so huge that the prior is lost in their rounding
            continue
        score = freedom.cost + 2 * np.log(factor.diagonal()[:count]).sum() - solution @ (scales * overlap)
        if score < best[0]:
            best = score, replace(model, freedom=freedom, heights=solution[:count])
    return best[1]


def _reaches(model: Model) -> Floats:
    reaches = [np.r_[term.width, np.ones(len(term.values) - 1)] for term in model.terms]
    for own, term in zip(reaches, model.breaks, strict=False):
        own[2] = abs(term.values[2])
    return 0.5 * np.concatenate([np.empty(0), *reaches])
