"""The places at which a background is not smooth: steps, kinks and thresholds. Each is a factor on it."""

from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np
from scipy.special import expit, ndtr

from hepad.core.arrays import Floats
from hepad.fit.terms import Parameter, Term, Widths

_LOGISTIC_SLOPE = 1.7  # the logistic function of 1.7 t is closest to the Gaussian's integral up to t
_LARGEST_HEIGHT = 20.0
_LARGEST_POWER = 3.5  # that of an F wave


@dataclass(frozen=True, kw_only=True)
class Break(Term):
    """A change of the background at one mass, which is smeared over a width. Its size is `height`."""

    multiplies = True
    kind: ClassVar[str]

    height: float = 1.0

    def curve(self, mass: Floats, /, **values: Any) -> Floats:
        values = vars(self) | values
        distance = (mass - values["mass"]) / values["width"]
        return self.log_factor(distance, values)

    @property
    def rises(self) -> bool:
        """Whether the factor grows with the mass."""
        return self.height > 0

    def log_factor(self, distance: Floats, values: dict[str, Any]) -> Floats:
        """Return the logarithm of the factor, at these distances from the break in its widths."""
        raise NotImplementedError

    def with_free_size(self) -> Self:
        return replace(self, free=(Parameter("height", -_LARGEST_HEIGHT, _LARGEST_HEIGHT, 3.0),))

    def with_free_shape(self, widths: Widths, reach: float) -> Self:
        """Return the break with all its parameters free. One fit can move it by `reach`, as a share of its mass."""
        width = float(np.clip(self.relative_width, *widths)) * self.mass
        position = Parameter("mass", self.mass * (1 - reach), self.mass * (1 + reach), width)
        softness = Parameter("width", widths.narrowest * self.mass, widths.widest * self.mass, width / 2)
        return replace(self, width=width, free=(*self.with_free_size().free, position, softness))


@dataclass(frozen=True, kw_only=True)
class Step(Break):
    """A change by the factor exp(height), as where a trigger turns on.

    It follows a Gaussian's integral if `tail` is 0, a logistic function if it is 1, and an arctangent if it is 2.
    """

    kind = "step"

    tail: float = 0.5

    def log_factor(self, distance: Floats, values: dict[str, Any]) -> Floats:
        upwards = np.where(values["height"] < 0, -distance, distance)
        gaussian_part = np.clip(1 - values["tail"], 0, 1)
        arctangent_part = np.clip(values["tail"] - 1, 0, 1)
        share = gaussian_part * ndtr(upwards) + arctangent_part * (0.5 + np.arctan(_LOGISTIC_SLOPE * upwards) / np.pi)
        share += (1 - gaussian_part - arctangent_part) * expit(_LOGISTIC_SLOPE * upwards)
        floor = np.exp(-np.abs(values["height"]))
        return np.log(floor + (1 - floor) * share) + np.maximum(values["height"], 0)

    def with_free_shape(self, widths: Widths, reach: float) -> Self:
        freed = super().with_free_shape(widths, reach)
        return replace(freed, free=(*freed.free, Parameter("tail", 0, 2, 0.5)))


@dataclass(frozen=True, kw_only=True)
class Kink(Break):
    """A change of the logarithm's slope, by `height` within one width."""

    kind = "kink"

    def log_factor(self, distance: Floats, values: dict[str, Any]) -> Floats:
        return values["height"] * _ramp(distance)


@dataclass(frozen=True, kw_only=True)
class Threshold(Break):
    """A rise like the distance to the power of `height`, as phase space opens. With `side` −1, it closes."""

    kind = "threshold"

    side: int = 1

    @property
    def rises(self) -> bool:
        return self.side > 0

    def log_factor(self, distance: Floats, values: dict[str, Any]) -> Floats:
        return values["height"] * np.log1p(_ramp(self.side * distance))

    def with_free_size(self) -> Self:
        return replace(self, free=(Parameter("height", 0, _LARGEST_POWER, 1.0),))


def _ramp(distance: Floats) -> Floats:
    """Return 0 below 0 and the distance above it, with a round corner."""
    return np.logaddexp(0, _LOGISTIC_SLOPE * distance) / _LOGISTIC_SLOPE
