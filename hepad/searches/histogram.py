"""The search of a histogram, which has a spectrum but no events."""

import numpy as np

from hepad.core import provenance
from hepad.core.cutflow import Count, CutFlow
from hepad.core.errors import HepadError
from hepad.core.events import Events, digest_of
from hepad.fit.density import as_counts
from hepad.io.histogram import Histogram
from hepad.searches.config import SearchConfig
from hepad.searches.config_file import config_text
from hepad.searches.defaults import check_effects
from hepad.searches.labels import labels_of, with_title_as_label
from hepad.searches.preparation import recorded
from hepad.searches.result import SearchRecord, fingerprint_of
from hepad.searches.settings import NO_FEATURES, Settings, template_table
from hepad.searches.shape import given_shape
from hepad.searches.spectrum.statistic import SpectrumSearch
from hepad.searches.statistic import Findings
from hepad.searches.tables import load
from hepad.tables.files import tables_of


def without_features(config: SearchConfig, histogram: Histogram) -> SearchConfig:
    """Return the config for a search in which the data or the template is this histogram."""
    if config.features is not None and Settings(config).features:
        raise HepadError(f"{histogram.name}: a histogram has no features; leave out `features=`, or give a table")
    if config.statistics:
        raise HepadError(f"{histogram.name}: your own statistics need events, which a histogram has not; give a table")
    return config.changed(features=NO_FEATURES)


def _content_of(background: Events | Histogram | None) -> object:
    """Return what stands for the template's values in a fingerprint."""
    if isinstance(background, Events):
        return digest_of(background)
    return None if background is None else [background.edges, background.values]


def refuse_rows_options(config: SearchConfig, data: Histogram) -> None:
    """Refuse cuts and definitions for a histogram."""
    if given := recorded(config):
        raise HepadError(f"{data.name}: a histogram has no rows, so `{next(iter(given))}=` cannot apply; give a table")


def cutflow_of_bins(data: Histogram) -> CutFlow:
    """Return a histogram's events, as a cut flow of one step."""
    counted = as_counts(data)
    total, variance = counted.values.sum(), counted.variances.sum()
    return CutFlow({"all": Count(round(total**2 / variance), total, variance)})


def search_histogram(config: SearchConfig, data: Histogram, reference: Histogram | None) -> SearchRecord:
    """Search the spectrum in a histogram. The template may be the `reference` histogram, or a table."""
    refuse_rows_options(config, data)
    settings = Settings(config)
    filled = np.flatnonzero(data.values)
    edges = data.edges[filled[0] : filled[-1] + 2]
    settings.adapt_to(np.sort(np.r_[edges, (edges[1:] + edges[:-1]) / 2] if config.range else edges), data.name)
    check_effects(config, settings)
    background: Events | Histogram | None = reference
    others = {} if reference is None else {"template": reference.sources}
    if reference is None and (table := template_table(config)) is not None:
        rows = load(tables_of(table, config.tree), "template", settings, (), config.weight)
        background, others = rows.events, {"template": rows.sources}

    shape = given_shape(config, settings)
    found = Findings()
    if not settings.blind:
        found = SpectrumSearch(settings, background, shape.line_shape).find_in(data)
    more = {"range": settings.range, "resolution": settings.resolution, "weight": config.weight}
    more |= settings.of_the_fit()
    mass = (data.label or "mass") if config.mass == SearchConfig.model_fields["mass"].default else config.mass
    labelled = {"mass": mass, "labels": with_title_as_label(config.labels, mass)}
    labels = labels_of(config.model_copy(update=labelled), (), float(np.median(edges)))
    record = provenance.record(
        "search",
        settings=settings.deciding() | more,
        sources=data.sources,
        other_sources=others | shape.sources,
        jets=None,
    )
    return SearchRecord(
        mass=mass,
        range=settings.range,
        blind=settings.blind,
        candidates=tuple(sorted(found.candidates, key=lambda candidate: candidate.log_p)),
        flags=found.flags,
        scores=None,
        cutflow=cutflow_of_bins(data),
        labels=labels,
        config=config_text(config, settings),
        provenance=record,
        fingerprint=fingerprint_of(record, [data.edges, data.values, _content_of(background)]),
        **found.details,
    )
