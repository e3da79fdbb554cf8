"""Spectra without a particle give no discovery."""

import numpy as np
import pytest
from scipy.special import expit
from spectrum_samples import FURTHER_ROUGH, ROUGH, SMOOTH, Smooth, resonance
from support import DATA, reference

import hepad


def candidates_in(histogram):
    return hepad.search(histogram).candidates


def largest(candidates, trusted=True):
    return max((one.global_z for one in candidates if one.trusted or not trusted), default=0)


@pytest.mark.parametrize("name", SMOOTH)
def test_a_smooth_spectrum_without_noise_has_no_peak(name):
    edges = np.geomspace(SMOOTH[name].low, SMOOTH[name].high, 301)
    assert largest(candidates_in((SMOOTH[name].expected(1e7, edges).round(), edges)), trusted=False) == 0


@pytest.mark.slow
def test_the_global_p_is_no_smaller_than_the_rate_of_false_alarms():
    """Were the trials not paid for, most toys would pass 0.05. With them, over 11 of 100 do in one case of 230."""
    toys = (SMOOTH["exponential"].histogram(10 ** (3 + k % 5), np.random.default_rng(k)) for k in range(100))
    p = np.array([min((one.global_p for one in candidates_in(toy)), default=1) for toy in toys])
    assert np.sum(p <= 0.05) <= 11
    assert p.min() < 0.3


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "events", "seed"),
    [
        ("sharp_turn_on", 1e3, [0, 2, 4]),
        ("endpoint", 1e3, [0, 4, 4]),
        ("argus", 1e3, [0, 5, 4]),
        ("threshold", 1e3, [0, 6, 4]),
        ("veto", 1e5, [0, 7, 2]),
        ("mass_trigger", 1e4, [0, 3, 0]),
        ("three_triggers", 1e4, [0, 2, 1]),
        ("prescale", 1e6, 0),
        ("long_tailed_turn_on", 1e4, 0),
        ("broken_power_law", 1e6, 0),
    ],
)
def test_an_edge_is_no_particle(name, events, seed):
    assert largest(candidates_in((ROUGH | FURTHER_ROUGH)[name].histogram(events, np.random.default_rng(seed)))) < 3


@pytest.mark.slow
def test_the_corners_of_a_skim_are_no_particles():
    """The bundled QCD ends sharply at 3300 and 3700, and only the signal reaches beyond."""
    result = hepad.search(DATA / "features.parquet", features="none", range=(2900, 4100))
    assert [mass for kind, mass in result.spectrum_fit.breaks] == pytest.approx([3300, 3700], abs=7)
    assert [one.mass for one in result.candidates if one.global_z > 2] == pytest.approx([3500], rel=0.01)


@pytest.mark.slow
@pytest.mark.parametrize(("events", "share"), [(2e3, 0.2), (1e5, 0.03)])
def test_a_trigger_window_around_a_peak_adds_no_others(events, share):
    rng = np.random.default_rng(1)
    window = Smooth(2, 6, lambda m: (1 + 3 * expit((m - 2.8) / 0.02) * expit((3.4 - m) / 0.02)) / m)
    counts, edges = window.histogram(events, rng)
    found = candidates_in((counts + np.histogram(resonance(rng, int(events * share), 3.097, 0.01), edges)[0], edges))
    (peak,) = (one for one in found if abs(one.mass / 3.097 - 1) < 0.005 and one.global_z > 5)
    assert [one for one in found if one.global_z > 3 and one.trusted] in ([peak], [])
    assert peak.trusted or events < 1e4  # with few events, three peaks fit about as well as one peak in a window


@pytest.mark.parametrize("rounded", [lambda m: m.round(), lambda m: (m / 2.5).round() * 2.5, np.float16])
def test_rounding_makes_no_comb(rounded):
    mass = rounded(SMOOTH["exponential"].masses(200_000, np.random.default_rng(0))).astype(float)
    result = hepad.search({"m": mass}, mass="m")
    assert (largest(result.candidates, trusted=False) < 2.5, result.flags) == (True, {})
    assert result.spectrum_fit.counts.sum() > 0.9 * len(mass)


def test_copies_of_one_row_are_no_peak():
    mass = np.r_[SMOOTH["exponential"].masses(5000, np.random.default_rng(0)), np.full(300, 131.2345678)]
    result = hepad.search({"m": mass}, mass="m")
    assert largest(result.candidates, trusted=False) < 2
    assert any("copies of others: 299" in note for note in result.spectrum_fit.notes)


def test_copies_that_rounding_hides_in_the_full_bins_make_no_peak_of_those():
    mass = SMOOTH["hump"].masses(30_000, np.random.default_rng(0)).round(3)
    result = hepad.search({"m": np.r_[mass, mass]}, mass="m")
    assert largest(result.candidates, trusted=False) < 2
    assert result.spectrum_fit.dispersion.min() >= 2


def test_real_pairs_of_one_sign_have_no_peak():
    result = hepad.search(reference("data/public/cms_dimuons.parquet"), mass="M", cut="Q1 == Q2")
    assert result.spectrum_fit.counts.sum() > 36_000
    assert largest(result.candidates) < 3
