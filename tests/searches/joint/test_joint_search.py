"""Searches in several eras and categories."""

import numpy as np
import pytest
from channel_samples import CATEGORIES, MASS, categorised, split_in_eras, two_triggers, with_feature

import hepad
from hepad.searches.checks.eras_differ import EraYields, agreement_of, eras_differ

NARROW = {"range": (3200, 3800), "features": "none", "jobs": 1}
TWO = {"tagged": "nb >= 2", "untagged": "nb < 2"}


def z_of_trusted(result):
    return max((one.global_z for one in result.candidates if one.trusted), default=0)


@pytest.fixture(scope="module")
def table():
    return categorised(0, signal=(100, 40, 30))


@pytest.fixture(scope="module")
def found(table):
    return hepad.search(era=split_in_eras(table, 0, (40, 60)), category=TWO, **NARROW)


def test_a_small_category_shows_what_all_events_hide_and_pays_for_its_trials(table, found):
    candidate, alone = found.candidates[0], hepad.search(table, cut=TWO["tagged"], **NARROW).candidates[0]
    assert (candidate.trusted, candidate.mass) == (True, pytest.approx(MASS, rel=0.015))
    assert candidate.local_z == pytest.approx(alone.local_z, rel=0.15)
    assert 5 < candidate.global_z < candidate.local_z - 0.7
    assert z_of_trusted(hepad.search(table, **NARROW)) < 2
    assert sum(one.global_z > 3 for one in found.candidates) == 1


def test_a_candidate_has_its_yield_in_each_era(found):
    candidate = found.candidates[0]
    tagged = {fit.era: fit for fit in candidate.channels if fit.category == "tagged"}
    for era, expected in (("2016", 40), ("2017", 60)):
        assert tagged[era].signal_events == pytest.approx(expected, abs=3 * tagged[era].signal_events_error)
    assert candidate.era_agreement > 0.01
    assert np.sum(found.scores[candidate.column]) == pytest.approx(candidate.signal_events, rel=0.15)


def test_the_spectrum_of_all_events_is_the_sum_of_the_channels(table, found):
    fit = found.spectrum_fit
    inside = slice(20, -20)  # a channel begins and ends with its own events
    assert fit.counts[inside] == pytest.approx(np.histogram(table["mjj"], fit.edges)[0][inside])
    assert fit.expected.sum() == pytest.approx(fit.counts.sum(), rel=0.005)
    assert np.bincount(found.scores["category_index"]).tolist() == [np.sum(table["nb"] == 2), np.sum(table["nb"] < 2)]


def test_the_report_has_the_channels_and_the_result_opens_again(found, tmp_path):
    found.write(tmp_path)
    page = (tmp_path / "report.html").read_text("utf-8")
    assert all(text in page for text in ("2016, tagged", "The eras agree", "Events per inverse fb"))
    loaded = hepad.load_result(tmp_path)
    assert (loaded.candidates, loaded.cutflows) == (found.candidates, found.cutflows)
    assert len(hepad.plot.candidate(loaded).axes) == len(found.candidates[0].channels)


def test_a_signal_that_is_shared_as_the_background_costs_little():
    table = categorised(1, signal=(12, 110, 490))
    joint, plain = hepad.search(table, category=CATEGORIES, **NARROW), hepad.search(table, **NARROW)
    assert joint.candidates[0].category is None
    assert z_of_trusted(joint) == pytest.approx(z_of_trusted(plain), abs=0.7)
    assert z_of_trusted(joint) > 5


def test_a_trigger_of_each_era_fakes_nothing_and_hides_no_peak_above_it():
    assert z_of_trusted(hepad.search(era=two_triggers(0), range=(2800, 4500), jobs=1)) < 3
    rng = np.random.default_rng(0)
    eras = two_triggers(0)
    for era in eras:
        era["input"] = {"mjj": np.r_[era["input"]["mjj"], rng.normal(4800, 100, int(6 * era["luminosity"]))]}
    best = next(one for one in hepad.search(era=eras, range=(4400, 5200), jobs=1).candidates if one.trusted)
    assert (best.mass, best.global_z > 5) == (pytest.approx(4800, rel=0.01), True)


def test_a_step_that_the_eras_share_is_no_peak_though_one_of_them_is_fooled():
    rng = np.random.default_rng(114)
    mass = 2400 + rng.exponential(700, 50_000)
    table = {"mjj": mass[rng.random(len(mass)) < 0.72 + 0.28 * (mass > 3400)]}
    result = hepad.search(era=split_in_eras(table, 14, (10, 10, 10)), **NARROW)
    assert z_of_trusted(result) < 3
    assert "edge_in_channels" in result.candidates[0].flags


def test_an_era_with_an_empty_region_counts_against_its_peak():
    rng = np.random.default_rng(0)
    early, late = ({"mjj": 2400 + rng.exponential(700, n), "x": rng.normal(size=n)} for n in (4000, 12_000))
    early = {"mjj": np.r_[early["mjj"], rng.normal(MASS, 100, 40)], "x": np.r_[early["x"], rng.normal(7, 0.1, 40)]}
    eras = [{"name": "a", "input": early, "luminosity": 10}, {"name": "b", "input": late, "luminosity": 30}]
    candidate = hepad.search(era=eras, resolution=0.03, **NARROW | {"features": "x"}).candidates[0]
    assert ([fit.era for fit in candidate.channels], "eras_differ" in candidate.flags) == (["a", "b"], True)


