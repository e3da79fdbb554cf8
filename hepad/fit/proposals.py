"""A quick look at every mass and width, which proposes the places that are worth a fit. No result comes from it."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import kl_div, ndtr

from hepad.core.arrays import Floats
from hepad.fit.background import shape_error
from hepad.fit.cells import all_bins, nearest_edges
from hepad.fit.peak import Peak
from hepad.fit.scope import Scope
from hepad.fit.terms import Term
from hepad.fit.towers import towers_in

_WIDTH_STEP = 1.5
_TILES = ((24, 3), (64, 4))  # the cells of half a width in a tile, and the degree of its polynomial


class Proposal(NamedTuple):
    """A peak, and the logarithm of the number of places at which noise would be as significant."""

    peak: Peak
    log_expected_maxima: float
    is_tower: bool = False


class _Counts(NamedTuple):
    """Sums over the bins below each edge."""

    counts: Floats
    exposure: Floats
    known: Floats
    shape_error: Floats
    dispersion: Floats
    bins: Floats


def propose(scope: Scope, known: Sequence[Term]) -> list[Proposal]:
    """Return the places with an excess over a polynomial and the `known` terms, the most significant first."""
    spectrum = scope.spectrum
    bins = all_bins(spectrum)
    signal = sum((bins.events_of(term) for term in known if isinstance(term, Peak)), np.zeros(len(bins.counts)))
    per_bin = (bins.counts, bins.exposure_with(known), signal, shape_error(bins, known), bins.dispersion, 1)
    sums = _Counts(*(np.r_[0, np.cumsum(values * spectrum.is_used)] for values in per_bin))

    proposals = []
    for width in _widths(scope):
        log_mass, z, events = _scan(scope, sums, width)
        is_maximum = (z >= np.r_[z[1:], 0]) & (z > np.r_[0, z[:-1]]) & (z >= min(2, z.max(initial=0)))
        for k in np.flatnonzero(is_maximum):
            mass = float(np.exp(log_mass[k]))
            if scope.resolution_at(mass) < width * _WIDTH_STEP:
                relative_width = max(width, scope.resolution_at(mass))
                peak = Peak(mass=mass, width=mass * relative_width, events=events[k], line_shape=scope.line_shape)
                proposals.append(Proposal(peak, scope.log_expected_maxima(z[k], peak)))
    towers = [Proposal(tower, -np.inf, is_tower=True) for tower in towers_in(scope, signal)]
    return towers + sorted(proposals, key=lambda proposal: proposal.log_expected_maxima)


def _widths(scope: Scope) -> Floats:
    spectrum = scope.spectrum
    finest_bin = np.argmin(np.diff(spectrum.log_edges))
    narrowest = scope.resolution_at(spectrum.centres[finest_bin])
    widest = max(scope.widths_at(spectrum.centres[finest_bin]).widest, narrowest)
    steps = int(np.ceil(np.log(widest / narrowest) / np.log(_WIDTH_STEP)))
    return np.geomspace(narrowest, widest, steps + 1)


def _scan(scope: Scope, sums: _Counts, width: float) -> tuple[Floats, Floats, Floats]:
    """Return the middle of each cell of half a width, and the significance and the yield of a peak there."""
    spectrum = scope.spectrum
    wanted = np.linspace(spectrum.log_edges[0], spectrum.log_edges[-1], int(2 * spectrum.span / width) + 2)
    ends = np.unique(nearest_edges(spectrum, wanted))
    cells = _Counts(*(np.diff(values[ends]) for values in sums))
    edges = spectrum.log_edges[ends]
    z, events = np.array([_scan_tiles(cells, edges, width, *tile) for tile in _TILES]).transpose(1, 0, 2)
    best, each = np.argmax(z, axis=0), np.arange(z.shape[1])
    return (edges[1:] + edges[:-1]) / 2, z[best, each] * (cells.bins > 0), events[best, each]


def _scan_tiles(cells: _Counts, edges: Floats, width: float, length: int, degree: int) -> tuple[Floats, Floats]:
    """Fit a polynomial to each of a row of overlapping tiles, and test each cell in the tile that is centred on it."""
    count = len(cells.counts)
    length = min(length, count)
    stride = max(length // 4, 1)
    tested = np.minimum(np.arange(0, count, stride)[:, None] + np.arange(stride), count - 1)
    starts = (tested[:, 0] + stride // 2 - length // 2).clip(0, count - length)
    index = starts[:, None] + np.arange(length)

    counts, exposure, known = cells.counts[index], cells.exposure[index], cells.known[index]
    dispersion = np.where(cells.bins > 0, cells.dispersion / cells.bins.clip(1), 1)[index]
    dispersion = dispersion + cells.shape_error[index] ** 2 / (np.maximum(counts, known) + dispersion)
    middles = (edges[1:] + edges[:-1]) / 2
    low, high = edges[starts, None], edges[starts + length, None]
    basis = np.polynomial.chebyshev.chebvander((2 * middles[index] - low - high) / (high - low), degree)
    background, covariance = _polynomials(basis, counts, exposure, known, dispersion)

    # From here on, the axes are the tiles, the tested places in each, and its cells.
    is_seen = (cells.bins[index] > 0)[:, None, :]
    mean = (background + known + 1e-9 * dispersion)[:, None, :]
    variances = mean * dispersion[:, None, :]
    tile_edges = edges[starts[:, None] + np.arange(length + 1)]
    shapes = np.diff(ndtr((tile_edges[:, None, :] - middles[tested][:, :, None]) / width))

    # A cell's weight is bounded, so that the far tail of a peak over no background counts for little.
    typical_variance = np.sum(shapes * variances, axis=2, keepdims=True)
    weights = is_seen * shapes / (variances + 0.3 * typical_variance + 1e-300)
    excess = np.sum(weights * (counts[:, None, :] - mean), axis=2)
    variance = np.sum(weights**2 * variances, axis=2)
    overlap = (weights * background[:, None, :]) @ basis
    variance_after_fit = variance - np.sum(overlap @ covariance * overlap, axis=2)
    variance_after_fit = np.maximum(variance_after_fit, 0.02 * variance) + 1e-300

    # With few events the excess is far from Gaussian. A count with the same mean and variance corrects for that.
    weighted_mean = np.sum(weights * mean, axis=2) + 1e-300
    expected = weighted_mean**2 / (variance + 1e-300) + 1e-300
    observed = expected + (expected * excess / weighted_mean - 0.5).clip(0)
    gain = 2 * kl_div(observed, expected).clip(0) * variance / variance_after_fit

    # A tile that the polynomial does not fit has excesses everywhere.
    deviance = np.sum(is_seen * 2 * kl_div(counts[:, None, :], mean) * mean / variances, axis=2)
    scatter = np.maximum((deviance - gain) / max(length - degree - 2, 1), 1)
    events = excess.clip(0) / (np.sum(weights * shapes, axis=2) + 1e-300)
    return np.sqrt(gain / scatter).ravel()[:count], events.ravel()[:count]


def _polynomials(
    basis: Floats, counts: Floats, exposure: Floats, known: Floats, dispersion: Floats
) -> tuple[Floats, Floats]:
    """Return the fitted background in each tile, and the covariance of its coefficients."""
    stiffness = np.diag([1e-6, 1e-2, *np.ones(basis.shape[2] - 2)])
    background = (np.maximum(counts - known, 0.1 * counts) + 0.3 * dispersion) * (exposure > 0)
    log_density = np.log((background + 1e-300) / (exposure + 1e-300))
    for _ in range(6):
        mean = background + known + 1e-9 * dispersion
        weights = background**2 / (mean * dispersion)
        target = log_density + ((counts - mean) / (background + 1e-300)).clip(-3, 3)
        weighted = basis.transpose(0, 2, 1) * weights[:, None, :]
        covariance = np.linalg.inv(weighted @ basis + stiffness)
        log_density = (basis @ (covariance @ (weighted @ target[:, :, None])))[:, :, 0]
        background = exposure * np.exp(log_density.clip(-100, 100))
    return background, covariance
