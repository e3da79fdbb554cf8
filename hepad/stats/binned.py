"""Counts with their expected signal and background: the one model behind significances, limits and fit inputs.

The formulas are the asymptotic ones of Cowan, Cranmer, Gross and Vitells (arXiv:1007.1727).
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import minimize_scalar
from scipy.special import log_ndtr

from hepad.core.arrays import Floats
from hepad.core.errors import HepadError
from hepad.stats.likelihood import deviance


@dataclass(frozen=True, eq=False)
class BinnedModel:
    """Counts in bins, each expected to hold μ times the signal plus a background that has an error of its own.

    μ is called the signal strength. Each bin's background is a nuisance parameter: the fit may move it, at the price
    that a Poisson measurement with that error sets.

    Attributes
    ----------
    observed
        The count in each bin.
    signal
        The signal in each bin at μ = 1.
    background, background_error
        The expected background in each bin, which must be above 0, and its absolute error.

    Examples
    --------
    >>> import hepad
    >>> model = hepad.BinnedModel(observed=[150], signal=[1], background=[100], background_error=[10])
    >>> round(model.significance(), 2)
    3.17
    """

    observed: Floats
    signal: Floats
    background: Floats
    background_error: Floats

    def __post_init__(self) -> None:
        for name, values in vars(self).items():
            object.__setattr__(self, name, np.atleast_1d(np.asarray(values, float)))
        arrays = list(vars(self).values())
        if len({array.shape for array in arrays}) > 1 or self.signal.ndim > 1:
            raise HepadError("a binned model needs four flat lists of one length, with a number for each bin")
        if not (np.isfinite(arrays).all() and np.min(arrays) >= 0 and self.background.all() and self.signal.any()):
            raise HepadError(
                "a binned model needs finite numbers of 0 or more, some signal, and background in each bin"
            )

    def significance(self) -> float:
        """Test the background alone against the background plus a signal.

        Returns
        -------
        The local significance in standard deviations. It is 0 where the best fit has no signal.
        """
        return max(float(self._deviance(0.0) - self._deviance(self._best_strength)), 0) ** 0.5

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
        mu, best = self._positive(strength), self._best_strength
        q = np.where(best > mu, 0, self._deviance(mu) - self._deviance(best)).clip(0)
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

    def _positive(self, strength: ArrayLike) -> Floats:
        return np.maximum(strength, 1e-9 * self.background.sum() / self.signal.sum())

    def _deviance(self, mu: ArrayLike) -> Floats:
        s, b = np.multiply.outer(mu, self.signal), self.background
        return deviance(self.observed - s - b, s, b, self.background_error / b).sum(axis=-1)

    @cached_property
    def _best_strength(self) -> float:
        """The μ >= 0 of the largest likelihood, which lies between those that the bins would each choose alone."""
        used = self.signal > 0
        alone = ((self.observed - self.background)[used] / self.signal[used]).clip(0)
        if alone.min() == alone.max():
            return float(alone[0])
        return float(minimize_scalar(self._deviance, bounds=(0, alone.max()), options={"xatol": 1e-12}).x)

    def _median_root(self, mu: Floats) -> Floats:
        """The median of √q without a signal, from counts that equal the background as it is fitted at μ = 0."""
        b, k = self.background, self.background_error**2 / self.background
        fitted, s = (k * self.observed + b) / (1 + k), np.multiply.outer(mu, self.signal)
        return np.sqrt(np.maximum(deviance(-s, s, fitted, np.sqrt(k / fitted)).sum(axis=-1), 1e-24))
