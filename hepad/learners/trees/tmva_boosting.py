"""TMVA's AdaBoost and gradient boosting.

Both grow a tree by least squares on a target, which for the class itself is the Gini index. So a row's pair is its
weighted target and its weight, with the number of times it is in the bag as its count.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.stats import poisson

from hepad.core.arrays import Array, Bytes, Floats, Ints, Mask
from hepad.core.errors import HepadError
from hepad.core.jit import helper, kernel
from hepad.learners.trees.boosting import BinnedSample, Member
from hepad.learners.trees.cut_grid import new_cut_grid
from hepad.learners.trees.forest import Forest
from hepad.learners.trees.grower import grow, new_grower
from hepad.learners.trees.histogram import Units, units_for
from hepad.learners.trees.loss import MAX_LOG_ODDS, apply_tree, bounded, to_integer
from hepad.learners.trees.routing import MAX_LEAVES, route
from hepad.learners.trees.splitting import Rules

_DRAWS = 1 << 16
_MOST_COPIES = 9  # more than a Poisson mean of 1 gives once in _DRAWS
_LEAST_ERROR = 1e-10


@dataclass(frozen=True, kw_only=True)
class TreeSettings:
    """The settings of the trees. They have the names and the meanings that they have in `TMVABDT`."""

    n_trees: int
    max_depth: int
    min_node_size: float
    n_cuts: int
    bagged_sample_fraction: float | None

    @property
    def max_leaves(self) -> int:
        """The most leaves that a tree of this depth and this least leaf size can have."""
        return int(max(2, min(2 ** min(self.max_depth, 20), 100 / max(self.min_node_size, 1e-4))))


class _Bag(NamedTuple):
    """The random sample of rows on which one tree is grown. A row can be in it several times."""

    rows: Array
    copies: Bytes  # of each of those rows: a Poisson number, or 1 without bagging


class _Grown(NamedTuple):
    """A tree that has its splits, and not yet the values of its leaves."""

    bag: _Bag
    splits: Ints
    targets: Floats  # each leaf's sum of weighted targets
    weights: Floats  # and of weights


class _Growth:
    """One member's rows, from which it grows trees on the weights and targets that it is given."""

    def __init__(
        self, sample: BinnedSample, X: Array, rows: Ints, settings: TreeSettings, rng: np.random.Generator
    ) -> None:
        if settings.max_leaves > MAX_LEAVES:
            raise HepadError(f"trees may have {MAX_LEAVES} leaves; use MaxDepth=7 or less, or MinNodeSize=0.4% or more")
        self._settings, self._rng, self.gains = settings, rng, np.zeros(len(sample.edges))
        self.grower = new_grower(sample.bins_of(rows), len(rows), sample.edges, settings.max_leaves)
        self._grid = (
            new_cut_grid(X[rows], self.grower.bins, sample.edges, settings.n_cuts) if settings.n_cuts > 0 else None
        )

    def trees(self, weights: Floats, targets: Floats) -> Iterator[_Grown]:
        """Yield trees, each grown on a new bag. The caller changes `weights` and `targets` in place between them."""
        grower, settings, mean = self.grower, self._settings, self._settings.bagged_sample_fraction
        levels = (np.arange(_DRAWS) + 0.5) / _DRAWS
        quantiles = np.searchsorted(poisson.cdf(np.arange(_MOST_COPIES), mean or 1), levels).astype(np.uint8)
        rows, copies = np.arange(len(weights), dtype=np.uint32), np.ones(len(weights), np.uint8)
        for _ in range(settings.n_trees):
            size = len(rows)
            if mean is not None:
                size = _draw_bag(
                    self._rng.bit_generator.random_raw(size // 4 + 1).view(np.uint16), quantiles, rows, copies
                )
            bag = _Bag(rows[:size], copies[:size])
            count, total = _bag_sums(*bag, weights)
            if not total > 0:
                continue
            units = units_for(count, 4 * total)  # which allows hessians as large as the weights
            _write_pairs(*bag, weights, targets, units, grower.pairs)
            least = settings.min_node_size / 100 * count
            limits = max(1, math.ceil(least)), max(1.0, least * units.hessian)
            splits = grow(grower, Rules(*limits, 0.0, int(settings.max_depth), units.count_bits), bag.rows, self._grid)
            self.gains += grower.gains * (units.hessian / units.gradient**2 / total)
            grower.gains.fill(0)
            leaves = grower.leaves[: splits + 1]
            sums = leaves["gradient"] / units.gradient, (leaves["hessian"] >> units.count_bits) / units.hessian
            yield _Grown(bag, grower.splits[:splits].copy(), *sums)


def adaboost(
    sample: BinnedSample,
    X: Array,
    is_one: Mask,
    rows: Ints,
    settings: TreeSettings,
    rng: np.random.Generator,
    *,
    beta: float,
    yes_no_leaves: bool,
) -> Member:
    """Train one member on these `rows` with AdaBoost, which gives misclassified rows more weight for the next tree.

    The member's score is a mean over its trees, each weighted by how well it did. A tree gives its leaf's share of
    signal, or with `yes_no_leaves` that share rounded to 0 or 1.
    """
    growth, signal = _Growth(sample, X, rows, settings, rng), is_one[rows]
    weights, targets, trees = sample.weights[rows] / sample.weights[rows].mean(), signal.astype(np.float64), []
    powers = np.empty((2, 2, settings.max_leaves, _MOST_COPIES + 1))
    for bag, splits, signal_weight, total in growth.trees(weights, targets):
        values = (2 * signal_weight > total).astype(float) if yes_no_leaves else signal_weight / total
        error = float(values @ (total - 2 * signal_weight) + signal_weight.sum()) / total.sum()
        if error > 0.5 - _LEAST_ERROR:
            break
        boost = beta * math.log((1 - error) / max(error, _LEAST_ERROR))
        trees.append((splits, values, boost))
        if error < _LEAST_ERROR:
            break
        exponents = boost * values, boost - boost * values  # of a background and of a signal row in each leaf
        if not yes_no_leaves:
            exponents = 2 * exponents[0] - boost, 2 * exponents[1] - boost
        _reweight(*bag, weights, signal.view(np.uint8), growth.grower.row_leaves, exponents, powers)
    norm = sum(boost for _, _, boost in trees)
    scaled = [sample.tree(splits, values * boost / norm) for splits, values, boost in trees]
    forest = Forest.of_trees(len(sample.edges), 0.0 if trees else 0.5, scaled, link="identity")
    return Member(forest, growth.gains, np.empty(0))


def gradient_boost(
    sample: BinnedSample,
    X: Array,
    is_one: Mask,
    rows: Ints,
    settings: TreeSettings,
    rng: np.random.Generator,
    *,
    shrinkage: float,
) -> Member:
    """Train one member on these `rows` with gradient boosting.

    Each tree is grown on the residuals, which are the labels less the probabilities so far. Each of its leaves then
    takes one Newton step on the log loss.
    """
    growth, signal = _Growth(sample, X, rows, settings, rng), is_one[rows].astype(np.float64)
    weights, odds, residuals, trees = (
        sample.weights[rows] / sample.weights[rows].mean(),
        np.ones(len(rows)),
        signal - 0.5,
        [],
    )
    leaves = np.empty_like(growth.grower.row_leaves)
    for bag, splits, gradients, _ in growth.trees(weights, residuals):
        _sum_hessians(*bag, weights, residuals, growth.grower.row_leaves, hessians := np.zeros(len(gradients)))
        values = np.clip(shrinkage * gradients / np.maximum(hessians, 1e-30), -MAX_LOG_ODDS, MAX_LOG_ODDS)
        trees.append(sample.tree(splits, values))
        _update_residuals(odds, growth.grower.bins, splits, np.exp(values), signal, leaves, residuals)
    return Member(Forest.of_trees(len(sample.edges), 0.0, trees), growth.gains, np.empty(0))


@kernel()
def _draw_bag(random: Array, quantiles: Bytes, rows: Array, copies: Bytes) -> int:
    """Draw how often each row is in the bag, by looking up a `random` number in the Poisson `quantiles`.

    The rows that are drawn at all go to `rows` and their counts to `copies`, and their number is returned.
    """
    size = 0
    for row in range(len(rows)):
        drawn = quantiles[random[row]]
        rows[np.uint64(size)], copies[np.uint64(size)] = row, drawn
        size += drawn > 0
    return size


@kernel()
def _bag_sums(rows: Array, copies: Bytes, weights: Floats) -> tuple[int, float]:
    """Return the number of rows in a bag and their sum of weights, counting each row as often as it is in it."""
    count, total = 0, 0.0
    for k in range(len(rows)):
        count += copies[k]
        total += copies[k] * weights[rows[k]]
    return count, total


@kernel()
def _write_pairs(rows: Array, copies: Bytes, weights: Floats, targets: Floats, units: Units, pairs: Ints) -> None:
    """Write each bagged row's weighted target and its weight to `pairs`, in place of a gradient and a hessian."""
    for k in range(len(rows)):
        row, count = rows[k], copies[k]
        weight = count * weights[row]
        pairs[2 * row] = to_integer(weight * targets[row] * units.gradient)
        pairs[2 * row + 1] = (max(to_integer(weight * units.hessian), count) << units.count_bits) + count


@helper()
def _tabulate(factor: float, powers: Floats, sums: Floats) -> None:
    """Fill `powers[k]` with factor^k, and `sums[k]` with the sum of the powers from 1 to k."""
    powers[0], sums[0] = 1.0, 0.0
    for k in range(1, len(powers)):
        powers[k] = powers[k - 1] * factor
        sums[k] = sums[k - 1] + powers[k]


@kernel()
def _reweight(
    rows: Array,
    copies: Bytes,
    weights: Floats,
    classes: Bytes,
    leaves: Bytes,
    exponents: tuple[Floats, Floats],
    scratch: Floats,
) -> None:
    """Multiply the bagged rows' weights by AdaBoost's factors, and then scale them to the size of the bag.

    As in TMVA, rows outside the bag keep their weights, and both steps act on a row once for each time it is in the
    bag.
    """
    powers, sums = scratch[0], scratch[1]
    for label in range(2):
        for leaf in range(len(exponents[label])):
            factor = math.exp(min(max(exponents[label][leaf], -10.0), 10.0))
            _tabulate(factor, powers[label, leaf], sums[label, leaf])
    total, count = 0.0, 0
    for k in range(len(rows)):
        row = rows[k]
        place = classes[row], leaves[row], copies[k]
        total += weights[row] * sums[place]  # TMVA adds up a row's weight after each of its boosts
        weights[row] *= powers[place]
        count += copies[k]
    _tabulate(count / total, powers[0, 0], sums[0, 0])
    for k in range(len(rows)):
        weights[rows[k]] *= powers[0, 0, copies[k]]


@kernel()
def _sum_hessians(rows: Array, copies: Bytes, weights: Floats, residuals: Floats, leaves: Bytes, sums: Floats) -> None:
    """Add the second derivative of each bagged row's log loss to the entry of `sums` for its leaf."""
    for k in range(len(rows)):
        error = abs(residuals[rows[k]])
        sums[leaves[rows[k]]] += copies[k] * weights[rows[k]] * error * (1 - error)


@kernel()
def _update_residuals(
    odds: Floats, bins: Bytes, splits: Ints, factors: Floats, signal: Floats, leaves: Bytes, residuals: Floats
) -> None:
    """Apply a tree to all rows, in the bag or not, and renew their residuals. `leaves` is working memory."""
    route(bins, 0, splits, leaves)
    apply_tree(odds, leaves, factors)
    for row in range(len(odds)):
        odds[row] = bounded(odds[row])
        residuals[row] = signal[row] - odds[row] / (1 + odds[row])
