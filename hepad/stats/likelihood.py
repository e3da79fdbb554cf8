"""The likelihood of one bin, from which every significance and limit of a count follows.

The bin holds n events, where s are expected of the signal and β of the background. β is not known exactly: another
count, of 1/δ² events, has measured it as b with the relative error δ. Both counts are Poisson distributed. This is
pyhf's `shapesys` modifier and Combine's `gmN`.
"""

import numpy as np
from scipy.special import xlog1py

from hepad.core.arrays import Floats


def deviance(excess: Floats, s: Floats, b: Floats, delta: Floats) -> Floats:
    """Return -2 ln of the likelihood at the best β, relative to a model that fits both counts perfectly.

    `excess` is n - s - b. It is given in place of n because it may be far too small to survive that subtraction.
    """
    # The best β is b(1 + shift), the root of a quadratic. Each branch is the form of the root that does not cancel.
    k = delta**2 * b
    root = np.sqrt((k * excess + (1 + k) * b - s) ** 2 + 4 * (1 + k) * b * s)
    linear = s + (1 + k) * b - k * excess
    with np.errstate(all="ignore"):
        shift_over_k = np.where(linear > 0, 2 * excess / (linear + root), (root - linear) / (2 * b * (1 + k) * k))
    shift = k * shift_over_k
    residual = shift_over_k * (b + s / (1 + shift))  # n - s - β
    of_bin = _poisson_term(residual, shift_over_k / (1 + shift))
    of_measurement = _poisson_term(-b * shift_over_k, -shift / (1 + shift))
    return 2 * (of_bin + of_measurement)


def _poisson_term(difference: Floats, relative: Floats) -> Floats:
    """Return n·ln(n/μ) − (n − μ), given n − μ and (n − μ)/μ. It is never negative."""
    u = relative.clip(-1)
    with np.errstate(all="ignore"):
        exact = xlog1py(1 + u, u) / u - 1
        series = u * (1 / 2 - u * (1 / 6 - u * (1 / 12 - u / 20)))
    return difference * np.where(np.abs(u) < 1e-3, series, exact)
