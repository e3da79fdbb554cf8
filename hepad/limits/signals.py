"""Read a simulated signal with its variations, and weight it to the events that 1 fb would give."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from hepad.checks.summary import spread_rows, summarise
from hepad.checks.values import Named, compare_with
from hepad.core.arrays import Floats, Ints
from hepad.core.cutflow import CutFlow
from hepad.core.errors import HepadError, warn_of
from hepad.core.events import Events
from hepad.core.provenance import Record
from hepad.core.regions import Window
from hepad.features.settings import agreed_settings
from hepad.fit.known_peak import Background
from hepad.fit.peak import Peak
from hepad.limits.categories import summed
from hepad.limits.config import LimitConfig, SignalConfig
from hepad.limits.shape import peak_of
from hepad.limits.yields import Yields
from hepad.searches.channels import ALL_EVENTS, Channel, Membership
from hepad.searches.cutflows import ProcessCutFlow, scaled
from hepad.searches.eras import Era
from hepad.searches.normalisation import (
    WHOLE_SAMPLE,
    WHOLE_WEIGHT,
    Total,
    check_files_differ,
    doubt_of_weights,
    doubt_of_yields,
    total_for,
    varied_total,
    weight_for,
)
from hepad.searches.settings import Settings
from hepad.searches.tables import Loaded, load_eras
from hepad.stats.effective import dominance
from hepad.tables.files import tables_of
from hepad.tables.weights import generator_weight

_log = logging.getLogger(__name__)
_SAMPLE_ROWS = 1 << 15
_MOST_ERROR = 0.1  # of the acceptance, relative


class View(NamedTuple):
    """The nominal signal, or one variation of it."""

    table: int  # among the signal's tables
    weights: Floats  # the events that each row stands for, at a cross-section of 1 fb


@dataclass(frozen=True)
class Signal:
    """The first table and the first view are the nominal ones. Then each systematic has two views, down and up."""

    config: SignalConfig
    name: str  # of its files, for messages
    tables: list[Events]
    memberships: list[Membership]  # of each table
    views: list[View]
    systematics: list[str]
    total: Total
    weight: str | None
    sources: list[Record]
    doubts: list[str]  # of its total and its variations
    cutflow: CutFlow
    cutflows: tuple[ProcessCutFlow, ...]  # of each era, for 1 fb
    peak: Peak  # the nominal masses' shape, without events
    copies: int = 1  # of each event, if one sample serves for several eras

    @property
    def nominal(self) -> Events:
        return replace(self.tables[0], weights=self.views[0].weights)

    def acceptance(self, window: Window) -> tuple[float, float]:
        """Return the share ε of the generated weight that is selected in a window, and its error.

        The variance is [(1 − ε)² Σw² of the events that pass + ε² Σw² of those that fail] / (Σw)². The failing events
        that neither the table nor its tree Runs tells of are taken to weigh like the passing ones.
        """
        weights = self.tables[0].between(*window).weights
        share = weights.sum() / self.total.sum_weights
        passing = np.square(weights).sum()
        failing = max(self.total.sum_weights2 - passing, passing * (1 - share) / share, 0) if share > 0 else 0
        variance = (1 - share) ** 2 * passing + share**2 * failing
        return float(share), float(np.sqrt(self.copies * variance) / self.total.sum_weights)

    def flags(self, window: Window) -> dict[str, str]:
        """Return the reasons to doubt the signal's normalisation."""
        flags = {"normalisation": "; ".join(self.doubts)} if self.doubts else {}
        share, error = self.acceptance(window)
        cause = dominance(self.tables[0].weights, self.name)
        if cause or error > _MOST_ERROR * share:
            known = f"its acceptance is {share:.3g} ± {error:.2g}; check the largest weights, or simulate more events"
            flags["uncertain_acceptance"] = f"{cause or f'few events decide the yield of {self.name}'}, so {known}"
        return flags

    def in_window(self, window: Window) -> Floats:
        """Return the events that 1 fb gives in a window, by view."""
        return np.array([weights[window.rows(self.tables[table].mass)].sum() for table, weights in self.views])

    def is_in(self, channel: Channel) -> bool:
        """Tell whether any of the signal is in a channel."""
        return bool(self.views[0].weights[self.memberships[0].contains(channel, self.tables[0])].sum() > 0)

    def yields(
        self,
        cells: Background,
        channel: Channel = ALL_EVENTS,
        categories: Mapping[str, Sequence[Ints]] | None = None,
        count: int = 0,
        scale: float = 1.0,
    ) -> Yields:
        """Return a channel's events in the cells of a fit: all, and those in each of `count` tagged categories.

        `categories` has, under the sample's name, the category of each row of each table. The masses are multiplied by
        `scale`.
        """
        is_whole = cells.category == 0
        low, high = cells.low[is_whole] / scale, cells.high[is_whole] / scale
        in_channel = [own.contains(channel, table) for own, table in zip(self.memberships, self.tables, strict=True)]
        values, variances = [], []
        for category in range(count + 1):
            masks = in_channel
            if category and categories:
                masks = [
                    mask & (own == category) for mask, own in zip(masks, categories[self.config.name], strict=True)
                ]
            values.append([summed(self.tables[k].mass, weights * masks[k], low, high) for k, weights in self.views])
            variances.append(summed(self.tables[0].mass, self.views[0].weights ** 2 * masks[0], low, high))
        return Yields(np.array(values), self.copies * np.array(variances), self.systematics)

    def within(self, window: Window) -> "Signal":
        """Return only the rows in a window."""
        rows = [window.rows(table.mass) for table in self.tables]
        return replace(
            self,
            tables=[table[own] for table, own in zip(self.tables, rows, strict=True)],
            views=[View(table, weights[rows[table]]) for table, weights in self.views],
        )


