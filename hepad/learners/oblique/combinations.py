"""Round a fitted excess's directions to combinations of features that can be counted.

A **view** replaces some features by combinations: each such feature plus multiples of others. In it, a box along the
axes can hold an oblique excess. There are finitely many views, and their prior chances add up to less than 1. So a
search may learn its view from the data in any way, if it then pays that view's `log_prior`.
"""

import math
from collections.abc import Iterator
from itertools import chain, combinations
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from hepad.core.arrays import Array, Floats, Ints
from hepad.learners.oblique.contrast import Contrast
from hepad.learners.oblique.fits import Excess

STEPS = (4, 8, 16, 32)
"""A view's multiples are tangents of angles, which go round half a turn in one of these numbers of steps."""

_MOST_PARTNERS = 2  # in a combination that follows an ellipsoid
_LOSS = 0.7  # ln of the likelihood ratio falls with about this power of a region's volume
_LEAST_VARIANCE = 1e-5
_SPARSER = 0.7  # a slope is tried with all its features, with this share of them, and so on
_TAILS = 10 ** -np.arange(0.5, 3.6, 0.25)  # the shares of the rows on which a rounded slope is rated


class Combination(NamedTuple):
    """A feature plus multiples of its partners, all measured in their spreads. `turns` are the angles, in steps."""

    feature: int
    partners: tuple[int, ...]
    turns: tuple[int, ...]

    def multiples(self, steps: int) -> Floats:
        return np.tan(np.pi * np.array(self.turns) / steps)

    def log_prior(self, features: int, steps: int) -> float:
        """Return ln of the chance of these partners and turns. Few partners are likelier than many."""
        count, others = len(self.partners), features - 1
        of_count = (0.5**count + 1 / others) / 2
        return math.log(of_count) - math.log(math.comb(others, count)) - count * math.log(steps - 2)


class View(NamedTuple):
    """Some combinations, in the order of the features that they replace."""

    steps: int
    combinations: tuple[Combination, ...]

    def log_prior(self, features: int) -> float:
        """Return ln of this view's chance, in a table with so many features."""
        count = len(self.combinations)
        choice = math.log(0.5**count / len(STEPS)) - math.log(math.comb(features, count))
        return choice + sum(one.log_prior(features, self.steps) for one in self.combinations)


def view_of(excess: Excess, contrast: Contrast) -> tuple[View, float] | None:
    """Return the view that shows the excess best for its price, and a guess at ln(likelihood ratio × prior) in it."""
    standard, features = contrast.scale.standard(contrast.X, excess.features), contrast.X.shape[1]
    rated = (_along_slope if excess.is_slope else _across_ellipsoid)(excess, contrast, standard)
    priced = ((view, log_ratio + view.log_prior(features)) for view, log_ratio in rated)
    return max(priced, key=lambda pair: pair[1], default=None)


def _rounded(feature: int, partners: Ints, multiples: Floats, steps: int) -> Combination | None:
    """Return the nearest combination, without the partners whose multiples round to 0, or None if all do."""
    turns = np.rint(np.arctan(multiples) * steps / np.pi).astype(int).clip(1 - steps // 2, steps // 2 - 1)
    kept = [k for k in np.argsort(partners) if turns[k]]
    return Combination(feature, tuple(partners[kept].tolist()), tuple(turns[kept].tolist())) if kept else None


def _along_slope(excess: Excess, contrast: Contrast, standard: Array) -> Iterator[tuple[View, float]]:
    """Yield views with one combination that points along the slope, each with the best log ratio of a tail in it."""
    axis = excess.axes[0]
    order = np.argsort(-np.abs(axis), kind="stable")
    counts = np.unique(np.ceil((len(axis) - 1) * _SPARSER ** np.arange(12)).astype(int))
    # With the coarsest steps all multiples are ±1, so weak partners are either left out or made as strong as any.
    tried = (
        (steps, _rounded(int(order[0]), partners, np.sign(own) if steps == STEPS[0] else own, steps))
        for count in counts
        for partners in [order[1 : 1 + count]]
        for own in [axis[partners] / axis[order[0]]]
        for steps in STEPS[:3]
    )
    for steps, one in dict.fromkeys(tried):
        if one:
            weights = np.zeros(len(axis), np.float32)
            weights[[one.feature, *one.partners]] = np.sign(axis[one.feature]) * np.r_[1, one.multiples(steps)]
            yield View(steps, (one,)), _best_tail(weights @ standard, contrast)


def _best_tail(values: Array, contrast: Contrast) -> float:
    """Return the largest ln of the likelihood ratio for an excess among the rows with the highest values."""
    sizes = np.ceil(_TAILS * len(values)).astype(int)
    rows = np.argpartition(-values, sizes[0] - 1)[: sizes[0]]
    rows = rows[np.argsort(-values[rows])]
    data, both = (own[rows].cumsum(dtype=float)[sizes - 1] for own in (contrast.in_data, contrast.weight))
    seen, share = (data / both).clip(contrast.share, 1 - 1e-9), contrast.share
    return float(np.max(both * (seen * np.log(seen / share) + (1 - seen) * np.log((1 - seen) / (1 - share)))))


def _across_ellipsoid(excess: Excess, contrast: Contrast, standard: Array) -> Iterator[tuple[View, float]]:
    """Yield views whose combinations are narrow for the excess's events, each with a guess at its log ratio.

    Some features stay as they are, and each other one may have some of those as partners. Such a view only shears the
    space, so the volume of a box in it is the product of its widths.
    """
    chances = expit(excess.log_excess(standard)) * contrast.in_data
    if not chances.any():
        return
    count, names = len(excess.features), excess.features
    covariance = np.atleast_2d(np.cov(standard, aweights=chances, bias=True)) + _LEAST_VARIANCE * np.eye(count)
    least_volume, worth = np.linalg.slogdet(covariance)[1] / 2, _LOSS * excess.log_ratio

    def narrowed(feature: int, partners: tuple[int, ...], steps: int) -> tuple[Combination | None, float, float]:
        """Return a combination, ln of its width, and its cost in ln of the likelihood ratio."""
        own, weights, price = list(partners), np.eye(count)[feature], 0.0
        multiples = -np.linalg.solve(covariance[np.ix_(own, own)], covariance[own, feature])
        if one := _rounded(int(names[feature]), names[own], multiples, steps):
            weights[np.searchsorted(names, one.partners)] = one.multiples(steps)
            price = -one.log_prior(contrast.X.shape[1], steps)
        log_width = np.log(weights @ covariance @ weights) / 2
        return one, log_width, worth * log_width + price

    for steps in STEPS:
        options = {
            (feature, partners): narrowed(feature, partners, steps)
            for feature in range(count)
            for partners in _subsets([k for k in range(count) if k != feature], _MOST_PARTNERS)
        }
        for kept in _subsets(list(range(count)), count - 1):
            allowed = ([()] if k in kept else _subsets(list(kept), _MOST_PARTNERS) for k in range(count))
            best = [min((options[k, own] for own in sets), key=lambda one: one[2]) for k, sets in enumerate(allowed)]
            if used := tuple(one for one, _, _ in best if one):
                growth = sum(log_width for _, log_width, _ in best) - least_volume
                yield View(steps, used), excess.log_ratio * math.exp(-_LOSS * growth)


def _subsets(items: list[int], most: int) -> Iterator[tuple[int, ...]]:
    return chain.from_iterable(combinations(items, size) for size in range(most + 1))
