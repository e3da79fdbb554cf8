"""Draw single events from a weighted sample of signal, as nature would."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from hepad.core.arrays import Floats
from hepad.core.events import Events
from hepad.core.regions import Window
from hepad.stats.effective import effective_rows


@dataclass(frozen=True)
class Draws:
    """The events that can be injected, each with a positive weight that is its chance of being drawn."""

    events: Events

    @classmethod
    def of(cls, signal: Events) -> Self:
        weights = without_negative_weights(signal)
        return cls(replace(signal, weights=weights, rows=np.full(len(signal), -1))[weights > 0])

    def most(self, window: Window) -> int:
        """Return how many events the window can give. Unequal weights count as fewer rows of one weight."""
        return round(effective_rows(self.events.between(*window).weights))

    def drawn(self, amount: int, window: Window, rng: np.random.Generator) -> Events:
        """Return events of weight 1, of which `amount` are in the window. With one seed, more only adds events."""
        events = self.events
        if np.ptp(events.weights):  # the chance to be among the first is then proportional to the weight
            order = np.argsort(rng.random(len(events)) / events.weights)
        else:
            order = rng.permutation(len(events))
        inside = window.contains(events.mass[order])
        taken = events[order[inside.cumsum() - inside < amount]]
        return replace(taken, weights=np.ones(len(taken)))


def without_negative_weights(events: Events) -> Floats:
    """Return weights of 0 or more with the same sum, which must be positive, and nearly the same distributions.

    No event can be drawn a negative number of times. So each negative weight is taken from the nearest events of
    positive weight, where distance is measured in the ranks of the mass and the features.
    """
    weights = events.weights.copy()
    if weights.min() >= 0:
        return weights
    from scipy.stats import rankdata  # both are slow to load
    from sklearn.neighbors import NearestNeighbors

    places = rankdata(np.nan_to_num(np.column_stack([events.mass, events.X]), nan=-np.inf), axis=0)
    while len(owing := np.flatnonzero(weights < 0)) and len(giving := np.flatnonzero(weights > 0)):
        nearest = NearestNeighbors(n_neighbors=1).fit(places[giving]).kneighbors(places[owing], return_distance=False)
        np.add.at(weights, giving[nearest[:, 0]], weights[owing])  # an event that is overdrawn owes in the next round
        weights[owing] = 0
    return weights.clip(0)
