"""Count the events that pass each cut in one window, and what the template expects."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from hepad.core.arrays import Floats, Ints, Mask
from hepad.core.events import Events, fold_of
from hepad.core.hashes import count_repeated
from hepad.searches.windows.crossfit import CrossFit, FoldModel, WindowFit
from hepad.stats.argos import argos
from hepad.tables.repeats import event_groups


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
    events = _event_numbers(window.template)
    return [_tally(window, fit, efficiencies, events) for fit in window.fits]


def chosen(tallies: Sequence[Tally]) -> int:
    """Return the index of the scorer with the largest ARGOS."""
    return int(np.argmax([tally.argos for tally in tallies]))


def _event_numbers(template: Events) -> Ints:
    """Return a number for each row that is the same for all exact or smeared copies of one event."""
    if not count_repeated(template.keys):
        return np.arange(len(template))
    return event_groups(list(template.X.T), None, template.keys, at_any_mass=True)


def _tally(window: WindowFit, fit: CrossFit, efficiencies: Sequence[float], events: Ints) -> Tally:
    template, folds = window.template, len(fit.models)
    sizes, template_folds = np.bincount(fold_of(window.data, folds), minlength=folds), fold_of(template, folds)
    estimates = np.empty((len(efficiencies), 3, folds))
    for fold, model in enumerate(fit.models):
        own = template_folds == fold
        numbers, shares = np.unique(events[own], return_inverse=True)[1], template.weights[own]
        for k, efficiency in enumerate(efficiencies):
            chance, variance, rows = _chance_to_pass(model, efficiency)
            whole = _by_whole_events(numbers, shares / shares.sum(), fit.template_tails[own] < efficiency)
            has_copies = numbers.max() + 1 < len(numbers)
            estimates[k, :, fold] = max(chance, whole[0]) if has_copies else chance, max(variance, whole[1]), rows
    counts = []
    for efficiency, (chances, variances, passing) in zip(efficiencies, estimates, strict=True):
        observed = int(np.count_nonzero(fit.data_tails < efficiency))
        counts.append(Count(observed, float(sizes @ chances), float(sizes**2 @ variances), int(passing.sum())))
    return Tally(len(window.data), counts, argos(-fit.data_tails, -fit.template_tails, template.weights))


def _chance_to_pass(model: FoldModel, efficiency: float) -> tuple[float, float, int]:
    """Return the chance that a background event passes, its variance, and the template events that measure it.

    An event passes if it outranks the template's j-th highest of N. That happens j times in N + 1.
    """
    events = min(int(np.searchsorted(model.tails, efficiency)), len(model.ranked))
    one_more = 1 + np.square(model.weights).sum()
    return model.tails[events] / one_more, np.square(model.weights[:events]).sum() / one_more**2, events


def _by_whole_events(numbers: Ints, shares: Floats, passes: Mask) -> tuple[float, float]:
    """Return the chance to pass and its variance, with the copies of an event counted as one heavier row.

    Each row has its event's number, its share of the weight, and whether it passes. The variance is the jackknife's:
    the sum of the squared changes of the chance as each event is left out. So it holds the effect that a heavy row has
    on the total, even where that row fails the cut. For independent rows of equal weight it is just under the
    variance of `_chance_to_pass`.
    """
    weights, passed = np.bincount(numbers, shares), np.bincount(numbers, passes) > 0
    share, events = weights[passed].sum(), len(weights)
    changes = weights * (passed - share) / np.maximum(np.abs(1 - weights), 1e-12)
    return share / (1 + np.square(weights).sum()), np.square(changes * (events - 1) / (events + 1)).sum()
