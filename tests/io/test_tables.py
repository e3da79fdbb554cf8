"""Writing tables, and reading them back by ranges."""

import subprocess
import sys

import awkward as ak
import numpy as np
import pandas as pd
import pytest
import uproot
from hypothesis import given, settings
from hypothesis import strategies as st
from support import write_with_pandas

from hepad import HepadError, HepadWarning, read_table
from hepad.core import provenance
from hepad.core.cutflow import CutFlow
from hepad.io.formats import open_source
from hepad.io.inputs import Input
from hepad.io.joining import common_columns
from hepad.io.writer import table_writer

ROWS = 3000
COLUMNS = {
    "event": np.arange(ROWS, dtype=np.uint64) + np.uint64(2**63 + 1),
    "x": np.linspace(0, 1, ROWS, dtype=np.float32),
    "flag": np.arange(ROWS) % 3 == 0,
}
CUTFLOW = CutFlow.of(4, {"first": np.array([1, 1, 1, 0], bool)}, np.array([2.0, -1, 0.5, 1]))


def write(path, chunks, record=None):
    with table_writer(path, path.suffix, {name: values[:0] for name, values in chunks[0].items()}) as writer:
        for chunk in chunks:
            writer.append(chunk)
            writer._flush()
        writer.finish(record or provenance.record("test"), CUTFLOW)
    return path


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tables")
    chunks = [{name: values[start : start + 700] for name, values in COLUMNS.items()} for start in range(0, ROWS, 700)]
    paths = [write(folder / f"t.{suffix}", chunks) for suffix in ("root", "parquet", "h5")]
    pd.DataFrame(COLUMNS).astype({"x": float}).to_csv(folder / "t.csv", index=False)
    np.savez_compressed(folder / "t.npz", **COLUMNS)
    with uproot.recreate(folder / "n.root") as file:
        ntuple = file.mkrntuple("Events", chunks[0])
        for chunk in chunks[1:]:
            ntuple.extend(chunk)
    return [*paths, folder / "t.csv", folder / "t.npz", folder / "n.root"]


def test_types_cut_flow_and_provenance_come_back(files):
    for path in files[:3]:
        assert str(read_table(path).type) == "3000 * {event: uint64, x: float32, flag: bool}"
        with open_source(Input(str(path))) as source:
            assert (source.cutflow, source.provenance) == (CUTFLOW, [provenance.record("test")])
    assert CUTFLOW.steps["first"] == (3, 1.5, 5.25)


@settings(max_examples=12)
@given(st.lists(st.tuples(st.integers(0, ROWS), st.integers(0, 1500)), min_size=1, max_size=6))
def test_any_ranges_in_any_order(files, ranges):
    for path in files:
        with open_source(Input(str(path))) as source:
            for start, length in ranges:
                for name, values in source.read(COLUMNS, start, start + length).items():
                    np.testing.assert_array_equal(values, COLUMNS[name][start : start + length])


def test_a_newer_format_asks_for_an_upgrade(tmp_path):
    with pytest.raises(HepadError, match="format 2; upgrade"):
        read_table(write(tmp_path / "t.root", [COLUMNS], provenance.record("test") | {"format": 2}))


def test_joining_types_never_rounds_an_id(tmp_path):
    signed, unsigned = {"event": np.array([2**53 + 1])}, {"event": np.array([2**63 + 1], np.uint64)}
    empty = common_columns([("a", {"event": signed["event"][:0]}), ("b", {"event": unsigned["event"][:0]})])
    assert read_table(write(tmp_path / "t.root", [empty, signed, unsigned])).event.tolist() == [2**53 + 1, 2**63 + 1]
    for first, second in ((empty, {"event": np.array([-1])}), ({"event": np.array([0.5])}, signed)):
        with pytest.raises(HepadError, match="cannot be joined exactly"):
            write(tmp_path / "u.root", [first, second])


@pytest.mark.parametrize("save", ["to_parquet", "fixed", "table"])
def test_a_dataframe_with_text_gaps_and_an_index(tmp_path, save):
    frame = pd.DataFrame({"x": [1.5, 2.5], "sample": ["qcd", "top"], "n": [7, 8]}, index=[5, 3])
    if save == "to_parquet":
        frame.assign(gappy=pd.array([None, 1], "Int64")).to_parquet(tmp_path / "t")
        np.testing.assert_array_equal(read_table(tmp_path / "t").gappy, [np.nan, 1])
        frame.astype("category").assign(event=pd.array([None, 2**60 + 1], "Int64")).to_parquet(tmp_path / "u")
        assert read_table(tmp_path / "u", columns=["sample", "n"]).tolist()[1] == {"sample": "top", "n": 8}
        with pytest.raises(HepadError, match="gaps among 64-bit integers"):
            read_table(tmp_path / "u")
    else:
        write_with_pandas(tmp_path / "t", frame, format=save)
        with pytest.warns(HepadWarning, match="left out: sample"):
            assert read_table(tmp_path / "t").fields == ["x", "n"]
    assert read_table(tmp_path / "t", columns=["x", "n"]).tolist() == [{"x": 1.5, "n": 7}, {"x": 2.5, "n": 8}]


def test_only_the_needed_branches_are_read(files, monkeypatch):
    read, array = [], uproot.TBranch.array
    monkeypatch.setattr(
        uproot.TBranch, "array", lambda self, **options: read.append(self.name) or array(self, **options)
    )
    assert ak.sum(read_table(files[0], columns=["flag"]).flag) == 1000
    assert read == ["flag"]


def test_gaps_are_found_in_a_file_without_statistics(tmp_path):
    frame = pd.DataFrame({"flag": pd.array([None, True], "boolean"), "event": pd.array([None, 2**60 + 1], "Int64")})
    frame.to_parquet(tmp_path / "t", write_statistics=False)
    np.testing.assert_array_equal(read_table(tmp_path / "t", columns="flag").flag, [np.nan, 1])
    with pytest.raises(HepadError, match="gaps among 64-bit integers"):
        read_table(tmp_path / "t")


@pytest.mark.parametrize("name", ["t.root", "t.parquet", "t.h5", "t.npz", "n.root"])  # text has no end to check
@settings(max_examples=8)
@given(st.floats(0, 1, exclude_max=True))
def test_a_truncated_file_is_refused(files, tmp_path_factory, name, share):
    content = files[0].with_name(name).read_bytes()
    (path := tmp_path_factory.mktemp("cut") / "t").write_bytes(content[: 8 + int(share * (len(content) - 8))])
    with pytest.raises(HepadError, match="truncated"):
        read_table(path)


def test_reading_one_format_loads_no_library_of_another(tmp_path):
    (path := tmp_path / "t.csv").write_text("x,y\n1,2\n")
    code = f"import sys, hepad; hepad.read_table({str(path)!r}); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert "pyarrow.csv" in loaded
    assert not {"uproot", "hist", "h5py", "hdf5plugin", "pyarrow.parquet"} & set(loaded)
