"""The operators of an expression. Arithmetic is in double precision, as in `TTree::Draw`, so 1/2 is 0.5."""

from collections.abc import Callable
from functools import partial, reduce
from typing import Any

import numpy as np

from hepad.core.errors import HepadError
from hepad.core.expressions.values import (
    NARROW,
    Value,
    absence,
    aligned,
    as_condition,
    disagreement,
    elementwise,
    holds_flags,
    is_true,
    numbers,
    picked,
    picked_from_each,
)

LARGEST_EXACT = 2**53
"""Up to here a double holds every whole number."""

COMPARISONS = {
    "<": np.less,
    "<=": np.less_equal,
    ">": np.greater,
    ">=": np.greater_equal,
    "==": np.equal,
    "!=": np.not_equal,
}


def of_floats(function: Callable[..., Any]) -> Callable[..., Value]:
    """Return a function of arrays as one of values, whose numbers it gets in double precision."""
    return partial(elementwise, lambda *arrays: function(*(array.astype(np.float64, copy=False) for array in arrays)))


def either(*values: Value) -> Value:
    """`a || b` is true if one side is, even if the other does not exist, so `n < 2 || pt[1] < 30` works."""
    parts = aligned([as_condition(value) for value in values])
    truth = reduce(np.logical_or, map(is_true, parts))
    if all(part.absent is None for part in parts):
        return Value(truth, parts[0].counts)
    return Value(truth, parts[0].counts, reduce(np.logical_or, map(absence, parts)) & ~truth)


def negated(value: Value) -> Value:
    """`!a`. The opposite of a condition on something that does not exist is not true either."""
    condition = as_condition(value)
    return condition._replace(data=~condition.data)


def both(*values: Value) -> Value:
    """`a && b` is false if one side is, even if the other does not exist."""
    return negated(either(*map(negated, values)))


def chosen(condition: Value, if_true: Value, if_false: Value) -> Value:
    """`condition ? if_true : if_false`. Only the side that is chosen must exist."""
    test, first, second = parts = aligned([as_condition(condition), if_true, if_false])
    data = np.where(is_true(test), first.data, second.data)
    if all(part.absent is None for part in parts):
        return Value(data, test.counts)
    absent = absence(test) | np.where(is_true(test), absence(first), absence(second))
    return Value(data, test.counts, np.broadcast_to(absent, data.shape))


def _whole(value: Value) -> Value:
    """Return a value as 64-bit integers. Other numbers lose their fractions, as in `TTree::Draw`."""
    data, absent = numbers(value._replace(flipped=None)), value.absent
    if data.dtype.kind == "f":
        absent = absence(value) | ~np.isfinite(data)
        if data.ndim and np.any(~absent & (np.abs(data) >= LARGEST_EXACT)):
            raise HepadError("it takes the bits of a double above 2^53, which is rounded; take them before arithmetic")
    return Value(data if data.dtype == np.uint64 else data.astype(np.int64, copy=False), value.counts, absent)


def _common_type(*values: Value) -> type:
    return np.uint64 if any(value.data.dtype == np.uint64 for value in values) else np.int64


def _narrowed(result: Value, *sides: Value) -> Value:
    """Give a result the unsigned type of the columns that it came from, on which a later ~ depends."""
    dtype = np.result_type(bool, *(side.flipped or side.data.dtype for side in sides if side.data.ndim))
    if dtype.kind == "u" and np.array_equal(result.data.astype(dtype), result.data):
        return result._replace(data=result.data.astype(dtype))
    return result


def _inverted(value: Value) -> Value:
    """`~a` is "not" of a boolean, and flips the bits of an integer."""
    dtype = numbers(value).dtype
    is_stored_float = value.is_stored and dtype.kind == "f"
    if is_stored_float and not holds_flags(value):
        raise HepadError('~ is applied to a column of floats; write !x for "not", or ~int(x) for the bits')
    if dtype == np.bool_ or is_stored_float:
        return negated(value)._replace(flipped="bool")
    whole = _whole(value)
    bits = value.data if value.data.dtype == np.uint32 else whole.data  # neither ROOT nor NumPy widens a uint32
    return whole._replace(data=~bits, flipped=value.data.dtype.name)


