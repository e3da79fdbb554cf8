"""From an unlabelled table to a result: the stages of a search, in order."""

import inspect
import os
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from hepad.core import provenance
from hepad.core.arrays import Columns
from hepad.core.errors import HepadError
from hepad.core.events import with_features
from hepad.core.provenance import Record
from hepad.features.preparation import Cuts, Definitions
from hepad.io.histogram import Histogram, histogram_of
from hepad.searches.candidate import Candidate
from hepad.searches.config import SearchConfig
from hepad.searches.config_file import config_text
from hepad.searches.control import checked
from hepad.searches.defaults import check_effects, with_default_features
from hepad.searches.histogram import search_histogram, without_features
from hepad.searches.inputs import Inputs, read_inputs
from hepad.searches.labels import labels_of
from hepad.searches.peaks import find_peaks
from hepad.searches.preparation import recorded
from hepad.searches.result import SearchResult
from hepad.searches.settings import Settings, template_table
from hepad.searches.statistic import Experiment, Findings, Statistic
from hepad.searches.views.regions import backgrounds_of, comparison_near, region_views
from hepad.searches.windows.flags import unconfirmed_windows
from hepad.searches.windows.plan import without_thin_windows
from hepad.searches.windows.statistic import WindowCounts
from hepad.searches.workers import Progress, Workers
from hepad.templates.control import ControlRegion

_OTHER_ROLES = {"template": "template", "sample for toys": "toy_sample", "signal": "signal"}  # with their JSON keys


def search(
    table: Any,
    *,
    features: str | Iterable[Any] | None = None,
    classifier: Any = None,
    members: int | None = None,
    template: Any = None,
    weight: str | None = None,
    control: str | None = None,
    control_check: bool | None = None,
    cut: Cuts | None = None,
    define: Definitions | None = None,
    jets: str | None = None,
    jet_mass: str | None = None,
    jet_cut: Cuts | None = None,
    unit: str | None = None,
    mass: str | None = None,
    range: Sequence[float] | None = None,
    resolution: float | None = None,
    windows: Iterable[Sequence[float]] | None = None,
    sideband: float | None = None,
    folds: int | None = None,
    efficiencies: Iterable[float] | None = None,
    statistics: Iterable[Statistic] | None = None,
    toys: int | None = None,
    toy_sample: Any = None,
    signal: Any = None,
    strengths: Iterable[float] | None = None,
    repeats: int | None = None,
    blind: bool | None = None,
    sqrt_s: float | None = None,
    experiment: str | None = None,
    luminosity: float | None = None,
    labels: Mapping[str, str] | Iterable[str] | None = None,
    tree: str | None = None,
    seed: int | None = None,
    output: str | os.PathLike[str] | None = None,
    jobs: int | None = None,
    scheduler: Any = None,
    progress: Progress | None = None,
) -> SearchResult:
    """Search a table for a resonance: a peak in `mass` whose events may differ from the background in `features`.

    A table is a path, a glob, a list of those, awkward records, a dict of arrays or a DataFrame. In place of the data
    you can give a `SearchConfig`, and the keywords then replace its settings. A keyword that is None keeps the
    config's value, or the default.

    Parameters
    ----------
    {settings}
    progress
        A function that is called with the number of finished steps and their total so far.

    Returns
    -------
    The `SearchResult`. Its method `write` makes the report and the other files.

    Examples
    --------
    A hundred events peak at 3500 GeV, and all have a feature near 2.

    >>> import hepad, numpy as np
    >>> rng = np.random.default_rng(0)
    >>> mjj = np.r_[2600 + rng.exponential(700, 10_000), rng.normal(3500, 100, 100)]
    >>> x = np.r_[rng.normal(0, 1, 10_000), rng.normal(2.5, 0.1, 100)]
    >>> result = hepad.search({"mjj": mjj, "x": x}, features="x", windows=[(3300, 3700)], members=3)
    >>> result.best.local_z > 5
    True
    """
    keywords = {name: value for name, value in locals().items() if name not in ("table", "progress")}
    given = dict(table) if isinstance(table, SearchConfig) else {"table": table}
    config = SearchConfig(**given | {name: value for name, value in keywords.items() if value is not None})
    result = run_search(config, progress)
    return checked(result, config, lambda own: run_search(own, progress)) if config.control_check else result


