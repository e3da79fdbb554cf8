"""Gradient boosting of one member on binned rows, with scikit-learn's early stopping."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from hepad.core.arrays import Array, Bytes, Floats, Ints
from hepad.core.errors import HepadError
from hepad.core.jit import kernel
from hepad.core.parallel import threads
from hepad.learners.trees.binning import bin_columns, find_edges
from hepad.learners.trees.forest import Forest, Tree
from hepad.learners.trees.grower import grow, new_grower
from hepad.learners.trees.histogram import GROUP, MAX_ROWS, interleave, units_for
from hepad.learners.trees.loss import MAX_LOG_ODDS, update_gradients, update_loss
from hepad.learners.trees.routing import BLOCK, FEATURE, LAST_LEFT, MISSING_LEFT, PARENT
from hepad.learners.trees.simd import padded
from hepad.learners.trees.splitting import Rules

_MIN_HESSIAN = 1e-3
_SIGNS = np.array([1.0, -1.0])


@dataclass(frozen=True, kw_only=True)
class Settings:
    """The settings of one boosted member. They have the names and the meanings that they have in `HGBDT`."""

    learning_rate: float
    max_iter: int
    max_leaf_nodes: int
    max_depth: int | None
    min_samples_leaf: int
    l2_regularization: float
    n_iter_no_change: int
    tol: float
    roll_back: bool


@dataclass(frozen=True)
class BinnedSample:
    """All training rows in bins, which all members share. The weights are positive, with a mean near 1."""

    bins: Bytes
    edges: Floats
    weights: Floats

    @classmethod
    def of(cls, X: Array, weights: Floats, max_bins: int, seed: int, jobs: int | None) -> Self:
        """Find the bins' edges for the rows × features `X`, and bin the rows."""
        if len(X) > MAX_ROWS:
            raise HepadError(f"{len(X):,} rows are more than the limit of {MAX_ROWS:,}; train on a subsample")
        with threads(jobs) as mapper:
            edges = find_edges(X, max_bins, np.random.default_rng(seed), mapper)
            return cls(bin_columns(X, edges, mapper), edges, weights)

    @cached_property
    def _groups(self) -> Array:
        return interleave(self.bins).view(np.uint32)

    def bins_of(self, rows: Ints) -> Bytes:
        """Return a copy of the bins of some rows, shaped (features, padded rows)."""
        bins = np.zeros((len(self.bins), padded(len(rows))), np.uint8)
        _gather(self._groups, rows, np.empty(BLOCK, np.uint32), bins)
        return bins

    def tree(self, splits: Ints, values: Floats) -> Tree:
        """Turn splits between bins into a tree that cuts on the features' values, with these leaf `values`."""
        thresholds = self.edges[splits[:, FEATURE], splits[:, LAST_LEFT]]
        return Tree(splits[:, PARENT], splits[:, FEATURE], thresholds, splits[:, MISSING_LEFT], values)


class Member(NamedTuple):
    """One trained member of an ensemble."""

    forest: Forest
    gains: Floats  # of each feature's splits
    losses: Floats  # on the validation rows, before the first tree and after each; empty without such rows


