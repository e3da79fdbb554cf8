"""The functions that an expression may call. There are no others, so no expression can run code."""

import re
from collections.abc import Callable
from functools import partial, reduce
from typing import Any, NamedTuple

import numpy as np

from hepad.core.arrays import Array
from hepad.core.expressions.operators import chosen, negated, of_floats
from hepad.core.expressions.values import (
    Value,
    absence,
    aligned,
    as_condition,
    disagreement,
    is_true,
    lengths,
    numbers,
    owners,
    picked,
    taken,
)
from hepad.core.expressions.vectors import POLAR, Objects, field_of, objects_of

_LIBRARIES = re.compile(r"^((tmath|std|tvector2|root::vecops|vecops|root::math)::|(np|numpy|ak|awkward|math)\.)")
_MANY = 100

SEPARATIONS = {"delta_phi": ("phi",), "delta_eta": ("eta",), "delta_r": ("eta", "phi")}
"""The functions of two objects, and the fields that each one needs."""

CONSTANTS = {"pi": np.pi, "m_pi": np.pi, "nan": np.nan, "inf": np.inf}
CONSTANTS |= {"true": True, "ktrue": True, "false": False, "kfalse": False}


class Function(NamedTuple):
    """What a function does, and the fewest and the most arguments that it takes."""

    compute: Callable[..., Any]
    fewest: int = 1
    most: int = 1


def plain_name(name: str) -> str:
    """Return a function's or a constant's name in lower case, without a library's prefix such as `TMath::`."""
    return _LIBRARIES.sub("", name.lower())


def _sum(lists: Value) -> Value:
    counts = lengths(lists)
    items = np.where(absence(lists), 0, numbers(lists)).astype(np.float64)
    return Value(np.bincount(owners(counts), items, minlength=len(counts)).astype(np.float64))


def _count(lists: Value) -> Value:
    counts = lengths(lists)
    return Value(np.bincount(owners(counts)[is_true(lists)], minlength=len(counts)))


def _any(lists: Value) -> Value:
    return Value(_count(lists).data > 0)


def _all(lists: Value) -> Value:
    return Value(_count(lists).data == lengths(lists))


def _extreme(function: np.ufunc, *values: Value) -> Value:
    """Return the largest or smallest of several values, or of each list of a single one. An empty list has none."""
    skipping = np.fmax if function is np.maximum else np.fmin
    result = _reduced(function, values)
    is_disputed = np.isnan(result.data) & ~absence(result)
    if len(values) > 1:  # all agree if each of the values is NaN
        is_disputed = is_disputed & ~np.isnan(_reduced(skipping, values).data)
    if np.any(is_disputed):
        two_ways = f"{function.__name__}(a, b) to get NaN, or {skipping.__name__}(a, b) or x[!isnan(x)] to skip it"
        raise disagreement(f"on the {function.__name__} of numbers with a NaN", two_ways)
    return result


def _reduced(function: np.ufunc, values: tuple[Value, ...]) -> Value:
    if len(values) > 1:
        return of_floats(lambda *arrays: reduce(function, arrays))(*values)
    lists = picked(values[0], Value(~absence(values[0]), values[0].counts))
    counts, result = lengths(lists), np.zeros(len(lengths(lists)))
    result[counts > 0] = function.reduceat(numbers(lists), (counts.cumsum() - counts)[counts > 0])
    return Value(result, None, counts == 0)


def _extreme_or_zero(function: np.ufunc, lists: Value, condition: Value | None = None) -> Value:
    """ROOT's `Max$` and `MaxIf$` give 0 where there is no item."""
    if condition is not None:
        lengths(lists)
        lists, condition = aligned([lists, as_condition(condition)])
        lists = picked(lists, Value(np.broadcast_to(is_true(condition), lists.data.shape), lists.counts))
    return Value(_extreme(function, lists).data)


def _alternative(first: Value, second: Value) -> Value:
    """ROOT's `Alt$`: the first argument where it exists, and elsewhere the second."""
    if first.absent is not None and not np.ndim(first.absent):  # a column that this table lacks
        return second if first.absent else first
    return chosen(Value(absence(first), first.counts), second, first._replace(absent=None))


