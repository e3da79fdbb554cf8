"""Write an event once if it comes twice among the inputs of `hepad features`, and count that in the cut flow."""

from functools import reduce
from operator import add

import numpy as np

from hepad.core.arrays import Array, Columns
from hepad.core.cutflow import Count, CutFlow
from hepad.core.hashes import row_hashes
from hepad.features.ids import IDS, NO_REPEAT
from hepad.features.table import Table
from hepad.tables.cutflow import dijet_cutflow
from hepad.tables.repeats import UNKNOWN, SeenEvents

IDENTITY = "#identity"
"""The column in which a job hands over each row's identity. It is never written."""

_JET_VALUES = ("mjj", "light_pt", "heavy_pt")
_EVENT_VALUES = ("PV_z", "MET_phi", "PuppiMET_phi")  # which tell events without jets apart


def identities(table: Table, features: Columns, start: int, stop: int) -> Array:
    """Return a hash of the ids and the jets of these events of the input `table`, or `UNKNOWN`."""
    ids = [name for name in IDS if table.has_numbers(name)]
    if "run" not in ids or "event" not in ids:
        return np.full(stop - start, UNKNOWN)
    event_values = [name for name in _EVENT_VALUES if table.has_numbers(name)][:1]
    columns = table.numbers([*ids, *event_values], start, stop)
    hashes = row_hashes([*columns.values(), *(features[name] for name in _JET_VALUES)])
    if event_values:
        return hashes
    has_jets = ~np.isnan(features["mjj"])
    is_recorded = columns["run"] > 1  # CMS's simulation is all of run 1, and reuses its event numbers
    return np.where(has_jets | is_recorded, hashes, UNKNOWN)


class Repeats:
    """Takes the repeats out of the chunks of one output."""

    def __init__(self) -> None:
        self._seen = SeenEvents()
        self._dropped: list[CutFlow] = []
        self.files: dict[str, None] = {}  # those that held a repeat

    @property
    def count(self) -> int:
        """The number of rows that were taken out."""
        return sum(cutflow.steps["all"].events for cutflow in self._dropped)

    def without(self, columns: Columns, file: str) -> Columns:
        """Return a chunk of rows without those that have come before."""
        if IDENTITY not in columns:
            return columns
        is_repeat = self._seen.mark(columns[IDENTITY])
        if not is_repeat.any():
            return columns
        repeats = {name: values[is_repeat] for name, values in columns.items()}
        self._dropped.append(dijet_cutflow(repeats, int(is_repeat.sum())))
        self.files[file] = None
        return {name: values[~is_repeat] for name, values in columns.items()}

    def corrected(self, cutflow: CutFlow, after: str | None) -> CutFlow:
        """Return the cut flow with a step for the repeats, after the one named or else just before the trigger."""
        if not self._dropped:
            return cutflow
        dropped = reduce(add, self._dropped).steps
        names = list(cutflow.steps)
        place = names.index(after) + 1 if after else names.index("trigger")
        steps = {name: cutflow.steps[name] for name in names[:place]}
        steps[NO_REPEAT] = _difference(cutflow.steps[names[place - 1]], dropped[after or "two jets"])
        for name in names[place:]:
            steps[name] = _difference(cutflow.steps[name], dropped[name])
        return CutFlow(steps)


def _difference(whole: Count, part: Count) -> Count:
    return Count(
        whole.events - part.events, whole.sum_weights - part.sum_weights, whole.sum_weights2 - part.sum_weights2
    )
