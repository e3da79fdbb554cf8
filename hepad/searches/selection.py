"""A candidate's region as plain cuts, which anyone can apply to any table."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from hepad.core.arrays import Array, Mask
from hepad.core.events import Events
from hepad.searches.combined import Weights, sum_of

Limits = tuple[float | None, float | None]
"""The range of one column. None is an open end, and two NaN stand for the rows in which the column is NaN."""
Region = dict[str, Limits]


def within(values: Array, limits: Limits) -> Mask:
    """Mark the values that lie within the limits."""
    low, high = limits
    if low is not None and np.isnan(low):
        return np.isnan(values)
    return (values >= (-np.inf if low is None else low)) & (values <= (np.inf if high is None else high))


class Selection(NamedTuple):
    """The events in any of some boxes. `combinations` defines the columns that are sums of features."""

    boxes: tuple[Region, ...]
    combinations: Mapping[str, Weights]

    @property
    def features(self) -> set[str]:
        """Those that the boxes depend on, alone or in a combination."""
        return {feature for box in self.boxes for name in box for feature in self.combinations.get(name, [name])}

    def column(self, events: Events, name: str) -> Array:
        """Return the values of a feature, or of a combination."""
        if name in self.combinations:
            return sum_of(events, self.combinations[name])
        return events.X[:, events.names.index(name)].astype(float)

    def in_box(self, events: Events, box: Region) -> Mask:
        """Mark the events in one box."""
        is_inside = np.ones(len(events), bool)
        for name, limits in box.items():
            is_inside &= within(self.column(events, name), limits)
        return is_inside

    def contains(self, events: Events) -> Mask:
        """Mark the selected events."""
        return np.any([self.in_box(events, box) for box in self.boxes], axis=0)
