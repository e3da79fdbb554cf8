import numpy as np
import pytest

from hepad.stats.argos import argos
from hepad.stats.dijet_fit import fit_dijet

EDGES = np.arange(2500, 5001, 50.0)
X, INSIDE = (EDGES[:-1] + 25) / 13_000, (EDGES[:-1] >= 3300) & (EDGES[:-1] < 3700)


def spectrum(events, p3=0.0):
    shape = (1 - X) ** 9 / X ** (4 + p3 * np.log(X))
    return events * shape / shape.sum()


def test_the_f_test_takes_the_parameters_that_the_data_need():
    rng = np.random.default_rng(1)
    orders = [fit_dijet(EDGES, rng.poisson(spectrum(1e8, p3)), INSIDE, 13_000).parameters for p3 in (0, 3)]
    assert orders == [3, 4]


@pytest.mark.slow
def test_significances_are_standard_normal_without_a_signal_and_see_one():
    rng, truth = np.random.default_rng(0), spectrum(5000)
    z = [fit_dijet(EDGES, rng.poisson(truth), INSIDE, 13_000).z for _ in range(150)]
    assert (np.mean(z), np.std(z)) == (pytest.approx(0, abs=0.25), pytest.approx(1, abs=0.2))
    bump = fit_dijet(EDGES, truth + 40 * INSIDE, INSIDE, 13_000)
    assert bump.expected == pytest.approx(truth[INSIDE].sum(), rel=1e-4)
    assert bump.z > 5


def test_argos_of_a_known_excess():
    """A tenth of the data lies above all but 1% of the template, which gives 0.109/√0.01 − √0.01."""
    template = np.repeat([0.0, 1.0], [9900, 100])
    assert argos(np.repeat([0.0, 1.0], [8910, 1090]), template, np.ones(10_000)) == pytest.approx(0.99)
    assert argos(template, template, np.ones(10_000)) == pytest.approx(0, abs=1e-12)
