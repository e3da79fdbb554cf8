"""Each check flags the excess that it is there for, and leaves its numbers alone."""

import numpy as np
import pytest
from scipy.special import ndtr
from spectrum_samples import ROUGH, SMOOTH, Smooth, empty_tail, plain_peak

import hepad
from hepad.core.regions import Window
from hepad.fit import model
from hepad.fit.frozen import measure_size
from hepad.fit.measurement import measure
from hepad.fit.peak import Peak
from hepad.fit.scope import Scope
from hepad.fit.spectrum import MassSpectrum
from hepad.searches.checks import shape, table
from hepad.searches.checks.excess import Excess
from hepad.searches.checks.shape import shoulder

EDGES = np.linspace(100, 180, 161)
BACKGROUND = SMOOTH["exponential"].expected(50_000, EDGES)


def bell(events, mass, width, edges=EDGES):
    return events * np.diff(ndtr((edges - mass) / width))


def without_noise(name, events):
    edges = np.geomspace(ROUGH[name].low, ROUGH[name].high, 401)
    return ROUGH[name].expected(events, edges).round(), edges


def candidate_at(mass, data, /, **keywords):
    found = min(hepad.search(data, **keywords).candidates, key=lambda one: abs(one.mass - mass))
    assert abs(found.mass - mass) < 2 * found.width
    assert found.local_z > 3
    return found


def test_a_plain_peak_passes_every_check_and_each_is_on_record():
    best = hepad.search(plain_peak(np.random.default_rng(0))).candidates[0]
    assert best.trusted
    assert all(check.passed for check in best.checks)
    applying = {check.__name__ for check in table.CHECKS} - {"one_value", "in_reference"}
    assert {check.name for check in best.checks} == applying
    assert best.local_z > best.global_z > 5


def test_a_step_is_flagged_as_an_edge_and_keeps_its_numbers(monkeypatch):
    data = without_noise("lost_pion", 5000)
    flagged = hepad.search(data).candidates[0]
    assert "edge" in flagged.flags
    assert set(flagged.flags) == {check.name for check in flagged.checks if not check.passed}

    monkeypatch.setattr(table, "CHECKS", {})
    unchecked = hepad.search(data).candidates[0]
    assert unchecked.trusted
    assert (unchecked.mass, unchecked.local_z, unchecked.signal_events) == (
        flagged.mass,
        flagged.local_z,
        flagged.signal_events,
    )


def test_the_corner_of_a_trigger_window_is_on_an_edge():
    assert "on_edge" in candidate_at(2.9, without_noise("mass_trigger", 1e6)).flags


def test_a_weak_wide_peak_beside_a_narrow_one_is_broad():
    wide = BACKGROUND + bell(450, 150, 3)
    assert candidate_at(150, (wide.round(), EDGES)).trusted
    assert "broad" in candidate_at(150, ((wide + bell(600, 115, 0.4)).round(), EDGES)).flags


def test_a_peak_on_the_flank_of_a_higher_one_is_a_shoulder():
    counts = BACKGROUND + bell(30_000, 130, 1.5) + bell(9000, 126, 4)
    assert "shoulder" in candidate_at(126, (counts.round(), EDGES)).flags
    assert candidate_at(130, (counts.round(), EDGES)).trusted


def test_a_faint_spike_on_its_top_makes_no_peak_a_shoulder():
    counts = BACKGROUND + bell(1100, 130, 3)
    counts[np.searchsorted(EDGES, 130)] += 3.9 * np.sqrt(counts[np.searchsorted(EDGES, 130)])
    scope = Scope(MassSpectrum.of_counts(counts.round(), EDGES), hepad.Window(110, 150))
    peak, spike = Peak(mass=130, width=3, events=1100), Peak(mass=130.2, width=0.02, events=100)
    measurement = measure_size(scope, peak, [spike])
    assert measurement.fit.peaks[1].height > measurement.peak.height
    assert shoulder(Excess(scope, measurement)).passed


def test_a_wide_bump_of_two_percent_is_faint():
    edges = np.geomspace(100, 1000, 201)
    counts = Smooth(100, 1000, lambda m: m**-2.0 * (1 + 0.02 * np.exp(-0.5 * ((m - 300) / 33) ** 2))).expected(
        1e7, edges
    )
    assert "faint" in candidate_at(300, (counts.round(), edges)).flags


@pytest.mark.parametrize(("mass", "mask"), [(103.5, None), (130, (133, 140))])
def test_a_peak_beside_an_end_or_a_mask_is_at_the_end_of_the_data(mass, mask):
    counts = BACKGROUND + bell(2500, mass, 1.5)
    assert "end_of_data" in candidate_at(mass, (counts.round(), EDGES), mask=mask).flags


def test_a_small_peak_among_counts_that_scatter_wildly_is_a_poor_fit():
    counts = BACKGROUND * (1 + 0.3 * np.random.default_rng(0).standard_normal(160).clip(-2, 2)) + bell(400, 140, 2)
    scope = Scope(MassSpectrum.of_counts(counts.round(), EDGES), Window(100, 180), line_shape=None, resolution=0.014)
    excess = Excess(scope, measure(scope, Peak(mass=140, width=2, events=400)))
    assert excess.measurement.misfit > 2
    assert shape.poor_fit in table.CHECKS
    assert not shape.poor_fit(excess).passed


def test_a_fit_that_is_cut_short_is_flagged(monkeypatch):
    monkeypatch.setattr(model, "_MOST_STEPS", 1)
    assert "no_convergence" in hepad.search(plain_peak(np.random.default_rng(0))).candidates[0].flags


def test_three_events_in_an_empty_tail_are_few():
    mass = np.r_[empty_tail(np.random.default_rng(0), events=0), 2990, 3000, 3012, 4400]
    assert "few_events" in candidate_at(3000, {"m": mass}, mass="m", range=(500, 6000)).flags


def test_a_default_value_among_rounded_masses_is_one_value():
    mass = np.r_[SMOOTH["exponential"].masses(20_000, np.random.default_rng(0)).round(1), np.full(500, 125.0)]
    assert "one_value" in candidate_at(125, {"m": mass}, mass="m").flags


def test_a_peak_that_the_reference_has_at_half_the_size_is_in_the_reference():
    data = (BACKGROUND + bell(3000, 140, 2)).round()
    reference = BACKGROUND + bell(1500, 140, 2)
    assert "in_reference" in candidate_at(140, (data, EDGES), template=(reference, EDGES)).flags
