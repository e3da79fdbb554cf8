"""Notice features that fix the mass, such as two transverse momenta and two angles.

A small region of such features holds events of one mass only, so it would look like a peak wherever it lay.
"""

from functools import partial
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits

from hepad.core.arrays import Array, Floats
from hepad.core.events import Events
from hepad.core.forks import start_aside
from hepad.searches.evidence.sites import Site

_MOST_ROWS, _LEAST_ROWS, _SLICES = 24_000, 1_000, 50
_GROUPS, _LEAST_SHARP_GROUPS = 10, 3
_SHARP = 0.09  # on the mass axis, which is about three widths of a usual peak
_SHARPER = 0.35  # than the masses' own spread
_FOLLOWS = 0.7  # of the masses' own spread, so that the features account for half of their variance
_MATTERS = 0.1  # of the effect of the feature that matters most


class Tracking(NamedTuple):
    """The features that together tell much about the mass, and whether they fix it to a few peak widths."""

    names: tuple[str, ...] = ()
    is_fixed: bool = False


def load_regressor() -> Any:
    """Return scikit-learn's boosted regression. It is slow to load, and a search needs it for nothing else."""
    from sklearn.ensemble import HistGradientBoostingRegressor

    return HistGradientBoostingRegressor


def tracking_of(data: Events, sites: list[Site]) -> Tracking:
    """Predict the mass from the features, and see how well that works."""
    data = data.between(min(site.used.low for site in sites), max(site.used.high for site in sites))
    if len(data) < _LEAST_ROWS:
        return Tracking()
    # Rows are taken evenly along the axis, so that a large peak does not pass for a property of the features.
    position, rng = sites[0].axis.position(data.mass), np.random.default_rng(0)
    edges = np.searchsorted(position, np.linspace(position[0], position[-1], _SLICES + 1))
    slices = [start + rng.permutation(stop - start)[: _MOST_ROWS // _SLICES] for start, stop in pairwise(edges)]
    if len(rows := rng.permutation(np.concatenate(slices))) < _LEAST_ROWS:
        return Tracking()
    return start_aside(partial(_on_one_core, np.nan_to_num(data.X[rows]), position[rows], data.names))()


def _on_one_core(X: Array, position: Floats, names: tuple[str, ...]) -> Tracking:
    model = load_regressor()(learning_rate=0.3, early_stopping=True, n_iter_no_change=3, random_state=0)
    with threadpool_limits(1):  # which holds only for the libraries that are loaded by now
        return _tracking_by(model, X, position, names)


def _tracking_by(model: Any, X: Array, position: Floats, names: tuple[str, ...]) -> Tracking:
    train = 3 * len(X) // 4
    model.fit(X[:train], position[:train])
    X, position = X[train:], position[train:]

    def errors(features: Array) -> Floats:
        guess = model.predict(features)
        return (position - guess)[np.argsort(guess)]

    inner = np.array_split(errors(X), _GROUPS)[1:-1]  # at the ends, the range itself confines the mass
    sharp = min(_SHARP, _SHARPER * _spread(position))
    is_fixed = sum(_spread(group) < sharp for group in inner) >= _LEAST_SHARP_GROUPS
    if not is_fixed and _spread(errors(X)) >= _FOLLOWS * _spread(position):
        return Tracking()
    shuffled = (np.where(np.arange(X.shape[1]) == k, X[::-1], X) for k in range(X.shape[1]))
    effects = np.array([_spread(errors(features)) for features in shuffled]) - _spread(errors(X))
    return Tracking(tuple(names[k] for k in np.flatnonzero(effects >= _MATTERS * effects.max())), is_fixed)


def _spread(values: Floats) -> float:
    """Return the standard deviation of a Gaussian with the same quartiles."""
    return float(np.ptp(np.quantile(values, [0.25, 0.75])) / 1.349)
