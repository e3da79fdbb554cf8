import numpy as np
import pytest
from search_calibration import background

import hepad
from hepad.searches.views.comparison import Distribution, edges_for


def test_pulls_of_equal_distributions_are_standard_normal_though_the_template_is_small_and_weighted():
    rng = np.random.default_rng(0)
    found = [Distribution.of("x", rng.random(6000), rng.random(3000), rng.uniform(1, 3, 3000)) for _ in range(40)]
    assert np.std([one.pulls for one in found]) == pytest.approx(1, abs=0.07)
    assert np.mean([one.chi2 / one.degrees_of_freedom for one in found]) == pytest.approx(1, abs=0.12)


def test_every_value_but_nan_is_in_a_bin():
    values = np.r_[np.linspace(0, 1, 4996), 1e30, -np.inf, np.nan, np.nan]
    found = Distribution.of("x", values, values[:2500], np.ones(2500))
    assert (found.data.sum(), found.template.sum(), found.missing) == (4998, pytest.approx(5000), (2 / 5000, 0))
    assert found.edges[[0, -1]] == pytest.approx([0, 1], abs=0.01)


def test_whole_numbers_fill_their_bins_evenly():
    assert edges_for(np.array([0.0, 1, 2]), 30, 0).tolist() == [-0.5, 0.5, 1.5, 2.5]
    assert set(np.histogram(values := np.arange(100.0), edges_for(values, 30, 0))[0]) == {4}


def test_the_best_window_is_compared_in_every_feature(found, table):
    inside = found.best.window.contains(table["mjj"])
    assert [one.name for one in found.comparison.features] == list("abcd")
    for one in found.comparison.features:
        values = table[one.name][inside].astype(np.float32)
        assert one.data[1:-1].tolist() == np.histogram(values, one.edges)[0][1:-1].tolist()
        assert one.template.sum() == pytest.approx(inside.sum())
    assert found.comparison.score.pulls[-8:].sum() > 8


def test_a_region_shows_the_signal_where_it_was_put(found, table):
    view, candidate = found.regions[0], found.candidates[0]
    passes = np.ones(20_150, bool)
    for name, (low, high) in candidate.region.items():
        passes &= (table[name] >= (low or -np.inf)) & (table[name] <= (high or np.inf))
    assert view.spectrum.counts == pytest.approx(np.histogram(table["mjj"][passes], view.spectrum.edges)[0], abs=1)
    assert view.spectrum.signal.sum() == pytest.approx(passes[20_000:].sum(), rel=0.15)

    plane = view.plane
    x, y = np.unravel_index(plane.pulls.argmax(), plane.pulls.shape)
    hottest = {plane.x: plane.x_edges[x : x + 2].mean(), plane.y: plane.y_edges[y : y + 2].mean()}
    assert hottest == pytest.approx({"a": 300, "b": -1}, rel=0.3)
    for event in (*view.events, *found.most_anomalous):
        assert event["features"] == pytest.approx({name: table[name][event["entry"]] for name in "abcd"})
    assert np.mean([event["entry"] >= 20_000 for event in view.events]) >= 0.8


@pytest.mark.slow
def test_without_windows_the_first_candidate_is_compared_and_one_feature_is_drawn_against_the_mass(signal):
    table = {name: np.r_[values, signal[name][:150]] for name, values in background(8000, 0).items()}
    settings = {"features": "a", "range": (3100, 3900), "resolution": 0.02, "jobs": 1}
    result = hepad.search(table, **settings)
    assert result.comparison.window == result.regions[0].window
    assert np.mean(result.comparison.window) == pytest.approx(3500, abs=30)
    assert result.comparison.features[0].pulls.max() > 3
    assert (result.regions[0].plane.x, result.regions[0].plane.y) == ("mjj", "a")
    assert {"inputs_1", "peak_1", "region_1", "evidence"} < hepad.plot.search(result).keys()
    blind = hepad.search(table, blind=True, **settings)
    assert (blind.comparison, blind.regions) == (None, ())