_SETTINGS = inspect.cleandoc(SearchConfig.__doc__ or "").partition("----------\n")[2]
search.__doc__ = inspect.cleandoc(search.__doc__ or "").replace("{settings}", _SETTINGS)


def run_search(config: SearchConfig, progress: Progress | None = None) -> SearchResult:
    """Read the inputs, let each statistic search them, and gather what they found."""
    table = template_table(config)
    reference = None if table is None else histogram_of(table, config.tree, "template")
    if reference is not None and config.weight is not None:
        raise HepadError(f"{reference.name}: a histogram has no column of weights; leave out `weight=`")
    if (histogram := histogram_of(config.table, config.tree, "data")) is not None:
        return search_histogram(without_features(config, histogram), histogram, reference)
    config = with_default_features(config) if reference is None else without_features(config, reference)
    settings = Settings(config)
    inputs = read_inputs(config if reference is None else config.model_copy(update={"template": "morph"}), settings)
    check_effects(config, settings)
    labels = labels_of(config, inputs.data.names, float(np.median(inputs.data.mass)))
    workers = Workers(config.jobs, config.output, config.scheduler, progress)
    experiment = Experiment(with_features(inputs.data, settings.features), inputs.template, (settings.seed,))

    counted, skipped = without_thin_windows(experiment, settings)
    findings = [WindowCounts(counted, inputs, workers).find(experiment)] if counted.windows else []
    findings += find_peaks(experiment, settings, inputs, workers, config.statistics, reference)

    candidates = [inputs.checks.judged(candidate) for found in findings for candidate in found.candidates]
    flags = inputs.flags | skipped | {name: text for found in findings for name, text in found.flags.items()}
    details = {name: value for found in findings for name, value in found.details.items()}
    candidates.sort(key=lambda candidate: candidate.log_p)
    if settings.features:
        details = _views(experiment, settings, inputs, candidates, findings, compare=not counted.windows) | details
    return SearchResult(
        mass=settings.mass,
        range=settings.range,
        blind=settings.blind,
        candidates=tuple(candidates),
        flags=flags | unconfirmed_windows(details.get("windows", ()), candidates),
        scores=None if settings.blind else _in_input_order(inputs, findings),
        cutflow=inputs.tables["data"].cutflow,
        labels=labels,
        config=config_text(config, settings),
        provenance=_provenance(config, settings, inputs, reference),
        **details,
    )


def _views(
    experiment: Experiment,
    settings: Settings,
    inputs: Inputs,
    candidates: Sequence[Candidate],
    findings: Sequence[Findings],
    *,
    compare: bool,
) -> dict[str, Any]:
    """Return the histograms of the candidates. If there is no best window to `compare` in, the first one stands in."""
    data, backgrounds = experiment.data, backgrounds_of(experiment, settings)
    columns = {name: values for found in findings for name, values in found.columns.items()}
    return {
        "regions": region_views(candidates, data, backgrounds, settings.mass, inputs.tables["data"].ids, columns),
        "comparison": comparison_near(candidates, data, backgrounds) if compare else None,
    }


def _in_input_order(inputs: Inputs, findings: Sequence[Findings]) -> Columns:
    """Return the ids and all statistics' columns with a row for each input row. Unused rows get NaN, or -1."""
    columns = dict(inputs.tables["data"].ids)
    for found in findings:
        for name, values in found.columns.items():
            columns[name] = np.full(len(columns["entry"]), np.nan if values.dtype.kind == "f" else -1, values.dtype)
            columns[name][inputs.data.rows] = values
    return columns


def _provenance(config: SearchConfig, settings: Settings, inputs: Inputs, reference: Histogram | None) -> Record:
    more = {"template": inputs.template.name, "toys": settings.toys, "weight": config.weight, "sqrt_s": settings.sqrt_s}
    more |= {"range": settings.range, "resolution": settings.resolution} | recorded(config)
    if isinstance(inputs.template, ControlRegion):
        more["control_cutflow"] = inputs.tables["template"].cutflow.to_json()
    others = {key: inputs.tables[role].sources for role, key in _OTHER_ROLES.items() if role in inputs.tables}
    if reference is not None:
        more["template"], others["template"] = "histogram", reference.sources
    return provenance.record(
        "search",
        settings=settings.deciding() | more,
        sources=inputs.tables["data"].sources,
        other_sources=others,
        jets=inputs.tables["data"].jets,
    )
