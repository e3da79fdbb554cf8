"""Limits from the spectrum of all events: generic peaks, few events, turn-ons, gaps, and the exports' names."""

import numpy as np
import pytest
from limit_samples import CASES
from scipy.optimize import brentq, minimize
from scipy.special import kl_div, ndtr

import hepad
from hepad import HepadError

EDGES = np.geomspace(1500, 6000, 51)


def dijet_shape(parameters):
    x = np.linspace(EDGES[:-1], EDGES[1:], 21)[1::2] / 13000
    terms = np.array([np.ones(x.shape), np.log1p(-x), np.log(x / 0.2), np.log(x / 0.2) ** 2])
    return np.exp(np.tensordot(parameters, terms, 1)).mean(axis=0) * np.diff(EDGES)


TRUTH = [6, 9, -5, -0.1]
COUNTS = np.random.default_rng(0).poisson(dijet_shape(TRUTH)).astype(float)


def generic(table=(COUNTS, EDGES), mass=3000, width=0.03, systematic=None, blind=None, **search):
    search = hepad.SearchConfig(table=table, jobs=1, **search)
    signal = [{"mass": mass, "width": width}]
    return hepad.limit(search=search, luminosity=1, signal=signal, systematic=systematic, blind=blind)


@pytest.fixture(scope="module")
def plain():
    return generic(fit="dijet").points[0]


def test_the_dijet_formula_gives_the_limits_of_a_profile_likelihood_written_apart(plain):
    signal = np.diff(ndtr((EDGES / 3000 - 1) / 0.03))

    starts = np.searchsorted(EDGES, plain.edges[:-1] * (1 - 1e-9))  # the fit joins bins far from the peak

    def profile(counts, events):
        def deviance(x):
            expected = dijet_shape(TRUTH + x / 100) + events * signal
            return 2 * kl_div(*np.add.reduceat([counts, expected], starts, axis=1)).sum()

        return minimize(deviance, np.zeros(4), jac="3-point")

    least = min(profile(COUNTS, end).fun for end in (0, plain.best_fit))
    asimov = dijet_shape(TRUTH + profile(COUNTS, 0).x / 100)
    median = brentq(lambda events: profile(asimov, events).fun - 1.96**2, 10, 1000, rtol=1e-3)
    assert plain.expected[2] == pytest.approx(median, rel=0.01)
    assert profile(COUNTS, plain.best_fit_interval[1]).fun - least == pytest.approx(1, abs=0.03)
    assert (plain.width, plain.family, plain.generated) == (0.03, "Width 3%", None)


def test_a_spurious_signal_adds_to_the_error_in_quadrature(plain):
    (point,) = generic(fit="dijet", systematic=[{"name": "bias", "spurious": 0.75}]).points
    assert point.expected[2] == pytest.approx(1.25 * plain.expected[2], rel=0.02)


def test_weighted_counts_give_the_limit_of_their_events(plain):
    bins = {"low": EDGES[:-1], "high": EDGES[1:], "count": 3 * COUNTS, "error": 3 * np.sqrt(COUNTS)}
    (point,) = generic(bins, bins="low,high,count,error", fit="dijet").points
    assert point.observed == pytest.approx(3 * plain.observed, rel=0.01)
    assert point.categories[0].observed == pytest.approx(3 * plain.categories[0].observed)


def test_the_limit_tells_the_story_of_the_search():
    peaked = COUNTS + np.round(1200 * np.diff(ndtr((EDGES / 3000 - 1) / 0.03))), EDGES
    found = hepad.search(peaked).candidates[0]
    beside, at = generic(peaked, [2700, 3000]).points
    assert 5 < found.global_z < at.local_z < 1.2 * found.local_z
    assert at.best_fit == pytest.approx(found.signal_events, abs=2 * found.signal_events_error)
    assert (beside.local_z < 2, beside.flags) == (True, {})  # the peak is a part of its background


def test_a_blind_histogram_has_about_the_same_expected_limit_with_a_peak():
    peaked = COUNTS + np.round(1200 * np.diff(ndtr((EDGES / 3000 - 1) / 0.03))), EDGES
    with_peak, without = (generic(table, blind=True).points[0] for table in (peaked, (COUNTS, EDGES)))
    assert with_peak.model.observed == pytest.approx(without.model.observed, rel=0.1)
    assert with_peak.expected == pytest.approx(generic().points[0].expected, rel=0.15)


def test_two_exports_share_only_the_names_that_the_user_gave(limit_of, small, peak):
    def names(table):
        point = limit_of(
            peak(), search={"table": table, "features": "none"}, systematic=[{"name": "lumi", "rate": 0.1}]
        )
        return {one["name"] for one in point.workspace()["measurements"][0]["config"]["parameters"]}

    first, second = names(small["table"]), names({"mjj": small["table"]["mjj"] + 1})
    assert (first & second, len(first) > 5) == ({"mu", "lumi"}, True)


@pytest.mark.slow
def test_an_empty_tail_excludes_three_events():
    """Without background and without an event, CLs is exp(−s). The asymptotic formulas would give 1.9."""
    case = CASES["empty-tail"]
    (point,) = generic({"mjj": case.data(0, [1])["m"]}, 5000, range=(500, 6000)).points
    assert point.from_toys
    assert [point.observed, point.expected[2]] == pytest.approx([-np.log(0.05)] * 2, rel=0.04)


@pytest.mark.slow
def test_a_turn_on_is_a_step_and_the_signal_beside_it_is_measured():
    case = CASES["turn-on"]
    (point,) = hepad.limit(**case.keywords(case.data(1300, [9, 25, 1]), [0])).points
    low, high = point.best_fit_interval
    assert point.best_fit == pytest.approx(1300, abs=high - low)
    assert point.expected[2] < 650


def test_rounded_masses_and_a_veto_cost_little():
    mass = 1500 + np.random.default_rng(1).exponential(300, 100_000)
    plain, rounded, vetoed = (
        generic({"mjj": stored}, 2400, 0.02, range=(1600, 4000))
        for stored in (mass, 8 * np.round(mass / 8), mass[np.abs(mass - 2150) > 50])
    )
    medians = [result.points[0].expected[2] for result in (rounded, vetoed)]
    assert medians == pytest.approx([plain.points[0].expected[2]] * 2, rel=0.15)
    assert "as after a veto" in vetoed.notes[0]


@pytest.mark.parametrize(
    ("signal", "cause"),
    [
        ({}, "either a `table` or a `width`"),
        ({"width": 3}, "0.03 for 3%"),
        ({"width": 0.03, "generated": 5}, "`generated` cannot apply"),
        ({"width": 0.03, "mass": [2000, 3000], "theory": 1}, "not as many values of `theory`"),
        ({"width": 0.03, "mass": 9000}, "too few events in and around its peak"),
        ({"width": 0.01, "mass": 2000}, "within a mask"),
    ],
)
def test_bad_generic_peaks_are_refused(signal, cause):
    search = hepad.SearchConfig(table=(COUNTS, EDGES), mask=(1900, 2100))
    with pytest.raises(HepadError, match=cause):
        hepad.limit(search=search, luminosity=1, signal=[{"mass": 3000} | signal])


def test_a_tail_that_ends_early_by_chance_is_no_cut():
    """It is an exponential in ln m, without its highest eight events."""
    mass = 200 * np.exp(-np.log(np.arange(8.5, 5000) / 5000) / 5)
    (point,) = generic({"mjj": mass}, 1500).points
    assert point.observed < 4
