"""The operators of an expression. Arithmetic is in double precision, as in `TTree::Draw`, so 1/2 is 0.5."""

from collections.abc import Callable
from functools import partial, reduce
from typing import Any

import numpy as np

from hepad.core.arrays import Array
from hepad.core.expressions.values import Value, absence, aligned, elementwise, is_true, picked, picked_from_each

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
    parts = aligned(values)
    truth = reduce(np.logical_or, map(is_true, parts))
    if all(part.absent is None for part in parts):
        return Value(truth, parts[0].counts)
    return Value(truth, parts[0].counts, reduce(np.logical_or, map(absence, parts)) & ~truth)


def negated(value: Value) -> Value:
    """`!a`. The opposite of a condition on something that does not exist is not true either."""
    return value._replace(data=~is_true(value))


def both(*values: Value) -> Value:
    """`a && b` is false if one side is, even if the other does not exist."""
    return negated(either(*map(negated, values)))


def chosen(condition: Value, if_true: Value, if_false: Value) -> Value:
    """`condition ? if_true : if_false`. Only the side that is chosen must exist."""
    test, first, second = parts = aligned([condition, if_true, if_false])
    data = np.where(is_true(test), first.data, second.data)
    if all(part.absent is None for part in parts):
        return Value(data, test.counts)
    absent = absence(test) | np.where(is_true(test), absence(first), absence(second))
    return Value(data, test.counts, np.broadcast_to(absent, data.shape))


def _bitwise(function: Callable[..., Any], logical: Callable[..., Value] | None, *values: Value) -> Value:
    """Between conditions, & and | mean "and" and "or", as in NumPy. Other numbers lose their fractions first."""
    parts = aligned(values)
    if logical and all(part.data.dtype == bool for part in parts):
        return logical(*parts)
    whole = [
        part._replace(absent=absence(part) | ~np.isfinite(part.data)) if part.data.dtype.kind == "f" else part
        for part in parts
    ]
    kind = np.uint64 if any(part.data.dtype == np.uint64 for part in parts) else np.int64
    result = elementwise(lambda *arrays: function(*(array.astype(kind) for array in arrays)), *whole)
    return (
        result if result.absent is None else result._replace(absent=np.broadcast_to(result.absent, result.data.shape))
    )


def _divided_exactly(function: Callable[..., Any], top: Array, bottom: Array) -> Array:
    """Keep whole numbers whole for % and //, since an event number can have more digits than a float holds."""
    inexact = function(top.astype(np.float64), bottom.astype(np.float64))
    if "f" in (top.dtype.kind, bottom.dtype.kind):
        return inexact
    exact = function(top.astype(np.uint64), bottom.astype(np.uint64))
    return np.where((top >= 0) & (bottom > 0), exact, inexact)


_ARITHMETIC = {"+": np.add, "-": np.subtract, "*": np.multiply, "/": np.divide, "**": np.power, "^": np.power}

OPERATORS: dict[str, Callable[..., Value]] = {
    **{sign: of_floats(function) for sign, function in _ARITHMETIC.items()},
    **{sign: partial(elementwise, function) for sign, function in COMPARISONS.items()},
    "negative": of_floats(np.negative),
    "%": partial(elementwise, partial(_divided_exactly, np.mod)),
    "//": partial(elementwise, partial(_divided_exactly, np.floor_divide)),
    "&": partial(_bitwise, np.bitwise_and, both),
    "|": partial(_bitwise, np.bitwise_or, either),
    "<<": partial(_bitwise, np.left_shift, None),
    ">>": partial(_bitwise, np.right_shift, None),
    "~": partial(_bitwise, np.invert, None),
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
