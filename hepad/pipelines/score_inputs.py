"""The features that models ask for, from a table that has them or from particles."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

from hepad.checks.samples import columns_to_check
from hepad.core.arrays import Columns, Mask
from hepad.core.errors import HepadError
from hepad.core.expressions.expression import parse
from hepad.core.provenance import Record
from hepad.core.regions import SIGNAL_REGION, TRIGGER, SignalRegion
from hepad.features.cuts import cut_masks, step_name
from hepad.features.derived import TAU
from hepad.features.further_jets import jets_needed
from hepad.features.jet_table import STEP_WITH_PARTICLES, JetOptions
from hepad.features.observables import observables_for
from hepad.features.preparation import Preparation
from hepad.features.settings import FeatureSettings, Named, check_against_model, settings_of_models
from hepad.features.staged import Staged
from hepad.features.table import CHUNK_ROWS, OWN_COLUMNS, Table
from hepad.io.inputs import Input
from hepad.io.jet_branches import is_collection
from hepad.io.particles import NoParticles, ParticleOptions, find_particles
from hepad.io.source import Source, folded
from hepad.jets.observable import Observable, record_of
from hepad.pipelines.job import Traits
from hepad.tables.flags import as_flag
from hepad.tables.selection import EVERY_ROW, cuts_in

if TYPE_CHECKING:
    from hepad.features.dijet import DijetSettings

SUMMARY = ("selected", "in_sr", "mjj")

Features = dict[str | None, Columns]
"""The features and the summary columns: under None the nominal ones, and under a variation those that it changes."""


class Rows(NamedTuple):
    """Some rows of an input: the columns that pass through, the features, and for each variation the user's cuts."""

    passed: Columns
    features: Features
    cuts: dict[str | None, dict[str, Mask]]


@dataclass(frozen=True, kw_only=True)
class Request:
    """What `write_scores` needs of each input. The options are as the user gave them, and None if they were not."""

    features: tuple[str, ...]  # of all models together
    models: tuple[Named, ...]  # each model's name, and how the tables that it was trained on were made
    variations: tuple[str, ...]
    keep: tuple[str, ...]
    weights: tuple[str, ...]  # kept if the input has them
    particles: ParticleOptions
    puppi: bool | None
    trigger: float | None
    window: SignalRegion | None
    observables: tuple[Observable, ...]
    preparation: Preparation
    flags: tuple[str, ...]  # for each model, the name of the column that tells which rows pass its cuts

    @property
    def trained_with(self) -> FeatureSettings:
        """The settings that the models share."""
        return settings_of_models(self.models)

    def window_or(self, recorded: tuple[float, float] | None) -> SignalRegion:
        """Return the window that the user gave, or else the `recorded` one, or else the usual signal region."""
        return self.window or SignalRegion.of(recorded or SIGNAL_REGION)

    def check(self, name: str, settings: FeatureSettings) -> list[str]:
        """Refuse the input `name` if its features are not what a model expects, and return any lesser doubts."""
        return [message for model in self.models for message in check_against_model((name, settings), model)]

    def to_json(self) -> Record:
        """Return the options for the provenance, with those of the models where the user gave none."""
        trained = self.trained_with
        return {
            **{name: getattr(self, name) for name in ("features", "variations", "keep", "weights")},
            "jets": trained.jet_definition,
            "particles": vars(self.particles) | {"puppi": _first_given(self.puppi, trained.puppi, True)},
            "trigger": _first_given(self.trigger, trained.trigger, TRIGGER),
            "window": self.window_or(trained.window),
            "observables": {observable.name: record_of(observable) for observable in self.observables},
        } | self.preparation.to_json()


def _first_given(*values: Any) -> Any:
    return next(value for value in values if value is not None)


def open_features(request: Request, file: Input, source: Source) -> "FromTable | FromParticles":
    """Return the reader for one input: its stored features if it has all of them, and else its jets or particles."""
    if not (request.particles.collection or request.particles.branches or file.labels):
        try:
            table, doubts = _with_model_cuts(request, source, lambda own: _table(request, source, own))
        except HepadError:
            if request.trained_with.collection or not _may_have_particles(request, source):
                raise
        else:
            return FromTable(request, file, table, doubts)
    reader, doubts = _with_model_cuts(request, source, lambda own: FromParticles(request, file, source, own))
    reader.traits = replace(reader.traits, warnings=[*reader.traits.warnings, *doubts])
    return reader


def _may_have_particles(request: Request, source: Source) -> bool:
    try:
        find_particles(source, _particle_options(request, source))
    except NoParticles:
        return False
    return True


Opened = TypeVar("Opened")


