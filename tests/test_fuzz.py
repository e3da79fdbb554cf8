"""Whatever is in a file, a reader gives the right result or one clear refusal.

Set HEPAD_FUZZ for more examples than 15.
"""

import io
import json
import os
import re
import tomllib
import warnings
import zipfile
from unittest.mock import patch

import awkward as ak
import numpy as np
import pandas as pd
import pytest
import tomli_w
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from support import DATA, assert_same_columns, jagged, write_rows, write_with_pandas

import hepad
from hepad.cli.main import run
from hepad.io.csv import CSVSource
from hepad.studies.run import Study

fuzzing = settings(max_examples=int(os.environ.get("HEPAD_FUZZ", 15)), phases=[Phase.generate])
NUMBERS = st.sampled_from([0, 1, -1, 2, 3, 255, 256, 2**31, 2**62, -(2**63), 0.5, 1e308, 1e-320, np.inf, np.nan])
VALUES = NUMBERS | st.sampled_from([None, True, "", "x", "identity", "svm", [], [1], ["a", "a"], {}, {"a": []}, 10**30])


@pytest.fixture(scope="module")
def scratch(tmp_path_factory):
    return tmp_path_factory.mktemp("fuzz")


def result_or_refusal(call, *, naming):
    """The result, or None after a refusal, which must be one line that matches `naming`. Any other error fails."""
    try:
        with warnings.catch_warnings(action="ignore"):
            return call()
    except hepad.HepadError as refusal:
        message = str(refusal)
    assert re.search(naming, message), message
    assert "\n" not in message
    return None


def use(model_file, frozen):
    """All commands refuse a model that does not load. One that loads is described, and scores all rows or none."""
    table, out = frozen / "features.parquet", model_file.with_name("out")
    model = result_or_refusal(lambda: hepad.load_model(model_file), naming=re.escape(f"{model_file}: "))
    with warnings.catch_warnings(action="ignore"):
        statuses = [
            run(list(map(str, words)))
            for words in (
                ["inspect", model_file],
                ["score", "--model", model_file, "--input", table, "--output", out / "s.root", "--jobs", 1, "--force"],
                *(["export", "--model", model_file, "--to", to, "--output", out, "--force"] for to in ("cpp", "tmva")),
            )
        ]
    assert statuses == [2] * 4 if model is None else statuses[0] == 0
    if statuses[1] == 0:
        assert len(hepad.read_table(out / "s.root").score) == len(hepad.read_table(table))


def with_another_value(tree, data):
    """Somewhere in nested dicts and lists, a value is replaced or missing."""
    if not isinstance(tree, dict | list) or not tree or data.draw(st.integers(0, 7)) == 7:
        return data.draw(VALUES)
    tree, key = tree.copy(), data.draw(st.sampled_from(list(tree) if isinstance(tree, dict) else range(len(tree))))
    tree[key] = with_another_value(tree[key], data)
    if data.draw(st.integers(0, 7)) == 7:
        del tree[key]
    return tree


def another_array(array, data):
    how = data.draw(st.sampled_from(["one", "one", "all", "cut", "type", "shape"]))
    if how in ("one", "all"):
        where = data.draw(st.integers(0, array.size - 1)) if how == "one" and array.size else slice(None)
        with warnings.catch_warnings(action="ignore"):
            array.flat[where] = np.array(data.draw(NUMBERS)).astype(array.dtype)
        return array
    if how == "type":
        with warnings.catch_warnings(action="ignore"):
            return array.astype(data.draw(st.sampled_from([">f8", ">i8", "f4", "u1", "i8", "f8", "U3"])))
    return array[: data.draw(st.integers(0, len(array)))] if how == "cut" else array[None]


@pytest.mark.parametrize("kind", ["hgbdt", "anomaly", "nn", "svm"])
@pytest.mark.slow
@fuzzing
@given(data=st.data())
def test_model_files(frozen, scratch, kind, data):
    with zipfile.ZipFile(frozen / f"{kind}.hepad") as old, zipfile.ZipFile(scratch / "m.hepad", "w") as new:
        changed = data.draw(st.sampled_from(old.namelist() + ["hepad-model.json"] * 5))
        for name in old.namelist():
            content = old.read(name)
            if name == changed == "hepad-model.json":
                content = json.dumps(with_another_value(json.loads(content), data))
            elif name == changed:
                np.save(stream := io.BytesIO(), another_array(np.load(io.BytesIO(content)), data))
                content = stream.getvalue()
            new.writestr(name, content)
    use(scratch / "m.hepad", frozen)


def with_another_match(text, pattern, replacements, data):
    found = data.draw(st.sampled_from(list(re.finditer(pattern, text, re.MULTILINE))))
    return text[: found.start()] + str(data.draw(replacements)) + text[found.end() :]


@pytest.mark.slow
@fuzzing
@given(data=st.data())
def test_tmva_weight_files(frozen, scratch, data):
    text = (frozen / "weights.xml").read_text()
    for _ in range(data.draw(st.integers(1, 2))):
        pattern = data.draw(st.sampled_from([r'(?<==")[^"]*', r'(?<==")[^"]*', r"<[^<>]*/>", r' \w+="[^"]*"']))
        text = with_another_match(text, pattern, NUMBERS | st.sampled_from(["", "l", "r", "x", "Grad"]), data)
    (scratch / "weights.xml").write_text(text)
    use(scratch / "weights.xml", frozen)


