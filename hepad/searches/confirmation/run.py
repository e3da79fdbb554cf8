"""The steps of a test on other data: read them as the search did, refuse those that it saw, fit, and check."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits

from hepad.core import provenance
from hepad.core.errors import HepadError
from hepad.core.regions import Window
from hepad.fit import thresholds
from hepad.fit.binning import Binned
from hepad.fit.frozen import measure_frozen
from hepad.fit.peak import Peak
from hepad.io.histogram import histogram_of
from hepad.searches import preparation
from hepad.searches.candidate import Candidate, selection_of
from hepad.searches.checks.excess import Excess
from hepad.searches.checks.record import Check
from hepad.searches.checks.region_excess import RegionExcess
from hepad.searches.checks.table import checks_of, flags_of, region_checks_of
from hepad.searches.confirmation.categories import frozen_in_categories
from hepad.searches.confirmation.reading import config_for
from hepad.searches.confirmation.record import ConfirmationRecord
from hepad.searches.confirmation.seen import refuse_seen_bins, refuse_seen_rows
from hepad.searches.fit_records import ChannelFit
from hepad.searches.histogram import cutflow_of_bins, refuse_rows_options
from hepad.searches.inputs import filled_categories, read_inputs
from hepad.searches.joint.fit import JointExcess
from hepad.searches.regions.fit import RegionData
from hepad.searches.regions.recording import fitted_spectrum_of, region_spectrum_of
from hepad.searches.result import SearchRecord
from hepad.searches.settings import Settings
from hepad.searches.shape import given_shape
from hepad.searches.spectrum import statistic as among_all


class _Outcome(NamedTuple):
    local_z: float
    signal_events: float
    signal_events_error: float
    checks: tuple[Check, ...]
    channels: tuple[ChannelFit, ...] = ()


def run_confirmation(search: SearchRecord, number: int, table: Any, changes: dict[str, Any]) -> ConfirmationRecord:
    """Test the search's candidate of this `number`, counted from 1. `changes` has `era`, `cut` and `tree`."""
    candidate = _candidate_of(search, number)
    config = config_for(search, candidate, table, **changes)
    settings = Settings(config)
    is_in_region = bool(candidate.region) and candidate.statistic != among_all.NAME
    shape = given_shape(config, settings)
    spectrum_search = among_all.SpectrumSearch(settings, None, shape.line_shape)
    flags: dict[str, str] = {}
    joint = None

    with threadpool_limits(1):
        if (histogram := histogram_of(config.table, config.tree, "data", config.bins)) is not None:
            if is_in_region:
                raise HepadError(f"{histogram.name}: a histogram has no features to cut a region in; give a table")
            refuse_rows_options(config, histogram)
            binned = spectrum_search.binned_histogram(histogram)
            excess = _among_all(spectrum_search, binned, None, candidate, histogram.name)
            refuse_seen_bins(search, histogram, excess.scope.spectrum.counts - excess.scope.spectrum.offset)
            shown, flags = fitted_spectrum_of(excess), binned.flags
            cutflow, sources = cutflow_of_bins(histogram), histogram.sources
        else:
            config = config.changed(category=filled_categories(config) or config.category)
            settings = Settings(config)
            inputs = read_inputs(config, settings)
            rows = inputs.tables["data"]
            refuse_seen_rows(search, rows)
            if is_in_region:
                data = RegionData.of(inputs.data, search.range, settings.resolution, settings.masks)
                excess = _in_region(data, candidate, rows.name)
                shown = region_spectrum_of(excess, data)
            elif len(settings.channels) > 1:
                joint, excess, flags = frozen_in_categories(spectrum_search, inputs, settings, candidate)
                shown = fitted_spectrum_of(excess)
            else:
                binned, mass = spectrum_search.binned_events(inputs.data)
                excess = _among_all(spectrum_search, binned, mass, candidate, rows.name)
                shown, flags = fitted_spectrum_of(excess), binned.flags
            cutflow, sources = rows.cutflow, rows.sources
            flags |= inputs.checks.judged(replace(candidate, flags={})).flags

        outcome = _outcome_of(excess) if joint is None else _outcome_in_categories(joint)

    # These data cannot clear the candidate of a doubt that came from a template or from other candidates.
    repeated = {check.name for check in outcome.checks}
    untested = {name: f"in the search, {text}" for name, text in candidate.flags.items() if name not in repeated}
    written = {name: getattr(config, name) for name in ("mass", "resolution")} | settings.of_the_fit()
    written |= {"candidate": number} | preparation.recorded(config)
    others = {"search": search.provenance["sources"]} | shape.sources
    return ConfirmationRecord(
        mass=search.mass,
        blind=False,
        candidate=candidate,
        **outcome._asdict(),
        flags=untested | flags | flags_of(outcome.checks),
        spectrum=shown,
        cutflow=cutflow,
        labels=replace(search.labels, luminosity=None),  # that of the search's data is not that of these
        config="",
        provenance=provenance.record(
            "confirmation", settings=written, sources=sources, other_sources=others, jets=None
        ),
    )


