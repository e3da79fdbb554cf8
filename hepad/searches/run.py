"""From an unlabelled table to a global p-value."""

import math
import os
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from hepad.core import provenance
from hepad.core.errors import HepadError
from hepad.core.regions import Window
from hepad.searches.findings import describe
from hepad.searches.flags import flags_of
from hepad.searches.injection import Injector, injection_of
from hepad.searches.inputs import read_inputs
from hepad.searches.result import SearchResult
from hepad.searches.scan import blinded, check_windows, planned_windows, summarise
from hepad.searches.settings import MAX_TOYS, TEMPLATES, Settings, candidates_of, scan_windows
from hepad.searches.toys import Calibration, Toys
from hepad.searches.work import Work


def search(
    table: Any,
    *,
    features: str | Iterable[Any] = "baseline",
    classifier: Any = "anomaly",
    members: int | None = None,
    template: Any = "morph",
    mass: str = "mjj",
    windows: Iterable[Sequence[float]] | None = None,
    sideband: float | None = None,
    folds: int = 5,
    efficiencies: Iterable[float] = (1e-2, 1e-3, 1e-4),
    toys: int = 0,
    toy_sample: Any = None,
    signal: Any = None,
    strengths: Iterable[float] = (0.5, 1, 1.5, 2, 3, 4),
    repeats: int = 5,
    blind: bool = False,
    weight: str | None = None,
    sqrt_s: float = 13000.0,
    tree: str | None = None,
    seed: int = 0,
    output: str | os.PathLike[str] | None = None,
    jobs: int | None = None,
    scheduler: Any = None,
    progress: Callable[[int, int | None], object] | None = None,
) -> SearchResult:
    """Search a table for a resonance in `mass` whose events differ from the background's in their `features`.

    Tables are paths, or awkward records, dicts of arrays or DataFrames. `label` is never read. With toys or a signal
    and more than one job it starts processes, so a script needs `if __name__ == "__main__":`.

    Parameters
    ----------
    features, classifier
        Features as in `train`, and one of hepad's classifiers or a kind's name. Given a list of lists of features, or
        a list of classifiers, ARGOS picks one pair for each window.
    members, folds
        The size of each ensemble, if not the classifier's own, and the number of parts that are scored in turn.
    template
        "morph", "sidebands", or a table of background with the same columns, whose weights `weight` names.
    windows, sideband
        Pairs (low, high); by default nine of 400 GeV, centred at 3100 to 3900. A sideband is half a window wide.
    efficiencies
        The working points, as the share of the template that passes.
    toys, toy_sample
        The number of pseudo-experiments, and a large table of background to draw them from instead of the data.
    signal, strengths, repeats
        A table of signal to inject at these S/√B, that many times each, for the sensitivity and a limit.
    blind
        Give the flags and the expected sensitivity, but no count after a cut.
    sqrt_s
        The collision energy, for the dijet function.
    output
        A folder in which each finished toy and injection is kept, so that no later run repeats it.
    tree, seed, jobs
        As for the command.
    progress
        Called with the number of finished windows, toys and injections, and their total.
    scheduler
        A Dask scheduler's address, or a `dask.distributed.Client`, for the toys and injections.
    """
    spans = scan_windows(3100, 3900, 100, 400) if windows is None else tuple(dict.fromkeys(map(Window.of, windows)))
    settings = Settings(
        mass=mass,
        windows=spans,
        sideband=min((w.high - w.low for w in spans), default=0) / 2 if sideband is None else float(sideband),
        folds=folds,
        efficiencies=tuple(sorted(set(map(float, efficiencies)), reverse=True)),
        template=template.lower() if isinstance(template, str) and template.lower() in TEMPLATES else "table",
        candidates=candidates_of(features, classifier, members),
        seed=seed,
    )
    strengths = sorted(set(map(float, strengths)))
    _check(toys, strengths, repeats, sqrt_s)
    for name, given in (("a sample for toys", toy_sample), ("a scheduler", scheduler)):
        if given is not None and not toys and signal is None:
            raise HepadError(f"{name} is of no use without toys or a signal; give --toys 100")
    inputs = read_inputs(settings, table, template, toy_sample, signal, weight, tree)
    planned = planned_windows(inputs.observed, settings, inputs.names)
    generator = Toys.of(inputs.observed, planned, settings, inputs.toy_sample)
    if inputs.toy_sample is not None:
        check_windows(
            generator.experiment(1, 0), planned, settings, inputs.names | {"data": inputs.names["sample for toys"]}
        )
    injector = inputs.signal and Injector.of(generator, inputs.signal.events, inputs.signal.name, strengths)
    tasks = [(repeat, amount) for amount in (injector.amounts if injector else ()) for repeat in range(repeats)]
    work = Work(output, jobs, scheduler, progress, total=len(planned) + toys + len(tasks))

    trained = dict(zip(planned, work.scan(generator.observed, planned, settings), strict=True))
    results = summarise(planned, trained.values(), settings)
    best = None if blind else max(results, key=lambda result: result.local_z or 0.0)
    largest_z = [max(map(max, z)) for z in work.resumed("toys", generator, range(toys))]
    calibration = Calibration.of(generator.method, largest_z, best.local_z if best else None) if toys else None
    flags = flags_of(results, inputs.copied, generator, calibration, blind=blind)
    if blind:
        results = blinded(results, lambda window: trained[window][0].counts, settings)
    injection = None
    if injector:
        own = next(result for result in results if result.window == injector.window)
        injection = injection_of(injector, work.resumed("injections", injector, tasks), own)
    record = provenance.record(
        "search",
        settings=settings.to_json() | {"toys": toys, "weight": weight, "sqrt_s": sqrt_s},
        sources=inputs.data.sources,
        other_sources=inputs.other_sources,
        jets=inputs.data.jets,
    )
    found = describe(inputs, settings, results, best, trained, generator.span, sqrt_s, jobs)
    return SearchResult(
        mass=mass,
        windows=tuple(results),
        best=best,
        toys=calibration,
        flags=flags,
        injection=injection,
        cutflow=inputs.data.cutflow,
        provenance=record,
        **found._asdict(),
    )


def _check(toys: int, strengths: Sequence[float], repeats: int, sqrt_s: float) -> None:
    if not 0 <= toys <= MAX_TOYS:
        raise HepadError(f"the number of toys must be from 0 to {MAX_TOYS:,}, not {toys}")
    if not (1 <= len(strengths) <= 100 and all(0 < value < 1e4 for value in strengths) and 1 <= repeats <= 1000):
        raise HepadError("an injection takes 1 to 100 strengths between 0 and 10,000, and 1 to 1,000 repeats")
    if not 0 < sqrt_s < math.inf:
        raise HepadError(f"the collision energy must be above 0, not {sqrt_s}")
