"""Data beside their background, and the likelihood that the data have a given excess."""

from typing import NamedTuple, Self

import numpy as np

from hepad.core.arrays import Array, Floats, Ints, Mask

_MOST_ROWS = 20_000  # that set the scales
_LEVELS = (0.0005, 0.16, 0.5, 0.84, 0.9995)
_FARTHEST = 8.0  # spreads from the median
_LARGEST = 1e100
_HIGHEST = 12.0  # ln of the excess over the background


def product(pattern: str, one: Array, other: Array) -> Array:
    """Multiply as `numpy.einsum` does, in single precision. BLAS would round differently on more threads."""
    return np.einsum(pattern, one.astype(np.float32, copy=False), other.astype(np.float32, copy=False))


class Scale(NamedTuple):
    """Each feature's median and spread, and the range to which it is clipped so that no outlier steers a fit."""

    centre: Floats
    spread: Floats
    low: Floats
    high: Floats

    @classmethod
    def of(cls, X: Array) -> Self:
        """Measure the scales of the rows × features `X`, from its finite values."""
        columns = X[:: 1 + len(X) // _MOST_ROWS].T.astype(np.float64)
        finite = (column[np.abs(column) < _LARGEST] for column in columns)
        low, below, centre, above, high = np.transpose([np.quantile(own if len(own) else 0, _LEVELS) for own in finite])
        spread = np.where(above > below, (above - below) / 2, (high - low) / 4)  # the second is for a rare tag
        spread[spread < 1 / _LARGEST] = 1
        return cls(centre, spread, *np.clip([low, high], centre - _FARTHEST * spread, centre + _FARTHEST * spread))

    def standard(self, X: Array, features: Ints) -> Array:
        """Return these features in spreads from their medians, by feature and row. NaN becomes the median."""
        values = np.empty((len(features), len(X)), np.float32)
        for own, k in zip(values, features, strict=True):
            own[:] = (X[:, k].astype(np.float64).clip(self.low[k], self.high[k]) - self.centre[k]) / self.spread[k]
        return np.nan_to_num(values, copy=False)


class Contrast(NamedTuple):
    """The rows of the data and of their background. Their weights are scaled to effective numbers of events."""

    X: Array
    scale: Scale
    in_data: Array  # each row's weight if it is data, and otherwise 0
    weight: Array
    share: float  # of the data in all the weight

    @classmethod
    def of(cls, X: Array, is_data: Mask, weights: Floats, scale: Scale) -> Self:
        """The `weights` must be positive, and there must be rows of both kinds."""
        factors = np.bincount(is_data, weights) / np.bincount(is_data, np.square(weights))
        weight = (weights * factors[is_data.astype(int)]).astype(np.float32)
        in_data = weight * is_data
        return cls(X, scale, in_data, weight, float(in_data.sum(dtype=float) / weight.sum(dtype=float)))

    def log_ratio(self, log_excess: Array, rows: Ints | slice = slice(None)) -> tuple[float, Array]:
        """Return ln of the likelihood ratio for data that are 1 + exp(`log_excess`) times their background.

        It is that of which of the `rows` are data, so no density is needed. The second result is its derivative by
        each row's `log_excess`.
        """
        excess, in_data, weight = np.exp(log_excess.clip(-40, _HIGHEST)), self.in_data[rows], self.weight[rows]
        in_all = np.float32(self.share) * excess
        total = (in_data * np.log1p(excess) - weight * np.log1p(in_all)).sum(dtype=float)
        return float(total), in_data * excess / (1 + excess) - weight * in_all / (1 + in_all)
