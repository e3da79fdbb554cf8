"""The search of a histogram, with and without a reference."""

import hist
import numpy as np
import pytest
import uproot
from scipy.special import expit, ndtr
from spectrum_samples import SMOOTH

import hepad

EDGES = np.linspace(100, 180, 81)
CENTRES = (EDGES[1:] + EDGES[:-1]) / 2
BACKGROUND = SMOOTH["exponential"].expected(50_000, EDGES)
SIGNAL = 900 * np.diff(ndtr((EDGES - 140) / 2))
DATA = np.random.default_rng(0).poisson(BACKGROUND + SIGNAL).astype(float)


def discovered(result, least=5):
    return [one.mass for one in result.candidates if one.trusted and one.global_z > least]


def test_a_histogram_gives_what_its_events_give():
    rng = np.random.default_rng(1)
    mass = np.r_[SMOOTH["exponential"].masses(50_000, rng), rng.normal(140, 2, 900)]
    binned = hepad.search(hist.Hist.new.Reg(160, 100, 180, label="m_yy").Double().fill(mass))
    ours, theirs = binned.candidates[0], hepad.search({"m": mass}, mass="m").candidates[0]
    assert (ours.mass, ours.signal_events, ours.global_z) == pytest.approx(
        (theirs.mass, theirs.signal_events, theirs.global_z), rel=0.03
    )
    assert (binned.mass, binned.scores, binned.spectrum_fit.follows_reference) == ("m_yy", None, False)


def test_with_the_true_background_the_local_z_is_that_of_a_count_with_no_unknowns():
    result = hepad.search(((BACKGROUND + SIGNAL).round(), EDGES), template=(BACKGROUND, EDGES))
    asimov = np.sqrt(2 * np.sum((BACKGROUND + SIGNAL) * np.log1p(SIGNAL / BACKGROUND) - SIGNAL))
    assert result.spectrum_fit.follows_reference
    assert 5 < result.spectrum_fit.peaks[0].local_z < 1.01 * asimov
    weak = hepad.search(((BACKGROUND + SIGNAL / 3).round(), EDGES), template=(BACKGROUND, EDGES))
    assert weak.spectrum_fit.peaks[0].local_z == pytest.approx(asimov / 3, rel=0.12)


@pytest.mark.parametrize(
    "fault", [1 / 7, 1.1, (CENTRES / 140) ** 0.5, 1 + 0.2 * (CENTRES > 150), 1 + ((CENTRES - 140) / 80) ** 2]
)
def test_a_reference_of_the_wrong_size_or_shape_makes_no_peak(fault):
    data = np.random.default_rng(2).poisson(BACKGROUND).astype(float)
    assert discovered(hepad.search((data, EDGES), template=(BACKGROUND * fault, EDGES)), 3) == []


def test_a_peak_that_the_reference_has_too_is_no_discovery():
    assert discovered(hepad.search((DATA, EDGES), template=(BACKGROUND + SIGNAL, EDGES)), 2) == []


def test_a_reference_takes_a_peak_on_a_turn_on_out_of_doubt():
    background = 2 * BACKGROUND * expit((CENTRES - 136) / 2)
    data = (background + SIGNAL).round()
    assert discovered(hepad.search((data, EDGES), template=(background, EDGES))) == pytest.approx([140], abs=1)


def test_a_small_reference_is_not_followed_and_a_note_says_so():
    small = np.random.default_rng(4).poisson(BACKGROUND / 10).astype(float)
    result = hepad.search((DATA, EDGES), template=(small, EDGES))
    assert not result.spectrum_fit.follows_reference
    assert "under 3 times the data's events" in result.spectrum_fit.notes[0]
    assert discovered(result) == pytest.approx([140], abs=1)


def test_events_can_have_a_histogram_as_their_reference_and_the_other_way_round():
    rng = np.random.default_rng(5)
    mass = np.r_[SMOOTH["exponential"].masses(50_000, rng), rng.normal(140, 2, 900)]
    table = {"m": SMOOTH["exponential"].masses(400_000, rng)}
    for data, template in (({"m": mass}, (BACKGROUND, EDGES)), ((DATA, EDGES), table)):
        result = hepad.search(data, template=template, mass="m")
        assert (result.spectrum_fit.follows_reference, discovered(result)) == (True, pytest.approx([140], abs=1))


def test_scaling_a_histogram_changes_no_significance():
    scaled = hist.Hist.new.Var(EDGES).Weight()
    scaled[...] = np.column_stack([DATA * 100, DATA * 100**2])
    result = hepad.search(scaled)
    best = result.candidates[0]
    assert "have errors of their own" in result.spectrum_fit.notes[0]
    assert best.global_z == pytest.approx(hepad.search((DATA, EDGES)).candidates[0].global_z, rel=0.01)


def test_counts_that_scatter_too_much_are_flagged():
    counts, edges = SMOOTH["exponential"].histogram(20_000, np.random.default_rng(6))
    result = hepad.search((10 * counts, edges))
    assert ("overdispersed" in result.flags, discovered(result, 3)) == (True, [])


@pytest.mark.parametrize(
    ("data", "options", "cause"),
    [
        ((DATA, EDGES), {"features": "baseline"}, "has no features"),
        ((DATA, EDGES), {"cut": "mjj > 3"}, "has no rows"),
        ((DATA, EDGES), {"range": (200, 300)}, "no event is in the range"),
        ((DATA, EDGES), {"template": (BACKGROUND, EDGES + 0.5)}, "bins differ"),
        ((DATA, EDGES), {"template": (BACKGROUND, EDGES), "weight": "w"}, "no column of weights"),
        ((DATA - BACKGROUND, EDGES), {}, "a bin is negative"),
    ],
)
def test_what_a_histogram_cannot_do_is_refused(data, options, cause):
    with pytest.raises(hepad.HepadError, match=cause):
        hepad.search(data, **options)


@pytest.mark.slow
def test_the_command_takes_histograms_and_writes_a_config_that_repeats_it(cli):
    with uproot.recreate("spectra.root") as file:
        file["data"], file["qcd"] = (DATA, EDGES), (BACKGROUND, EDGES)
    assert "name one, as spectra.root:data" in cli.refuses("search", "--input", "spectra.root", "--output", "out")
    result = cli.json("search", "--input", "spectra.root:data", "--template", "spectra.root:qcd", "--output", "out")
    again = hepad.search(hepad.SearchConfig.read("out/search.toml"))
    assert result["candidates"][0]["mass"] == again.candidates[0].mass == pytest.approx(140, abs=1)
    assert again.spectrum_fit.follows_reference
