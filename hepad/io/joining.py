"""How the rows of several tables become one table. `read_table` and all commands follow these rules.

- A table without rows adds nothing, whatever columns and types it has or lacks.
- A column that some table lacks is left out, with a warning.
- A column takes a type that holds every table's values. If that would change a value, the tables are refused.
"""

import warnings
from collections.abc import Sequence
from typing import Any, TypeVar

import awkward as ak
import numpy as np

from hepad.core.arrays import Columns
from hepad.core.errors import HepadError, HepadWarning, listing
from hepad.io.formats import open_source
from hepad.io.inputs import Input

NamedTables = Sequence[tuple[str, Columns]]
"""Tables, each with the name by which messages call it."""

Given = TypeVar("Given")


def with_rows(inputs: Sequence[Given]) -> list[Given]:
    """Return the inputs without the files that have no rows, or all of them if none has any.

    Batch jobs that select nothing write such files, often without the usual columns or their types.
    """
    if len(inputs) == 1:
        return list(inputs)
    return [given for given in inputs if not isinstance(given, Input) or _has_rows(given)] or list(inputs)


def _has_rows(file: Input) -> bool:
    with open_source(file) as source:
        return source.rows > 0


def joined_tables(tables: NamedTables) -> Columns:
    """Return the rows of all tables, in order, as one table."""
    tables = [(name, table) for name, table in tables if not table or any(map(len, table.values()))] or tables[:1]
    empties = [(name, {column: values[:0] for column, values in table.items()}) for name, table in tables]
    common = common_columns(empties)
    warn_of_left_out(empties, common)
    return {
        column: np.concatenate([converted(column, table[column], like, table=name) for name, table in tables])
        for column, like in common.items()
    }


def common_columns(tables: NamedTables) -> Columns:
    """Return the columns that all tables have, each empty and in the type of the joined table.

    The tables are given without their rows, as only their types matter. Leave out those that have no rows at all.
    """
    first = tables[0][1]
    common = {name: values for name, values in first.items() if all(name in table for _, table in tables)}
    for file, table in tables[1:]:
        for name, values in common.items():
            if ak.type(table[name]) == ak.type(values):
                continue
            flat = all(isinstance(array, np.ndarray) and array.ndim == 1 for array in (values, table[name]))
            if not flat:
                kinds = f"{ak.type(table[name]).content} here and {ak.type(values).content} in {tables[0][0]}"
                raise HepadError(f"{file}: the column '{name}' is {kinds}; run these inputs apart")
            dtypes = values.dtype, table[name].dtype
            # NumPy joins signed with unsigned 64-bit integers as floats, which would round event ids.
            whole = all(dtype.kind in "iu" for dtype in dtypes) and np.result_type(*dtypes).kind == "f"
            common[name] = np.empty(0, np.uint64 if whole else np.result_type(*dtypes))
    return common


def warn_of_left_out(tables: NamedTables, common: Columns) -> None:
    """Warn of the tables' columns that are not among the `common` ones, and name a table that lacks the first."""
    if left_out := list(dict.fromkeys(name for _, table in tables for name in table if name not in common)):
        lacking = next(file for file, table in tables if left_out[0] not in table)
        message = f"some inputs lack the columns {listing(left_out)}, which are left out"
        warnings.warn(f"{message} ({lacking} has no '{left_out[0]}'); run them apart", HepadWarning, stacklevel=4)


def converted(name: str, values: Any, like: Any, *, table: str | None = None) -> Any:
    """Return the values of the column `name` in the type of `like`, and refuse if that would change any of them."""
    where = f"{table}: " if table else ""
    if isinstance(like, ak.Array) or isinstance(values, ak.Array):
        try:
            values = ak.enforce_type(ak.to_packed(values), ak.type(like).content)
        except ValueError:
            raise HepadError(f"{where}the column '{name}' has gaps or changes its type; leave it out") from None
        return values if isinstance(like, ak.Array) else ak.to_numpy(values)
    if values.dtype == like.dtype:
        return values
    with np.errstate(invalid="ignore"):
        result = values.astype(like.dtype)
        back = result.astype(values.dtype)
    changed = ((back != values) & ~np.isnan(values)) | ((result < 0) != (values < 0))
    if like.dtype.kind != "f":
        changed |= np.isnan(values)
    if changed.any():
        cause = f"the inputs' types for the column '{name}' cannot be joined exactly"
        raise HepadError(f"{where}{cause} ({values[changed][0]} does not fit {like.dtype}); run these inputs apart")
    return result
