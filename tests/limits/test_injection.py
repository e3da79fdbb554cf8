"""The limit of the search's own classifiers."""

import numpy as np
import pytest

import hepad
from hepad.io.checkpoints import Checkpoints

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def keywords(small, peak, tmp_path_factory):
    signal = {"table": peak(), "mass": 3500, "generated": 1000}
    own = {"luminosity": 10, "method": "injection", "repeats": 3, "output": tmp_path_factory.mktemp("injections")}
    return {"search": hepad.SearchConfig(**small), "signal": [signal]} | own


@pytest.fixture(scope="module")
def point(keywords):
    return hepad.limit(**keywords).points[0]


def test_the_limit_is_consistent_with_its_efficiency_and_beats_the_spectrum(point):
    assert point.cut == 0.03
    assert point.expected[2] < point.inclusive_expected / 1.5
    logs = np.log([np.interp(point.observed, point.injected, own) for own in point.efficiencies.T])
    passing = point.categories[1]
    in_window = np.diff(np.interp(point.window, [passing.low[0], *passing.high], np.r_[0, passing.signal.cumsum()]))
    assert in_window == pytest.approx(10 * point.acceptance * np.exp(logs.mean()), rel=0.02)
    assert point.model.limit() == pytest.approx(point.observed, rel=1e-3)
    assert point.impacts["training"] > 0


def test_the_models_are_those_of_the_search(point, keywords, small):
    kept, searched = point.folds.score(small["table"]), hepad.search(keywords["search"])
    for name in ("fold", "score", "tail"):
        np.testing.assert_array_equal(kept[name], searched.scores[name])


def test_it_resumes_from_its_injections(point, keywords, monkeypatch):
    monkeypatch.setattr(Checkpoints, "save", lambda *_, **__: pytest.fail("a finished injection was run again"))
    steps = []
    assert hepad.limit(**keywords, progress=lambda *step: steps.append(step)).points[0].to_json() == point.to_json()
    assert steps[-1][0] == steps[-1][1] > 10