def _with_model_cuts(
    request: Request, source: Source, opened: Callable[[Preparation], Opened]
) -> tuple[Opened, list[str]]:
    """Open an input with the user's expressions, the models' definitions, and a flag for each model's further cuts.

    The flags are left out, with a message, if the input lacks what those cuts read.
    """
    trained, user = request.trained_with, request.preparation
    plain = opened(user.inheriting(trained, request.features, source.columns))
    applied = {*map(parse, Table(source).settings.expression_cuts), *user.cuts}
    flags = {}
    for flag, (_, settings) in zip(request.flags, request.models, strict=True):
        if cuts := [cut for cut in settings.expression_cuts if parse(cut) not in applied]:
            flags[flag] = " && ".join(f"({cut})" for cut in cuts)
    if not flags:
        return plain, []
    try:
        more = replace(user, definitions=(*user.definitions, *((flag, parse(text)) for flag, text in flags.items())))
        return opened(more.inheriting(trained, request.features, source.columns)), []
    except HepadError as error:
        return plain, [f"{str(error).partition('; ')[0]}, so the cuts of the model's training are not checked"]


def _table(request: Request, source: Source, preparation: Preparation) -> Table:
    """Return the input as a table with all features, from its stored jets if the models were trained on such."""
    trained = request.trained_with
    if trained.collection and not source.find("mjj") and is_collection(source, trained.collection):
        names = [*request.features, *preparation.inputs]
        options = JetOptions.of(
            trained.collection,
            trained.jet_mass,
            trained.jet_cut or None,
            unit=request.particles.unit or trained.unit,
            trigger=_first_given(request.trigger, trained.trigger, 0.0),
            window=request.window_or(trained.window),
            puppi=_first_given(request.puppi, trained.puppi, True),
            n_jets=jets_needed(map(folded, names)),
            observables=observables_for(names, trained, request.observables, source.name),
        )
        preparation = replace(preparation, jets=options)
    table = preparation.table(source)
    table.inputs_of(request.features)
    return table


def _particle_options(request: Request, source: Source) -> ParticleOptions:
    """Return how to read the particles: as the user said, or else as the models' were read if this file allows it."""
    trained = request.trained_with
    options = replace(request.particles, puppi=_first_given(request.puppi, trained.puppi, True))
    if options.collection or options.branches:
        return options
    if trained.branches and all(map(source.find, trained.branches.values())):
        return replace(options, branches=trained.branches)
    if trained.particles and (trained.pt_branch is None or source.find(trained.pt_branch)):
        try:
            find_particles(source, named := replace(options, collection=trained.particles))
        except HepadError:  # it has no such collection
            return options
        return named
    return options


def _refuse_unvaried(source: Source, variations: Iterable[str]) -> None:
    for variation in variations:
        raise source.error(f"no input of the scores has a twin that ends in '_{variation}'; check `variations=`")


class FromTable:
    """Reads the features of a table that has them."""

    def __init__(self, request: Request, file: Input, table: Table, doubts: list[str]) -> None:
        settings = table.settings
        doubts = [*doubts, *request.check(table.name, settings)]
        flags = [flag for flag in request.flags if flag in settings.definitions]
        settings = replace(settings, definitions={k: v for k, v in settings.definitions.items() if k not in flags})
        has_jets = bool(settings.collection) and is_collection(table.source, settings.collection or "")
        self._table, self._window, self.is_traced = table, request.window_or(settings.window), table.is_traced
        names = list(dict.fromkeys([*columns_to_check(table, request.features), *filter(table.has, SUMMARY)]))
        varied = {variation: Table(table.source, variation) for variation in request.variations}
        _refuse_unvaried(
            table.source, (name for name, t in varied.items() if not any(map(t.is_varied, request.features)))
        )
        self._views: dict[str | None, tuple[Table, list[str]]] = {None: (table, names)}
        self._views |= {variation: (view, list(filter(view.is_varied, names))) for variation, view in varied.items()}
        weights = [name for name in request.weights if table.has(name) and not table.column(name).shape]
        self._kept = list(dict.fromkeys([*table.passed_through, *weights, *table.matching(request.keep)]))
        self._kept += [name for name in (*request.preparation.defined, *flags) if name not in self._kept]
        if not self.is_traced and (clash := {"source", "entry"}.intersection(self._kept)):
            cause = f"the column '{min(clash)}' has the name of one of hepad's"
            raise table.source.error(f"{cause}; use `copy_branches=True`")
        is_other_trigger = request.trigger not in (None, _first_given(settings.trigger, TRIGGER))
        if not has_jets and (request.particles != ParticleOptions() or request.puppi is False or is_other_trigger):
            doubts.append(f"{table.name}: it holds features, so the options for particles have no effect")
        self.traits = Traits(
            warnings=doubts,
            step=STEP_WITH_PARTICLES if has_jets and settings.observables else CHUNK_ROWS,
            origins=table.origins(file),
            clusters_jets=has_jets,
            settings=settings,
            cutflow=None if request.preparation.cuts else table.source.cutflow,
        )

    def read(self, start: int, stop: int) -> Rows:
        """Return the rows from `start` to `stop`."""
        features = {variation: view.numbers(names, start, stop) for variation, (view, names) in self._views.items()}
        for variation, varied in features.items():
            for flag in varied.keys() & {"selected", "in_sr"}:
                as_flag(features[None] | varied, flag, self._table.name, start)
            moved = variation and "in_sr" not in varied and varied.keys() & {"mjj", "selected"}
            if moved and "mjj" in (columns := features[None] | varied):
                varied["in_sr"] = self._window.contains(columns["mjj"]) & (columns.get("selected", 1) == 1)
        cuts = {variation: cuts_in(view, EVERY_ROW, start, stop) for variation, (view, _) in self._views.items()}
        return Rows(self._table.read(self._kept, start, stop) | self._table.ids(start, stop), features, cuts)


