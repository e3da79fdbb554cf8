"""A trained SVM as flat arrays, with Platt's probabilities."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from scipy.special import expit

from hepad.core.arrays import Array, Floats
from hepad.learners.flat import FlatClassifier
from hepad.learners.svm.gaussian import add_kernel_sums


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Machine(FlatClassifier):
    """With u = x·scale, the decision value is Σ coefficient·exp(−γ|u − support vector|²) + intercept.

    The probability is the logistic function of slope·decision + offset.
    """

    kind: ClassVar[str] = "svm"
    task_rows: ClassVar[int] = 1 << 12

    scale: Floats
    support_vectors: Floats
    coefficients: Floats
    gamma: float
    intercept: float
    slope: float
    offset: float

    def __repr__(self) -> str:
        return f"Machine(support_vectors={len(self.coefficients)}, features={self.n_features}, gamma={self.gamma:.4g})"

    def _score(self, X: Array) -> Floats:
        sums = np.zeros(len(X))
        add_kernel_sums((X * self.scale).T, self.support_vectors, self.coefficients, self.gamma, sums)
        decisions = sums + self.intercept  # positive on the signal's side of the boundary
        return expit(self.slope * decisions + self.offset)

    def _fault(self) -> str | None:
        arrays = {"scale": (np.float64, 1), "support_vectors": (np.float64, 2), "coefficients": (np.float64, 1)}
        if fault := self._wrong_arrays(**arrays):
            return fault
        if (
            self.support_vectors.shape != (len(self.coefficients), self.n_features)
            or len(self.scale) != self.n_features
        ):
            return "the numbers of features, support vectors and coefficients do not agree"
        numbers = np.array([self.gamma, self.intercept, self.slope, self.offset])
        finite = numbers.dtype == float and all(np.isfinite(a).all() for a in (numbers, *self.arrays().values()))
        return None if finite and self.gamma > 0 else "a parameter is not a number"
