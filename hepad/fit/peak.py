"""The line shape of a peak: a Gaussian, a bell with tails, or the shape of the user's simulated signal."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from hepad.core.arrays import Floats
from hepad.core.regions import Window
from hepad.fit.line_shape import LineShape
from hepad.fit.terms import Parameter, Term, Widths
from hepad.fit.thresholds import LONGEST_TAIL, WIDTH_RATIO

_HALF_WIDTH = np.sqrt(2 * np.log(2))  # of a Gaussian at half its height, in standard deviations
_NO_TAIL = 1e-4


@dataclass(frozen=True, kw_only=True)
class Peak(Term):
    """A peak.

    With tails, each side is (1 + (4^a − 1) t²)^(−1/2a), where t is the distance from the top in half widths. That is a
    Gaussian for a → 0 and a Breit-Wigner for a = 0.5, and has half its height at t = 1 for any a.

    Attributes
    ----------
    mass
        The position of the top.
    width
        The standard deviation of the Gaussian that is as wide at half its height.
    events
        The events in the Gaussian of that width and height. Tails hold further ones.
    has_tails
        Whether the next three fields count.
    skew
        The upper side's share of the width is (1 + skew) / 2.
    low_tail, high_tail
        The parameter a of each side.
    line_shape
        A shape that takes the place of all these.
    """

    events: float = 0.0
    has_tails: bool = False
    skew: float = 0.0
    low_tail: float = _NO_TAIL
    high_tail: float = _NO_TAIL
    line_shape: LineShape | None = None

    def curve(self, mass: Floats, /, **values: Any) -> Floats:
        if "width" not in values:
            values["width"] = self.relative_width * values.get("mass", self.mass)
        values = vars(self) | values
        if self.line_shape is not None:
            return values["events"] * self.line_shape.density(mass / values["mass"]) / values["mass"]
        height = values["events"] / (np.sqrt(2 * np.pi) * values["width"])
        distance = (mass - values["mass"]) / values["width"]
        if not self.has_tails:
            return height * np.exp(-0.5 * distance**2)
        is_above = distance > 0
        half_width = _HALF_WIDTH * np.where(is_above, 1 + values["skew"], 1 - values["skew"])
        tail = np.where(is_above, values["high_tail"], values["low_tail"])
        stretch = np.expm1(tail * np.log(4))
        return height * np.exp(-np.log1p(stretch * (distance / half_width) ** 2) / (2 * tail))

    @property
    def is_linear(self) -> bool:
        return all(parameter.name == "events" for parameter in self.free)

    @property
    def prior_spreads(self) -> list[float]:
        """A yield is known to its order of magnitude."""
        return [self.events + 1, *super().prior_spreads[1:]] if self.free else []

    @property
    def height(self) -> float:
        """The events per unit of mass at the top."""
        return float(self.events / (np.sqrt(2 * np.pi) * self.width))

    def is_about_as_wide_as(self, other: "Peak") -> bool:
        return bool(abs(np.log(self.width / other.width)) < np.log(WIDTH_RATIO))

    def is_like(self, other: "Peak") -> bool:
        """Tell whether a fit would lead from either peak to the same one."""
        return bool(self.separation(other) < 0.7 and abs(np.log(self.width / other.width)) < 1)

    def with_tails(self) -> Self:
        """Return the peak with short tails, from which a fit can start."""
        return self if self.has_tails else replace(self, has_tails=True, low_tail=0.1, high_tail=0.1)

    def without_tails(self) -> Self:
        return replace(self, has_tails=False, skew=0.0, low_tail=_NO_TAIL, high_tail=_NO_TAIL)

    def with_fixed_tails(self) -> Self:
        """Return the peak with only its yield, its mass and its width as free as they are."""
        return replace(self, free=tuple(one for one in self.free if one.name in ("events", "mass", "width")))

    def with_free_size(self) -> Self:
        return replace(self, free=(Parameter("events", 0, np.inf, 100 * self.events + 1e6),))

    def with_free_shape(self, widths: Widths, masses: Window) -> Self:
        """Return the peak with its yield, mass and shape free. One fit can move it by two widths, within `masses`."""
        free = list(self.with_free_size().free)
        low, high = np.clip([self.mass - 2 * self.width, self.mass + 2 * self.width], *masses)
        free.append(Parameter("mass", low, high, self.width))
        if widths.narrowest < widths.widest:
            free.append(Parameter("width", widths.narrowest * self.mass, widths.widest * self.mass, self.width / 2))
        if self.has_tails:
            free.append(Parameter("skew", -0.5, 0.5, 0.3))
            free.append(Parameter("low_tail", _NO_TAIL, LONGEST_TAIL, 0.3))
            free.append(Parameter("high_tail", _NO_TAIL, LONGEST_TAIL, 0.3))
        width = np.clip(self.width, widths.narrowest * self.mass, widths.widest * self.mass)
        return replace(self, width=float(width), free=tuple(free))

    def at(self, values: Floats) -> Self:
        """A width that is not free stays the same share of the mass."""
        moved = super().at(values)
        if any(parameter.name == "width" for parameter in self.free):
            return moved
        return replace(moved, width=self.relative_width * moved.mass)


def dip_between(first: Peak, second: Peak) -> float:
    """Return how far the sum of two peaks falls between them, as a share of the lower top. It is 0 for one maximum."""
    mass = np.linspace(first.mass, second.mass, 200)
    height = first.curve(mass) + second.curve(mass)
    rim = np.minimum(np.maximum.accumulate(height), np.maximum.accumulate(height[::-1])[::-1])
    return float(np.max(1 - (height + 1e-300) / (rim + 1e-300)))
