"""The rows of a table that training and evaluation use, with their weights and labels."""

import warnings
from collections.abc import Sequence

import numpy as np

from hepad.core.arrays import Array, Columns, Floats, Mask
from hepad.core.cutflow import CutFlow
from hepad.core.errors import HepadError, HepadWarning, listing
from hepad.core.regions import SignalRegion
from hepad.features.cuts import whole_masks
from hepad.features.table import WEIGHTS, Table


def cuts_of(table: Table, window: SignalRegion | None) -> dict[str, Mask]:
    """Return, by name, which rows pass `selected` and the `window` in mjj, if it has those columns, and its cuts."""
    return cuts_and_masses(table, window)[0]


def cuts_and_masses(table: Table, window: SignalRegion | None) -> tuple[dict[str, Mask], Array | None]:
    """Return what `cuts_of` does, and the mjj of all rows, or None if the table has no such column."""
    has_masses = table.has("mjj") and (window is not None or table.column("mjj").is_number)
    columns, cuts = whole_columns(table, ["selected"] * table.has("selected") + ["mjj"] * has_masses), {}
    if "selected" in columns:
        cuts["selected"] = as_flag(columns, "selected", table.name)
    cuts |= whole_masks(table)
    if window and has_masses:
        cuts[str(window)] = window.contains(columns["mjj"])
    return cuts, columns.get("mjj")


def as_flag(columns: Columns, name: str, file: str, first_row: int = 0) -> Mask:
    """Return the column `name` as booleans, and refuse any value but 0 and 1: a sentinel must not count as true.

    NaN is false in a row whose mjj is NaN too, which is how a masked event reads. `file` and `first_row`, the number in
    it of the first of these rows, are for the message.
    """
    values = columns[name]
    if values.dtype != bool:
        is_masked = np.isnan(values) & np.isnan(columns.get("mjj", 0.0))
        if (bad := (values != 0) & (values != 1) & ~is_masked).any():
            cause = f"row {first_row + bad.argmax()} has '{name}' = {values[bad.argmax()]:g}"
            raise HepadError(f"{file}: {cause}; it must be 0 or 1, or a boolean")
    return values == 1


def passing(cuts: dict[str, Mask], rows: int) -> Mask:
    """Return which of a table's `rows` pass all `cuts`."""
    return np.logical_and.reduce([np.ones(rows, bool), *cuts.values()])


def whole_columns(table: Table, names: Sequence[str]) -> dict[str, Array]:
    """Return all rows of some columns. They are read by chunks, so what they are derived from is never held whole."""
    chunks = [table.numbers(names, *chunk) for chunk in table.chunks() or [(0, 0)]]
    return {name: np.concatenate([chunk[name] for chunk in chunks]) for name in names}


def weights_of(table: Table, column: str | None, used: Mask) -> Floats | None:
    """Return each row's weight from the named `column`, which must be finite in the `used` rows.

    Without a column it returns None, and warns if the table has one of the usual columns of weights.
    """
    if column is None:
        if present := [name for name in WEIGHTS if table.has(name)]:
            remedy = f'to weight the rows, give `weight="{present[0]}"`'
            message = f"{table.name}: its column '{present[0]}' is not used; {remedy}"
            warnings.warn(message, HepadWarning, stacklevel=2)
        return None
    weights = whole_columns(table, [column])[column].astype(np.float64)
    if (bad := used & ~np.isfinite(weights)).any():
        raise table.source.error(f"row {bad.argmax()} has the weight {weights[bad.argmax()]}; mend or drop that row")
    return np.where(np.isfinite(weights), weights, 0)


def check_weight_column(column: str | None, having: dict[str, bool]) -> None:
    """Refuse a weight `column` that no table has, and warn of tables that lack it, as recorded data do.

    `having` says, for each table's name, whether it has the column.
    """
    lacking = [name for name, has in having.items() if not has]
    if column is not None and len(lacking) == len(having):
        raise HepadError(f"{listing(lacking)}: there is no column '{column}'; see 'hepad inspect' for the names")
    if column is not None and lacking:
        warnings.warn(f"{listing(lacking)}: without a column '{column}', each row weighs 1", HepadWarning, stacklevel=2)


def is_signal(table: Table, remedy: str) -> Mask:
    """Return whether each row is signal: label 0 is background, and any whole number above it is signal.

    A table without labels is refused with the `remedy`.
    """
    if not table.has("label"):
        raise table.source.error(f"it has no column 'label'; {remedy}")
    labels = whole_columns(table, ["label"])["label"].astype(np.float64)
    if (bad := ~((labels >= 0) & (labels == labels.round()))).any():
        cause = f"row {bad.argmax()} has the label {labels[bad.argmax()]:g}"
        raise table.source.error(f"{cause}; use 0 for background and 1 (or 2, 3, ...) for signal")
    return labels > 0


def check_not_empty(name: str, cutflow: CutFlow, window: SignalRegion | None) -> None:
    """Refuse a table in which no row is left, and name the cut that took the last ones."""
    step = next((step for step, count in cutflow.steps.items() if not count.events), None)
    if step == "all":
        raise HepadError(f"{name}: it has no rows; check that this is the right table")
    if step == "selected":
        raise HepadError(f"{name}: no row is 'selected' (two jets and the trigger); make it with a lower `trigger=`")
    if step == str(window):
        raise HepadError(f"{name}: no row has {window} GeV; give another `window=`, or `window=None` as for sidebands")
    if step is not None:
        is_own = step == "scored" or step.startswith("with a finite ")
        cause = f"no row is {step}; check that this is the right table"
        raise HepadError(f"{name}: {cause if is_own else f'no row is left after the cut {step!r}; loosen it'}")


def dijet_cutflow(
    columns: Columns, rows: int, early: dict[str, Mask] | None = None, late: dict[str, Mask] | None = None
) -> CutFlow:
    """Return the cut flow of a dijet table, with the steps that it has columns for.

    The user's `early` cuts come before the step "two jets", and the `late` ones after it. Rows are weighted by
    `weight`, or else by `genWeight`.
    """
    cuts = {"two jets": ~np.isnan(columns["mjj"])} if "mjj" in columns else {}
    cuts = (early or {}) | cuts | (late or {})
    flags = {"trigger": "selected", "signal region": "in_sr"}
    cuts |= {step: columns[name] == 1 for step, name in flags.items() if name in columns}
    weights = (columns.get(name) for name in ("weight", "genWeight"))
    return CutFlow.of(rows, cuts, next((w for w in weights if isinstance(w, np.ndarray) and w.ndim == 1), None))
