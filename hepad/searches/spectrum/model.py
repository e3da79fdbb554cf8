"""A spectrum's model, which is a smooth background with breaks and peaks, and the counts that it predicts."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from hepad.core.arrays import Floats
from hepad.searches.spectrum.bins import Bins
from hepad.searches.spectrum.groups import Groups
from hepad.searches.spectrum.smooth import Curves, Freedom
from hepad.searches.spectrum.terms import Break, Peak

_LEAST_COUNT = 1e-9


class Prediction(NamedTuple):
    """The expected events: of the background in each cell and in each group, of each peak, and of all together."""

    by_cell: Floats
    background: Floats
    peaks: list[Floats]
    total: Floats
    of_terms: list[Floats]  # each term's derivatives


@dataclass(frozen=True, eq=False)
class Model:
    """A smooth background with its breaks and peaks. `heights` are its curves' coefficients, over their priors'."""

    bins: Bins
    curves: Curves
    freedom: Freedom
    heights: Floats
    breaks: tuple[Break, ...] = ()
    peaks: tuple[Peak, ...] = ()

    @property
    def terms(self) -> tuple[Break | Peak, ...]:
        return (*self.breaks, *self.peaks)

    @cached_property
    def basis(self) -> Floats:
        return self.curves.basis(self.freedom.length) * self.curves.scales(self.freedom)

    @cached_property
    def slots(self) -> list[slice]:
        """Where each term's values are among all parameters, which start with the heights."""
        ends = np.cumsum([len(self.heights), *(len(term.values) for term in self.terms)])
        return list(map(slice, ends[:-1], ends[1:]))

    def with_values(self, values: Floats) -> "Model":
        """Return the same model with other parameters."""
        terms = [replace(term, values=values[slot]) for term, slot in zip(self.terms, self.slots, strict=True)]
        breaks = tuple(term for term in terms if isinstance(term, Break))
        peaks = tuple(term for term in terms if isinstance(term, Peak))
        return replace(self, heights=values[: len(self.heights)], breaks=breaks, peaks=peaks)

    @cached_property
    def values(self) -> Floats:
        """All parameters."""
        return np.concatenate([self.heights, *(term.values for term in self.terms)])

    @cached_property
    def bounds(self) -> tuple[Floats, Floats]:
        """The least and the largest value of each parameter."""
        endless = np.full(len(self.heights), np.inf)
        lower = np.concatenate([-endless, *(term.lower for term in self.terms)])
        return lower, np.concatenate([endless, *(term.upper for term in self.terms)])

    @cached_property
    def precisions(self) -> Floats:
        """The inverse variance of each parameter's prior, whose mean is 0."""
        return np.concatenate([np.ones(len(self.heights)), *(term.precisions for term in self.terms)])

    @property
    def cost(self) -> float:
        """What the choices of the freedom, the breaks and the tails add to a fit's score."""
        return self.freedom.cost + sum(term.cost for term in self.terms)

    def predict(self, values: Floats, groups: Groups) -> Prediction:
        """Return the expected events in these groups of bins, were these the parameters."""
        peaks, of_terms = [], []
        exponent = self.basis @ values[: len(self.heights)]
        for term, slot in zip(self.terms, self.slots, strict=True):
            if isinstance(term, Break):
                change, derivatives = term.evaluate(values[slot], self.bins.cells)
                exponent += change
            else:
                events, derivatives = term.evaluate(values[slot], groups.edges)
                peaks.append(events)
            of_terms.append(derivatives)
        by_cell = self.bins.exposure * np.exp(exponent.clip(-60, 40))
        background = groups.of_cells(by_cell) + _LEAST_COUNT
        return Prediction(by_cell, background, peaks, sum(peaks, background), of_terms)

    def derivatives(self, prediction: Prediction, groups: Groups) -> Floats:
        """Return those of the total in each group by each parameter."""
        count = len(self.breaks)
        of_background = [groups.weighted(one, prediction.by_cell) for one in (self.basis, *prediction.of_terms[:count])]
        return np.concatenate([*of_background, *prediction.of_terms[count:]], axis=1)


def flat_model(bins: Bins, curves: Curves, events: float) -> Model:
    """Return a background of this many events, with the stiffest freedom that can follow the level."""
    freedom = next(freedom for freedom in curves.freedoms if freedom.level)
    heights = np.zeros(len(curves.scales(freedom)))
    heights[0] = np.log(max(events, 1) / bins.exposure.sum()) / freedom.level
    return Model(bins, curves, freedom, heights)
