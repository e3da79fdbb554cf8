"""What a part of an expression stands for: a number for each row, or a list of numbers for each row."""

from collections.abc import Callable, Sequence
from functools import reduce
from typing import Any, NamedTuple

import awkward as ak
import numpy as np

from hepad.core.arrays import Array, Ints, Mask
from hepad.core.errors import HepadError

NARROW = {"bool": 1, "uint8": 0xFF, "uint16": 0xFFFF}
"""The largest number of each type that ROOT widens before `~`, and NumPy does not."""


class Value(NamedTuple):
    """The numbers of all rows, end to end.

    Attributes
    ----------
    data
        The numbers. A constant has no dimension. For lists of lists it is an awkward array of the inner lists.
    counts
        The length of each row's list, or None if each row has one number.
    absent
        Which of the numbers do not exist, as the third jet of an event with two does not. None if all do.
    is_stored
        Whether the numbers are a column's own, and not computed.
    flipped
        The type of the numbers that `~` was applied to, if that is how these came about.
    """

    data: Any
    counts: Ints | None = None
    absent: Mask | None = None
    is_stored: bool = False
    flipped: str | None = None


def disagreement(subject: str, two_ways: str) -> HepadError:
    """Return the refusal of something that has one meaning in ROOT and another in NumPy."""
    return HepadError(f"ROOT and NumPy disagree {subject}; write {two_ways}")


def value_of(column: Any) -> Value:
    """Return a table's column as a value. A list that is None counts as empty."""
    if column.ndim == 1:
        data = column if isinstance(column, np.ndarray) else ak.to_numpy(column)
        if np.ma.isMaskedArray(data):
            return Value(data.filled(0), None, np.ma.getmaskarray(data), is_stored=True)
        return Value(data, is_stored=True)
    lists = ak.Array(column)
    counts, items = ak.to_numpy(ak.fill_none(ak.num(lists), 0)).astype(np.int64), ak.flatten(lists)
    return Value(items, counts) if items.ndim > 1 else value_of(items)._replace(counts=counts)


def column_of(value: Value, rows: int) -> Any:
    """Return a value as a table's column, with NaN for each number that does not exist."""
    data = numbers(value)
    if value.absent is not None:
        data = np.where(value.absent, np.nan, data.astype(np.float64))
    return np.broadcast_to(data, rows).copy() if value.counts is None else ak.unflatten(data, value.counts)


def numbers(value: Value) -> Array:
    """Return a value's numbers in 64 bits, so that arithmetic is as exact as ROOT's and small integers do not wrap."""
    if isinstance(value.data, ak.Array):
        raise HepadError("a column holds lists of lists; pick from the inner ones, as in x[0][1] or x[][1]")
    if value.flipped in ("uint8", "uint16"):
        raise disagreement(f"on ~ of a {value.flipped}", f"-1 - x, or {NARROW[value.flipped]} - x")
    data = np.asarray(value.data)
    if data.dtype in (np.bool_, np.uint64):
        return data
    return data.astype(np.float64 if data.dtype.kind == "f" else np.int64, copy=False)


def absence(value: Value) -> Mask:
    """Return which of a value's numbers do not exist."""
    return np.zeros(np.shape(value.data), bool) if value.absent is None else value.absent


def holds_flags(value: Value) -> bool:
    """Tell whether a value is a column of 0 and 1. A NaN among those is a flag that is missing."""
    data = numbers(value)
    return value.is_stored and bool(np.all((data == 0) | (data == 1) | np.isnan(data)))


def as_condition(value: Value) -> Value:
    """Return a value as booleans: a number is true unless it is 0."""
    if value.flipped not in (None, "bool"):
        raise HepadError('~ flips the bits of a number, so ~1 is true; write !x for "not", or (~x) != 0 for the bits')
    data, absent = numbers(value), value.absent
    if data.dtype.kind == "f" and (np.isnan(data) & ~absence(value)).any():
        if not holds_flags(value):
            raise HepadError("a NaN is used as a condition; write x != 0 to let it pass, or abs(x) > 0 to let it fail")
        absent = absence(value) | np.isnan(data)
    return Value(data.astype(bool, copy=False), value.counts, absent)


def is_true(value: Value) -> Mask:
    """Return which numbers exist, and are not 0."""
    condition = as_condition(value)
    return condition.data if condition.absent is None else condition.data & ~condition.absent


