"""The features that models ask for, from a table that has them or from particles."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from hepad.core.arrays import Columns
from hepad.core.provenance import Record
from hepad.core.regions import TRIGGER, SignalRegion
from hepad.features.derived import TAU, recipe_for
from hepad.features.table import CHUNK_ROWS, OWN_COLUMNS, PASSED_THROUGH, Table, agreed_jets, open_table
from hepad.io.inputs import Input
from hepad.io.particles import NoParticles, ParticleOptions, find_particles
from hepad.io.source import Source, folded
from hepad.pipelines.job import Traits

SUMMARY = ("selected", "in_sr", "mjj")

Features = dict[str | None, Columns]
"""The features and the summary columns: under None the nominal ones, and under a variation those that it changes."""


@dataclass(frozen=True, kw_only=True)
class Request:
    features: tuple[str, ...]
    jets: Record | None  # as the models were trained
    variations: tuple[str, ...]
    keep: tuple[str, ...]
    weights: tuple[str, ...]  # kept if the input has them
    particles: ParticleOptions
    trigger: float
    window: SignalRegion


def open_features(request: Request, file: Input, source: Source) -> "FromTable | FromParticles":
    table = Table(source)
    if not (request.particles.collection or request.particles.branches or file.labels):
        if all(map(table.has, request.features)):
            return FromTable(request, file, table)
        try:
            find_particles(source, request.particles)
        except NoParticles:
            table.inputs_of(request.features)  # raises, with the name of the missing column
    return FromParticles(request, file, table)


def _refuse_unvaried(source: Source, variations: Iterable[str]) -> None:
    for variation in variations:
        raise source.error(f"no input of the scores has a twin that ends in '_{variation}'; check --variations")


class FromTable:
    def __init__(self, request: Request, file: Input, table: Table) -> None:
        agreed_jets([("the model", request.jets), (table.name, table.jet_definition)])
        self._table, self._window, self.is_traced = table, request.window, table.is_traced
        names = list(dict.fromkeys([*request.features, *filter(table.has, SUMMARY)]))
        varied = {variation: Table(table.source, variation) for variation in request.variations}
        _refuse_unvaried(
            table.source, (name for name, t in varied.items() if not any(map(t.is_varied, request.features)))
        )
        self._views: dict[str | None, tuple[Table, list[str]]] = {None: (table, names)}
        self._views |= {variation: (view, list(filter(view.is_varied, names))) for variation, view in varied.items()}
        usual = [
            name for name in (*PASSED_THROUGH, *request.weights) if table.has(name) and not table.column(name).shape
        ]
        self._kept = list(dict.fromkeys([*usual, *table.matching(request.keep)]))
        if not self.is_traced and (clash := {"source", "entry"}.intersection(self._kept)):
            raise table.source.error(f"the column '{min(clash)}' has the name of one of hepad's; use --copy-branches")
        unused = request.particles != ParticleOptions() or request.trigger != TRIGGER
        self.traits = Traits(
            warnings=[f"{table.name}: it holds features, so the options for particles have no effect"] * unused,
            step=CHUNK_ROWS,
            origins=table.origins(file),
            clusters_jets=False,
            jets=table.jet_definition,
            cutflow=table.source.cutflow,
        )

    def read(self, start: int, stop: int) -> tuple[Columns, Features]:
        """The columns that pass through, and the features."""
        features = {variation: view.numbers(names, start, stop) for variation, (view, names) in self._views.items()}
        for variation, varied in features.items():
            moved = variation and "in_sr" not in varied and varied.keys() & {"mjj", "selected"}
            if moved and "mjj" in (columns := features[None] | varied):
                varied["in_sr"] = self._window.contains(columns["mjj"]) & (np.abs(columns.get("selected", 1)) > 0)
        return self._table.read(self._kept, start, stop) | self._table.ids(start, stop), features


class FromParticles:
    """Computes just the τN that the features need, and rounds as a stored table does, so the scores are the same."""

    is_traced = False

    def __init__(self, request: Request, file: Input, table: Table) -> None:
        # Scoring a table should not wait for FastJet to load.
        from hepad.features.dijet import DijetSettings
        from hepad.features.events import EventFile

        needed = [name for feature in request.features for name in _with_inputs(folded(feature))]
        taus = [match for name in needed if (match := TAU.fullmatch(name)) and not match["over"]]
        jets = request.jets or {}
        self._settings = DijetSettings.of(
            radius=jets.get("radius", 1.0),
            trigger=request.trigger,
            window=request.window,
            n=[int(match["n"]) for match in taus] or [1],
            beta=[float(match["beta"].replace("p", ".")) for match in taus] or [1],
            axes=jets.get("axes", "one-pass"),
        )
        own = [name for name in request.features if folded(name) not in OWN_COLUMNS and not TAU.fullmatch(folded(name))]
        keep = [*request.keep, *own, *filter(table.has, request.weights)]
        self._request, self._events = request, EventFile(file, table.source, request.particles, keep)
        views = {variation: Table(table.source, variation) for variation in request.variations}
        self._own = {variation: (view, list(filter(view.is_varied, own))) for variation, view in views.items()}
        _refuse_unvaried(
            table.source, (name for name in views if not (self._events.has_variation(name) or self._own[name][1]))
        )
        unknown = "the model does not record its jets' radius and axes, so R = 1 and one-pass axes are taken"
        self.traits = Traits(
            step=self._events.step,
            origins=[self._events.origin],
            clusters_jets=True,
            jets=self._settings.jet_definition,
            warnings=[] if jets else [f"{unknown}; if it had others, score the output of 'hepad features'"],
        )

    def read(self, start: int, stop: int) -> tuple[Columns, Features]:
        passed, features = self._events.passed_through(start, stop), {}
        for variation in (None, *self._request.variations):
            columns = passed | self._events.features(self._settings, start, stop, variation=variation)
            if variation:
                view, names = self._own[variation]
                columns |= view.numbers(names, start, stop)
            with open_table(columns, self._events.source.name) as table:
                features[variation] = table.numbers([*self._request.features, *SUMMARY])
        return passed, features


def _with_inputs(name: str) -> tuple[str, ...]:
    return recipe.inputs if (recipe := recipe_for(name)) else (name,)
