"""Counts with their expected signal and background: the one model behind significances, limits and fit inputs.

The formulas are the asymptotic ones of Cowan, Cranmer, Gross and Vitells (arXiv:1007.1727).
"""

from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass, replace
from functools import cache, cached_property

import numpy as np
import scipy  # which loads the slow scipy.optimize only when that is used
from numpy.typing import ArrayLike
from scipy.special import log_ndtr, ndtri

from hepad.core.arrays import Floats
from hepad.core.errors import HepadError
from hepad.core.masks import all_visible
from hepad.stats.convergence import failed_fit, has_converged
from hepad.stats.curves import BackgroundCurves
from hepad.stats.likelihood import deviance
from hepad.stats.minimum import Minimum, lowest_minimum
from hepad.stats.profile import Counts, Likelihood
from hepad.stats.systematic import Systematic

LEVEL = 0.05
"""A signal whose CLs is below this is excluded, at 95% confidence."""
BANDS = (-2, -1, 0, 1, 2)
_ARRAYS = ("observed", "signal", "background", "background_error")


@dataclass(frozen=True, eq=False, repr=False)
class BinnedModel:
    """Counts in bins, each expected to hold μ times the signal plus a background, with the uncertainties of both.

    μ is called the signal strength. Each uncertainty is a nuisance parameter: the fit may move it, at the price that
    its own measurement sets.

    Attributes
    ----------
    observed
        The count in each bin.
    signal
        The signal in each bin at μ = 1.
    background, background_error
        The expected background in each bin, which must be above 0, and the absolute error that is the bin's alone. It
        is taken for that of a Poisson count, and may be 0.
    systematics
        Uncertainties that move all bins together, each a `Systematic`.
    template_events
        The number of events, counted elsewhere, that measure the background's total. None takes the total as exact.
    free_shares
        For a background that the fit shapes freely, a row for each of its parts with that part's share in each bin.
        Each part is multiplied by a free factor of 0 or more.
    curves
        The `BackgroundCurves` by which the fit may bend the background, if any.

    Examples
    --------
    >>> import hepad
    >>> model = hepad.BinnedModel(observed=[150], signal=[1], background=[100], background_error=[10])
    >>> round(model.significance(), 2)
    3.17
    >>> luminosity = hepad.Systematic("luminosity", signal=([4.5, 9], [5.5, 11]))
    >>> model = hepad.BinnedModel([52, 31], [5, 10], [50, 30], [0, 0], systematics=(luminosity,), template_events=200)
    >>> round(model.limit(), 2)
    1.35
    """

    observed: Floats
    signal: Floats
    background: Floats
    background_error: Floats
    _: KW_ONLY
    systematics: tuple[Systematic, ...] = ()
    template_events: int | None = None
    free_shares: Floats | None = None
    curves: BackgroundCurves | None = None

    def __post_init__(self) -> None:
        arrays = [np.atleast_1d(np.asarray(all_visible(getattr(self, name), name), float)) for name in _ARRAYS]
        for name, values in zip(_ARRAYS, arrays, strict=True):
            object.__setattr__(self, name, values)
        if len({array.shape for array in arrays}) > 1 or self.signal.ndim > 1:
            raise HepadError("a binned model needs four flat lists of one length, with a number for each bin")
        if not (np.isfinite(arrays).all() and np.min(arrays) >= 0 and self.background.all() and self.signal.any()):
            raise HepadError(
                "a binned model needs finite numbers of 0 or more, some signal, and background in each bin"
            )
        self._check_shared()

    def _check_shared(self) -> None:
        object.__setattr__(self, "systematics", tuple(self.systematics))
        pairs = [pair for one in self.systematics for pair in (one.signal, one.background) if pair is not None]
        if any(pair.shape[1] != len(self.signal) for pair in pairs):
            raise HepadError("a binned model needs systematics that have a yield for each of its bins")
        if len({one.name for one in self.systematics}) < len(self.systematics):
            raise HepadError("a binned model needs a different name for each systematic")
        if self.template_events is not None and not (self.template_events >= 1 and self.template_events % 1 == 0):
            raise HepadError("a binned model needs a whole number of template events, 1 or more")
        if self.curves is not None and self.curves.shapes.shape[1] != len(self.signal):
            raise HepadError("a binned model needs curves that have a value for each of its bins")
        if self.free_shares is not None:
            shares = np.atleast_2d(np.asarray(all_visible(self.free_shares, "free_shares"), float))
            object.__setattr__(self, "free_shares", shares)
            fits = shares.shape[1:] == self.signal.shape and shares.min() >= 0 and shares.any(axis=1).all()
            if not (fits and np.allclose(shares.sum(axis=0), 1)):
                raise HepadError("a binned model needs free shares of 0 or more, which sum to 1 in each bin")

    def __repr__(self) -> str:
        sums = (f"{name}={getattr(self, name).sum():.5g}" for name in _ARRAYS[:3])
        return f"BinnedModel(bins={len(self.signal)}, {', '.join(sums)}, systematics={len(self.systematics)})"

    def significance(self) -> float:
        """Test the background alone against the background plus a signal.

        Returns
        -------
        The local significance in standard deviations. It is 0 where the best fit has no signal.
        """
        best, least = self._best
        return max(float(self._deviance(0.0)) - least, 0) ** 0.5 if best > 0 else 0.0

    def best_fit(self) -> float:
        """Return the signal strength, 0 or more, at which the likelihood is largest."""
        return self._best[0]

    def interval(self, rise: float = 1.0) -> tuple[float, float]:
        """Give the strengths around the best fit that the counts allow.

        Parameters
        ----------
        rise
            By how much −2 ln L, at the best nuisance parameters, may exceed its minimum. 1 gives a 68% interval.

        Returns
        -------
        The least and the largest such strength. Neither is below 0.
        """
        best, least = self._best

        @cache
        def excess(mu: float) -> float:
            return float(self._deviance(mu)) - least - rise

        reach = self._unit
        while excess(best + reach) < 0:
            reach *= 3
        high = scipy.optimize.brentq(excess, best, best + reach, xtol=1e-5 * reach)
        low = scipy.optimize.brentq(excess, 0.0, best, xtol=1e-5 * reach) if excess(0.0) > 0 else 0.0
        return float(low), float(high)

    def cls(self, strength: ArrayLike) -> Floats:
        """Test signal strengths against the observed counts.

        Parameters
        ----------
        strength
            One value of μ, or an array of them.

        Returns
        -------
        CLs for each. A strength with CLs below 0.05 is excluded at 95% confidence. It is 1 at μ <= 0.
        """
        mu, (best, least) = self._positive(strength), self._best
        q = np.where(best > mu, 0, self._deviance(mu) - least).clip(0)
        root, median = np.sqrt(q), self._median_root(mu)
        position = np.where(root <= median, root - median, (q - median**2) / (2 * median))
        return np.exp(log_ndtr(-position - median) - log_ndtr(-position))

    def expected_cls(self, strength: ArrayLike, sigmas: float = 0.0) -> Floats:
        """Test signal strengths against the counts that the background alone would give.

        Parameters
        ----------
        strength
            One value of μ, or an array of them.
        sigmas
            How many standard deviations those counts lie above their median, for the bands of a limit.

        Returns
        -------
        CLs for each strength.
        """
        return np.exp(log_ndtr(sigmas - self._median_root(self._positive(strength))) - log_ndtr(sigmas))

    def limit(self) -> float:
        """Return the observed limit: the strength above which a signal is excluded at 95% confidence."""
        return self._crossing(self.cls)

    def expected_limit(self, sigmas: float = 0.0) -> float:
        """Give the limit for the counts that the background alone would give.

        Parameters
        ----------
        sigmas
            As for `expected_cls`.

        Returns
        -------
        The strength above which a signal would be excluded at 95% confidence.
        """
        return self._crossing(lambda mu: self.expected_cls(mu, sigmas))

    def fitted_background(self) -> tuple[Floats, Floats]:
        """Return the background in each bin as it is fitted to the counts without a signal, and its error."""
        best = self._without_signal.parameters
        return self._likelihood.expected(best)[0], self._likelihood.errors(best)

    def _crossing(self, cls: Callable[[float], Floats]) -> float:
        cls = cache(cls)
        low = high = 2 * self._unit
        while cls(low) < LEVEL and low > 0:
            low /= 3
        while cls(high) >= LEVEL and high < np.inf:
            low, high = high, 3 * high
        if not cls(low) >= LEVEL > cls(high):
            raise failed_fit("a limit", "check the yields and their variations for extreme values")

        def distance(mu: float) -> float:
            """On this scale CLs is nearly a straight line, so that few fits are needed."""
            return float(ndtri(max(float(cls(mu)), 1e-300) / 2) - ndtri(LEVEL / 2))

        return float(scipy.optimize.brentq(distance, low, high, xtol=1e-6 * low))

    @property
    def _unit(self) -> float:
        """About the error of μ, were all else exact. It is at least one event."""
        return float(max(np.sum(self.signal**2 / self.background) ** -0.5, 1 / self.signal.sum()))

    def _positive(self, strength: ArrayLike) -> Floats:
        return np.maximum(all_visible(strength, "strength"), 1e-9 * self.background.sum() / self.signal.sum())

    @property
    def _has_independent_bins(self) -> bool:
        """Then each bin's best background has a closed form, and no fit is needed."""
        shared = self.template_events, self.free_shares, self.curves
        return not self.systematics and all(part is None for part in shared)

    @cached_property
    def _likelihood(self) -> Likelihood:
        return likelihood_of(self)

    @cached_property
    def _without_signal(self) -> Minimum:
        return lowest_minimum(self._likelihood, self._likelihood.observed, 0.0)

    def _fitted_deviance(self, counts: Counts, mu: ArrayLike) -> Floats:
        deviances = [lowest_minimum(self._likelihood, counts, strength).deviance for strength in np.ravel(mu)]
        return np.reshape(deviances, np.shape(mu))

    def _deviance(self, mu: ArrayLike) -> Floats:
        if not self._has_independent_bins:
            return self._fitted_deviance(self._likelihood.observed, mu)
        s, b = np.multiply.outer(mu, self.signal), self.background
        return deviance(self.observed - s - b, s, b, self.background_error / b).sum(axis=-1)

    @cached_property
    def _best(self) -> tuple[float, float]:
        """The μ >= 0 of the largest likelihood, and the deviance there."""
        if not self._has_independent_bins:
            fit = lowest_minimum(self._likelihood, self._likelihood.observed, None)
            return float(fit.parameters[0]), fit.deviance
        used = self.signal > 0  # the best μ lies between those that the bins would each choose alone
        alone = ((self.observed - self.background)[used] / self.signal[used]).clip(0)
        mu = alone[0]
        if alone.min() < alone.max():
            result = scipy.optimize.minimize_scalar(self._deviance, bounds=(0, alone.max()), options={"xatol": 1e-12})
            if not has_converged(result):
                raise failed_fit("a binned model", "check its yields for extreme values")
            mu = result.x
        return float(mu), float(self._deviance(mu))

    def _median_root(self, mu: Floats) -> Floats:
        """The median of √q without a signal, from measurements that equal the model as it is fitted at μ = 0."""
        if self._has_independent_bins:
            b, k = self.background, self.background_error**2 / self.background
            fitted, s = (k * self.observed + b) / (1 + k), np.multiply.outer(mu, self.signal)
            q = deviance(-s, s, fitted, np.sqrt(k / fitted)).sum(axis=-1)
        else:
            q = self._fitted_deviance(self._likelihood.asimov(self._without_signal.parameters), mu)
        return np.sqrt(np.maximum(q, 1e-24))


def likelihood_of(model: BinnedModel) -> Likelihood:
    """Return a model's likelihood as a function of all its parameters."""
    yields = model.observed, model.signal, model.background, model.background_error
    return Likelihood(*yields, model.systematics, model.template_events, model.free_shares, model.curves)


def at_best_fit(model: BinnedModel) -> BinnedModel:
    """Return the same likelihood, with the background as its curves bend it in the best fit with a signal."""
    assert model.curves is not None
    likelihood = likelihood_of(model)
    coefficients = lowest_minimum(likelihood, likelihood.observed, None).parameters[likelihood.curves]
    factor = np.exp(np.clip(coefficients @ model.curves.shapes, -200, 200))
    systematics = [
        one if one.background is None else replace(one, background=one.background * factor) for one in model.systematics
    ]
    curves = replace(model.curves, centres=model.curves.centres - coefficients)
    return replace(model, background=model.background * factor, systematics=tuple(systematics), curves=curves)
