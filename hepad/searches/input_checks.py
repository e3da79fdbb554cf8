"""Faults of a search's tables that can pass for a signal: other units, sentinels, copies and heavy weights.

Each fault becomes a flag of the result, and of every candidate that it could have made.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from hepad.checks.coverage import Coverage, check_skims, inputs_without_rows, masses_in_another_unit, span_of
from hepad.checks.summary import Summaries, spread_rows, summarise
from hepad.checks.values import Doubt, Named, compare_tables, compare_with, lone_sentinels, other_scales
from hepad.core.arrays import Array, Columns, Floats, Ints, Mask
from hepad.core.cutflow import CutFlow
from hepad.core.errors import HepadError, warn_of
from hepad.core.events import Events
from hepad.core.regions import Window
from hepad.features.settings import agreed_settings
from hepad.searches.candidate import PEAK_WIDTHS, Candidate, boxes_of, peak_window
from hepad.searches.combined import with_sums
from hepad.searches.settings import Settings
from hepad.searches.tables import File, Loaded
from hepad.stats.effective import dominance

_MOST_COPIES = 0.01  # as a share of a table's rows
_SHARE_OF_EXCESS, _LEAST_ROWS = 0.2, 4  # that faulty rows must make up to cast doubt on a candidate
_SAMPLE_ROWS = 1 << 15
_NEIGHBOURS = 1000  # rows of like mass, with which a row's weight is compared
_FLAG_NAMES = {"scale": "different_scales", "sentinel": "sentinel"}


class Fault(NamedTuple):
    """A flag's name and text, and whether it `could_make` a given candidate. A local one is no flag of the result."""

    flag: str
    text: str
    could_make: Callable[[Candidate], bool]
    is_local: bool = False


