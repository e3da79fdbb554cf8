"""The columns that pass from a file of events to the table that is made of it: ids, labels, weights and kept ones."""

from collections.abc import Iterable, Sequence

import awkward as ak
import numpy as np

from hepad.core.arrays import Array, Columns
from hepad.core.errors import HepadError
from hepad.features.derived import TAU
from hepad.features.table import OWN_COLUMNS, Table, own_ids
from hepad.io.formats import open_source
from hepad.io.inputs import Input
from hepad.io.source import Source, folded

# Delphes and ATLAS store these as the first item of a list.
_FIRST_ITEMS = {
    "Event.Number": "event",
    "Event.Weight": "weight",
    "EventInfoAuxDyn.mcEventWeights": "mcEventWeight",
    "mcEventWeights": "mcEventWeight",
}


class PassedThrough:
    """Reads those columns of the open `source` of a `file`.

    `keep` are names or wildcards of further columns, which may not be among those that will be `computed`. `label` is
    a column that holds the labels without being named so.
    """

    def __init__(
        self, file: Input, source: Source, keep: Sequence[str], computed: Iterable[str], label: str | None = None
    ) -> None:
        self._source, self._table = source, Table(source)
        self._kept = list(dict.fromkeys([*self._table.passed_through, *self._table.matching(keep)]))
        taken = set(map(folded, computed))
        for name in self._kept:
            if name in OWN_COLUMNS or TAU.fullmatch(name) or folded(name) in taken:
                raise source.error(f"the column '{name}' has the name of one of hepad's; leave it out of `keep=`")
        if file.labels and (label or source.find("label")):
            raise source.error("it has labels of its own; leave out `labels=`")
        self._labels = (source, label) if label else None
        if file.labels:
            self._labels = self._open_labels(file.labels)

    def _open_labels(self, path: str) -> tuple[Source, str]:
        """Open a file with one label for each event, and return it with the name of its column of labels."""
        labels = self._source.resources.enter_context(open_source(Input(path)))
        column = labels.find("label") or next(iter(labels.columns), "")
        if (len(labels.columns) != 1 and not labels.find("label")) or not labels.columns[column].is_number:
            raise labels.error("it is not a list of labels; give one number a line")
        if labels.rows != self._source.rows:
            cause = f"it has {labels.rows:,} labels, but {self._source.name} has {self._source.rows:,} events"
            raise labels.error(f"{cause}; give the labels of that file")
        return labels, column

    def __call__(self, start: int, stop: int) -> Columns:
        """Return the ids, labels, weights and kept columns of the events from `start` to `stop`."""
        columns = own_ids(start, stop) | self._table.read(self._kept, start, stop)
        for branch, name in _FIRST_ITEMS.items():
            if name not in columns and not self._table.has(name) and branch in self._source.columns:
                first = ak.firsts(self._source.read([branch], start, stop)[branch])
                columns[name] = ak.to_numpy(ak.fill_none(first, np.int8(name != "event")))
        if self._labels:
            columns["label"] = _whole_labels(*self._labels, start, stop)
        return columns


def _whole_labels(source: Source, column: str, start: int, stop: int) -> Array:
    """Read a range of labels, and refuse any that is no whole number, which means that the column is something else."""
    labels = source.read([column], start, stop)[column]
    if (bad := labels % 1 != 0).any():
        cause = f"event {start + bad.argmax()} has {labels[bad.argmax()]:g} where a label should be"
        raise HepadError(f"{source.name}: {cause}; labels are whole numbers, and come after the particles")
    return labels
