import io
import json
import zipfile

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import hepad
from hepad import HepadError


def rewritten(source, target, changes):
    with zipfile.ZipFile(source) as old, zipfile.ZipFile(target, "w") as new:
        for name in old.namelist():
            new.writestr(name, changes.get(name, lambda content: content)(old.read(name)))
    return target


def npy(array, **options):
    np.save(content := io.BytesIO(), array, **options)
    return content.getvalue()


@pytest.mark.parametrize("kind", [hepad.HGBDT, hepad.Ensemble])
def test_a_loaded_model_is_the_saved_one(kind, labelled, tmp_path):
    seen = labelled[::2]
    model = hepad.train(seen[seen.label == 1], seen[seen.label == 0], classifier=kind(members=2, random_state=5))
    model.save(tmp_path / "first")
    loaded = hepad.load_model(tmp_path / "first")
    np.testing.assert_array_equal(loaded.score(labelled[1::2]), model.score(labelled[1::2]))
    assert (loaded.features, loaded.provenance) == (model.features, model.provenance)
    assert loaded.provenance["classifier"]["settings"]["random_state"] == 5
    loaded.save(tmp_path / "second")
    assert (tmp_path / "first").read_bytes() == (tmp_path / "second").read_bytes()


def test_a_newer_format_asks_for_an_upgrade(model_file, tmp_path):
    newer = {"hepad-model.json": lambda text: json.dumps(json.loads(text) | {"format": 3})}
    with pytest.raises(HepadError, match="format 3; upgrade"):
        hepad.load_model(rewritten(model_file, tmp_path / "m", newer))


@pytest.mark.parametrize(
    "change",
    [
        {"value.npy": lambda _: npy(np.array([print], object), allow_pickle=True)},
        {"value.npy": lambda content: content.replace(b"'shape': (", b"'shape': (9999999999")},
        {"feature.npy": lambda content: npy(np.load(io.BytesIO(content)) + 1)},
        {"hepad-model.json": lambda text: json.dumps(json.loads(text) | {"features": "abcd"})},
        {"hepad-model.json": lambda text: "[" * 100_000},
        {"hepad-model.json": lambda text: text.replace(b"delta_mass", b"light_mass")},
    ],
    ids=["pickle", "false length", "feature out of range", "features not a list", "deep header", "a feature twice"],
)
def test_a_damaged_model_is_refused(model_file, tmp_path, change):
    with pytest.raises(HepadError, match="damaged"):
        hepad.load_model(rewritten(model_file, tmp_path / "m", change))


@given(st.floats(0, 1, exclude_max=True), st.booleans())
def test_a_cut_or_a_flipped_byte_is_refused_or_harmless(model, model_file, labelled, tmp_path_factory, where, cut):
    content = bytearray(model_file.read_bytes())
    at = int(where * len(content))
    content[at] ^= 0xFF
    (path := tmp_path_factory.mktemp("fuzz") / "m").write_bytes(content[:at] if cut else content)
    try:
        loaded = hepad.load_model(path)
    except HepadError:
        return
    np.testing.assert_array_equal(loaded.score(labelled[1:99:2]), model.score(labelled[1:99:2]))
