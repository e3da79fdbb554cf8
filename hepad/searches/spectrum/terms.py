"""The local parts of a spectrum's model: peaks, which add to the background, and breaks, which multiply it."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy.special import expit, ndtr

from hepad.core.arrays import Floats

Kind = Literal["step", "kink", "dip"]
TAILS_COST = 10.0
# Each tail is an exponential that is smeared by the core. These are their lengths in units of the core's width, and
# the negative ones reach to lower masses, as radiation does.
_TAILS = np.array([-1.5, -4.0, -12.0, 1.5, 4.0])
_WIDE = 2.0
# The prior's spread of the yields, as shares of the peak's: of a wider Gaussian, of a Breit-Wigner, and of those tails.
TAILS_SPREAD = np.array([0.5, 0.7, 0.4, 0.2, 0.1, 0.2, 0.1])
_SIZE_SPREAD = {"step": 2.0, "kink": 40.0, "dip": 4.0}


@dataclass(frozen=True, eq=False)
class Term:
    """A part of the model. Its first `values` are its position and the logarithm of its width.

    Attributes
    ----------
    values
        The parameters.
    lower, upper
        Their bounds. A parameter with equal bounds is fixed.
    """

    values: Floats
    lower: Floats
    upper: Floats

    @property
    def position(self) -> float:
        return float(self.values[0])

    @property
    def width(self) -> float:
        return float(np.exp(self.values[1]))


@dataclass(frozen=True, eq=False)
class Break(Term):
    """A place where the background is not smooth. Its third value is its size.

    A step is a jump, as where a prescale ends. A kink is a change of slope, as at a turn-on. A dip is a lack of events,
    as from a veto. `side` is 1 if a step or kink changes the masses above it, and -1 if those below. `cost` is what it
    adds to a fit's score.
    """

    kind: Kind
    side: int
    cost: float

    @property
    def precisions(self) -> Floats:
        """The inverse variances of the values' prior."""
        return np.array([0, 0, _SIZE_SPREAD[self.kind] ** -2])

    def evaluate(self, values: Floats, x: Floats) -> tuple[Floats, Floats]:
        """Return what it adds to the background's logarithm at the points `x`, and the derivatives by the values."""
        position, width, size = values[0], np.exp(values[1]), values[2]
        u = self.side * (x - position) / width
        shape, slope = break_shape(self.kind, u, width)
        by_width = -u * slope + (shape if self.kind == "kink" else 0)
        return size * shape, np.array([-size * self.side / width * slope, size * by_width, shape]).T


def break_shape(kind: Kind, u: Floats, width: float | Floats) -> tuple[Floats, Floats]:
    """Return the shape of a break of size 1, and its derivative, at `u` widths from its position."""
    if kind == "dip":
        bell = np.exp(-np.minimum(u**2, 200) / 2)
        return bell, -u * bell
    near = u.clip(-40, 40)
    rise = expit(near)
    if kind == "step":
        return rise, rise * (1 - rise)
    return width * (np.maximum(u, 0) + np.log1p(np.exp(-np.abs(near)))), width * rise


@dataclass(frozen=True, eq=False)
class Peak(Term):
    """A core that is Gaussian in the mass, and whose yield has the third value as its logarithm.

    A peak with tails has further values: their yields, in units of `scale` events. All of its parts fall away from the
    core, so together they can take nearly any shape that has one maximum, but never make a second.
    """

    scale: float = 0.0

    @property
    def has_tails(self) -> bool:
        return len(self.values) > 3

    def is_near(self, position: float) -> bool:
        """Tell whether tails of this peak would reach a position."""
        return abs(self.position - position) < 12 * self.width

    @property
    def cost(self) -> float:
        return TAILS_COST * self.has_tails

    @property
    def precisions(self) -> Floats:
        """The inverse variances of the values' prior."""
        return np.concatenate([np.zeros(3), TAILS_SPREAD**-2])[: len(self.values)]

    def evaluate(self, values: Floats, edges: Floats) -> tuple[Floats, Floats]:
        """Return the events between these edges, and their derivatives by the values."""
        width, core = np.exp(values[1]), np.exp(values[2])
        z = np.expm1(edges - values[0]) / width
        below, density = _parts(z) if self.has_tails else (ndtr(z)[None], _gaussian(z)[None])
        yields = np.concatenate([[core], self.scale * values[3:]])
        shares, density = np.maximum(below[:, 1:] - below[:, :-1], 0), yields @ density
        by_place = np.array([(z + 1 / width) * density, z * density])
        rows = by_place[:, :-1] - by_place[:, 1:], core * shares[:1], self.scale * shares[1:]
        return yields @ shares, np.concatenate(rows).T

    def outline(self, *others: "Peak") -> tuple[float, float]:
        """Return the position of the maximum, and the width of the Gaussian that is as wide at half its height.

        Any `others` are added to it first.
        """
        if not self.has_tails and not others:
            return self.position, self.width
        x = self.position + self.width * np.linspace(-10, 10, 2001)
        height = sum(peak.evaluate(peak.values, x)[0] for peak in (self, *others)) / np.diff(np.exp(x))
        centres = (x[1:] + x[:-1]) / 2
        half = centres[height >= height.max() / 2]
        return float(centres[height.argmax()]), max(float(np.ptp(half)), self.width / 10) / np.sqrt(8 * np.log(2))


def _gaussian(z: Floats) -> Floats:
    return np.exp(-np.minimum(z**2, 400) / 2) / np.sqrt(2 * np.pi)


def _parts(z: Floats) -> tuple[Floats, Floats]:
    """Return the cumulative distribution and the density of each part of a peak, at `z` widths from its core."""
    core, length, side = ndtr(z), np.abs(_TAILS)[:, None], np.sign(_TAILS)[:, None]
    outward = (z * side).clip(-12, 100 * length)
    smeared = np.exp(0.5 / length**2 - outward / length)
    near = slice(*np.searchsorted(z, [-12, 12]))  # beyond this the core's edge is 0 or 1
    smeared[:, near] *= ndtr(outward[:, near] - 1 / length)
    smeared[outward == -12] = 0
    below = [core, ndtr(z / _WIDE), np.arctan(z) / np.pi]
    density = [_gaussian(z), _gaussian(z / _WIDE) / _WIDE, 1 / (np.pi * (1 + z**2))]
    return np.concatenate([below, core - side * smeared]), np.concatenate([density, smeared / length])
