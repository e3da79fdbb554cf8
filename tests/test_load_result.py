"""A written search or limit comes back whole, whichever release wrote it."""

import json
import shutil
from dataclasses import replace

import numpy as np
import pytest
from search_calibration import background
from support import SAMPLES

import hepad
from hepad.stats.profile import Likelihood

OLD_SEARCHES = ["0.1.0/search", "0.1.0/blind", "0.2.0/search", "0.2.0/blind", "0.2.0/no_windows", "0.2.0/histogram"]
OLD_LIMITS = ["0.2.0/limit", "0.2.0/blind_limit", "0.2.0/limit_with_cut"]


@pytest.fixture
def old(tmp_path):
    shutil.unpack_archive(SAMPLES / "result_folders.zip", tmp_path / "old")
    return tmp_path / "old"


def numbers_in(folder):
    (path,) = [path for path in (folder / "result.json", folder / "limit.json") if path.exists()]
    return path


def edit(folder, change):
    numbers = json.loads(numbers_in(folder).read_text())
    change(numbers)
    numbers_in(folder).write_text(json.dumps(numbers))
    return numbers


def assert_holds(found, stored, path=""):
    if isinstance(stored, dict):
        for key, value in stored.items():
            assert_holds(found[key], value, f"{path}.{key}")
    elif isinstance(stored, list):
        for pair in zip(found, stored, strict=True):
            assert_holds(*pair, path)
    elif isinstance(stored, float):
        assert found == pytest.approx(stored, rel=1e-9), path
    else:
        assert found == stored, path


def assert_comes_back(result, folder, monkeypatch):
    """The loaded result writes the same bytes, figures included, and fits no model to do so."""
    paths = result.write(folder / "first")
    monkeypatch.delattr(Likelihood, "deviance")
    loaded = hepad.load_result(folder / "first")
    assert (type(loaded), repr(loaded), loaded.labels) == (type(result), repr(result), result.labels)
    assert replace(loaded).to_json() == result.to_json()  # from its fields, and not from the stored file
    for first, second in zip(paths, loaded.write(folder / "second"), strict=True):
        assert first.name == second.name
        assert first.suffix == ".root" or first.read_bytes() == second.read_bytes(), first.name
    return loaded


@pytest.mark.slow
def test_a_search_with_windows_comes_back(table, quick, signal, tmp_path, monkeypatch):
    labels = {"labels": {"a": "α_{1} [mm]"}, "experiment": "Test", "luminosity": 3}
    options = quick | labels | {"members": 1, "toys": 1, "signal": signal, "strengths": [2], "repeats": 1}
    result = hepad.search(table, **options)
    loaded = assert_comes_back(result, tmp_path, monkeypatch)
    assert any(window is loaded.best for window in loaded.windows)
    assert list(loaded.scores) == list(result.scores)
    for name, values in result.scores.items():
        np.testing.assert_array_equal(loaded.scores[name], values, strict=True)


@pytest.mark.slow
@pytest.mark.parametrize("blind", [False, True])
def test_a_search_without_windows_is_complete_and_comes_back(table, tmp_path, monkeypatch, blind):
    result = hepad.search(table, features="a,b", range=(3300, 3700), resolution=0.02, blind=blind, jobs=1)
    loaded = assert_comes_back(result, tmp_path, monkeypatch)
    figures = {"reach"} if blind else {"inclusive", "evidence", "inputs_1", "peak_1", "outside_1", "region_1"}
    assert {path.stem for path in (tmp_path / "first").glob("*.pdf")} == figures
    page = (tmp_path / "first/report.html").read_text("utf-8").partition("To repeat")[0]
    assert ("best window" in page, "Checks of the windows" in page) == (False, False)
    assert [loaded.to_json()[key] for key in ("windows", "best", "global_p")] == [[], None, None]
    for export in (loaded.workspace, loaded.datacard):
        with pytest.raises(hepad.HepadError, match=r"without windows .* --scan 3100 3900 100 400, .* windows=\["):
            export()


@pytest.mark.slow
def test_a_limit_comes_back(signal, quick, tmp_path, monkeypatch):
    data = background(6000, 0)
    options = {"features": "a,b", "windows": [(3300, 3700)], "members": 1, "folds": 2, "efficiencies": [0.03]}
    result = hepad.limit(
        search=hepad.SearchConfig(table=data, **quick | options, experiment="Test"),
        signal=[{"table": signal, "mass": 3500, "generated": 4000, "theory": 50}],
        systematic=[{"name": "luminosity", "rate": 0.05}],
        luminosity=10,
        jobs=1,
    )
    (point,) = assert_comes_back(result, tmp_path, monkeypatch).points
    assert len(point.categories) == 4
    np.testing.assert_array_equal(point.folds.score(data)["tail"], result.points[0].folds.score(data)["tail"])


@pytest.mark.parametrize("name", OLD_SEARCHES + OLD_LIMITS)
def test_each_stored_field_of_an_earlier_release_is_in_the_record(old, name):
    stored, result = json.loads(numbers_in(old / name).read_text()), hepad.load_result(old / name)
    assert result.to_json() == stored
    assert_holds(replace(result).to_json(), stored)


@pytest.mark.slow
@pytest.mark.parametrize("name", OLD_SEARCHES + OLD_LIMITS)
def test_a_folder_of_an_earlier_release_is_written_again(old, tmp_path, name):
    result = hepad.load_result(old / name)
    result.write(new := tmp_path / "new")
    assert {path.relative_to(old / name) for path in (old / name).rglob("*")} <= {
        path.relative_to(new) for path in new.rglob("*")
    }
    assert numbers_in(new).read_bytes() == numbers_in(old / name).read_bytes()
    assert hepad.load_result(new).labels == result.labels
    assert ("sought no candidates" in (new / "report.html").read_text("utf-8")) == name.startswith("0.1.0")


