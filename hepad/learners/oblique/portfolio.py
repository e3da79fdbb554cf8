"""Fit several smooth excesses, and weigh each by the chance that it is real."""

import math
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import TypeVar

import numpy as np
from scipy.special import expit

from hepad.core.arrays import Array
from hepad.core.parallel import threads
from hepad.learners.oblique.contrast import Contrast
from hepad.learners.oblique.fits import Excess, Seed, ellipsoid, slope

# What a fit to noise gains, in ln of the likelihood ratio: for the search as a whole, and for each parameter.
_CHANCE_GAIN, _GAIN_OF_PARAMETER = 15.0, 1.0
_SLOPE_CHANCE_GAIN = 6.0
_DOUBT = 4.0  # in the same unit; the scatter of that gain
_NEGLIGIBLE = 0.01
_SAME_SEED, _SAME_EXCESS = 0.4, 0.7
_MOST_SEEDS = 4

Thing = TypeVar("Thing")


def smooth_excesses(contrast: Contrast, seeds: Iterable[Seed], jobs: int | None) -> list[tuple[Excess, float]]:
    """Fit a slope, and an ellipsoid from each of the first distinct `seeds`.

    Return the distinct ones that may be real, from the best on, each with a weight from 0 to 1.
    """
    chosen = islice(_distinct(((seed, seed.membership) for seed in seeds), _SAME_SEED), _MOST_SEEDS)
    with threads(jobs) as mapper:
        fits = mapper(lambda seed: ellipsoid(contrast, seed) if seed else slope(contrast), [None, *chosen])
        fitted = [(one, _credit(one, contrast.X.shape[1])) for one in fits if one]
    weighted = [(one, float(expit(credit / _DOUBT))) for one, credit in sorted(fitted, key=lambda pair: -pair[1])]
    patterns = (
        ((one, weight), expit(one.log_excess(contrast.scale.standard(contrast.X, one.features))))
        for one, weight in weighted
        if weight > _NEGLIGIBLE
    )
    return list(_distinct(patterns, _SAME_EXCESS))


def _distinct(things: Iterable[tuple[Thing, Array]], same: float) -> Iterator[Thing]:
    """Yield the things whose patterns over the rows have a cosine below `same` with those of all earlier ones."""
    seen: list[Array] = []
    for thing, pattern in things:
        norm = np.square(pattern).sum() ** 0.5
        if norm and all(np.sum(pattern * other) < same * norm for other in seen):
            seen.append(pattern / norm)
            yield thing


def _credit(excess: Excess, features: int) -> float:
    """Return how much more the excess gains than chance would, given its parameters and its choice of features."""
    chance = (
        _SLOPE_CHANCE_GAIN if excess.is_slope else _CHANCE_GAIN + math.log(math.comb(features, len(excess.features)))
    )
    return excess.log_ratio - chance - _GAIN_OF_PARAMETER * excess.parameters
