"""CLs for one count, whose background is constrained by a Poisson measurement, as pyhf's `shapesys` does.

The formulas are the asymptotic ones for q̃μ of Cowan, Cranmer, Gross and Vitells (arXiv:1007.1727).
"""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import brentq
from scipy.special import log_ndtr, xlogy

from hepad.core.arrays import Floats
from hepad.stats.significance import asimov_significance


def observed_cls(s: ArrayLike, n: float, b: float, error: float) -> Floats:
    """For a signal of s events, n observed, and a background of b ± error. It is 1 at s <= 0."""
    signal, tau = np.maximum(s, 1e-9 * b), b / error**2
    best = _nll(max(n - b, 0.0), n, tau * b, tau)
    q = np.where(n - b > signal, 0, 2 * (_nll(signal, n, tau * b, tau) - best)).clip(0)
    root, asimov = np.sqrt(q), _asimov_root(signal, n, b, tau)
    position = np.where(root <= asimov, root - asimov, (q - asimov**2) / (2 * asimov))
    return np.exp(log_ndtr(-position - asimov) - log_ndtr(-position))


def expected_cls(s: ArrayLike, n: float, b: float, error: float, sigmas: float) -> Floats:
    """Without a signal, if the count lies that many standard deviations above the median."""
    asimov = _asimov_root(np.maximum(s, 1e-9 * b), n, b, b / error**2)
    return np.exp(log_ndtr(sigmas - asimov) - log_ndtr(sigmas))


def signal_needed(z: float, b: float, error: float) -> float:
    """The excess whose median significance is z."""
    most = 1.0
    while asimov_significance(most, b, systematic=error / b) < z:
        most *= 4
    return float(brentq(lambda s: asimov_significance(s, b, systematic=error / b) - z, 0, most))


def _nll(s: Any, n: float, m: float, tau: float) -> Any:
    """Of n ~ Poisson(s + β) and m ~ Poisson(τβ) at the best β, less its least value."""
    linear = n + m - (1 + tau) * s
    root = np.sqrt(linear**2 + 4 * (1 + tau) * m * s)
    beta = np.where(linear >= 0, (linear + root) / (2 * (1 + tau)), 2 * m * s / np.maximum(root - linear, 1e-300))
    return s + beta - n + xlogy(n, n / (s + beta)) + tau * beta - m + m * np.log(m / (tau * beta))


def _asimov_root(s: Floats, n: float, b: float, tau: float) -> Floats:
    fitted = (n + tau * b) / (1 + tau)
    return np.sqrt(np.maximum(2 * _nll(s, fitted, tau * fitted, tau), 1e-24))
