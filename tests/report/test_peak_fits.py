"""The figures and tables of the spectrum's fits. The records are made by hand, so no tuning of the fit moves them."""

from dataclasses import replace

import hist
import numpy as np
import pytest
import uproot
from scipy.special import ndtr

import hepad
from hepad.report.candidates import candidate_rows
from hepad.report.peak_fits import MOST_FITS, shown_fits
from hepad.report.sentences import assumptions
from hepad.report.shown_bins import ShownBins

EDGES = np.linspace(100, 200, 401)
BACKGROUND = np.full(400, 50.0)
PEAK = 400 * np.diff(ndtr((EDGES - 140) / 2))
TRIED = hepad.BackgroundTried("smooth", 110, 185, 3.2, 41.5, 40.0, 0.41, 1.3)
FIT = hepad.PeakFit(
    mass=140.0,
    expected=hepad.Curve(40, (BACKGROUND + PEAK)[40:340]),
    background=hepad.Curve(40, BACKGROUND[40:340]),
    chosen=TRIED,
    others_tried=(replace(TRIED, family="<i>other", error_factor=np.inf),),
    rivals={"edge": hepad.Curve(10, np.full(200, 57.0))},
    biases=(hepad.Bias("power law with 2 parameters", 0.3, 100, -0.12, 0.1),),
)
CHECKS = (hepad.Check.at_least("edge", -2.5, 1), hepad.Check.at_least("end_of_data", np.inf, 1.5))
CANDIDATE = hepad.Candidate(
    mass=140.0, width=2, signal_events=400, local_z=7.25, global_p=1e-9, checks=CHECKS, flags={"edge": "a step fits"}
)
SPECTRUM = hepad.SpectrumFit(
    edges=EDGES,
    counts=BACKGROUND + PEAK,
    expected=BACKGROUND + PEAK,
    background=BACKGROUND,
    dispersion=np.ones(400),
    peaks=(),
    breaks=(("threshold", 105.0),),
    follows_reference=False,
    notes=(),
    fits=(FIT,),
)


@pytest.fixture(scope="module")
def result():
    searched = hepad.search((BACKGROUND[::10], EDGES[::10]))
    return replace(searched, candidates=(CANDIDATE,), spectrum_fit=SPECTRUM)


def lines_of(axes):
    return {line.get_label(): line.get_xydata() for line in axes.lines}


def test_a_failed_check_has_its_rival_beside_the_peak(result):
    lines = lines_of(hepad.plot.search(result)["fit_1"].axes[0])
    assert lines["Rival: edge"][:, 1] == pytest.approx(57 / 0.25)
    assert lines["Fit"][lines["Fit"][:, 1].argmax(), 0] == pytest.approx(140, abs=0.2)


def test_the_report_has_the_tables_and_comes_back_the_same(result, tmp_path):
    result.write(tmp_path / "first")
    page = (tmp_path / "first/report.html").read_text("utf-8")
    for text in ("7.2σ local, 6.0σ global, flagged", "<td>-2.5</td><td>≥ 1</td><td>FAILED</td>", "&lt;i&gt;other"):
        assert text in page
    assert "-0.12 ± 0.10" in page
    with uproot.open(tmp_path / "first/histograms.root") as file:
        assert file["fit_1/rival_edge"].axis().edges() == pytest.approx(EDGES[10:211])

    loaded = hepad.load_result(tmp_path / "first")
    assert [check.passed for check in loaded.candidates[0].checks] == [False, True]
    assert replace(loaded).to_json() == result.to_json()
    loaded.write(tmp_path / "second")
    assert (tmp_path / "second/report.html").read_text("utf-8") == page


def test_the_first_fit_is_drawn_and_a_bounded_number_of_significant_ones(result):
    def drawn(global_p):
        masses = 140.0 + np.arange(15)
        candidates = tuple(replace(CANDIDATE, mass=mass, log_p=np.log(global_p)) for mass in masses)
        fits = tuple(replace(FIT, mass=mass, biases=()) for mass in masses)
        return len(shown_fits(replace(result, candidates=candidates, spectrum_fit=replace(SPECTRUM, fits=fits))))

    assert (drawn(0.5), drawn(1e-5)) == (1, MOST_FITS)


def test_masked_bins_are_neither_drawn_nor_joined_with_others(result):
    counts = SPECTRUM.counts.copy()
    counts[301:318] = 1e6
    spectrum = replace(SPECTRUM, counts=counts, unused=tuple(range(301, 318)))
    shown = ShownBins.of(spectrum, hepad.Curve(0, spectrum.expected), 30, [])
    assert {301, 318} <= set(shown.ends)
    assert shown.pulls == pytest.approx(0, abs=1e-5)
    figures = hepad.plot.search(replace(result, spectrum_fit=spectrum))
    assert figures["inclusive"].axes[0].get_ylim()[1] < 1000


def test_subtracted_data_keep_their_negative_bins_and_their_errors(result):
    spectrum = replace(SPECTRUM, counts=PEAK - 10, expected=PEAK, offset=np.full(400, 10_000.0), fits=())
    shown = ShownBins.of(spectrum, hepad.Curve(0, spectrum.expected), 1000, [])
    assert shown.errors == pytest.approx(100, rel=0.02)
    assert shown.pulls == pytest.approx(-0.1, rel=0.02)
    assert hepad.plot.search(replace(result, spectrum_fit=spectrum))["inclusive"].axes[0].get_ylim()[0] < -40


def test_local_z_has_a_column_only_if_a_candidate_has_one(result):
    without = replace(CANDIDATE, local_z=None)
    rows = list(candidate_rows(replace(result, candidates=(CANDIDATE, without))))
    assert [row[3] for row in rows] == ["Local Z", "7.2", "-"]
    assert "Local Z" not in next(candidate_rows(replace(result, candidates=(without,))))


def test_the_assumptions_name_the_background_that_was_fitted(result):
    assert "is smooth" in next(assumptions(result))
    assert "dijet formula" in next(assumptions(hepad.search((BACKGROUND, EDGES), fit="dijet", sqrt_s=900, blind=True)))


def test_the_title_of_a_histograms_axis_gives_the_unit():
    histogram = hist.Hist.new.Reg(40, 100, 200, label="m_{γγ} [GeV]").Double()
    histogram[...] = BACKGROUND[::10]
    assert hepad.plot.search(hepad.search(histogram))["inclusive"].axes[0].get_ylabel() == "Events / GeV"