def _outcome_of(excess: Excess) -> _Outcome:
    measurement = excess.measurement
    checks: tuple[Check, ...] = ()
    if measurement.local_z > np.sqrt(thresholds.FREEDOM_COST):  # a weaker excess needs no other explanation
        checks = region_checks_of(excess) if isinstance(excess, RegionExcess) else checks_of(excess)
    error = measurement.error_of_events(excess.scope.spectrum)
    return _Outcome(measurement.local_z, float(excess.counts.sum()), error, checks)


def _outcome_in_categories(joint: JointExcess) -> _Outcome:
    """The yield is the sum of the categories' own, since the frozen shares may be wrong."""
    events, errors = np.array([(fit.signal_events, fit.signal_events_error) for fit in joint.channels]).T
    local_z = float(joint.shared.group_z[0])
    return _Outcome(local_z, float(events.sum()), float(np.linalg.norm(errors)), joint.checks(), joint.channels)


def _candidate_of(search: SearchRecord, number: int) -> Candidate:
    count = len(search.candidates)
    if not count:
        cause = "it is blind" if search.blind else "it has no candidate"
        raise HepadError(f"the search cannot be tested, since {cause}; give one that lists a candidate")
    if isinstance(number, bool) or not isinstance(number, int | np.integer) or not 1 <= number <= count:
        raise HepadError(f"the search has no candidate {number!r:.40}; give `candidate=` from 1 to {count}")
    return search.candidates[number - 1]


def _among_all(
    spectrum_search: among_all.SpectrumSearch, binned: Binned, mass: Any, candidate: Candidate, name: str
) -> Excess:
    spectrum = binned.spectrum
    if spectrum is None or not Window(spectrum.edges[0], spectrum.edges[-1]).contains(np.array(candidate.mass)):
        raise _too_few(name, candidate)
    scope = spectrum_search.scope_of(spectrum)
    peak = Peak(mass=candidate.mass, width=candidate.width, line_shape=scope.line_shape)
    return Excess(scope, measure_frozen(scope, peak), mass)


def _in_region(data: RegionData, candidate: Candidate, name: str) -> RegionExcess:
    selection = selection_of(candidate)
    is_inside = selection.contains(data.events)
    mass = float(data.for_fit(np.array(candidate.mass)))
    peak = Peak(mass=mass, width=candidate.width / data.stretch(mass))
    scope = data.scope_of(selection, is_inside, peak)
    if scope is None or not scope.spectrum.edges[0] < mass < scope.spectrum.edges[-1]:
        raise _too_few(name, candidate)
    return data.excess_of(selection, is_inside, scope, measure_frozen(scope, peak))


def _too_few(name: str, candidate: Candidate) -> HepadError:
    cause = f"it has too few of the candidate's kind of events around {candidate.mass:.5g} to fit a background"
    return HepadError(f"{name}: {cause}; give more data, in the units of the search")
