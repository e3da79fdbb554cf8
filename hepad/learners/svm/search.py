"""SVM-HINT's search for C and γ (arXiv:1601.02809), on the significance of the best cut."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from hepad.core.arrays import Floats
from hepad.core.parallel import Mapper
from hepad.learners.svm.solver import Problem, Solution

_FIRST_C, _ROUNDS, _C_STEP, _FINE_C_STEP = 1e-4, 13, math.sqrt(10), 1.43
_FIRST_GAMMA, _GAMMA_RANGE = 0.1, (1e-3, 1e3)
_GAMMA_STEPS = {0: 6.5, 4: 2.0, 8: 1.42}  # by the round before which the values of γ are centred on the best so far
_GO_ON = 0.6


class Point(NamedTuple):
    """A pair (C, γ) that was tried, with the significance of its best cut on the training and on the tuning rows."""

    C: float
    gamma: float
    z_train: float
    z_tune: float

    @property
    def merit(self) -> float:
        """The significance on the tuning rows, lowered by as much as that on the training rows disagrees with it."""
        total = self.z_train + self.z_tune
        return self.z_tune * (1 - abs(self.z_tune - self.z_train) / total) if total > 0 else 0.0


class Search:
    """Tries pairs (C, γ), with each γ on its own thread, and remembers all `points`, the `best` and its `solution`."""

    def __init__(self, problem: Problem, judge: Callable[[Floats], tuple[float, float]], mapper: Mapper) -> None:
        """`judge` gives the significances on the training and the tuning rows from all their decision values."""
        self._problem, self._judge, self._mapper = problem, judge, mapper
        self._latest: dict[float, Solution] = {}
        self.points: list[Point] = []
        self.best: Point
        self.solution: Solution

    def grid(self, Cs: Sequence[float], gammas: Sequence[float]) -> float:
        """Try all pairs of these values, and return their best merit. Each C starts from the solution before it."""

        def along_C(gamma: float) -> tuple[list[Point], Solution, Solution]:
            solution, points = self._latest.get(gamma), []
            for C in sorted(Cs):
                solution = self._problem.solve(C, gamma, solution)
                points.append(Point(C, gamma, *self._judge(solution.decisions)))
                if points[-1] is max(points, key=_rank):
                    winner = solution
            return points, winner, solution  # type: ignore[return-value]

        latest, merit = {}, 0.0
        for gamma, (points, winner, last) in zip(gammas, self._mapper(along_C, gammas), strict=True):
            latest[gamma] = last
            best = max(points, key=_rank)
            if not self.points or _rank(best) > _rank(self.best):
                self.best, self.solution = best, winner
            self.points += points
            merit = max(merit, best.merit)
        self._latest = latest
        return merit

    def iterate(self, mean_weight: float) -> None:
        """Raise C while the merit holds up, closing in on γ, and end with finer steps around the best C."""
        last = 0.0
        for index in range(_ROUNDS):
            if step := _GAMMA_STEPS.get(index):
                gammas = _around(self.best.gamma if index else _FIRST_GAMMA, step)
            merit = self.grid([_FIRST_C / mean_weight * _C_STEP**index], gammas)
            if merit < _GO_ON * last:
                break
            last = merit
        self.grid([self.best.C * _FINE_C_STEP**k for k in (-2, -1, 1, 2)], _around(self.best.gamma, _GAMMA_STEPS[8], 2))


def _rank(point: Point) -> tuple[float, float]:
    """Return the key that points are compared by. Of equal merits the larger C wins, as it fits the rows better."""
    return point.merit, point.C


def _around(centre: float, step: float, reach: int = 4) -> list[float]:
    """Return values of γ from `reach` factors of `step` below `centre` to as many above, within its range."""
    gammas = centre * step ** np.arange(-reach, reach + 1.0)
    return [float(gamma) for gamma in gammas if _GAMMA_RANGE[0] <= gamma <= _GAMMA_RANGE[1]]
