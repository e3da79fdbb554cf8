"""Notice an excess that is only the place where a moving ridge crosses another structure.

No frame holds both of them still, so each frame shows a peak at the crossing. But the ridge goes on: a little to one
side of the region it gives a peak at a lower mass, and to the other side a peak at a higher one. Those are its echoes.
A ridge that turns round dwells in one region too, and has both its echoes on one side.
"""

from itertools import product

import numpy as np
from scipy.special import expit

from hepad.core.arrays import Floats, Ints
from hepad.learners.bumps.fine_shapes import SHAPES
from hepad.searches.evidence.fit import Peak
from hepad.searches.evidence.frames import Binning, Frame, middle_of, sums_of, width_of
from hepad.searches.evidence.model import PeakModel
from hepad.stats.peak_odds import fitted

_AWAY = 3.0  # of the peak's widths, between it and each echo
_WIDTH = 0.9  # of an echo, in the site's units
_SHIFTS = 0.7 * 1.3 ** np.arange(7)  # in widths of the region's shape
_BENDS = (-1.0, -1.3, -1 / 1.3, 1.0)  # the ratio of the two shifts, since a ridge need not be straight
_NARROWINGS = (1.0, 2.5)  # of the shifted shape, since the region may be wider than the ridge
_INSIDE = 0.3  # the least membership of a row that is counted
_SIZE = 2.0  # the prior's standard deviation for a peak, in the log of the odds
_CLEAR, _CLEAR_ALONE = 2.5, 4.5  # in ln(Bayes factor), for an echo with a partner and for one without
_LEAST_HEIGHT = 0.25  # as a share of the excess


def has_echoes(model: PeakModel, binning: Binning, region: Ints, frame: Frame, shown: Floats, peak: Peak) -> bool:
    """Tell whether shifting the region along one feature shows a like peak on each side, as far as the data reach."""
    cells, site = model.cells, model.cells.site
    centre, width = (peak.position - site.position) / site.unit, peak.width / site.unit
    places = {side: centre + side * _AWAY * max(width, 0.7) for side in (-1, 1)}
    echoes = {side: cells.gaussian(place, _WIDTH) for side, place in places.items()}
    sides = [side for side, place in places.items() if (side * (model.centres - place)).max() > 2 * _WIDTH]
    own, clear = cells.gaussian(centre, width), _CLEAR if len(sides) == 2 else _CLEAR_ALONE
    least = _LEAST_HEIGHT * max(_peak_in(model, shown * binning.membership(region, frame), None, own, [])[1], 0)

    def along(feature: int) -> bool:
        others, shape = shown * binning.membership(region, frame, but=feature), SHAPES[region[feature]]
        rows, edges = np.flatnonzero(others >= _INSIDE), binning.edges[feature]
        step, middle = width_of(shape, edges), middle_of(shape, edges)
        if not (sides and step and np.isfinite(middle)):
            return False
        values = binning.values(feature, frame[feature], rows) - middle

        def is_echo(side: int, shift: float, narrowing: float) -> bool:
            membership = others[rows] * shape[binning.binned(feature, middle + narrowing * (values - shift))]
            evidence, height = _peak_in(model, membership, rows, echoes[side], [own, echoes[-side]])
            return evidence > clear and height > least

        return any(
            is_echo(sides[0], shift, narrowing)
            and all(any(is_echo(side, bend * shift, narrowing) for bend in _BENDS) for side in sides[1:])
            for shift, narrowing in product(step * np.r_[_SHIFTS, -_SHIFTS], _NARROWINGS)
        )

    return any(map(along, np.flatnonzero(region).tolist()))


def _peak_in(
    model: PeakModel, membership: Floats, rows: Ints | None, shape: Floats, others: list[Floats]
) -> tuple[float, float]:
    """Return ln of the Bayes factor for a peak of this shape, and the share of all events that it holds at its top.

    Peaks with the `others` shapes belong to the background.
    """
    curves = np.array([*model.curves, *(_SIZE * other for other in others)])
    hits, trials, offset = model.shells(sums_of(model.cells, (membership >= _INSIDE).astype(np.float64), rows))[0]
    with_peak = np.r_[curves, [_SIZE * shape]]
    likelihood, log_odds = fitted(hits, trials, offset, with_peak)
    boost = np.linalg.lstsq(with_peak.T, log_odds - offset)[0][-1] * with_peak[-1]
    events = trials @ (expit(log_odds) - expit(log_odds - boost))
    return likelihood - fitted(hits, trials, offset, curves)[0], float(events / (model.cells.totals[0] @ shape))
