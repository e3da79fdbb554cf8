"""Count the events that pass each cut in one window, and what the template expects."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from hepad.core.events import fold_of
from hepad.searches.windows.crossfit import CrossFit, FoldModel, WindowFit
from hepad.stats.argos import argos


class Count(NamedTuple):
    """At one cut, summed over the folds. `variance` is that of `expected`, from the template's limited size."""

    observed: int
    expected: float
    variance: float
    template_events: int


class Tally(NamedTuple):
    """What one scorer gives in one window."""

    events: int  # before any cut
    counts: list[Count]  # from the loosest cut to the tightest
    argos: float


def tallies_of(window: WindowFit, efficiencies: Sequence[float]) -> list[Tally]:
    """Return the tally of each scorer, in the order of the search's settings."""
    return [_tally(window, fit, efficiencies) for fit in window.fits]


def chosen(tallies: Sequence[Tally]) -> int:
    """Return the index of the scorer with the largest ARGOS."""
    return int(np.argmax([tally.argos for tally in tallies]))


def _tally(window: WindowFit, fit: CrossFit, efficiencies: Sequence[float]) -> Tally:
    sizes, counts = np.bincount(fold_of(window.data, len(fit.models)), minlength=len(fit.models)), []
    for efficiency in efficiencies:
        chance, variance, events = np.array([_chance_to_pass(model, efficiency) for model in fit.models]).T
        observed = int(np.count_nonzero(fit.data_tails < efficiency))
        counts.append(Count(observed, float(sizes @ chance), float(sizes**2 @ variance), int(events.sum())))
    return Tally(len(window.data), counts, argos(-fit.data_tails, -fit.template_tails, window.template.weights))


def _chance_to_pass(model: FoldModel, efficiency: float) -> tuple[float, float, int]:
    """Return the chance that a background event passes, its variance, and the template events that measure it.

    An event passes if it outranks the template's j-th highest of N. That happens j times in N + 1.
    """
    events = min(int(np.searchsorted(model.tails, efficiency)), len(model.ranked))
    one_more = 1 + np.square(model.weights).sum()
    return model.tails[events] / one_more, np.square(model.weights[:events]).sum() / one_more**2, events
