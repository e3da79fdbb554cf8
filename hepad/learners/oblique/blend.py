"""A forest whose score is averaged with those of some smooth excesses."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np

from hepad.core.arrays import Array, Floats, Ints, Mask
from hepad.learners.oblique.contrast import Scale
from hepad.learners.oblique.fits import Excess, log_shape
from hepad.learners.trees.forest import Forest, partitions

_LARGEST = 1e120  # of any number, so that no product overflows
_HIGHEST = 50.0


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Blend(Forest):
    """An excess e scores (1 + e)/(2 + e), and has its `share` of the mean. The forest has the rest.

    For the excesses, a feature is clipped to the range from `low` to `high`, and NaN is replaced by `fill`. Each has
    `axis_counts` rows of `axes` and `offsets`, which mean what they do in `Excess`, but for a feature's distance from
    `fill` in its own unit.
    """

    kind: ClassVar[str] = "blend"
    format: ClassVar[int] = 2

    low: Floats
    high: Floats
    fill: Floats
    share: Floats
    log_height: Floats
    is_slope: Mask
    axis_counts: Ints
    axes: Floats
    offsets: Floats

    def __repr__(self) -> str:
        return f"Blend({super().__repr__()}, excesses={len(self.share)})"

    @classmethod
    def of(cls, forest: Forest, scale: Scale, excesses: Sequence[Excess], shares: Floats) -> Self:
        """Add to a forest some excesses that were fitted on this `scale`."""
        identity = np.eye(forest.n_features)
        axes = np.concatenate([one.axes @ identity[one.features] for one in excesses]) / scale.spread
        own: dict[str, Any] = forest.settings() | forest.arrays()
        return cls(
            **own,
            low=scale.low,
            high=scale.high,
            fill=scale.centre,
            share=shares,
            log_height=np.array([one.log_height for one in excesses]),
            is_slope=np.array([one.is_slope for one in excesses]),
            axis_counts=np.array([len(one.axes) for one in excesses], np.int64),
            axes=axes,
            offsets=np.concatenate([one.offsets for one in excesses]),
        )

    def _score(self, X: Array) -> Floats:
        # Column by column, since a product of matrices would round a row differently at another place in the block.
        t = np.repeat(self.offsets[:, None], len(X), axis=1)
        for k in np.flatnonzero(self.axes.any(axis=0)):
            values = X[:, k].astype(np.float64).clip(self.low[k], self.high[k]) - self.fill[k]
            users = np.flatnonzero(self.axes[:, k])
            t[users] += self.axes[users, k, None] * np.nan_to_num(values)
        total = (1 - self.share.sum()) * super()._score(X)
        by_excess = np.split(t.clip(-_LARGEST, _LARGEST), self.axis_counts.cumsum()[:-1])
        for own, share, log_height, is_slope in zip(by_excess, self.share, self.log_height, self.is_slope, strict=True):
            total += share * (1 - 1 / (2 + np.exp(log_height + log_shape(own, is_slope).sum(axis=0))))
        return total

    def _fault(self) -> str | None:
        numbers = ("low", "high", "fill", "share", "log_height", "offsets")
        kinds = dict.fromkeys(numbers, (np.float64, 1)) | {"axes": (np.float64, 2)}
        if fault := super()._fault() or self._wrong_arrays(**kinds, is_slope=(np.bool_, 1), axis_counts=(np.int64, 1)):
            return fault
        lengths_agree = (
            len(self.low) == len(self.high) == len(self.fill) == self.n_features
            and 0 < len(self.share) == len(self.log_height) == len(self.is_slope) == len(self.axis_counts)
            and self.axes.shape == (len(self.offsets), self.n_features)
            and partitions(self.axis_counts, len(self.offsets))
        )
        if not lengths_agree:
            return "the numbers of features, excesses and axes do not agree"
        if (
            not all(np.all(np.abs(getattr(self, name)) < _LARGEST) for name in kinds)
            or self.log_height.max() > _HIGHEST
        ):
            return "a parameter of an excess is not a number, or is too large"
        if self.share.min() < 0 or self.share.sum() > 1 or np.any(self.low > self.high):
            return "the excesses' shares are not parts of 1, or a feature's range is empty"
        return None
