"""The search for peaks in regions of the features, through `hepad.search`."""

import json
from dataclasses import replace

import numpy as np
import pytest
from backgrounds import FEATURES, background, with_peak

import hepad
from hepad.fit import thresholds
from hepad.searches.selection import within
from hepad.searches.windows.flags import unconfirmed_windows

pytestmark = pytest.mark.slow


def search(table, **more):
    return hepad.search(table, **{"features": FEATURES, "range": (3250, 3750), "resolution": 0.04, "jobs": 1} | more)


def trusted(result, least=3):
    return [one for one in result.candidates if one.trusted and one.global_z >= least]


@pytest.fixture(scope="module")
def table():
    return with_peak(background("scaling", 20_000, 0), 1.5, 0)


@pytest.fixture(scope="module")
def found(table):
    return search(table)


def test_a_peak_is_found_and_described(table, found):
    [peak], signal = trusted(found), {name: values[20_000:] for name, values in table.items()}
    assert (peak, peak.statistic) == (found.candidates[0], "evidence")
    assert peak.global_z > 5
    assert abs(peak.mass - 3500) < 3 * peak.mass_error < 100
    assert (peak.width, peak.width_error) == (pytest.approx(0.04 * peak.mass), None)  # the given resolution
    is_inside = np.all([within(signal[name], limits) for name, limits in peak.region.items()], axis=0)
    assert abs(peak.signal_events - is_inside.sum()) < 2 * peak.signal_events_error < 50
    assert is_inside.mean() > 0.6
    assert peak.signal_events_error > np.sqrt(peak.signal_events)  # which it would be without any background
    assert len(peak.region) >= 2
    for name, (low, high) in peak.region.items():
        assert (low or -np.inf) < np.median(signal[name]) < (high or np.inf)
    weights = found.scores[peak.column]
    assert weights[20_000:].mean() > 0.5 > 100 * weights[:20_000].mean()
    assert np.nanmax(found.evidence.log_e) == pytest.approx(-peak.log_p, rel=0.15)
    json.dumps(found.to_json(), allow_nan=False)


def test_workers_and_units_do_not_matter(table, found):
    assert search(table, jobs=2).candidates == found.candidates
    in_tev = search(table | {name: table[name] / 1024 for name in ("mjj", "a")}, range=(3250 / 1024, 3750 / 1024))
    assert in_tev.candidates[0].global_z == pytest.approx(found.candidates[0].global_z, abs=0.4)


def test_feature_sets_are_averaged(table, found):
    both = search(table | {"noise": np.sin(1e3 * table["a"])}, features=[list(FEATURES), ["noise"]])
    assert both.candidates[0].log_p == pytest.approx(found.candidates[0].log_p + np.log(2), abs=0.01)


def test_two_peaks_are_two_candidates():
    table = with_peak(background("independent", 20_000, 1), 2, 1, 3150)
    table = with_peak(table, 2, 2, 3800, ranks=(0.9, 0.3, 0.8, 0.5))
    peaks = trusted(search(table, range=(3000, 4000)))
    assert sorted(peak.mass for peak in peaks) == pytest.approx([3150, 3800], rel=0.02)


def test_two_particles_with_the_same_features_are_both_trusted():
    table = with_peak(with_peak(background("independent", 20_000, 1), 3, 1, 3250), 3, 2, 3750)
    peaks = trusted(search(table, range=(3000, 4000)), 5)
    assert sorted(peak.mass for peak in peaks) == pytest.approx([3250, 3750], rel=0.02)


def test_a_wide_particle_is_found():
    table, rng = background("independent", 30_000, 0), np.random.default_rng(0)
    signal = {"mjj": rng.normal(3700, 330, 400), "c": rng.normal(0.15, 0.01, 400)}
    both = {name: np.r_[table[name], values] for name, values in signal.items()}
    [peak] = trusted(search(both, features="c", range=(2900, 4500), resolution=None), 5)
    assert (peak.mass, peak.width) == (pytest.approx(3700, abs=100), pytest.approx(330, abs=60))


def test_a_variable_that_is_not_positive_is_fitted_in_its_own_unit():
    rng = np.random.default_rng(0)
    table = {"y": np.r_[rng.uniform(-4, 8, 8000), rng.normal(0.3, 0.25, 80)]}
    table["x"] = np.r_[rng.random(8000), rng.normal(0.5, 0.005, 80)]
    result = search(table, mass="y", features="x", range=(0, 5), resolution=0.1)
    [peak] = trusted(result, 5)
    assert (peak.mass, peak.width) == (pytest.approx(0.3, abs=0.1), pytest.approx(0.25, abs=0.06))
    assert result.regions[0].spectrum.edges[0] < 0 < result.regions[0].spectrum.edges[-1] < 8


