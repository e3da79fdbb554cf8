"""From the tallies of all windows to their expected counts and local significances."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import ndtr

from hepad.core.regions import Window
from hepad.searches.settings import Settings
from hepad.searches.windows.closure import Closure, background, closures, local_z
from hepad.searches.windows.tally import Count, Tally, chosen
from hepad.stats.binned import BinnedModel
from hepad.stats.significance import signal_needed


@dataclass(frozen=True)
class WorkingPoint:
    """The count in one window after one cut on the score.

    Attributes
    ----------
    efficiency, realised_efficiency
        The share of the template that the cut was meant to pass, and the share that it does pass.
    template_events
        The number of the template's rows that pass.
    expected
        The expected number of background events, with the non-closure.
    statistical_error
        Its error from the template's limited size.
    nonclosure
        The relative false excess that other windows show. It raises `expected`, and is also an uncertainty.
        A blind search does not measure it, and has 0.
    error
        The whole error of `expected`.
    observed
        The number of events that pass. It is None in a blind search, as are the next two.
    local_z, local_p
        The significance and the p-value of this one count. They overstate the evidence, as many counts were made.
    excess_for_5_sigma
        The number of signal events that must pass for a local significance of 5.
    """

    efficiency: float
    realised_efficiency: float
    template_events: int
    expected: float
    statistical_error: float
    nonclosure: float
    error: float
    observed: int | None
    local_z: float | None
    local_p: float | None

    @property
    def excess_for_5_sigma(self) -> float:
        return signal_needed(5, self.expected, self.error)


@dataclass(frozen=True)
class WindowResult:
    """The counts in one window of mass.

    Attributes
    ----------
    low, high, window
        Its edges, and both as a `Window`.
    events
        The number of its events before any cut. A blind search has the number that a stiff fit expects.
    candidate
        The name of the pair of features and classifier that was used. It is None in a blind search.
    argos
        The ARGOS value of each such pair. The largest is the one used.
    working_points
        The count after each cut, from the loosest to the tightest.
    best_point, local_z
        The count with the largest local significance, and that significance.
    closure
        How well the template describes the other windows.
    """

    low: float
    high: float
    events: int
    candidate: str | None
    argos: dict[str, float] | None
    working_points: tuple[WorkingPoint, ...]
    local_z: float | None
    closure: Closure | None

    @property
    def window(self) -> Window:
        return Window(self.low, self.high)

    @property
    def best_point(self) -> WorkingPoint:
        return max(self.working_points, key=lambda point: point.local_z or 0.0)


def model_of(point: WorkingPoint) -> BinnedModel:
    """Return a count as a model whose signal strength is in events. A blind count is taken to be as expected."""
    observed = point.expected if point.observed is None else point.observed
    return BinnedModel(*np.array([[observed], [1.0], [point.expected], [point.error]]))


def summarise(planned: Sequence[Window], tallies: Sequence[Sequence[Tally]], settings: Settings) -> list[WindowResult]:
    """Return the result of each window of the scan, given each scorer's tally in each of the `planned` windows."""
    names = [scorer.name for scorer in settings.scorers]
    by_scorer = [closures(planned, [own[k].counts for own in tallies]) for k in range(len(names))]
    results = []
    for index, window in enumerate(settings.windows):
        choice = chosen(tallies[index])
        tally, closure = tallies[index][choice], by_scorer[choice][index]
        points = working_points(settings.efficiencies, tally.events, tally.counts, closure.applied.tolist())
        z = max(point.local_z or 0.0 for point in points)
        argos = {name: own.argos for name, own in zip(names, tallies[index], strict=True)}
        results.append(WindowResult(*window, tally.events, names[choice], argos, points, z, closure))
    return results


def working_points(
    efficiencies: Sequence[float], events: int, counts: Sequence[Count], nonclosure: Sequence[float]
) -> tuple[WorkingPoint, ...]:
    """Return the counts of a window that holds this many `events`, corrected by the non-closure at each cut."""
    observed, expected, variance, _ = np.array(counts, float).T
    b, error = background(expected, variance, np.array(nonclosure))
    z = local_z(observed, expected, variance, np.array(nonclosure))
    return tuple(
        WorkingPoint(
            efficiency=efficiencies[k],
            realised_efficiency=count.expected / events,
            template_events=count.template_events,
            expected=float(b[k]),
            statistical_error=float(b[k] * np.sqrt(count.variance) / count.expected),
            nonclosure=nonclosure[k],
            error=float(error[k]),
            observed=count.observed,
            local_z=float(z[k]),
            local_p=float(ndtr(-z[k])),
        )
        for k, count in enumerate(counts)
    )


def blinded(result: WindowResult) -> WindowResult:
    """Return what is predicted for a window, without anything that was counted after a cut."""
    points = tuple(map(_predicted, result.working_points))
    return WindowResult(result.low, result.high, result.events, None, None, points, None, None)


def _predicted(point: WorkingPoint) -> WorkingPoint:
    """The non-closure is left out too. It comes from counts after the cut, which a signal would raise."""
    expected = point.expected / (1 + point.nonclosure)
    error = point.statistical_error / (1 + point.nonclosure)
    uncorrected = replace(point, expected=expected, statistical_error=error, nonclosure=0.0, error=error)
    return replace(uncorrected, observed=None, local_z=None, local_p=None)
