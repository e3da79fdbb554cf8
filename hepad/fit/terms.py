"""What a model needs to know of a peak, or of a break in the background."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from hepad.core.arrays import Floats

_STEP = 1e-5  # of a parameter's scale


class Parameter(NamedTuple):
    """A field of a term that is fitted. `scale` is a change that would make the term clearly different."""

    name: str
    low: float
    high: float
    scale: float


class Widths(NamedTuple):
    """The least and the largest width that a term may have, over its mass."""

    narrowest: float
    widest: float


@dataclass(frozen=True, kw_only=True)
class Term:
    """A curve around one mass, which is added to the background or multiplies it. Its first parameter is its size."""

    multiplies: ClassVar[bool] = False

    mass: float
    width: float
    free: tuple[Parameter, ...] = ()

    @property
    def relative_width(self) -> float:
        return self.width / self.mass

    def separation(self, other: "Term") -> float:
        """Return the distance to another term, over the sum of their widths."""
        return abs(self.mass - other.mass) / (self.width + other.width)

    def with_free_size(self) -> Self:
        """Return the term with a fixed shape, and any size."""
        raise NotImplementedError

    def curve(self, mass: Floats, /, **values: Any) -> Floats:
        """Return the events per unit of mass, or else the logarithm of the factor. `values` override fields."""
        raise NotImplementedError

    def curve_and_slopes(self, mass: Floats, values: Floats) -> tuple[Floats, Floats]:
        """Return the curve at these values of the free parameters, and a row with its derivative by each."""
        if not self.free:
            return self.curve(mass), np.empty((0, len(mass)))
        steps, shifts = self._steps
        points = values[:, None, None] + shifts
        columns = {parameter.name: own for parameter, own in zip(self.free, points, strict=True)}
        curves = self.curve(mass, **columns)
        return curves[0], (curves[1:] - curves[0]) / steps

    @cached_property
    def _steps(self) -> tuple[Floats, Floats]:
        """Each parameter's step, and its shift in each curve: the first is not shifted, and each other in one."""
        steps = np.array([[_STEP * parameter.scale] for parameter in self.free])
        return steps, (steps * np.eye(len(steps), len(steps) + 1, 1))[:, :, None]

    @property
    def is_linear(self) -> bool:
        """Whether the curve is linear in the free parameters, so that a fit needs to evaluate it only once."""
        return not self.free

    @property
    def values(self) -> Floats:
        """The values of the free parameters."""
        return np.array([getattr(self, parameter.name) for parameter in self.free], float)

    @property
    def prior_spreads(self) -> list[float]:
        """How far each free parameter could be from its value, for all that is known without data."""
        return [parameter.scale for parameter in self.free]

    def at(self, values: Floats) -> Self:
        """Return the term with other values of its free parameters."""
        changes: dict[str, Any] = {one.name: float(value) for one, value in zip(self.free, values, strict=True)}
        return replace(self, **changes)
