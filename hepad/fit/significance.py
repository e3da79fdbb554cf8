"""The local significance of a peak, from the likelihood ratio."""

import numpy as np
import scipy  # which loads the slow scipy.optimize only when that is used
from scipy.special import gammainc, kl_div, ndtri


def local_significance(gain: float, signal_events: float) -> float:
    """Return the significance of a peak of so many events, which lowers −2 ln L by `gain`.

    With many events that is √gain (Cowan et al., arXiv:1007.1727, equation 52). With few, √gain is too large. So this
    finds the background b on which a plain count of the same signal s has the same gain, and takes the exact Poisson
    chance of s + b or more events.
    """
    if not signal_events > 0:
        return 0.0
    asymptotic = float(np.sqrt(gain))

    def excess_gain(log_background: float) -> float:
        background = np.exp(log_background)
        return float(2 * kl_div(signal_events + background, background) - gain)

    least, most = -100.0, 20.0
    if not excess_gain(least) > 0 > excess_gain(most):
        return asymptotic
    background = np.exp(scipy.optimize.brentq(excess_gain, least, most))
    p_value = gammainc(signal_events + background, background)
    return float(np.clip(-ndtri(p_value), 0, asymptotic))