def _sign(*arrays: Array) -> Array:
    """NumPy's `sign(x)`, or with two arguments ROOT's `Sign(a, b)`, which is |a| with the sign of b."""
    return np.sign(arrays[0]) if len(arrays) == 1 else np.copysign(*arrays)


def _wrapped(angle: Array) -> Array:
    return (angle + np.pi) % (2 * np.pi) - np.pi


def _delta_phi(first: Array, second: Array) -> Array:
    return _wrapped(first - second)


def _delta_r(first_eta: Array, first_phi: Array, second_eta: Array, second_phi: Array) -> Array:
    return np.hypot(first_eta - second_eta, _delta_phi(first_phi, second_phi))


def separation(name: str, *pair: Objects) -> Value:
    """Return one of the `SEPARATIONS` between two objects."""
    angles = [field_of(angle, objects) for objects in pair for angle in SEPARATIONS[name]]
    return FUNCTIONS[name].compute(*angles)


_OF_ONE: dict[str, Any] = {
    **{name: getattr(np, name) for name in ("sqrt", "cbrt", "exp", "expm1", "log", "log2", "log10", "log1p")},
    **{name: getattr(np, name) for name in ("floor", "ceil", "trunc", "rint", "isnan", "isinf", "isfinite")},
    **{name: getattr(np, name) for name in ("sin", "cos", "tan", "sinh", "cosh", "tanh")},
    **{
        start + name: getattr(np, f"arc{name}")
        for start in ("a", "arc")
        for name in ("sin", "cos", "tan", "sinh", "cosh", "tanh")
    },
    **dict.fromkeys(("abs", "fabs", "absolute"), np.abs),
    **dict.fromkeys(("sq", "square"), np.square),
    **dict.fromkeys(("float", "double"), np.positive),
    **dict.fromkeys(("round", "nint"), np.rint),
    "int": np.trunc,
    "finite": np.isfinite,
    "phi_mpi_pi": _wrapped,
}
_OF_TWO: dict[str, Any] = {
    **dict.fromkeys(("pow", "power"), np.power),
    **dict.fromkeys(("atan2", "arctan2"), np.arctan2),
    **{name: getattr(np, name) for name in ("hypot", "fmod", "minimum", "maximum", "fmin", "fmax")},
    "delta_phi": _delta_phi,
    "delta_eta": np.subtract,
}

FUNCTIONS = {
    **{name: Function(of_floats(function)) for name, function in _OF_ONE.items()},
    **{name: Function(of_floats(function), 2, 2) for name, function in _OF_TWO.items()},
    "delta_r": Function(of_floats(_delta_r), 2, 2),
    "p4": Function(partial(objects_of, POLAR), 4, 4),
    "pi": Function(lambda: Value(np.asarray(np.pi)), 0, 0),
    "twopi": Function(lambda: Value(np.asarray(2 * np.pi)), 0, 0),
    "sign": Function(of_floats(_sign), 1, 2),
    "clip": Function(of_floats(np.clip), 3, 3),
    "where": Function(chosen, 3, 3),
    "take": Function(taken, 2, 2),
    "logical_not": Function(negated),
    "alt$": Function(_alternative, 2, 2),
    **dict.fromkeys(("sum", "sum$"), Function(_sum)),
    **dict.fromkeys(("len", "num", "length$"), Function(lambda lists: Value(lengths(lists)))),
    "count_nonzero": Function(_count),
    "any": Function(_any),
    "all": Function(_all),
}
for _name, _function in (("max", np.maximum), ("min", np.minimum)):
    FUNCTIONS[_name] = Function(partial(_extreme, _function), 1, _MANY)
    FUNCTIONS[f"{_name}$"] = Function(partial(_extreme_or_zero, _function))
    FUNCTIONS[f"{_name}if$"] = Function(partial(_extreme_or_zero, _function), 2, 2)
