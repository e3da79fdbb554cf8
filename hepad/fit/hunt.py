"""Find all peaks of a spectrum: the most significant first, so that each is a part of the model for the next."""

from typing import NamedTuple

import numpy as np

from hepad.fit import thresholds
from hepad.fit.breaks import Break
from hepad.fit.cliffs import fitted_cliffs
from hepad.fit.measurement import Measurement, measure, outlined
from hepad.fit.peak import Peak
from hepad.fit.proposals import propose
from hepad.fit.rivals import with_an_end, with_breaks_instead
from hepad.fit.scope import Scope
from hepad.fit.splitting import merged, split
from hepad.fit.surroundings import Surroundings
from hepad.fit.terms import Term

MOST_ROUNDS = 60
_LEAST_MEASURED = 2  # proposals, however weak they are
_MOST_EXPECTED_MAXIMA = 5.0  # of a proposal that is still measured; that is far weaker than any listed peak
LARGEST_LISTED_P = 0.5  # pure noise more often has such an excess than not


class Peaks(NamedTuple):
    """All that was found in a spectrum.

    Attributes
    ----------
    modelled
        The significant peaks, each measured with all the others in its model.
    weak
        The other excesses that are worth listing. If nothing is significant, the best one is here anyway.
    replaced
        The significant excesses that a step or a kink explains far better. That break took their place in the model.
    breaks
        The breaks of the background.
    is_complete
        False if the search stopped after `MOST_ROUNDS` rounds.
    """

    modelled: list[Measurement]
    weak: list[Measurement]
    replaced: list[Measurement]
    breaks: list[Break]
    is_complete: bool

    @property
    def all(self) -> list[Measurement]:
        return [*self.modelled, *self.weak, *self.replaced]

    @property
    def terms(self) -> list[Term]:
        """All that the spectrum's model has beside its smooth background."""
        return [*self.breaks, *(one.peak for one in self.modelled)]


class _Attempt(NamedTuple):
    proposed: Peak
    measured: Measurement


def find_peaks(scope: Scope) -> Peaks:
    """Return a spectrum's peaks, its weaker excesses and its breaks."""
    hunt = _Hunt(scope)
    for _ in range(MOST_ROUNDS):
        if found := hunt.next_peak():
            hunt.add(*found)
            continue
        modelled = hunt.measure_together()
        if not hunt.split_one_of(modelled):
            return hunt.result(modelled, is_complete=True)
    return hunt.result(hunt.measure_together(), is_complete=False)


