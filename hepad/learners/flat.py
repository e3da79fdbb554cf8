"""Trained classifiers as plain arrays: what scores, is saved and is exported, apart from whatever trained it."""

from dataclasses import dataclass, fields
from typing import Any, ClassVar

import numpy as np

from hepad.core.arrays import Array, Floats
from hepad.core.errors import HepadError
from hepad.core.parallel import threads


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class FlatClassifier:
    """A trained classifier whose fields are only arrays and JSON values, so that it is saved without pickle.

    It checks itself when it is made, because the compiled kernels trust its indices and would crash on bad ones.
    """

    kind: ClassVar[str]
    format: ClassVar[int] = 1  # the first version of the model file that has this kind
    task_rows: ClassVar[int] = 1 << 15

    n_features: int
    takes_nan: bool = False

    def __post_init__(self) -> None:
        if fault := self._fault():
            raise HepadError(fault)

    def __getstate__(self) -> dict[str, Any]:
        return self.settings() | self.arrays()  # without what was cached

    def arrays(self) -> dict[str, Array]:
        """Return the fields that are arrays, by name."""
        return {name: value for name, value in self._fields().items() if isinstance(value, np.ndarray)}

    def settings(self) -> dict[str, Any]:
        """Return the fields that are single values, by name."""
        return {name: value for name, value in self._fields().items() if not isinstance(value, np.ndarray)}

    def score(self, X: Array, jobs: int | None = 1) -> Floats:
        """Return each row's probability of class 1. Unless `takes_nan`, it is NaN for a row with a NaN feature."""
        if X.ndim != 2 or X.shape[1] != self.n_features:
            raise HepadError(f"the model takes {self.n_features} features a row, but the array has shape {X.shape}")
        tasks = [X[start : start + self.task_rows] for start in range(0, len(X), self.task_rows)]
        with threads(jobs if len(tasks) > 1 else 1) as mapper:
            scores = np.concatenate([np.empty(0), *mapper(self._score, tasks)])
        return scores if self.takes_nan else np.where(np.isnan(X).any(axis=1), np.nan, scores)

    def _score(self, X: Array) -> Floats:
        """Return the scores of one block of rows. Several threads may call this at once."""
        raise NotImplementedError

    def _fault(self) -> str | None:
        """Return what is wrong with the fields, in words, or None if they describe a valid classifier."""
        raise NotImplementedError

    def _fields(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def _wrong_arrays(self, **kinds: tuple[type, int]) -> str | None:
        """Return a fault in words, unless each named field is an array of the given type and number of dimensions."""
        for name, (dtype, dimensions) in kinds.items():
            array = getattr(self, name)
            if not isinstance(array, np.ndarray) or (array.dtype, array.ndim) != (dtype, dimensions):
                return f"'{name}' is not a {dimensions}-dimensional array of {dtype.__name__}"
        return None
