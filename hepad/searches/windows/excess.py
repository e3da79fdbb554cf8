"""What the events that pass the best cut look like."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from hepad.core.arrays import Array, Columns, Floats
from hepad.core.events import Events, fold_of
from hepad.core.provenance import Record
from hepad.searches.windows.counts import WorkingPoint
from hepad.searches.windows.crossfit import CrossFit

_BINS = 30
_REDRAWN_ROWS = 2000
_LISTED_EVENTS = 25


@dataclass(frozen=True)
class FeatureExcess:
    """How the events that pass the best cut differ from the template in one column.

    Attributes
    ----------
    name
        The column.
    importance
        The share of the passing events that fail once this feature is drawn anew from the template. It is None for a
        column that the classifier did not see.
    median, low, high
        The 50%, 16% and 84% points of the passing data less the passing template. They are None without an excess.
    edges
        The edges of the bins of the following histograms.
    data
        The passing data.
    template, template_variance
        The passing template, scaled to the expected count, and its variance.
    uncut_template
        The whole template, scaled to the observed count.
    """

    name: str
    importance: float | None
    median: float | None
    low: float | None
    high: float | None
    edges: Floats
    data: Array
    template: Floats
    template_variance: Floats
    uncut_template: Floats


def feature_excesses(
    data: Events, template: Events, fit: CrossFit, point: WorkingPoint, shown: Sequence[str]
) -> tuple[FeatureExcess, ...]:
    """Describe the classifier's features, the most important first, and then the other `shown` columns."""
    passing, like = data[fit.data_tails < point.efficiency], template[fit.score(template)[1] < point.efficiency]
    weights, rng = like.weights * point.expected / like.weights.sum(), np.random.default_rng(0)
    found = []
    for name in dict.fromkeys([*fit.features, *shown]):
        column, importance = data.names.index(name), None
        if name in fit.features and len(passing):
            rows = passing[np.resize(rng.permutation(len(passing)), _REDRAWN_ROWS)]
            rows.X[:, column] = rng.choice(template.X[:, column], len(rows))
            importance = float(np.mean(fit.score(rows)[1] >= point.efficiency))
        own, others, uncut = (events.X[:, column].astype(np.float64) for events in (passing, like, template))
        edges = _edges(own, uncut)
        histograms = (
            np.histogram(own, edges)[0],
            np.histogram(others, edges, weights=weights)[0],
            np.histogram(others, edges, weights=weights**2)[0],
            np.histogram(uncut, edges, weights=template.weights)[0] * len(own) / template.weights.sum(),
        )
        found.append(FeatureExcess(name, importance, *_quantiles(own, others, weights), edges, *histograms))
    return tuple(sorted(found, key=lambda feature: 1 if feature.importance is None else -feature.importance))


def _edges(passing: Floats, uncut: Floats) -> Floats:
    ends = [
        np.percentile(x[np.isfinite(x)], [cut, 100 - cut])
        for x, cut in ((passing, 2), (uncut, 0.5))
        if np.isfinite(x).any()
    ]
    return np.histogram_bin_edges(np.ravel(ends), _BINS)


def _quantiles(data: Floats, template: Floats, weights: Floats) -> tuple[float | None, float | None, float | None]:
    values, signed = np.r_[data, template], np.r_[np.ones(len(data)), -weights]
    order = np.argsort(values)[: np.count_nonzero(~np.isnan(values))]
    if not (excess := signed[order].sum()) > 0:
        return None, None, None
    # The sum is noisy, so it may cross a level often. The number of steps below the level picks a central crossing.
    steps = [np.count_nonzero(signed[order].cumsum() < level * excess) for level in (0.5, 0.16, 0.84)]
    median, low, high = values[order][np.minimum(steps, len(order) - 1)].tolist()
    return median, low, high


def most_anomalous(data: Events, fit: CrossFit, ids: Columns) -> tuple[Record, ...]:
    """List the window's events with the least tails, and among equal tails the highest scores."""
    near = data[fit.data_tails <= np.sort(fit.data_tails)[:_LISTED_EVENTS][-1]]
    scores, tails = fit.score(near)
    return tuple(
        {name: values[near.rows[k]].item() for name, values in ids.items()}
        | {"fold": int(fold_of(near, len(fit.models))[k]), "score": float(scores[k]), "tail": float(tails[k])}
        | {"features": dict(zip(near.names, near.X[k].tolist(), strict=True))}
        for k in np.lexsort((-scores, tails))[:_LISTED_EVENTS]
    )
