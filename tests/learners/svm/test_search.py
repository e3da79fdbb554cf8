import numpy as np
import pytest

from hepad.learners.svm.search import Point, Search
from hepad.learners.svm.solver import Solution


class Landscape:
    """In place of a problem: its only decision value is a significance that peaks at a known point."""

    def __init__(self, C, gamma):
        self.peak = np.log10([C, gamma])

    def solve(self, C, gamma, start):
        z = 1 + 3 / (1 + 0.2 * np.sum((np.log10([C, gamma]) - self.peak) ** 2))
        return Solution(C, np.empty(0), np.array([z]), 0.0, True)


@pytest.mark.parametrize(("C", "gamma"), [(0.002, 0.05), (25.0, 40.0)])
def test_the_iterative_search_finds_the_peak_at_large_C_too(C, gamma):
    search = Search(Landscape(C, gamma), lambda decisions: (decisions[0], decisions[0]), map)
    search.iterate(mean_weight=1.0)
    assert np.abs(np.log([search.best.C / C, search.best.gamma / gamma])).max() < np.log(1.43)
    assert search.solution.decisions[0] == search.best.z_tune == max(point.z_tune for point in search.points)


def test_overtraining_is_penalised():
    assert [Point(1, 1, *z).merit for z in ((2, 2), (6, 2), (0, 0))] == [2, 1, 0]
