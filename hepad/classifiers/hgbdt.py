"""The ensemble of boosted trees of "Back to the Roots" (arXiv:2309.13111), on hepad's tree engine."""

from collections.abc import Callable, Mapping
from dataclasses import fields
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike

from hepad.classifiers.base import EnsembleClassifier, hold_out, shares
from hepad.classifiers.parameters import (
    BOOLEAN,
    NONE,
    NOT_NEGATIVE,
    POSITIVE,
    Rule,
    number,
    whole_number,
)
from hepad.core.arrays import Array, Floats, Mask
from hepad.learners.trees.binning import MAX_BINS
from hepad.learners.trees.boosting import BinnedSample, Member, Settings, boost
from hepad.learners.trees.forest import Forest
from hepad.learners.trees.histogram import MAX_ROWS
from hepad.learners.trees.routing import MAX_LEAVES


class HGBDT(EnsembleClassifier):
    """Histogram gradient-boosted trees, averaged over members that each train on their own random half.

    Given the same bins and halves, a member has the trees of scikit-learn's `HistGradientBoostingClassifier`, and the
    parameters that share a name with its parameters mean the same. The defaults are the paper's.

    Parameters
    ----------
    members
        The size of the ensemble.
    validation_fraction
        The part of each class that a member holds out to stop early. With 0, members run `max_iter` rounds.
    roll_back
        Drop the trees after the round with the least validation loss.
    class_weight
        "balanced" gives both classes the same sum of weights.
    negative_weights
        "drop" leaves such rows out, "abs" takes their absolute weight, and "error" refuses them.
    n_jobs
        Threads; None means all cores. The result does not depend on it.

    Attributes
    ----------
    n_iter_
        The most rounds that any member ran.
    n_trees_
        The number of trees of each member.
    validation_loss_
        Each member's log loss on its held-out rows, before its first tree and after each round.
    feature_importances_
        Each feature's share of the gain of all splits.
    n_negative_weights_
        The number of rows that had a negative weight.
    """

    parameter_rules: ClassVar[dict[str, Rule]] = EnsembleClassifier.parameter_rules | {
        "learning_rate": POSITIVE,
        "max_iter": whole_number(1),
        "max_leaf_nodes": whole_number(2, MAX_LEAVES),
        "max_depth": whole_number(1) | NONE,
        "min_samples_leaf": whole_number(1, MAX_ROWS),
        "l2_regularization": NOT_NEGATIVE,
        "max_bins": whole_number(2, MAX_BINS),
        "validation_fraction": number("a number of 0 or more and below 1", lambda value: 0 <= value < 1),
        "n_iter_no_change": whole_number(1),
        "tol": NOT_NEGATIVE,
        "roll_back": BOOLEAN,
    }

    def __init__(
        self,
        *,
        members: int = 50,
        learning_rate: float = 0.1,
        max_iter: int = 200,
        max_leaf_nodes: int = 31,
        max_depth: int | None = None,
        min_samples_leaf: int = 20,
        l2_regularization: float = 0.0,
        max_bins: int = 255,
        validation_fraction: float = 0.5,
        n_iter_no_change: int = 10,
        tol: float = 1e-7,
        roll_back: bool = False,
        class_weight: str | Mapping[Any, float] | None = "balanced",
        negative_weights: str = "drop",
        random_state: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        self.members = members
        self.learning_rate = learning_rate
        self.max_iter = max_iter
        self.max_leaf_nodes = max_leaf_nodes
        self.max_depth = max_depth
        self.min_samples_leaf = min_samples_leaf
        self.l2_regularization = l2_regularization
        self.max_bins = max_bins
        self.validation_fraction = validation_fraction
        self.n_iter_no_change = n_iter_no_change
        self.tol = tol
        self.roll_back = roll_back
        self.class_weight = class_weight
        self.negative_weights = negative_weights
        self.random_state = random_state
        self.n_jobs = n_jobs

    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Train on rows of two classes. Features may be NaN; rows of weight 0 are as good as absent."""
        features, is_one, weights = self._training_rows(X, y, sample_weight)
        shared_seed, *member_seeds = self._seeds()
        train = member_trainer(self, features, is_one, weights, shared_seed)
        forests, gains, losses = zip(*self._train_members(train, member_seeds), strict=True)
        self._flat = forest = Forest.join(forests)
        self.feature_importances_ = shares(np.sum(gains, axis=0))
        self.validation_loss_ = list(losses)
        self.n_trees_ = forest.tree_counts.copy()
        self.n_iter_ = max(len(loss) - 1 if len(loss) else self.max_iter for loss in losses)
        return self


def member_trainer(booster: HGBDT, X: Array, is_one: Mask, weights: Floats, seed: int) -> Callable[[int], Member]:
    """Bins the rows, and gives the function that trains a member on them from its own seed."""
    sample = BinnedSample.of(X, weights, booster.max_bins, seed, booster.n_jobs)
    classes = np.flatnonzero(~is_one), np.flatnonzero(is_one)
    settings = Settings(**{field.name: getattr(booster, field.name) for field in fields(Settings)})

    def train(seed: int) -> Member:
        rng = np.random.default_rng(seed)
        training, validation = zip(*(hold_out(rows, booster.validation_fraction, rng) for rows in classes), strict=True)
        return boost(sample, training, validation, settings)

    return train
