"""Seeded results are those of release 0.1.0."""

import json
import shutil

import pytest
import seeded_runs
from support import SAMPLES

# AnomalyBDT has learned more kinds of signal since, and a blind search no longer counts the data's events.
REVISED = ("search_anomaly", "train_anomaly", "search_blind")


@pytest.fixture(scope="module")
def released(tmp_path_factory):
    shutil.unpack_archive(SAMPLES / "results_0_1.zip", folder := tmp_path_factory.mktemp("results_0_1"))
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
    elif isinstance(expected, float) and path.startswith("result.spectrum.fit."):
        # The dijet formula is now integrated over each bin, and no longer taken at its centre.
        assert found == pytest.approx(expected, rel=2e-3, abs=2e-3), path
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
