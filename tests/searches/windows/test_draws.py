import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from search_calibration import background
from support import write_tree

import hepad
from hepad import Events, HepadWarning, Window
from hepad.searches.windows.draws import Draws, without_negative_weights

EVERYWHERE = Window(-np.inf, np.inf)


def events(x, weights):
    rows = np.arange(len(x))
    return Events(np.zeros(len(x)), np.c_[x], rows.astype(np.uint64), np.array(weights, float), rows, ("x",))


@given(st.lists(st.floats(-1, 2), min_size=1, max_size=30).filter(lambda weights: sum(weights) > 0.01))
def test_cancelling_keeps_the_sum(weights):
    kept = without_negative_weights(events(np.arange(len(weights)) % 7, weights))
    assert kept.min() >= 0
    assert kept.sum() == pytest.approx(sum(weights))


def test_draws_follow_the_signed_weights():
    """Rows near 0 have weight 1, those near 5 have 3, and those near 10 have 2 or −2, so that they cancel."""
    rng = np.random.default_rng(0)
    draws = Draws.of(events(np.repeat([0, 5, 10, 10], 4000) + rng.random(16_000), np.repeat([1, 3, 2, -2], 4000)))
    drawn = draws.drawn(1500, EVERYWHERE, np.random.default_rng(1))
    assert np.histogram(drawn.X, [0, 5, 10, 15])[0] == pytest.approx([375, 1125, 0], abs=55)
    assert set(draws.drawn(700, EVERYWHERE, np.random.default_rng(1)).keys) < set(drawn.keys)


@pytest.mark.slow
def test_a_search_weights_its_signal_and_says_when_it_pools(tmp_path, signal, quick):
    """The second file is a peak in another window, and has more rows but less weight."""
    write_tree(tmp_path / "a.root", {name: values[:500] for name, values in signal.items()} | {"weight": np.ones(500)})
    write_tree(tmp_path / "b.root", signal | {"mjj": signal["mjj"] - 400, "weight": np.tile([0.2, -0.1], 1000)})
    settings = quick | {"members": 1, "folds": 2, "strengths": [2], "repeats": 1}
    with pytest.warns(HepadWarning, match="2 files are pooled into one signal, each by its weights"):
        found = hepad.search(background(6000, 0), signal=str(tmp_path / "*.root"), **settings).injection
    assert (found.low, found.share_in_window) == (3300, pytest.approx(500 / 600, abs=0.01))


@pytest.mark.slow
def test_generated_events_of_a_template_are_not_taken_for_signal(signal, quick):
    class Flow(hepad.Template):
        def background(self, data, window, rng):
            drawn = background(20_000, rng)
            return data.generated(drawn["mjj"], np.column_stack([drawn[name] for name in data.names])).between(*window)

    settings = quick | {"members": 1, "folds": 2, "strengths": [4], "repeats": 1, "efficiencies": [0.2]}
    found = hepad.search(background(6000, 0), template=Flow(), signal=signal, **settings).injection
    assert found.excess.item() > 0.5 * found.amounts[0]
