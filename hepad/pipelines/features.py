"""From files of particles or of stored jets to a feature table."""

import os
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from hepad.core.arrays import Columns
from hepad.core.errors import HepadError, listing, warn_of
from hepad.core.provenance import Record
from hepad.core.regions import SIGNAL_REGION, TRIGGER
from hepad.features.cuts import cut_masks, passing
from hepad.features.dijet import DijetSettings
from hepad.features.events import EventFile
from hepad.features.jet_file import JetFile
from hepad.features.jet_table import JetOptions
from hepad.features.kinematics import KINEMATICS
from hepad.features.preparation import Cuts, Definitions, Preparation
from hepad.features.staged import Staged
from hepad.features.table import Table
from hepad.io.four_vectors import branches_by_role
from hepad.io.inputs import Input, Paths, expand, labelled, several
from hepad.io.particles import ParticleOptions
from hepad.io.source import Source
from hepad.io.writer import TREE
from hepad.jets.built_in.tau import BETAS, Subjettiness
from hepad.jets.observable import Observable, checked_observables
from hepad.jets.subjettiness import MAX_N
from hepad.pipelines.job import Chunk, Traits
from hepad.pipelines.repeats import IDENTITY, identities
from hepad.pipelines.run import Progress, Run, Written
from hepad.tables.cutflow import dijet_cutflow
from hepad.tables.doubts import inputs_without_events

_FLAGS = {"all": None, "trigger": "selected", "sr": "in_sr"}
_STEPS = {"all": None, "trigger": "trigger", "sr": "signal region"}


