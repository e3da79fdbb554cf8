"""What a search asks of a model of the background."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

import numpy as np

from hepad.core.events import Events
from hepad.core.regions import Window
from hepad.templates.toys import PermutedMasses, ToyMaker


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
        from hepad.templates.table import BackgroundTable  # which builds on this module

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
        from hepad.templates.table import tabulated  # which builds on this module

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
