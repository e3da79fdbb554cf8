"""A loaded table as the events of a search. Only the mass, features, ids and `selected` are read, never `label`."""

import itertools
import warnings
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from hepad.core.arrays import Array, Columns, Mask
from hepad.core.cutflow import CutFlow
from hepad.core.errors import HepadError, HepadWarning
from hepad.core.events import Events
from hepad.core.hashes import row_hashes
from hepad.core.provenance import Record
from hepad.features.preparation import Preparation
from hepad.features.settings import FeatureSettings
from hepad.features.table import as_matrix
from hepad.io.joining import joined_tables
from hepad.searches.channels import Membership, joined_memberships
from hepad.searches.cutflows import DATA, ProcessCutFlow, process_cutflow
from hepad.searches.eras import Era
from hepad.searches.settings import Settings
from hepad.tables import loader
from hepad.tables.cutflow import check_not_empty, cutflow_of, name_of
from hepad.tables.repeats import fold_keys, is_placeholder, most_rows_of_one_id
from hepad.tables.selection import SelectedInput, TableRequest, select
from hepad.tables.weights import UNWEIGHTED, Weighting

CONTROL = "control region"
"""The role in which the data's files are read for their control region."""
BACKGROUND = "background"
"""The role of a simulated sample with a cross-section."""
ROW_HASH = "row_hash"
"""The column of a search's scores that holds a hash of each used row's mass and features."""


class File(NamedTuple):
    """One input of a role. `first_row` is the number of its first row among the rows of all."""

    name: str
    first_row: int
    settings: FeatureSettings
    cutflow: CutFlow


class Loaded(NamedTuple):
    """One or more files, or a table in memory, as the events of a search."""

    name: str
    events: Events
    content_hashes: Array  # of each event's mass and features
    feature_hashes: Array  # of its features alone
    is_copy: Mask  # of another event
    underlying: Columns  # for each event, the columns that features are derived from, in which a sentinel shows best
    ids: Columns  # of all input rows, with their masses
    cutflow: CutFlow
    sources: list[Record]
    files: list[File]
    membership: Membership
    cutflows: tuple[ProcessCutFlow, ...]  # of each era

    @property
    def jets(self) -> Record | None:
        """The radius and axes of the jets, if a file records them."""
        return next(filter(None, (file.settings.jet_definition for file in self.files)), None)


def load(
    tables: Sequence[Any],
    role: str,
    settings: Settings,
    columns: Sequence[str],
    weight: str | None,
    preparation: Preparation | None = None,
) -> Loaded:
    """Return the selected rows that have a mass, in order of mass.

    Parameters
    ----------
    tables
        Files, or one table in memory.
    role
        What they are to the search, such as "data" or "template".
    settings
        The search's settings, which name the mass and the features.
    columns
        The columns of the events: the features, and then any that are only shown.
    weight
        The column of weights of a template, a signal or a line shape.
    preparation
        The cuts and definitions, by default those of the settings.
    """
    inputs = selected(tables, role, settings, weight, preparation or settings.preparation)
    check_not_empty(inputs)
    return loaded(inputs, settings, columns, [None] * len(inputs))


def load_eras(
    tables: Sequence[tuple[Era, Sequence[Any]]],
    role: str,
    settings: Settings,
    columns: Sequence[str],
    weight: str | None = None,
) -> Loaded:
    """Do what `load` does for the tables of some eras, each with its own cuts and definitions."""
    inputs, names = [], []
    for era, own_tables in tables:
        own_inputs = selected(own_tables, role, settings, weight, era.preparation)
        check_not_empty(own_inputs)
        inputs += own_inputs
        names += [era.name] * len(own_inputs)
    return loaded(inputs, settings, columns, names)


def selected(
    tables: Sequence[Any], role: str, settings: Settings, weight: str | None, preparation: Preparation
) -> list[SelectedInput]:
    """Apply the cuts to each table, weigh its rows, and sort them into the categories."""
    request = TableRequest(
        name=f"the {role}",
        preparation=preparation,
        features=settings.features,
        mass=settings.mass,
        weighting=_weighting(role, weight),
        is_data=role in ("data", CONTROL),
        categories={} if role == "shape" else settings.categories,
        only_in_categories=role != CONTROL,  # it may lie beside all of them
    )
    return [select(given, request) for given in tables]


