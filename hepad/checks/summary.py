"""A column in a few numbers: how large its values are, and which single values stand out.

A sentinel is a value such as -999 that a program writes where it has no measurement. It shows as a spike: many rows
with exactly one value, where the values around it come once or twice each.
"""

import math
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Any, NamedTuple, Self

import numpy as np

from hepad.core.arrays import Array, Ints
from hepad.core.errors import HepadError
from hepad.core.provenance import Record

LEVELS = (0.005, 0.1, 0.5, 0.9, 0.995, 1.0)
"""The quantiles that a summary keeps."""

_MOST_ROWS = 1 << 16
_FEW_VALUES = 20
_LEAST_SPIKE = 5  # rows
_SPIKE_HEIGHT = 10  # over the usual number of rows at the values around it
_NEIGHBOURS = 5  # on each side
_MOST_SPIKES = 8


class Spike(NamedTuple):
    """One value that stands out, the number of `rows` that have it, and whether it `is_apart` from all others."""

    value: float
    rows: int
    is_apart: bool


@dataclass(frozen=True)
class ColumnSummary:
    """What the checks need to know of a column. Its ordinary values are those that are not spikes.

    Attributes
    ----------
    rows
        The number of rows that were looked at.
    spikes
        The values that stand out. NaN and the infinities always do.
    low, high
        The least and the largest ordinary value, or both 0 if there is none.
    commonest
        The number of rows that have the commonest ordinary value.
    sizes
        The quantiles `LEVELS` of the absolute ordinary values other than 0. It is empty if there is none.
    measured
        The number of values from which `sizes` was taken.
    is_discrete
        Whether it takes only a few values, as a flag or a small count does.
    """

    rows: int
    spikes: tuple[Spike, ...]
    low: float
    high: float
    commonest: int
    sizes: tuple[float, ...]
    measured: int
    is_discrete: bool

    @classmethod
    def of(cls, column: Array) -> Self:
        """Summarise all values of a column of numbers."""
        ordered = np.sort(column).astype(np.float64, copy=False)
        first, past, nans = np.searchsorted(ordered, [-np.finfo(float).max, np.inf, np.nan]).tolist()
        not_finite = {-math.inf: first, math.inf: nans - past, math.nan: len(ordered) - nans}
        ordered = ordered[first:past]
        starts = np.flatnonzero(np.concatenate([[len(ordered) > 0], ordered[1:] != ordered[:-1]]))
        values, counts = ordered[starts], np.diff(starts, append=len(ordered))
        is_discrete = len(values) <= _FEW_VALUES and (2 * len(values) <= len(ordered) or _are_whole(values))
        found = _spikes(values, counts, is_discrete)
        spikes = [Spike(value, rows, False) for value, rows in not_finite.items() if rows]
        spikes += [Spike(float(values[k]), int(counts[k]), is_apart) for k, is_apart in found.items()]
        if found:
            values, counts = np.delete(values, list(found)), np.delete(counts, list(found))
            ordered = values.repeat(counts)
        low, high = (float(values[0]), float(values[-1])) if len(values) else (0.0, 0.0)
        sizes = np.sort(np.abs(ordered)) if low < 0 else ordered
        sizes = sizes[np.searchsorted(sizes, 0, side="right") :]
        quantiles = tuple(float(sizes[round(level * (len(sizes) - 1))]) for level in LEVELS if len(sizes))
        return cls(
            len(column), tuple(spikes), low, high, int(counts.max(initial=0)), quantiles, len(sizes), is_discrete
        )

    def rows_at(self, value: float) -> int:
        """Return how many rows have this value, or for an ordinary value the most that can have it."""
        for spike in self.spikes:
            # Tables of single and of double precision store a sentinel such as -99.9 a little differently.
            if math.isclose(spike.value, value, rel_tol=1e-6) or (math.isnan(spike.value) and math.isnan(value)):
                return spike.rows
        return self.commonest if self.low <= value <= self.high else 0


Summaries = dict[str, ColumnSummary]
"""The summaries of a table's columns, by name."""


def summarise(columns: Mapping[str, Array]) -> Summaries:
    """Summarise each of a table's `columns`, from a sample of its rows if it has very many."""
    rows = spread_rows(len(next(iter(columns.values()), ())), _MOST_ROWS)
    return {name: ColumnSummary.of(values[rows]) for name, values in columns.items()}


def spread_rows(rows: int, most: int) -> Ints | slice:
    """Return at most `most` row numbers: one from each of that many equal stretches, and always the same ones.

    The place in a stretch is random, since a fixed step could miss a fault that comes in every hundredth row.
    """
    if rows <= most:
        return slice(None)
    edges = np.arange(most + 1) * rows // most
    return edges[:-1] + (np.random.default_rng(0).random(most) * np.diff(edges)).astype(np.int64)


