"""A population of bumps that climb by Gibbs steps, in which those that hold a larger excess take the others' places."""

from typing import NamedTuple

import numpy as np
from scipy.special import softmax

from hepad.core.arrays import Floats, Ints
from hepad.learners.bumps.gibbs import Rules, scratch_for, sweep
from hepad.learners.bumps.rows import Rows
from hepad.learners.bumps.shapes import FLAT, PRIOR, SUPPORT

_WALKERS = 40
_SHARPNESS = np.linspace(1, 1.5, 10)  # of each sweep
_KEPT_SWEEPS = 2
_FIRST_FEATURES = 3
_FIRST_SHAPES = np.flatnonzero(np.diff(SUPPORT)[:-1, 0] <= 12)  # narrow ones, or all walkers would find one broad bump
_SELECTION = 0.1
_PRIOR_SHARE = 0.3  # of the log prior in a bump's merit
_BROAD_PENALTY = 3.0  # for 1,000 events; it falls with their fourth root


class Bumps(NamedTuple):
    """Some bumps, each with its shapes and a merit that grows with the significance of its excess."""

    shapes: Ints  # by bump and feature
    merit: Floats
    ratio: Floats  # of data to template


def explore(rows: Rows, rng: np.random.Generator) -> Bumps:
    """Let a population of bumps, the walkers, climb towards excesses, and return those of the last two sweeps."""
    features = rows.bins.shape[1]
    log_prior, penalty = _log_prior(features), _BROAD_PENALTY * (1000 / rows.events) ** 0.25
    shapes = np.full((_WALKERS, features), FLAT)
    shapes[:, :_FIRST_FEATURES] = rng.choice(_FIRST_SHAPES, shapes[:, :_FIRST_FEATURES].shape)
    shapes = rng.permuted(shapes, axis=1)
    scratch, sweeps = scratch_for(rows), []
    for sharpness in _SHARPNESS:
        orders = rng.permuted(np.tile(np.arange(features), (_WALKERS, 1)), axis=1)
        found, uniforms = np.zeros((2, _WALKERS)), rng.random((_WALKERS, 2, features))
        sweep(rows, shapes, orders, uniforms, Rules(log_prior, sharpness, penalty), scratch, found)
        merit = found[0] + _PRIOR_SHARE * (log_prior[shapes] - log_prior[FLAT]).sum(axis=1)
        sweeps.append((shapes, merit, found[1]))
        shapes = shapes[resampled(softmax(_SELECTION * merit), _WALKERS, rng.random())]
    return Bumps(*map(np.concatenate, zip(*sweeps[-_KEPT_SWEEPS:], strict=True)))


def leader(island: Bumps) -> tuple[Ints, float]:
    """Return the shapes of a population's best bump, and its ratio of data to template."""
    best = island.merit.argmax()
    return island.shapes[best], float(island.ratio[best])


def _log_prior(features: int) -> Floats:
    """Return the log of each shape's prior chance, for a table with this many features.

    The more features there are, the less likely each is to be used, or the useless ones would make up bumps.
    """
    used = min(0.85, 2 / features**0.65)
    return np.log(np.r_[1 - used, used * PRIOR[1:]])


def resampled(chances: Floats, count: int, offset: float) -> Ints:
    """Return `count` indices, in which each comes in proportion to its chance, to within one copy.

    They are read off at evenly spaced points along the summed chances. `offset`, from 0 to 1, places the first.
    """
    comb = (np.arange(count) + offset) / count
    return np.searchsorted(chances.cumsum()[:-1], comb)