@pytest.mark.parametrize("name", ["fixed_peaks", "moving_edge", "integers"])
def test_a_drifting_background_gives_no_trusted_candidate(name):
    assert not trusted(search(background(name, 30_000, 1), range=(3300, 3700), resolution=0.03))


def test_a_scan_that_gives_up_on_an_excess_says_so(monkeypatch):
    table = background("independent", 10_000, 0)
    is_kept = (table["c"] > 0.6) | (np.abs(table["mjj"] - 3500) > 100)
    monkeypatch.setattr(thresholds, "MOST_SET_ASIDE", 0)
    result = search({name: values[is_kept] for name, values in table.items()}, features="c", resolution=0.02)
    assert "was not judged" in result.flags["crowded_regions"]


def test_a_peak_that_an_edge_sweeps_over_is_trusted():
    table = with_peak(background("moving_edge", 60_000, 300), 3, 300)
    assert [peak.mass for peak in trusted(search(table), 5)] == [pytest.approx(3500, rel=0.015)]


def test_a_falling_background_does_not_move_the_mass():
    # The ratio of this signal to the background peaks 0.9% above the signal's own mean.
    table = with_peak(background("independent", 40_000, 0), 12, 0)
    assert trusted(search(table))[0].mass == pytest.approx(table["mjj"][40_000:].mean(), rel=0.003)


def test_features_that_fix_the_mass_are_named():
    table = background("independent", 10_000, 4)
    table |= {"pt": table["mjj"] * table["c"] / 2}
    result = search(table, features="a,c,pt")
    assert "c, pt" in result.flags["features_fix_mass"].replace(" and", ",")
    assert not trusted(result)


def test_features_that_tell_much_of_the_mass_are_named(found):
    table = background("independent", 10_000, 4)
    table |= {"pt": table["mjj"] * table["c"] ** 0.5}
    assert "pt" in search(table, features="a,pt").flags["features_follow_mass"]
    assert not found.flags


def test_toys_are_a_second_opinion(table, tmp_path):
    evidence = search(table, toys=3, output=tmp_path).evidence
    assert (evidence.toy_p, len(set(evidence.toy_log_e))) == (1 / 4, 3)
    assert max(evidence.toy_log_e) < 5
    assert len(list((tmp_path / "evidence_toys").iterdir())) == 3


def test_unblinding_keeps_the_prediction(table, tmp_path):
    settings = {"features": "b,d", "range": None, "windows": [(3300, 3700)], "members": 1, "folds": 2}
    blind, seen = (search(table, blind=blind, **settings) for blind in (True, False))
    assert (blind.candidates, blind.evidence.log_e) == ((), None)
    *usual, wide = blind.evidence.signal_for_5_sigma
    assert 10 < min(usual) < max(usual) < 70 < wide
    predicted = [[(p.expected, p.error) for p in own.windows[0].working_points] for own in (blind, seen)]
    for (expected, _), (unblinded, error) in zip(*predicted, strict=True):
        assert expected == pytest.approx(unblinded, abs=2 * error)
    blind.write(tmp_path)
    seen.write(tmp_path, force=True)
    stored = json.loads((tmp_path / "prediction.json").read_text())["prediction"]["counts"]
    assert stored[0]["expected"] == pytest.approx(predicted[0][0][0], rel=1e-5)
    with pytest.warns(hepad.HepadWarning, match="predicted other counts"):
        search(table, seed=1, **settings).write(tmp_path, force=True)


def test_a_high_window_needs_a_candidate():
    table = background("independent", 20_000, 0)
    result = search(table, range=None, windows=[(3300, 3700)], members=2, folds=2, classifier="hgbdt")
    high = [replace(result.windows[0], local_z=4.5)]
    peak = hepad.Candidate(mass=3500, width=100, signal_events=50, global_p=1e-4)
    assert not unconfirmed_windows(result.windows, [])
    assert not unconfirmed_windows(high, [peak])
    for other in (replace(peak, mass=4000), replace(peak, flags={"edge": ""}), replace(peak, log_p=-3)):
        assert "3300 to 3700" in unconfirmed_windows(high, [other])["unconfirmed_window"]
