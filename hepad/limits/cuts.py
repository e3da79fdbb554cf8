"""The events that pass and fail a cut on the search's score, whose efficiency depends on the size of the signal."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache

import numpy as np
from scipy.optimize import brentq

from hepad.fit.known_peak import Background
from hepad.limits.config import TRAINING
from hepad.limits.efficiency import Efficiency
from hepad.limits.scans import Trained
from hepad.limits.selections import Selection, changed, labels_of, median_significance
from hepad.limits.signals import Signal
from hepad.limits.thresholds import LEAST_AFTER_CUT
from hepad.limits.yields import Piece, Spurious, Yields, in_bins, model_of
from hepad.searches.channels import ALL_EVENTS
from hepad.stats.binned import LEVEL, BinnedModel
from hepad.stats.systematic import Systematic


def usable_cuts(trained: Trained) -> list[int]:
    """Return the indices of the cuts that leave enough background."""
    return [k for k, count in enumerate(trained.counts) if count.expected >= LEAST_AFTER_CUT]


class AfterCut(Selection):
    """Two categories: the events that fail a cut, and those that pass it."""

    def __init__(
        self,
        background: Background,
        cut: float,
        signal: Signal,
        efficiency: Efficiency,
        spurious: Spurious,
        *,
        blind: bool,
    ) -> None:
        self.background, self.cuts, self.efficiency = background, (cut,), efficiency
        self._name, self._spurious, self._blind = signal.name, spurious, blind
        self.labels = labels_of(ALL_EVENTS, self.cuts)
        self._all = signal.yields(background)
        self._in_window = signal.in_window(efficiency.window)  # by view, for 1 fb
        self.tested = efficiency.amounts / self._in_window[0]
        self._models = cache(self._model)  # a model remembers its fits

    def model(self, cross_section: float) -> BinnedModel:
        return self._models(cross_section)

    def _model(self, cross_section: float) -> BinnedModel:
        amounts, efficiency = cross_section * self._in_window, self.efficiency
        mean, passing, variances = efficiency.means(amounts[0])
        # A variation that puts more signal into the window also trains a better classifier.
        factors = self._in_window[0] * np.array([efficiency.typical(amount)[0] for amount in amounts]) / max(mean, 1e-9)
        whole, passing = self._all.values[0], passing * factors[:, None]
        variances = np.minimum(variances * factors[0] ** 2, self._all.variances[0])
        yields = Yields(
            np.array([whole, np.minimum(passing, whole)]),
            np.array([self._all.variances[0], variances]),
            self._all.names,
        )
        model = model_of([Piece(ALL_EVENTS, self.background, yields)], self._spurious, self._name)

        # Another training would let another share of the same signal pass.
        spread = efficiency.typical(amounts[0])[1]
        sides = np.minimum(np.outer([1 / spread, spread], passing[0]), whole[0])
        varied = in_bins(self.background, np.array([whole[[0, 0]], sides])) / self.background.dispersion
        model = replace(model, systematics=(*model.systematics, Systematic(TRAINING, signal=varied)))
        return changed(model, blind=self._blind)

    def margin(self, cross_section: float, band: int | None, *, blind: bool = False, without: str = "") -> float:
        """Return a number that is 0 or more if a signal of this size is excluded, at its own efficiency."""
        model = changed(self.model(cross_section), blind=blind, without=without)
        cls = model.cls(cross_section) if band is None else model.expected_cls(cross_section, band)
        return float(np.log(LEVEL / max(float(cls), 1e-12)))

    def significance(self, cross_section: float) -> float:
        """Return the median local significance of a signal of this size."""
        return median_significance(self.model(cross_section), cross_section)

    def limit(self, band: int | None, *, blind: bool = False, without: str = "") -> float | None:
        return self._crossing(lambda size: self.margin(size, band, blind=blind, without=without))

    def needed(self, sigmas: float) -> float | None:
        return self._crossing(lambda size: self.significance(size) - sigmas)

    def _crossing(self, function: Callable[[float], float]) -> float | None:
        """Where the function rises above 0 for good. Nothing is assumed beyond the largest injection."""
        function, above = cache(function), None
        for size in [*self.tested[::-1], 0.0]:
            if function(size) < 0:
                return above and float(brentq(function, size, above, xtol=1e-4 * above))
            above = size
        raise AssertionError("no signal at all is neither excluded nor significant")
