"""What is suspicious about the inputs that the loader has read, as messages for the caller to warn of."""

from collections.abc import Sequence

import numpy as np

from hepad.checks.coverage import Coverage, check_skims, inputs_without_rows, masses_in_another_unit, span_of
from hepad.checks.samples import summaries_of
from hepad.checks.values import Named
from hepad.core.cutflow import CutFlow
from hepad.core.errors import listing
from hepad.core.provenance import Record
from hepad.io.inputs import Input
from hepad.tables.loader import LoadedTable
from hepad.tables.selection import SelectedInput

_LEAST_COPIES = 5
_LEAST_SHARE_OF_COPIES = 0.01  # of one input's rows


def doubts_of_selection(*samples: Sequence[SelectedInput]) -> list[str]:
    """Refuse inputs whose skims do not cover each other's rows, and return the doubts about what the cuts left.

    Each sample holds the inputs that are joined into one table, such as the data or the template.
    """
    inputs = [part for sample in samples for part in sample]
    window = inputs[0].request.window
    coverages = []
    doubts_of_units = []
    for part in inputs:
        span = None
        if part.masses is not None and not part.request.variation:  # a skim was cut on the nominal mass
            span = span_of(part.masses[part.used])
            if window:
                doubts_of_units += masses_in_another_unit(part.name, part.masses, *window)
        coverages.append(Coverage(part.name, part.settings, span))

    doubts = check_skims(coverages, has_window=window is not None)
    for sample in samples:
        doubts += inputs_without_rows([(part.name, part.cutflow) for part in sample])
    return doubts + doubts_of_units


def summaries_by_input(table: LoadedTable) -> list[Named]:
    """Return each input's name with a summary of its values, in which another unit or a sentinel would show."""
    return [(part.name, summaries_of([sample])) for part, sample in zip(table.inputs, table.samples, strict=True)]


def doubt_of_copies(table: LoadedTable, consequence: str) -> str | None:
    """Name the inputs in which over 1% of the rows are copies, and the `consequence`. Return None if there is none."""
    sizes = np.array([part.used_rows for part in table.inputs])
    input_of_row = np.repeat(np.arange(len(sizes)), sizes)
    is_copy = table.groups != np.arange(len(table.groups))
    copies = np.bincount(input_of_row[is_copy], minlength=len(sizes))
    is_affected = copies >= np.maximum(_LEAST_COPIES, _LEAST_SHARE_OF_COPIES * sizes)
    if not is_affected.any():
        return None

    affected = np.flatnonzero(is_affected)
    originals = table.groups[is_copy & is_affected[input_of_row]]
    holding_originals = np.unique(input_of_row[originals])
    if np.array_equal(holding_originals, affected):
        copied = "other rows"
    else:
        copied = "rows of " + listing((table.inputs[k].name for k in holding_originals), most=3)
    names = listing((table.inputs[k].name for k in affected), most=3)
    share = f"{copies[affected].sum():,} of {sizes[affected].sum():,} rows"
    return f"{names}: {share} are copies of {copied}, {consequence}; give each event once"


def inputs_without_events(provenance: Record, inputs: Sequence[Input], last_step: str) -> list[str]:
    """Name those `inputs` of a streamed run that have events, but lose them all by the `last_step` of their cut flow.

    `provenance` is that of the run's output, which has each input's cut flow among its sources.
    """
    given_paths = {file.absolute().path: file.path for file in inputs}
    cutflows = []
    for source in provenance["sources"]:
        steps = source.get("cutflow", {})
        if source.get("path") in given_paths and source.get("rows") and last_step in steps:
            step_count = list(steps).index(last_step) + 1
            early_steps = dict(list(steps.items())[:step_count])
            cutflows.append((given_paths[source["path"]], CutFlow.from_json(early_steps)))
    return inputs_without_rows(cutflows)
