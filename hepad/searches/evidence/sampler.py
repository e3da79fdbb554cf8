"""Sum the Bayes factor over all regions, which are far too many to try, by importance sampling.

A search, however greedy, finds the regions that matter. Fresh draws around them, each weighted by its prior over the
chance of drawing it, then give an unbiased estimate of the sum. So a poor search loses power, but never validity.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import logsumexp, softmax

from hepad.core.arrays import Array, Floats, Ints
from hepad.fit import thresholds
from hepad.learners.bumps.fine_shapes import BINS, FLAT, PRIOR, SHAPES, SUPPORT
from hepad.learners.bumps.island import resampled
from hepad.learners.bumps.members import Framed, shell_counts
from hepad.learners.bumps.peaks import Rules, memory_for, scratch_for, sweep
from hepad.searches.evidence.model import PeakModel

_MOST_CHANCE = 0.75  # of any one feature to be used
_FEW_FEATURES, _FEW_ROWS = 8, 3000
_FEW_WALKERS, _MANY_WALKERS = (2, 24, 7), (3, 32, 14)  # islands that search apart, regions on each, and sweeps
_FULL_STEPS, _IN_FULL = 3, 64  # the steps before the draws, and the draws for which every peak is tried
_MOST_RANKED, _LIKENESS = 10_000, 4  # the rows for the rank correlations, and the power of those
_FIRST_FEATURES = 3
_FIRST_SHAPES = np.flatnonzero(np.diff(SUPPORT)[:-1, 0] <= BINS // 2)  # narrow ones, which differ from each other
_SHARPNESS, _SELECTION = 1.3, 0.2
_PRIOR_SHARE = 0.5  # of the log prior in a walker's merit
_BROAD_PENALTY = 3.0  # for a region that holds all events
_MOST_UNUSED = 14
_PILOT, _FULL = (8, 32), (64, 640)  # the numbers of regions to draw around, and of draws
_NEARLY_ALL, _NOTHING = 0.9, -1e3  # a peak among nearly all events is for the search of the spectrum to find
_WORTH_MORE = 1.0  # the pilot's ln E above which the full estimate is made
_NO_CHANCES = np.zeros((0, 0, 0), np.float32)


class Estimate(NamedTuple):
    """ln E at one site, and the region that adds most to it, as a shape for each feature."""

    log_e: float
    region: Ints


def shares_of(X: Array) -> Floats:
    """Return each feature's share of the prior. Features that are nearly copies of each other share one part of it.

    The masses are not read, so this choice costs no trials.
    """
    ranks = np.array([_ranks(column) for column in np.nan_to_num(X[:: 1 + len(X) // _MOST_RANKED]).T]).T
    ranks -= ranks.mean(axis=0)
    ranks /= np.linalg.norm(ranks, axis=0).clip(1e-9)
    own = 1 / np.sum((ranks.T @ ranks) ** _LIKENESS, axis=0).clip(1)
    return own / own.sum()


def _ranks(values: Array) -> Floats:
    """Equal values share their mean rank. `scipy.stats` has this too, but takes long to load."""
    _, which, counts = np.unique(values, return_inverse=True, return_counts=True)
    return (counts.cumsum() - (counts - 1) / 2)[which]


class Walk:
    """Gibbs steps of a population of regions on one set of rows. `shares` are those of `shares_of`."""

    def __init__(self, model: PeakModel, data: Framed, shares: Floats, rng: np.random.Generator) -> None:
        self.model, self.data, self.rng, self.features = model, data, rng, data.bins.shape[1]
        self._filter, self._scratch, self._memory = model.filter(), scratch_for(data), memory_for(data)
        self._shares, used = shares, np.minimum(_MOST_CHANCE, thresholds.USUAL_FEATURES * shares)[:, None]
        self._log_prior = np.log(np.hstack([1 - used, used * PRIOR[1:]]))
        self._broad_penalty = _BROAD_PENALTY / float(model.cells.totals @ model.cells.gaussian(0, 1.5) + 1) ** 0.5

    def log_prior(self, regions: Ints) -> Floats:
        """Return ln of each region's prior chance."""
        return self._log_prior[np.arange(self.features), regions].sum(axis=1)

    def orders(self, count: int) -> Ints:
        """Return random orders of the features, in which those with a large share tend to come first."""
        return np.argsort(self.rng.exponential(1 / self._shares, (count, self.features)), axis=1)

    def step(self, regions: Ints, sharpness: float, *, is_exploring: bool = False) -> Floats:
        """Move the regions in place, and return their merits."""
        rules = Rules(self._log_prior, sharpness, self._broad_penalty * is_exploring, _MOST_UNUSED)
        energies = self._sweep(regions, rules, self.rng.random((len(regions), 2, self.features)), _NO_CHANCES)
        return energies + _PRIOR_SHARE * (self.log_prior(regions) - self._log_prior[:, FLAT].sum())

    def chances(self, regions: Ints) -> Floats:
        """Return, by region, feature and shape, the chance of that shape given the region's other features."""
        stay = np.full((len(regions), 2, self.features), -1.0)
        chances = np.zeros((*regions.shape, len(SHAPES)), np.float32)
        self._sweep(regions, Rules(self._log_prior, 1.0, 0.0, self.features), stay, chances)
        return chances / chances.sum(axis=-1, keepdims=True, dtype=float)

    def _sweep(self, regions: Ints, rules: Rules, uniforms: Floats, chances: Array) -> Floats:
        orders, energies = self.orders(len(regions)), np.zeros(len(regions))
        sweep(self.data, self._filter, rules, regions, orders, uniforms, self._scratch, self._memory, chances, energies)
        return energies


