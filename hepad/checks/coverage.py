"""Whether every input gives the rows that it should: none lost to a skim, and none to a mass in another unit."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from hepad.core.arrays import Array
from hepad.core.cutflow import CutFlow
from hepad.core.errors import HepadError, listing
from hepad.features.settings import FeatureSettings, Range

_ROUNDING = 1e-6  # a skim is cut in double precision, and stored in single
_LEAST_ROWS, _LEAST_SHARE = 5, 0.01


class Coverage(NamedTuple):
    """A table's name, its settings, and the least and the largest mjj of its used rows, or None if it has none."""

    name: str
    settings: FeatureSettings
    span: Range | None


def span_of(masses: Array | None) -> Range | None:
    """Return the least and the largest of the finite `masses`, or None if there is none."""
    if masses is None or not len(finite := masses[np.isfinite(masses)]):
        return None
    return float(finite.min()), float(finite.max())


def check_skims(tables: Sequence[Coverage], *, has_window: bool) -> list[str]:
    """Refuse a table that was skimmed to a range of mjj outside which another has rows, and return lesser doubts.

    Without a window, different masses may be meant, as with a template from sidebands. Then only two skims that partly
    overlap are refused, and a skim beside an unskimmed table whose rows avoid it is fine.
    """
    doubts = []
    for table in (table for table in tables if table.settings.skims):
        for other in tables:
            if not (other.span and (skim := _narrower_skim(table.settings, other.span))):
                continue
            if other is table:
                if has_window:
                    cause = f"it joins several tables, of which one was skimmed to {_text(skim)} and others were not"
                    raise HepadError(f"{table.name}: {cause}; {_REMEDY}")
                continue
            message = _shortfall(table.name, skim, other.name, other.span)
            overlaps = other.span[0] < skim[1] and skim[0] < other.span[1]
            if has_window or (overlaps and other.settings.skims):
                raise HepadError(f"{message}; {_REMEDY}")
            if overlaps or other.settings.skims:
                doubts.append(f"{message}; unless those are meant as sidebands, give both the same range")
    return doubts[:1]


_REMEDY = 'make it again with a `window=` that covers them, or without `select="sr"`'


def _narrower_skim(settings: FeatureSettings, span: Range) -> Range | None:
    """Return a skim of the table that lacks a part of the `span`, or None."""
    low, high = span[0] + _ROUNDING * abs(span[0]), span[1] - _ROUNDING * abs(span[1])
    return next((skim for skim in settings.skims if skim[0] > low or skim[1] < high), None)


def _shortfall(name: str, skim: Range, user: str, span: Range) -> str:
    return f"{name}: it was skimmed to {_text(skim)}, but {user} has masses from {span[0]:.5g} to {span[1]:.5g}"


def _text(skim: Range) -> str:
    return f"{skim[0]:g} < mjj < {skim[1]:g}"


def inputs_without_rows(cutflows: Sequence[tuple[str, CutFlow]]) -> list[str]:
    """Name the inputs that give no row while others do, in one message for each cut that took an input's last rows."""
    emptied: dict[str, list[str]] = {}
    for name, cutflow in cutflows:
        if step := next((step for step, count in cutflow.steps.items() if not count.events), None):
            emptied.setdefault(step, []).append(name)
    if sum(map(len, emptied.values())) == len(cutflows):
        return []
    return [
        f"{listing(names)}: it gives no usable row, as "
        + (
            "it is empty; check the file"
            if step == "all"
            else f"none passes the cut '{step}'; check the file and its unit"
        )
        for step, names in emptied.items()
    ]


def masses_in_another_unit(name: str, masses: Array, low: float, high: float) -> list[str]:
    """Return a doubt if a part of the `masses` misses the range from `low` to `high` just by a factor of 1000.

    Such rows are likely in MeV or TeV, and a cut on the range would drop them without a trace.
    """
    if not 0 < low < high < 100 * low:  # in a wider range a falling spectrum has such rows by itself
        return []
    inside, smaller, larger = (np.count_nonzero((masses > low * f) & (masses < high * f)) for f in (1, 1e-3, 1e3))
    return [
        f"{name}: {rows:,} rows have a mass 1000 times too {word} for {low:g} to {high:g}; give all rows one unit"
        for word, rows in (("small", smaller), ("large", larger))
        if rows >= max(_LEAST_ROWS, _LEAST_SHARE * inside)
    ]
