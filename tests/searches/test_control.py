"""Cuts, control regions and stored jets in a search."""

from pathlib import Path

import numpy as np
import pytest
from support import reference, write_tree

import hepad
from hepad import HepadError, HepadWarning
from hepad.core.events import Events
from hepad.searches.inputs import read_inputs
from hepad.searches.settings import Settings
from hepad.templates.control import reweighted
from hepad.templates.template import BackgroundTable


def pairs(rows=12_000, peak=0, control_peak=0, seed=0):
    """Pairs with a falling spectrum, which is steeper where their charges are equal, and peaks at 30."""
    rng = np.random.default_rng(seed)
    product = np.r_[rng.choice([-1, 1], rows), np.full(peak, -1), np.full(control_peak, 1)]
    smooth = 10 * rng.random(rows) ** (-1 / np.where(product[:rows] > 0, 2.0, 1.5))
    first = rng.choice([-1, 1], len(product))
    columns = {"M": np.r_[smooth, rng.normal(30, 0.6, peak + control_peak)], "Q1": first, "Q2": first * product}
    return columns | {"pt": rng.exponential(20, len(product)), "x": rng.normal(size=len(product))}


def inputs_of(table, **settings):
    config = hepad.SearchConfig(table=table, mass="M", features="x", range=(12, 60), **settings)
    return read_inputs(config, Settings(config))


def events_at(mass):
    rows = len(mass)
    return Events(
        np.sort(mass), np.empty((rows, 0)), np.arange(rows, dtype=np.uint64), np.ones(rows), np.arange(rows), ()
    )


@pytest.mark.parametrize("peak", [0, 300, 50_000])
def test_weights_are_the_ratio_of_the_smooth_spectra_whatever_peak_the_data_have(peak):
    rng = np.random.default_rng(peak)
    data = np.r_[10 * rng.random(40_000) ** (-1 / 2), rng.normal(30, 0.6, peak)]
    control = reweighted(events_at(10 * rng.random(80_000) ** (-1 / 3)), np.sort(data)).between(10, 60)
    np.testing.assert_allclose(control.weights, 0.5 * (2 / 3) * control.mass / 10, rtol=0.08)


@pytest.mark.parametrize(
    "cut", ["pt > 5", "Q1 != Q2 && pt > 5", ["Q1*Q2 < 0", "pt > 5"], "(pt > 5) & (opposite == 1)"], ids=str
)
def test_the_control_region_shares_all_cuts_but_those_that_exclude_it(cut):
    table = pairs(3000)
    inputs = inputs_of(table, cut=cut, control="Q1 == Q2", define="opposite = Q1 != Q2")
    same, hard = table["Q1"] == table["Q2"], table["pt"] > 5
    assert isinstance(inputs.template, BackgroundTable)
    assert sorted(inputs.data.rows) == np.flatnonzero(~same & hard).tolist()
    assert sorted(inputs.template.events.rows) == np.flatnonzero(same & hard).tolist()
    assert inputs.template.events.weights.sum() == pytest.approx(len(inputs.data), rel=0.1)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"control": "Q1 > 5"}, "no selected row is in the control region"),
        ({"control": "pt > 100"}, "a template needs 100"),
        ({"control": "x > 0"}, "chosen by the feature 'x'"),
        ({"control": "Q1 == Q2", "template": "sidebands"}, "both a template and a control region"),
        ({"control_check": True}, "needs a control region"),
        ({"control": "Q1 == Q3"}, "no column 'Q3'"),
        ({"cut": "pt < 0"}, "no row is left after the cut 'pt < 0'"),
        ({"unit": "MeV"}, "that of stored jets"),
    ],
)
def test_faults_are_named(settings, message):
    with pytest.raises(HepadError, match=message):
        inputs_of(pairs(3000), **settings)


def test_a_histogram_cannot_be_cut():
    with pytest.raises(HepadError, match="a histogram has no rows"):
        hepad.search(np.histogram(pairs()["M"], 100, (10, 60)), cut="M > 20")


@pytest.mark.slow
def test_a_check_flags_a_peak_that_the_control_region_has_too():
    settings = {"mass": "M", "range": (15, 50), "resolution": 0.02, "control": "Q1 == Q2", "control_check": True}
    clean, faulty = (hepad.search(pairs(peak=150, control_peak=extra), **settings) for extra in (0, 150))
    assert all(abs(result.candidates[0].mass - 30) < 0.5 for result in (clean, faulty))
    assert (clean.candidates[0].flags, clean.flags) == ({}, {})
    assert max((one.global_z for one in clean.control.candidates), default=0) < 3
    assert "excess_in_control_region" in faulty.candidates[0].flags.keys() & faulty.flags.keys()
    assert faulty.to_json()["control"]["candidates"][0]["global_z"] > 5


@pytest.mark.slow
def test_a_config_with_cuts_repeats_itself_and_counts_each_event_once(cli):
    table = pairs(peak=200)
    numbers = np.arange(len(table["M"]))
    table |= {"run": 100 + numbers % 3, "luminosityBlock": 1 + numbers % 7, "event": numbers}
    Path("in").mkdir()
    for name, rows in (("a", slice(0, 7000)), ("b", slice(5000, None))):
        write_tree(f"in/{name}.root", {column: values[rows] for column, values in table.items()})
    Path("in/golden.json").write_text('{"100": [[1, 7]], "101": [[1, 5]]}')
    Path("in/search.toml").write_text(
        'input = ["a.root", "b.root"]\nmass = "half"\nrange = [8, 25]\nresolution = 0.02\ncontrol = "Q1 == Q2"\n'
        'cut = ["golden.json", "Q1 != Q2"]\n[define]\nhalf = "M / 2"\n'
    )
    outcome = cli("search", "in/search.toml", "--output", "first")
    assert "counted once" in outcome.err
    assert "The template is the control region Q1 == Q2" in outcome.out
    result = cli.json("search", next(Path("first").glob("*.toml")), "--output", "second")
    good = (table["run"] == 100) | (table["run"] == 101) & (table["luminosityBlock"] <= 5)
    assert result["cutflow"]["not a repeat"]["events"] == np.sum(good & (table["Q1"] != table["Q2"]))
    assert result["settings"]["cut"][0].startswith("luminosity mask golden.json (")
    assert result["candidates"][0]["mass"] == pytest.approx(15, abs=0.2)
    assert Path("first/result.json").read_text() == Path("second/result.json").read_text()


@pytest.mark.slow
def test_real_same_sign_pairs_as_the_background():
    path = reference("data/public/cms_dimuons.parquet")
    result = hepad.search(path, mass="M", range=(2.5, 12), resolution=0.012, cut="Q1 != Q2", control="Q1 == Q2")
    found = [one.mass for one in result.candidates if one.global_z > 5]
    assert all(np.isclose(found, known, rtol=0.01).any() for known in (3.097, 9.46))
    assert all(np.isclose([3.097, 3.686, 9.46, 10.023, 10.355], mass, rtol=0.015).any() for mass in found)


def test_other_tables_pass_the_same_cuts():
    with pytest.warns(HepadWarning, match="genWeight"):
        inputs = inputs_of(
            pairs(3000), template=(other := pairs(3000, seed=1)) | {"genWeight": other["pt"]}, cut="pt > 5"
        )
    assert len(inputs.template.events) == np.sum(other["pt"] > 5)
