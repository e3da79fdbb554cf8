"""Which candidates' fits the report shows, and the tables of each: its checks, its backgrounds and its bias."""

import math
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from hepad.report.candidates import digits, masses_text
from hepad.searches.candidate import Candidate
from hepad.searches.checks.record import Check
from hepad.searches.checks.table import SENTENCES
from hepad.searches.fit_records import BackgroundTried
from hepad.searches.result import SearchRecord
from hepad.searches.spectrum.record import PeakFit

MOST_FITS = 10
_LEAST_GLOBAL_Z = 2


class ShownFit(NamedTuple):
    """A candidate among all events with its fit, and the name of their figure."""

    name: str
    candidate: Candidate
    fit: PeakFit


def shown_fits(result: SearchRecord) -> list[ShownFit]:
    """Return the first candidate that has a fit, and the next ones that are significant."""
    if result.spectrum_fit is None:
        return []
    fits = {fit.mass: fit for fit in result.spectrum_fit.fits}
    shown: list[ShownFit] = []
    for candidate in result.candidates:
        fit = fits.pop(candidate.mass, None)
        if fit is not None and (not shown or fit.biases or candidate.global_z >= _LEAST_GLOBAL_Z):
            shown.append(ShownFit(f"fit_{len(shown) + 1}", candidate, fit))
    return shown[:MOST_FITS]


def goodness(chosen: BackgroundTried) -> str:
    """Write the deviance of a candidate's fit, with its p-value."""
    return f"{chosen.deviance:.1f} for {chosen.degrees_of_freedom:.1f} degrees of freedom, {p_text(chosen.p)}"


def p_text(p: float) -> str:
    """Write a p-value.

    >>> p_text(0.0312), p_text(0.0)
    ('p = 0.031', 'p < 1e-99')
    """
    return "p < 1e-99" if p < 1e-99 else f"p = {p:.2g}"


def check_rows(checks: Iterable[Check]) -> Iterator[list[str]]:
    """Yield a header, and a row for each check."""
    yield ["Check", "Value", "Threshold", "Outcome", "If it fails"]
    for check in checks:
        outcome = "passed" if check.passed else "FAILED"
        yield [check.name, _number(check.value), _needed(check), outcome, SENTENCES.get(check.name, "")]


def _needed(check: Check) -> str:
    """Write a check's threshold with its good side, which the outcome tells unless the value lies just on it."""
    if check.value == check.threshold or not math.isfinite(check.value):  # JSON keeps no sign of an infinity
        return _number(check.threshold)
    needs_more = (check.value > check.threshold) == check.passed
    return f"{'≥' if needs_more else '≤'} {_number(check.threshold)}"


def background_rows(result: SearchRecord, fit: PeakFit) -> Iterator[list[str]]:
    """Yield a header, and a row for each window and family of the background, from the narrowest."""
    yield ["Background", "Masses", "Parameters", "Deviance", "dof", "p", "Error factor", "Chosen"]
    for tried in sorted([fit.chosen, *fit.others_tried], key=lambda one: (one.high - one.low, one.parameters)):
        yield [
            tried.family,
            masses_text(result, tried.low, tried.high),
            _number(tried.parameters, ".1f"),
            _number(tried.deviance, ".1f"),
            _number(tried.degrees_of_freedom, ".1f"),
            _number(tried.p, ".2g"),
            _number(tried.error_factor, ".2f"),
            "yes" if tried is fit.chosen else "",
        ]


def bias_rows(fit: PeakFit) -> Iterator[list[str]]:
    """Yield a header and a row for each family that toys were drawn from, or nothing if there were none."""
    if fit.biases:
        yield ["Toys drawn from", "Its fit's p", "Toys", "Mean pull of the yield"]
    for bias in fit.biases:
        pull = f"{_number(bias.mean_pull, '+.2f')} +- {_number(bias.mean_pull_error, '.2f')}"
        yield [bias.family, _number(bias.fit_p, ".2g"), f"{bias.toys:,}", pull]


def _number(value: float, form: str | None = None) -> str:
    if not math.isfinite(value):  # JSON has one null for all of these
        return "-"
    return digits(round(value, 4) + 0.0) if form is None else format(value, form)
