"""Which windows are trained: those of the scan, and control windows beside them."""

from collections.abc import Iterable

import numpy as np

from hepad.core.errors import HepadError, listing
from hepad.core.events import fold_of
from hepad.core.regions import Window
from hepad.searches.settings import Settings
from hepad.searches.statistic import Experiment

_ROWS_FOR_EACH_FOLD = 20


def without_thin_windows(experiment: Experiment, settings: Settings) -> tuple[Settings, dict[str, str]]:
    """Leave out the windows that have too few rows to train on, and name them in a flag.

    If that is all of them, none is left out, so that `planned_windows` refuses the scan.
    """
    lacks = {window: lack for window in settings.windows if (lack := lack_in(experiment, window, settings))}
    if not lacks or len(lacks) == len(settings.windows):
        return settings, {}
    text = f"nothing was counted in {listing(list(lacks), most=3)}, since {next(iter(lacks.values()))}"
    usable = tuple(window for window in settings.windows if window not in lacks)
    return settings.with_windows(usable), {"windows_skipped": text}


def planned_windows(experiment: Experiment, settings: Settings, names: str) -> list[Window]:
    """Return the scan's windows, then controls beside any that has fewer than two others to measure its closure in."""
    check_windows(experiment, windows := list(settings.windows), settings, names)
    for window in settings.windows:
        width = window.high - window.low
        for control in (Window(window.high, window.high + width), Window(window.low - width, window.low)):
            needed = sum(not other.overlaps(window) for other in windows) < 2
            if needed and control not in windows and not lack_in(experiment, control, settings):
                windows.append(control)
    return windows


def check_windows(experiment: Experiment, windows: Iterable[Window], settings: Settings, names: str) -> None:
    """Refuse windows that have too few rows. `names` are those of the tables, for the message."""
    for window in windows:
        if lack := lack_in(experiment, window, settings):
            span = f"{settings.mass} runs from {experiment.data.mass[0]:.5g} to {experiment.data.mass[-1]:.5g}"
            raise HepadError(f"{names}: {lack}; {span}, so choose other windows")


def lack_in(experiment: Experiment, window: Window, settings: Settings) -> str | None:
    """Say which part of a window has too few rows to train on, if any has."""
    least, sources = _ROWS_FOR_EACH_FOLD * settings.folds, experiment.template.sources(experiment.data, window)
    parts = {f"the window {window}": experiment.data.between(*window)}
    parts |= {f"{phrase} the window {window}": events for phrase, events in sources.items()}
    for place, events in parts.items():
        sums = np.bincount(fold_of(events, settings.folds), events.weights, settings.folds)
        if len(events) < least or not (sums > 0).all():
            return f"{place} has {len(events):,} rows, but needs {least}, with some weight in every fold"
    return None