def _bitwise(function: np.ufunc, left: Value, right: Value) -> Value:
    """Between conditions, & and | mean "and" and "or", as in NumPy."""
    is_and = function is np.bitwise_and
    sides = _whole(left), _whole(right)
    if left.data.dtype == right.data.dtype == np.bool_:
        return both(left, right) if is_and else either(left, right)
    # ROOT widens a narrow type before ~, and NumPy after it. So they differ in the bits that only the other side has.
    for flipped, other in ((left.flipped, sides[1]), (right.flipped, sides[0])):
        if flipped in NARROW and left.flipped != right.flipped:
            is_wider = (other.data < 0) | (other.data > NARROW[flipped])
            if np.any(is_wider & ~absence(other)):
                raise disagreement(f"on ~ of a {flipped} beside a wider number", f"~int(x), or ({NARROW[flipped]} - x)")
    result = elementwise(partial(function, dtype=_common_type(*sides), casting="unsafe"), *sides)
    flips = [side.flipped for side in (left, right) if side.flipped not in (None, "bool")]
    if len(flips) == 2 or (flips and not is_and):  # the high bits that ~ has set are still there
        result = result._replace(flipped=flips[0])
    return _narrowed(result, left, right)


def _shifted(function: np.ufunc, value: Value, places: Value) -> Value:
    numbers(value)  # refuses a ~ that has two meanings
    places = _whole(places)
    if np.any(~absence(places) & ((places.data < 0) | (places.data > 63))):
        raise disagreement("on a shift by less than 0 or more than 63 places", "clip(n, 0, 63), or x * 2**n")
    result = elementwise(lambda bits, count: function(bits, count.astype(bits.dtype)), _whole(value), places)
    return _narrowed(result, value)


def _divided(function: np.ufunc, *values: Value) -> Value:
    """Keep whole numbers whole for % and //, since an event number can have more digits than a float holds."""
    inexact = of_floats(function)(*values)
    top, bottom = (part.data for part in aligned(values))
    whole_type = _common_type(*values)
    if "f" in (top.dtype.kind, bottom.dtype.kind):
        return inexact
    exact = function(top.astype(whole_type), bottom.astype(whole_type))
    is_exact = bottom != 0 if whole_type is np.int64 else (top >= 0) & (bottom > 0)
    data = exact if is_exact.all() else np.where(is_exact, exact, inexact.data)
    return Value(data, inexact.counts, absence(inexact))  # with `absent`, its column holds doubles in every chunk


_ARITHMETIC = {"+": np.add, "-": np.subtract, "*": np.multiply, "/": np.divide, "**": np.power, "^": np.power}

OPERATORS: dict[str, Callable[..., Value]] = {
    **{sign: of_floats(function) for sign, function in _ARITHMETIC.items()},
    **{sign: partial(elementwise, function) for sign, function in COMPARISONS.items()},
    "negative": of_floats(np.negative),
    "%": partial(_divided, np.mod),
    "//": partial(_divided, np.floor_divide),
    "&": partial(_bitwise, np.bitwise_and),
    "|": partial(_bitwise, np.bitwise_or),
    "<<": partial(_shifted, np.left_shift),
    ">>": partial(_shifted, np.right_shift),
    "~": _inverted,
    "&&": both,
    "||": either,
    "!": negated,
    "?": chosen,
    "[i]": picked,
    "[][i]": picked_from_each,
}


def chained(signs: list[str], *values: Value) -> Value:
    """`a < b < c` is `a < b && b < c`, as in Python."""
    return both(*(OPERATORS[sign](*values[k : k + 2]) for k, sign in enumerate(signs)))
