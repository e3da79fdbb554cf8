"""How many events, and how much weight, remain after each cut."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np

from hepad.core import html
from hepad.core.arrays import Array, Mask


class Count(NamedTuple):
    """What remains after one cut: the number of events, the sum of their weights, and that of the squared weights."""

    events: int
    sum_weights: float
    sum_weights2: float


@dataclass(frozen=True)
class CutFlow:
    """How many events, and how much weight, remain after each cut of a selection.

    Printing it gives a table. Two cut flows can be added with `+`.

    Attributes
    ----------
    steps
        For the name of each cut, in the order applied, what remains after it and all earlier cuts: a named tuple of
        `events`, `sum_weights` and `sum_weights2` (the sum of the squared weights). The first step is "all".

    Examples
    --------
    >>> flow = CutFlow.from_json({"all": {"events": 4, "sum_weights": 2.5, "sum_weights2": 6.25}})
    >>> (flow + flow).steps["all"]
    Count(events=8, sum_weights=5.0, sum_weights2=12.5)
    """

    steps: dict[str, Count]

    @classmethod
    def of(cls, rows: int, cuts: Mapping[str, Mask], weights: Array | None = None) -> Self:
        """Count a table's rows: first all of them, and then those that pass each cut and the cuts before it.

        Parameters
        ----------
        rows
            The number of rows in the table.
        cuts
            For the name of each cut, whether each row passes it.
        weights
            The weight of each row, which may be negative. By default each row weighs 1.

        Returns
        -------
        CutFlow
            The step "all", and then one step for each cut.
        """
        weights = np.ones(rows) if weights is None else weights.astype(np.float64)
        steps, passed = {}, np.ones(rows, bool)
        for name, cut in {"all": passed, **cuts}.items():
            passed = passed & cut
            kept = weights[passed]
            steps[name] = Count(len(kept), float(kept.sum()), float(np.square(kept).sum()))
        return cls(steps)

    @classmethod
    def from_json(cls, steps: Mapping[str, Mapping[str, Any]]) -> Self:
        """Rebuild a cut flow from its JSON form.

        Parameters
        ----------
        steps
            What `to_json` returned, or the entry `cutflow` of a command's JSON output.

        Returns
        -------
        CutFlow
            The cut flow with those steps.
        """
        return cls({name: Count(**count) for name, count in steps.items()})

    def to_json(self) -> dict[str, dict[str, Any]]:
        """Return, for the name of each step, a dict of its `events`, `sum_weights` and `sum_weights2`."""
        return {name: count._asdict() for name, count in self.steps.items()}

    def __add__(self, other: Self) -> Self:
        """Return the cut flow of both samples together. It has the steps that both have."""
        pairs = {name: (count, other.steps[name]) for name, count in self.steps.items() if name in other.steps}
        return type(self)({name: Count(a[0] + b[0], a[1] + b[1], a[2] + b[2]) for name, (a, b) in pairs.items()})

    @property
    def is_weighted(self) -> bool:
        """Whether the sum of weights differs from the number of events at any step."""
        return any(count.sum_weights != count.events for count in self.steps.values())

    def _repr_html_(self) -> str:
        return html.table(cutflow_rows(self))

    def __str__(self) -> str:
        total, width = self.steps["all"].events or 1, max(map(len, self.steps))
        lines = []
        for name, count in self.steps.items():
            weight = f"  sum of weights {count.sum_weights:.6g}" if self.is_weighted else ""
            lines.append(f"  {name:<{width}}  {count.events:>11,}  {count.events / total:>6.1%}{weight}")
        return "\n".join(lines)


def cutflow_rows(cutflow: CutFlow) -> Iterator[list[str]]:
    """Yield a header, and a row for each step. Weighted events get a column for the sum of their weights."""
    total = max(next(iter(cutflow.steps.values())).events, 1)
    weight_header = ["Sum of weights"] if cutflow.is_weighted else []
    yield ["Step", "Events", "Share", *weight_header]
    for step, count in cutflow.steps.items():
        weight = [f"{count.sum_weights:.6g}"] if cutflow.is_weighted else []
        yield [step, f"{count.events:,}", f"{count.events / total:.1%}", *weight]
