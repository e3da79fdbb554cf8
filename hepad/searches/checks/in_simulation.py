"""The check that a simulation or a control sample does not have a region's peak too."""

from dataclasses import replace

from hepad.fit import thresholds
from hepad.fit.measurement import measure_yield
from hepad.searches.checks.record import Check
from hepad.searches.checks.region_excess import RegionExcess


def in_simulation(excess: RegionExcess) -> Check | None:
    """The same fit of the simulation must not find much of the peak. The value is the share that it surely has."""
    spectrum, simulated, peak = excess.scope.spectrum, excess.simulated, excess.peak
    if simulated is None or not replace(excess.scope, spectrum=simulated).is_sought(peak):
        return None
    assert spectrum.reference is not None
    assert simulated.reference is not None
    under_peak = peak.curve(spectrum.centres, events=1.0) * simulated.is_used
    scale = float(under_peak @ spectrum.reference / (under_peak @ simulated.reference))
    events, error = measure_yield(replace(excess.scope, spectrum=simulated), replace(peak, events=peak.events / scale))
    share = scale * max(events - thresholds.SIMULATION_MARGIN * error, 0) / max(peak.events, 1)
    return Check.at_most("in_simulation", share, thresholds.LEAST_OWN_SHARE)
