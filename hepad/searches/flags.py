"""Named reasons not to trust a search."""

from collections.abc import Iterator, Sequence

import numpy as np

from hepad.core.arrays import Floats
from hepad.core.errors import listing
from hepad.searches.scan import WindowResult
from hepad.searches.toys import Calibration, Toys
from hepad.templates.sidebands import regions

_CLOSURE = 0.1
_THIN_ROWS, _THIN_SHARE = 500, 0.05
_FEW_TOYS, _FEW_REACHED = 19, 3
_TOY_SAMPLE_FACTOR = 5


def flags_of(
    results: Sequence[WindowResult], copied: dict[str, int], toys: Toys, calibration: Calibration | None, *, blind: bool
) -> dict[str, str]:
    """Each flag that is raised, with its cause and remedy."""
    found = {}
    for name, raised, text in _of_windows(results, toys, blind=blind):
        if raised:
            # Which windows fail to close depends on where the data have an excess.
            spans = listing((f"{result.low:g} to {result.high:g}" for result in raised), most=3)
            found[name] = text.format("some windows" if blind and name == "no_closure" else spans)
    if copied:
        rows = " and ".join(f"{count:,} rows of the {role}" for role, count in copied.items())
        found["duplicate_rows"] = f"{rows} are copies of others, but are counted as independent; remove them"
    if calibration is None:
        found["too_few_toys"] = "without toys there is no global p-value, and local ones flatter; give --toys 100"
    elif len(calibration.largest_z) < _FEW_TOYS or (
        calibration.reached is not None and calibration.reached < _FEW_REACHED
    ):
        found["too_few_toys"] = (
            f"{len(calibration.largest_z):,} toys cannot measure this p-value; run again with more and with --force,"
            " which keeps the finished ones"
        )
    if calibration and toys.sample is not None and len(toys.sample) < _TOY_SAMPLE_FACTOR * len(toys.observed.data):
        found["overlapping_toys"] = (
            "the toys share many events, and so their fluctuations; give a sample 5 times the data"
        )
    return found


def _of_windows(
    results: Sequence[WindowResult], toys: Toys, *, blind: bool
) -> Iterator[tuple[str, list[WindowResult], str]]:
    def lacks_controls(result: WindowResult) -> bool:
        # A window can also lose its controls to an excess, which a blind search must not show.
        return (
            all(map(result.window.overlaps, toys.windows))
            if blind
            else not (result.closure and result.closure.controls)
        )

    mass, settings = toys.observed.data.mass, toys.settings
    yield (
        "no_closure",
        [result for result in results if _fails_to_close(result)],
        "the template gives a false excess of over 10% in the controls of {}; change the template or the features",
    )
    yield (
        "closure_unknown",
        list(filter(lacks_controls, results)),
        "no other window measures the template's faults for {}; give data and template over a wider range",
    )
    if settings.template == "table":
        return
    places = [(result, regions(mass, result.window, settings.sideband)) for result in results]
    yield (
        "thin_sidebands",
        [r for r, where in places if min(where.counts[::2]) < max(_THIN_ROWS, _THIN_SHARE * where.counts[1])],
        "a sideband of {} has under 500 rows, or under 5% of the window's; widen --sideband, or drop that window",
    )
    yield (
        "trigger_turn_on",
        [
            r
            for r, where in places
            if _is_turning_on(
                (mass[where.below] - r.low) / settings.sideband + 1, (mass[where.above] - r.high) / settings.sideband
            )
        ],
        "the spectrum does not yet fall below {}, as at a trigger's turn-on; start the scan higher",
    )


def _fails_to_close(result: WindowResult) -> bool:
    closure = result.closure
    return closure is not None and bool(np.any((closure.measured > _CLOSURE) & (closure.measured > 3 * closure.error)))


def _is_turning_on(below: Floats, above: Floats) -> bool:
    """From positions between 0 and 1 in each sideband: whether the lower falls under a third as fast as the upper."""
    slopes = [12 * (positions.mean() - 0.5) for positions in (below, above)]
    return bool(slopes[0] - min(slopes[1], 0) / 3 > 3 * np.sqrt(12 / len(below) + 12 / 9 / len(above)))
