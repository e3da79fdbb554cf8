"""A generic signal: a Gaussian peak of a given width. Its cross-section includes the acceptance."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import ndtr

from hepad.core.arrays import Floats
from hepad.core.regions import Window
from hepad.fit.peak import Peak
from hepad.limits.config import LimitConfig, SignalConfig
from hepad.limits.yields import Yields


@dataclass(frozen=True)
class GenericSignal:
    """`events` holds what 1 fb gives: nominally, and then with each of the `systematics` down and up."""

    config: SignalConfig
    peak: Peak
    events: Sequence[float]
    systematics: list[str]

    @classmethod
    def of(cls, signal: SignalConfig, config: LimitConfig) -> Self:
        assert signal.width is not None
        rates = [one for one in config.systematic if one.rate is not None]
        factors = [1.0, *(factor for one in rates for factor in one.factors())]
        peak = Peak(mass=signal.mass, width=signal.width * signal.mass)
        return cls(signal, peak, [config.luminosity * factor for factor in factors], [one.name for one in rates])

    @property
    def name(self) -> str:
        return f"the signal at {self.config.mass:g}"

    @property
    def window(self) -> Window:
        """The masses within two widths of the peak."""
        return Window(self.peak.mass - 2 * self.peak.width, self.peak.mass + 2 * self.peak.width)

    def yields(self, low: Floats, high: Floats) -> Yields:
        """Return the events in cells that begin and end at these masses."""
        shares = ndtr((high - self.peak.mass) / self.peak.width) - ndtr((low - self.peak.mass) / self.peak.width)
        return Yields(np.outer(self.events, shares)[None], np.zeros((1, len(low))), self.systematics)
