"""From feature tables, or straight from particles, to scores."""

import json
import os
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from hepad.core.arrays import Columns
from hepad.core.cutflow import CutFlow
from hepad.core.errors import HepadError, listing, warn_of
from hepad.core.expressions.expression import parse_recorded
from hepad.core.provenance import Record
from hepad.core.regions import SignalRegion
from hepad.features.cuts import passing
from hepad.features.preparation import Cuts, Definitions, Preparation
from hepad.features.settings import jet_columns_of
from hepad.features.table import as_matrix
from hepad.io.four_vectors import branches_by_role
from hepad.io.inputs import Input, Paths, expand, labelled, several
from hepad.io.particles import ParticleOptions
from hepad.io.root import branch_name, fits_ttree
from hepad.io.source import Column, Source, folded
from hepad.io.writer import TREE
from hepad.jets.observable import Observable, checked_observables
from hepad.models.model import Model, identity, load_model, overlap_warning, rows_trained_on, score_matrix, settings_of
from hepad.models.values import trained_values, unlike_training
from hepad.pipelines.job import Chunk
from hepad.pipelines.run import Progress, Run, Written
from hepad.pipelines.score_inputs import SUMMARY, Features, ScoreRequest, open_features
from hepad.tables.cutflow import dijet_cutflow
from hepad.tables.doubts import inputs_without_events
from hepad.tables.weights import columns_in

_COPY_VALUES = 1 << 22  # that one task copies
_MOST_DOUBTS = 20
_FLAG = "passes_cuts"
_LIST_VALUES = 50  # taken as the length of a list in sizing tasks


