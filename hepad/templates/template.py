"""What a search asks of a model of the background, and the table of events that gives the default answers."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import reduce
from operator import add
from typing import Any, Protocol

import numpy as np

from hepad.core.errors import HepadError
from hepad.core.events import Events, digest_of, with_features
from hepad.core.regions import Window, span_of
from hepad.templates.toys import ExchangedRows, PermutedMasses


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


class Template(ABC):
    """A model of the background. Subclass it to search against your own, such as a normalising flow.

    Only `background` must be written. With toys or a signal the object is pickled and sent to other processes.

    Attributes
    ----------
    name
        What results and messages call this kind of template.
    keeps_other_columns
        Whether `background` can also fill columns that are no features. If so, the data that it is given also hold the
        jet masses, and the report shows them for an excess.

    Examples
    --------
    This one says that the features are independent of the mass, so that any row outside a window is background for it.

    >>> import hepad, numpy as np
    >>> class Elsewhere(hepad.Template):
    ...     def background(self, data, window, rng):
    ...         outside = data[~window.contains(data.mass)]
    ...         return data.generated(rng.choice(data.between(*window).mass, len(outside)), outside.X)
    >>> rng = np.random.default_rng(0)
    >>> table = {"mjj": rng.uniform(2700, 4300, 3000), "x": rng.normal(size=3000)}
    >>> result = hepad.search(table, features="x", template=Elsewhere(), windows=[(3300, 3700)], members=1)
    >>> result.best.local_z < 3
    True
    """

    name: str = "own"
    keeps_other_columns: bool = False

    @abstractmethod
    def background(self, data: Events, window: Window, rng: np.random.Generator) -> Events:
        """Make rows that are distributed as the background in a window is.

        Parameters
        ----------
        data
            The data or a toy, from a sideband below the lowest window to a sideband above the highest. Do not read the
            features of the rows inside the window: a signal there would become part of the background.
        window
            The range of mass.
        rng
            The source of all random choices, so that a seed repeats the search.

        Returns
        -------
        Events with the data's features and masses inside the window, best several times as many as the data have
        there. `data.generated` makes them.
        """

    def toys(self, data: Events, windows: Sequence[Window]) -> ToyMaker:
        """Prepare to make toys, which are data sets without a signal.

        Parameters
        ----------
        data
            The data, over the same range as for `background`.
        windows
            The windows in which the toys will be searched.

        Returns
        -------
        The maker of toys. By default it calls `background` once over the windows, and each toy exchanges rows between
        those events and the data. If you fit a model to the data, toys that fit it anew give a truer p-value.
        """
        table = self.table(data, windows)
        return PermutedMasses(data, self) if table is None else BackgroundTable(table).toys(data, windows)

    def table(self, data: Events, windows: Sequence[Window]) -> Events | None:
        """Give the background over a whole range of mass, for the evidence search to compare the data with.

        Parameters
        ----------
        data, windows
            As for `toys`. Without a scan there is one window, the range of the search.

        Returns
        -------
        Weighted events. By default they are those of `background` in the windows. None means that the data at other
        masses are the only model of the background.
        """
        return tabulated(self, data, windows, np.random.default_rng(0))

    def settings(self) -> dict[str, Any] | None:
        """Describe everything that decides the background, apart from the data.

        Returns
        -------
        Numbers and text by name, such as a checksum of a flow's weights. Finished toys are kept under these settings.
        With None, the default, they are not kept, since a later run could not tell whether they still apply.
        """
        return None

    def sources(self, data: Events, window: Window) -> dict[str, Events]:
        """Name the rows that a window's background is made from, so that a search can check that they are enough.

        Parameters
        ----------
        data, window
            As for `background`.

        Returns
        -------
        Groups of events, each under a phrase such as "the sideband below". There are none by default.
        """
        return {}

    def doubts(self, data: Events, windows: Sequence[Window]) -> dict[str, str]:
        """Give the reasons not to trust this template on these data.

        Parameters
        ----------
        data, windows
            As for `toys`.

        Returns
        -------
        A sentence with the cause and the remedy under the name of each flag. There are none by default.
        """
        return {}


@dataclass(frozen=True)
class BackgroundTable(Template):
    """The background in a window is the rows of `events` that lie in it. Toys use those up to `margin` beyond."""

    events: Events
    margin: float = 0.0

    name = "table"
    keeps_other_columns = True

    def background(self, data: Events, window: Window, rng: np.random.Generator) -> Events:
        return with_features(self.events.between(*window), data.names)

    def toys(self, data: Events, windows: Sequence[Window]) -> ToyMaker:
        near = self.events.between(*span_of(windows).widened(self.margin))
        return ExchangedRows(data, with_features(near, data.names), windows, BackgroundTable)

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