def test_a_peak_in_the_empty_tail_is_no_outlier_of_each_era():
    rng = np.random.default_rng(0)
    mass = np.r_[200 + rng.exponential(100, 3000), rng.normal(2000, 40, 9)]
    eras = [{"name": k, "input": {"mjj": mass[k::3]}} for k in range(3)]
    candidate = hepad.search(era=eras, range=(400, 3000), jobs=1).candidates[0]
    assert (candidate.mass, candidate.global_z > 4) == (pytest.approx(2000, rel=0.03), True)


def test_each_era_has_its_own_rounding():
    rounded, plain = with_feature(1, 900)[0]["mjj"].round(-1), with_feature(2, 90, 6000)[0]["mjj"]
    result = hepad.search(era=[{"name": k, "input": {"mjj": m}} for k, m in enumerate((rounded, plain))], **NARROW)
    assert (z_of_trusted(result) > 5, result.flags) == (True, {})


def test_the_eras_of_a_sparse_category_are_fitted_as_one():
    table = categorised(3, signal=(25, 0, 0), events=3000)
    result = hepad.search(era=split_in_eras(table, 3), category=TWO, resolution=0.03, **NARROW)
    assert (result.candidates[0].category, result.candidates[0].global_z > 4) == ("tagged", True)
    assert "so they are fitted as one" in result.spectrum_fit.notes[0]


def test_a_peak_in_only_one_era_is_flagged():
    with_peak, without = (with_feature(seed, signal, 30_000)[0] for seed, signal in ((2, 800), (3, 0)))
    eras = [{"name": "a", "input": with_peak, "luminosity": 1}, {"name": "b", "input": without, "luminosity": 1}]
    candidate = hepad.search(era=eras, **NARROW).candidates[0]
    assert list(candidate.flags) == ["eras_differ"]
    assert candidate.era_agreement < 1e-6


def test_a_peak_that_its_channels_flag_is_flagged():
    """The sum of both eras has a sideband below the peak, but the era that holds most of it has none."""
    late, early = with_feature(4, 900, 60_000)[0]["mjj"], with_feature(5, 90, 6000)[0]["mjj"]
    eras = [{"name": "late", "input": {"mjj": late[late > 3270]}}, {"name": "early", "input": {"mjj": early}}]
    candidate = hepad.search(era=eras, resolution=0.03, **NARROW).candidates[0]
    assert "flagged_channels" in candidate.flags
    assert "end_of_data" in candidate.channels[0].flags


@pytest.mark.parametrize(("events", "passes"), [((1e5, 9e4), True), ((1e5, 4e4), False), ((20, 0), True)])
def test_eras_may_differ_by_their_efficiencies_or_by_chance(events, passes):
    errors = np.sqrt(np.add(events, 30))
    yields = EraYields(np.arange(2), np.zeros(2, int), np.array(events, float), errors, [np.full(2, 0.5)])
    assert eras_differ(yields).passed == passes
    by_luminosity = np.divide(events, sum(events)).clip(1e-3, 1 - 1e-3)
    assert agreement_of(yields._replace(ways_to_share=[np.full(2, 0.5), by_luminosity])) > 0.9 > agreement_of(yields)


def test_a_region_is_scanned_in_its_category_and_fitted_by_era():
    rng = np.random.default_rng(6)
    table = with_feature(6, 0, 30_000)[0]
    table["nb"] = 2 * (rng.random(30_000) < 0.1)
    peak = {"mjj": rng.normal(MASS, 105, 50), "x": rng.normal(2.6, 0.2, 50), "nb": np.full(50, 2)}
    table = {name: np.r_[table[name], peak[name]] for name in peak}
    keywords = NARROW | {"features": "x", "resolution": 0.03}
    result = hepad.search(era=split_in_eras(table, 6, (50, 50)), category=TWO, **keywords)
    candidate = result.candidates[0]
    assert (candidate.category, list(candidate.region), candidate.trusted) == ("tagged", ["x"], True)
    assert 4 < candidate.global_z <= candidate.local_z
    assert [fit.era for fit in candidate.channels] == ["2016", "2017"]
    assert candidate.signal_events == pytest.approx(50, abs=12)
    assert result.regions[0].plane.counts.sum() < 3000


def test_a_candidate_is_confirmed_in_its_own_category(found):
    assert found.candidates[0].category == "tagged"
    again = hepad.confirm(found, categorised(7, signal=(100, 0, 0)))
    assert again.signal_events == pytest.approx(100, abs=3 * again.signal_events_error)
    assert again.local_z > 5


def test_a_candidate_of_all_categories_is_confirmed_with_its_shares():
    first = hepad.search(categorised(8, signal=(60, 100, 500)), category=TWO, **NARROW)
    assert first.candidates[0].category is None
    again, nothing = (hepad.confirm(first, categorised(9, signal=size)) for size in ((60, 100, 500), (0, 0, 0)))
    assert again.signal_events == pytest.approx(660, abs=3 * again.signal_events_error)
    assert again.local_z == pytest.approx(np.hypot(*(fit.local_z for fit in again.channels)), rel=0.1)
    assert abs(nothing.local_z) < 3
