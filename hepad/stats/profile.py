"""The likelihood of a binned model whose bins share nuisance parameters."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import kl_div

from hepad.core.arrays import Floats
from hepad.stats.curves import BackgroundCurves
from hepad.stats.systematic import Effect, Systematic, smooth_size

RATE_RANGE, SHAPE_RANGE = 7.0, 4.0  # of θ, as in Combine
_LEAST_YIELD = 1e-10
_LEAST_CURVATURE = 0.5
_LARGEST_LOG = 60.0
_LEAST_VARIANCE = 1e-4  # of a count; an emptier bin would make a fit's steps needlessly short


class Counts(NamedTuple):
    """All that was measured: the bins, the centre of each θ, the counts that measure the background, and the
    centre of each curve's constraint.
    """

    bins: Floats
    thetas: Floats
    controls: Floats
    curves: Floats


class Expansion(NamedTuple):
    """−2 ln L at one point, its gradient, and the expected curvature of −ln L."""

    value: Floats
    gradient: Floats
    information: Floats


class _Process:
    """The signal or the background as a function of all θ."""

    def __init__(self, nominal: Floats, effects: Sequence[Effect]) -> None:
        # The first column is the logarithm of the rate, and the others are the bins.
        moves = np.reshape([np.c_[np.log(one.rates), one.shifts] for one in effects], (-1, 2, len(nominal) + 1))
        self._nominal, self._odd, self._even = nominal, (moves[:, 1] - moves[:, 0]) / 2, moves.mean(axis=1)

    def yields(self, theta: Floats, size: Floats) -> Floats:
        move = theta @ self._odd + size @ self._even
        return np.exp(move[..., :1]) * (self._nominal + move[..., 1:])

    def at(self, theta: Floats, size: Floats, slope: Floats) -> tuple[Floats, Floats]:
        """Return the yields, and their derivatives with a row for each θ."""
        move = theta @ self._odd + size @ self._even
        change = self._odd + slope[..., None] * self._even
        rate, shape = np.exp(move[..., :1]), self._nominal + move[..., 1:]
        return rate * shape, rate[..., None] * (change[..., :1] * shape[..., None, :] + change[..., 1:])


class Likelihood:
    """The likelihood of the yields and uncertainties that `BinnedModel` describes under the same names.

    Its parameters are μ, each θ, the logarithm of each factor that a control count measures, free factors, and
    the coefficients of the background's curves. They lie along the last axis, so that many fits can be made at once.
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
        curves: BackgroundCurves | None,
    ) -> None:
        bins = len(signal)
        effects = [[Effect.of(signal, one.signal), Effect.of(background, one.background)] for one in systematics]
        self._signal = _Process(signal, [pair[0] for pair in effects])
        self._background = _Process(background, [pair[1] for pair in effects])
        self._reshapes_signal = np.array([pair[0].changes_shape for pair in effects], bool)
        has_error = background_error > 0
        sizes, covered = (background[has_error] / background_error[has_error]) ** 2, np.eye(bins)[has_error]
        if template_events is not None:
            sizes, covered = np.r_[sizes, template_events], np.r_[covered, np.ones((1, bins))]
        self._sizes, self._covered = sizes, covered
        self._shares = np.empty((0, bins)) if free_shares is None else free_shares
        self._bends = curves or BackgroundCurves(np.empty((0, bins)), np.empty(0), np.empty(0))
        self.observed = Counts(observed, np.zeros(len(effects)), sizes, self._bends.centres)

        ends = np.cumsum([1, len(effects), len(sizes), len(self._shares), len(self._bends.shapes)])
        self.thetas, self._controls, self._free, self.curves = map(slice, ends[:-1], ends[1:])
        self.low, self.high, self.start = np.full(ends[-1], -np.inf), np.full(ends[-1], np.inf), np.zeros(ends[-1])
        self.high[self.thetas] = [theta_range(*pair) for pair in effects]
        self.high[self._controls] = 30
        self.low[: ends[2]] = -self.high[: ends[2]]
        self.low[0] = self.low[self._free] = 0
        self.start[self._free] = 1

    def yields(self, x: Floats) -> Floats:
        """Return the expected events in each bin."""
        theta = x[..., self.thetas]
        size, _ = smooth_size(theta)
        background = self._factors(x)[1] * self._background.yields(theta, size)
        return np.maximum(x[..., :1] * self._signal.yields(theta, size) + background, _LEAST_YIELD)

    def _factors(self, x: Floats) -> tuple[Floats, Floats]:
        """Return the factor on the background from its controls and curves, and the same with its free factors."""
        log_factor = x[..., self._controls] @ self._covered + x[..., self.curves] @ self._bends.shapes
        bent = np.exp(np.minimum(log_factor, _LARGEST_LOG))
        return bent, bent * (x[..., self._free] @ self._shares) if len(self._shares) else bent

    def expected(self, x: Floats) -> tuple[Floats, Floats]:
        """Return the expected events in each bin, and their derivatives with a row for each parameter."""
        mu, theta = x[..., :1], x[..., self.thetas]
        sizes = smooth_size(theta)
        (s, ds), (b, db) = self._signal.at(theta, *sizes), self._background.at(theta, *sizes)
        bent, factor = self._factors(x)
        background = factor * b

        slopes = np.empty((*x.shape, s.shape[-1]))
        slopes[..., 0, :] = s
        slopes[..., self.thetas, :] = mu[..., None] * ds + factor[..., None, :] * db
        slopes[..., self._controls, :] = self._covered * background[..., None, :]
        slopes[..., self._free, :] = self._shares * (bent * b)[..., None, :]
        slopes[..., self.curves, :] = self._bends.shapes * background[..., None, :]
        return np.maximum(mu * s + background, _LEAST_YIELD), slopes

    def deviance(self, x: Floats, counts: Counts) -> tuple[Floats, Floats]:
        """Return −2 ln L, and its gradient."""
        return self._deviance(x, counts, *self.expected(x))

    def expansion(self, x: Floats, counts: Counts) -> Expansion:
        """Return all that a step of a fit needs."""
        expected, slopes = self.expected(x)
        information = self._information(x, np.maximum(expected, _LEAST_VARIANCE), slopes)
        return Expansion(*self._deviance(x, counts, expected, slopes), information)

    def _deviance(self, x: Floats, counts: Counts, expected: Floats, slopes: Floats) -> tuple[Floats, Floats]:
        pulls = x[..., self.thetas] - counts.thetas
        bends = (x[..., self.curves] - counts.curves) / self._bends.widths
        controls = self._sizes * np.exp(x[..., self._controls])
        value = 2 * kl_div(counts.bins, expected).sum(axis=-1) + 2 * kl_div(counts.controls, controls).sum(axis=-1)
        value += np.square(pulls).sum(axis=-1) + np.square(bends).sum(axis=-1)

        residuals = (expected > _LEAST_YIELD) * (1 - counts.bins / expected)
        gradient = (slopes @ residuals[..., None])[..., 0]
        gradient[..., self.thetas] += pulls
        gradient[..., self._controls] += controls - counts.controls
        gradient[..., self.curves] += bends / self._bends.widths
        return value, 2 * gradient

    def is_impossible(self, x: Floats, counts: Counts) -> bool:
        """Tell whether these parameters expect nothing in a bin that has events."""
        return bool(np.any((self.yields(x) <= _LEAST_YIELD) & (counts.bins > 0)))

    def nonlinear(self, x: Floats, counts: Counts, *, is_mu_free: bool) -> list[int]:
        """Return the numbers of those θ among the parameters that could give a second minimum, seen from the one at x.

        The constraint curves −ln L upward by 1 in each θ. Yields that are no straight line in θ can curve it downward,
        by their second derivative times the residuals. If μ is free, a signal of another shape may fit elsewhere too.
        """
        expected = self.yields(x)
        errors = np.sqrt(np.maximum(expected, 1e-3))
        residuals = (counts.bins - expected) / errors
        indices = np.arange(self.thetas.start, self.thetas.stop)
        points = np.tile(x, (3, len(indices), 1))
        points[:, np.arange(len(indices)), indices] = [[-1], [0], [1]]
        down, centre, up = self.yields(points)
        bend = (up + down - 2 * centre) / errors
        move = (np.abs(up - centre) + np.abs(down - centre)) / errors  # by which θ can change the residuals
        downward_curvatures = 2 * np.abs(bend @ residuals) + np.sum(move * np.abs(bend), axis=1)
        return indices[(downward_curvatures > _LEAST_CURVATURE) | (is_mu_free & self._reshapes_signal)].tolist()

    def asimov(self, x: Floats) -> Counts:
        """Return the measurements that these parameters expect."""
        return Counts(self.yields(x), x[self.thetas], self._sizes * np.exp(x[self._controls]), x[self.curves])

    def drawn(self, x: Floats, toys: int, rng: np.random.Generator) -> Counts:
        """Return random measurements at these parameters, a row for each toy. The constraints are drawn as well."""
        mean = self.asimov(x)
        return Counts(
            rng.poisson(mean.bins, (toys, len(mean.bins))).astype(float),
            rng.normal(mean.thetas, 1, (toys, len(mean.thetas))),
            rng.poisson(mean.controls, (toys, len(mean.controls))).astype(float),
            rng.normal(mean.curves, self._bends.widths, (toys, len(mean.curves))),
        )

    def errors(self, x: Floats) -> Floats:
        """Return the error of each bin's expected events in a fit at fixed μ that ended at these parameters."""
        slopes = self.expected(x)[1][1:]
        return np.sqrt(np.sum(slopes * (covariance_of(self.information(x)[1:, 1:]) @ slopes), axis=0).clip(0))

    def information(self, x: Floats) -> Floats:
        """The expected curvature of −ln L."""
        return self._information(x, *self.expected(x))

    def _information(self, x: Floats, variances: Floats, slopes: Floats) -> Floats:
        constraints = np.zeros(x.shape)
        constraints[..., self.thetas] = 1
        constraints[..., self._controls] = self._sizes * np.exp(x[..., self._controls])
        constraints[..., self.curves] = self._bends.widths**-2
        information = (slopes / variances[..., None, :]) @ slopes.swapaxes(-1, -2)
        diagonal = np.arange(x.shape[-1])
        information[..., diagonal, diagonal] += constraints
        return information


def covariance_of(information: Floats) -> Floats:
    """Invert a curvature whose diagonal spans many orders of magnitude."""
    units = information.diagonal().clip(1e-300) ** -0.5
    return np.linalg.pinv(information * units * units[:, None]) * units * units[:, None]


def theta_range(*effects: Effect) -> float:
    """Return how far the fit may move a systematic that has these effects."""
    return SHAPE_RANGE if any(effect.changes_shape for effect in effects) else RATE_RANGE
