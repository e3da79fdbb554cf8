"""A systematic uncertainty of a binned model, and how the yields move between its variations."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from hepad.core.arrays import Floats
from hepad.core.errors import HepadError
from hepad.core.masks import all_visible

_SAME_SHAPE = 1e-9


@dataclass(frozen=True, eq=False)
class Systematic:
    """One source of uncertainty. The fit gives it a parameter θ, which a measurement has put at 0 ± 1.

    It changes a yield's total log-normally, and moves the share of each bin in a straight line. Between θ = −1 and 1
    a polynomial joins the two sides smoothly.

    Attributes
    ----------
    name
        What results and exports call it.
    signal, background
        The yields in each bin at θ = −1 and at θ = +1, as a pair (down, up). None leaves that yield alone.
    """

    name: str
    signal: Floats | None = None
    background: Floats | None = None

    def __post_init__(self) -> None:
        for process in ("signal", "background"):
            if (pair := getattr(self, process)) is not None:
                pair = np.asarray(all_visible(pair, f"the systematic '{self.name}'"), float)
                object.__setattr__(self, process, pair)
                if pair.ndim != 2 or len(pair) != 2 or not (np.isfinite(pair).all() and pair.min() >= 0):
                    raise HepadError(f"the systematic '{self.name}' needs two lists of finite yields of 0 or more")
                if not pair.sum(axis=1).all():
                    raise HepadError(f"the systematic '{self.name}' leaves no {process} at all; check its variations")


class Effect(NamedTuple):
    """What a systematic does to one yield at θ = −1 and +1, parted into a change of the total and one of the shape."""

    rates: Floats  # the two factors on the total
    shifts: Floats  # the two changes of each bin at a fixed total

    @classmethod
    def of(cls, nominal: Floats, varied: Floats | None) -> Self:
        if varied is None:
            return cls(np.ones(2), np.zeros((2, len(nominal))))
        rates = varied.sum(axis=1) / nominal.sum()
        shifts = varied / rates[:, None] - nominal
        return cls(rates, shifts * (np.abs(shifts).max() > _SAME_SHAPE * nominal.max()))

    @property
    def changes_rate(self) -> bool:
        return bool(np.abs(self.rates - 1).max() > _SAME_SHAPE)

    @property
    def changes_shape(self) -> bool:
        return bool(self.shifts.any())


def smooth_size(theta: Floats) -> tuple[Floats, Floats]:
    """Return |θ| with its corner rounded between −1 and 1, and its slope. pyhf and Combine use this polynomial."""
    t = theta.clip(-1, 1)
    square = t * t
    return theta * t * (15 + square * (3 * square - 10)) / 8, t * (15 + square * (9 * square - 20)) / 4
