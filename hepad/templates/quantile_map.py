"""Move events to other masses, keeping their quantile in every feature.

Two kinds of structure do not move with the mass, and would be smeared if they did. A spike, such as τN = 0, stays as
it is. A sharp peak at a fixed place, such as that of ΔR at π, parts its feature into two ranges that morph apart.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from hepad.core.arrays import Array, Floats
from hepad.templates.grid import Grid
from hepad.templates.quantiles import fit_quantiles

_PEAK_STEPS, _PEAK, _SHOULDER = 400, 6, 36  # a peak holds 3% of the rows, and each of its shoulders 7.5%


class _Range(NamedTuple):
    """The values low < x <= high of one feature."""

    low: float
    high: float
    extremes: tuple[float, float]
    quantiles: Floats  # for each level, the coefficients of a polynomial in the mass, from the highest power


@dataclass(frozen=True)
class QuantileMap:
    features: dict[int, tuple[Grid, list[_Range]]]  # those that are not discrete
    centre: float
    width: float

    @classmethod
    def fit(cls, mass: Floats, X: Array, slices: Sequence[slice], degree: int, outer: Sequence[slice] = ()) -> Self:
        """From rows in order of mass. Each level's quantiles in the `slices` are fitted by a polynomial.

        With two slices, the `outer` ones bend the line through them.
        """
        fitted = np.r_[tuple(slices)]
        centre, width, features = float(mass[fitted].mean()), float(mass[fitted].std()) or 1.0, {}
        t = [(mass[rows] - centre) / width for rows in (*slices, *outer)]
        for feature in range(X.shape[1]):
            if grid := Grid.of(X[fitted, feature].astype(np.float64)):
                rng = np.random.default_rng(feature)
                x = [grid.spread(X[rows, feature].astype(np.float64), rng) for rows in (*slices, *outer)]
                features[feature] = grid, list(_ranges(t, x, len(slices), degree))
        return cls(features, centre, width)

    def refitted(self, mass: Floats, X: Array, slices: Sequence[slice], degree: int) -> Self:
        """Fit the quantiles again to other values of the same rows. Spikes, fixed peaks and extremes are kept."""
        t, features = [(mass[rows] - self.centre) / self.width for rows in slices], {}
        for feature, (grid, ranges) in self.features.items():
            rng = np.random.default_rng(feature)
            x = [grid.spread(X[rows, feature].astype(np.float64), rng) for rows in slices]
            fits = [fit_quantiles(_within(t, x, old.low, old.high), degree, ()) for old in ranges]
            pairs = zip(ranges, fits, strict=True)
            features[feature] = grid, [old if new is None else old._replace(quantiles=new) for old, new in pairs]
        return replace(self, features=features)

    def move(self, X: Array, mass: Floats, new_mass: Floats) -> Array:
        """No value leaves the range that the fit has seen. Discrete features and NaN stay."""
        from hepad.templates.moving import move_values  # the compiler is slow to load

        t, new_t, moved = (mass - self.centre) / self.width, (new_mass - self.centre) / self.width, X.copy()
        for feature, (grid, ranges) in self.features.items():
            x = grid.spread(X[:, feature].astype(np.float64), np.random.default_rng(feature))
            for low, high, (least, most), quantiles in ranges:
                rows = np.flatnonzero((x > low) & (x <= high))
                move_values(values := x[rows], t[rows], new_t[rows], quantiles, least, most)
                moved[rows, feature] = grid.rounded(values)
        return moved


def _ranges(t: Sequence[Floats], x: Sequence[Floats], inner: int, degree: int) -> Iterator[_Range]:
    """From the masses and values of each slice. Those after the first `inner` are the outer ones."""
    halves = [np.concatenate(part) for part in (x[: inner // 2], x[inner // 2 : inner])]
    halves = [half[~np.isnan(half)] for half in halves]
    peak = _fixed_peak(np.sort(np.concatenate(halves)), halves)
    for low, high in [(-np.inf, np.inf)] if peak is None else [(-np.inf, peak), (peak, np.inf)]:
        parts = _within(t, x, low, high)
        if (quantiles := fit_quantiles(parts[:inner], degree, parts[inner:])) is not None:
            everything = np.concatenate([values for _, values in parts])
            yield _Range(low, high, (everything.min(), everything.max()), quantiles)


def _within(t: Sequence[Floats], x: Sequence[Floats], low: float, high: float) -> list[tuple[Floats, Floats]]:
    """Return each slice's masses and values, for the rows with low < value <= high."""
    inside = [(values > low) & (values <= high) for values in x]
    return [(where[own], values[own]) for where, values, own in zip(t, x, inside, strict=True)]


def _fixed_peak(ordered: Floats, halves: Sequence[Floats]) -> float | None:
    """The sharpest peak, if it stands well above both its shoulders, at low masses and at high ones."""
    q = ordered[np.linspace(0, len(ordered) - 1, _PEAK_STEPS + 1).astype(int)]
    steps = np.array([-_SHOULDER, -_PEAK, _PEAK, _SHOULDER])
    edges = q[np.arange(_SHOULDER, _PEAK_STEPS - _SHOULDER + 1)[:, None] + steps]
    edges = edges[(np.diff(edges) > 0).all(axis=1)]
    if not len(edges):
        return None

    def height(counts: Array, bounds: Floats) -> Floats:
        density = counts / np.diff(bounds)
        return density[..., 1] / np.maximum(density[..., ::2].max(axis=-1), 1e-300)

    best = edges[height(np.diff(steps), edges).argmax()]
    ratio, rows = height(np.diff(steps), best), len(ordered) * 2 * _PEAK / _PEAK_STEPS
    is_sharp = ratio > 1.2 and np.log(ratio) * np.sqrt(rows) > 4.5
    if not is_sharp or any(height(np.histogram(half, best)[0], best) < 1.1 for half in halves):
        return None
    return float(np.median(ordered[(ordered >= best[1]) & (ordered <= best[2])]))
