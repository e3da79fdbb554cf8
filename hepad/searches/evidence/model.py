"""The two hypotheses at one site, and the Bayes factor between them for any region.

Without a signal, the share of the events that lie in a shell of a region may drift smoothly with the mass. With a
signal, that share also has a peak. If the background is a table, the same holds of the ratio of data to table.
"""

from collections.abc import Callable, Sequence
from functools import cached_property

import numpy as np
from scipy.special import logsumexp

from hepad.core.arrays import Floats
from hepad.learners.bumps.fine_shapes import SHELLS
from hepad.learners.bumps.peaks import Filter
from hepad.searches.evidence.cells import Cells
from hepad.searches.evidence.sites import REACH
from hepad.stats.peak_odds import fitted, log_bayes_factors

KnownPeak = Callable[[Floats], Floats]
"""A peak that is already found. For positions on the mass axis, it gives curves that describe it, one in each row."""

HEIGHTS = 0.0625 * 2.2 ** np.arange(12)
"""Signal over background, at the top of the peak and in the innermost shell."""
MEMBERSHIPS = 0.5 ** np.arange(SHELLS)

# The priors' standard deviations, for the powers 0, 1, 2, … of the distance over REACH, in the log of the odds.
_DRIFT = (10.0, 2.0, 0.3, 0.15)
_MISMATCH = (1.0, 1.0, 0.3, 0.15)  # of a table
_MISMATCH_WITHOUT_SIDEBANDS = (0.1, 0.3)
_KNOWN_PEAK = 3.0
_SIDEBANDS_FROM = 3.0  # units
_TYPICAL_BACKGROUND = 100.0  # events under the peak, for which the quick estimate is best


class PeakModel:
    """The hypotheses for the events of some `cells`. Peaks that are `known` belong to the background."""

    def __init__(self, cells: Cells, known: Sequence[KnownPeak] = ()) -> None:
        self.cells, self.known = cells, known
        self.centres = cells.averaged(cells.grid)
        self.has_sidebands = np.abs(self.centres).max() > _SIDEBANDS_FROM and np.ptp(self.centres) > 2 * _SIDEBANDS_FROM
        of_table = _MISMATCH if self.has_sidebands else _MISMATCH_WITHOUT_SIDEBANDS
        self.curves = self.drift(of_table if cells.has_table else _DRIFT)

    def drift(self, sizes: Sequence[float]) -> Floats:
        """Return the background's curves by cell: the powers of the distance with these sizes, and the known peaks."""
        cells, site = self.cells, self.cells.site
        powers = [size * (cells.grid / REACH) ** power for power, size in enumerate(sizes)]
        peaks = [_KNOWN_PEAK * curve for peak in self.known for curve in peak(site.position + site.unit * cells.grid)]
        return cells.averaged(np.array(powers + [curve for curve in peaks if np.ptp(curve) > 1e-3]))

    def trials(self, sums: Floats) -> tuple[Floats, Floats, Floats]:
        """Turn the sums of `shell_sums` into the hits, trials and offsets of `peak_odds`."""
        count, (data, table) = self.cells.count, self.cells.totals
        hits = sums[0, ..., :count]
        if not self.cells.has_table:
            share = (hits.sum(axis=-1, keepdims=True) + 0.5) / (data.sum() + 1)
            return hits, np.broadcast_to(data, hits.shape), np.broadcast_to(np.log(share / (1 - share)), hits.shape)
        # Weighted rows count as fewer rows of one weight, which have the same relative error. One row of the table's
        # own typical weight is added to the sums, since a small shell may lack the heavy rows by chance.
        weights, squares = sums[..., count:]
        scale = (squares.sum(axis=-1, keepdims=True) + self._typical_weight**2) / (
            weights.sum(axis=-1, keepdims=True).clip(0) + self._typical_weight
        )
        scale *= self.cells.repeats
        return hits, hits + weights.clip(0) / scale, np.log(scale * data / table)

    def shells(self, sums: Floats) -> list[tuple[Floats, Floats, Floats]]:
        """Return the hits, trials and offsets of each shell of one region."""
        hits, trials, offset = self.trials(sums)
        return list(zip(hits[0, 0], trials[0, 0], offset[0, 0], strict=True))

    def log_likelihood(self, sums: Floats, curves: Floats) -> float:
        """Return ln of the likelihood of one region's sums without a peak, if the background has these curves."""
        return sum(fitted(hits, trials, offset, curves)[0] for hits, trials, offset in self.shells(sums))

    def log_factors(self, sums: Floats, curves: Floats | None = None, *, is_quick: bool = False) -> Floats:
        """Return ln of the Bayes factor by region and peak, averaged over heights, in the frame where it is least.

        A quick answer has only the peak of the usual width at the site's own mass.
        """
        boosts = self._boosts[[len(self._boosts) // 2]] if is_quick else self._boosts
        regions, frames = sums.shape[1:3]
        hits, trials, offset = (values.reshape(regions * frames, SHELLS, -1) for values in self.trials(sums))
        factors = log_bayes_factors(hits, trials, offset, self.curves if curves is None else curves, boosts)
        return (logsumexp(factors, axis=2) - np.log(len(HEIGHTS))).reshape(regions, frames, -1).min(axis=1)

    def filter(self) -> Filter:
        """Return the weights of the quick estimate, whose background is the best linear one for a typical region."""
        data, table = self.cells.totals
        peak = self.cells.gaussian(0, 1.1)
        expected = data / (data @ peak)  # in each cell, for one event under the peak
        scale = data / table if self.cells.has_table else np.zeros(len(data))
        covariance = expected[:, None] * (self.curves.T @ self.curves) * expected
        outside, weights = np.abs(self.centres) > 2, np.zeros(len(data))
        errors = covariance + np.diag(expected * (1 + scale)) / _TYPICAL_BACKGROUND
        weights[outside] = np.linalg.solve(errors[np.ix_(outside, outside)], (covariance @ peak)[outside])
        rest = peak - weights  # a table supplies the part of the background that the sidebands do not
        count_variance = expected @ peak**2
        noise = expected @ (weights**2 + scale * rest**2) / count_variance
        terms = np.zeros((2, len(data), 4), np.float32)
        terms[0, :, 0], terms[0, :, 1], terms[1, :, 1] = peak, weights, scale * rest
        spread = np.abs(terms[..., 1]) / max(np.sum(np.abs(terms[..., 1]) * self.cells.totals) / (data @ peak), 1e-9)
        terms[..., 2] = count_variance * (terms[..., 0] + spread)
        return Filter(terms.reshape(-1, 4), float(max(noise, 1e-3)), float(rest @ covariance @ rest))

    @cached_property
    def _typical_weight(self) -> float:
        weights = self.cells.weight[len(self.cells.rows) :]
        return float(np.square(weights).sum() / weights.sum())

    @cached_property
    def _boosts(self) -> Floats:
        shapes = np.array([self.cells.gaussian(*peak) for peak in self.cells.site.peaks])
        return np.log1p(shapes[:, None, None, :] * HEIGHTS[:, None, None] * MEMBERSHIPS[:, None])