def estimate(quick: Walk, whole: Walk, hint: Ints | None = None) -> Estimate:
    """Search the thinned rows of `quick`, and estimate ln E on all rows, which `whole` has.

    A `hint` is a region that is known to be good, and saves the search.
    """
    if hint is not None:
        return _sampled(whole, whole, np.tile(hint, (_FULL[0], 1)), _FULL[1])
    islands, *effort = _FEW_WALKERS if quick.features <= _FEW_FEATURES else _MANY_WALKERS
    islands = 1 if len(quick.data.cell) < _FEW_ROWS else islands
    regions, merits = map(np.concatenate, zip(*(_explore(quick, *effort) for _ in range(islands)), strict=True))
    pilot = _sampled(quick, whole, regions[resampled(softmax(merits / 2), _PILOT[0], 0.5)], _PILOT[1], is_pilot=True)
    if pilot.log_e < _WORTH_MORE:
        return pilot
    centres = np.r_[regions[resampled(softmax(merits / 2), _FULL[0] - 8, 0.5)], [pilot.region] * 8]
    return _sampled(whole, whole, centres, _FULL[1])


def _explore(walk: Walk, walkers: int, sweeps: int) -> tuple[Ints, Floats]:
    """Let random regions climb. After each step, those with more merit take the places of others."""
    regions = np.full((walkers, walk.features), FLAT)
    first = walk.orders(walkers)[:, :_FIRST_FEATURES]
    np.put_along_axis(regions, first, walk.rng.choice(_FIRST_SHAPES, first.shape), axis=1)
    merits = walk.step(regions, _SHARPNESS, is_exploring=True)
    for _ in range(sweeps - 1):
        regions = regions[resampled(softmax(_SELECTION * merits), walkers, walk.rng.random())]
        merits = walk.step(regions, _SHARPNESS, is_exploring=True)
    return regions, merits


def _sampled(walk: Walk, whole: Walk, centres: Ints, draws: int, *, is_pilot: bool = False) -> Estimate:
    """Spread the centres out by some steps of `walk`, draw equally many regions around each, and weigh them."""
    for _ in range(1 if is_pilot else _FULL_STEPS):
        walk.step(centres, 1.0)
    chances = walk.chances(centres)
    uniforms = walk.rng.random((len(centres), draws // len(centres), walk.features, 1))
    drawn = (chances.cumsum(axis=-1)[:, None] < uniforms).sum(axis=-1).clip(max=len(SHAPES) - 1).reshape(draws, -1)
    log_chances = np.log(chances.clip(1e-300))[:, np.arange(walk.features), drawn].sum(axis=-1)
    log_proposal = logsumexp(log_chances, axis=0) - np.log(len(centres))

    distinct, which = np.unique(drawn, axis=0, return_inverse=True)
    log_counts = np.full(len(distinct), -np.inf)  # how much of the prior each stands for
    np.logaddexp.at(log_counts, which.ravel(), -log_proposal - np.log(draws))
    log_terms = _log_terms(whole, distinct, log_counts, is_pilot=is_pilot)
    return Estimate(float(logsumexp(log_terms + log_counts)), distinct[log_terms.argmax()])


def _log_terms(walk: Walk, regions: Ints, log_counts: Floats, *, is_pilot: bool) -> Floats:
    """Return ln of each region's prior times its Bayes factor, or of a lower bound where the region matters little."""
    model, cells = walk.model, walk.model.cells
    counts, log_prior = shell_counts(walk.data, regions, cells.count), walk.log_prior(regions)
    log_prior[counts[:, 0].sum(axis=-1).max(axis=-1) > _NEARLY_ALL * len(cells.cell)] = _NOTHING
    terms = model.log_factors(counts, is_quick=True)[:, 0] + log_prior
    if is_pilot:
        return terms
    leading = np.argsort(-terms - log_counts, kind="stable")[:_IN_FULL]
    terms[leading] = logsumexp(model.log_factors(counts[leading]), axis=1) + log_prior[leading]
    return terms - np.log(len(cells.site.peaks))
