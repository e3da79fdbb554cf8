"""All tables of a search, read and checked against each other."""

import logging
import re
import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np

from hepad.core.errors import HepadError, HepadWarning, listing
from hepad.core.events import Events
from hepad.features.kinematics import JET_MASSES
from hepad.features.table import open_table
from hepad.io.source import folded
from hepad.searches.config import SearchConfig
from hepad.searches.control import control_table
from hepad.searches.input_checks import InputChecks
from hepad.searches.settings import Settings, template_table
from hepad.searches.tables import Loaded, load, with_copies_together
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

    @property
    def flags(self) -> dict[str, str]:
        """The faults of the tables that are reasons not to trust the search."""
        return self.checks.flags


def read_inputs(config: SearchConfig, settings: Settings) -> Inputs:
    """Read the config's tables, and make its template."""
    given = {"data": config.table, "template": template_table(config)}
    main = {role: tables_of(own, config.tree) for role, own in given.items() if own is not None}
    shown = _shown_columns(config, settings, [one for own in main.values() for one in own]) if settings.features else []
    columns = tuple(dict.fromkeys([*settings.features, *shown]))
    try:
        tables = {role: load(own, role, settings, columns, config.weight) for role, own in main.items()}
    except HepadError:
        _refuse_bins(main["data"][0], settings)
        raise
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
    checks = InputChecks(tables, settings)
    if "template" in tables:
        from hepad.classifiers.base import unsigned_weights

        for policy in dict.fromkeys(scorer.classifier.negative_weights for scorer in settings.scorers):
            unsigned_weights(events[1].weights, policy)  # warns or refuses once, and not in each of the many fits
        template: Template = (ControlRegion if has_control else BackgroundTable)(events[1], settings.sideband)
    elif isinstance(config.template, str):
        template = TEMPLATES[config.template.lower()](settings.sideband)
    else:
        template = config.template

    sample = with_copies_together(tables["sample for toys"])[0] if "sample for toys" in tables else None
    return Inputs(tables, events[0], shown, template, sample, checks)


def _refuse_bins(data: Any, settings: Settings) -> None:
    """Give a better remedy if the data have no column of masses, but look like a table of bins."""
    with open_table(data, "the data") as table:
        names = list(table.source.columns)
        edges = [name for name in names if _EDGE.search(folded(name))]
        has_mass = table.has(settings.mass) or settings.mass in settings.preparation.defined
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


def _shown_columns(config: SearchConfig, settings: Settings, tables: list[Any]) -> list[str]:
    if isinstance(config.template, Template) and not config.template.keeps_other_columns:
        return []
    return shared_columns(tables, [name for name in JET_MASSES if name != config.mass], settings.preparation)


def _check_independent(tables: dict[str, Loaded]) -> None:
    """Rows that are also in the template cancel their own fluctuations, so toys made of them would all be too quiet."""
    for role, most in (("data", 0.5), ("sample for toys", 0.05)):
        if {role, "template"} <= tables.keys() and tables[role].events.names:  # masses alone may agree by rounding
            template = tables["template"]
            if np.isin(tables[role].content_hashes, template.content_hashes).mean() > most:
                raise HepadError(f"{template.name}: it holds events of the {role}; give a template that is independent")


def _check_values(settings: Settings, tables: list[Loaded]) -> None:
    for scorer in settings.scorers:
        from sklearn.utils import get_tags  # slow to load, and a search without features has no scorer

        if not get_tags(scorer.classifier).input_tags.allow_nan:
            for table in tables:
                for name in scorer.features:
                    if not np.isfinite(table.events.X[:, settings.features.index(name)]).all():
                        cause = f"'{name}' is not finite in some rows, which {scorer.name} cannot take"
                        raise HepadError(f"{table.name}: {cause}; drop those rows, or use another classifier")