def read_signal(signal: SignalConfig, config: LimitConfig, settings: Settings, data: Loaded | None, era: Era) -> Signal:
    """Read a signal's tables through the cuts and definitions of an era. `data` is None for a histogram."""
    assert era.luminosity is not None
    tree = config.search.tree
    files = tables_of(signal.table, tree)
    shared = [one for one in config.systematic if one.spurious is None and one.applies_to(era.name)]
    weight = weight_for(signal, files, era.preparation, [text for one in shared for _, text in one.weight or ()])

    def read(tables: Sequence[Any], weight: str | None) -> Loaded:
        loaded = load_eras([(era, tables)], "signal", settings, settings.features, weight)
        files = loaded.files if data is None else data.files + loaded.files
        agreed_settings((file.name, file.settings.for_features(settings.features)) for file in files)
        if not (total := loaded.events.weights.sum()) > 0:
            raise HepadError(f"{loaded.name}: its '{weight}' sums to {total:.3g}, but a signal's must be above 0")
        check_files_differ(loaded)
        return loaded

    nominal = read(files, weight)
    if weight:
        _log.info("%s: its rows are weighted by '%s'", nominal.name, weight)
    generator_weights = None
    if generator := generator_weight(files, era.preparation):
        try:
            generator_weights = (nominal if generator == weight else read(files, generator)).events.weights
        except HepadError:
            if weight and signal.is_total_in_runs:  # otherwise the total does not rest on that column
                raise
    total = total_for(signal, nominal.name, nominal.events.weights, weight, generator_weights, tree)
    if not 0.5 < (median := float(np.median(nominal.events.mass))) / signal.mass < 2:
        cause = f"its mass is given as {signal.mass:g}, but its rows lie near {median:.4g}"
        warn_of([f"{nominal.name}: {cause}; check the unit"])
    if settings.features and data is not None:
        warn_of(doubt.message for doubt in compare_with(_summarised(nominal, settings), _summarised(data, settings)))

    scale = era.luminosity / total.sum_weights
    tables, sources, doubts = [nominal.events], list(nominal.sources), [total.doubt]
    central = nominal.events.weights * scale
    views = [View(0, central)]
    memberships = [nominal.membership]
    for systematic in shared:
        if systematic.weight is None:
            sides = [central * factor for factor in systematic.factors()]
        else:
            where = f"{nominal.name}: '{systematic.name}'"
            sides = [read(files, text).events.weights * scale for _, text in systematic.weight]
            doubt = doubt_of_yields(where, central, sides, WHOLE_WEIGHT)
            if weight:  # if rows are counted, any factor is a whole weight
                doubts.append(doubt_of_weights(where, central, sides) or doubt)
        views += [View(0, side) for side in sides]
    for name, varied_tables in signal.varied.items():
        for _, table in varied_tables:
            varied = read(tables_of(table, tree), weight)
            own_total = varied_total(table, signal, total, weight, tree)
            tables.append(_in_the_same_folds(varied, nominal))
            memberships.append(varied.membership)
            views.append(View(len(tables) - 1, varied.events.weights * (era.luminosity / own_total.sum_weights)))
            sources += varied.sources
            doubts.append(own_total.doubt)
        sides = [view.weights for view in views[-2:]]
        doubts.append(doubt_of_yields(f"{nominal.name}: '{name}'", central, sides, WHOLE_SAMPLE))
    found = list(dict.fromkeys(filter(None, doubts)))
    warn_of(found)

    names = [*(systematic.name for systematic in shared), *signal.varied]
    # The rows that failed a cut are a part of what was generated, even where no tree Runs tells of the rest.
    total = total._replace(sum_weights2=np.fmax(total.sum_weights2, nominal.cutflow.steps["all"].sum_weights2))
    peak = peak_of(nominal.events, nominal.name)
    signal = signal.model_copy(update={"table": None, "varied": {}})  # a worker needs neither
    (flow,) = nominal.cutflows
    title = f"{signal.family or 'Signal'} at {signal.mass:g}, for 1 fb"
    flow = replace(flow, process=title, steps=scaled(flow.steps, scale), categories=scaled(flow.categories, scale))
    return Signal(
        config=signal,
        name=nominal.name,
        tables=tables,
        memberships=memberships,
        views=views,
        systematics=names,
        total=total,
        weight=weight,
        sources=sources,
        doubts=found,
        cutflow=nominal.cutflow,
        cutflows=(flow,),
        peak=peak,
    )


def _summarised(table: Loaded, settings: Settings) -> Named:
    """Summarise a sample of the features, in which another unit or a sentinel would show."""
    rows = spread_rows(len(table.events), _SAMPLE_ROWS)
    columns = dict(zip(settings.features, table.events.X.T, strict=False)) | table.underlying
    return table.name, summarise({name: values[rows] for name, values in columns.items()})


def _in_the_same_folds(varied: Loaded, nominal: Loaded) -> Events:
    """Without ids, an event's fold comes from its values. A varied event then takes the fold of the same row."""
    rows = len(nominal.ids["entry"])
    if "event" in varied.ids or len(varied.ids["entry"]) != rows:
        return varied.events
    keys = np.empty(rows, np.uint64)
    keys[varied.events.rows] = varied.events.keys
    keys[nominal.events.rows] = nominal.events.keys
    return replace(varied.events, keys=keys[varied.events.rows])
