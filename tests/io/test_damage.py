"""A damaged file gets one line, and a bug in hepad keeps its traceback."""

import gzip
import zipfile

import numpy as np
import pytest
import uproot
from support import write_tree

import hepad
from hepad import HepadError, read_table
from hepad.io.source import Column, Source


@pytest.mark.parametrize(
    ("name", "function"),
    [
        ("features.root", "hepad.io.root.named_branches"),
        ("features.root", "hepad.io.root._branch_rows"),
        ("features.parquet", "hepad.io.parquet._describe"),
        ("features.h5", "hepad.io.hdf5._is_flat"),
        ("weights.xml", "hepad.models.tmva_weights._tree"),
        ("hgbdt.hepad", "hepad.models.file._array"),
        ("hgbdt.hepad", "hepad.models.model.Fingerprints"),
    ],
)
@pytest.mark.parametrize("kind", [KeyError, ValueError])
def test_a_bug_in_a_reader_is_not_called_damage(frozen, monkeypatch, name, function, kind):
    def bug(*_):
        raise kind("a bug")

    monkeypatch.setattr(function, bug)
    with pytest.raises(kind, match="a bug") as caught:
        (read_table if name.startswith("features") else hepad.load_model)(frozen / name)
    assert not isinstance(caught.value, HepadError)


def test_nor_is_an_error_in_hepads_own_lines():
    class Faulty(Source):
        def _read(self, names, start, stop):
            return self._distinct(None)

    source = Faulty("table")
    source.rows, source.columns = 1, {"x": Column()}
    with pytest.raises(TypeError):
        source.read(["x"], 0, 1)


def test_a_basket_that_cannot_be_unpacked_is_damage(tmp_path):
    path = write_tree(tmp_path / "t.root", {"x": np.arange(5000.0)})
    with uproot.open(path) as file:
        place = int(file["Events/x"].member("fBasketSeek")[0]) + 200
    content = path.read_bytes()
    path.write_bytes(content[:place] + bytes(50) + content[place + 50 :])
    with pytest.raises(HepadError, match=r"t\.root: it is truncated or damaged"):
        read_table(path)


def test_an_array_that_is_shorter_than_it_states_is_damage(tmp_path):
    np.save(whole := tmp_path / "x.npy", np.arange(50.0))
    with zipfile.ZipFile(tmp_path / "t.npz", "w") as archive:
        archive.writestr("x.npy", whole.read_bytes()[:-8])
    with pytest.raises(HepadError, match="shorter than its header states"):
        read_table(tmp_path / "t.npz")


def test_tmva_weights_may_be_packed_with_gzip(frozen, labelled, tmp_path, monkeypatch):
    packed = gzip.compress((frozen / "weights.xml").read_bytes())
    (path := tmp_path / "bdt.weights.xml.gz").write_bytes(packed)
    expected = hepad.load_model(frozen / "weights.xml").score(labelled)
    np.testing.assert_array_equal(hepad.load_model(path).score(labelled), expected)
    with monkeypatch.context() as patch:
        patch.setattr("hepad.models.tmva_weights._MAX_BYTES", len(packed) + 1)
        with pytest.raises(HepadError, match="over the limit"):
            hepad.load_model(path)
    for content, cause in ((packed[:-20], "truncated or damaged"), (gzip.compress(b"x,y\n1,2\n"), "unpack it first")):
        path.write_bytes(content)
        with pytest.raises(HepadError, match=cause):
            hepad.load_model(path)
