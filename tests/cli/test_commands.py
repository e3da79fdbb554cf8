import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import uproot
from support import DATA, reference, write_rows, write_tree

import hepad
from hepad.classifiers.kinds import KINDS


@pytest.fixture
def tables(cli):
    cli("split", "--input", DATA / "all_taus.parquet", "--inject", 300, "--output", ".")
    return "--data", "data.root", "--template", "template.root"


@pytest.mark.slow
def test_the_five_commands_on_the_reference_simulation(cli):
    sim = reference("data/sim")
    cut_flow = cli.json("features", "--input", reference("data/public/lhco_events_750.h5"), "--output", "real.root")[
        "cutflow"
    ]
    assert [step["events"] for step in cut_flow.values()] == [750, 750, 750, 149]
    inputs = [sim / f"{name}.parquet" for name in ("qcd", "qcd_sr", "signal_qq")]
    cli("split", "--input", *inputs, "--inject", 700, "--output", ".")
    cli("train", "--data", "data.root", "--template", "template.root", "--members", 10, "--output", "m.hepad")
    for name, least_auc in (("test", 0.88), ("real", 0.8)):
        assert not cli("score", "--model", "m.hepad", "--input", f"{name}.root", "--output", f"{name}.scores.root").err
        assert cli.json("evaluate", "--input", f"{name}.scores.root", "--output", f"{name}_sic.pdf")["auc"] > least_auc
    assert json.loads(Path("test_sic.json").read_text())["max_sic"] > 10


@pytest.mark.slow
def test_the_demo(cli):
    result = cli.json("demo")
    assert result["max_sic"] > 9
    assert sorted(map(Path, result["outputs"])) == sorted(Path("hepad-demo").iterdir())
    best = result["candidates"][0]
    assert (best["trusted"], best["global_z"] > 5, best["mass"]) == (True, True, pytest.approx(3500, abs=70))
    assert result["candidates"] == json.loads(Path("hepad-demo/search/result.json").read_text())["candidates"]
    assert Path(result["report"]).samefile("hepad-demo/search/report.html")
    assert "label" not in hepad.read_table("hepad-demo/events.parquet").fields
    assert "--force" in cli.refuses("demo")

    # The tutorial of release 0.1.0 goes on to write a search of its own into that folder.
    own = "search", "--input", "hepad-demo/events.parquet", "--features", "none", "--output", "hepad-demo/search"
    config = (path := Path("hepad-demo/search/search.toml")).read_bytes()
    path.write_bytes(config + b"# edited")
    assert "--force" in cli.refuses(*own)
    path.write_bytes(config)
    cli(*own)
    assert not {"demo.txt", "region_1.pdf"} & {path.name for path in path.parent.iterdir()}
    assert "--force" in cli.refuses(*own)


@pytest.mark.parametrize("name", ["events.parquet", "search/search.toml"])
def test_the_demo_spares_a_file_of_the_user(cli, name):
    Path(name).parent.mkdir(exist_ok=True)
    Path(name).write_text("mine")
    assert f"{name}: it exists" in cli.refuses("demo", "--output", ".")


def test_features_names_its_output_and_prints_nothing_but_the_result(cli, rows):
    write_rows(Path("events.h5"), rows)
    result = cli.json("features", "--input", "events.h5", "--n", "1-2,4", "--beta", "1", "--axes", "kt")
    assert "FastJet" in result["sources"][0]["clustered_by"]
    with uproot.open("events.features.root") as file:
        assert file.classname_of("Events") == "TTree"
        assert file["Events"].keys(filter_name="light_tau*") == ["light_tau1_b1", "light_tau2_b1", "light_tau4_b1"]


@pytest.mark.slow
@pytest.mark.parametrize("kind", KINDS)
def test_the_model_depends_on_the_seed_and_not_on_the_jobs(cli, tables, kind):
    for name, seed, jobs in (("a", 1, 1), ("b", 1, 2), ("c", 2, 2)):
        cli(
            "train",
            *tables,
            "--classifier",
            kind,
            *["--members", 2] * (kind != "svm"),
            "--seed",
            seed,
            "--jobs",
            jobs,
            "--output",
            name,
        )
    assert Path("a").read_bytes() == Path("b").read_bytes()
    assert not np.array_equal(*(hepad.load_model(name).score(hepad.read_table("test.root")) for name in "ac"))


@pytest.mark.slow
def test_training_rows_are_reported_by_score_and_by_evaluate(cli, tables):
    rows = cli.json("train", *tables, "--members", 2, "--output", "m")["data"]["rows"]
    assert (
        f"trained on about {rows} of"
        in cli("score", "--model", "m", "--input", "data.root", "test.root", "--output", "s.root").err
    )
    assert f"trained on about {rows} of" in cli("evaluate", "--input", "s.root").err


