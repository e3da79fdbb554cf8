"""Fit a smooth excess to a `Contrast` by its likelihood. The fits find their own directions among the features."""

from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.special import chdtrc, expit

from hepad.core.arrays import Array, Floats, Ints
from hepad.learners.oblique.contrast import Contrast, product

_MOST_FEATURES = 6  # of an ellipsoid, whose parameters grow with the square of their number
_ALL_FEATURES = 5  # up to so many, an ellipsoid uses all
_FIRST_WIDTH, _LEAST_WIDTH = 1.2, 0.02  # times the seed's, and in spreads
_GROWTHS, _NEAR = 3, 4.5  # an ellipsoid is fitted so often, each time on the rows within so many of its widths
_ELLIPSOID_STEPS = {"maxiter": 12, "ftol": 1e-3}
_SLOPE_STEPS = {"maxiter": 25, "ftol": 1e-4}
_WHITENING_FLOOR = 0.05  # added to each variance, so that near copies of a feature do not make up directions
_MOST_COVARIANCE_ROWS = 20_000
_MOST_SLOPE_FEATURES = 128  # with more, only a signal that trees find anyway could pay for its direction
_SLOPE_START, _SLOPE_PRIOR, _SLOPE_PRECISION = (-1.0, -3.0, 1.5), (0.5, -6.0), (1.0, 0.05)


class Excess(NamedTuple):
    """Data over background, less 1, as a function of the standard values u of some `features`.

    With t = axes @ u + offsets, it is exp(log_height − t²/2) for an ellipsoid, and exp(log_height)/(1 + exp(−t)) for a
    slope, which has one axis.
    """

    features: Ints
    axes: Floats
    offsets: Floats
    log_height: float
    is_slope: bool
    log_ratio: float = 0.0  # of the likelihoods with and without it, on the rows that it was fitted to

    def log_excess(self, standard: Array) -> Array:
        """Return ln of the excess at these standard values of its features, which are by feature and row."""
        t = product("af,fr->ar", self.axes, standard) + self.offsets.astype(np.float32)[:, None]
        return np.float32(self.log_height) + log_shape(t, self.is_slope).sum(axis=0)

    @property
    def parameters(self) -> int:
        count = len(self.features)
        return count + 1 if self.is_slope else count * (count + 3) // 2


class Seed(NamedTuple):
    """A box with soft sides that holds an excess."""

    features: Ints  # that it uses
    membership: Array  # of each row
    height: float


def log_shape(t: Array, is_slope: bool) -> Array:
    """Return ln of a logistic step for a slope, and otherwise of a Gaussian of height 1."""
    return np.minimum(t, 0) - np.log1p(np.exp(-np.abs(t))) if is_slope else -t * t / 2


def ellipsoid(contrast: Contrast, seed: Seed) -> Excess:
    """Start from a box, which must hold some rows, and let it turn, stretch and move.

    A box holds only a piece of a signal that lies along a diagonal. The ellipsoid grows from there along the whole.
    """
    used, membership, height = seed
    features = np.arange(contrast.X.shape[1]) if contrast.X.shape[1] <= _ALL_FEATURES else used
    standard, inside = contrast.scale.standard(contrast.X, features), np.flatnonzero(membership)
    weights = membership[inside] * contrast.weight[inside]
    centre = np.average(standard[:, inside], axis=1, weights=weights)
    width = np.average((standard[:, inside] - centre[:, None]) ** 2, axis=1, weights=weights) ** 0.5
    width = _FIRST_WIDTH * width + _LEAST_WIDTH
    if len(features) > _MOST_FEATURES:
        kept = np.sort(np.argsort(width)[:_MOST_FEATURES])
        features, standard, centre, width = features[kept], standard[kept], centre[kept], width[kept]
    # The parameters are measured from the box. A prior of one unit on each keeps a fit to few rows from running away.
    count = len(features)
    local = np.r_[(standard - centre[:, None]) / width[:, None], np.ones((1, standard.shape[1]))].astype(np.float32)
    x = start = np.r_[np.log(height), np.eye(count, count + 1).ravel()]

    def distances(x: Floats, values: Array) -> tuple[Array, Array]:
        t = product("af,fr->ar", x[1:].reshape(count, -1), values)
        return t, np.square(t).sum(axis=0)

    def loss(x: Floats, rows: Ints, values: Array) -> tuple[float, Floats]:
        t, squares = distances(x, values)
        total, slopes = contrast.log_ratio(np.float32(x[0]) - squares / 2, rows)
        gradient = np.r_[slopes.sum(), -product("ar,fr->af", t * slopes, values).ravel()]
        return (x - start) @ (x - start) / 2 - total, x - start - gradient

    for _ in range(_GROWTHS):
        rows = np.flatnonzero(distances(x, local)[1] < _NEAR**2)
        x = minimize(loss, x, (rows, local.take(rows, axis=1)), "L-BFGS-B", jac=True, options=_ELLIPSOID_STEPS).x
    matrix = x[1:].reshape(count, -1)
    axes = matrix[:, :-1] / width
    return _rated(Excess(features, axes, matrix[:, -1] - axes @ centre, x[0], False), contrast, standard)


