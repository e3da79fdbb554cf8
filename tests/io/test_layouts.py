"""The same events must give the same features, however they were saved."""

import csv
import re
import subprocess
import sys

import awkward as ak
import h5py
import numpy as np
import pandas as pd
import pytest
import uproot
import vector
from support import DATA, SAMPLES, assert_same_columns, reference, write_rows, write_tree, write_with_pandas

import hepad
from hepad import HepadError, read_table


@pytest.fixture
def features_of(tmp_path):
    def run(path, **options):
        return read_table(hepad.write_features(path, tmp_path / "out.parquet", force=True, jobs=1, **options).output)

    return run


def named(rows, pattern, order=("pt", "eta", "phi")):
    frame = pd.DataFrame(rows[:, :-1], columns=[pattern.format(role, k) for k in range(700) for role in order])
    return frame.assign(label=rows[:, -1].astype(int))


def datasets(path, **arrays):
    with h5py.File(path, "w") as file:
        file.update(arrays)


def rntuple(path, fields):
    with uproot.recreate(path) as file:
        file.mkrntuple("events", fields)


def npz(path, **arrays):
    with path.open("wb") as file:
        np.savez_compressed(file, **arrays)


def npy(path, array):
    with path.open("wb") as file:
        np.save(file, array)


def cartesian(events):
    p = vector.zip({"pt": events.pt, "eta": events.eta, "phi": events.phi, "mass": events.pt * 0})
    return {"part_px": p.px, "part_py": p.py, "part_pz": p.pz, "part_energy": p.E}


WRITERS = {
    "pandas fixed": lambda p, r, e: write_with_pandas(p, pd.DataFrame(r), key="a/b", complib="blosc", complevel=5),
    "pandas table": lambda p, r, e: write_with_pandas(p, pd.DataFrame(r).astype({2100: int}), format="table"),
    "pandas mixed names": lambda p, r, e: write_with_pandas(p, pd.DataFrame(r).rename(columns={2100: "Label"})),
    "pandas named, sorted": lambda p, r, e: write_with_pandas(p, named(r, "{}_{}").sort_index(axis=1)),
    "misnamed": lambda p, r, e: write_with_pandas(p, named(r, "{}{}", ("px", "py", "pz"))),
    "matrix": lambda p, r, e: datasets(p, events=r.astype(">f4"), names=["a", "b"]),
    "slots": lambda p, r, e: datasets(p, x=r[:, :-1].reshape(-1, 700, 3), label=r[:, -1:]),
    "padded lists": lambda p, r, e: datasets(p, pt=r[:, 0:-1:3], eta=r[:, 1::3], phi=r[:, 2::3], label=r[:, -1]),
    "npy by columns": lambda p, r, e: npy(p, np.asfortranarray(r)),
    "npz": lambda p, r, e: npz(p, x=r[:, :-1], label=r[:, -1]),
    "npz by columns": lambda p, r, e: npz(p, x=np.asfortranarray(r)),
    "csv": lambda p, r, e: pd.DataFrame(r).to_csv(p),
    "csv in German": lambda p, r, e: pd.DataFrame(r).to_csv(p, sep=";", decimal=",", header=False, index=False),
    "savetxt": lambda p, r, e: np.savetxt(p, r, header="LHCO events"),
    "parquet wide": lambda p, r, e: named(r, "part{1}_{0}").to_parquet(p, row_group_size=5),
    "parquet records": lambda p, r, e: ak.to_parquet(ak.to_packed(ak.Array({"cands": e, "label": r[:, -1]})), p),
    "ttree": lambda p, r, e: write_tree(p, {"PFCands": e, "Jet": e[:, :2], "label": r[:, -1]}),
    "ttree camel case": lambda p, r, e: write_tree(
        p, {f"cand{k.title()}": e[k] for k in e.fields} | {"label": r[:, -1]}
    ),
    "ttree cartesian": lambda p, r, e: write_tree(p, cartesian(e) | {"label": r[:, -1]}, "dir/tree"),
    "rntuple records": lambda p, r, e: rntuple(p, {"cands": e, "label": r[:, -1]}),
}


