"""Find all peaks of a spectrum: the most significant first, so that each is a part of the model for the next."""

from collections.abc import Sequence

import numpy as np

from hepad.fit import thresholds
from hepad.fit.measurement import Measurement, measure, outlined, split
from hepad.fit.peak import Peak
from hepad.fit.proposals import Proposal, propose
from hepad.fit.scope import Scope

MOST_PEAKS = 30
_ALWAYS_MEASURED = 2
_MOST_EXPECTED_MAXIMA = 5.0


def find_peaks(scope: Scope) -> list[Measurement]:
    """Return the peaks, each measured with all the others in the model. If there is none, return the best excess."""
    peaks: list[Peak] = []
    rejected: list[tuple[Peak, Measurement]] = []
    while len(peaks) < MOST_PEAKS:
        found = _next_peak(scope, peaks, rejected)
        if found is None:
            break
        peaks = [*found.others, *(split(scope, found) or [found.peak])]
        rejected = [(start, weak) for start, weak in rejected if start.separation(found.peak) > 6]

    measurements = _measured_together(scope, peaks, found=None)
    if not any(_is_sought(scope, one) for one in measurements):
        weak = [one for _, one in rejected if _is_sought(scope, one) and one.local_z > 0]
        measurements += sorted(weak, key=lambda one: one.log_global_p)[:1]
    return measurements


def _next_peak(scope: Scope, peaks: Sequence[Peak], rejected: list[tuple[Peak, Measurement]]) -> Measurement | None:
    """Measure the proposals in turn, until one is significant. Those that are not join the `rejected`."""
    for proposal in propose(scope, peaks):
        if any(_is_same(proposal.peak, start) or _is_same(proposal.peak, weak.peak) for start, weak in rejected):
            continue
        if proposal.log_global_p > np.log(_MOST_EXPECTED_MAXIMA) and len(rejected) + 2 * len(peaks) >= _ALWAYS_MEASURED:
            return None
        measurement = measure(scope, outlined(scope, proposal.peak, peaks), peaks)
        if _is_significant(measurement) and not _is_part_of_another(measurement):
            return measurement
        rejected.append((proposal.peak, measurement))
    return None


def _measured_together(scope: Scope, peaks: list[Peak], found: None) -> list[Measurement]:
    """Measure each peak with the others in the model. Drop the weakest while it is needless beside them."""
    while True:
        measurements = []
        for k in range(len(peaks)):
            others = peaks[:k] + peaks[k + 1 :]
            measurement = measure(scope, peaks[k], others)
            others = measurement.others
            peaks = [*others[:k], measurement.peak, *others[k:]]
            measurements.append(measurement)
        needless = [k for k, one in enumerate(measurements) if not _is_significant(one) or _is_part_of_another(one)]
        if not needless or len(peaks) == 1:
            return measurements
        del peaks[max(needless, key=lambda k: measurements[k].log_global_p)]


def _is_significant(measurement: Measurement) -> bool:
    return bool(measurement.log_global_p < np.log(thresholds.LARGEST_LISTED_P))


def _is_part_of_another(measurement: Measurement) -> bool:
    return False


def _is_sought(scope: Scope, measurement: Measurement) -> bool:
    return scope.searched.low <= measurement.peak.mass < scope.searched.high


def _is_same(first: Peak, second: Peak) -> bool:
    return first.separation(second) < 0.7 and abs(np.log(first.width / second.width)) < 1
