"""Named reasons not to trust the counts in windows."""

from collections.abc import Sequence

import numpy as np

from hepad.core.errors import listing
from hepad.core.regions import Window
from hepad.searches.candidate import Candidate
from hepad.searches.windows.counts import WindowResult
from hepad.searches.windows.toys import Calibration

_CLOSURE = 0.1
_HIGH_LOCAL_Z, _CONFIRMING_Z = 3.5, 3.0
_FEW_TOYS, _FEW_REACHED = 19, 3
_TOY_SAMPLE_FACTOR = 5


def closure_flags(results: Sequence[WindowResult], planned: Sequence[Window], *, blind: bool) -> dict[str, str]:
    """Flag a template that gives a false excess in other windows, or that no other window can test."""
    found = {}
    failing = [result.window for result in results if _fails_to_close(result)]
    if failing and not blind:  # an excess that fails the template could be the signal
        found["no_closure"] = (
            f"the template gives a false excess of over 10% in the controls of {listing(failing, most=3)};"
            " change the template or the features"
        )
    # A window can also lose its controls to an excess, which a blind search must not show.
    alone = [result.window for result in results if all(map(result.window.overlaps, planned))]
    untested = [result.window for result in results if not (result.closure and result.closure.controls)]
    if lacking := alone if blind else untested:
        found["closure_unknown"] = (
            f"no other window measures the template's faults for {listing(lacking, most=3)};"
            " give data and template over a wider range"
        )
    return found


def _fails_to_close(result: WindowResult) -> bool:
    closure = result.closure
    return closure is not None and bool(np.any((closure.measured > _CLOSURE) & (closure.measured > 3 * closure.error)))


def unconfirmed_windows(results: Sequence[WindowResult], candidates: Sequence[Candidate]) -> dict[str, str]:
    """Flag high counts that have no trusted candidate in or beside their window.

    A window's template can be wrong in that window alone, where no control would show it.
    """
    peaks = [one for one in candidates if one.trusted and one.global_z >= _CONFIRMING_Z]
    alone = [
        result.window
        for result in results
        if (result.local_z or 0) > _HIGH_LOCAL_Z
        and not any(result.low - 2 * peak.width < peak.mass < result.high + 2 * peak.width for peak in peaks)
    ]
    cause = f"the count in {listing(alone, most=3)} is high, but no trusted candidate there reaches 3 sigma global"
    return {"unconfirmed_window": f"{cause}; it may be chance, or a fault of the template"} if alone else {}


def toy_flags(toys: Calibration | None, sample_over_data: float | None) -> dict[str, str]:
    """Flag toys that are too few for the p-value, or that are drawn from a sample not much larger than the data."""
    if toys is None:
        return {}
    found = {}
    if len(toys.largest_z) < _FEW_TOYS or (toys.reached is not None and toys.reached < _FEW_REACHED):
        found["too_few_toys"] = (
            f"{len(toys.largest_z):,} toys cannot measure this p-value; run again with more and with `force=True`,"
            " which keeps the finished ones"
        )
    if sample_over_data is not None and sample_over_data < _TOY_SAMPLE_FACTOR:
        found["overlapping_toys"] = (
            "the toys share many events, and so their fluctuations; give a sample 5 times the data"
        )
    return found
