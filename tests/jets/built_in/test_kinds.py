"""hepad's own observables, from a command to a model's scores."""

from pathlib import Path

import numpy as np
import pytest
from support import assert_same_columns, write_rows

import hepad
from hepad import HepadError, read_table
from hepad.features.sets import FEATURE_SETS

FEW_TAUS = ["--n", "1,2", "--beta", 1, "--jobs", 1]


def test_each_named_set_is_in_its_observables_table(events, features):
    table = hepad.dijet_features(events, observables="tau, SoftDrop,ecf,efp")
    assert_same_columns(table, features)
    assert [len(FEATURE_SETS[name]) for name in ("softdrop", "ecf", "efp")] == [8, 14, 108]
    assert all(
        np.isfinite(table[name]).to_numpy().all() for key in ("softdrop", "ecf", "efp") for name in FEATURE_SETS[key]
    )
    assert np.all(table.heavy_msd <= table.heavy_mass + 1e-6)
    np.testing.assert_allclose(table.light_efp_01, 2 * table.light_e2_b1)
    np.testing.assert_allclose(table.heavy_efp_01_02_12, 6 * table.heavy_e3_b1)


@pytest.mark.slow
def test_a_model_remembers_the_settings_and_computes_what_it_needs(cli, rows):
    given = ["--observables", "softdrop:z_cut=0.2:beta=1,ecf:beta=0.5", "efp:degree=3:beta=2", *FEW_TAUS]
    for name, part in (("data", rows[:20]), ("template", rows[20:40]), ("test", rows[40:])):
        cli("features", "--input", write_rows(Path(f"{name}.h5"), part), "--output", f"{name}.root", *given)
    classifier = hepad.HGBDT(members=1, min_samples_leaf=2, random_state=0)
    features = "light_msd,heavy_zg,light_d2_b0p5,heavy_efp_01_02"
    hepad.train(read_table("data.root"), read_table("template.root"), features=features, classifier=classifier).save(
        "m"
    )
    for kind in ("h5", "root"):
        cli("score", "--model", "m", "--input", f"test.{kind}", "--output", f"{kind}.root", "--jobs", 1)
    assert_same_columns(read_table("h5.root"), read_table("root.root"))
    assert len(set(read_table("h5.root").score.tolist())) > 3

    cli(
        "features",
        "--input",
        "test.h5",
        "--output",
        "usual.root",
        "--observables",
        "softdrop,ecf:beta=0.5,efp",
        *FEW_TAUS,
    )
    said = cli.refuses("score", "--model", "m", "--input", "usual.root", "--output", "s.root")
    assert """'softdrop' with {"z_cut": 0.1, "beta": 0.0, "r0": 1.0}, but in""" in said
    said = cli.refuses(
        "train", "--data", "data.root", "--template", "template.root", "--features", "ecf", "--output", "n"
    )
    assert "data.root: it has no column 'light_c2_b1'; make the table with --observables" in said


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("softdrop:zcut=0.2", "no setting 'zcut'; did you mean 'z_cut'"),
        ("softdrop:z_cut=0.7", "from 0 to 0.5, not '0.7'"),
        ("softdrop:beta", "not ''"),
        ("ecf:beta=nan", "from 0.01 to 10"),
        ("efp:degree=8", "from 1 to 7"),
        ("efp:degree=2.5", "counts edges"),
        ("efp:beta=1:beta=2", "a setting twice"),
        ("tau:beta=2", "`beta=`"),
        ("ecf,ecf", "2 observables are named 'ecf'"),
    ],
)
def test_bad_settings_are_refused(events, text, cause):
    with pytest.raises(HepadError, match=cause):
        hepad.dijet_features(events[:1], observables=text)
