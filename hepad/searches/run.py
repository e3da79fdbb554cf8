"""From an unlabelled table to a result: the stages of a search, in order."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np

from hepad.core import provenance
from hepad.core.arrays import Columns
from hepad.core.errors import HepadError
from hepad.core.events import digest_of, with_features
from hepad.core.forks import prepare_aside
from hepad.core.provenance import Record
from hepad.io.histogram import Histogram, histogram_of
from hepad.searches.blinding import blinded_inputs
from hepad.searches.candidate import Candidate
from hepad.searches.channels import Channel
from hepad.searches.config import SearchConfig
from hepad.searches.config_file import config_text
from hepad.searches.defaults import check_effects, with_default_features
from hepad.searches.fit_records import RegionSpectrum
from hepad.searches.histogram import search_histogram, without_features
from hepad.searches.inputs import Inputs, read_inputs
from hepad.searches.labels import labels_of
from hepad.searches.peaks import experiment_in, find_peaks
from hepad.searches.preparation import recorded
from hepad.searches.regions.tracking import load_regressor
from hepad.searches.result import SearchRecord, fingerprint_of
from hepad.searches.settings import Settings, given_for, template_table
from hepad.searches.shape import GivenShape, given_shape
from hepad.searches.statistic import Experiment, Findings
from hepad.searches.tables import ROW_HASH
from hepad.searches.views.regions import Part, backgrounds_of, comparison_near, region_views
from hepad.searches.views.stacks import stacks_of
from hepad.searches.windows.flags import unconfirmed_windows
from hepad.searches.windows.plan import without_thin_windows
from hepad.searches.windows.statistic import WindowCounts
from hepad.searches.workers import Progress, Workers
from hepad.templates.control import ControlRegion

_OTHER_ROLES = {"template": "template", "sample for toys": "toy_sample", "signal": "signal"}  # with their JSON keys


def run_search(config: SearchConfig, progress: Progress | None = None) -> SearchRecord:
    """Read the inputs, let each statistic search them, and gather what they found."""
    if config.signal is None and (idle := given_for(config, "signal")):
        raise HepadError(f"`{idle[0]}=` needs a signal to inject; give `signal=`")
    table = template_table(config)
    reference = None if table is None else histogram_of(table, config.tree, "template", config.bins)
    if reference is not None and (config.era or config.category):
        raise HepadError(f"{reference.name}: a histogram has no eras or categories; give the template as a table")
    if reference is not None and config.weight is not None:
        raise HepadError(f"{reference.name}: a histogram has no column of weights; leave out `weight=`")
    if (histogram := histogram_of(config.table, config.tree, "data", config.bins)) is not None:
        return search_histogram(without_features(config, histogram), histogram, reference)
    config = with_default_features(config) if reference is None else without_features(config, reference)
    settings = Settings(config)
    if settings.features:
        prepare_aside(load_regressor)
    inputs = read_inputs(config if reference is None else config.model_copy(update={"template": "morph"}), settings)
    check_effects(config, settings)
    labels = labels_of(config, inputs.data.names, float(np.median(inputs.data.mass)))
    workers = Workers(config.jobs, config.output, config.scheduler, progress)
    shape = given_shape(config, settings)
    record = _provenance(config, settings, inputs, reference, shape)
    fingerprint = fingerprint_of(record, _contents(inputs, reference))
    flags = inputs.flags
    stacks = tuple(stacks_of(inputs.tables["data"], inputs.simulation, settings)) if inputs.simulation else ()
    if settings.blind:
        from hepad.searches.regions.statistic import feature_flags  # its kernels are slow to load

        flags |= feature_flags(inputs.data, settings)  # the stand-in's features do not tell the mass
        inputs = blinded_inputs(inputs, settings, settings.range, settings.windows)
    experiment = Experiment(with_features(inputs.data, settings.features), inputs.template, (settings.seed,))

    counted, skipped = without_thin_windows(experiment, settings)
    findings = [WindowCounts(counted, inputs, workers).find(experiment)] if counted.windows else []
    findings += find_peaks(experiment, settings, inputs, workers, config.statistics, reference, shape.line_shape)

    candidates = [inputs.checks.judged(candidate) for found in findings for candidate in found.candidates]
    flags |= skipped | {name: text for found in findings for name, text in found.flags.items()}
    details = {name: value for found in findings for name, value in found.details.items()}
    candidates.sort(key=lambda candidate: candidate.log_p)
    spectra = details.pop("region_spectra", [])
    if settings.features:
        views = _views(experiment, settings, inputs, candidates, findings, spectra, compare=not counted.windows)
        details = views | details
    return SearchRecord(
        mass=settings.mass,
        range=settings.range,
        blind=settings.blind,
        candidates=tuple(candidates),
        flags=flags | unconfirmed_windows(details.get("windows", ()), candidates),
        scores=None if settings.blind else _in_input_order(inputs, findings),
        cutflow=inputs.tables["data"].cutflow,
        cutflows=inputs.cutflows,
        stacks=stacks,
        labels=labels,
        config=config_text(config, settings),
        provenance=record,
        fingerprint=fingerprint,
        **details,
    )


def _views(
    experiment: Experiment,
    settings: Settings,
    inputs: Inputs,
    candidates: Sequence[Candidate],
    findings: Sequence[Findings],
    spectra: Sequence[tuple[Candidate, RegionSpectrum]],
    *,
    compare: bool,
) -> dict[str, Any]:
    """Return the histograms of the candidates. If there is no best window to `compare` in, the first one stands in."""
    columns = {name: values for found in findings for name, values in found.columns.items()}

    @cache
    def part(category: str | None) -> Part:
        channel = Channel(category=category)
        own, is_inside = experiment_in(channel, experiment, inputs), inputs.is_in(channel, experiment.data)
        own_columns = columns if category is None else {name: values[is_inside] for name, values in columns.items()}
        return Part(own.data, backgrounds_of(own, settings), own_columns)

    return {
        "regions": region_views(candidates, spectra, part, settings.mass, inputs.tables["data"].ids),
        "comparison": comparison_near(candidates, experiment.data, part(None).backgrounds) if compare else None,
    }


def _in_input_order(inputs: Inputs, findings: Sequence[Findings]) -> Columns:
    """Return the ids and all statistics' columns with a row for each input row. Unused rows get NaN, or -1."""
    data = inputs.tables["data"]
    columns = dict(data.ids)
    columns[ROW_HASH] = np.zeros(len(columns["entry"]), np.uint64)
    columns[ROW_HASH][data.events.rows] = data.content_hashes
    for name, masks in (("era_index", data.membership.eras), ("category_index", data.membership.categories)):
        if masks:
            columns[name] = np.select(list(masks.values()), range(len(masks)), -1).astype(np.int32)
    for found in findings:
        for name, values in found.columns.items():
            columns[name] = np.full(len(columns["entry"]), np.nan if values.dtype.kind == "f" else -1, values.dtype)
            columns[name][inputs.data.rows] = values
    return columns


