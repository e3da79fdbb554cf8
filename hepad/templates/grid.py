"""Features with repeated values: spikes, and values that were rounded, as those of NanoAOD are."""

from typing import NamedTuple, Self

import numpy as np

from hepad.core.arrays import Floats

_SPIKE_SHARE, _SPIKE_ROWS, _SPIKE_HEIGHT = 0.002, 10, 3
_REPEATS = 0.1
_FEWEST_VALUES = 30


class Grid(NamedTuple):
    """A rounded value is spread over its cell before it moves, and rounded again afterwards, or it would stand out."""

    spikes: Floats
    values: Floats  # but the spikes; empty if the feature is continuous

    @classmethod
    def of(cls, x: Floats) -> Self | None:
        """None for a feature with so few values that it counts as discrete."""
        values, counts = np.unique(x[np.isfinite(x)], return_counts=True)
        if len(values) < _FEWEST_VALUES:
            return None
        beside = np.maximum(np.r_[0, counts[:-1]], np.r_[counts[1:], 0])
        is_spike = (counts > max(_SPIKE_ROWS, _SPIKE_SHARE * counts.sum())) & (counts > _SPIKE_HEIGHT * beside)
        is_rounded = counts[~is_spike].mean() > 1 / (1 - _REPEATS)
        return cls(values[is_spike], values[~is_spike & is_rounded])

    def spread(self, x: Floats, rng: np.random.Generator) -> Floats:
        """NaN for the values that stay: spikes, and those that are not finite."""
        stays = ~np.isfinite(x) | np.isin(x, self.spikes)
        if len(self.values):
            edges, cells = np.r_[self.values[0], self._midpoints, self.values[-1]], np.searchsorted(self._midpoints, x)
            x = rng.uniform(edges[cells], edges[cells + 1])
        return np.where(stays, np.nan, x)

    def rounded(self, x: Floats) -> Floats:
        return self.values[np.searchsorted(self._midpoints, x)] if len(self.values) else x

    @property
    def _midpoints(self) -> Floats:
        return self.values[:-1] / 2 + self.values[1:] / 2
