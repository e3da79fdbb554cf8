"""A search's result in sentences, for the terminal and for the report."""

from collections.abc import Iterator

import numpy as np

from hepad.core.errors import listing
from hepad.features.kinematics import JET_MASSES
from hepad.report.candidates import digits, with_error
from hepad.report.cutflows import totals_of
from hepad.report.peak_fits import goodness, p_text, shown_fits
from hepad.searches.evidence.record import Evidence
from hepad.searches.result import SearchRecord
from hepad.searches.windows.injection import Injection
from hepad.searches.windows.sculpting import Spectrum


def assumptions(result: SearchRecord) -> Iterator[str]:
    """Yield what the verdict takes for granted."""
    yield from _spectrum_assumptions(result)
    if any(candidate.channels for candidate in result.candidates):
        yield "Each era and category has its own background, and the eras share a signal as they share that"
    if result.evidence:
        yield "In each region of the features, the share of the events changes smoothly with the mass, but for a signal"
    yield "The events are independent, and this is the only search of them: other cuts that were tried are not paid for"


def _spectrum_assumptions(result: SearchRecord) -> Iterator[str]:
    spectrum = result.spectrum_fit
    if spectrum and not spectrum.fits and "fits" not in result.to_json()["spectrum_fit"]:  # written by hepad 0.2.0
        yield "The spectrum of the background is smooth, or has steps, kinks and humps that are wider than a peak"
        return
    settings = result.provenance["settings"]
    if settings.get("fit") == "dijet":
        shape = f"follows the dijet formula over its whole range, at a collision energy of {settings['sqrt_s']:g}"
    elif spectrum and spectrum.follows_reference:
        shape = "is that of the template, times a smooth curve"
    else:
        shape = "is smooth, though it may begin or end with a turn-on or a threshold"
    yield f"The spectrum of the background {shape}"
    yield "Steps and kinks under a peak are rivals in the checks: they can flag it, but change none of its numbers"
    if "shape" in result.provenance["other_sources"]:
        yield "A peak among all events has the line shape of the given signal, scaled to its mass"


def sentences(result: SearchRecord) -> Iterator[str]:
    """Yield what there is to say beyond the candidates."""
    if not result.provenance["settings"]["candidates"]:
        yield "The spectrum alone was searched, with no features"
    settings = result.provenance["settings"]
    if steps := list(settings.get("control_cutflow", {}).values()):
        rows = steps[-1]["events"]
        yield f"The template is the control region {settings['control']}: {rows:,} rows, reweighted in mass"
    if result.control and result.control.blind:
        yield f"The control region {settings['control']} is blind too, since it may hold signal"
    elif control := result.control:
        rows, most = (
            list(control.cutflow.steps.values())[-1].events,
            max((c.global_z for c in control.candidates), default=0),
        )
        yield f"In the {rows:,} rows of the control region {settings['control']}, the largest global Z is {most:.1f}"
    if (totals := totals_of(result)) is not None:
        yield f"The data have {totals[0]:,} events, and the simulation predicts {with_error(*totals[1:])}"
    if result.spectrum_fit:
        yield from result.spectrum_fit.notes
    for _, candidate, fit in shown_fits(result)[:1]:
        yield f"The fit at {digits(candidate.mass, 4)} has a deviance of {goodness(fit.chosen)}"
    for candidate in result.candidates:
        if candidate.era_agreement is not None and (candidate.global_z >= 2 or candidate is result.candidates[0]):
            yield f"At {digits(candidate.mass, 4)} the eras' yields agree with {p_text(candidate.era_agreement)}"
    if result.evidence:
        yield from _of_evidence(result.evidence, blind=result.blind)
    if result.spectrum:
        yield from _of_windows(result, result.spectrum)


