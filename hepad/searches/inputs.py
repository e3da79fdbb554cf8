"""All tables of a search, read and checked against each other."""

import os
from typing import Any, NamedTuple

import numpy as np

from hepad.classifiers.base import unsigned_weights
from hepad.core.errors import HepadError, suggestion
from hepad.core.provenance import Record
from hepad.features.kinematics import JET_MASSES
from hepad.features.table import agreed_jets
from hepad.searches.counting import Experiment
from hepad.searches.events import Events, Loaded, load, shared_columns, tables_of, with_copies_together
from hepad.searches.settings import TEMPLATES, Settings

_COPIES = 0.01
_OTHER_ROLES = {"template": "template", "sample for toys": "toy_sample", "signal": "signal"}  # with their JSON keys


class Inputs(NamedTuple):
    observed: Experiment
    data: Loaded
    columns: tuple[str, ...]  # the features, then those that are only shown
    shown: list[int]  # always, whichever features are chosen
    names: dict[str, str]  # of the tables, by role
    copied: dict[str, int]  # the rows that repeat others, for the roles that have many
    toy_sample: Events | None
    signal: Loaded | None
    other_sources: Record


def read_inputs(
    settings: Settings, table: Any, template: Any, toy_sample: Any, signal: Any, weight: str | None, tree: str | None
) -> Inputs:
    given = {"data": table, "template": template if settings.template == "table" else None}
    if isinstance(name := given["template"], str) and name.isalpha() and not os.path.lexists(name):
        raise HepadError(f"'{name}' is neither a kind of template nor a file; {suggestion(name, TEMPLATES)}")
    if weight is not None and given["template"] is None:
        raise HepadError(
            "a search counts the data's events, and weights only a table of template; leave out the weight"
        )
    main = {role: tables_of(own, tree) for role, own in given.items() if own is not None}
    shown = shared_columns(
        [one for own in main.values() for one in own], [name for name in JET_MASSES if name != settings.mass]
    )
    columns = tuple(dict.fromkeys([*settings.features, *shown]))
    loaded = {role: load(tables, role, settings, columns, weight) for role, tables in main.items()}
    (data, *tables), copies = with_copies_together(*loaded.values())
    for role, own in (("sample for toys", toy_sample), ("signal", signal)):
        if own is not None:
            loaded[role] = load(tables_of(own, tree), role, settings, settings.features, None)
    agreed_jets((own.name, own.jets) for own in loaded.values())
    _check_values(settings, list(loaded.values()))
    _check_independent(loaded)
    for policy in {one.classifier.negative_weights: one.classifier for one in settings.candidates}.values():
        for own in tables:  # warns or refuses once, and not in each of the many fits
            unsigned_weights(own.weights, policy.negative_weights)
    sample = loaded.get("sample for toys")
    return Inputs(
        observed=Experiment(data, tables[0] if tables else None, (settings.seed,)),
        data=loaded["data"],
        columns=columns,
        shown=[columns.index(name) for name in shown],
        names={role: own.name for role, own in loaded.items()},
        copied={role: n for role, n, own in zip(main, copies, [data, *tables], strict=True) if n > _COPIES * len(own)},
        toy_sample=None if sample is None else with_copies_together(sample)[0][0],
        signal=loaded.get("signal"),
        other_sources={key: loaded[role].sources for role, key in _OTHER_ROLES.items() if role in loaded},
    )


def _check_independent(tables: dict[str, Loaded]) -> None:
    """Rows that are also in the template cancel their own fluctuations, so toys made of them would all be too quiet."""
    for role, most in (("data", 0.5), ("sample for toys", 0.05)):
        if {role, "template"} <= tables.keys():
            template = tables["template"]
            if np.isin(tables[role].contents, template.contents).mean() > most:
                raise HepadError(f"{template.name}: it holds events of the {role}; give a template that is independent")


def _check_values(settings: Settings, tables: list[Loaded]) -> None:
    for candidate in settings.candidates:
        if not candidate.classifier.__sklearn_tags__().input_tags.allow_nan:
            for table in tables:
                for name in candidate.features:
                    if not np.isfinite(table.events.X[:, settings.features.index(name)]).all():
                        cause = f"'{name}' is not finite in some rows, which {candidate.name} cannot take"
                        raise HepadError(f"{table.name}: {cause}; drop those rows, or use another classifier")
