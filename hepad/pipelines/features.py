"""From files of particles to a feature table."""

import os
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

from hepad.checks.inputs import inputs_without_events, warn_of
from hepad.core.errors import HepadError, listing
from hepad.core.provenance import Record
from hepad.core.regions import SIGNAL_REGION, TRIGGER
from hepad.features.dijet import DijetSettings
from hepad.features.events import EventFile
from hepad.features.selection import dijet_cutflow
from hepad.io.inputs import Input, Paths, expand, labelled, several
from hepad.io.particles import ParticleOptions
from hepad.io.source import Source
from hepad.io.writer import TREE
from hepad.jets.built_in.tau import BETAS, Subjettiness
from hepad.jets.observable import Observable
from hepad.jets.subjettiness import MAX_N
from hepad.pipelines.job import Chunk, Traits
from hepad.pipelines.run import Progress, Run, Written

_FLAGS = {"all": None, "trigger": "selected", "sr": "in_sr"}


def write_features(
    inputs: Paths,
    output: str | os.PathLike[str],
    *,
    select: str = "all",
    radius: float = 1.0,
    trigger: float = TRIGGER,
    window: Sequence[float] = SIGNAL_REGION,
    n: Iterable[int] = range(1, MAX_N + 1),
    beta: Iterable[float] | float = BETAS,
    axes: str = "one-pass",
    observables: Iterable[Observable | str] = (),
    n_jets: int = 2,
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
    progress: Progress | None = None,
) -> Written:
    """Cluster the particles in files into jets, and write one row of dijet features for each event.

    This is `hepad features`. With more than one job it may start processes, so a script needs the guard `if __name__ ==
    "__main__":`.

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
    trigger : float
        An event is `selected` if it has two jets and the harder one's pT is above this, in GeV.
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
        "E", and "weight".
    unit : {"GeV", "MeV", "TeV"}, optional
        The unit of the particles' momenta, GeV by default. The features are always in GeV.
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
    progress : callable, optional
        It is called from time to time with the number of rows that are done and the number of all rows.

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
    dijet = DijetSettings.with_taus(radius, trigger, window, taus, observables, n_jets)
    job = _FeatureJob(dijet, taus, ParticleOptions(particles, dict(branches or {}), unit, puppi), select, several(keep))
    run = Run(
        job=job,
        kind="features",
        output=Path(output),
        tree=output_tree,
        jobs=jobs,
        scheduler=scheduler,
        skip_bad=skip_bad,
        progress=progress,
    )
    inputs_read = labelled(expand(inputs, tree), labels)
    written = run(inputs_read, force=force)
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

    def settings(self) -> Record:
        described = self.dijet.described()
        dijet: Record = {"radius": described.radius, "trigger": described.trigger, "window": described.window}
        options = {"particles": asdict(self.particles), "select": self.select, "keep": self.keep}
        dijet |= {"n_jets": self.dijet.n_jets} if self.dijet.n_jets > 2 else {}  # so that older checkpoints resume
        return {"settings": {"dijet": dijet | asdict(self.taus)} | options} | described.to_record()

    def open(self, file: Input, source: Source) -> "_FeatureReader":
        return _FeatureReader(self, EventFile(file, source, self.particles, self.dijet, self.keep))


class _FeatureReader:
    """Makes the feature table of any range of events of one open file."""

    def __init__(self, job: _FeatureJob, events: EventFile) -> None:
        self._job, self._events = job, events
        self.traits = Traits(
            step=events.step,
            origins=[events.origin],
            clusters_jets=True,
            settings=replace(events.settings, skims=(job.dijet.window[:],) if job.select == "sr" else ()),
        )

    def process(self, start: int, stop: int, threads: int | None) -> Chunk:
        flag = _FLAGS[self._job.select]
        features = self._events.features(start, stop, only=flag)
        columns = self._events.passed_through(start, stop) | features
        cutflow = dijet_cutflow(columns, stop - start)
        if flag:
            columns = {name: values[features[flag]] for name, values in columns.items()}
        return Chunk(columns, cutflow, Counter())
