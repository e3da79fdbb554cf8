"""The ensemble of boosted trees of "Back to the Roots" (arXiv:2309.13111), on hepad's tree engine."""

from collections.abc import Callable, Mapping
from dataclasses import fields
from typing import Any, ClassVar

import numpy as np

from hepad.classifiers.base import CheckedRows, EnsembleClassifier, hold_out, shares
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
    parameters that share a name with its parameters mean the same. The defaults are those of "Back to the Roots".

    Parameters
    ----------
    members : int
        The number of boosted forests that are averaged.
    learning_rate : float
        The factor by which the values of each new tree are shrunk.
    max_iter : int
        The most rounds of boosting. Each round adds one tree to a member.
    max_leaf_nodes : int
        The most leaves that a tree may have, up to 255.
    min_samples_leaf : int
        The fewest training rows that a leaf may hold.
    max_depth : int or None
        The most splits on the way to a leaf. None sets no limit.
    l2_regularization : float
        A penalty on large leaf values. It is added to each leaf's sum of second derivatives of the loss.
    max_bins : int
        The most bins into which a feature is divided, up to 255. Trees cut only between bins.
    validation_fraction : float
        The part of each class that a member holds out to stop early. With 0, members run `max_iter` rounds.
    n_iter_no_change : int
        A member stops when this many rounds in a row have not lowered the loss on its held-out rows.
    tol : float
        By how much the loss must fall to count as lower.
    roll_back : bool
        Drop the trees that came after the round with the least loss on the held-out rows.
    class_weight : "balanced", dict or None
        "balanced" gives both classes the same sum of weights. A dict gives a factor for each label, and None leaves the
        weights as they are.
    $common_parameters

    Attributes
    ----------
    n_iter_ : int
        The most rounds that any member ran.
    n_trees_ : numpy.ndarray
        The number of trees of each member.
    validation_loss_ : list of numpy.ndarray
        Each member's log loss on its held-out rows, before its first tree and after each round.
    feature_importances_ : numpy.ndarray
        Each feature's share of the gain of all splits.
    $common_attributes

    Notes
    -----
    The features are cut once into bins of equal count, which ignore the weights and which all members share. Each split
    learns which way to send NaN, or sends it to the larger side if training had none.

    The log odds equal scikit-learn's to 10⁻⁷. The trees part only where rounding decides: between splits of equal gain,
    and over splits of no gain. All of hepad's classifiers pass scikit-learn's estimator checks but one, which its own
    booster fails too: a weight of 2 is not a repeated row.

    Examples
    --------
    >>> import hepad, numpy as np
    >>> X = np.random.default_rng(0).normal(size=(1000, 2))
    >>> fitted = hepad.HGBDT(members=3, random_state=0).fit(X, X[:, 0] + X[:, 1] > 0)
    >>> fitted.predict([[1.0, 1.0], [-1.0, -1.0]]).tolist()
    [True, False]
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

    def _train(self, checked: CheckedRows) -> None:
        features, is_one, weights = self._training_rows(checked)
        shared_seed, *member_seeds = self._seeds()
        train = member_trainer(self, features, is_one, weights, shared_seed)
        forests, gains, losses = zip(*self._train_members(train, member_seeds), strict=True)
        self._flat = forest = Forest.join(forests)
        self.feature_importances_ = shares(np.sum(gains, axis=0))
        self.validation_loss_ = list(losses)
        self.n_trees_ = forest.tree_counts.copy()
        self.n_iter_ = max(len(loss) - 1 if len(loss) else self.max_iter for loss in losses)


def member_trainer(booster: HGBDT, X: Array, is_one: Mask, weights: Floats, seed: int) -> Callable[[int], Member]:
    """Bin the rows once for all members, and return the function that trains one member from its own seed."""
    sample = BinnedSample.of(X, weights, booster.max_bins, seed, booster.n_jobs)
    classes = np.flatnonzero(~is_one), np.flatnonzero(is_one)
    settings = Settings(**{field.name: getattr(booster, field.name) for field in fields(Settings)})

    def train(seed: int) -> Member:
        rng = np.random.default_rng(seed)
        training, validation = zip(*(hold_out(rows, booster.validation_fraction, rng) for rows in classes), strict=True)
        return boost(sample, training, validation, settings)

    return train
