"""Users' arrays that hide some values: NumPy's masked arrays, awkward's and Arrow's options, pandas' nullable types.

`np.asarray` would bring the hidden values back, so every public function takes its arrays through `as_masked`.

A hidden value never counts. A row that is hidden in one of several paired arrays is left out of all, with a warning. In
a matrix of features a hidden value is NaN, unless its whole row is hidden. In an expression it is an item that does not
exist.
"""

import warnings
from typing import Any

import numpy as np

from hepad.core.arrays import Mask
from hepad.core.errors import HepadError, HepadWarning


def as_masked(values: Any) -> Any:
    """Return an array that can hide values as NumPy's masked array, and anything else as it is."""
    library = type(values).__module__.partition(".")[0]
    if library in ("awkward", "pyarrow"):
        import awkward as ak  # which the statistics do not need otherwise

        try:
            return ak.to_numpy(ak.from_arrow(values) if library == "pyarrow" else values)
        except (TypeError, ValueError):
            raise HepadError("an array has lists of different lengths; give the same numbers for each row") from None
    if library == "pandas" and type(values).__name__ == "DataFrame":
        columns = [as_masked(column) for _, column in values.items()]
        return np.ma.column_stack(columns) if any(map(np.ma.is_masked, columns)) else values
    if library == "pandas" and hasattr(values, "isna") and _may_hold_na(values.dtype):
        is_visible = ~np.asarray(values.isna())
        visible = np.asarray(values[is_visible])
        array = np.ma.array(np.zeros(len(values), visible.dtype), mask=True)
        array[is_visible] = visible
        return array
    if type(values).__name__ == "NAType":
        return np.ma.masked
    if isinstance(values, list | tuple) and not all(map(np.isscalar, values)):
        items = [np.ma.masked if item is None else as_masked(item) for item in values]
        if any(map(np.ma.is_masked, items)) and len(set(map(np.shape, items))) == 1:
            return np.ma.stack(items)
    return values


def _may_hold_na(dtype: Any) -> bool:
    """Tell pandas' own types, and columns of objects, from NumPy's numbers, whose NaN is a value."""
    return not isinstance(dtype, np.dtype) or dtype.kind == "O"


def with_nan(values: Any, rows: Mask | None = None) -> Any:
    """Return an array, or only these `rows` of it, with NaN in place of each hidden value."""
    array = as_masked(values)
    if rows is not None:
        array = np.asanyarray(array)[rows]
    if np.ma.is_masked(array):
        array = array.astype(np.promote_types(array.dtype, np.float32)).filled(np.nan)
    if np.ma.isMaskedArray(array):
        array = array.data
    if type(values).__name__ == "DataFrame" and array is not values:  # classifiers check the columns' names
        return type(values)(array, columns=values.columns)
    return array


def as_fields(records: Any) -> Any:
    """Return NumPy's masked records as a dict of masked arrays, which awkward can read, and anything else as it is."""
    if np.ma.isMaskedArray(records) and records.dtype.names:
        return {name: records[name] for name in records.dtype.names}
    return records


def all_visible(values: Any, subject: str) -> Any:
    """Return an array in which a mask has no meaning, and refuse it if it hides a value."""
    if np.ma.is_masked(as_masked(values)):
        raise HepadError(f"{subject} cannot have masked or missing values; fill them in, or leave them out")
    return with_nan(values)


def visible_rows(subject: str, *given: Any) -> list[Any]:
    """Return paired arrays without the rows that any of them hides, and warn of those. None stays None.

    A row of a matrix is hidden if all its values are. Otherwise its hidden values become NaN.
    """
    arrays = [as_masked(values) for values in given]
    masks = [array.mask for array in arrays if np.ma.is_masked(array)]
    if not masks:
        return [with_nan(values) for values in given]
    lengths = {np.shape(array)[:1] for array in arrays if array is not None}
    if len(lengths) > 1 or lengths == {()}:
        raise HepadError(f"{subject}: its arrays differ in length; give one entry for each row")
    hidden = np.any([mask.reshape(len(mask), -1).all(axis=1) for mask in masks], axis=0)
    if hidden.any():
        message = f"{subject}: {hidden.sum():,} of its {len(hidden):,} rows are masked or missing, and are left out"
        warnings.warn(message, HepadWarning, stacklevel=3)
    return [None if values is None else with_nan(values, ~hidden) for values in given]
