"""One signal from its samples in several eras."""

from collections.abc import Sequence
from dataclasses import replace
from functools import reduce
from operator import add

import numpy as np

from hepad.core.cutflow import CutFlow
from hepad.core.events import Events, concatenated
from hepad.limits.config import LimitConfig, SignalConfig
from hepad.limits.shape import peak_of
from hepad.limits.signals import Signal, View, read_signal
from hepad.limits.yields import view_numbers
from hepad.searches.channels import joined_memberships
from hepad.searches.cutflows import scaled
from hepad.searches.eras import eras_meant
from hepad.searches.normalisation import Total
from hepad.searches.settings import Settings
from hepad.searches.tables import Loaded
from hepad.tables.cutflow import NoRowsError


def read_point(entries: Sequence[SignalConfig], config: LimitConfig, settings: Settings, data: Loaded | None) -> Signal:
    """Read the samples of one family and mass. One that names no era is read for each, with that era's cuts."""
    samples, luminosities, refusals = [], [], []
    for entry in entries:
        for era in eras_meant(entry.era, config.search, settings.eras):
            luminosity = era.luminosity or config.luminosity
            try:
                samples.append(read_signal(entry, config, settings, data, era._replace(luminosity=luminosity)))
                luminosities.append(luminosity)
            except NoRowsError as refusal:  # as below an era's trigger; the point will have a flag
                refusals.append(refusal)
    if not samples:
        raise refusals[0]
    if len(samples) == 1:
        return samples[0]
    return _joined(samples, np.array(luminosities), copies=1 if entries[0].era else len(samples))


def _joined(samples: Sequence[Signal], luminosities: np.ndarray, copies: int) -> Signal:
    """Return one sample, whose acceptance is the mean of the eras' by their luminosities."""
    totals = np.array([sample.total.sum_weights for sample in samples])
    generated = float(totals.sum()) / copies
    factors = luminosities / luminosities.sum() * generated / totals
    names = list(dict.fromkeys(name for sample in samples for name in sample.systematics))

    by_sample = [[sample.views[k] for k in view_numbers(sample.systematics, names)] for sample in samples]

    tables: list[Events] = []
    memberships, views = [], []
    numbers: dict[tuple[int, ...], int] = {}  # of the joined table, by the numbers of its parts
    for own_views in zip(*by_sample, strict=True):
        own_tables = [sample.tables[view.table] for sample, view in zip(samples, own_views, strict=True)]
        own_memberships = [sample.memberships[view.table] for sample, view in zip(samples, own_views, strict=True)]
        rows = [membership.rows for membership in own_memberships]
        key = tuple(view.table for view in own_views)
        if key not in numbers:
            numbers[key] = len(tables)
            pairs = zip(own_tables, factors, strict=True)
            tables.append(concatenated([replace(one, weights=factor * one.weights) for one, factor in pairs], rows))
            memberships.append(joined_memberships(own_memberships))
        weighted = [replace(one, weights=view.weights) for one, view in zip(own_tables, own_views, strict=True)]
        views.append(View(numbers[key], concatenated(weighted, rows).weights))

    flows = [CutFlow(scaled(sample.cutflow.steps, factor)) for sample, factor in zip(samples, factors, strict=True)]
    squares = float(factors**2 @ [sample.total.sum_weights2 for sample in samples])
    name = ", ".join(dict.fromkeys(sample.name for sample in samples))
    return replace(
        samples[0],
        name=name,
        tables=tables,
        memberships=memberships,
        views=views,
        systematics=names,
        total=Total(generated, squares),
        sources=list({repr(source): source for sample in samples for source in sample.sources}.values()),
        doubts=list(dict.fromkeys(doubt for sample in samples for doubt in sample.doubts)),
        cutflow=reduce(add, flows),
        cutflows=tuple(flow for sample in samples for flow in sample.cutflows),
        peak=peak_of(tables[0], name),
        copies=copies,
    )
