"""A signal's efficiency at one cut, as a function of how much of it the classifier was trained on."""

from dataclasses import dataclass

import numpy as np
from scipy.interpolate import make_interp_spline

from hepad.core.arrays import Floats

_FLOOR = 0.1  # of the mean: a training that failed altogether has no logarithm


@dataclass(frozen=True)
class Efficiency:
    """All yields are shares of the signal in the window before the cut. Amounts are its events there.

    Attributes
    ----------
    amounts
        Those that were injected, ascending.
    net
        By amount and repeat, the share that passes less the share by which the signal raises the expected background.
    passing
        By amount, view and bin, the mean share that passes.
    variance
        By amount, the variance of the nominal share that comes from the signal sample's limited size.
    """

    amounts: Floats
    net: Floats
    passing: Floats
    variance: Floats

    def typical(self, amount: float) -> tuple[float, float]:
        """Return the trainings' geometric mean, and the factor by which one more training would differ from it."""
        # Straight lines join the injected amounts, and fall to 0 below the least.
        net = np.array([np.interp(amount, np.r_[0, self.amounts], np.r_[0, repeat]) for repeat in self.net.T])
        if not net.mean() > 0:
            return 0.0, 1.0
        logs = np.log(net.clip(_FLOOR * net.mean()))
        return float(np.exp(logs.mean())), float(np.exp(logs.std(ddof=1) * np.sqrt(1 + 1 / len(logs))))

    def shapes(self, amount: float) -> tuple[Floats, float]:
        """Return `passing` and `variance` at any amount."""
        if len(self.amounts) == 1:
            return self.passing[0], float(self.variance[0])
        inside = np.clip(amount, self.amounts[0], self.amounts[-1])
        return make_interp_spline(self.amounts, self.passing, 1)(inside), np.interp(inside, self.amounts, self.variance)