class InputChecks:
    """Compares the `tables` of a search, by role. Making it refuses those that do not belong together.

    With `tests_weights`, a template in which a few rows outweigh the others is a fault too.
    """

    def __init__(self, tables: dict[str, Loaded], settings: Settings, *, tests_weights: bool = True) -> None:
        self._tables, self._settings, self._data = tables, settings, tables["data"]
        low, high = settings.range.widened(settings.sideband)
        self._span = Window(max(low, min(settings.range.low, 0)), high)  # a mass below 0 is a sentinel, in no sideband
        files = [file for table in tables.values() for file in table.files]
        agreed_settings((file.name, file.settings.for_features(settings.features)) for file in files)
        self._check_masses()
        values = list(self._faults_of_values())
        warn_of(fault.text for fault in values)  # at once, since the search may take long
        self._faults = [*values, *self._faults_of_copies()]
        if tests_weights:
            self._faults += self._faults_of_weights()

    @property
    def flags(self) -> dict[str, str]:
        """The flags of the search as a whole."""
        return _flags([fault for fault in self._faults if not fault.is_local])

    def judged(self, candidate: Candidate) -> Candidate:
        """Return the candidate with the flags of the faults that could have made it."""
        # A sentinel in a few rows at one mass can be missed in a sample of the whole table.
        rows = peak_window(candidate).rows(self._data.events.mass)
        nearby = summarise(self._columns(self._data, rows)) if candidate.region else {}
        faults = [*self._faults, *map(self._fault_of, lone_sentinels((f"{self._data.name} at this mass", nearby)))]
        found = {fault.flag: fault.text for fault in reversed(faults) if fault.could_make(candidate)}
        return replace(candidate, flags=candidate.flags | found)

    def _check_masses(self) -> None:
        """Name each file that gives no row to the search, and refuse one that was skimmed to less than it needs."""
        searched, doubts, coverages = self._settings.range, [], []
        for role, table in self._tables.items():
            cutflows = []
            for file, rows in _by_file(table, slice(None)):
                masses = table.events.mass[rows]
                doubts += masses_in_another_unit(file.name, masses, *searched)
                inside = CutFlow.of(
                    len(masses), {f"{self._settings.mass} near {searched}": self._span.contains(masses)}
                )
                cutflows.append((file.name, inside if len(masses) else file.cutflow))
                if role != "signal":
                    coverages.append(Coverage(file.name, file.settings, span_of(masses[searched.contains(masses)])))
            doubts += inputs_without_rows(cutflows)
            if role != "data" and not len(table.events.between(*self._span)):
                check_skims(coverages, has_window=True)
                self._refuse_other_masses(table)
        check_skims(coverages, has_window=True)
        masses = self._data.events.mass
        for doubt in lone_sentinels((self._data.name, summarise({self._settings.mass: masses}))):
            if np.count_nonzero((masses == doubt.value) & ~self._span.contains(masses)) >= _LEAST_ROWS:
                doubts.append(doubt.message)  # these rows are only lost, so the result needs no flag
        warn_of(doubts)

    def _refuse_other_masses(self, table: Loaded) -> None:
        name, masses = self._settings.mass, table.events.mass
        ours, theirs = ((one.name, summarise({name: one.events.mass})) for one in (table, self._data))
        for doubt in other_scales(ours, theirs):
            raise HepadError(doubt.message)
        cause = f"{name} runs from {masses[0]:.5g} to {masses[-1]:.5g}, outside the search's {self._settings.range}"
        raise HepadError(f"{table.name}: {cause}; give a table with those masses, or search others")

    def _faults_of_values(self) -> Iterator[Fault]:
        """Compare the files of each role with each other, and each role as a whole with the data."""
        wholes = {role: (table.name, self._summaries(table, self._rows(table))) for role, table in self._tables.items()}
        data = wholes["data"]
        for role, table in self._tables.items():
            doubts = compare_tables(self._file_summaries(table)) if len(table.files) > 1 else []
            if role == "data":
                # A sentinel that a table of template shares is part of the background. One in the mass is a peak.
                alone = {name: one for name, one in data[1].items() if "template" not in wholes or self._is_mass(name)}
                doubts += lone_sentinels((data[0], alone))
            elif role == "signal":
                features = {name: one for name, one in wholes[role][1].items() if not self._is_mass(name)}
                doubts += compare_with((table.name, features), data)
            else:
                ours = table.name, {name: one for name, one in wholes[role][1].items() if not self._is_mass(name)}
                for doubt in other_scales(ours, data):
                    raise HepadError(doubt.message)
                doubts += compare_with(ours, data, alike=True) + compare_with(data, ours, alike=True)
            for doubt in doubts:
                fault = self._fault_of(doubt)
                yield fault if role in ("data", "template") else fault._replace(could_make=lambda _: False)

    def _fault_of(self, doubt: Doubt) -> Fault:
        is_in_mass = any(map(self._is_mass, doubt.columns))

        def could_make(candidate: Candidate) -> bool:
            if not (candidate.region or is_in_mass):  # a peak among all events does not depend on the features
                return False
            if doubt.value is None:
                return True
            columns = self._columns(self._data, slice(None))
            spiked = np.any([_equals(columns[name], doubt.value) for name in doubt.columns], axis=0)
            ranges = [box[name] for box in boxes_of(candidate) for name in doubt.columns if name in box]
            is_inside = any(_within(np.array(doubt.value), *limits) for limits in ranges)
            return is_inside or self._fill(candidate, spiked)

        return Fault(_FLAG_NAMES[doubt.kind], doubt.message, could_make)

    def _faults_of_copies(self) -> Iterator[Fault]:
        copies = {role: table.is_copy for role, table in self._tables.items()}
        if many := {role: mask.sum() for role, mask in copies.items() if mask.mean() > _MOST_COPIES}:
            rows = " and ".join(f"{count:,} rows of the {role}" for role, count in many.items())
            text = f"{rows} are exact or smeared copies of others, and so fluctuate together; give each event once"
            yield Fault("duplicate_rows", text, lambda _: "data" in many or "template" in many)
        if copies["data"].any():
            text = f"{self._data.name}: copies of other rows make up much of this excess; give each event once"
            yield Fault("duplicate_rows", text, lambda candidate: self._fill(candidate, copies["data"]), is_local=True)

    def _faults_of_weights(self) -> Iterator[Fault]:
        if (table := self._tables.get("template")) is None:
            return
        events = table.events.between(*self._span)
        relative = _relative_weights(events.weights)
        if cause := dominance(relative, "the template"):
            heaviest = events[[np.abs(relative).argmax()]]
            file = table.files[_file_numbers(table, heaviest.rows)[0]]
            place = f"check the weight {heaviest.weights[0]:.3g} of row {heaviest.rows[0] - file.first_row:,}"

            def could_make(candidate: Candidate) -> bool:
                near = peak_window(candidate, 2 * PEAK_WIDTHS).rows(events.mass)
                return dominance(relative[near], "the template") is not None

            yield Fault("heavy_weights", f"{file.name}: {cause}; {place}", could_make)

    def _fill(self, candidate: Candidate, faulty: Mask) -> bool:
        """Return whether the `faulty` events of the data that lie in a candidate are a large part of its excess."""
        events = self._data.events[faulty].between(*peak_window(candidate))
        return _rows_in(events, candidate) >= max(_LEAST_ROWS, _SHARE_OF_EXCESS * candidate.signal_events)

    def _is_mass(self, name: str) -> bool:
        return name == self._settings.mass

    def _rows(self, table: Loaded) -> Ints:
        """Return the numbers of the table's events that the search looks at."""
        rows = self._span.rows(table.events.mass)
        return np.arange(rows.start, rows.stop)

    def _columns(self, table: Loaded, rows: Ints | slice) -> Columns:
        """Return these events' features, the columns that those are derived from, and their masses."""
        features = {name: table.events.X[:, k] for k, name in enumerate(self._settings.features)}
        columns = features | table.underlying | {self._settings.mass: table.events.mass}
        return {name: values[rows] for name, values in columns.items()}

    def _summaries(self, table: Loaded, rows: Ints) -> Summaries:
        return summarise(self._columns(table, rows[spread_rows(len(rows), _SAMPLE_ROWS)]))

    def _file_summaries(self, table: Loaded) -> list[Named]:
        files = _by_file(table, self._span.rows(table.events.mass))
        return [(file.name, self._summaries(table, rows)) for file, rows in files]


