"""The cut flow of one process in one era."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

import numpy as np

from hepad.core.cutflow import Count, CutFlow
from hepad.core.provenance import Record
from hepad.tables.cutflow import cutflow_of
from hepad.tables.selection import SelectedInput

DATA = "Data"


@dataclass(frozen=True, kw_only=True)
class ProcessCutFlow:
    """What remains of the data, or of one simulated process, after each cut of one era.

    Attributes
    ----------
    process
        "Data", the process of some backgrounds, or a signal.
    era
        The era's name. It is None if the search has no eras.
    steps
        As in a `CutFlow`. `events` counts the rows. For a background, `sum_weights` is the number of events that it
        predicts, and `sum_weights2` the variance of that. For a signal, they are those of a cross-section of 1 fb.
    categories
        The same for each category, after all cuts.
    """

    process: str
    era: str | None
    steps: dict[str, Count]
    categories: dict[str, Count] = field(default_factory=dict)


def process_cutflow(
    process: str, era: str | None, inputs: Sequence[SelectedInput], factor: float = 1.0
) -> ProcessCutFlow:
    """Return the cut flow of some inputs, with their weights times a factor."""
    categories = {}
    for name in inputs[0].categories:
        pieces = [_weights_in(part, name) for part in inputs]
        weights = np.concatenate(pieces)
        categories[name] = Count(len(weights), float(weights.sum()), float(weights @ weights))
    steps = scaled(cutflow_of(inputs).steps, factor)
    return ProcessCutFlow(process=process, era=era, steps=steps, categories=scaled(categories, factor))


def _weights_in(part: SelectedInput, category: str) -> np.ndarray:
    is_inside = part.used & part.categories[category]
    return np.ones(is_inside.sum()) if part.weights is None else part.weights[is_inside]


def scaled(counts: dict[str, Count], factor: float) -> dict[str, Count]:
    """Return the counts with each weight times a factor."""
    return {name: Count(rows, factor * total, factor**2 * squares) for name, (rows, total, squares) in counts.items()}


def by_process(flows: Iterable[ProcessCutFlow]) -> tuple[ProcessCutFlow, ...]:
    """Add up the cut flows of the slices of each process in each era."""
    sums: dict[tuple[str, str | None], ProcessCutFlow] = {}
    for flow in flows:
        total = flow
        if (earlier := sums.get((flow.process, flow.era))) is not None:
            steps = (CutFlow(earlier.steps) + CutFlow(flow.steps)).steps
            categories = (CutFlow(earlier.categories) + CutFlow(flow.categories)).steps
            total = ProcessCutFlow(process=flow.process, era=flow.era, steps=steps, categories=categories)
        sums[flow.process, flow.era] = total
    return tuple(sums.values())


def cutflow_json(flow: ProcessCutFlow) -> Record:
    """Return a cut flow in JSON's types."""
    counts = {"steps": CutFlow(flow.steps).to_json(), "categories": CutFlow(flow.categories).to_json()}
    return {"process": flow.process, "era": flow.era} | counts
