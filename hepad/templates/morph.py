"""The template that moves the sidebands' events into the window."""

from dataclasses import replace

import numpy as np

from hepad.core.events import Events
from hepad.core.regions import Window
from hepad.templates.quantile_map import QuantileMap
from hepad.templates.sidebands import Sidebands, bands


class Morph(Sidebands):
    """Each event of the sidebands moves to the mass of a random event of the window, and keeps its quantiles.

    No feature of the window is read. The bands beyond the sidebands only tell how the features' drift is curved.
    """

    name = "morph"

    def background(self, data: Events, window: Window, rng: np.random.Generator) -> Events:
        events, where = super().background(data, window, rng), bands(data.mass, window, self.width)
        outer = bands(data.mass, window.widened(self.width), 2 * self.width)
        quantiles = QuantileMap.fit(data.mass, data.X, [where.below, where.above], 1, [outer.below, outer.above])
        new_mass = rng.choice(data.mass[where.inside], len(events))
        return replace(events, X=quantiles.move(events.X, events.mass, new_mass))