SETTINGS = {  # for each, a valid value and some that are not
    "seed": (7, [-1, 0.5, "x", [1]]),
    "repeats": (3, [0, 1.5, True, 10**18]),
    "members": (5, [0, -2, "many"]),
    "window": ([3200.0, 3800.0], [[3800.0, 3200.0], [1.0], [], "x", [0.0, np.nan]]),
    "mode": ("iad", ["", "x", 1]),
    "classifier": ("hgbdt", ["hgbd", [], 2]),
    "rotate": (True, [1, "yes"]),
    "data": (900, [0, -1, 0.5, 10**10]),
    "share_in_window": (0.5, [0.0, 2.0, np.inf, {}]),
}


def study_with(frozen, scratch, settings):
    config = tomllib.loads((frozen / "study.toml").read_text())
    config["tables"] = dict.fromkeys(config["tables"], str(DATA / "all_taus.parquet"))
    config["settings"] |= settings
    (scratch / "study.toml").write_text(tomli_w.dumps(config))
    return Study(scratch / "study.toml", None, None, None)


@pytest.mark.slow
@fuzzing
@given(data=st.data())
def test_a_configs_settings_are_all_used_or_the_wrong_one_is_named(frozen, scratch, data):
    keys = data.draw(st.lists(st.sampled_from(list(SETTINGS)), min_size=1, unique=True))
    valid = {key: SETTINGS[key][0] for key in keys}
    points = study_with(frozen, scratch, valid).config.points
    assert [{key: getattr(point.settings, key) for key in keys} for point in points] == [valid] * 4
    with pytest.raises(hepad.HepadError, match=rf"study\.toml: .*({keys[0]}|region)"):
        study_with(frozen, scratch, valid | {keys[0]: data.draw(st.sampled_from(SETTINGS[keys[0]][1]))})
    with pytest.raises(hepad.HepadError, match=rf"study\.toml: .*{keys[0]}x"):
        study_with(frozen, scratch, valid | {f"{keys[0]}x": valid[keys[0]]})


@pytest.mark.slow
@fuzzing
@given(data=st.data())
def test_a_mangled_config_is_read_as_written_or_refused(frozen, scratch, data):
    text = (frozen / "study.toml").read_text().replace("rows.parquet", (DATA / "all_taus.parquet").as_posix())
    words = ["true", '""', '"x"', "[]", "[[1]]", "[1, 1]", '[0, "x"]', "{}", "{ a = 1 }", "1979-05-27", "-inf"]
    keys = ["seed", "window", "mode", "classifier", "features", "signal", "inject", "parameters.tol", "y", "a.b"]
    changes = {r"(?<= = ).*": NUMBERS | st.sampled_from(words), r"^[\w.]+": st.sampled_from(keys), r"^.+": st.just("")}
    for _ in range(data.draw(st.integers(1, 2))):
        text = with_another_match(text, *data.draw(st.sampled_from(list(changes.items()))), data)
    (path := scratch / "study.toml").write_text(text)
    if study := result_or_refusal(lambda: Study(path, None, None, None), naming=r"study\.toml|all_taus|/x"):
        written = tomllib.loads(text).get("settings", {})
        for point in study.config.points:
            used = {key: getattr(point.settings, key) for key in written if key not in point.scanned}
            assert used == {key: written[key] for key in used}


def saved(table, folder, data):
    """The matrix in one of the forms that people keep it in."""
    form = data.draw(st.sampled_from(["npy", "h5", "pandas.h5", "csv"]))
    (path := folder / f"events.{form}").unlink(missing_ok=True)
    if form == "npy" or table.dtype.kind == "U" or table.ndim != 2:
        np.save(path := folder / "events.npy", table)
    elif form == "h5":
        write_rows(path, table)
    else:
        frame = pd.DataFrame(table.astype(table.dtype.newbyteorder("=")))
        frame.to_csv(path, index=data.draw(st.booleans())) if form == "csv" else write_with_pandas(path, frame)
    return path


def features_of(path):
    return hepad.read_table(hepad.write_features(path, path.with_name("f.parquet"), n=[2], jobs=1, force=True).output)


@pytest.mark.slow
@fuzzing
@given(data=st.data())
def test_lhco_layouts_give_the_features_of_their_particles(rows, scratch, data):
    slots, start = data.draw(st.sampled_from([700, 100, 10])), data.draw(st.integers(0, 50))
    whole = rows[start : start + data.draw(st.integers(1, 3))].copy()
    whole[:, 3 * slots : -1] = 0
    has_label, precision = data.draw(st.booleans()), data.draw(st.sampled_from(["f8", ">f8"]))
    table = whole[:, [*range(3 * slots), *[-1] * has_label]].astype(precision)
    features = result_or_refusal(lambda: features_of(saved(table, scratch, data)), naming="no refusal is expected")
    assert_same_columns(features, hepad.dijet_features(jagged(whole), n=[2]), rtol=1e-6, atol=1e-4)
    assert ("label" in features.fields and features.label.tolist()) == (has_label and whole[:, -1].tolist())

    event, role = data.draw(st.integers(0, len(table) - 1)), data.draw(st.integers(0, 2))
    table[event, role] = data.draw(st.sampled_from([np.nan, -256, *([np.inf, -1e308] if role else [])]))
    with pytest.raises(hepad.HepadError, match=f"event {event} has .*{('pt', 'eta', 'phi')[role]} = "):
        features_of(saved(table, scratch, data))


