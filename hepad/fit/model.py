"""The likelihood of a background and some peaks, and its maximum.

The count n of a cell has the mean μ = b + Σ s, and the variance φ·μ. The background b is exp(basis · coefficients).
Each coefficient has a Gaussian constraint around 0. The fit minimises the deviance and the constraints' penalty:

    −2 ln L = Σ 2 (μ − n + n ln(n/μ)) / φ + Σ (coefficient / constraint)²
"""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import accumulate, pairwise
from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack
from scipy.special import chdtrc, gammaln, kl_div

from hepad.core.arrays import Floats, Mask
from hepad.fit.cells import Cells
from hepad.fit.peak import Peak
from hepad.fit.terms import Parameter, Term

_TOLERANCE = 0.01  # in −2 ln L
_MOST_STEPS, _MOST_RETRIES = 200, 14
_LEAST_MEAN, _LARGEST_LOG = 1e-60, 100.0
_MEANS, _COUNTS = np.geomspace(1e-4, 50, 40), np.arange(120)[:, None]
_CHANCES = np.exp(_COUNTS * np.log(_MEANS) - _MEANS - gammaln(_COUNTS + 1))
_MEAN_DEVIANCES = np.sum(_CHANCES * 2 * kl_div(_COUNTS, _MEANS), axis=0)


class Prediction(NamedTuple):
    """The mean count of each cell, its background, and a row with the mean's derivative by each parameter."""

    mean: Floats
    background: Floats
    slopes: Floats


@dataclass(frozen=True, eq=False)
class Model:
    """A model of some cells' counts, with the values from which a fit starts.

    Attributes
    ----------
    cells
        The data.
    dispersion
        Each count's variance over its mean.
    basis
        A row for each curve in the logarithm of the background, with its value at each point of the cells.
    constraints
        The standard deviation of each curve's coefficient.
    coefficients
        Their values.
    terms
        The peaks, and any factors on the background.
    """

    cells: Cells
    dispersion: Floats
    basis: Floats
    constraints: Floats
    coefficients: Floats
    terms: tuple[Term, ...] = ()

    @cached_property
    def free(self) -> list[Parameter]:
        """The free parameters of the terms. They follow the coefficients in any array of parameters."""
        return [parameter for term in self.terms for parameter in term.free]

    @property
    def parameters(self) -> Floats:
        return np.concatenate([self.coefficients, *(term.values for term in self.terms)])

    @cached_property
    def places(self) -> list[slice]:
        """Where each term's parameters stand among all."""
        ends = accumulate((len(term.free) for term in self.terms), initial=len(self.coefficients))
        return [slice(start, stop) for start, stop in pairwise(ends)]

    @cached_property
    def stiffness(self) -> Floats:
        """The inverse variance of each parameter's constraint. Those of the terms have none."""
        return np.concatenate([self.constraints**-2, np.zeros(len(self.free))])

    @cached_property
    def scales(self) -> Floats:
        """How well each parameter is known without any data."""
        return np.concatenate([self.constraints, [parameter.scale for parameter in self.free]])

    @cached_property
    def bounds(self) -> tuple[Floats, Floats]:
        """The least and the largest value of each parameter."""
        unbounded = np.full(len(self.coefficients), np.inf)
        low = np.concatenate([-unbounded, [parameter.low for parameter in self.free]])
        return low, np.concatenate([unbounded, [parameter.high for parameter in self.free]])

    @cached_property
    def is_size(self) -> Mask:
        """Mark the coefficients and each term's size. The model is nearly linear in them."""
        of_terms = [k == 0 for term in self.terms for k in range(len(term.free))]
        return np.array([True] * len(self.coefficients) + of_terms)

    @cached_property
    def brakes(self) -> Floats:
        """How strongly a damped step holds back each parameter."""
        return np.where(np.arange(len(self.scales)) < len(self.coefficients), 0.1, 10 * self.scales**-2)

    @cached_property
    def is_of_background(self) -> Mask:
        """Mark the parameters that change the background, and not a peak."""
        of_terms = [term.multiplies for term in self.terms for _ in term.free]
        return np.array([True] * len(self.coefficients) + of_terms)

    @cached_property
    def _linear_curves(self) -> list[tuple[Floats, Floats] | None]:
        mass = self.cells.mass
        return [
            term.curve_and_slopes(mass, np.zeros(len(term.free))) if term.is_linear else None for term in self.terms
        ]

    def at(self, parameters: Floats) -> "Model":
        """Return the model with other values of its parameters."""
        terms = tuple(term.at(parameters[place]) for term, place in zip(self.terms, self.places, strict=True))
        return replace(self, coefficients=parameters[: len(self.coefficients)], terms=terms)

    def predict(self, parameters: Floats) -> Prediction:
        """Return the counts that the model expects at these values of its parameters."""
        cells, count = self.cells, len(self.coefficients)
        log_background = parameters[:count] @ self.basis
        signal = np.zeros(len(cells.mass))
        slopes = np.empty((len(parameters), len(cells.mass)))
        slopes[:count] = self.basis
        for term, place, linear in zip(self.terms, self.places, self._linear_curves, strict=True):
            if linear is None:
                curve, slopes[place] = term.curve_and_slopes(cells.mass, parameters[place])
            else:
                at_zero, slopes[place] = linear
                curve = at_zero + parameters[place] @ slopes[place]
            if term.multiplies:
                log_background += curve
            else:
                signal += curve
        background = cells.exposure * np.exp(np.minimum(log_background, _LARGEST_LOG))
        slopes *= np.where(self.is_of_background[:, None], background, cells.length)
        mean = cells.summed(background + signal * cells.length) + _LEAST_MEAN * self.dispersion
        return Prediction(mean, cells.summed(background), cells.summed(slopes))

    def deviances(self, mean: Floats) -> Floats:
        """Return each cell's share of −2 ln L."""
        return 2 * kl_div(self.cells.counts, mean) / self.dispersion

    def fit(self) -> "Fit":
        """Minimise −2 ln L, by Fisher's scoring with Levenberg and Marquardt's damping."""
        low, high = self.bounds
        point, damping = Fit.at(self, self.parameters.clip(low, high)), 0.0
        for steps in range(_MOST_STEPS):
            is_free = ~point.is_pinned
            if point.step(is_free, 0) @ point.descent < _TOLERANCE:
                return point
            for _ in range(_MOST_RETRIES):
                trial = Fit.at(self, (point.parameters + point.step(is_free, damping)).clip(low, high))
                if trial.minus_2_log_l >= point.minus_2_log_l and not self.is_size.all():
                    # The valley is curved. Let the sizes follow the step that the shapes have made.
                    trial = Fit.at(self, (trial.parameters + trial.step(self.is_size & is_free, 0)).clip(low, high))
                if trial.minus_2_log_l < point.minus_2_log_l:
                    break
                damping = max(6 * damping, 0.3)
            else:
                return point  # even the shortest step downhill gains nothing
            # A fit that has crawled along a flat valley for many steps has little left to gain.
            if point.minus_2_log_l - trial.minus_2_log_l < _TOLERANCE * (0.3 + steps / 10):
                return trial
            point, damping = trial, damping / 5
        return replace(point, has_converged=False)


