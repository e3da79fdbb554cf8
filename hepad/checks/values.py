"""Whether two tables hold their values in the same units, and whether one has a sentinel that the other lacks.

A signal differs from the background too. So these checks look only for differences that physics does not make: all
quantiles of a column off by a large factor, or one exact value in far more rows.

Another unit needs a factor of 50 in the median, and of 20 in the 10% and 90% points. A long table is checked on a
sample, and a model keeps a few quantiles and spikes of each feature. The columns that a feature is derived from are
checked too, since τ2/τ1 is 1 where both are −999.
"""

import math
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

from hepad.checks.summary import ColumnSummary, Spike, Summaries, looks_like_sentinel
from hepad.core.errors import listing
from hepad.io.source import folded

Named = tuple[str, Summaries]
"""The summaries of a table's columns, after the name by which messages call the table."""

_LEAST_VALUES = 5
_MEDIAN_FACTOR, _QUANTILE_FACTOR, _TAIL_FACTOR = 50, 20, 100
_ENOUGH_FOR_A_RANGE = 100  # values
_SPIKE_FACTOR = 10
_LEAST_EVIDENCE = 20  # twice the log of a likelihood ratio, which is 4.5 standard deviations
_TAU = re.compile(r"(^|_)tau_?\d")


class Doubt(NamedTuple):
    """Something suspicious in the `columns` of the named `table`, with the one-line `message` that says so.

    `value` is the likely sentinel, and None for a doubt of the scale.
    """

    kind: Literal["scale", "sentinel"]
    table: str
    columns: tuple[str, ...]
    message: str
    value: float | None = None


def compare_tables(tables: Sequence[Named]) -> list[Doubt]:
    """Compare each table with the largest one, and that one with each, in the columns that both have."""
    if not tables:
        return []
    largest = max(tables, key=lambda table: max((summary.rows for summary in table[1].values()), default=0))
    doubts: dict[tuple[object, ...], Doubt] = {}
    for table in tables:
        if table is not largest:
            backwards = [*_stray_rows(largest, table), *_sentinels(largest, table, alike=False)]
            for doubt in [*compare_with(table, largest), *backwards]:
                doubts.setdefault(doubt[:3], doubt)
    return list(doubts.values())


def compare_with(table: Named, reference: Named, *, alike: bool = False) -> list[Doubt]:
    """Return what is suspicious in `table`, given a `reference` that is trusted, such as a model's training rows.

    `alike` says that both should follow one distribution, as data and their template should, and a signal need not.
    Then any significant difference in a spike counts, even in that of τN at 0 or of a probability at 1.
    """
    return [*other_scales(table, reference), *_stray_rows(table, reference), *_sentinels(table, reference, alike)]


def lone_sentinels(table: Named) -> list[Doubt]:
    """Return the likely sentinels that show without a second table: spikes that lie apart from all other values."""
    found = defaultdict(list)
    for column, summary in table[1].items():
        for spike in summary.spikes:
            if spike.is_apart and not _is_natural(column, spike, summary):
                found[spike.value].append((column, f"{_share(spike.rows, summary.rows)} of the rows"))
    return [_sentinel_doubt(table[0], value, columns) for value, columns in found.items()]


def _shared(table: Named, reference: Named) -> Iterator[tuple[str, ColumnSummary, ColumnSummary]]:
    """Yield the name and both summaries of each column that both tables have rows of."""
    for column, ours in table[1].items():
        if (theirs := reference[1].get(column)) and ours.rows and theirs.rows:
            yield column, ours, theirs


def _scale_factor(ours: ColumnSummary, theirs: ColumnSummary) -> float | None:
    """Return the ratio of the medians, if it is large and the other quantiles move with it."""
    if min(ours.measured, theirs.measured) < _LEAST_VALUES or (ours.is_discrete and theirs.is_discrete):
        return None
    ratios = [a / b for a, b in zip(ours.sizes[1:-1], theirs.sizes[1:-1], strict=True)]
    median = ratios[1]
    is_larger = median > _MEDIAN_FACTOR and min(ratios) > _QUANTILE_FACTOR
    is_smaller = median < 1 / _MEDIAN_FACTOR and max(ratios) < 1 / _QUANTILE_FACTOR
    return min(max(median, 1e-300), 1e300) if is_larger or is_smaller else None


