"""A scale for masses on which a peak has the same width wherever it is."""

from typing import Any, NamedTuple, Self

import numpy as np

from hepad.core.regions import Window


class MassAxis(NamedTuple):
    """The logarithm of the mass. A variable that is not positive has no logarithm, and is divided by `linear_unit`."""

    linear_unit: float | None = None

    @classmethod
    def covering(cls, span: Window) -> Self:
        """Return the axis for peaks in this range."""
        return cls() if span.low > 0 else cls(3 * (span.high - span.low))

    def position(self, mass: Any) -> Any:
        """Return where masses lie on the axis. On a logarithmic one, masses of 0 or less lie at minus infinity."""
        if self.linear_unit:
            return np.divide(mass, self.linear_unit)
        with np.errstate(divide="ignore"):
            return np.log(np.maximum(mass, 0))

    def mass(self, position: Any) -> Any:
        """Return the masses at these positions."""
        return np.multiply(position, self.linear_unit) if self.linear_unit else np.exp(position)

    def stretch(self, position: float) -> float:
        """Return the mass that one unit of the axis spans at this position."""
        return self.linear_unit or float(np.exp(position))
