import numpy as np
import pytest

import hepad
from hepad.stats.effective import dominance, effective_rows


def test_the_effective_rows_give_the_error_of_a_weighted_sum():
    rng = np.random.default_rng(0)
    weights = rng.lognormal(0, 1, 200)
    sums = rng.poisson(1, (20_000, 200)) @ weights
    assert (sums.mean() / sums.std()) ** 2 == pytest.approx(effective_rows(weights), rel=0.03)
    assert effective_rows(weights * 1e300) == pytest.approx(effective_rows(weights))
    assert (effective_rows(np.array([1.0, 1, 1, -1])), effective_rows(np.zeros(3))) == (1, 0)


@pytest.mark.parametrize(
    ("heavy", "rows", "worth"), [(1e6, 1, "1.1"), (1e4, 1, "16"), (300, 1, "7,650"), (1e9, 900, "900")]
)
def test_few_heavy_rows_are_named(heavy, rows, worth):
    weights = np.r_[np.ones(30_000 - rows), np.full(rows, heavy), np.zeros(99)]
    assert f"the 30,000 rows of it worth {worth} effective rows" in dominance(weights, "it")


def test_the_usual_weights_of_simulation_are_not():
    rng = np.random.default_rng(0)
    usual = [rng.lognormal(0, 1, 30_000), rng.choice([-1.0, 1, 1, 1], 30_000), rng.choice([0.01, 0.1, 1], 30_000)]
    assert [dominance(weights, "it") for weights in [*usual, np.ones(1), np.empty(0)]] == [None] * 5


def test_a_sic_curve_warns_of_its_totals():
    signal, background = np.random.default_rng(0).normal([[2], [0]], size=(2, 3000))
    with pytest.warns(hepad.HepadWarning, match=r"rows of the background worth 1\.0 effective rows"):
        hepad.sic_curve(signal, background, background_weights=np.where(background == background.min(), 1e6, 1))
