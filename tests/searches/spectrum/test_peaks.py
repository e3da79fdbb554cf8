"""Particles are found, each once, with the right mass, width and yield."""

import json
from pathlib import Path

import numpy as np
import pytest
from scipy.optimize import curve_fit
from scipy.special import ndtr
from spectrum_samples import LOOK_ALIKES, SMOOTH, empty_tail
from support import reference

import hepad
from hepad.report.spectrum import spectrum_figure


def candidates_in(histogram):
    return hepad.search(histogram).candidates


@pytest.fixture(scope="module")
def mass():
    """600 events peak at 125, on 20,000 others."""
    rng = np.random.default_rng(0)
    return np.r_[SMOOTH["exponential"].masses(20_000, rng), rng.normal(125, 1.5, 600)]


@pytest.fixture(scope="module")
def result(mass):
    return hepad.search({"m": mass}, mass="m")


def discovered(candidates, least=5):
    return sorted(one.mass for one in candidates if one.trusted and one.global_z > least)


def test_a_peak_has_the_values_and_errors_of_a_fit_of_the_true_shapes(mass, result):
    def below(m, position, width, signal, background, length):
        return signal * ndtr((m - position) / width) - background * np.exp((100 - m) / length)

    counts, edges = np.histogram(mass, 160, (100, 180))
    values = [125, 1.5, 600, 22_000, 35]
    for _ in range(3):  # with the variances of the last fit, least squares converge on the Poisson likelihood
        errors = np.sqrt(np.diff(below(edges, *values)))
        values, covariance = curve_fit(lambda m, *v: np.diff(below(m, *v)), edges, counts, values, errors, True)
    best, errors = result.candidates[0], np.sqrt(np.diag(covariance))[:3]
    # The true background has two parameters, and hepad's has more. So the yields differ by a part of their error.
    assert np.abs((best.mass, best.width, best.signal_events) - values[:3]) / errors == pytest.approx([0] * 3, abs=1.5)
    assert (best.mass_error, best.width_error, best.signal_events_error) == pytest.approx(errors, rel=0.2)
    assert (discovered(result.candidates, 2), best.region, best.statistic) == ([best.mass], {}, "spectrum")


def test_the_weights_of_the_events_add_up_to_the_yield(result):
    best = result.candidates[0]
    assert result.scores[best.column].sum() == pytest.approx(best.signal_events, rel=0.02)


@pytest.mark.parametrize("unit", [1e-3, 1e3, 1e9])
def test_the_unit_changes_nothing(mass, result, unit):
    best = hepad.search({"m": mass * unit}, mass="m").candidates[0]
    assert (best.mass / unit, best.global_z) == pytest.approx(
        (result.candidates[0].mass, result.candidates[0].global_z)
    )


def test_a_known_resolution_is_kept_and_saves_trials(mass, result):
    known = hepad.search({"m": mass}, mass="m", resolution=0.012)
    best = known.candidates[0]
    assert (best.width / best.mass, best.width_error) == (pytest.approx(0.012), None)
    paid = [one.candidates[0].local_z ** 2 - one.candidates[0].global_z ** 2 for one in (known, result)]
    assert 0 < paid[0] < paid[1]


def test_a_resolution_that_is_too_large_loses_no_peak():
    mass = LOOK_ALIKES["charmonium"].draw(np.random.default_rng(0), 20_000)
    found = hepad.search({"m": mass}, mass="m", resolution=0.013).candidates
    assert discovered(found) == pytest.approx([3.097, 3.686], rel=0.005)


def test_a_peak_in_an_empty_tail_is_found():
    found = hepad.search({"m": empty_tail(np.random.default_rng(0))}, mass="m", range=(500, 6000)).candidates
    assert discovered(found, 8) == pytest.approx([3000], rel=0.02)


