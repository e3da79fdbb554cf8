"""Trained neural networks as flat arrays."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import ClassVar, Self

import numpy as np
from scipy.special import expit

from hepad.core.arrays import Array, Floats, Ints
from hepad.learners.flat import FlatClassifier

_MAX_WIDTH = 1 << 14


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Networks(FlatClassifier):
    """Members of one shape, with ReLU between layers and a logistic output, whose probabilities are averaged.

    A member's `parameters` are each layer's weights, inputs × outputs, and then its biases. Any scaling of the inputs
    is part of the first layer.
    """

    kind: ClassVar[str] = "networks"
    task_rows: ClassVar[int] = 1 << 12

    widths: Ints  # from the inputs to the one output
    parameters: Floats  # members × parameters

    def __repr__(self) -> str:
        return f"Networks(members={len(self.parameters)}, widths={self.widths.tolist()})"

    @classmethod
    def of_layers(cls, layers: Sequence[tuple[Floats, Floats]]) -> Self:
        """Return one network, from each layer's weights and biases."""
        widths = np.array([len(layers[0][0]), *(len(biases) for _, biases in layers)], np.int64)
        parameters = np.concatenate([part.ravel() for layer in layers for part in layer], dtype=np.float64)
        return cls(n_features=int(widths[0]), widths=widths, parameters=parameters[None])

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        """Return the members of all `parts`, which must have one shape, as one ensemble."""
        parameters = np.concatenate([part.parameters for part in parts])
        return cls(n_features=parts[0].n_features, widths=parts[0].widths, parameters=parameters)

    def _layers(self, parameters: Floats) -> Iterator[tuple[Floats, Floats]]:
        """Yield each layer's weights and biases from one member's `parameters`."""
        for inputs, outputs in pairwise(self.widths):
            weights, biases, parameters = np.split(parameters, [inputs * outputs, (inputs + 1) * outputs])
            yield weights.reshape(inputs, outputs), biases

    def _score(self, X: Array) -> Floats:
        total = np.zeros(len(X))
        with np.errstate(invalid="ignore", over="ignore"):
            for parameters in self.parameters:
                values = X.astype(np.float64)
                for depth, (weights, biases) in enumerate(self._layers(parameters)):
                    values = (np.maximum(values, 0) if depth else values) @ weights + biases
                total += expit(values[:, 0])
        return total / len(self.parameters)

    def _fault(self) -> str | None:
        if fault := self._wrong_arrays(widths=(np.int64, 1), parameters=(np.float64, 2)):
            return fault
        widths = self.widths.tolist()
        if (
            len(widths) < 2
            or (widths[0], widths[-1]) != (self.n_features, 1)
            or not 0 < min(widths) <= max(widths) <= _MAX_WIDTH
        ):
            return "the layers do not lead from the features to one output"
        if not len(self.parameters) or self.parameters.shape[1] != sum((a + 1) * b for a, b in pairwise(widths)):
            return "the number of parameters does not fit the layers"
        return None if np.isfinite(self.parameters).all() else "a parameter is not a number"
