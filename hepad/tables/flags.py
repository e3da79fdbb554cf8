"""The columns that say yes or no of each row: `selected`, `in_sr` and `label`."""

import numpy as np

from hepad.core.arrays import Columns, Mask
from hepad.core.errors import HepadError
from hepad.features.table import Table


def as_flag(columns: Columns, name: str, file: str, first_row: int) -> Mask:
    """Return the column `name` as booleans, and refuse any value but 0 and 1: a sentinel must not count as true.

    NaN is false in a row whose mjj is NaN too, which is how a masked event reads. `file` and `first_row`, the number in
    it of the first of these rows, are for the message.
    """
    values = columns[name]
    if values.dtype != bool:
        is_masked = np.isnan(values) & np.isnan(columns.get("mjj", 0.0))
        is_bad = (values != 0) & (values != 1) & ~is_masked
        if is_bad.any():
            row = is_bad.argmax()
            cause = f"row {first_row + row} has '{name}' = {values[row]:g}"
            raise HepadError(f"{file}: {cause}; it must be 0 or 1, or a boolean")
    return values == 1


def is_signal(table: Table, start: int = 0, stop: int | None = None) -> Mask:
    """Return whether each row is signal: label 0 is background, and any whole number above it is signal."""
    labels = table.numbers(["label"], start, stop)["label"].astype(np.float64)
    is_valid = (labels >= 0) & (labels == labels.round())
    if not is_valid.all():
        row = is_valid.argmin()
        cause = f"row {start + row} has the label {labels[row]:g}"
        raise table.source.error(f"{cause}; use 0 for background and 1 (or 2, 3, ...) for signal")
    return labels > 0
