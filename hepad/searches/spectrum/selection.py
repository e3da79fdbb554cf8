"""Build the model of a spectrum term by term, and take out the terms that do not pay for themselves."""

from dataclasses import replace

import numpy as np

from hepad.searches.spectrum.cliffs import cliffs_of
from hepad.searches.spectrum.fit import Fit, fit, fitted, with_best_freedom
from hepad.searches.spectrum.model import Model, flat_model
from hepad.searches.spectrum.moves import (
    break_cost,
    with_breaks,
    with_cliffs,
    with_peak,
    with_split,
    with_tails,
    with_window,
    without,
)
from hepad.searches.spectrum.particles import Particle, particles_of, strengths
from hepad.searches.spectrum.rivals import (
    NARROWEST_BOX,
    Trial,
    boxes,
    has_flat_top,
    put_to_trial,
    released,
    without_idle_breaks,
)
from hepad.searches.spectrum.scan import Scan, Scope, Spot, dominant_spot
from hepad.searches.spectrum.smooth import Curves
from hepad.searches.spectrum.terms import Break, Peak

MOST_TERMS = 40
_WORTH_A_FIT, _WORTH_TAILS, _MOST_FAILURES = 7.0, 40.0, 3
_LOG_P_TO_JOIN, _LEAST_COST = np.log(0.3), 9.0


