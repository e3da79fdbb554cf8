"""Run a study: every fit that is not yet stored, on all cores or on Dask."""

import os
from collections.abc import Generator, Mapping
from functools import partial
from pathlib import Path
from typing import Any

from threadpoolctl import threadpool_limits

from hepad.core import provenance
from hepad.core.cache import CachedMap
from hepad.core.errors import HepadError
from hepad.core.parallel import map_on_workers, worker_count
from hepad.core.progress import Progress, reporter
from hepad.core.provenance import Record
from hepad.io.checkpoints import Checkpoints
from hepad.io.inputs import Paths
from hepad.studies.config import read_config
from hepad.studies.fits import Fit
from hepad.studies.plan import Plan
from hepad.studies.result import PointResult, StudyPlan, StudyResult
from hepad.studies.toy import ToyFit


def study(
    config: str | os.PathLike[str],
    *,
    output: str | os.PathLike[str] | None = None,
    tables: Mapping[str, Paths] | None = None,
    settings: Mapping[str, Any] | None = None,
    jobs: int | None = None,
    scheduler: Any = None,
    progress: Progress | bool | None = None,
) -> StudyResult:
    """Run an experiment on labelled simulation, as a TOML file describes it. `hepad.plot.sic` draws the result.

    Parameters
    ----------
    config : path
        The TOML file; docs/reference/config.md lists its keys.
    output : path, optional
        A folder in which each finished fit is kept, so that no later run repeats it.
    tables : dict, optional
        Files by name, in place of the config's. The sizes then scale to the background that there is, at equal S/√B.
    settings : dict, optional
        Values in place of the config's, such as `{"repeats": 3}`, or `{"nn.members": 5}` for one kind of classifier.
    jobs : int, optional
        The number of cores to use; all by default. The result does not depend on it.
    scheduler : str or dask.distributed.Client, optional
        Run the fits on the workers of this Dask scheduler.
    progress : bool or callable, optional
        True shows a bar in a notebook or on a terminal. A function is called after each fit, with
        the number of fits that are done and the number of all fits.

    Returns
    -------
    StudyResult
        The maximum SIC and the curves at each point, with their spread over the repeats.

    Examples
    --------
    >>> import hepad, numpy as np, pathlib
    >>> rng = np.random.default_rng(0)
    >>> np.savez("qcd.npz", mass=rng.exponential(100, 3000))
    >>> np.savez("signal.npz", mass=rng.normal(500, 20, 900))
    >>> _ = pathlib.Path("mine.toml").write_text("[scan]\\ns_over_sqrt_b = [0, 5]")
    >>> tables = {"background": "qcd.npz", "signal": "signal.npz"}
    >>> result = hepad.study("mine.toml", tables=tables, settings={"features": "mass", "repeats": 1}, jobs=1)
    >>> [point.name for point in result.points]
    ['s_over_sqrt_b = 0.0', 's_over_sqrt_b = 5.0']
    >>> result.points[1].max_sic > 3
    True
    """
    with reporter(progress, "fits") as report:
        return Study(config, output, tables, settings).run(jobs, scheduler, report)


class Study:
    """A study that is read and checked against its tables, and not yet run. The arguments are those of `study`."""

    def __init__(
        self,
        config: str | os.PathLike[str],
        output: str | os.PathLike[str] | None,
        tables: Mapping[str, Paths] | None,
        settings: Mapping[str, Any] | None,
    ) -> None:
        self.config = read_config(Path(config), settings or {})
        self.plan = Plan(self.config, tables or {})
        store = Checkpoints(None if output is None else Path(output) / "points")
        self._fits: dict[str, Fit | ToyFit] = {fit.key: fit for _, fits in self.plan.points for fit in fits}
        self._work = CachedMap(list(self._fits.values()), list(self._fits), store)

    def estimate(self, jobs: int | None) -> StudyPlan:
        """Count the fits, and estimate from short trial runs how long those that are not stored will take."""
        due, seconds = self._work.missing, 0.0
        rates: dict[str, float] = {}
        for fit in sorted(due, key=lambda fit: -fit.work()):
            if fit.cost_class() not in rates:
                with threadpool_limits(1):
                    rates[fit.cost_class()] = fit.seconds_for_each_work()
            seconds += rates[fit.cost_class()] * fit.work() / (1 if fit.is_timed else worker_count(jobs))
        members = sum(fit.members for fit in due)
        return StudyPlan(len(self.plan.points), len(self._fits), self._work.reused, members, seconds, self.plan.scale)

    def run(self, jobs: int | None, scheduler: Any, progress: Progress | None) -> StudyResult:
        """Run the fits that are not stored, store each as it ends, and return the result of all."""

        def report(done: int) -> None:
            if progress:
                progress(done, len(self._fits))

        finished = self._work.run(partial(_compute, jobs=jobs, scheduler=scheduler), report)
        results = dict(zip(self._fits, finished, strict=True))
        points = tuple(
            PointResult.of(point, fits[0].identity.get("sizes"), [results[fit.key] for fit in fits])
            for point, fits in self.plan.points
        )
        sources = [{"path": path} for path in self.plan.paths]
        record = provenance.record("study", config=self.config.path.name, sources=sources)
        trained = len(self._work.missing)
        return StudyResult(self.config.title, points, self.config.plot.model_dump(), self.plan.scale, trained, record)


def _compute(fits: list[Fit | ToyFit], jobs: int | None, scheduler: Any) -> Generator[Record, None, None]:
    """Yield each fit's result, in the order of `fits`."""
    cores = worker_count(jobs)
    # Timed fits run one at a time and here, or they would disturb each other's clocks.
    workers = 1 if fits[0].is_timed else min(cores, len(fits))
    if fits[0].is_timed and scheduler is not None:
        raise HepadError("the toy's fits are timed, so they run on this machine; leave out the scheduler")
    threads = cores // workers if scheduler is None else 1
    return map_on_workers(partial(_run, threads), fits, jobs=workers, scheduler=scheduler)


def _run(jobs: int, fit: Fit | ToyFit) -> Record:
    with threadpool_limits(1, user_api="blas"):
        return fit.run(jobs)
