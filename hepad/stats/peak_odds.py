"""The Bayes factor for a peak in the masses of some events, whose efficiency may drift smoothly with the mass.

In each bin of mass, `hits` of `trials` events are in the group. Without a signal the log odds of a hit are `offset`
plus a sum of smooth curves, each scaled so that its coefficient has a standard normal prior.
A peak multiplies the odds by 1 + height × shape.
Both hypotheses are integrated over the coefficients by Laplace's method.
"""

from typing import NamedTuple

import numpy as np

from hepad.core.arrays import Floats
from hepad.core.elementary import exp, log
from hepad.core.jit import REORDER, helper, kernel

_CONVERGED = 0.02  # the gain in the log likelihood that one more step promises
_LONGEST_STEP = 1.5  # in the log odds of any bin
_MOST_STEPS = 40
_HOPELESS = 3.0  # below the best height so far and below 0, in the log of the Bayes factor


class _Work(NamedTuple):
    by_bin: Floats  # three rows: the log odds, the residuals and the variances
    hessian: Floats
    step: Floats


def log_bayes_factors(hits: Floats, trials: Floats, offset: Floats, curves: Floats, boosts: Floats) -> Floats:
    """Return ln of the Bayes factor by region, peak and height, for regions that are made of independent shells.

    `hits`, `trials` and `offset` are by region, shell and bin. `boosts` is ln(1 + height × shape) by peak, height,
    shell and bin, with the heights ascending. Heights far past the best one are not tried, and get minus infinity.
    """
    return _fits(hits, trials, offset, curves, boosts, _CONVERGED)[0]


def fitted(hits: Floats, trials: Floats, offset: Floats, curves: Floats) -> tuple[float, Floats]:
    """Return ln of the integrated likelihood of one group of events, up to a constant, and the best log odds by bin."""
    one, no_peaks = (None, None), np.zeros((0, 0, 1, len(hits)))  # a single region, of a single shell
    _, null, coefficients = _fits(hits[one], trials[one], offset[one], curves, no_peaks, 1e-9)
    return float(null[0]), offset + coefficients[0] @ curves


def _fits(
    hits: Floats, trials: Floats, offset: Floats, curves: Floats, boosts: Floats, tolerance: float
) -> tuple[Floats, Floats, Floats]:
    """Return ln of the Bayes factors, and the last region's fit without a peak: its value and coefficients by shell."""
    hits, trials, offset, curves = (np.array(values, float, order="C") for values in (hits, trials, offset, curves))
    (count, bins), shells = curves.shape, hits.shape[1]
    work = _Work(np.zeros((3, bins)), np.zeros((count, count)), np.zeros(count))
    found = np.full((len(hits), *boosts.shape[:2]), -np.inf)
    states, null = np.zeros((2, shells, count)), np.zeros(shells)
    _scan(hits, trials, offset, curves, boosts, np.zeros(bins), tolerance, work, states, null, found)
    return found, null, states[0]


@kernel()
def _scan(
    hits: Floats,
    trials: Floats,
    offset: Floats,
    curves: Floats,
    boosts: Floats,
    no_boost: Floats,
    tolerance: float,
    work: _Work,
    states: Floats,
    null: Floats,
    found: Floats,
) -> None:
    for k in range(len(hits)):
        for shell in range(hits.shape[1]):
            for curve in range(len(curves)):
                states[0, shell, curve] = 0
            own = hits[k, shell], trials[k, shell], offset[k, shell]
            null[shell] = _integrated(*own, no_boost, curves, states[0, shell], work, tolerance)
        for peak in range(len(boosts)):
            for shell in range(hits.shape[1]):
                for curve in range(len(curves)):
                    states[1, shell, curve] = states[0, shell, curve]
            best = -np.inf
            for height in range(boosts.shape[1]):
                total = 0.0
                for shell in range(hits.shape[1]):  # each fit starts where the last height's ended
                    own, boost = (hits[k, shell], trials[k, shell], offset[k, shell]), boosts[peak, height, shell]
                    total += _integrated(*own, boost, curves, states[1, shell], work, 10 * tolerance) - null[shell]
                found[k, peak, height], best = total, max(best, total)
                if total < max(best, 0.0) - _HOPELESS and total < best - 1:
                    break


@helper()
def _integrated(
    hits: Floats,
    trials: Floats,
    offset: Floats,
    boost: Floats,
    curves: Floats,
    coefficients: Floats,
    work: _Work,
    tolerance: float,
) -> float:
    """Climb to the best coefficients by Newton's method, and return ln of the likelihood integrated around them."""
    value = 0.0
    for _ in range(_MOST_STEPS):
        value = _expand(hits, trials, offset, boost, curves, coefficients, work)
        gain, half_log_determinant = _solve(work.hessian, work.step)
        longest = 0.0
        for j in range(len(hits)):
            change = 0.0
            for curve in range(len(curves)):
                change += work.step[curve] * curves[curve, j]
            longest = max(longest, abs(change))
        for curve in range(len(curves)):
            coefficients[curve] += work.step[curve] * min(1.0, _LONGEST_STEP / (longest + 1e-300))
        value += gain - half_log_determinant
        if gain < tolerance:
            break
    return value


@helper(fastmath=REORDER)
def _expand(
    hits: Floats, trials: Floats, offset: Floats, boost: Floats, curves: Floats, coefficients: Floats, work: _Work
) -> float:
    """Return ln of likelihood times prior, and put its gradient and its curvature into `work`."""
    log_odds, residual, variance, value = work.by_bin[0], work.by_bin[1], work.by_bin[2], 0.0
    for j in range(len(hits)):
        log_odds[j] = offset[j] + boost[j]
    for curve in range(len(curves)):
        value -= coefficients[curve] * coefficients[curve] / 2
        for j in range(len(hits)):
            log_odds[j] += coefficients[curve] * curves[curve, j]
    for j in range(len(hits)):
        odds = exp(200.0 if log_odds[j] > 200.0 else log_odds[j])
        chance = odds / (1 + odds)
        value += hits[j] * log_odds[j] - trials[j] * log(1 + odds)
        residual[j], variance[j] = hits[j] - trials[j] * chance, trials[j] * chance / (1 + odds)
    for curve in range(len(curves)):
        slope = -coefficients[curve]
        for j in range(len(hits)):
            slope += residual[j] * curves[curve, j]
        work.step[curve] = slope
        for other in range(curve + 1):
            curvature = 1.0 if other == curve else 0.0
            for j in range(len(hits)):
                curvature += variance[j] * curves[curve, j] * curves[other, j]
            work.hessian[curve, other] = curvature
    return value


@helper(inline=True)
def _solve(hessian: Floats, step: Floats) -> tuple[float, float]:
    """Turn the gradient in `step` into Newton's step by a Cholesky factorisation, which overwrites `hessian`.

    Return the gain that the step promises, and half the logarithm of the determinant.
    """
    gain, product = 0.0, 1.0
    for row in range(len(step)):
        for column in range(row + 1):
            rest = hessian[row, column]
            for k in range(column):
                rest -= hessian[row, k] * hessian[column, k]
            hessian[row, column] = np.sqrt(max(rest, 1.0)) if column == row else rest / hessian[column, column]
        for k in range(row):
            step[row] -= hessian[row, k] * step[k]
        step[row] /= hessian[row, row]
        gain, product = gain + step[row] * step[row] / 2, product * hessian[row, row]
    for row in range(len(step) - 1, -1, -1):
        for k in range(row + 1, len(step)):
            step[row] -= hessian[k, row] * step[k]
        step[row] /= hessian[row, row]
    return gain, np.log(product)