@pytest.mark.filterwarnings("ignore::pandas.errors.PerformanceWarning", "ignore::tables.PerformanceWarning")
@pytest.mark.parametrize("layout", WRITERS)
def test_layouts(layout, rows, events, features, features_of, tmp_path, monkeypatch):
    monkeypatch.setattr("hepad.features.events._STEP_EVENTS", 5)
    WRITERS[layout](path := tmp_path / "données 12:30.bin", rows[:12], events[:12])
    table = features_of(path)
    assert_same_columns(table, features[:12], rtol=1e-6, atol=1e-4)
    assert table.label.tolist() == rows[:12, -1].tolist()
    assert table.entry.tolist() == list(range(12))


def test_padded_columns_bring_their_masses(rows, events, features_of, tmp_path):
    masses = pd.DataFrame(np.full((5, 700), 5.0), columns=[f"mass_{k}" for k in range(700)])
    write_with_pandas(tmp_path / "in.h5", pd.concat([named(rows[:5], "{}_{}"), masses], axis=1))
    expected = hepad.dijet_features(ak.with_field(events[:5], 5.0, "mass"))
    assert_same_columns(features_of(tmp_path / "in.h5"), expected, rtol=1e-6)


def test_numbered_features_are_not_particles(features_of, tmp_path):
    pd.DataFrame(np.full((5, 30), 0.5)).add_prefix("x").to_parquet(tmp_path / "in")
    with pytest.raises(HepadError, match="not particles"):
        features_of(tmp_path / "in")


def test_branches_and_the_unit_can_be_named(events, features, features_of, tmp_path):
    path = write_tree(tmp_path / "atlas.root", {"a": events.pt * 1000, "b": events.eta, "c": events.phi})
    branches = {"pt": "a", "eta": "b", "phi": "c"}
    assert_same_columns(features_of(path, branches=branches, unit="MeV"), features, rtol=1e-6, atol=1e-4)
    with pytest.raises(HepadError, match='`unit="MeV"`'):
        features_of(path, branches=branches)
    with pytest.raises(HepadError, match="`branches=`"):
        features_of(path)


@pytest.mark.parametrize("collections", [["Jet"], ["tracks", "clusters"]])
def test_a_doubtful_collection_is_not_guessed(events, features, features_of, tmp_path, collections):
    path = write_tree(tmp_path / "in.root", dict.fromkeys(collections, events))
    with pytest.raises(HepadError, match="`particles=`"):
        features_of(path)
    assert_same_columns(features_of(path, particles=collections[0]), features, rtol=1e-6)


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda r: np.c_[np.arange(len(r)), r[:, :-1]], "order of the columns"),
        (lambda r: np.c_[r[:, -1], r[:, :-1]], "order of the columns"),
        (lambda r: r * np.r_[np.tile([1, 1, 180 / np.pi], 700), 1], "radians"),
        (lambda r: np.c_[r[:, :-1], r[:, 0]], "where a label should be"),
        (lambda r: r[:, :-2], "2099"),
        (lambda r: r[:, :15], "features"),
    ],
    ids=["index first", "label first", "degrees", "no label last", "cut short", "features"],
)
def test_shifted_columns_are_refused(rows, features_of, tmp_path, spoil, cause):
    with pytest.raises(HepadError, match=cause):
        features_of(write_rows(tmp_path / "in.h5", spoil(rows)))


@pytest.mark.parametrize("text", ["{}", "label\n{}\n\n", "\ufeff# key\r\n{}"])
def test_black_box_labels(rows, features_of, tmp_path, text):
    path, labels = write_rows(tmp_path / "box.h5", rows[:, :-1]), np.arange(60) % 3
    (key := tmp_path / "box.masterkey").write_text(
        text.format("\n".join(f"{label:.1f}" for label in labels)), encoding="utf-8"
    )
    assert features_of(path, labels=[key]).label.tolist() == labels.tolist()
    key.write_text("0.0\n1.0\n")
    with pytest.raises(HepadError, match=r"2 labels, but .* has 60 events"):
        features_of(path, labels=[key])