@dataclass(frozen=True, eq=False)
class Fit:
    """A model at one point of its parameters. After `Model.fit`, that is the best one."""

    start: Model
    parameters: Floats
    prediction: Prediction
    deviance: float
    minus_2_log_l: float
    has_converged: bool = True

    @classmethod
    def at(cls, model: Model, parameters: Floats) -> "Fit":
        prediction = model.predict(parameters)
        deviance = float(model.deviances(prediction.mean).sum())
        return cls(model, parameters, prediction, deviance, deviance + float(model.stiffness @ parameters**2))

    @cached_property
    def model(self) -> Model:
        """The model with the fitted values."""
        return self.start.at(self.parameters)

    @property
    def peaks(self) -> list[Peak]:
        return [term for term in self.model.terms if isinstance(term, Peak)]

    @cached_property
    def weights(self) -> Floats:
        """The inverse variance of each count."""
        return 1 / (self.prediction.mean * self.start.dispersion)

    @cached_property
    def information(self) -> Floats:
        """Fisher's information on the parameters, from the counts alone."""
        return (self.prediction.slopes * self.weights) @ self.prediction.slopes.T

    @cached_property
    def pull_of_data(self) -> Floats:
        """The derivatives of the counts' ln L."""
        return self.prediction.slopes @ (self.weights * (self.start.cells.counts - self.prediction.mean))

    @cached_property
    def descent(self) -> Floats:
        """The derivatives of ln L, with the constraints."""
        return self.pull_of_data - self.start.stiffness * self.parameters

    @cached_property
    def curvature(self) -> Floats:
        """The information with the constraints. A parameter on which the data are silent is known to its scale."""
        diagonal = self.information.diagonal() * (1 + 1e-12) + self.start.scales**-2
        return _with_diagonal(self.information.copy(), diagonal)

    @cached_property
    def covariance(self) -> Floats:
        return inverse(self.curvature)

    @property
    def is_pinned(self) -> Mask:
        """Mark the parameters that lie at a bound, and would leave it outwards."""
        low, high = self.start.bounds
        return np.where(self.descent > 0, self.parameters >= high, self.parameters <= low)

    def step(self, is_free: Mask, damping: float) -> Floats:
        """Return the change of the parameters that would reach the minimum of a parabola.

        The damping holds back the shapes, each in units of its scale. Only a strong one holds back the sizes too.
        """
        diagonal = self.curvature.diagonal()
        if damping:
            diagonal = diagonal * (1 + 1e-9 * damping**2) + damping * self.start.brakes
        curvature = _with_diagonal(self.curvature * (is_free[:, None] & is_free), diagonal)
        _, step, has_failed = lapack.dposv(curvature, self.descent * is_free)
        return self.step(is_free, 30 * damping + 1) if has_failed and damping < 1e6 else step

    @cached_property
    def fitted_parameters(self) -> float:
        """The number of parameters that the data decide. One that its constraint holds does not count."""
        return float(np.sum(self.covariance * self.information))

    @property
    def fitted_coefficients(self) -> float:
        """The same for the smooth background alone."""
        return float(np.sum((self.covariance * self.information)[: len(self.start.coefficients)]))

    @property
    def degrees_of_freedom(self) -> float:
        """The mean deviance of a good fit. A cell that expects many events adds 1, and one that expects few less."""
        log_means = np.log(self.prediction.mean / self.start.dispersion)
        cells = np.interp(log_means, np.log(_MEANS), _MEAN_DEVIANCES)
        return max(float(cells.sum()) - self.fitted_parameters, 1.0)

    @property
    def p_value(self) -> float:
        """The goodness of the fit."""
        return float(chdtrc(self.degrees_of_freedom, self.deviance))


def _with_diagonal(matrix: Floats, diagonal: Floats) -> Floats:
    """Put a new diagonal into a square matrix, and return that."""
    matrix.flat[:: len(matrix) + 1] = diagonal
    return matrix


def inverse(matrix: Floats) -> Floats:
    """Invert a positive matrix whose diagonal spans many orders of magnitude."""
    scales = matrix.diagonal() ** -0.5
    scaling = scales[:, None] * scales
    return np.linalg.inv(matrix * scaling) * scaling
