"""An ensemble made for an excess of a few events in a thousand. docs/explanation/anomaly.md has the idea."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any, ClassVar

import numpy as np

from hepad.classifiers.base import CheckedRows, EnsembleClassifier, shares
from hepad.classifiers.hgbdt import HGBDT, member_trainer
from hepad.classifiers.parameters import Rule
from hepad.core.arrays import Bytes
from hepad.learners.bumps.island import Bumps, explore, leader
from hepad.learners.bumps.rows import Rows, binned, indexed, membership, without
from hepad.learners.bumps.shapes import FLAT
from hepad.learners.bumps.tails import tails_of
from hepad.learners.bumps.trees import HEIGHT, averaged, forest_of
from hepad.learners.oblique.blend import Blend
from hepad.learners.oblique.contrast import Contrast, Scale
from hepad.learners.oblique.fits import Excess, Seed
from hepad.learners.oblique.portfolio import smooth_excesses
from hepad.learners.trees.boosting import Member
from hepad.learners.trees.forest import Forest

_MEMBERS_FOR_EACH_ISLAND = 7
_BOOSTED, _BUMPS, _TAILS = 1.5, 1.0, 0.75  # the weights of the parts in the score
_SMOOTH = 2.0  # the most that the smooth excesses have together
_DOUBLING_GAIN, _MOST_GROWTH = 50.0, 6.0  # the first is in ln of the likelihood
_PATIENCE = 5
_CLEAR_MERIT = 8.0


class AnomalyBDT(EnsembleClassifier):
    """Tells data (class 1) from a template, where a small part of the data is a signal that the template lacks.

    Every seventh member searches for bumps, which are boxes with soft sides in which the data exceed the template. The
    best of them are then let turn and stretch, so that they can follow a diagonal. One fit seeks a small shift of many
    features, and each feature's tails are tried. The other members are boosted trees, which add the details of a strong
    signal. Both classes always get the same sum of weights.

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
    $common_parameters

    Attributes
    ----------
    feature_importances_ : numpy.ndarray
        The mean of each feature's shares in the bumps, in the fitted directions and in the boosted trees' gain.
    $common_attributes

    Notes
    -----
    The score is the weighted mean of these learners:

    - Bumps have the weight 1. A bump is a product of one smooth shape for each feature (flat, a peak or a step) over 24
      bins. The bins lie halfway between equal counts and equal Gaussian steps, which keeps the tails resolved. A member
      moves 40 bumps for ten sweeps. Each step draws one feature's shape anew, with a preference for a significant
      excess, and between sweeps better bumps replace worse ones. A clear bump of the first half of these members is
      hidden from the second half, which can then find another. Very small bumps are penalised, since there are many
      ways to enclose a few events, and so are very broad ones. The more features there are, the more each must bring to
      be used. Up to 160 bumps are averaged by their merit.
    - Each of the four best distinct bumps starts an ellipsoid, which is a Gaussian excess in up to six features. The
      slope is an excess that rises along one direction through all features. Both are fitted by maximum likelihood,
      with each feature clipped to all but its rarest values and NaN taken as its median. A fit also gains something on
      pure noise, so each has a weight from 0 to 1 by how far its gain exceeds that. Together they have 2 at most.
    - Tails have the weight 0.75. Each feature has ten, which start one to three Gaussian standard deviations out on
      either side. The seven with the likeliest excesses are averaged.
    - The boosted trees are those of `HGBDT`, but stop after five rounds without a gain. Their weight grows from 1.5 to
      9 with their gain on the rows that they held out.

    Examples
    --------
    >>> import hepad, numpy as np
    >>> X = np.random.default_rng(0).normal(size=(1000, 2))
    >>> fitted = hepad.AnomalyBDT(members=3, random_state=0).fit(X, X[:, 0] + X[:, 1] > 0)
    >>> fitted.predict([[1.0, 1.0], [-1.0, -1.0]]).tolist()
    [True, False]
    """

    class_weight = "balanced"
    _revision = 2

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

    def _train(self, checked: CheckedRows) -> None:
        features, is_data, weights = self._training_rows(checked)
        shared_seed, *member_seeds = self._seeds()
        rng, island_seeds = np.random.default_rng(shared_seed), member_seeds[::_MEMBERS_FOR_EACH_ISLAND]
        booster = HGBDT(**self.get_params(), n_iter_no_change=_PATIENCE)
        boost = member_trainer(booster, features, is_data, weights, shared_seed)
        boosted = self._train_members(boost, [seed for seed in member_seeds if seed not in island_seeds])
        edges, bins = binned(features, rng)
        islands = self._islands(indexed(edges, bins, is_data, weights), island_seeds)
        contrast = Contrast.of(features, is_data, weights, Scale.of(features))
        excesses = smooth_excesses(contrast, _seeds_of(islands, bins), self.n_jobs)

        shapes, bump_shares, heights = averaged(islands)
        parts = [(_BUMPS, forest_of(edges, shapes, bump_shares, heights)), (_TAILS, tails_of(contrast, rng))]
        importances = shares(bump_shares @ (shapes != FLAT))
        if boosted:
            parts.append(
                (
                    _boosted_weight(boosted, float(contrast.weight.sum())),
                    Forest.join([member.forest for member in boosted]),
                )
            )
            importances += shares(np.sum([member.gains for member in boosted], axis=0))
        for excess, weight in excesses:
            importances[excess.features] += weight * shares(np.square(excess.axes).sum(axis=0) ** 0.5)
        self._flat, self.feature_importances_ = _mean_of(parts, excesses, contrast.scale), shares(importances)

    def _islands(self, rows: Rows, seeds: list[int]) -> list[Bumps]:
        """Search for bumps. If the first islands have found a clear one, it is hidden from the others."""
        half = (len(seeds) + 1) // 2
        first = self._train_members(lambda seed: explore(rows, np.random.default_rng(seed)), seeds[:half])
        best = max(first, key=lambda island: island.merit.mean())
        rest = without(rows, leader(best)[0]) if best.merit.mean() > _CLEAR_MERIT else rows
        return first + self._train_members(lambda seed: explore(rest, np.random.default_rng(seed)), seeds[half:])


def _seeds_of(islands: list[Bumps], bins: Bytes) -> Iterator[Seed]:
    """Yield each island's best bump if it has an excess, from the best island on."""
    for shapes, ratio in map(leader, sorted(islands, key=lambda island: -island.merit.mean())):
        if ratio > 1 and shapes.any():
            yield Seed(np.flatnonzero(shapes), membership(bins.T, shapes), HEIGHT * (ratio - 1))


def _boosted_weight(members: list[Member], events: float) -> float:
    """Return their weight in the score. It grows with what they gain on their held-out half of the `events`."""
    gain = np.mean([losses[0] - losses.min() if len(losses) else 0 for _, _, losses in members]) * events / 2
    return _BOOSTED * min(1 + float(gain) / _DOUBLING_GAIN, _MOST_GROWTH)


def _mean_of(parts: list[tuple[float, Forest]], excesses: list[tuple[Excess, float]], scale: Scale) -> Forest:
    """Return the classifier whose score is the weighted mean of these forests and smooth excesses."""
    total = sum(weight for weight, _ in parts)
    forest = Forest.join(
        [replace(own, weight=own.weight * (weight / total / own.weight.sum())) for weight, own in parts]
    )
    if not excesses:
        return forest
    weights = np.array([weight for _, weight in excesses])
    weights /= max(1, weights.sum() / _SMOOTH)
    return Blend.of(forest, scale, [excess for excess, _ in excesses], weights / (weights.sum() + total))
