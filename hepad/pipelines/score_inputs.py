"""The features that models ask for, from a table that has them or from particles."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

from hepad.checks.samples import columns_to_check
from hepad.core.arrays import Columns, Mask
from hepad.core.errors import HepadError
from hepad.core.expressions.expression import parse_recorded
from hepad.core.provenance import Record
from hepad.core.regions import SIGNAL_REGION, TRIGGER, SignalRegion
from hepad.features.cuts import cut_masks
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


class ScoreChunk(NamedTuple):
    """Some rows of an input: the columns that pass through, the features, and for each variation the user's cuts."""

    passed: Columns
    features: Features
    cuts: dict[str | None, dict[str, Mask]]


@dataclass(frozen=True, kw_only=True)
class ScoreRequest:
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


def open_features(request: ScoreRequest, file: Input, source: Source) -> "FromTable | FromParticles":
    """Return the reader for one input: its stored features if it has all of them, and else its jets or particles."""
    names_particles = request.particles.branches and not request.trained_with.collection
    if not (request.particles.collection or names_particles or file.labels):
        try:
            table, doubts = _with_model_cuts(request, source, partial(_table, request, source))
        except HepadError:
            if request.trained_with.collection or not _may_have_particles(request, source):
                raise
        else:
            return FromTable(request, file, table, doubts)
    reader, doubts = _with_model_cuts(request, source, partial(FromParticles, request, file, source))
    reader.traits = replace(reader.traits, warnings=[*reader.traits.warnings, *doubts])
    return reader


def _may_have_particles(request: ScoreRequest, source: Source) -> bool:
    try:
        find_particles(source, _particle_options(request, source))
    except NoParticles:
        return False
    return True


Opened = TypeVar("Opened")


def _with_model_cuts(
    request: ScoreRequest, source: Source, opened: Callable[[Preparation], Opened]
) -> tuple[Opened, list[str]]:
    """Open an input with the user's expressions, the models' definitions, and a flag for each model's further cuts.

    The flags are left out, with a message, if the input lacks what those cuts read.
    """
    trained, user = request.trained_with, request.preparation
    plain = opened(user.inheriting(trained, request.features, source.columns))
    applied = {*map(parse_recorded, Table(source).settings.expression_cuts), *user.cuts}
    flags = {}
    for flag, (_, settings) in zip(request.flags, request.models, strict=True):
        further_cuts = [f"({cut})" for cut in settings.expression_cuts if parse_recorded(cut) not in applied]
        if further_cuts:
            flags[flag] = parse_recorded(" && ".join(further_cuts))
    if not flags:
        return plain, []
    try:
        with_flags = replace(user, definitions=(*user.definitions, *flags.items()))
        return opened(with_flags.inheriting(trained, request.features, source.columns)), []
    except HepadError as error:
        return plain, [f"{str(error).partition('; ')[0]}, so the cuts of the model's training are not checked"]


