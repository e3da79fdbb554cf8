"""The options of the spectrum's fit, as a user gives them: `fit`, `shape`, `mask` and `toys`."""

from pathlib import Path

import numpy as np
import pytest
from scipy.special import ndtr
from search_calibration import background
from support import write_tree

import hepad

EDGES = np.geomspace(1100, 8000, 91)


def dijet_counts(signal=1500):
    x = np.sqrt(EDGES[1:] * EDGES[:-1]) / 13000
    shape = (1 - x) ** 9 / x**5 * np.diff(EDGES)
    expected = 2e6 * shape / shape.sum() + signal * np.diff(ndtr((EDGES - 3000) / 150))
    return np.random.default_rng(0).poisson(expected).astype(float)


def with_tail(rows, mass, seed):
    """A third of the events lose some of their mass."""
    rng = np.random.default_rng(seed)
    return mass * (rng.normal(1, 0.015, rows) - (rng.random(rows) < 1 / 3) * rng.exponential(0.05, rows))


MASS = np.r_[100 + np.random.default_rng(1).exponential(35, 40_000), with_tail(1200, 140, 2)]
MASS = MASS[MASS < 200]
SHAPE = {"m": with_tail(20_000, 500, 3)}


def first(*given, **options):
    return hepad.search(*given, **options).candidates[0]


def test_the_dijet_formula_is_fitted_over_the_whole_range_in_any_unit():
    in_gev = hepad.search((dijet_counts(), EDGES), fit="dijet")
    in_tev = first((dijet_counts(), EDGES / 1000), fit="dijet", sqrt_s=13)
    best, chosen = in_gev.candidates[0], in_gev.spectrum_fit.fits[0].chosen
    assert (best.mass, best.trusted, best.local_z > 8) == (pytest.approx(3000, abs=60), True, True)
    assert (in_tev.mass * 1000, in_tev.local_z) == pytest.approx((best.mass, best.local_z), rel=0.01)
    assert chosen.family.startswith("dijet")
    assert (chosen.low, chosen.high) == pytest.approx(in_gev.spectrum_fit.edges[[0, -1]])


def test_masses_in_tev_are_not_fitted_with_the_default_energy_in_silence():
    with pytest.warns(hepad.HepadWarning, match="`sqrt_s=`"):
        hepad.search((dijet_counts(), EDGES / 1000), fit="dijet")


@pytest.mark.parametrize("sqrt_s", [13, 4000])
def test_events_beyond_the_collision_energy_are_refused(sqrt_s):
    with pytest.raises(hepad.HepadError, match="events beyond"):
        hepad.search((dijet_counts(), EDGES), fit="dijet", sqrt_s=sqrt_s)


@pytest.mark.parametrize("data", [{"m": MASS}, np.histogram(MASS, 200, (100, 200))], ids=["events", "histogram"])
def test_a_line_shape_counts_the_events_of_its_tail(data):
    best = first(data, mass="m", shape=SHAPE)
    assert (best.mass, best.trusted) == (pytest.approx(139.6, abs=0.7), True)
    assert best.signal_events == pytest.approx(1200, abs=2.5 * best.signal_events_error)


@pytest.mark.parametrize("column", ["weight", "genWeight"])
def test_the_weights_of_a_line_shape_count(column):
    """The added rows cancel each other."""
    extra = np.random.default_rng(4).normal(400, 5, 3000)
    weighted = {"m": np.r_[SHAPE["m"], extra, extra], column: np.r_[np.ones(23_000), -np.ones(3000)] / 7}
    found, plain = (first({"m": MASS}, mass="m", shape=shape) for shape in (weighted, SHAPE))
    assert (found.width, found.signal_events) == pytest.approx((plain.width, plain.signal_events), rel=0.03)


def test_a_weight_that_a_line_shape_leaves_out_is_named():
    with pytest.warns(hepad.HepadWarning, match="not weighted by .*puWeight"):
        hepad.search({"m": MASS}, mass="m", shape=SHAPE | {"puWeight": np.linspace(0.5, 1.5, 20_000)})


