"""The families of the background, and the choice of how flexible it is.

The logarithm of a smooth background is a series of Chebyshev polynomials, whose coefficients fall geometrically. If it
bends by a `size` within a `length`, then in a window of half length h the coefficient of degree k is about

    size / ρ^k,  with  ρ = length/h + √(1 + (length/h)²).

Each coefficient from degree 2 on is constrained to that much. The data say how likely each size and length is, while
the peaks are free to take any yield and shape. So a signal does not make this choice more flexible.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np
from scipy.special import logsumexp

from hepad.core.arrays import Floats
from hepad.fit import thresholds
from hepad.fit.cells import NODES, Cells
from hepad.fit.model import Fit, Model, inverse
from hepad.fit.peak import Peak
from hepad.fit.spectrum import MassSpectrum
from hepad.fit.terms import Term

HIGHEST_DEGREE = 12
UNCONSTRAINED = 1e3
_DEGREES = np.arange(2, HIGHEST_DEGREE + 1)
_SIZES, _LENGTHS = (grid.ravel() for grid in np.meshgrid(np.geomspace(0.15, 30, 6), np.geomspace(0.15, 3000, 17)))
_LOG_CONSTRAINTS = np.log(_SIZES)[:, None] - np.arcsinh(_LENGTHS)[:, None] * _DEGREES  # ln ρ is an inverse sinh


class Family(Protocol):
    """A kind of background in one window."""

    @property
    def low(self) -> float:
        """The logarithm of the mass at which the window begins."""

    @property
    def high(self) -> float:
        """The same for its end."""

    @property
    def name(self) -> str:
        """What the report calls it."""

    def basis(self, mass: Floats) -> Floats:
        """Return a row for each curve in the logarithm of the background."""

    def first_constraints(self) -> Floats:
        """Return the constraints of a first fit, which follows the data closely."""

    def constraints_from(self, fit: Fit) -> tuple[Floats, float]:
        """Return the constraints that suit the data, and the change in −2 ln L if it is averaged over backgrounds."""


@dataclass(frozen=True)
class Smooth:
    """Any smooth curve. `span` is the length of the whole spectrum, and all bends are scaled by `scale`."""

    low: float
    high: float
    span: float
    scale: float = 1.0
    steepest: float = thresholds.STEEPEST_BEND
    name = "smooth"

    def basis(self, mass: Floats) -> Floats:
        place = (2 * np.log(mass) - self.low - self.high) / (self.high - self.low)
        return np.cos(np.arange(HIGHEST_DEGREE + 1)[:, None] * np.arccos(place.clip(-1, 1)))

    def first_constraints(self) -> Floats:
        return np.r_[UNCONSTRAINED, UNCONSTRAINED, 3 * 2.0**-_DEGREES]

    def constraints_from(self, fit: Fit) -> tuple[Floats, float]:
        lengths = _LENGTHS * (self.high - self.low) / 2 / self.span**0.25  # a short spectrum has somewhat shorter bends
        prior = _penalty(_SIZES, thresholds.SIZE_PRIOR) + _penalty(lengths, thresholds.LENGTH_PRIOR)
        prior[np.maximum(self.steepest * lengths, _SIZES.min()) < _SIZES] = np.inf
        misfits, occam_costs = _marginal_scores(fit, self.scale * np.exp(_LOG_CONSTRAINTS))
        scores = misfits + occam_costs + prior
        # A gain that is only foreseen counts no further than the bends could reach by fitting noise.
        score = -2 * logsumexp(-(np.maximum(misfits, -len(_DEGREES)) + occam_costs + prior) / 2)
        weights = np.exp((scores.min() - scores) / 2)
        weights /= weights.sum()
        mean = weights @ _LOG_CONSTRAINTS
        spread = np.sqrt(weights @ (_LOG_CONSTRAINTS - mean) ** 2)
        return np.r_[
            UNCONSTRAINED, UNCONSTRAINED, self.scale * np.exp(mean + thresholds.FLEXIBILITY_MARGIN * spread)
        ], float(score)


@dataclass(frozen=True)
class Dijet:
    """The formula p0 (1 − x)^p1 / x^(p2 + p3 ln x + p4 ln²x), with x = mass/√s, with its first 3 to 5 parameters."""

    low: float
    high: float
    sqrt_s: float
    parameters: int

    @property
    def name(self) -> str:
        return f"dijet with {self.parameters} parameters"

    def basis(self, mass: Floats) -> Floats:
        # The formula's own terms are nearly proportional to each other. These sums of them are not.
        samples = np.exp(np.linspace(self.low, self.high, 50))
        _, mixing = np.linalg.qr(self._terms(samples).T / np.sqrt(len(samples)))
        return np.linalg.solve(mixing.T, self._terms(mass))

    def first_constraints(self) -> Floats:
        return np.full(self.parameters, UNCONSTRAINED)

    def constraints_from(self, fit: Fit) -> tuple[Floats, float]:
        return fit.model.constraints, 0.0

    def _terms(self, mass: Floats) -> Floats:
        x = mass / self.sqrt_s
        return np.array([np.ones(len(x)), np.log1p(-x), np.log(x), np.log(x) ** 2, np.log(x) ** 3])[: self.parameters]


@dataclass(frozen=True)
class Polynomial:
    """The exponential of a polynomial of one degree, in the logarithm of the mass or in the mass itself."""

    low: float
    high: float
    degree: int
    in_logarithm: bool

    @property
    def name(self) -> str:
        return f"{'power law' if self.in_logarithm else 'exponential'} with {self.degree + 1} parameters"

    def basis(self, mass: Floats) -> Floats:
        axis, ends = (
            (np.log(mass), [self.low, self.high]) if self.in_logarithm else (mass, np.exp([self.low, self.high]))
        )
        return np.polynomial.chebyshev.chebvander(np.interp(axis, ends, [-1, 1]), self.degree).T

    def first_constraints(self) -> Floats:
        return np.full(self.degree + 1, UNCONSTRAINED)

    def constraints_from(self, fit: Fit) -> tuple[Floats, float]:
        return fit.model.constraints, 0.0


def smooth_between(spectrum: MassSpectrum, ends: tuple[int, int]) -> Smooth:
    """Return the smooth family in the window between two of a spectrum's edges."""
    low, high = spectrum.log_edges[list(ends)]
    return Smooth(low, high, spectrum.span, spectrum.bends)


