"""One model of how the background's features drift with the mass, over a whole range.

Each quantile of each feature is a cubic in the logarithm of the mass. That is too stiff to follow a peak, so a signal
hardly changes it. A range too long for one cubic is covered by overlapping stretches.
"""

import math

import numpy as np

from hepad.core.arrays import Array, Floats
from hepad.core.axis import MassAxis
from hepad.core.events import Events
from hepad.templates.quantile_map import QuantileMap

_LONGEST_STRETCH, _STRETCH_SPACING = 0.8, 0.2  # on the mass axis
_SLICES, _DEGREE, _REFITS = 16, 3, 2
_MOST_ROWS, _LEAST_ROWS_IN_SLICE = 200_000, 100


class Drift:
    """It fits a feature when it is first asked to move it."""

    def __init__(self, events: Events, axis: MassAxis) -> None:
        position = axis.position(events.mass)
        first = int(np.searchsorted(position, -np.inf, side="right"))
        self.axis, self._position, self._X = axis, position[first:], events.X[first:]
        self._maps: dict[tuple[int, int], QuantileMap] = {}

    def moved(self, feature: int, values: Array, position: Floats, target: Floats | float) -> Array:
        """Return the values that rows would have at the `target`, if they kept the quantiles of their `position`."""
        if not len(values):
            return values
        targets = np.broadcast_to(target, position.shape)
        return self._map(feature, float(targets.mean())).move(values[:, None], position, targets)[:, 0]

    def _map(self, feature: int, near: float) -> QuantileMap:
        stretch, rows = 0, slice(None)
        if self._position[-1] - self._position[0] > _LONGEST_STRETCH:
            stretch = round(near / _STRETCH_SPACING)
            ends = stretch * _STRETCH_SPACING + np.array([-0.5, 0.5]) * _LONGEST_STRETCH
            rows = slice(*np.searchsorted(self._position, ends))
        if (stretch, feature) not in self._maps:
            self._maps[stretch, feature] = _fitted(self._position[rows], self._X[rows, feature : feature + 1])
        return self._maps[stretch, feature]


def _fitted(position: Floats, X: Array) -> QuantileMap:
    if (count := min(_SLICES, len(position) // _LEAST_ROWS_IN_SLICE)) < 2:
        return QuantileMap({}, 0.0, 1.0)
    step = math.ceil(len(position) / _MOST_ROWS)
    position, X = position[::step], X[::step]
    edges = np.linspace(0, len(position), count + 1).astype(int)
    slices, degree = list(map(slice, edges, edges[1:])), min(_DEGREE, count // 2)
    centres = np.repeat([position[rows].mean() for rows in slices], np.diff(edges))
    # The features also drift within a slice, which blurs a sharp edge. Moving its rows to its centre undoes that.
    fit = QuantileMap.fit(position, X, slices, degree)
    for _ in range(_REFITS):
        fit = fit.refitted(centres, fit.move(X, position, centres), slices, degree)
    return fit
