"""What a model has learnt, and whether it has learnt its training rows by heart."""

from collections.abc import Sequence

import numpy as np

from hepad.classifiers.base import Classifier, balanced_log_loss
from hepad.core.arrays import Array, Floats, Mask
from hepad.core.provenance import Record
from hepad.stats.overtraining import compare_scores

_MOST_ROWS = 100_000  # that are scored again for each feature


def diagnose(
    fitted: Classifier, names: Sequence[str], X: Array, y: Mask, weights: Floats, held: Mask, rng: np.random.Generator
) -> Record:
    """Return the features' importances and the check for overtraining, as far as this classifier allows them.

    `X`, `y` and `weights` are all rows, and `held` marks those that were kept out of the training. Without any, there
    is no importance by permutation, and only an SVM has a check for overtraining.
    """
    found: Record = {"importance": {}}
    if hasattr(fitted, "feature_importances_"):
        found["importance"]["gain"] = dict(zip(names, fitted.feature_importances_, strict=True))
    if hasattr(fitted, "result_"):
        found["svm"] = fitted.result_.to_json()
        found["overtraining"] = found["svm"].pop("overtraining")
    if (held & y & (weights > 0)).any() and (held & ~y & (weights > 0)).any():
        if "overtraining" not in found:  # an SVM trains on only part of its rows, and knows which
            used = np.flatnonzero(weights != 0)
            scores = fitted.predict_proba(X[used])[:, 1]
            found["overtraining"] = compare_scores(scores, y[used], ~held[used], weights[used])
        sides = (rng.permutation(np.flatnonzero(held & side & (weights > 0)))[: _MOST_ROWS // 2] for side in (y, ~y))
        rows = np.concatenate(list(sides))
        rises = _permutation_importance(fitted, X[rows], y[rows], weights[rows], rng)
        found["importance"]["permutation"] = dict(zip(names, rises, strict=True))
    return found


def _permutation_importance(
    fitted: Classifier, X: Array, y: Mask, weights: Floats, rng: np.random.Generator
) -> list[float]:
    """Return by how much the loss on unseen rows rises when each feature in turn is shuffled among them."""
    intact, rises = balanced_log_loss(fitted, X, y, weights), []
    for column in X.T:
        original = column.copy()
        rng.shuffle(column)
        rises.append(balanced_log_loss(fitted, X, y, weights) - intact)
        column[:] = original
    return rises
