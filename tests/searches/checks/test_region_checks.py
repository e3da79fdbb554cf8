"""Each check of a region flags the excess that it is there for, and passes a particle."""

import numpy as np
import pytest
from backgrounds import FEATURES, background, with_peak
from region_samples import wide_resonance, z_veto
from scipy.special import expit
from support import reference

import hepad

pytestmark = pytest.mark.slow


def search(table, **more):
    return hepad.search(table, **{"range": (3100, 3900), "resolution": 0.03, "jobs": 1} | more)


def flags_above_3_sigma(result):
    """Return the flags of each candidate in a region, once it is sure that no candidate is trusted."""
    strong = [one for one in result.candidates if one.global_z > 3]
    assert not [one for one in strong if one.trusted]
    return [list(one.flags) for one in strong if one.region]


def test_a_particle_passes_every_check_and_each_is_on_record():
    best = search(with_peak(background("scaling", 15_000, 0), 2, 0), features=FEATURES).candidates[0]
    assert best.trusted
    assert best.local_z > best.global_z > 5
    of_regions = {"own_spectrum", "moves_with_mass", "beside_ridge", "tail_of_peak", "missing_values", "duplicate_rows"}
    assert {check.name for check in best.checks if check.passed} > of_regions | {"edge", "broad", "poor_fit"}


def test_a_veto_of_the_other_events_is_no_peak_of_the_own_spectrum():
    table, keywords = z_veto(None, 39)
    at_the_veto, at_its_shoulder = flags_above_3_sigma(search(table, **keywords))
    assert (at_the_veto, at_its_shoulder) == (["own_spectrum"], ["uneven_parts"])


def test_a_trigger_that_turns_on_earlier_for_some_events_is_not_trusted():
    table, rng = background("independent", 60_000, 0), np.random.default_rng(0)
    threshold = np.where(table["b"] > 300, 3000, 3450)
    passes = rng.random(60_000) < 0.15 + 0.85 * expit((table["mjj"] - threshold) / 60)
    result = search({name: values[passes] for name, values in table.items()}, features="b", range=(2800, 4000))
    assert "own_spectrum" in flags_above_3_sigma(result)[0]


def test_a_cluster_that_passes_through_a_region_moves_with_the_mass():
    result = search(background("moving_cluster", 80_000, 1), features="a,b,c", range=(3050, 3250))
    assert "moves_with_mass" in flags_above_3_sigma(result)[0]
    assert "b" in result.evidence.moving


def test_a_count_that_grows_with_the_mass_moves_too():
    rng = np.random.default_rng(0)
    mass = rng.uniform(90, 170, 10_000)
    on_ridge = np.round((mass + rng.normal(0, 2, 10_000)) / 9)
    count = np.where(rng.random(10_000) < 0.15, on_ridge, rng.integers(5, 30, 10_000))
    result = search({"m": mass, "k": count}, mass="m", features="k", range=(120, 132), resolution=0.02)
    assert "moves_with_mass" in flags_above_3_sigma(result)[0]


def test_a_ridge_casts_doubt_on_an_excess_in_its_own_features_but_not_in_others():
    table, rng = background("independent", 30_000, 0), np.random.default_rng(1)
    on_ridge = (rng.random(30_000) < 0.04) & (table["mjj"] < 3400)
    table["b"] = np.where(on_ridge, 700 * (table["mjj"] / 3000) ** 3 + rng.normal(0, 10, 30_000), table["b"])

    def flags_of_a_peak_with(**values):
        signal = {name: own[:70] for name, own in background("independent", 70, 1).items()}
        signal |= {"mjj": rng.normal(3800, 114, 70)} | {name: rng.normal(*own, 70) for name, own in values.items()}
        both = {name: np.r_[table[name], signal[name]] for name in table}
        found = search(both, features="b,c", range=(2950, 3900)).candidates
        return list(next(one for one in found if abs(one.mass - 3800) < 100).flags)

    assert flags_of_a_peak_with(b=(120, 1)) == ["beside_ridge"]
    assert flags_of_a_peak_with(c=(0.15, 0.005)) == []


def test_a_weak_excess_at_the_border_of_a_strong_one_is_its_tail():
    rng = np.random.default_rng(0)
    mass = np.r_[rng.uniform(2500, 4500, 20_000), rng.normal(3650, 108, 400), rng.normal(3150, 95, 90)]
    x = np.r_[rng.random(20_000), rng.normal(0.95, 0.002, 400), rng.normal(0.85, 0.002, 90)]
    strong, *others = search({"mjj": mass, "x": x}, features="x").candidates
    assert strong.trusted
    assert [list(one.flags) for one in others if abs(one.mass - 3150) < 50] == [["tail_of_peak"]]


def test_a_peak_of_missing_values_is_flagged():
    table = background("independent", 10_000, 3)
    table["c"][np.flatnonzero(np.random.default_rng(0).random(10_000) < 0.1 * _bell(table["mjj"]))] = np.nan
    assert flags_above_3_sigma(search(table, features="c,d")) == [["missing_values"]]


def test_copies_of_an_event_are_no_discovery():
    table, rng = background("independent", 10_000, 2) | {"event": np.arange(10_000)}, np.random.default_rng(0)
    copies = {"mjj": rng.normal(3500, 105, 40), "event": np.arange(40) % 2}
    copies |= {"a": rng.normal(400, 30, 40), "b": rng.normal(700, 50, 40)}
    result = search({name: np.r_[table[name], copies[name]] for name in copies}, features="a,b")
    assert flags_above_3_sigma(result) == [["duplicate_rows"]]
    assert [check.name for check in result.candidates[0].checks if not check.passed] == ["duplicate_rows"]


def test_a_peak_that_the_simulation_has_too_is_flagged_and_a_plain_one_costs_nothing():
    data, like = (with_peak(background("independent", rows, rows), rows**0.5 / 70, 0) for rows in (15_000, 45_000))
    assert flags_above_3_sigma(search(data, features=FEATURES, template=like)) == [["in_simulation"]]
    alone = search(data, features=FEATURES).candidates[0]
    helped = search(data, features=FEATURES, template=background("independent", 4000, 1)).candidates[0]
    assert helped.trusted
    assert helped.global_z == pytest.approx(alone.global_z, abs=0.3)


def _bell(mass):
    return np.exp(-0.5 * ((mass - 3500) / 105) ** 2)


@pytest.mark.slow
def test_the_changing_features_far_from_a_wide_peak_are_no_echo():
    table, keywords = wide_resonance(reference("data/sim"), 0)
    candidate = hepad.search(table, jobs=1, **keywords).candidates[0]
    assert (candidate.trusted, candidate.width / candidate.mass) == (True, pytest.approx(0.15, abs=0.02))


def test_a_peak_with_a_long_tail_and_no_background_is_no_steep_rise_before_a_step():
    rng = np.random.default_rng(2)
    rising = [2927, 3052, 3139, 3215, 3380, 3380, 3393, 3421, 3421, 3428, 3434, 3441, 3448, 3476, 3490, 3497]
    falling = [3504, 3518, 3532, 3532, 3567, 3575, 3596, 3640, 3691, 3691, 3743, 3788]
    masses = np.r_[2400 + rng.exponential(500, 40_000), rising, falling]
    x = np.r_[rng.normal(0, 1, 40_000), rng.normal(8, 0.2, 28)]
    candidate = hepad.search({"mjj": masses, "x": x}, features="x", range=(3300, 3700), jobs=1).candidates[0]
    assert (candidate.trusted, candidate.local_z > 7) == (True, True)
