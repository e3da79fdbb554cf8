"""A file of an experiment's own jets, as `hepad features --jets` reads it."""

from collections.abc import Sequence

import numpy as np

from hepad.core.arrays import Columns, Mask
from hepad.features.jet_table import STEP_WITH_PARTICLES, JetOptions, JetTable
from hepad.features.passing import PassedThrough
from hepad.features.table import CHUNK_ROWS, Table, origin
from hepad.io.inputs import Input
from hepad.io.source import Source


class JetFile:
    """An open file of stored jets. It has the attributes and methods of `EventFile`, which reads one of particles.

    `columns` are the user's `jet_columns=`, and `keep` names further columns to pass through.
    """

    def __init__(
        self, file: Input, source: Source, options: JetOptions, columns: Sequence[str] | None, keep: Sequence[str]
    ) -> None:
        self.source, self.table = source, JetTable(source, options)
        self._view = Table(self.table)
        self._stored = [*self.table.kinematic_columns, *self.table.columns_of(columns)]
        self.passed_through = PassedThrough(file, source, keep, [*self._stored, *self.table.observable_columns])
        self.settings, self.doubts = self.table.settings, list[str]()
        self.origin = origin(file, source) | {"jets": self.table.jets.branches.name}
        self.step = STEP_WITH_PARTICLES if self.table.observable_columns else CHUNK_ROWS
        if self.table.observable_columns and self.table.constituents:
            self.origin["particles"] = str(self.table.constituents.candidates)

    def features(self, start: int, stop: int, *, only: str | None = None, wanted: Mask | None = None) -> Columns:
        """Return the dijet columns of these events. Only those that are `wanted` and have the flag get observables."""
        columns = self._view.read(self._stored, start, stop)
        wanted = (np.ones(stop - start, bool) if wanted is None else wanted) & columns.get(only or "", True)
        return columns | self.table.observables(start, stop, wanted)