class _Hunt:
    """The terms of the model so far, and the places that were tried in vain."""

    def __init__(self, scope: Scope) -> None:
        self._scope = scope
        self._terms: list[Term] = [*fitted_cliffs(scope)]
        self._attempts: list[_Attempt] = []
        self._replaced: list[Measurement] = []
        self._were_split: list[Peak] = []
        self._significant: list[Peak] = []  # as they were proposed

    def next_peak(self) -> tuple[Measurement, bool] | None:
        """Measure the proposals in turn, until one is significant. Tell also whether it towers over its sides."""
        scope = self._scope
        for proposal in propose(scope, self._terms):
            tried = [peak for attempt in self._attempts for peak in (attempt.proposed, attempt.measured.peak)]
            # A significant proposal may have led to another peak than itself, so it gets a second turn.
            if any(map(proposal.peak.is_like, tried)) or sum(map(proposal.peak.is_like, self._significant)) > 1:
                continue
            if proposal.log_expected_maxima > np.log(_MOST_EXPECTED_MAXIMA):
                measured = [*self._terms, *(attempt.measured.peak for attempt in self._attempts)]
                if sum(map(scope.is_sought, measured)) >= _LEAST_MEASURED:
                    return None
                if not scope.is_sought(proposal.peak):
                    continue
            measurement = measure(scope, outlined(scope, proposal.peak, self._terms), self._terms)
            if _is_significant(measurement):
                self._significant.append(proposal.peak)
                return measurement, proposal.is_tower
            self._attempts.append(_Attempt(proposal.peak, measurement))
        return None

    def add(self, found: Measurement, is_tower: bool) -> None:
        """Add a significant excess to the model: as a tail, an end, breaks or two peaks, or as it is."""
        scope = self._scope
        self._forget_attempts_near(found.peak)
        if terms := merged(scope, found):
            self._terms = terms
            return
        # A tower that is narrower than a turn-on is always listed, so it must not vanish into an end.
        if not (is_tower and found.peak.relative_width < thresholds.EDGE_ODDS[0]):
            found = self._after_adding_ends(found)
            if not _is_significant(found):
                self._attempts.append(_Attempt(found.peak, found))
                return

        pair = split(scope, found)
        if replacement := with_breaks_instead(Surroundings(scope, found.peak, found.others), pair):
            self._terms = replacement.terms
            self._replaced.append(found)
            if replacement.remainder and _is_significant(left := measure(scope, replacement.remainder, self._terms)):
                self._terms = [*left.others, left.peak]
        elif pair:
            self._terms = [*found.others, *pair]
        else:
            self._terms = [*found.others, found.peak]

    def measure_together(self) -> list[Measurement]:
        """Measure each peak with the others in the model. Drop any that the others make needless, and begin again."""
        measurements = []
        # The latest peak comes first, since it is the weakest.
        for k in reversed(range(len(self._terms))):
            peak = self._terms[k]
            if not isinstance(peak, Peak):
                continue
            others = self._terms[:k] + self._terms[k + 1 :]
            measurement = measure(self._scope, peak, others)
            if measurement.local_z**2 < thresholds.FREEDOM_COST and others:
                self._terms = others
                self._attempts.append(_Attempt(peak, measurement))
                return self.measure_together()
            self._terms = [*measurement.others[:k], measurement.peak, *measurement.others[k:]]
            measurements.append(measurement)
        return measurements

    def split_one_of(self, measurements: list[Measurement]) -> bool:
        """Put two peaks in the place of one, if any is clearly two. Tell whether that happened."""
        for measurement in measurements:
            if any(map(measurement.peak.is_like, self._were_split)):
                continue
            if pair := split(self._scope, measurement):
                self._were_split.append(measurement.peak)
                self._terms = [*measurement.others, *pair]
                return True
        return False

    def result(self, modelled: list[Measurement], *, is_complete: bool) -> Peaks:
        replaced: list[Measurement] = []
        for excess in self._replaced:
            if not any(excess.peak.is_like(other.peak) for other in (*modelled, *replaced)):
                replaced.append(excess)
        weak: list[Measurement] = []
        for excess in sorted((attempt.measured for attempt in self._attempts), key=lambda one: one.log_global_p):
            listed = [one.peak for one in (*modelled, *weak, *replaced) if self._scope.is_sought(one.peak)]
            is_new = all(excess.peak.separation(peak) > 1 for peak in listed)
            is_worth_listing = not listed or excess.log_global_p < np.log(LARGEST_LISTED_P)
            if is_new and is_worth_listing and excess.local_z > 0 and self._scope.is_sought(excess.peak):
                weak.append(excess)
        breaks = [term for term in self._terms if isinstance(term, Break)]
        return Peaks(modelled, weak, replaced, breaks, is_complete)

    def _after_adding_ends(self, found: Measurement) -> Measurement:
        """Add up to two ends that the data ask for, and measure the excess again beside them."""
        for _ in range(2):
            terms = with_an_end(Surroundings(self._scope, found.peak, found.others))
            if terms is None:
                break
            self._terms = terms
            found = measure(self._scope, found.peak, terms)
            if not _is_significant(found):
                break
        return found

    def _forget_attempts_near(self, peak: Peak) -> None:
        """A peak that was not in the model may have hidden an excess beside it, which so deserves another attempt."""
        kept = []
        for attempt in self._attempts:
            is_near = attempt.proposed.separation(peak) < 2 * thresholds.OVERLAP
            if not (is_near and attempt.proposed.is_about_as_wide_as(peak)):
                kept.append(attempt)
        self._attempts = kept


def _is_significant(measurement: Measurement) -> bool:
    return bool(measurement.log_global_p < np.log(thresholds.LARGEST_MODELLED_P))