def aligned(values: Sequence[Value]) -> list[Value]:
    """Give all values one shape: a row's single number is repeated for each item of the others' lists."""
    counts = next((value.counts for value in values if value.counts is not None), None)
    if any(value.counts is not None and not np.array_equal(value.counts, counts) for value in values):  # type: ignore[arg-type]
        raise HepadError("it combines lists of different lengths; pick items, as in x[0], or sum each list first")

    def spread(array: Any, value: Value) -> Any:
        return array if counts is None or value.counts is not None or not np.ndim(array) else array.repeat(counts)

    return [Value(spread(numbers(value), value), counts, spread(value.absent, value)) for value in values]


def elementwise(function: Callable[..., Any], *values: Value) -> Value:
    """Apply a function of arrays. Its result does not exist where one of its arguments does not."""
    parts = aligned(values)
    data = np.asarray(function(*(part.data for part in parts)))
    masks = [part.absent for part in parts if part.absent is not None]
    absent = np.broadcast_to(reduce(np.logical_or, masks), data.shape) if masks else None
    return Value(data, parts[0].counts, absent)


def owners(counts: Ints) -> Ints:
    """Return the row of each item of lists that have these lengths."""
    return np.repeat(np.arange(len(counts)), counts)


def lengths(value: Value) -> Ints:
    """Return the lengths of a value's lists, or refuse a value that has none."""
    if value.counts is None:
        raise HepadError("it treats a single number as a list; an index, a sum or a length needs a list for each row")
    return value.counts


def picked(lists: Value, index: Value) -> Value:
    """Return `lists[index]`, for an index that is a position, a list of positions, or a condition on each item."""
    counts, wanted = lengths(lists), numbers(index)
    if wanted.dtype == bool and index.counts is None:
        raise disagreement("on an index that is one boolean", "x[int(i)] for a position, or i ? x[0] : nan")
    if wanted.dtype == bool:
        keep = is_true(aligned([Value(0, counts), index])[1])
        kept = np.bincount(owners(counts)[keep], minlength=len(counts))
        absent = None if lists.absent is None else lists.absent[keep]
        return lists._replace(data=lists.data[keep], counts=kept, absent=absent)
    # RDataFrame takes a list of the same length for a mask. The -1 that says "no item" shows that it is none.
    could_be_mask = index.counts is not None and counts.any() and np.array_equal(index.counts, counts)
    if could_be_mask and not (index.is_stored and -1 in wanted):
        raise disagreement("on a list of numbers as an index", "x[i != 0] for a mask, or take(x, i) for positions")
    return taken(lists, index)


def taken(lists: Value, index: Value) -> Value:
    """Return the item at a position in each list, or the items at a list of positions.

    A negative constant counts from the end. A negative number from a column means no match, as it does in NanoAOD.
    """
    counts, wanted = lengths(lists), numbers(index)
    rows = np.arange(len(counts)) if index.counts is None else owners(index.counts)
    position = wanted + counts if not wanted.ndim and wanted < 0 else np.broadcast_to(wanted, len(rows))
    exists = (position >= 0) & (position < counts[rows]) & ~absence(index)
    places = ((counts.cumsum() - counts)[rows] + np.where(exists, position, 0).astype(np.int64))[exists]
    if isinstance(lists.data, ak.Array):
        if index.counts is not None:
            raise HepadError("it picks several lists from a list of lists; pick one, as in x[0]")
        inner = np.zeros(len(rows), np.int64)
        found = value_of(lists.data[places])
        inner[exists] = lengths(found)
        return found._replace(counts=inner)
    data, absent = np.zeros(len(rows), lists.data.dtype), ~exists
    data[exists], absent[exists] = lists.data[places], absence(lists)[places]
    return lists._replace(data=data, counts=index.counts, absent=absent)


def picked_from_each(lists: Value, index: Value) -> Value:
    """Return `lists[][index]`, which is that item of each inner list."""
    if not isinstance(lists.data, ak.Array) or np.ndim(index.data):
        raise HepadError("x[][1] needs lists of lists, and a constant as its second index")
    inner = picked(value_of(lists.data), index)
    if inner.counts is not None:
        raise HepadError("a column has more than two levels of lists, which expressions cannot read")
    return inner._replace(counts=lists.counts)
