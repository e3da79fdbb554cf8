"""The simulated backgrounds of a search, weighted to the events that they predict.

A row of weight w stands for σ × L × w / Σw events. σ is its sample's cross-section, L its era's luminosity, and Σw the
sum of the weights that were generated, before any skim or cut.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from hepad.core.arrays import Array, Floats
from hepad.core.errors import HepadError, listing, warn_of
from hepad.core.events import Events, concatenated
from hepad.core.hashes import row_hashes
from hepad.features.settings import agreed_settings
from hepad.io.inputs import expand, is_paths
from hepad.searches.channels import Channel, Membership, joined_memberships
from hepad.searches.cutflows import ProcessCutFlow, by_process, process_cutflow
from hepad.searches.entries import BackgroundConfig
from hepad.searches.eras import Era, eras_meant
from hepad.searches.normalisation import Total, check_files_differ, total_for, weight_for
from hepad.searches.options import SearchOptions
from hepad.searches.settings import Settings
from hepad.searches.tables import BACKGROUND, File, Loaded, loaded, selected
from hepad.tables.cutflow import name_of
from hepad.tables.files import tables_of
from hepad.tables.selection import SelectedInput
from hepad.tables.weights import generator_weight


@dataclass(frozen=True, eq=False)
class Simulation:
    """The selected events of all samples. One that serves for several eras is there once for each.

    Attributes
    ----------
    events, membership
        The events, and their eras and categories.
    processes, process_of_row
        The names of the processes, and for each input row the index of its own.
    cutflows
        Those of each process in each era.
    table
        All eras together, as the search's template.
    doubts
        The reasons to doubt a sample's normalisation.
    is_by_era
        Whether each sample is of one era.
    """

    events: Events
    membership: Membership
    processes: list[str]
    process_of_row: Array
    cutflows: tuple[ProcessCutFlow, ...]
    table: Loaded
    doubts: list[str]
    is_by_era: bool

    def events_in(self, channel: Channel) -> Events:
        """Return the events of a channel, each once."""
        return _each_once(self.membership.events_in(channel, self.events))


class _Sample(NamedTuple):
    """One background in one era."""

    process: str
    table: Loaded | None  # if any row passes the cuts
    cutflow: ProcessCutFlow
    doubt: str | None


def read_simulation(config: SearchOptions, settings: Settings, columns: Sequence[str], data: Loaded) -> Simulation:
    """Read each background through the cuts of its era, or of every era if it names none."""
    _check_files_differ(config, settings)
    samples = []
    for number, background in enumerate(config.background):
        files = tables_of(background.table, config.tree)
        total = None
        for era in eras_meant(background.era, config, settings.eras):
            weight = weight_for(background, files, era.preparation)
            inputs = selected(files, BACKGROUND, settings, weight, era.preparation)
            total = total or _total_of(background, inputs, weight, era, config.tree, settings)
            samples.append(_weighted(number, background, inputs, total, era, settings, columns))
    filled = [(sample.process, sample.table) for sample in samples if sample.table is not None]
    tables = [table for _, table in filled]
    if not sum(table.events.weights.sum() for table in tables) > 0:
        names = listing(dict.fromkeys(sample.process for sample in samples))
        raise HepadError(f"{names}: the backgrounds predict no event after the cuts; check that the cuts suit them")
    files_of_all = [file for table in (data, *tables) for file in table.files]
    agreed_settings((file.name, file.settings.for_features(settings.features)) for file in files_of_all)

    rows = [table.membership.rows for table in tables]
    events = concatenated([table.events for table in tables], rows)
    membership = joined_memberships([table.membership for table in tables])
    processes = list(dict.fromkeys(sample.process for sample in samples))
    process_of_row = np.repeat(np.array([processes.index(process) for process, _ in filled], np.int16), rows)

    doubts = list(dict.fromkeys(sample.doubt for sample in samples if sample.doubt))
    simulated = {sample.cutflow.era for sample in samples if sample.table is not None}
    if lacking := [era.name for era in settings.eras if era.name not in simulated]:
        doubts.append(f"no simulated event passes the cuts of {listing(lacking)}; see the cut flow, and each `era`")
    warn_of(doubts)
    cutflows = by_process(sample.cutflow for sample in samples)
    table = _as_one_table(_each_once(events), tables, membership)
    is_by_era = all(background.era is not None for background in config.background)
    return Simulation(events, membership, processes, process_of_row, cutflows, table, doubts, is_by_era)


def _weighted(
    number: int,
    background: BackgroundConfig,
    inputs: Sequence[SelectedInput],
    total: Total,
    era: Era,
    settings: Settings,
    columns: Sequence[str],
) -> _Sample:
    """Read the selected rows of the background of this `number`, and weight them to an era's luminosity."""
    assert background.cross_section is not None
    assert era.luminosity is not None
    factor = background.cross_section * era.luminosity / total.sum_weights
    cutflow = process_cutflow(background.process, era.name, inputs, factor)
    if not any(part.used.any() for part in inputs):  # as is usual for the softest slices
        return _Sample(background.process, None, cutflow, total.doubt)

    table = loaded(inputs, settings, columns, [era.name] * len(inputs))
    check_files_differ(table)
    keys = row_hashes([np.full(len(table.events), number), table.events.rows])
    events = replace(table.events, weights=factor * table.events.weights, keys=keys)
    return _Sample(background.process, table._replace(events=events), cutflow, total.doubt)


