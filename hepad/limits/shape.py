"""The peak of a simulated signal, for which the fit chooses its window and its background."""

import numpy as np

from hepad.core.errors import HepadError
from hepad.core.events import Events
from hepad.fit.line_shape import LineShape
from hepad.fit.peak import Peak

_GAUSSIAN_HALF = 1.349  # the distance between a Gaussian's quartiles, in standard deviations


def peak_of(events: Events, name: str) -> Peak:
    """Return a peak with the line shape of these events. If they are too few for one, it is a Gaussian."""
    below = np.maximum.accumulate(events.weights.cumsum()) / events.weights.sum()
    median = float(events.mass[np.searchsorted(below, 0.5)])
    try:
        shape = LineShape.of(events.mass, name, events.weights)
    except HepadError:
        low, high = np.quantile(events.mass, [0.25, 0.75])
        if not 0 < low < high:
            cause = f"its masses, near {median:g}, are no peak with a width above 0"
            raise HepadError(f"{name}: {cause}; check the table") from None
        return Peak(mass=median, width=float(high - low) / _GAUSSIAN_HALF)
    # The line shape is a function of the mass over that of its top. The medians of both tell where that top is.
    top = median / float(np.interp(0.5, shape.densities.cumsum() / shape.densities.sum(), shape.ratios))
    return Peak(mass=top, width=top * shape.relative_width, line_shape=shape)
