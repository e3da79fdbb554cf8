"""The exported header, in RDataFrame and in a strict compiler."""

import subprocess
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from support import optional_program, run_in_root, write_tree

import hepad

ODD = 'odd */ "name"\\'
KINDS = {
    "hgbdt": hepad.HGBDT(members=3),
    "anomaly": hepad.AnomalyBDT(members=2),
    "1 tmva-bdt": hepad.TMVABDT(n_trees=50),
    "forest": hepad.Ensemble("forest", members=1),
    "nn": hepad.Ensemble("nn", members=2),
    "svm": hepad.SVMHint(C=10, gamma=10),
}


@pytest.mark.slow
def test_every_kind_gives_our_scores(cli, labelled):
    optional_program("root")
    columns = {name: labelled[name].to_numpy().copy() for name in labelled.fields}
    columns[ODD] = columns["mjj"].astype(float) / 3
    seen, test = ({name: values[k::2] for name, values in columns.items()} for k in (0, 1))
    data, template = ({name: values[seen["label"] == label] for name, values in seen.items()} for label in (1, 0))
    models = {
        name: hepad.train(data, template, features=["baseline", ODD], classifier=kind.set_params(random_state=0))
        for name, kind in KINDS.items()
    }
    forest = models["hgbdt"]._classifier
    # A fit keeps only one of two excesses that overlap, so a slope is added, and the export must hold both kinds.
    blend = models["anomaly"]._classifier
    more = {"share": 0.1, "log_height": 1.0, "is_slope": True, "axis_counts": 1, "offsets": -0.5}
    arrays = {name: np.append(getattr(blend, name), value) for name, value in more.items()}
    blend = replace(blend, axes=np.r_[blend.axes, blend.axes[:1]], **arrays)
    models["anomaly"] = replace(models["anomaly"], _classifier=blend)
    assert set(blend.is_slope) == {True, False}
    on_thresholds = forest.threshold[forest.feature == 4][:400]
    test[ODD][: 2 * len(on_thresholds)] = np.r_[on_thresholds, np.nextafter(on_thresholds, np.inf)]
    test["light_tau1_b1"][-9:], test["heavy_mass"][-5:] = 0, np.nan
    for name in test:
        test[name][-1] = 0 if name == "label" else np.nan
    write_tree("test.root", {name.replace(ODD, "odd"): values for name, values in test.items()})

    code = ""
    for name, model in models.items():
        model.save(f"{name}.hepad")
        exported = cli.json("export", "--model", f"{name}.hepad", "--to", "cpp", "--output", "out")
        assert exported["inputs"][:4] == ["light_mass", "heavy_mass", "light_tau2_b1", "light_tau1_b1"]
        call = f"{exported['function']}({', '.join(exported['inputs']).replace(ODD, 'odd')})"
        code += f"""#include "out/{name}.h"
            {{ auto scores = ROOT::RDataFrame("Events", "test.root").Define("s", "{call}").Take<double>("s");
               for (double score : *scores) put(score); }}
        """
    for (name, model), scores in zip(models.items(), np.reshape(run_in_root(code), (len(models), -1)), strict=True):
        np.testing.assert_allclose(scores, model.score(test), rtol=0, atol=1e-9, err_msg=name)
        assert np.isnan(scores).sum() == (5 if name in ("nn", "svm") else 1)

    Path("use.cpp").write_text("".join(f'#include "out/{name}.h"\n' for name in models) * 2)
    subprocess.run(
        [optional_program("g++"), "-std=c++11", "-Wall", "-Wextra", "-pedantic", "-Werror", "-c", "use.cpp"], check=True
    )
    for name in ("svm", "anomaly"):
        assert "use --to cpp" in cli.refuses("export", "--model", f"{name}.hepad", "--to", "tmva", "--output", "xml")


@pytest.mark.parametrize("stored", [False, True])
def test_a_feature_is_derived_only_if_it_was_in_training(cli, stored):
    table = {"light_mass": np.arange(9.0), "heavy_mass": np.arange(9.0)} | (
        {"delta_mass": np.zeros(9)} if stored else {}
    )
    hepad.train(table, table, features="delta_mass", classifier=hepad.HGBDT(members=1)).save("m")
    inputs = cli.json("export", "--model", "m", "--to", "cpp", "--output", ".")["inputs"]
    assert inputs == (["delta_mass"] if stored else ["heavy_mass", "light_mass"])