def test_sidebands_need_no_window(cli, labelled):
    frame = pd.DataFrame({name: labelled[name].to_numpy() for name in labelled.fields})
    frame[:3000].to_csv("data.csv")
    frame[3000:].assign(mjj=3200.0).to_parquet("sidebands.parquet")
    command = "train", "--signal", "data.csv", "--background", "sidebands.parquet", "--members", 1, "--output", "m"
    assert "--no-window" in cli.refuses(*command)
    assert cli.json(*command, "--no-window")["template"]["rows"] == 3000


def test_evaluate_uses_signed_weights_on_selected_rows_in_the_window(cli):
    rng = np.random.default_rng(0)
    label, weight = np.arange(6000) % 3 == 0, rng.choice([-1.0, 1, 1, 2], 6000)
    score, mjj, selected = rng.beta(2 + 3 * label, 3), rng.uniform(3200, 3800, 6000), rng.random(6000) < 0.9
    score[:30] = np.nan
    columns = {"score": score, "label": label, "w": weight, "mjj": mjj, "selected": selected}
    for name, rows in (("signal", label), ("background", ~label)):
        write_tree(f"{name}.root", {key: values[rows] for key, values in columns.items()})
    result = cli.json("evaluate", "--input", "signal.root", "background.root", "--weight", "w")

    s, b = (selected & (np.abs(mjj - 3500) < 200) & ~np.isnan(score) & side for side in (label, ~label))
    curve = hepad.sic_curve(score[s], score[b], signal_weights=weight[s], background_weights=weight[b])
    assert (result["max_sic"], result["auc"]) == (curve.max_sic, curve.auc)
    assert json.loads(Path("sic.json").read_text())["curves"]["score"]["background_yield"] == weight[b].sum()
    with uproot.open("sic.root") as file:
        assert (file["background"].values().sum(), file["background"].variances().sum()) == (
            weight[b].sum(),
            weight[b] @ weight[b],
        )
        assert file["sic"].values()[60] == pytest.approx(curve.at(signal_efficiency=0.605))
        assert 0.605 * np.sqrt(file["roc"].values()[60]) == pytest.approx(file["sic"].values()[60])
    assert [Path(name).read_bytes()[1:4] for name in ("sic.pdf", "sic_roc.png")] == [b"PDF", b"PNG"]
    assert "one class only" in cli.refuses("evaluate", "--input", "signal.root", "--output", "x.pdf", "--weight", "w")


@pytest.mark.slow
def test_scores_of_different_models_are_never_joined(cli, tables):
    for name in ("baseline", "extended2"):
        cli("train", *tables, "--members", 1, "--features", name, "--output", f"{name}.hepad")
        cli("score", "--model", f"{name}.hepad", "--input", "test.root", "--output", f"{name}.root")
    cli("score", "--model", "*.hepad", "--input", "test.root", "--output", "both.root")
    apart = cli.json("evaluate", "--input", "baseline.root", "extended2.root")["curves"]
    together = cli.json("evaluate", "--input", "both.root", "--force")["curves"]
    assert {f"score_{name}": curve["auc"] for name, curve in apart.items()} == {
        name: c["auc"] for name, c in together.items()
    }
    assert len(apart) == 2


@pytest.mark.slow
def test_the_best_cut_on_the_significance(cli):
    score, label = np.repeat([0.9, 0.9, 0.1, 0.1], [100, 100, 100, 900]), np.repeat([1, 0, 1, 0], [100, 100, 100, 900])
    write_tree("s.root", {"score": score, "label": label, "w": np.full(1200, 0.1)})
    found = cli.json("evaluate", "--input", "s.root", "--weight", "w", "--systematic", 0.25)["significance"]
    assert found == pytest.approx(
        {"threshold": 0.9, "s": 10, "b": 10, "z": 2.07255, "b_error": 1, "doubt": None}, abs=1e-5
    )
    assert Path("sic_z.png").exists()
    write_tree("few.root", {"score": np.r_[score, [1 - 1e-9] * 61], "label": np.r_[label, [1] * 60, 0]})
    outcome = cli("evaluate", "--input", "few.root", "--systematic", 0.25, "--force")
    assert ("score >= 0.999999999 gives s = 60," in outcome.out, "Z is unreliable" in outcome.err) == (True, True)


