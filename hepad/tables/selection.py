"""The loader's first step: which rows of one input are used, and what they weigh."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from hepad.checks.samples import columns_to_check
from hepad.core.arrays import Array, Floats, Mask
from hepad.core.cutflow import CutFlow
from hepad.core.expressions.expression import Expression
from hepad.core.provenance import Record
from hepad.core.regions import SignalRegion
from hepad.features.cuts import cut_masks, passing, recorded_name, step_name, user_cuts
from hepad.features.preparation import AS_STORED, Preparation
from hepad.features.settings import FeatureSettings
from hepad.features.table import Table, open_table, origin
from hepad.io.inputs import Input
from hepad.tables.flags import as_flag, is_signal
from hepad.tables.weights import UNWEIGHTED, Weighting, weights_of

CLASSES = {True: "signal (label 1)", False: "background (label 0)"}
"""The names of the two classes, which are also those of their steps in a cut flow."""
IN_A_CATEGORY = "in a category"


@dataclass(frozen=True, kw_only=True)
class TableRequest:
    """What a command asks of a table.

    Attributes
    ----------
    name
        What messages call a table in memory.
    preparation
        The user's cuts and defined columns.
    features
        The columns that tell one event from another.
    only_selected
        Whether to leave out the rows that are not `selected`, if there is such a column.
    is_signal
        Take only the signal (True) or only the background (False) of a table that has labels.
    mass
        A column of masses that the table must have. Rows in which it is not finite are left out. By default the mass
        is `mjj`, if there is such a column.
    window
        Take only the rows with `mjj` in this range, if there is such a column.
    score
        Take only the rows in which this column of scores is a number.
    variation
        Read each column `x` from `x_<variation>` where there is one.
    weighting
        What the rows weigh.
    is_data
        Whether the rows are recorded events, of which one that comes twice counts once.
    categories
        The expression of each category.
    only_in_categories
        Whether to leave out the rows that are in none of them, if there are any.
    """

    name: str = "the table"
    preparation: Preparation = AS_STORED
    features: Sequence[str] = ()
    only_selected: bool = True
    is_signal: bool | None = None
    mass: str | None = None
    window: SignalRegion | None = None
    score: str | None = None
    variation: str | None = None
    weighting: Weighting = UNWEIGHTED
    is_data: bool = False
    categories: Mapping[str, Expression] = field(default_factory=dict)
    only_in_categories: bool = True


EVERY_ROW = TableRequest(only_selected=False)
"""Only the user's own cuts leave out rows."""


@dataclass(frozen=True, kw_only=True, eq=False)
class SelectedInput:
    """A file or a table in memory, with its cuts applied but its features not yet read. Arrays cover all its rows."""

    given: Any
    request: TableRequest
    name: str
    rows: int
    cuts: dict[str, Mask]
    categories: dict[str, Mask]
    masses: Array | None
    weights: Floats | None
    settings: FeatureSettings
    recorded_cuts: list[str]  # what those settings call each cut of the request
    origin: Record  # the input itself
    origins: list[Record]  # the files that its rows first came from
    precision: np.dtype[Any]  # that holds all its features
    derived: list[str]  # the features that it does not store
    underlying: list[str]  # the columns that those are derived from

    @cached_property
    def used(self) -> Mask:
        """Which rows pass all cuts."""
        return passing(self.cuts, self.rows)

    @property
    def used_rows(self) -> int:
        """How many rows pass all cuts."""
        return int(self.used.sum())

    @property
    def used_at_any_mass(self) -> Mask:
        """Which rows pass all cuts but the window."""
        window_step = str(self.request.window)
        return passing({step: mask for step, mask in self.cuts.items() if step != window_step}, self.rows)

    @cached_property
    def cutflow(self) -> CutFlow:
        """How many rows, and how much weight, each cut leaves."""
        return CutFlow.of(self.rows, self.cuts, self.weights)

    @contextmanager
    def open(self) -> Iterator[Table]:
        """Open the input again, without the warnings that `select` has given."""
        with open_table(self.given, self.request.name) as stored:
            yield self.request.preparation.table(stored.source)


def select(given: Any, request: TableRequest) -> SelectedInput:
    """Apply the request's cuts to an `Input` file or a table in memory, and weigh its rows."""
    with request.preparation.open(given, request.name) as table:
        precision = np.dtype(np.float32)
        if request.features:
            precision = table.matrix(request.features, 0, 0).dtype

        # A variation moves events into and out of the selection too.
        varied = Table(table.source, request.variation)
        mass = _mass_column(varied, request)
        masses = None if mass is None else varied.whole_columns([mass])[mass]
        cuts = all_cuts(varied, request)
        if masses is not None and request.mass:
            cuts[f"with a finite {mass}"] = np.isfinite(masses)
        if masses is not None and request.window:
            cuts[str(request.window)] = request.window.contains(masses)
        if request.score:
            cuts["scored"] = ~np.isnan(table.whole_columns([request.score])[request.score])
        categories = _categories_of(varied, request.categories)
        if categories and request.only_in_categories:
            cuts[IN_A_CATEGORY] = np.logical_or.reduce(list(categories.values()))

        is_file = isinstance(given, Input)
        itself = origin(given, table.source) if is_file else {"rows": table.rows}
        return SelectedInput(
            given=given,
            request=request,
            name=table.name,
            rows=table.rows,
            cuts=cuts,
            categories=categories,
            masses=masses,
            weights=weights_of(table, request.weighting, passing(cuts, table.rows), request.features),
            settings=table.settings,
            recorded_cuts=[recorded_name(cut) for cut in user_cuts(table)],
            origin=itself,
            origins=table.origins(given) if is_file else [itself],
            precision=precision,
            derived=[name for name in request.features if table.is_derived(name)],
            underlying=[name for name in columns_to_check(table, request.features) if name not in request.features],
        )


def cuts_in(table: Table, request: TableRequest, start: int, stop: int) -> dict[str, Mask]:
    """Return, by their names in the cut flow, which of these rows pass `selected`, the user's cuts and the class."""
    cuts = {}
    if request.only_selected and table.has("selected"):
        names = ["selected", "mjj"] if table.has_numbers("mjj") else ["selected"]
        cuts["selected"] = as_flag(table.numbers(names, start, stop), "selected", table.name, start)
    cuts |= cut_masks(table, start, stop)
    if request.is_signal is not None and table.has("label"):
        cuts[CLASSES[request.is_signal]] = is_signal(table, start, stop) == request.is_signal
    return cuts


def all_cuts(table: Table, request: TableRequest) -> dict[str, Mask]:
    """Return what `cuts_in` does for all rows, which are read by chunks."""
    chunks = [cuts_in(table, request, start, stop) for start, stop in table.chunks() or [(0, 0)]]
    return {step: np.concatenate([chunk[step] for chunk in chunks]) for step in chunks[0]}


def _categories_of(table: Table, expressions: Mapping[str, Expression]) -> dict[str, Mask]:
    """Return which rows are in each category."""
    if not expressions:
        return {}
    cuts = list(expressions.values())
    chunks = [cut_masks(table, start, stop, cuts) for start, stop in table.chunks() or [(0, 0)]]
    return {name: np.concatenate([chunk[step_name(cut)] for chunk in chunks]) for name, cut in expressions.items()}


def _mass_column(table: Table, request: TableRequest) -> str | None:
    """Return the name of the table's mass. One that holds no numbers is passed over, unless a cut needs it."""
    if request.mass:
        return request.mass
    if table.has_numbers("mjj") or (request.window and table.has("mjj")):
        return "mjj"
    return None
