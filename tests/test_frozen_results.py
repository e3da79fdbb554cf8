"""Seeded results are those of release 0.1.0, and the checkpoints that it wrote still resume."""

import json
import shutil

import pytest
import seeded_runs
from search_calibration import WINDOWS, background
from support import DATA, SAMPLES

import hepad
from hepad.core import provenance
from hepad.io.checkpoints import Checkpoints

SEARCHES = [f"search_{kind}" for kind in ("morph", "sidebands", "table", "toy_sample", "choice", "sklearn")]
REVISED = ("search_anomaly", "train_anomaly")  # AnomalyBDT has learned more kinds of signal since


@pytest.fixture(scope="module")
def released(tmp_path_factory):
    shutil.unpack_archive(SAMPLES / "results_0_1.zip", folder := tmp_path_factory.mktemp("results_0_1"))
    shutil.unpack_archive(SAMPLES / "checkpoints_0_1.zip", folder / "rounded")
    return folder


def assert_holds(found, expected, path="result"):
    """All that was there then is there now, to within rounding. There may be more."""
    if isinstance(expected, dict):
        for key, value in expected.items():
            assert_holds(found[key], value, f"{path}.{key}")
    elif isinstance(expected, list):
        assert len(found) == len(expected), path
        for k, pair in enumerate(zip(found, expected, strict=True)):
            assert_holds(*pair, f"{path}[{k}]")
    elif isinstance(expected, float):
        assert found == pytest.approx(expected, rel=1e-6, abs=1e-9), path
    else:
        assert found == expected, path


@pytest.mark.parametrize("name", [name for name in seeded_runs.RUNS if name not in ("search_sklearn", *REVISED)])
def test_results(released, tmp_path, name):
    found, expected = seeded_runs.run(name, tmp_path), json.loads((released / name / "expected.json").read_text())
    if name.startswith("search"):
        # The card now states the workspace's likelihood, which is frozen. A search without toys now has a p-value.
        expected.pop("datacard", None)
        flags = set(expected.pop("flags")) - (set() if expected["toys"] else {"too_few_toys"})
        assert set(found["flags"]) - {"unconfirmed_window"} == flags
    assert_holds(found, expected)


def resumed(name, folder, monkeypatch, **options):
    """Checkpoints belong to the libraries that made them, so this run claims to have those."""
    stored = json.loads(next(folder.glob("*/*.json")).read_text())
    monkeypatch.setattr(provenance, "_versions", lambda: stored["versions"] | {"hepad": "9.9"})

    def put(store, key, result, **_):
        assert store._folder.name == "evidence_toys", "a finished piece was computed again"  # that release had none
        return result

    monkeypatch.setattr(Checkpoints, "put", put)
    return seeded_runs.run(name, folder, **options), json.loads((folder / "expected.json").read_text())


@pytest.mark.parametrize("name", SEARCHES)
@pytest.mark.slow
def test_a_searchs_checkpoints_resume(released, name, monkeypatch):
    found, expected = resumed(name, released / "rounded" / name, monkeypatch, is_rounded=True)
    assert found["toys"]["largest_z"] == expected["largest_z"]


def test_work_of_an_earlier_recipe_is_not_resumed(tmp_path, monkeypatch, quick):
    """Toys of a weaker classifier would make the data of a stronger one look significant."""
    config, tables = tmp_path / "study.toml", dict.fromkeys(("background", "signal"), DATA / "all_taus.parquet")
    config.write_text(seeded_runs.STUDY.replace("repeats = 2", 'repeats = 1\nclassifier = "anomaly"'))
    table, counts = background(4000, 0), []
    for revision in (1, 2, 2):
        monkeypatch.setattr(hepad.AnomalyBDT, "_revision", revision)
        options = quick | {"classifier": "anomaly", "members": 1, "windows": WINDOWS[1:2], "folds": 2}
        hepad.search(table, output=tmp_path / "search", toys=1, **options)
        hepad.study(config, tables=tables, output=tmp_path / "study", jobs=1)
        counts.append([len(list(tmp_path.glob(pattern))) for pattern in ("search/toys/*", "study/points/*")])
    assert counts == [[1, 2], [2, 4], [2, 4]]


def test_a_studys_checkpoints_resume(released, monkeypatch):
    assert_holds(*resumed("study", released / "study", monkeypatch))
