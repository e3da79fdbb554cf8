"""How many events a peak needs, worked out from the masses alone."""

import numpy as np

from hepad.core.events import Events
from hepad.learners.bumps.fine_shapes import SHELLS
from hepad.searches.evidence.cells import Cells
from hepad.searches.evidence.model import PeakModel
from hepad.searches.evidence.sites import Site

FIVE_SIGMA = 15.065
"""Minus the logarithm of its one-sided p-value."""

_EFFICIENCY, _USED_FEATURES = 1e-3, 3
_DISTINCT_SHAPES = 40  # about this many of one feature's shapes select different events
_SIGNALS = 4 * 1.6 ** np.arange(16)


def signal_for_5_sigma(site: Site, data: Events, features: int, share: float) -> float:
    """Return the yield whose expected counts give 5σ, if the site has this `share` of the prior. It may be NaN."""
    if (cells := Cells.of(site, data)) is None:
        return np.nan
    events = cells.totals
    shape = events * cells.gaussian(0, 1)
    signals = _SIGNALS[(1 - _EFFICIENCY) * shape.sum() > _SIGNALS]
    counts = np.zeros((len(signals), 1, SHELLS, cells.count))
    counts[:, 0, 0] = _EFFICIENCY * events + signals[:, None] * shape / shape.sum()
    needed = FIVE_SIGMA - np.log(share) + _USED_FEATURES * np.log(_DISTINCT_SHAPES * max(1, features / 4))
    if not len(signals):
        return np.nan
    reached = np.maximum.accumulate(PeakModel(cells).log_factors(counts).max(axis=1))
    return float(np.exp(np.interp(needed, reached, np.log(signals), right=np.nan)))