def _total_of(
    background: BackgroundConfig,
    inputs: Sequence[SelectedInput],
    weight: str | None,
    era: Era,
    tree: str | None,
    settings: Settings,
) -> Total:
    """Return the generated total. All rows that have a weight test it, since few of a slice may pass the cuts."""
    files = [part.given for part in inputs]
    weights = _all_weights(inputs)
    generator = generator_weight(files, era.preparation)
    generator_weights = None
    if generator is not None:
        again = inputs if generator == weight else selected(files, BACKGROUND, settings, generator, era.preparation)
        generator_weights = _all_weights(again)[weights != 0]
    if not weights.sum() > 0:
        raise HepadError(f"{name_of(inputs)}: its weights sum to {weights.sum():.3g}, but a sample's must be above 0")
    return total_for(background, name_of(inputs), weights[weights != 0], weight, generator_weights, tree)


def _all_weights(inputs: Sequence[SelectedInput]) -> Floats:
    return np.concatenate([np.ones(part.rows) if part.weights is None else part.weights for part in inputs])


def _each_once(events: Events) -> Events:
    """Add up the weights that an event has in several eras. They fluctuate together, so its variance is their sum's."""
    if not len(events):
        return events
    is_copy = (np.diff(events.mass) == 0) & (np.diff(events.keys) == 0)
    firsts = np.flatnonzero(np.r_[True, ~is_copy])
    return replace(events[firsts], weights=np.add.reduceat(events.weights, firsts))


def _as_one_table(events: Events, tables: Sequence[Loaded], membership: Membership) -> Loaded:
    """Return all samples as one file. Slices are meant to differ, so they are not compared with each other."""
    name, first = "the simulated backgrounds", tables[0]
    feature_hashes = row_hashes(events.X.T) if events.names else np.zeros(len(events), np.uint64)
    sources = {repr(source): source for table in tables for source in table.sources}
    return Loaded(
        name=name,
        events=events,
        content_hashes=row_hashes([events.mass, feature_hashes]),
        feature_hashes=feature_hashes,
        is_copy=np.zeros(len(events), bool),
        underlying={},
        ids={},
        cutflow=first.cutflow,
        sources=list(sources.values()),
        files=[File(name, 0, first.files[0].settings, first.cutflow)],
        membership=membership,
        cutflows=(),
    )


def _check_files_differ(config: SearchOptions, settings: Settings) -> None:
    """A file that two backgrounds give to one era would count twice."""
    seen = set()
    for background in config.background:
        files = expand(background.table, config.tree) if is_paths(background.table) else []
        for era in eras_meant(background.era, config, settings.eras):
            for file in files:
                if (file.location, file.tree, era.name, background.weight) in seen:
                    raise HepadError(f"{file.path}: two backgrounds have it; give it to one of them, or to two eras")
                seen.add((file.location, file.tree, era.name, background.weight))
