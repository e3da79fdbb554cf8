"""How many events, and how much weight, remain after each cut."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np

from hepad.core.arrays import Array, Mask


class Count(NamedTuple):
    events: int
    sum_weights: float
    sum_weights2: float


@dataclass(frozen=True)
class CutFlow:
    steps: dict[str, Count]

    @classmethod
    def of(cls, rows: int, cuts: Mapping[str, Mask], weights: Array | None = None) -> Self:
        """The step "all", then each cut on top of those before it. Weights keep their sign."""
        weights = np.ones(rows) if weights is None else weights.astype(np.float64)
        steps, passed = {}, np.ones(rows, bool)
        for name, cut in {"all": passed, **cuts}.items():
            passed = passed & cut
            kept = weights[passed]
            steps[name] = Count(len(kept), float(kept.sum()), float(np.square(kept).sum()))
        return cls(steps)

    @classmethod
    def from_json(cls, steps: Mapping[str, Mapping[str, Any]]) -> Self:
        return cls({name: Count(**count) for name, count in steps.items()})

    def to_json(self) -> dict[str, dict[str, Any]]:
        return {name: count._asdict() for name, count in self.steps.items()}

    def __add__(self, other: Self) -> Self:
        """The sum, over the steps that both have."""
        pairs = {name: (count, other.steps[name]) for name, count in self.steps.items() if name in other.steps}
        return type(self)({name: Count(a[0] + b[0], a[1] + b[1], a[2] + b[2]) for name, (a, b) in pairs.items()})

    @property
    def is_weighted(self) -> bool:
        return any(count.sum_weights != count.events for count in self.steps.values())

    def __str__(self) -> str:
        total, width = self.steps["all"].events or 1, max(map(len, self.steps))
        lines = []
        for name, count in self.steps.items():
            weight = f"  sum of weights {count.sum_weights:.6g}" if self.is_weighted else ""
            lines.append(f"  {name:<{width}}  {count.events:>11,}  {count.events / total:>6.1%}{weight}")
        return "\n".join(lines)
