"""ARGOS (arXiv:2511.14832), which ranks classifiers without truth labels."""

import numpy as np

from hepad.core.arrays import Floats
from hepad.stats.sic import yields_above

_LEAST_TEMPLATE = 10


def argos(data_scores: Floats, template_scores: Floats, template_weights: Floats) -> float:
    """The largest ε_data/√ε_template − √ε_template over all cuts, on rows that the classifier did not train on.

    It is 0 without a cut. Cuts that leave the worth of fewer than 10 template events are too noisy to count.
    """
    thresholds = np.unique(template_scores)
    template, variance = yields_above(template_scores, template_weights, thresholds)
    data = 1 - np.searchsorted(np.sort(data_scores), thresholds) / len(data_scores)
    usable = (template > 0) & (template**2 >= _LEAST_TEMPLATE * variance * (1 - 1e-9))
    root = np.sqrt(template[usable] / template_weights.sum())
    return float((data[usable] / root - root).max(initial=0))
