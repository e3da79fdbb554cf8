"""What a search asks of a statistical test: data and background in, candidates out."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from hepad.core import provenance
from hepad.core.arrays import Array
from hepad.core.errors import HepadError
from hepad.core.events import Events
from hepad.core.regions import Window
from hepad.searches.candidate import Candidate
from hepad.templates.template import Template


@dataclass(frozen=True)
class Experiment:
    """A data set with its model of the background: the real data, or a toy.

    Attributes
    ----------
    data
        The events.
    template
        The model of the background.
    seed
        Whole numbers from which all random choices for this data set derive, as in `np.random.default_rng(seed)`.
    """

    data: Events
    template: Template
    seed: tuple[int, ...]

    def background(self, low: float, high: float) -> Events:
        """Ask the template for background events.

        Parameters
        ----------
        low, high
            The range of mass.

        Returns
        -------
        Weighted events, whose features are distributed as those of the background in that range.
        """
        window = Window(low, high)
        events = self.template.background(self.data, window, np.random.default_rng(seed_for(self, window)))
        if not isinstance(events, Events) or events.names != self.data.names:
            kind = type(self.template).__name__
            raise HepadError(f"{kind}.background must return events with the data's features; use data.generated")
        return events


def seed_for(experiment: Experiment, window: Window, *more: int) -> int:
    """Return a seed that belongs to one window of one data set, whichever other windows are searched."""
    return int(provenance.digest([experiment.seed, window, more])[:8], 16)


@dataclass(frozen=True)
class Findings:
    """What a statistic found in one data set.

    Attributes
    ----------
    candidates
        The excesses that may be resonances.
    flags
        The reasons not to trust the search as a whole, each as a sentence under a short name.
    columns
        Arrays by name for the result's `scores`, each with a value for every event of the experiment's data.
    details
        Further attributes of the `SearchResult`, by name. Only hepad's own statistics have any.
    """

    candidates: Sequence[Candidate] = ()
    flags: dict[str, str] = field(default_factory=dict)
    columns: dict[str, Array] = field(default_factory=dict)
    details: dict[str, Any] = field(default_factory=dict)


class Statistic(ABC):
    """A test for resonances. Subclass it, and give an instance to `search` in `statistics`.

    A blind search does not run it.

    Examples
    --------
    This one tests a single hypothesis, that the feature is too often positive near 3500 GeV.

    >>> import hepad, numpy as np
    >>> from scipy.stats import binomtest
    >>> class Positive(hepad.Statistic):
    ...     def find(self, experiment):
    ...         data, like = experiment.data.between(3300, 3700), experiment.background(3300, 3700)
    ...         chance = np.average(like.X[:, 0] > 0, weights=like.weights)
    ...         p = binomtest(int(np.sum(data.X[:, 0] > 0)), len(data), chance, alternative="greater").pvalue
    ...         return hepad.Findings([hepad.Candidate(mass=3500, width=100, global_p=p, signal_events=0)])
    >>> rng = np.random.default_rng(0)
    >>> table = {"mjj": rng.uniform(2700, 4300, 3000), "x": rng.normal(size=3000)}
    >>> result = hepad.search(table, features="x", statistics=[Positive()], windows=[(3300, 3700)], members=1)
    >>> "Positive" in [candidate.statistic for candidate in result.candidates]
    True
    """

    @abstractmethod
    def find(self, experiment: Experiment) -> Findings:
        """Search one data set.

        Parameters
        ----------
        experiment
            The data and the model of their background.

        Returns
        -------
        The findings. A candidate's `global_p` must pay for every place that this statistic looked at. The search then
        multiplies it by the number of statistics that ran, since each is one more chance of a false alarm.
        """
