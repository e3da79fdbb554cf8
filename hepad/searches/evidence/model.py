"""The two hypotheses at one site, and the Bayes factor between them for any region.

Without a signal, the share of the events that lie in a shell of a region may drift smoothly with the mass. With a
signal, that share also has a peak.
"""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.special import logsumexp

from hepad.core.arrays import Floats
from hepad.fit import thresholds
from hepad.learners.bumps.fine_shapes import SHELLS
from hepad.learners.bumps.peaks import Filter
from hepad.searches.evidence.cells import Cells
from hepad.searches.evidence.sites import REACH
from hepad.stats.peak_odds import log_bayes_factors

_HEIGHTS = np.geomspace(*thresholds.REGION_HEIGHTS, 12)
_MEMBERSHIPS = 0.5 ** np.arange(SHELLS)
_TYPICAL_BACKGROUND = 100.0  # events under the peak, for which the quick estimate is best


class KnownPeak(NamedTuple):
    """A peak that is already found. Its events differ from the others, so any region's share changes with `purity`."""

    position: float
    width: float
    bins: Floats  # their positions on the mass axis
    purity: Floats  # the peak's share of the events in each

    def curves(self, position: Floats) -> Floats:
        """Return the ways in which the peak can change a region's log odds, one in each row."""
        highest = np.clip(self.purity.max(), 1e-9, 0.9999)
        purity = np.interp(position, self.bins, self.purity.clip(0, highest), left=0, right=0)
        log_ratio = np.log1p(-purity) / np.log1p(-highest)
        return np.array([purity / highest, log_ratio, np.sqrt(log_ratio)])


class PeakModel:
    """The hypotheses for the events of some `cells`. Peaks that are `known` belong to the background."""

    def __init__(self, cells: Cells, known: Sequence[KnownPeak] = ()) -> None:
        self.cells, self.known = cells, known
        site = cells.site
        # A site for wide peaks sees a longer stretch of masses, over which the share drifts further.
        distance = cells.grid * max(1 / REACH, site.unit / thresholds.DRIFT_LENGTH)
        curves = [size * distance**power for power, size in enumerate(thresholds.DRIFT_PRIOR)]
        for peak in known:
            shapes = thresholds.STEP_PRIOR * peak.curves(site.position + site.unit * cells.grid)
            curves += [shape for shape in shapes if np.ptp(shape) > 1e-3]
        self._curves = cells.averaged(np.array(curves))

    def log_factors(self, counts: Floats, *, is_quick: bool = False) -> Floats:
        """Return ln of the Bayes factor by region and peak, averaged over heights.

        `counts` holds the rows by region, frame, shell and cell. The first frame is that of the features as they are.
        Its factor counts only as far as a moving frame shows a fair share of it too. A quick answer has only the peak
        of the usual width at the site's own mass.
        """
        boosts = self._boosts[[len(self._boosts) // 2]] if is_quick else self._boosts
        regions, frames = counts.shape[:2]
        hits = counts.reshape(regions * frames, SHELLS, -1)
        trials = np.broadcast_to(self.cells.totals, hits.shape)
        share = (hits.sum(axis=-1, keepdims=True) + 0.5) / (self.cells.totals.sum() + 1)
        offset = np.broadcast_to(np.log(share / (1 - share)), hits.shape)
        factors = log_bayes_factors(hits, trials, offset, self._curves, boosts)
        by_frame = (logsumexp(factors, axis=2) - np.log(len(_HEIGHTS))).reshape(regions, frames, -1)
        by_frame[:, 1:] = np.maximum(by_frame[:, 1:], by_frame[:, 1:] / thresholds.SHARE_IN_MOVING_FRAME)
        return by_frame.min(axis=1)

    def filter(self) -> Filter:
        """Return the weights of the quick estimate, whose background is the best linear one for a typical region."""
        cells = self.cells
        peak = cells.gaussian(0, 1.1)
        under_peak = cells.totals @ peak
        expected = cells.totals / under_peak  # in each cell, for one event under the peak
        covariance = expected[:, None] * (self._curves.T @ self._curves) * expected
        errors = covariance + np.diag(expected) / _TYPICAL_BACKGROUND
        outside = np.abs(cells.averaged(cells.grid)) > 2
        weights = np.zeros(cells.count)
        weights[outside] = np.linalg.solve(errors[np.ix_(outside, outside)], (covariance @ peak)[outside])

        count_variance = expected @ peak**2
        noise = expected @ weights**2 / count_variance
        spread = np.abs(weights) / max(np.abs(weights) @ expected, 1e-9)
        terms = np.zeros((cells.count, 4), np.float32)
        terms[:, :3] = np.column_stack([peak, weights, count_variance * (peak + spread)])
        missed = peak - weights
        return Filter(terms, max(float(noise), 1e-3), float(missed @ covariance @ missed))

    @cached_property
    def _boosts(self) -> Floats:
        shapes = np.array([self.cells.gaussian(*peak) for peak in self.cells.site.peaks])
        return np.log1p(shapes[:, None, None, :] * _HEIGHTS[:, None, None] * _MEMBERSHIPS[:, None])