@kernel()
def _gather(groups: Array, rows: Ints, words: Array, out: Bytes) -> None:
    """Copy the bins of these `rows` to `out`. One word of `groups` holds a row's bins of GROUP features.

    The rows go in blocks, whose numbers stay in the cache for all features. `words` is working memory for a block.
    """
    for start in range(0, len(rows), BLOCK):
        block = rows[start : start + BLOCK]
        for feature in range(len(out)):
            source, target, shift = groups[feature // GROUP], out[feature, start:], np.uint32(8 * (feature % GROUP))
            if not shift:
                for k in range(len(block)):
                    words[k] = source[np.uint64(block[k])]
            for k in range(len(block)):
                target[k] = np.uint32(words[k] >> shift)


def boost(sample: BinnedSample, training: Sequence[Ints], validation: Sequence[Ints], settings: Settings) -> Member:
    """Train a member, given the row numbers of class 0 and of class 1 for training and for validation.

    Without validation rows it runs all rounds.
    """
    trainer = _Trainer(sample, training, settings)
    validator = _Validator(sample, validation, trainer.baseline) if any(map(len, validation)) else None
    trees, gains = [], [trainer.grower.gains.copy()]
    for _ in range(settings.max_iter):
        splits, values = trainer.next_tree()
        trees.append(sample.tree(splits, values))
        gains.append(trainer.grower.gains.copy())
        if validator:
            validator.add_tree(splits, trainer.factors)
            if validator.has_stalled(settings.n_iter_no_change, settings.tol):
                break
    losses = np.array(validator.losses if validator else [])
    if settings.roll_back and validator:
        trees = trees[: losses.argmin()]
    kept_gains = gains[len(trees)] * trainer.units.hessian / trainer.units.gradient**2
    return Member(Forest.of_trees(len(sample.edges), trainer.baseline, trees), kept_gains, losses)


def _factors(values: Floats) -> Floats:
    """Return the factors on the odds against class 0 and against class 1 that adding `values` to the log odds means."""
    return np.exp(_SIGNS[:, None] * values.clip(-MAX_LOG_ODDS, MAX_LOG_ODDS))


class _Trainer:
    """One member's training rows, with the odds that its trees so far give them."""

    def __init__(self, sample: BinnedSample, rows: Sequence[Ints], settings: Settings) -> None:
        self.weights = [sample.weights[part] for part in rows]
        self.odds = [np.ones(len(part)) for part in rows]
        totals = [float(weights.sum()) for weights in self.weights]
        self.baseline = float(np.log(totals[1]) - np.log(totals[0]))
        self.factors = _factors(np.array([self.baseline]))  # all rows start in leaf 0

        count = sum(map(len, rows))
        self.grower = new_grower(sample.bins_of(np.concatenate(rows)), count, sample.edges, settings.max_leaf_nodes)
        self.units = units_for(count, sum(totals))
        self.step = -settings.learning_rate * self.units.hessian / self.units.gradient
        self.rules = Rules(
            min_rows=int(settings.min_samples_leaf),
            min_hessian=_MIN_HESSIAN * self.units.hessian,
            l2=float(settings.l2_regularization * self.units.hessian),
            max_depth=int(settings.max_depth or settings.max_leaf_nodes),
            count_bits=self.units.count_bits,
        )

    def next_tree(self) -> tuple[Ints, Floats]:
        """Apply the last tree to the rows and grow the next one. Return its splits between bins and its leaf values."""
        grower, start = self.grower, 0
        for odds, weights, factors, sign in zip(self.odds, self.weights, self.factors, _SIGNS, strict=True):
            leaves, pairs = grower.row_leaves[start:], grower.pairs[2 * start :]
            update_gradients(odds, weights, leaves, factors, sign, self.units, pairs)
            start += len(odds)
        count = grow(grower, self.rules, None, None)
        sums = grower.leaves[: count + 1]
        values = self.step * sums["gradient"] / ((sums["hessian"] >> self.units.count_bits) + self.rules.l2)
        self.factors = _factors(values)
        return grower.splits[:count].copy(), values


class _Validator:
    """One member's held-out rows, and their loss after each tree."""

    def __init__(self, sample: BinnedSample, rows: Sequence[Ints], baseline: float) -> None:
        self.classes = [(np.ones(len(part)), sample.weights[part], sample.bins_of(part)) for part in rows]
        self.total_weight = sum(weights.sum() for _, weights, _ in self.classes)
        self.leaves = np.empty(BLOCK, np.uint8)
        self.losses: list[float] = []
        self.add_tree(np.empty((0, 4), np.int64), _factors(np.array([baseline])))

    def add_tree(self, splits: Ints, factors: Floats) -> None:
        """Apply one more tree to the rows, and append their mean loss to `losses`."""
        total = sum(
            update_loss(odds, weights, bins, splits, factor, self.leaves)
            for (odds, weights, bins), factor in zip(self.classes, factors, strict=True)
        )
        self.losses.append(total / self.total_weight)

    def has_stalled(self, patience: int, tolerance: float) -> bool:
        """Return whether none of the last `patience` losses is lower, by `tolerance`, than the one before them."""
        return len(self.losses) > patience and min(self.losses[-patience:]) >= self.losses[-patience - 1] - tolerance
