"""The limits on all signals, and the masses that they exclude."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from itertools import pairwise

import numpy as np

from hepad.core.provenance import Record
from hepad.limits.point import LimitPoint
from hepad.limits.records import InterpolatedLimit
from hepad.searches.result import ResultRecord


@dataclass(frozen=True, repr=False, kw_only=True)
class LimitRecord(ResultRecord):
    """The numbers of a finished limit. `hepad.LimitResult` describes each field."""

    points: tuple[LimitPoint, ...]
    interpolated: tuple[InterpolatedLimit, ...] = ()
    notes: tuple[str, ...] = ()
    search_config: str

    def __repr__(self) -> str:
        return f"{type(self).__name__}(points={list(self.points)})"

    @property
    def families(self) -> dict[str, list[LimitPoint]]:
        names = dict.fromkeys(point.family for point in self.points)
        return {name: [point for point in self.points if point.family == name] for name in names}

    @property
    def curves(self) -> dict[str, list[LimitPoint | InterpolatedLimit]]:
        every: list[LimitPoint | InterpolatedLimit] = [*self.points, *self.interpolated]
        every.sort(key=lambda one: one.mass)
        return {name: [one for one in every if one.family == name] for name in self.families}

    @property
    def excluded(self) -> dict[str, list[tuple[float, float]]]:
        return {} if self.blind else self._excluded(observed=True)

    @property
    def expected_excluded(self) -> dict[str, list[tuple[float, float]]]:
        return self._excluded(observed=False)

    @property
    def warnings(self) -> list[str]:
        lines = super().warnings
        for point in (one for curve in self.curves.values() for one in curve):
            lines += [f"{title_of(point)}, {name}: {text}" for name, text in point.flags.items()]
        return lines

    def _excluded(self, *, observed: bool) -> dict[str, list[tuple[float, float]]]:
        ranges = {}
        for family, points in self.curves.items():
            limits = [(point, point.observed if observed else point.expected[2]) for point in points]
            if known := [
                (point.mass, np.log(point.theory / limit)) for point, limit in limits if point.theory and limit
            ]:
                ranges[family] = ranges_above_zero(known)
        return ranges

    def _numbers(self) -> Record:
        points = {"unit": "fb", "points": [point.to_json() for point in self.points]}
        ranges = {"excluded": self.excluded, "expected_excluded": self.expected_excluded}
        return asdict(replace(self, points=())) | points | ranges


def title_of(point: LimitPoint | InterpolatedLimit) -> str:
    """Return how messages name a signal."""
    return f"{point.family or 'Signal'} at {point.mass:g}"


def ranges_above_zero(points: Sequence[tuple[float, float]]) -> list[tuple[float, float]]:
    """Return the ranges of x in which the straight lines through these points (x, y) are above 0.

    >>> ranges_above_zero([(1, 1), (2, -1), (3, -3), (4, 1), (5, 2)])
    [(1.0, 1.5), (3.75, 5.0)]
    """
    crossings = [x + (u - x) * y / (y - v) for (x, y), (u, v) in pairwise(points) if (y > 0) != (v > 0)]
    (first, start), (last, end) = points[0], points[-1]
    edges = list(map(float, [first] * bool(start > 0) + crossings + [last] * bool(end > 0)))
    return list(zip(edges[::2], edges[1::2], strict=True))
