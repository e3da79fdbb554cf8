"""The fit of a binned model ends at the lowest minimum of the documented likelihood, or raises."""

import itertools
import os

import numpy as np
import pytest
import scipy.optimize
from scipy.special import kl_div

from hepad import BinnedModel, HepadError, Systematic
from hepad.stats import minimum, scoring

MODELS = int(os.environ.get("HEPAD_RANDOM_MODELS", "12"))


def yields(nominal, variations, thetas):
    """The documented interpolation, for an array of points × systematics."""
    rate, shape = np.ones((len(thetas), 1)), np.tile(nominal, (len(thetas), 1))
    for theta, sides in zip(thetas.T[:, :, None], variations, strict=True):
        if sides is not None:
            t = theta.clip(-1, 1)
            size = theta * t * (15 + t * t * (3 * t * t - 10)) / 8
            for amount, side in zip(((size - theta) / 2, (size + theta) / 2), sides, strict=True):
                factor = side.sum() / nominal.sum()
                rate, shape = rate * factor**amount, shape + amount * (side / factor - nominal)
    return rate * shape


def deviance(model, mu, thetas):
    signal = yields(model.signal, [one.signal for one in model.systematics], thetas)
    background = yields(model.background, [one.background for one in model.systematics], thetas)
    expected = np.maximum(np.reshape(mu, (-1, 1)) * signal + background, 1e-10)
    return 2 * kl_div(model.observed, expected).sum(axis=1) + np.square(thetas).sum(axis=1)


def brute_force(model, mu):
    """The least deviance on a grid, polished from each of the grid's best points. With None, μ is on the grid too."""
    ends = [7 if len(model.signal) == 1 else 4] * len(model.systematics)
    axes = [np.linspace(-end, end, {1: 401, 2: 81, 3: 33}[len(ends)]) for end in ends]
    most = 3 * (model.observed.sum() + 5) / model.signal.sum()
    axes.insert(0, np.r_[0, np.geomspace(most / 300, most, 24)] if mu is None else [mu])
    grid = np.array(list(itertools.product(*axes)))
    values = deviance(model, grid[:, 0], grid[:, 1:])
    bounds = [(0, None) if mu is None else (mu, mu), *((-end, end) for end in ends)]
    octants = (grid[:, 1:] > 0) @ 2 ** np.arange(len(ends))
    starts = [grid[octants == k][values[octants == k].argmin()] for k in np.unique(octants)]
    polish = {"method": "Nelder-Mead", "bounds": bounds, "options": {"fatol": 1e-5}}
    fits = [scipy.optimize.minimize(lambda x: deviance(model, x[0], x[None, 1:])[0], x, **polish) for x in starts]
    return min(fit.fun for fit in fits)


def random_model(seed):
    rng = np.random.default_rng(seed)
    bins, size = rng.choice([1, 2, 3, 6]), 10 ** rng.uniform(0.5, 3)
    nominal = {"signal": size**0.5 * rng.uniform(0.2, 2, bins), "background": size * rng.uniform(0.3, 1, bins)}
    systematics = []
    for k in range(rng.integers(1, 4)):
        varied = {}
        for process in [["signal"], ["background"], ["background"], ["signal", "background"]][rng.integers(4)]:
            up = np.exp(rng.choice([0.05, 0.2, 0.5]) * rng.normal(size=bins))
            down = [np.ones(bins), up, up ** rng.uniform(0.3, 2), 1 / up][rng.integers(4)]  # one-sided, equal, ...
            varied[process] = nominal[process] * [down, up]
        systematics.append(Systematic(f"s{k}", **varied))
    observed = rng.poisson(nominal["background"] * np.exp(rng.choice([0, 0.1, 0.4]) * rng.normal(size=bins)))
    return BinnedModel(observed, *nominal.values(), np.zeros(bins), systematics=systematics)


@pytest.mark.parametrize("seed", range(MODELS))
def test_the_fit_finds_the_minimum_of_a_grid(seed):
    model = random_model(seed)
    for mu in (0.0, 2.0, None):
        found = minimum.lowest_minimum(model._likelihood, model._likelihood.observed, mu)
        assert found.deviance == pytest.approx(deviance(model, found.parameters[0], found.parameters[None, 1:])[0])
        assert found.deviance < brute_force(model, mu) + 0.01


@pytest.mark.parametrize("sides", [(130, 130), (120, 130), (100, 130)])
def test_a_systematic_with_no_lower_side_explains_an_excess(sides):
    model = BinnedModel([140], [5], [100], [0], systematics=[Systematic("scale", background=np.c_[list(sides)])])
    assert model.significance() == pytest.approx(brute_force(model, 0.0) ** 0.5, abs=1e-3)
    assert model.significance() < 1.3


def test_a_fit_that_stops_early_gives_no_number(monkeypatch):
    def stalled(function, start, arguments=(), *_, **__):
        value = function(start, *arguments)
        return scipy.optimize.OptimizeResult(x=start, fun=np.ravel(value[0] if arguments else value)[0], success=False)

    monkeypatch.setattr(scoring, "_MOST_STEPS", 1)
    monkeypatch.setattr("scipy.optimize.minimize", stalled)
    model = BinnedModel([140, 90], [5, 1], [100, 100], [10, 10], template_events=50)
    for result in (model.significance, model.limit, model.expected_limit, model.fitted_background):
        with pytest.raises(HepadError, match="does not converge"):
            result()
