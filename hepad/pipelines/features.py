"""From files of particles to a feature table."""

import os
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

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
    """`hepad features` in Python, with the same options. `scheduler` is an address or a `dask.distributed.Client`.

    With more than one job it starts processes, so a script needs the guard `if __name__ == "__main__":`.
    """
    if select not in _FLAGS:
        raise HepadError(f"unknown selection '{select}'; choose from: {listing(_FLAGS)}")
    taus = Subjettiness.of(n, beta, axes)
    dijet = DijetSettings.with_taus(radius, trigger, window, taus, observables)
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
    return run(labelled(expand(inputs, tree), labels), force=force)


@dataclass(frozen=True)
class _FeatureJob:
    dijet: DijetSettings
    taus: Subjettiness
    particles: ParticleOptions
    select: str
    keep: tuple[str, ...]

    def settings(self) -> Record:
        described = self.dijet.described()
        dijet = {"radius": described.radius, "trigger": described.trigger, "window": described.window}
        options = {"particles": asdict(self.particles), "select": self.select, "keep": self.keep}
        return {"settings": {"dijet": dijet | asdict(self.taus)} | options} | described.to_record()

    def open(self, file: Input, source: Source) -> "_FeatureReader":
        return _FeatureReader(self, EventFile(file, source, self.particles, self.dijet, self.keep))


class _FeatureReader:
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