@pytest.mark.parametrize(
    ("shape", "cause"),
    [
        ({"m": SHAPE["m"][:50]}, "it has 50 masses"),
        ({"m": np.full(500, 125.0)}, "masses are equal"),
        (SHAPE | {"weight": np.r_[1e6, np.ones(19_999)]}, "worth 1 events"),
        (SHAPE | {"weight": -np.ones(20_000)}, "worth 0 events"),
    ],
)
def test_a_table_without_a_line_shape_is_refused(shape, cause):
    with pytest.raises(hepad.HepadError, match=cause):
        hepad.search({"m": MASS}, mass="m", shape=shape)


def test_a_line_shape_passes_the_cuts():
    shape = {"m": np.r_[SHAPE["m"], np.linspace(300, 700, 20_000)], "ok": np.arange(40_000) < 20_000}
    found = first({"m": MASS, "ok": np.ones(len(MASS), bool)}, mass="m", shape=shape, cut="ok")
    assert found.log_p == first({"m": MASS}, mass="m", shape=SHAPE).log_p


@pytest.mark.parametrize("features", ["none", "a,b"])
def test_a_masked_peak_is_no_candidate(signal, features):
    data = {name: np.r_[values, signal[name][:300]] for name, values in background(6000, 0).items()}
    result = hepad.search(data, features=features, mask=(3200, 3800), resolution=0.03, jobs=1)
    assert not [one for one in result.candidates if one.global_z > 3 or 3200 <= one.mass < 3800]
    assert result.spectrum_fit.unused
    assert "inclusive" in hepad.plot.search(result)


@pytest.mark.parametrize("data", [{"m": MASS}, np.histogram(MASS, 200, (100, 200))], ids=["events", "histogram"])
def test_toys_test_the_bias_of_the_first_yield_and_change_no_number(data):
    result = hepad.search(data, mass="m", shape=SHAPE, toys=8)
    biases = result.spectrum_fit.fits[0].biases
    assert {bias.toys for bias in biases} == {8}
    assert all(abs(bias.mean_pull) < 2 for bias in biases)
    assert result.candidates[0].log_p == first(data, mass="m", shape=SHAPE).log_p


@pytest.mark.parametrize("data", [{"m": MASS}, np.histogram(MASS, 100, (100, 200))], ids=["events", "histogram"])
def test_a_reference_may_lack_some_bins(tmp_path, data):
    exact = -40_000 * np.diff(np.exp(-np.arange(101) / 35))
    lines = ["#: name: Table 1", "M,M LOW,M HIGH,Events"]
    for low, count in enumerate(exact, 100):
        lines.append(f"{low + 0.5},{low},{low + 1},{'-' if 170 <= low < 175 else count}")
    (path := tmp_path / "reference.csv").write_text("\n".join(lines))

    result = hepad.search(data, template=path, mass="m", shape=SHAPE)
    assert "the template lacks: 170 to 175" in " ".join(result.spectrum_fit.notes)
    assert [one.mass for one in result.candidates if one.global_z > 3] == pytest.approx([139.6], abs=1)
    assert result.spectrum_fit.follows_reference
    assert result.spectrum_fit.edges[list(result.spectrum_fit.unused)] == pytest.approx(np.arange(170, 175))


def test_the_result_of_a_table_of_bins_loads_without_scores(tmp_path):
    path = write_tree(tmp_path / "bins.root", {"low": EDGES[:-1], "high": EDGES[1:], "n": dijet_counts()})
    hepad.search(path, bins="low,high,n").write(tmp_path / "out")
    assert hepad.load_result(tmp_path / "out").scores is None


@pytest.mark.slow
def test_the_written_config_repeats_the_search(cli):
    write_tree("data.root", {"m": MASS})
    write_tree("signal.root", SHAPE)
    flags = "--mass m --shape signal.root --fit dijet --sqrt-s 8000 --mask 170 175 --toys 3"
    printed = cli("search", "--input", "data.root", "--output", "out", *flags.split()).out
    for text in ("Local Z", "Bias test at", "masked masses from 170 to 175", "has a deviance of"):
        assert text in printed
    cli("search", "out/search.toml", "--output", "again")
    assert Path("again/report.html").read_bytes() == Path("out/report.html").read_bytes()
