"""The template that is a table of background events, such as a simulation."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import reduce
from operator import add
from typing import Any

import numpy as np

from hepad.core.errors import HepadError
from hepad.core.events import Events, digest_of, with_features
from hepad.core.regions import Window, span_of
from hepad.templates.template import Template

_NEIGHBOURS = 64


@dataclass(frozen=True)
class BackgroundTable(Template):
    """The background in a window is the rows of `events` that lie in it. Toys use those up to `margin` beyond."""

    events: Events
    margin: float = 0.0

    name = "table"
    keeps_other_columns = True

    def background(self, data: Events, window: Window, rng: np.random.Generator) -> Events:
        return with_features(self.events.between(*window), data.names)

    def toys(self, data: Events, windows: Sequence[Window]) -> "ExchangedRows":
        near = self.events.between(*span_of(windows).widened(self.margin))
        return ExchangedRows(data, with_features(near, data.names), windows)

    def table(self, data: Events, windows: Sequence[Window]) -> Events:
        return with_features(self.events, data.names)

    def settings(self) -> dict[str, Any]:
        return {"table": digest_of(self.events)}

    def sources(self, data: Events, window: Window) -> dict[str, Events]:
        return {"the template in": self.events.between(*window)}


def tabulated(template: Template, data: Events, windows: Sequence[Window], rng: np.random.Generator) -> Events:
    """Ask a template for the background in the fewest windows that cover all of these, and join the parts."""
    parts, edge = [], min(window.low for window in windows)
    while ahead := [window for window in windows if window.high > edge]:
        edge = max(edge, min(window.low for window in ahead))
        window = max((window for window in ahead if window.low <= edge), key=lambda window: window.high)
        events = template.background(data, window, rng).between(edge, window.high)
        if not events.weights.sum() > 0:
            raise HepadError(f"the template gave no event with a mass from {window}; give its events such masses")
        scale = len(data.between(edge, window.high)) / events.weights.sum()
        parts.append(replace(events, weights=events.weights * scale))
        edge = window.high
    return reduce(add, parts)


class ExchangedRows:
    """Toys in which the data and the table exchange the features of events that have nearly the same mass."""

    method = "exchanged rows"
    assumes = (
        "The toys exchange events of like mass between data and template. The p-value assumes that the template is"
        " the background, but for a non-closure like that of the other windows."
    )

    def __init__(self, data: Events, table: Events, windows: Sequence[Window]) -> None:
        self._data, self._table, self._edges = data, table, np.unique(windows)

    def draw(self, rng: np.random.Generator) -> tuple[Events, Template]:
        # Masses and weights stay where they are. Rows are shuffled within blocks of neighbours in mass, and a block
        # ends at each edge of a window, so that no event crosses one.
        data, table = self._data, self._table
        mass = np.r_[data.mass, table.mass]
        order = np.argsort(mass, kind="stable")
        block, side = np.arange(len(mass)) // _NEIGHBOURS, np.searchsorted(self._edges, mass[order], side="right")
        source = np.empty(len(mass), np.int64)
        source[order] = order[np.lexsort((rng.random(len(mass)), block, side))]
        X, keys, split = np.concatenate([data.X, table.X])[source], np.r_[data.keys, table.keys][source], len(data)
        toy_table = BackgroundTable(replace(table, X=X[split:], keys=keys[split:]))
        return replace(data, X=X[:split], keys=keys[:split]), toy_table