def write_features(
    inputs: Paths,
    output: str | os.PathLike[str],
    *,
    select: str = "all",
    radius: float = 1.0,
    trigger: float | None = None,
    window: Sequence[float] = SIGNAL_REGION,
    n: Iterable[int] = range(1, MAX_N + 1),
    beta: Iterable[float] | float = BETAS,
    axes: str = "one-pass",
    observables: Iterable[Observable | str] = (),
    n_jets: int = 2,
    jets: str | None = None,
    jet_mass: str | None = None,
    jet_columns: Iterable[str] | None = None,
    jet_cut: Cuts = (),
    cut: Cuts = (),
    define: Definitions = (),
    keep: Sequence[str] = (),
    labels: Paths = (),
    tree: str | None = None,
    particles: str | None = None,
    branches: Mapping[str, str] | None = None,
    unit: str | None = None,
    puppi: bool = True,
    output_tree: str = TREE,
    skip_bad: bool = False,
    force: bool = False,
    jobs: int | None = None,
    scheduler: Any = None,
    progress: Progress | bool | None = None,
) -> Written:
    """Write one row of dijet features for each event, from files of particles or of an experiment's own jets.

    This is `hepad features`. An event that comes twice, with the same ids and the same jets, is written once.

    Parameters
    ----------
    inputs : path or list of paths
        Files, globs, lists of files, coffea filesets or URLs. Their rows are written in this order.
    output : path
        The table to write. Its suffix picks the format: .root, .parquet or .h5.
    select : {"all", "trigger", "sr"}
        Which events to write: all, those that are `selected`, or those that are `in_sr`. The cut flow still counts all.
    radius : float
        The anti-kT radius.
    trigger : float, optional
        An event is `selected` if it has two jets and the harder one's pT is above this, in GeV. The default is 1200,
        or with `jets` 0.
    window : pair of float
        A selected event is `in_sr` if its dijet mass `mjj` is between these two, in GeV.
    n : iterable of int
        The values of N, from 1 to 9, for which the N-subjettiness τN is computed.
    beta : float or iterable of float
        The angular exponents for which each τN is computed.
    axes : {"one-pass", "kt"}
        How the axes of τN are found; see `nsubjettiness`.
    observables : list of Observable or str
        What to compute for each jet besides τN: objects of your own, or hepad's "softdrop", "ecf" and "efp". Settings
        follow a name after colons, as in "softdrop:z_cut=0.2" or "efp:degree=4".
    n_jets : int
        How many of the hardest jets to describe, from 2 to 9. A third has the columns `jet3_pt` and so on, and adds the
        masses `m_light_jet3`, `m_heavy_jet3` and `mjjj`. They are NaN in an event without it.
    jets : str, optional
        Take the experiment's own jets of this collection, such as "FatJet", and cluster nothing. If the file ties
        particles to them, as PFNano and NanoAOD v15 do, those give τN and the other `observables`.
    jet_mass : str, optional
        The branch that orders the two stored jets and fills `light_mass`, `heavy_mass` and `delta_mass`, such as
        "msoftdrop". By default it is the mass of their four-vectors, from which `mjj` always comes.
    jet_columns : list of str, optional
        The branches that follow each stored jet into `light_<branch>` and `heavy_<branch>`; wildcards work. Sentinels
        become NaN. The default is those of msoftdrop, tau1 to tau4, n2b1 and n3b1 that the jets have.
    jet_cut : str or list of str
        What a stored jet must pass before the hardest are taken, such as "pt > 300 && abs(eta) < 2.5 && jetId >= 2".
    cut : str or list of str
        Expressions of the input's branches and the output's columns, such as "HLT_PFHT1050 && delta_eta < 1.3", or
        paths of luminosity masks in .json. Only the events that pass all are written.
    define : dict or list of str
        New columns to write, such as {"balance": "light_pt / heavy_pt"} or "balance = light_pt / heavy_pt".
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
        "E", and "weight". With `jets`, those branches of the jets' four-vectors that are not found by their names.
    unit : {"GeV", "MeV", "TeV"}, optional
        The unit of the particles' or the stored jets' momenta, GeV by default. The features are always in GeV.
    puppi : bool
        Scale each particle by its PUPPI weight, which removes pile-up, if the input has such a branch.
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

    Examples
    --------
    >>> import awkward as ak, hepad
    >>> event = {"pt": [[900.0, 900.0, 1700.0]], "eta": [[0.2, -0.2, 0.0]], "phi": [[0.0, 0.0, 3.1]]}
    >>> _ = ak.to_parquet(ak.Array(event), "events.parquet")
    >>> hepad.write_features("events.parquet", "features.root", n=[1, 2], beta=1, jobs=1)
    Written(output='features.root', rows=1, skipped=0)
    >>> round(hepad.read_table("features.root").mjj.tolist()[0])
    3534
    """
    if select not in _FLAGS:
        raise HepadError(f"unknown selection '{select}'; choose from: {listing(_FLAGS)}")
    taus = Subjettiness.of(n, beta, axes)
    if trigger is None:
        trigger = TRIGGER if jets is None else 0.0
    asked = checked_observables(observables)
    dijet = DijetSettings.with_taus(radius, trigger, window, taus, asked, n_jets)
    if not asked and taus != Subjettiness():
        asked = (taus,)
    shared = {name: getattr(dijet, name) for name in ("trigger", "window", "observables", "n_jets")}
    stored_jets = JetOptions.of(jets, jet_mass, jet_cut, branches, unit=unit, puppi=puppi, **shared)
    if stored_jets is None and jet_columns is not None:
        raise HepadError('`jet_columns=` needs stored jets; give `jets="FatJet"`')
    for name, is_given in (("radius", radius != 1), ("particles", particles)):
        if stored_jets and is_given:
            raise HepadError(f"`{name}=` is for clustering particles, which `jets=` does not do; leave one of them out")
    job = _FeatureJob(
        dijet=dijet,
        taus=taus,
        particles=ParticleOptions(particles, branches_by_role(branches), unit, puppi),
        select=select,
        keep=several(keep),
        preparation=Preparation.of(cut, define),
        jets=stored_jets,
        jet_columns=None if jet_columns is None else several(jet_columns),
        asked=asked,
    )
    run = Run(
        job=job,
        last_cut=_STEPS[select],
        kind="features",
        output=Path(output),
        tree=output_tree,
        jobs=jobs,
        scheduler=scheduler,
        skip_bad=skip_bad,
        progress=progress,
    )
    inputs_read = labelled(expand(inputs, tree), labels)
    written = run(inputs_read, force=force, also_read=job.preparation.files)
    warn_of(inputs_without_events(written.provenance, inputs_read, "signal region" if select == "sr" else "trigger"))
    return written


