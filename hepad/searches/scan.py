"""The whole procedure on one data set: all windows, their closure, the choice of candidate, and local significances."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import ndtr

from hepad.core.errors import HepadError
from hepad.core.regions import Window
from hepad.searches.closure import Closure, background, closures, local_z
from hepad.searches.counting import Count, Experiment, Trained
from hepad.searches.settings import Settings
from hepad.stats.limits import signal_needed
from hepad.templates.sidebands import regions

_ROWS_FOR_EACH_FOLD = 20


@dataclass(frozen=True)
class WorkingPoint:
    """`expected` holds the `nonclosure`, and `error` holds that and the template's statistical error.

    The three that reveal a count are None in a blind search.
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
    """`local_z` is the largest of the working points'. `argos` is by candidate, and the largest is the one chosen."""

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


def check_windows(experiment: Experiment, windows: Iterable[Window], settings: Settings, names: dict[str, str]) -> None:
    for window in windows:
        if lack := _lack(experiment, window, settings, names):
            raise HepadError(lack)


def planned_windows(experiment: Experiment, settings: Settings, names: dict[str, str]) -> list[Window]:
    """Those of the scan, then control windows beside any that have fewer than two others to measure closure in."""
    check_windows(experiment, windows := list(settings.windows), settings, names)
    for window in settings.windows:
        width = window.high - window.low
        for control in (Window(window.high, window.high + width), Window(window.low - width, window.low)):
            needed = sum(not other.overlaps(window) for other in windows) < 2
            if needed and control not in windows and not _lack(experiment, control, settings, names):
                windows.append(control)
    return windows


def _lack(experiment: Experiment, window: Window, settings: Settings, names: dict[str, str]) -> str | None:
    data, table, least = experiment.data, experiment.table, _ROWS_FOR_EACH_FOLD * settings.folds
    where, place = regions(data.mass, window, settings.sideband), f"window {window.low:g} to {window.high:g}"
    parts = {f"the {place}": (names["data"], data, data[where.inside])}
    if table is None:
        parts[f"the sideband below the {place}"] = names["data"], data, data[where.below]
        parts[f"the sideband above the {place}"] = names["data"], data, data[where.above]
    else:
        parts[f"the template's {place}"] = names["template"], table, table.between(*window)
    for region, (name, whole, own) in parts.items():
        sums = np.bincount(own.folds(settings.folds), own.weights, settings.folds)
        if len(own) < least or not (sums > 0).all():
            cause = f"{region} has {len(own):,} rows, but needs {least}, with some weight in every fold"
            span = f"{settings.mass} runs from {whole.mass[0]:.5g} to {whole.mass[-1]:.5g}"
            return f"{name}: {cause}; {span}, so choose other windows"
    return None


def summarise(
    windows: Sequence[Window], trained: Iterable[Sequence[Trained]], settings: Settings
) -> list[WindowResult]:
    """The scan's windows. `trained` has all candidates for each of the planned `windows`."""
    brief = [[(len(one.data_tails), one.counts, one.argos) for one in candidates] for candidates in trained]
    names = [candidate.name for candidate in settings.candidates]
    by_candidate = [closures(windows, [own[k][1] for own in brief]) for k in range(len(names))]
    results = []
    for index, window in enumerate(settings.windows):
        merits = [merit for _, _, merit in brief[index]]
        choice = int(np.argmax(merits))
        (events, counts, _), closure = brief[index][choice], by_candidate[choice][index]
        points = working_points(settings.efficiencies, events, counts, closure.applied.tolist())
        z = max(point.local_z or 0.0 for point in points)
        argos = dict(zip(names, merits, strict=True))
        results.append(WindowResult(*window, events, names[choice], argos, points, z, closure))
    return results


def working_points(
    efficiencies: Sequence[float], events: int, counts: Sequence[Count], nonclosure: Sequence[float]
) -> tuple[WorkingPoint, ...]:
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


def blinded(
    results: Sequence[WindowResult], counts_of: Callable[[Window], Sequence[Count]], settings: Settings
) -> list[WindowResult]:
    """Each window's own non-closure would give its neighbours' counts away, so all get one rounded median."""
    applied = [[point.nonclosure for point in result.working_points] for result in results]
    typical = ((np.median(applied, axis=0) * 20).round() / 20).tolist()
    hidden = []
    for result in results:
        points = working_points(settings.efficiencies, result.events, counts_of(result.window), typical)
        points = tuple(replace(point, observed=None, local_z=None, local_p=None) for point in points)
        hidden.append(WindowResult(result.low, result.high, result.events, None, None, points, None, None))
    return hidden
