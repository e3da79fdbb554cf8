"""The method "injection": the limit of the search's own classifiers, whose efficiency is measured with signal."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from hepad.core.errors import listing
from hepad.core.regions import Window
from hepad.limits.categories import split_of
from hepad.limits.config import LimitConfig
from hepad.limits.cuts import usable_cuts
from hepad.limits.folds import folds_of, reading_of
from hepad.limits.injections import Runner, Task
from hepad.limits.ladder import Ladder
from hepad.limits.scans import Trained, train_windows
from hepad.limits.sculpting import features_that_tell_mass
from hepad.limits.selections import Fixed
from hepad.limits.signals import Signal
from hepad.limits.solve import Options, Problem
from hepad.limits.spectrum import FittedSpectrum
from hepad.limits.thresholds import LEAST_AFTER_CUT, LEAST_GAIN
from hepad.limits.yields import Piece
from hepad.searches.channels import ALL_EVENTS
from hepad.searches.config import SearchConfig
from hepad.searches.inputs import Inputs
from hepad.searches.settings import Settings
from hepad.searches.workers import Workers


def injected_problems(
    signals: Sequence[tuple[Signal, Window]],
    spectrum: FittedSpectrum,
    options: Options,
    config: LimitConfig,
    search: SearchConfig,
    settings: Settings,
    inputs: Inputs,
    workers: Workers,
) -> list[Problem]:
    """Train on the data in each signal's window, and inject each signal until its limits are known."""
    trained = train_windows(list(dict.fromkeys(window for _, window in signals)), search, settings, inputs, workers)
    problems, ladders = [], {}
    for k, (signal, window) in enumerate(signals):
        known, own = spectrum.around(signal.peak, signal.name), trained[window]
        piece = Piece(ALL_EVENTS, known.background, signal.yields(known.background))
        inclusive = Fixed([piece], options.spurious, signal.name, blind=options.blind)
        flags, folds = _flags_of(window, own), None
        if isinstance(own, Trained) and usable_cuts(own):
            ladders[k] = Ladder(signal, own, known, inclusive, options.spurious, blind=options.blind)
            near = own.data.between(*split_of(known, window).span)
            if telling := features_that_tell_mass(near, window, settings.seed):
                cause = f"a cut on {listing(telling)} can carve a peak out of the background"
                flags["features_tell_mass"] = f"{cause}; leave that out of the search's features"
            if not options.blind:
                folds = folds_of(own.fit, window, reading_of(search), inputs.tables["data"].files[0].settings)
        problems.append(Problem({ALL_EVENTS: known}, inclusive, flags=flags, folds=folds))

    scheduler: Any = search.scheduler if config.scheduler is None else config.scheduler
    with Runner([ladder.injector for ladder in ladders.values()], workers, config.output, scheduler) as runner:
        _climb(list(ladders.values()), runner, config.repeats)
    for k, ladder in ladders.items():
        problems[k] = _with_cuts(problems[k], ladder, signals[k][0].name)
    return problems


def _climb(ladders: Sequence[Ladder], runner: Runner, repeats: int) -> None:
    """Inject in rounds. All signals take part in each, so that many workers have work."""
    climbing = list(range(len(ladders)))
    while tasks := [Task(k, amount, r) for k in climbing for amount in ladders[k].wanted() for r in range(repeats)]:
        for task, run in zip(tasks, runner.results(tasks), strict=True):
            ladders[task.injector].add(task.amount, run)
        climbing = sorted({task.injector for task in tasks})


def _with_cuts(problem: Problem, ladder: Ladder, name: str) -> Problem:
    """Add the cuts whose expected limit is clearly better than that of the spectrum alone."""
    to_beat, flags = LEAST_GAIN * problem.inclusive.limit(0, blind=True), dict(problem.flags)
    better = [cut for cut, limit in zip(ladder.cuts, ladder.blind_limits, strict=True) if limit and limit < to_beat]
    if not better:
        flags["features_not_used"] = "no cut gives a better expected limit than the spectrum alone"
    if ladder.is_exhausted:
        cause = f"{name} has too few events to inject more than {ladder.cuts[0].tested[-1]:.3g} fb"
        flags["small_signal_sample"] = f"{cause}, so any answer above that is the spectrum's; give more signal"
    return replace(problem, selections=better, tried=ladder.cuts[len(better) :], flags=flags)


def _flags_of(window: Window, trained: Trained | str) -> dict[str, str]:
    if isinstance(trained, str):
        return {"features_not_used": f"{trained}, so the limit is that of the spectrum alone"}
    if not usable_cuts(trained):
        cause = f"no cut leaves {LEAST_AFTER_CUT:g} background events in {window}"
        return {"features_not_used": f"{cause}, so the limit is the spectrum's; give the search looser efficiencies"}
    return dict(trained.flags)
