import gc
import weakref

import awkward as ak
import numpy as np
import pandas as pd
import pytest
from support import DATA, assert_same_columns, reference, write_with_pandas

from hepad import HepadError, read_table
from hepad.features.sets import TAU_SETS, feature_names
from hepad.features.table import Table, open_table
from hepad.io.inputs import expand
from hepad.io.memory import MemorySource


def test_the_sets_of_the_papers_table_1(features):
    assert {name: len(set(columns)) for name, columns in TAU_SETS.items()} == {
        "baseline": 4,
        "extended1": 10,
        "extended2": 12,
        "extended3": 56,
    }
    assert feature_names("Baseline, delta_r") == (
        "light_mass",
        "delta_mass",
        "light_tau21_b1",
        "heavy_tau21_b1",
        "delta_r",
    )
    with open_table(features) as table:
        assert all(table.has(name) for columns in TAU_SETS.values() for name in columns)


def test_ratios_are_derived_only_when_absent():
    stored = {"light_tau1_b1": [4.0, 0, np.nan], "light_tau2_b1": [1.0, 0, np.nan], "light_tau3_b1": [1.0, 0, 0]}
    with open_table(stored | {"light_tau32_b1": [7.0, 7, 7]}) as table:
        ratios = table.read(["light_tau21_b1", "light_tau32_b1"])
    np.testing.assert_array_equal(list(ratios.values()), [[0.25, 0, np.nan], [7, 7, 7]])


def test_a_variation_reaches_the_derived_columns():
    stored = {"light_mass": [1.0], "heavy_mass": [5.0], "heavy_mass_up": [6.0], "delta_mass": [4.0]}
    varied = Table(MemorySource(stored, "table"), "up").read(["light_mass", "heavy_mass", "delta_mass"])
    assert [value[0] for value in varied.values()] == [1, 6, 5]


def test_names_match_in_any_case_unless_that_is_ambiguous():
    with open_table({"MJJ": [1.0], "Light Mass": [2.0], "x": [3.0], "X ": [4.0]}) as table:
        assert table.names == ["mjj", "light_mass", "x", "X "]
        assert table.read(["x", "mjj"]) == {"x": [3], "mjj": [1]}
        with pytest.raises(HepadError, match="could all be 'X'"):
            table.read(["X"])
        with pytest.raises(HepadError, match="did you mean 'mjj'"):
            table.read(["mjjj"])


def published(features, suffixes):
    """The table in the published layout, in which j1 is the harder jet."""
    columns, light_is_harder = {}, ak.to_numpy(features.light_pt > features.heavy_pt)
    for j, is_light in ((1, light_is_harder), (2, ~light_is_harder)):

        def of(name, is_light=is_light):
            return np.where(is_light, *(ak.to_numpy(features[f"{jet}_{name}"]) for jet in ("light", "heavy")))

        momenta = of("pt") * np.cos(of("phi")), of("pt") * np.sin(of("phi")), of("pt") * np.sinh(of("eta")), of("mass")
        columns |= {f"{name}j{j}": value for name, value in zip(("px", "py", "pz", "m"), momenta, strict=True)}
        columns |= {
            f"tau{n}j{j}{suffix}": of(f"tau{n}_b{beta}") for suffix, beta in suffixes.items() for n in (1, 2, 3)
        }
    return pd.DataFrame(columns)


@pytest.mark.parametrize("suffixes", [{"": "1"}, {"_5": "0p5", "_1": "1", "_2": "2"}])
def test_published_layouts_come_back_under_our_names(features, tmp_path, suffixes):
    frame = published(features, suffixes)
    frame.loc[len(frame)] = frame.iloc[0].where(~frame.columns.str.contains("j2"), 0)  # an event of one jet
    write_with_pandas(tmp_path / "t.h5", frame)
    table = read_table(tmp_path / "t.h5")
    assert len(table.fields) == 14 + 6 * len(suffixes)
    assert_same_columns(table[:-1], features, table.fields, rtol=1e-9, atol=1e-9)
    assert not table.selected[-1]
    assert np.isnan([table.mjj[-1], table.heavy_tau1_b1[-1]]).all()


def test_a_published_mass_below_zero_is_zero(features):
    with open_table(published(features, {"": "1"}).assign(mj1=-4e-5)) as table:
        assert not table.read(["light_mass"])["light_mass"].any()


def test_the_published_lhco_features():
    names = ["mjj", *TAU_SETS["baseline"], "label"]
    table = read_table(reference("data/public/lhco_features_100.h5"), columns=["in_sr", *names])
    ours = np.column_stack([ak.to_numpy(table[table.in_sr][name]) for name in names])
    expected = pd.read_csv(reference("data/public/lhco_features_100.expected_sr.csv")).to_numpy()[:, -6:]
    ours, expected = ours[ours[:, 0].argsort()], expected[expected[:, 0].argsort()]
    np.testing.assert_allclose(ours[:, :3], expected[:, :3], rtol=0, atol=1e-6)
    np.testing.assert_allclose(ours[:, 3:], expected[:, 3:], rtol=1e-5)


def test_a_chunk_is_freed_without_the_garbage_collector():
    gc.disable()
    try:
        with open_table(*expand([DATA / "all_taus.parquet"])) as table:
            chunk = table.read(["mjj", "light_tau21_b1"], 0, 100)
            columns = list(map(weakref.ref, chunk.values()))
            del chunk
            assert [column() for column in columns] == [None, None]
    finally:
        gc.enable()
