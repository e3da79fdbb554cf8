"""Bumps as the members of a forest, so that they are scored, saved and exported like any other trees.

A product of shapes is a sum of their logarithms, and each shape is a tree on one feature.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.special import softmax

from hepad.core.arrays import Floats, Ints
from hepad.learners.bumps.island import Bumps, resampled
from hepad.learners.bumps.shapes import BINS, FLAT, MISSING, SHAPES
from hepad.learners.trees.forest import Forest, Tree

_EVIDENCE = 0.25
HEIGHT = 2.0  # a bump's peak over its mean excess
_MOST_BUMPS = 160  # each costs as much to score as a boosted member
_LOG_ZERO = -50.0
_LOG_SHAPES = np.log(SHAPES.clip(np.exp(_LOG_ZERO)))


def averaged(islands: Sequence[Bumps]) -> tuple[Ints, Floats, Floats]:
    """Pool the bumps of independent populations, in which one that found a larger excess counts for more.

    Returns
    -------
    The shapes of each distinct bump with an excess, its share of the pool, and its height: by how much the ratio of
    data to template exceeds 1 at its peak.
    """
    walkers = len(islands[0].merit)
    chances = softmax([_EVIDENCE * island.merit.mean() for island in islands]).repeat(walkers) / walkers
    shapes, _, ratio = (np.concatenate(own)[resampled(chances, _MOST_BUMPS, 0.5)] for own in zip(*islands, strict=True))
    distinct, first, copies = np.unique(shapes, axis=0, return_index=True, return_counts=True)
    kept = ratio[first] > 1
    return distinct[kept], copies[kept] / _MOST_BUMPS, HEIGHT * (ratio[first][kept] - 1)


def forest_of(edges: Floats, shapes: Ints, shares: Floats, heights: Floats) -> Forest:
    """Return the bumps as a forest. Its score is their mean of r/(1 + r), where r = 1 + height × membership."""
    # That is 1/2 + s/2, where s is the logistic function of log(height × membership/2). Two members are constants.
    used = shapes != FLAT
    keys = list(zip(np.nonzero(used)[1].tolist(), shapes[used].tolist(), strict=True))
    trees = {key: _tree(edges[key[0]], *key) for key in set(keys)}
    return replace(
        Forest.of_trees(len(edges), 0.0, [trees[key] for key in keys]),
        baseline=np.r_[-_LOG_ZERO, _LOG_ZERO, np.log(heights / 2)],
        weight=np.r_[1, max(1 - shares.sum(), 0), shares] / 2,
        tree_counts=np.r_[0, 0, used.sum(axis=1)],
    )


def _tree(edges: Floats, feature: int, shape: int) -> Tree:
    """Return the tree whose value is the logarithm of one feature's shape.

    Each split takes from the last leaf the bins above a place where the shape changes. A last split takes NaN from leaf
    0.
    """
    logs = _LOG_SHAPES[shape]
    changes = np.flatnonzero((logs[1:BINS] != logs[: BINS - 1]) & np.isfinite(edges[: BINS - 1]))
    parents, thresholds = np.append(np.arange(len(changes)), 0), np.append(edges[changes], np.inf)
    values = logs[np.concatenate([[0], changes + 1, [MISSING]])]
    return Tree(parents, np.full(len(parents), feature), thresholds, np.isfinite(thresholds), values)