def test_no_pickle_in_a_pandas_file_is_run(rows, features_of, tmp_path):
    write_with_pandas(path := tmp_path / "in.h5", pd.DataFrame(rows), format="table")
    with h5py.File(path, "r+") as file:
        file["df/table"].attrs["values_block_0_kind"] = np.bytes_(f"(lcos\nmkdir\n(V{tmp_path / 'ran'}\ntRa.".encode())
    with pytest.raises(HepadError, match="Python objects"):
        features_of(path)
    assert not (tmp_path / "ran").exists()


def leading_two(values):
    return np.sort(ak.to_numpy(ak.sort(values, ascending=False)[:, :2]), axis=1)


def test_delphes_eflow_gives_delphes_own_fat_jets(features_of):
    table = features_of(SAMPLES / "delphes.root", radius=0.8)
    with uproot.open(SAMPLES / "delphes.root") as file:
        expected = leading_two(file["Delphes/FatJet.PT"].array())
    np.testing.assert_allclose(
        np.sort(np.c_[table.light_pt.to_numpy(), table.heavy_pt.to_numpy()]), expected, rtol=1e-3
    )
    assert (table.event.tolist(), table.weight.tolist()) == (list(range(6)), [1] * 6)


@pytest.mark.slow
def test_pfnano_with_puppi_weights_gives_cms_own_fat_jets(features_of):
    path = reference("data/public/pfnano.root")
    with uproot.open(path) as file:
        tree = file["Events"].arrays(["FatJet_pt", "FatJet_rawFactor", "event", "genWeight"])
    with pytest.warns(hepad.HepadWarning, match="lack energy corrections"):
        table, raw = (features_of(path, radius=0.8, puppi=puppi) for puppi in (True, False))
    expected = leading_two(tree.FatJet_pt * (1 - tree.FatJet_rawFactor))
    np.testing.assert_allclose(
        np.sort(np.c_[table.light_pt.to_numpy(), table.heavy_pt.to_numpy()]), expected, rtol=3e-3
    )
    assert_same_columns(table, tree, ["event", "genWeight"])
    assert ak.all(raw.heavy_n > table.heavy_n)


@pytest.mark.slow
def test_the_catalogue_of_files_in_circulation(features_of, tmp_path):
    folder = tmp_path / "inputs"
    subprocess.run(
        [sys.executable, reference("tools/make_inputs.py"), DATA / "events.h5", folder, "--events", "20"], check=True
    )
    clean = features_of(folder / "good/clean.h5")
    physics = [name for name in clean.fields if name not in ("label", "source", "entry")]
    with (folder / "expected.tsv").open(encoding="utf-8") as file:
        catalogue = list(csv.DictReader(file, delimiter="\t"))
    assert len(catalogue) >= 58
    for name, expectation, cause in (entry.values() for entry in catalogue):
        if name.startswith("bad"):
            with pytest.raises(HepadError) as refusal:
                features_of(folder / name)
            assert re.search(cause, str(refusal.value).removeprefix(str(folder / name)), re.IGNORECASE), name
            continue
        table = features_of(folder / name)
        if name.startswith("good"):
            assert_same_columns(table, clean, physics if "no labels" in expectation else None, rtol=1e-6, atol=1e-4)
            assert ("label" in table.fields) != ("no labels" in expectation), name
        elif "zero rows" in expectation:
            assert (len(table), set(table.fields) >= set(physics)) == (0, True), name
        else:
            assert_same_columns(table[[0, -1]], clean[:2], physics, rtol=1e-6, atol=1e-4)
            assert table.selected[1] != ("fails" in expectation), name
            shapes = [column for column in physics if "tau" in column or "mass" in column]
            if "same" in expectation:
                assert_same_columns(table[1:2], table[2:3], shapes, rtol=1e-6, atol=1e-4)
            if "mass 0" in expectation:
                assert not any(table[1][column] for column in shapes if column.startswith("light"))
