"""Made-up data for the checks of the limits. Each case has a search, a simulated signal, and a way to draw data."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.special import expit
from search_calibration import background

import hepad

SIMULATED = 20_000


class Case(NamedTuple):
    """`background` and `signal` draw a table from a generator, the second with a given number of rows."""

    background: Callable[[np.random.Generator], dict]
    signal: Callable[[np.random.Generator, int], dict]
    mass: float
    settings: dict

    def data(self, events: float, seed: list[int]) -> dict:
        """Draw the background, and a Poisson number of signal events of this mean."""
        rng = np.random.default_rng(seed)
        others, added = self.background(rng), self.signal(rng, rng.poisson(events))
        return {name: np.r_[others[name], values] for name, values in added.items()}

    def keywords(self, data: dict, seed: list[int], rows: int = SIMULATED) -> dict:
        """Return the keywords of `hepad.limit`, for which 1 fb is one event. The simulation is drawn anew too."""
        signal = {"table": self.signal(np.random.default_rng([*seed, 1]), rows), "mass": self.mass, "generated": rows}
        search = hepad.SearchConfig(table=data, seed=seed[-1], jobs=1, **self.settings)
        return {"search": search, "luminosity": 1, "signal": [signal]}


def falling(rng, events, low, power, top, efficiency=lambda mass: 1) -> dict:
    """Draw masses from the dijet formula with three parameters, times a trigger's efficiency."""
    edges = np.geomspace(low, 12999, 20001)
    density = edges[1:] ** -power * (1 - edges[1:] / 13000) ** top * efficiency(edges[1:]) * np.diff(edges)
    return {"m": np.interp(rng.random(events), np.r_[0, density.cumsum() / density.sum()], edges)}


def gaussian(mass: float, width: float) -> Callable:
    return lambda rng, rows: {"m": rng.normal(mass, width, rows)}


def tagged_signal(rng, rows) -> dict:
    peaks = {"mjj": (3500, 110), "a": (300, 25), "b": (-1, 0.25)}
    return {name: rng.normal(*peak, rows) for name, peak in peaks.items()}


PLAIN = {"mass": "m", "features": "none"}
CASES = {
    "smooth": Case(lambda rng: falling(rng, 100_000, 1500, 5, 9), gaussian(3000, 105), 3000, PLAIN),
    "turn-on": Case(
        lambda rng: falling(rng, 100_000, 1500, 5, 9, lambda mass: expit((mass - 2500) / 80)),
        gaussian(3000, 105),
        3000,
        PLAIN,
    ),
    "empty-tail": Case(
        lambda rng: falling(rng, 20_000, 200, 4.5, 8), gaussian(3000, 90), 3000, PLAIN | {"range": (500, 6000)}
    ),
    "tagger": Case(
        lambda rng: background(30_000, rng), tagged_signal, 3500, {"features": "a,b", "range": (3000, 4000)}
    ),
}