def write_scores(
    models: Paths | Mapping[str, Model] | Model,
    inputs: Paths,
    output: str | os.PathLike[str],
    *,
    column: str = "score",
    variations: Sequence[str] = (),
    copy_branches: bool = False,
    keep: Sequence[str] = (),
    labels: Paths = (),
    tree: str | None = None,
    particles: str | None = None,
    branches: Mapping[str, str] | None = None,
    unit: str | None = None,
    puppi: bool | None = None,
    trigger: float | None = None,
    window: Sequence[float] | None = None,
    observables: Iterable[Observable | str] = (),
    cut: Cuts = (),
    define: Definitions = (),
    output_tree: str = TREE,
    skip_bad: bool = False,
    force: bool = False,
    jobs: int | None = None,
    scheduler: Any = None,
    progress: Progress | bool | None = None,
) -> Written:
    """Score each row of feature tables, or each event of files of particles, and write one row for each.

    This is `hepad score`. Particles are clustered, and stored jets taken, as for the models' training tables. The
    options from `labels` to `observables`, other than `tree`, concern particles.

    Parameters
    ----------
    models : Model, dict of Model, path or list of paths
        One model, several by name, or model files, whose stems are their names.
    inputs : path or list of paths
        Files, globs, lists of files, coffea filesets or URLs. Their rows are written in this order.
    output : path
        The table to write. Its suffix picks the format: .root, .parquet or .h5.
    column : str
        The name of the column of scores. Several models give `<column>_<name>`.
    variations : list of str
        Systematic variations. For each, `<column>_<variation>` is scored with the input's columns `<x>_<variation>` in
        place of `<x>`.
    copy_branches : bool
        Also write all the columns of the input.
    keep : list of str
        Further columns to pass through to the output; wildcards work. Event ids, `label` and weights always pass.
    labels : path or list of paths
        For each input of particles that has no labels, a file with one label on each line.
    tree : str, optional
        The inputs' tree or HDF5 key, if they have several.
    particles : str, optional
        The collection that holds the particles, such as "PFCands" for the branches PFCands_pt, PFCands_eta and so on.
    branches : dict, optional
        The particles' branches by their role: "pt", "eta" and "phi" or "px", "py" and "pz", and optionally "mass" or
        "E", and "weight". For a model of stored jets, the branches of their four-vectors, in place of the model's.
    unit : {"GeV", "MeV", "TeV"}, optional
        The unit of the particles' momenta. By default it is the models', unless the file cannot be in that, or else
        GeV.
    puppi : bool, optional
        Whether to scale each particle by its PUPPI weight, if the input has such a branch. By default this is done
        unless the models were trained without. A value that contradicts the models is refused.
    trigger : float, optional
        The pT of the harder jet, in GeV, above which an event is `selected`. By default the models', or else 1200.
    window : pair of float, optional
        The range of `mjj` in which an event is `in_sr`. By default the models', or else 3300 to 3700 GeV.
    observables : list of Observable
        Your own observables, if the models were trained on their columns. hepad's own need not be given.
    cut : str or list of str
        Expressions, such as "delta_eta < 1.3", or paths of luminosity masks in .json. Only the rows that pass all are
        written, so the output is then no friend tree. The cuts that a model was trained with remove no row: the column
        `passes_cuts` tells which pass them.
    define : dict or list of str
        New columns to write, such as {"balance": "light_pt / heavy_pt"}. A model's own need not be given.
    output_tree : str
        The name of the output's tree or HDF5 group.
    skip_bad : bool
        Leave out inputs that cannot be read, with a warning, instead of stopping.
    force : bool
        Replace the output if it exists. An input is never replaced.
    jobs : int, optional
        The number of cores to use; all by default. The result does not depend on it.
    scheduler : str or dask.distributed.Client, optional
        Run on the workers of this Dask scheduler.
    progress : bool or callable, optional
        True shows a bar in a notebook or on a terminal. A function is called from time to time with
        the number of rows that are done and the number of all rows.

    Returns
    -------
    Written
        The output's path, its number of rows, its cut flow and its provenance.

    Notes
    -----
    With `copy_branches`, the input's branches come first, and keep their values, types and 64-bit ids. They win over a
    column of hepad's of the same name, but a clash with the score is an error. Lists become C arrays with `int`
    counters, and characters that RDataFrame cannot use in a name become `_`. Objects and lists of lists are left out,
    with a warning.

    A variation replaces any feature or branch that has such a twin; `NAME_pt_NOSYS` has the twin `NAME_pt_jesUp`.
    Ratios and `delta_mass` follow their inputs. Where a variation changes `mjj`, `selected` or `in_sr`, those are
    written too, and `hepad evaluate` cuts on them. With cuts, a row is kept if it passes in any variation, and is
    `selected_<variation>` where it passes. The cut flow then starts at the input's rows.

    Particles are scored with the model's settings, but a trigger, window, collection or unit that you give wins. A file
    cannot be in the model's unit if most of its first 50 events would then have a particle above 14 TeV, or none would
    add up to a pT of 20 GeV. If the model does not know its radius and axes, the defaults are taken, with a warning.

    Examples
    --------
    >>> import hepad, numpy as np
    >>> rng = np.random.default_rng(0)
    >>> data, template = {"mass": rng.normal(500, 50, 1000)}, {"mass": rng.normal(100, 50, 1000)}
    >>> model = hepad.train(data, template, features="mass", classifier=hepad.HGBDT(members=2, random_state=0))
    >>> np.savez("new.npz", mass=[90.0, 510.0])
    >>> hepad.write_scores(model, "new.npz", "scores.root")
    Written(output='scores.root', rows=2, skipped=0)
    >>> hepad.read_table("scores.root").score.to_numpy().round(1).tolist()
    [0.0, 1.0]
    """
    named, files = _load(models)
    suffixes = [f"_{name}" for name, _ in named] if len(named) > 1 else [""]
    columns = {branch_name(column + suffix): model for suffix, (_, model) in zip(suffixes, named, strict=False)}
    weights = (model.provenance.get("weight") for _, model in named)
    request = ScoreRequest(
        features=tuple(dict.fromkeys(feature for _, model in named for feature in model.features)),
        models=tuple((f"the model {name}".strip(), settings_of(model)) for name, model in named),
        variations=several(variations),
        keep=several(keep),
        weights=tuple(name for weight in weights if weight for name in columns_in(weight)),
        particles=ParticleOptions(particles, branches_by_role(branches), unit),
        puppi=puppi,
        trigger=trigger,
        window=None if window is None else SignalRegion.of(window),
        observables=checked_observables(observables),
        preparation=Preparation.of(cut, define),
        flags=tuple(branch_name(_FLAG + suffix) for suffix in suffixes),
    )
    _warn_of_unused_observables(request)
    job = _ScoreJob(columns, request, copy_branches)
    if len({name for name, _, _ in job.outputs()}) < len(named) * (1 + len(request.variations)):
        raise HepadError("two models or variations would give their scores one name; rename a model's file")

    run = Run(
        job=job,
        kind="scores",
        output=Path(output),
        tree=output_tree,
        jobs=jobs,
        scheduler=scheduler,
        skip_bad=skip_bad,
        progress=progress,
    )
    inputs_read = labelled(expand(inputs, tree), labels)
    written = run(inputs_read, force=force, also_read=[*files, *request.preparation.files])
    warn_of([*written.provenance["doubts"], *inputs_without_events(written.provenance, inputs_read, "trigger")])
    _warn_of_unfit_rows(written, list(columns), request)
    return written