def _flags(faults: Sequence[Fault]) -> dict[str, str]:
    """Return one text for each flag, which holds the first few of its faults."""
    texts = {flag: list(dict.fromkeys(f.text for f in faults if f.flag == flag)) for flag, *_ in faults}
    return {flag: ". ".join(own[:3]) for flag, own in texts.items()}


def _file_numbers(table: Loaded, input_rows: Ints) -> Ints:
    return np.searchsorted([file.first_row for file in table.files], input_rows, side="right") - 1


def _by_file(table: Loaded, events: slice) -> Iterator[tuple[File, Ints]]:
    """Yield each file with the numbers of those of the table's `events` that it gave."""
    rows = np.arange(len(table.events))[events]
    numbers = _file_numbers(table, table.events.rows[events])
    ends = np.bincount(numbers, minlength=len(table.files)).cumsum()
    return zip(table.files, np.split(rows[np.argsort(numbers, kind="stable")], ends[:-1]), strict=True)


def _rows_in(events: Events, candidate: Candidate) -> int:
    """Count the events whose features lie in the candidate's region."""
    events, boxes = with_sums(events, candidate.combinations), boxes_of(candidate)
    inside = np.ones((len(boxes), len(events)), bool)
    for own, box in zip(inside, boxes, strict=True):
        for name in box.keys() & set(events.names):
            values = events.X[:, events.names.index(name)]
            own &= _within(values, *box[name]) | np.isnan(values)
    return int(inside.any(axis=0).sum())


def _within(values: Array, low: float | None, high: float | None) -> Mask:
    return (values >= (-np.inf if low is None else low)) & (values <= (np.inf if high is None else high))


def _equals(values: Array, value: float) -> Mask:
    return np.isclose(values, np.float64(value), rtol=1e-6, atol=0, equal_nan=True)


def _relative_weights(weights: Floats) -> Floats:
    """Divide each weight by the median among rows of like mass, since a trend with the mass does no harm."""
    blocks = np.array_split(weights, max(1, len(weights) // _NEIGHBOURS))
    return np.concatenate([w / np.median(np.abs(w[w != 0])) if w.any() else w for w in blocks])
