import numpy as np
import pytest
from sklearn.linear_model import PoissonRegressor

from hepad.fit.dijet_formula import fit_dijet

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


def test_the_curve_is_that_of_a_poisson_regression():
    counts = np.random.default_rng(2).poisson(spectrum(5000))
    fit = fit_dijet(EDGES, counts, INSIDE, 13_000)
    terms = np.column_stack([np.log1p(-X), np.log(X)])
    regression = PoissonRegressor(alpha=0, solver="newton-cholesky", tol=1e-10).fit(terms[~INSIDE], counts[~INSIDE])
    assert (fit.parameters, fit.degrees_of_freedom, fit.observed) == (3, 39, counts[INSIDE].sum())
    np.testing.assert_allclose(fit.curve, regression.predict(terms), rtol=1e-3)


def test_there_is_no_fit_of_few_bins_or_of_impossible_masses():
    assert fit_dijet(EDGES, np.where(np.arange(len(X)) < 4, 10, 0), INSIDE, 13_000) is None
    assert fit_dijet(EDGES, spectrum(5000), INSIDE, 5000) is None
    assert fit_dijet(EDGES - 2500, spectrum(5000), INSIDE, 13_000) is None
