"""A table seen with more columns, or with cuts, than its file has."""

from typing import Self

from hepad.core.arrays import Columns
from hepad.core.expressions.expression import Expression
from hepad.features.settings import FeatureSettings
from hepad.io.luminosity import LuminosityMask
from hepad.io.source import Column, Source

Cut = Expression | LuminosityMask
"""What decides whether a row passes."""


class Extended(Source):
    """The source `base` with the columns `added`, which a subclass computes in `_read` when they are asked for.

    Attributes
    ----------
    settings
        How the columns of both were made.
    cuts
        The user's cuts. They remove no row, so that rows keep their numbers; `cut_masks` tells which rows pass.
    changed
        The computed columns that a systematic variation changes, if this source is `under` one.
    """

    def __init__(self, base: Source, added: dict[str, Column], settings: FeatureSettings) -> None:
        super().__init__(base.name)
        self.base = base
        self.columns = base.columns | added
        self.settings = settings
        self.format, self.rows, self.tree = base.format, base.rows, base.tree
        self.cutflow, self.provenance = base.cutflow, base.provenance
        self.other_names, self.notes, self.masked = base.other_names, base.notes, base.masked
        self.cuts: tuple[Cut, ...] = ()
        self.changed: set[str] = base.changed if isinstance(base, Extended) else set()

    def under(self, variation: str) -> Self:
        """Return the source whose added columns are computed from `x_<variation>` in place of each `x`."""
        raise NotImplementedError

    def _read(self, names: list[str], start: int, stop: int) -> Columns:
        return self.base.read(names, start, stop)

    def _can_read(self, name: str) -> bool:
        return name not in self.base.columns or self.base._can_read(name)  # noqa: SLF001
