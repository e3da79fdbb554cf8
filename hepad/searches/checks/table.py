"""All checks of a peak, and the sentence of each one's flag.

A check is a function of an `Excess`. Its name is that of its record and of its flag.
"""

from collections.abc import Callable, Iterable

from hepad.searches.checks import (
    beside_ridge,
    edge_in_channels,
    eras_differ,
    events,
    flagged_channels,
    in_simulation,
    moves_with_mass,
    own_spectrum,
    region_rows,
    rivals,
    shape,
    tail_of_peak,
    uneven_parts,
)
from hepad.searches.checks.excess import Excess
from hepad.searches.checks.record import Check
from hepad.searches.checks.region_excess import RegionExcess

CHECKS: dict[Callable[[Excess], Check | None], str] = {
    rivals.edge: "a step, kink or threshold in the background fits as well as a peak does",
    rivals.on_edge: "it lies on a step or sharp bend of the background, such as a turn-on, which makes most of it",
    rivals.broad: "it may be a hump of the background, which fits about as well as a peak does",
    shape.shoulder: "it is a shoulder of a stronger peak, and may be its tail or a trigger's window around it",
    shape.faint: "it is so low for its width that a slight bend of the background could make it",
    shape.end_of_data: "it lies at an end of the data or at a gap, so one of its sides is not seen",
    shape.poor_fit: "the counts around it differ from the fit by more than the peak explains",
    shape.no_convergence: "its fit did not converge, so its numbers may be wrong",
    events.few_events: "it has under 4 events, too few to show a peak's shape",
    events.one_value: "most of its events have the very same mass, as copies of a row or a default value do",
    events.in_reference: "the reference has a narrow structure of its own here, which could account for it",
}

REGION_CHECKS: dict[Callable[[RegionExcess], Check | None], str] = {
    own_spectrum.own_spectrum: "the region's own spectrum has no such peak; the other events may have a dip there",
    moves_with_mass.moves_with_mass: "it is part of a structure that moves through the features as the mass grows",
    tail_of_peak.tail_of_peak: "a far stronger excess nearby has like features, so this may be its tail or its fringe",
    in_simulation.in_simulation: "the simulation or the control sample has much of this peak too",
    region_rows.missing_values: "it lies among the events in which a feature is NaN; find out why that is",
    region_rows.duplicate_rows: "many of its rows are copies of each other, or share an event id; remove them",
}
"""A peak in a region must pass these too."""

AMONG_CANDIDATES: dict[Callable[..., Check], str] = {
    beside_ridge.beside_ridge: "a structure nearby moves through the same features, so this may be a part of it",
    uneven_parts.uneven_parts: "a part of the events has a dip or a turn-on of its own nearby, which could make it",
}
"""These need the outcomes of the other candidates' checks, so they come last."""

AMONG_CHANNELS: dict[Callable[..., Check], str] = {
    flagged_channels.flagged_channels: "most of it comes from eras or categories in which it fails a check",
    edge_in_channels.edge_in_channels: "taken together, the eras and categories fit a step or a kink as well",
    eras_differ.eras_differ: "one era has far fewer of its events than the others predict; look for a fault in those",
}
"""A peak that is fitted in several eras or categories must pass these too."""

_TABLES = (CHECKS, REGION_CHECKS, AMONG_CANDIDATES, AMONG_CHANNELS)
SENTENCES = {check.__name__: sentence for table in _TABLES for check, sentence in table.items()}


def checks_of(excess: Excess) -> tuple[Check, ...]:
    """Run every check that applies."""
    outcomes = (check(excess) for check in CHECKS)
    return tuple(outcome for outcome in outcomes if outcome is not None)


def region_checks_of(excess: RegionExcess) -> tuple[Check, ...]:
    """Run every check that applies to a peak in a region."""
    outcomes = (check(excess) for check in REGION_CHECKS)
    return *checks_of(excess), *(outcome for outcome in outcomes if outcome is not None)


def flags_of(checks: Iterable[Check]) -> dict[str, str]:
    """Return the sentences of the checks that failed, by name."""
    return {check.name: SENTENCES[check.name] for check in checks if not check.passed}
