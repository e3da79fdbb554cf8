"""The test of a candidate on other data."""

import json
import shutil
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.special import ndtr
from support import SAMPLES

import hepad


def year(seed, signal=80, rows=8000):
    rng = np.random.default_rng(seed)
    mass = np.r_[2500 * (1 + rng.pareto(5, rows)), rng.normal(3500, 105, signal)]
    x = np.r_[rng.normal(0, 1, rows), rng.normal(2.3, 0.1, signal)]
    return {"mjj": mass, "x": x, "good": rng.random(len(x)) < 0.9}


def searched(table, **more):
    return hepad.search(table, **{"features": "x", "range": (3300, 3700), "resolution": 0.03, "jobs": 1} | more)


@pytest.fixture(scope="module")
def first():
    return searched(year(0), cut="good")


def test_the_frozen_peak_is_measured_with_the_cuts_of_the_search(first):
    table = year(1, signal=160)
    second = hepad.confirm(first, table)
    assert f"{second.local_z:.1f}σ" in second._repr_html_()
    low, high = first.candidates[0].region["x"]
    is_inside = table["good"] & (table["x"] >= low) & (table["x"] <= (high or np.inf))
    assert second.signal_events == pytest.approx(is_inside[8000:].sum(), abs=second.signal_events_error)
    assert (second.trusted, second.candidate) == (True, first.candidates[0])
    assert second.local_p == ndtr(-second.local_z) < 1e-9
    assert second.spectrum.counts.sum() == np.histogram(table["mjj"][is_inside], second.spectrum.edges)[0].sum()
    assert hepad.confirm(first, table, cut="mjj > 0").signal_events > second.signal_events


def test_without_a_signal_the_yield_and_the_significance_average_0(first):
    tests = [hepad.confirm(first, year(seed, signal=0)) for seed in range(1, 13)]
    z = np.array([test.local_z for test in tests])
    assert abs(z.mean()) < 0.7
    assert 0.5 < z.std() < 1.5
    assert np.corrcoef(z, [test.signal_events for test in tests])[0, 1] > 0.95
    assert min(test.signal_events for test in tests) < -1


def test_a_veto_that_other_data_share_is_flagged_again(first):
    table = year(2, signal=0, rows=60_000)
    is_vetoed = (table["x"] < 2) & (np.random.default_rng(0).random(60_000) < 0.7) & (abs(table["mjj"] - 3500) < 130)
    second = hepad.confirm(first, {name: values[~is_vetoed] for name, values in table.items()})
    assert second.local_z > 3
    assert "own_spectrum" in second.flags


def test_a_doubt_that_the_new_data_cannot_test_stays(first):
    doubted = replace(first.candidates[0], flags={"in_simulation": "it has this peak too", "edge": "a step fits"})
    second = hepad.confirm(replace(first, candidates=(doubted,)), year(1))
    assert second.flags == {"in_simulation": "in the search, it has this peak too"}


def test_rows_that_the_search_saw_are_refused_by_their_values(first):
    old, new = pd.DataFrame(year(0)), pd.DataFrame(year(1))
    with pytest.raises(hepad.HepadError, match="3 of its rows have the values of rows that the search saw"):
        hepad.confirm(first, pd.concat([new, old[old.good][:3].astype({"mjj": "float32"})]))
    unseen = old[~old.good].assign(good=True)
    assert hepad.confirm(first, pd.concat([new, unseen])).trusted


def test_events_that_the_search_saw_are_refused_by_their_ids_whatever_their_values():
    def numbered(seed, run):
        return year(seed) | {"run": np.full(8080, run), "event": np.arange(8080)}

    first = searched(numbered(0, run=1))
    with pytest.raises(hepad.HepadError, match="8,080 of its events have ids that the search saw"):
        hepad.confirm(first, numbered(1, run=1))
    assert hepad.confirm(first, numbered(1, run=2)).local_z > 5


def masses(seed, rows=20_000):
    rng = np.random.default_rng(seed)
    return np.r_[100 + rng.exponential(30, rows), rng.normal(125, 2, rows // 40)]


def test_masses_that_agree_by_chance_are_told_from_those_that_were_seen():
    first = hepad.search({"m": masses(0).round(3)}, mass="m", range=(110, 160))
    assert hepad.confirm(first, {"m": masses(1).round(3)}).signal_events == pytest.approx(500, abs=150)
    with pytest.raises(hepad.HepadError, match="values of rows that the search saw"):
        hepad.confirm(first, {"m": np.r_[masses(1), masses(0)[:3000]].round(3)})


def test_a_histogram_is_tested_unless_it_is_that_of_the_search():
    old, new = (np.histogram(masses(seed), 60, (100, 160)) for seed in (0, 1))
    first = hepad.search(old)
    with pytest.warns(hepad.HepadWarning, match="a histogram has no rows"):
        assert hepad.confirm(first, new).local_z > 5
    with pytest.raises(hepad.HepadError, match="the very counts"):
        hepad.confirm(first, old)


@pytest.mark.parametrize(
    ("table", "keywords", "message"),
    [
        (year(1), {"candidate": 0}, "no candidate 0; give `candidate=` from 1 to"),
        (year(1) | {"x": np.linspace(-2, -1, 8080)}, {}, "too few of the candidate's kind of events"),
        (np.histogram(year(1)["mjj"], 50), {}, "a histogram has no features"),
        ({"mjj": year(1)["mjj"], "good": year(1)["good"]}, {}, "'x'"),
    ],
)
def test_what_cannot_be_tested_gets_one_line(first, table, keywords, message):
    with pytest.raises(hepad.HepadError, match=message):
        hepad.confirm(first, table, **keywords)


def test_a_stored_test_of_format_1_opens_whole(tmp_path):
    shutil.unpack_archive(SAMPLES / "confirmation_1.zip", tmp_path)
    loaded = hepad.load_result(tmp_path)
    assert loaded.to_json() == json.loads((tmp_path / "result.json").read_text())
    assert (round(loaded.local_z, 2), round(loaded.signal_events, 1)) == (10.46, 69.1)
    assert (list(loaded.candidate.region), loaded.checks[0].passed) == (["x"], True)


@pytest.mark.slow
def test_the_command_writes_a_folder_that_loads_and_spares_the_search(first, tmp_path, cli):
    first.write(tmp_path / "search")
    pd.DataFrame(year(1)).to_parquet(tmp_path / "next.parquet")
    words = ["confirm", "search", "--input", "next.parquet", "--output"]
    printed = cli(*words, "test").out
    stored = json.loads((tmp_path / "test" / "result.json").read_text())
    assert stored["local_z"] == pytest.approx(hepad.confirm(first, year(1)).local_z)
    assert f"{stored['local_z']:.1f} sigma" in printed
    assert "own_spectrum" in (tmp_path / "test" / "report.html").read_text()
    loaded = hepad.load_result(tmp_path / "test")
    assert (loaded.signal_events, loaded.candidate) == (stored["signal_events"], first.candidates[0])
    assert "it holds a search" in cli.refuses(*words, "search", "--force")
    assert "no result of a search" in cli.refuses("confirm", "test", *words[2:], "again")
