"""The search for peaks in regions of the features, through `hepad.search`."""

import json
from argparse import Namespace
from dataclasses import replace

import numpy as np
import pytest
from backgrounds import FEATURES, background, with_peak
from evidence_checks import candidates
from hepad.searches.evidence.inclusive import joined

import hepad
from hepad.searches.windows.flags import unconfirmed_windows

pytestmark = pytest.mark.slow


def search(table, **more):
    return hepad.search(table, **{"features": FEATURES, "range": (3250, 3750), "resolution": 0.04, "jobs": 1} | more)


def trusted(result, least=3):
    return [one for one in result.candidates if one.trusted and one.global_z >= least]


def appended(table, **rows):
    return {name: np.r_[values, rows[name]] for name, values in table.items()}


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
    assert abs(peak.width - 140) < 3 * peak.width_error < 100
    assert abs(peak.signal_events - len(signal["a"])) < 3 * peak.signal_events_error < 70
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
    assert in_tev.candidates[0].global_z == pytest.approx(found.candidates[0].global_z, abs=0.1)


def test_feature_sets_are_averaged(table, found):
    both = search(table | {"noise": np.sin(1e3 * table["a"])}, features=[list(FEATURES), ["noise"]])
    assert both.candidates[0].log_p == pytest.approx(found.candidates[0].log_p + np.log(2), abs=0.01)


def test_two_peaks_are_two_candidates():
    table = with_peak(background("independent", 20_000, 1), 2, 1, 3150)
    table = with_peak(table, 2, 2, 3800, ranks=(0.9, 0.3, 0.8, 0.5))
    peaks = trusted(search(table, range=(3000, 4000)))
    assert sorted(peak.mass for peak in peaks) == pytest.approx([3150, 3800], rel=0.02)


@pytest.mark.parametrize("name", ["fixed_peaks", "moving_edge", "integers", "moving_cluster", "edge_over_peak"])
def test_a_drifting_background_gives_no_trusted_candidate(name):
    result = search(
        background(name, 80_000 if name == "moving_cluster" else 40_000, 1), range=(3200, 3800), resolution=0.03
    )
    assert not trusted(result)
    assert set(result.evidence.moving) >= set({"moving_edge": "b", "moving_cluster": "abc"}.get(name, ""))


def test_crossing_ridges_are_no_resonance():
    first, *_ = search(background("crossing", 120_000, 0), features="b", resolution=0.03).candidates
    assert (first.global_z > 4, list(first.flags)) == (True, ["moves_with_mass"])


@pytest.mark.parametrize(("name", "seed"), [("crossing", 302), ("threshold", 301), ("moving_cluster", 409)])
def test_a_structure_that_one_site_misjudges_is_not_trusted(name, seed):
    found = candidates(background(name, 200_000, seed), FEATURES, Namespace(jobs=1), seed)
    assert not [one for one in found if one.trusted and one.global_z > 3]


def test_a_peak_that_an_edge_sweeps_over_is_trusted():
    table = with_peak(background("moving_edge", 200_000, 300), 2, 300)
    first, *_ = candidates(table, FEATURES, Namespace(jobs=1), 300)
    assert (first.trusted, first.global_z > 5, first.mass) == (True, True, pytest.approx(3500, rel=0.01))


def test_a_falling_background_does_not_move_the_mass():
    # The ratio of this signal to the background peaks 0.9% above the signal's own mean.
    table = with_peak(background("independent", 40_000, 0), 12, 0)
    assert trusted(search(table))[0].mass == pytest.approx(table["mjj"][40_000:].mean(), rel=0.003)


def test_a_table_is_the_background():
    # Both have the same bump, so it is a candidate only if the table is not read.
    data, like = (with_peak(background("independent", rows, rows), rows**0.5 / 70, 0) for rows in (15_000, 45_000))
    assert [one.statistic for one in trusted(search(data), 5)] == ["evidence"]
    assert not trusted(search(data, template=like))
    assert trusted(search(data, template=background("independent", 45_000, 1)), 5)


def test_copies_of_an_event_are_no_discovery():
    table = background("independent", 10_000, 2) | {"event": np.arange(10_000)}
    copies = {name: np.full(40, value) for name, value in zip(FEATURES, (400, 700, 0.2, 0.2), strict=True)}
    result = search(appended(table, mjj=np.linspace(3400, 3600, 40), event=np.zeros(40, int), **copies))
    assert result.candidates[0].global_z > 5
    assert "duplicate_rows" in result.candidates[0].flags
    assert not trusted(result)


def test_a_peak_of_missing_values_is_flagged():
    table = background("independent", 10_000, 3)
    table["c"][np.flatnonzero(np.abs(table["mjj"] - 3500) < 150)[:60]] = np.nan
    result = search(table)
    assert "missing_values" in result.candidates[0].flags
    assert not trusted(result)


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
    assert np.all((blind.evidence.signal_for_5_sigma > 10) & (blind.evidence.signal_for_5_sigma < 60))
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


def test_one_particle_is_one_candidate():
    def candidate(mass, log_p, **more):
        return hepad.Candidate(mass=mass, width=2, signal_events=-log_p, log_p=log_p, **more)

    region = {"x": (0, 1)}
    clear, faint = candidate(90, -100), candidate(125, -3)
    in_regions = [candidate(91, -200, region=region), candidate(124, -30, region=region), candidate(60, -9)]
    first, second, third = joined([clear, faint], in_regions)
    assert (first.mass, first.signal_events, first.log_p, first.region) == (90, 100, -200, region)
    assert (second, third) == (in_regions[1], in_regions[2])
    assert joined([clear], [candidate(91, -200, flags={"edge": ""})]) == [clear]
