"""All checks of a peak in a spectrum, and the sentence of each one's flag.

A check is a function of an `Excess`. Its name is that of its record and of its flag.
"""

from collections.abc import Callable, Iterable

from hepad.searches.checks import events, rivals, shape
from hepad.searches.checks.excess import Excess
from hepad.searches.checks.record import Check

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


def checks_of(excess: Excess) -> tuple[Check, ...]:
    """Run every check that applies."""
    outcomes = (check(excess) for check in CHECKS)
    return tuple(outcome for outcome in outcomes if outcome is not None)


def flags_of(checks: Iterable[Check]) -> dict[str, str]:
    """Return the sentences of the checks that failed, by name."""
    sentences = {check.__name__: sentence for check, sentence in CHECKS.items()}
    return {check.name: sentences[check.name] for check in checks if not check.passed}
