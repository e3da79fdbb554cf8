"""The loader's second step: the used rows of several inputs, as one table."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from hepad.checks.samples import ValueSample
from hepad.core.arrays import Array, Columns, Floats, Ints, Mask
from hepad.core.errors import HepadWarning
from hepad.core.hashes import row_hashes
from hepad.features.ids import IDS, NO_REPEAT
from hepad.features.table import Table, as_matrix
from hepad.tables import repeats
from hepad.tables.cutflow import name_of
from hepad.tables.selection import SelectedInput


@dataclass(frozen=True, eq=False)
class LoadedTable:
    """The used rows of some inputs, in the order of the inputs.

    Attributes
    ----------
    inputs
        Each input, with its cuts and its cut flow.
    X
        The features, with a row for each used row.
    others
        Further columns of the used rows, by name.
    ids
        For each input, the columns `source`, `entry`, `run`, `luminosityBlock` and `event` of all its rows, as far as
        it has them.
    samples
        For each input, a sample of its features and of the columns that those are derived from.
    """

    inputs: list[SelectedInput]
    X: Array
    others: Columns
    ids: list[Columns]
    samples: list[ValueSample]

    @property
    def rows(self) -> Ints:
        """The number of each used row among all rows of the inputs."""
        return np.flatnonzero(np.concatenate([part.used for part in self.inputs]))

    @property
    def weights(self) -> Floats:
        """The weight of each used row."""
        return used_weights(self.inputs)

    @cached_property
    def masses(self) -> Array | None:
        """The mass of each used row, or None if an input has no masses."""
        masses = [part.masses[part.used] for part in self.inputs if part.masses is not None]
        return np.concatenate(masses) if len(masses) == len(self.inputs) else None

    @cached_property
    def id_hashes(self) -> Array | None:
        """A hash of each used row's event id, or None if no input has event numbers."""
        return repeats.id_hashes(self.ids, [part.used for part in self.inputs])

    @cached_property
    def groups(self) -> Ints:
        """For each used row, the first row of its event: itself, unless it is an exact or a smeared copy."""
        is_data = all(part.request.is_data for part in self.inputs)
        return repeats.event_groups(list(self.X.T), self.masses, self.id_hashes, at_any_mass=not is_data)


def load(inputs: Sequence[SelectedInput], others: Sequence[str] = ()) -> LoadedTable:
    """Read the used rows of the inputs' features, and of some `others`. An event of the data is kept only once.

    The inputs are read by chunks into one array, so no rows are held twice.
    """
    features = inputs[0].request.features
    rows = sum(part.used_rows for part in inputs)
    X = np.empty((rows, len(features)), np.result_type(*(part.precision for part in inputs)))
    chunks_of_others: dict[str, list[Array]] = {name: [] for name in others}
    samples = [ValueSample(part.used_rows) for part in inputs]
    ids = []
    filled = 0
    for part, sample in zip(inputs, samples, strict=True):
        checked = [*features, *part.underlying]
        with part.open() as table:
            ids.append(_ids_of(table))
            for start, stop in table.chunks() or [(0, 0)]:
                columns = table.numbers([*checked, *others], start, stop)
                used = part.used[start:stop]
                end = filled + int(used.sum())
                if features:
                    X[filled:end] = as_matrix([columns[name] for name in features])[used]
                for name, chunks in chunks_of_others.items():
                    chunks.append(columns[name][used])
                sample.see({name: columns[name] for name in checked}, used)
                filled = end
    whole_others = {name: np.concatenate(chunks) for name, chunks in chunks_of_others.items()}
    return _without_repeats(LoadedTable(list(inputs), X, whole_others, ids, samples))


def used_weights(inputs: Sequence[SelectedInput]) -> Floats:
    """Return the weights of the inputs' used rows. Those of an input without weights are 1."""
    weights = [np.ones(part.used_rows) if part.weights is None else part.weights[part.used] for part in inputs]
    return np.concatenate(weights)


def _ids_of(table: Table) -> Columns:
    event_ids = table.whole_columns([name for name in IDS if table.has_numbers(name)])
    return table.ids(0, table.rows) | event_ids


def _without_repeats(table: LoadedTable) -> LoadedTable:
    """Leave out each row of the data that has the ids, the mass and the features of an earlier one."""
    is_repeat = _repeated_rows(table)
    if not is_repeat.any():
        return table
    ends = np.cumsum([part.used_rows for part in table.inputs])
    inputs = []
    for part, repeated in zip(table.inputs, np.split(is_repeat, ends[:-1]), strict=True):
        is_first = np.ones(part.rows, bool)
        is_first[part.used] = ~repeated
        inputs.append(replace(part, cuts=part.cuts | {NO_REPEAT: is_first}) if part.request.is_data else part)

    data = name_of([part for part in inputs if part.request.is_data])
    cause = f"{is_repeat.sum():,} events have come before, with the same ids and values"
    warnings.warn(f"{data}: {cause}, so they are counted once", HepadWarning, stacklevel=2)
    others = {name: values[~is_repeat] for name, values in table.others.items()}
    return replace(table, inputs=inputs, X=table.X[~is_repeat], others=others)


def _repeated_rows(table: LoadedTable) -> Mask:
    """Return which used rows repeat an earlier one. That is known only for data with a run, an event and a mass."""
    is_identified = []
    for part, ids in zip(table.inputs, table.ids, strict=True):
        is_identified.append(part.request.is_data and "run" in ids and "event" in ids)
    rows = np.repeat(is_identified, [part.used_rows for part in table.inputs])
    if not rows.any() or table.masses is None or table.id_hashes is None:
        return np.zeros(len(rows), bool)
    if repeats.is_placeholder(table.id_hashes[rows]):
        return np.zeros(len(rows), bool)
    identities = row_hashes([table.id_hashes, table.masses, *table.X.T])
    return repeats.SeenEvents().mark(np.where(rows, identities, repeats.UNKNOWN))
