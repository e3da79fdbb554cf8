"""The data against the template before any cut, in each feature and in the score."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from hepad.core.arrays import Array, Floats
from hepad.core.events import Events
from hepad.core.regions import Window
from hepad.stats.significance import asimov_significance

_BINS = 30
_OUTLIERS = 0.1  # per cent on each side
_LEAST_EXPECTED = 5  # in a bin that counts in χ²


@dataclass(frozen=True, repr=False, eq=False)
class Distribution:
    """One column in the data and in the template, which is scaled to the same number of events.

    Attributes
    ----------
    name
        The column.
    edges
        The edges of the bins. The first and the last bin also hold all values beyond them.
    data, template, template_variance
        The events in each bin, and the variance that comes from the template's limited size.
    pulls
        The difference in each bin, in standard deviations.
    chi2, degrees_of_freedom
        The sum of the squared pulls of the bins that expect 5 events or more, and their number less one.
    missing
        The shares of the data and of the template in which the column is NaN.
    """

    name: str
    edges: Floats
    data: Array
    template: Floats
    template_variance: Floats
    pulls: Floats
    chi2: float
    degrees_of_freedom: int
    missing: tuple[float, float]

    @classmethod
    def of(cls, name: str, data: Array, template: Array, weights: Floats, outliers: float = _OUTLIERS) -> Self:
        """Compare two arrays of values. The per cent of `outliers` on each side do not stretch the bins."""
        edges, weights = edges_for(np.r_[data, template], _BINS, outliers), weights * len(data) / weights.sum()
        counts = np.histogram(clipped(data, edges), edges)[0]
        expected, variance = (np.histogram(clipped(template, edges), edges, weights=weights**k)[0] for k in (1, 2))
        pulls = pulls_of(counts, expected, variance, weights)
        counted = pulls[expected >= _LEAST_EXPECTED]
        missing = float(np.isnan(data).mean()), float(weights[np.isnan(template)].sum() / len(data))
        fit = float(counted @ counted), max(len(counted) - 1, 0)
        return cls(name, edges, counts, expected, variance, pulls, *fit, missing)

    def __repr__(self) -> str:
        return f"Distribution({self.name!r}, chi2={self.chi2:.1f}, degrees_of_freedom={self.degrees_of_freedom})"


@dataclass(frozen=True, eq=False)
class Comparison:
    """The data against the template in one range of mass, before any cut on the features.

    Attributes
    ----------
    window
        That range: the best window, or without windows two widths on each side of the first candidate.
    features
        The `Distribution` of each feature.
    score
        That of the classifier's score, or None without windows.
    """

    window: Window
    features: tuple[Distribution, ...]
    score: Distribution | None = None


def feature_distributions(data: Events, template: Events, names: tuple[str, ...]) -> tuple[Distribution, ...]:
    """Compare the events of one window with their template in each of these features."""
    columns = {name: data.names.index(name) for name in names}
    return tuple(Distribution.of(name, data.X[:, k], template.X[:, k], template.weights) for name, k in columns.items())


def edges_for(values: Array, bins: int, outliers: float = _OUTLIERS) -> Floats:
    """Return at most this many bins of one width. Whole numbers get bins that each hold as many of them."""
    if not len(values := values[np.isfinite(values)].astype(np.float64)):
        return np.array([0.0, 1.0])
    low, high = np.percentile(values, [outliers, 100 - outliers], method="nearest")
    if (values == values.round()).all() and max(-low, high) < 2**40:
        step = np.ceil((high - low + 1) / bins)
        return low - 0.5 + step * np.arange(np.ceil((high - low + 1) / step) + 1)
    margin = 0 if high > low else abs(low) / 10 or 0.5
    return np.linspace(low - margin, high + margin, bins + 1)


def clipped(values: Array, edges: Floats) -> Floats:
    """Move the values beyond the edges into the outermost bins. NaN stays in no bin."""
    return np.nan_to_num(values.astype(np.float64).clip(edges[0], edges[-1]), nan=edges[-1] + np.ptp(edges))


def pulls_of(counts: Array, expected: Floats, variance: Floats, weights: Floats) -> Floats:
    """Return each bin's signed significance. A bin without template is taken to hold half a row of it."""
    row = float(weights @ weights / np.abs(weights).sum())
    floor = np.maximum(expected, row / 2)
    error = np.sqrt(np.maximum(variance, row**2 / 2))
    pulls = asimov_significance(counts - floor, floor, systematic=error / floor)
    return np.where((counts == 0) & (expected <= 0), 0.0, pulls)
