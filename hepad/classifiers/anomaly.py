"""An ensemble made for an excess of a few events in a thousand. docs/explanation/anomaly.md has the recipe."""

from dataclasses import replace
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike

from hepad.classifiers.base import EnsembleClassifier, shares
from hepad.classifiers.hgbdt import HGBDT, member_trainer
from hepad.classifiers.parameters import Rule
from hepad.learners.bumps.island import Bumps, explore
from hepad.learners.bumps.rows import indexed
from hepad.learners.bumps.shapes import FLAT
from hepad.learners.bumps.trees import averaged, forest_of
from hepad.learners.trees.boosting import Member
from hepad.learners.trees.forest import Forest

_MEMBERS_FOR_EACH_ISLAND = 7
_BOOSTED_SHARE = 2 / 3
_PATIENCE = 5


class AnomalyBDT(EnsembleClassifier):
    """Tells data (class 1) from a template, where a small part of the data is a signal that the template lacks.

    Every seventh member searches for smooth bumps in which the data exceed the template, and counts by the size of the
    excess that it finds. The others are boosted trees, rolled back to their best round, which add the details of a
    strong signal. Both classes always get the same sum of weights.

    Parameters
    ----------
    members : int
        The size of the ensemble, counting both kinds of member.
    learning_rate : float
        The factor by which the values of each new tree are shrunk.
    max_leaf_nodes : int
        The most leaves that a tree may have, up to 255.
    min_samples_leaf : int
        The fewest training rows that a leaf may hold.
    max_bins : int
        The most bins into which the boosted members divide a feature. With over 230, scoring is several times slower.
    negative_weights : {"drop", "abs", "error"}
        What to do with rows of negative weight: leave them out, take their absolute weight, or refuse them.
    random_state : int, numpy.random.Generator or None
        The seed of all random choices. With None, each fit differs.
    n_jobs : int or None
        The number of threads. None means all cores. The result does not depend on it.

    Attributes
    ----------
    feature_importances_ : numpy.ndarray
        The mean of each feature's share in the bumps and its share of the boosted trees' gain.
    classes_ : numpy.ndarray
        The two labels, in ascending order. The second is class 1: the data, or the signal.
    n_features_in_ : int
        The number of features that `fit` was given.
    feature_names_in_ : numpy.ndarray
        Their names, if they came as a DataFrame.
    n_negative_weights_ : int
        The number of training rows that had a negative weight.

    Examples
    --------
    >>> import hepad, numpy as np
    >>> X = np.random.default_rng(0).normal(size=(1000, 2))
    >>> fitted = hepad.AnomalyBDT(members=3, random_state=0).fit(X, X[:, 0] + X[:, 1] > 0)
    >>> fitted.predict([[1.0, 1.0], [-1.0, -1.0]]).tolist()
    [True, False]
    """

    class_weight = "balanced"

    parameter_rules: ClassVar[dict[str, Rule]] = HGBDT.parameter_rules

    def __init__(
        self,
        *,
        members: int = 50,
        learning_rate: float = 0.1,
        max_leaf_nodes: int = 31,
        min_samples_leaf: int = 20,
        max_bins: int = 224,
        negative_weights: str = "drop",
        random_state: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        self.members = members
        self.learning_rate = learning_rate
        self.max_leaf_nodes = max_leaf_nodes
        self.min_samples_leaf = min_samples_leaf
        self.max_bins = max_bins
        self.negative_weights = negative_weights
        self.random_state = random_state
        self.n_jobs = n_jobs

    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Train on data (the larger label) and a template (the smaller one).

        Parameters
        ----------
        X : array-like of shape (rows, features)
            The features. They may be NaN.
        y : array-like of shape (rows,)
            Each row's label. There must be exactly two different ones.
        sample_weight : array-like of shape (rows,), optional
            The weight of each row, 1 by default. A row of weight 0 is as good as absent.

        Returns
        -------
        self
            The trained classifier.
        """
        features, is_data, weights = self._training_rows(X, y, sample_weight)
        shared_seed, *member_seeds = self._seeds()
        booster = HGBDT(**self.get_params(), roll_back=True, n_iter_no_change=_PATIENCE)
        boost = member_trainer(booster, features, is_data, weights, shared_seed)
        rows = indexed(features, is_data, weights, np.random.default_rng(shared_seed))
        island_seeds = set(member_seeds[::_MEMBERS_FOR_EACH_ISLAND])

        def train(seed: int) -> Bumps | Member:
            return explore(rows, np.random.default_rng(seed)) if seed in island_seeds else boost(seed)

        members = self._train_members(train, member_seeds)
        shapes, bump_shares, heights = averaged([member for member in members if isinstance(member, Bumps)])
        parts = [_scaled(forest_of(rows.edges, shapes, bump_shares, heights), 1 - _BOOSTED_SHARE)]
        importances = shares(bump_shares @ (shapes != FLAT))
        if boosted := [member for member in members if isinstance(member, Member)]:
            parts.append(_scaled(Forest.join([member.forest for member in boosted]), _BOOSTED_SHARE))
            importances += shares(np.sum([member.gains for member in boosted], axis=0))
        self._flat, self.feature_importances_ = Forest.join(parts), shares(importances)
        return self


def _scaled(forest: Forest, share: float) -> Forest:
    """Return the forest with its members' weights scaled so that they sum to `share`."""
    return replace(forest, weight=forest.weight * (share / forest.weight.sum()))