def _of_evidence(evidence: Evidence, *, blind: bool) -> Iterator[str]:
    if blind and len(needed := evidence.signal_for_5_sigma[np.isfinite(evidence.signal_for_5_sigma)]):
        yield (
            f"In a region that keeps 0.1% of the background, a peak needs roughly {needed.min():.0f} to"
            f" {needed.max():.0f} events for 5 sigma global, depending on its mass"
        )
    if evidence.moving:
        yield f"The background has structure in {listing(evidence.moving)} that moves with the mass"
    if evidence.unclosed:
        masses = listing([digits(mass, 4) for mass in evidence.unclosed])
        yield f"Near {masses} an excess failed the checks, and the search went on without its region"
    if evidence.toy_p is not None:
        toys = len(evidence.toy_log_e)
        bound = ", only a bound" * (evidence.toy_p < 1.5 / (toys + 1))
        yield f"Second opinion from {toys:,} toys on the best trusted region: p = {evidence.toy_p:.3g}{bound}"


def _of_windows(result: SearchRecord, spectrum: Spectrum) -> Iterator[str]:
    if best := result.best:
        point, chosen = best.best_point, f", by {best.candidate}" if len(best.argos or ()) > 1 else ""
        yield (
            f"Best window: {result.mass} from {best.low:g} to {best.high:g}{chosen}. At an efficiency of"
            f" {point.efficiency:g} it has {point.observed:,} events on {point.expected:.1f} +- {point.error:.1f}:"
            f" local Z = {point.local_z:.2f}"
        )
    else:
        yield "Blind: no count after a cut is shown"
        if result.fingerprint:
            yield "The expected counts come from a stiff fit, and the non-closure is not measured until you unblind"
    yield f"Global: {result.toys}" if result.toys else "Global: no p-value without toys, for the windows"
    if fit := spectrum.fit:
        yield (
            f"Dijet fit with {fit.parameters} parameters (fit p = {fit.fit_p:.2g}): {fit.observed:,} events on"
            f" {fit.expected:.1f} +- {fit.error:.1f}, Z = {fit.z:.2f}"
        )
    elif best:
        yield "Dijet fit: none, for want of events outside the window or of masses between 0 and the collision energy"
    if sculpting := spectrum.sculpting:
        yield (
            f"Sculpting outside the window: a divergence of {sculpting.divergence:.2g} bits, and p = {sculpting.p:.2g}"
            " for an efficiency that is flat in mass"
        )
    masses = [
        f"{f.name} {digits(f.median)} ({digits(f.low)} to {digits(f.high)})"
        for f in result.features
        if f.name in JET_MASSES and f.median is not None and f.low is not None and f.high is not None
    ]
    if masses:
        yield "The excess has " + " and ".join(masses)
    if result.injection:
        yield from _of_injection(result.injection, blind=best is None)


def _of_injection(injection: Injection, *, blind: bool) -> Iterator[str]:
    def events(bound: float | None) -> str:
        return f"over {injection.amounts[-1]:,}" if bound is None else f"{bound:,.0f}"

    least, limit = injection.strength_for_5_sigma, injection.limit
    strength = f"over {injection.strengths[-1]:g}" if least is None else f"of {least:.2f}"
    yield f"The given signal needs an S/sqrt(B) {strength} in {injection.low:g} to {injection.high:g} for 5 sigma local"
    band = f"expected {events(limit.expected[2])}, 68% band {events(limit.expected[1])} to {events(limit.expected[3])}"
    observed = "" if blind else f"observed {events(limit.observed)}, "
    yield f"95% CLs limit on its events in that window, before the cut: {observed}{band}"


def window_rows(result: SearchRecord) -> Iterator[list[str]]:
    """A header, then a row for each window and working point. There is nothing without windows."""
    if not result.windows:
        return
    last = ["Non-closure", "Observed", "Local Z"] if result.best else ["Excess for 5 sigma"]
    yield ["Window", "Efficiency", "Expected", *last]
    for window in result.windows:
        for k, p in enumerate(window.working_points):
            if result.best:
                found = [f"{p.nonclosure:.0%}", f"{p.observed:,}", f"{p.local_z:.2f}"]
            else:
                found = [f"{p.excess_for_5_sigma:.0f}"]
            span = "" if k else f"{window.low:g} to {window.high:g}"
            yield [span, f"{p.efficiency:g}", f"{p.expected:.1f} +- {p.error:.1f}", *found]
