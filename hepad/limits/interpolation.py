"""Signals between two simulated masses, which make the limit a curve."""

from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from hepad.core.arrays import Ints
from hepad.fit.known_peak import Background
from hepad.fit.peak import Peak
from hepad.limits.signals import Signal
from hepad.limits.thresholds import INTERPOLATION_STEP, MOST_INTERPOLATED
from hepad.limits.yields import Yields, view_numbers
from hepad.searches.channels import Channel


class Between(NamedTuple):
    """A mass between two samples of one family. It is solved with the tagger of the `near` one."""

    mass: float
    near: Signal
    far: Signal

    @property
    def share(self) -> float:
        """The weight of the far sample, which is at most a half."""
        return (self.mass - self.near.config.mass) / (self.far.config.mass - self.near.config.mass)

    @property
    def peak(self) -> Peak:
        """The near sample's peak, moved to this mass."""
        factor, peak = self.mass / self.near.config.mass, self.near.peak
        return Peak(mass=factor * peak.mass, width=factor * peak.width, line_shape=peak.line_shape)

    @property
    def theory(self) -> float | None:
        near, far = self.near.config.theory, self.far.config.theory
        return near ** (1 - self.share) * far**self.share if near and far else None

    def yields(
        self,
        cells: Background,
        channel: Channel,
        categories: Mapping[str, Sequence[Ints]] | None = None,
        count: int = 0,
    ) -> Yields:
        """Mix both samples, each with its masses scaled to this one. The arguments are as for `Signal.yields`."""
        names = list(dict.fromkeys([*self.near.systematics, *self.far.systematics]))
        parts = []
        for signal in (self.near, self.far):
            own = signal.yields(cells, channel, categories, count, self.mass / signal.config.mass)
            parts.append(Yields(own.values[:, view_numbers(own.names, names)], own.variances, names))
        weights = np.array([1 - self.share, self.share])
        values = np.tensordot(weights, [part.values for part in parts], 1)
        variances = np.tensordot(weights**2, [part.variances for part in parts], 1)

        # A category's yield is the geometric mean. If the tagger loses the far sample, as when the masses of its
        # daughters differ, it would lose the signal in between too, and the plain mean would keep half of that.
        totals = np.array([part.values[1:, 0].sum(axis=-1) for part in parts]).clip(1e-300)
        factors = np.r_[1, np.exp(weights @ np.log(totals)) / (weights @ totals)]
        return Yields(values * factors[:, None, None], variances * factors[:, None] ** 2, names)


def masses_between(signals: Sequence[Signal]) -> list[Between]:
    """Return the interpolated masses of signals that are in order of family, and then of mass."""
    found = []
    for lower, upper in pairwise(signals):
        if lower.config.family != upper.config.family:
            continue
        low, high = lower.config.mass, upper.config.mass
        step = INTERPOLATION_STEP * min(lower.peak.relative_width, upper.peak.relative_width)
        count = min(int(np.log(high / low) / step), MOST_INTERPOLATED)
        for mass in np.linspace(low, high, count + 2)[1:-1].tolist():
            found.append(Between(mass, lower, upper) if mass - low <= high - mass else Between(mass, upper, lower))
    return found