def _contents(inputs: Inputs, reference: Histogram | None) -> list[Any]:
    """Return hashes of the data and the template. The last digits of a weight depend on the processor."""
    tables = [inputs.tables[role].events for role in ("data", "template") if role in inputs.tables]
    digests = [digest_of(replace(events, weights=events.weights.astype(np.float32))) for events in tables]
    return digests if reference is None else [*digests, reference.edges, reference.values]


def _provenance(
    config: SearchConfig, settings: Settings, inputs: Inputs, reference: Histogram | None, shape: GivenShape
) -> Record:
    more = {"template": inputs.template.name, "toys": settings.toys, "weight": config.weight, "sqrt_s": settings.sqrt_s}
    more |= {"range": settings.range, "resolution": settings.resolution} | settings.of_the_fit() | recorded(config)
    if isinstance(inputs.template, ControlRegion):
        more["control_cutflow"] = inputs.tables["template"].cutflow.to_json()
    others = {key: inputs.tables[role].sources for role, key in _OTHER_ROLES.items() if role in inputs.tables}
    if reference is not None:
        more["template"], others["template"] = "histogram", reference.sources
    return provenance.record(
        "search",
        settings=settings.deciding(with_classifiers=bool(settings.windows)) | more,
        sources=inputs.tables["data"].sources,
        other_sources=others | shape.sources,
        jets=inputs.tables["data"].jets,
    )
