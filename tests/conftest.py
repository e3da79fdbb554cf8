import json
import shutil
from typing import NamedTuple

import numpy as np
import pytest
from hypothesis import settings
from search_calibration import FEATURES, WINDOWS, background
from support import DATA, SAMPLES, jagged, lhco_rows

import hepad
from hepad.cli.main import run

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=30, database=None)
settings.load_profile("seeded")


class Outcome(NamedTuple):
    status: int
    out: str
    err: str


class Commands:
    """Runs hepad's command line in this process, in the test's own folder."""

    def __init__(self, capture, folder):
        self._capture, self._folder = capture, folder

    def __call__(self, *words):
        self._capture.readouterr()
        outcome = Outcome(run([str(word) for word in words]), *self._capture.readouterr())
        assert outcome.status == 0, outcome.err
        return outcome

    def json(self, *words):
        return json.loads(self(*words, "--json").out)

    def refuses(self, *words):
        """The one line with which the command fails, having changed no file."""
        before = self._files()
        self._capture.readouterr()
        status, (out, err) = run([str(word) for word in words]), self._capture.readouterr()
        assert (status, out, err.count("\n")) == (2, "", 1), err
        assert self._files() == before
        return err

    def _files(self):
        return {path: path.is_file() and path.read_bytes() for path in self._folder.rglob("*")}


@pytest.fixture
def cli(capfd, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return Commands(capfd, tmp_path)


@pytest.fixture(scope="session")
def rows():
    """60 simulated events in the LHC Olympics layout."""
    return lhco_rows(stop=60)


@pytest.fixture(scope="session")
def events(rows):
    return jagged(rows)


@pytest.fixture(scope="session")
def features(events):
    return hepad.dijet_features(events)


@pytest.fixture(scope="session")
def labelled():
    """4000 background and 2000 signal rows with all τN."""
    return hepad.read_table(DATA / "all_taus.parquet")


@pytest.fixture(scope="session")
def model(labelled):
    """Trained on the even rows of `labelled`."""
    seen = labelled[::2]
    return hepad.train(seen[seen.label == 1], seen[seen.label == 0], classifier=hepad.HGBDT(members=3, random_state=0))


@pytest.fixture(scope="session")
def model_file(model, tmp_path_factory):
    model.save(path := tmp_path_factory.mktemp("model") / "model.hepad")
    return path


@pytest.fixture(scope="session")
def frozen(tmp_path_factory):
    """The folder of the stored samples of format 1."""
    shutil.unpack_archive(SAMPLES / "format_1.zip", folder := tmp_path_factory.mktemp("format_1"))
    return folder


@pytest.fixture(scope="session")
def quick():
    """Settings of a search that takes a moment."""
    of_windows = {"windows": WINDOWS, "classifier": "hgbdt", "members": 3, "folds": 3}
    return {"features": FEATURES, "range": (3410, 3590), "jobs": 1} | of_windows


@pytest.fixture(scope="session")
def signal():
    rng = np.random.default_rng(1)
    peaks = {"mjj": (3500, 60), "a": (300, 15), "b": (-1, 0.15)}
    return background(2000, 2) | {name: rng.normal(*peak, 2000) for name, peak in peaks.items()}


@pytest.fixture(scope="session")
def table(signal):
    """20,000 background events, and 150 of signal at the end."""
    columns = {name: np.r_[values, signal[name][:150]] for name, values in background(20_000, 0).items()}
    return columns | {"event": np.arange(20_150, dtype=np.uint64) + np.uint64(2**63)}


@pytest.fixture(scope="session")
def found(table, quick):
    return hepad.search(table, toys=4, **quick)