def looks_like_sentinel(value: float) -> bool:
    """Return whether programs write this value for "none": 0, -1, -10, ±99, ±1000, -99999, a type's limit and so on."""
    if value in (0, -1, -9, -10) or not math.isfinite(value) or abs(value) >= 2**31 - 1:
        return True
    if abs(value) < 99:
        return False
    power = 10 ** round(math.log10(abs(value)))
    # NanoAOD keeps few digits, and so stores -99999 as -99968.
    return abs(value) in (power, power - 1, 255, 65535) or (value < -9000 and abs(value / power + 1) < 1e-3)


def _are_whole(values: Array) -> bool:
    return bool(np.all(values == values.round()))


def _spikes(values: Array, counts: Ints, is_discrete: bool) -> dict[int, bool]:
    """Return the index of each of the ascending, distinct `values` that stands out, and whether it is apart."""
    ends = {k for k in (0, 1, len(values) - 2, len(values) - 1) if 0 <= k < len(values)}
    at_ends = {k for k in ends if values[k] != 0 and looks_like_sentinel(values[k])}
    peaks = set() if is_discrete else _peaks(values, counts)
    if not (at_ends or peaks):
        return {0: False} if len(values) == 1 and values[0] == 0 and counts[0] >= _LEAST_SPIKE else {}
    suspects = sorted(at_ends | peaks)
    rest, rest_counts = np.delete(values, suspects), np.delete(counts, suspects)
    if not len(rest):
        return {k: bool(values[k] <= -99) for k in suspects if counts[k] >= _LEAST_SPIKE}
    bulk = rest[np.searchsorted(rest_counts.cumsum(), np.array([0.01, 0.99]) * rest_counts.sum())]
    is_whole = _are_whole(rest)
    found = {}
    for k in suspects:
        gap = max(rest[0] - values[k], values[k] - rest[-1])
        is_far = gap > max(bulk[1] - bulk[0], 10 * is_whole) and (len(rest) > 1 or is_discrete)
        is_lone_negative = values[k] < 0 <= rest[0] and len(rest) > 2
        if is_far or (is_lone_negative and gap > 2 * is_whole):
            found[k] = True
        elif is_lone_negative or k in peaks:
            found[k] = bool(k in peaks and not is_whole and abs(values[k]) >= 99 and looks_like_sentinel(values[k]))
    return found


def _peaks(values: Array, counts: Ints) -> set[int]:
    """Return the indices of the values that far more rows have than the values around them."""
    common = np.flatnonzero(counts >= _LEAST_SPIKE)
    if not len(common):
        return set()
    # Where values are rounded, many are common, and a sentinel need not be among the commonest.
    usual = np.flatnonzero(np.isin(values[common], (0, -1, -10, -99, -999, 99, 999, 9999)))
    is_whole, peaks = _are_whole(values), set()
    for k in {*common[np.argsort(counts[common])[-_MOST_SPIKES:]].tolist(), *common[usual].tolist()}:
        around = sorted([*counts[max(k - _NEIGHBOURS, 0) : k].tolist(), *counts[k + 1 : k + 1 + _NEIGHBOURS].tolist()])
        typical = around[len(around) // 2]
        is_alone = is_whole and bool(np.all(np.diff(values[max(k - 1, 0) : k + 2]) > _NEIGHBOURS))
        is_high = typical == 1 or is_alone or counts[k] > _SPIKE_HEIGHT * typical
        if is_high and (looks_like_sentinel(values[k]) or not is_whole):  # codes such as particle ids are spiky
            peaks.add(k)
    return peaks


def summaries_to_json(summaries: Summaries) -> Record:
    """Return summaries in JSON's types. A spike's value is text, since JSON has neither NaN nor infinity."""
    return {
        name: asdict(summary) | {"spikes": [[repr(value), *rest] for value, *rest in summary.spikes]}
        for name, summary in summaries.items()
    }


def summaries_from_json(stored: Any, file: str) -> Summaries:
    """Return the summaries that `summaries_to_json` stored in the named `file`, or refuse them as damaged."""
    try:
        return {name: _from_json(**fields) for name, fields in stored.items()}
    except (AttributeError, OverflowError, TypeError, ValueError):
        raise HepadError(f"{file}: its summary of the features is damaged; copy or make it again") from None


def _from_json(
    rows: int,
    spikes: Any,
    low: float,
    high: float,
    commonest: int,
    sizes: Any,
    measured: int,
    is_discrete: bool,
    **_: Any,
) -> ColumnSummary:
    spikes = tuple(Spike(float(value), int(count), bool(is_apart)) for value, count, is_apart in spikes)
    sizes, counts = tuple(map(float, sizes)), [int(commonest), int(measured), *(spike.rows for spike in spikes)]
    are_sizes = len(sizes) == (len(LEVELS) if measured else 0) and all(0 < size < math.inf for size in sizes)
    if not (are_sizes and 0 <= min(counts) <= max(counts) <= int(rows) < 2**63):
        raise ValueError
    return ColumnSummary(int(rows), spikes, float(low), float(high), counts[0], sizes, counts[1], bool(is_discrete))
