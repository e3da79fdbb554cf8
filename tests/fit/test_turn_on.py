import numpy as np
import pytest
from scipy.special import expit, ndtr

from hepad.core.regions import Window
from hepad.fit.scope import Scope
from hepad.fit.spectrum import MassSpectrum
from hepad.fit.turn_on import corrected, fitted_turn_on

EDGES = np.geomspace(1500, 6000, 401)
MASS = np.sqrt(EDGES[1:] * EDGES[:-1])
FALLING = 1000 * (MASS / 2500) ** -6


def scope_of(expected):
    return Scope(MassSpectrum.of_counts(np.random.default_rng(0).poisson(expected), EDGES), Window(1500, 6000))


@pytest.mark.parametrize("efficiency", [expit((MASS - 2500) / 80), ndtr((MASS - 2500) / 130)], ids=["logistic", "erf"])
def test_a_turn_on_is_found_and_divided_out(efficiency):
    scope = scope_of(FALLING * efficiency)
    step = fitted_turn_on(scope)
    assert step.mass == pytest.approx(2500, rel=0.01)
    assert corrected(scope.spectrum, step).counts[:30].sum() == pytest.approx(
        FALLING[step.mass < MASS][:30].sum(), rel=0.06
    )


@pytest.mark.parametrize("width", [50, 250])
def test_a_peak_that_towers_over_the_spectrum_is_no_turn_on(width):
    assert fitted_turn_on(scope_of(FALLING / 100)) is None
    assert fitted_turn_on(scope_of(FALLING / 100 + 1e4 * np.exp(-(((MASS - 2500) / width) ** 2) / 2))) is None
