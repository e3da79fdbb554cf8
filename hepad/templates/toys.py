"""Ways to make toys, which are data sets that are like the data but hold no signal."""

from dataclasses import replace
from typing import TYPE_CHECKING, Protocol

import numpy as np

from hepad.core.events import Events
from hepad.templates.quantile_map import QuantileMap

if TYPE_CHECKING:
    from hepad.templates.template import Template

_SLICES, _DEGREE = 10, 3


class ToyMaker(Protocol):
    """What `Template.toys` returns.

    Attributes
    ----------
    method
        A few words that name how the toys are made.
    assumes
        Sentences for the report that say what a p-value from these toys takes for granted.
    """

    method: str
    assumes: str

    def draw(self, rng: np.random.Generator) -> tuple[Events, "Template"]:
        """Make one toy.

        Parameters
        ----------
        rng
            The source of all random choices.

        Returns
        -------
        The toy's events, and the template to search them with.
        """


class PermutedMasses:
    """Each row takes the mass of another, and its features move to match. That spreads a signal over all masses."""

    method = "permuted masses"
    assumes = (
        "The toys are the data with their masses permuted and their features morphed to match. They show the effects"
        " of chance, training and the scan, but not the faults of the morph: the p-value assumes that the background"
        " changes smoothly with the mass, and that any non-closure is like that of the other windows."
    )

    def __init__(self, data: Events, template: "Template") -> None:
        edges = np.linspace(0, len(data), _SLICES + 1).astype(int).tolist()
        self._map = QuantileMap.fit(data.mass, data.X, list(map(slice, edges, edges[1:])), _DEGREE)
        self._data, self._template = data, template

    def draw(self, rng: np.random.Generator) -> tuple[Events, "Template"]:
        data = self._data
        other = data[rng.permutation(len(data))]
        return replace(other, mass=data.mass, X=self._map.move(other.X, other.mass, data.mass)), self._template


class DrawnFromSample:
    """As many rows as the data have are drawn, without replacement, from a larger sample of background."""

    method = "background sample"
    assumes = (
        "The toys are drawn from a background sample. The p-value assumes that it describes the data's background."
    )

    def __init__(self, sample: Events, rows: int, template: "Template") -> None:
        self._sample, self._rows, self._template = sample, rows, template

    def draw(self, rng: np.random.Generator) -> tuple[Events, "Template"]:
        return self._sample[np.sort(rng.choice(len(self._sample), self._rows, replace=False))], self._template
