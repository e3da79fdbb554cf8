"""Scores on the rows that a classifier trained on, against those on rows that it did not."""

from typing import Any

import hist
import numpy as np
from scipy.stats import kstwobign

from hepad.core.arrays import Floats, Mask
from hepad.core.provenance import plain
from hepad.stats.effective import effective_rows
from hepad.stats.sic import yields_above

_BINS = 30


def compare_scores(scores: Floats, is_one: Mask, trained: Mask, weights: Floats) -> dict[str, Any]:
    """Compare, within each class, the scores of the rows that were `trained` on with those of the other rows.

    Returns
    -------
    The bins' `edges`, and under `classes` for class 0 and class 1: both histograms with unit area, and the p-value of a
    Kolmogorov-Smirnov test between them. `classes` is empty if a histogram would be.
    """
    low, high = np.quantile(scores, [0, 1])
    axis = hist.axis.Regular(_BINS, low, high + max(1e-9 * (high - low), 1e-12))
    classes = []
    for of_class in (~is_one, is_one):
        samples = [(scores[rows], weights[rows]) for rows in (of_class & trained, of_class & ~trained)]
        if all(own.sum() > 0 for _, own in samples):
            densities = [_density(axis, *sample) for sample in samples]
            classes.append({"trained": densities[0], "unseen": densities[1], "p_value": _p_value(samples)})
    return plain({"edges": axis.edges, "classes": classes if len(classes) == 2 else []})


def _density(axis: Any, scores: Floats, weights: Floats) -> dict[str, Floats]:
    """Return the values and the errors of a histogram that is scaled to unit area."""
    histogram = hist.Hist(axis, storage=hist.storage.Weight()).fill(scores, weight=weights / weights.sum())
    return {"values": histogram.values() / axis.widths, "errors": np.sqrt(histogram.variances()) / axis.widths}


def _p_value(samples: list[tuple[Floats, Floats]]) -> float:
    """Return the asymptotic Kolmogorov-Smirnov p-value of two weighted samples, each counted as (Σw)²/Σw² rows."""
    cuts = np.concatenate([scores for scores, _ in samples])
    first, second = (yields_above(scores, weights / weights.sum(), cuts)[0] for scores, weights in samples)
    variance = sum(1 / effective_rows(weights) for _, weights in samples)
    return float(kstwobign.sf(np.abs(first - second).max() / np.sqrt(variance)))