@pytest.mark.slow
@fuzzing
@given(data=st.data())
def test_a_mangled_matrix_is_read_as_it_is_or_refused(rows, scratch, data):
    table = rows[: data.draw(st.integers(0, 3)), : data.draw(st.sampled_from([2101, 2100, 2099, 301, 15, 14, 6, 4, 1]))]
    table = another_array(table.copy(), data) if table.size else table
    path = saved(table, scratch, data)
    if (features := result_or_refusal(lambda: features_of(path), naming=r"events\.")) is not None:
        assert len(features) == len(table)
        if len(table):
            assert (table.ndim, table.shape[1] % 3 < 2, table.shape[1] >= 30) == (2, True, True)
            particles = table[:, : table.shape[1] // 3 * 3].astype(float)
            expected = hepad.dijet_features(jagged(np.pad(particles, [(0, 0), (0, 2101 - particles.shape[1])])), n=[2])
            assert_same_columns(features, expected, ["mjj", "light_n", "heavy_n"], rtol=1e-5)


@pytest.mark.parametrize("name", ["features.root", "features.parquet", "hgbdt.hepad"])
@pytest.mark.slow
@fuzzing
@given(data=st.data())
def test_changed_bytes_never_give_a_traceback(frozen, scratch, name, data):
    content = bytearray((frozen / name).read_bytes())
    for _ in range(data.draw(st.integers(1, 3))):
        content[data.draw(st.integers(-2000, 2000))] ^= data.draw(st.integers(1, 255))  # where the structure is
    (path := scratch / "changed").write_bytes(content)
    read = hepad.load_model if name.endswith(".hepad") else hepad.read_table
    result_or_refusal(lambda: read(path), naming="changed: ")


@pytest.mark.parametrize("eta", [-25, -3, -2, -1, 1, 2, 3, 25])
def test_particles_at_one_rapidity_do_not_crash_fastjets_tiling(eta):
    for pt, phi in np.random.default_rng(0).uniform(0.5, 3, (20, 2)):
        event = [{"pt": pt, "eta": float(eta), "phi": phi - np.pi * (k % 2)} for k in range(100)]
        table = hepad.dijet_features(ak.Array([event]), n=[1], beta=1, axes="kt" if pt < 0.7 else "one-pass")
        assert (table.light_n[0], table.light_pt[0]) == (50, pytest.approx(50 * pt))


def test_a_vanishing_particle_is_padding(rows):
    soft, padded = rows[:1].copy(), rows[:1].copy()
    soft[0, 0], padded[0, 0] = 1e-320, 0
    assert hepad.dijet_features(jagged(soft)).tolist() == hepad.dijet_features(jagged(padded)).tolist()


def test_a_part_cannot_unpack_past_its_stated_size(tmp_path):
    with zipfile.ZipFile(tmp_path / "m", "w", zipfile.ZIP_BZIP2) as archive:
        archive.writestr("hepad-model.json", "{}")
    with pytest.raises(hepad.HepadError, match="compressed in a way"):
        hepad.load_model(tmp_path / "m")


def test_a_feature_cannot_be_repeated(frozen, tmp_path):
    (path := tmp_path / "w").write_text((frozen / "weights.xml").read_text().replace("delta_mass", "light_mass"))
    with pytest.raises(hepad.HepadError, match="listed twice"):
        hepad.load_model(path)


CELLS = [
    "1",
    "-20",
    "+3",
    "0.5",
    "0,5",
    "1e3",
    "1.234",
    "1,234.5",
    "",
    "NA",
    " 7 ",
    "true",
    "inf",
    "x",
    "a b",
    "2" * 17,
]


@fuzzing
@given(data=st.data())
def test_a_text_table_is_the_same_by_pyarrow_and_cell_by_cell(scratch, data):
    def outcome():
        try:
            with warnings.catch_warnings(action="ignore"):
                table = hepad.read_table(path)
        except hepad.HepadError as refusal:
            return str(refusal)
        return str(table.type), repr(table.tolist())

    separator = data.draw(st.sampled_from(";\t|"))
    cells = st.sampled_from(data.draw(st.lists(st.sampled_from(CELLS), min_size=1, max_size=3)))
    rows = data.draw(st.lists(st.tuples(cells, cells, st.just("8")), min_size=1))
    (path := scratch / "table.csv").write_text("\n".join(map(separator.join, [("x", "y", "z"), *rows])))
    by_pyarrow = outcome()
    with patch.object(CSVSource, "_parse_with_arrow", return_value=None):
        assert outcome() == by_pyarrow
