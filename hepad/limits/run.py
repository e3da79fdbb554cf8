"""From a search's config and signals to limits: the stages, in order."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import compress
from typing import Any

from threadpoolctl import threadpool_limits

from hepad.core import provenance
from hepad.core.errors import HepadError, listing
from hepad.core.events import with_features
from hepad.core.parallel import map_on_workers
from hepad.core.provenance import Record
from hepad.core.regions import Window, span_of
from hepad.fit.peak import Peak
from hepad.io.histogram import Histogram, histogram_of
from hepad.limits.by_injection import injected_problems
from hepad.limits.by_tagger import Solver, Task, Training
from hepad.limits.config import LimitConfig, config_text, points_of
from hepad.limits.data import Data, TableData, read_data
from hepad.limits.eras import read_point
from hepad.limits.folds import reading_of
from hepad.limits.generic import GenericSignal
from hepad.limits.interpolation import Between, masses_between
from hepad.limits.point import LimitPoint
from hepad.limits.records import InterpolatedLimit
from hepad.limits.result import LimitRecord
from hepad.limits.scans import window_for
from hepad.limits.signals import Signal
from hepad.limits.solve import Options, point_of
from hepad.limits.spectrum import FittedSpectrum, fitted_spectrum, reach_of
from hepad.searches import config_file
from hepad.searches.channels import ALL_EVENTS, Channel, joined_notes, with_flags
from hepad.searches.config import SearchConfig
from hepad.searches.defaults import with_default_features
from hepad.searches.eras import check_not_data
from hepad.searches.histogram import without_features
from hepad.searches.settings import NO_FEATURES, Settings, template_table
from hepad.searches.workers import Progress, Workers

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Prepared:
    """What both methods start from. The signals are in order of family, and then of mass."""

    config: LimitConfig
    search: SearchConfig
    settings: Settings
    data: Data
    signals: list[tuple[Signal | GenericSignal, Window]]
    spectra: dict[Channel, FittedSpectrum]
    options: Options
    between: list[Between]
    flags: dict[str, str]

    def solver(self, jobs: int) -> Solver:
        """Return what solves a signal with its tagger, or with all events. A training uses `jobs` threads."""
        training = None
        if self.settings.features and isinstance(self.data, TableData):
            events = with_features(self.data.inputs.data, self.settings.features)
            membership, made_with = self.data.table.membership, self.data.table.files[0].settings
            training = Training(events, membership, self.settings, reading_of(self.search), made_with, jobs)
        return Solver(self.spectra, self.options, training)


def run_limit(config: LimitConfig, config_files: Sequence[str], progress: Progress | None = None) -> LimitRecord:
    """Read the tables, measure what each signal needs, and solve for its limits."""
    prepared = prepare(config)
    workers = Workers(prepared.search.jobs, progress=progress)
    workers.expect(len(prepared.signals))
    points, interpolated = {}, []
    for point, between in _solved(prepared, workers):
        points[point.name] = point
        interpolated += between
        workers.advance(1)

    data = prepared.data
    notes = joined_notes({channel: spectrum.notes for channel, spectrum in prepared.spectra.items()})
    of_signals = [flow for signal, _ in prepared.signals if isinstance(signal, Signal) for flow in signal.cutflows]
    return LimitRecord(
        points=tuple(points[signal.config.name] for signal, _ in prepared.signals),
        interpolated=tuple(interpolated),
        mass=data.mass,
        blind=prepared.settings.blind,
        flags=prepared.flags,
        notes=() if prepared.settings.blind else tuple(notes),
        labels=replace(data.labels, luminosity=config.luminosity),
        cutflow=data.cutflow,
        cutflows=(*data.cutflows, *of_signals),
        config=config_text(config),
        search_config=config_file.config_text(prepared.search, prepared.settings, for_limit=True),
        provenance=_provenance(prepared, config_files),
    )


def prepare(config: LimitConfig) -> Prepared:
    """Read the data and the signals, blind the data if asked, and fit their spectrum."""
    histogram = histogram_of(config.search.table, config.search.tree, "data", config.search.bins)
    search = search_of(config, histogram)
    settings = Settings(search)
    if config.method == "injection" and settings.features and len(settings.channels) > 1:
        cause = 'the method "injection" trains in windows, which know no eras or categories'
        raise HepadError(f'{cause}; use the method "tagger", or `features="none"`')
    if search.era:  # a search without eras may list a signal among its data, to test the fit
        check_not_data(search, [signal.table for signal in config.signal], "signal")
    data = read_data(search, settings, histogram)

    families = list(dict.fromkeys(one.family for one in config.signal))
    signals: list[tuple[Signal | GenericSignal, Window]] = []
    for entries in sorted(points_of(config), key=lambda own: (families.index(own[0].family), own[0].mass)):
        if entries[0].width is None:
            sample = read_point(entries, config, settings, data.table)
            signals.append((sample, window_for(sample, settings.scan)))
        else:
            generic = GenericSignal.of(entries[0], config, settings)
            signals.append((generic, generic.window))

    peaks = [signal.peak for signal, _ in signals]
    if settings.blind:
        data = data.blinded(settings, span_of([reach_of(peak) for peak in peaks]), [window for _, window in signals])
    spectra, flags = _fitted_spectra(data, settings, peaks)
    spurious: dict[str, dict[str | None, float]] = {}
    for one in config.systematic:
        for channel in settings.channels:
            if one.spurious is not None and one.applies_to(channel.era):
                spurious.setdefault(one.name, {})[channel.era] = one.spurious
    # A blind limit's exports are named after no more than it shows anyway.
    digest = provenance.digest([data.sources, data.cutflow.to_json()] if settings.blind else data.digest)
    options = Options(config.method, settings.blind, settings.seed, spurious, digest)

    between = []
    if config.interpolate and not (config.method == "injection" and settings.features):
        between = masses_between([signal for signal, _ in signals if isinstance(signal, Signal)])
    is_held = [any(spectrum.holds(one.peak) for spectrum in spectra.values()) for one in between]
    if hidden := [f"{one.mass:.5g}" for one, held in zip(between, is_held, strict=True) if not held]:
        cause = f"the masses {listing(hidden)} lie within a mask or a veto, and the curve bridges them"
        flags["gap_in_curve"] = f"{cause}; do not quote them as excluded"
    between = list(compress(between, is_held))
    return Prepared(config, search, settings, data, signals, spectra, options, between, flags)


def _fitted_spectra(
    data: Data, settings: Settings, peaks: Sequence[Peak]
) -> tuple[dict[Channel, FittedSpectrum], dict[str, str]]:
    """Return the spectrum of each channel that has enough events, and the flags of the data."""
    spectra, flags = {}, data.flags
    for channel in settings.channels:
        with threadpool_limits(1, "blas"):
            spectrum = fitted_spectrum(data.spectrum_in(channel), settings, peaks, *data.template_in(channel))
        if spectrum is None:
            own_flags = {"no_spectrum": "there are too few events to fit a background, so the limits do without them"}
        else:
            spectra[channel], own_flags = spectrum, spectrum.flags
        flags = with_flags(flags, own_flags, channel)
    if not spectra:
        reach = span_of([reach_of(peak) for peak in peaks])
        cause = f"it has too few events in and around the signals, from {reach}, to fit a background"
        raise HepadError(f"{data.name}: {cause}; give a wider `range=`")
    return spectra, flags


def search_of(config: LimitConfig, histogram: Histogram | None = None) -> SearchConfig:
    """Return the search with the limit's own settings in place of its own. `histogram` is its data, if they are one."""
    search, template = config.search, template_table(config.search)
    if template is not None:
        if (reference := histogram_of(template, search.tree, "template", search.bins)) is not None:
            raise HepadError(f"{reference.name}: a limit needs the template as events, not a histogram; give a table")
        if histogram is not None:
            raise HepadError(f"{histogram.name}: the limit of a histogram takes no template; leave out `template=`")
    given = {name: getattr(search, name) for name in ("toys", "statistics", "control_check")}
    given |= {name: getattr(search, name) is not None for name in ("signal", "shape")}
    if idle := [name for name, is_given in given.items() if is_given]:
        _log.info("a limit does not use these settings of its search: %s", ", ".join(idle))

    own = {name: value for name in ("blind", "seed", "jobs") if (value := getattr(config, name)) is not None}
    search = search.model_copy(update=own | {"statistics": ()})
    if histogram is not None:
        return without_features(search, histogram)
    if all(signal.width is not None for signal in config.signal):
        _log.info("a generic peak has no features, so its limit is that of all selected events")
        return search.changed(features=NO_FEATURES)
    search = with_default_features(search)
    if config.method == "injection":  # it always trains, and naming a classifier switches the windows on
        return search.model_copy(update={"classifier": search.classifier})
    if "repeats" in config.model_fields_set:
        _log.info('a tagger needs no injections, so `repeats` has no effect; for those, give method = "injection"')
    if len(Settings(search).scorers) > 1:
        _log.info("a tagger takes the features of all the search's sets, and the first of its classifiers")
    return search