def test_a_peak_outside_the_range_is_fitted_but_no_candidate(mass):
    beside = hepad.search({"m": mass}, mass="m", range=(130, 170))
    assert discovered(beside.candidates, 2) == []
    assert [peak.mass for peak in beside.spectrum_fit.peaks if peak.local_z > 5] == pytest.approx([125], rel=0.005)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "size"),
    [
        ("j_psi", 100),
        ("z_to_muons", 300),
        ("z_to_electrons", 10_000),
        ("pure_peak", 500),
        ("charmonium", 20_000),
        ("upsilons", 3000),
    ],
)
def test_each_particle_is_one_candidate(name, size):
    """Huge peaks with tails, faint ones beside them, overlapping ones, and those with no background at all."""
    sample = LOOK_ALIKES[name]
    found = hepad.search({"m": sample.draw(np.random.default_rng(0), size)}, mass="m").candidates
    assert discovered(found) == discovered(found, 3) == pytest.approx(sample.particles, rel=0.01)


def test_a_peak_at_the_end_of_the_data_is_not_trusted():
    edges = np.linspace(100, 180, 161)
    expected = SMOOTH["exponential"].expected(1e4, edges) + 3000 * np.diff(ndtr((edges - 100.8) / 1.5))
    assert discovered(candidates_in((expected.round(), edges)), 0) == []


@pytest.mark.parametrize("few", [np.linspace(1, 2, 5), np.repeat([1.0, 2.0, 3.0], 100)])
def test_too_few_masses_are_flagged(few):
    result = hepad.search({"m": few}, mass="m")
    assert (result.candidates, "no_spectrum" in result.flags) == ((), True)


def test_masses_that_are_left_out_are_counted(mass):
    result = hepad.search({"m": np.r_[mass, -1, -2, 0, 5432.1]}, mass="m")
    assert [note.split()[-1] for note in result.spectrum_fit.notes] == ["3", "1"]
    assert discovered(result.candidates) == pytest.approx([125], rel=0.005)


def test_the_figure_marks_the_candidate_and_its_pulls_are_standard(result):
    top, bottom = spectrum_figure(result, result.spectrum_fit).axes
    assert [text.get_text() for text in top.texts] == [
        f"{one.mass:.4g}, {one.global_z:.1f}σ" for one in result.candidates[:1]
    ]
    heights = bottom.collections[-1].get_paths()[0].vertices[:, 1]  # of the bars' corners
    assert heights[heights != 0].std() == pytest.approx(1, abs=0.2)
    assert [top.yaxis.get_major_formatter()(value) for value in (0.5, 2e5, 1e-3)] == ["0.5", "2×10⁵", "0.001"]


@pytest.mark.slow
def test_one_command_finds_the_known_particles_in_cms_data(cli):
    cli("search", "--input", reference("data/public/cms_dimuons.parquet"), "--mass", "M", "--output", "out")
    found = [one for one in json.loads(Path("out/result.json").read_text())["candidates"] if one["trusted"]]
    known = {3.0969: 5, 3.6861: 5, 9.4604: 5, 91.188: 5, 10.023: 0, 10.355: 0}  # with the least significance of each
    for mass, least in known.items():
        assert max((one["global_z"] for one in found if abs(one["mass"] / mass - 1) < 0.01), default=0) >= least
    assert all(min(abs(one["mass"] / mass - 1) for mass in known) < 0.01 for one in found if one["global_z"] > 3)
    assert Path("out/inclusive.pdf").read_bytes().startswith(b"%PDF")


def test_the_phi_in_a_narrow_range():
    found = hepad.search(reference("data/public/cms_phi.csv"), mass="M").candidates
    assert discovered(found, 10) == discovered(found, 2) == pytest.approx([1.019], rel=0.005)


@pytest.mark.parametrize(("low", "high", "step"), [(60, 110, 2), (85, 97, 1e-3)])
def test_a_few_hundred_real_z_bosons(low, high, step):
    pairs = hepad.read_table(reference("data/public/cms_dimuons.parquet"))
    mass = (np.asarray(pairs.M[(low < pairs.M) & (high > pairs.M)], float) / step).round() * step
    found = hepad.search({"m": mass}, mass="m").candidates
    assert discovered(found) == discovered(found, 2) == pytest.approx([91.19], rel=0.01)