def slope(contrast: Contrast, most_chance: float = 1.0) -> Excess | None:
    """Fit an excess that grows along one direction, as that of a signal which is a little off in many features.

    It starts along the difference of the means, and then follows the tail. It is None if chance gives so large a
    difference more often than `most_chance`.
    """
    if len(features := np.arange(contrast.X.shape[1])) > _MOST_SLOPE_FEATURES:
        return None
    standard = contrast.scale.standard(contrast.X, features)
    sample = standard[:, :: 1 + standard.shape[1] // _MOST_COVARIANCE_ROWS]
    mean = sample.mean(axis=1, dtype=float)
    sample = (sample - mean[:, None]).astype(np.float32, order="C")
    variances, rotation = np.linalg.eigh(product("fr,gr->fg", sample, sample).astype(float) / sample.shape[1])
    whitening = rotation / np.sqrt(variances.clip(0) + _WHITENING_FLOOR)
    signed = contrast.in_data - np.float32(contrast.share) * contrast.weight
    difference = product("fr,r->f", standard, signed) @ whitening / np.square(signed).sum() ** 0.5
    noise = variances.clip(0) / (variances.clip(0) + _WHITENING_FLOOR)  # the variance of each part of the difference
    if not (noise.any() and difference.any()) or _chance_of(difference @ difference, noise) > most_chance:
        return None
    prior = np.r_[_SLOPE_PRIOR, np.zeros(len(features))]
    precision = np.r_[_SLOPE_PRECISION, np.ones(len(features))]

    def excess_of(x: Floats) -> Excess:
        axis = whitening @ x[2:]
        return Excess(features, axis[None], np.array([x[1] - axis @ mean]), x[0], True)

    def loss(x: Floats) -> tuple[float, Floats]:
        excess = excess_of(x)
        t = product("f,fr->r", excess.axes[0], standard) + np.float32(excess.offsets[0])
        total, slopes = contrast.log_ratio(np.float32(x[0]) + log_shape(t, True))
        by_t = slopes * expit(-t)
        gradient = np.r_[slopes.sum(), by_t.sum(), (product("fr,r->f", standard, by_t) - mean * by_t.sum()) @ whitening]
        return precision @ (x - prior) ** 2 / 2 - total, precision * (x - prior) - gradient

    start = np.r_[_SLOPE_START[:2], _SLOPE_START[2] * difference / np.linalg.norm(difference)]
    best = minimize(loss, start, method="L-BFGS-B", jac=True, options=_SLOPE_STEPS).x
    return _rated(excess_of(best), contrast, standard)


def _chance_of(squares: float, variances: Floats) -> float:
    """Return roughly how often the squares of Gaussians with these variances add up to more than `squares`."""
    unit = variances @ variances / variances.sum()
    return float(chdtrc(variances.sum() / unit, squares / unit))


def _rated(excess: Excess, contrast: Contrast, standard: Array) -> Excess:
    return excess._replace(log_ratio=contrast.log_ratio(excess.log_excess(standard))[0])
