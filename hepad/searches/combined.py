"""Columns that are weighted sums of features, along which a candidate's region may lie."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from hepad.core.arrays import Array
from hepad.core.events import Events

Weights = Mapping[str, float]
"""The factor of each feature in a sum."""


def name_of(weights: Weights) -> str:
    """Return the sum as a formula.

    >>> name_of({"light_mass": 1, "delta_mass": -0.5, "a-b": 120})
    'light_mass - 0.5*delta_mass + 120*(a-b)'
    """
    names = (name if name.isidentifier() else f"({name})" for name in weights)
    pairs = zip(names, weights.values(), strict=True)
    terms = (f" {'+-'[value < 0]} {f'{abs(value):g}*' * (abs(value) != 1)}{name}" for name, value in pairs)
    return "".join(terms).removeprefix(" + ").lstrip()


def sum_of(events: Events, weights: Weights) -> Array:
    """Return each event's sum. It is NaN if one of its features is."""
    with np.errstate(invalid="ignore", over="ignore"):  # infinite features may cancel
        terms = (value * events.X[:, events.names.index(name)].astype(np.float64) for name, value in weights.items())
        return sum(terms, np.zeros(len(events)))


def with_sums(events: Events, sums: Mapping[str, Weights]) -> Events:
    """Return the events with these sums as further features."""
    if not sums:
        return events
    X = np.column_stack([events.X, *(sum_of(events, weights) for weights in sums.values())])
    return replace(events, X=X, names=(*events.names, *sums))
