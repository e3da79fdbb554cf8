import numpy as np
import pytest
from search_calibration import background
from support import write_tree

import hepad
from hepad.features.table import IDS, open_table


@pytest.mark.parametrize(
    "names",
    [
        ("runNumber", "lumiBlock", "eventNumber"),
        ("RUN_NUMBER", "Lumi Section", "Event ID"),
        ("runNum", "lumiSec", "evtNum"),
        ("run", "lumi", "evt"),
        ("EventInfoAuxDyn.runNumber", "EventInfoAuxDyn.lumiBlock", "EventInfoAuxDyn.eventNumber"),
        ("EventInfo_runNumber", "EventInfo_lumiBlock", "EventInfo_eventNumber"),
    ],
)
def test_ids_under_other_names(names):
    with open_table({"mcEventNumber": [9]} | dict(zip(names, ([1], [2], [3]), strict=True))) as table:
        assert [values[0] for values in table.read(IDS).values()] == [1, 2, 3]
        assert table.passed_through == list(names)


def test_the_usual_name_wins_and_lookalikes_are_no_ids():
    with open_table({"eventNumber": [1], "Event": [2], "lumi": [138.0], "nEvents": [5], "trigger_run": [1]}) as table:
        assert (table.passed_through, table.read(["event"])) == (["event"], {"event": [2]})


@pytest.mark.slow
def test_a_search_takes_them_as_ids_and_passes_over_an_empty_part(tmp_path):
    table = background(6000, 0)
    numbers = np.arange(6000) // 2 + 2**60
    write_tree(tmp_path / "empty.root", {"x": np.empty(0)})
    options = {"features": "a,b", "classifier": hepad.HGBDT(members=1), "windows": [(3300, 3700)], "jobs": 1}
    folds = []
    for name in ("event", "eventNumber"):
        paths = [tmp_path / "empty.root", write_tree(tmp_path / f"{name}.root", table | {name: numbers})]
        scores = hepad.search(paths, **options).scores
        assert scores["event"].tolist() == numbers.tolist()
        folds.append(scores["fold"].tolist())
    assert folds[0] == folds[1]


def test_ids_reach_the_scores_under_their_own_names(events, model, tmp_path):
    ids = {"runNumber": np.full(5, 7, np.uint32), "eventNumber": np.arange(5, dtype=np.uint64) + 2**63}
    particles = write_tree(tmp_path / "in.root", {"cand": events[:5]} | ids)
    features = hepad.write_features(particles, tmp_path / "f.root", jobs=1).output
    for given in (particles, features):
        scores = hepad.read_table(hepad.write_scores(model, given, tmp_path / "s.root", force=True, jobs=1).output)
        assert {name: scores[name].tolist() for name in ids} == {name: ids[name].tolist() for name in ids}
        assert "event" not in scores.fields
