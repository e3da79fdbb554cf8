"""Read a simulated signal with its variations, and weight it to the events that 1 fb would give."""

import logging
import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from hepad.checks.summary import spread_rows, summarise
from hepad.checks.values import Named, compare_with
from hepad.core.arrays import Floats
from hepad.core.errors import HepadError, HepadWarning, warn_of
from hepad.core.events import Events
from hepad.core.provenance import Record
from hepad.core.regions import Window
from hepad.features.settings import agreed_settings
from hepad.features.table import WEIGHTS
from hepad.io.inputs import expand, is_paths
from hepad.limits.config import LimitConfig, SignalConfig
from hepad.searches.settings import Settings
from hepad.searches.tables import Loaded, load
from hepad.tables.files import tables_of
from hepad.tables.generated import sum_in_runs
from hepad.tables.weights import signal_weight

_log = logging.getLogger(__name__)
_SAMPLE_ROWS = 1 << 15
_MOST_ACCEPTANCE = 1.25  # scale factors and negative weights can lift it a little above 1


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
    views: list[View]
    systematics: list[str]
    generated: float
    weight: str | None
    sources: list[Record]

    @property
    def nominal(self) -> Events:
        return replace(self.tables[0], weights=self.views[0].weights)

    def histograms(self, edges: Floats, passing: Sequence[Any] | None = None) -> tuple[Floats, float]:
        """Return the yields by view and bin, and the variance of the nominal total. `passing` masks each table."""
        rows = [Window(edges[0], edges[-1]).contains(table.mass) for table in self.tables]
        rows = rows if passing is None else [inside & own for inside, own in zip(rows, passing, strict=True)]
        yields = [np.histogram(self.tables[k].mass[rows[k]], edges, weights=w[rows[k]])[0] for k, w in self.views]
        return np.array(yields), float(np.square(self.views[0].weights[rows[0]]).sum())

    def within(self, window: Window) -> "Signal":
        """Return only the rows in a window."""
        rows = [window.rows(table.mass) for table in self.tables]
        return replace(
            self,
            config=self.config.model_copy(update={"table": None, "varied": {}}),  # a worker needs neither
            tables=[table[own] for table, own in zip(self.tables, rows, strict=True)],
            views=[View(table, weights[rows[table]]) for table, weights in self.views],
        )


def read_signal(own: SignalConfig, config: LimitConfig, settings: Settings, data: Loaded) -> Signal:
    """Read a signal's tables through the search's cuts and definitions."""
    tree = config.search.tree
    is_counted = own.generated is not None and not is_paths(own.generated)  # the tree Runs sums genWeight
    usual = WEIGHTS if is_counted else ("genWeight", "weight")
    weight = own.weight or signal_weight(tables_of(own.table, tree), settings.preparation, usual)
    weight = None if weight == "none" else weight

    def read(table: Any, column: str | None) -> Loaded:
        loaded = load(tables_of(table, tree), "signal", settings, settings.features, column)
        files = (*data.files, *loaded.files)
        agreed_settings((file.name, file.settings.for_features(settings.features)) for file in files)
        if not (total := loaded.events.weights.sum()) > 0:
            raise HepadError(f"{loaded.name}: its '{column}' sums to {total:.3g}, but a signal's must be above 0")
        return loaded

    nominal = read(own.table, weight)
    generated = _generated(own, nominal, weight)
    _check(own, nominal, weight, generated)
    if settings.features:
        warn_of(doubt.message for doubt in compare_with(_summarised(nominal, settings), _summarised(data, settings)))
    scale, tables, sources = config.luminosity / generated, [nominal.events], list(nominal.sources)
    views = [View(0, nominal.events.weights * scale)]
    for one in config.systematic:
        if one.weight is None:
            views += [View(0, views[0].weights * factor) for factor in one.factors()]
        else:
            views += [View(0, read(own.table, column).events.weights * scale) for _, column in one.weight]
    for sides in own.varied.values():
        for _, table in sides:
            tables.append(_in_the_same_folds(varied := read(table, weight), nominal))
            views.append(View(len(tables) - 1, varied.events.weights * scale))
            sources += varied.sources
    names = [*(one.name for one in config.systematic), *own.varied]
    for k, view in enumerate(views[1:]):
        if not 0.1 <= (ratio := view.weights.sum() / views[0].weights.sum()) <= 10:
            remedy = "a variation must be the whole sample, with the whole weight and not a factor on it"
            raise HepadError(f"{nominal.name}: '{names[k // 2]}' multiplies its yield by {ratio:.3g}; {remedy}")
    return Signal(own, nominal.name, tables, views, names, generated, weight, sources)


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


def _generated(own: SignalConfig, table: Loaded, weight: str | None) -> float:
    if own.generated is not None and not is_paths(own.generated):
        return float(own.generated)
    if own.generated is None:  # a table that hepad made names the files that it came from
        paths = list(dict.fromkeys(source.get("path", "") for source in table.sources))
    else:
        paths = [file.path for file in expand(own.generated)]
    branch = "genEventSumw" if weight else "genEventCount"
    try:
        total = sum_in_runs(paths, branch)
    except HepadError as error:
        cause = f"its generated total is not given, and cannot be read ({str(error).partition(';')[0]})"
        raise HepadError(f"{table.name}: {cause}; give `generated`, a number or its NanoAOD files") from None
    if not 0 < total < np.inf:
        raise HepadError(f"{table.name}: {branch} sums to {total:g} in the tree Runs; give `generated` as a number")
    _log.info("%s: %.6g generated, from Runs/%s", table.name, total, branch)
    return total


def _check(own: SignalConfig, table: Loaded, weight: str | None, generated: float) -> None:
    events, counted = table.events, f"sum of '{weight}'" if weight else "number of events"
    if (total := events.weights.sum()) > (_MOST_ACCEPTANCE if weight else 1) * generated:
        cause = f"its {counted} is {total:.6g}, more than the {generated:.6g} generated"
        raise HepadError(f"{table.name}: {cause}; give the {counted} before any cut")
    if weight:
        _log.info("%s: its rows are weighted by '%s'", table.name, weight)
        if generated % 1 == 0 and generated >= len(events) > 2 * np.abs(events.weights).sum():
            cause = (
                f"generated = {generated:g} looks like a number of events, but its rows weigh {total / len(events):.3g}"
            )
            message = f"{table.name}: {cause} on average; give the {counted} before any cut"
            warnings.warn(message, HepadWarning, stacklevel=2)
    if not 0.5 < (median := float(np.median(events.mass))) / own.mass < 2:
        message = f"{table.name}: its mass is given as {own.mass:g}, but its rows lie near {median:.4g}; check the unit"
        warnings.warn(message, HepadWarning, stacklevel=2)
