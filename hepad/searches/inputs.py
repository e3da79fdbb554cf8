"""All tables of a search, read and checked against each other."""

import logging
import re
import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np

from hepad.core.arrays import Mask
from hepad.core.errors import HepadError, HepadWarning, listing
from hepad.core.events import Events
from hepad.features.kinematics import JET_MASSES
from hepad.features.table import open_table
from hepad.io.source import folded
from hepad.searches.channels import Channel, category_texts
from hepad.searches.config import SearchConfig
from hepad.searches.control import control_table
from hepad.searches.cutflows import ProcessCutFlow
from hepad.searches.eras import Era, check_not_data, data_tables, eras_meant
from hepad.searches.input_checks import InputChecks
from hepad.searches.settings import Settings, template_table
from hepad.searches.simulation import Simulation, read_simulation
from hepad.searches.tables import CONTROL, Loaded, load, load_eras, selected, with_copies_together
from hepad.tables.files import shared_columns, tables_of
from hepad.tables.weights import usual_weight, weights_left_out
from hepad.templates.control import ControlRegion
from hepad.templates.kinds import TEMPLATES
from hepad.templates.template import BackgroundTable, Template

_log = logging.getLogger(__name__)
_EDGE = re.compile(r"(^|_|^[mx])(lo|low|lower|min|hi|high|up|upper|max)(_|$)")


@dataclass(frozen=True)
class Inputs:
    """What a search has read."""

    tables: dict[str, Loaded]  # by role: "data", and where given "template", "sample for toys" and "signal"
    data: Events  # with the features, and then the columns that are only shown
    shown: list[str]  # columns that describe an excess, whichever features are chosen
    template: Template
    toy_sample: Events | None
    checks: InputChecks
    simulation: Simulation | None = None

    @property
    def flags(self) -> dict[str, str]:
        """The faults of the tables that are reasons not to trust the search."""
        doubts = self.simulation.doubts if self.simulation else []
        return self.checks.flags | ({"normalisation": "; ".join(doubts)} if doubts else {})

    @property
    def cutflows(self) -> tuple[ProcessCutFlow, ...]:
        """Those of the data and of each simulated process, in each era."""
        return self.tables["data"].cutflows + (self.simulation.cutflows if self.simulation else ())

    def is_in(self, channel: Channel, events: Events) -> Mask:
        """Mark those of some events of the data that are in a channel."""
        return self.tables["data"].membership.contains(channel, events)

    def data_in(self, channel: Channel) -> Events:
        """Return the data's events in a channel."""
        return self.tables["data"].membership.events_in(channel, self.data)

    def template_in(self, channel: Channel) -> Events | None:
        """Return the rows of the template in a channel, or None if it has none there or is no table."""
        if (table := self.tables.get("template")) is None:
            return None
        if self.simulation is not None:
            events = self.simulation.events_in(channel)
        else:
            events = table.membership.events_in(channel, table.events)
            if not len(events) and isinstance(self.template, ControlRegion):  # it lies beside the category
                events = table.membership.events_in(Channel(era=channel.era), table.events)
        return events if len(events) else None

    def sharing_of(self, channel: Channel) -> float:
        """Return all the data that the template's rows in a channel serve, over the channel's. Eras may share rows."""
        if channel.era is None or "template" not in self.tables:
            return 1.0
        has_own_rows = self.simulation.is_by_era if self.simulation else bool(self.tables["template"].membership.eras)
        if has_own_rows:
            return 1.0
        in_all_eras, own = (self.is_in(one, self.data).sum() for one in (channel._replace(era=None), channel))
        return float(max(in_all_eras, 1) / max(own, 1))


def read_inputs(config: SearchConfig, settings: Settings) -> Inputs:
    """Read the config's tables, and make its template."""
    if config.background:
        check_not_data(config, [background.table for background in config.background], "background")
    data = data_tables(config, settings.eras)
    given = template_table(config)
    template_files = [] if given is None else tables_of(given, config.tree)
    shown = _shown_columns(config, settings, data, template_files)
    columns = tuple(dict.fromkeys([*settings.features, *shown]))
    try:
        tables = {"data": load_eras(data, "data", settings, columns)}
    except HepadError:
        _refuse_bins(data[0][1][0], data[0][0], settings)
        raise
    _check_categories_filled(tables["data"], settings)
    simulation = read_simulation(config, settings, columns, tables["data"]) if config.background else None
    if simulation is not None:
        tables["template"] = simulation.table
    elif template_files:
        tables["template"] = load(template_files, "template", settings, columns, config.weight)
    if has_control := config.control is not None and not config.control_check:
        tables["template"] = control_table(config, settings, tables["data"])
    settings.adapt_to(tables["data"].events.mass, tables["data"].name)
    events = with_copies_together(*tables.values())
    if config.toy_sample is not None:
        files = tables_of(config.toy_sample, config.tree)
        tables["sample for toys"] = load(files, "sample for toys", settings, settings.features, None)
    if config.signal is not None:
        tables["signal"] = _signal(tables_of(config.signal, config.tree), settings)

    _check_values(settings, list(tables.values()))
    _check_independent(tables)
    # The fit counts the variance of any weights. A classifier cannot, and slices have negative and heavy ones.
    tests_weights = simulation is None or bool(settings.windows) or config.has("classifier")
    checks = InputChecks(tables, settings, tests_weights=tests_weights)
    if "template" in tables:
        if tests_weights and settings.scorers:
            _check_negative_weights(events[1], settings)
        template: Template = (ControlRegion if has_control else BackgroundTable)(events[1], settings.sideband)
    elif isinstance(config.template, str):
        template = TEMPLATES[config.template.lower()](settings.sideband)
    else:
        template = config.template

    sample = with_copies_together(tables["sample for toys"])[0] if "sample for toys" in tables else None
    return Inputs(tables, events[0], shown, template, sample, checks, simulation)


