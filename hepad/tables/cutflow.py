"""The cut flows of whole samples and of dijet tables."""

from collections.abc import Sequence
from functools import reduce
from operator import add

import numpy as np

from hepad.core.arrays import Columns, Mask
from hepad.core.cutflow import CutFlow
from hepad.core.errors import HepadError, listing
from hepad.features.weight_names import usual_weights
from hepad.tables.selection import SelectedInput


class NoRowsError(HepadError):
    """No row of a sample passes its cuts."""


def name_of(inputs: Sequence[SelectedInput]) -> str:
    """Return what messages call the sample that the inputs make up."""
    return listing((part.name for part in inputs), most=3)


def cutflow_of(inputs: Sequence[SelectedInput]) -> CutFlow:
    """Return the cut flow of the inputs together. It has the steps that all of them have."""
    return reduce(add, (part.cutflow for part in inputs))


def check_not_empty(inputs: Sequence[SelectedInput]) -> None:
    """Refuse a sample in which no row is left, and name the cut that took the last ones of its longest input."""
    if any(part.used.any() for part in inputs):
        return
    longest = max(inputs, key=lambda part: part.rows)
    step = next(step for step, count in longest.cutflow.steps.items() if not count.events)
    if step == "all":
        problem = "it has no rows; check that this is the right table"
    elif step == "selected":
        problem = "no row is 'selected' (two jets and the trigger); make it with a lower `trigger=`"
    elif step == str(longest.request.window):
        problem = f"no row has {step} GeV; give another `window=`, or `window=None` as for sidebands"
    elif step == "scored" or step.startswith("with a finite "):
        problem = f"no row is {step}; check that this is the right table"
    else:
        problem = f"no row is left after the cut {step!r}; loosen it"
    raise NoRowsError(f"{name_of(inputs)}: {problem}")


def dijet_cutflow(
    columns: Columns, rows: int, early: dict[str, Mask] | None = None, late: dict[str, Mask] | None = None
) -> CutFlow:
    """Return the cut flow of some rows of a dijet table, with the steps that it has columns for.

    The user's `early` cuts come before the step "two jets", and the `late` ones after it. Rows are weighted by the
    likeliest column of weights.
    """
    cuts = dict(early or {})
    if "mjj" in columns:
        cuts["two jets"] = ~np.isnan(columns["mjj"])
    cuts |= late or {}
    if "selected" in columns:
        cuts["trigger"] = columns["selected"] == 1
    if "in_sr" in columns:
        cuts["signal region"] = columns["in_sr"] == 1
    for name in usual_weights(columns):
        weights = columns[name]
        if isinstance(weights, np.ndarray) and weights.ndim == 1:
            return CutFlow.of(rows, cuts, weights)
    return CutFlow.of(rows, cuts)
