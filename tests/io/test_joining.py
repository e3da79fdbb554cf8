"""`read_table` and the commands join files in one way."""

from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import DATA, assert_same_columns, write_tree

import hepad
from hepad import HepadError, HepadWarning, read_table
from hepad.io.joining import joined_tables

FEATURES = dict.fromkeys(["light_mass", "delta_mass", "light_tau21_b1", "heavy_tau21_b1"], 0.4321)


@pytest.fixture(params=["read_table", "write_scores"])
def join(request, model, tmp_path, monkeypatch):
    """Saves each dict of columns as a file, beside the features that the model needs, and joins the files."""
    monkeypatch.chdir(tmp_path)

    def run(*tables):
        for index, columns in enumerate(tables):
            pd.DataFrame(columns).assign(**FEATURES).to_parquet(f"{index}.parquet")
        if request.param == "read_table":
            return read_table("*.parquet")
        return read_table(hepad.write_scores(model, "*.parquet", "out.root", jobs=1).output)

    return run


@pytest.mark.parametrize(
    ("first", "second", "cause"),
    [
        (np.int32([-5]), np.uint64([7]), "-5 does not fit uint64"),
        (np.int64([2**53 + 1]), np.float64([7]), "9007199254740993 does not fit float64"),
    ],
)
def test_an_id_is_never_changed(join, first, second, cause):
    with pytest.raises(HepadError, match=rf"0\.parquet: .* 'event' .*{cause}"):
        join({"event": first}, {"event": second})


@pytest.mark.parametrize("empty", [{"event": np.float64([])}, {"event": np.array([], object)}, {"other": []}])
def test_a_part_without_rows_decides_neither_types_nor_columns(join, empty):
    table = join(empty, {"event": [2**53 + 1], "weight": [2.0]}, empty)
    assert table[["event", "weight"]].tolist() == [{"event": 2**53 + 1, "weight": 2}]


def test_a_column_that_a_file_lacks_is_reported(join):
    with pytest.warns(HepadWarning, match=r"lack the columns weight, .*1\.parquet has no 'weight'"):
        assert "weight" not in join({"event": [1], "weight": [2.0]}, {"event": [2]}).fields


COLUMNS = st.tuples(
    st.lists(st.sampled_from([0, 1, -5, 255, 2**24 + 1, 2**53 + 1, 2**63 - 1, -(2**63)]), max_size=3),
    st.sampled_from(["?", "i1", "u1", "i4", "u4", "i8", "u8", "f4", "f8"]),
)


@given(st.lists(COLUMNS, min_size=1, max_size=3))
def test_joined_values_are_exact_or_refused(columns):
    parts = [np.array(values, np.int64).astype(kind) for values, kind in columns]
    values, refusal = [value for part in parts for value in part.tolist()], None
    try:
        assert joined_tables([("file", {"x": part}) for part in parts])["x"].tolist() == values
    except HepadError as error:
        refusal = error
    # Only a 64-bit integer can stand in the way: one beside floats, or an unsigned one beside a negative number.
    may_be_refused = max(map(abs, values), default=0) > 2**53 or (min(values, default=0) < 0 and "u8" in str(columns))
    assert refusal is None or may_be_refused


def test_an_untyped_column_holds_no_numbers(tmp_path):
    pq.write_table(pa.table({"x": pa.nulls(2), "y": [1, 2]}), tmp_path / "t")
    np.testing.assert_array_equal(read_table(tmp_path / "t").x, [np.nan, np.nan])
    pq.write_table(pa.table({"x": pa.nulls(0)}), tmp_path / "t")
    assert len(read_table(tmp_path / "t")) == 0


def test_a_file_without_events_needs_no_particles(events, features, model, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    empty = write_tree("a.root", {"run": np.uint32([]), "MET_pt": np.float32([])})
    full = write_tree("b.root", {"PFCands": events[:5], "event": np.arange(5), "MET_phi": np.ones(5)})
    for keep in ([], ["MET_phi"]):
        written = hepad.write_features([empty, full], "f.root", keep=keep, force=True, jobs=1)
        table = read_table("f.root")
        assert_same_columns(table, features[:5], rtol=1e-6)
        assert (table.event.tolist(), table.source.tolist()) == ([0, 1, 2, 3, 4], [1] * 5)
        assert [source["rows"] for source in written.provenance["sources"]] == [0, 5]
        assert list(written.cutflow.steps) == ["all", "two jets", "trigger", "signal region"]
    assert hepad.write_scores(model, [empty, full], "s.root", copy_branches=True, jobs=1).rows == 5
    assert hepad.write_features(empty, "alone.root", jobs=1).rows == 0
    assert set(read_table("alone.root").fields) >= set(features.fields)
    with pytest.raises(HepadError, match=r"a\.root: it has no column 'typo'"):
        hepad.write_features(empty, "typo.root", keep=["typo"], jobs=1)


@pytest.mark.slow
def test_every_command_passes_over_an_untyped_part(cli):
    pq.write_table(pa.table({"mjj": pa.nulls(0)}), "empty.parquet")
    results = []
    for extra in ([], ["empty.parquet"]):
        cli("split", "--input", *extra, DATA / "all_taus.parquet", "--inject", 300, "--output", ".", "--force")
        sides = ["--data", *extra, "data.root", "--template", "template.root"]
        cli("train", *sides, "--members", 2, "--output", "m", "--force")
        cli("score", "--model", "m", "--input", *extra, "test.root", "--output", "s.root", "--force")
        results.append(cli.json("evaluate", "--input", *extra, "s.root", "--output", "e.pdf", "--force")["auc"])
    assert results[0] == results[1] > 0.5
    assert not list(Path().glob(".*"))
