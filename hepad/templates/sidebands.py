"""The template that takes the data's own events on both sides of a window, as they are."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from hepad.core.arrays import Floats
from hepad.core.errors import listing
from hepad.core.events import Events
from hepad.core.regions import Window
from hepad.templates.template import Template

_THIN_ROWS, _THIN_SHARE = 500, 0.05


class Bands(NamedTuple):
    """The ranges of rows that lie in the lower sideband, in the window and in the upper sideband."""

    below: slice
    inside: slice
    above: slice

    @property
    def counts(self) -> tuple[int, ...]:
        return tuple(rows.stop - rows.start for rows in self)


def bands(mass: Floats, window: Window, width: float) -> Bands:
    """Find a window and its sidebands, each `width` wide, among ascending masses."""
    below, above = Window(window.low - width, window.low), Window(window.high, window.high + width)
    return Bands(below.rows(mass), window.rows(mass), above.rows(mass))


@dataclass(frozen=True)
class Sidebands(Template):
    """Both sidebands, each `width` wide, with weights that give them the window's mean mass.

    Then whatever changes linearly with the mass cancels between the two sides, correlations included.
    """

    width: float

    name = "sidebands"
    keeps_other_columns = True

    def background(self, data: Events, window: Window, rng: np.random.Generator) -> Events:
        where = bands(data.mass, window, self.width)
        below, inside, above = (data.mass[rows].mean() for rows in where)
        share_below, (low, _, high) = (above - inside) / (above - below), where.counts
        weights = np.repeat([share_below / low, (1 - share_below) / high], [low, high]) * (low + high)
        return replace(data[np.r_[where.below, where.above]], weights=weights)

    def table(self, data: Events, windows: Sequence[Window]) -> None:
        return None

    def settings(self) -> dict[str, Any]:
        return {"sideband": self.width}

    def sources(self, data: Events, window: Window) -> dict[str, Events]:
        where = bands(data.mass, window, self.width)
        return {"the sideband below": data[where.below], "the sideband above": data[where.above]}

    def doubts(self, data: Events, windows: Sequence[Window]) -> dict[str, str]:
        found = {}
        if thin := [window for window in windows if self._is_thin(data, window)]:
            found["thin_sidebands"] = (
                f"a sideband of {listing(thin, most=3)} has under 500 rows, or under 5% of the window's;"
                " widen `sideband=`, or drop that window"
            )
        if rising := [window for window in windows if self._is_turning_on(data, window)]:
            found["trigger_turn_on"] = (
                f"the spectrum does not yet fall below {listing(rising, most=3)}, as at a trigger's turn-on;"
                " start the scan higher"
            )
        return found

    def _is_thin(self, data: Events, window: Window) -> bool:
        below, inside, above = bands(data.mass, window, self.width).counts
        return min(below, above) < max(_THIN_ROWS, _THIN_SHARE * inside)

    def _is_turning_on(self, data: Events, window: Window) -> bool:
        """Tell whether the spectrum falls under a third as fast in the lower sideband as in the upper, by 3σ."""
        where = bands(data.mass, window, self.width)
        below = (data.mass[where.below] - window.low) / self.width + 1
        above = (data.mass[where.above] - window.high) / self.width
        # Positions from 0 to 1 with the density 1 + a(x - 1/2) have the mean 1/2 + a/12.
        slope_below, slope_above = (12 * (positions.mean() - 0.5) for positions in (below, above))
        return bool(slope_below - min(slope_above, 0) / 3 > 3 * np.sqrt(12 / len(below) + 12 / 9 / len(above)))
