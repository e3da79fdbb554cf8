"""Which values a classifier's parameters may take. They are checked when it is fitted, as scikit-learn does."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any

import numpy as np

from hepad.core.errors import HepadError


class BadParameter(HepadError, TypeError):
    """A parameter has the wrong type or value. Like scikit-learn's error, it is both a ValueError and a TypeError."""


@dataclass(frozen=True)
class Rule:
    """A test of a value, with the words that finish "it must be ...". `a | b` accepts what either rule does."""

    description: str
    accepts: Callable[[Any], bool]

    def __or__(self, other: "Rule") -> "Rule":
        description = f"{self.description}, or {other.description}"
        return Rule(description, lambda value: self.accepts(value) or other.accepts(value))


def whole_number(least: int, most: float = math.inf) -> Rule:
    """Return the rule for a whole number from `least` to `most`, both included."""
    span = f"of {least:,} or more" if most == math.inf else f"from {least:,} to {most:,}"
    return Rule(f"a whole number {span}", lambda value: isinstance(value, Integral) and least <= int(value) <= most)


def number(description: str, is_in_range: Callable[[float], bool]) -> Rule:
    """Return the rule for a finite number that passes `is_in_range`, which `description` puts into words."""
    return Rule(
        description, lambda value: isinstance(value, Real) and math.isfinite(value) and is_in_range(float(value))
    )


def one_of(names: Iterable[str]) -> Rule:
    """Return the rule for text that is one of `names`."""
    names = list(names)
    return Rule(" or ".join(map(repr, names)), lambda value: isinstance(value, str) and value in names)


def instance_of(description: str, *types: type) -> Rule:
    """Return the rule for an object of one of these `types`."""
    return Rule(description, lambda value: isinstance(value, types))


NONE = Rule("None", lambda value: value is None)
BOOLEAN = instance_of("True or False", bool, np.bool_)
POSITIVE = number("a number above 0", lambda value: value > 0)
NOT_NEGATIVE = number("a number of 0 or more", lambda value: value >= 0)
FRACTION = number("a number above 0 and at most 1", lambda value: 0 < value <= 1)
