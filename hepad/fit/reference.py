"""A reference spectrum, such as a simulation: as the background's shape where that is safe, and else as a check."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from hepad.core.arrays import Floats
from hepad.core.events import Events
from hepad.fit import thresholds
from hepad.fit.background import first_model, smooth_between
from hepad.fit.cells import Cells
from hepad.fit.evidence import score_of
from hepad.fit.peak import Peak
from hepad.fit.scope import Scope
from hepad.fit.spectrum import MassSpectrum
from hepad.fit.weights import smooth_dispersion
from hepad.io.histogram import Histogram

_ENTRIES = 25  # in a bin whose own content is precise enough
_FINE_CELLS = 96


@dataclass(frozen=True, eq=False)
class Reference:
    """The reference's content and its variance in the bins between `edges`."""

    edges: Floats
    values: Floats
    variances: Floats

    @classmethod
    def of(cls, given: Events | Histogram, edges: Floats, sharing: float = 1.0) -> Self:
        """Bin a table, or join the bins of a histogram whose edges include these.

        A table that serves `sharing` times these data lends its noise to all of them at once, which multiplies it.
        """
        if isinstance(given, Events):
            ends = np.searchsorted(given.mass, edges)
            values, variances = given.weights, sharing * given.weights**2
        else:
            ends = np.searchsorted((given.edges[1:] + given.edges[:-1]) / 2, edges)
            values, variances = given.values, given.variances
            # Contents that are no whole numbers and have no errors of their own come from a function.
            is_whole = np.allclose(values, values.round(), rtol=0)
            if np.allclose(values, variances, rtol=1e-6, atol=0) and not is_whole:
                variances = np.zeros(len(values))

        def summed(parts: Floats) -> Floats:
            return np.add.reduceat(np.r_[parts, 0], ends)[:-1] * (np.diff(ends) > 0)

        return cls(edges, summed(values), summed(variances))

    def as_shape(self, scope: Scope) -> MassSpectrum | str:
        """Return the spectrum with this as the shape of its background, or else the reason why it cannot be."""
        spectrum = scope.spectrum
        if scope.dijet_sqrt_s is not None:
            return "it is the dijet formula"
        filled = np.flatnonzero(self.values > 0)
        searched = np.flatnonzero((self.edges[1:] > scope.searched.low) & (self.edges[:-1] < scope.searched.high))
        if len(filled) < thresholds.LEAST_BINS or not self.values.sum() > 0:
            return "it fills too few bins of the range"
        uncovered = searched[(searched < filled[0]) | (searched > filled[-1])]
        if spectrum.counts[uncovered].sum() > thresholds.LEAST_PEAK_EVENTS:
            return "it does not cover the range"

        # A table that was cut ends within a bin, so the outermost bins of a sideband are left out.
        bins = slice(min(filled[0] + 1, searched[0]), max(filled[-1], searched[-1] + 1))
        plain = spectrum.between(bins)
        values, variances = self.values[bins], self.variances[bins]
        weights = smooth_dispersion(values.clip(0), variances, plain.is_used) if variances.any() else variances
        # This is the variance of a bin of the reference over that of the data, once both have the same size.
        noise = weights * plain.counts.sum() / values.sum()
        if np.average(noise / plain.dispersion, weights=plain.counts) > 1 / thresholds.REFERENCE[0]:
            return f"it is worth under {thresholds.REFERENCE[0]} times the data's events"

        shape = evened(values, weights, np.diff(plain.log_edges))
        shaped = replace(plain, dispersion=plain.dispersion + noise, reference=shape, bends=thresholds.REFERENCE[1])
        if _score(replace(scope, spectrum=shaped)) > _score(replace(scope, spectrum=plain)) + thresholds.DECISIVE:
            return "a smooth curve fits the data far better"
        return shaped

    def structure(self, peak: Peak, events: float) -> float:
        """Return the χ² by which this, beyond its own noise, differs from a smooth curve around a peak.

        `events` is the data's background within two widths of the peak. The χ² is what data of that size would show.
        """
        filled = np.flatnonzero(self.values > 0)
        if len(filled) == 0:
            return 0.0
        wanted = peak.mass + peak.width * np.arange(-5, 5.1)
        ends = np.unique(np.searchsorted(self.edges[:-1], wanted))
        ends = ends[(ends > filled[0]) & (ends <= filled[-1])]
        if len(ends) < 2:
            return 0.0
        if len(ends) <= 6:  # the peak is narrower than the bins
            ends = np.unique(np.arange(ends[0] - 3, ends[-1] + 4).clip(0, len(self.values)))
        values = np.add.reduceat(self.values[: ends[-1]], ends[:-1])
        variances = np.add.reduceat(self.variances[: ends[-1]], ends[:-1])
        distances = (self.edges[ends[1:]] + self.edges[ends[:-1]]) / 2 - peak.mass
        widths = np.diff(self.edges[ends])
        near = values @ np.clip((2 * peak.width - np.abs(distances)) / widths + 0.5, 0, 1)
        if len(values) < 6 or not near > 0:
            return 0.0

        weight = variances.sum() / values.clip(0).sum()
        values = values.clip(0) + max(weight / 2, 1e-6 * values.max())
        log_density = np.log(values / widths)
        cubic = np.polynomial.Polynomial.fit(distances, log_density, 3, w=np.sqrt(values))
        smooth = np.exp(cubic(distances).clip(max=log_density.max() + 1)) * widths
        chi2 = np.sum(4 * (np.sqrt(values) - np.sqrt(smooth)) ** 2)
        degrees_of_freedom = len(values) - 4
        by_chance = weight * (degrees_of_freedom + 3 * np.sqrt(2 * degrees_of_freedom))
        return float(max(chi2 - by_chance, 0) * events / near)


def _score(scope: Scope) -> float:
    """Return the score of a smooth factor on the whole spectrum's shape, without any peak."""
    ends = (0, len(scope.spectrum.counts))
    family = smooth_between(scope.spectrum, ends)
    return score_of(scope, first_model(Cells.around(scope.spectrum, ends, [], _FINE_CELLS), family).fit(), family)


def evened(values: Floats, weights: Floats, widths: Floats) -> Floats:
    """Give each bin that has few entries the mean density of as many neighbours as have enough."""
    sums = np.r_[0, np.cumsum(values)]
    lengths = np.r_[0, np.cumsum(widths)]
    index = np.arange(len(values))
    result = values.copy()
    is_sparse = values < _ENTRIES * weights
    reach = 1
    while is_sparse.any() and reach < 2 * len(values):
        first = (index - reach).clip(0)
        last = (index + reach + 1).clip(0, len(values))
        content = sums[last] - sums[first]
        result[is_sparse] = (content * widths / (lengths[last] - lengths[first]))[is_sparse]
        is_sparse &= content < _ENTRIES * weights
        reach = int(1.3 * reach) + 1
    return result.clip(1e-12 * values.max())