def _solved(prepared: Prepared, workers: Workers) -> Iterator[tuple[LimitPoint, list[InterpolatedLimit]]]:
    """Yield each signal's point, with the limits at the interpolated masses that are nearest to it."""
    config, search, settings, data = prepared.config, prepared.search, prepared.settings, prepared.data
    samples = [(signal, window) for signal, window in prepared.signals if isinstance(signal, Signal)]
    others = prepared.signals
    if config.method == "injection" and settings.features:
        assert isinstance(data, TableData)
        with threadpool_limits(1, "blas"):
            arguments = prepared.spectra[ALL_EVENTS], prepared.options, config, search, settings, data.inputs, workers
            for (signal, window), problem in zip(samples, injected_problems(samples, *arguments), strict=True):
                yield point_of(signal, window, problem, prepared.options), []
        others = [pair for pair in others if isinstance(pair[0], GenericSignal)]
    if not others:
        return

    tasks = [Task(signal, window, [one for one in prepared.between if one.near is signal]) for signal, window in others]
    scheduler: Any = search.scheduler if config.scheduler is None else config.scheduler
    solver = prepared.solver(jobs=max(1, workers.cores // len(tasks)) if scheduler is None else 1)
    yield from map_on_workers(solver, tasks, jobs=workers.cores, scheduler=scheduler)


def _provenance(prepared: Prepared, config_files: Sequence[str]) -> Record:
    config, settings, data = prepared.config, prepared.settings, prepared.data
    samples = [signal for signal, _ in prepared.signals if isinstance(signal, Signal)]
    own: Record = {"method": config.method, "luminosity": config.luminosity, "repeats": config.repeats}
    own["template"] = data.inputs.template.name if isinstance(data, TableData) else None
    own["signal_weights"] = {signal.config.name: signal.weight for signal in samples}
    others = {role: sources for role, sources in data.sources.items() if role != "data"}
    others["signal"] = [source for signal in samples for source in signal.sources]
    return provenance.record(
        "limit",
        settings=settings.deciding() | settings.of_the_fit() | own,
        sources=data.sources["data"],
        other_sources=others | {"config": [{"path": path} for path in config_files]},
        jets=None if data.table is None else data.table.jets,
    )
