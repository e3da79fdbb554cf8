"""Ways to make toys, which are data sets that are like the data but hold no signal."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Generic, TypeVar

import numpy as np

from hepad.core.events import Events
from hepad.core.regions import Window
from hepad.templates.quantile_map import QuantileMap

T = TypeVar("T")  # the template that a toy is searched with, which these classes only hand on

_SLICES, _DEGREE = 10, 3
_NEIGHBOURS = 64


class PermutedMasses(Generic[T]):
    """Each row takes the mass of another, and its features move to match. That spreads a signal over all masses."""

    method = "permuted masses"
    assumes = (
        "The toys are the data with their masses permuted and their features morphed to match. They show the effects"
        " of chance, training and the scan, but not the faults of the morph: the p-value assumes that the background"
        " changes smoothly with the mass, and that any non-closure is like that of the other windows."
    )

    def __init__(self, data: Events, template: T) -> None:
        edges = np.linspace(0, len(data), _SLICES + 1).astype(int).tolist()
        self._map = QuantileMap.fit(data.mass, data.X, list(map(slice, edges, edges[1:])), _DEGREE)
        self._data, self._template = data, template

    def draw(self, rng: np.random.Generator) -> tuple[Events, T]:
        data = self._data
        other = data[rng.permutation(len(data))]
        return replace(other, mass=data.mass, X=self._map.move(other.X, other.mass, data.mass)), self._template


class DrawnFromSample(Generic[T]):
    """As many rows as the data have are drawn, without replacement, from a larger sample of background."""

    method = "background sample"
    assumes = (
        "The toys are drawn from a background sample. The p-value assumes that it describes the data's background."
    )

    def __init__(self, sample: Events, rows: int, template: T) -> None:
        self._sample, self._rows, self._template = sample, rows, template

    def draw(self, rng: np.random.Generator) -> tuple[Events, T]:
        return self._sample[np.sort(rng.choice(len(self._sample), self._rows, replace=False))], self._template


class ExchangedRows(Generic[T]):
    """Toys in which the data and the table exchange the features of events that have nearly the same mass."""

    method = "exchanged rows"
    assumes = (
        "The toys exchange events of like mass between data and template. The p-value assumes that the template is"
        " the background, but for a non-closure like that of the other windows."
    )

    def __init__(
        self, data: Events, table: Events, windows: Sequence[Window], as_template: Callable[[Events], T]
    ) -> None:
        self._data, self._table, self._edges = data, table, np.unique(windows)
        self._as_template = as_template

    def draw(self, rng: np.random.Generator) -> tuple[Events, T]:
        # Masses and weights stay where they are. Rows are shuffled within blocks of neighbours in mass, and a block
        # ends at each edge of a window, so that no event crosses one.
        data, table = self._data, self._table
        mass = np.r_[data.mass, table.mass]
        order = np.argsort(mass, kind="stable")
        block, side = np.arange(len(mass)) // _NEIGHBOURS, np.searchsorted(self._edges, mass[order], side="right")
        source = np.empty(len(mass), np.int64)
        source[order] = order[np.lexsort((rng.random(len(mass)), block, side))]
        X, keys, split = np.concatenate([data.X, table.X])[source], np.r_[data.keys, table.keys][source], len(data)
        toy_table = self._as_template(replace(table, X=X[split:], keys=keys[split:]))
        return replace(data, X=X[:split], keys=keys[:split]), toy_table
