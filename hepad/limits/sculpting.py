"""Find the features that tell an event's mass. A cut on them would carve a peak out of a smooth background."""

import numpy as np
from sklearn.metrics import roc_auc_score

from hepad.classifiers.base import probability
from hepad.classifiers.hgbdt import HGBDT
from hepad.core.events import Events, fold_of, with_features
from hepad.core.regions import Window
from hepad.limits.thresholds import MOST_MASS_AUC

_LEAST_ROWS = 30  # in the window and outside it, in each half of the data
_MOST_ROWS = 40_000


def features_that_tell_mass(data: Events, window: Window, seed: int) -> list[str]:
    """Return the features without which a classifier cannot tell the window's events from those beside it.

    The test concerns the bulk of the events, so a signal would have to be as large as the background to matter.
    """
    data = data[:: 1 + len(data) // _MOST_ROWS]
    is_inside, is_seen = window.contains(data.mass), fold_of(data, 2) == 0
    if np.bincount(2 * is_inside + is_seen, minlength=4).min() < _LEAST_ROWS:
        return []
    kept, telling = list(data.names), []
    while kept:
        X = with_features(data, kept).X
        trees = HGBDT(members=1, max_iter=40, learning_rate=0.3, max_leaf_nodes=15, random_state=seed, n_jobs=1)
        trees.fit(X[is_seen], is_inside[is_seen])
        if roc_auc_score(is_inside[~is_seen], probability(trees, X[~is_seen])) < MOST_MASS_AUC:
            break
        telling.append(kept.pop(int(np.argmax(trees.feature_importances_))))
    return telling