def _warn_of_unused_observables(request: ScoreRequest) -> None:
    read = [*request.features, *request.preparation.inputs]
    for _, settings in request.models:
        for definition in settings.definitions.values():
            read += parse_recorded(definition).names
    needed = jet_columns_of(read)
    unused = [given.name for given in request.observables if needed.isdisjoint(map(folded, given.columns))]
    if unused:
        warn_of([f"no model reads the observables {listing(unused)}, so they are not computed"])


def _warn_of_unfit_rows(written: Written, columns: Sequence[str], request: ScoreRequest) -> None:
    """Warn of the rows that a model was trained on, and of those that fail the cuts of its training."""
    for column, flag, (model, settings) in zip(columns, request.flags, request.models, strict=True):
        if trained_on := written.provenance["scores"][column]["rows_trained_on"]:
            warn_of([overlap_warning(model, trained_on, written.rows)])
        if failing := written.provenance.get("failing", {}).get(flag):
            cause = f"{failing:,} rows fail the cuts that {model} was trained with ({listing(settings.cuts)})"
            warn_of([f"{cause}; the column '{flag}' is false there, and `cut=` leaves them out"])


def _doubts_among(tallies: Counter[str]) -> list[str]:
    """Return the doubts that the chunks counted. Of those about the same columns of one file, it keeps the first."""
    by_subject: dict[str, str] = {}
    for tally in tallies:
        if tally.startswith("["):  # which no column of scores does
            *subject, message = json.loads(tally)
            by_subject.setdefault(str(subject), message)
    messages = list(by_subject.values())
    if len(messages) <= _MOST_DOUBTS:
        return messages
    return [*messages[:_MOST_DOUBTS], f"{len(messages) - _MOST_DOUBTS:,} more doubts like these are not shown"]


def _load(models: Paths | Mapping[str, Model] | Model) -> tuple[list[tuple[str, Model]], list[str]]:
    """Return each model with its name, which is empty for a lone `Model`, and the files that were read."""
    if isinstance(models, Model):
        return [("", models)], []
    if isinstance(models, Mapping):
        return list(models.items()), []
    files = [file.path for file in expand(models)]
    return [(Path(file).stem, load_model(file)) for file in files], files


@dataclass(frozen=True)
class _ScoreJob:
    """The models and the options of `write_scores`, in the form of a `Job`, which travels to each worker."""

    models: dict[str, Model]  # by the name of their column
    request: ScoreRequest
    copy_branches: bool

    def outputs(self) -> list[tuple[str, Model, str | None]]:
        """Return, for each column of scores, its name, its model, and its variation or None."""
        return [
            (_suffixed(name, variation), model, variation)
            for name, model in self.models.items()
            for variation in (None, *self.request.variations)
        ]

    def settings(self) -> Record:
        models = {
            name: {"identity": identity(model), "features": model.features, "provenance": model.provenance}
            for name, model in self.models.items()
        }
        return {"settings": self.request.to_json() | {"copy_branches": self.copy_branches}, "models": models}

    def conclude(self, tallies: Counter[str], rows: int) -> Record:
        """Return what the output's provenance says of its scores, from the tallies of all chunks."""
        scores = {}
        for name, model, variation in self.outputs():
            trained_on = rows_trained_on(model, tallies[name], rows)
            scores[name] = {"model": identity(model), "variation": variation, "rows_trained_on": trained_on}
        record = {"scores": scores, "rows": rows, "doubts": _doubts_among(tallies)}
        if failing := {flag: tallies[flag] for flag in self.request.flags if tallies[flag]}:
            record["failing"] = failing
        return record

    def open(self, file: Input, source: Source) -> "_ScoreReader":
        return _ScoreReader(self, file, source)


