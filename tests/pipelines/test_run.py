"""Many files, workers, bad files and resuming."""

from pathlib import Path

import numpy as np
import pytest
from support import assert_same_columns, write_rows, write_tree

import hepad
from hepad import HepadError, HepadWarning, read_table


@pytest.fixture
def files(events, tmp_path, monkeypatch):
    """Three files of 20 weighted events, and an empty one."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("hepad.features.events._STEP_EVENTS", 7)
    columns = {"cand": events, "genWeight": np.arange(60.0) - 10, "event": np.arange(60) + 2**60}
    spans = {"a": (0, 20), "b": (20, 20), "c": (20, 40), "d": (40, 60)}
    return [
        write_tree(Path(f"{name}.root"), {k: v[slice(*span)] for k, v in columns.items()})
        for name, span in spans.items()
    ]


def spoil_last_event(path, events):
    pt = events.pt[:20] * np.where(np.arange(20) == 19, np.nan, 1)
    columns = {"cand_pt": pt, "cand_eta": events.eta[:20], "cand_phi": events.phi[:20]}
    write_tree(path, columns | {"genWeight": np.ones(20), "event": np.arange(20)})


def test_rows_keep_their_order_and_can_be_traced(files, features):
    written = hepad.write_features(files, "out.h5", jobs=1)
    table = read_table("out.h5")
    assert_same_columns(table, features, rtol=1e-6)
    assert table.event.tolist() == [2**60 + k for k in range(60)]
    traced = [(Path(written.provenance["sources"][row.source]["path"]).stem, row.entry) for row in table]
    assert traced == [(name, entry) for name in "acd" for entry in range(20)]
    inside = (np.arange(60.0) - 10)[features.in_sr.to_numpy()]
    assert written.cutflow.steps["signal region"] == (len(inside), inside.sum(), np.square(inside).sum())
    assert written.provenance["sources"][0]["cutflow"]["all"]["sum_weights"] == -10
    assert sorted(map(str, Path().iterdir())) == ["a.root", "b.root", "c.root", "d.root", "out.h5"]


@pytest.mark.slow
def test_processes_write_the_same_bytes(files):
    for jobs in (1, 2):
        hepad.write_features(files, f"{jobs}.parquet", jobs=jobs)
    assert Path("1.parquet").read_bytes() == Path("2.parquet").read_bytes()


def test_a_skim_keeps_the_whole_cut_flow(files, features):
    written = hepad.write_features(files, "out.root", select="sr", jobs=1)
    assert_same_columns(read_table("out.root"), features[features.in_sr], rtol=1e-6)
    assert (written.cutflow.steps["all"].events, written.rows) == (60, features.in_sr.to_numpy().sum())


def test_bad_files_stop_the_run_or_are_left_out_whole(files, events):
    spoil_last_event(files[2], events)
    with pytest.raises(HepadError, match=r"c\.root: event 19 .* NaN"):
        hepad.write_features(files, "out.root", jobs=1)
    assert not Path("out.root").exists()
    with pytest.warns(HepadWarning, match=r"skipped (missing|c)\.root"):
        written = hepad.write_features(["missing.root", *files], "out.root", skip_bad=True, jobs=1)
    assert [message.split(":")[0] for message in written.skipped] == ["missing.root", "c.root"]
    kept = np.r_[0:20, 40:60]
    assert read_table("out.root").event.tolist() == (kept + 2**60).tolist()
    assert written.cutflow.steps["all"].sum_weights == (kept - 10).sum()
    with pytest.raises(HepadError, match="no input is usable"):
        hepad.write_features(["missing.root", files[2]], "none.root", skip_bad=True, jobs=1)


def rows_to_do(files, stop_after=None, **options):
    totals = []

    def progress(done, total):
        totals.append(total)
        if stop_after is not None and done > stop_after:
            raise KeyboardInterrupt

    hepad.write_features(files, "out.parquet", jobs=1, progress=progress, **options)
    return totals[0]


@pytest.mark.parametrize(
    ("change", "left"),
    [
        ("nothing", 20),
        ("settings", 60),
        ("a file", 40),
        ("a part", 60),
        ("a bit", 40),
        ("a checksum", 40),
        ("code", 60),
    ],
)
def test_an_interrupted_run_redoes_only_what_is_unfinished_or_changed(files, change, left, monkeypatch):
    with pytest.raises(KeyboardInterrupt):
        rows_to_do(files, stop_after=45)
    assert not Path("out.parquet").exists()
    options = {"radius": 0.8} if change == "settings" else {}
    if change == "a file":
        files[0].write_bytes(files[3].read_bytes())
    if change == "a part":
        for part in Path(".out.parquet.parts").iterdir():
            part.write_bytes(part.read_bytes()[:-9])
    if change == "a bit":  # among the values, where Parquet itself notices nothing
        part = next(Path(".out.parquet.parts").glob("*.parquet"))
        content = bytearray(part.read_bytes())
        content[100] ^= 1
        part.write_bytes(content)
    if change == "a checksum":
        next(Path(".out.parquet.parts").glob("*.json")).unlink()
    if change == "code":
        monkeypatch.setattr("hepad.core.cache._CODE", "another release")
    assert rows_to_do(files, **options) == left
    hepad.write_features(files, "fresh.parquet", jobs=1, **options)
    assert Path("out.parquet").read_bytes() == Path("fresh.parquet").read_bytes()
    assert not list(Path().glob(".*"))


def test_columns_that_some_inputs_lack_are_reported(files, rows):
    with pytest.warns(HepadWarning, match="lack the columns event, genWeight, label"):
        hepad.write_features([files[0], write_rows(Path("e.h5"), rows)], "out.root", jobs=1)


@pytest.mark.parametrize("suffix", ["root", "parquet", "h5"])
def test_a_full_disk_leaves_the_old_output(files, suffix):
    resource = pytest.importorskip("resource")
    (output := Path(f"out.{suffix}")).write_text("old")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    hepad.write_features(files[0], "warm.root", jobs=1)
    resource.setrlimit(resource.RLIMIT_FSIZE, (5000, limits[1]))
    try:
        with pytest.raises(HepadError, match="cannot be written"):
            hepad.write_features(files[0], output, jobs=1, force=True)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert (output.read_text(), list(Path().glob(".*"))) == ("old", [])