def other_scales(table: Named, reference: Named) -> Iterator[Doubt]:
    """Yield one doubt for all columns that are far larger than the reference's, and one for those far smaller."""
    factors = {column: _scale_factor(ours, theirs) for column, ours, theirs in _shared(table, reference)}
    for word, sign in (("larger", 1), ("smaller", -1)):
        decades = {name: sign * math.log10(factor) for name, factor in factors.items() if factor}
        if columns := tuple(name for name, value in decades.items() if value > 0):
            typical = sorted(decades[name] for name in columns)[(len(columns) - 1) // 2]
            # A signal's own shift adds to the unit's, so what is near a power of 1000 is taken for one.
            thousands = 3 * round(typical / 3)
            factor = 10.0 ** (thousands if abs(typical - thousands) < 0.8 else round(typical))
            ours, theirs = (summaries[columns[0]].sizes[2] for _, summaries in (table, reference))
            cause = f"the scale of {_quoted(columns)} is about {factor:g} times {word} than in {reference[0]}"
            detail = f"a median size of {ours:.3g} against {theirs:.3g}"
            yield Doubt("scale", table[0], columns, f"{table[0]}: {cause} ({detail}); give both the same unit")


def _stray_rows(table: Named, reference: Named) -> Iterator[Doubt]:
    """Yield a doubt if only a part of the rows is far off, as when files in different units were merged."""
    columns = tuple(column for column, ours, theirs in _shared(table, reference) if _has_stray_rows(ours, theirs))
    if columns:
        cause = f"in some rows {_quoted(columns)} is over {_TAIL_FACTOR} times outside the range in {reference[0]}"
        yield Doubt("scale", table[0], columns, f"{table[0]}: {cause}; check that all rows have the same unit")


def _has_stray_rows(ours: ColumnSummary, theirs: ColumnSummary) -> bool:
    if not ours.measured or theirs.measured < _ENOUGH_FOR_A_RANGE or theirs.is_discrete or _scale_factor(ours, theirs):
        return False
    are_some_larger = ours.sizes[-2] > _TAIL_FACTOR * theirs.sizes[-1]
    # Small values are common in a column that reaches down to 0. So these must be a tenth of the rows, reach no lower
    # than a factor of 1000 explains, and come beside large values that agree.
    lowest, low, _, high = (a / b for a, b in zip(ours.sizes[:4], theirs.sizes[:4], strict=True))
    are_some_smaller = low < 1 / _TAIL_FACTOR and lowest > 1 / 3000 and 1 / 2 < high < 2
    # Nor do they tell anything in a column that spans decades by itself, as a high power of an angle does.
    is_narrow = theirs.sizes[-2] < 2 * _TAIL_FACTOR * theirs.sizes[0]
    return are_some_larger or (are_some_smaller and is_narrow and ours.measured >= _ENOUGH_FOR_A_RANGE)


def _sentinels(table: Named, reference: Named, alike: bool) -> Iterator[Doubt]:
    """Yield one doubt for each value that is a spike in the table, and is absent or much rarer in the reference."""
    found = defaultdict(list)
    for column, ours, theirs in _shared(table, reference):
        for spike in ours.spikes:
            if (alike or not _is_natural(column, spike, ours)) and _is_one_sided(spike, ours, theirs, alike):
                others = theirs.rows_at(spike.value)
                there = f"at most {_share(others, theirs.rows)}" if others else "none"
                shares = f"{_share(spike.rows, ours.rows)} of the rows, but in {there} of {reference[0]}"
                found[repr(spike.value)].append((column, shares))
    for value, columns in found.items():
        yield _sentinel_doubt(table[0], float(value), columns)


def _is_natural(column: str, spike: Spike, summary: ColumnSummary) -> bool:
    """Return whether this is one of two spikes whose size depends on the process, and which are no sentinels.

    τN is exactly 0 for a jet of at most N particles. A probability, such as a tagger's score, is rounded up to 1.
    """
    return spike.value == 0 if _TAU.search(folded(column)) else spike.value == 1 and summary.high < 1


def _is_one_sided(spike: Spike, ours: ColumnSummary, theirs: ColumnSummary, alike: bool) -> bool:
    """Return whether the spike has a larger share of our rows than chance or a different process would explain."""
    others = theirs.rows_at(spike.value)
    share, other_share = spike.rows / ours.rows, others / theirs.rows
    is_certain = spike.is_apart and looks_like_sentinel(spike.value)
    if is_certain and not others and share * theirs.rows >= 3:
        return True
    if ours.is_discrete and theirs.is_discrete and not ours.commonest and not is_certain:
        return False  # a flag or a count that happens to be constant here
    if share <= other_share * (1 if alike or is_certain else _SPIKE_FACTOR):
        return False
    pooled = (spike.rows + others) / (ours.rows + theirs.rows)
    evidence = 2 * sum(
        rows * math.log(own / pooled) for rows, own in ((spike.rows, share), (others, other_share)) if rows
    )
    return evidence > _LEAST_EVIDENCE


def _sentinel_doubt(table: str, value: float, found: list[tuple[str, str]]) -> Doubt:
    """Word one doubt for a value. `found` has each column that shows it, with the text that tells how often."""
    columns = tuple(column for column, _ in found)
    cause = f"'{columns[0]}' is {'NaN' if math.isnan(value) else f'exactly {value:g}'} in {found[0][1]}"
    more = f" (and likewise {_quoted(columns[1:])})" if len(columns) > 1 else ""
    remedy = "that is likely a sentinel for a missing value, so cut those rows from every table, or mend them"
    return Doubt("sentinel", table, columns, f"{table}: {cause}{more}; {remedy}", value)


def _quoted(columns: Sequence[str]) -> str:
    return listing((f"'{column}'" for column in columns), most=4)


def _share(part: int, whole: int) -> str:
    return f"{100 * part / whole:.3g}%" if part * 10 > whole else f"{100 * part / whole:.2g}%"
