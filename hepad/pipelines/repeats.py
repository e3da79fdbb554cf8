"""Count an event once if it comes twice, as it does when two data sets have triggers in common.

A row repeats an earlier one if their ids are equal and their jets are too. The ids alone would not do, since simulated
samples reuse them.
"""

from functools import reduce
from operator import add

import numpy as np

from hepad.core.arrays import Array, Columns, Mask
from hepad.core.cutflow import Count, CutFlow
from hepad.core.hashes import row_hashes
from hepad.features.ids import NO_REPEAT
from hepad.features.selection import dijet_cutflow
from hepad.features.table import IDS, Table

IDENTITY = "#identity"
"""The column in which a job hands over each row's identity, which is 0 if that is not known. It is never written."""

_OF_THE_JETS = ("mjj", "light_pt", "heavy_pt")
_OF_THE_EVENT = ("PV_z", "MET_phi", "PuppiMET_phi")  # which tell events without jets apart


def identities(table: Table, features: Columns, start: int, stop: int) -> Array:
    """Return a hash of the ids and the `features` of these events of the input `table`."""
    ids, others = ([n for n in names if table.has(n) and table.column(n).is_number] for names in (IDS, _OF_THE_EVENT))
    if not {"run", "event"} <= set(ids):
        return np.zeros(stop - start, np.uint64)
    columns = table.numbers([*ids, *others[:1]], start, stop)
    hashes = row_hashes([*columns.values(), *(features[name] for name in _OF_THE_JETS)])
    is_known = ~np.isnan(features["mjj"]) | bool(others) | (columns["run"] > 1)  # CMS's simulation is all of run 1
    return np.where(is_known, hashes, np.uint64(0))


class Repeats:
    """Takes the repeats out of the chunks of one output. It keeps 8 bytes for each row."""

    def __init__(self) -> None:
        self._seen: list[Array] = []  # sorted arrays, each under half as long as the one before
        self._dropped: list[CutFlow] = []
        self.files: dict[str, None] = {}  # those that held a repeat

    @property
    def count(self) -> int:
        """The number of rows that were taken out."""
        return sum(flow.steps["all"].events for flow in self._dropped)

    def without(self, columns: Columns, file: str) -> Columns:
        """Return a chunk of rows without those that have come before."""
        if IDENTITY not in columns or not (repeated := self._mark(columns[IDENTITY])).any():
            return columns
        self._dropped.append(dijet_cutflow({name: own[repeated] for name, own in columns.items()}, repeated.sum()))
        self.files[file] = None
        return {name: values[~repeated] for name, values in columns.items()}

    def corrected(self, cutflow: CutFlow, after: str | None) -> CutFlow:
        """Return the cut flow with a step for the repeats, after the one named or else just before the trigger."""
        if not self._dropped:
            return cutflow
        dropped, steps = reduce(add, self._dropped).steps, list(cutflow.steps.items())
        place = list(cutflow.steps).index(after or "trigger") + bool(after)
        later = [(NO_REPEAT, steps[place - 1][1], dropped[after or "two jets"])]
        later += [(name, count, dropped[name]) for name, count in steps[place:]]
        return CutFlow(dict(steps[:place]) | {n: Count(a[0] - b[0], a[1] - b[1], a[2] - b[2]) for n, a, b in later})

    def _mark(self, keys: Array) -> Mask:
        new, firsts = np.unique(keys, return_index=True)
        for seen in self._seen:
            is_new = seen[np.searchsorted(seen, new).clip(max=len(seen) - 1)] != new
            new, firsts = new[is_new], firsts[is_new]
        repeated = keys != 0
        repeated[firsts] = False
        while self._seen and len(self._seen[-1]) <= 2 * len(new):
            new = np.sort(np.r_[self._seen.pop(), new], kind="stable")
        self._seen += [new] * bool(len(new))
        return repeated