@pytest.mark.slow
def test_plots_and_importances_of_a_model(cli, tables):
    result = cli.json(
        "train",
        *tables,
        "--members",
        3,
        "--features",
        "baseline,mjj",
        "--holdout",
        0.25,
        "--plots",
        "p",
        "--output",
        "m",
    )
    assert sorted(path.name for path in Path("p").glob("*.png")) == ["importance.png", "overtraining.png"]
    assert set(result["diagnostics"]["importance"]) == {"gain", "permutation"}
    assert "permutation" in cli("inspect", "m").out
    rows = result["data"]["rows"]
    assert (
        f"about {rows - rows // 4} of" in cli("score", "--model", "m", "--input", "data.root", "--output", "s.root").err
    )


def test_inspect(cli, model_file):
    cli("score", "--model", model_file, "--input", DATA / "events.h5", "--output", "scores.h5", "--jobs", 1)
    files = {
        "particles": DATA / "events.h5",
        "features": DATA / "features.parquet",
        "model": model_file,
        "scores": "scores.h5",
    }
    facts = {kind: cli.json("inspect", path) for kind, path in files.items()}
    assert all(facts[kind]["kind"] == kind for kind in files)
    assert [found["commands"][0] for found in facts.values()] == ["features", "split", "score", "evaluate"]
    assert (facts["features"]["feature_sets"], facts["features"]["labels"]) == (
        ["baseline"],
        {"0": 102_437, "1": 12_000},
    )
    assert all(f"hepad {facts[kind]['commands'][0]}" in cli("inspect", path).out for kind, path in files.items())


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("features --input absent.h5", "absent.h5: No such file"),
        ("features --input cut.h5", "cut.h5: it is truncated"),
        ("features --input data.root", "not particles"),
        ("features --input .", "folder"),
        ("features --input nan.h5 --output new/deep/f.root", "nan.h5: event 59 has a particle with eta = nan"),
        ("features --input events.h5 --output events.h5 --force", "never overwritten"),
        ("features --input events.h5 --output link.h5 --force", "never overwritten"),
        ("features --input events.h5 --output data.root", "--force"),
        ("features --input events.h5 --output f.xlsx", "suffix"),
        ("features --input events.h5 --output events.h5/f.root", "cannot be written"),
        ("features --input events.h5 --keep nope", "no column 'nope'"),
        ("features --input events.h5 --n 10", "from 1 to 9"),
        ("features --input events.h5 --beta x", "take numbers"),
        ("features --input events.h5 --radius nan", "radius"),
        ("features --input events.h5 --window 3700 3300", "lower one first"),
        ("features --input events.h5 --unit keV", "unit"),
        ("features --input events.h5 --jobs 0", "jobs"),
        ("features", "--input"),
        ("feature", "invalid choice"),
        (
            "train --data data.root --template template.root --output m --features light_mas",
            "did you mean 'light_mass'",
        ),
        ("train --data data.root --template template.root --output m --features extended4", "extended3"),
        ("train --data data.root --template template.root --output m --weight w", "no column 'w'"),
        ("train --data data.root --template template.root --output m --members 0", "1 or more"),
        ("train --data data.root --template data.root --output m", "twice"),
        ("train --data events.h5 --template template.root --output m", "run 'hepad features'"),
        ("train --data data.root --template template.root --output m --options NTrees=5", "not a setting of hgbdt"),
        (
            "train --data data.root --template template.root --output m --classifier tmva-bdt --options UseNvars=2",
            "UseNvars",
        ),
        ("train --data data.root --template template.root --output m --holdout 0.9", "from 0 to 0.5"),
        ("export --model test.root --to cpp --output out", "not a hepad model"),
        ("features --input events.h5 --output f.h5 --output-tree a:b", "cannot name a tree"),
        ("score --model data.root --input test.root --output s.root", "not a hepad model"),
        ("score --model m.hepad --input m.hepad --output s.root", "it is a model"),
        ("score --model m.hepad --input own.csv --output s.root", "no column 'light_mass'"),
        ("evaluate --input test.root", "run 'hepad score' first"),
        ("evaluate --input test.root --column mjj --output test.pdf --force", "never overwritten"),
        ("evaluate --input own.csv --column x", "the label -1"),
        ("inspect cut.h5", "truncated"),
    ],
)
def test_bad_input_gets_one_line_and_changes_nothing(cli, tables, rows, model_file, command, cause):
    Path("cut.h5").write_bytes(write_rows(Path("events.h5"), rows).read_bytes()[:99_999])
    Path("link.h5").symlink_to("events.h5")
    Path("m.hepad").write_bytes(model_file.read_bytes())
    Path("own.csv").write_text("x,label\n0.5,1\n0.2,-1\n")
    write_rows(Path("nan.h5"), np.where((np.arange(60) == 59)[:, None] & (np.arange(2101) == 1), np.nan, rows))
    assert cause in cli.refuses(*command.split())
