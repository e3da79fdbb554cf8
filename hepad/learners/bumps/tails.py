"""The far tails of single features. There are so few of them that each is tried, and a small excess in one counts."""

from dataclasses import replace

import numpy as np
from scipy.special import ndtr, softmax

from hepad.core.arrays import Array, Floats
from hepad.learners.oblique.contrast import Contrast
from hepad.learners.trees.binning import edges_at
from hepad.learners.trees.forest import Forest, Tree

_STARTS = np.arange(1.0, 3.1, 0.5)  # of the tails, in Gaussian standard deviations
_MOST_TAILS = 7  # so that a feature's thresholds still fit a byte
_LEAST_BACKGROUND = 3.0


def tails_of(contrast: Contrast, rng: np.random.Generator) -> Forest:
    """Return a forest whose score is the mean of r/(1 + r), where r is a tail's ratio of data to background.

    A tail counts by the likelihood of its excess. Outside it, r is 1.
    """
    edges = edges_at(contrast.X, ndtr(np.r_[-_STARTS[::-1], _STARTS]), rng)
    tails = np.concatenate([_counts(contrast, k, own[np.isfinite(own)]) for k, own in enumerate(edges)])
    to_data = contrast.share / (1 - contrast.share)
    observed, expected = tails[:, 3], to_data * (tails[:, 4] + 1)
    log_ratio = 2 * (np.sqrt(observed + 0.5) - np.sqrt(expected + 0.5)) ** 2 / (1 + to_data)
    usable = np.flatnonzero((observed > expected) & (expected > _LEAST_BACKGROUND))
    if not len(best := usable[np.argsort(-log_ratio[usable], kind="stable")[:_MOST_TAILS]]):
        return Forest.of_trees(len(edges), 0.0, [])
    log_ratios = np.log1p((observed - expected)[best] / (expected[best] + _LEAST_BACKGROUND))
    trees = [
        Tree(np.zeros(1), np.array([feature]), np.array([edge]), np.array([is_high]), np.roll([value, 0], int(is_high)))
        for (feature, edge, is_high), value in zip(tails[best, :3], log_ratios, strict=True)
    ]
    forest = Forest.join([Forest.of_trees(len(edges), 0.0, [tree]) for tree in trees])
    return replace(forest, weight=softmax(log_ratio[best]))


def _counts(contrast: Contrast, feature: int, edges: Floats) -> Array:
    """Return a row for each tail of a feature: the feature, the edge, whether it lies above, and both kinds' events."""
    column, rows = contrast.X[:, feature].astype(np.float64), []
    for edge in edges:
        is_high = edge > contrast.scale.centre[feature]
        inside = np.flatnonzero(column > edge if is_high else column <= edge)
        data, both = (weights[inside].sum(dtype=float) for weights in (contrast.in_data, contrast.weight))
        rows.append((feature, edge, is_high, data, both - data))
    return np.reshape(rows, (-1, 5))