def _check_negative_weights(template: Events, settings: Settings) -> None:
    """Warn or refuse once, and not in each of the classifiers' many fits."""
    from hepad.classifiers.base import unsigned_weights

    for policy in dict.fromkeys(scorer.classifier.negative_weights for scorer in settings.scorers):
        unsigned_weights(template.weights, policy)


def filled_categories(config: SearchConfig) -> dict[str, str]:
    """Return those of a config's categories that have any of its data. Other data than the search's may lack some."""
    texts, filled = category_texts(config.category), set()
    settings = Settings(config)
    for era, tables in data_tables(config, settings.eras) if texts else ():
        for part in selected(tables, CONTROL, settings, None, era.preparation):
            filled |= {name for name, is_inside in part.categories.items() if np.any(is_inside & part.used)}
    return {name: text for name, text in texts.items() if name in filled}


def _check_categories_filled(data: Loaded, settings: Settings) -> None:
    for name, expression in settings.categories.items():
        if not any(flow.categories[name].events for flow in data.cutflows):
            cause = f"the category '{name}' is empty, since no selected event passes {expression}"
            raise HepadError(f"{data.name}: {cause}; mend it, or leave it out")


def _refuse_bins(data: Any, era: Era, settings: Settings) -> None:
    """Give a better remedy if the data have no column of masses, but look like a table of bins."""
    with open_table(data, "the data") as table:
        names = list(table.source.columns)
        edges = [name for name in names if _EDGE.search(folded(name))]
        has_mass = table.has(settings.mass) or settings.mass in era.preparation.defined
        if len(edges) == 2 and 3 <= len(names) <= 6 and not has_mass:
            example = ",".join([*edges, *[name for name in names if name not in edges][:1]])
            cause = f"it has no column '{settings.mass}', and its rows seem to be bins"
            remedy = f'name the columns of their edges, counts and any errors, such as `bins="{example}"`'
            raise HepadError(f"{table.name}: {cause}; {remedy}") from None


def _signal(files: list[Any], settings: Settings) -> Loaded:
    weight = usual_weight(files, settings.preparation)
    signal = load(files, "signal", settings, settings.features, weight)
    if weight:
        _log.info("%s: its rows are weighted by '%s'", signal.name, weight)
    name, unused = weights_left_out(files[0], settings.preparation, [weight or "", *settings.features])
    if unused:
        cause = f"the injected signal is not weighted by {listing(unused, most=4)}"
        warnings.warn(f"{name}: {cause}; store its whole weight as the column 'weight'", HepadWarning, stacklevel=2)
    if len(files) > 1:
        cause = f"these {len(files)} files are pooled into one signal, each by its {'weights' if weight else 'rows'}"
        warnings.warn(f"{signal.name}: {cause}; for a limit on each, use 'hepad limit'", HepadWarning, stacklevel=2)
    return signal


def _shown_columns(
    config: SearchConfig, settings: Settings, data: list[tuple[Era, list[Any]]], template_files: list[Any]
) -> list[str]:
    """Return the jet masses, as far as the data and all that serves as their template have them."""
    if not settings.features or (isinstance(config.template, Template) and not config.template.keeps_other_columns):
        return []
    readings = [(tables, era.preparation) for era, tables in data]
    readings.append((template_files, settings.preparation))
    for background in config.background:
        era = eras_meant(background.era, config, settings.eras)[0]
        readings.append((tables_of(background.table, config.tree), era.preparation))
    names = [name for name in JET_MASSES if name != config.mass]
    for tables, preparation in readings:
        names = shared_columns(tables, names, preparation)
    return names


def _check_independent(tables: dict[str, Loaded]) -> None:
    """Rows that are also in the template cancel their own fluctuations, so toys made of them would all be too quiet."""
    for role, most in (("data", 0.5), ("sample for toys", 0.05)):
        if {role, "template"} <= tables.keys() and tables[role].events.names:  # masses alone may agree by rounding
            template = tables["template"]
            if np.isin(tables[role].content_hashes, template.content_hashes).mean() > most:
                raise HepadError(f"{template.name}: it holds events of the {role}; give a template that is independent")


def _check_values(settings: Settings, tables: list[Loaded]) -> None:
    if not settings.has_own_classifier:  # the default one takes any value
        return
    for scorer in settings.scorers:
        from sklearn.utils import get_tags  # slow to load

        if not get_tags(scorer.classifier).input_tags.allow_nan:
            for table in tables:
                for name in scorer.features:
                    if not np.isfinite(table.events.X[:, settings.features.index(name)]).all():
                        cause = f"'{name}' is not finite in some rows, which {scorer.name} cannot take"
                        raise HepadError(f"{table.name}: {cause}; drop those rows, or use another classifier")
