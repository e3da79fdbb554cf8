"""Regions along combinations of features, and unions of two regions, through `hepad.search`."""

import json

import numpy as np
import pytest
from backgrounds import FEATURES, background
from evidence_checks import candidates, trusted_z

import hepad
from hepad.searches.evidence import scan

pytestmark = pytest.mark.slow
ROWS = 30_000


def search(table, **more):
    return hepad.search(table, **{"features": FEATURES, "range": (3000, 3800), "resolution": 0.03, "jobs": 1} | more)


def with_signal(drawn, events):
    rng = np.random.default_rng(0)
    mass = np.r_[background("independent", ROWS, 0)["mjj"], rng.normal(3500, 105, events)]
    X = np.r_[rng.normal(size=(ROWS, 4)), drawn(rng, events)]
    return {"mjj": mass} | dict(zip(FEATURES, (X * [100, 1, 1, 1]).T, strict=True))


def on_a_line(rng, count):
    return rng.uniform(-1.5, 1.5, (count, 1)) * [1, -1, 0.5, 1] + rng.normal(0.2, 0.06, (count, 4))


def in_two_clusters(rng, count):
    return np.resize([[1, 1, 0, -1], [-1, 0, 1, 1]], (count, 4)) + rng.normal(0, 0.15, (count, 4))


def with_boxes_alone(table, monkeypatch):
    monkeypatch.setattr(scan, "further_samples", lambda *_: [])
    return search(table).candidates[0]


def test_a_diagonal_is_followed_and_its_region_is_a_cut(tmp_path, monkeypatch):
    result = search(table := with_signal(on_a_line, 110), output=tmp_path)
    best, *others = result.candidates
    assert best.trusted
    assert len(best.combinations) >= 2
    assert all(one.global_z < 2 for one in others)
    assert best.signal_events == pytest.approx(110, abs=30)
    inside = np.ones(len(table["mjj"]), bool)
    for formula, (low, high) in best.region.items():
        values = eval(formula, {}, table)  # as a user would read it
        if weights := best.combinations.get(formula):
            np.testing.assert_allclose(values, sum(factor * table[name] for name, factor in weights.items()))
        inside &= (values > (low or -np.inf)) & (values < (high or np.inf))
    assert inside[ROWS:].mean() > 0.6 > 40 * inside[:ROWS].mean()
    assert {result.regions[0].plane.x, result.regions[0].plane.y} & set(best.combinations)
    assert json.loads(json.dumps(result.to_json()))["candidates"][0]["combinations"] == best.combinations
    result.write(tmp_path / "report")
    assert all(formula in (tmp_path / "report" / "report.html").read_text() for formula in best.combinations)
    assert search(table, jobs=2).candidates == result.candidates
    assert best.global_z > max(5, with_boxes_alone(table, monkeypatch).global_z + 2)


def test_two_clusters_add_their_evidence(tmp_path, monkeypatch):
    result = search(table := with_signal(in_two_clusters, 90))
    best = result.candidates[0]
    assert best.trusted
    assert sorted(box["d"][0] is None or box["d"][0] < 0 for box in (best.region, best.other_region)) == [False, True]
    assert best.signal_events == pytest.approx(90, abs=25)
    assert all(result.scores[best.column][ROWS + k :: 2].mean() > 0.5 for k in (0, 1))
    result.write(tmp_path)
    assert "<b>or</b>" in (tmp_path / "report.html").read_text()
    assert best.global_z > with_boxes_alone(table, monkeypatch).global_z + 0.5


def test_a_sheet_that_turns_back_is_no_discovery():
    """Where it slows down it makes a peak along a combination, with an echo on one side only."""
    found = candidates(background("curved_sheet", 100_000, 3), 3, features=FEATURES)
    assert found[0]["global_z"] > 3 > trusted_z(found)