def _suffixed(name: str, variation: str | None) -> str:
    return branch_name(f"{name}_{variation}") if variation else name


class _ScoreReader:
    """Scores any range of rows of one open file."""

    def __init__(self, job: _ScoreJob, file: Input, source: Source) -> None:
        self._job, self._source = job, source
        self._features = open_features(job.request, file, source)
        self.traits = self._features.traits
        self._trained = {model: trained_values(model.provenance, name) for name, model in job.models.items()}
        self._copied: dict[str, Column] = {}
        if job.copy_branches:
            self._copy_branches()

    def _copy_branches(self) -> None:
        """Choose the input's columns that a TTree can hold, and make the tasks small enough to copy them."""
        columns = self._source.columns
        fitting = [name for name, column in columns.items() if fits_ttree(column)]
        self._copied = {name: columns[name] for name in self._source.readable(fitting)}
        doubts = list(self.traits.warnings)
        if left_out := [name for name, column in columns.items() if not fits_ttree(column)]:
            doubts.append(f"objects and nested lists cannot be copied: {listing(left_out)}")
        values_per_row = sum(_LIST_VALUES if column.shape else 1 for column in self._copied.values())
        has_foreign_source = "source" in self._copied and not self._features.is_traced
        self.traits = replace(
            self.traits,
            step=min(self.traits.step, max(1, _COPY_VALUES // values_per_row)),
            origins=[] if has_foreign_source else self.traits.origins,
            counters={name: column.counter for name, column in self._copied.items() if column.counter},
            warnings=doubts,
        )

    def process(self, start: int, stop: int, threads: int | None) -> Chunk:
        columns, features, cutflow = self._passing_rows(start, stop)
        tallies = Counter({flag: int((~columns[flag]).sum()) for flag in self._job.request.flags if flag in columns})
        for name, model, variation in self._job.outputs():
            if name in columns:
                raise self._source.error(f"it has a column '{name}' already; name the scores otherwise with `column=`")
            values = features[None] | features[variation]
            X = as_matrix([values[feature] for feature in model.features])
            columns[name], tallies[name] = score_matrix(model, X, threads)
            place = self._place(start, stop, variation)
            for doubt in unlike_training(self._trained[model], place, model.features, values):
                # A tally is what comes back from a worker, and what an interrupted run keeps.
                tallies[json.dumps([self._source.name, doubt.kind, doubt.columns, doubt.message])] += 1
        return Chunk(columns, cutflow, tallies)

    def _passing_rows(self, start: int, stop: int) -> tuple[Columns, Features, CutFlow]:
        """Return the columns to write and the features of the rows that pass the user's cuts, and the cut flow."""
        columns, features, cuts = self._features.read(start, stop)
        rows = stop - start
        columns |= {flag: columns[flag] == 1 for flag in self._job.request.flags if flag in columns}
        summary = {name: features[None][name] for name in SUMMARY if name in features[None]}
        cutflow = dijet_cutflow(columns | summary, rows, late=cuts[None])
        passes = {variation: passing(masks, rows) for variation, masks in cuts.items()}
        for variation, values in features.items():
            varied = {name: values[name] for name in SUMMARY if name in values}
            if cuts[None] and len(cuts) > 1:  # a row is kept if it passes in any variation, and selected in just those
                flags = {"selected": True} | summary | varied
                varied |= {name: (flags[name] == 1) & passes[variation] for name in flags if name != "mjj"}
            columns |= {_suffixed(name, variation): column for name, column in varied.items()}
        # The input's own branches come first, and stay as they are.
        copies = self._source.read(self._copied, start, stop)
        columns = copies | {name: values for name, values in columns.items() if name not in copies}
        if cuts[None]:
            kept = np.any(list(passes.values()), axis=0)
            columns = {name: values[kept] for name, values in columns.items()}
            for variation, table in features.items():
                features[variation] = {name: values[kept] for name, values in table.items()}
        return columns, features, cutflow

    def _place(self, start: int, stop: int, variation: str | None) -> str:
        """Return how a message names these rows: by the file, and by what sets them apart from the rest of it."""
        details = []
        if stop - start < self._source.rows:
            details.append(f"rows {start:,} to {stop - 1:,}")
        if variation:
            details.append(f"the variation {variation}")
        return f"{self._source.name} ({', '.join(details)})" if details else self._source.name