def loaded(
    inputs: Sequence[SelectedInput], settings: Settings, columns: Sequence[str], eras: Sequence[str | None]
) -> Loaded:
    """Read the columns of the selected rows. `eras` has the name of each input's era."""
    _check_categories_apart(inputs, list(inputs[0].categories))
    features, shown = columns[: len(settings.features)], columns[len(settings.features) :]
    underlying = [name for name in inputs[0].underlying if all(name in part.underlying for part in inputs)]
    table = loader.load(inputs, others=[*shown, *underlying])

    ids = _joined_ids(table, settings.mass)
    masses = ids[settings.mass][table.rows]
    feature_hashes = row_hashes(table.X.T) if features else np.zeros(len(masses), np.uint64)
    content_hashes = row_hashes([masses, feature_hashes])
    X = as_matrix([*table.X.T, *(table.others[name] for name in shown)]) if shown else table.X
    events = Events(masses, X, _event_keys(table, content_hashes), table.weights, table.rows, tuple(columns))
    is_copy = table.groups != np.arange(len(masses))

    order = np.lexsort((content_hashes, masses))  # the same for any order of the rows
    first_rows = np.cumsum([0, *(part.rows for part in inputs)]).tolist()
    files = []
    for part, era, first_row in zip(inputs, eras, first_rows, strict=False):
        made_with = part.settings if era is None else _without_own_of_era(part, settings.preparation)
        files.append(File(part.name, first_row, made_with, part.cutflow))
    return Loaded(
        name=name_of(inputs),
        events=events[order],
        content_hashes=content_hashes[order],
        feature_hashes=feature_hashes[order],
        is_copy=is_copy[order],
        underlying={name: table.others[name][order] for name in underlying},
        ids=ids,
        cutflow=cutflow_of(table.inputs),
        sources=[origin for part in inputs for origin in part.origins],
        files=files,
        membership=joined_memberships([_membership(part, era) for part, era in zip(inputs, eras, strict=True)]),
        cutflows=tuple(_cutflow_in(era, table.inputs, eras) for era in dict.fromkeys(eras)),
    )


def _without_own_of_era(part: SelectedInput, shared: Preparation) -> FeatureSettings:
    """Return an input's settings without the cuts and definitions of its era, in which eras are meant to differ."""
    own, shared_cuts = part.request.preparation, [cut.text for cut in shared.cuts]
    own_cuts = [name for cut, name in zip(own.cuts, part.recorded_cuts, strict=False) if cut.text not in shared_cuts]
    own_names = set(own.defined) - set(shared.defined)
    return replace(
        part.settings,
        cuts=tuple(name for name in part.settings.cuts if name not in own_cuts),
        definitions={name: text for name, text in part.settings.definitions.items() if name not in own_names},
    )


def _membership(part: SelectedInput, era: str | None) -> Membership:
    return Membership(part.rows, {} if era is None else {era: np.ones(part.rows, bool)}, part.categories)


def _cutflow_in(era: str | None, inputs: Sequence[SelectedInput], eras: Sequence[str | None]) -> ProcessCutFlow:
    return process_cutflow(DATA, era, [part for part, own in zip(inputs, eras, strict=True) if own == era])


def _check_categories_apart(inputs: Sequence[SelectedInput], names: Sequence[str]) -> None:
    """An event in two categories would count twice in their joint fit."""
    for first, second in itertools.combinations(names, 2):
        shared = sum(np.count_nonzero(part.used & part.categories[first] & part.categories[second]) for part in inputs)
        if shared:
            cause = f"the categories '{first}' and '{second}' share {shared:,} events"
            raise HepadError(f"{name_of(inputs)}: {cause}; define them so that no event is in two")


def _weighting(role: str, weight: str | None) -> Weighting:
    if role == "template":
        return Weighting(weight)
    if role in ("signal", "shape", BACKGROUND):
        return Weighting(weight, if_unused=None)  # whoever chose the weight has named the others
    if role == CONTROL:
        return UNWEIGHTED  # the same files have been read as the data
    return Weighting(if_unused=f"a search counts events, so the {role}'s column '{{column}}' is not used")


def _joined_ids(table: loader.LoadedTable, mass: str) -> Columns:
    """Return the ids and the masses of all input rows. `source` counts through the original files of all inputs."""
    named_ids = []
    first_source = 0
    for part, ids in zip(table.inputs, table.ids, strict=True):
        masses = np.asarray(part.masses, np.float64)
        named_ids.append((part.name, ids | {"source": ids["source"] + first_source, mass: masses}))
        first_source += len(part.origins)
    return joined_tables(named_ids)


def _event_keys(table: loader.LoadedTable, content_hashes: Array) -> Array:
    """Return the number that decides each row's fold: a hash of its event id if all rows have one, or of its values."""
    if table.id_hashes is None or any("event" not in ids for ids in table.ids):
        return content_hashes
    if is_placeholder(table.id_hashes):
        cause = f"{most_rows_of_one_id(table.id_hashes):,} rows share one event id"
        message = f"{name_of(table.inputs)}: {cause}, so folds come from the rows' values instead"
        warnings.warn(message, HepadWarning, stacklevel=2)
        return content_hashes
    return table.id_hashes


def with_copies_together(*tables: Loaded) -> list[Events]:
    """Return the tables' events, with one key for all rows that may be one event, within the tables and across them.

    Equal features link two rows even at another mass, as in a resampled template. But features that recur at several
    masses in the first table are common ones, and link only rows of equal mass.
    """
    first = tables[0]
    if not first.events.names:  # equal masses alone link nothing, since they may be rounded
        return [table.events for table in tables]
    distinct_rows = np.unique(first.content_hashes, return_index=True)[1]
    feature_hashes, counts = np.unique(first.feature_hashes[distinct_rows], return_counts=True)
    common_features = feature_hashes[counts > 1]

    contents = []
    for table in tables:
        is_common = np.isin(table.feature_hashes, common_features)
        contents.append(np.where(is_common, table.content_hashes, table.feature_hashes))
    keys = fold_keys(np.concatenate([table.events.keys for table in tables]), np.concatenate(contents))
    ends = np.cumsum([len(table.events) for table in tables])
    keys_by_table = np.split(keys, ends[:-1])
    return [replace(table.events, keys=keys) for table, keys in zip(tables, keys_by_table, strict=True)]