class Selection:
    """The model of one spectrum. `best` is the best fit so far, which is a smooth one until `run`."""

    def __init__(self, scope: Scope) -> None:
        self.scope, self._scan, self._break_cost = scope, Scan(scope), break_cost(scope.bins)
        self._stiff = fit(flat_model(scope.bins, Curves(scope.bins, scope.stretch), scope.bins.counts.sum()))
        self.best = with_best_freedom(self._stiff)
        self._tests: dict[tuple[int, ...], Trial] = {}
        self._tried: list[Spot] = []

    def run(self) -> "Selection":
        """Add terms while they pay for themselves, and take out those that later ones have made needless."""
        self._take(self._starts())
        for _ in range(4):
            self._grow()
            self._refine()
            self._find_windows()
            if not self._prune():
                break
            self._drop_breaks()
        return self

    def particles(self) -> list[tuple[Particle, Trial]]:
        """Return the particles that the peaks make, each with its test."""
        found = particles_of(self.best, self.scope)
        tests = [self._tests.get(one.members) or put_to_trial(self.best, one.members, self.scope) for one in found]
        return [
            (one, without_idle_breaks(test, one.position, one.width)) for one, test in zip(found, tests, strict=True)
        ]

    def _starts(self) -> list[Fit]:
        """Fit what the counts show by themselves: sharp steps, or a peak that is nearly all there is."""
        bins, curves, starts = self.scope.bins, self.best.model.curves, []
        if cliffs := cliffs_of(bins):
            starts.append(fitted(with_cliffs(flat_model(bins, curves, bins.counts.sum()), cliffs), np.inf))
        if bins.reference is None and (spot := dominant_spot(self.scope)):
            starts += self._peak_at(flat_model(bins, curves, spot.events / 10), spot)
        return starts

    def _merit(self, one: Fit) -> float:
        """Return the score, with a cost for each peak: about the gain that noise reaches in every other spectrum."""
        return one.score + sum(self._costs(one))

    def _costs(self, one: Fit) -> list[float]:
        costs, ranks, peaks = [], strengths(one), one.model.peaks
        for peak, rank in zip(peaks, ranks, strict=True):
            trials = self.scope.log_p(25, peak.position, peak.width) + 25 / 2
            # Particles come in families, which share a resolution. That helps to tell them apart, but not to a p-value.
            is_kin = any(
                _are_kin(peak, other) and own > max(rank, 100) for other, own in zip(peaks, ranks, strict=True)
            )
            costs.append(_LEAST_COST if is_kin else max(2 * (trials - _LOG_P_TO_JOIN), _LEAST_COST))
        return costs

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
        return spot.gain > max(_WORTH_A_FIT, 2 * np.log(self.scope.bins.span / spot.width) + 2)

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
            if spot.events > 0 and spot.width > NARROWEST_BOX and self.best.score - aim > 2 * self._break_cost:
                peak = min(options, key=lambda one: one.score).model.peaks[-1]
                options += boxes(model, *peak.outline(), aim)
            least_gain = max(self._break_cost - 2, spot.gain / 4, 0.8 * (self.best.score - aim))
            options += [fitted(one, aim) for one in with_breaks(self.best, spot.position, spot.width, least_gain)]
        for index, peak in enumerate(model.peaks):
            if any(peak.is_near(spot.position) for spot in spots) and self._may_have_tails(index):
                options.append(fitted(with_tails(model, index, self.scope), self.best.score))
        return options

    def _peak_at(self, model: Model, spot: Spot) -> list[Fit]:
        plain = fitted(with_peak(model, spot, self.scope), self.best.score)
        if strengths(plain)[-1] < _WORTH_TAILS or abs(plain.score - self.best.score) < _WORTH_TAILS:
            return [plain]
        return [plain, fitted(with_tails(plain.model, len(model.peaks), self.scope), plain.score)]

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
            if self._may_have_tails(index):
                options = [with_tails(model, index, self.scope), with_split(model, index)]
                self._take([fitted(one, self.best.score) for one in options[: 1 + (len(model.terms) < MOST_TERMS)]])

    def _find_windows(self) -> None:
        """Try the outermost two of each row of overlapping peaks as the corners of a trigger's window.

        Wide peaks can follow a window and its noise too, so they must be clearly better than it, to stay.
        """
        for index in reversed(range(len(self._rows()))):
            for first, *_, last in self._rows()[index : index + 1]:
                window = fitted(with_window(self.best, first, last), self.best.score)
                favour = self._break_cost * 1.5 * (first.width + last.width > 1.5 * NARROWEST_BOX)
                if has_flat_top(*window.model.breaks[-2:]) and self._merit(window) < self._merit(self.best) + favour:
                    self.best = window
                    self._grow()

    def _rows(self) -> list[list[Peak]]:
        rows = list[list[Peak]]()
        for peak in sorted(self.best.model.peaks, key=lambda one: one.position):
            if self.scope.is_hump(peak.width):
                continue
            if rows and any(peak.position - one.position < 3 * (peak.width + one.width) for one in rows[-1]):
                rows[-1].append(peak)
            else:
                rows.append([peak])
        return [row for row in rows if row[-1].position - row[0].position > row[0].width + row[-1].width]

    def _may_have_tails(self, index: int) -> bool:
        peak = self.best.model.peaks[index]
        return not peak.has_tails and not self.scope.is_hump(peak.width) and strengths(self.best)[index] > _WORTH_TAILS

    def _drop_breaks(self) -> None:
        for index in reversed(range(len(self.best.model.breaks))):
            one = self.best.model.breaks[index]
            if self._significance(one) ** 2 < 3 * self._break_cost:
                other = fitted(without(self.best.model, one), self.best.score)
                if self._merit(other) < self._merit(self.best):
                    self.best, self._tests = other, {}

    def _significance(self, one: Break) -> float:
        size = self.best.model.slots[self.best.model.breaks.index(one)].start + 2
        return float(abs(one.values[2]) / np.sqrt(self.best.covariance[size, size]))

    def _prune(self) -> bool:
        """Test the peaks, and put its rival in the place of any that fails. Return whether one did."""
        for round_ in range(2 * MOST_TERMS):
            model, self._tests = self.best.model, {}
            for index in np.argsort(strengths(self.best)).tolist():
                peak, cost = model.peaks[index], self._costs(self.best)[index] - 1
                test = self._tests[index,] = put_to_trial(self.best, [index], self.scope, cost)
                if test.gain < cost:
                    self._tried.append(Spot(peak.position, peak.width, 1, 0))
                    self.best = released(test.rival, without(model, peak), self.scope)
                    break
            else:
                return round_ > 0
        raise AssertionError("each round takes out one peak, and there are no more peaks than rounds")


def _are_kin(peak: Peak, other: Peak) -> bool:
    """Tell whether two peaks are close, but apart, and about as wide."""
    distance = abs(peak.position - other.position)
    return 3 * other.width < distance < 0.12 and abs(np.log(peak.width / other.width)) < 0.4
