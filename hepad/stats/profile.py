"""The likelihood of a binned model whose bins share nuisance parameters."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import kl_div

from hepad.core.arrays import Floats
from hepad.stats.systematic import Effect, Systematic, smooth_size

RATE_RANGE, SHAPE_RANGE = 7.0, 4.0  # of θ, as in Combine
_LEAST_YIELD = 1e-10
_LEAST_CURVATURE = 0.5


class Counts(NamedTuple):
    """All that was measured: the bins, the centre of each θ, and the counts that measure the background."""

    bins: Floats
    thetas: Floats
    controls: Floats


class _Process:
    """The signal or the background as a function of all θ."""

    def __init__(self, nominal: Floats, effects: Sequence[Effect]) -> None:
        # The first column is the logarithm of the rate, and the others are the bins.
        moves = np.reshape([np.c_[np.log(one.rates), one.shifts] for one in effects], (-1, 2, len(nominal) + 1))
        self._nominal, self._odd, self._even = nominal, (moves[:, 1] - moves[:, 0]) / 2, moves.mean(axis=1)

    def at(self, theta: Floats, size: Floats, slope: Floats) -> tuple[Floats, Floats]:
        """Return the yields, and their derivatives with a row for each θ."""
        move, change = theta @ self._odd + size @ self._even, self._odd + slope[:, None] * self._even
        rate, shape = np.exp(move[0]), self._nominal + move[1:]
        return rate * shape, rate * (change[:, :1] * shape + change[:, 1:])


class Likelihood:
    """The likelihood of the yields and uncertainties that `BinnedModel` describes under the same names.

    Its parameters are μ, each θ, the logarithm of each factor that a control count measures, and free factors.
    """

    def __init__(
        self,
        observed: Floats,
        signal: Floats,
        background: Floats,
        background_error: Floats,
        systematics: Sequence[Systematic],
        template_events: int | None,
        free_shares: Floats | None,
    ) -> None:
        bins = len(signal)
        effects = [[Effect.of(signal, one.signal), Effect.of(background, one.background)] for one in systematics]
        self._signal = _Process(signal, [pair[0] for pair in effects])
        self._background = _Process(background, [pair[1] for pair in effects])
        self._reshapes_signal = [pair[0].changes_shape for pair in effects]
        has_error = background_error > 0
        sizes, covered = (background[has_error] / background_error[has_error]) ** 2, np.eye(bins)[has_error]
        if template_events is not None:
            sizes, covered = np.r_[sizes, template_events], np.r_[covered, np.ones((1, bins))]
        self._sizes, self._covered = sizes, covered
        self._shares = np.empty((0, bins)) if free_shares is None else free_shares
        self.observed = Counts(observed, np.zeros(len(effects)), sizes)

        ends = np.cumsum([1, len(effects), len(sizes), len(self._shares)])
        self._thetas, self._controls, self._free = map(slice, ends[:-1], ends[1:])
        ranges = np.array([theta_range(*pair) for pair in effects])
        self.low = np.r_[0, -ranges, np.full(len(sizes), -30), np.zeros(len(self._shares))]
        self.high = np.r_[np.inf, ranges, np.full(len(sizes), 30), np.full(len(self._shares), np.inf)]
        self.start = np.r_[np.zeros(ends[2]), np.ones(len(self._shares))]

    def expected(self, x: Floats) -> tuple[Floats, Floats]:
        """Return the expected events in each bin, and their derivatives with a row for each parameter."""
        theta = x[self._thetas]
        sizes = smooth_size(theta)
        (s, ds), (b, db) = self._signal.at(theta, *sizes), self._background.at(theta, *sizes)
        measured = np.exp(x[self._controls] @ self._covered)
        factor = measured * (x[self._free] @ self._shares) if len(self._shares) else measured
        slopes = [s[None], x[0] * ds + factor * db, self._covered * (factor * b), self._shares * (measured * b)]
        return np.maximum(x[0] * s + factor * b, _LEAST_YIELD), np.concatenate(slopes)

    def deviance(self, x: Floats, counts: Counts) -> tuple[float, Floats]:
        """Return −2 ln L, and its gradient."""
        expected, slopes = self.expected(x)
        pulls, controls = x[self._thetas] - counts.thetas, self._sizes * np.exp(x[self._controls])
        value = 2 * (kl_div(counts.bins, expected).sum() + kl_div(counts.controls, controls).sum()) + pulls @ pulls
        gradient = slopes @ ((expected > _LEAST_YIELD) * (1 - counts.bins / expected))
        gradient[self._thetas] += pulls
        gradient[self._controls] += controls - counts.controls
        return float(value), 2 * gradient

    def nonlinear(self, x: Floats, counts: Counts, *, is_mu_free: bool) -> list[int]:
        """Return the numbers of those θ among the parameters that could give a second minimum, seen from the one at x.

        The constraint curves −ln L upward by 1 in each θ. Yields that are no straight line in θ can curve it downward,
        by their second derivative times the residuals. If μ is free, a signal of another shape may fit elsewhere too.
        """
        expected = self.expected(x)[0]
        errors = np.sqrt(np.maximum(expected, 1e-3))
        residuals = (counts.bins - expected) / errors
        found = []
        for k, index in enumerate(range(self._thetas.start, self._thetas.stop)):
            down, centre, up = (self.expected(np.r_[x[:index], theta, x[index + 1 :]])[0] for theta in (-1, 0, 1))
            bend = (up + down - 2 * centre) / errors
            move = (np.abs(up - centre) + np.abs(down - centre)) / errors  # by which θ can change the residuals
            downward_curvature = 2 * abs(residuals @ bend) + move @ np.abs(bend)
            if downward_curvature > _LEAST_CURVATURE or (is_mu_free and self._reshapes_signal[k]):
                found.append(index)
        return found

    def asimov(self, x: Floats) -> Counts:
        """Return the measurements that these parameters expect."""
        return Counts(self.expected(x)[0], x[self._thetas], self._sizes * np.exp(x[self._controls]))

    def errors(self, x: Floats) -> Floats:
        """Return the error of each bin's expected events in a fit at fixed μ that ended at these parameters."""
        slopes = self.expected(x)[1][1:]
        return np.sqrt(np.sum(slopes * (np.linalg.pinv(self.information(x)[1:, 1:]) @ slopes), axis=0).clip(0))

    def information(self, x: Floats) -> Floats:
        """The expected curvature of −ln L."""
        expected, slopes = self.expected(x)
        constraints = np.zeros(len(x))
        constraints[self._thetas], constraints[self._controls] = 1, self._sizes * np.exp(x[self._controls])
        return (slopes / expected) @ slopes.T + np.diag(constraints)


def theta_range(*effects: Effect) -> float:
    """Return how far the fit may move a systematic that has these effects."""
    return SHAPE_RANGE if any(effect.changes_shape for effect in effects) else RATE_RANGE