@pytest.mark.parametrize("name", OLD_LIMITS)
def test_the_models_of_0_2_give_their_stored_limits(old, name):
    for point in hepad.load_result(old / name).points:
        assert_holds(point.workspace(), json.loads((old / name / "fits" / point.name / "workspace.json").read_text()))
        assert point.model.expected_limit() == pytest.approx(point.fixed_efficiency["expected"][2], rel=1e-4)


def test_what_0_2_kept_beside_its_numbers_is_found(old):
    search, histogram = (hepad.load_result(old / "0.2.0" / name) for name in ("search", "histogram"))
    assert vars(search.labels) == {
        "experiment": "Frozen",
        "luminosity": 10,
        "sqrt_s": 13600,
        "columns": {"a": "α_{1} [mm]"},
        "in_gev": True,
    }
    assert (type(search.control), len(search.scores["entry"])) == (hepad.SearchResult, 4060)
    assert (histogram.mass, histogram.scores) == ("Pair mass", None)


def test_what_0_1_did_not_store_is_said_in_one_line(old, caplog):
    result = hepad.load_result(old / "0.1.0/search")
    (line,) = caplog.messages
    assert "0.1.0 stored no candidates" in line
    assert (result.range, result.candidates, result.best.window) == ((2900, 3700), (), (3300, 3700))


def test_a_range_of_nan_is_told_from_an_open_one(old):
    result = hepad.load_result(folder := old / "0.2.0/no_windows")
    assert np.isnan(result.candidates[0].region["a"]).all()
    candidate = replace(result.candidates[0], other_region={"a": (None, None), "b": (np.nan, np.nan)})
    numbers_in(folder).write_text(json.dumps(replace(result, candidates=(candidate,)).to_json()))
    assert str(hepad.load_result(folder).candidates[0].other_region) == "{'a': (None, None), 'b': (nan, nan)}"


def test_null_in_the_place_of_a_float_is_nan(old):
    edit(folder := old / "0.2.0/limit", lambda numbers: numbers["points"][1].update(five_sigma=None))
    assert [np.isnan(point.five_sigma) for point in hepad.load_result(folder).points] == [False, True]


def test_fields_that_the_records_lack_are_reachable_and_written_back(old, tmp_path):
    def add(numbers):
        numbers["retired"] = [1, 2]
        numbers["candidates"][0]["rival"] = {"gain": 3.5}

    stored = edit(folder := old / "0.2.0/histogram", add)
    result = hepad.load_result(folder)
    result.to_json().clear()  # which is a copy
    assert result.to_json()["candidates"][0]["rival"] == {"gain": 3.5}
    result.write(tmp_path / "new")
    assert json.loads((tmp_path / "new/result.json").read_text()) == stored


def refusal(folder):
    with pytest.raises(hepad.HepadError) as error:
        hepad.load_result(folder)
    assert "\n" not in str(error.value)
    return str(error.value)


@pytest.mark.parametrize(
    ("name", "change", "words"),
    [
        ("search", lambda n: n.update(format=99), "a newer hepad wrote it, in format 99"),
        ("search", lambda n: n.update(kind="study"), "no result of a search or a limit"),
        ("search", lambda n: n.clear(), "no result of a search or a limit"),
        ("search", lambda n: n.pop("cutflow"), "it lacks 'cutflow'"),
        ("search", lambda n: n["candidates"][0].update(mass="heavy"), "candidates.0.mass"),
        ("search", lambda n: n["spectrum_fit"].update(edges=3), "spectrum_fit.edges"),
        ("search", lambda n: n["spectrum_fit"].update(edges=["a"]), "spectrum_fit.edges"),
        ("limit", lambda n: n["points"][0].pop("expected"), "points.0.expected"),
        ("limit", lambda n: n["points"][0].update(name="a/b"), "cannot name the folder"),
    ],
)
def test_faulty_numbers_are_refused(old, name, change, words):
    edit(folder := old / "0.2.0" / name, change)
    assert refusal(folder).startswith(f"{numbers_in(folder)}: ")
    assert words in refusal(folder)


@pytest.mark.parametrize(
    "file",
    [
        "search/result.json",
        "search/scores.root",
        "histogram/histograms.root",
        "limit/fits/3500/workspace.json",
        "limit_with_cut/models/window_3300_3700/folds.zip",
    ],
)
def test_a_truncated_file_is_named(old, file):
    path = old / "0.2.0" / file
    path.write_bytes(path.read_bytes()[:300])
    assert refusal(old / "0.2.0" / file.partition("/")[0]).startswith(f"{path}: it is truncated or damaged")


def test_a_folder_needs_one_result(old):
    assert "no such folder" in refusal(old / "gone")
    assert "neither result.json nor limit.json" in refusal(old)
    shutil.copy(old / "0.2.0/search/result.json", folder := old / "0.2.0/limit")
    assert "both a search and a limit" in refusal(folder)
    assert len(hepad.load_result(folder / "limit.json").points) == 2


def test_missing_scores_are_warned_of(old):
    (old / "0.2.0/search/scores.root").unlink()
    with pytest.warns(hepad.HepadWarning, match="scores.root: it is missing"):
        assert hepad.load_result(old / "0.2.0/search").scores is None
