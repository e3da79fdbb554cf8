"""CLs limits from toys, for a signal on so little background that the asymptotic formulas fail.

The test statistic is q̃μ, and the toys are those of the LHC's procedure (ATL-PHYS-PUB-2011-11): they are drawn at the
nuisance parameters that fit the data at each μ, and each toy is fitted. All toys serve all μ, each weighted by its
likelihood there over its mean likelihood, so that few of them measure even a small p-value.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.special import logsumexp, ndtr

from hepad.core.arrays import Floats
from hepad.stats.binned import BANDS, LEVEL, BinnedModel, at_best_fit, likelihood_of
from hepad.stats.curves import mixed, uncorrelated
from hepad.stats.minimum import lowest_minimum
from hepad.stats.profile import Counts, Likelihood
from hepad.stats.scoring import scored

_STRENGTHS = 6
_TOYS_WITHOUT_SIGNAL, _TOYS_AT_A_STRENGTH = 900, 200
_CURVES = 4  # of the background, that stay free in the toys
_TOLERANCE = 2e-3  # of a toy's −2 ln L
_LEAST_EXCLUDED = 2.5  # events; no limit lies below 3
_LEAST_CLB = 0.005  # a larger deficit than the toys can measure counts as this one
_ONE_SIGMA = 0.6827


class ToyLimits(NamedTuple):
    """The observed limit, the five expected ones, and the rise of −2 ln L that gives an interval of 68% or more."""

    observed: float
    expected: list[float]
    rise: float


def effective_background(model: BinnedModel, strength: float) -> float:
    """Return the background of the one count that is as skewed as the likelihood ratio of this signal."""
    weights = np.log1p(strength * model.signal / model.background)
    return float((model.background @ weights**2) ** 3 / (model.background @ weights**3) ** 2)


def toy_limits(model: BinnedModel, rng: np.random.Generator) -> ToyLimits:
    """Return a model's limits from toys."""
    observed, lowest, highest = model.limit(), model.expected_limit(BANDS[0]), model.expected_limit(BANDS[-1])
    has_many_events = observed > 3 * highest  # under so large an excess the formulas hold for the observed limit
    lowest = max(lowest, _LEAST_EXCLUDED / model.signal.sum())
    highest = 1.4 * max(highest, 0 if has_many_events else observed, 1.5 * lowest)
    strengths = np.r_[0, np.geomspace(lowest, highest, _STRENGTHS)]

    likelihood = likelihood_of(_with_few_curves(model, model.expected_limit()))
    best = lowest_minimum(likelihood, likelihood.observed, None)
    fits = [lowest_minimum(likelihood, likelihood.observed, strength) for strength in strengths]
    toys, weights = _weighted_toys(likelihood, [fit.parameters for fit in fits], rng)
    is_free = np.ones(len(best.parameters), bool)
    starts = np.tile(fits[1].parameters, (len(toys.bins), 1))
    starts[:, likelihood.thetas] = 0  # far from 0 a shape can empty a bin, where a fit would find no slope
    free = scored(likelihood, toys, starts, is_free, _TOLERANCE)
    is_free[0] = False

    log_cls, rises = [np.zeros(1 + len(BANDS))], [1.0]
    for strength, fit, own_weights in zip(strengths[1:], fits[1:], weights[1:], strict=True):
        starts[:, 0], starts[:, likelihood.curves] = strength, free.parameters[:, likelihood.curves]
        rise = (scored(likelihood, toys, starts, is_free, _TOLERANCE).deviances - free.deviances).clip(0)
        rises.append(float(_quantiles(rise, own_weights, np.array(_ONE_SIGMA))))
        q = rise * (free.parameters[:, 0] < strength)
        q_observed = (fit.deviance - best.deviance) * (best.parameters[0] < strength)
        largest, *q_expected = _quantiles(q, weights[0], 1 - np.r_[_LEAST_CLB, ndtr(BANDS)])
        is_beyond = q >= np.c_[[min(q_observed, largest), *q_expected]]
        log_cls.append(np.log((is_beyond @ own_weights).clip(1e-300) / (is_beyond @ weights[0])))

    of_toys, *expected = (_crossing(strengths, curve) for curve in np.transpose(log_cls))
    return ToyLimits(observed if has_many_events else of_toys, np.maximum.accumulate(expected).tolist(), max(rises))


def fitted_strengths(model: BinnedModel, strength: float, toys: int, rng: np.random.Generator) -> Floats:
    """Return the best fits of toys that hold the model's background and a signal of this strength."""
    likelihood = likelihood_of(model)
    truth = np.r_[strength, likelihood.start[1:]]
    counts, starts = likelihood.drawn(truth, toys, rng), np.tile(truth, (toys, 1))
    return scored(likelihood, counts, starts, np.ones(len(truth), bool), _TOLERANCE).parameters[:, 0]


def _with_few_curves(model: BinnedModel, strength: float) -> BinnedModel:
    """Keep the sums of curves that change the background under the signal. The others are independent of them."""
    if model.curves is None:
        return model
    model = at_best_fit(model)
    assert model.curves is not None
    curves = uncorrelated(model.curves, model.background)
    overlap = model.signal * model.background / (model.background + strength * model.signal)
    directions = np.linalg.svd(curves.shapes * np.sqrt(overlap), full_matrices=False)[0]
    return replace(model, curves=mixed(curves, directions.T[:_CURVES]))


def _weighted_toys(likelihood: Likelihood, truths: list[Floats], rng: np.random.Generator) -> tuple[Counts, Floats]:
    """Draw toys at each of the `truths`. Return all, and for each truth the weights that make them its own."""
    sizes = np.array([_TOYS_WITHOUT_SIGNAL] + [_TOYS_AT_A_STRENGTH] * (len(truths) - 1))
    groups = [likelihood.drawn(truth, size, rng) for truth, size in zip(truths, sizes, strict=True)]
    toys = Counts(*(np.concatenate(parts) for parts in zip(*groups, strict=True)))
    log_likelihoods = np.array([-likelihood.deviance(np.tile(x, (sizes.sum(), 1)), toys)[0] / 2 for x in truths])
    weights = np.exp(log_likelihoods - logsumexp(log_likelihoods, axis=0, b=sizes[:, None]))
    return toys, weights / weights.sum(axis=1, keepdims=True)


def _quantiles(values: Floats, weights: Floats, levels: Floats) -> Floats:
    return np.quantile(values, levels, weights=weights, method="inverted_cdf")


def _crossing(strengths: Floats, log_cls: Floats) -> float:
    """Return where CLs falls below the level for good. Its logarithm is a straight line between two strengths."""
    level = np.log(LEVEL)
    k = int(np.flatnonzero(log_cls >= level)[-1])
    if k == len(strengths) - 1:  # it falls ever faster, so the line from μ = 0 errs on the safe side
        return float(strengths[k] * level / min(log_cls[k], -0.1))
    return float(np.interp(level, log_cls[[k + 1, k]], strengths[[k + 1, k]]))