class FromParticles:
    """Computes just the observables that the features need. It rounds as a stored table does, so scores are equal."""

    is_traced = False

    def __init__(self, request: Request, file: Input, source: Source, preparation: Preparation) -> None:
        from hepad.features.events import EventFile  # scoring a table should not wait for FastJet to load

        trained, table = request.trained_with, Table(source)
        self._request, self._settings = (
            request,
            _dijet_settings(request, table, [*request.features, *preparation.inputs]),
        )
        computed = {*OWN_COLUMNS, *map(folded, (*self._settings.optional_columns, *preparation.defined))}
        own = [name for name in request.features if folded(name) not in computed and not TAU.fullmatch(folded(name))]
        keep = [*request.keep, *own, *filter(table.has, request.weights)]
        options = _particle_options(request, source)
        self._events = EventFile(file, source, options, self._settings, keep, likely_unit=trained.unit)
        views = {variation: Table(source, variation) for variation in request.variations}
        self._own = {variation: (view, list(filter(view.is_varied, own))) for variation, view in views.items()}
        passed = self._events.passed_through(0, 0)
        self._joined = [name for name in passed if name in own or not table.has(name)]
        empty = {name: passed[name] for name in self._joined} | self._events.features(0, 0)
        self._staged = {name: Staged(source, preparation, empty, name) for name in (None, *request.variations)}
        self._written = [name for name in preparation.defined if name in (*request.preparation.defined, *request.flags)]
        varied = [name for name in views if self._events.has_variation(name) or self._own[name][1]]
        _refuse_unvaried(source, (name for name in views if name not in varied and not self._staged[name].is_varied))
        settings = replace(
            self._events.settings,
            definitions={name: part.text for name, part in preparation.definitions if name not in request.flags},
            cuts=tuple(map(step_name, preparation.cuts)),
        )
        doubts = [*request.check(table.name, settings), *self._events.doubts]
        if trained.radius is None:
            unknown = "the model does not record its jets' radius and axes, so R = 1 and one-pass axes are taken"
            doubts.append(f"{unknown}; if it had others, score the output of 'hepad features'")
        self.traits = Traits(
            step=self._events.step,
            origins=[self._events.origin],
            clusters_jets=True,
            settings=settings,
            warnings=doubts,
        )

    def read(self, start: int, stop: int) -> Rows:
        """Return the events from `start` to `stop`."""
        rows = Rows(self._events.passed_through(start, stop), {}, {})
        for variation, staged in self._staged.items():
            columns = {name: rows.passed[name] for name in self._joined}
            columns |= self._events.features(start, stop, variation=variation)
            if variation:
                view, names = self._own[variation]
                columns |= view.numbers(names, start, stop)
            table = staged.table(columns, start, stop)
            rows.features[variation] = table.numbers([*self._request.features, *SUMMARY])
            rows.cuts[variation] = staged.early_cuts(start, stop) | cut_masks(table, 0, table.rows)
            rows.passed.update({} if variation else table.read(self._written))
        return rows


def _dijet_settings(request: Request, table: Table, names: list[str]) -> "DijetSettings":
    """Return the settings that make the columns `names` from the particles in a file."""
    from hepad.features.dijet import DijetSettings

    trained = request.trained_with
    return DijetSettings(
        radius=_first_given(trained.radius, 1.0),
        trigger=_first_given(request.trigger, trained.trigger, TRIGGER),
        window=request.window_or(trained.window),
        axes=trained.axes or "one-pass",
        observables=observables_for(names, trained, request.observables, table.name),
        n_jets=jets_needed(folded(name) for name in names if not table.has(name)),
    )
