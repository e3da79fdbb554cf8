"""Which amounts of a signal to inject: from the usual threshold, up and down until every answer lies between two."""

from collections.abc import Sequence

import numpy as np

from hepad.core.provenance import Record
from hepad.fit.known_peak import KnownPeak
from hepad.limits.categories import split_of, tagged_background
from hepad.limits.cuts import AfterCut, usable_cuts
from hepad.limits.efficiency import Efficiency
from hepad.limits.injections import Injector
from hepad.limits.scans import Trained
from hepad.limits.selections import Fixed
from hepad.limits.signals import Signal
from hepad.limits.tagger import categories_of, tails_of
from hepad.limits.thresholds import DISCOVERY, EVIDENCE
from hepad.limits.yields import Spurious
from hepad.stats.binned import BANDS

_STRENGTHS = (0.03, 0.06, 0.12, 0.25, 0.35, 0.5, 0.7, 1, 1.4, 2, 3, 4.5, *(7 * 2**k for k in range(12)))  # S/√B
_FIRST = (0.7, 1, 1.4)


class Ladder:
    """The injections of one signal so far, and the selections that follow from them."""

    def __init__(
        self,
        signal: Signal,
        trained: Trained,
        known: KnownPeak,
        inclusive: Fixed,
        spurious: Spurious,
        *,
        blind: bool,
    ) -> None:
        split = split_of(known, trained.window)
        self.injector = Injector.of(signal, trained, known.background, split.span)
        self._signal, self._inclusive, self._spurious, self._blind = signal, inclusive, spurious, blind

        near = trained.data.between(*split.span)
        tails, self._backgrounds = tails_of(trained.fit, near), {}
        for index in usable_cuts(trained):
            categories = categories_of(tails, [trained.toys.settings.efficiencies[index]])
            self._backgrounds[index] = tagged_background(known, split, near.mass, categories, 1)

        root = len(trained.data.between(*trained.window)) ** 0.5
        most = self.injector.draws.most(self.injector.window)
        self._rungs = sorted({max(1, min(round(strength * root), most)) for strength in _STRENGTHS})
        self._first = sorted({max(1, min(round(strength * root), most)) for strength in _FIRST})
        self._runs: dict[int, list[Record]] = {}
        self.cuts: list[AfterCut] = []  # those that exclude something come first, by their expected limit
        self.blind_limits: list[float | None] = []

    def add(self, amount: int, run: Record) -> None:
        self._runs.setdefault(amount, []).append(run)

    def wanted(self) -> list[int]:
        """Return the amounts to inject next, which are none once the ladder is long enough."""
        if not self._runs:
            return self._first
        cuts = [self._after_cut(index) for index in self._backgrounds]
        # The counts must not choose the cut, so the order is that of the limits which the background alone would give.
        ranked = sorted(((cut.limit(0, blind=True), cut) for cut in cuts), key=lambda pair: pair[0] or np.inf)
        self.blind_limits, self.cuts = [limit for limit, _ in ranked], [cut for _, cut in ranked]
        below = [amount for amount in self._rungs if amount < min(self._runs)][-1:]
        above = [amount for amount in self._rungs if amount > max(self._runs)][:1]
        return (below if self._starts_too_high(self.cuts) else []) + (above if self._ends_too_low(self.cuts) else [])

    @property
    def is_exhausted(self) -> bool:
        """Whether a larger injection was needed, but the signal's table has no more events."""
        return max(self._runs) == self._rungs[-1] and self._ends_too_low(self.cuts)

    def _starts_too_high(self, cuts: Sequence[AfterCut]) -> bool:
        least = cuts[0].tested[0]
        if any(cuts[0].margin(least, band) >= 0 for band in (BANDS[0], None)):
            return True
        return any(cut.significance(least) >= EVIDENCE for cut in cuts)

    def _ends_too_low(self, cuts: Sequence[AfterCut]) -> bool:
        most = cuts[0].tested[-1]
        excludes = self.blind_limits[0] and all(cuts[0].margin(most, band) >= 0 for band in (BANDS[-1], None))
        if excludes and any(cut.significance(most) >= DISCOVERY for cut in cuts):
            return False
        return bool(most < self._ceiling)

    @property
    def _ceiling(self) -> float:
        """The cross-section above which the spectrum alone gives every answer."""
        return max(self._inclusive.limit(None), self._inclusive.needed(DISCOVERY))

    def _after_cut(self, index: int) -> AfterCut:
        amounts = sorted(self._runs)
        net, passing, variances = (
            np.array([[run[name][index] for run in self._runs[amount]] for amount in amounts], float)
            for name in ("efficiency", "passing", "variances")
        )
        window, cut = self.injector.window, self.injector.toys.settings.efficiencies[index]
        efficiency = Efficiency(window, np.array(amounts, float), net, passing.mean(axis=1), variances.mean(axis=1))
        return AfterCut(self._backgrounds[index], cut, self._signal, efficiency, self._spurious, blind=self._blind)
