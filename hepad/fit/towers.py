"""The maxima that tower over all around them. A polynomial can follow one, so they are no excess over it."""

import numpy as np
import scipy  # which loads the slow scipy.ndimage only when that is used

from hepad.core.arrays import Floats
from hepad.core.maxima import find_peaks, peak_widths
from hepad.fit import thresholds
from hepad.fit.peak import Peak
from hepad.fit.scope import Scope

_FULL_WIDTH = 2.355  # of a Gaussian at half its height, in standard deviations
_SMOOTHING_STEP = 3
_NOISELESS = 12.0  # a height over its noise


def towers_in(scope: Scope, known: Floats) -> list[Peak]:
    """Return the clear maxima that fall to under half their height on both sides. `known` holds other peaks' events."""
    spectrum = scope.spectrum
    widths = np.diff(spectrum.edges)
    used = np.flatnonzero(spectrum.is_used)
    bins = np.arange(len(widths))
    density = np.interp(bins, used, (spectrum.counts / widths)[used])
    variance = np.interp(bins, used, (spectrum.counts * spectrum.dispersion / widths**2)[used])

    found = []
    smoothing = 0.5  # in bins; a tower of few events stands out only once it is smoothed
    while smoothing < len(bins) / 10:
        height = scipy.ndimage.gaussian_filter1d(density, smoothing, mode="nearest")
        noise = np.sqrt(scipy.ndimage.gaussian_filter1d(variance, smoothing) / (2 * np.sqrt(np.pi) * smoothing))
        tops, properties = find_peaks(height, prominence=np.maximum(height / 2, thresholds.CLEAR_Z * noise))
        _, _, lower, upper = peak_widths(height, tops)
        for top, prominence, *sides in zip(tops, properties["prominences"], lower, upper, strict=True):
            low, high = np.interp(sides, bins, spectrum.centres)
            width = (high - low) / _FULL_WIDTH
            events = prominence * width * np.sqrt(2 * np.pi)
            tower = Peak(mass=(low + high) / 2, width=width, events=events, line_shape=scope.line_shape)
            is_known = known[int(sides[0]) : int(sides[1]) + 2].sum() > events / 3
            if not is_known and tower.relative_width < scope.widths_at(tower.mass).widest:
                # Noise makes a tower look narrow, and needless smoothing merges it with its neighbours.
                rank = (-min(prominence / noise[top], _NOISELESS), smoothing, -prominence / noise[top])
                found.append((rank, tower))
        smoothing *= _SMOOTHING_STEP
    return [tower for _, tower in sorted(found, key=lambda pair: pair[0])]