@dataclass(frozen=True)
class _FeatureJob:
    """The settings of `write_features`, in the form of a `Job`, which travels to each worker."""

    dijet: DijetSettings
    taus: Subjettiness
    particles: ParticleOptions
    select: str
    keep: tuple[str, ...]
    preparation: Preparation
    jets: JetOptions | None
    jet_columns: tuple[str, ...] | None
    asked: tuple[Observable, ...]  # the observables that the user named, which stored jets need particles for

    def settings(self) -> Record:
        described = self.dijet.described()
        dijet: Record = {"radius": described.radius, "trigger": described.trigger, "window": described.window}
        dijet["n_jets"] = self.dijet.n_jets
        options: Record = {"particles": asdict(self.particles), "select": self.select, "keep": self.keep}
        if self.jets:
            described = replace(self.jets.described(), observables=described.observables)
            options["jet_columns"] = self.jet_columns
            del dijet["radius"]
        options |= self.preparation.to_json()
        return {"settings": {"dijet": dijet | asdict(self.taus)} | options} | described.to_record()

    def conclude(self, tallies: Counter[str], rows: int) -> Record:
        """Return, for stored jets, in how many rows with two jets each column is NaN."""
        return {"missing_values": dict(tallies)} if self.jets else {}

    def open(self, file: Input, source: Source) -> "_FeatureReader":
        if self.jets is None:
            return _FeatureReader(self, EventFile(file, source, self.particles, self.dijet, self.keep))
        events = JetFile(file, source, self.jets, self.jet_columns, self.keep)
        events.table.check_constituents(self.asked)
        return _FeatureReader(self, events)


class _FeatureReader:
    """Makes the feature table of any range of events of one open file."""

    def __init__(self, job: _FeatureJob, events: EventFile | JetFile) -> None:
        self._job = job
        self._events = events
        self._input = Table(events.source)
        # Cuts can read what passes through, such as `entry` and labels from another file.
        passed = events.passed_through(0, 0)
        self._added = [name for name in passed if not self._input.has(name)]
        self._staged = Staged(events.source, job.preparation, self._cut_inputs(events.features(0, 0), passed))
        # An event that lacks the flag need not get its observables, unless a cut's count depends on them.
        late_cuts = self._staged.late.apart(lambda name: name not in KINEMATICS)[1].cuts
        self._only = None if late_cuts else _FLAGS[job.select]
        settings = replace(
            events.settings,
            skims=(job.dijet.window[:],) if job.select == "sr" else (),
            definitions=self._staged.definitions,
            cuts=self._staged.cuts,
        )
        self.traits = Traits(
            step=events.step, origins=[events.origin], clusters_jets=True, settings=settings, warnings=events.doubts
        )

    def process(self, start: int, stop: int, threads: int | None) -> Chunk:
        rows = stop - start
        early = self._staged.early_cuts(start, stop)
        wanted = passing(early, rows) if early else None
        features = self._events.features(start, stop, only=self._only, wanted=wanted)
        columns = self._events.passed_through(start, stop) | features
        table = self._staged.table(self._cut_inputs(features, columns), start, stop)
        columns |= table.read(self._job.preparation.defined)
        late = cut_masks(table, 0, rows)
        cutflow = dijet_cutflow(columns, rows, early, late)
        if self._input.has("run") and self._input.has("event"):
            columns[IDENTITY] = identities(self._input, features, start, stop)
        cuts = early | late
        if flag := _FLAGS[self._job.select]:
            cuts[flag] = features[flag]
        if cuts:
            kept = passing(cuts, rows)
            columns = {name: values[kept] for name, values in columns.items()}
        missing = _missing_values(columns, features) if self._job.jets else Counter()
        return Chunk(columns, cutflow, missing)

    def _cut_inputs(self, features: Columns, passed: Columns) -> Columns:
        """Return the columns that cuts and definitions can read besides those of the input."""
        return {name: passed[name] for name in self._added} | features


def _missing_values(columns: Columns, names: Iterable[str]) -> Counter[str]:
    """Count the NaN in each column of the light and the heavy jet that has any, in the rows that have both jets."""
    has_jets = ~np.isnan(columns["mjj"])
    jet_columns = [name for name in names if name.startswith(("light_", "heavy_"))]
    counts = {name: int(np.isnan(columns[name][has_jets]).sum()) for name in jet_columns}
    return Counter({name: count for name, count in counts.items() if count})
