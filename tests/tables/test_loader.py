"""Every command gets the same rows from the same files."""

import json

import numpy as np
import pandas as pd
import pytest

import hepad
from hepad import HepadWarning
from hepad.core.regions import SignalRegion
from hepad.features.preparation import Preparation
from hepad.tables.cutflow import cutflow_of
from hepad.tables.loader import load
from hepad.tables.selection import TableRequest, select
from hepad.tables.weights import Weighting


def events(rng, rows, first_event=0):
    return pd.DataFrame(
        {
            "run": np.full(rows, 7),
            "event": first_event + np.arange(rows),
            "mjj": 3000 + rng.exponential(400, rows),
            "x": rng.normal(size=rows),
            "y": rng.normal(size=rows),
            "w": rng.normal(1, 0.5, rows),
            "selected": rng.random(rows) < 0.9,
        }
    )


@pytest.mark.parametrize("seed", range(20))
def test_rows_weights_and_cut_flow_equal_those_of_pandas(seed):
    rng = np.random.default_rng(seed)
    pool = events(rng, 300)
    frames = [pool.sample(rows, replace=True, random_state=rng) for rows in rng.integers(100, 200, rng.integers(1, 4))]
    request = TableRequest(
        preparation=Preparation.of("x > -1"),
        features=["y", "x"],
        window=SignalRegion(3100, 3900),
        weighting=Weighting("w"),
        is_data=True,
    )
    with pytest.warns(HepadWarning, match="counted once"):
        table = load([select(frame, request) for frame in frames])

    steps = [pd.concat(frames, ignore_index=True)]
    for condition in ("selected", "x > -1", "3100 < mjj < 3900"):
        steps.append(steps[-1].query(condition))
    steps.append(steps[-1].drop_duplicates())
    np.testing.assert_array_equal(table.rows, steps[-1].index)
    np.testing.assert_array_equal(table.X, steps[-1][["y", "x"]])
    np.testing.assert_array_equal(table.weights, steps[-1].w)
    np.testing.assert_array_equal(table.groups, np.arange(len(table.X)))
    expected = [(len(step), step.w.sum(), (step.w**2).sum()) for step in steps]
    np.testing.assert_allclose(list(cutflow_of(table.inputs).steps.values()), expected)


@pytest.mark.parametrize("unknown", ["run", "event", "mjj"])
def test_no_row_is_dropped_unless_it_is_the_same_event_for_certain(unknown):
    frame = events(np.random.default_rng(0), 200).drop(columns=[unknown, "selected"])
    table = load([select(frame, TableRequest(features=["x", "y"], is_data=True)) for _ in range(2)])
    assert table.groups.tolist() == [*range(200), *range(200)]


def test_all_commands_agree_on_the_rows_of_the_same_files(cli):
    rng = np.random.default_rng(0)
    data = events(rng, 3000).drop(columns="w").assign(label=rng.random(3000) < 0.1)
    data.to_parquet("data.parquet")
    data[:300].to_parquet("overlap.parquet")
    events(rng, 3000, first_event=3000).drop(columns="w").to_parquet("template.parquet")
    expected = len(data.query("selected and x > -1"))
    cut = ("--cut", "x > -1")

    with pytest.warns(HepadWarning, match="counted once"):
        searched = hepad.search(["data.parquet", "overlap.parquet"], features="none", cut="x > -1", jobs=1)
    assert searched.cutflow.steps["not a repeat"].events == expected
    inputs = ("--data", "data.parquet", "overlap.parquet", "--template", "template.parquet")
    cli("train", *inputs, "--features", "x,y", "--members", 1, "--no-window", *cut, "--output", "model.hepad")
    trained = hepad.load_model("model.hepad").provenance["data"]["cutflow"]
    assert trained["not a repeat"]["events"] == expected

    assert hepad.read_table("data.parquet", cut="x > -1").selected.to_numpy().sum() == expected
    with pytest.warns(HepadWarning, match="trained on"):
        scored = hepad.write_scores("model.hepad", "data.parquet", "scores.root", cut="x > -1", jobs=1)
    assert scored.cutflow.steps["trigger"].events == expected
    cli("split", "--input", "data.parquet", "--no-window", "--inject", 10, *cut, "--output", "parts")
    assert sum(len(hepad.read_table(f"parts/{name}.root")) for name in ("data", "template", "test")) == expected
    evaluated = json.loads(cli("evaluate", "--input", "scores.root", "--no-window", "--json").out)
    assert evaluated["curves"]["score"]["cutflow"]["scored"]["events"] == expected
