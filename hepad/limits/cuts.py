"""The limit from the events that pass a cut on the score, whose efficiency depends on the size of the signal."""

from collections.abc import Callable
from functools import cache

import numpy as np
from scipy.optimize import brentq

from hepad.limits.config import NON_CLOSURE, SLOPE, TRAINING
from hepad.limits.efficiency import Efficiency
from hepad.limits.scans import Trained
from hepad.limits.selections import Selection, changed, median_significance, not_negative, of_signal, rate
from hepad.limits.signals import Signal
from hepad.stats.binned import LEVEL, BinnedModel
from hepad.stats.systematic import Systematic

LEAST_BACKGROUND = 5.0
"""The expected events below which a cut is not used, since the asymptotic formulas would not hold."""
_SLOPE = 0.25  # the change of the background's efficiency from the window's middle to its far edge, at 1σ
_NOISE = 1.5  # standard deviations
_MOST_DEFICIT, _LARGE_CORRECTION = 0.9, 0.3


def non_closure(trained: Trained, index: int, *, blind: bool) -> float:
    """Return the relative excess of data over template that the other windows show at a cut.

    A search corrects only an excess. A deficit would make a limit too strong, so here it is corrected alike: by the
    part that 1.5σ of counting noise cannot explain. A blind limit has none, since a signal could be that excess.
    """
    if blind:
        return 0.0
    closure = trained.closure
    value, deficit, noise = closure.applied[index], -closure.measured[index], _NOISE * closure.error[index]
    if deficit > noise:
        value = -min(deficit - noise**2 / deficit, _MOST_DEFICIT)
    return float(value)


def _closure_flags(trained: Trained, correction: float) -> dict[str, str]:
    if not trained.closure.controls:
        return {"closure_unknown": "no other window has the rows to test the template, so it is taken to be right"}
    if abs(correction) > _LARGE_CORRECTION:
        cause = f"the other windows correct the template by {correction:+.0%}, which is also its uncertainty"
        return {"no_closure": f"{cause}; try another template or other features"}
    return {}


class AfterCut(Selection):
    """The window's events that pass cut number `index`. The background has the shape of all its events."""

    def __init__(self, trained: Trained, index: int, signal: Signal, efficiency: Efficiency, *, blind: bool) -> None:
        self.edges, self.cut = trained.edges, trained.toys.settings.efficiencies[index]
        self.efficiency, self._names = efficiency, signal.systematics
        self._before = signal.histograms(self.edges)[0].sum(axis=1)  # by view, for 1 fb
        self.tested = efficiency.amounts / self._before[0]
        self.non_closure = non_closure(trained, index, blind=blind)
        self.flags = {} if blind else _closure_flags(trained, self.non_closure)

        mass, count = trained.data.mass, trained.counts[index]
        self._background = np.histogram(mass, self.edges)[0] / len(mass) * count.expected * (1 + self.non_closure)
        passing = np.histogram(mass[trained.fit.data_tails < self.cut], self.edges)[0].astype(float)
        self._observed = self._background if blind else passing
        self._template_events = max(1, round(count.expected**2 / count.variance))
        self._of_background = []
        if self.non_closure:  # as in the search, the whole correction is also an uncertainty
            factor = max(1 + self.non_closure, 1 / (1 + self.non_closure))
            self._of_background.append(rate(NON_CLOSURE, factor, background=self._background))
        if len(passing) > 1:
            distance = (bins := np.arange(len(passing))) - np.average(bins, weights=self._background)
            tilts = 1 + np.outer([-_SLOPE, _SLOPE], distance / np.abs(distance).max())
            self._of_background.append(Systematic(SLOPE, background=tilts * self._background))
        self._models = cache(self._model)  # a model remembers its fits

    def model(self, cross_section: float) -> BinnedModel | None:
        return self._models(cross_section)

    def _model(self, cross_section: float) -> BinnedModel | None:
        amount = cross_section * self._before[0]
        (net, spread), (passing, variance) = self.efficiency.typical(amount), self.efficiency.shapes(amount)
        if not (net > 0 and (total := passing[0].sum()) > 0):
            return None
        # A variation that puts more signal into the window also trains a better classifier.
        gains = [self.efficiency.typical(cross_section * before)[0] / net for before in self._before]
        yields = not_negative(passing) * np.c_[gains] * (self._before[0] * net / total)
        of_all = *of_signal(yields, variance**0.5 / total, self._names), rate(TRAINING, spread, signal=yields[0])
        return BinnedModel(
            self._observed,
            yields[0],
            self._background,
            np.zeros(len(self._background)),
            systematics=(*of_all, *self._of_background),
            template_events=self._template_events,
        )

    def margin(self, cross_section: float, band: int | None, *, blind: bool = False, without: str = "") -> float:
        """Return a number that is 0 or more if a signal of this size is excluded, at its own efficiency."""
        if (model := self.model(cross_section)) is None:
            return float(np.log(LEVEL))
        model = changed(model, blind=blind, without=without)
        cls = model.cls(cross_section) if band is None else model.expected_cls(cross_section, band)
        return float(np.log(LEVEL / max(float(cls), 1e-12)))

    def significance(self, cross_section: float) -> float:
        """Return the median local significance of a signal of this size."""
        model = self.model(cross_section)
        return 0.0 if model is None else median_significance(model, cross_section)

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