def first_model(cells: Cells, family: Family, terms: Sequence[Term] = ()) -> Model:
    """Return a model whose background starts near the counts, less the peaks among the terms."""
    basis, constraints = family.basis(cells.mass), family.first_constraints()
    coefficients = _coefficients(cells, basis, constraints, terms)
    return Model(cells, with_line_shape_error(cells, terms), basis, constraints, coefficients, tuple(terms))


def _coefficients(cells: Cells, basis: Floats, constraints: Floats, terms: Sequence[Term]) -> Floats:
    """Fit the logarithm of the counts, less the peaks among the terms, by least squares."""
    signal = _signal(cells, terms)
    dispersion = with_line_shape_error(cells, terms)
    rest = np.maximum(cells.counts - signal, np.sqrt(cells.counts * dispersion) / 2) + 0.3 * cells.dispersion
    weights = rest**2 / (dispersion * (rest + signal))
    curves = cells.summed(basis) / NODES
    curvature = (curves * weights) @ curves.T + np.diag(constraints**-2)
    return inverse(curvature) @ (curves @ (weights * np.log(rest / cells.exposure_with(terms))))


def _signal(cells: Cells, terms: Sequence[Term]) -> Floats:
    return sum((cells.events_of(term) for term in terms if isinstance(term, Peak)), np.zeros(len(cells.counts)))


def with_line_shape_error(cells: Cells, terms: Sequence[Term]) -> Floats:
    """Return the cells' dispersion, with the error of the shapes of the peaks among these terms."""
    signal = _signal(cells, terms)
    total = np.maximum(cells.counts, signal) + cells.dispersion
    return cells.dispersion + shape_error(cells, terms) ** 2 / total


def shape_error(cells: Cells, terms: Sequence[Term]) -> Floats:
    """Return by how many events in each cell the shapes of the peaks among these terms may be wrong."""
    core, tails = thresholds.LINE_SHAPE_ERROR
    error = np.zeros(len(cells.counts))
    for term in terms:
        if isinstance(term, Peak):
            distance = np.abs(cells.centres - term.mass) / term.width
            error += cells.events_of(term) * np.interp(distance, [1, 4], [core, tails])
    return error


def is_exhausted(fit: Fit) -> bool:
    """Tell whether the data decide even a smooth background's highest degree, so that it may need still higher ones."""
    if len(fit.model.coefficients) <= HIGHEST_DEGREE:
        return False
    constraint = fit.model.constraints[HIGHEST_DEGREE]
    return bool(fit.covariance[HIGHEST_DEGREE, HIGHEST_DEGREE] < constraint**2 / 2)


def stiffened(model: Model) -> Model:
    """Return a model whose smooth background is about a parabola."""
    constraints = np.r_[UNCONSTRAINED, UNCONSTRAINED, 0.5 * 30.0 ** (2 - _DEGREES)]
    return replace(model, constraints=constraints)


def refitted(model: Model) -> Fit:
    """Fit a model whose terms have changed much, with its background started anew from the counts."""
    start = _coefficients(model.cells, model.basis, model.constraints, model.terms)
    return replace(model, coefficients=start).fit()


def _penalty(values: Floats, prior: tuple[float, float]) -> Floats:
    median, log_spread = prior
    return (np.log(values / median) / log_spread) ** 2


def _marginal_scores(fit: Fit, constraints: Floats) -> tuple[Floats, Floats]:
    """Return the two parts of −2 ln of the likelihood, averaged over the bends, for each row of constraints on them.

    One is the best fit's difference from this fit's deviance, and the other is Occam's factor. The likelihood is
    taken to be Gaussian around this fit.
    """
    is_bend = np.zeros(len(fit.parameters), bool)
    is_bend[_DEGREES] = True
    bends, others = np.flatnonzero(is_bend), np.flatnonzero(~is_bend & ~fit.is_pinned)

    # Let the level, the slope and the terms follow any change of the bends.
    mixed = fit.information[np.ix_(bends, others)]
    following = mixed @ inverse(fit.curvature[np.ix_(others, others)])
    information = fit.information[np.ix_(bends, bends)] - following @ mixed.T
    eigenvalues, eigenvectors = np.linalg.eigh(information)  # rounding can make some negative
    information = eigenvectors * eigenvalues.clip(1e-13 * np.abs(eigenvalues).max()) @ eigenvectors.T
    pull = fit.pull_of_data[bends] - following @ fit.pull_of_data[others]

    fitted = fit.parameters[bends]
    without_bends = fitted @ information @ fitted + 2 * pull @ fitted
    pulls = constraints * (pull + information @ fitted)
    curvatures = constraints[:, :, None] * information * constraints[:, None, :] + np.eye(len(bends))
    gains = np.sum(pulls * np.linalg.solve(curvatures, pulls[:, :, None])[:, :, 0], axis=1)
    misfit = np.maximum(without_bends - gains, -fit.deviance)
    return misfit, np.linalg.slogdet(curvatures)[1]