def _table(request: ScoreRequest, source: Source, preparation: Preparation) -> Table:
    """Return the input as a table with all features, from its stored jets if the models were trained on such."""
    trained = request.trained_with
    branches = request.particles.branches or _model_branches(trained, source)
    if trained.collection and not source.find("mjj") and (branches or is_collection(source, trained.collection)):
        names = [*request.features, *preparation.inputs]
        options = JetOptions.of(
            trained.collection,
            trained.jet_mass,
            None,
            branches,
            cut=parse_recorded(trained.jet_cut) if trained.jet_cut else None,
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


def _model_branches(trained: FeatureSettings, source: Source) -> dict[str, str]:
    """Return the branches that were named for the models' training, if this file has them all."""
    branches = trained.branches or {}
    return branches if all(map(source.find, branches.values())) else {}


def _particle_options(request: ScoreRequest, source: Source) -> ParticleOptions:
    """Return how to read the particles: as the user said, or else as the models' were read if this file allows it."""
    trained = request.trained_with
    options = replace(request.particles, puppi=_first_given(request.puppi, trained.puppi, True))
    if options.collection or options.branches:
        return options
    if branches := _model_branches(trained, source):
        return replace(options, branches=branches)
    if trained.particles and (trained.pt_branch is None or source.find(trained.pt_branch)):
        named = replace(options, collection=trained.particles)
        try:
            find_particles(source, named)
        except HepadError:  # it has no such collection
            return options
        return named
    return options


def _unvaried(source: Source, variation: str) -> HepadError:
    return source.error(f"no input of the scores has a twin that ends in '_{variation}'; check `variations=`")


class FromTable:
    """Reads the features of a table that has them."""

    def __init__(self, request: ScoreRequest, file: Input, table: Table, doubts: list[str]) -> None:
        settings = table.settings
        doubts = [*doubts, *request.check(table.name, settings)]
        flags = [flag for flag in request.flags if flag in settings.definitions]
        settings = replace(settings, definitions={k: v for k, v in settings.definitions.items() if k not in flags})
        has_jets = bool(settings.collection) and (
            bool(_model_branches(settings, table.source)) or is_collection(table.source, settings.collection or "")
        )
        self._table = table
        self._window = request.window_or(settings.window)
        self.is_traced = table.is_traced

        names = list(dict.fromkeys([*columns_to_check(table, request.features), *filter(table.has, SUMMARY)]))
        self._views: dict[str | None, tuple[Table, list[str]]] = {None: (table, names)}
        for variation in request.variations:
            view = Table(table.source, variation)
            if not any(map(view.is_varied, request.features)):
                raise _unvaried(table.source, variation)
            self._views[variation] = view, list(filter(view.is_varied, names))

        weights = [name for name in request.weights if table.has(name) and not table.column(name).shape]
        self._kept = list(dict.fromkeys([*table.passed_through, *weights, *table.matching(request.keep)]))
        self._kept += [name for name in (*request.preparation.defined, *flags) if name not in self._kept]
        for name in ("entry", "source"):
            if name in self._kept and not self.is_traced:
                raise table.source.error(
                    f"the column '{name}' has the name of one of hepad's; use `copy_branches=True`"
                )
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

    def read(self, start: int, stop: int) -> ScoreChunk:
        """Return the rows from `start` to `stop`."""
        features = {variation: view.numbers(names, start, stop) for variation, (view, names) in self._views.items()}
        for variation, varied in features.items():
            columns = features[None] | varied
            for flag in varied.keys() & {"selected", "in_sr"}:
                as_flag(columns, flag, self._table.name, start)
            moves_events = variation and ("mjj" in varied or "selected" in varied)
            if moves_events and "in_sr" not in varied and "mjj" in columns:
                varied["in_sr"] = self._window.contains(columns["mjj"]) & (columns.get("selected", 1) == 1)
        cuts = {variation: cuts_in(view, EVERY_ROW, start, stop) for variation, (view, _) in self._views.items()}
        return ScoreChunk(self._table.read(self._kept, start, stop) | self._table.ids(start, stop), features, cuts)


class FromParticles:
    """Computes just the observables that the features need. It rounds as a stored table does, so scores are equal."""

    is_traced = False

    def __init__(self, request: ScoreRequest, file: Input, source: Source, preparation: Preparation) -> None:
        from hepad.features.events import EventFile  # scoring a table should not wait for FastJet to load

        trained, table = request.trained_with, Table(source)
        dijet = _dijet_settings(request, table, [*request.features, *preparation.inputs])
        computed = {*OWN_COLUMNS, *map(folded, (*dijet.optional_columns, *preparation.defined))}
        stored = [name for name in request.features if folded(name) not in computed and not TAU.fullmatch(folded(name))]
        keep = [*request.keep, *stored, *filter(table.has, request.weights)]
        self._request = request
        self._events = EventFile(
            file, source, _particle_options(request, source), dijet, keep, likely_unit=trained.unit
        )

        passed = self._events.passed_through(0, 0)
        self._joined = [name for name in passed if name in stored or not table.has(name)]
        empty = {name: passed[name] for name in self._joined} | self._events.features(0, 0)
        self._staged = {name: Staged(source, preparation, empty, name) for name in (None, *request.variations)}
        self._written = [name for name in preparation.defined if name in (*request.preparation.defined, *request.flags)]
        self._views = {}
        for variation in request.variations:
            view = Table(source, variation)
            varied = list(filter(view.is_varied, stored))
            if not (varied or self._events.has_variation(variation) or self._staged[variation].is_varied):
                raise _unvaried(source, variation)
            self._views[variation] = view, varied

        settings = replace(
            self._events.settings,
            definitions={
                name: text for name, text in self._staged[None].definitions.items() if name not in request.flags
            },
            cuts=self._staged[None].cuts,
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

    def read(self, start: int, stop: int) -> ScoreChunk:
        """Return the events from `start` to `stop`."""
        rows = ScoreChunk(self._events.passed_through(start, stop), {}, {})
        for variation, staged in self._staged.items():
            columns = {name: rows.passed[name] for name in self._joined}
            columns |= self._events.features(start, stop, variation=variation)
            if variation:
                view, names = self._views[variation]
                columns |= view.numbers(names, start, stop)
            table = staged.table(columns, start, stop)
            rows.features[variation] = table.numbers([*self._request.features, *SUMMARY])
            rows.cuts[variation] = staged.early_cuts(start, stop) | cut_masks(table, 0, table.rows)
            if variation is None:
                rows.passed.update(table.read(self._written))
        return rows


def _dijet_settings(request: ScoreRequest, table: Table, names: list[str]) -> "DijetSettings":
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
