"""A signal's efficiency at one cut, as a function of how much of it the classifier was trained on."""

from dataclasses import dataclass

import numpy as np

from hepad.core.arrays import Floats
from hepad.core.regions import Window

_FLOOR = 0.1  # of the mean: a training that failed altogether has no logarithm


@dataclass(frozen=True)
class Efficiency:
    """All yields are shares of the signal in the window before the cut. Amounts are its events there.

    Attributes
    ----------
    window
        The masses that were trained in.
    amounts
        Those that were injected, ascending.
    net
        By amount and repeat, the share that passes in the window.
    passing
        By amount, view and cell of the fit, the mean share that passes.
    variances
        By amount and cell, the variance of the nominal share that comes from the signal sample's limited size.
    """

    window: Window
    amounts: Floats
    net: Floats
    passing: Floats
    variances: Floats

    def typical(self, amount: float) -> tuple[float, float]:
        """Return the trainings' geometric mean, and the factor by which one more training would differ from it."""
        # Straight lines join the injected amounts, and fall to 0 below the least.
        net = np.array([np.interp(amount, np.r_[0, self.amounts], np.r_[0, repeat]) for repeat in self.net.T])
        if not net.mean() > 0:
            return 0.0, 1.0
        logs = np.log(net.clip(_FLOOR * net.mean()))
        return float(np.exp(logs.mean())), float(np.exp(logs.std(ddof=1) * np.sqrt(1 + 1 / len(logs))))

    def means(self, amount: float) -> tuple[float, Floats, Floats]:
        """Return the mean of `net`, `passing` and `variances` at any amount. Beyond the injected ones they stay."""
        weights = np.array([np.interp(amount, self.amounts, one) for one in np.eye(len(self.amounts))])
        return float(weights @ self.net.mean(axis=1)), np.tensordot(weights, self.passing, 1), weights @ self.variances
