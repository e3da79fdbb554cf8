"""A generic signal: a Gaussian peak of a given width. Its cross-section includes the acceptance."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import ndtr

from hepad.core.regions import Window
from hepad.fit.known_peak import Background
from hepad.fit.peak import Peak
from hepad.limits.config import LimitConfig, SignalConfig
from hepad.limits.yields import Yields
from hepad.searches.channels import Channel
from hepad.searches.settings import Settings


@dataclass(frozen=True)
class GenericSignal:
    """`factors` holds, for each era, the yield over the nominal one: first 1, then each systematic down and up."""

    config: SignalConfig
    peak: Peak
    luminosities: Mapping[str | None, float]
    factors: Mapping[str | None, Sequence[float]]
    systematics: list[str]

    @classmethod
    def of(cls, signal: SignalConfig, config: LimitConfig, settings: Settings) -> Self:
        assert signal.width is not None
        rates = [one for one in config.systematic if one.rate is not None]
        names = list(dict.fromkeys(one.name for one in rates))
        factors = {}
        for era in dict.fromkeys(channel.era for channel in settings.channels):
            own = {one.name: one.factors() for one in rates if one.applies_to(era)}
            factors[era] = [1.0, *(factor for name in names for factor in own.get(name, (1.0, 1.0)))]
        peak = Peak(mass=signal.mass, width=signal.width * signal.mass)
        luminosities = {era: settings.luminosities[era] if era else config.luminosity for era in factors}
        return cls(signal, peak, luminosities, factors, names)

    @property
    def name(self) -> str:
        return f"the signal at {self.config.mass:g}"

    @property
    def window(self) -> Window:
        """The masses within two widths of the peak."""
        return Window(self.peak.mass - 2 * self.peak.width, self.peak.mass + 2 * self.peak.width)

    def is_in(self, channel: Channel) -> bool:
        """It is in every channel."""
        return True

    def yields_in(self, backgrounds: Mapping[Channel, Background]) -> list[Yields]:
        """Return the events in each channel's cells. The channels share the peak as they share the background under it.

        Any other way to share it would give a stronger limit. An era that is not fitted adds no luminosity.
        """
        shapes, under_peak = [], []
        for cells in backgrounds.values():
            low, high = (np.array([cells.low, cells.high]) - self.peak.mass) / self.peak.width
            shapes.append(ndtr(high) - ndtr(low))
            under_peak.append(shapes[-1] @ (cells.expected / (high - low)))
        luminosity = sum(self.luminosities[era] for era in dict.fromkeys(channel.era for channel in backgrounds))
        found = []
        for channel, shape, share in zip(backgrounds, shapes, np.divide(under_peak, sum(under_peak)), strict=True):
            values = np.outer(self.factors[channel.era], luminosity * share * shape)
            found.append(Yields(values[None], np.zeros((1, len(shape))), self.systematics))
        return found
