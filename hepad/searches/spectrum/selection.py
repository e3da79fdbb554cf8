"""Build the model of a spectrum term by term, and test each of its peaks against the best model without it."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from hepad.core.arrays import Floats
from hepad.searches.spectrum.fit import Fit, Model, fit, flat_model, with_best_freedom
from hepad.searches.spectrum.moves import with_breaks, with_peak, with_split, with_tails, without
from hepad.searches.spectrum.particles import Particle, particles_of, strengths
from hepad.searches.spectrum.scan import WIDEST, Scan, Scope, Spot, dominant_spot
from hepad.searches.spectrum.smooth import Curves
from hepad.searches.spectrum.terms import BREAK_COST, TAILS_COST, Break, Peak

MOST_TERMS = 40
_WORTH_A_FIT, _WORTH_TAILS, _MOST_FAILURES = 6.0, 100.0, 3
_LOG_P_TO_JOIN = np.log(0.5)


class Test(NamedTuple):
    """How much better a fit is with one of its peaks than without.

    Attributes
    ----------
    gain
        The score of the best model without the peak, less the score with it. That model may have another freedom, and
        one more break or tails on a neighbour, at their costs.
    rival
        That model.
    has_equal_break
        Whether some break fits as well as the peak when neither has a cost.
    """

    gain: float
    rival: Fit
    has_equal_break: bool


class Selection:
    """The model of one spectrum. `best` is the best fit so far, which is a smooth one until `run`."""

    def __init__(self, scope: Scope) -> None:
        self.scope, self._scan = scope, Scan(scope)
        self._stiff = fit(flat_model(scope.bins, Curves(scope.bins, scope.stretch), scope.bins.counts.sum()))
        self.best = with_best_freedom(self._stiff)
        self._tests: dict[tuple[int, ...], Test] = {}
        self._tried: list[Spot] = []

    def run(self) -> "Selection":
        """Add terms while they pay for themselves, and take out those that later ones have made needless."""
        if self.scope.bins.reference is None and (spot := dominant_spot(self.scope)):
            low = flat_model(self.scope.bins, self.best.model.curves, spot.events / 10)
            self._take(self._peak_at(low, spot))
        for _ in range(4):
            self._grow()
            self._refine()
            if not self._prune():
                break
        return self

    def particles(self) -> list[tuple[Particle, Test]]:
        """Return the particles that the peaks make, each with its test."""
        found = particles_of(self.best, WIDEST * self.scope.stretch)
        return [(one, self._tests.get(one.members) or tested(self.best, one.members, self.scope)) for one in found]

    def _merit(self, one: Fit) -> float:
        """Return the score, with a cost for each peak: about the gain that noise reaches in every other spectrum."""
        return one.score + sum(map(self._cost, one.model.peaks))

    def _cost(self, peak: Peak) -> float:
        trials = self.scope.log_p(25, peak.position, peak.width) + 25 / 2
        return float(max(2 * (trials - _LOG_P_TO_JOIN), 8))

    def _grow(self) -> None:
        failures = 0
        for _ in range(2 * MOST_TERMS):
            if len(self.best.model.terms) >= MOST_TERMS or failures == _MOST_FAILURES:
                break
            spots = [spot for spot in self._scan.spots(self.best, self._tried) if self._is_notable(spot)]
            if self._take(self._options(spots)):
                self._drop_breaks()
            elif spots:
                self._tried += spots
                failures += 1
            elif not self._take(self._hidden_peak()):
                break

    def _is_notable(self, spot: Spot) -> bool:
        return spot.gain > max(_WORTH_A_FIT, 2 * np.log(self.scope.bins.span / spot.width) + 1)

    def _take(self, options: list[Fit]) -> bool:
        best = min(options, key=self._merit, default=self.best)
        if improves := self._merit(best) < self._merit(self.best) - 0.5:
            self.best = best
        return improves

    def _options(self, spots: list[Spot]) -> list[Fit]:
        model, options = self.best.model, []
        for spot in spots:
            if spot.events > 0:
                options += self._peak_at(model, spot)
            aim = min(one.score for one in (self.best, *options))
            least_gain = max(8, spot.gain / 4, 0.8 * (self.best.score - aim))
            options += [_fitted(one, aim) for one in with_breaks(self.best, spot.position, spot.width, least_gain)]
        for index, peak in enumerate(model.peaks):
            if not peak.has_tails and any(_is_near(peak, spot.position) for spot in spots):
                options.append(_fitted(with_tails(model, index, self.scope), self.best.score))
        return options

    def _peak_at(self, model: Model, spot: Spot) -> list[Fit]:
        plain = _fitted(with_peak(model, spot, self.scope), self.best.score)
        if strengths(plain)[-1] < _WORTH_TAILS:
            return [plain]
        return [plain, _fitted(with_tails(plain.model, len(model.peaks), self.scope), plain.score)]

    def _hidden_peak(self) -> list[Fit]:
        """Look for a wide peak that the background has bent to follow, by making the background stiff again."""
        model, stiff = self.best.model, self._stiff.model
        if model.freedom.cost <= stiff.freedom.cost:
            return []
        start = fit(replace(model, freedom=stiff.freedom, heights=stiff.heights)) if model.terms else self._stiff
        spot = self._scan.spots(start, [])[0]
        return self._peak_at(start.model, spot) if self._is_notable(spot) else []

    def _refine(self) -> None:
        """Try tails on each clear Gaussian peak, and try it as two."""
        for index in reversed(range(len(self.best.model.peaks))):
            model = self.best.model
            if not model.peaks[index].has_tails and strengths(self.best)[index] > _WORTH_TAILS / 2:
                options = [with_tails(model, index, self.scope), with_split(model, index)]
                self._take([_fitted(one, self.best.score) for one in options[: 1 + (len(model.terms) < MOST_TERMS)]])

    def _drop_breaks(self) -> None:
        for index in reversed(range(len(self.best.model.breaks))):
            one = self.best.model.breaks[index]
            if self._significance(one) ** 2 < 3 * BREAK_COST:
                other = _fitted(without(self.best.model, one), self.best.score)
                self.best = min(self.best, other, key=self._merit)

    def _significance(self, one: Break) -> float:
        size = self.best.model.slots[self.best.model.breaks.index(one)].start + 2
        return float(abs(one.values[2]) / np.sqrt(self.best.covariance[size, size]))

    def _prune(self) -> bool:
        """Test the peaks, and put its rival in the place of any that fails. Return whether one did."""
        for round_ in range(2 * MOST_TERMS):
            model, self._tests = self.best.model, {}
            for index in np.argsort(strengths(self.best)).tolist():
                peak, test = model.peaks[index], tested(self.best, [index], self.scope)
                self._tests[index,] = test
                if test.gain < self._cost(peak) - 1:
                    self._tried.append(Spot(peak.position, peak.width, 1, 0))
                    self.best = fit(_released(test.rival.model, without(model, peak)))
                    break
            else:
                return round_ > 0
        raise AssertionError("each round takes out one peak, and there are no more peaks than rounds")


def _fitted(model: Model, aim: float) -> Fit:
    return with_best_freedom(fit(model, aim), aim)


def _is_near(peak: Peak, position: float) -> bool:
    return abs(peak.position - position) < 12 * peak.width


def tested(full: Fit, members: Sequence[int], scope: Scope) -> Test:
    """Compare a fit with the best one that lacks these peaks, of which the first is the strongest."""
    peaks, ranks = full.model.peaks, strengths(full)
    # A weaker peak must keep its place and shape, or it would move over and stand in for the one that is tested.
    others = [one if ranks[k] > ranks[members[0]] else _held(one) for k, one in enumerate(peaks) if k not in members]
    aim = full.score + TAILS_COST * (len(members) - 1)
    smooth = _fitted(replace(full.model, peaks=tuple(others)), aim)
    position, width = peaks[members[0]].outline()
    breaks = [_fitted(one, aim) for one in with_breaks(smooth, position, width, (smooth.score - aim) / 5)]
    if not _falls_away(full.background, full, position) and _falls_away(full.total, full, position):
        # With a steep slope, a kink can be a cusp that is as narrow as the peak. That is no background.
        breaks = [one for one in breaks if not _falls_away(one.background, one, position)]
    tails = [
        _fitted(with_tails(smooth.model, k, scope), aim)
        for k, one in enumerate(smooth.model.peaks)
        if not one.has_tails and one.lower[0] < one.upper[0] and _is_near(one, position)
    ]
    rival = min([smooth, *breaks, *tails], key=lambda one: one.score)
    return Test(rival.score - aim, rival, any(one.score - BREAK_COST < aim for one in breaks))


def _falls_away(counts: Floats, one: Fit, position: float) -> bool:
    """Tell whether the density falls to under a third of that at a position, within 8% of the mass on each side."""
    bins = one.model.bins
    below, top, above = np.interp(position + np.array([-0.08, 0, 0.08]), bins.centres, counts / bins.widths)
    return bool(max(below, above) < top / 3)


def _held(peak: Peak) -> Peak:
    is_yield = np.arange(len(peak.values)) == 2
    return replace(
        peak, lower=np.where(is_yield, peak.lower, peak.values), upper=np.where(is_yield, peak.upper, peak.values)
    )


def _released(model: Model, original: Model) -> Model:
    """Give the peaks that were held the bounds that they have in the original."""
    pairs = zip(model.peaks, original.peaks, strict=True)
    peaks = [replace(old, values=new.values) if len(old.values) == len(new.values) else new for new, old in pairs]
    return replace(model, peaks=tuple(peaks))
