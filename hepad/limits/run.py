"""From a search's config and simulated signals to limits: the stages, in order."""

import logging
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from hepad.core import provenance
from hepad.core.errors import HepadError
from hepad.core.provenance import Record
from hepad.core.regions import Window, span_of
from hepad.io.histogram import histogram_of
from hepad.limits.config import LimitConfig, config_text
from hepad.limits.cuts import LEAST_BACKGROUND
from hepad.limits.folds import folds_of
from hepad.limits.inclusive import Inclusive
from hepad.limits.injections import Runner, Task
from hepad.limits.ladder import Ladder, usable_cuts
from hepad.limits.result import LimitRecord
from hepad.limits.scans import Trained, train_windows, window_for
from hepad.limits.signals import Signal, read_signal
from hepad.limits.solve import Problem, solved
from hepad.searches import config_file
from hepad.searches.blinding import blinded_inputs
from hepad.searches.config import SearchConfig
from hepad.searches.defaults import with_default_features
from hepad.searches.inputs import Inputs, read_inputs
from hepad.searches.labels import labels_of
from hepad.searches.settings import Settings, template_table
from hepad.searches.workers import Progress, Workers

_log = logging.getLogger(__name__)


def run_limit(config: LimitConfig, config_files: Sequence[str], progress: Progress | None = None) -> LimitRecord:
    """Read the tables, measure what each signal needs, and solve for its limits."""
    search = search_of(config)
    settings, workers = Settings(search), Workers(search.jobs, progress=progress)
    inputs = read_inputs(search.model_copy(update={"signal": None}), settings)
    labels = labels_of(search, inputs.data.names, float(np.median(inputs.data.mass)))
    workers.expect(len(config.signal))
    problems, points = measured(config, search, settings, inputs, workers), []
    for problem in problems:
        points.append(solved(problem, blind=settings.blind))
        workers.advance(1)
    return LimitRecord(
        points=tuple(points),
        mass=settings.mass,
        blind=settings.blind,
        flags=inputs.flags,
        labels=replace(labels, luminosity=config.luminosity),
        cutflow=inputs.tables["data"].cutflow,
        config=config_text(config),
        search_config=config_file.config_text(search, settings, for_limit=True),
        provenance=_provenance(config, config_files, settings, inputs, [one.signal for one in problems]),
    )


def measured(
    config: LimitConfig, search: SearchConfig, settings: Settings, inputs: Inputs, workers: Workers
) -> list[Problem]:
    """Read the signals, train on the data, and inject each signal. The result is by family, and then by mass."""
    data, blind = inputs.tables["data"], settings.blind
    families = list(dict.fromkeys(one.family for one in config.signal))
    ordered = sorted(config.signal, key=lambda one: (families.index(one.family), one.mass))
    signals = [read_signal(one, config, settings, data) for one in ordered]
    windows = [window_for(signal, settings.windows) for signal in signals]
    if blind:
        inputs = blinded_inputs(inputs, settings, span_of(windows), [*windows, *settings.windows])
    inclusive = [Inclusive(inputs.data.mass, *pair, blind=blind) for pair in zip(signals, windows, strict=True)]
    trained = (
        train_windows(list(dict.fromkeys(windows)), search, settings, inputs, workers) if settings.features else {}
    )

    problems = []
    for signal, window, spectrum in zip(signals, windows, inclusive, strict=True):
        own, ladder, folds = trained.get(window), None, None
        if isinstance(own, Trained) and usable_cuts(own):
            ladder = Ladder(signal, own, spectrum, blind=blind)
            folds = None if blind else folds_of(own.fit, window, search, data.files[0].settings)
        problems.append(Problem(signal, window, spectrum, ladder, _flags_of(window, own), folds))
    ladders = [problem.ladder for problem in problems if problem.ladder]
    scheduler = search.scheduler if config.scheduler is None else config.scheduler
    with Runner([ladder.injector for ladder in ladders], workers, config.output, scheduler) as runner:
        _climb(ladders, runner, config.repeats)
    return problems


def search_of(config: LimitConfig) -> SearchConfig:
    """Return the search with the limit's own settings in place of its own."""
    search = config.search
    for role, table in (("data", search.table), ("template", template_table(search))):
        if table is not None and (histogram := histogram_of(table, search.tree, role, search.bins)) is not None:
            raise HepadError(f"{histogram.name}: a limit needs the {role} as events, not a histogram; give a table")
    names = ("toys", "statistics", "control_check", "resolution", "mask", "shape")
    given = {name: getattr(search, name) for name in names} | {"fit": search.fit != "auto"}
    given["signal"] = search.signal is not None
    if idle := [name for name, is_given in given.items() if is_given]:
        _log.info("a limit does not use these settings of its search: %s", ", ".join(idle))
    own = {name: value for name in ("blind", "seed", "jobs") if (value := getattr(config, name)) is not None}
    own["classifier"] = search.classifier  # a limit always trains, and naming a classifier switches the windows on
    return with_default_features(search).model_copy(update=own | {"statistics": ()})


def _climb(ladders: Sequence[Ladder], runner: Runner, repeats: int) -> None:
    """Inject in rounds. All signals take part in each, so that many workers have work."""
    climbing = list(range(len(ladders)))
    while tasks := [Task(k, amount, r) for k in climbing for amount in ladders[k].wanted() for r in range(repeats)]:
        for task, run in zip(tasks, runner.results(tasks), strict=True):
            ladders[task.injector].add(task.amount, run)
        climbing = sorted({task.injector for task in tasks})


def _flags_of(window: Window, trained: Trained | str | None) -> dict[str, str]:
    if trained is None:
        return {}
    if isinstance(trained, str):
        return {"features_not_used": f"{trained}, so the limit is that of the spectrum alone"}
    if not usable_cuts(trained):
        cause = f"no cut leaves {LEAST_BACKGROUND:g} background events in {window}"
        return {"features_not_used": f"{cause}, so the limit is the spectrum's; give the search looser efficiencies"}
    return trained.flags


def _provenance(
    config: LimitConfig, config_files: Sequence[str], settings: Settings, inputs: Inputs, signals: Sequence[Signal]
) -> Record:
    own = {"template": inputs.template.name, "luminosity": config.luminosity, "repeats": config.repeats}
    own["signal_weights"] = {signal.config.name: signal.weight for signal in signals}
    others = {role.replace(" ", "_"): table.sources for role, table in inputs.tables.items() if role != "data"}
    others["signal"] = [source for signal in signals for source in signal.sources]
    return provenance.record(
        "limit",
        settings=settings.deciding() | own,
        sources=inputs.tables["data"].sources,
        other_sources=others | {"config": [{"path": path} for path in config_files]},
        jets=inputs.tables["data"].jets,
    )
